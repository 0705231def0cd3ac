"""Recent values, to be read at any stamp."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health

Value = TypeVar("Value")

_KEPT_NS = NS_PER_S // 2  # before the oldest instant that waits: the checks look back so far
_TRIM_EVERY, _MOST_SAMPLES = 64, 1 << 14  # the latter bounds memory while nothing is answered


@dataclass
class StreamRules:
    """What all the streams of one robot share."""

    health: Health
    max_age_ns: int  # how long a missing sample may be bridged
    lag_ns: int  # how far the output trails the input
    before_forgetting: Callable[[], None]  # answers the instants that wait, before a reset
    answered_ns: float = math.inf  # later instants may still be read


class History(Generic[Value]):
    """Values in the order of their stamps."""

    def __init__(self, rules: StreamRules) -> None:
        self.stamps: list[int] = []
        self.values: list[Value] = []
        self.rules = rules
        self._trim_at = _TRIM_EVERY

    def append(self, stamp_ns: int, value: Value) -> None:
        stamps = self.stamps
        stamps.append(stamp_ns)
        self.values.append(value)
        if len(stamps) >= self._trim_at:
            old = bisect_right(stamps, min(stamp_ns, self.rules.answered_ns) - _KEPT_NS) - 3
            old = max(old, len(stamps) - _MOST_SAMPLES, 0)
            del stamps[:old], self.values[:old]
            self._trim_at = len(stamps) + _TRIM_EVERY

    def index(self, stamp_ns: float) -> int:
        """Of the newest sample that is not after this stamp; −1 if there is none."""
        return bisect_right(self.stamps, stamp_ns) - 1

    def locate(self, stamp_ns: int) -> tuple[int, float | None] | None:
        """Where a stamp falls: an index and the share of the way to the next sample.

        The share is None if that sample has to be extrapolated. None if no sample is near.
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
