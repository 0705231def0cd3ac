"""What leg odometry cannot know stays out of the wrench. Forces are in body weights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import (
    MS,
    SWING,
    WALK,
    WEIGHT,
    live,
    offline,
    recording,
    select_rows,
    table,
    vector,
    with_noise,
)
from robot_urdfs import joint, link, urdf

from centroidal_ros.core.samples import RobotTrack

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
def test_g1_hops_with_a_wrench_that_is_right_or_withheld(data, estimate, sensed_feet):
    folder = data / "robot/g1_simulated"
    (g1, track), truth = recording(folder), table(folder / "truth.csv")
    force = vector(truth, "contact_force")[HOP]
    wrenches = dict.fromkeys(sensed_feet, np.hstack((force, 0 * force)) / 2)
    run = estimate(on_imu(select_rows(track, HOP), foot_wrenches=wrenches), g1, base="imu")
    weight = run.states[0].weight
    withheld = np.isnan(run.force[:, 2])
    assert (
        withheld[force[:, 2].argmax()] and not withheld[100:190].any() and not withheld[450:].any()
    )
    assert "withheld" in run.health.warnings["leg odometry"]
    flight = force[:, 2] < 1.0
    if estimate is live:
        assert withheld[flight].mean() < 0.1 if sensed_feet else withheld[flight].mean() > 0.5
    assert np.nanmax(np.abs(run.force - force)[20:]) < 0.7 * weight
    assert_allclose(run.com_velocity[-1], vector(truth, "com_velocity")[HOP][-1], atol=0.05)
    if sensed_feet:
        push = run.get(lambda s: s.external_wrench)[20:, :3]
        assert np.isfinite(push).mean() > 0.5 and np.nanmax(np.abs(push)) < 0.35 * weight


def sled(kind, foot, position, velocity):
    """The URDF of a level body on two feet that slide or roll along x, and its track."""
    parts, axis = [link("body", 10.0)], (1, 0, 0) if kind == "prismatic" else (0, 1, 0)
    for name, y in (("left_foot", 0.1), ("right_foot", -0.1)):
        shape = f"<collision><geometry>{foot}</geometry></collision>"
        parts += [link(name, 0.1, extra=shape), joint(name, kind, "body", name, (0, y, -0.5), axis)]
    count = len(position)
    track = RobotTrack(np.arange(count) * 2 * MS, ("left_foot", "right_foot"), position, velocity)
    track.imu_quat_xyzw = np.tile((0.0, 0.0, 0.0, 1.0), (count, 1))
    track.imu_angular_velocity = np.zeros((count, 3))
    return track, urdf(*parts)


@pytest.mark.parametrize("estimate", [live, offline])
def test_feet_that_scuff_withhold_the_wrench_until_they_hold_again(estimate):
    speed = np.interp(np.arange(1400), (200, 250, 300), (0.0, 1.0, 0.0))
    velocity = np.outer(speed, (1, -1))
    shuffle = sled("prismatic", '<box size="0.2 0.1 0.02"/>', velocity.cumsum(0) * 0.002, velocity)
    run = estimate(*shuffle, base="imu")
    withheld = np.isnan(run.force[:, 0])
    assert withheld[225:300].all() and not withheld[100:160].any() and not withheld[360:].any()
    assert "leg odometry" in run.health.raised and not run.health.warnings
    assert estimate is offline or "slip" in run.states[250].withheld


@pytest.mark.parametrize("estimate", [live, offline])
def test_a_noisy_walk_raises_no_doubt(estimate):
    run = estimate(on_imu(with_noise(WALK)), base="imu")
    assert np.isfinite(run.force[100:]).all() and not run.health.warnings


@pytest.mark.parametrize("estimate", [live, offline])
def test_wheels_carry_the_base_along(estimate):
    velocity = np.full((101, 2), 10.0)
    cart = sled("continuous", '<sphere radius="0.1"/>', velocity.cumsum(0) * 0.002, velocity)
    run = estimate(*cart, base="imu")
    assert_allclose(run.com_velocity[-1], (1.0, 0, 0), atol=1e-9)
    assert_allclose(run.com[-1] - run.com[0], (0.2, 0, 0), atol=1e-9)


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("rows", [20, 100])
def test_sensors_that_drop_out_and_return_make_no_spike(estimate, rows):
    half = np.tile((0.0, 0.0, WEIGHT / 2, 0.0, 0.0, 0.0), (300, 1))
    half[100 : 100 + rows] = 0.0
    track = on_imu(SWING, foot_wrenches={"left_foot": half, "right_foot": half})
    run = estimate(track, base="imu")
    assert np.abs(run.com_velocity[:, 2]).max() < 0.01  # the legs show that it is no fall
    assert np.isfinite(run.force).mean() > 0.4 and np.nanmax(np.abs(run.force)) < 2.1 * WEIGHT
    assert_allclose(run.com_velocity[-1], live(SWING).com_velocity[-1], atol=0.01)
