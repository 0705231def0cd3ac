"""The QP and the MPC on their own."""

import mujoco
import numpy as np
import pytest

from centroidal_ros.control.legged.balance import PendulumMpc
from centroidal_ros.control.legged.whole_body import FRICTION, Goal, WholeBodyQp
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.simulation import build_model
from centroidal_ros.core.pendulum import pendulum_transition
from centroidal_ros.core.support import margin
from centroidal_ros.robot.model.library import pin

EVERYWHERE = [(-9, -9), (9, -9), (9, 9), (-9, 9)]


@pytest.fixture(params=["biped", "g1"])
def plant(request):
    if request.param == "biped":
        return Plant.load()
    return Plant.load(request.getfixturevalue("data") / "robot/g1_simulated/robot.urdf")


def solve(plant, q, v, wrench, support=EVERYWHERE):
    data = plant.model.createData()
    momentum_matrix = pin.ccrba(plant.model, data, q, v).copy()
    error = pin.difference(plant.model, plant.standing, q)
    body = WholeBodyQp(plant)
    body.update(q, v, data.com[0].copy(), momentum_matrix)
    return body.solve(Goal(wrench, error, support=support))


def forward_dynamics(plant, q, v, plan, with_contacts):
    """MuJoCo's acceleration in Pinocchio's convention, with its own contacts or the plan's."""
    model = build_model(plant)
    data, turn = mujoco.MjData(model), pin.Quaternion(q[3:7]).matrix()
    data.qpos = [*q[:3], q[6], *q[3:6], *q[7:]]
    data.qvel = [*turn @ v[:3], *v[3:]]
    data.qfrc_applied[6:] = plan.torque
    if with_contacts:
        data.qpos[2] -= 1e-9
        model.geom_solimp[:, :2] = 0.9999  # as near to rigid as MuJoCo goes
    else:
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        mujoco.mj_forward(model, data)
        for point, force, body in zip(
            plan.corners, plan.forces, model.geom_bodyid[1:], strict=True
        ):
            mujoco.mj_applyFT(model, data, force, np.zeros(3), point, body, data.qfrc_applied)
    mujoco.mj_forward(model, data)
    return np.concatenate((turn.T @ data.qacc[:3] - np.cross(v[3:6], v[:3]), data.qacc[3:]))


def test_torques_give_the_planned_accelerations_in_mujoco_and_keep_the_limits(plant):
    random, saturated = np.random.default_rng(0), 0
    for _ in range(20):
        q = pin.integrate(plant.model, plant.standing, random.normal(0, 0.05, plant.model.nv))
        v = random.normal(0, 0.3, plant.model.nv)
        plan = solve(plant, q, v, plant.weight * random.normal((0, 0, 1, 0, 0, 0), 0.2))
        actual = forward_dynamics(plant, q, v, plan, with_contacts=False)
        np.testing.assert_allclose(actual, plan.acceleration, atol=1e-7)
        load = np.abs(plan.torque / plant.effort).max()
        assert load < 1.001
        assert (np.hypot(*plan.forces[:, :2].T) <= FRICTION * plan.forces[:, 2]).all()
        saturated += load > 0.999
    assert saturated


def test_mujocos_own_contacts_give_the_planned_accelerations_too(plant):
    wrench = plant.weight * np.array((0.05, -0.06, 1.1, -0.02, -0.01, 0.005))
    q, v = plant.standing, np.zeros(plant.model.nv)
    plan = solve(plant, q, v, wrench)
    actual = forward_dynamics(plant, q, v, plan, with_contacts=True)
    assert np.linalg.norm(actual - plan.acceleration) < 0.02 * np.linalg.norm(plan.acceleration)
    achieved = plan.forces.sum(0), np.cross(plan.corners - plant.com, plan.forces).sum(0)
    np.testing.assert_allclose(np.ravel(achieved), wrench, atol=0.003 * plant.weight)


def test_a_foot_outside_the_support_gets_no_load(plant):
    left = [(-9, 0), (9, 0), (9, 9), (-9, 9)]
    wrench = np.array((0, 0, plant.weight, 0, 0, 0))
    plan = solve(plant, plant.standing, np.zeros(plant.model.nv), wrench, left)
    assert len(plan.corners) == 4
    assert (plan.corners[:, 1] > 0).all()


@pytest.mark.parametrize("xcom", [(0.03, 0.0), (-0.11, 0.0), (0.05, 0.17)])
def test_the_mpc_stops_its_pendulum_with_the_zmp_inside_even_if_the_xcom_is_not(xcom):
    support = [(-0.1, -0.15), (0.1, -0.12), (0.1, 0.15), (-0.1, 0.12)]
    mpc = PendulumMpc(0.7, np.array(support), np.array(EVERYWHERE))
    state, step = np.zeros((4, 2)), 0.04
    state[1] = xcom
    for _ in range(400):
        zmp, offset = mpc.plan(state, np.array(support))
        assert margin(support, zmp) > 0
        pivot = np.array((zmp + offset, (0, 0)))
        state[:2] = pivot + pendulum_transition(1.0, step) @ (state[:2] - pivot)
        state[2:] += step * np.array((state[3] + step / 2 * offset, offset))
    assert np.abs(state).max() < 1e-3


@pytest.mark.parametrize("support", [[(0.0, 0.0)], [(0.1, -0.1), (0.1, 0.1)]])
def test_the_mpc_takes_a_point_or_an_edge_as_support(support):
    mpc = PendulumMpc(0.7, np.array(support), np.array(EVERYWHERE))
    zmp, _ = mpc.plan(np.full((4, 2), 0.02), np.array(support))
    assert margin(support, zmp) > -1e-4
