"""Skeletons that are centred on the hips, as MediaPipe's world landmarks are."""

import numpy as np
import pytest
from people import LAYOUT, WEIGHT, at, estimate, largest_surge, performing, standing, track

from centroidal_ros.human.inputs.layouts import Layout


def centred(motion):
    return motion - motion[:, [at("left_hip"), at("right_hip")]].mean(axis=1, keepdims=True)


def rms(errors):
    return np.sqrt((errors**2).sum(axis=1).mean())


@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
def test_a_walk_is_recovered_from_the_stance_feet(order, live):
    motion = performing(0.5, 5.0)[::order]
    result = estimate(track(centred(motion)), live)
    wanted = estimate(track(motion), live)
    travel = result.com - wanted.com
    assert np.ptp(wanted.com[:, 0]) > 2.0 and np.ptp(travel, axis=0).max() < 0.15
    assert np.abs(travel[:, 2]).max() < 0.02
    assert rms(result.com_velocity - wanted.com_velocity) < 0.09
    assert rms(result.force - wanted.force) < 0.1 * WEIGHT
    assert np.isfinite(result.margins).all() and not result.health.warnings


def test_the_feet_stand_on_a_set_floor_and_move_with_a_set_belt(live):
    result = estimate(
        track(centred(standing())), live, ground_height=-1.0, ground_velocity=[-0.5, 0.0]
    )
    assert np.allclose(
        result.com[:, 2], estimate(track(standing()), live).com[:, 2] - 1.0, atol=0.02
    )
    assert np.allclose(result.com_velocity[20:], (-0.5, 0.0, 0.0), atol=0.01)
    assert np.allclose(result.xcom[20:], result.com[20:, :2], atol=0.005)


def test_flight_is_withheld_with_its_reason(live):
    result = estimate(track(centred(performing(9.0, 12.0)), start=9.0), live)
    times = result.stamp_ns / 1e9
    assert np.isfinite(result.force[times < 9.8]).all()
    assert np.isnan(result.force[times > 10.9]).all() and np.isnan(result.xcom[times > 10.9]).all()
    assert not result.touching[times > 10.9].any() and np.isnan(result.margins[times > 10.9]).all()
    assert np.isfinite(result.angular_momentum).all()
    assert "no foot seems to stand" in result.health.warnings["root-relative"]


def test_one_wrong_hip_does_not_make_the_skeleton_absolute(live):
    motion = centred(performing(0.5, 5.0))
    motion[[0, 40, 41], at("left_hip")] += 0.3
    speeds = estimate(track(motion), live).com_velocity[:, 0]
    assert np.median(speeds[60:100]) > 0.7


def test_a_root_joint_at_the_origin_is_root_relative_too(live):
    layout, motion = Layout.from_names([*LAYOUT.names, "pelvis"]), performing(0.5, 5.0)
    root = motion[:, :2].mean(axis=1, keepdims=True) + np.array((0.02, 0.0, 0.085))
    rooted = np.concatenate((motion, root), axis=1)
    assert np.ptp(estimate(track(rooted - root), live, layout).com[:, 0]) > 2.0
    rooted[:, -1] = 0.0  # which, far from the hips, only means that it was not seen
    assert np.allclose(estimate(track(rooted), live, layout).com, estimate(track(motion), live).com)


def test_a_body_that_walks_away_from_an_origin_at_its_hips_makes_no_spike(live):
    motion = performing(0.0, 5.0)
    motion -= motion[0, :2].mean(axis=0)
    result = estimate(track(motion), live)
    assert largest_surge(result) < 1.5 * largest_surge(estimate(track(performing(0.0, 5.0)), live))
    assert result.com[-1, 2] < 0.2


def test_a_fixed_origin_where_the_pelvis_began_is_left_where_it_is(live):
    motion = performing(5.0, 9.0) + standing(120, noise=0.001) - standing(1)
    start = motion[0, :2].mean(axis=0)
    result, wanted = (estimate(track(motion - shift), live) for shift in (start, 0.0))
    assert np.allclose(result.com, wanted.com - start)
