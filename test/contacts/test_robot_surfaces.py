"""Robots on platforms and slopes, with drifting odometry, and off their feet."""

from dataclasses import replace

import numpy as np
import pytest
from robot_data import WALK, live, offline, select_rows
from scipy.spatial.transform import Rotation

from centroidal_ros.demo.biped import RATE, biped_track
from centroidal_ros.errors import SettingsError

pytestmark = pytest.mark.parametrize("estimate", [live, offline])


def standing(seconds, height=lambda time: 0.0 * time, pitch=0.0):
    """At 100 Hz, with the base raised by `height` [m], and the whole robot turned about y."""
    time = np.arange(round(100 * seconds)) / 100
    still = select_rows(biped_track(), np.zeros(len(time), int))
    turn = Rotation.from_rotvec((0.0, pitch, 0.0))
    rise = np.outer(height(time), (0.0, 0.0, 1.0))
    return replace(
        still,
        stamps_ns=np.rint(1e9 * (1.0 + time)).astype(np.int64),
        base_position=turn.apply(still.base_position) + rise,
        base_quat_xyzw=(turn * Rotation.from_quat(still.base_quat_xyzw)).as_quat(),
        base_twist=np.hstack((np.gradient(rise, time, axis=0), 0.0 * rise)),
        joint_velocity=0.0 * still.joint_velocity,
    )


def test_an_origin_at_the_base_needs_no_parameter_and_is_mentioned_once(estimate):
    assert len(WALK.stamps_ns) > RATE
    level, sunken = (
        estimate(WALK),
        estimate(replace(WALK, base_position=WALK.base_position - (0, 0, 0.68))),
    )
    assert np.array_equal(*(run.get(lambda s: s.support.active) for run in (level, sunken)))
    assert np.allclose(sunken.zmp, level.zmp, atol=1e-3, equal_nan=True)
    assert sum("z = -0.68 m" in text for text in sunken.health.information) == 1
    assert not sunken.health.warnings and not any("z =" in t for t in level.health.information)


def test_whole_soles_bear_on_a_slope(estimate):
    run = estimate(standing(0.5, pitch=-0.12))
    assert run.get(lambda state: state.support.active)[10:].all()
    normal = run.get(lambda state: state.support.normal)[-1]
    assert np.allclose(normal, (-np.sin(0.12), 0.0, np.cos(0.12)), atol=0.003)


@pytest.mark.parametrize(("rate", "word"), [(0.02, "risen"), (-0.02, "sunk"), (-0.2, "sunk")])
def test_drift_is_followed_and_reported(estimate, rate, word):
    run = estimate(standing(0.1 / abs(rate) + 1, lambda time: rate * time))
    assert run.get(lambda state: state.support.touching).all()
    ground = np.hstack([state.ground.height for state in run.states])
    assert ground[-1] == pytest.approx(0.1 * np.sign(rate) + rate, abs=0.03)
    assert word in run.health.warnings["drift"]


def test_a_set_floor_stays_where_it_is(estimate):
    run = estimate(standing(2.0, lambda time: -0.2 * time), ground_height=0.0)
    assert not np.hstack([state.ground.height for state in run.states]).any()
    assert "below the floor" in run.health.warnings["floor"]


def test_a_hoisted_robot_is_carried(estimate):
    run = estimate(
        standing(3.0, lambda time: 0.15 - 0.15 * np.cos(np.pi * np.clip(time - 0.5, 0, 1)))
    )
    assert set(run.get(lambda state: state.support.unknown)[-100:]) == {"the body is carried"}
    assert np.isnan(run.get(lambda state: state.margins)[-100:]).all()


def test_a_fallen_robot_lies_on_its_trunk(estimate):
    run = estimate(standing(0.5, lambda time: 0.06 + 0.0 * time, pitch=-np.pi / 2))
    assert run.get(lambda state: state.support.seated).all()
    assert (run.get(lambda state: state.margins)[:, 2] > 0.0).all()


def test_sensors_that_read_only_noise_mean_a_gantry(estimate):
    track, noise = standing(2.0), np.random.default_rng(0)
    wrenches = {foot: np.full((200, 6), np.nan) for foot in ("left_foot", "right_foot")}
    for wrench in wrenches.values():
        wrench[:, 2] = noise.normal(0.0, 0.5, 200)
    run = estimate(replace(track, foot_wrenches=wrenches))
    assert not run.get(lambda state: state.support.touching)[100:].any()
    assert run.get(lambda state: state.support.other)[150:].all()


def test_a_site_on_a_link_that_does_not_exist_is_refused(estimate):
    with pytest.raises(SettingsError, match=r"sites\.pad\.at is 'elbow'"):
        estimate(standing(0.1), **{"sites.pad.at": "elbow"})
