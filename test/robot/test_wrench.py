from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import MS, WALK, WEIGHT, live, offline, robot, select_rows, with_noise
from robot_urdfs import link, urdf
from scipy.signal import butter, lfilter
from scipy.spatial.transform import Rotation

from centroidal_ros.core.samples import FootWrenchSample, RobotTrack
from centroidal_ros.demo.biped import biped_track
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.model.kinematics import link_motion

BLOCK = urdf(link("block", 1.0))
TIME = np.arange(1500) * 0.002


def sliding(position, speed):
    """A block without joints, moving along x."""
    zeros = np.zeros((len(TIME), 6))
    quats, twist = np.tile((0.0, 0, 0, 1), (len(TIME), 1)), np.column_stack((speed, zeros[:, :5]))
    place = np.column_stack((position, zeros[:, :2] + 0.1))
    return RobotTrack(np.arange(len(TIME)) * 2 * MS, (), zeros[:, :0], None, place, quats, twist)


@pytest.mark.parametrize("cutoff", [5.0, 20.0])
def test_wrench_cutoff_is_the_half_power_point(cutoff):
    omega = 2 * np.pi * cutoff
    track = sliding(-np.cos(omega * TIME) / omega**2, np.sin(omega * TIME) / omega)
    force = live(track, BLOCK, wrench_cutoff=cutoff).force[500:, 0]
    assert np.sqrt(2) * force.std() == pytest.approx(0.5**0.5, rel=0.02)


@pytest.mark.parametrize("lag", [0.0, 0.01, 0.05])
def test_the_reported_delay_is_the_true_one_and_a_lag_undoes_it(lag):
    run = live(sliding(TIME**3 / 6, TIME**2 / 2), BLOCK, wrench_cutoff=10, lag=lag)
    delay = run.stamp_ns[-1] / 1e9 - run.force[-1, 0]
    assert delay == pytest.approx(run.health.figures["wrench delay [s]"], abs=1e-6)
    assert delay == pytest.approx(max(np.sqrt(2) / (20 * np.pi) - 0.001 - lag, 0.0), abs=1e-4)


@pytest.mark.parametrize("estimate", [live, offline])
def test_a_clean_trot_is_not_taken_for_noise(estimate):
    omega = 2 * np.pi * 7.5
    track = sliding(-4 * np.cos(omega * TIME) / omega**2, 4 * np.sin(omega * TIME) / omega)
    force = estimate(track, BLOCK).force[:, 0]
    assert_allclose(force[50:-50], 4 * np.cos(omega * TIME)[50:-50], atol=0.25)


def test_noise_that_a_driver_has_filtered_still_counts():
    white = np.random.default_rng(0).normal(0, 0.1, len(TIME))
    speed = lfilter(*butter(2, 30, fs=500), white)
    force = live(sliding(speed.cumsum() * 0.002, speed), BLOCK).force[300:, 0]
    assert force.std() < 0.2 * np.gradient(speed, TIME).std()


def test_noise_is_measured_and_the_start_has_no_spike():
    standing = select_rows(biped_track(), np.zeros(400, int))
    standing.stamps_ns = np.arange(400) * 2 * MS
    truth, covered = live(standing).com_velocity, []
    for seed in range(5):
        run = live(with_noise(standing, seed))
        assert np.nanmax(np.abs(run.force - (0, 0, WEIGHT))) < 0.08 * WEIGHT
        assert np.isfinite(run.force[50:]).all()
        assert run.health.figures["velocity noise [m/s]"] == pytest.approx(0.01, rel=0.4)
        variances = run.get(lambda state: state.body.covariances[1].diagonal())
        covered.append((run.com_velocity - truth) ** 2 < 1.96**2 * variances)
    assert 0.9 < np.mean(covered) < 0.99


def pushed_walk(push, sensor_link):
    """The walk, with one sensor that reads all of the wrench but a push through the CoM."""
    (state,) = offline(WALK).states
    poses, _ = link_motion(state.body.model, state.body.q, state.body.v, [sensor_link])
    force = state.force - push
    torque = state.torque + np.cross(state.com - poses[:, 0, :3, 3], force)
    to_link = Rotation.from_matrix(poses[:, 0, :3, :3]).inv()
    wrench = np.hstack((to_link.apply(force), to_link.apply(torque)))
    return replace(WALK, foot_wrenches={"left_foot": wrench}, foot_links={"left_foot": sensor_link})


@pytest.mark.parametrize("estimate", [live, offline])
def test_sensors_in_a_turned_frame_give_the_push_and_the_cop(estimate):
    run = estimate(pushed_walk((5.0, -20.0, 0.0), "left_shin"))
    push = run.get(lambda state: state.external_wrench)
    assert_allclose(push[20:], np.tile((5.0, -20.0, 0, 0, 0, 0), (len(push) - 20, 1)), atol=0.3)
    unpushed = estimate(pushed_walk(0.0, "left_shin"))
    assert_allclose(unpushed.get(lambda state: state.cop), offline(WALK).zmp, atol=1e-9)


def test_a_silent_sensor_withholds_the_cop_and_is_named():
    run = live(pushed_walk(0.0, "left_foot"), foot__right_foot__wrench_topic="ft")
    assert np.isnan(run.get(lambda state: state.cop)).all()
    assert "right_foot" in run.health.warnings["stale foot wrench"]


def test_a_sensor_overrules_the_kinematics_of_its_foot():
    run = live(replace(WALK, foot_wrenches={"left_foot": np.zeros((len(WALK.stamps_ns), 6))}))
    assert run.states[0].support.touching.tolist() == [False, True]


@pytest.mark.parametrize(
    "sample",
    [
        FootWrenchSample(1, "tail", np.zeros(6)),
        FootWrenchSample(1, "left_foot", np.zeros(6), "nowhere"),
        FootWrenchSample(1, "left_foot", np.full(6, np.nan)),
    ],
)
def test_bad_wrenches_are_counted(sample):
    settings, model, health = robot()
    assert RobotPipeline(settings, model, health).update(sample) == []
    assert health.drops == {"bad foot wrench": 1}
