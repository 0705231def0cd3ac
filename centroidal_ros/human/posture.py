"""What a person's posture shows: a seat, or axes that are turned."""

import math
from collections.abc import Sequence

from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.terrain import Foot
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.human.model.proportions import ANKLES, HIPS, KNEES, SHOULDERS, facing

SEATED = "something bears the pelvis, such as a seat"

_SEATED_THIGH = 0.15  # in statures, of the hips over the knees at most: a high stool
_SEATED_CLIMB = 0.2  # [m/s] of the pelvis at most
_BEHIND = 0.04  # [m] of the ZMP behind the heels at least
_SEAT_GIVE = 0.035  # [m] by which a seated pelvis rises and sinks
_CONVINCING = 5  # poses that are upright, or that are not


class Seat:
    """The pelvis is on a seat from when it rests behind the feet's reach until it leaves.

    In a squat the thighs are as level, but the CoM and the ZMP stay over the feet.
    """

    def __init__(self) -> None:
        self._height = math.nan  # [m], z of the pelvis when it sat down

    def bears(self, motion: Array, stature: float, feet: Sequence[Foot], body: Statics) -> bool:
        """At the next instant, from its `motion` (P, 9)."""
        left, right, _, _, left_knee, right_knee = motion[: KNEES.stop, :6].tolist()
        pelvis, climb = (left[2] + right[2]) / 2, (left[5] + right[5]) / 2
        if abs(pelvis - self._height) < _SEAT_GIVE:
            return True
        thighs_rise = pelvis - (left_knee[2] + right_knee[2]) / 2
        rests_low = thighs_rise < _SEATED_THIGH * stature and abs(climb) < _SEATED_CLIMB
        seated = rests_low and _is_behind(body, feet, facing(motion))
        self._height = pelvis if seated else math.nan
        return seated


def _is_behind(body: Statics, feet: Sequence[Foot], forward: complex) -> bool:
    """Whether the CoM and the ZMP are behind the heels."""
    back = -forward.conjugate()
    heels = max((complex(*at[:2]) * back).real for foot in feet for at in foot.sole)
    com, zmp = ((at * back).real - heels for at in (complex(*body.com[:2]), body.zmp))
    return com > 0.0 and zmp > _BEHIND


class UprightCheck:
    """Someone who has hardly been seen upright is more likely in turned axes than lying."""

    def __init__(self, health: Health) -> None:
        self._health = health
        self._tipped = self._upright = 0

    def check(self, points: Array) -> None:
        """Take the next pose (P, 3)."""
        if self._upright == _CONVINCING:
            return
        ups = [(points[SHOULDERS] - points[lower]).sum(axis=0) for lower in (HIPS, ANKLES)]
        tipped = all(up[2] < 0.5 * math.hypot(*up) for up in ups)
        self._tipped, self._upright = self._tipped + tipped, self._upright + (not tipped)
        self._health.flag(
            "body sideways",
            self._upright < _CONVINCING <= self._tipped
            and "The body stays sideways or upside down, so the input's z is likely not up. "
            "Give the camera's pose (TF or skeleton.camera_pose).",
        )
