"""The cost of analysing recordings."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pinocchio as pin

from benchmarks.feeds import tracked_person
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.robot.offline import smooth_robot
from centroidal_ros.settings import Settings
from examples.make_c3d import write_trial

ROUNDS = 7
MINUTES, RATE = 10, 60


def robot_frame(urdf: Path, tracks: list[RobotTrack]) -> tuple[float, float]:
    """Median CPU [µs] of a frame with contacts and margins, and of one bare `ccrba` call."""
    settings = Settings(input="joint_states")
    model = RobotModel(read_urdf(str(urdf)), settings)
    bare = pin.buildModelFromUrdf(str(urdf), pin.JointModelFreeFlyer())
    data, q, v = bare.createData(), pin.neutral(bare), np.ones(bare.nv)
    frames = sum(len(track.stamps_ns) for track in tracks)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        start = time.process_time()
        for series in smooth_robot(settings, model, tracks, Health()):
            _ = series.support.touching, series.margins, series.angular_velocity
        middle = time.process_time()
        for _ in range(frames):
            pin.ccrba(bare, data, q, v)
        ours.append(middle - start)
        theirs.append(time.process_time() - middle)
    return 1e6 * np.median(ours) / frames, 1e6 * np.median(theirs) / frames


def analyze_speed(*options: str) -> float:
    """How many times faster than real time `analyze` is on a long MediaPipe CSV."""
    layout, points = tracked_person("mediapipe33", RATE)
    count = MINUTES * 60 * RATE
    rows = np.resize(points.reshape(len(points), -1), (count, points[0].size))
    heading = ",".join(["time", *(f"{name}_{axis}" for name in layout.names for axis in "xyz")])
    with tempfile.TemporaryDirectory() as folder:
        source, result = f"{folder}/in.csv", f"{folder}/out.csv"
        table = np.column_stack((np.arange(count) / RATE, rows))
        np.savetxt(source, table, "%.6f", ",", header=heading, comments="")
        command = [sys.executable, "-m", "centroidal_ros", "analyze", source, "--mass", "70"]
        start = time.perf_counter()
        subprocess.run([*command, *options, "-o", result], check=True, capture_output=True)
        return MINUTES * 60 / (time.perf_counter() - start)


def c3d_seconds() -> float:
    """Wall time [s] of `analyze` on a minute of markers at 100 Hz, with a plate at 1 kHz."""
    with tempfile.TemporaryDirectory() as folder:
        write_trial(source := f"{folder}/in.c3d", rate=100, duration=60.0)
        command = [sys.executable, "-m", "centroidal_ros", "analyze", source, "--mass", "70"]
        command += ["-o", f"{folder}/out.csv", "--steps", f"{folder}/steps.csv"]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start
