"""Stepping, walking and trotting in one process: simulator, the real estimator, controller."""

import numpy as np
import pytest
from quadruped import quadruped_urdf

from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.legged.biped import GAP, STEPS, FootstepMpc, GaitPreview
from centroidal_ros.control.legged.quadruped import INTERVALS, RigidBodyMpc
from centroidal_ros.control.legged.stepping import EARLIEST, Gait
from centroidal_ros.control.legged.whole_body import FRICTION
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.simulation import STEP, LeggedSimulation, mujoco
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import PERIOD


@pytest.fixture(scope="module")
def biped():
    return Plant.load()


@pytest.fixture(scope="module")
def dog():
    """The test quadruped, with knees that bend one way and drives of a real one's strength."""
    xml = quadruped_urdf().replace('effort="9" velocity="9"', 'effort="25" velocity="30"')
    joints = xml.split("<joint ")
    for index, joint in enumerate(joints):
        low, high = (-2.7, -0.8) if '_calf" type' in joint else (-1.5, 2.5)
        joints[index] = joint.replace('lower="-9" upper="9"', f'lower="{low}" upper="{high}"')
    return Plant("<joint ".join(joints))


def walk(plant, velocity, duration, alter=lambda feedback: feedback, **options):
    trial = Trial(task="walk", noise=True, duration=duration, **options)
    return run_trial(plant, trial, "step", alter, velocity)


def shove(plant, push, controller="step", duration=3.2):
    trial = Trial(task="step", noise=True, push=push, push_time=0.1, duration=duration)
    return run_trial(plant, trial, controller)


def test_a_swing_is_smooth_and_its_rates_are_those_of_its_path():
    gait, end = Gait(((0,), (1,)), 0.05, 0.2), np.array((0.3, 0.1, 0.02, 0.2))
    gait.swings = {0: np.array((np.zeros(4), end))}
    phases, duration, targets = np.linspace(0, 1.3, 2601), 0.4, []
    for phase in phases:
        gait.phase, gait.duration = phase, duration
        targets.append(gait.target(0))
    path = np.array(targets)
    rates = np.gradient(path, phases * duration, axis=0)
    np.testing.assert_allclose(rates[:, 0], path[:, 1], atol=0.01)
    np.testing.assert_allclose(rates[1:1999, 1], path[1:1999, 2], atol=0.2)
    np.testing.assert_allclose(path[2000, :2], [end, (0, 0, -0.2, 0)], atol=1e-9)


@pytest.mark.parametrize(("contact", "landing"), [(0.0, EARLIEST), (0.8, 0.8), (1.3, 1.3)])
def test_the_contacts_end_a_swing_early_or_late(contact, landing):
    gait, ticks = Gait(((0,), (1,)), 0.05, 0.2), 0
    while not gait.advance(np.zeros((2, 4)), [gait.phase > contact, True], 0.1):
        ticks += 1
    assert ticks * PERIOD == pytest.approx(landing * gait.duration, abs=0.02)
    assert (gait.turn, gait.swings) == (1, {})


@pytest.mark.parametrize("xcom", [(0.3, 0.1), (0.0, -0.4), (-0.2, 0.5)])
def test_footsteps_go_towards_the_xcom_but_never_cross(xcom):
    half = np.array((0.15, 0.05))
    sole = half * ((1, 1), (-1, 1), (-1, -1), (1, -1))
    gait = GaitPreview(np.zeros(2), 1, np.zeros(STEPS + 1), sole, 0.0, 1.0, (0.2, 1.0), np.zeros(2))
    plan = FootstepMpc(half, 0.3).plan(np.array(xcom), gait)
    widths = np.diff(plan.footholds[:, 1], prepend=0) * (1, -1, 1)
    assert widths.min() > 2 * half[1] + GAP - 1e-4
    assert (np.abs(plan.zmp) <= half).all()
    assert np.sign(plan.footholds[0, 0].round(3)) == np.sign(xcom[0])


def test_the_rigid_body_is_carried_at_rest_and_braked_within_friction():
    feet = [(x, y, -1.0) for x in (0.6, -0.6) for y in (0.4, -0.4)]
    levers, stands = np.tile(feet, (len(INTERVALS), 1, 1)), np.ones((len(INTERVALS), 4), bool)
    mpc, rest = RigidBodyMpc(), np.zeros(6)
    wrench = mpc.plan(rest, rest, 0.2 * np.eye(3), levers, stands)
    np.testing.assert_allclose(wrench, (0, 0, 1, 0, 0, 0), atol=1e-6)
    wrench = mpc.plan(rest, np.array((3.0, 0, 0, 0, 0, 0)), 0.2 * np.eye(3), levers, stands)
    assert -FRICTION * wrench[2] <= wrench[0] < -0.5


def test_rough_ground_has_steps_wherever_the_robot_goes(biped):
    simulation = LeggedSimulation(biped, Trial(terrain="rough"))
    simulation.data.qpos[:2] = 30.0, -20.0
    simulation.step(biped.hold)
    down, hit = np.array((0.0, 0.0, -1.0)), np.zeros(1, np.int32)
    depths = [
        mujoco.mj_ray(simulation.model, simulation.data, [x, -19.5, 1], down, None, 1, -1, hit)
        for x in np.arange(28.7, 31.3, 0.2)
    ]
    assert set(np.round(depths, 6)) == {1.0, 1.0 - STEP}


def test_the_biped_steps_only_when_it_has_to(biped):
    small, large = shove(biped, (7.0, 0.0), duration=1.0), shove(biped, (25.2, 0.0))
    assert small.steps == 0 and small.foot_travel < 0.005
    assert not large.fell and large.steps >= 2 and large.foot_gap > 0, large


def test_the_biped_walks_and_turns(biped):
    outcome = walk(biped, (0.4, 0.0, 0.3), 4.0)
    assert not outcome.fell and outcome.foot_gap > 0, outcome
    assert (*outcome.velocity, outcome.yaw_rate) == pytest.approx((0.4, 0, 0.3), abs=0.04)


def test_the_biped_turns_past_half_a_circle(biped):
    outcome = walk(biped, (0.0, 0.0, 0.75), 5.0)
    assert not outcome.fell and outcome.yaw_rate == pytest.approx(0.75, rel=0.05), outcome


def test_the_biped_stops_when_the_command_does(biped):
    def stop(simulation, supervisor):
        supervisor.velocity *= simulation.time_ns < 1e9

    trial = Trial(task="step", duration=4.0)
    outcome = run_trial(biped, trial, "step", velocity=(0.3, 0.0, 0.0), watch=stop)
    assert not outcome.fell and outcome.foot_travel > 0.15, outcome


def test_a_quadruped_stands_a_push_without_a_step(dog):
    outcome = shove(dog, (0.0, 4.0), "mpc", duration=1.5)
    assert not outcome.fell and outcome.steps == 0, outcome


def test_a_quadruped_trots_over_rough_ground_on_its_imu_and_takes_a_push(dog):
    outcome = walk(dog, (0.5, 0, 0), 4.0, base="imu", terrain="rough", push=(0, 6), push_time=1.5)
    assert not outcome.fell and outcome.steps > 25, outcome
    assert outcome.velocity[0] == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize(
    ("robot", "topic", "wrong"),
    [
        ("biped", "com", lambda com: com + np.array((0.0, 0.15, 0.0))),
        ("biped", "momentum", lambda momentum: momentum * (-1, -1, 1, 1, 1, 1)),
        ("biped", "contacts", lambda contacts: [False] * 2),
        ("dog", "momentum", lambda momentum: momentum * (1, 1, 1, -1, -1, -1)),
        ("dog", "com", lambda com: com + np.array((0.0, 0.0, 0.15))),
    ],
)
def test_a_wrong_topic_brings_it_down(request, robot, topic, wrong):
    def corrupt(feedback):
        return feedback._replace(**{topic: wrong(getattr(feedback, topic))})

    assert walk(request.getfixturevalue(robot), (0.3, 0, 0), 3.0, corrupt).fell


@pytest.mark.parametrize("push", [(25.0, 0.0), (-25.0, 0.0)])
def test_the_g1_comes_to_rest_by_stepping(data, push):
    outcome = shove(Plant.load(data / "robot/g1_simulated/robot.urdf"), push)
    assert not outcome.fell and outcome.foot_gap > 0, outcome


def test_the_go2_trots_over_rough_ground_on_its_imu(data):
    go2 = Plant.load(data / "urdf/go2_description.urdf")
    outcome = walk(go2, (0.6, 0, 0), 4.0, base="imu", terrain="rough", push=(0, 8), push_time=1.5)
    assert not outcome.fell, outcome
    assert outcome.velocity[0] == pytest.approx(0.6, rel=0.15)
