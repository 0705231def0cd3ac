"""Each kind of input, sent to the real node in a process of its own."""

import numpy as np
import pytest
from input_messages import edge, placement, tf_message, type_name_of, wrench
from rclpy.qos import DurabilityPolicy, QoSProfile
from robot_drivers import PARAMETERS, SQUAT, joints, odom, stamp, with_imu, with_odometry, with_tf
from running_node import lossless, running_node
from tracker_drivers import CONFIG, DRIVERS, motion_of, parameters_of, states_of

from centroidal_ros.demo.person import KEYPOINTS, person_track
from centroidal_ros.messages.fields import stamp_ns_of, xyz

COM = {"/centroidal/com": "geometry_msgs/msg/PointStamped"}
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def reliable(messages, outputs):
    return lossless({"/" + topic.lstrip("/") for topic, _ in messages} - {"/tf_static"}, outputs)


def send(node, messages):
    """Static transforms come first, as on a real system."""
    publishers = {}
    for topic, message in messages:
        kind = type_name_of(message)
        publishers[topic] = node.publisher(topic, kind, LATCHED if topic == "/tf_static" else None)
        if topic == "/tf_static":
            publishers[topic].publish(message)
            node.catch_up()
    for topic, message in messages:
        node.publish(publishers[topic], message)


def heard(node, topic, last_ns):
    """The topic's messages by stamp, once that stamp has come."""
    node.wait(lambda: any(stamp_ns_of(each.header) == last_ns for each in node.messages(topic)))
    return {stamp_ns_of(each.header): each for each in node.messages(topic)}


def assert_same_as_without_dds(parameters, messages, *arguments, **given):
    expected, _ = states_of(parameters, messages)
    with running_node((given or parameters) | reliable(messages, COM), *arguments) as node:
        node.listen(COM)
        send(node, messages)
        points = heard(node, *COM, expected[-1].stamp_ns)
        assert "Skipped" not in node.log()
    assert list(points) == [state.stamp_ns for state in expected]
    found = np.array([xyz(each.point) for each in points.values()])
    assert found == pytest.approx(np.array([state.com for state in expected]), abs=1e-4)
    return {each.header.frame_id for each in points.values()}


@pytest.mark.parametrize("tracker", ["kinect", "xsens"])
def test_a_tracker_with_its_shipped_parameter_file(tracker):
    track = person_track()
    messages = list(
        DRIVERS[tracker](motion_of(track.stamps_ns[:40:2], KEYPOINTS, track.positions[:40:2]))
    )
    arguments = "--params-file", CONFIG / f"{tracker}.yaml"
    frames = assert_same_as_without_dds(
        parameters_of(tracker), messages, *arguments, body_mass=70, world_frame="world"
    )
    assert frames == {"world"}


@pytest.mark.parametrize(
    ("base", "driver", "world"), [("tf", with_tf, "odom"), ("imu", with_imu, "world")]
)
def test_a_robot_without_odometry(base, driver, world):
    assert assert_same_as_without_dds(PARAMETERS | {"base": base}, list(driver(SQUAT))) == {world}


def test_foot_sensors_in_turned_frames_give_the_centre_of_pressure():
    """The left foot bears three quarters of the load; each cell is upside down under its ankle."""
    outputs = {
        "/centroidal/cop": "geometry_msgs/msg/PointStamped",
        "/centroidal/external_wrench": "geometry_msgs/msg/WrenchStamped",
    }
    state = states_of(PARAMETERS, with_odometry([0]))[0][0]
    cell = placement((0.0, 0.0, -0.05), (np.pi, 0.0, 0.7))
    shares = {"left": 0.75, "right": 0.25}
    messages = [
        ("/tf_static", tf_message(*(edge(0, f"{s}_foot", f"{s}_cell", cell) for s in shares)))
    ]
    for row in range(30):
        for side, share in shares.items():
            load = (0, 0, -share * state.weight, 0, 0, 0)
            messages.append((f"{side}_ft", wrench(stamp(row), f"{side}_cell", load)))
        messages += [odom(row), joints(row)]
    sensors = {f"foot.{side}_foot.wrench_topic": f"{side}_ft" for side in shares}
    with running_node(PARAMETERS | sensors | reliable(messages, outputs)) as node:
        node.listen(outputs)
        send(node, messages)
        cop, push = (heard(node, topic, stamp(29))[stamp(29)] for topic in outputs)
    # The feet are 85 mm to either side of (2, -1), and the robot faces +y.
    assert xyz(cop.point) == pytest.approx((2 - 0.085 / 2, -1, 0), abs=0.001)
    assert abs(push.wrench.force.z) < 0.01 * state.weight
