"""Faults of real robots' topics, from ROS messages through to states."""

import functools

import numpy as np
import pytest
from input_messages import joint_state, odometry
from robot_drivers import (
    FRAME,
    PARAMETERS,
    SQUAT,
    joints,
    odom,
    stamp,
    with_imu,
    with_odometry,
    with_tf,
)
from tracker_drivers import states_of

FAULTY = SQUAT[100]


@functools.cache
def clean():
    return {state.stamp_ns: state for state in states_of(PARAMETERS, with_odometry(SQUAT))[0]}


def worst(states, name):
    """The largest difference from the clean run, once the filters have settled."""
    settled = [state for state in states if state.stamp_ns > stamp(SQUAT[30])]
    assert len(settled) >= len(SQUAT) - 32
    pairs = ((getattr(state, name), getattr(clean()[state.stamp_ns], name)) for state in settled)
    return np.abs([ours - theirs for ours, theirs in pairs]).max()


def assert_unharmed(states):
    assert worst(states, "com") < 0.001
    assert worst(states, "com_velocity") < 0.01
    assert worst(states, "force") < 0.03 * states[0].weight


def with_one_bad(change):
    messages = with_odometry(SQUAT)
    change(messages[2 * SQUAT.index(FAULTY) + 1][1])
    return states_of(PARAMETERS, messages)


@pytest.mark.parametrize(
    ("field", "value"), [("position", np.nan), ("velocity", np.inf), ("velocity", np.nan)]
)
def test_one_bad_number_leaves_no_trace(field, value):
    states, _ = with_one_bad(lambda message: getattr(message, field).__setitem__(3, value))
    assert_unharmed(states)


def test_a_short_message_is_counted():
    states, health = with_one_bad(lambda message: message.position.pop())
    assert_unharmed(states)
    assert health.drops == {"joint lengths": 1}


def test_absent_velocities_are_differentiated():
    messages = with_odometry(SQUAT)
    for _, message in messages[1::2]:
        message.velocity, message.effort = [], [np.nan] * len(message.name)
    assert_unharmed(states_of(PARAMETERS, messages)[0])


def test_arms_and_legs_from_different_nodes_are_merged():
    rng, messages = np.random.default_rng(0), []
    for row in SQUAT:
        fingers = "joint_states", joint_state(stamp(row), ["thumb"], [0.1])
        parts = [joints(row, slice(12)), joints(row, slice(12, None)), fingers, odom(row)]
        messages += [parts[index] for index in rng.permutation(4)]
    states, health = states_of(PARAMETERS, messages)
    assert_unharmed(states)
    assert "thumb" in " ".join(health.warnings.values())


def test_slow_odometry_is_aligned_by_stamp():
    messages = [each for row in SQUAT for each in [odom(row)] * (row % 4 == 0) + [joints(row)]]
    states, _ = states_of(PARAMETERS, messages)
    assert worst(states, "com") < 0.001
    assert worst(states, "com_velocity") < 0.01


def test_a_twist_is_in_the_child_frame_and_cannot_go_with_a_pose_that_stays():
    still = joints(0)[1]
    messages = []
    for row in range(100):
        messages.append(("odom", odometry(stamp(row), "odom", "", FRAME, (1, 0, 0, 0, 0, 0))))
        messages.append(("joint_states", joint_state(stamp(row), still.name, still.position)))
    states, health = states_of(PARAMETERS, messages)
    assert states[-1].com_velocity == pytest.approx((0, 1, 0))
    assert states[-1].stamp_ns <= stamp(20) and health.drops["frozen"] == 99


@pytest.mark.parametrize(("base", "driver"), [("odometry", with_odometry), ("tf", with_tf)])
def test_the_second_loop_of_a_bag_equals_the_first(base, driver):
    states, _ = states_of(PARAMETERS | {"base": base}, 2 * list(driver(SQUAT)))
    first, second = np.split(np.array([(*s.com, *s.force) for s in states]), 2)
    assert len(first) == len(SQUAT)
    np.testing.assert_allclose(first, second)


def test_a_base_from_tf_agrees_with_odometry():
    assert_unharmed(states_of(PARAMETERS | {"base": "tf"}, with_tf(SQUAT))[0])


def test_a_base_from_an_imu_agrees_with_odometry_but_for_its_origin():
    states, _ = states_of(PARAMETERS | {"base": "imu"}, with_imu(SQUAT))
    offsets = [state.com - clean()[state.stamp_ns].com for state in states]
    assert np.ptp(offsets, axis=0).max() < 0.001
    assert abs(offsets[0][2]) < 0.001
    # This driver leaves the acceleration at zero, which for a while may be a fall.
    assert "in the air" in states[10].withheld and not states[100].withheld
    errors = [state.force - clean()[state.stamp_ns].force for state in states[140:]]
    assert np.abs(errors).max() < 0.03 * states[0].weight
