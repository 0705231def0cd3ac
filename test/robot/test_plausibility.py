from dataclasses import replace

import numpy as np
import pytest
from robot_data import SWING, WALK, WEIGHT, live, offline

pytestmark = pytest.mark.parametrize("estimate", [live, offline])


def sensing(left, right):
    """Standing, with sensors that read these shares of the weight."""
    upwards = np.tile((0.0, 0.0, WEIGHT, 0.0, 0.0, 0.0), (len(SWING.stamps_ns), 1))
    return replace(
        SWING, foot_wrenches={"left_foot": left * upwards, "right_foot": right * upwards}
    )


def test_good_input_raises_no_warning(estimate):
    for track in (WALK, sensing(0.5, 0.5), sensing(1.03, -0.03)):
        assert not estimate(track).health.warnings


def test_joints_in_degrees_are_warned_of(estimate):
    run = estimate(replace(WALK, joint_position=np.degrees(WALK.joint_position)))
    assert "radians" in run.health.warnings["joint units"]


def test_velocities_that_a_driver_fills_with_zeros_are_warned_of(estimate):
    run = estimate(replace(WALK, joint_velocity=0 * WALK.joint_velocity))
    assert "read zero" in run.health.warnings["zero velocities"]


def test_a_sensor_with_the_wrong_sign_is_named(estimate):
    assert "right_foot reads 142 N" in estimate(sensing(0.5, -0.5)).health.warnings["sensor sign"]


def test_a_foot_without_a_sensor_beside_one_with_is_named(estimate):
    run = estimate(SWING, foot__left_foot__wrench_topic="left")
    assert "right_foot" in run.health.warnings["feet without sensors"]
