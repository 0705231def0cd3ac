"""What real trackers do: errors that last, sliding feet, wrong depths, and a tilted camera."""

import re

import numpy as np
import pytest
from people import WEIGHT, at, estimate, performing, standing, track
from scipy.integrate import trapezoid
from scipy.spatial.transform import Rotation

from centroidal_ros.core.samples import SkeletonTrack


def wandering(motion, seed=0):
    """As from a model that is fitted to one camera: the whole body drifts, at 0.1 m/s an axis."""
    rates = 2 * np.pi * np.geomspace(0.5, 4.0, 8)[:, None, None]
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (8, 1, 3))
    time = np.arange(len(motion))[:, None] / 30
    return motion + (0.05 / rates * np.sin(rates * time + phases)).sum(axis=0)[:, None]


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors).sum(axis=1)))


@pytest.mark.parametrize("span", [(0.0, 5.0), (5.0, 9.0)], ids=["walk", "squat"])
def test_the_feet_show_a_wandering_skeletons_error(span, live):
    motion = performing(*span)
    truth = estimate(track(motion), live)
    found, trusting = (
        estimate(track(wandering(motion)), live, skeleton__accuracy=each) for each in (None, 0.002)
    )
    assert rms(found.force - truth.force) < 0.6 * rms(trusting.force - truth.force)
    errors = found.com_velocity - truth.com_velocity
    assert rms(errors) < 0.8 * rms(trusting.com_velocity - truth.com_velocity)
    deviations = np.vstack([state.com_velocity_sd for state in found.states])
    assert np.mean(np.abs(errors) < 1.96 * deviations) > 0.85
    assert 0.015 < found.health.figures["accuracy [m]"] < 0.06
    assert truth.health.figures["accuracy [m]"] == 0.002


def test_a_wandering_skeleton_still_jumps(live):
    motion = performing(8.0, 12.5)
    truth, found = (estimate(track(each), live) for each in (motion, wandering(motion)))
    assert found.com_velocity[:, 2].max() > 0.8 * truth.com_velocity[:, 2].max()
    assert rms(found.force - truth.force) < 0.5 * rms(truth.force - (0, 0, WEIGHT))


@pytest.mark.parametrize(("spoil", "limit"), [(np.copy, 0.12), (wandering, 0.25)])
@pytest.mark.parametrize("lean", [0.0, 0.2])
def test_the_force_adds_up_to_the_momentum_even_on_a_walking_frame(lean, spoil, limit, live):
    motion = performing(0.0, 6.0)
    motion[..., 0] += lean * np.maximum(motion[..., 2] - 0.08, 0.0)
    result = estimate(track(spoil(motion)), live)
    gained = trapezoid(9.81 * (result.force[20:] / WEIGHT - (0, 0, 1)), dx=1 / 30, axis=0)
    assert np.abs(gained - (result.com_velocity[-1] - result.com_velocity[20])).max() < limit


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_a_floor_that_accelerates_takes_a_force(noise, live):
    time = np.arange(240) / 60
    riding = standing(240, noise) + np.maximum(time - 1.5, 0.0)[:, None, None] ** 2 * (0, 1, 0)
    pull = estimate(track(riding, 60.0), live).force[115:225, 1] * 9.81 / WEIGHT
    assert np.abs(pull - 2.0).max() < 0.6 and abs(pull.mean() - 2.0) < 0.2


@pytest.mark.parametrize("duration", [0.2, 0.3])
def test_a_kick_is_motion(duration, live):
    def kicking(time):
        swing = np.sin(np.pi / 2 * np.clip((time - 1.0) / duration, 0.0, 2.0)) ** 4
        turns, pose = Rotation.from_rotvec(np.outer(swing, (0, -1.3, 0))), standing(len(time))
        for part in "knee", "ankle", "heel", "toe":
            hip = pose[:, at("right_hip")]
            pose[:, at(f"right_{part}")] = hip + turns.apply(pose[:, at(f"right_{part}")] - hip)
        return pose

    truth = estimate(track(kicking(np.arange(600) / 300), 300.0), live=False)
    noise = standing(60, noise=0.003) - standing(1)
    result = estimate(track(kicking(np.arange(60) / 30) + noise), live)
    rows = slice(0, 10 * len(result.com), 10)
    assert np.linalg.norm(result.com - truth.com[rows], axis=1).max() < 0.02
    assert np.linalg.norm(result.com_velocity - truth.com_velocity[rows], axis=1).max() < 0.4


@pytest.mark.parametrize("lost", [2, 4])
def test_frames_that_are_lost_at_any_phase_of_a_step_cost_nothing(lost):
    walk = track(performing(1.5, 3.5))
    truth = estimate(walk, live=False).com
    for first in range(25, 43, 2):
        rows = np.delete(np.arange(60), range(first, first + lost))
        result = estimate(SkeletonTrack(walk.stamps_ns[rows], walk.positions[rows]), live=False)
        assert np.abs(result.com - truth[rows]).max() < 0.005


@pytest.mark.parametrize("first", [0, 30])
@pytest.mark.parametrize("names", ["left_wrist", "left_elbow left_wrist", "right_toe"])
def test_keypoints_on_the_wall_behind_are_missing(names, first, live):
    pose = performing(1.0, 5.0)
    truth = estimate(track(pose.copy()), live)
    pose[first : first + 60, list(map(at, names.split())), 1] += 1.0
    result = estimate(track(pose), live)
    assert np.abs(result.com - truth.com).max() < 0.01
    assert np.abs(result.inertia[:, 2, 2] / truth.inertia[:, 2, 2] - 1).max() < 0.25


def test_feet_that_slide_along_are_no_treadmill(live):
    motion = performing(1.5, 4.5)
    motion[..., 0] += 0.6 * np.arange(len(motion))[:, None] / 30
    result = estimate(track(motion), live)
    assert "feet slide" not in result.health.warnings
    assert result.touching.any(axis=(1, 2))[30:].all()


@pytest.mark.parametrize("motion", [standing(90), performing(1.5, 4.5)], ids=["stand", "walk"])
@pytest.mark.parametrize("turn", [(0, 10, 0), (0, -10, 0), (10, 0, 0), (-15, 20, 0)], ids=str)
def test_a_tilted_camera_is_named_with_the_pose_that_mends_it(turn, motion, live):
    tilt = Rotation.from_rotvec(np.radians(turn))
    seen = track(motion @ tilt.as_matrix().T)
    result = estimate(seen, live)
    text = result.health.warnings["tilted axes"]
    assert float(re.search(r"(\d+)°", text)[1]) == pytest.approx(np.linalg.norm(turn), abs=2.5)
    assert np.isnan(result.margins[15:]).all()
    pose = [float(each) for each in re.search(r"camera_pose:=\[(.*)\]", text)[1].split(",")]
    assert np.degrees((Rotation.from_quat(pose[3:]) * tilt).magnitude()) < 2.5
    mended = estimate(seen, live, skeleton__camera_pose=pose)
    assert not mended.health.warnings and np.isfinite(mended.margins).all()


def test_someone_who_leans_along_a_level_floor_is_no_tilted_camera(live):
    motion = performing(1.5, 4.5)
    motion[..., 0] += 0.2 * np.maximum(motion[..., 2] - 0.08, 0.0)
    assert "tilted axes" not in estimate(track(motion), live).health.warnings
