"""How the ground moves under the feet. Level vectors are complex: x + 1j y."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median

from centroidal_ros.contacts.terrain import Foot
from centroidal_ros.contacts.touch import Tolerances

_PERIOD_NS = 75_000_000  # between two samples
_SAMPLES = 21  # in the median
_FEWEST = 9  # samples that outlast a landing, a hop or a turn
_SLIDING = 0.4  # [m/s] off the declared velocity, from which the ground is taken to move otherwise
_SLIDING_SHARE = 0.2  # of the declared speed, if that is more: smoothing blurs a runner's stance
# A tracker's feet can slide on firm ground too, but more slowly than the body travels.
_CARRIED = 1.2  # the CoM's speed over the belt's, at most, on a real treadmill
_IN_PLACE = 3.0  # the belt's speed over the CoM's, at least, of a body that stays in place


class Belt:
    """A treadmill's velocity [m/s]: as declared, unless the standing foot keeps showing another.

    One sample is enough if all the feet move together, or if none is declared and the body stays
    in place while that foot moves.
    """

    def __init__(self, declared: complex) -> None:
        self.velocity = self._declared = declared  # at which standing feet move
        self.treadmill = declared  # the same, unless the feet only slide along with the body
        self._com_speeds: deque[float] = deque(maxlen=_SAMPLES)
        self._samples: deque[complex] = deque(maxlen=_SAMPLES)
        self._due_ns = -math.inf

    def watch(
        self, stamp_ns: int, feet: Sequence[Foot], com_speed: float, tolerances: Tolerances
    ) -> None:
        """Take feet that bear a body, with speeds over this belt, and its CoM's speed [m/s]."""
        if stamp_ns < self._due_ns:
            return
        self._due_ns = stamp_ns + _PERIOD_NS
        self._watch_feet(feet, com_speed, tolerances)
        self._com_speeds.append(com_speed if com_speed == com_speed else 0.0)
        carried = median(self._com_speeds) < _CARRIED * abs(self.velocity)
        self.treadmill = self.velocity if carried or self._declared else 0j

    def _watch_feet(self, feet: Sequence[Foot], com_speed: float, tolerances: Tolerances) -> None:
        declared, samples = self._declared, self._samples
        if len(samples) < _FEWEST and self.velocity == declared:
            sample = _standing_velocity(feet, tolerances)
            over_it = [Foot(foot.sole, 0j, sample) for foot in feet]
            in_place = not declared and abs(sample) > _IN_PLACE * com_speed
            together = all(max(foot.speeds) < tolerances.rest for foot in over_it)
            beyond_noise = abs(sample - declared) > max(_SLIDING, 2 * tolerances.rest)
            if beyond_noise and (in_place or together):
                self.velocity, feet = sample, over_it
        as_declared = self.velocity == declared
        resting = [foot for foot in feet if foot.speed < tolerances.rest]
        if resting and as_declared:
            samples.append(declared)
            return
        samples.append(_standing_velocity(resting or feet, tolerances))
        if len(samples) >= _FEWEST or not as_declared:
            seen = complex(median(v.real for v in samples), median(v.imag for v in samples))
            differs = abs(seen - declared) > max(_SLIDING, _SLIDING_SHARE * abs(declared))
            self.velocity = seen if differs else declared


def _standing_velocity(feet: Sequence[Foot], tolerances: Tolerances) -> complex:
    """[m/s] of the foot that is low and neither rises nor turns: signs that hold on any belt."""

    def cost(foot: Foot) -> float:
        turning = max(math.dist(at[3:], foot.sole[0][3:]) for at in foot.sole)
        rising = min(abs(at[5]) for at in foot.sole)
        return float(foot.height / tolerances.height + (turning + rising) / tolerances.speed)

    pivot = min(min(feet, key=cost).sole, key=lambda at: abs(at[5]))
    return complex(pivot[3], pivot[4])
