"""Rigid transforms as seven plain floats. One at a time, these cost a tenth of numpy's."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import Array

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # xyzw
# x, y, z, qx, qy, qz, qw of a frame in its parent: it maps the frame's points into the parent.
Pose = tuple[float, ...]

IDENTITY: Pose = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
_NORM_TOLERANCE = 0.1  # rounded digits pass; Euler angles in a quaternion's fields mostly do not


def unit_quaternion(quaternion: Sequence[float]) -> Quaternion:
    """Of length one, or NaN for one that is no rotation."""
    norm = math.hypot(*quaternion)
    if not abs(norm - 1.0) <= _NORM_TOLERANCE:
        norm = math.nan
    x, y, z, w = quaternion
    return x / norm, y / norm, z / norm, w / norm


def make_pose(position: Sequence[float], quaternion: Sequence[float]) -> Pose:
    return *position, *unit_quaternion(quaternion)


def is_valid(pose: Pose) -> bool:
    return math.isfinite(sum(pose))


def rotate(quaternion: Sequence[float], vector: Sequence[float]) -> Vector:
    x, y, z, w = quaternion
    a, b, c = vector
    if not (x or y or z):  # as of most sensors' mounts
        return a, b, c
    i, j, k = 2.0 * (y * c - z * b), 2.0 * (z * a - x * c), 2.0 * (x * b - y * a)
    return a + w * i + y * k - z * j, b + w * j + z * i - x * k, c + w * k + x * j - y * i


def multiply(left: Sequence[float], right: Sequence[float]) -> Quaternion:
    x, y, z, w = left
    a, b, c, d = right
    return (
        w * a + x * d + y * c - z * b,
        w * b + y * d + z * a - x * c,
        w * c + z * d + x * b - y * a,
        w * d - x * a - y * b - z * c,
    )


def turn_by(x: float, y: float, z: float) -> Quaternion:
    """From a rotation vector [rad]."""
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.5
    return x * scale, y * scale, z * scale, math.cos(angle / 2)


def turn_between(first: Sequence[float], second: Sequence[float]) -> Vector:
    """The rotation vector [rad] that turns one orientation into another, in their parent's axes."""
    x, y, z, w = first
    x, y, z, w = multiply(second, (-x, -y, -z, w))
    sine = math.hypot(x, y, z)
    scale = math.copysign(2.0, w) * math.atan2(sine, abs(w)) / sine if sine else 0.0
    return x * scale, y * scale, z * scale


def compose(b_to_c: Pose, a_to_b: Pose) -> Pose:
    """The pose of a in c."""
    turn = b_to_c[3:]
    x, y, z = rotate(turn, a_to_b[:3])
    return b_to_c[0] + x, b_to_c[1] + y, b_to_c[2] + z, *multiply(turn, a_to_b[3:])


def invert(pose: Pose) -> Pose:
    x, y, z, i, j, k, w = pose
    back = (-i, -j, -k, w)
    return *rotate(back, (-x, -y, -z)), *back


def interpolate(first: Pose, second: Pose, share: float) -> Pose:
    """The pose at constant linear and angular velocity: `first` at share 0, `second` at 1."""
    x, y, z = turn_between(first[3:], second[3:])
    step = turn_by(share * x, share * y, share * z)
    position = (a + share * (b - a) for a, b in zip(first[:3], second[:3], strict=True))
    return *position, *multiply(step, first[3:])


def move_screw(a_to_b: Pose, free: Sequence[float], moment: Sequence[float]) -> tuple[Vector, ...]:
    """A force and torque, or an angular and linear velocity, from a's axes and origin to b's."""
    x, y, z = a_to_b[:3]
    a, b, c = rotate(a_to_b[3:], free)
    i, j, k = rotate(a_to_b[3:], moment)
    return (a, b, c), (i + y * c - z * b, j + z * a - x * c, k + x * b - y * a)


def as_matrix(pose: Pose) -> Array:
    """The homogeneous matrix, (4, 4)."""
    a, b, c, x, y, z, w = pose
    return np.array(
        [
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - z * w), 2.0 * (x * z + y * w), a],
            [2.0 * (x * y + z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - x * w), b],
            [2.0 * (x * z - y * w), 2.0 * (y * z + x * w), 1.0 - 2.0 * (x * x + y * y), c],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )
