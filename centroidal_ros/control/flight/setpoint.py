"""Where the drone should be."""

import numpy as np

from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array

# Along x, y and z, and about z.
MAX_SPEED = np.array((2.0, 2.0, 1.0, 1.0))  # [m/s], [rad/s]
MAX_ACCELERATION = np.array((2.0, 2.0, 2.0, 1.0))  # [m/s²], [rad/s²]
_RESPONSE = 0.3  # [s], the time constant of a change in velocity


class Setpoint:
    """The base's x, y, z [m] and yaw [rad] in the world, (4,), and their rates."""

    def __init__(self, position: Array, yaw: float) -> None:
        self.position = np.append(position, yaw)
        self.velocity, self.acceleration = np.zeros(4), np.zeros(4)

    def advance(self, command: Array) -> None:
        """By one period, towards (4,): forwards, leftwards, upwards [m/s] and turning [rad/s]."""
        wanted = np.clip(command, -MAX_SPEED, MAX_SPEED)
        level = complex(*wanted[:2]) * np.exp(1j * self.position[3])
        wanted[:2] = level.real, level.imag
        change = (wanted - self.velocity) / _RESPONSE
        self.acceleration = np.clip(change, -MAX_ACCELERATION, MAX_ACCELERATION)
        self.velocity += PERIOD * self.acceleration
        self.position += PERIOD * self.velocity
