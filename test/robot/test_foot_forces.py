"""Each foot's force and the push, from whatever the robot has. Forces are in body weights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from quadruped import FEET, simulated
from robot_data import (
    SWING,
    WEIGHT,
    live,
    offline,
    recording,
    rms,
    robot,
    select_rows,
    table,
    vector,
)

from centroidal_ros.contacts.distribution import distribute_wrench
from centroidal_ros.core.trajectory import instants
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

ROWS = slice(1000)


def foot_forces(found):
    """(N, F, 3) and which feet touch (N, F), at every fifth instant."""
    states = found.states if found.states[0].com.ndim == 1 else list(instants(found.states[0]))
    forces = [distribute_wrench(state).wrenches[:, :3] for state in states[::5]]
    return np.array(forces), np.array([state.support.touching for state in states[::5]])


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("left_out", [{"joint_effort": None}, {"foot_wrenches": {}}])
def test_raw_counts_or_efforts_give_each_foots_load_and_contact(estimate, left_out):
    trial = simulated("trot")
    found = estimate(select_rows(replace(trial.track, **left_out), ROWS), trial.urdf, base="imu")
    (forces, touching), truth = foot_forces(found), trial.foot_forces[ROWS][::5]
    errors = (forces - truth)[100:, :, 2] / trial.weight
    # Live, the force is a few ms late, which is most of the error in this robot's hard landings.
    assert rms(errors) < (0.13 if estimate is live else 0.08) and np.median(np.abs(errors)) < 0.02
    assert (touching == (truth[..., 2] > 0.05 * trial.weight))[100:].mean() > 0.95
    if "joint_effort" in left_out:  # a scalar is never a wrench
        assert all(state.measured is None for state in found.states)
        added_up = np.isclose(forces[100:].sum(axis=1)[:, 2], found.force[500::5, 2], rtol=0.05)
        assert added_up.mean() > 0.9  # the rest are outside the friction cones
    else:
        assert rms(found.get(lambda s: s.external_wrench)[500:, :3]) < 0.04 * trial.weight


def test_six_axis_sensors_give_their_own_feet():
    wrenches = np.zeros((2, len(SWING.stamps_ns), 6))
    wrenches[..., 1], wrenches[..., 2] = [[20.0], [-20.0]], [[0.7 * WEIGHT], [0.3 * WEIGHT]]
    track = replace(
        SWING, foot_wrenches=dict(zip(("left_foot", "right_foot"), wrenches, strict=True))
    )
    assert_allclose(foot_forces(live(track))[0][-1], wrenches[:, -1, :3], atol=0.01)


@pytest.mark.parametrize("estimate", [live, offline])
def test_efforts_find_a_push_on_the_imu_alone(estimate):
    trial = simulated("stand", duration=1.6, push=0.2)
    found = estimate(replace(trial.track, foot_wrenches={}), trial.urdf, base="imu")
    impulse = found.get(lambda s: s.external_wrench)[450:700, :3].sum(axis=0) * 0.002
    assert_allclose(impulse / trial.weight, (0, 0.04, 0), atol=0.005)


@pytest.mark.parametrize("scale", [-1.0, 0.4, 0.0, np.nan])
def test_efforts_that_do_not_bear_the_weight_are_not_used(scale):
    trial = simulated("stand", duration=1.6, push=0.2)
    track = replace(trial.track, foot_wrenches={}, joint_effort=scale * trial.track.joint_effort)
    found = live(select_rows(track, slice(550)), trial.urdf, base="imu")
    assert all(state.measured is None for state in found.states)
    assert found.states[-1].support.touching.all()
    assert not abs(scale) > 0 or "not used" in found.health.figures["joint efforts"]


def test_a_robot_that_lies_with_unloaded_feet_stays_where_it_is():
    trial = simulated("stand", duration=1.6, push=0.2)
    track = replace(select_rows(trial.track, np.tile(np.arange(400), 5)), joint_effort=None)
    track.stamps_ns = np.arange(2000) * 2_000_000
    for foot in FEET:
        track.foot_wrenches[foot][200:, 2] = 0.0
    found = live(track, trial.urdf, base="imu")
    assert np.abs(found.com[-1] - found.com[0]).max() < 0.03
    assert (
        np.abs(found.com_velocity[-1]).max() < 0.01 and not found.states[-1].support.touching.any()
    )


def g1_efforts(urdf, track, truth):
    """By inverse dynamics, with each foot's share of the true contact wrench. 0.3 N m of noise."""
    model = RobotModel(urdf, robot(urdf)[0])
    tree, data = model.pinocchio, model.scratch
    order = [track.joint_names.index(name) for name in model.joint_names]
    pose = np.hstack((track.base_position, track.base_quat_xyzw))
    q = model.configuration(pose, track.joint_position[:, order])
    v = model.velocity(track.base_twist, track.joint_velocity[:, order])
    efforts, a = np.zeros_like(track.joint_position), np.gradient(v, 0.002, axis=0)
    loads = np.column_stack([truth[f"{foot.link}.normal_force"] for foot in model.feet])
    force, moment, com = (
        vector(truth, name) for name in ("contact_force", "contact_moment", "com")
    )
    for row in range(len(q)):
        needed = pin.rnea(tree, data, q[row], v[row], a[row]).copy()
        wrench = np.concatenate((force[row], moment[row] + np.cross(com[row], force[row])))
        for foot, load in zip(model.feet, loads[row] / loads[row].sum(), strict=True):
            jacobian = pin.computeFrameJacobian(
                tree, data, q[row], model.frames[foot.link], pin.WORLD
            )
            needed -= load * wrench @ jacobian
        efforts[row, order] = (needed @ model.velocity_map)[6:]
    return efforts + np.random.default_rng(0).normal(0, 0.3, efforts.shape)


@pytest.mark.parametrize("estimate", [live, offline])
def test_the_g1s_pushes_are_found_from_its_efforts(data, estimate):
    folder, rows = data / "robot/g1_simulated", slice(2000, 3400)
    urdf, track = recording(folder)
    truth = {name: column[rows] for name, column in table(folder / "truth.csv").items()}
    track = select_rows(track, rows)
    found = estimate(replace(track, joint_effort=g1_efforts(urdf, track, truth)), urdf)
    push, true = found.get(lambda state: state.external_wrench)[:, :3], vector(truth, "push_force")
    starts = np.flatnonzero(np.diff(true.any(axis=1).astype(int)) > 0)
    assert len(starts) == 2
    for span in (slice(start - 25, start + 125) for start in starts):
        error = np.linalg.norm((push - true)[span].sum(axis=0)) / np.linalg.norm(true[span].sum(0))
        assert error < 0.1
