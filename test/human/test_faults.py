"""One kind of fault at a time."""

import numpy as np
import pytest
from people import (
    LAYOUT,
    WEIGHT,
    at,
    estimate,
    largest_surge,
    performing,
    settings,
    standing,
    track,
)

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.errors import SettingsError
from centroidal_ros.human.estimator import HumanPipeline, smooth_person

EVERY_PAIR = "hip knee ankle heel toe shoulder elbow wrist ear"


def complaints(positions, live, **parameters):
    """The result, and everything that was logged."""
    lines = []
    health, sent = Health(lines.append), track(positions)
    if live:
        estimator = HumanPipeline(settings(**parameters), LAYOUT, health)
        states = [state for sample in sent.samples() for state in estimator.update(sample)]
    else:
        states = list(smooth_person(settings(**parameters), LAYOUT, [sent], health))
    return states, "\n".join(lines)


@pytest.mark.parametrize("hole", [np.nan, 0.0, np.inf, 1e300, 50.0])
@pytest.mark.parametrize("name", ["left_ankle", "right_hip", "left_wrist", "left_ear"])
def test_a_keypoint_missing_for_three_frames_is_bridged(name, hole, live):
    pose = standing()
    pose[30:33, at(name)] = hole
    result, clean = estimate(track(pose), live), estimate(track(standing()), live)
    assert np.abs(result.com - clean.com).max() < 1e-3
    assert largest_surge(result) < 0.005


def test_output_stops_while_an_ankle_stays_missing(live):
    pose = standing(90, noise=0.002)
    pose[30:60, at("left_ankle")] = np.nan
    result = estimate(track(pose, start=0.0), live)
    frames = set(np.round(result.stamp_ns * 30 / 1e9).astype(int))
    assert frames >= {*range(30), *range(60, 87)} and not frames & set(range(34, 60))
    assert largest_surge(result) < 0.08
    assert "does not see left_ankle" in complaints(pose, live)[1]


@pytest.mark.parametrize("noise", [0.0, 0.003])
@pytest.mark.parametrize("lost", ["left_knee", "right_hip", "left_shoulder", "left_hip right_hip"])
def test_a_standing_person_does_not_miss_a_joint_for_0_3_s(lost, noise, live):
    pose = standing(90, noise)
    clean = estimate(track(pose.copy()), live)
    pose[40:49, list(map(at, lost.split()))] = np.nan
    result = estimate(track(pose), live)
    assert np.array_equal(result.stamp_ns, clean.stamp_ns)
    assert np.linalg.norm(result.com - clean.com, axis=1).max() < 0.003
    assert np.linalg.norm(result.force - clean.force, axis=1).max() < 0.03 * WEIGHT


@pytest.mark.parametrize("first", [20, 28, 36])
@pytest.mark.parametrize("name", ["left_knee", "right_hip", "left_shoulder"])
def test_a_walker_does_not_miss_a_joint_for_0_5_s(name, first, live):
    pose = performing(1.5, 4.5)
    clean = estimate(track(pose.copy()), live)
    pose[first : first + 15, at(name)] = np.nan
    result = estimate(track(pose), live)
    assert np.linalg.norm(result.com - clean.com, axis=1).max() < 0.015
    assert np.linalg.norm(result.force - clean.force, axis=1).max() < 0.15 * WEIGHT


@pytest.mark.parametrize("name", ["left_knee", "right_hip", "left_shoulder"])
def test_a_joint_that_lands_on_a_bystander_is_rebuilt(name, live):
    pose = performing(1.5, 4.5)
    clean = estimate(track(pose.copy()), live)
    pose[30:40, at(name), 1] += 0.8
    result = estimate(track(pose), live)
    assert np.linalg.norm(result.com - clean.com, axis=1).max() < 0.015
    assert result.health.drops == {"outlier keypoint": 10}


def test_max_input_age_in_milliseconds_does_not_bridge_for_ever(live):
    pose = standing(90)
    pose[30:, at("left_ankle")] = np.nan
    assert len(estimate(track(pose), live, max_input_age=100.0).com) <= 46


@pytest.mark.parametrize("gravity", [32.2, 981.0])
def test_gravity_in_another_unit_is_refused(gravity):
    with pytest.raises(SettingsError, match=r"gravity is .* m/s²; it has to be at most 30"):
        settings(gravity=gravity)


def test_a_joint_is_rebuilt_for_no_longer_than_that(live):
    pose = standing(90)
    pose[30:60, at("left_knee")] = np.nan
    frames = set(np.round(estimate(track(pose, start=0.0), live).stamp_ns * 30 / 1e9))
    assert frames >= {*range(42), *range(60, 87)} and not frames & set(range(45, 60))


def swapped(pose, parts, rows):
    left, right = ([at(f"{side}_{part}") for part in parts.split()] for side in ("left", "right"))
    pose = pose.copy()
    pose[rows, left + right] = pose[rows, right + left]
    return pose


@pytest.mark.parametrize("frames", [1, 8, 25])
@pytest.mark.parametrize("parts", [EVERY_PAIR, "knee ankle heel toe", "elbow wrist"])
def test_swapped_sides_are_swapped_back(parts, frames, live):
    pose = performing(1.5, 4.5) + standing(90, noise=0.005) - standing(1)
    result = estimate(track(swapped(pose, parts, slice(40, 40 + frames))), live)
    assert np.allclose(result.force, estimate(track(pose), live).force, atol=0.01 * WEIGHT)
    assert result.health.drops == {"left and right swapped": frames}


def test_sides_that_stay_swapped_are_believed_after_a_second(live):
    result = estimate(track(swapped(standing(120), EVERY_PAIR, slice(30, None))), live)
    assert result.health.drops["lost the body"] == 1 and largest_surge(result) < 1e-6
    assert result.soles[0, 0, 0, 1] > 0 > result.soles[-1, 0, 0, 1]


@pytest.mark.parametrize("lost", [1, 3, 6])
@pytest.mark.parametrize("jump", [(0.3, 0, 0), (0, 0.25, 0), (0, 0, 0.15)])
def test_a_body_that_comes_back_elsewhere_makes_no_spike(jump, lost, live):
    pose = standing(90, noise=0.002)
    pose[40:] += jump
    rows = np.delete(np.arange(90), range(40, 40 + lost))
    result = estimate(SkeletonTrack(track(pose).stamps_ns[rows], pose[rows]), live)
    assert largest_surge(result) < 0.05 and len(result.com) > 75


@pytest.mark.parametrize("off", [0.15, 0.4, 1000.0, -5.0])
def test_one_wrong_stamp_costs_one_frame(off, live):
    walk = track(performing(1.0, 4.0))
    fewer = SkeletonTrack(np.delete(walk.stamps_ns, 40), np.delete(walk.positions, 40, axis=0))
    walk.stamps_ns[40] += round(off * 1e9)
    result = estimate(walk, live)
    assert np.array_equal(result.force, estimate(fewer, live).force)
    assert result.health.drops == {"stray stamp": 1}


@pytest.mark.parametrize(
    "wrong", [{"body_mass": 70000}, {"payloads__bag__mass": 6000, "payloads__bag__at": "mid_hip"}]
)
def test_grams_are_refused(wrong, live):
    with pytest.raises(SettingsError, match=r"000 kg.*grams"):
        estimate(track(standing(3)), live, **wrong)


@pytest.mark.parametrize(
    ("mass", "warns"), [(1, True), (11, True), (35, False), (250, False), (490, True)]
)
def test_a_mass_that_does_not_fit_the_stature_gets_a_warning(mass, warns, live):
    warnings = estimate(track(standing(8)), live, body_mass=mass).health.warnings
    assert ("implausible mass" in warnings) == warns


def test_the_ground_never_pulls(live):
    result = estimate(track(performing(9.0, 12.0) + standing(90, 0.015) - standing(1)), live)
    assert np.nanmin(result.force[:, 2]) == 0.0


def test_a_long_hidden_arm_comes_from_proportions_without_a_spike(live):
    pose = standing(120)
    pose[:, [at("left_elbow"), at("left_wrist")]] += (0.2, 0.0, 0.2)
    pose[30:70, [at("left_elbow"), at("left_wrist")]] = np.nan
    result = estimate(track(pose), live)
    assert len(result.com) >= 117 and largest_surge(result) < 0.005
    assert np.allclose(result.com[0], result.com[-1], atol=1e-4)
    assert np.abs(result.com - result.com[0]).max() < 0.015


@pytest.mark.parametrize("frames", [1, 2, 30], ids=["spike", "two frames", "for good"])
@pytest.mark.parametrize("name", ["left_hip", "right_shoulder", "left_knee", "right_ankle"])
def test_a_keypoint_that_jumps_10_cm_makes_no_spike(name, frames, live):
    pose = standing(noise=0.002)
    pose[30 : 30 + frames, at(name)] += (0.06, 0.0, 0.08)
    result, clean = estimate(track(pose), live), estimate(track(standing(noise=0.002)), live)
    assert np.abs(result.force - clean.force).max() < 10.0
    if frames == 1:
        assert result.health.drops["outlier keypoint"] == 1
        assert np.abs(result.com - clean.com).max() < 1e-3


@pytest.mark.parametrize("frames", [2, 3, 6])
@pytest.mark.parametrize("name", ["left_hip", "right_shoulder"])
def test_a_keypoint_that_flickers_between_two_places_makes_no_force(name, frames, live):
    pose = standing(150, noise=0.004)
    clean = estimate(track(pose.copy(), 60.0), live)
    for first in range(70, 130, 2 * frames):
        pose[first : first + frames, at(name)] += (0.05, 0.0, 0.05)
    assert np.abs(estimate(track(pose, 60.0), live).force - clean.force).max() < 0.01 * WEIGHT


@pytest.mark.parametrize("frame", range(4))
@pytest.mark.parametrize("name", ["left_hip", "right_shoulder", "left_knee"])
def test_an_outlier_in_the_first_frames_makes_no_spike(name, frame, live):
    pose = standing()
    pose[frame, at(name), 2] += 0.1
    result = estimate(track(pose), live)
    assert largest_surge(result) < 0.05 and np.isfinite(result.force[8:]).all()


@pytest.mark.parametrize("frames", [1, 3, 10])
@pytest.mark.parametrize("kind", ["blank", "copied"])
def test_blank_and_copied_skeletons_count_as_lost_frames(kind, frames, live):
    walk, rows = track(performing(1.0, 4.0)), range(40, 40 + frames)
    fewer = SkeletonTrack(np.delete(walk.stamps_ns, rows), np.delete(walk.positions, rows, axis=0))
    walk.positions[rows] = np.nan if kind == "blank" else walk.positions[39]
    result = estimate(walk, live)
    assert np.array_equal(result.force, estimate(fewer, live).force)
    assert result.health.drops.total() == frames


def test_a_slow_tracker_behind_a_quick_timer_gives_no_wrench(live):
    result = estimate(track(np.repeat(performing(2.0, 4.0, every=6), 3, axis=0)), live)
    assert np.isnan(result.force[8:]).all() and "10.0 Hz" in result.health.warnings["low rate"]


def test_a_body_that_comes_to_rest_is_no_copy(live):
    sliding = standing() + np.minimum(np.arange(60), 30)[:, None, None] * (0.01, 0.0, 0.0)
    for motion in performing(), sliding:
        assert not estimate(track(motion), live).health.drops


def test_motion_during_lost_frames_is_not_taken_for_a_jump():
    times = np.arange(90) / 30
    bounce = standing(90) + 0.06 * np.sin(17 * times)[:, None, None] * (0, 0, 1)
    whole = track(bounce)
    wanted = estimate(whole, live=False).force
    for first in range(40, 51):
        rows = np.delete(np.arange(90), range(first, first + 3))
        found = estimate(SkeletonTrack(whole.stamps_ns[rows], bounce[rows]), live=False).force
        assert np.abs(found - wanted[rows]).max() < 0.25 * WEIGHT


@pytest.mark.parametrize("frames", [1, 30])
def test_a_body_that_jumps_far_is_skipped_once_and_then_starts_afresh(frames, live):
    pose = standing()
    pose[30 : 30 + frames] += (0.3, 0.0, 0.0)
    result = estimate(track(pose), live)
    assert largest_surge(result) < 1e-6
    assert result.health.drops == {"outlier keypoint" if frames == 1 else "lost the body": 1}
    rows = np.round((result.stamp_ns / 1e9 - 10.0) * 30).astype(int)
    assert (30 in rows) == (frames > 1) and 31 in rows
    assert np.allclose(result.com[:, 0] - result.com[0, 0], pose[rows, 0, 0] - pose[0, 0, 0])


@pytest.mark.parametrize("frames", [1, 30], ids=["glitch", "for good"])
@pytest.mark.parametrize("jump", [(0.08, 0.0, 0.0), (0.0, 0.0, -0.1)], ids=["level", "down"])
def test_a_small_jump_of_the_whole_body_makes_no_spike(jump, frames, live):
    clean, pose = standing(noise=0.01), standing(noise=0.01)
    pose[30 : 30 + frames] += jump
    result, clean = estimate(track(pose), live), estimate(track(clean), live)
    assert np.abs(result.force - clean.force).max() < 0.06 * WEIGHT
    assert np.abs(result.com - clean.com)[32:].max(axis=0) == pytest.approx(
        np.abs(jump) * (frames > 1), abs=0.02
    )


@pytest.mark.parametrize("size", np.arange(0.02, 0.06, 0.005))
def test_the_way_back_from_a_glitch_is_not_taken_for_a_lasting_jump(size, live):
    pose = standing()
    pose[30, :, 2] += size
    assert largest_surge(estimate(track(pose), live)) < 0.15


def test_late_and_repeated_stamps_are_dropped_without_a_reset(live):
    walk = track(performing(1.0, 3.0))
    order = [*range(30), 28, 29, *range(30, 60)]
    result = estimate(SkeletonTrack(walk.stamps_ns[order], walk.positions[order]), live)
    assert np.array_equal(result.force, estimate(walk, live).force)
    assert result.health.drops == {"late stamp": 1, "repeated stamp": 1}


@pytest.mark.parametrize("change", ["loop", "gap", "person"])
def test_a_fresh_start_repeats_the_first(change, live):
    motion = performing(1.0, 3.0) + standing(noise=0.01) - standing()
    second = track(motion, start={"loop": 10.0, "gap": 20.0, "person": 12.0}[change])
    second.person_id = "2" if change == "person" else ""
    first, again = np.split(estimate([track(motion), second], live).force, 2)
    assert np.allclose(first, again, rtol=0, atol=1e-6)


@pytest.mark.parametrize("rate", [5.0, 1.0])
def test_slow_skeletons_give_the_com_but_no_wrench(rate, live):
    result = estimate(track(standing(12), rate), live)
    assert len(result.com) >= 11 and np.isfinite(result.inertia).all()
    assert np.isnan(result.force).all() and np.isnan(result.zmp).all()
    assert f"{rate:.1f} Hz, below min_rate" in result.health.warnings["low rate"]


@pytest.mark.parametrize("rate", [2.1, 3.0])
def test_a_slow_tracker_is_still_followed_after_a_frame_is_skipped(rate, live):
    pose = standing(40, noise=0.003)
    pose[20] += (3.0, 0.0, 0.0)
    result = estimate(track(pose, rate), live)
    assert len(result.com) >= 38 and np.ptp(result.com, axis=0).max() < 0.01


def test_walking_at_5_hz_is_followed(live):
    result = estimate(track(performing(every=12), 5.0), live)
    wanted = estimate(track(performing()), False).com[::6]
    assert len(result.com) >= len(wanted) - 1
    assert np.abs(result.com - wanted[: len(result.com)]).max() < 0.03


def test_exactly_min_rate_is_enough_despite_jitter(live):
    sent = track(standing(), 15.0)
    sent.stamps_ns += np.random.default_rng(0).normal(0, 2e6, 60).astype(np.int64)
    assert np.isfinite(estimate(sent, live).force[3:]).all()


def test_millimetres_and_image_points_are_refused(live):
    states, log = complaints(standing() * 1000, live)
    assert not states and "Hip to knee measures 425" in log and "skeleton.scale" in log
    assert "try 0.001" in log
    image = (0.5, 0.95, 0.0) + (standing() - standing()[0, 0] * (1, 1, 0))[..., [1, 2, 0]] * -0.5
    states, log = complaints(image, live)
    assert not states and "normalised" in log and "skeleton.scale" in log


def test_a_skeleton_of_the_wrong_length_is_dropped(live):
    states, log = complaints(standing()[:, :-1], live)
    assert not states and "17 keypoints, but the layout has 18" in log


def test_sideways_and_sunken_bodies_get_a_warning(live):
    pose = standing(90)
    assert "z is likely not up" in complaints(pose[..., [1, 2, 0]] * (-1, -1, 1), live)[1]
    assert "below the floor" in complaints(pose - (0, 0, 1), live, ground_height=0.0)[1]
    assert "above the floor" in complaints(pose + np.array((0, 0, 0.2)), live, ground_height=0.0)[1]
    assert not complaints(pose - (0, 0, 1), live, ground_from_feet=True)[1]
    assert not complaints(performing(), live)[1]


def test_a_long_recording_has_no_seams():
    """It is smoothed in chunks, yet each round of a walk to and fro gives what the last one did."""
    there = performing(0.5)[:128]
    to_and_fro = np.concatenate((there, there[::-1])) + standing(256, noise=0.005) - standing(1)
    sent = track(np.tile(to_and_fro, (9, 1, 1)))
    pieces = map(SkeletonTrack, np.split(sent.stamps_ns, 48), np.split(sent.positions, 48))
    result = estimate(list(pieces), live=False)
    assert np.array_equal(result.stamp_ns, sent.stamps_ns)
    for values, limit in (result.com, 1e-3), (result.force, 10.0):
        assert np.abs(np.diff(values.reshape(9, -1, 3)[2:-1], axis=0)).max() < limit
