"""What a simulated robot's sensors read: MuJoCo's state, and white noise."""

from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.robot.model.library import pin

# Standard deviations.
BASE_POSITION_NOISE = 1e-3  # [m]
BASE_ORIENTATION_NOISE = 1e-3  # [rad]
BASE_TWIST_NOISE = (0.01, 0.01, 0.01, 0.003, 0.003, 0.003)  # [m/s], then [rad/s]
JOINT_POSITION_NOISE = 1e-4  # [rad]
JOINT_VELOCITY_NOISE = 0.02  # [rad/s]

Reader = Callable[[Array, Any], Array]  # from true values and their noise to a reading


def reader(random: np.random.Generator, noisy: bool) -> Reader:
    return random.normal if noisy else lambda values, _: values.copy()


def read_base(data: Any, stamp_ns: int, read: Reader) -> BaseSample:
    """The odometry of an MjData whose first joint is free."""
    qpos, qvel = data.qpos, data.qvel
    turn = pin.Quaternion(np.roll(qpos[3:7], -1))
    twist = np.concatenate((qvel[:3] @ turn.matrix(), qvel[3:6]))  # MuJoCo's is half in world
    error = pin.Quaternion(pin.exp3(read(np.zeros(3), BASE_ORIENTATION_NOISE)))
    return BaseSample(
        stamp_ns,
        read(qpos[:3], BASE_POSITION_NOISE),
        (turn * error).coeffs().copy(),
        read(twist, BASE_TWIST_NOISE),
    )
