from dataclasses import replace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import BIPED, MS, feed, live, offline, robot, select_rows
from robot_urdfs import in_mujoco, joint, link, random_urdf, urdf
from scipy.spatial.transform import Rotation

from centroidal_ros.core.samples import BaseSample, JointSample, RobotTrack
from centroidal_ros.demo.biped import biped_track
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.model.kinematics import sole_series


def mujoco_samples(model, data, stamp_ns, link_name):
    """Odometry of a link, and the joints."""
    body, twist = data.body(link_name), np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body.id, twist, 1)
    names = tuple(model.joint(index).name for index in range(1, model.njnt))
    return [
        BaseSample(
            stamp_ns, body.xpos.copy(), np.roll(body.xquat, -1), np.roll(twist, 3), link_name
        ),
        JointSample(stamp_ns, names, data.qpos[7:].copy(), data.qvel[6:].copy()),
    ]


def mujoco_inertia_and_spin(model, data):
    inertia, spin, twist = np.zeros((3, 3)), np.zeros(3), np.zeros(6)
    for index in range(1, model.nbody):
        axes, arm = data.ximat[index].reshape(3, 3), data.xipos[index] - data.subtree_com[1]
        own = axes * model.body_inertia[index] @ axes.T
        inertia += own + model.body_mass[index] * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, index, twist, 0)
        spin += own @ twist[:3]
    return inertia, spin


def check_against_mujoco(urdf_xml, seed):
    settings, ours, health = robot(urdf_xml)
    model, data = in_mujoco(urdf_xml, ours.root_link)
    estimator, random = RobotPipeline(settings, ours, health), np.random.default_rng(seed)
    states, expected = [], []
    for second in range(8):
        data.qpos, data.qvel = random.normal(size=model.nq), random.normal(size=model.nv)
        data.qpos[3:7] /= np.linalg.norm(data.qpos[3:7])
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        link_name = str(random.choice(ours.link_names)) if second else ours.root_link
        states += feed(estimator, mujoco_samples(model, data, second * 1000 * MS, link_name))
        whole = data.subtree_com[1], data.subtree_linvel[1], data.subtree_angmom[1]
        expected.append([np.copy(each) for each in (*whole, *mujoco_inertia_and_spin(model, data))])
    # Read only now: what is worked out on first use must outlive later updates.
    for state, truths in zip(states, expected, strict=True):
        body = state.body
        got = state.com, state.com_velocity, state.angular_momentum, state.inertia
        for value, truth in zip((*got, body.spin_momentum), truths, strict=True):
            assert_allclose(value, truth, rtol=0, atol=1e-9)
        momentum = body.momentum_matrix @ np.concatenate((body.base_twist, body.joint_velocity))
        assert_allclose(momentum, [*state.mass * truths[1], *truths[2]], rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_random_trees_agree_with_mujoco(seed):
    check_against_mujoco(random_urdf(seed), seed)


@pytest.mark.parametrize("path", ["robot/g1_simulated/robot.urdf", "urdf/h1.urdf"])
def test_public_robots_agree_with_mujoco(data, path):
    check_against_mujoco((data / path).read_text(), 0)


def test_the_demo_biped_agrees_with_mujoco():
    check_against_mujoco(BIPED, 0)


def test_free_fall_needs_no_wrench_however_the_limbs_move():
    model, data = in_mujoco(BIPED, "pelvis")
    model.opt.timestep, model.opt.integrator = 1e-4, mujoco.mjtIntegrator.mjINT_RK4
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data.qpos[2], data.qvel = 3.0, np.random.default_rng(0).normal(size=model.nv)
    samples = []
    for step in range(200):
        mujoco.mj_forward(model, data)
        samples += mujoco_samples(model, data, step * MS, "pelvis")
        mujoco.mj_step(model, data, nstep=10)  # MuJoCo 3 drifts too much in one step of 1 ms
    run = live(samples)
    assert np.ptp(run.angular_momentum, axis=0).max() < 1e-9
    assert np.abs([run.force[5:], run.torque[5:]]).max() < 1e-6
    assert np.isnan(run.zmp).all() and not run.get(lambda state: state.support.touching).any()
    assert not run.health.warnings


@pytest.mark.parametrize("estimate", [live, offline])
def test_a_whirling_mass_needs_the_centripetal_force(estimate):
    parts = link("post"), link("bob", 2.0, com=(0.5, 0, 0))
    whirl = urdf(*parts, joint("j", "continuous", "post", "bob", (0, 0, 1), (0, 0, 1)))
    stamps_ns = np.arange(2000) * MS
    angle = 3.0 * stamps_ns[:, None] / 1e9
    wrapped = (angle + np.pi) % (2 * np.pi) - np.pi
    run = estimate(RobotTrack(stamps_ns, ("j",), wrapped), whirl, base="fixed")
    inward = -np.hstack((np.cos(angle), np.sin(angle)))
    assert_allclose(run.force[20:-5, :2], 2.0 * 0.5 * 9.0 * inward[20:-5], atol=0.02)
    assert_allclose(run.force[20:, 2], 2.0 * 9.81)
    assert_allclose(run.angular_momentum[20:, 2], 0.025 * 3.0, rtol=1e-4)
    assert_allclose(run.zmp[20:-5], -inward[20:-5] * (0.5 + 4.5 / 9.81), atol=2e-3)


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("seed", range(3))
def test_moving_and_turning_the_world_moves_and_turns_the_state(estimate, seed):
    random = np.random.default_rng(seed)
    turn, shift = Rotation.from_euler("z", random.uniform(-3, 3)), random.uniform(-50, 50, 3)
    track = select_rows(biped_track(), slice(1100, 1400))
    moved = replace(
        track,
        base_position=turn.apply(track.base_position) + shift,
        base_quat_xyzw=(turn * Rotation.from_quat(track.base_quat_xyzw)).as_quat(),
    )
    here = estimate(track, wrench_cutoff=20)
    there = estimate(moved, wrench_cutoff=20, ground_height=shift[2])
    assert_allclose(there.com, turn.apply(here.com) + shift, atol=1e-9)
    for name in ("com_velocity", "angular_momentum", "force", "torque"):
        assert_allclose(getattr(there, name), turn.apply(getattr(here, name)), atol=1e-9)
    margins = [run.get(lambda state: state.margins) for run in (here, there)]
    assert_allclose(*margins, atol=1e-6)  # corners all but in line may be left out of a hull
    assert np.isfinite(margins[0][20:]).all()


def test_the_demo_motion_could_be_real():
    _, model, _ = robot()
    track = biped_track()
    run = offline(track)
    (state,) = run.states
    loaded = run.force[:, 2] > 0.3 * state.weight
    # The script has a kink at take-off and at touch-down.
    assert (state.margins[loaded, 1] < 0.0).sum() <= 2
    assert run.force[:, 2].min() > -0.02 * state.weight
    assert (np.hypot(*run.force[loaded, :2].T) < 0.7 * run.force[loaded, 2]).all()
    assert np.abs(run.torque[run.force[:, 2] < 0.01 * state.weight]).max() < 0.5
    soles, velocities = np.split(sole_series(model, state.body.q, state.body.v), 2, axis=-1)
    assert soles[..., 2].min() > -1e-6
    assert np.abs(velocities[soles[..., 2] < 1e-6]).max() < 0.03
    assert set(state.support.touching.sum(axis=1)) == {0, 1, 2}
    assert (model.lower_limits <= track.joint_position).all()
    assert (track.joint_position <= model.upper_limits).all()
    assert (np.abs(track.joint_velocity) < model.velocity_limits).all()
    assert_allclose(track.joint_position[0], track.joint_position[-1], atol=1e-4)
