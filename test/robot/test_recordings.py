"""Accuracy on a simulated G1 and a real iCub. Forces are in % of body weight."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import MS, live, offline, recording, rms, robot, table, vector, with_noise
from scipy.spatial.transform import Rotation

from centroidal_ros.cli.main import main
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.robot.model.kinematics import link_motion

G1_FEET = ("left_ankle_roll_link", "right_ankle_roll_link")


@pytest.fixture(scope="module")
def g1(data):
    folder = data / "robot/g1_simulated"
    return *recording(folder), table(folder / "truth.csv")


@pytest.fixture(scope="module")
def icub(data):
    folder = data / "robot/icub_walking"
    return *recording(folder), table(folder / "state.csv")


def errors(run, truth):
    """Vertical force, horizontal force and ZMP [mm], RMS, before the pushes."""
    rows = slice(150, 2600)
    force = (run.force[rows] - vector(truth, "contact_force")[rows]) * 100 / run.states[0].weight
    zmp = run.zmp[rows] - vector(truth, "cop", "xy")[rows]
    return np.array((rms(force[:, 2]), rms(np.hypot(*force.T[:2])), 1e3 * rms(np.hypot(*zmp.T))))


def contacts(run):
    return run.get(lambda state: state.support.touching)


@pytest.mark.parametrize("estimate", [live, offline])
def test_g1_state_wrench_and_contacts(g1, estimate):
    urdf, track, truth = g1
    run = estimate(track, urdf)
    for name in ("com", "com_velocity", "angular_momentum"):
        assert_allclose(getattr(run, name), vector(truth, name), atol=1e-5)
    assert (errors(run, truth) < (3.2, 2.8, 10)).all()
    loads = np.column_stack([truth[f"{foot}.normal_force"] for foot in G1_FEET])
    loaded, found = loads > 0.05 * run.states[0].weight, contacts(run)
    assert (found == loaded).mean() >= 0.99 and (~found[~loaded]).mean() >= 0.7
    assert not run.health.warnings and not run.health.drops


@pytest.mark.parametrize("estimate", [live, offline])
def test_g1_with_sensor_noise(g1, estimate):
    urdf, track, truth = g1
    assert (errors(estimate(with_noise(track), urdf), truth) < (3.8, 3.4, 17)).all()


def test_g1_with_odometry_at_a_tenth_of_the_rate(g1):
    urdf, track, truth = g1
    samples = [
        s for s in track.samples() if not isinstance(s, BaseSample) or not s.stamp_ns % (20 * MS)
    ]
    assert (errors(live(samples, urdf), truth) < (3.2, 2.8, 10)).all()


@pytest.mark.parametrize("estimate", [live, offline])
def test_g1_pushes_are_recovered_from_sensors_in_turned_frames(g1, estimate):
    urdf, track, truth = g1
    mounts = "".join(
        f'<link name="{foot}_ft"/><joint name="{foot}_mount" type="fixed"><parent link="{foot}"/>'
        f'<child link="{foot}_ft"/><origin xyz="0.02 0 -0.03" rpy="3.14 0.3 {yaw}"/></joint>'
        for foot, yaw in zip(G1_FEET, (1.0, -2.0), strict=True)
    )
    urdf = urdf.replace("</robot>", mounts + "</robot>")
    links = {foot: f"{foot}_ft" for foot in G1_FEET}
    body = offline(track, urdf).states[0].body
    poses, _ = link_motion(body.model, body.q, body.v, list(links.values()))
    force, wrenches = vector(truth, "contact_force"), {}
    for foot, pose in zip(G1_FEET, poses.swapaxes(0, 1), strict=True):
        arm, to_sensor = (
            vector(truth, "com") - pose[:, :3, 3],
            Rotation.from_matrix(pose[:, :3, :3]).inv(),
        )
        torque = vector(truth, "contact_moment") + np.cross(arm, force)
        wrenches[foot] = np.hstack((to_sensor.apply(force), to_sensor.apply(torque))) / 2
    run = estimate(replace(track, foot_wrenches=wrenches, foot_links=links), urdf)
    external, time = run.get(lambda state: state.external_wrench)[:, :3], truth["time"]
    for start, end in ((5.2, 5.9), (5.9, 6.7)):
        rows = (time > start) & (time < end)
        impulse = vector(truth, "push_force")[rows].sum(axis=0)
        assert np.linalg.norm(external[rows].sum(axis=0) - impulse) < 0.05 * np.linalg.norm(impulse)
    assert np.linalg.norm(external[time > 6.8], axis=1).max() < 75
    loaded = force[:, 2] > 50
    assert_allclose(run.get(lambda s: s.cop)[loaded], vector(truth, "cop", "xy")[loaded], atol=1e-5)


@pytest.mark.parametrize("estimate", [live, offline])
def test_icub_contacts(icub, estimate):
    urdf, track, log = icub
    run = estimate(track, urdf)
    loaded = np.column_stack((log["r_foot.fz"], log["l_foot.fz"])) > 0.05 * run.states[0].weight
    assert (contacts(run) == loaded).mean() >= 0.92


@pytest.mark.parametrize("estimate", [live, offline])
def test_icub_walks_on_its_imu_and_legs(icub, estimate):
    urdf, track, log = icub
    imu_link = "root_link_imu_frame"
    mount = Rotation.from_matrix(robot(urdf)[1].description.rest_pose(imu_link)[:3, :3])
    blind = replace(track, base_position=None, base_quat_xyzw=None, imu_link=imu_link)
    blind.imu_quat_xyzw = (Rotation.from_quat(track.base_quat_xyzw) * mount).as_quat()
    blind.imu_angular_velocity = vector(log, "imu.angular_velocity")
    run = estimate(blind, urdf, base="imu")
    drift = run.get(lambda state: state.body.base_position) - track.base_position
    assert np.linalg.norm(drift[-1] - drift[0]) < 0.06
    # The foot sensors read up to 18% off body weight. A step of 0.1 m/s in one sample is 100%.
    force = run.force[20:] * 100 / run.states[0].weight
    assert np.abs(force[:, 2] - 100).max() < 18 and np.abs(np.diff(force, axis=0)).max() < 15


@pytest.mark.parametrize("lag", [(), ("--lag", "0")])
def test_analyze_follows_the_icub_from_its_imu_with_no_other_option(data, tmp_path, lag):
    folder = data / "robot/icub_walking"
    command = "analyze", str(folder / "state.csv"), "--urdf", str(folder / "robot.urdf"), *lag
    travel = []
    for base in ("odometry", "imu"):
        assert main([*command, "-p", f"base:={base}", "-o", str(tmp_path / "out.csv")]) == 0
        com = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
        travel.append(com[-1] - com[0])
    assert 0.0 < np.linalg.norm(travel[1] - travel[0]) < 0.06 < np.linalg.norm(travel[0])
