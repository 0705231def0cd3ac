"""`cr.audit` and `cr.Robot`."""

import json

import numpy as np
import pytest
from clip_making import FPS, MODEL, gmr, rows, save
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.cli.main import main
from centroidal_ros.demo.biped import URDF_PATH

ROBOT = cr.Robot(URDF_PATH)
POSE, JOINTS = np.hsplit(rows(gmr()), [7])


def test_audit_gives_the_commands_entries(tmp_path):
    path, out = save(tmp_path / "x.pkl", gmr()), tmp_path / "out.json"
    assert main(["audit", str(path), "--urdf", str(URDF_PATH), "--fps=80", f"--json={out}"]) == 0
    assert cr.audit(path, urdf=URDF_PATH, fps=80.0) == json.loads(out.read_text())["clips"]


@pytest.mark.parametrize(
    ("options", "cause"), [({}, "no file"), ({"fsp": 3}, "'fps'"), ({"up": "w"}, "--up")]
)
def test_audit_names_the_cause(options, cause):
    with pytest.raises(cr.CentroidalError, match=cause):
        cr.audit("absent.pkl", URDF_PATH, **options)


def test_the_velocity_of_the_com_is_its_derivative():
    velocity = Rotation.from_quat(POSE[:, 3:]).inv().apply(np.gradient(POSE[:, :3], axis=0) * FPS)
    twist, rates = np.pad(velocity, ((0, 0), (0, 3))), np.gradient(JOINTS, axis=0) * FPS
    state = ROBOT.evaluate(POSE, JOINTS, twist, rates)
    np.testing.assert_allclose(state.com_velocity, np.gradient(state.com, axis=0) * FPS, atol=0.01)
    assert np.abs(state.com_velocity).max() > 1.0 and ROBOT.mass == MODEL.mass


def test_a_rigid_turn_and_the_live_estimator_agree():
    twist = 0.3, 0.1, 0.0, 0.2, -0.4, 0.5
    state = ROBOT.evaluate(POSE[0], JOINTS[0], twist)
    spin = Rotation.from_quat(POSE[0, 3:]).apply(twist[3:])
    np.testing.assert_allclose(state.angular_momentum, state.inertia @ spin)
    joints = dict(zip(ROBOT.joint_names, JOINTS[0], strict=True))
    estimator = cr.RobotEstimator(URDF_PATH)
    (live,) = (
        estimator.update(0.0, joints, dict.fromkeys(joints, 0.0), POSE[0], twist)
        + estimator.flush()
    )
    for name in ("com", "com_velocity", "inertia", "xcom"):
        np.testing.assert_allclose(getattr(state, name), getattr(live, name), atol=1e-4)


def test_one_row_stands_for_all_and_the_arguments_stay_as_they_were():
    pose = POSE[0] * (1, 1, 1, 1.1, 1.1, 1.1, 1.1)
    state = ROBOT.evaluate(pose, JOINTS)
    np.testing.assert_allclose(state.com[0], ROBOT.evaluate(POSE, JOINTS).com[0])
    assert state.inertia.shape == (250, 3, 3) and np.linalg.norm(pose[3:]) == pytest.approx(1.1)
    assert ROBOT.evaluate(POSE[:0], JOINTS[:0]).xcom.shape == (0, 2)


@pytest.mark.parametrize(
    ("pose", "joints", "cause"),
    [
        (POSE[:, :6], JOINTS, r"base_pose has shape \(250, 6\)"),
        (POSE, JOINTS[:9], "number of rows"),
        (0 * POSE, JOINTS, "norm 0 in row 0"),
        (POSE, {"knee": 1.0}, "joint_positions has to be an array"),
    ],
)
def test_bad_arrays_are_named(pose, joints, cause):
    with pytest.raises(cr.CentroidalError, match=cause):
        ROBOT.evaluate(pose, joints)
