"""The wrench's split over the feet."""

import numpy as np
import pytest
from made_states import support_of
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from centroidal_ros.contacts.distribution import distribute, distribute_wrench
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, JointSample
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.settings import Settings

MASS, WEIGHT, FRICTION = 50.0, 490.5, 0.7
COM = np.array((0.0, 0.0, 0.8))
SOLE = np.array(((-0.1, -0.04, 0), (0.1, -0.04, 0), (0.1, 0.04, 0), (-0.1, 0.04, 0)))
STANCE = np.array((SOLE + np.array((0, 0.1, 0)), SOLE - np.array((0, 0.1, 0))))


def state_with(wrench, soles=STANCE, touching=True, **surface):
    wrench, still = np.array(wrench, float), np.zeros(3)
    state = CentroidalState(
        MASS, COM, still, np.eye(3), still, wrench[:3], wrench[3:], None, 0, Ground()
    )
    state.support = support_of(soles, touching, **surface)
    return state


def corner_forces(wrench, soles=STANCE, touching=True):
    return distribute(np.array(wrench), COM, support_of(soles, touching), WEIGHT)[2]


def wrenches_of(soles, forces):
    return np.concatenate((forces, np.cross(soles - COM, forces)), axis=-1).sum(axis=-2)


def random_contacts(random):
    """One to four feet, flat or points, with forces in their cones at the touching corners."""
    count = random.integers(1, 5)
    turns = Rotation.from_rotvec(np.outer(random.uniform(-3, 3, count), (0, 0, 1))).as_matrix()
    soles = SOLE * random.choice((0, 1, 1)) @ turns
    soles = soles + random.uniform(-0.3, 0.3, (count, 1, 3)) * (1, 1, 0)
    touching = random.random((count, 4)) < 0.8
    touching[0, 0] = True
    load = random.uniform(0, WEIGHT / 2, (count, 4)) * touching
    slip = random.uniform(0, 0.9 * FRICTION, load.shape) * np.exp(7j * random.random(load.shape))
    return soles, touching, load[..., None] * np.stack((slip.real, slip.imag, slip.real**0), -1)


def assert_physical(split, forces, soles, touching):
    assert (np.hypot(forces[..., 0], forces[..., 1]) <= FRICTION * forces[..., 2] + 1e-9).all()
    assert not forces[~touching].any()
    np.testing.assert_allclose(split.wrenches, wrenches_of(soles, forces), atol=1e-9)


def test_shares_of_any_possible_wrench_add_up_and_stay_in_their_cones():
    random = np.random.default_rng(0)
    for _ in range(1000):
        soles, touching, forces = random_contacts(random)
        wrench = wrenches_of(soles, forces).sum(axis=0)
        split = distribute_wrench(state_with(wrench, soles, touching))
        assert split.feasible
        np.testing.assert_allclose(split.wrenches.sum(axis=0), wrench, atol=1e-4 * WEIGHT)
        found = corner_forces(wrench, soles, touching)
        assert (found**2).sum() <= (forces**2).sum() * 1.001
        assert_physical(split, found, soles, touching)


def test_any_wrench_at_all_gets_forces_in_their_cones_and_a_true_verdict():
    random, verdicts = np.random.default_rng(1), set()
    for _ in range(500):
        soles, touching, _ = random_contacts(random)
        wrench = random.normal((0, 0, WEIGHT, 0, 0, 0), (100, 100, 300, 30, 30, 30))
        split = distribute_wrench(state_with(wrench, soles, touching))
        assert_physical(split, corner_forces(wrench, soles, touching), soles, touching)
        assert split.feasible == (np.linalg.norm(split.wrenches.sum(0) - wrench) < 1e-4 * WEIGHT)
        verdicts.add(bool(split.feasible))
    assert verdicts == {True, False}


def test_effort_is_that_of_a_general_solver_with_round_cones():
    wrench = np.array((0.0, 0.0, 1.0, 0.11, -0.07, 0.01))

    def slack(x):
        return FRICTION * x[2::3] - np.sqrt(x[0::3] ** 2 + x[1::3] ** 2 + 1e-8)

    def miss(x):
        return wrenches_of(STANCE, x.reshape(2, 4, 3)).sum(axis=0) - wrench

    limits = [{"type": "ineq", "fun": slack}, {"type": "eq", "fun": miss}]
    best = minimize(lambda x: x @ x, np.tile((0, 0, 0.125), 8), constraints=limits, tol=1e-9)
    forces = corner_forces(WEIGHT * wrench) / WEIGHT
    assert forces[..., 2].min() < 1e-9  # a limit binds
    assert (forces**2).sum() == pytest.approx(best.fun, rel=0.01)


@pytest.mark.parametrize("heading", [0.0, 0.3, 2.0])
@pytest.mark.parametrize(("slip", "feasible"), [(0.69, True), (0.71, False)])
def test_the_whole_friction_is_there_in_every_direction(heading, slip, feasible):
    force = WEIGHT * np.array((slip * np.cos(heading), slip * np.sin(heading), 1.0))
    wrench = [*force, *np.cross((0.05, 0.08, 0.0) - COM, force)]
    assert distribute_wrench(state_with(wrench)).feasible == feasible


def test_a_zmp_beyond_the_toes_keeps_the_force_and_gives_up_torque():
    split = distribute_wrench(state_with((0, 0, WEIGHT, 0, -0.15 * WEIGHT, 0)))
    assert not split.feasible
    expected = (0, 0, 1, 0, -0.1, 0)
    np.testing.assert_allclose(split.wrenches.sum(axis=0) / WEIGHT, expected, atol=0.005)


@pytest.mark.parametrize(("load", "feasible"), [(0.0, True), (WEIGHT, False)])
def test_shares_are_zero_in_flight_and_hovering_is_infeasible(load, feasible):
    split = distribute_wrench(state_with((0, 0, load, 0, 0, 0), touching=False))
    assert split.feasible == feasible
    assert not split.wrenches.any()


def test_an_undefined_wrench_has_undefined_shares():
    assert np.isnan(distribute_wrench(state_with([np.nan] * 6)).wrenches).all()


def test_foot_loads_of_the_simulated_g1(data):
    folder = data / "robot/g1_simulated"
    state, truth = (
        np.genfromtxt(folder / name, delimiter=",", names=True, deletechars="", max_rows=2600)
        for name in ("state.csv", "truth.csv")
    )
    settings = Settings(input="joint_states")
    model = RobotModel(read_urdf(folder / "robot.urdf"), settings)
    estimator, joints, errors = RobotPipeline(settings, model, Health()), model.joint_names, []
    for row, true in zip(state, truth, strict=True):

        def columns(pattern, names, row=row):
            return np.array([row[pattern.format(name)] for name in names])

        stamp_ns = round((1 + row["time"]) * 1e9)
        twist = [columns(f"base.{kind}_velocity.{{}}", "xyz") for kind in ("linear", "angular")]
        pose = columns("base.position.{}", "xyz"), columns("base.orientation.{}", "xyzw")
        estimator.update(BaseSample(stamp_ns, *pose, np.concatenate(twist)))
        motion = columns("{}.position", joints), columns("{}.velocity", joints)
        states = estimator.update(JointSample(stamp_ns, joints, *motion)) + estimator.flush()
        if row["time"] >= 0.3:
            loads = [true[f"{foot.link}.normal_force"] for foot in model.feet]
            errors.append(distribute_wrench(states[0]).wrenches[:, 2] - loads)
    rms = np.sqrt(np.mean(np.square(errors), axis=0)) / (model.mass * 9.81)
    print(f"RMS error of each foot's load: {100 * rms} % of body weight")
    assert (rms < 0.05).all()


def test_friction_is_about_the_surfaces_normal():
    """Standing on a slope of 0.3 takes a friction of 0.3, and pushing along its normal none."""
    normal = np.array((-0.3, 0.0, 1.0)) / np.hypot(0.3, 1.0)
    soles = STANCE + STANCE[..., :1] * (0.0, 0.0, 0.3)
    upright = (0, 0, WEIGHT, 0, 0, 0)
    along_normal = wrenches_of(soles.reshape(-1, 3), np.tile(WEIGHT / 8 * normal, (8, 1)))

    def feasible(wrench, friction):
        return distribute_wrench(
            state_with(wrench, soles, normal=normal, friction=friction)
        ).feasible

    assert feasible(upright, 0.32) and not feasible(upright, 0.28)
    assert feasible(along_normal, 0.01)
