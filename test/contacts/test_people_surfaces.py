"""People on stairs, ramps, platforms and seats, and off their feet."""

import numpy as np
import pytest
from people import KEYPOINTS, at, estimate, performing, standing, track
from scipy.spatial.transform import Rotation

from centroidal_ros.contacts.distribution import distribute_series, distribute_wrench
from centroidal_ros.core.trajectory import instants, stack
from centroidal_ros.human.inputs.layouts import Layout

pytestmark = pytest.mark.parametrize("live", [True, False], ids=["live", "offline"])
SIDES = ("left", "right")
WALK = performing(0.3, 5.5)


def foot(side):
    return [at(f"{side}_{part}") for part in ("ankle", "heel", "toe")]


def gathered(result, read):
    values = [np.atleast_1d(read(state)) for state in result.states]
    return np.concatenate(values) if result.states[0].com.ndim > 1 else np.squeeze(values)


def last(result):
    *_, state = instants(result.states[-1]) if result.states[0].com.ndim > 1 else result.states
    return state


def bearing(result):
    patches = last(result).support.patches
    return {site.name for site, bears in zip(patches.sites, patches.bearing, strict=True) if bears}


def eased(frames, start, end):
    share = np.clip((np.arange(frames) - start) / (end - start), 0.0, 1.0)
    return share**2 * (3 - 2 * share)


def on_treads(rise):
    """The walk on stairs that rise so much [m] a metre, and the surface under each foot."""
    motion, surfaces = WALK.copy(), []
    for side in SIDES:
        heel, toe = (WALK[:, at(f"{side}_{end}")] for end in ("heel", "toe"))
        steps = np.minimum(
            *(np.linalg.norm(np.gradient(end, axis=0), axis=1) for end in (heel, toe))
        )
        travel = np.cumsum(np.gradient(toe[:, 0]) * (steps > 0.002))
        surfaces.append(rise * travel)
    motion[..., 2] += rise * (WALK[:, :, 0].mean(axis=1) - WALK[0, :, 0].mean())[:, None]
    for side, surface in zip(SIDES, surfaces, strict=True):
        motion[:, foot(side), 2] = WALK[:, foot(side), 2] + surface[:, None]
        knee = at(f"{side}_knee")
        motion[:, knee, 2] = (motion[:, knee, 2] + WALK[:, knee, 2] + surface) / 2
    return motion, np.transpose(surfaces)


@pytest.mark.parametrize("rise", [0.4, -0.4], ids=["up", "down"])
def test_stairs_give_the_contacts_of_a_level_walk_at_each_treads_height(rise, live):
    motion, surfaces = on_treads(rise)
    level, stairs = (estimate(track(each), live) for each in (WALK, motion))
    down = stairs.touching.any(axis=2)
    # A higher tread shows only when the foot rests on it, which is a frame or two later.
    assert np.mean(down == level.touching.any(axis=2)) > (0.92 if rise > 0 else 0.95)
    heights = gathered(stairs, lambda s: s.support.contact_points[..., 2])
    assert np.ptp(surfaces) > 1.0
    assert np.sqrt(np.mean((heights - surfaces[: len(down)])[down] ** 2)) < 0.02
    assert (gathered(stairs, lambda s: s.support.normal)[:, 2] == 1.0).all()
    assert not stairs.health.warnings


def test_a_ramp_gives_its_height_and_its_normal(live):
    start = WALK[0, at("left_ankle"), 0]
    ramp = estimate(track(WALK + (WALK[..., :1] - start) * (0.0, 0.0, 0.15)), live)
    assert ramp.touching.any(axis=(1, 2)).all()
    ground = gathered(ramp, lambda state: state.ground.height)
    assert np.nanmedian(np.abs(ground - 0.15 * (ramp.zmp[:, 0] - start))) < 0.03
    normal = gathered(ramp, lambda state: state.support.normal)[-1]
    assert np.allclose(normal / normal[2], (-0.15, 0.0, 1.0), atol=0.03)


def test_a_jump_off_a_box_shows_no_ramp(live):
    jump = performing(9.0, 12.5)
    motion = np.concatenate((jump, np.repeat(jump[-1:], 30, axis=0)))
    flight = np.flatnonzero(motion[:, at("left_toe"), 2] > motion[0, at("left_toe"), 2] + 0.01)
    motion += eased(len(motion), flight[0], flight[-1])[:, None, None] * (0.5, 0.0, -0.12)
    landed = estimate(track(motion), live)
    assert landed.touching[-1].all()
    assert (gathered(landed, lambda s: s.support.normal)[:, 2] == 1.0).all()


def test_a_platform_changes_nothing_but_the_grounds_height(live):
    level, raised = (estimate(track(WALK + np.array((0, 0, z))), live) for z in (0.0, 0.7))
    assert np.array_equal(raised.touching, level.touching)
    assert np.allclose(raised.zmp, level.zmp, atol=0.003, equal_nan=True)
    assert np.allclose(gathered(raised, lambda state: state.ground.height), 0.7, atol=0.015)


def test_a_foot_that_is_raised_and_held_finds_no_step(live):
    pose = standing(200)
    pose[..., 1] += 0.09 * eased(200, 10, 40)[:, None] * (pose[0, :, 2] > 0.2)
    pose[:, foot("right"), 2] += (0.25 * eased(200, 40, 70) - 0.05 * eased(200, 80, 100))[:, None]
    down = estimate(track(pose), live).touching.any(axis=2)
    assert down[:, 0].all() and not down[55:, 1].any()


def lowered(back):
    """The hips go down to the knees and `back` [m]. In a squat the trunk leans forwards."""
    pose, share = standing(150), eased(150, 20, 60)[:, None]
    hips = pose[0, [at("left_hip"), at("right_hip")]].mean(axis=0)
    upper = pose[0, :, 2] > 0.6
    lean = Rotation.from_rotvec(share * (0.0, 0.7 * (back < 0.3), 0.0)).as_matrix()
    turned = (pose[:, upper] - hips) @ lean.swapaxes(1, 2)
    pose[:, upper] = hips + turned + (share * (-back, 0.0, -0.4))[:, None]
    pose[:, [at("left_knee"), at("right_knee")], 0] += share * (0.4 - back)
    return pose


def test_a_seat_joins_the_support_and_takes_most_of_the_weight_but_a_squat_has_none(live):
    chair, squat = (estimate(track(lowered(back)), live) for back in (0.38, 0.15))
    seated = gathered(chair, lambda state: state.support.seated)
    assert seated[65:].all() and not seated[:30].any()
    assert (chair.margins[70:] > 0.0).all()
    assert not gathered(squat, lambda state: state.support.seated).any()
    assert np.isfinite(squat.margins[5:]).all()
    wrenches = distribute_series(stack(chair.states) if live else chair.states[0]).wrenches
    loads = wrenches[..., 2].sum(axis=1) / chair.force[:, 2]
    assert (loads[80:] < 0.4).all() and np.allclose(loads[5:30], 1.0)


def test_lying_down_is_borne_by_the_trunk_and_is_no_fault_of_the_axes(live):
    pose = standing(200)
    heel = pose[0, at("left_heel")] * (1, 0, 0)
    turn = Rotation.from_rotvec(eased(200, 40, 110)[:, None] * (0.0, -1.57, 0.0)).as_matrix()
    result = estimate(track(heel + (pose - heel) @ turn.swapaxes(1, 2)), live)
    assert (result.margins[5:40] > 0.0).all() and (result.margins[125:] > 0.0).all()
    assert {"seat", "trunk"} <= bearing(result)
    assert "body sideways" not in result.health.warnings


def test_kneeling_is_borne_by_the_knees(live):
    pose = standing(40)
    for side in SIDES:
        knee = pose[0, at(f"{side}_knee")].copy()
        turn = Rotation.from_rotvec((0.0, np.pi / 2 + 0.25, 0.0)).as_matrix()
        pose[:, foot(side)] = knee + (pose[:, foot(side)] - knee) @ turn.T
    pose[..., 2] -= pose[0, KEYPOINTS.index("left_knee"), 2] - 0.06
    assert bearing(estimate(track(pose), live)) == {"left_knee", "right_knee"}


def test_someone_who_is_lifted_is_carried(live):
    result = estimate(track(standing(150) + eased(150, 30, 75)[:, None, None] * (0, 0, 0.4)), live)
    assert not result.touching[75:].any()
    assert set(gathered(result, lambda s: s.support.unknown)[75:]) == {"the body is carried"}
    assert not bearing(result) and last(result).support.other
    assert "carried" in result.health.warnings["body off the floor"]


def test_being_lowered_back_to_the_floor_is_no_drift(live):
    lift = 0.3 * (eased(260, 30, 75) - eased(260, 120, 220))
    result = estimate(track(standing(260) + lift[:, None, None] * (0, 0, 1)), live)
    assert result.touching[-20:].all() and not result.health.warnings


HANDS = [at("left_wrist"), at("right_wrist")]


def reaching_up(frames):
    pose = standing(frames)
    for side in SIDES:
        shoulder = pose[:, at(f"{side}_shoulder")]
        pose[:, at(f"{side}_elbow")] = shoulder + np.array((0.1, 0.0, 0.26))
        pose[:, at(f"{side}_wrist")] = shoulder + np.array((0.05, 0.0, 0.52))
    return pose


def test_a_pull_up_puts_the_whole_weight_on_the_hands(live):
    pose = reaching_up(120)
    assert not last(estimate(track(pose), live)).support.other
    lifted = pose + eased(120, 30, 70)[:, None, None] * (0.0, 0.0, 0.2)
    lifted[:, HANDS] = pose[:, HANDS]
    result = estimate(track(lifted), live)
    state, split = last(result), distribute_wrench(last(result))
    assert bearing(result) == {"left_hand", "right_hand"} and np.isnan(state.margins).all()
    assert not split.wrenches.any() and not split.measured
    assert np.allclose(split.site_forces.sum(axis=0), state.force, atol=0.1)
    assert state.force[2] == pytest.approx(state.weight, rel=0.03)


def test_a_declared_cane_widens_the_support_and_takes_a_share(live):
    pose = standing(45)
    tip = pose[:, [at("right_toe")]] * (1, 1, 0) + (0.3, -0.2, 0.0)
    layout, given = Layout.from_names([*KEYPOINTS, "tip"]), {"sites.cane.at": "tip"}
    result = estimate(track(np.concatenate((pose, tip), axis=1)), live, layout, **given)
    state, split = last(result), distribute_wrench(last(result))
    assert bearing(result) == {"cane"}
    assert np.abs(np.subtract(state.support.polygon, tip[0, 0, :2])).sum(axis=1).min() < 1e-3
    assert np.allclose(split.wrenches.sum(axis=0)[:3] + split.other[:3], state.force, atol=0.1)


def test_the_ground_goes_down_with_a_lift(live):
    floor = -2.0 * eased(150, 20, 130)
    result = estimate(track(standing(150) + floor[:, None, None] * (0, 0, 1)), live)
    ground = gathered(result, lambda state: state.ground.height)
    assert np.abs(ground - floor[: len(ground)]).max() < 0.1 and result.touching.all()


def test_feet_that_are_misread_at_first_come_to_stand_flat(live):
    pose = standing(120)
    pose[:3, [at("left_toe"), at("right_toe")], 2] += 0.03
    pose[:3, [at("left_heel"), at("right_heel")], 2] -= 0.03
    assert estimate(track(pose), live).touching[90:].all()


def test_a_foot_that_steps_in_a_lift_finds_the_floor_again(live):
    pose, lifted = standing(240), eased(240, 90, 100) - eased(240, 110, 120)
    pose[:, foot("left"), 2] += 0.12 * lifted[:, None]
    floor = -5.0 * eased(240, 10, 230)
    result = estimate(track(pose + floor[:, None, None] * (0, 0, 1)), live)
    ground = gathered(result, lambda state: state.ground.height)
    assert np.abs(ground - floor[: len(ground)])[30:].max() < 0.02
    left, right = gathered(result, lambda state: state.support.touching).T
    assert right.all() and left[130:].all() and not left[100:110].any()
