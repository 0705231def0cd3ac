"""Tells a stream's next sample from a late one, a repeated one and a fresh start."""

from enum import Enum, auto

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health

# A stamp this far from the last, either way, is a looping bag or a pause, not jitter.
RESTART_NS = NS_PER_S // 2
_LATE_RUN = 3  # samples


class Step(Enum):
    NEXT = auto()
    SKIP = auto()
    RESTART = auto()  # also the very first sample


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
            return Step.NEXT
        if (
            latest_ns is None
            or abs(stamp_ns - latest_ns) > RESTART_NS
            or self._has_stepped_back(stamp_ns, latest_ns)
        ):
            self.latest_ns, self._late_ns = stamp_ns, []
            return Step.RESTART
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
        return Step.SKIP

    def _has_stepped_back(self, stamp_ns: int, latest_ns: int) -> bool:
        """Whether the stream runs on far behind `latest_ns`, as after one stamp from the future."""
        in_order = not self._late_ns or stamp_ns > self._late_ns[-1]
        run = self._late_ns = (
            [*self._late_ns[1 - _LATE_RUN :], stamp_ns] if in_order else [stamp_ns]
        )
        return len(run) == _LATE_RUN and latest_ns - stamp_ns > _LATE_RUN * (stamp_ns - run[0])
