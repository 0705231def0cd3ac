"""The one rule about stamps: the next sample, a stray, a gap, a burst or a fresh start."""

import math
from collections import deque
from enum import Enum, auto
from typing import Any, TypeVar

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health

# A stamp this far from the last, either way, is a looping bag or a pause, not jitter.
RESTART_NS = NS_PER_S // 2
_LATE_RUN = 3  # late samples in order, after which the stamp before them was the wrong one
_LONG_STEP = 1.75  # periods, from which a stamp waits for the next: just under one lost sample
_BURST_SHARE, _BURST_NS = 0.25, 1_000_000  # in a burst, steps are below both: of a period; [ns]
_STEPS_IN_PERIOD = 256  # over which the period is averaged, to span many bursts
_MOST_CATCHING_UP = 0.1  # share by which a fitted clock may run fast or slow

Sample = TypeVar("Sample")


class Arrival(Enum):
    NEXT = auto()
    SKIP = auto()
    RESTART = auto()  # also the very first sample


NEXT, SKIP, RESTART = Arrival  # a member is slow to look up in its class


class Timeline:
    """The stamps of one input stream.

    `screen` lets a stamp that jumps wait for the next. `advance` is for those who cannot wait.
    """

    def __init__(self, name: str, health: Health) -> None:
        self._name = name
        self._health = health
        self.latest_ns: int | None = None
        self.period_ns = 0.0  # the mean step; 0 until there has been one
        self.held: tuple[int, Any] | None = None
        self._late_ns: list[int] = []  # the latest stamps, if they were late but in order
        self._steps = 0  # in the period
        self._fitted_ns: int | None = None  # of the last sample, if it came in a burst
        self._pace_ns = 0  # the step of the fitted clock

    def screen(self, stamp_ns: int, sample: Sample) -> list[tuple[int, Arrival, Sample]]:
        """The samples to go on with, each with its time and NEXT or RESTART: usually this one.

        One wrong stamp costs one sample. Samples that were held up on the way and stamped on
        arrival are put back on the stream's own period.
        """
        passed = self._judge_held(self.held[0], stamp_ns) if self.held else []
        step_ns = stamp_ns - (self.latest_ns or 0)
        if self.period_ns and not -RESTART_NS <= step_ns <= _LONG_STEP * self.period_ns:
            self.held = stamp_ns, sample
        elif (step := self.advance(stamp_ns)) is not SKIP:
            if step is NEXT:
                self._steps += self._steps < _STEPS_IN_PERIOD
                self.period_ns += (step_ns - self.period_ns) / self._steps
            if self._fitted_ns is None:
                passed.append((stamp_ns, step, sample))
            elif (time_ns := self._fit(self._fitted_ns, stamp_ns, step_ns)) is not None:
                passed.append((time_ns, step, sample))
        return passed

    def release(self, next_step_ns: int = 0) -> list[tuple[int, Arrival, Any]]:
        """Pass the sample that is held, if any. The step after it tells a burst from a gap."""
        if self.held is None:
            return []
        (stamp_ns, sample), last_ns, self.held = self.held, self.latest_ns or 0, None
        step, gap_ns, fitted_ns = self.advance(stamp_ns), stamp_ns - last_ns, self._fitted_ns
        period_ns = self.period_ns + (gap_ns - self.period_ns) / (self._steps + 1)
        if step is NEXT and 0 < next_step_ns < min(_BURST_SHARE * period_ns, _BURST_NS):
            # The last sample of a burst has waited least, so it steers the fitted clock.
            behind = 0.0 if fitted_ns is None else (last_ns - fitted_ns - period_ns) / (4 * gap_ns)
            pace = 1.0 + max(-_MOST_CATCHING_UP, min(behind, _MOST_CATCHING_UP))
            # The mean step is right between bursts, except for the very first.
            usual_ns = self.period_ns if 2 * self.period_ns > period_ns else period_ns
            self._pace_ns = round(pace * usual_ns)
            self._steps += self._steps < _STEPS_IN_PERIOD
            self.period_ns = period_ns
            self._fitted_ns = (fitted_ns or last_ns) + self._pace_ns
            return [(self._fitted_ns, step, sample)]
        self._fitted_ns = None
        if step is RESTART or next_step_ns > _LONG_STEP * self.period_ns:  # it may have slowed
            self.period_ns, self._steps = next_step_ns or self.period_ns, 1
        return [(stamp_ns, step, sample)]

    def advance(self, stamp_ns: int) -> Arrival:
        """Say what to do with a sample. Skipped ones are counted, with the reason."""
        step_ns = math.inf if self.latest_ns is None else stamp_ns - self.latest_ns
        if not -RESTART_NS <= step_ns <= 0 or self._has_stepped_back(stamp_ns, -step_ns):
            self.latest_ns, self._late_ns = stamp_ns, []
            return NEXT if 0 < step_ns <= RESTART_NS else RESTART
        seconds, late_ms = stamp_ns / NS_PER_S, -step_ns / 1e6
        if late_ms:
            self._drop("late stamp", f"stamp {seconds:.3f} s came {late_ms:.1f} ms out of order")
        elif stamp_ns == 0:
            self._drop("zero stamp", "stamps are zero; the publisher has to fill header.stamp")
        else:
            self._drop("repeated stamp", f"two messages have the stamp {seconds:.3f} s")
        return SKIP

    def _drop(self, cause: str, detail: str) -> None:
        self._health.drop(cause, f"Skipped {self._name}: {detail}.")

    def _judge_held(self, held_ns: int, next_ns: int) -> list[tuple[int, Arrival, Any]]:
        """A stamp that jumped is right if the next follows it, and otherwise a stray."""
        last_ns = self.latest_ns or 0
        if not 0 <= next_ns - held_ns < abs(next_ns - last_ns):
            off = f"{held_ns / NS_PER_S:.3f} s is {(held_ns - last_ns) / NS_PER_S:+.3f} s"
            self._drop("stray stamp", f"stamp {off} from those around it")
            self.held = None
        return self.release(next_ns - held_ns)

    def _fit(self, last_ns: int, stamp_ns: int, step_ns: int) -> int | None:
        """The time of a sample after one of a burst; None if the clock has no room for it."""
        squeezed = min(step_ns, stamp_ns - last_ns) < _BURST_SHARE * self.period_ns
        if step_ns < 0 or not squeezed:
            self._fitted_ns = None
            return stamp_ns
        if last_ns > stamp_ns + self.period_ns:
            self._drop("early stamp", "it is ahead of its own rate")
            return None
        self._fitted_ns = last_ns + self._pace_ns
        return self._fitted_ns

    def _has_stepped_back(self, stamp_ns: int, behind_ns: float) -> bool:
        """Whether the stream runs on far behind its latest stamp, which was from the future."""
        run = self._late_ns
        run[:] = [*run[1 - _LATE_RUN :], stamp_ns] if run and stamp_ns > run[-1] else [stamp_ns]
        return len(run) == _LATE_RUN and behind_ns > _LATE_RUN * (stamp_ns - run[0])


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
