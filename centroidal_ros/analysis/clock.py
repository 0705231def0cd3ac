"""The time axis of a recording, and the gaps in it."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps

MIN_GAP = 0.1  # [s] without an instant, in which a whole swing could be lost
_GAP_STEPS = 2.5  # a slow stream's gap is also this many of its usual steps


class Clock:
    """Gives the table's own times. Where the stamps step back, as in a looping bag, they run on."""

    def __init__(self) -> None:
        self.gaps: list[tuple[float, float]] = []  # [s]: the instants on either side
        self.resets: list[float] = []  # [s]: the last instant before each step back
        self._latest_ns: int | None = None
        self._shift_ns = 0
        self._usual_ns = NS_PER_S // 100

    def advance(self, stamps_ns: Stamps) -> tuple[Array, Mask]:
        """The next rising times (N,) [s], and which of them follow a gap or a step back."""
        first = stamps_ns[0] - 1 if self._latest_ns is None else self._latest_ns
        steps_ns = np.diff(stamps_ns, prepend=first)
        if len(ahead := steps_ns[1:][steps_ns[1:] > 0]) > 2:
            self._usual_ns = int(np.median(ahead))
        back = steps_ns <= 0
        shifts_ns = self._shift_ns + np.cumsum(back * (self._usual_ns - steps_ns))
        before = (first + self._shift_ns) / NS_PER_S
        times = (stamps_ns + shifts_ns) / NS_PER_S
        earlier = np.append(before, times[:-1])
        late = steps_ns > max(MIN_GAP * NS_PER_S, _GAP_STEPS * self._usual_ns)
        self.gaps += zip(earlier[late].tolist(), times[late].tolist(), strict=True)
        self.resets += earlier[back].tolist()
        self._latest_ns, self._shift_ns = int(stamps_ns[-1]), int(shifts_ns[-1])
        return times, late | back
