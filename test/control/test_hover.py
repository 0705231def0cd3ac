"""The drone's flight controller, on the estimator's values in one process."""

import functools

import numpy as np
import pytest

from centroidal_ros.control.closed_loop import fly
from centroidal_ros.control.flight import airframe
from centroidal_ros.control.flight.controller import FlightController, allocate, arm_momentum
from centroidal_ros.control.flight.simulation import START_HEIGHT, FlightSimulation, mujoco
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import Command
from centroidal_ros.robot.model.library import pin

TRIAL = Trial(duration=4.0, noise=True, delay=0.02, seed=7)


@functools.cache
def hover(rigid):
    return fly(TRIAL, FlightController(rigid)).outcome()


def test_the_arm_moves_the_drone_under_a_third_as_far_as_when_it_is_ignored():
    centroidal, rigid = hover(False), hover(True)
    assert not centroidal.fell
    assert rigid.base_excursion > 0.02
    assert centroidal.base_excursion < rigid.base_excursion / 3
    assert centroidal.arm_travel == pytest.approx(rigid.arm_travel, rel=0.05)


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda f: f._replace(com=np.add(f.com, (0.02, 0, 0))), id="com"),
        pytest.param(lambda f: f._replace(momentum=5 * f.momentum), id="momentum"),
        pytest.param(lambda f: f._replace(mass=0.9 * f.mass), id="mass"),
        pytest.param(lambda f: f._replace(inertia=5 * f.inertia), id="inertia"),
    ],
)
def test_it_fails_on_a_corrupt_topic(corrupt):
    outcome = fly(TRIAL, FlightController(), corrupt).outcome()
    assert outcome.base_excursion > hover(True).base_excursion / 3


def test_the_momentum_topic_cancels_more_than_the_com_alone_does():
    def as_if_locked(feedback):
        to_world = pin.XYZQUATToSE3(feedback.base_pose).rotation
        return feedback._replace(momentum=feedback.momentum - arm_momentum(feedback, to_world))

    outcome = fly(TRIAL, FlightController(), as_if_locked).outcome()
    assert outcome.base_excursion > 1.5 * hover(False).base_excursion


def test_the_estimates_are_the_simulators_own():
    seen = []
    fly(Trial(duration=1.005), FlightController(), lambda f: seen.append(f) or f)
    simulation = fly(Trial(duration=1.0), FlightController())  # up to the last feedback
    model, truth, last = simulation.model, simulation.data, seen[-1]
    mujoco.mj_subtreeVel(model, truth)
    mass = model.body_mass.sum()
    np.testing.assert_allclose(last.com, truth.subtree_com[1], atol=1e-9)
    momentum = np.append(mass * truth.subtree_linvel[1], truth.subtree_angmom[1])
    np.testing.assert_allclose(last.momentum, momentum, atol=1e-9)
    assert np.abs(momentum).min() > 1e-3

    per_velocity = np.zeros((3, model.nv))
    mujoco.mj_angmomMat(model, truth, per_velocity, 1)
    to_world = truth.xmat[1].reshape(3, 3)
    np.testing.assert_allclose(last.inertia @ to_world, per_velocity[:, 3:6], atol=1e-9)

    forces = np.outer(truth.act, to_world[:, 2])
    torques = np.cross(truth.site_xpos - last.com, forces) + np.c_[list(airframe.DRAG)] * forces
    np.testing.assert_allclose(last.wrench[:3], forces.sum(axis=0), atol=0.2)
    torque = torques.sum(axis=0)
    assert np.linalg.norm(last.wrench[3:] - torque) < 0.25 * np.linalg.norm(torque)


def test_it_flies_at_the_commanded_velocity_in_its_heading():
    controller = FlightController()
    controller.velocity = np.array((1.0, -0.5, 0.3, 0.6))
    base, _ = fly(TRIAL, controller).sense(0, exact=True)
    to_world = pin.Quaternion(base.quat_xyzw).matrix()
    yaw = np.arctan2(to_world[1, 0], to_world[0, 0])
    velocity, spin = base.twist.reshape(2, 3) @ to_world.T
    in_heading = velocity @ pin.exp3(np.array((0.0, 0.0, yaw)))
    assert yaw > 2.0
    np.testing.assert_allclose([*in_heading, spin[2]], controller.velocity, atol=0.2)


def test_a_wild_command_and_its_reversal_do_not_bring_it_down():
    controller, calls = FlightController(), iter(range(10**6))

    def steer(feedback):
        controller.velocity = np.full(4, 1e9 if next(calls) < 300 else -1e9)
        return feedback

    outcome = fly(TRIAL, controller, steer).outcome()
    assert not outcome.fell
    assert outcome.max_tilt < 0.55


def test_yaw_gives_way_at_the_rotors_limits():
    levers = FlightController().rotors - (0.03, -0.01, -0.05)

    def wrench(thrusts):
        torque = np.cross(levers, np.outer(thrusts, (0, 0, 1))).sum(axis=0)
        return [thrusts.sum(), *torque[:2], thrusts @ airframe.DRAG]

    mild, harsh = (allocate(levers, 18.0, np.array((0.3, -0.2, yaw))) for yaw in (0.05, 5.0))
    assert wrench(mild) == pytest.approx([18.0, 0.3, -0.2, 0.05])
    assert wrench(harsh)[:3] == pytest.approx([18.0, 0.3, -0.2])
    assert harsh.min() == pytest.approx(0.0)
    assert wrench(harsh)[3] > 0.2


def test_the_actuators_stop_at_their_limits():
    simulation = FlightSimulation(Trial())
    for _ in range(30):
        simulation.step(Command(np.array((1e3, -1e3, 1e3, -1e3, 1e3, -1e3, 1e3))))
    np.testing.assert_allclose(simulation.data.actuator_force[:4], (10, 0, 10, 0), atol=0.01)
    np.testing.assert_allclose(simulation.data.qfrc_actuator[6:], (2, -2, 1))


def test_without_thrust_it_falls_freely_to_the_ground():
    simulation = FlightSimulation(Trial(duration=2.0))
    while not simulation.finished:
        simulation.step(Command(np.zeros(7)))
    outcome = simulation.outcome()
    assert (outcome.fell, outcome.reason) == (True, "it hit the ground")
    fall_time = np.sqrt(2 * (START_HEIGHT - 0.45) / 9.81) + airframe.ROTOR_LAG
    assert outcome.time == pytest.approx(fall_time, abs=0.01)
