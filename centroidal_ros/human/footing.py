"""What a stretch of motion shows about the floor and about this tracker's feet."""

from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, PerInstant
from centroidal_ros.core.health import Health
from centroidal_ros.human.model.proportions import ANKLES, HEELS, TOES, stature
from centroidal_ros.human.observation import check_posture
from centroidal_ros.settings import Settings

FOOT_POINTS = slice(HEELS.start, TOES.stop)  # left heel, right heel, left toe, right toe

_ANKLE_HEIGHT = 0.05  # of an ankle keypoint over the sole, in statures
_HIGHEST_REST = 0.12  # [m] over the floor; a foot that never comes lower is not on it
_SIDES_DIFFER = 0.012  # [m] at most, in the height of one keypoint on the two feet
_HEEL_OVER_TOE = 0.04  # [m] at most, on a flat foot
_SLIDING = 0.4  # [m/s] of the standing foot, from which the ground is taken to move
_HISTORY, _HISTORY_STEP_NS = 128, 30_000_000  # motions kept live, so about 4 s


class Footing(NamedTuple):
    """For one instant, or with a leading axis for a series."""

    floor: PerInstant  # [m], z of the ground
    rest: Array  # (..., 4) [m], z of FOOT_POINTS when they are down
    belt: PerInstant  # [m/s], x + 1j y of the ground's velocity
    stature: PerInstant  # [m]
    noise: PerInstant  # [m]
    guessed: Mask  # (..., 2): the feet whose toes come from proportions, and so are always level


def find_footing(motions: Array, noise: float, absent: Mask, settings: Settings) -> Footing:
    """From N motions (N, P, 9), during much of which some foot is on the ground."""
    count = len(motions)
    height = float(stature(motions[:: count // 8 + 1, :, :3]).mean())
    feet = motions[:, FOOT_POINTS]
    floor = settings.ground_height
    if settings.ground_from_feet:
        ankles = np.sort(motions[:, ANKLES, 2].min(axis=1))
        floor = float(ankles[count // 4]) - _ANKLE_HEIGHT * height

    rest = np.sort(feet[..., 2], axis=0)[count // 8].reshape(2, 2)
    rest = np.minimum(rest, rest[:, ::-1] + _SIDES_DIFFER)
    rest[0] = np.minimum(rest[0], rest[1] + _HEEL_OVER_TOE)
    rest = np.minimum(rest.ravel(), floor + _HIGHEST_REST)

    clearance = feet[..., 2] - rest
    down = feet[np.arange(count), clearance.argmin(axis=1)]
    down = down[clearance.min(axis=1) < 0.02]
    belt = complex(*settings.ground_velocity)
    if len(down) > count // 3:
        sliding = complex(*np.sort(down[:, 3:5], axis=0)[len(down) // 2])
        if abs(sliding - belt) > _SLIDING:
            belt = sliding
    return Footing(floor, rest, belt, height, noise, absent[TOES])


class FootingWatch:
    """The footing of a live run, from its last few seconds. It warns about them too."""

    def __init__(self, settings: Settings, health: Health, start_ns: int, point_count: int) -> None:
        self._settings = settings
        self._health = health
        self._history = np.empty((_HISTORY, point_count, 9))
        self._kept = 0
        self._start_ns = self._keep_ns = self._refresh_ns = start_ns
        self._check_ns = start_ns + NS_PER_S
        self._footing: Footing | None = None

    def follow(
        self, stamp_ns: int, motion: Array, noise: float, absent: Mask, pinned: bool
    ) -> Footing:
        """Take one instant's motion (P, 9). A `pinned` body is in no place to be warned about."""
        if stamp_ns >= self._keep_ns:
            self._history[self._kept % _HISTORY] = motion
            self._kept, self._keep_ns = self._kept + 1, stamp_ns + _HISTORY_STEP_NS
        if self._footing is None or stamp_ns >= self._refresh_ns:
            motions = self._history[: self._kept]
            self._footing = find_footing(motions, noise, absent, self._settings)
            self._refresh_ns = stamp_ns + min((stamp_ns - self._start_ns) // 8, NS_PER_S // 2)
            if stamp_ns >= self._check_ns and not pinned:
                self._check_ns = stamp_ns + 2 * NS_PER_S
                check_posture(motions[..., :3], self._footing.floor, self._health)
                check_belt(self._footing, self._settings, self._health)
        return self._footing


def check_belt(footing: Footing, settings: Settings, health: Health) -> None:
    """Warn when the standing foot keeps moving over the declared ground."""
    if footing.belt == complex(*settings.ground_velocity):
        health.clear("feet slide")
        return
    health.warn(
        "feet slide",
        f"The standing foot moves at [{footing.belt.real:.2f}, {footing.belt.imag:.2f}] m/s. "
        "On a treadmill, set ground_velocity to that, or the XCoM and its margin are wrong.",
    )
