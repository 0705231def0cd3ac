"""The node as a process: parameters, bad messages, diagnostics and shutdown."""

import dataclasses
import functools
import importlib.util
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_dict_from_yaml_file, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from running_node import PATIENCE, lossless, node_in_this_process, running_node
from std_msgs.msg import String
from visualization_msgs.msg import Marker

from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.demo import node_parameters
from centroidal_ros.demo.biped import URDF_PATH, biped_track
from centroidal_ros.demo.person import MASS, person_track
from centroidal_ros.messages.fields import header, stamp_ns_of
from centroidal_ros.messages.playback import to_message
from centroidal_ros.processes import ros_arguments
from centroidal_ros.recordings.parameter_file import read_parameter_file
from centroidal_ros.ros import conversion
from centroidal_ros.settings import Settings

PERSON = node_parameters("human")
WRENCH, COM, MARKERS = "/centroidal/wrench", "/centroidal/com", "/centroidal/markers"
TYPES = {
    WRENCH: "geometry_msgs/WrenchStamped",
    COM: "geometry_msgs/PointStamped",
    MARKERS: "visualization_msgs/MarkerArray",
    "/diagnostics": "diagnostic_msgs/DiagnosticArray",
}
STEP_NS = 20_000_000


def stand(node, frames):
    """Send a still person, and wait for the last instant that the lag lets out."""
    pose = person_track().positions[0]
    for frame in frames:
        node.send(*to_message(SkeletonSample(frame * STEP_NS, pose)))
    last_ns = (frames[-1] - 5) * STEP_NS
    node.wait(lambda: any(stamp_ns_of(m.header) == last_ns for m in node.messages(WRENCH)))


def diagnostics(node):
    arrays = node.messages("/diagnostics")
    return {pair.key: pair.value for pair in arrays[-1].status[0].values} if arrays else {}


def set_parameter(node, name, value):
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    return node.call(SetParameters, "/centroidal/set_parameters", request).results[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "input is required"),
        (ros_arguments(PERSON | {"body_mas": 70}), "Closest: 'body_mass'"),
        (ros_arguments(PERSON | {"body_mass": -1}), "exceed 0"),
        (ros_arguments(PERSON | {"segment_table": "wintr"}), "winter"),
        (ros_arguments({"input": "pose_array", "skeleton.layout": "coco17"}), "body_mass"),
        (ros_arguments({"input": "joint_states", "urdf": "/no/such.urdf"}), "/no/such.urdf"),
        (ros_arguments(PERSON | {"qos_overrides./skeleton.subscription.reliability": "x"}), "QoS"),
        (ros_arguments(PERSON | {"use_sim_time": "yes"}), "use_sim_time"),
        (ros_arguments(PERSON | {"skeleton.keypoints": []}), "skeleton.keypoints"),
    ],
)
def test_bad_configuration_stops_start_up_with_one_line(arguments, words):
    command = [sys.executable, "-m", "centroidal_ros.ros.node", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    (line,) = [line for line in done.stderr.splitlines() if not line.startswith("[INFO]")]
    assert done.returncode == 1
    assert words in line


def test_mass_parameters_change_while_it_runs():
    with running_node(PERSON | {"body_mass": 70} | lossless(["/skeleton"])) as node:
        node.listen(TYPES)
        stand(node, range(1, 30))
        assert node.messages(WRENCH)[-1].wrench.force.z == pytest.approx(70 * 9.81)
        assert set_parameter(node, "body_mass", 80.5).successful
        assert set_parameter(node, "payloads.bag.mass", 4).successful
        assert set_parameter(node, "payloads.bag.at", "left_wrist").successful
        for name, value, words in (
            ("body_mass", -1.0, "exceed 0"),
            ("payloads.bag.at", "left_wirst", "left_wrist"),
            ("bodymass", 1.0, "body_mass"),
            ("gravity", 1.6, "read-only"),
        ):
            result = set_parameter(node, name, value)
            assert not result.successful
            assert words in result.reason
        before = node.count(WRENCH)
        stand(node, range(30, 50))
        forces = [message.wrench.force.z for message in node.messages(WRENCH)[before:]]
        assert forces == pytest.approx([84.5 * 9.81] * 20)


def test_bad_messages_are_counted_and_the_node_carries_on():
    with running_node(PERSON | lossless(["/skeleton"])) as node:
        node.listen(TYPES)
        node.wait(
            lambda: "nobody publishes" in diagnostics(node).get("warning: silent /skeleton", "")
        )
        stand(node, range(1, 30))
        pose = person_track().positions[0]
        for stamp_ns, points in ((30, pose[:3]), (29, pose), (27, pose), (30, pose * np.inf)):
            node.send(*to_message(SkeletonSample(stamp_ns * STEP_NS, points)))
        stand(node, range(31, 60))
        forces = [message.wrench.force.z for message in node.messages(WRENCH)]
        assert forces == pytest.approx([MASS * 9.81] * len(forces))
        causes = {"bad message on skeleton", "repeated stamp", "late stamp"}
        node.wait(lambda: {f"dropped: {cause}" for cause in causes} <= diagnostics(node).keys())
        assert "3 poses" in node.log()

        node.send("skeleton", "geometry_msgs/PoseArray", {"header": header(60 * STEP_NS, "world")})
        node.wait(lambda: node.messages(MARKERS)[-1].markers[0].action == Marker.DELETEALL)


def test_a_namespaced_robot_from_the_description_topic_and_best_effort_publishers():
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    with running_node({"input": "joint_states"}, "-r", "__ns:=/biped") as node:
        description = node.peer.create_publisher(String, "/biped/robot_description", latched)
        description.publish(String(data="<robot"))
        node.wait(lambda: "Ignored /biped/robot_description" in node.log())
        description.publish(String(data=URDF_PATH.read_text()))
        node.listen({f"/biped{WRENCH}": TYPES[WRENCH], "/tf": "tf2_msgs/TFMessage"})
        for sample in biped_track().samples():
            topic, kind, fields = to_message(sample)
            node.publisher(f"/biped/{topic}", kind, qos_profile_sensor_data)
            node.send(f"/biped/{topic}", kind, fields)
            node.pause(0.002)
            if node.count(f"/biped{WRENCH}") and node.count("/tf"):
                break
        (transform,) = node.messages("/tf")[0].transforms
        assert (transform.header.frame_id, transform.child_frame_id) == ("odom", "biped/centroidal")
        assert node.messages(f"/biped{WRENCH}")[0].header.frame_id == "biped/centroidal"


@pytest.mark.parametrize("reliable", [False, True])
def test_an_overloaded_node_goes_on_and_can_be_stopped(reliable, monkeypatch):
    def flooding_until(condition):
        def send_more():
            for frame in itertools.islice(frames, 10):
                _, kind, fields = to_message(SkeletonSample(frame * STEP_NS, pose))
                publisher.publish(conversion.to_message(kind, fields))
            time.sleep(0.02)
            return condition()

        node.wait(send_more)

    frames, pose = itertools.count(1), person_track().positions[0]
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    parameters = PERSON | {"lag": 0} | lossless(["/skeleton"] * reliable)
    with running_node(parameters, module="slow_node") as node:
        node.listen({topic: TYPES[topic] for topic in (COM, "/diagnostics")})
        publisher = node.publisher("skeleton", "geometry_msgs/PoseArray")
        if not reliable and importlib.util.find_spec("rclpy.experimental"):
            flooding_until(lambda: "dropped: overload" in diagnostics(node))
            flooding_until(
                lambda: "overload" in diagnostics(node).get("warning: unanswered input", "")
            )
        before = node.count(COM)
        flooding_until(lambda: node.count(COM) > before + 20)
        node.process.send_signal(signal.SIGTERM)
        flooding_until(lambda: node.process.poll() is not None)
    stamps = [stamp_ns_of(message.header) for message in node.messages(COM)]
    assert (set(np.diff(stamps)) == {STEP_NS}) == reliable


def test_sigterm_ends_the_node_cleanly():
    with running_node(PERSON) as node:
        node.listen({COM: TYPES[COM]})
        node.process.send_signal(signal.SIGTERM)
        assert node.process.wait(PATIENCE) == 0


def dumped(node):
    """The node's parameters by name, as `ros2 param dump` gets them."""
    listed = node.call(ListParameters, "/centroidal/list_parameters", ListParameters.Request())
    request = GetParameters.Request(names=listed.result.names)
    values = node.call(GetParameters, "/centroidal/get_parameters", request).values
    return dict(zip(request.names, map(parameter_value_to_python, values), strict=True))


def nested(values):
    """As `ros2 param dump` writes them."""
    tree = {}
    for name, value in values.items():
        *groups, leaf = name.split(".")
        functools.reduce(lambda at, key: at.setdefault(key, {}), groups, tree)[leaf] = value
    return {"/centroidal": {"ros__parameters": tree}}


@pytest.mark.parametrize(("base", "depth"), [("odometry", 5), ("imu", 10)])
def test_a_base_that_is_integrated_has_longer_queues(base, depth):
    with node_in_this_process(node_parameters("robot") | {"base": base}) as node:
        for topic in ("/imu", "/joint_states"):
            assert node.get_parameter(f"qos_overrides.{topic}.subscription.depth").value == depth


@pytest.mark.parametrize("body", ["human", "robot"])
def test_dumped_parameters_load_again_with_the_same_meaning(tmp_path, body):
    """Both by the functions behind `ros2 param load`, and as the file of a new node."""
    given, path = node_parameters(body), tmp_path / "dump.yaml"
    with running_node(given) as node:
        first = dumped(node)
        path.write_text(yaml.dump(nested(first)))
        loaded = list(parameter_dict_from_yaml_file(str(path)).values())
        request = SetParameters.Request(parameters=loaded)
        node.call(SetParameters, "/centroidal/set_parameters", request)
        unset = {"body_mass": "None"} if body == "robot" else {}  # as the loader spells it
        assert dumped(node) == first | unset
    assert first["wrench_cutoff"] is None
    expected = Settings.from_parameters(given)
    expected = dataclasses.replace(expected, lag=expected.lag_seconds)
    assert Settings.from_parameters(read_parameter_file(path)) == expected
    with running_node({}, "--params-file", str(path)) as node:
        assert dumped(node) == first
