import ast
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from launch_plans import ROOT

import centroidal_ros
from centroidal_ros.errors import require

MANIFEST = ElementTree.parse(ROOT / "package.xml").getroot()
OPTIONAL = {
    "c3d",
    "lz4",
    "mcap",
    "mujoco",
    "pandas",
    "proxsuite",  # rosdep's is built without its Python module
    "rosbags",
    "threadpoolctl",
    "zed_msgs",
    "zstandard",
}  # see docs/install.md


def needed_modules(path):
    """What a file imports, at once or through `require`, and the packages of message types."""
    source = path.read_text()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (node.module or "").partition(".")[0]
    yield from re.findall(r'\brequire\(\s*"(\w+)', source)
    yield from re.findall(r'"(\w+_msgs)/', source)


def test_the_version_is_the_same_for_ros_and_python():
    assert MANIFEST.findtext("version") == centroidal_ros.__version__


def test_rosdep_is_told_of_everything_that_the_code_needs():
    declared = {each.text.removeprefix("python3-") for each in MANIFEST.findall("exec_depend")}
    needed = {name for path in ROOT.glob("centroidal_ros/**/*.py") for name in needed_modules(path)}
    assert {"numpy", "rclpy", "tf2_msgs", "xacro"} <= needed
    available = declared | OPTIONAL | sys.stdlib_module_names | {"centroidal_ros"}
    assert needed - available == set()


def test_with_ros_a_hint_to_use_pip_keeps_numpy(monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    with pytest.raises(centroidal_ros.CentroidalError, match=f"absent numpy=={np.__version__}$"):
        require("absent", "This", "pip install absent")
