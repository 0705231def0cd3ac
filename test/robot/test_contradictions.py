"""Signals that contradict each other: the sound one is used, and the cause is named."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import (
    MS,
    SWING,
    WALK,
    WEIGHT,
    live,
    offline,
    on_imu,
    over_the_left_foot,
    part,
    robot,
    spike,
    with_noise,
    with_sensors,
)
from scipy.spatial.transform import Rotation

from centroidal_ros.core.samples import BaseSample, JointSample, RobotTrack

FOUND = slice(100, None)  # rows by which a fault that lasts has been found


def bowing():
    """The biped bends at the hips while its feet stand, turned by 0.7 rad."""
    model, phase = robot()[1], np.arange(300) * 0.025
    hips = np.array(["hip_pitch" in name for name in model.joint_names])
    position = SWING.joint_position[0] + np.outer(0.1 * np.sin(phase), hips)
    velocity = np.outer(0.5 * np.cos(phase), hips)
    pose, twist = over_the_left_foot(model, position, velocity)
    return RobotTrack(
        SWING.stamps_ns, model.joint_names, position, velocity, pose[:, :3], pose[:, 3:], twist
    )


BOWING = bowing()
TURNS = Rotation.from_quat(BOWING.base_quat_xyzw)

pytestmark = pytest.mark.parametrize("estimate", [live, offline])


def sensing(left, right):
    """Standing, with sensors that read these shares of the weight."""
    upwards = np.tile((0.0, 0.0, WEIGHT, 0.0, 0.0, 0.0), (len(SWING.stamps_ns), 1))
    return replace(
        SWING, foot_wrenches={"left_foot": left * upwards, "right_foot": right * upwards}
    )


def test_good_input_raises_no_warning(estimate):
    for track in (with_noise(WALK), sensing(0.5, 0.5), sensing(1.03, -0.03), sensing(1.0, 0.0)):
        assert not estimate(track).health.problems()


def test_joints_in_degrees_give_no_output(estimate):
    run = estimate(replace(WALK, joint_position=np.degrees(WALK.joint_position)))
    assert "radians" in run.health.warnings["joint units"]
    assert not run.states


@pytest.mark.parametrize("factor", [0.0, -1.0, 2.0, 57.3])
def test_wrong_joint_velocities_give_way_to_the_positions(estimate, factor):
    velocity = SWING.joint_velocity.copy()
    velocity[:, 13] *= factor
    run = estimate(replace(SWING, joint_velocity=velocity))
    assert f"concerns {SWING.joint_names[13]}." in run.health.raised["velocity against position"]
    assert_allclose(run.angular_momentum[FOUND], estimate(SWING).angular_momentum[FOUND], atol=5e-3)


def test_a_joint_velocity_spike_is_mended(estimate):
    velocity = WALK.joint_velocity.copy()
    velocity[300, 2] += 10.0
    run = estimate(replace(WALK, joint_velocity=velocity))
    assert run.health.drops == {"outlier": 1} and spike(run, estimate(WALK)) < 0.005


def test_odometry_left_at_its_defaults_is_mended(estimate):
    samples = list(WALK.samples())
    samples[600] = BaseSample(samples[600].stamp_ns, np.zeros(3), np.eye(4)[3], np.zeros(6))
    run, clean = estimate(samples), estimate(WALK)
    assert run.health.drops == {"outlier": 1} and spike(run, clean) < 0.005
    assert_allclose(run.com, clean.com, atol=1e-5)


def test_an_impact_is_no_outlier(estimate):
    twist = WALK.base_twist.copy()
    twist[300:, 2] += 0.3 * np.exp(-np.arange(300) / 2)
    run = estimate(replace(WALK, base_twist=twist))
    assert not run.health.problems()
    assert (run.com_velocity - estimate(WALK).com_velocity)[300, 2] == pytest.approx(0.3, rel=0.01)


@pytest.mark.parametrize("factor, words", [(0.0, "angular twist is zero"), (57.3, "degrees")])
def test_a_wrong_angular_twist_gives_way_to_the_pose(estimate, factor, words):
    run = estimate(replace(BOWING, base_twist=BOWING.base_twist * np.repeat((1, factor), 3)))
    assert words in " ".join(run.health.warnings.values())
    true = estimate(BOWING).angular_momentum
    assert_allclose(run.angular_momentum[FOUND], true[FOUND], atol=0.01)


def with_second_publisher(every, columns):
    """The swing, and a publisher that sends zeros for some of its joints, without velocities."""
    samples = []
    for sample in SWING.samples():
        samples.append(sample)
        if isinstance(sample, JointSample) and sample.stamp_ns % (every * 5 * MS) == 0:
            zeros = JointSample(sample.stamp_ns + 2 * MS, sample.names, np.zeros(19), np.empty(0))
            samples.append(part(zeros, columns))
    return samples


@pytest.mark.parametrize("columns", [slice(None, None, -1), slice(6)])
def test_a_slow_second_publisher_is_outvoted(estimate, columns):
    run, clean = estimate(with_second_publisher(20, columns)), estimate(SWING)
    assert "two publishers" in run.health.warnings
    true = [np.interp(run.stamp_ns, clean.stamp_ns, column) for column in clean.com.T]
    assert_allclose(run.com[FOUND], np.transpose(true)[FOUND], atol=1e-4)
    assert np.abs(run.force[FOUND] - (0, 0, WEIGHT)).max() < 0.15 * WEIGHT


def test_two_publishers_in_turn_stop_the_output(estimate):
    run = estimate(with_second_publisher(1, slice(None)))
    assert "publishers" in run.health.warnings["two publishers"]
    assert (run.stamp_ns <= SWING.stamps_ns[40]).all()


@pytest.mark.parametrize("lead_ms, warned", [(50, False), (200, True)])
def test_odometry_that_is_stamped_ahead_is_named(estimate, lead_ms, warned):
    samples = [
        each._replace(stamp_ns=each.stamp_ns + lead_ms * MS * isinstance(each, BaseSample))
        for each in SWING.samples()
    ]
    assert ("0.200 s ahead" in estimate(samples).health.warnings.get("two clocks", "")) == warned


@pytest.mark.parametrize(
    "change, key",
    [
        ({"imu_angular_velocity": np.degrees(BOWING.base_twist[:, 3:])}, "gyro unit"),
        ({"imu_angular_velocity": -BOWING.base_twist[:, 3:]}, "gyro against orientation"),
        ({"imu_angular_velocity": np.zeros((300, 3))}, "gyro against orientation"),
        ({"imu_quat_xyzw": np.roll(TURNS.as_quat(), 1, axis=1)}, "axes"),
        (
            {"imu_quat_xyzw": (Rotation.from_rotvec((1.6, 0, 0)) * TURNS).as_quat()},
            "orientation against gravity",
        ),
    ],
)
def test_an_imus_sound_signals_are_used(estimate, change, key):
    run = estimate(replace(on_imu(BOWING), **change), base="imu")
    true = estimate(on_imu(BOWING), base="imu")
    assert key in run.health.warnings and key not in true.health.raised
    found, right = (each.get(lambda state: state.body.base_twist)[FOUND] for each in (run, true))
    assert_allclose(found[:, 3:], right[:, 3:], atol=0.03)
    ups = [
        Rotation.from_quat(each.get(lambda state: state.body.base_quat_xyzw)).as_matrix()[-1, 2]
        for each in (run, true)
    ]
    assert_allclose(*ups, atol=0.1)


def test_a_gyro_in_degrees_is_found_without_an_orientation(estimate):
    imu = replace(on_imu(BOWING), imu_quat_xyzw=None)
    run = estimate(
        replace(imu, imu_angular_velocity=np.degrees(imu.imu_angular_velocity)), base="imu"
    )
    spin = run.get(lambda state: state.body.base_twist)[FOUND, 3:]
    assert_allclose(spin, imu.imu_angular_velocity[FOUND], atol=0.03)
    assert "gyro unit" in run.health.warnings


def test_an_orientation_alone_that_is_upside_down_is_named(estimate):
    imu = replace(on_imu(BOWING), imu_linear_acceleration=None)
    run = estimate(replace(imu, imu_quat_xyzw=np.roll(imu.imu_quat_xyzw, 1, axis=1)), base="imu")
    assert "x, y, z, w" in run.health.raised["upside down"]


@pytest.mark.parametrize("feet", [("left_foot",), ("left_foot", "right_foot")])
def test_dead_foot_sensors_show_no_push_and_lift_no_foot(estimate, feet):
    track = with_sensors(SWING)
    dead = track.foot_wrenches["left_foot"] * (np.arange(300) < 50)[:, None]
    run = estimate(replace(track, foot_wrenches=track.foot_wrenches | dict.fromkeys(feet, dead)))
    assert all(foot in run.health.warnings["dead sensors"] for foot in feet)
    push = run.get(lambda state: state.external_wrench)[:, 2]
    assert np.abs(push[20:35]).max() < 0.02 * WEIGHT and np.isnan(push[60:]).all()
    assert run.get(lambda state: state.support.touching)[65:].all()


def test_a_sensor_with_the_wrong_sign_is_named(estimate):
    assert "right_foot reads 142 N" in estimate(sensing(0.5, -0.5)).health.warnings["sensor sign"]


def test_a_foot_without_a_sensor_beside_one_with_is_named(estimate):
    run = estimate(SWING, foot__left_foot__wrench_topic="left")
    assert "right_foot" in run.health.warnings["feet without sensors"]


def test_an_accelerometer_left_at_gravity_is_not_used(estimate):
    constant = np.tile((0.0, 0.0, 9.81), (300, 1))
    run = estimate(replace(on_imu(BOWING), imu_linear_acceleration=constant), base="imu")
    assert "constant accelerometer" in run.health.warnings
    assert_allclose(run.com_velocity[FOUND, 2], estimate(BOWING).com_velocity[FOUND, 2], atol=0.01)
