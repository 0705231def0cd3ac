"""The body's points as signals for the smoother: their mass centre, and each point from there.

The centre moves far more gently than any limb and is less noisy, so it gets its own bandwidth.
"""

from functools import cache

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.smoother import Bank, MotionModels
from centroidal_ros.human.model.mechanics import MassModel
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.settings import Settings

# log₁₀ of the agility [1/s⁵], decay time [s] and rhythm [rad/s]. The two rhythms are the bounce of
# walking and of running; each is a broad peak, from about half to twice its frequency.
_MODELS = np.array(
    [
        (2.3, 0.2, 0.0),
        (3.6, 0.2, 0.0),
        (4.8, 0.2, 0.0),
        (5.2, 0.4, 11.0),
        (5.7, 0.15, 0.0),
        (6.4, 0.15, 0.0),
        (6.5, 0.4, 17.0),
        (7.3, 0.2, 0.0),
        (8.2, 0.2, 0.0),
    ]
)
# Parts: the centre; hips, shoulders and head; knees and arms; feet. By signal, the centre first.
_PARTS = (0, 1, 1, 1, 1, 2, 2, 3, 3, 2, 2, 2, 2, 3, 3, 3, 3, 1)
# The most agile model for each part's level and vertical motion. What is quicker than that is
# mostly skin and clothing, which a tracker sees and a force plate does not.
_MOST_AGILE = np.array([(7.3, 8.2), (5.7, 7.3), (6.4, 7.3), (7.3, 7.3)])
_RELUCTANCE = 140.0  # log-likelihood that it takes to go beyond, as in a pirouette or a somersault
_BOUNCING = 1  # the one group that has a rhythm: the centre's height
_POINT_VOTE = 0.25  # a point's weight in choosing a model: those of one part are not independent
_CAUTION = 1.3  # times the noise's variance: too little smoothing costs more than too much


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
        votes[3:] *= _POINT_VOTE
        bias = np.where(_MODELS[:, :1] <= _MOST_AGILE.ravel(), 0.0, -_RELUCTANCE)
        bias[bias[:, 0] < 0.0, 0] = -np.inf  # friction limits how quickly the centre can swerve
        bias[(_MODELS[:, 2:] > 0.0) & (np.arange(_MOST_AGILE.size) != _BOUNCING)] = -np.inf
        models = MotionModels(np.column_stack((10.0 ** _MODELS[:, 0], _MODELS[:, 1:])))
        noise_share = _CAUTION * np.repeat((self._split**2).sum(axis=1), 3)
        self.bank = Bank(models, votes, noise_share, bias)

    def from_points(self, points: Array) -> Array:
        """(C,) from (P, 3)."""
        return (self._split @ points).ravel()

    def to_motion(self, signals: Array) -> Array:
        """(P, 3 K) from K derivatives (K, C)."""
        orders = len(signals)
        return self._join @ signals.reshape(orders, -1, 3).swapaxes(0, 1).reshape(-1, 3 * orders)


@cache
def signals_for(point_count: int) -> Signals:
    """The signals of a body with that many points."""
    return Signals(point_count)
