"""Skeletons whose origin travels with the pelvis, and where the stance feet say that they go."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, PerInstant, components
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.human.model.proportions import ANKLES, HEELS, TOES, stature
from centroidal_ros.human.noise import MIN_NOISE
from centroidal_ros.settings import Settings

ANCHORED = (
    "The skeleton's origin travels with the pelvis, as in MediaPipe's world landmarks. Its travel "
    "is taken from the stance feet, which assumes a level floor and a foot on it that keeps still."
)
NO_STANCE = (
    "the skeleton is root-relative and no foot seems to stand, as in running or jumping; "
    "velocity, XCoM, wrench, CMP and ZMP are withheld"
)

# Shares of the trunk's length.
_CENTRED = 0.08  # within which mid-hip counts as being at the origin
_ROOT_REACH = 0.3  # SMPL's root joint is about half that from mid-hip

_FEET = np.r_[ANKLES, HEELS, TOES]  # left, right, left, ...
_OTHER_SIDE = np.arange(len(_FEET)) ^ 1
_ANKLE_HEIGHT = 0.05  # of an ankle keypoint over the floor, in statures
_PRIORS = np.repeat((0.05, 0.25, 1.0), 2)  # a toe keeps still for longest, an ankle hardly at all
_LIFT = 0.01  # [m] over its twin on the other foot, at which a point's weight has fallen by e
_SWAY = 0.08  # [m/s] by which the pelvis leaves its recent velocity
_NOISE_REACH = 5.0  # deviations, so that weights do not follow the noise and make it a drift
_RECALL = 0.1  # [s] over which that velocity is averaged
_FASTEST_SLIP = 2.0  # [m/s]; if all points seem to move faster, the recent velocity holds
_SETTLING = 2.0  # [s] over which the lower ankle is drawn back to the floor
# Shares of body weight that walking does not reach.
_LEAST_LOAD, _MOST_LOAD, _MOST_SHEAR = 0.35, 1.9, 0.6
_RECOVERY_NS = 2 * NS_PER_S


def is_root_relative(keypoints: Array, picked: Array) -> bool | None:
    """Whether the origin is at mid-hip, or at one of `keypoints` (K, 3) close to it.

    None if the picked points (P, 3) lack a hip or a shoulder.
    """
    axes = picked[:4].T.tolist()
    offset = math.hypot(*(left + right for left, right, _, _ in axes))
    trunk = math.hypot(*(a + b - left - right for left, right, a, b in axes))
    if math.isnan(trunk):
        return None
    near = offset < _ROOT_REACH * trunk
    return offset < _CENTRED * trunk or (near and bool((keypoints == 0.0).all(axis=1).any()))


class StanceAnchor:
    """Moves a root-relative skeleton so that what it stands on keeps still over a level floor.

    Each point of the feet gives the root's velocity, if it is at rest. Those count most that are
    lower than their twin on the other foot, and that agree with the root's recent velocity.
    """

    def __init__(self, settings: Settings) -> None:
        self._floor = settings.floor
        self._belt = np.array((*settings.ground_velocity, 0.0))
        self._feet = np.full((len(_FEET), 3), np.nan)
        self._offset, self._velocity = np.zeros(3), np.zeros(3)
        self._age = 0.0

    def place(self, points: Array, step: float, noise: float) -> Array:
        """Points (P, 3) [m] in the world, `step` [s] after the last. Any may be NaN."""
        feet = points[_FEET]
        if step:
            self._age += step
            velocity = self._root_velocity(feet, step, noise - MIN_NOISE)
            self._velocity += min(step / min(_RECALL, self._age), 1.0) * (velocity - self._velocity)
            self._offset += step * (velocity + self._belt)
        self._feet = feet
        ankle = min(feet[:2, 2].tolist()) + self._offset[2]
        sunk = self._floor + _ANKLE_HEIGHT * float(stature(points)) - ankle
        if abs(sunk) < 2.0:
            self._offset[2] += sunk * (step / _SETTLING if self._age else 1.0)
        return points + self._offset

    def _root_velocity(self, feet: Array, step: float, noise: float) -> Array:
        surprises = (self._feet - feet) / step - self._velocity
        spread = (
            _SWAY**2
            + (_NOISE_REACH * noise / step) ** 2
            + (_FASTEST_SLIP * math.exp(-self._age / _RECALL)) ** 2
        )
        lifts = np.fmax(feet[:, 2] - feet[_OTHER_SIDE, 2] - noise, 0.0)
        weights = (
            _PRIORS * np.exp(-lifts / (_LIFT + noise)) / (spread + squared_norm(surprises)) ** 2
        )
        seen = weights >= 0.0
        total = weights[seen].sum() + 0.01 / (spread + _FASTEST_SLIP**2) ** 2
        return self._velocity + weights[seen] @ surprises[seen] / total


class StanceCheck:
    """In flight the anchor holds on to a moving foot, and asks for forces that no stance gives."""

    def __init__(self) -> None:
        self._failed_ns = -_RECOVERY_NS

    def fails(self, state: CentroidalState) -> PerInstant:
        """Whether such a force has lately been seen, at the next instant or in the next series."""
        x, y, z = components(state.force / state.weight)
        odd = (z < _LEAST_LOAD) | (z > _MOST_LOAD) | (x * x + y * y > _MOST_SHEAR**2)
        failed_ns = np.where(odd, state.stamp_ns, self._failed_ns)
        self._failed_ns = int(failed_ns.max())
        latest_ns = np.maximum.accumulate(failed_ns) if failed_ns.ndim else self._failed_ns
        return state.stamp_ns - latest_ns < _RECOVERY_NS
