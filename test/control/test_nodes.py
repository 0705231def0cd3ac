"""Simulator, node and controller as real processes."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from running_node import PATIENCE, running_node, watching

from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.nodes.lockstep import TOPICS, Bundle
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import COMMAND_TOPIC, NODE_PARAMETERS, PLAN_TOPIC, VELOCITY_TOPIC
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.processes import python_process, ros_arguments

BIPED_NODE = NODE_PARAMETERS | {"urdf": str(URDF_PATH)}
COMMANDS = {f"/{COMMAND_TOPIC}": "sensor_msgs/msg/JointState"}
EXAMPLE = Path(__file__).parents[2] / "examples/minimal_subscriber.py"


def centroidal(*words):
    command = [sys.executable, "-m", "centroidal_ros", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=10 * PATIENCE)


def demo(tmp_path, *options):
    result = centroidal("demo", "balance", "--json", tmp_path / "out.json", *options)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    return json.loads((tmp_path / "out.json").read_text())


@contextlib.contextmanager
def started(name, **parameters):
    """A watched simulator or controller that has to end cleanly."""
    with tempfile.NamedTemporaryFile() as log:
        command = "centroidal_ros.executables", name, *ros_arguments(parameters)
        with python_process(*command, stderr=log) as process, watching(process, log) as watched:
            yield watched
        watched.said = watched.log()
    assert "Traceback" not in watched.said, watched.said


def simulate(node, **trial):
    """Close the loop through a running node, to the trial's end."""
    with started("controller"), started("simulator", speed=0.0, **trial) as simulator:
        node.wait(lambda: simulator.process.poll() is not None)
    node.pause(1.0)


def test_three_processes_give_what_one_does_whatever_their_timing(tmp_path):
    outcome = demo(tmp_path, "--push", 4, -8, "--noise", "--delay", 0.005, "--duration", 2)
    alone = run_trial(Plant.load(), Trial(push=(4, -8), duration=2.0, noise=True, delay=0.005))
    assert (outcome["reason"], outcome["hold_time"]) == (alone.reason, 0)
    assert outcome["com_excursion"] == pytest.approx(alone.com_excursion, rel=1e-4)
    assert outcome["com_speed"] == pytest.approx(alone.com_speed, rel=1e-3)


def test_the_hold_falls_under_the_demos_push(tmp_path):
    outcome = demo(tmp_path, "--controller", "hold")
    assert outcome["fell"]
    assert outcome["impulse"] == pytest.approx(0.8 * outcome["capturable_impulse"])


def test_the_g1_takes_90_percent_sideways(tmp_path, data):
    urdf = data / "robot/g1_simulated/robot.urdf"
    impulse = 0.9 * Plant.load(urdf).capturable_impulse((0, 1))
    outcome = demo(tmp_path, "--urdf", urdf, "--push", 0, impulse)
    assert (outcome["fell"], outcome["time"], outcome["hold_time"]) == (False, 4.1, 0.0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_demo_and_all_its_processes(stop):
    """Started as a terminal would: `python_process` starts its children deaf to Ctrl-C."""
    command = sys.executable, "-m", "centroidal_ros", "demo", "balance", "--duration", "1000"
    hearing = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stderr": subprocess.PIPE, "start_new_session": True, "preexec_fn": hearing}
    with subprocess.Popen(command, **options) as process:
        try:
            assert any(b"CoM" in line for line in process.stderr)
            send = os.killpg if stop == signal.SIGINT else os.kill  # Ctrl-C reaches all
            send(process.pid, stop)
            said = process.communicate(timeout=PATIENCE)[1]
        finally:
            process.terminate()
    assert process.returncode == 130
    assert b"Traceback" not in said
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_momentum_is_the_matrix_times_the_velocity_on_the_wire():
    topics = {f"/centroidal/{name}": kind for name, kind in TOPICS.items()}
    with running_node(BIPED_NODE) as node:
        node.listen(topics)
        simulate(node, push=[5.0, 6.0], push_time=0.0, duration=0.5)
        instants = zip(*(node.messages(topic)[-60:] for topic in topics), strict=True)
    sizes = []
    for messages in instants:
        assert len({stamp_ns_of(message.header) for message in messages}) == 1
        bundle = Bundle(0)
        assert list(map(bundle.add, TOPICS, messages)) == [False] * (len(TOPICS) - 1) + [True]
        feedback = bundle.feedback()
        columns = bundle.messages["momentum_matrix"].joint_names
        assert (columns[0], *columns[5:]) == ("base/vx", "base/wz", *feedback.joint_names)
        velocity = np.concatenate((feedback.base_twist, feedback.joint_velocity))
        np.testing.assert_allclose(
            feedback.momentum_matrix @ velocity, feedback.momentum, atol=1e-9
        )
        sizes.append(np.abs(feedback.momentum))
    assert len(sizes) == 60
    assert (np.max(sizes, axis=0) > 0.01).all()


def test_shares_add_up_on_the_wire_and_diagnostics_say_when_they_cannot():
    def verdicts():
        pairs = (pair for each in node.messages("/diagnostics") for pair in each.status[0].values)
        return {pair.value.split(":")[0] for pair in pairs if pair.key == "force distribution"}

    names = [f"/centroidal/{n}" for n in ("wrench", "contacts/left_foot", "contacts/right_foot")]
    topics = dict.fromkeys(names, TOPICS["wrench"]) | {"/diagnostics": TOPICS["status"]}
    with running_node(BIPED_NODE | {"diagnostics_rate": 5.0}) as node:
        node.listen(topics)
        simulate(node, duration=1.0)
        assert verdicts() - {"not computed"} == {"feasible"}
        wrenches = [node.messages(name)[-1] for name in names]
        simulate(node, push=[40.0, 0.0], push_time=0.1, duration=0.5)
        assert "infeasible" in verdicts()
    assert len({each.header.stamp.nanosec for each in wrenches}) == 1
    total, left, right = (np.array((w.wrench.force.z, w.wrench.torque.x)) for w in wrenches)
    np.testing.assert_allclose(left + right, total, atol=1e-6)
    assert left[0] == pytest.approx(29 * 9.81 / 2, rel=0.01)
    assert left[1] > 5.0  # about the CoM


def test_the_controller_holds_while_the_node_is_frozen_or_gone_and_says_so():
    def modes():
        return ["hold" if each.position else "balance" for each in controller.messages(*COMMANDS)]

    def await_mode(mode):
        controller.wait(lambda: controller.pause(0.2) or modes()[-20:] == [mode] * 20)

    with (
        started("controller", timeout=1.0, startup_timeout=PATIENCE) as controller,
        started("simulator", watchdog=PATIENCE) as simulator,
    ):
        controller.listen(COMMANDS)
        with running_node(BIPED_NODE) as node:
            await_mode("balance")
            node.process.send_signal(signal.SIGSTOP)
            try:
                await_mode("hold")
            finally:
                node.process.send_signal(signal.SIGCONT)
            await_mode("balance")
        await_mode("hold")
        held = len(modes())
        controller.wait(lambda: controller.count(*COMMANDS) > held + 200)
        assert simulator.process.poll() is None  # it ends when the robot is down
    assert "silent or stale. Falling back to a damped hold" in controller.said
    assert "Balancing again" in controller.said
    assert controller.process.returncode == simulator.process.returncode == 0


def test_topics_that_trail_the_robot_are_stale(tmp_path):
    result = tmp_path / "out.json"
    with (
        running_node(BIPED_NODE | {"lag": 0.1}),
        started("controller", startup_timeout=3.0) as controller,
        started("simulator", duration=1.0, json=str(result), watchdog=PATIENCE) as simulator,
    ):
        assert simulator.process.wait(PATIENCE) == 0
    outcome = json.loads(result.read_text())
    assert "stale" in controller.said
    assert (outcome["fell"], outcome["hold_time"]) == (False, 1.0)


@pytest.mark.parametrize(
    ("name", "parameters", "words"),
    [
        ("simulator", {"watchdog": 0.5}, "No command came on /joint_commands"),
        ("simulator", {"psuh": [1.0, 0.0]}, "Closest: 'push'"),
        ("controller", {"controller": "pid"}, "mpc, hold"),
    ],
)
def test_a_node_that_cannot_go_on_ends_with_one_line(name, parameters, words):
    with started(name, **parameters) as watched:
        assert watched.process.wait(PATIENCE) == 1
        assert words in watched.log()
        assert watched.log().count("\n") == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--urdf", "missing.urdf"), "missing.urdf"),
        (("--push", "nan", 0), "push is nan"),
        (("--delay", -1), "delay is -1"),
        (("--duration", 0.5, "--push", 1, 0), "--duration"),
    ],
)
def test_bad_options_get_one_line_and_leave_the_output_alone(tmp_path, options, words):
    (tmp_path / "out.json").write_text("old")
    result = centroidal("demo", "balance", "--json", tmp_path / "out.json", *options)
    assert result.returncode == 1
    assert words in result.stderr
    assert result.stderr.count("\n") == 1
    assert (tmp_path / "out.json").read_text() == "old"


def test_the_minimal_subscriber_prints_the_state_of_the_standing_robot():
    plant = Plant.load()
    with (
        tempfile.NamedTemporaryFile("r") as output,
        running_node(BIPED_NODE) as node,
        started("controller", controller="hold"),
        started("simulator", watchdog=PATIENCE),
        subprocess.Popen([sys.executable, "-u", EXAMPLE], stdout=output) as example,
    ):
        try:
            node.wait(lambda: Path(output.name).read_text().count("\n") > 50)
        finally:
            example.send_signal(signal.SIGINT)
        line = Path(output.name).read_text().splitlines()[49]
    assert example.returncode == 0
    ocs2, convex_mpc = map(json.loads, line.partition("ocs2")[2].split("convex_mpc"))
    joints = plant.rest[[plant.joint_names.index(name) for name in plant.robot.joint_names]]
    np.testing.assert_allclose(ocs2, [*[0] * 6, *plant.standing[:3], 0, 0, 0, *joints], atol=0.02)
    np.testing.assert_allclose(convex_mpc, [0, 0, 0, *plant.com, *[0] * 6, -9.81], atol=0.02)


def test_a_walk_is_logged_as_a_robot_csv_from_its_first_instant(tmp_path):
    log, out = tmp_path / "walk.csv", tmp_path / "out.json"
    options = "--velocity", 0.3, 0, "--base", "imu", "--duration", 1.5
    result = centroidal("demo", "walk", *options, "--log", log, "--json", out)
    assert result.returncode == 0, result.stderr
    outcome = json.loads(out.read_text())
    assert not outcome["fell"] and outcome["steps"] >= 2
    assert "Falling back" not in result.stdout + result.stderr, "the first estimate takes a moment"
    truth = np.genfromtxt(log, delimiter=",", skip_header=1)
    assert (truth[0, 0], truth[-1, 0]) == (0.0, 1.5)
    table = tmp_path / "table.csv"
    assert centroidal("analyze", log, "--urdf", URDF_PATH, "-o", table).returncode == 0
    found = np.genfromtxt(table, delimiter=",", names=True, deletechars="")
    np.testing.assert_allclose(found["com.x"], truth[:, 1], atol=0.002)


def test_cmd_vel_starts_a_walk_and_its_plan_is_drawn():
    markers = f"/{PLAN_TOPIC}"
    with (
        running_node(BIPED_NODE) as node,
        started("controller", controller="step"),
        started("simulator", task="walk"),
    ):
        node.listen({markers: "visualization_msgs/msg/MarkerArray"})
        node.wait(lambda: node.count(markers))
        steps, forces = node.messages(markers)[-1].markers
        assert (len(steps.points), len(forces.points)) == (0, 16)
        node.send(f"/{VELOCITY_TOPIC}", "geometry_msgs/msg/Twist", {"linear": {"x": 0.3}})
        while not any(point.x > 0.4 for point in steps.points):
            assert node.count(markers) < 1000, "no step was planned that far ahead"
            more = node.count(markers) + 10
            node.wait(lambda more=more: node.count(markers) > more)
            steps = node.messages(markers)[-1].markers[0]
