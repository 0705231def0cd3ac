"""The base from an IMU and the legs, against MuJoCo. Speeds are in m/s."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from quadruped import simulated
from robot_data import MS, live, offline, rms, select_rows, table, vector
from scipy.spatial.transform import Rotation

from centroidal_ros import analyze
from centroidal_ros.core.health import Health
from centroidal_ros.messages.status import VALID, status_fields, status_of
from centroidal_ros.recordings.formats import open_recording
from centroidal_ros.recordings.recording import ReadOptions
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.settings import Settings

NO_LOADS = {"foot_wrenches": {}, "joint_effort": None}
BARE = {**NO_LOADS, "imu_quat_xyzw": None, "joint_velocity": None}
SETTLED = slice(100, None)


def run(trial, estimate=live, rows=slice(None), parameters=None, **changes):
    track = select_rows(replace(trial.track, **changes), rows)
    return estimate(track, trial.urdf, base="imu", **parameters or {})


def coverage(errors, covariances):
    """The share of errors (N, 3) inside the 95% ellipsoid."""
    squares = (errors * np.linalg.solve(covariances, errors[..., None])[..., 0]).sum(axis=1)
    return np.mean(squares < 7.815)


@pytest.mark.parametrize(
    ("motion", "changes", "limit"),
    [
        ({"gait": "trot"}, {}, 0.008),
        ({"gait": "trot"}, BARE, 0.012),
        ({"gait": "trot", "size": 0.5, "duration": 1.5}, NO_LOADS, 0.008),
        ({"gait": "trot", "friction": 0.3}, NO_LOADS, 0.015),
        ({"gait": "walk", "size": 2.0}, NO_LOADS, 0.008),
        ({"gait": "pronk"}, NO_LOADS, 0.018),
    ],
)
def test_one_tuning_follows_any_size_and_gait_and_knows_how_well(motion, changes, limit):
    trial = simulated(**motion)
    found = run(trial, **changes)
    errors = (found.com_velocity - trial.com_velocity)[SETTLED]
    assert rms(errors) < limit and not found.health.warnings
    assert coverage(errors, found.get(lambda s: s.body.covariances[1])[SETTLED]) > 0.85
    assert np.corrcoef(found.force[SETTLED, 2], trial.force[98:-2, 2])[0, 1] > 0.85  # 4 ms late
    assert_allclose(found.com[-1] - found.com[0], trial.com[-1] - trial.com[0], atol=0.04)


def test_a_flight_has_no_force_and_no_contact():
    trial = simulated("pronk")
    found = run(trial, **NO_LOADS)
    airborne = np.convolve(trial.force[:, 2], np.ones(31), "same") == 0
    assert airborne.sum() > 50
    assert np.abs(found.force[airborne]).max() < 0.2 * trial.weight
    assert found.get(lambda s: s.support.touching.any())[airborne].mean() < 0.1


def test_a_ramp_is_climbed_unless_the_floor_is_said_to_be_level():
    trial = simulated("trot", slope=0.1)
    climb = trial.com[-1, 2] - trial.com[0, 2]
    found = run(trial, **NO_LOADS)
    assert climb > 0.06 and found.com[-1, 2] == pytest.approx(trial.com[-1, 2], abs=0.02)
    level = run(trial, parameters={"ground_height": 1.0}, **NO_LOADS)
    assert level.com[0, 2] == pytest.approx(trial.com[0, 2] + 1.0, abs=0.005)
    assert level.com[-1, 2] - level.com[0, 2] < climb / 2


def test_a_start_in_mid_stride_finds_its_feet_and_the_backward_pass_does_better():
    trial, rows = simulated("trot"), slice(630, None)
    changes = NO_LOADS | {"imu_quat_xyzw": None}
    forward, smoothed = (run(trial, each, rows, **changes) for each in (live, offline))
    turned = Rotation.from_quat(forward.states[-1].body.base_quat_xyzw)
    turned = turned * Rotation.from_quat(trial.base_quat[-1]).inv()
    truth = Rotation.from_rotvec(turned.as_rotvec() * (0, 0, 1)).apply(trial.com_velocity)
    errors = [each.com_velocity - truth[each.stamp_ns // (2 * MS)] for each in (forward, smoothed)]
    assert np.isnan(errors[0][:50]).all()  # it is a touch-down, so which feet stand is not known
    assert rms(errors[1][300:]) < 0.8 * rms(errors[0][300:]) < 0.01
    up = turned.apply((0, 0, 1))
    assert np.hypot(*up[:2]) < 0.025 and abs(forward.com[-1, 2] - trial.com[-1, 2]) < 0.015


def test_a_long_recording_shows_no_seam_between_its_pieces():
    trial = simulated("trot", duration=18.0)
    found = run(trial, offline, **NO_LOADS)
    assert len(found.states) > 1
    seam = slice((end := len(found.states[0].com)) - 100, end + 100)
    assert np.abs(np.diff((found.com - trial.com)[seam], axis=0)).max() < 0.0005
    assert rms((found.com_velocity - trial.com_velocity)[seam]) < 0.005


def test_a_velocity_that_the_feet_deny_is_withheld_until_it_is_found_again():
    trial = simulated("trot")
    felt = trial.track.imu_linear_acceleration.copy()
    felt[500:520, 0] += 25.0  # a blow beyond the accelerometer's range leaves such an error
    found = run(trial, imu_linear_acceleration=felt, **NO_LOADS)
    errors = np.linalg.norm(found.com_velocity - trial.com_velocity, axis=1)
    withheld = np.flatnonzero(np.isnan(errors[500:])) + 500
    assert len(withheld) and (errors > 0.3).sum() < 175 and errors[1100:].max() < 0.06
    state = found.states[withheld[0]]
    (status,) = status_fields(0, "", status_of(state, Settings()))["status"]
    verdicts = {pair["key"]: pair["value"] for pair in status["values"]}
    assert "slip" in verdicts["state"] and verdicts["wrench"] == VALID
    assert np.isnan(state.body.base_twist[:3]).all() and "leg odometry" in found.health.warnings


def test_a_velocity_that_is_not_known_yet_has_its_own_reason():
    state = run(simulated("trot"), rows=slice(20)).states[1]
    assert np.isnan(state.com_velocity).all() and np.isnan(state.force).all()
    assert state.withheld.startswith("the velocity needs") and "the wrench needs" in state.withheld


def test_an_imu_that_resets_its_heading_is_followed():
    trial, turn = simulated("trot"), Rotation.from_rotvec((0, 0, 2.0))
    quats = trial.track.imu_quat_xyzw.copy()
    quats[700:] = (turn * Rotation.from_quat(quats[700:])).as_quat()
    found = run(trial, imu_quat_xyzw=quats, **NO_LOADS)
    assert rms((found.com_velocity - turn.apply(trial.com_velocity))[900:]) < 0.02


@pytest.mark.parametrize("scale", [1 / 9.81, -1.0, 0.0, None])
def test_a_wrong_acceleration_is_converted_or_the_legs_give_the_velocity(scale):
    trial, rows = simulated("trot"), slice(600)
    felt = None if scale is None else scale * trial.track.imu_linear_acceleration
    found = run(trial, rows=rows, imu_linear_acceleration=felt, joint_effort=None)
    errors = found.com_velocity - trial.com_velocity[rows]
    # Zeros are what a fall reads too, so they are waited out.
    assert np.isfinite(errors[{0.0: 320, None: 50}.get(scale, 130) :]).mean() > 0.9
    assert rms(errors[np.isfinite(errors)]) < 0.025
    assert ("acceleration" in " ".join(found.health.warnings.values())) == (scale is not None)


def test_an_imu_that_tells_neither_way_is_up_gives_nothing_and_says_why():
    trial = simulated("trot")
    felt = trial.track.imu_linear_acceleration / 4
    track = replace(trial.track, imu_linear_acceleration=felt, imu_quat_xyzw=None)
    found = live(select_rows(track, slice(500)), trial.urdf, base="imu")
    assert np.isnan(found.com_velocity).all() and np.isnan(found.force).all()
    assert "has to include gravity" in found.health.warnings["accelerometer"]


def test_a_slower_imu_with_stamps_of_its_own_and_holes():
    trial = simulated("trot")
    track = replace(trial.track, **NO_LOADS)
    imu, joints = (list(track.samples())[first::2] for first in (0, 1))
    imu = [each._replace(stamp_ns=each.stamp_ns - 1000) for each in imu[:700:2] + imu[720::2]]
    samples = sorted(imu + joints, key=lambda each: each.stamp_ns)
    found = live(samples, trial.urdf, base="imu")
    assert rms((found.com_velocity - trial.com_velocity)[SETTLED]) < 0.03


@pytest.mark.parametrize("estimate", [live, offline])
def test_beside_odometry_an_accelerometer_that_agrees_gives_the_wrench(estimate):
    trial, rows = simulated("trot"), slice(1000)
    twist = trial.base_twist + np.random.default_rng(0).normal(0, 0.02, (1500, 6)) * (
        np.arange(6) < 3
    )
    pose = {"base_position": trial.base_position, "base_quat_xyzw": trial.base_quat}
    track = select_rows(replace(trial.track, base_twist=twist, **pose, **NO_LOADS), rows)
    aided, alone = (estimate(track, trial.urdf, wrench_from_imu=each) for each in (True, False))
    errors = [rms((each.force - trial.force[rows])[300:]) for each in (aided, alone)]
    assert errors[0] < 0.8 * errors[1]
    assert_allclose(aided.com_velocity, alone.com_velocity)
    misplaced = estimate(replace(track, imu_link="trunk"), trial.urdf)
    assert_allclose(misplaced.force[100:], alone.force[100:], atol=0.02 * trial.weight)
    if estimate is live:
        assert aided.states[-1].body.covariances[1, 0, 0] ** 0.5 == pytest.approx(0.02, rel=0.3)


def test_a_csv_needs_no_orientation_and_gets_the_base_back(tmp_path):
    trial = simulated("trot")
    track, columns = trial.track, {"time": trial.track.stamps_ns / 1e9}
    for kind in ("position", "velocity", "effort"):
        names = (f"{name}.{kind}" for name in track.joint_names)
        columns |= zip(names, getattr(track, f"joint_{kind}").T, strict=True)
    for kind in ("angular_velocity", "linear_acceleration"):
        names = (f"imu.{kind}.{axis}" for axis in "xyz")
        columns |= zip(names, getattr(track, f"imu_{kind}").T, strict=True)
    columns |= {f"{foot}.fz": wrench[:, 2] for foot, wrench in track.foot_wrenches.items()}
    path, model = tmp_path / "trot.csv", tmp_path / "robot.urdf"
    model.write_text(trial.urdf)
    rows = np.column_stack(list(columns.values()))[:700]
    np.savetxt(path, rows, delimiter=",", header=",".join(columns), comments="")
    result = dict(analyze(path, urdf=model, foot_forces=True).to_pandas().items())
    assert_allclose(vector(result, "base.position"), trial.base_position[:700], atol=0.03)
    assert_allclose(vector(result, "base.linear_velocity"), trial.base_twist[:700, :3], atol=0.06)
    assert_allclose(vector(result, "base.orientation", "xyzw"), trial.base_quat[:700], atol=0.01)
    assert rms(result["foot_force.RL_foot.z"] - trial.foot_forces[:700, 2, 2]) < 0.08 * trial.weight
    assert rms(vector(result, "external_force")[50:]) < 0.05 * trial.weight


@pytest.mark.parametrize("name", ["go2_trot_simulated", "go2_steps_simulated"])
def test_the_go2s_true_velocity_is_inside_the_95_percent_interval(data, name):
    folder, options = data / "legged" / name, {"urdf": str(data / "urdf/go2_description.urdf")}
    recording = open_recording(str(folder / "sensors.csv"), ReadOptions(options), Health())
    estimator = RobotPipeline(recording.settings, recording.model, Health())
    states = [state for each in recording.samples() for state in estimator.update(each)][500:]
    found = np.array([state.com_velocity for state in states])
    truth = vector(table(folder / "reference.csv"), "com_velocity")[500:]
    heading = np.angle(np.vdot(truth[:, :2] @ (1, 1j), found[:, :2] @ (1, 1j)))
    errors = found - Rotation.from_rotvec((0, 0, heading)).apply(truth)
    assert 0.9 < coverage(errors, np.array([s.body.covariances[1] for s in states])) < 0.99
