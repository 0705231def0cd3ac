"""`centroidal demo balance`: simulator, node and controller as three ROS 2 processes."""

import argparse
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from centroidal_ros.control.trial import OUTCOME_START, PUSH_DURATION, RECOVERY_TIME, Trial
from centroidal_ros.control.wiring import CONTROLLERS, NODE_PARAMETERS
from centroidal_ros.errors import CentroidalError, require
from centroidal_ros.processes import private_network, python_process, ros_arguments
from centroidal_ros.recordings.atomic import writing_text

DEFAULT_PUSH = 0.8  # share of the capturable impulse, forwards


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--urdf", default="", metavar="F", help="a humanoid (default: the embedded biped)")
    add(
        "--push",
        type=float,
        nargs=2,
        metavar=("FX", "FY"),
        help=f"impulse [N s] on the heaviest link, over {PUSH_DURATION} s "
        f"(default: {DEFAULT_PUSH} of the capturable impulse, forwards)",
    )
    add("--controller", choices=CONTROLLERS, default="mpc", help="hold is joint PD (default: mpc)")
    add("--noise", action="store_true", help="add sensor noise")
    add("--seed", type=int, default=0, help="of the noise (default: 0)")
    add("--delay", type=float, default=0.0, metavar="S", help="from measurement to torque")
    add(
        "--duration",
        type=float,
        metavar="S",
        help=f"simulated time (default: until {RECOVERY_TIME:g} s after the push)",
    )
    add("--json", metavar="F", help="write the outcome there")


def run(arguments: argparse.Namespace) -> int:
    # Made-up torques must never reach a real robot on the user's network.
    os.environ.update(private_network())
    require("rclpy", "The demo", "source your ROS 2 installation, or run `make setup`")
    for module in ("mujoco", "proxsuite"):
        require(module, "The demo", f"pip install {module}")
    from centroidal_ros.control.plant import URDF_PATH, Plant

    plant = Plant.load(arguments.urdf)
    push = arguments.push or (DEFAULT_PUSH * plant.capturable_impulse((1.0, 0.0)), 0.0)
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    trial = Trial.from_parameters(given | {"push": push})
    if arguments.duration is None:
        trial = dataclasses.replace(trial, duration=trial.verdict_time)
    elif trial.duration <= (shortest := trial.push_time + PUSH_DURATION if any(push) else 0.0):
        raise CentroidalError(f"--duration is {trial.duration:g} s; it has to exceed {shortest:g}.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        path = Path(arguments.json or folder / "outcome.json")
        result = stack.enter_context(writing_text(path, OUTCOME_START))
        print(
            f"A simulated robot of {plant.mass:.1f} kg gets a push of ({push[0]:.1f}, "
            f"{push[1]:.1f}) N s at {trial.push_time:g} s. DDS stays on this machine.",
            flush=True,
        )
        _run_processes(
            arguments.urdf or str(URDF_PATH), arguments.controller, trial, folder / "run"
        )
        text = (folder / "run").read_text()
        result.write(text)
    _print_outcome(json.loads(text))
    return 0


def _run_processes(urdf: str, controller: str, trial: Trial, result: Path) -> None:
    simulation = dataclasses.asdict(trial) | {"json": str(result)}
    # Unwinding on SIGTERM too ends the children.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    environment = os.environ | {
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "{name}: {message}",
        "OPENBLAS_NUM_THREADS": "1",  # the matrices are small, and three processes share the cores
    }

    def start(name: str, parameters: dict[str, Any]) -> AbstractContextManager[subprocess.Popen]:
        arguments = ros_arguments({"urdf": urdf, **parameters})
        return python_process(f"centroidal_ros.ros.{name}", *arguments, env=environment)

    with (
        start("node", NODE_PARAMETERS),
        start("controller", {"controller": controller}) as controlling,
        start("simulator", simulation) as simulator,
    ):
        while simulator.poll() is None and controlling.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                simulator.wait(0.2)
    if not result.exists():
        raise CentroidalError("The demo did not run to its end; the lines above say why.")


def _print_outcome(outcome: dict[str, Any]) -> None:
    share = outcome["impulse"] / outcome["capturable_impulse"]
    print(
        f"Push [N s]          {outcome['impulse']:.1f}, {share:.0%} of the capturable "
        f"{outcome['capturable_impulse']:.1f}\n"
        f"CoM excursion [m]   {outcome['com_excursion']:.3f}\n"
        f"Foot travel [m]     {outcome['foot_travel']:.3f}\n"
        f"Damped hold [s]     {outcome['hold_time']:.2f} of {outcome['time']:.2f}\n"
        f"Result              {'fell: ' + outcome['reason'] if outcome['fell'] else 'standing'}"
    )
