import numpy as np
import pytest
from made_states import GRAVITY, MASS, WEIGHT, standing, two_feet
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from centroidal_ros.core.state import Ground, MeasuredContact
from centroidal_ros.core.trajectory import stack


@pytest.mark.parametrize("seed", range(10))
def test_zmp_and_cop_are_where_a_single_contact_force_acts(seed):
    random = np.random.default_rng(seed)
    floor = random.uniform(-1, 1)
    com = random.uniform(-1, 1, 3) + np.array((0, 0, 2.5))
    contact = np.array([*random.uniform(-1, 1, 2), floor])
    force = np.array([*random.normal(0, 100, 2), random.uniform(0.4, 2) * WEIGHT])
    torque = np.cross(contact - com, force) + np.array((0, 0, random.normal()))
    wrench = np.concatenate((force, torque))
    state = standing(
        com=com,
        force=force,
        torque=torque,
        ground=Ground(height=floor),
        measured=MeasuredContact(wrench, wrench),
    )
    assert_allclose(state.zmp, contact[:2], atol=1e-12)
    assert_allclose(state.cop, contact[:2], atol=1e-12)
    assert_allclose(np.cross(com - np.array([*state.cmp, floor]), force), 0, atol=1e-9)
    assert_allclose(state.external_wrench, 0)


def test_a_pendulum_that_pivots_on_the_xcom_comes_to_rest_above_it():
    state = standing(com=[1.0, 2.0, 1.1], com_velocity=[0.4, -0.2, 0.0], ground=Ground(height=0.2))

    def pendulum(_, y):
        return [*y[2:], *(GRAVITY / 0.9 * (y[:2] - state.xcom))]

    end = solve_ivp(pendulum, (0, 3), [1.0, 2.0, 0.4, -0.2], rtol=1e-12, atol=1e-12).y[:, -1]
    assert_allclose(end, [*state.xcom, 0, 0], atol=1e-4)


def test_standing_still_over_a_belt_is_walking_over_the_ground():
    on_belt = standing(ground=Ground(velocity=(-1.2, 0.0)))
    assert_allclose(on_belt.xcom, standing(com_velocity=[1.2, 0.0, 0.0]).xcom)


def test_ground_points_are_undefined_unloaded_airborne_or_under_the_floor():
    for state in (
        standing(force=[0, 0, 0.09 * WEIGHT]),
        standing(airborne=True),
        standing(ground=Ground(height=1.0)),
    ):
        assert np.isnan([*state.cmp, *state.zmp]).all()


def test_a_light_load_does_not_throw_the_cmp_far_off():
    state = standing(force=[0.03 * WEIGHT, 0, 0.11 * WEIGHT])
    assert_allclose(state.cmp, [-0.9 * 0.03 / 0.3, 0])


def test_rates_and_angular_velocity():
    state = standing(angular_momentum=[11.0, 20.0, 3.0], com_velocity=[1.0, 0, 0])
    assert_allclose(state.linear_momentum_rate, 0)
    assert_allclose(state.linear_momentum, [MASS, 0, 0])
    assert_allclose(state.angular_velocity, [1, 2, 2])
    rod = standing(inertia=np.diag([2.0, 2.0, 0.0]), angular_momentum=[2.0, 0, 0])
    assert_allclose(rod.angular_velocity, [1, 0, 0])


def test_a_trajectory_gives_what_its_instants_give():
    random = np.random.default_rng(0)
    count = 50
    parts = {
        "com": random.uniform(-0.2, 1, (count, 3)),
        "com_velocity": random.normal(size=(count, 3)),
        "angular_momentum": random.normal(size=(count, 3)),
        "force": random.uniform(-0.2, 1, (count, 3)) * WEIGHT,
        "torque": random.normal(size=(count, 3)),
        "inertia": np.eye(3) * random.uniform(1, 2, (count, 1, 3)),
        "airborne": random.random(count) < 0.2,
    }
    rows = [
        standing(
            **{name: values[row] for name, values in parts.items()},
            ground=Ground(height=random.uniform(-0.1, 0.1), velocity=random.normal(size=2)),
            measured=MeasuredContact(*random.uniform(-0.2, 1, (2, 6)) * WEIGHT),
            feet=two_feet(*random.random(2) < 0.7),
        )
        for row in range(count)
    ]
    series = stack(rows)
    for name in ("xcom", "cmp", "zmp", "cop", "margins", "angular_velocity", "external_wrench"):
        assert np.isfinite(getattr(series, name)).mean() > 0.3
        assert_allclose(getattr(series, name), [getattr(row, name) for row in rows])
