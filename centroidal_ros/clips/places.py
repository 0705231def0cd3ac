"""Where in a clip a fault is."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.gait.stances import runs

MAX_PLACES = 50  # of one finding, beside the worst of each part


class Place(NamedTuple):
    first: int  # frame, from 0
    last: int  # inclusive
    part: str = ""  # a foot or joint; empty for the whole body

    @property
    def frames(self) -> str:
        first, last = self.first, self.last
        return f"frames {first} to {last}" if last > first else f"frame {first}"

    def __str__(self) -> str:
        return f"{self.part}, {self.frames}" if self.part else self.frames


def find_places(severity: Iterable[np.ndarray], parts: Sequence[str] = ("",)) -> tuple[Place, ...]:
    """Stretches in which a part's `severity` (N,) is above zero: highest, then longest first."""
    found = [
        (-float(values[start:stop].max()), start - stop, Place(start, stop - 1, part))
        for values, part in zip(severity, parts, strict=True)
        for start, stop in runs(values > 0).tolist()
    ]
    places = [place for *_, place in sorted(found)]
    kept = {*places[:MAX_PLACES], *worst_of_each(places).values()}
    return tuple(place for place in places if place in kept)


def worst_of_each(places: Sequence[Place]) -> dict[str, Place]:
    """The first place of each part."""
    worst: dict[str, Place] = {}
    for place in places:
        worst.setdefault(place.part, place)
    return worst
