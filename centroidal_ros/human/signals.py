"""The body's points as signals for the smoother: their mass centre, and each point from there.

The centre moves far more gently than any limb and is less noisy, so it gets its own bandwidth.
"""

from functools import cache

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.motion_models import MotionModels
from centroidal_ros.core.smoother import Bank
from centroidal_ros.human.mechanics import MassModel
from centroidal_ros.human.tables import load_segments
from centroidal_ros.settings import Settings

# Agility [1/s⁵], decay time [s], rhythm [rad/s].
MODELS = np.array([(10.0**power, 0.1, 0.0) for power in (2.3, 3.3, 4.3, 5.3, 6.3, 7.3, 8.3)])
TOP = [7.4, 8.4, 7.4, 8.4, 7.4, 8.4, 8.4, 8.4]
VOTE = 0.25
# The centre; hips, shoulders and head; knees and arms; feet.
_PARTS = (0, 1, 1, 1, 1, 2, 2, 3, 3, 2, 2, 2, 2, 3, 3, 3, 3, 1)


class Signals:
    """Maps P points to C = 3 (P + 1) signals and back."""

    def __init__(self, point_count: int) -> None:
        # An average body's shares, so that changing the mass parameters never disturbs the filter.
        average = load_segments(Settings(), Health()).values()
        shares = MassModel(1.0, average, (), point_count).shares
        relative = np.eye(point_count) - shares
        self._split = np.vstack((shares, relative))
        self._join = np.hstack((np.ones((point_count, 1)), relative))

        parts = np.array(_PARTS + (2,) * (point_count + 1 - len(_PARTS)))
        groups = (2 * parts[:, None] + (0, 0, 1)).ravel()  # level, then vertical
        votes = np.eye(groups.max() + 1)[groups]
        votes[3:] *= VOTE
        bias = np.where(np.log10(MODELS[:, :1]) > TOP, -1e9, 0.0)
        noise_share = np.repeat((self._split**2).sum(axis=1), 3)
        self.bank = Bank(MotionModels(MODELS), votes, noise_share, bias)

    def from_points(self, points: Array) -> Array:
        """(..., C) from (..., P, 3)."""
        return (self._split @ points).reshape(*points.shape[:-2], -1)

    def to_motion(self, signals: Array) -> Array:
        """(..., P, 3 K) from K derivatives (..., K, C)."""
        *batch, orders, _ = signals.shape
        by_point = signals.reshape(*batch, orders, -1, 3).swapaxes(-2, -3)
        return self._join @ by_point.reshape(*batch, -1, 3 * orders)


@cache
def signals_for(point_count: int) -> Signals:
    """The signals of a body with that many points."""
    return Signals(point_count)
