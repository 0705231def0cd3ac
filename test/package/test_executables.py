"""The executables, called as setup.py declares them."""

import re
import signal
import subprocess
import sys

import pytest
from launch_plans import ROOT
from running_node import PATIENCE

from centroidal_ros.demo import node_parameters
from centroidal_ros.processes import private_network, ros_arguments

ENTRIES = re.findall(r"(centroidal\w*) = {NAME}(\S+):(\w+)", (ROOT / "setup.py").read_text())


def command(executable, *arguments):
    ((module, function),) = [entry for name, *entry in ENTRIES if name == executable]
    code = f"import sys, centroidal_ros{module} as module; sys.argv[0] = {executable!r}"
    code += f"; sys.exit(module.{function}())"
    return [sys.executable, "-X", "importtime", "-c", code, *arguments]


def test_the_command_runs():
    done = subprocess.run(command("centroidal", "--version"), capture_output=True, check=True)
    assert done.stdout.startswith(b"centroidal_ros ")


@pytest.mark.parametrize("name", ["node", "simulator", "controller"])
def test_each_starts_its_node(name):
    words = command(f"centroidal_{name}", *ros_arguments({"urdf": 1}))
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert "centroidal: urdf" in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "arguments", [("node", *ros_arguments(node_parameters("human"))), ("player", "demo:robot")]
)
def test_a_signal_during_the_imports_ends_it_cleanly(arguments, stop):
    words = command(f"centroidal_{arguments[0]}", *arguments[1:])
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        assert any("numpy" in line for line in process.stderr)
        process.send_signal(stop)
        said = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0
    assert "Traceback" not in said


def printed_by(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True, timeout=PATIENCE)


def test_a_launch_file_loads_without_the_libraries_for_robots_or_nodes():
    modules = printed_by("import sys, centroidal_ros.launching.plans; print(*sys.modules)").split()
    assert not {"pinocchio", "mujoco", "proxsuite", "rclpy"} & set(modules)


def test_the_node_says_what_to_do_without_ros():
    *python, code = command("centroidal_node")
    words = *python, f"import sys; sys.modules['rclpy'] = None; {code}"
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert "source your ROS 2 installation" in done.stderr and "Traceback" not in done.stderr


def test_another_process_never_gets_the_dds_domain_of_this_one():
    """Even one whose id would give it the same."""
    ours = private_network()["ROS_DOMAIN_ID"]
    code = f"import os; os.getpid = lambda: {int(ours) - 1}; from centroidal_ros import processes"
    theirs = printed_by(f"{code}; print(processes.private_network()['ROS_DOMAIN_ID'])")
    assert private_network()["ROS_DOMAIN_ID"] == ours != theirs.strip()
