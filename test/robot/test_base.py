from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from robot_data import MS, SWING, WALK, WEIGHT, live, offline, robot, select_rows, spike
from robot_urdfs import DRONE

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, RobotTrack
from centroidal_ros.demo.biped import biped_track
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.estimator import RobotPipeline

CLEAN = live(WALK)
BASES, JOINTS = list(WALK.samples())[::2], list(WALK.samples())[1::2]


def arriving(bases, delay_ns):
    """The walk's joints, with base samples that arrive this long after their stamps."""
    order = [(s.stamp_ns + delay_ns, 0, s) for s in bases] + [(s.stamp_ns, 1, s) for s in JOINTS]
    return [sample for *_, sample in sorted(order, key=lambda entry: entry[:2])]


def gliding(twist, height=1.0):
    """A drone that faces along y and moves along y at 1 m/s."""
    time = np.arange(100) * 0.01
    position = np.column_stack((0 * time, time, 0 * time + height))
    quats, still = np.tile((0, 0, 0.5**0.5, 0.5**0.5), (100, 1)), np.zeros((100, 1))
    twists = None if twist is None else np.tile(twist, (100, 1)).astype(float)
    return RobotTrack(
        np.arange(100) * 10 * MS, ("shoulder",), still, still, position, quats, twists
    )


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("twist", [(1, 0, 0, 0, 0, 0), None])
def test_a_drone_has_a_wrench_but_no_ground_points(estimate, twist):
    run = estimate(gliding(twist), DRONE)
    assert_allclose(run.com_velocity[-1], (0, 1, 0), atol=1e-9)
    assert_allclose(run.force[-1], (0, 0, 2.5 * 9.81), atol=1e-6)
    assert np.isnan(run.zmp).all() and not run.health.warnings
    assert np.isnan(run.get(lambda state: state.margins)).all()
    assert np.isfinite(estimate(gliding(twist, height=0.2), DRONE).zmp[-1]).all()


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("twist", [(0, 1, 0, 0, 0, 0), (0,) * 6])
def test_a_twist_in_the_world_axes_or_left_at_zero_is_mended(estimate, twist):
    run = estimate(gliding(twist), DRONE)
    assert "child frame" in " ".join(run.health.warnings.values())
    assert_allclose(run.com_velocity[25:], np.tile((0, 1, 0), (75, 1)), atol=1e-9)


def test_a_base_is_picked_by_stamp_when_newer_ones_have_arrived():
    assert_array_equal(live(arriving(BASES, -50 * MS)).force, CLEAN.force)


@pytest.mark.parametrize("every, delay_ns", [(4, 0), (1, 12 * MS), (4, 7 * MS)])
def test_slow_or_late_odometry_is_carried_forward_without_a_spike(every, delay_ns):
    run = live(arriving(BASES[::every], delay_ns))
    assert len(run.states) >= len(CLEAN.states) - 3
    assert_allclose(run.com[-500:], CLEAN.com[-500:], atol=5e-4)
    assert_allclose(run.com_velocity[-500:], CLEAN.com_velocity[-500:], atol=0.025)
    assert spike(run, CLEAN, delay=0.04) < 0.01


def test_with_a_lag_late_odometry_is_interpolated():
    run = live(arriving(BASES[::4], 7 * MS), lag=0.05)
    assert_array_equal(run.stamp_ns, CLEAN.stamp_ns[:-10])
    assert spike(run, offline(WALK)) < 0.005


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("rows", [slice(300, None), slice(300, 301), slice(1), slice(-1, None)])
def test_poses_alone_are_differentiated_and_a_jump_makes_no_spike(estimate, rows):
    position = WALK.base_position.copy()
    position[rows] += (0.5, 0.2, 0.0)
    run = estimate(replace(WALK, base_position=position, base_twist=None), base="tf")
    errors = np.abs(run.com_velocity - CLEAN.com_velocity[: len(run.com)]).max(axis=1)
    assert 600 - len(errors) + np.isnan(errors).sum() <= 2 and np.nanmax(errors) < 0.01
    assert spike(run, estimate(WALK)) < 0.05 and not run.health.warnings


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"position": np.full(3, np.nan)}, "bad base value"),
        ({"twist": np.full(6, np.inf)}, "bad base value"),
        ({"quat_xyzw": np.zeros(4)}, "bad orientation"),
        ({"quat_xyzw": np.full(4, np.nan)}, "bad orientation"),
        ({"link": "base_footprint"}, "bad base value"),
    ],
)
def test_a_bad_base_sample_is_bridged(fault, cause):
    run = live(arriving([*BASES[:200], BASES[200]._replace(**fault), *BASES[201:]], 0))
    assert run.health.drops == {cause: 1} and len(run.states) == len(CLEAN.states)
    assert spike(run, CLEAN) < 0.01


def test_a_wild_twist_does_not_enter_the_filter():
    wild = BASES[200]._replace(twist=np.full(6, 40.0))
    assert spike(live(arriving([*BASES[:200], wild, *BASES[201:]], 0)), CLEAN) < 0.01


def test_a_stale_base_stops_the_output_until_it_returns():
    run = live(arriving(BASES[:200] + BASES[260:], 0))
    assert run.health.drops == {"no base": 40}
    assert spike(run, CLEAN, delay=0.3) < 0.01


@pytest.mark.parametrize("estimate", [live, offline])
def test_slow_input_keeps_the_com_and_withholds_the_wrench(estimate):
    run = estimate(select_rows(WALK, slice(0, None, 40)))
    assert_allclose(run.com_velocity, CLEAN.com_velocity[::40], atol=1e-12)
    assert np.isnan(run.force).all()
    assert "min_rate" in run.health.warnings["slow input"]
    assert estimate is offline or "min_rate" in run.states[-1].withheld


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("belt", [(0.0, 0.0), (-0.8, 0.1)])
def test_an_imu_and_the_legs_recover_the_walk(estimate, belt):
    track = replace(WALK, imu_quat_xyzw=WALK.base_quat_xyzw, base_position=None)
    track.imu_angular_velocity = WALK.base_twist[:, 3:]
    run = estimate(track, base="imu", ground_velocity=belt)
    carried = np.outer(run.stamp_ns - run.stamp_ns[0], (*belt, 0.0)) / 1e9
    assert_allclose(run.com - run.com[0], CLEAN.com - CLEAN.com[0] + carried, atol=3e-3)
    assert run.com[0, 2] == pytest.approx(CLEAN.com[0, 2])
    assert spike(run, CLEAN, delay=0.1) < 0.05


@pytest.mark.parametrize("estimate", [live, offline])
def test_foot_sensors_carry_an_imu_base_through_a_flight(estimate):
    hop = select_rows(biped_track(), slice(1750, 2300))
    truth = offline(hop)
    half = np.hstack((truth.force, truth.torque)) / 2
    blind = replace(hop, base_position=None, foot_wrenches={"left_foot": half, "right_foot": half})
    blind.imu_quat_xyzw, blind.imu_angular_velocity = hop.base_quat_xyzw, hop.base_twist[:, 3:]
    run = estimate(blind, base="imu")
    assert_allclose(run.com - run.com[0], truth.com - truth.com[0], atol=0.01)
    flight = np.abs(run.force[265:285])  # a smoother withholds the rows next to the landing
    assert np.nanmax(flight) < 0.05 * WEIGHT and (estimate is offline or np.isfinite(flight).all())


def test_an_imu_base_needs_feet():
    with pytest.raises(SettingsError, match="needs feet"):
        RobotPipeline(*robot(DRONE, base="imu"))


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("shift, word", [(-0.6, "below"), (0.4, "above")])
def test_a_wrong_floor_is_warned_of_or_found_from_the_feet(estimate, shift, word):
    hop = select_rows(biped_track(), slice(1750, 2200))
    shifted = replace(hop, base_position=hop.base_position + np.array((0, 0, shift)))
    assert word in estimate(shifted, ground_height=0.0).health.warnings["floor"]
    run, level = estimate(shifted, ground_from_feet=True), estimate(hop)
    assert not run.health.warnings
    assert_allclose(run.get(lambda state: state.ground.height), shift, atol=1e-3)
    assert_allclose(run.zmp, level.zmp, atol=1e-3)


def test_contacts_and_the_xcom_are_relative_to_a_treadmill():
    belt = np.array((-1.2, 0.0, 0.0))
    position = WALK.base_position + np.outer(WALK.stamps_ns / 1e9, belt)
    track = replace(WALK, base_position=position, base_twist=WALK.base_twist + np.pad(belt, (0, 3)))
    run = live(track, ground_velocity=[-1.2, 0.0])
    assert_allclose(run.get(lambda s: s.margins), CLEAN.get(lambda s: s.margins), atol=1e-4)


def test_a_payload_can_be_picked_up_while_moving():
    estimator = RobotPipeline(*robot())
    states = []
    for sample in SWING.samples():
        if isinstance(sample, BaseSample) and len(states) == 150:
            bad = replace(robot()[0], payloads=robot(DRONE, payloads__a__at="arm")[0].payloads)
            with pytest.raises(SettingsError, match="not a link"):
                estimator.reconfigure(bad)
            estimator.reconfigure(robot(payloads__box__mass=2, payloads__box__at="left_forearm")[0])
        states += estimator.update(sample)
    loaded = live(SWING, payloads__box__mass=2, payloads__box__at="left_forearm")
    assert [state.mass for state in states[149:151]] == pytest.approx([29.0, 31.0])
    assert_allclose([state.force for state in states[150:]], loaded.force[150:], atol=0.03 * WEIGHT)
    assert states[0].body.momentum_matrix[0, 0] == pytest.approx(29.0)


def test_a_foot_s_least_load_follows_a_live_change_of_payload():
    wrenches = np.zeros((2, len(SWING.stamps_ns), 6))
    wrenches[..., 2] = [[0.92 * WEIGHT], [0.08 * WEIGHT]]
    feet = dict(zip(("left_foot", "right_foot"), wrenches, strict=True))
    estimator, states = RobotPipeline(*robot()), []
    for sample in replace(SWING, foot_wrenches=feet).samples():
        if isinstance(sample, BaseSample) and len(states) == 150:
            estimator.reconfigure(robot(payloads__box__mass=29, payloads__box__at="pelvis")[0])
        states += estimator.update(sample)
    assert [states[row].support.touching[1] for row in (140, 160)] == [True, False]


@pytest.mark.parametrize(("late", "warns"), [(1, False), (60, True)])
def test_max_input_age_is_named_only_for_a_base_that_is_further_off(late, warns):
    lines, first_ns = [], SWING.stamps_ns[late]
    samples = [s for s in SWING.samples() if not isinstance(s, BaseSample) or s[0] >= first_ns]
    samples.sort(key=lambda each: each[0] != first_ns or not isinstance(each, BaseSample))
    estimator = RobotPipeline(*robot()[:2], Health(lines.append))
    for sample in samples:
        estimator.update(sample)
    assert any("max_input_age" in line for line in lines) == warns
