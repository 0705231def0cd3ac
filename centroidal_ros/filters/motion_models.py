"""A bank of Kalman models of one coordinate, from nearly still to agile.

The state is position, velocity and an acceleration that decays. Covariances are in units of the
measurement noise's variance, so gains depend on the time steps alone and all signals share them.
"""

import math
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.lazy import lazy

_TERMS = 48  # of the exponential series: ample for steps of up to 0.5 s
_UNKNOWN_VELOCITY = 1e5  # [1/s²]
_SAME_STEP = 2e-4  # relative; stamps rounded to microseconds differ by less


@dataclass
class Gain:
    """One predict and update step of all M models."""

    transition: Array  # (M, 3, 3)
    gain: Array  # (M, 3, 1)
    innovation_variance: Array  # (M, 1)
    covariance: Array  # (M, 3, 3), after the update
    step: float = math.inf  # [s]
    settled: bool = False  # another step of this length has the same gain

    @lazy
    def closed_loop(self) -> Array:
        """(M, 3, 3): what the new state keeps of the last one."""
        return self.transition - self.gain * self.transition[:, :1]

    @lazy
    def backward(self) -> Array:
        """(M, 6, 4): a step of the backward pass as one product.

        From the adjoint and the innovation, to the state's correction and the adjoint before it.
        """
        step = np.zeros((len(self.gain), 6, 4))
        step[:, :3, :3], step[:, 3:, :3] = self.covariance, self.closed_loop.swapaxes(1, 2)
        step[:, 3:, 3] = self.transition[:, 0] / self.innovation_variance
        return step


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
        covariance = np.tile(np.diag([1.0, _UNKNOWN_VELOCITY, 0.0]), (self.count, 1, 1))
        covariance[:, 2, 2] = agility * decay / 2
        nothing = np.zeros_like(covariance)  # comes before the first sample
        self.first_gain = Gain(nothing, nothing[..., :1], np.ones((self.count, 1)), covariance)

    def next_gain(self, last: Gain, step: float) -> Gain:
        """For a measurement `step` [s] after the last. At a steady rate it soon costs nothing."""
        steady = abs(step - last.step) < _SAME_STEP * step
        if steady and last.settled:
            return last
        step = last.step if steady else step
        transition, noise = (step**self._orders @ self._series).reshape(2, -1, 3, 3)
        predicted = transition @ last.covariance @ transition.swapaxes(1, 2) + noise
        variance = predicted[:, :1, 0] + 1.0
        gain = predicted[:, :, :1] / variance[:, None]
        updated = predicted - gain * predicted[:, :1]
        updated = 0.5 * (updated + updated.swapaxes(1, 2))
        settled = steady and (np.abs(updated - last.covariance) <= 1e-7 * np.abs(updated)).all()
        return Gain(transition, gain, variance, updated, step, bool(settled))
