"""How real drivers depart from ROS's conventions, and the conversion of their rows."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import IDENTITY, multiply, turn_by
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, GYRO, ORIENTATION
from centroidal_ros.streams.stream import Convention

LINEAR, ANGULAR = slice(7, 10), slice(10, 13)  # in a row of the base
# The product of quaternions is bilinear, and a rotation matrix is quadratic in its quaternion.
_PRODUCT = np.array([[multiply(a, b) for b in np.eye(4).tolist()] for a in np.eye(4).tolist()])
_INVERSE = np.array((-1.0, -1.0, -1.0, 1.0))
_ROTATION = np.einsum("avm,b,mbw->abwv", _PRODUCT, _INVERSE, _PRODUCT)[..., :3, :3].reshape(16, 9)
_TURN = 2.0 * (_INVERSE[:, None, None] * _PRODUCT)[..., :3].reshape(16, 3)
_HALF_ROLL = 1.0, 0.0, 0.0, 0.0
_RARE = 0.5


def rotations(quats: Array) -> Array:
    """The matrices (N, 3, 3) of quaternions (N, 4)."""
    pairs = (quats[:, :, None] * quats[:, None]).reshape(-1, 16)
    return np.asarray(pairs.dot(_ROTATION).reshape(-1, 3, 3))


def turns(quats: Array) -> Array:
    """The small rotations (N − 1, 3) [rad] between quaternions (N, 4), in the body's axes."""
    return np.asarray((quats[:-1, :, None] * quats[1:, None]).reshape(-1, 16).dot(_TURN))


def _mapped(maps: Sequence[tuple[slice, Array]], rows: Array) -> Array:
    rows = rows.copy()
    for columns, matrix in maps:
        rows[:, columns] = rows[:, columns].dot(matrix)
    return rows


def _scaled(key: str, text: str, columns: slice, factor: float, rarity: float = 0.0) -> Convention:
    return Convention(key, text, partial(_mapped, [(columns, factor * np.eye(3))]), rarity)


def _turned(
    key: str, text: str, mount: Sequence[float], world: Sequence[float] = IDENTITY[3:],
    rarity: float = 0.0,
) -> Convention:  # fmt: skip
    """`mount` takes the IMU's axes to its link's, and `world` its world's to ours."""
    axes, back = rotations(np.array([mount]))[0].T, (_INVERSE * mount).tolist()
    quats = np.array([multiply(world, multiply(each, back)) for each in np.eye(4).tolist()])
    maps = (ORIENTATION, quats), (GYRO, axes), (ACCELEROMETER, axes)
    return Convention(key, text, partial(_mapped, maps), rarity)


def mounted(rpy: Sequence[float], key: str = "rotation", rarity: float = 0.0) -> Convention:
    """An IMU that is turned on its link by a roll, pitch and yaw [rad], as in a URDF."""
    roll, pitch, yaw = rpy
    mount = multiply(turn_by(0, 0, yaw), multiply(turn_by(0, pitch, 0), turn_by(roll, 0, 0)))
    text = f"The IMU is read as mounted at imu_mount: [{roll:.4g}, {pitch:.4g}, {yaw:.4g}]."
    return _turned(key, text, mount, rarity=rarity)


def _from_world(columns: slice, rows: Array) -> Array:
    rows = rows.copy()
    rows[:, columns] = (rows[:, None, columns] @ rotations(rows[:, 3:7]))[:, 0]
    return rows


_QUARTERS = [math.pi / 2 * each for each in (0, 1, 2, -1)]
_FACES = [(roll, 0.0) for roll in _QUARTERS] + [(0.0, math.pi / 2), (0.0, -math.pi / 2)]
_IN_WORLD = "The base's {} twist fits its pose in the world's axes, not in the child frame's."

# A stream applies its conventions in the order of their keys.
BASE = (
    Convention("linear twist", _IN_WORLD.format("linear"), partial(_from_world, LINEAR)),
    Convention("angular twist", _IN_WORLD.format("angular"), partial(_from_world, ANGULAR)),
    _scaled("angular twist", "The base's twist is in degrees, not rad/s.", ANGULAR, math.pi / 180),
)
IMU = (
    Convention(
        "axes",
        "The IMU's quaternion is read as w, x, y, z.",
        partial(_mapped, [(ORIENTATION, np.roll(np.eye(4), 1, axis=0))]),
    ),
    _scaled("gyro unit", "The IMU's gyro is in degrees a second, not rad/s.", GYRO, math.pi / 180),
    _scaled("accelerometer unit", "The IMU's acceleration is in g, not m/s².", ACCELEROMETER, 9.81),
    _turned("axes", "The IMU's orientation is read as in NED.", IDENTITY[3:], _HALF_ROLL, _RARE),
    _scaled("axes", "The IMU's acceleration is read as negated.", ACCELEROMETER, -1.0, _RARE),
)
# Only for an IMU whose mount the user has not given; the first only if its link has z up.
IMU_MOUNTS = (
    _turned("axes", "The IMU is read as NED, with its z down.", _HALF_ROLL, _HALF_ROLL, _RARE),
    *(
        mounted((*face, yaw), "axes", 2 * _RARE)
        for face, yaw in product(_FACES, _QUARTERS)
        if any((*face, yaw))
    ),
)
