"""The cost of the legged Kalman filter beside a plain one, on the same samples."""

import time
from pathlib import Path

import numpy as np

from benchmarks.rivals.plain_filter import PlainFilter
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.robot.odometry.legged_filter import LeggedFilter, Reading
from centroidal_ros.settings import Settings

_STANDS = 0.2  # share of the weight on a foot, for the plain filter


def compare(urdf: Path, tracks: list[RobotTrack]) -> tuple[float, float, float]:
    """CPU [µs] a sample of ours and of the plain one, and the RMS gap of their velocities [m/s]."""
    settings = Settings(input="joint_states", base="imu")
    model, link = RobotModel(read_urdf(str(urdf)), settings), tracks[0].imu_link
    order = [tracks[0].joint_names.index(name) for name in model.joint_names]
    rows = []
    for track in tracks:
        imus = zip(
            track.imu_quat_xyzw,
            track.imu_angular_velocity,
            track.imu_linear_acceleration,
            strict=True,
        )
        joints = zip(track.joint_position[:, order], track.joint_velocity[:, order], strict=True)
        forces = np.column_stack([track.foot_wrenches[foot.name][:, 2] for foot in model.feet])
        loads = forces / (model.mass * settings.gravity)
        rows += zip(track.stamps_ns.tolist(), imus, joints, loads, strict=True)

    last_ns, (quat, gyro, force), joints, _ = rows[0]
    ours = LeggedFilter(settings, model, link, Reading(last_ns, gyro, force, quat, *joints))
    plain = PlainFilter(model, link, quat, joints[0])
    spent, gaps = np.zeros(2), []
    for stamp_ns, (quat, gyro, force), joints, loads in rows[1:]:
        start = time.process_time()
        ours.update(
            Reading(stamp_ns, gyro, force, quat, *joints), lambda _, loads=loads: loads.tolist()
        )
        middle = time.process_time()
        plain.update((stamp_ns - last_ns) / NS_PER_S, (quat, gyro, force), joints, loads > _STANDS)
        spent += middle - start, time.process_time() - middle
        gaps.append(np.sum((ours.kalman.velocity - plain.mean[3:6]) ** 2))
        last_ns = stamp_ns
    return *(1e6 * spent / len(gaps)), np.sqrt(np.mean(gaps))
