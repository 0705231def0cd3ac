"""`centroidal demo`: the node as a real ROS 2 process, fed by the player or by a simulator."""

import contextlib
import json
import math
import os
import signal
import subprocess
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from centroidal_ros.cli.options import add_clip_options, clip_options
from centroidal_ros.control import trial as trials
from centroidal_ros.control import wiring
from centroidal_ros.control.flight import airframe
from centroidal_ros.demo import biped, node_parameters
from centroidal_ros.errors import CentroidalError, require
from centroidal_ros.processes import private_network, python_process, ros_arguments
from centroidal_ros.recordings.atomic import check_distinct, writing_text
from centroidal_ros.recordings.clips.pickles import dump_pickle
from centroidal_ros.recordings.recording import UP_TURNS

if TYPE_CHECKING:
    from centroidal_ros.control.plant import Plant

Values = dict[str, Any]  # by name
DEMOS = {
    "human": "a synthetic person who walks, squats, swings the arms and jumps",
    "robot": "a small biped in a synthetic motion",
    "balance": "a controller keeps a simulated robot on its feet from the node's topics",
    "walk": "a simulated biped walks, or a quadruped trots, on the node's topics",
    "track": "a simulated robot performs a motion clip on the node's topics",
    "hover": "a simulated quadrotor hovers on the node's topics while its arm swings",
}
DEFAULT_PUSH = 0.8  # share of the capturable impulse, forwards
DURATION = 10.0  # [s] of a walk or a flight
WALK_PUSH_TIME = 3.0  # [s], when the gait is steady; halfway through a shorter run
_START_TIMEOUT = 60.0  # [s] for the node to come up
_LAST_MESSAGES = 0.5  # [s] to wait for them once the player is done
_CUT_SHORT = "The demo did not run to its end; the lines above say why."


def add_arguments(parser: ArgumentParser) -> None:
    parser.set_defaults(speed=1.0)
    group = parser.add_subparsers(dest="demo", metavar="DEMO", help="human is the default")
    demos = {name: group.add_parser(name, help=t, description=t) for name, t in DEMOS.items()}

    def add(names: str, flag: str, text: str, **options: Any) -> None:
        for name in names.split():
            demos[name].add_argument(flag, help=text, **options)

    add("human robot", "--speed", "playback speed (default: 1)", type=float, default=1.0)
    add("track", "file", "in any format that audit reads", type=Path, metavar="CLIP")
    text = "a biped or quadruped (default: the embedded biped)"
    add("balance walk track", "--urdf", text, default="", metavar="F")
    text = "hold is joint PD, and step may step (default: mpc)"
    add("balance", "--controller", text, choices=wiring.CONTROLLERS, default="mpc")
    text = "rigid ignores the arm's motion (default: centroidal)"
    add("hover", "--controller", text, choices=wiring.FLIGHT_CONTROLLERS, default="centroidal")
    text = "forwards and leftwards [m/s] (default: 0.3 0)"
    add("walk", "--velocity", text, type=float, nargs=2, default=(0.3, 0.0), metavar=("VX", "VY"))
    add("walk", "--yaw-rate", "turning left [rad/s]", type=float, default=0.0, metavar="R")
    text = "imu: the node estimates it from the IMU and the legs (default: odometry)"
    add("walk", "--base", text, choices=trials.SENSED_BASES, default="odometry")
    text = "rough has steps of 3 cm (default: flat)"
    add("walk", "--terrain", text, choices=trials.TERRAINS, default="flat")
    default_push = f"(default: {DEFAULT_PUSH} of the capturable impulse, forwards)"
    for name, more in ("balance", default_push), ("walk", f"from {WALK_PUSH_TIME:g} s on"):
        text = f"impulse [N s] on the heaviest link, over {trials.PUSH_DURATION} s {more}"
        add(name, "--push", text, type=float, nargs=2, metavar=("FX", "FY"))
    unsaid = add_clip_options(demos["track"])
    unsaid.add_argument("--up", choices=UP_TURNS, help="axis; write --up=-y")
    unsaid.add_argument("--clip", default="", metavar="NAME", help="in a file of several")
    for name, function, duration, meaning in (
        ("balance", balance, None, f"until {trials.RECOVERY_TIME:g} s after the push"),
        ("walk", walk, DURATION, f"{DURATION:g} s"),
        ("track", track, None, "the clip, and a second in its last pose"),
        ("hover", hover, DURATION, f"{DURATION:g} s"),
    ):
        demos[name].set_defaults(run=function, duration=duration)
        add(name, "--noise", "add sensor noise", action="store_true")
        add(name, "--seed", "of all that is random (default: 0)", type=int, default=0)
        add(name, "--delay", "from measurement to torque", type=float, default=0.0, metavar="S")
        add(name, "--duration", f"simulated time (default: {meaning})", type=float, metavar="S")
        add(name, "--json", "write the outcome there", metavar="F")
        add(name, "--log", "write the simulator's true state there, as a robot CSV", metavar="F")


def run(arguments: Namespace) -> int:
    """The synthetic person or biped. A simulated demo sets a `run` of its own."""
    if not arguments.speed > 0:
        raise CentroidalError(f"--speed is {arguments.speed}; it has to exceed 0.")
    _require()
    from centroidal_ros.ros.runtime import ros_session  # isort: skip
    from centroidal_ros.ros.monitor import Monitor

    body = arguments.demo or "human"
    print(f"Playing a synthetic {body} motion into the node, over DDS on this machine only.")
    node_command = "centroidal_ros.ros.node", *ros_arguments(node_parameters(body))
    play_command = "centroidal_ros", "play", f"demo:{body}", "--quiet", "--speed", arguments.speed
    with ros_session([]) as session, python_process(*node_command) as node:
        monitor = Monitor(lambda line: print(line, flush=True))
        deadline = time.monotonic() + _START_TIMEOUT
        session.spin(
            monitor,
            lambda: monitor.connected() or node.poll() is not None or time.monotonic() > deadline,
        )
        if monitor.connected() and not session.stopped:
            with python_process(*play_command) as player:
                session.spin(monitor, lambda: (player.poll(), node.poll()) != (None, None))
            deadline = time.monotonic() + _LAST_MESSAGES
            session.spin(monitor, lambda: time.monotonic() > deadline)
        if session.stopped:
            return 130
        if node.poll() is not None or not monitor.instants or player.returncode:
            raise CentroidalError(_CUT_SHORT)
    print(f"Received {monitor.instants} instants.")
    return 0


def balance(arguments: Namespace) -> int:
    plant = _load_plant(arguments.urdf)
    push = arguments.push or (DEFAULT_PUSH * plant.capturable_impulse((1.0, 0.0)), 0.0)
    task = "step" if arguments.controller == "step" else "stand"
    usual = trials.Trial()
    trial = {"duration": usual.verdict_time} | _trial(arguments, push=push, task=task)
    _check_duration(trial["duration"], usual.push_time + trials.PUSH_DURATION if any(push) else 0.0)
    opening = (
        f"A simulated robot of {plant.mass:.1f} kg gets a push of ({push[0]:.1f}, "
        f"{push[1]:.1f}) N s at {usual.push_time:g} s."
    )
    outcome = _run_legged(arguments, opening, trial, {"controller": arguments.controller})
    impulse, most = outcome["impulse"], outcome["capturable_impulse"]
    print(f"Push [N s]          {impulse:.1f}, {impulse / most:.0%} of the capturable {most:.1f}")
    print(f"CoM excursion [m]   {outcome['com_excursion']:.3f}")
    print(f"Foot travel [m]     {outcome['foot_travel']:.3f}")
    return _print_result(outcome, "standing")


def walk(arguments: Namespace) -> int:
    course = {p.name: p.check(p.name, vars(arguments)[p.name]) for p in wiring.COURSE_PARAMETERS}
    trial = _trial(arguments, task="walk")
    _check_duration(arguments.duration)
    trial["push_time"] = min(WALK_PUSH_TIME, arguments.duration / 2)
    plant = _load_plant(arguments.urdf)
    opening = (
        f"A simulated robot of {plant.mass:.1f} kg {'trots' if plant.point_feet else 'walks'} "
        f"for {arguments.duration:g} s on {arguments.terrain} ground."
    )
    outcome = _run_legged(arguments, opening, trial, course | {"controller": "step"})
    forwards, leftwards = outcome["velocity"]
    print(f"Forwards [m/s]      {forwards:+.3f}, asked {arguments.velocity[0]:+.3f}")
    print(f"Leftwards [m/s]     {leftwards:+.3f}, asked {arguments.velocity[1]:+.3f}")
    print(f"Turning [rad/s]     {outcome['yaw_rate']:+.3f}, asked {arguments.yaw_rate:+.3f}")
    return _print_result(outcome, "upright")


def track(arguments: Namespace) -> int:
    plant = _load_plant(arguments.urdf)
    from centroidal_ros.clips.repair import performable
    from centroidal_ros.control.plant import Reference
    from centroidal_ros.recordings.clips.recording import named_clip

    clip, _ = named_clip(arguments.file, arguments.clip, plant.robot, clip_options(arguments))
    for text in clip.problems:
        print(text)
    with tempfile.TemporaryDirectory() as folder:
        # The nodes get a copy that states its rate and conventions.
        copy = Path(folder, "clip.pkl")
        copy.write_bytes(dump_pickle({clip.name: clip.plain_fields()}))
        trial = _trial(arguments) | {"clip": str(copy)}
        duration = Reference(plant, *performable(str(copy), plant.robot)).duration
        _check_duration(duration if arguments.duration is None else arguments.duration)
        opening = f"A simulated robot of {plant.mass:.1f} kg performs {clip.name}."
        outcome = _run_legged(arguments, opening, trial, {"clip": str(copy)})
    print(f"Performed [s]       {outcome['time']:.2f} of {duration:.2f}")
    print(f"Joint error [rad]   {outcome['joint_error']:.3f}")
    return _print_result(outcome, "performed")


def hover(arguments: Namespace) -> int:
    _check_duration(arguments.duration)
    flight = _trial(arguments)
    _require("mujoco")
    programs = {
        "node": {"urdf": str(airframe.URDF_PATH), **wiring.NODE_PARAMETERS},
        "flight_controller": {"controller": arguments.controller},
        "flight_simulator": flight,
    }
    opening = "A simulated quadrotor hovers while its arm swings."
    outcome = _run_processes(arguments, opening, programs)
    print(f"Arm travel [m]      {outcome['arm_travel']:.3f}")
    print(f"Base excursion [m]  {outcome['base_excursion']:.3f}")
    print(f"CoM excursion [m]   {outcome['com_excursion']:.3f}")
    print(f"Largest tilt [°]    {math.degrees(outcome['max_tilt']):.1f}")
    return _print_result(outcome, "flying")


def _trial(arguments: Namespace, **more: Any) -> Values:
    """The simulator's parameters that the flags or `more` give, checked."""
    given = vars(arguments) | more
    known = (each for each in trials.TRIAL_PARAMETERS if given.get(each.name) is not None)
    return {each.name: each.check(each.name, given[each.name]) for each in known}


def _check_duration(duration: float, shortest: float = 0.0) -> None:
    if duration <= shortest:
        raise CentroidalError(f"--duration is {duration:g} s; it has to exceed {shortest:g}.")


def _run_legged(arguments: Namespace, opening: str, trial: Values, control: Values) -> Values:
    robot = {"urdf": arguments.urdf or str(biped.URDF_PATH)}
    programs = {
        "node": robot | wiring.NODE_PARAMETERS | {"base": trial.get("base", "odometry")},
        "controller": robot | control,
        "simulator": robot | trial,
    }
    return _run_processes(arguments, opening, programs)


def _print_result(outcome: Values, success: str) -> int:
    """Returns the exit code, which is 0 after a fall too."""
    if "steps" in outcome:
        print(f"Steps               {outcome['steps']}")
        print(f"Damped hold [s]     {outcome['hold_time']:.2f} of {outcome['time']:.2f}")
    print(f"Result              {'fell: ' + outcome['reason'] if outcome['fell'] else success}")
    return 0


def _require(*modules: str) -> None:
    """Call before importing anything that needs ROS, or these modules."""
    # Made-up joint states and torques must never reach a real robot on the user's network.
    os.environ.update(private_network())
    require("rclpy", "The demo", "source your ROS 2 installation, or run `make setup`")
    for module in modules:
        require(module, "The demo", f"pip install {module}")


def _load_plant(urdf: str) -> "Plant":
    _require("mujoco", "proxsuite")
    from centroidal_ros.control.plant import Plant

    return Plant.load(urdf)


def _run_processes(arguments: Namespace, opening: str, programs: Values) -> Values:
    """Print `opening`, run to the end, write --json and --log, and return the outcome.

    `programs` has the parameters by executable, for the node, the controller and the simulator.
    """
    starts = {"json": trials.OUTCOME_START, "log": trials.LOG_START}
    paths = {name: Path(path) for name in starts if (path := getattr(arguments, name))}
    check_distinct(list(paths.values()), [])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it ends the children too
    environment = os.environ | {
        "RCUTILS_CONSOLE_OUTPUT_FORMAT": "{name}: {message}",
        "OPENBLAS_NUM_THREADS": "1",  # the matrices are small, and three processes share the cores
    }
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = {n: stack.enter_context(writing_text(path, starts[n])) for n, path in paths.items()}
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
            raise CentroidalError(_CUT_SHORT)
        for name, file in files.items():
            file.write((folder / name).read_text("utf-8"))
        return dict(json.loads((folder / "json").read_text()))
