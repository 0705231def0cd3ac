"""The executables, called as setup.py declares them."""

import re
import signal
import subprocess
import sys

import pytest
from launch_plans import ROOT
from running_node import PATIENCE

from centroidal_ros.demo import node_parameters
from centroidal_ros.processes import ros_arguments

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
