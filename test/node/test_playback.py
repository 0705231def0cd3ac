"""What arrives over DDS is what `analyze --lag` writes."""

import csv
from operator import attrgetter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recording_helpers import opened
from running_node import lossless, running_node

from centroidal_ros.cli.main import main
from centroidal_ros.demo import node_parameters
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.processes import python_process


def columns(column, field, axes="xyz"):
    return {f"{column}.{axis}": f"{field}.{axis}" for axis in axes}


TOPICS = {
    "com": ("PointStamped", columns("com", "point")),
    "xcom": ("PointStamped", columns("xcom", "point", "xy")),
    "cmp": ("PointStamped", columns("cmp", "point", "xy")),
    "zmp": ("PointStamped", columns("zmp", "point", "xy")),
    "wrench": (
        "WrenchStamped",
        columns("force", "wrench.force") | columns("torque", "wrench.torque"),
    ),
    "momentum": ("TwistStamped", columns("angular_momentum", "twist.angular")),
    "inertia": (
        "InertiaStamped",
        {f"inertia.{axes}": f"inertia.i{axes}" for axes in ("xx", "xy", "xz", "yy", "yz", "zz")},
    ),
    "state": (
        "Odometry",
        columns("com_velocity", "twist.twist.linear")
        | columns("angular_velocity", "twist.twist.angular"),
    ),
}


def assert_topics_equal_analysis(recording, options, parameters, folder):
    table = folder / "out.csv"
    assert main(["analyze", *map(str, (recording, *options, "-o", table))]) == 0
    with open(table, newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) > 100
    defined = {
        name: [row for row in rows if all(row[column] for column in fields)]
        for name, (_, fields) in TOPICS.items()
    }
    types = {
        f"/centroidal/{name}": f"{'nav' if kind == 'Odometry' else 'geometry'}_msgs/{kind}"
        for name, (kind, _) in TOPICS.items()
    }
    inputs = ["/joint_states", "/odom"] if "urdf" in parameters else ["/skeleton"]
    with running_node(parameters | lossless(inputs, types)) as node:
        node.listen(types)
        if "urdf" in parameters:  # the player cannot keep two topics in step if the node stalls
            for each in opened(recording, parameters=parameters).publications():
                node.send(each.topic, each.type_name, each.content)
        else:
            with python_process("centroidal_ros", "play", recording, "--speed", 5) as player:
                node.wait(lambda: player.poll() is not None)
            assert player.returncode == 0
        node.wait(lambda: all(node.count(f"/centroidal/{n}") >= len(defined[n]) for n in TOPICS))

    for name, (_, fields) in TOPICS.items():
        messages, expected = node.messages(f"/centroidal/{name}"), defined[name]
        assert len(messages) == len(expected) > 0.8 * len(rows), name
        stamps = [stamp_ns_of(message.header) / 1e9 for message in messages]
        assert_allclose(stamps, [float(row["time"]) for row in expected], rtol=0, atol=1e-9)
        assert_allclose(
            [attrgetter(*fields.values())(message) for message in messages],
            np.array([[row[column] for column in fields] for row in expected], float),
            rtol=1e-8,  # the CSV's digits
            atol=1e-9,
            err_msg=name,
        )


@pytest.mark.parametrize(
    "name", ["human/walk_treadmill_gait2354/keypoints.csv", "camera/kinect2_squat/camera.csv"]
)
def test_a_person_from_markers_and_from_a_kinect(data, tmp_path, name):
    recording = data / name
    heading = recording.read_text().partition("\n")[0].split(",")
    names = [column.removesuffix("_x") for column in heading if column.endswith("_x")]
    parameters = {"input": "pose_array", "body_mass": 72.6, "skeleton.keypoints": names}
    assert_topics_equal_analysis(recording, ["--mass", 72.6, "--lag", 0.1], parameters, tmp_path)


def test_the_g1(data, tmp_path):
    folder = data / "robot/g1_simulated"
    parameters = {"input": "joint_states", "urdf": str(folder / "robot.urdf")}
    options = ["--urdf", parameters["urdf"], "--lag", 0]
    assert_topics_equal_analysis(folder / "state.csv", options, parameters, tmp_path)


def test_the_embedded_person(tmp_path):
    assert_topics_equal_analysis("demo:human", ["--lag", 0.1], node_parameters("human"), tmp_path)


def test_the_embedded_biped(tmp_path):
    assert_topics_equal_analysis("demo:robot", ["--lag", 0], node_parameters("robot"), tmp_path)
