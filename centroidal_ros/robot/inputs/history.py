"""The recent samples of one input stream, to be read at any stamp."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.timeline import RESTART, RESTART_NS, Step, Timeline

Value = TypeVar("Value")

LARGEST = 1e8  # no robot's position, velocity or load is this large, and its square is finite
_TRIM_EVERY = 64  # [samples]
_MOST_SAMPLES = 1 << 14
_SAME_STAMP_NS = 2000
_OTHER_CLOCK_NS = 600 * NS_PER_S


@dataclass
class StreamRules:
    """What all the streams of one robot share."""

    health: Health
    max_age_ns: int  # how long a missing sample may be bridged
    lag_ns: int  # how far back samples will be read
    # Called with a stream's last stamp just before that stream starts again and forgets.
    before_restart: Callable[[int], None]


class History(Generic[Value]):
    """Values in the order of their stamps."""

    def __init__(self, name: str, rules: StreamRules) -> None:
        self.name = name
        self.stamps: list[int] = []
        self.jumps = 0  # how often a sample did not follow from those before
        self.values: list[Value] = []
        self.rules = rules
        self._timeline = Timeline(name, rules.health)
        self._trim_at = _TRIM_EVERY

    def admit(self, stamp_ns: int) -> Step:
        """Say what to do with the next sample. On a restart the earlier ones are forgotten."""
        step = self._timeline.advance(stamp_ns)
        if step is RESTART:
            self.forget()
        return step

    def append(self, stamp_ns: int, value: Value) -> None:
        stamps = self.stamps
        stamps.append(stamp_ns)
        self.values.append(value)
        if len(stamps) >= self._trim_at:
            old = bisect_right(stamps, stamp_ns - self.rules.lag_ns - RESTART_NS) - 1
            old = max(old, len(stamps) - _MOST_SAMPLES, 0)
            del stamps[:old], self.values[:old]
            self._trim_at = len(stamps) + _TRIM_EVERY

    def forget(self) -> None:
        """Start afresh, once the instants that wait for the present samples have been read."""
        if self.stamps:
            self.rules.before_restart(self.stamps[-1])
            self.jumps += 1
            self.stamps.clear()
            self.values.clear()
            self._trim_at = _TRIM_EVERY

    def review(self, since_ns: int) -> None:
        """Compare the signals in the samples since this stamp with each other."""

    def index(self, stamp_ns: int) -> int:
        """Of the newest sample that is not after this stamp; −1 if there is none."""
        stamps = self.stamps
        newest = stamps and stamps[-1] <= stamp_ns
        return (len(stamps) if newest else bisect_right(stamps, stamp_ns)) - 1

    def locate(self, stamp_ns: int) -> tuple[int, float | None] | None:
        """Where a stamp falls: an index and the share of the way to the next sample.

        The share is None if that sample has to be carried to the stamp. None if none is near.
        """
        stamps, max_age_ns = self.stamps, self.rules.max_age_ns
        index = bisect_right(stamps, stamp_ns) - 1
        if 0 <= index < len(stamps) - 1:
            gap_ns = stamps[index + 1] - stamps[index]
            if gap_ns <= 2 * max_age_ns:
                return index, (stamp_ns - stamps[index]) / gap_ns
        index = max(index, 0)
        return (index, None) if stamps and abs(stamp_ns - stamps[index]) <= max_age_ns else None

    def interpolate(self: "History[Array]", stamp_ns: int) -> Array | None:
        """The value at a stamp: linear between samples, and held beyond. None if none is near."""
        if self.stamps and self.stamps[-1] == stamp_ns:
            return self.values[-1]
        if (place := self.locate(stamp_ns)) is None:
            return None
        index, share = place
        value = self.values[index]
        return value + share * (self.values[index + 1] - value) if share else value

    def is_due(self, stamp_ns: int, earlier_ns: tuple[int, ...]) -> bool:
        """Whether a sample with this very stamp is on its way, going by the two before it.

        `earlier_ns` are the last two instants, which a stream in lock-step has had too.
        """
        stamps = self.stamps
        if not stamps or stamps[-1] >= stamp_ns:
            return False
        if tuple(stamps[-2:]) == earlier_ns:
            return True
        return len(stamps) > 1 and abs(2 * stamps[-1] - stamps[-2] - stamp_ns) < _SAME_STAMP_NS

    def describe_age(self, stamp_ns: int) -> str:
        """Why there is nothing near this stamp, as the end of a sentence."""
        if not self.stamps:
            return "none has arrived"
        clocks = abs(self.stamps[-1] - stamp_ns) > _OTHER_CLOCK_NS
        return (
            f"the latest is stamped {self.stamps[-1] / NS_PER_S:.3f} s and the joints "
            f"{stamp_ns / NS_PER_S:.3f} s; max_input_age is {self.rules.max_age_ns / NS_PER_S:g} s"
            + ". They seem to be on two clocks, such as simulated and wall time"
            * clocks
        )
