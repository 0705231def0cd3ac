"""The contact schedule, and the paths of the feet that swing.

Two groups of feet take turns: a biped's left and right, or a trot's diagonal pairs. The clock
starts a swing, and the node's contacts end it, early or late.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array

EARLIEST = 0.65  # share of a swing before which a contact is the lift-off, or a stumble
LATEST = 1.7  # share after which a foot is taken to stand, whatever the node says
LATE_DESCENT = 5.0  # [m/s²] by which a late foot speeds up its descent
_ARRIVAL = 0.9  # share by which the foot is over its foothold

# Coefficients of 1, s, ... s⁵ for the share s of a swing, and of the first two derivatives.
_DERIVE = np.diag(np.arange(1.0, 6.0), -1)
_TRAVEL, _ARCH, _PRESS = (
    np.array((row, row @ _DERIVE, row @ _DERIVE @ _DERIVE))
    for row in np.array(
        (
            (0, 0, 0, 10, -15, 6),  # from 0 to 1 with the least jerk
            (0, 0, 16, -32, 16, 0),  # up to 1 and back
            (0, 0, 0, 1, -1, 0),  # back at 0, with a slope of −1
        )
    )
)


class FootTarget(NamedTuple):
    """Where the middle of a sole is to be now, world frame."""

    motion: Array  # (3, 3): position [m], velocity and acceleration
    yaw: Array  # (3,): angle [rad], rate and acceleration


@dataclass
class Swing:
    """One foot's way to a foothold, which may move meanwhile. Poses are x, y, z [m], yaw [rad]."""

    start: Array
    end: Array

    def at(self, phase: float, duration: float, lift: float, landing_speed: float) -> FootTarget:
        """Past a `phase` of 1 the foot goes on down, from `landing_speed` [m/s]."""
        travel = _evaluate(_TRAVEL, phase / _ARRIVAL, duration * _ARRIVAL)
        motion = np.outer(travel, self.end - self.start)
        motion[0] += self.start
        if phase < 1.0:
            motion[:, 2] += _evaluate(
                lift * _ARCH + landing_speed * duration * _PRESS, phase, duration
            )
        else:
            late = (phase - 1.0) * duration
            motion[:, 2] -= landing_speed * np.array((late, 1.0, 0.0))
            motion[:, 2] -= LATE_DESCENT * np.array((late**2 / 2, late, 1.0))
        return FootTarget(motion[:, :3], motion[:, 3])


class Gait:
    """Which feet swing. Between two swings all feet stand."""

    def __init__(self, groups: Sequence[Sequence[int]], lift: float, landing_speed: float) -> None:
        self.groups, self._shape = groups, (lift, landing_speed)
        self.turn = 0  # the group that swings, or else is next
        self.swings: dict[int, Swing] = {}  # by foot
        self.pause = 0.0  # [s] for which all feet still stand
        self.phase = 0.0  # share of the swing that has passed
        self.duration = 1.0  # [s] of the swing, which may change meanwhile

    @property
    def remaining(self) -> float:
        """[s] of the swing that is under way or next. A late foot is expected at any moment."""
        return max((1.0 - self.phase) * self.duration, 0.08 * self.duration)

    def advance(self, feet: Array, contacts: Sequence[bool], pause: float) -> bool:
        """Go on by one control period, and say whether that ends a swing.

        `feet` (F, 4) are their poses. `pause` [s] is to follow the swing.
        """
        if not self.swings:
            self.pause = max(self.pause - PERIOD, 0.0)
            if not self.pause:
                self.swings = {f: Swing(feet[f], feet[f].copy()) for f in self.groups[self.turn]}
            return False
        self.phase += PERIOD / self.duration
        for foot in list(self.swings):
            if self.phase > (EARLIEST if contacts[foot] else LATEST):
                del self.swings[foot]
        if not self.swings:
            self.turn, self.phase, self.pause = 1 - self.turn, 0.0, pause
        return not self.swings

    def targets(self) -> dict[int, FootTarget]:
        swings = self.swings.items()
        return {foot: swing.at(self.phase, self.duration, *self._shape) for foot, swing in swings}


def _evaluate(polynomials: Array, phase: float, duration: float) -> Array:
    """(3,): the value and its first two rates per second. Past the end it stays as it was there."""
    return polynomials @ min(phase, 1.0) ** np.arange(6) / duration ** np.arange(3)


def rotation(yaw: float) -> Array:
    """(2, 2), from the axes of that heading to the world's."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array(((cos, -sin), (sin, cos)))
