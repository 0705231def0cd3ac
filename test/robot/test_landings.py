"""Leg odometry's corrections reach the velocity, but not the wrench. Forces are in body weights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import MS, SWING, WEIGHT, live, offline, recording, table, vector

from centroidal_ros.robot.corrections import VelocityCorrections
from centroidal_ros.robot.windows import select_rows

G1_FEET = ("left_ankle_roll_link", "right_ankle_roll_link")
HOP = slice(3800, 4400)


def on_imu(track, **changes):
    turning = {
        "imu_quat_xyzw": track.base_quat_xyzw,
        "imu_angular_velocity": track.base_twist[:, 3:],
    }
    return replace(track, base_position=None, base_twist=None, **turning, **changes)


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("sensed_feet", [(), G1_FEET])
def test_g1_lands_without_a_spike(data, estimate, sensed_feet):
    folder = data / "robot/g1_simulated"
    (urdf, track), truth = recording(folder), table(folder / "truth.csv")
    force = vector(truth, "contact_force")[HOP]
    wrenches = dict.fromkeys(sensed_feet, np.hstack((force, 0 * force)) / 2)
    run = estimate(on_imu(select_rows(track, HOP), foot_wrenches=wrenches), urdf, base="imu")
    weight = run.states[0].weight
    found = run.force[100:] / weight
    assert found[:, 2].min() > -0.05 and 2.0 < found[:, 2].max() < force[:, 2].max() / weight
    assert np.abs(found[:, :2]).max() < 0.6
    assert_allclose(run.com_velocity[-1], vector(truth, "com_velocity")[HOP][-1], atol=0.05)
    if sensed_feet:
        assert np.abs(run.get(lambda state: state.external_wrench)[100:, :3]).max() < weight


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("rows", [20, 100])
def test_sensors_that_drop_out_and_return_make_no_spike(estimate, rows):
    half = np.tile((0.0, 0.0, WEIGHT / 2, 0.0, 0.0, 0.0), (300, 1))
    half[100 : 100 + rows] = 0.0
    track = on_imu(SWING, foot_wrenches={"left_foot": half, "right_foot": half})
    run = estimate(track, base="imu")
    assert run.com_velocity[:, 2].min() < -0.5  # it was taken for a fall
    assert np.nanmax(np.abs(run.force)) < 2.1 * WEIGHT
    assert_allclose(run.com_velocity[-1], live(SWING).com_velocity[-1], atol=0.01)


def forces(velocities, load):
    """Those that the corrected velocities (N, 3) imply at 500 Hz."""
    corrections, corrected = VelocityCorrections(9.81), []
    for row, velocity in enumerate(velocities):
        corrections.update(row * 2 * MS, velocity, load)
        corrected.append(velocity - corrections.total)
    return np.diff(corrected, axis=0) / (0.002 * 9.81) + (0, 0, 1)


@pytest.mark.parametrize("load", [None, 1.0])
@pytest.mark.parametrize("step", [(0, 0, 1), (0, 0, -3), (0.6, -0.8, 0)])
def test_a_step_of_the_velocity_is_no_force(load, step):
    found = forces(np.outer(np.arange(50) >= 20, step), load)
    assert np.abs(found).max() < 2.001
    assert_allclose(np.delete(found, 19, axis=0) - (0, 0, 1), 0.0, atol=1e-9)


def test_a_hard_push_off_is_believed_as_far_as_the_sensors_feel_it():
    velocities = np.outer(np.arange(50) * 0.002, (0, 0, 11 * 9.81))
    assert_allclose(forces(velocities, 12.0)[:, 2], 12.0)
    assert_allclose(forces(velocities, None)[-10:, 2], 5.0)


@pytest.mark.parametrize("load", [None, 3.0])
def test_noise_does_not_bias_the_force(load):
    velocities = np.random.default_rng(0).normal(0, 0.015, (2000, 3))
    assert_allclose(forces(velocities, load).mean(axis=0), (0, 0, 1), atol=0.005)
