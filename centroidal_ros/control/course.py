"""Turns a commanded velocity into a heading and a velocity that the legs can follow."""

import math

import numpy as np

from centroidal_ros.control.gait import rotation
from centroidal_ros.control.plant import GRAVITY, Plant
from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array

ACCELERATION = 0.06  # [g]
CATCH_UP = 0.3  # [ω]: the rate at which lost ground is made up, so the mean speed is right
LEASH = 0.15  # share of the CoM's height: ground lost beyond this, as to a push, is given up
YAW_LEASH = 0.4  # [rad], likewise


class Course:
    """A point that moves as commanded, and that the CoM follows."""

    def __init__(self, plant: Plant, com: Array, heading: float, fastest: Array) -> None:
        """`fastest` (3,) bounds the command."""
        self._plant = plant
        self._fastest = fastest
        self._point = com[:2].copy()
        self._twist = np.zeros(3)
        self.heading = heading  # [rad]
        self.velocity = np.zeros(2)  # [m/s], in the heading's axes

    @property
    def moving(self) -> bool:
        return bool(self._twist.any())

    @property
    def yaw_rate(self) -> float:
        return float(self._twist[2])

    def advance(self, command: Array, com: Array, yaw: float) -> None:
        """By one period. `command` (3,) is forwards, leftwards [m/s] and the turn rate [rad/s]."""
        plant = self._plant
        most = ACCELERATION * GRAVITY * PERIOD * np.array((1.0, 1.0, 1.0 / plant.height))
        wanted = np.clip(command, -self._fastest, self._fastest)
        self._twist = np.clip(wanted, self._twist - most, self._twist + most)
        self.heading += PERIOD * self.yaw_rate
        ahead = math.remainder(self.heading - yaw, math.tau) * self.moving
        self.heading += min(max(ahead, -YAW_LEASH), YAW_LEASH) - ahead
        to_world, leash = rotation(self.heading), LEASH * plant.height * self.moving
        behind = np.clip((self._point - com[:2]) @ to_world, -leash, leash)
        self._point = com[:2] + to_world @ (behind + PERIOD * self._twist[:2])
        self.velocity = self._twist[:2] + CATCH_UP * plant.frequency * behind
