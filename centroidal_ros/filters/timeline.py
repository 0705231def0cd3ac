"""The one rule about stamps: the next sample, a stray, a gap, a burst or a fresh start."""

from enum import Enum, auto
from typing import Any, TypeVar

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health

# A stamp this far from the last, either way, is a looping bag or a pause, not jitter.
RESTART_NS = NS_PER_S // 2
_LATE_RUN = 3  # samples
_LONG_STEP = 1.75  # periods, from which a stamp waits for the next
_BURST_SHARE, _BURST_NS = 0.25, 1_000_000  # steps within a burst are below both; of a period
_STEPS_IN_PERIOD = 256  # over which it is averaged
_MOST_CATCHING_UP = 0.1  # share by which a fitted clock may run fast or slow

Sample = TypeVar("Sample")


class Step(Enum):
    NEXT = auto()
    SKIP = auto()
    RESTART = auto()  # also the very first sample


NEXT, SKIP, RESTART = Step  # a member is slow to look up in its class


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

    def screen(self, stamp_ns: int, sample: Sample) -> list[tuple[int, Step, Sample]]:
        """The samples to go on with, each with its time and NEXT or RESTART: usually this one.

        One wrong stamp costs one sample. Samples that were held up on the way and stamped on
        arrival are put back on the stream's own period.
        """
        last_ns, passed = self.latest_ns or 0, []
        if self.held:
            held_ns, step_ns = self.held[0], stamp_ns - self.held[0]
            if 0 <= step_ns < abs(stamp_ns - last_ns):
                passed, last_ns = self.release(step_ns), held_ns
            else:
                off = f"{held_ns / NS_PER_S:.3f} s is {(held_ns - last_ns) / NS_PER_S:+.3f} s"
                text = f"Skipped {self._name}: stamp {off} from those around it."
                self._health.drop("stray stamp", text)
                self.held = None
        step_ns = stamp_ns - last_ns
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

    def release(self, next_step_ns: int = 0) -> list[tuple[int, Step, Any]]:
        """Believe the sample that is held, if any. The step after it tells a burst from a gap."""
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

    def advance(self, stamp_ns: int) -> Step:
        """Say what to do with a sample. Skipped ones are counted, with the reason."""
        latest_ns = self.latest_ns
        if latest_ns is not None and 0 < stamp_ns - latest_ns <= RESTART_NS:
            self.latest_ns, self._late_ns = stamp_ns, []
            return NEXT
        if (
            latest_ns is None
            or abs(stamp_ns - latest_ns) > RESTART_NS
            or self._has_stepped_back(stamp_ns, latest_ns)
        ):
            self.latest_ns, self._late_ns = stamp_ns, []
            return RESTART
        seconds = stamp_ns / NS_PER_S
        if stamp_ns < latest_ns:
            late_ms = (latest_ns - stamp_ns) / 1e6
            cause, detail = (
                "late stamp",
                f"stamp {seconds:.3f} s came {late_ms:.1f} ms out of order",
            )
        elif stamp_ns == 0:
            cause, detail = "zero stamp", "stamps are zero; the publisher has to fill header.stamp"
        else:
            cause, detail = "repeated stamp", f"two messages have the stamp {seconds:.3f} s"
        self._health.drop(cause, f"Skipped {self._name}: {detail}.")
        return SKIP

    def _fit(self, last_ns: int, stamp_ns: int, step_ns: int) -> int | None:
        """The time of a sample after one of a burst; None if the clock has no room for it."""
        squeezed = min(step_ns, stamp_ns - last_ns) < _BURST_SHARE * self.period_ns
        if step_ns < 0 or not squeezed:
            self._fitted_ns = None
            return stamp_ns
        if last_ns > stamp_ns + self.period_ns:
            self._health.drop("early stamp", f"Skipped {self._name}: it is ahead of its own rate.")
            return None
        self._fitted_ns = last_ns + self._pace_ns
        return self._fitted_ns

    def _has_stepped_back(self, stamp_ns: int, latest_ns: int) -> bool:
        """Whether the stream runs on far behind `latest_ns`, as after one stamp from the future."""
        in_order = not self._late_ns or stamp_ns > self._late_ns[-1]
        run = self._late_ns = (
            [*self._late_ns[1 - _LATE_RUN :], stamp_ns] if in_order else [stamp_ns]
        )
        return len(run) == _LATE_RUN and latest_ns - stamp_ns > _LATE_RUN * (stamp_ns - run[0])
