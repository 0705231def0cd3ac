from types import SimpleNamespace

import numpy as np
import pytest
from input_messages import (
    edge,
    imu,
    joint_state,
    matrix_of,
    ns,
    odometry,
    placement,
    received,
    subscribed,
    tf_message,
    wrench,
)
from scipy.spatial.transform import Rotation

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, JointSample
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.messages.inputs import robot_intake
from centroidal_ros.settings import Settings

MODEL = SimpleNamespace(root_link="pelvis", link_names=("pelvis", "torso", "left_foot"))
GRAVITY = np.array((0.0, 0.0, -9.81))
MOUNT = placement((0.1, -0.2, 0.3), (0.4, 0.5, 2.0))
POSE = placement((1, 2, 0.8), (0.1, -0.2, 1.0))
SENSOR = {"foot.left.wrench_topic": "left_ft"}


def intake(parameters=(), health=None, **more):
    settings = Settings.from_parameters({"input": "joint_states", **dict(parameters), **more})
    return subscribed(robot_intake(settings, MODEL, health or Health()))


def pose_of(sample):
    return matrix_of([*sample.position, *sample.quat_xyzw])


def joints(seconds):
    return joint_state(ns(seconds), ["knee"], [0.5])


@pytest.mark.parametrize(
    ("parameters", "topics", "world"),
    [
        ({}, "/tf_static odom imu", ""),
        ({"wrench_from_imu": False}, "/tf_static odom", ""),
        ({"world_frame": "/map"}, "/tf_static /tf odom imu", "map"),
        ({"base": "tf"}, "/tf_static /tf imu", ""),
        ({"base": "imu", **SENSOR}, "/tf_static imu left_ft", "world"),
        ({"base": "fixed"}, "", "world"),
    ],
)
def test_only_what_the_settings_can_need_is_subscribed(parameters, topics, world):
    reader = intake(parameters)
    assert (list(reader.topics), reader.world_frame) == ([*topics.split(), "joint_states"], world)


def test_velocities_are_optional_and_efforts_are_ignored():
    (sample,) = intake().read("joint_states", joint_state(7, "ab", [1, 2], effort=[np.nan]))
    assert (sample.stamp_ns, sample.names, len(sample.velocity)) == (7, ("a", "b"), 0)
    assert sample.position.tolist() == [1, 2]


@pytest.mark.parametrize("child", ["", "pelvis", "torso"])
def test_odometry_names_the_world_and_passes_untouched(child):
    reader, sample = intake(), received(odometry(1, "odom", child, POSE, range(6)))
    np.testing.assert_equal(reader.read("odom", sample), [sample])
    assert (reader.world_frame, sample.link, list(sample.twist)) == ("odom", child, [*range(6)])
    assert pose_of(sample) == pytest.approx(POSE)


def test_frames_may_carry_a_slash_or_a_prefix():
    (sample,) = intake().read("odom", odometry(1, "/g1/odom", "/g1/torso", POSE))
    assert (sample.frame, sample.link) == ("g1/odom", "torso")


def test_odometry_in_another_frame_goes_through_tf():
    reader, message = intake(world_frame="map"), odometry(1, "odom", "pelvis", POSE, range(6))
    with pytest.raises(InputError, match="'odom' to 'map'"):
        reader.read("odom", message)
    reader.read("/tf", tf_message(edge(1, "map", "odom", MOUNT)))
    (sample,) = reader.read("odom", message)
    assert pose_of(sample) == pytest.approx(MOUNT @ POSE)
    assert (sample.frame, list(sample.twist)) == ("map", pytest.approx(range(6)))


@pytest.mark.parametrize(
    "fixture",
    [edge(0, "torso", "t265", MOUNT), edge(0, "t265", "torso", np.linalg.inv(MOUNT))],
    ids=["below", "above"],
)
def test_odometry_of_a_mounted_sensor_becomes_that_of_its_link(fixture):
    def torso(seconds):
        return placement((seconds, 2 * seconds, 1), (0.3 + seconds, -2 * seconds, 1 + 3 * seconds))

    def twist(motion):
        step = np.linalg.inv(motion(0)) @ motion(1e-7)
        return np.hstack((step[:3, 3], Rotation.from_matrix(step[:3, :3]).as_rotvec())) / 1e-7

    reader = intake()
    message = odometry(1, "odom", "t265", torso(0) @ MOUNT, twist(lambda t: torso(t) @ MOUNT))
    with pytest.raises(InputError, match=r"'t265' is no link.*'pelvis'"):
        reader.read("odom", message)
    reader.read("/tf_static", tf_message(fixture))
    (sample,) = reader.read("odom", message)
    assert sample.link == "torso"
    assert pose_of(sample) == pytest.approx(torso(0))
    assert sample.twist == pytest.approx(twist(torso), abs=1e-5)


@pytest.mark.parametrize(
    ("tree", "parameters", "world", "expected"),
    [
        ([("map", "odom", MOUNT), ("odom", "pelvis", POSE)], {}, "odom", POSE),
        (
            [("map", "odom", MOUNT), ("odom", "pelvis", POSE)],
            {"world_frame": "map"},
            "map",
            MOUNT @ POSE,
        ),
        ([("lab", "pelvis", POSE)], {}, "lab", POSE),
        ([("pelvis", "odom", np.linalg.inv(POSE))], {}, "odom", POSE),
        (
            [("base_footprint", "pelvis", MOUNT), ("odom", "base_footprint", POSE)],
            {},
            "odom",
            POSE @ MOUNT,
        ),
        (
            [("pelvis", "torso", MOUNT), ("lab", "pelvis", POSE)],
            {"base_frame": "torso"},
            "lab",
            POSE @ MOUNT,
        ),
    ],
)
def test_the_base_is_read_from_tf_at_its_own_stamps(tree, parameters, world, expected):
    reader = intake(parameters, base="tf")
    for seconds in (1.0, 1.01):
        others = edge(ns(seconds), world, "centroidal", (1, 1, 1))
        edges = [*(edge(ns(seconds), *each) for each in tree), others]
        samples = [sample for each in edges for sample in reader.read("/tf", tf_message(each))]
    (sample,) = samples
    assert (sample.stamp_ns, sample.twist, sample.frame) == (ns(1.01), None, world)
    assert (sample.link, reader.world_frame) == (parameters.get("base_frame", "pelvis"), world)
    assert pose_of(sample) == pytest.approx(expected)
    assert [type(each) for each in reader.read("joint_states", joints(1.02))] == [JointSample]


def test_a_base_fixed_by_tf_static_comes_with_the_joints():
    reader = intake(base="tf")
    reader.read("/tf_static", tf_message(edge(0, "world", "pelvis", POSE)))
    base, _ = reader.read("joint_states", joints(3))
    assert isinstance(base, BaseSample)
    assert (base.stamp_ns, base.twist.any(), reader.world_frame) == (ns(3), False, "world")
    assert pose_of(base) == pytest.approx(POSE)


def test_a_missing_base_transform_names_both_frames_until_it_comes():
    health = Health()
    reader = intake(health=health, base="tf")
    for seconds in (1, 2):
        reader.read("joint_states", joints(seconds))
    assert "'pelvis' to 'odom'" in health.warnings["base transform"]
    reader.read("/tf", tf_message(edge(ns(2), "odom", "pelvis", POSE)))
    assert not health.warnings


def test_a_mounted_imu_is_turned_into_its_link():
    reader, rate = intake(base="imu"), np.array((1.0, 2.0, 3.0))
    message = imu(1, "imu", POSE @ MOUNT, MOUNT[:3, :3].T @ rate)
    with pytest.raises(InputError, match="'imu' is no link"):
        reader.read("imu", message)
    reader.read("/tf_static", tf_message(edge(0, "torso", "imu", MOUNT)))
    (sample,) = reader.read("imu", message)
    assert (sample.link, sample.angular_velocity) == ("torso", pytest.approx(rate))
    assert Rotation.from_quat(sample.quat_xyzw).as_matrix() == pytest.approx(POSE[:3, :3])


@pytest.mark.parametrize("frame", ["biped/torso/imu_sensor", "biped::torso::imu_sensor"])
def test_gazebos_frame_of_a_sensor_names_its_link(frame):
    assert intake(base="imu").read("imu", imu(1, frame, POSE))[0].link == "torso"


def test_what_an_imu_does_not_measure_is_not_used():
    reader, message = intake(base="imu"), imu(1, "pelvis", POSE)
    message.angular_velocity_covariance[0] = -1.0
    assert np.isnan(reader.read("imu", message)[0].angular_velocity).all()
    message.orientation_covariance[0] = -1.0
    assert reader.read("imu", message)[0].quat_xyzw is None
    message.linear_acceleration_covariance[0] = -1.0
    assert reader.read("imu", message)[0].linear_acceleration is None


def test_a_mounted_accelerometer_is_moved_to_its_links_origin():
    """The link spins up about its origin, where only gravity is felt."""
    reader, axis, lever, turn = intake(base="imu"), np.ones(3), MOUNT[:3, 3], MOUNT[:3, :3]
    reader.read("/tf_static", tf_message(edge(0, "torso", "imu", MOUNT)))
    for seconds in (1, 2):
        rate = seconds * axis
        felt = np.cross(axis, lever) + np.cross(rate, np.cross(rate, lever)) - GRAVITY
        message = imu(ns(seconds), "imu", POSE, turn.T @ rate)
        reading = message.linear_acceleration
        reading.x, reading.y, reading.z = (turn.T @ felt).tolist()
        (sample,) = reader.read("imu", message)
    assert sample.linear_acceleration == pytest.approx((0, 0, 9.81))


def test_an_imu_that_is_not_on_the_robot_is_passed_over_beside_odometry():
    assert intake().read("imu", imu(1, "camera_imu", POSE)) == []


@pytest.mark.parametrize(("frame", "link"), [("", ""), ("left_foot", "left_foot"), ("world", None)])
def test_a_foot_wrench_keeps_its_frame(frame, link):
    (sample,) = intake(SENSOR, base="fixed").read("left_ft", wrench(1, frame, range(6)))
    assert (sample.foot, sample.link, sample.wrench.tolist()) == ("left", link, [*range(6)])


@pytest.mark.parametrize(("parent", "link"), [("left_foot", "left_foot"), ("world", None)])
def test_a_mounted_sensor_or_force_plate_gives_the_torque_of_its_lever(parent, link):
    reader, force = intake(SENSOR, base="fixed"), np.array((10.0, 20.0, 300.0))
    message = wrench(1, "cell", (*MOUNT[:3, :3].T @ force, 0, 0, 0))
    with pytest.raises(InputError, match="'cell' is no link"):
        reader.read("left_ft", message)
    reader.read("/tf_static", tf_message(edge(0, parent, "cell", MOUNT)))
    (sample,) = reader.read("left_ft", message)
    assert sample.link == link
    assert sample.wrench == pytest.approx([*force, *np.cross(MOUNT[:3, 3], force)])


def test_two_feet_cannot_share_a_sensor():
    with pytest.raises(SettingsError, match="share the topic 'left_ft'"):
        intake({**SENSOR, "foot.right.wrench_topic": "left_ft"})
