import numpy as np
import pytest
from people import KEYPOINTS, estimate, performing, standing, track

from centroidal_ros.human.inputs.layouts import Layout


@pytest.mark.parametrize("without", [(), ("heel",), ("heel", "toe")])
def test_soles_are_of_realistic_size_and_under_the_feet(without, live):
    kept = [i for i, name in enumerate(KEYPOINTS) if not name.endswith(without)]
    layout, pose = Layout.from_names([KEYPOINTS[i] for i in kept]), standing(8)
    result = estimate(track(pose[:, kept]), live, layout)
    left = result.soles[0, 0] - pose[0, KEYPOINTS.index("left_ankle")] * (1, 1, 0)
    assert result.touching.all()
    assert np.allclose(left.min(axis=0), (-0.07, -0.05, 0.0), atol=0.01)
    assert np.allclose(left.max(axis=0), (0.2, 0.05, 0.0), atol=0.01)


def test_a_step_rolls_from_heel_to_toe(live):
    left = estimate(track(performing(2.2, 3.4, every=1), 60), live).touching[:, 0]
    phases = [(bool(corners[0]), bool(corners[3])) for corners in left]
    order = [phase for i, phase in enumerate(phases) if i == 0 or phase != phases[i - 1]]
    assert order[-4:] == [(False, False), (True, True), (False, True), (False, False)]


def test_a_raised_foot_does_not_touch_however_still(live):
    pose = standing(200)
    pose[:, [KEYPOINTS.index(f"left_{part}") for part in ("ankle", "heel", "toe")], 2] += 0.06
    contact = estimate(track(pose), live).touching.any(axis=2)
    assert not contact[:, 0].any() and contact[:, 1].all()


def test_a_noisy_flight_has_no_ground_points(live):
    motion = performing(9.0, 12.0) + standing(90, noise=0.015) - standing(1)
    result = estimate(track(motion, start=9.0), live)
    flying = np.abs(result.stamp_ns / 1e9 - 10.925) < 0.1
    assert np.isnan(result.zmp[flying]).all() and np.isfinite(result.force[flying]).all()


def test_the_floor_is_found_from_the_feet_through_a_jump(live):
    motion = performing() + np.array((0.0, 0.0, -1.2))
    result = estimate(track(motion), live, ground_from_feet=True)
    floors = np.hstack([state.ground.height for state in result.states])
    assert np.abs(floors + 1.2).max() < 0.015


def test_a_treadmill_equals_walking_over_the_ground(live):
    motion = performing(1.5, 4.5)
    carried = np.arange(len(motion))[:, None] / 30 * (-0.86, 0.0, 0.0)
    overground = estimate(track(motion), live)
    declared = estimate(track(motion + carried[:, None]), live, ground_velocity=[-0.86, 0.0])
    rows = slice(15, len(declared.com))
    assert np.allclose(declared.xcom[rows] - carried[rows, :2], overground.xcom[rows], atol=0.01)
    assert np.mean(declared.touching == overground.touching) > 0.98
    assert not declared.health.warnings

    undeclared = estimate(track(motion + carried[:, None]), live)
    assert np.mean(undeclared.touching == overground.touching) > 0.95
    assert np.allclose(undeclared.xcom[45:], declared.xcom[45:], atol=0.025)
    assert "[-0.8" in undeclared.health.warnings["feet slide"]


def test_a_declared_belt_that_stands_still_is_found_at_once(live):
    result = estimate(track(standing(45)), live, ground_velocity=[-1.2, 0.0])
    assert result.touching.all() and "feet slide" in result.health.warnings


@pytest.mark.parametrize("start", [2.2, 2.35, 2.5, 2.65])
def test_an_undeclared_belt_gives_the_right_contacts_from_the_first_step(start, live):
    motion = performing(start, start + 1.0)
    carried = np.arange(len(motion))[:, None, None] / 30 * (-0.86, 0.0, 0.0)
    overground, treadmill = (estimate(track(each), live) for each in (motion, motion + carried))
    assert np.mean(treadmill.touching.any(axis=2) == overground.touching.any(axis=2)) > 0.95
