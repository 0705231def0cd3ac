"""Packaging for colcon and pip alike. colcon needs all metadata here, not in pyproject.toml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "centroidal_ros"
MANIFEST = ElementTree.parse("package.xml").getroot()


def shared(folder: str, pattern: str) -> tuple[str, list[str]]:
    """Files that go to the same folder under the package's share directory."""
    return f"share/{NAME}/{folder}", sorted(path.as_posix() for path in Path(folder).glob(pattern))


def package_data() -> list[str]:
    """All but code. Listed one by one, since Humble's setuptools has no recursive patterns."""
    files = (path for path in Path(NAME).rglob("*.*") if path.suffix not in (".py", ".pyc"))
    return sorted(path.relative_to(NAME).as_posix() for path in files)


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: package_data()},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        shared("launch", "*.launch.py"),
        shared("config", "*.yaml"),
        shared("config/trackers", "*.yaml"),
        shared("rviz", "*.rviz"),
    ],
    zip_safe=False,
    python_requires=">=3.10",
    # ROS itself is never listed: wheels of it would shadow the user's installation.
    install_requires=[
        "numpy>=1.21",
        "scipy>=1.8",
        "PyYAML>=5.4",
        "mujoco>=3.4",
        "pin>=3.0; sys_platform != 'win32'",
        "rosbags>=0.11",
        "mcap>=1.2.2",
        "threadpoolctl",
        "tqdm",
        "beautifulsoup4>=4.10",
        "c3d>=0.6",
        "xacro>=2.0",
        "lz4",
        "zstandard",
    ],
    extras_require={
        "test": ["pytest", "pytest-xdist", "ezc3d", "joblib", "matplotlib", "pandas", "playwright"],
        "balance": ["proxsuite"],
    },
    entry_points={
        "console_scripts": [
            f"centroidal = {NAME}.cli.main:main",
            f"centroidal_node = {NAME}.executables:main",
            f"centroidal_player = {NAME}.executables:main",
            f"centroidal_simulator = {NAME}.executables:main",
            f"centroidal_controller = {NAME}.executables:main",
            f"centroidal_flight_simulator = {NAME}.executables:main",
            f"centroidal_flight_controller = {NAME}.executables:main",
        ]
    },
)
