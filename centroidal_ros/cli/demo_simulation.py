"""`centroidal demo balance`, `walk`, `track` and `hover`: simulator, node and controller."""

import argparse
import contextlib
import dataclasses
import json
import math
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from centroidal_ros.cli.options import add_clip_options, clip_options
from centroidal_ros.control.flight import airframe
from centroidal_ros.control.trial import (
    FLIGHT_PARAMETERS,
    LOG_START,
    OUTCOME_START,
    PUSH_DURATION,
    RECOVERY_TIME,
    SENSED_BASES,
    TERRAINS,
    Trial,
)
from centroidal_ros.control.wiring import (
    CONTROLLERS,
    COURSE_PARAMETERS,
    FLIGHT_CONTROLLERS,
    NODE_PARAMETERS,
)
from centroidal_ros.demo import biped
from centroidal_ros.errors import CentroidalError, require
from centroidal_ros.processes import private_network, python_process, ros_arguments
from centroidal_ros.recordings.atomic import check_distinct, writing_text
from centroidal_ros.recordings.clips.pickles import dump_pickle
from centroidal_ros.recordings.recording import UP_TURNS

DEFAULT_PUSH = 0.8  # share of the capturable impulse, forwards
DURATION = 10.0  # [s] of a walk or a flight
WALK_PUSH_TIME = 3.0  # [s], when the gait is steady; halfway through a shorter run
_URDF_HELP = "a biped or quadruped (default: the embedded biped)"
_PUSH_HELP = f"impulse [N s] on the heaviest link, over {PUSH_DURATION} s"


def add_balance_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--urdf", default="", metavar="F", help=_URDF_HELP)
    text = f"{_PUSH_HELP} (default: {DEFAULT_PUSH} of the capturable impulse, forwards)"
    add("--push", type=float, nargs=2, metavar=("FX", "FY"), help=text)
    text = "hold is joint PD, and step may step (default: mpc)"
    add("--controller", choices=CONTROLLERS, default="mpc", help=text)
    _add_run_options(parser, f"until {RECOVERY_TIME:g} s after the push")
    parser.set_defaults(run=balance)


def add_walk_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--urdf", default="", metavar="F", help=_URDF_HELP)
    text = "forwards and leftwards [m/s] (default: 0.3 0)"
    add("--velocity", type=float, nargs=2, default=(0.3, 0.0), metavar=("VX", "VY"), help=text)
    add("--yaw-rate", type=float, default=0.0, metavar="R", help="turning left [rad/s]")
    text = "imu: the node estimates it from the IMU and the legs (default: odometry)"
    add("--base", choices=SENSED_BASES, default="odometry", help=text)
    text = "rough has steps of 3 cm (default: flat)"
    add("--terrain", choices=TERRAINS, default="flat", help=text)
    text = f"{_PUSH_HELP}, at {WALK_PUSH_TIME:g} s"
    add("--push", type=float, nargs=2, metavar=("FX", "FY"), help=text)
    _add_run_options(parser, f"{DURATION:g} s")
    parser.set_defaults(run=walk, duration=DURATION)


def add_track_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="CLIP", help="in any format that audit reads")
    parser.add_argument("--urdf", default="", metavar="F", help=_URDF_HELP)
    group = add_clip_options(parser)
    group.add_argument("--up", choices=UP_TURNS, help="axis; write --up=-y")
    group.add_argument("--clip", default="", metavar="NAME", help="in a file of several")
    _add_run_options(parser, "the clip, and a second in its last pose")
    parser.set_defaults(run=track)


def add_hover_arguments(parser: argparse.ArgumentParser) -> None:
    text = "rigid ignores the arm's motion (default: centroidal)"
    parser.add_argument("--controller", choices=FLIGHT_CONTROLLERS, default="centroidal", help=text)
    _add_run_options(parser, f"{DURATION:g} s")
    parser.set_defaults(run=hover, duration=DURATION)


def balance(arguments: argparse.Namespace) -> int:
    _require_simulator()
    from centroidal_ros.control.plant import Plant

    plant = Plant.load(arguments.urdf)
    push = arguments.push or (DEFAULT_PUSH * plant.capturable_impulse((1.0, 0.0)), 0.0)
    task = "step" if arguments.controller == "step" else "stand"
    trial = _trial(arguments, push=push, task=task)
    if arguments.duration is None:
        trial = dataclasses.replace(trial, duration=trial.verdict_time)
    _check_duration(trial.duration, trial.push_time + PUSH_DURATION if any(push) else 0.0)
    opening = (
        f"A simulated robot of {plant.mass:.1f} kg gets a push of ({push[0]:.1f}, "
        f"{push[1]:.1f}) N s at {trial.push_time:g} s."
    )
    outcome = _run_legged(arguments, opening, trial, {"controller": arguments.controller})
    impulse, capturable = outcome["impulse"], outcome["capturable_impulse"]
    share = impulse / capturable
    print(f"Push [N s]          {impulse:.1f}, {share:.0%} of the capturable {capturable:.1f}")
    print(f"CoM excursion [m]   {outcome['com_excursion']:.3f}")
    print(f"Foot travel [m]     {outcome['foot_travel']:.3f}")
    _print_result(outcome, "standing")
    return 0


def walk(arguments: argparse.Namespace) -> int:
    _require_simulator()
    from centroidal_ros.control.plant import Plant

    course = {p.name: p.check(p.name, getattr(arguments, p.name)) for p in COURSE_PARAMETERS}
    trial = _trial(arguments, task="walk")
    _check_duration(trial.duration)
    trial = dataclasses.replace(trial, push_time=min(WALK_PUSH_TIME, trial.duration / 2))
    plant = Plant.load(arguments.urdf)
    opening = (
        f"A simulated robot of {plant.mass:.1f} kg {'trots' if plant.point_feet else 'walks'} "
        f"for {trial.duration:g} s on {trial.terrain} ground."
    )
    outcome = _run_legged(arguments, opening, trial, course | {"controller": "step"})
    forwards, leftwards = outcome["velocity"]
    print(f"Forwards [m/s]      {forwards:+.3f}, asked {arguments.velocity[0]:+.3f}")
    print(f"Leftwards [m/s]     {leftwards:+.3f}, asked {arguments.velocity[1]:+.3f}")
    print(f"Turning [rad/s]     {outcome['yaw_rate']:+.3f}, asked {arguments.yaw_rate:+.3f}")
    _print_result(outcome, "upright")
    return 0


def track(arguments: argparse.Namespace) -> int:
    _require_simulator()
    from centroidal_ros.control.plant import Plant
    from centroidal_ros.control.reference import Reference
    from centroidal_ros.recordings.clips.recording import named_clip

    plant = Plant.load(arguments.urdf)
    clip, _ = named_clip(arguments.file, arguments.clip, plant.robot, clip_options(arguments))
    for text in clip.problems:
        print(text)
    with tempfile.TemporaryDirectory() as folder:
        # The nodes get a copy that leaves nothing unsaid.
        copy = Path(folder, "clip.pkl")
        copy.write_bytes(dump_pickle({clip.name: clip.plain_fields()}))
        trial = _trial(arguments, clip=str(copy))
        duration = Reference(plant, trial.clip).duration
        _check_duration(duration if arguments.duration is None else arguments.duration)
        opening = f"A simulated robot of {plant.mass:.1f} kg performs {clip.name}."
        outcome = _run_legged(arguments, opening, trial, {"clip": trial.clip})
    print(f"Performed [s]       {outcome['time']:.2f} of {duration:.2f}")
    print(f"Joint error [rad]   {outcome['joint_error']:.3f}")
    _print_result(outcome, "performed")
    return 0


def hover(arguments: argparse.Namespace) -> int:
    _check_duration(arguments.duration)
    flight = {p.name: p.check(p.name, getattr(arguments, p.name)) for p in FLIGHT_PARAMETERS}
    _require_simulator(solver=False)
    programs = {
        "node": {"urdf": str(airframe.URDF_PATH), **NODE_PARAMETERS},
        "flight_controller": {"controller": arguments.controller},
        "flight_simulator": flight,
    }
    opening = "A simulated quadrotor hovers while its arm swings."
    outcome = _run_processes(arguments, opening, programs)
    print(f"Arm travel [m]      {outcome['arm_travel']:.3f}")
    print(f"Base excursion [m]  {outcome['base_excursion']:.3f}")
    print(f"CoM excursion [m]   {outcome['com_excursion']:.3f}")
    print(f"Largest tilt [°]    {math.degrees(outcome['max_tilt']):.1f}")
    _print_result(outcome, "flying")
    return 0


def _trial(arguments: argparse.Namespace, **more: Any) -> Trial:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return Trial.from_parameters(given | more)


def _check_duration(duration: float, shortest: float = 0.0) -> None:
    if duration <= shortest:
        raise CentroidalError(f"--duration is {duration:g} s; it has to exceed {shortest:g}.")


def _run_legged(
    arguments: argparse.Namespace, opening: str, trial: Trial, control: dict[str, Any]
) -> dict[str, Any]:
    robot = {"urdf": arguments.urdf or str(biped.URDF_PATH)}
    programs = {
        "node": robot | NODE_PARAMETERS | {"base": trial.base},
        "controller": robot | control,
        "simulator": robot | dataclasses.asdict(trial),
    }
    return _run_processes(arguments, opening, programs)


def _print_result(outcome: dict[str, Any], success: str) -> None:
    if "steps" in outcome:
        print(f"Steps               {outcome['steps']}")
        print(f"Damped hold [s]     {outcome['hold_time']:.2f} of {outcome['time']:.2f}")
    print(f"Result              {'fell: ' + outcome['reason'] if outcome['fell'] else success}")


def _add_run_options(parser: argparse.ArgumentParser, default_duration: str) -> None:
    """`default_duration` is for the help alone: `duration` is None unless given."""
    add = parser.add_argument
    add("--noise", action="store_true", help="add sensor noise")
    add("--seed", type=int, default=0, help="of all that is random (default: 0)")
    add("--delay", type=float, default=0.0, metavar="S", help="from measurement to torque")
    add("--duration", type=float, metavar="S", help=f"simulated time (default: {default_duration})")
    add("--json", metavar="F", help="write the outcome there")
    add("--log", metavar="F", help="write the simulator's true state there, as a robot CSV")


def _require_simulator(solver: bool = True) -> None:
    """Call before importing anything that needs ROS, MuJoCo or ProxSuite."""
    # Made-up torques must never reach a real robot on the user's network.
    os.environ.update(private_network())
    require("rclpy", "The demo", "source your ROS 2 installation, or run `make setup`")
    for module in ("mujoco", "proxsuite") if solver else ("mujoco",):
        require(module, "The demo", f"pip install {module}")


def _run_processes(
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
                command = "centroidal_ros.executables", name, *ros_arguments({**own, **more})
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
