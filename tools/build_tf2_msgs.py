"""Generate tf2_msgs/TFMessage into the running venv, whose ROS 2 wheels lack it.

The type's hash follows from its name and fields, so this one talks to a real tf2.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

# Written to a temporary folder: a second package.xml in the checkout would confuse ROS tools.
SOURCES = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.20)
project(tf2_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
""",
    "package.xml": """<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>TFMessage alone</description>
  <maintainer email="nobody@example.com">Generated</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
""",
}

WORKS = """
from rclpy.serialization import serialize_message
from tf2_msgs.msg import TFMessage
serialize_message(TFMessage())
"""


def is_installed() -> bool:
    return subprocess.run([sys.executable, "-c", WORKS], capture_output=True).returncode == 0


def repair_include_paths(prefix: Path) -> None:
    """The wheels' CMake files name the Python and numpy headers of the machine that built them."""
    for path in prefix.glob("share/*/cmake/*.cmake"):
        text = path.read_text()
        if "/opt/python/" in text:
            text = re.sub(r'/opt/python/[^;"]*/numpy/[^;"]*', np.get_include(), text)
            text = re.sub(r'/opt/python/[^;"]*/include/python[^;"]*', python_headers(), text)
            path.write_text(text)


def python_headers() -> str:
    return sysconfig.get_path("include")


def build(prefix: Path, folder: Path) -> None:
    for name, text in SOURCES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    environment = os.environ | {
        "AMENT_PREFIX_PATH": str(prefix),
        "CMAKE_PREFIX_PATH": str(prefix),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    options = [
        f"-DCMAKE_INSTALL_PREFIX={prefix}",
        f"-DPython3_EXECUTABLE={sys.executable}",
        "-DBUILD_TESTING=OFF",
    ]
    for step in (
        ["-S", ".", "-B", "build", *options],
        ["--build", "build", "--parallel", str(os.cpu_count() or 1)],
        ["--install", "build"],
    ):
        result = subprocess.run(
            ["cmake", *step], cwd=folder, env=environment, capture_output=True, text=True
        )
        if result.returncode:
            sys.exit(f"{result.stdout}{result.stderr}\nBuilding tf2_msgs failed; see above.")


def main() -> None:
    if is_installed():
        return
    if sys.prefix == sys.base_prefix:
        sys.exit("This installs into the running Python, which has to be a venv. Run `make setup`.")
    missing = [tool for tool in ("cmake", "c++") if not shutil.which(tool)]
    if not Path(python_headers(), "Python.h").exists():
        missing.append("Python.h")
    if missing:
        sys.exit(
            f"Building tf2_msgs needs {', '.join(missing)}. "
            "Try: sudo apt install build-essential cmake python3-dev"
        )
    print("Generating tf2_msgs", flush=True)
    repair_include_paths(Path(sys.prefix))
    with tempfile.TemporaryDirectory() as folder:
        build(Path(sys.prefix), Path(folder))
    subprocess.run([sys.executable, "-c", WORKS], check=True)


if __name__ == "__main__":
    main()
