"""Tells a stream's next sample from a late one, a repeated one and a fresh start."""

from enum import Enum, auto
from typing import Generic, TypeVar

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health

# A stamp this far from the last, either way, is a looping bag or a pause, not jitter.
RESTART_NS = NS_PER_S // 2
_LATE_RUN = 3  # samples
_STRAY_STEPS = 3.5  # usual steps ahead, from which a stamp waits for the next

Sample = TypeVar("Sample")


class Step(Enum):
    NEXT = auto()
    SKIP = auto()
    RESTART = auto()  # also the very first sample


NEXT, SKIP, RESTART = Step  # a member is slow to look up in its class


class Timeline:
    """The stamps of one input stream."""

    def __init__(self, name: str, health: Health) -> None:
        self._name = name
        self._health = health
        self.latest_ns: int | None = None
        self._late_ns: list[int] = []  # the latest stamps, if they were late but in order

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

    def _has_stepped_back(self, stamp_ns: int, latest_ns: int) -> bool:
        """Whether the stream runs on far behind `latest_ns`, as after one stamp from the future."""
        in_order = not self._late_ns or stamp_ns > self._late_ns[-1]
        run = self._late_ns = (
            [*self._late_ns[1 - _LATE_RUN :], stamp_ns] if in_order else [stamp_ns]
        )
        return len(run) == _LATE_RUN and latest_ns - stamp_ns > _LATE_RUN * (stamp_ns - run[0])


class StrayStamps(Generic[Sample]):
    """Holds a sample back whose stamp has jumped, until the next shows whether the stream has.

    So one wrong stamp costs one sample, and a true gap costs only the wait for the next.
    """

    def __init__(self, name: str, health: Health) -> None:
        self._name = name
        self._health = health
        self._last_ns: int | None = None
        self._usual_ns = 0.0
        self._held: tuple[int, Sample] | None = None

    def release(self) -> list[Sample]:
        """The sample that is held, if any, which is believed without the next."""
        if self._held is None:
            return []
        (self._last_ns, sample), self._held = self._held, None
        return [sample]

    def screen(self, stamp_ns: int, sample: Sample) -> list[Sample]:
        """The samples to go on with, in order: usually just this one."""
        last_ns = stamp_ns if self._last_ns is None else self._last_ns
        if self._held:
            (held_ns, held), self._held = self._held, None
            if 0 <= stamp_ns - held_ns < abs(stamp_ns - last_ns):
                self._last_ns, self._usual_ns = stamp_ns, stamp_ns - held_ns
                return [held, sample]
            self._health.drop(
                "stray stamp",
                f"Skipped {self._name}: stamp {held_ns / NS_PER_S:.3f} s is "
                f"{(held_ns - last_ns) / NS_PER_S:+.3f} s from those around it.",
            )
        step_ns, usual_ns = stamp_ns - last_ns, self._usual_ns
        if usual_ns and (step_ns > _STRAY_STEPS * usual_ns or step_ns < -RESTART_NS):
            self._held = stamp_ns, sample
            return []
        if 0 < step_ns <= RESTART_NS:
            self._usual_ns = 0.75 * usual_ns + 0.25 * step_ns if usual_ns else step_ns
        elif -RESTART_NS <= step_ns < 0:
            return [sample]
        self._last_ns = stamp_ns
        return [sample]
