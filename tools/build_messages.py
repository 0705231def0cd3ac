"""Generate message packages into the running venv, whose ROS 2 wheels lack them.

A type's hash follows from its name and fields, so these talk to the real ones. Unitree's fields
are those of unitreerobotics/unitree_ros2.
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

_IMU = "float32[4] quaternion, float32[3] gyroscope, float32[3] accelerometer, float32[3] rpy"
_MOTOR = "uint8 mode, float32 q, float32 dq, float32 ddq, float32 tau_est"
PACKAGES = {
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "unitree_go": {
        "LowState": """uint8[2] head, uint8 level_flag, uint8 frame_reserve, uint32[2] sn,
            uint32[2] version, uint16 bandwidth, IMUState imu_state, MotorState[20] motor_state,
            BmsState bms_state, int16[4] foot_force, int16[4] foot_force_est, uint32 tick,
            uint8[40] wireless_remote, uint8 bit_flag, float32 adc_reel, int8 temperature_ntc1,
            int8 temperature_ntc2, float32 power_v, float32 power_a, uint16[4] fan_frequency,
            uint32 reserve, uint32 crc""",
        "IMUState": f"{_IMU}, int8 temperature",
        "MotorState": f"""{_MOTOR}, float32 q_raw, float32 dq_raw, float32 ddq_raw,
            int8 temperature, uint32 lost, uint32[2] reserve""",
        "BmsState": """uint8 version_high, uint8 version_low, uint8 status, uint8 soc,
            int32 current, uint16 cycle, int8[2] bq_ntc, int8[2] mcu_ntc, uint16[15] cell_vol""",
    },
    "unitree_hg": {
        "LowState": """uint32[2] version, uint8 mode_pr, uint8 mode_machine, uint32 tick,
            IMUState imu_state, MotorState[35] motor_state, uint8[40] wireless_remote,
            uint32[4] reserve, uint32 crc""",
        "IMUState": f"{_IMU}, int16 temperature",
        "MotorState": f"""{_MOTOR}, int16[2] temperature, float32 vol, uint32[2] sensor,
            uint32 motorstate, uint32[4] reserve""",
    },
}

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.20)
project({package})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
rosidl_generate_interfaces({package} {files} DEPENDENCIES geometry_msgs)
ament_package()
"""
MANIFEST = """<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>Only the messages that centroidal_ros reads</description>
  <maintainer email="nobody@example.com">Generated</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
WORKS = """
from rclpy.serialization import serialize_message
from {0}.msg import {1}
serialize_message({1}())
"""


def sources(package: str) -> dict[str, str]:
    """Text by path, for a temporary folder: a second package.xml here would confuse ROS tools."""
    files = {
        f"msg/{name}.msg": re.sub(r",\s+", "\n", fields) + "\n"
        for name, fields in PACKAGES[package].items()
    }
    return files | {
        "CMakeLists.txt": CMAKE_LISTS.format(package=package, files=" ".join(files)),
        "package.xml": MANIFEST.format(package=package),
    }


def is_installed(package: str) -> bool:
    trial = WORKS.format(package, *PACKAGES[package])
    return subprocess.run([sys.executable, "-c", trial], capture_output=True).returncode == 0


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


def build(package: str, prefix: Path, folder: Path) -> None:
    for name, text in sources(package).items():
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
            sys.exit(f"{result.stdout}{result.stderr}\nBuilding {package} failed; see above.")


def main() -> None:
    absent = [package for package in PACKAGES if not is_installed(package)]
    if not absent:
        return
    if sys.prefix == sys.base_prefix:
        sys.exit("This installs into the running Python, which has to be a venv. Run `make setup`.")
    missing = [tool for tool in ("cmake", "c++") if not shutil.which(tool)]
    if not Path(python_headers(), "Python.h").exists():
        missing.append("Python.h")
    if missing:
        sys.exit(
            f"Building {absent[0]} needs {', '.join(missing)}. "
            "Try: sudo apt install build-essential cmake python3-dev"
        )
    repair_include_paths(Path(sys.prefix))
    for package in absent:
        print(f"Generating {package}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            build(package, Path(sys.prefix), Path(folder))
        if not is_installed(package):
            sys.exit(f"{package} was built, but does not load.")


if __name__ == "__main__":
    main()
