"""The time between a camera's frames, whose stamps may jitter while its shutter does not."""

from collections import deque

import numpy as np

from centroidal_ros.core.arrays import Array

_SETTLED = 120  # frames that the fit remembers at most, so that it follows a drifting rate
_NO_JITTER = 2e-3  # share of the period within which stamps are only rounded
_ROUNDING = 2e-6  # [s] of stamps in files
_WILD = 0.06  # [m] between two successive moves: an outlier, not timing
_CONVINCING = 0.5  # evidence for the stamps; one frame gives between -1 and 1
_FADE = 0.99  # per frame, of the evidence for either timing


class FrameClock:
    """Fits a regular clock to the stamps, and follows whichever makes the motion smoother.

    At walking speed, a stamp that is 4 ms off moves the whole body by 5 mm. A long step is a lost
    frame here: `Timeline` has already spread out frames that were only held up.
    """

    def __init__(self, positions: Array) -> None:
        self.typical_step = 0.0  # [s], the median of the last few
        self._steps: deque[float] = deque(maxlen=9)
        self._period = self._behind = 0.0  # [s]; the clock is that far behind the last stamp
        self._count = 0
        self._positions = positions, positions
        self._last = (0.0, 0.0)  # [s], the last step by the stamps and by the clock
        self._for_stamps = 0.0

    def advance(self, stamped: float, positions: Array) -> float:
        """The step [s] to a frame stamped `stamped` [s] after the last. Positions may be NaN."""
        self._steps.append(stamped)
        self.typical_step = sorted(self._steps)[(len(self._steps) - 1) // 2]
        regular = self._fit(stamped)
        if abs(regular - stamped) < _NO_JITTER * stamped:
            # Rounded stamps give steps that flicker, with which the filter's gains never settle.
            regular = regular if self._count == _SETTLED else stamped
        elif self._last[0]:
            self._weigh(positions, stamped, regular)
        self._positions, self._last = (self._positions[1], positions), (stamped, regular)
        return stamped if self._for_stamps > _CONVINCING else regular

    def _fit(self, stamped: float) -> float:
        """A recursive straight line through stamp against frame number."""
        # A period this far from the recent steps is a change of frame rate.
        agrees = 0.7 * self.typical_step < self._period < 1.4 * self.typical_step
        if not self._count or (len(self._steps) > 4 and not agrees):
            self._period, self._behind, self._count = self.typical_step, 0.0, 2
            return stamped
        count = self._count = min(self._count + 1, _SETTLED)
        elapsed = stamped + self._behind
        if abs(stamped - self._period) + abs(self._behind) < _ROUNDING:
            return stamped
        # Reluctant to see a lost frame, or the fit could lock on to a period that is too short.
        frames = max(int(elapsed / self._period + 0.25), 1)
        error = elapsed - frames * self._period
        self._behind = error * (1 - 2 * (2 * count - 1) / (count * (count + 1)))
        self._period += error * 6 / (count * (count + 1) * frames)
        return min(max(frames * self._period, 0.1 * stamped), stamped + self._period)

    def _weigh(self, positions: Array, stamped: float, regular: float) -> None:
        oldest, last = self._positions
        moves = np.array((last - oldest, positions - last)).reshape(2, -1)
        moves = moves[:, np.abs(moves[1] - moves[0]) < _WILD]  # which also drops NaN
        (aa, ab), (_, bb) = (moves @ moves.T).tolist()

        def roughness(g: float, h: float) -> float:
            """How far two moves in steps g and h are from one velocity, in units of the noise."""
            return (aa * h * h - 2 * ab * g * h + bb * g * g) / (g * g + g * h + h * h)

        by_clock, by_stamps = roughness(self._last[1], regular), roughness(self._last[0], stamped)
        margin = (by_clock - by_stamps) / (by_clock + by_stamps + 1e-12)
        self._for_stamps = _FADE * self._for_stamps + margin
