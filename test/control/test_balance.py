"""The closed loop in one process: simulator, the real estimator, controller."""

import numpy as np
import pytest
from robot_urdfs import DRONE

from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.legged.balance import zmp_reach
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.simulation import LeggedSimulation
from centroidal_ros.control.trial import Trial
from centroidal_ros.errors import SettingsError

FORWARDS, BACKWARDS, LEFT, RIGHT = (1, 0), (-1, 0), (0, 1), (0, -1)


@pytest.fixture(scope="module")
def biped():
    return Plant.load()


@pytest.fixture(scope="module")
def g1(data):
    return Plant.load(data / "robot/g1_simulated/robot.urdf")


def pushed(plant, direction, share, **options):
    impulse = share * plant.capturable_impulse(direction) * np.array(direction)
    return Trial(push=tuple(impulse), push_time=0.2, duration=3.3, **options)


def test_the_capturable_impulse_of_the_g1_follows_from_its_urdf(g1):
    """Its soles reach from -0.05 to 0.12 m, and out to 0.1185 + 0.0275 m halfway along."""
    momentum = 33.341 * np.sqrt(9.81 / g1.height)
    assert g1.capturable_impulse(FORWARDS) == pytest.approx(0.085 * momentum, rel=1e-3)
    assert g1.capturable_impulse((0, -5)) == pytest.approx(0.146 * momentum, rel=1e-3)


def test_a_push_gives_its_impulse_at_the_heaviest_link(biped):
    simulation = LeggedSimulation(biped, Trial(push=(3.0, -4.0), push_time=0.01, duration=0.15))
    simulation.model.opt.gravity[2] = 0.0
    simulation.data.qpos[2] += 1.0
    while not simulation.finished:
        simulation.step(biped.hold._replace(effort=0 * biped.rest))
    assert simulation.com_speed * biped.mass == pytest.approx(5.0, rel=0.01)
    assert simulation.model.body_mass.argmax() == biped.heaviest[0]
    assert simulation.data.subtree_angmom[1][1] > 0.3  # it is above the CoM


def test_the_sensors_have_the_stated_noise(biped):
    simulation = LeggedSimulation(biped, Trial(noise=True))
    bases, joints = zip(*(simulation.sense(0) for _ in range(1000)), strict=True)
    readings = [[*b.position, *2 * b.quat_xyzw[:3], *b.twist] for b in bases]
    expected = np.repeat((1e-3, 1e-3, 0.01, 0.003), 3)
    np.testing.assert_allclose(np.std(readings, axis=0), expected, rtol=0.1)
    readings = [(each.position, each.velocity) for each in joints]
    np.testing.assert_allclose(np.std(readings, axis=0).mean(axis=1), (1e-4, 0.02), rtol=0.05)


def test_a_node_with_another_robot_gets_the_hold(biped):
    def renamed(feedback):
        return feedback._replace(joint_names=[f"{name}_2" for name in feedback.joint_names])

    assert run_trial(biped, Trial(duration=0.1), alter=renamed).hold_time == 0.1


def test_a_delayed_torque_arrives_that_much_later(biped):
    simulation = LeggedSimulation(biped, Trial(delay=0.005))
    kick = biped.hold._replace(effort=biped.effort, hold_at=None)
    simulation.step(kick)
    assert np.abs(simulation.data.qvel).max() < 0.1
    simulation.step(kick)
    assert np.abs(simulation.data.qvel).max() > 1.0


@pytest.mark.parametrize("direction", [FORWARDS, BACKWARDS, LEFT, RIGHT])
@pytest.mark.parametrize(("share", "options"), [(1.0, {}), (0.7, {"noise": True, "delay": 0.005})])
def test_the_g1_survives(g1, direction, share, options):
    outcome = run_trial(g1, pushed(g1, direction, share, **options))
    assert not outcome.fell, outcome


def test_the_g1_stands_for_20_s(g1):
    outcome = run_trial(g1, Trial(duration=20.0, noise=True, delay=0.005))
    assert (outcome.fell, outcome.time, outcome.hold_time) == (False, 20.0, 0.0)


@pytest.mark.parametrize(
    "urdf",
    [
        "urdf/h1.urdf",
        "urdf/x2_ultra.urdf",
        "urdf/g1_29dof_rev_1_0_with_inspire_hand_DFQ.urdf",
        "robot/icub_walking/robot.urdf",
        "clips/beyondmimic/pi_plus_20dof.urdf",
    ],
)
@pytest.mark.parametrize("direction", [(0.6, 0.8), (-0.6, -0.8)])
def test_other_humanoids_need_no_tuning(data, urdf, direction):
    """Forwards and sideways, the H1's ankles take the ZMP only 53% of the way to the edge."""
    share = 0.55 if "h1" in urdf and direction[0] > 0 else 0.7
    plant = Plant.load(data / urdf)
    outcome = run_trial(plant, pushed(plant, direction, share, noise=True, delay=0.005))
    assert not outcome.fell, outcome


def test_weak_ankles_shorten_the_reach_and_the_mpc_makes_up_for_it(data):
    """The H1's ankles give 40 N m each, 0.19 m behind its toes and 0.09 m ahead of its heels."""
    h1 = Plant.load(data / "urdf/h1.urdf")
    ahead = zmp_reach(h1)[:, 0] - h1.standing_data.oMf[h1.foot_frames[0]].translation[0]
    assert (ahead.min(), ahead.max()) == pytest.approx((-0.09, 2 * 40 / h1.weight), abs=0.002)
    outcome = run_trial(h1, pushed(h1, FORWARDS, 0.75))
    assert not outcome.fell and outcome.com_excursion < 0.14, outcome


def test_a_robot_without_feet_is_refused():
    with pytest.raises(SettingsError, match=r"flat soles, or four point feet.*none"):
        Plant(DRONE)


@pytest.fixture(scope="module")
def recovery(biped):
    """The MPC's, from 90% of the capturable impulse."""
    return run_trial(biped, pushed(biped, FORWARDS, 0.9))


def test_the_hold_stands_a_small_push_but_not_what_the_mpc_does(biped, recovery):
    assert not run_trial(biped, pushed(biped, FORWARDS, 0.3), "hold").fell
    assert run_trial(biped, pushed(biped, FORWARDS, 0.9), "hold").fell
    assert not recovery.fell


def test_a_robot_that_is_still_recovering_has_not_survived(biped):
    outcome = run_trial(biped, Trial(push=(8.0, 0.0), push_time=0.0, duration=0.4))
    assert outcome.fell
    assert "not" in outcome.reason


@pytest.mark.parametrize("error", [(0.15, 0, 0), (-0.15, 0, 0), (0, 0.15, 0)])
def test_a_com_that_is_wrong_by_15_cm_makes_it_fall(biped, error):
    def shifted(feedback):
        return feedback._replace(com=feedback.com + error)

    assert run_trial(biped, Trial(duration=4.0), alter=shifted).reason == "it is down"


def test_a_wrong_wrench_makes_it_worse(biped, recovery):
    def mirrored(feedback):
        wrench = feedback.wrench
        return feedback._replace(wrench=None if wrench is None else wrench * (-1, -1, 1, -1, -1, 1))

    def withheld(feedback):
        return feedback._replace(wrench=None)

    trial = pushed(biped, FORWARDS, 0.9)
    assert recovery.com_excursion < run_trial(biped, trial, alter=withheld).com_excursion
    assert run_trial(biped, trial, alter=mirrored).com_excursion > 1.2 * recovery.com_excursion
