"""What drivers and networks really do to a robot's messages, and the true values all the same."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from quadruped import FEET, simulated
from robot_data import MS, SWING, WALK, WEIGHT, live, offline, on_imu, select_rows, squatting
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.parametrize("estimate", [live, offline])

SQUAT = replace(select_rows(squatting(), slice(250)), foot_wrenches={})
ROLLED = Rotation.from_rotvec((np.pi, 0, 0))


def arrivals(kind):
    """Stamps on arrival: in regular bursts, in uneven ones, or after a few stalls."""
    stamps_ns, random = WALK.stamps_ns, np.random.default_rng(0)
    if kind == "stalls":
        ends = np.sort(np.setdiff1d(stamps_ns, stamps_ns[np.r_[100:107, 300:303, 400:415]]))
    else:
        gaps = random.integers(20, 50, 200) if kind == "uneven" else np.full(200, 40)
        ends = stamps_ns[0] + np.cumsum(gaps) * MS
    late_ns = ends[ends.searchsorted(stamps_ns)]
    return late_ns + (np.arange(len(late_ns)) - late_ns.searchsorted(late_ns)) * 50_000


@pytest.mark.parametrize("kind", ["regular", "uneven", "stalls"])
def test_stamps_that_come_in_bursts_are_put_on_the_streams_clock(estimate, kind):
    run, true = estimate(replace(WALK, stamps_ns=arrivals(kind))), estimate(WALK)
    assert len(run.force) == len(true.force) and np.isfinite(run.force[50:]).all()
    assert np.abs(run.force - true.force)[50:].max() < 0.05 * WEIGHT


@pytest.mark.parametrize("felt_by_the_base", [True, False])
def test_a_blow_in_one_sample_counts_if_another_sensor_feels_it(estimate, felt_by_the_base):
    still = replace(select_rows(SWING, np.zeros(300, int)), stamps_ns=SWING.stamps_ns)
    still.joint_velocity[:], still.base_twist[:] = 0.0, 0.0
    speed = 0.3 * (np.arange(300) >= 150)
    still.imu_angular_velocity = np.zeros((300, 3))
    still.imu_linear_acceleration = np.outer(np.diff(speed, prepend=0) * 200, (1, 0, 0))
    still.imu_linear_acceleration[:, 2] = 9.81
    still.base_twist[:, 0] = speed * felt_by_the_base
    still.base_position[:, 0] += still.base_twist[:, 0].cumsum() / 200
    impulse = estimate(still).force[120:200, 0].sum() / 200
    assert impulse == pytest.approx(29.0 * 0.3 * felt_by_the_base, abs=1.0)


@pytest.mark.parametrize(
    "world, rpy, given",
    [
        (ROLLED, (np.pi, 0, 0), False),  # NED
        (ROLLED, (np.pi, 0, 0), True),
        (Rotation.identity(), (np.pi, 0, 0), False),
        (Rotation.identity(), (0, 0, np.pi / 2), False),
        (Rotation.identity(), (0.4, -0.7, 2.0), True),
    ],
)
def test_an_imu_in_ned_or_mounted_otherwise(estimate, world, rpy, given):
    track, mount = on_imu(SQUAT), Rotation.from_euler("xyz", rpy)
    true = estimate(track, base="imu")
    track.imu_quat_xyzw = (world * Rotation.from_quat(track.imu_quat_xyzw) * mount).as_quat()
    track.imu_angular_velocity = mount.inv().apply(track.imu_angular_velocity)
    track.imu_linear_acceleration = mount.inv().apply(track.imu_linear_acceleration)
    run = estimate(track, base="imu", **({"imu_mount": list(rpy)} if given else {}))
    assert ("axes" in run.health.warnings) == (world is ROLLED or not given)
    assert_allclose(run.com_velocity[-50:], true.com_velocity[-50:], atol=0.05)
    assert_allclose(run.angular_momentum[-50:], true.angular_momentum[-50:], atol=0.05)


@pytest.mark.parametrize("fault", ["planar", "frozen"])
def test_a_pose_that_the_legs_deny_gives_no_output(estimate, fault):
    track = replace(SQUAT, base_twist=None, imu_quat_xyzw=None, imu_linear_acceleration=None)
    rows = np.minimum(np.arange(250), 30 if fault == "frozen" else 250)
    track.base_quat_xyzw = track.base_quat_xyzw[rows]
    track.base_position = track.base_position[rows] * (1, 1, fault == "frozen")
    run = estimate(track, base="tf")
    assert f"{fault} base" in run.health.warnings and (run.stamp_ns < track.stamps_ns[70]).all()


def test_joints_without_velocities_that_freeze_in_a_squat_give_no_output(estimate):
    frozen = SQUAT.joint_position[np.minimum(np.arange(250), 30)]
    run = estimate(replace(SQUAT, joint_position=frozen, joint_velocity=None))
    assert "frozen joints" in run.health.warnings and (run.stamp_ns < SQUAT.stamps_ns[110]).all()


def test_sensors_with_three_axes_give_the_force_and_on_balls_the_cop(estimate):
    trial = simulated("stand", duration=1.6, push=0.2)
    blank = np.full((400, 3), np.nan)
    wrenches = {foot: np.hstack((trial.foot_forces[:400, i], blank)) for i, foot in enumerate(FEET)}
    track = select_rows(replace(trial.track, joint_effort=None), slice(400))
    track.foot_wrenches, track.foot_links = wrenches, dict.fromkeys(FEET)
    run = estimate(track, trial.urdf, base="imu")
    assert_allclose(
        run.get(lambda s: s.body.foot_wrenches[..., 2])[-1], trial.foot_forces[399, :, 2]
    )
    assert_allclose(run.get(lambda s: s.cop)[-1], run.com[-1, :2], atol=0.005)


def test_a_start_in_the_air_withholds_the_velocity_until_the_landing(estimate):
    trial = simulated("pronk")
    flying = np.convolve(trial.force[:, 2], np.ones(21), "same") == 0
    first = np.flatnonzero(flying)[0]
    track = select_rows(replace(trial.track, foot_wrenches={}), slice(first, None))
    errors = estimate(track, trial.urdf, base="imu").com_velocity - trial.com_velocity[first:]
    assert np.isnan(errors[:10]).all() and np.isfinite(errors[300:]).all()
    assert np.nanmax(np.abs(errors)) < 0.2


def test_an_accelerometer_left_at_zeros_is_no_fall_while_the_joints_move(estimate):
    run = estimate(replace(on_imu(SQUAT), imu_linear_acceleration=np.zeros((250, 3))), base="imu")
    assert "accelerometer" in run.health.warnings and np.isfinite(run.force[30:]).all()


def test_a_small_jump_of_the_pose_does_not_put_the_imu_out(estimate):
    for row in range(100, 120, 5):  # at every place in a span of the checks
        position = SQUAT.base_position + np.outer(np.arange(250) >= row, (0, 0.015, 0))
        run = estimate(replace(SQUAT, base_position=position, base_twist=None), base="tf")
        assert "imu against base" not in run.health.raised
