import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "centroidal_ros"]


def test_a_reader_that_stops_early_causes_no_complaint():
    command = [*COMMAND, "analyze", "demo:human", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"time,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_an_ascii_terminal_is_enough(data):
    clip, urdf = data / "clips/slow_jumps/slow_jumps.pkl", data / "robot/g1_simulated/robot.urdf"
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [*COMMAND, "audit", clip, "--urdf", urdf]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "m/s?" in done.stdout
