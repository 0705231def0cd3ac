"""`centroidal demo hover`: the drone's simulator, node and controller as three ROS 2 processes."""

import argparse
import math

from centroidal_ros.cli.demo_simulation import add_run_options, require_simulator, run_processes
from centroidal_ros.control.flight.airframe import URDF_PATH
from centroidal_ros.control.trial import FLIGHT_PARAMETERS
from centroidal_ros.control.wiring import FLIGHT_CONTROLLERS, NODE_PARAMETERS
from centroidal_ros.errors import CentroidalError

DEFAULT_DURATION = 10.0  # [s]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--controller",
        choices=FLIGHT_CONTROLLERS,
        default="centroidal",
        help="rigid ignores the arm's motion (default: centroidal)",
    )
    add_run_options(parser, f"{DEFAULT_DURATION:g} s")
    parser.set_defaults(duration=DEFAULT_DURATION)


def run(arguments: argparse.Namespace) -> int:
    if arguments.duration <= 0.0:
        raise CentroidalError(f"--duration is {arguments.duration:g} s; it has to exceed 0.")
    flight = {p.name: p.check(p.name, getattr(arguments, p.name)) for p in FLIGHT_PARAMETERS}
    require_simulator(solver=False)
    programs = {
        "node": {"urdf": str(URDF_PATH), **NODE_PARAMETERS},
        "flight_controller": {"controller": arguments.controller},
        "flight_simulator": flight,
    }
    opening = "A simulated quadrotor hovers while its arm swings."
    outcome = run_processes(arguments, opening, programs)
    print(
        f"Arm travel [m]      {outcome['arm_travel']:.3f}\n"
        f"Base excursion [m]  {outcome['base_excursion']:.3f}\n"
        f"CoM excursion [m]   {outcome['com_excursion']:.3f}\n"
        f"Largest tilt [°]    {math.degrees(outcome['max_tilt']):.1f}\n"
        f"Result              {'fell: ' + outcome['reason'] if outcome['fell'] else 'flying'}"
    )
    return 0
