"""What the simulated demos share: their options, and their three ROS 2 processes."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from centroidal_ros.control.trial import LOG_START, OUTCOME_START
from centroidal_ros.errors import CentroidalError, require
from centroidal_ros.processes import private_network, python_process, ros_arguments
from centroidal_ros.recordings.atomic import check_distinct, writing_text


def add_run_options(parser: argparse.ArgumentParser, default_duration: str) -> None:
    """`default_duration` is for the help alone: `duration` is None unless given."""
    add = parser.add_argument
    add("--noise", action="store_true", help="add sensor noise")
    add("--seed", type=int, default=0, help="of all that is random (default: 0)")
    add("--delay", type=float, default=0.0, metavar="S", help="from measurement to torque")
    add("--duration", type=float, metavar="S", help=f"simulated time (default: {default_duration})")
    add("--json", metavar="F", help="write the outcome there")
    add("--log", metavar="F", help="write the simulator's true state there, as a robot CSV")


def require_simulator(solver: bool = True) -> None:
    """Call before importing anything that needs ROS, MuJoCo or ProxSuite."""
    # Made-up torques must never reach a real robot on the user's network.
    os.environ.update(private_network())
    require("rclpy", "The demo", "source your ROS 2 installation, or run `make setup`")
    for module in ("mujoco", "proxsuite") if solver else ("mujoco",):
        require(module, "The demo", f"pip install {module}")


def run_processes(
    arguments: argparse.Namespace, opening: str, programs: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Print `opening`, run to the end, write --json and --log, and return the outcome.

    `programs` gives the parameters for three modules of `centroidal_ros.ros`: the node, the
    controller, and the simulator, which also gets `json` and `log`.
    """
    wanted = {"json": (arguments.json, OUTCOME_START), "log": (arguments.log, LOG_START)}
    check_distinct([Path(path) for path, _ in wanted.values() if path], [])
    # Unwinding on SIGTERM too ends the children.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    environment = os.environ | {
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "{name}: {message}",
        "OPENBLAS_NUM_THREADS": "1",  # the matrices are small, and three processes share the cores
    }
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = {
            name: stack.enter_context(writing_text(Path(path), start))
            for name, (path, start) in wanted.items()
            if path
        }
        print(f"{opening} DDS stays on this machine.", flush=True)
        outputs = {name: str(folder / name) for name in ("json", *files)}
        with contextlib.ExitStack() as running:
            started = []
            for (name, own), more in zip(programs.items(), ({}, {}, outputs), strict=True):
                command = f"centroidal_ros.ros.{name}", *ros_arguments({**own, **more})
                started.append(running.enter_context(python_process(*command, env=environment)))
            _, controller, simulator = started
            while simulator.poll() is None and controller.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    simulator.wait(0.2)
        if not all(Path(path).exists() for path in outputs.values()):
            raise CentroidalError("The demo did not run to its end; the lines above say why.")
        for name, file in files.items():
            file.write((folder / name).read_text("utf-8"))
        return dict(json.loads((folder / "json").read_text()))
