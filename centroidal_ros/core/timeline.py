"""Tells a stream's next sample from a late one, a repeated one and a fresh start."""

from enum import Enum, auto

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health

# A stamp this far from the last, either way, is a looping bag or a pause, not jitter.
RESTART_NS = NS_PER_S // 2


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

    def advance(self, stamp_ns: int) -> Step:
        """Say what to do with a sample. Skipped ones are counted, with the reason."""
        latest_ns = self.latest_ns
        if latest_ns is None or abs(stamp_ns - latest_ns) > RESTART_NS:
            self.latest_ns = stamp_ns
            return Step.RESTART
        if stamp_ns > latest_ns:
            self.latest_ns = stamp_ns
            return Step.NEXT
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
