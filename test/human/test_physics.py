import numpy as np
import pytest
from people import MASS, WEIGHT, estimate, performing, settings, standing, track
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.demo.person import FLIGHT
from centroidal_ros.human.model.mechanics import MassModel
from centroidal_ros.human.model.proportions import LANDMARKS
from centroidal_ros.human.model.tables import Segment, load_segments

SEGMENTS = load_segments(settings(), Health())
MODEL = MassModel(MASS, SEGMENTS.values(), (), 17)


def points_of(keypoints):
    ears = keypoints[..., -2:, :].mean(axis=-2, keepdims=True)
    return np.concatenate((keypoints[..., :-2, :], ears), axis=-2)


def dynamics(motion, model=MODEL):
    return model.dynamics(motion[None])[0]


def rigid_motion(points, rate, change):
    velocity = np.cross(rate, points)
    return np.hstack((points, velocity, np.cross(change, points) + np.cross(rate, velocity)))


def test_inertia_equals_the_sum_of_turned_tensors():
    points = points_of(performing(6.4, 6.5)[0])  # a squat, all in planes across the lateral axis
    points[[8, 10], 1], points[[9, 11], 1] = points[2, 1], points[3, 1]
    points[[4, 6], 1], points[[5, 7], 1] = points[0, 1], points[1, 1]
    masses, centres, inertia = [], [], np.zeros((3, 3))
    for segment in SEGMENTS.values():
        start, end = LANDMARKS[segment.start] @ points, LANDMARKS[segment.end] @ points
        length = np.linalg.norm(end - start)
        long, lateral = (end - start) / length, np.array([0.0, 1.0, 0.0])
        axes = np.column_stack((np.cross(lateral, long), lateral, long))
        masses.append(MASS * segment.mass_fraction)
        centres.append(start + segment.com_fraction * (end - start))
        inertia += (
            masses[-1] * axes @ np.diag(np.multiply(segment.gyration_radii, length) ** 2) @ axes.T
        )
    com = np.average(centres, axis=0, weights=masses)
    for mass, lever in zip(masses, centres - com, strict=True):
        inertia += mass * (lever @ lever * np.eye(3) - np.outer(lever, lever))
    found = dynamics(rigid_motion(points, np.zeros(3), np.zeros(3)))
    assert np.allclose(found.com_motion[:3], com, rtol=0, atol=1e-9)
    assert np.allclose(found.inertia, inertia, rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_a_rigid_body_obeys_eulers_equations(seed):
    random = np.random.default_rng(seed)
    points = points_of(standing(1, noise=0.1, seed=seed)[0])
    rate, change = random.normal(0, 3, (2, 3))
    found = dynamics(rigid_motion(points, rate, change))
    momentum = found.inertia @ rate
    assert np.allclose(found.angular_momentum, momentum, rtol=1e-9, atol=1e-9)
    euler = found.inertia @ change + np.cross(rate, momentum)
    assert np.allclose(found.torque, euler, rtol=1e-9, atol=1e-9)


def test_a_swinging_rod_splits_into_spin_and_orbit():
    rod = Segment("left_hip", "left_knee", 0.5, 0.5, (12**-0.5, 12**-0.5, 0.0))
    anchor = Segment("left_hip", "left_shoulder", 0.5, 0.0, (0.0, 0.0, 0.0))
    points = points_of(standing(1)[0])
    points -= points[0]
    points[4] = (0.0, 0.0, -0.4)
    motion = rigid_motion(points, np.zeros(3), np.zeros(3))
    motion[4] = rigid_motion(points, np.array([0.0, 2.0, 0.0]), np.zeros(3))[4]
    found = dynamics(motion, MassModel(6.0, (rod, anchor), (), 17))
    spin, orbit = 3.0 * 0.4**2 / 12 * 2.0, 1.5 * 0.2**2 * 2.0
    assert np.allclose(found.spin_momentum, (0, spin, 0), rtol=0, atol=1e-9)
    assert np.allclose(found.angular_momentum, (0, spin + orbit, 0), rtol=0, atol=1e-9)


def test_the_torque_is_the_rate_of_the_angular_momentum():
    points = points_of(performing(1.0, 10.0, every=1))
    path = make_interp_spline(np.arange(len(points)) / 60, points, k=5)
    times = np.linspace(0.2, 8.7, 200)
    rates, torques = [], []
    for time in times:
        before, now, after = (
            dynamics(np.hstack([path(time + shift, order) for order in range(3)]))
            for shift in (-1e-5, 0.0, 1e-5)
        )
        rates.append((after.angular_momentum - before.angular_momentum) / 2e-5)
        torques.append(now.torque)
    assert np.abs(np.subtract(rates, torques)).max() < 0.005 * np.abs(rates).max()


def test_standing_reads_the_weight_under_the_com(live):
    result = estimate(track(standing()), live)
    assert np.allclose(result.force, (0, 0, WEIGHT), rtol=0, atol=1e-3)
    assert np.allclose(result.torque, 0, atol=1e-9)
    for point in result.xcom, result.cmp, result.zmp:
        assert np.allclose(point, result.com[:, :2], rtol=0, atol=1e-5)
    assert (result.margins > 0.05).all()


def test_free_fall_needs_no_force_and_keeps_its_angular_momentum(live):
    pose = standing(1)[0]
    body = dynamics(rigid_motion(points_of(pose), np.zeros(3), np.zeros(3)))
    rate = 2.0 * np.linalg.eigh(body.inertia)[1][:, 2]
    time = np.arange(200)[:, None] / 100
    turns = Rotation.from_rotvec(time * rate).as_matrix()
    path = (0, 0, 3.0) + time * (1.0, 0.5, 9.0) - time**2 * (0, 0, 9.81 / 2)
    thrown = (pose - body.com_motion[:3]) @ turns.swapaxes(1, 2) + path[:, None]
    result, middle = estimate(track(thrown, 100), live), slice(50, 150)
    assert np.abs(result.com[middle] - path[middle]).max() < 1e-3
    assert np.abs(result.force[middle]).max() < 0.02 * WEIGHT
    momentum = body.inertia @ rate
    assert np.abs(result.angular_momentum[middle] - momentum).max() < 0.02 * np.linalg.norm(
        momentum
    )
    assert np.isnan(result.zmp[middle]).all() and np.isnan(result.cmp[middle]).all()
    assert not result.touching[middle].any()


@pytest.mark.parametrize("axis", [1, 2], ids=["somersault", "pirouette"])
@pytest.mark.parametrize("turns_per_second", [0.5, 1.0, 2.0])
def test_a_quick_spin_is_not_smoothed_away(axis, turns_per_second, live):
    still = estimate(track(standing(8)))
    rate = 2 * np.pi * turns_per_second * np.eye(3)[axis]
    turns = Rotation.from_rotvec(np.arange(200)[:, None] / 100 * rate).as_matrix()
    spinning = (standing(1)[0] - still.com[0]) @ turns.swapaxes(1, 2) + (0.0, 0.0, 2.0)
    momentum = estimate(track(spinning, 100), live).angular_momentum[50:150, axis]
    assert np.allclose(momentum, (still.inertia[0] @ rate)[axis], rtol=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_moving_and_turning_the_world_changes_nothing(seed, live):
    random = np.random.default_rng(seed)
    motion = performing(1.0 + 2.7 * seed, 3.5 + 2.7 * seed)
    turn = Rotation.from_euler("z", random.uniform(-np.pi, np.pi)).as_matrix()
    shift = random.uniform(-20, 20, 3)
    here = estimate(track(motion), live, ground_height=0.0)
    there = estimate(track(motion @ turn.T + shift), live, ground_height=shift[2])

    def same(found, wanted, tolerance=1e-9):
        assert np.allclose(found, wanted, rtol=0, atol=tolerance, equal_nan=True)

    same(there.com, here.com @ turn.T + shift)
    same(there.inertia, turn @ here.inertia @ turn.T)
    same(there.com_velocity, here.com_velocity @ turn.T)
    same(there.angular_momentum / MASS, here.angular_momentum @ turn.T / MASS)
    same(there.force / WEIGHT, here.force @ turn.T / WEIGHT)
    same(there.torque / WEIGHT, here.torque @ turn.T / WEIGHT)
    same(there.zmp, here.zmp @ turn[:2, :2].T + shift[:2])
    assert (there.touching == here.touching).all()


def test_a_tilted_camera_in_millimetres_gives_the_same(live):
    motion = performing(1.0, 3.0)
    turn, place = Rotation.from_euler("xyz", (-96, 0, -90), degrees=True), np.array([-4, 0.2, 1.0])
    seen = track((motion - place) @ turn.as_matrix() * 1000)
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix(), place
    through_tf = SkeletonTrack(
        seen.stamps_ns, seen.positions, "", np.tile(pose, (len(motion), 1, 1))
    )
    wanted = estimate(track(motion), live)
    for found in (
        estimate(seen, live, skeleton__scale=1e-3, skeleton__camera_pose=[*place, *turn.as_quat()]),
        estimate(through_tf, live, skeleton__scale=1e-3),
    ):
        assert np.allclose(found.com, wanted.com, rtol=0, atol=1e-9)
        assert np.allclose(found.force, wanted.force, rtol=0, atol=1e-6)


def test_the_demo_person_is_plausible(live):
    motion = performing(every=1)
    for joints in (0, 4), (4, 6), (2, 8), (8, 10), (12, 14):
        assert np.ptp(np.linalg.norm(motion[:, joints[0]] - motion[:, joints[1]], axis=1)) < 1e-3
    result = estimate(track(motion, 60, start=0.0), live)
    time = result.stamp_ns / 1e9
    flying = (time > FLIGHT[0] + 0.05) & (time < FLIGHT[1] - 0.05)
    assert np.abs(result.force[flying]).max() < 0.1 * WEIGHT
    assert not result.touching[flying].any()
    assert np.mean(result.margins[result.force[:, 2] > 0.3 * WEIGHT, 1] > 0.0) > 0.95
    assert not result.health.warnings and not result.health.drops
