"""Recordings and small robots for the tests of centroidal_ros.robot."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.demo.biped import RATE, URDF_PATH, biped_track
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.model.kinematics import coordinates
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.offline import smooth_robot
from centroidal_ros.settings import Settings


def select_rows(track, rows):
    arrays = {
        name: each[rows] for name, each in vars(track).items() if isinstance(each, np.ndarray)
    }
    wrenches = {foot: wrench[rows] for foot, wrench in track.foot_wrenches.items()}
    return replace(track, foot_wrenches=wrenches, **arrays)


BIPED = URDF_PATH.read_text()
MS = 1_000_000
WEIGHT = 29.0 * 9.81
SWING = select_rows(biped_track(), slice(800, 1100))
WALK = select_rows(biped_track(), slice(1100, 1700))
TIME = np.arange(480) / 100  # of `squatting`
FIELDS = ("stamp_ns", "com", "com_velocity", "angular_momentum", "force", "torque", "zmp")


def robot(urdf=BIPED, **parameters):
    """Settings, model and health. Two underscores in a name stand for a dot."""
    named = {name.replace("__", "."): value for name, value in parameters.items()}
    settings = Settings.from_parameters({"input": "joint_states"} | named)
    return settings, RobotModel(urdf, settings), RecordingLog()


def feed(estimator, samples):
    states = [state for sample in samples for state in estimator.update(sample)]
    return states + estimator.flush(ended=True)


def live(samples, urdf=BIPED, **parameters):
    """Every live state's fields as arrays, with `states` and `health`."""
    settings, model, health = robot(urdf, **parameters)
    samples = samples.samples() if isinstance(samples, RobotTrack) else samples
    return _gathered(feed(RobotPipeline(settings, model, health), samples), np.array, health)


def offline(tracks, urdf=BIPED, **parameters):
    settings, model, health = robot(urdf, **parameters)
    tracks = [tracks] if isinstance(tracks, RobotTrack) else tracks
    return _gathered(list(smooth_robot(settings, model, tracks, health)), np.concatenate, health)


def _gathered(states, join, health):
    def get(read):
        return join([read(state) for state in states]) if states else np.empty(0)

    fields = {name: get(lambda state, name=name: getattr(state, name)) for name in FIELDS}
    return SimpleNamespace(states=states, health=health, get=get, **fields)


def spike(run, reference, delay=0.0):
    """How far the force ever is from the reference's, as a share of the biped's weight.

    Any value that the reference had within the last `delay` seconds is taken as right.
    """
    rows = np.searchsorted(reference.stamp_ns, run.stamp_ns)
    earlier = np.arange(round(delay * RATE) + 1)[:, None]
    allowed = reference.force[np.maximum(rows - earlier, 0)]
    errors = np.maximum(run.force - allowed.max(axis=0), allowed.min(axis=0) - run.force)
    assert np.isfinite(errors).mean() > 0.8
    return np.nanmax(errors) / WEIGHT


def part(sample, columns):
    """Some joints of a joint message."""
    names = tuple(np.array(sample.names)[columns].tolist())
    velocity = sample.velocity[columns] if len(sample.velocity) else sample.velocity
    return sample._replace(names=names, position=sample.position[columns], velocity=velocity)


def rms(error):
    return float(np.sqrt(np.mean(np.square(error))))


@cache
def table(path):
    names = path.read_text().partition("\n")[0].strip().split(",")
    return dict(zip(names, np.loadtxt(path, delimiter=",", skiprows=1).T, strict=True))


def vector(columns, prefix, axes="xyz"):
    return np.column_stack([columns[f"{prefix}.{axis}"] for axis in axes])


def recording(folder):
    """The URDF and the track of a public robot recording."""
    state = table(folder / "state.csv")
    names = tuple(name[: -len(".position")] for name in state if name.endswith(".position"))
    track = RobotTrack(
        np.round(state["time"] * 1e9).astype(np.int64),
        names,
        np.column_stack([state[f"{name}.position"] for name in names]),
        np.column_stack([state[f"{name}.velocity"] for name in names]),
        vector(state, "base.position"),
        vector(state, "base.orientation", "xyzw"),
    )
    if "base.linear_velocity.x" in state:
        parts = [vector(state, f"base.{kind}_velocity") for kind in ("linear", "angular")]
        track.base_twist = np.hstack(parts)
    return (folder / "robot.urdf").read_text(), track


def with_noise(track, seed=0):
    """The noise of a good state estimator and ordinary encoders."""
    normal = np.random.default_rng(seed).normal
    count = len(track.stamps_ns)
    turn = Rotation.from_rotvec(normal(0, 1e-3, (count, 3)))
    return replace(
        track,
        joint_position=track.joint_position + normal(0, 1e-4, track.joint_position.shape),
        joint_velocity=track.joint_velocity + normal(0, 0.02, track.joint_position.shape),
        base_position=track.base_position + normal(0, 1e-3, (count, 3)),
        base_quat_xyzw=(Rotation.from_quat(track.base_quat_xyzw) * turn).as_quat(),
        base_twist=track.base_twist + normal(0, [0.01] * 3 + [0.003] * 3, (count, 6)),
    )


def on_imu(track):
    """The same motion as an IMU at the root sees it, without the base's pose and twist."""
    linear, angular = track.base_twist[:, :3], track.base_twist[:, 3:]
    turn = Rotation.from_quat(track.base_quat_xyzw)
    acceleration = np.gradient(turn.apply(linear), track.stamps_ns / 1e9, axis=0, edge_order=2)
    return replace(
        track,
        base_position=None,
        base_quat_xyzw=None,
        base_twist=None,
        imu_quat_xyzw=track.base_quat_xyzw,
        imu_angular_velocity=angular,
        imu_linear_acceleration=turn.inv().apply(acceleration + np.array((0.0, 0.0, 9.81))),
    )


def with_sensors(track):
    """With a sensor in world axes under each foot, which reads half of the true wrench."""
    true = offline(track)
    half = np.hstack((true.force, true.torque + np.cross(true.com, true.force))) / 2
    feet = ("left_foot", "right_foot")
    return replace(track, foot_wrenches=dict.fromkeys(feet, half), foot_links=dict.fromkeys(feet))


@cache
def squatting():
    """The biped squats and bows on the spot, with every sensor."""
    model = robot()[1]
    bend = np.array([("knee" in name) * 2 - ("_pitch" in name) for name in model.joint_names])
    bend[12:] = 0
    bow = np.array(["hip_pitch" in name for name in model.joint_names])
    position = np.outer(0.6 - 0.3 * np.cos(5 * TIME), bend) + np.outer(0.1 * np.sin(3 * TIME), bow)
    velocity = np.outer(1.5 * np.sin(5 * TIME), bend) + np.outer(0.3 * np.cos(3 * TIME), bow)
    pose, twist = over_the_left_foot(model, position, velocity)
    stamps_ns = 1000 * MS + np.arange(len(TIME)) * 10 * MS
    track = RobotTrack(
        stamps_ns, model.joint_names, position, velocity, pose[:, :3], pose[:, 3:], twist
    )
    inertial = {name: each for name, each in vars(on_imu(track)).items() if name.startswith("imu")}
    return with_noise(replace(with_sensors(track), **inertial))


def over_the_left_foot(model, position, velocity):
    """The root's poses and twists while that foot stands, turned by 0.7 rad."""
    foot = np.array((0.0, 0.0, 0.04, *Rotation.from_rotvec((0, 0, 0.7)).as_quat())), np.zeros(6)
    rows = zip(position, velocity, strict=True)
    roots = (coordinates(model, "left_foot", *foot, *row) for row in rows)
    return map(np.array, zip(*((q[:7], v[:6]) for q, v in roots), strict=True))
