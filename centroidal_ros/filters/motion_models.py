"""A bank of Kalman models of one coordinate, from nearly still to agile.

The state is position, velocity and an acceleration that decays. Covariances are in units of the
measurement noise's variance, so gains depend on the time steps alone and all signals share them.
"""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array

_TERMS = 48  # of the exponential series: ample for steps of up to 0.5 s
_UNKNOWN_VELOCITY = 1e5  # [1/s²]
_SAME_STEP = 2e-4  # relative; stamps rounded to microseconds differ by less


class Gain(NamedTuple):
    """One predict and update step of all M models."""

    transition: Array  # (M, 3, 3)
    gain: Array  # (M, 3, 1)
    innovation_variance: Array  # (M, 1)
    covariance: Array  # (M, 3, 3), after the update


class MotionModels:
    """Each model is a row: agility [1/s⁵], decay time [s] and rhythm [rad/s].

    Agility is the density of the random jerk over the noise's variance. A rhythm pulls the
    velocity back towards zero, as in the bounce of a gait.
    """

    def __init__(self, models: Array) -> None:
        agility, decay, rhythm = models.T
        self.count = len(models)
        drift = np.tile(np.eye(3, k=1), (self.count, 1, 1))
        drift[:, 2, 1], drift[:, 2, 2] = -(rhythm**2), -1 / decay
        power, spread = np.tile(np.eye(3), (self.count, 1, 1)), np.zeros_like(drift)
        series = [np.stack((power, spread))]
        spread = agility[:, None, None] * np.diag([0.0, 0.0, 1.0])
        for order in range(1, _TERMS):
            power = drift @ power
            series.append(np.stack((power, spread)) / float(math.factorial(order)))
            spread = drift @ spread + spread @ drift.swapaxes(1, 2)
        self._series = np.reshape(series, (_TERMS, -1))
        self._orders = np.arange(_TERMS)
        self.first_covariance = np.tile(np.diag([1.0, _UNKNOWN_VELOCITY, 0.0]), (self.count, 1, 1))
        self.first_covariance[:, 2, 2] = agility * decay / 2

    def gain(self, covariance: Array, step: float) -> Gain:
        """What follows from `covariance` (M, 3, 3) when a measurement comes `step` [s] later."""
        transition, noise = (step**self._orders @ self._series).reshape(2, -1, 3, 3)
        predicted = transition @ covariance @ transition.swapaxes(1, 2) + noise
        variance = predicted[:, :1, 0] + 1.0
        gain = predicted[:, :, :1] / variance[:, None]
        updated = predicted - gain * predicted[:, :1]
        return Gain(transition, gain, variance, 0.5 * (updated + updated.swapaxes(1, 2)))


class GainSequence:
    """The gains along one stream. At a steady rate they settle, and then cost nothing."""

    def __init__(self, models: MotionModels) -> None:
        self._models = models
        self._covariance = models.first_covariance
        self._step = math.inf
        self._settled: Gain | None = None

    def advance(self, step: float) -> Gain:
        """The gain for a measurement `step` [s] after the last."""
        steady = abs(step - self._step) < _SAME_STEP * step
        if steady and self._settled:
            return self._settled
        if not steady:
            self._step = step
        gain = self._models.gain(self._covariance, self._step)
        change = np.abs(gain.covariance - self._covariance)
        settled = steady and (change <= 1e-7 * np.abs(self._covariance)).all()
        self._covariance, self._settled = gain.covariance, gain if settled else None
        return gain
