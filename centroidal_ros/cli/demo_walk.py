"""`centroidal demo walk`: a biped walks or a quadruped trots, as three ROS 2 processes."""

import argparse
import dataclasses
from typing import Any

from centroidal_ros.cli.demo_simulation import add_run_options, require_simulator, run_processes
from centroidal_ros.control.trial import PUSH_DURATION, SENSED_BASES, TERRAINS, Trial
from centroidal_ros.control.wiring import COURSE_PARAMETERS, NODE_PARAMETERS
from centroidal_ros.errors import CentroidalError

DURATION = 10.0  # [s]
PUSH_TIME = 3.0  # [s], when the gait is steady; halfway through a shorter run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--urdf", default="", metavar="F", help="a biped or quadruped (default: the embedded biped)"
    )
    add(
        "--velocity",
        type=float,
        nargs=2,
        default=(0.3, 0.0),
        metavar=("VX", "VY"),
        help="forwards and leftwards [m/s] (default: 0.3 0)",
    )
    add("--yaw-rate", type=float, default=0.0, metavar="R", help="turning left [rad/s]")
    add(
        "--base",
        choices=SENSED_BASES,
        default="odometry",
        help="imu: the node estimates it from the IMU and the legs (default: odometry)",
    )
    add(
        "--terrain",
        choices=TERRAINS,
        default="flat",
        help="rough has steps of 3 cm (default: flat)",
    )
    add(
        "--push",
        type=float,
        nargs=2,
        metavar=("FX", "FY"),
        help=f"impulse [N s] on the heaviest link, over {PUSH_DURATION} s, at {PUSH_TIME:g} s",
    )
    add_run_options(parser, f"{DURATION:g} s")


def run(arguments: argparse.Namespace) -> int:
    require_simulator()
    from centroidal_ros.control.plant import URDF_PATH, Plant

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    course = {each.name: each.check(each.name, given[each.name]) for each in COURSE_PARAMETERS}
    trial = Trial.from_parameters({"duration": DURATION, "task": "walk"} | given)
    if not trial.duration:
        raise CentroidalError("--duration is 0 s; it has to exceed 0.")
    trial = dataclasses.replace(trial, push_time=min(PUSH_TIME, trial.duration / 2))
    plant = Plant.load(arguments.urdf)
    opening = (
        f"A simulated robot of {plant.mass:.1f} kg {'trots' if plant.point_feet else 'walks'} "
        f"for {trial.duration:g} s on {trial.terrain} ground."
    )
    robot = {"urdf": arguments.urdf or str(URDF_PATH)}
    programs = {
        "node": robot | NODE_PARAMETERS | {"base": trial.base},
        "controller": robot | course | {"controller": "step"},
        "simulator": robot | dataclasses.asdict(trial),
    }
    _print_outcome(run_processes(arguments, opening, programs), arguments)
    return 0


def _print_outcome(outcome: dict[str, Any], asked: argparse.Namespace) -> None:
    forwards, leftwards = outcome["velocity"]
    print(
        f"Forwards [m/s]      {forwards:+.3f}, asked {asked.velocity[0]:+.3f}\n"
        f"Leftwards [m/s]     {leftwards:+.3f}, asked {asked.velocity[1]:+.3f}\n"
        f"Turning [rad/s]     {outcome['yaw_rate']:+.3f}, asked {asked.yaw_rate:+.3f}\n"
        f"Steps               {outcome['steps']}\n"
        f"Damped hold [s]     {outcome['hold_time']:.2f} of {outcome['time']:.2f}\n"
        f"Result              {'fell: ' + outcome['reason'] if outcome['fell'] else 'upright'}"
    )
