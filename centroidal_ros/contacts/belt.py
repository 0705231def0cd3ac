"""How the ground moves under the feet. Level vectors are complex: x + 1j y."""

from collections import deque
from collections.abc import Sequence
from statistics import median_low

from centroidal_ros.contacts.terrain import Foot

_SAMPLES, _FEWEST = 21, 3
_SLIDING = 0.4  # [m/s] off the declared velocity, from which the ground is taken to move otherwise


class Belt:
    """A treadmill's velocity [m/s]: as declared, unless the standing foot keeps showing another."""

    def __init__(self, declared: complex) -> None:
        self.velocity = self._declared = declared
        self._seen: deque[complex] = deque(maxlen=_SAMPLES)

    def watch(self, feet: Sequence[Foot], rest: float) -> None:
        """Take the feet of a body that stands on them. `rest` [m/s] counts as not moving."""
        points = [at for foot in feet for at in foot.sole]
        lowest = min(points, key=lambda at: at[2])
        at_rest = any(abs(complex(at[3], at[4]) - self._declared) < rest for at in points)
        seen = self._declared if at_rest else complex(lowest[3], lowest[4])
        # One foot may slip. If all move along with it, the first look is enough.
        sure = not self._seen and all(Foot(foot.sole, 0j, seen).speed < _SLIDING for foot in feet)
        self._seen.extend([seen] * (_FEWEST if sure else 1))
        if len(self._seen) >= _FEWEST:
            x = median_low(velocity.real for velocity in self._seen)
            y = median_low(velocity.imag for velocity in self._seen)
            moves = abs(complex(x, y) - self._declared) > _SLIDING
            self.velocity = complex(x, y) if moves else self._declared
