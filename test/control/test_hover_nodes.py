"""The drone's simulator, node and controller as real processes."""

import contextlib
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from running_node import PATIENCE, running_node

from centroidal_ros.control.closed_loop import fly
from centroidal_ros.control.flight.airframe import URDF_PATH
from centroidal_ros.control.flight.controller import FlightController
from centroidal_ros.control.nodes.flight_controller import ARROW_SCALE
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import NODE_PARAMETERS
from centroidal_ros.processes import python_process, ros_arguments


def centroidal(*words):
    command = [sys.executable, "-m", "centroidal_ros", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=5 * PATIENCE)


@pytest.mark.parametrize("controller", ["centroidal", "rigid"])
def test_three_processes_give_what_one_does_and_log_it(tmp_path, controller):
    result, log = tmp_path / "out.json", tmp_path / "log.csv"
    options = "--duration", 1, "--noise", "--seed", 3, "--delay", 0.01, "--json", result
    done = centroidal("demo", "hover", "--controller", controller, *options, "--log", log)
    assert done.returncode == 0, done.stderr
    trial = Trial(duration=1.0, noise=True, seed=3, delay=0.01)
    alone = fly(trial, FlightController(controller == "rigid")).outcome()
    outcome, expected = json.loads(result.read_text()), dataclasses.asdict(alone)
    assert outcome.pop("reason") == expected.pop("reason") == ""
    assert outcome == pytest.approx(expected, rel=1e-4)

    rows = np.loadtxt(log, delimiter=",", skiprows=1)
    travel = np.linalg.norm(rows[:, 4:7] - rows[0, 4:7], axis=1)
    assert (len(rows), travel.max()) == (201, pytest.approx(alone.base_excursion, rel=1e-4))
    done = centroidal("analyze", log, "--urdf", URDF_PATH, "-o", tmp_path / "state.csv")
    assert done.stderr.endswith("feet: none.\n")
    assert done.stderr.count("\n") == 1
    com = np.loadtxt(tmp_path / "state.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
    np.testing.assert_allclose(com, rows[:, 1:4], atol=1e-4)


def test_it_follows_cmd_vel_and_draws_its_thrusts():
    com, markers = "/centroidal/com", "/controller/markers"
    topics = {com: "geometry_msgs/msg/PointStamped", markers: "visualization_msgs/msg/MarkerArray"}
    programs = {"controller": {}, "simulator": {"watchdog": PATIENCE, "world_frame": "map"}}
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(running_node(NODE_PARAMETERS | {"urdf": str(URDF_PATH)}))
        for name, parameters in programs.items():
            command = "centroidal_ros.executables", f"flight_{name}", *ros_arguments(parameters)
            stack.enter_context(python_process(*command))
        node.listen(topics)
        node.wait(lambda: node.count(markers) > 5)
        for speed in 1.0, np.nan:
            node.send("/cmd_vel", "geometry_msgs/msg/Twist", {"linear": {"y": speed}})
        enough = node.count(com) + 400
        node.wait(lambda: node.count(com) > enough)
        before, *_, after = node.messages(com)[-101:]
        arrows = node.messages(markers)[-1].markers
    assert (after.point.y - before.point.y) / 0.5 == pytest.approx(1.0, abs=0.2)
    assert [arrow.header.frame_id for arrow in arrows] == ["map"] * 4
    hubs, tips = np.array([[(p.y, p.z) for p in arrow.points] for arrow in arrows]).swapaxes(0, 1)
    assert hubs.mean(axis=0) == pytest.approx((after.point.y, 1.53), abs=0.2)
    assert (tips - hubs)[:, 1].sum() / ARROW_SCALE == pytest.approx(1.85 * 9.81, rel=0.1)


@pytest.mark.parametrize(
    "option", [("--duration", 0), ("--duration", "nan"), ("--delay", -1), ("--seed", -1)]
)
def test_a_bad_option_gets_one_line(option):
    done = centroidal("demo", "hover", *option)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"{option[0][2:]} is {option[1]}" in done.stderr
