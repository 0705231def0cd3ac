import os
import signal
import subprocess
import sys

import pytest
from running_node import PATIENCE

DEMO = [sys.executable, "-m", "centroidal_ros", "demo"]


@pytest.mark.parametrize("body", ["human", "robot"])
def test_the_demo_shows_the_state_and_ends_by_itself(body):
    command = *DEMO, body, "--speed", "3"
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert "synthetic" in lines[0]
    assert sum("left" in line and "right" in line for line in lines) > 5
    assert lines[-1].startswith("Received")


def test_ctrl_c_ends_every_process_of_the_demo():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(DEMO, start_new_session=True, **pipes) as demo:
        assert any("CoM [m]" in line for line in demo.stdout)
        os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
        rest = demo.stdout.read()
    assert demo.returncode == 130
    assert "Traceback" not in rest
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
