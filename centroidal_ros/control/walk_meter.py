"""Measures a simulated walk from the simulator's truth."""

import math

import numpy as np

from centroidal_ros.control.legged.gait import rotation
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array

RUN_UP = 2.0  # [s] that the mean velocity leaves out; half of a shorter run
LEAST_LIFT = 0.02  # [m] of a whole sole, that makes a step


class WalkMeter:
    """`corners` (C, 3) [m] are those of all soles, which are MuJoCo's geoms 1 to C."""

    def __init__(self, plant: Plant, corners: Array, com: Array) -> None:
        self._feet = np.repeat(np.arange(len(plant.soles)), list(map(len, plant.soles)))
        self._left = corners[:, 1] > com[1]
        self._firsts = np.flatnonzero(np.diff(self._feet, prepend=-1))
        self._floors = np.minimum.reduceat(corners[:, 2], self._firsts)  # [m] where each last stood
        self._lifted = np.zeros(len(plant.soles), bool)
        # Weights of the corners that give the feet's own heading, however the trunk twists.
        self._ahead = corners[:, 0] - corners[:, 0].mean()
        self._com, self._yaw = com, 0.0
        self._moves: list[tuple[float, ...]] = []  # in each period: forwards, leftwards, and turned
        self.steps = 0
        self.gap = float(corners[self._left, 1].min() - corners[~self._left, 1].max())

    def add(self, corners: Array, touching: np.ndarray, com: Array, yaw: float) -> None:
        """After each period. `touching` holds the numbers of the geoms that are in contact."""
        down = np.zeros(len(self._lifted), bool)
        down[self._feet[touching[(touching > 0) & (touching <= len(corners))] - 1]] = True
        heights = np.minimum.reduceat(corners[:, 2], self._firsts)
        self.steps += int((self._lifted & down).sum())
        self._lifted = ~down & (self._lifted | (heights > self._floors + LEAST_LIFT))
        self._floors[down] = heights[down]
        x, y, _ = self._ahead @ corners
        across = corners[:, :2] @ rotation(math.atan2(y, x))[:, 1]
        self.gap = min(self.gap, float(across[self._left].min() - across[~self._left].max()))
        turned = math.remainder(yaw - self._yaw, math.tau)
        self._moves.append((*(com - self._com)[:2] @ rotation(yaw), turned))
        self._com, self._yaw = com, yaw

    def mean_twist(self) -> list[float]:
        """Forwards and leftwards [m/s], and the turn rate [rad/s]."""
        moves = self._moves[min(round(RUN_UP / PERIOD), len(self._moves) // 2) :]
        return list(map(float, np.mean(moves or [(0, 0, 0)], axis=0) / PERIOD))
