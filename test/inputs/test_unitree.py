"""Unitree's LowState, serialised by ROS from Unitree's field lists."""

import csv

import numpy as np
import pytest
from launch_plans import planned
from numpy.testing import assert_allclose
from rclpy.serialization import serialize_message
from robot_data import BIPED, robot
from robot_urdfs import joint, link, urdf
from rosbags.rosbag2 import Writer
from running_node import lossless, running_node

import centroidal_ros as cr
from centroidal_ros.cli.main import main
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.messages.fields import stamp_ns_of, xyz
from centroidal_ros.messages.inputs import robot_intake
from centroidal_ros.messages.low_state import GO, HG, TickClock, read_low_state
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.ros.conversion import message_class
from centroidal_ros.settings import Settings

pytest.importorskip("unitree_go")
pytest.importorskip("unitree_hg")

MS, START = 1_000_000, 1_750_000_000_000_000_000
BALL = '<collision><geometry><sphere radius="0.02"/></geometry></collision>'


def limb(names, hip, foot):
    parts, parent = [], "base"
    for n, name in enumerate(names):
        place = hip if not n else (0, 0, -0.2 * (n > 1))
        parts += [link(name, 0.5, (0, 0, -0.1))]
        parts += [joint(f"{name}_joint", "revolute", parent, name, place, (n == 0, n > 0, 0))]
        parent = name
    return *parts, link(foot, extra=BALL), joint(foot, "fixed", parent, foot, (0, 0, -0.2))


def legged(hips, parts):
    limbs = (limb([f"{leg}_{x}" for x in parts.split()], hips[leg], f"{leg}_foot") for leg in hips)
    imu = link("imu"), joint("mount", "fixed", "base", "imu", (-0.03, 0, 0.04))
    return urdf(link("base", 7.0), *imu, *(part for each in limbs for part in each))


HIPS = {"FL": (0.2, 0.1, 0), "FR": (0.2, -0.1, 0), "RL": (-0.2, 0.1, 0), "RR": (-0.2, -0.1, 0)}
GO2 = legged(HIPS, "hip thigh calf")
H1 = legged({"left": (0, 0.1, 0), "right": (0, -0.1, 0)}, "hip_yaw hip_roll hip_pitch knee ankle")


def low_state(kind, tick, motors=(), acceleration=(0, 0, 9.81), **fields):
    message = message_class(kind)(tick=tick, **fields)
    message.imu_state.quaternion[:] = 0.8, 0.0, 0.0, 0.6
    message.imu_state.accelerometer[:] = acceleration
    for motor, values in zip(message.motor_state, motors, strict=False):
        motor.q, motor.dq, motor.tau_est = map(float, values)
    return message


def numbered(kind, **fields):
    """Motor i is at i rad, with 100 + i rad/s and 200 + i N m."""
    message = low_state(kind, 7, np.add.outer(range(35), (0, 100, 200)), (1, 2, 3), **fields)
    message.imu_state.gyroscope[:] = 4, 5, 6
    return serialize_message(message)


def intake_for(urdf_xml):
    return robot_intake(*robot(urdf_xml, input="unitree"))


def squat(count):
    """A Go2 at 500 Hz, whose body sinks straight down."""
    for n in range(count):
        phase = 2 * np.pi * n / 250
        angle, rate, gain = 0.8 - 0.1 * np.cos(phase), 0.4 * np.pi * np.sin(phase), 1.6 * np.pi**2
        rise = -0.4 * (np.cos(angle) * rate**2 + np.sin(angle) * gain * np.cos(phase))
        leg = (0, 0, 0), (angle, rate, 0), (-2 * angle, -2 * rate, 0)
        yield low_state(GO, 5000 + 2 * n, leg * 4, (0, 0, 9.81 + rise), foot_force=[60] * 4)


def write_bag(path, messages, topics=("/lowstate",)):
    """With jitter, and without the type's definition, as from Humble."""
    jitter = np.random.default_rng(0).integers(MS, size=len(messages))
    with Writer(path, version=8) as bag:
        for topic in topics:
            to = bag.add_connection(topic, GO, msgdef=" ", rihs01="RIHS01_" + 64 * "0")
            for n, message in enumerate(messages):
                bag.write(to, START + 2 * MS * n + int(jitter[n]), serialize_message(message))
    return path


@pytest.mark.parametrize("wheel", ["foot", "wheel"])
def test_the_wheels_of_a_go2_w_are_motors_12_to_15(wheel):
    model = GO2
    for leg in HIPS:
        fixed = joint(f"{leg}_foot", "fixed", f"{leg}_calf", f"{leg}_foot", (0, 0, -0.2))
        rolling = f"{leg}_{wheel}_joint", "continuous", f"{leg}_calf", f"{leg}_foot", (0, 0, -0.2)
        model = model.replace(fixed, joint(*rolling))
    joints = intake_for(model).read("lowstate", numbered(GO))[-1]
    speeds = dict(zip(joints.names, joints.velocity, strict=True))
    assert [speeds[f"{leg}_{wheel}_joint"] for leg in ("FR", "FL", "RR", "RL")] == [
        112,
        113,
        114,
        115,
    ]


@pytest.mark.parametrize("kind, count", [(GO, 20), (HG, 35)])
def test_every_number_is_read_from_its_place(kind, count):
    state = read_low_state(numbered(kind))
    assert state.tick == 7
    assert_allclose(np.concatenate(state[1:4]), (0, 0, 0.6, 0.8, 4, 5, 6, 1, 2, 3), atol=1e-7)
    assert_allclose(state.motors, np.add.outer(range(count), (0, 100, 200)))


@pytest.mark.parametrize(
    "path, kind, imu, motors",
    [
        ("urdf/go2_description.urdf", GO, "imu", {"FR_hip": 0, "FL_thigh": 4, "RL_calf": 11}),
        *(
            ("urdf/h1.urdf", kind, "imu_link",
             {"right_knee": 2, "left_hip_roll": 3, "torso": 6, "right_hip_yaw": 8,
              "left_ankle": 10, "right_shoulder_pitch": 12, "left_elbow": 19})
            for kind in (GO, HG)
        ),
        ("mjcf/unitree_g1/g1.xml", HG, "imu_in_pelvis",
         {"right_hip_pitch": 6, "waist_yaw": 12, "left_elbow": 18, "right_wrist_yaw": 28}),
        ("clips/asap/robot.urdf", HG, "pelvis", {"left_knee": 3, "right_shoulder_pitch": 22}),
    ],
)  # fmt: skip
def test_unitree_s_models_get_their_motors_and_imu(data, path, kind, imu, motors):
    text = read_urdf(data / path)
    inertial, joints = intake_for(text).read("lowstate", numbered(kind))
    assert (inertial.link, joints.names) == (imu, robot(text)[1].joint_names)
    rows = [joints.names.index(f"{name}_joint") for name in motors]
    assert joints.position[rows].tolist() == list(motors.values())
    assert_allclose((joints.velocity - 100, joints.effort - 200), [joints.position] * 2)


def test_foot_sensors_follow_the_motors_order_once_they_read_anything():
    intake = intake_for(GO2)
    assert len(intake.read("lowstate", serialize_message(low_state(GO, 5)))) == 2
    _, *feet, _ = intake.read("lowstate", numbered(GO, foot_force=[10, 0, 30, -4]))
    found = {each.foot: each.wrench[2] for each in feet}
    assert found == {"FR_foot": 10, "FL_foot": 0, "RR_foot": 30, "RL_foot": -4}


def test_what_cannot_be_read_is_refused_with_the_cause():
    with pytest.raises(InputError, match="mode_pr"):
        read_low_state(numbered(HG, mode_pr=1))
    with pytest.raises(InputError, match="900 bytes"):
        read_low_state(numbered(GO)[:900])
    with pytest.raises(SettingsError, match="Go2: FR_hip"):
        intake_for(BIPED)
    with pytest.raises(SettingsError, match="base is 'tf'"):
        robot(GO2, input="unitree", base="tf")


@pytest.mark.parametrize(
    "ticks, arrivals, stamps",
    [
        ((50, 52, 54, 58), (0, 0.1, 900, 901), (0, 2, 4, 8)),  # a burst, a stall and a loss
        ((50, 2050, 4050), (0, 2.3, 3.9), (0, 2, 4)),  # microseconds
        ((50, 300, 550), (0, 251, 499), (0, 250, 500)),  # slow milliseconds
        ((2**32 - 2, 0, 2), (0, 2.3, 3.9), (0, 2, 4)),
        ((50, 52, 52, 54), (0, 2, 3, 4), (0, 2, None, 4)),
        ((50, 52, 9999, 56), (0, 2, 4, 6), (0, 2, 9949, 6)),  # one bad tick leaves no trace
        ((0, 0, 0), (0, 2.3, 3.9), (0, 2.3, 3.9)),  # a simulator without a tick
        ((9000, 9002, 10, 12), (0, 2, 30_000, 30_003), (0, 2, 30_000, 30_002)),  # a restart
    ],
)
def test_stamps_follow_the_tick(ticks, arrivals, stamps):
    clock = TickClock()
    found = [clock.stamp_ns(x, START + round(t * MS)) for x, t in zip(ticks, arrivals, strict=True)]
    assert [each and (each - START) / MS for each in found] == list(stamps)


def test_stamps_do_not_drift_from_the_computer_s_clock():
    clock, arrivals = TickClock(), range(START, START + 3600_000 * MS, 100 * MS - 10_000)
    stamps = [clock.stamp_ns(100 * n, arrival) for n, arrival in enumerate(arrivals)]
    assert np.abs(np.subtract(stamps, arrivals)).max() < 7 * MS  # 360 ms if left alone


def test_the_node_gives_the_rows_of_the_stream_s_bag(tmp_path):
    messages, path = list(squat(300)), tmp_path / "go2.urdf"
    path.write_text(GO2)
    bag = write_bag(tmp_path / "bag", messages, ("/lf/lowstate", "/lowstate"))
    rows = cr.analyze(bag, urdf=path, lag=0.0)
    known = np.isfinite(rows.force[:, 2])
    assert known.sum() > 200
    weight = 13.0 * 9.81
    assert 0.2 * weight < np.ptp(rows.force[known, 2]) < 2 * weight
    outputs = {
        "/centroidal/com": "geometry_msgs/msg/PointStamped",
        "/centroidal/wrench": "geometry_msgs/msg/WrenchStamped",
    }
    parameters = {"input": "unitree", "urdf": str(path)} | lossless(["/lowstate"], outputs)
    with running_node(parameters) as node:
        node.listen(outputs)
        for message in messages:
            node.publish(node.publisher("lowstate", GO), message)
        node.wait(lambda: node.count("/centroidal/com") == len(rows.time))
        node.wait(lambda: node.count("/centroidal/wrench") == known.sum())
        points, wrenches = map(node.messages, outputs)
    stamps = np.array([stamp_ns_of(each.header) for each in points])
    assert_allclose((stamps - stamps[0]) / 1e9, rows.time - rows.time[0], atol=1e-6)
    assert_allclose([xyz(each.point) for each in points], rows.com, atol=1e-9)
    assert_allclose([xyz(each.wrench.force) for each in wrenches], rows.force[known], atol=1e-6)


def test_the_launch_file_needs_only_the_input(tmp_path):
    given = {"input": "unitree", "lowstate_topic": "lf/lowstate", "rviz": False, "record": True}
    wiring, programs = planned("robot", tmp_path, **given)
    settings = Settings.from_parameters(programs["centroidal"].parameters)
    assert (settings.input, settings.base) == ("unitree", "imu")
    assert wiring.resolve("lowstate") == "/lf/lowstate"
    assert "|/lf/lowstate" in " ".join(programs["recorder"].arguments)


def test_the_node_takes_whichever_type_an_h1_sends():
    com = {"/centroidal/com": "geometry_msgs/msg/PointStamped"}
    with running_node({"input": "unitree", "robot_description": H1}) as node:
        node.listen(com)
        publisher, ticks = node.publisher("lowstate", HG), iter(range(2, 10**6, 2))
        node.wait(lambda: publisher.publish(low_state(HG, next(ticks))) or node.count(*com))
        assert node.messages(*com)[0].point.z > 0.4


@pytest.mark.parametrize(
    "name, model, force",
    [("go2", "urdf/go2_description.urdf", 0.11), ("g1", "robot/g1_simulated/robot.urdf", 0.02)],
)
def test_simulated_bags_give_the_simulator_s_values(data, tmp_path, name, model, force):
    bag, table = data / f"legged_bags/{name}_lowstate", tmp_path / "out.csv"
    assert main(["analyze", str(bag), "--urdf", str(data / model), "-o", str(table)]) == 0
    found, expected = columns(table), columns(bag / "expected.csv")
    assert_allclose(found["time"] - found["time"][0], expected["time"], atol=1e-6)
    assert rms(found["com.z"] - found["ground.z"] - expected["com_height"]) < 0.005
    assert rms(found["force.z"] - expected["force.z"]) < force * expected["force.z"].mean()
    assert_allclose(found["inertia.zz"], expected["inertia.zz"], rtol=0.01)
    for contact in (each for each in expected if each.startswith("contact.")):
        assert np.mean(found[contact] == expected[contact]) > 0.85


def columns(path):
    names = next(csv.reader(path.read_text().splitlines()))
    return dict(zip(names, np.genfromtxt(path, delimiter=",", skip_header=1).T, strict=True))


def rms(values):
    return np.sqrt(np.mean(values**2))
