"""The level velocity of the ground under the feet: that of a treadmill's belt."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median

from centroidal_ros.contacts.touch import Corners, Patch, Tolerances
from centroidal_ros.core.support import Point

_PERIOD_NS = 75_000_000  # between two samples
_SAMPLES = 21  # in the median
_FEWEST = 9  # samples that outlast a landing, a hop or a turn
_SLIDING = 0.4  # [m/s] off the declared velocity, from which the ground is taken to move otherwise
_SLIDING_SHARE = 0.2  # of the declared speed, if that is more: smoothing blurs a runner's stance
# A tracker's feet can slide on firm ground too, but more slowly than the body travels.
_TRAVEL = 1.2  # the CoM's speed over the belt's, at most, on a real treadmill
_IN_PLACE = 3.0  # the belt's speed over the CoM's, at least, of a body that stays in place


class Belt:
    """x, y [m/s]: as declared, unless the median of the standing foot's velocity differs.

    The first sample is enough if all the feet move together, or if no velocity is declared and
    the body stays in place while the standing foot moves.
    """

    def __init__(self, declared: Sequence[float]) -> None:
        self.velocity = self._declared = declared[0], declared[1]  # at which standing feet move
        self.treadmill = self.velocity  # the same, unless the feet only slide along with the body
        self._com_speeds: deque[float] = deque(maxlen=_SAMPLES)
        self._samples: deque[Point] = deque(maxlen=_SAMPLES)
        self._due_ns = -math.inf

    def update(
        self, stamp_ns: int, soles: Sequence[Corners], com_speed: float, tolerances: Tolerances
    ) -> None:
        """Take the soles that bear a body, and its CoM's level speed [m/s] or NaN."""
        if stamp_ns < self._due_ns:
            return
        self._due_ns, declared, samples = stamp_ns + _PERIOD_NS, self._declared, self._samples
        if len(samples) < _FEWEST and self.velocity == declared:
            first = _standing_velocity(soles, tolerances)
            in_place = not any(declared) and math.hypot(*first) > _IN_PLACE * com_speed
            together = all(max(_slips(sole, first)) < tolerances.rest for sole in soles)
            beyond_noise = math.dist(first, declared) > max(_SLIDING, 2 * tolerances.rest)
            if beyond_noise and (in_place or together):
                self.velocity = first
        resting = [sole for sole in soles if min(_slips(sole, self.velocity)) < tolerances.rest]
        if resting and self.velocity == declared:
            samples.append(declared)
        else:
            samples.append(_standing_velocity(resting or soles, tolerances))
            if len(samples) >= _FEWEST or self.velocity != declared:
                x, y = map(median, zip(*samples, strict=True))
                least = max(_SLIDING, _SLIDING_SHARE * math.hypot(*declared))
                self.velocity = (x, y) if math.dist((x, y), declared) > least else declared
        self._com_speeds.append(0.0 if math.isnan(com_speed) else com_speed)
        stays = median(self._com_speeds) < _TRAVEL * math.hypot(*self.velocity)
        self.treadmill = self.velocity if stays or any(declared) else declared


def _slips(sole: Corners, velocity: Point) -> list[float]:
    return Patch(velocity=(*velocity, 0.0)).slips(sole)


def _standing_velocity(soles: Sequence[Corners], tolerances: Tolerances) -> Point:
    """[m/s] of the sole that is low and neither rises nor turns: signs that hold on any belt."""

    def cost(sole: Corners) -> float:
        turning = max(math.dist(at[3:], sole[0][3:]) for at in sole)
        height, rising = min(at[2] for at in sole), min(abs(at[5]) for at in sole)
        return height / tolerances.height + (turning + rising) / tolerances.speed

    pivot = min(min(soles, key=cost), key=lambda at: abs(at[5]))
    return pivot[3], pivot[4]
