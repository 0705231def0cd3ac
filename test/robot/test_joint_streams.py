from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from robot_data import MS, SWING, WEIGHT, live, part, robot, spike

from centroidal_ros.core.samples import JointSample
from centroidal_ros.robot.estimator import RobotPipeline

CLEAN = live(SWING)
LEGS, ARMS = slice(12), slice(12, None)


def edited(change, row=100):
    """The swing's samples, with one joint message replaced by a list of others."""
    samples = list(SWING.samples())
    samples[2 * row + 1 : 2 * row + 2] = change(samples[2 * row + 1])
    return samples


def poisoned(sample, field, value):
    values = getattr(sample, field).copy()
    values[13] = value
    return sample._replace(**{field: values})


@pytest.mark.parametrize("positions, velocities", [(2, 19), (0, 19), (19, 4)])
def test_a_message_of_unequal_lengths_costs_one_instant(positions, velocities):
    run = live(
        edited(lambda s: [JointSample(*s[:2], s.position[:positions], s.velocity[:velocities])])
    )
    assert run.health.drops == {"joint lengths": 1}
    assert f"19 names, {positions} positions and {velocities} vel" in run.health.problems()[0]
    assert_array_equal(run.com_velocity, np.delete(CLEAN.com_velocity, 100, axis=0))
    assert spike(run, CLEAN) < 0.005


@pytest.mark.parametrize(
    "field, value", [("position", np.nan), ("position", 1e300), ("velocity", np.inf)]
)
def test_one_bad_value_is_bridged(field, value):
    run = live(edited(lambda s: [poisoned(s, field, value)]))
    assert run.health.drops == {"bad joint value": 1} and not run.health.raised
    assert_allclose(run.com_velocity, CLEAN.com_velocity, atol=1e-4)
    assert spike(run, CLEAN) < 0.005


@pytest.mark.parametrize("offset, cause", [(0, "repeated stamp"), (-2 * MS, "late stamp")])
def test_late_and_repeated_stamps_are_dropped_without_a_reset(offset, cause):
    run = live(
        edited(lambda s: [s, s._replace(stamp_ns=s.stamp_ns + offset, position=-s.position)])
    )
    assert run.health.drops == {cause: 1}
    assert_array_equal(run.force, CLEAN.force)


def test_zero_stamps_are_named():
    run = live(replace(SWING, stamps_ns=0 * SWING.stamps_ns))
    assert len(run.states) == 1 and set(run.health.drops) == {"zero stamp"}


@pytest.mark.parametrize("jump_ns", [0, 7000 * MS])
@pytest.mark.parametrize("joints_first", [False, True])
def test_after_a_loop_or_a_gap_the_second_pass_equals_the_first(jump_ns, joints_first):
    samples = [*SWING.samples(), *replace(SWING, stamps_ns=SWING.stamps_ns + jump_ns).samples()]
    if joints_first:
        samples[::2], samples[1::2] = samples[1::2], samples[::2]
    run = live(samples)
    assert_array_equal(run.force, np.vstack((CLEAN.force, CLEAN.force)))
    assert not run.health.drops


@pytest.mark.parametrize("columns", [13, slice(None)])
def test_missing_velocities_are_differentiated(columns):
    velocity = SWING.joint_velocity.copy()
    velocity[:, columns] = np.nan
    run = live(replace(SWING, joint_velocity=velocity))
    assert "second sample" in run.states[0].withheld
    assert_allclose(run.angular_momentum[5:], CLEAN.angular_momentum[5:], atol=3e-3)
    assert spike(run, CLEAN) < 0.01 and not run.health.drops


def test_publishers_that_share_stamps_give_one_exact_output_each_in_any_order():
    random, samples = np.random.default_rng(0), []
    stream = SWING.samples()
    for base, joints in zip(stream, stream, strict=True):
        fingers = JointSample(joints.stamp_ns, ("thumb",), np.ones(1), np.empty(0))
        messages = [base, part(joints, random.permutation(12)), part(joints, ARMS), fingers]
        samples += [messages[index] for index in random.permutation(4)]
    run = live(samples)
    assert_array_equal(run.force, CLEAN.force)
    assert list(run.health.warnings) == ["unknown joints"] and not run.health.drops


def test_publishers_with_interleaved_stamps_lose_no_instant():
    stream, samples = SWING.samples(), []
    for row, (base, joints) in enumerate(zip(stream, stream, strict=True)):
        samples += [base, part(joints, ARMS if row % 2 else LEGS)]
    run = live(samples)
    assert_array_equal(run.stamp_ns, CLEAN.stamp_ns)
    assert_allclose(run.com[2:], CLEAN.com[2:], atol=1e-5)
    assert spike(run, CLEAN) < 0.01 and not run.health.drops and not run.health.warnings


@pytest.mark.parametrize("silent", [range(60), range(100, 115), range(100, 200)])
def test_a_publisher_that_starts_late_or_pauses_makes_no_spike(silent):
    stream, samples = SWING.samples(), []
    for row, (base, joints) in enumerate(zip(stream, stream, strict=True)):
        samples += [base, part(joints, LEGS)] + [part(joints, ARMS)] * (row not in silent)
    run = live(samples)
    warned = set(live(samples[: 3 * silent[-1] - len(silent)]).health.warnings)
    assert warned == {60: {"unseen joints"}, 15: set(), 100: {"stale joints"}}[len(silent)]
    withheld = 81 * (len(silent) == 100)  # once the arms cannot be predicted
    assert len(run.states) == len(CLEAN.states) - withheld and not run.health.warnings
    assert spike(run, CLEAN) < 0.06
    assert_array_equal(run.com[-1], CLEAN.com[-1])


def test_joints_never_seen_are_listed_and_stay_at_zero():
    run = live([part(s, LEGS) if isinstance(s, JointSample) else s for s in SWING.samples()])
    assert "left_elbow" in run.health.warnings["unseen joints"]
    assert len(run.states) == len(CLEAN.states)
    assert not run.states[-1].body.joint_position[ARMS].any()


def test_a_joint_that_is_always_nan_does_not_silence_the_robot():
    position = SWING.joint_position.copy()
    position[:, 15] = np.nan
    run = live(replace(SWING, joint_position=position))
    assert "left_elbow" in run.health.warnings["unseen joints"]
    assert len(run.states) == len(CLEAN.states) and spike(run, CLEAN) < 0.02


def test_minor_publishers_take_over_when_the_main_one_has_gone():
    later = replace(SWING, stamps_ns=SWING.stamps_ns + 9000 * MS).samples()
    samples = list(SWING.samples())
    for base, joints in zip(later, later, strict=True):
        samples += [base, part(joints, LEGS), part(joints, ARMS)]
    assert_allclose(live(samples).force[-200:], CLEAN.force[-200:], atol=1e-6)


def test_a_minor_publisher_on_another_clock_is_dropped():
    stream, samples = SWING.samples(), []
    for base, joints in zip(stream, stream, strict=True):
        stray = part(joints, slice(18, None))._replace(stamp_ns=joints.stamp_ns + 9000 * MS)
        samples += [base, part(joints, slice(18)), stray]
    run = live(samples)
    assert set(run.health.drops) == {"other clock"}
    assert_allclose(run.force[10:, 2], WEIGHT, rtol=0.2)


def test_a_source_that_waits_for_each_answer_gets_it_by_a_flush():
    twist = SWING.base_twist.copy()
    twist[100:, 2] += 0.3
    track = replace(SWING, base_twist=twist, stamps_ns=SWING.stamps_ns.copy())
    track.stamps_ns[200:] += 3000 * MS
    estimator, stream, flushed = RobotPipeline(*robot()), track.samples(), []
    for row, (base, joints) in enumerate(zip(stream, stream, strict=True)):
        states = estimator.update(base) + estimator.update(joints)
        assert bool(estimator.timeout) != bool(states)
        flushed += [row] * (not states)
        assert [state.stamp_ns for state in states + estimator.flush()] == [joints.stamp_ns]
    assert {100, 200} <= set(flushed) and len(flushed) < 8
