"""The embedded biped's motion, as a robot's drivers would publish it: (topic, message) pairs."""

import numpy as np
from input_messages import edge, imu, joint_state, odometry, placement, tf_message

from centroidal_ros.demo.biped import URDF_PATH, biped_track

PARAMETERS = {"input": "joint_states", "urdf": str(URDF_PATH)}
SQUAT = range(440, 640)  # rows; one second, with both feet down
FRAME = placement((2.0, -1.0, 0.0), (0.0, 0.0, np.pi / 2))  # of the motion, in `odom`
IMU_MOUNT = placement((0.03, 0.0, 0.1), (np.pi, 0.2, 1.0))


def stamp(row):
    return 10**10 + int(biped_track().stamps_ns[row])


def pelvis(row):
    return FRAME @ placement(biped_track().base_position[row])


def joints(row, columns=slice(None)):
    track = biped_track()
    values = track.joint_position[row, columns], track.joint_velocity[row, columns]
    return "joint_states", joint_state(stamp(row), track.joint_names[columns], *values)


def odom(row):
    return "odom", odometry(
        stamp(row), "odom", "pelvis", pelvis(row), biped_track().base_twist[row]
    )


def with_odometry(rows):
    return [each for row in rows for each in (odom(row), joints(row))]


def with_tf(rows):
    yield "/tf_static", tf_message(edge(0, "map", "odom", (5.0, 0.0, 0.0)))
    for row in rows:
        yield "/tf", tf_message(edge(stamp(row), "odom", "pelvis", pelvis(row)))
        yield joints(row)


def with_imu(rows):
    """The IMU is upside down, and only /tf_static knows of it."""
    yield "/tf_static", tf_message(edge(0, "pelvis", "imu_link", IMU_MOUNT))
    for row in rows:
        yield "imu", imu(stamp(row), "imu_link", pelvis(row) @ IMU_MOUNT)
        yield joints(row)
