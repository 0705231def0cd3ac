"""The reduced-order models, against numerical integration."""

import numpy as np
import pytest
from made_states import support_of
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from centroidal_ros.core.pendulum import (
    capture_step,
    leg_stiffness,
    pendulum_transition,
    predicted_com_path,
    rigid_body_state,
)
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.core.trajectory import stack

MASS, GRAVITY = 70.0, np.array((0.0, 0.0, -9.81))
SOLE = np.array([((-0.1, -0.1, 0), (0.1, -0.1, 0), (0.1, 0.1, 0), (-0.1, 0.1, 0))])


def state_of(velocity, force, com=(0.0, 0.0, 0.9), stamp_ns=0, belt=(0.0, 0.0), touching=True):
    com, velocity, force = (np.array(each, float) for each in (com, velocity, force))
    ground = Ground(velocity=belt)
    state = CentroidalState(
        MASS, com, velocity, np.eye(3), 0 * com, force, 0 * com, None, stamp_ns, ground
    )
    state.support = support_of(SOLE, touching)
    return state


def integrate(acceleration, position, velocity, times):
    def rates(time, y):
        return np.concatenate((y[3:], acceleration(time, y[:3])))

    start = np.concatenate((position, velocity))
    return solve_ivp(rates, (0, times[-1]), start, t_eval=times, rtol=1e-9, max_step=2e-3).y.T


def test_the_transition_keeps_the_orbital_energy_and_composes():
    offset, velocity = pendulum_transition(3.0, 0.4) @ (0.1, -0.5)
    assert velocity**2 - 9 * offset**2 == pytest.approx(0.5**2 - 9 * 0.1**2)
    halves = pendulum_transition(3.0, np.array((0.1, 0.3)))
    np.testing.assert_allclose(halves[0] @ halves[1], pendulum_transition(3.0, 0.4))


@pytest.mark.parametrize("belt", [(0.0, 0.0), (-1.2, 0.0)])
def test_the_path_is_that_of_a_leg_that_keeps_pushing_from_the_cmp(belt):
    state = state_of((0.4, -0.1, 0.2), (60.0, 30.0, 800.0), belt=belt)

    def leg(time, com):
        pivot = np.append(state.cmp + time * np.array(belt), 0.0)
        return 800.0 / (MASS * 0.9) * (com - pivot) + GRAVITY

    expected = integrate(leg, state.com, state.com_velocity, np.linspace(0, 0.3, 7))
    np.testing.assert_allclose(predicted_com_path(state, 0.3, 7), expected[:, :3], atol=1e-7)


def test_the_path_is_ballistic_in_flight_and_undefined_without_a_wrench():
    path = predicted_com_path(state_of((1, 0, 2), (0, 0, 0)), 0.2, 2)
    np.testing.assert_allclose(path[1], (0.2, 0.0, 0.9 + 0.4 - 9.81 * 0.02))
    assert np.isnan(predicted_com_path(state_of((1, 0, 2), [np.nan] * 3), 0.2, 2)).all()


def test_stepping_on_the_capture_step_brings_the_pendulum_to_rest():
    state = state_of((0.6, 0.1, 0.0), -MASS * GRAVITY)
    step = capture_step(state, step_time=0.2)
    com, velocity = state.com, state.com_velocity
    for pivot, duration in (((0.1, state.xcom[1]), 0.2), (step, 2.0)):

        def leg(time, com, pivot=pivot):
            return 9.81 / 0.9 * (com - (*pivot, 0.9))

        com, velocity = integrate(leg, com, velocity, [duration])[0].reshape(2, 3)
    np.testing.assert_allclose([*com[:2], *velocity], [*step, 0, 0, 0], atol=2e-3)


def test_no_step_is_proposed_when_none_is_needed_or_possible():
    assert np.isnan(capture_step(state_of((0.2, 0, 0), -MASS * GRAVITY))).all()
    assert np.isnan(capture_step(state_of((2, 0, 0), (0, 0, 0), touching=False))).all()


def test_the_rigid_body_state_has_roll_pitch_and_yaw_first():
    quat_xyzw = Rotation.from_euler("ZYX", (2.5, -0.4, 0.3)).as_quat()
    state = rigid_body_state(quat_xyzw, (1, 2, 3), (4, 5, 6), (7, 8, 9))
    np.testing.assert_allclose(state, (0.3, -0.4, 2.5, *range(1, 10), -9.81))


@pytest.mark.parametrize(("speed", "reach", "belt"), [(0, 0, 0), (3.0, 0.3, 0), (3.0, 0.3, -3.0)])
def test_leg_stiffness_recovers_the_spring_of_a_spring_mass_model(speed, reach, belt):
    def spring(com):
        length = np.linalg.norm(com, axis=-1, keepdims=True)
        ahead_of_landing = com[..., :1] >= -reach
        return 15_000.0 * np.maximum(1.0 - length, 0.0) * com / length * ahead_of_landing

    times = np.arange(0.0, 0.36, 0.002)
    start = (-reach - 0.05 * speed, 0.0, np.sqrt(1 - reach**2) + 0.04)
    motion = integrate(lambda _, c: spring(c) / MASS + GRAVITY, start, (speed, 0, -0.555), times)
    drift = np.array((belt, 0.0, 0.0))
    com, velocity = motion[:, :3] + np.outer(times, drift), motion[:, 3:] + drift
    rows = zip(velocity, spring(motion[:, :3]), com, (times * 1e9).astype(int), strict=True)
    series = stack([state_of(*row, (belt, 0.0)) for row in rows])
    assert leg_stiffness(series) == pytest.approx([15_000.0], rel=0.05)


def test_standing_has_no_leg_stiffness():
    series = stack([state_of(np.zeros(3), -MASS * GRAVITY, stamp_ns=row) for row in range(9)])
    assert leg_stiffness(series).size == 0
