"""`centroidal demo balance`: simulator, node and controller as three ROS 2 processes."""

import argparse
import dataclasses
from typing import Any

from centroidal_ros.cli.demo_simulation import add_run_options, require_simulator, run_processes
from centroidal_ros.control.trial import PUSH_DURATION, RECOVERY_TIME, Trial
from centroidal_ros.control.wiring import CONTROLLERS, NODE_PARAMETERS
from centroidal_ros.errors import CentroidalError

DEFAULT_PUSH = 0.8  # share of the capturable impulse, forwards


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--urdf", default="", metavar="F", help="a biped or quadruped (default: the embedded biped)"
    )
    add(
        "--push",
        type=float,
        nargs=2,
        metavar=("FX", "FY"),
        help=f"impulse [N s] on the heaviest link, over {PUSH_DURATION} s "
        f"(default: {DEFAULT_PUSH} of the capturable impulse, forwards)",
    )
    add(
        "--controller",
        choices=CONTROLLERS,
        default="mpc",
        help="hold is joint PD, and step may step (default: mpc)",
    )
    add_run_options(parser, f"until {RECOVERY_TIME:g} s after the push")


def run(arguments: argparse.Namespace) -> int:
    require_simulator()
    from centroidal_ros.control.plant import URDF_PATH, Plant

    plant = Plant.load(arguments.urdf)
    push = arguments.push or (DEFAULT_PUSH * plant.capturable_impulse((1.0, 0.0)), 0.0)
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    task = "step" if arguments.controller == "step" else "stand"
    trial = Trial.from_parameters(given | {"push": push, "task": task})
    if arguments.duration is None:
        trial = dataclasses.replace(trial, duration=trial.verdict_time)
    elif trial.duration <= (shortest := trial.push_time + PUSH_DURATION if any(push) else 0.0):
        raise CentroidalError(f"--duration is {trial.duration:g} s; it has to exceed {shortest:g}.")
    opening = (
        f"A simulated robot of {plant.mass:.1f} kg gets a push of ({push[0]:.1f}, "
        f"{push[1]:.1f}) N s at {trial.push_time:g} s."
    )
    robot = {"urdf": arguments.urdf or str(URDF_PATH)}
    programs = {
        "node": robot | NODE_PARAMETERS,
        "controller": robot | {"controller": arguments.controller},
        "simulator": robot | dataclasses.asdict(trial),
    }
    _print_outcome(run_processes(arguments, opening, programs))
    return 0


def _print_outcome(outcome: dict[str, Any]) -> None:
    share = outcome["impulse"] / outcome["capturable_impulse"]
    print(
        f"Push [N s]          {outcome['impulse']:.1f}, {share:.0%} of the capturable "
        f"{outcome['capturable_impulse']:.1f}\n"
        f"CoM excursion [m]   {outcome['com_excursion']:.3f}\n"
        f"Foot travel [m]     {outcome['foot_travel']:.3f}\n"
        f"Steps               {outcome['steps']}\n"
        f"Damped hold [s]     {outcome['hold_time']:.2f} of {outcome['time']:.2f}\n"
        f"Result              {'fell: ' + outcome['reason'] if outcome['fell'] else 'standing'}"
    )
