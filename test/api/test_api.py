"""The public API gives the command's rows, and treats its caller well."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from recording_helpers import NAMES, analyzed, as_text, keypoint_rows, swaying, write_robot_csv

import centroidal_ros as cr
from centroidal_ros.demo.biped import URDF_PATH, biped_track

ROWS = slice(1150, 1300)  # the biped lifts a foot
VECTORS = ("com", "com_velocity", "force", "torque", "angular_momentum", "xcom", "cmp", "zmp")


@pytest.fixture
def person_file(tmp_path):
    (tmp_path / "person.csv").write_text(as_text(keypoint_rows()))
    return tmp_path / "person.csv"


@pytest.fixture(scope="module")
def robot_file(tmp_path_factory):
    path = write_robot_csv(tmp_path_factory.mktemp("robot") / "robot.csv", biped_track())
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *rows[ROWS]]))
    return path


def robot_samples():
    """The arguments of `update`."""
    track = biped_track()
    for row in range(ROWS.start, ROWS.stop):
        yield {
            "time": track.stamps_ns[row] / 1e9,
            "joint_positions": dict(zip(track.joint_names, track.joint_position[row], strict=True)),
            "joint_velocities": dict(
                zip(track.joint_names, track.joint_velocity[row], strict=True)
            ),
            "base_pose": np.r_[track.base_position[row], track.base_quat_xyzw[row]],
            "base_twist": track.base_twist[row].copy(),
        }


def assert_table(result, columns):
    table = result.to_pandas()
    pd.testing.assert_frame_equal(table, pd.DataFrame(columns), rtol=1e-9, atol=1e-9)
    for name in VECTORS:
        np.testing.assert_array_equal(getattr(result, name), table.filter(regex=rf"^{name}\."))


def assert_states(states, columns):
    np.testing.assert_allclose([state.time for state in states], columns["time"], atol=1e-9)
    for name in VECTORS:
        expected = pd.DataFrame(columns).filter(regex=rf"^{name}\.")
        actual = [getattr(state, name) for state in states]
        np.testing.assert_allclose(actual, expected, 1e-8, 1e-8, err_msg=name)


@pytest.mark.parametrize("lag", [None, 0.06])
def test_analyze_gives_the_commands_rows(person_file, robot_file, tmp_path, lag):
    flags = ["--foot-forces", "-p", "friction:=0.5", *(["--lag", lag] if lag else [])]
    options = {"lag": lag, "foot_forces": True, "parameters": {"friction": 0.5}}
    person = cr.analyze(person_file, mass=72, fps=25, **options)
    assert_table(person, analyzed(tmp_path, person_file, "--mass", 72, "--fps", 25, *flags))
    robot = cr.analyze(robot_file, urdf=URDF_PATH, **options)
    assert_table(robot, analyzed(tmp_path, robot_file, "--urdf", URDF_PATH, *flags))


def test_the_person_estimator_gives_the_commands_rows_from_a_reused_array(person_file, tmp_path):
    person, states, buffer = cr.PersonEstimator(72, np.array(NAMES), 0.1), [], np.empty((12, 3))
    for time, positions in zip(*swaying(), strict=True):
        buffer[:] = positions
        states += person.update(time, buffer)
        buffer[:] = 9.0
    assert all(isinstance(state, cr.CentroidalState) for state in states)
    assert_states(states, analyzed(tmp_path, person_file, "--mass", 72, "--lag", 0.1))


@pytest.mark.parametrize("base", ["odometry", "imu"])
def test_the_robot_estimator_gives_the_commands_rows(robot_file, tmp_path, base):
    robot = cr.RobotEstimator(urdf=URDF_PATH, lag=0.02)
    for _ in range(2):  # the second episode starts afresh
        states = []
        for sample in robot_samples():
            pose, twist = sample["base_pose"], sample["base_twist"]
            if base == "imu":
                imu = {"orientation": pose[3:], "angular_velocity": twist[3:]}
                sample |= {"base_pose": None, "base_twist": None, "imu": imu}
            states += robot.update(**sample)
            pose[:], twist[:] = 9.0, 9.0
        robot.reset()
    flags = "--urdf", URDF_PATH, "--lag", 0.02, "-p", f"base:={base}"
    assert_states(states, analyzed(tmp_path, robot_file, *flags))


def test_a_robot_needs_no_orientation_and_takes_efforts_and_scalar_sensors(tmp_path):
    from quadruped import simulated

    trial = simulated("stand", duration=1.6, push=0.2)
    (tmp_path / "robot.urdf").write_text(trial.urdf)
    robot, track = cr.RobotEstimator(tmp_path / "robot.urdf", imu_link="imu"), trial.track
    for row in range(600):
        positions, velocities, efforts = (
            dict(zip(track.joint_names, each[row], strict=True))
            for each in (track.joint_position, track.joint_velocity, track.joint_effort)
        )
        imu = {
            "angular_velocity": track.imu_angular_velocity[row],
            "linear_acceleration": track.imu_linear_acceleration[row],
        }
        counts = {foot: wrench[row, 2] for foot, wrench in track.foot_wrenches.items()}
        states = robot.update(
            row / 500, positions, velocities, imu=imu, foot_wrenches=counts, joint_efforts=efforts
        )
    assert states[-1].com == pytest.approx(trial.com[599], abs=0.01)
    assert states[-1].external_wrench[1] == pytest.approx(0.2 * trial.weight, rel=0.2)


def test_a_base_and_foot_sensors_that_join_late_are_used(caplog):
    robot, (first, *rest) = cr.RobotEstimator(URDF_PATH), list(robot_samples())[:30]
    robot.update(first["time"], first["joint_positions"])
    assert "Assumed a fixed base" in caplog.text
    sensed = {foot: (0, 0, 140, 0, 0, 0) for foot in ("left_foot", "right_foot")}
    *_, last = (state for each in rest for state in robot.update(**each, foot_wrenches=sensed))
    assert last.com[2] == pytest.approx(0.61, abs=0.02)
    assert last.measured.wrench[2] == pytest.approx(280, abs=1)


def test_a_result_has_columns_groups_and_hints(person_file):
    result = pickle.loads(pickle.dumps(cr.analyze(person_file, mass=72, foot_forces=True)))
    assert (len(result), result.time.shape, result.xcom.shape) == (40, (40,), (40, 2))
    np.testing.assert_array_equal(result.foot_force[:, 1, 2], result["foot_force.right.z"])
    assert result.ellipsoid.shape == (40, 3)
    assert "com_velocity" in dir(result)
    with pytest.raises(AttributeError, match="Closest: 'margin'"):
        _ = result.margins


def test_warnings_go_through_logging_and_nothing_is_printed(tmp_path, caplog, capsys):
    rows = keypoint_rows()
    (tmp_path / "twice.csv").write_text(as_text([*rows[:20], *rows[19:]]))
    result = cr.analyze(tmp_path / "twice.csv", mass=72)
    assert result.warnings
    assert [r.message for r in caplog.records if r.levelno == logging.WARNING] == result.warnings
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: cr.analyze("no such file.csv", mass=70), "no such file.csv"),
        (lambda: cr.analyze("demo:human", unit="feet"), "unit cannot be 'feet'"),
        (lambda: cr.analyze("demo:human", units="mm"), "Closest: 'unit'"),
        (lambda: cr.analyze("demo:human", urdf=URDF_PATH), "shows a person"),
        (lambda: cr.analyze("demo:human", parameters={"fricton": 1}), "Closest: 'friction'"),
        (lambda: cr.PersonEstimator(-1, NAMES), "exceed 0"),
        (lambda: cr.PersonEstimator(keypoints=NAMES), "mass"),
        (lambda: cr.PersonEstimator(70, "coco18"), "Closest: 'coco17'"),
        (lambda: cr.PersonEstimator(70, NAMES).update(0, np.ones((3, 12))), r"be \(12, 3\)"),
        (lambda: cr.PersonEstimator(70, NAMES).update(0, [[1, 2], [3]]), "array of numbers"),
        (lambda: cr.PersonEstimator(70, NAMES).update(1.7e18, np.ones((12, 3))), "seconds"),
        (lambda: cr.RobotEstimator(), "urdf="),
        (lambda: cr.RobotEstimator(URDF_PATH, imu_link="pelvs"), "Closest: 'pelvis'"),
        (lambda: cr.RobotEstimator(URDF_PATH).update(0, np.zeros(18)), r"shape \(18,\)"),
        (lambda: cr.RobotEstimator(URDF_PATH).update(0, {}, base_pose=np.eye(4)), r"be \(7,\)"),
        (lambda: cr.RobotEstimator(URDF_PATH).update(0, {}, imu={"gyro": 1}), "angular_velocity"),
        (lambda: cr.RobotEstimator(URDF_PATH).update(0, {}, foot_wrenches={"x": [0] * 6}), "foot"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(cr.CentroidalError, match=words):
        call()


def test_a_robots_state_survives_pickling():
    robot = cr.RobotEstimator(urdf=URDF_PATH)
    straight = dict.fromkeys(robot.joint_names, 0.0)
    (state,) = robot.update(0.0, straight, base_pose=(0, 0, 0.69, 0, 0, 0, 1))
    again = pickle.loads(stored := pickle.dumps(state))
    assert len(stored) < 200_000
    np.testing.assert_array_equal(again.body.momentum_matrix, state.body.momentum_matrix)
    assert again.support.polygon == state.support.polygon


def test_joints_may_be_arrays_in_the_order_of_joint_names():
    by_name, in_order = cr.RobotEstimator(URDF_PATH), cr.RobotEstimator(URDF_PATH)
    names, angles, pose = by_name.joint_names, np.linspace(-0.3, 0.3, 19), (0, 0, 1, 0, 0, 0, 1)
    reversed_angles = dict(zip(names[::-1], angles[::-1], strict=True))
    (expected,) = by_name.update(0.0, reversed_angles, angles, pose, np.zeros(6))
    (found,) = in_order.update(0.0, angles, reversed_angles, pose, np.zeros(6))
    assert (found.com == expected.com).all() and (found.com_velocity == expected.com_velocity).all()


def test_a_used_estimator_is_pickled_and_goes_on_alike():
    robot = cr.RobotEstimator(URDF_PATH)

    def step(estimator, row):
        joints = dict.fromkeys(robot.joint_names, 0.1 * np.sin(row / 20))
        return estimator.update(row / 200, joints, base_pose=(0, 0, 0.69, 0, 0, 0, 1))

    for row in range(50):
        step(robot, row)
    twin = pickle.loads(pickle.dumps(robot))
    np.testing.assert_array_equal(step(twin, 50)[0].force, step(robot, 50)[0].force)


def test_a_live_state_shows_its_base_contacts_foot_forces_and_covariance():
    robot = cr.RobotEstimator(urdf=URDF_PATH)
    joints, pose = dict.fromkeys(robot.joint_names, 0.0), (0, 0, 0.69, 0, 0, 0, 1)
    *_, state = (s for step in range(50) for s in robot.update(step / 200, joints, base_pose=pose))
    assert (*state.body.base_position, *state.body.base_quat_xyzw) == pose
    assert not state.body.base_twist.any()
    assert state.support.names == ("left_foot", "right_foot")
    assert state.support.touching.all() and not state.support.other
    np.testing.assert_allclose(cr.distribute_wrench(state).wrenches[:, 2], state.weight / 2, 0.01)
    assert (np.linalg.eigvalsh(state.body.covariances) > 0.0).all()


@pytest.mark.parametrize("argument", ["joint_velocities", "joint_efforts"])
def test_a_value_for_a_joint_without_a_position_is_named_once(argument, caplog):
    robot = cr.RobotEstimator(urdf=URDF_PATH)
    joints = dict.fromkeys(robot.joint_names, 0.0)
    for step in range(5):
        robot.update(step / 200, joints, **{argument: {"kneee": 1.0}})
    assert caplog.text.count(f"Ignored {argument} of kneee") == 1
