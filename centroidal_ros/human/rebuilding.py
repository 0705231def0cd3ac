"""A hip, shoulder or knee that the tracker has lost, placed from its neighbours."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.inputs.layouts import POINTS, SIDES

LONGEST_REBUILD = 0.5  # [s]

# A point keeps its offset from a weighted sum of others: the first sum whose points are all seen.
# The trunk is a trapezium, with hips half as far apart as shoulders.
_SUMS = {
    "hip": (
        {"{other}_hip": 1.0, "{side}_shoulder": 0.25, "{other}_shoulder": -0.25},
        {"{side}_shoulder": 0.7, "{side}_knee": 0.3},
    ),
    "shoulder": (
        {"{other}_shoulder": 1.0, "{side}_hip": 1.0, "{other}_hip": -1.0},
        {"head": 0.7, "{side}_hip": 0.3},
    ),
    "knee": ({"{side}_hip": 0.5, "{side}_ankle": 0.5},),
}
_NEIGHBOURS = {
    POINTS.index(f"{side}_{part}"): [
        (
            [POINTS.index(name.format(side=side, other=other)) for name in weights],
            np.array(list(weights.values())),
        )
        for weights in sums
    ]
    for part, sums in _SUMS.items()
    for side, other in (SIDES, SIDES[::-1])
}
_KNEES = POINTS.index("left_knee"), POINTS.index("right_knee")
_STRAIGHT = 0.05  # [m] of a knee's bulge, under which the leg's length hardly tells it


class _Hold(NamedTuple):
    """How a point lay among its neighbours when it was lost."""

    neighbours: list[int]
    weights: Array
    before: Array  # (P, 3) [m]: the whole body then


class Rebuilder:
    """Remembers each lost point's place among its neighbours."""

    def __init__(self) -> None:
        self._holds: dict[int, _Hold] = {}

    def choose(self, missing: Mask, before_too: Mask, predicted: Array) -> list[int]:
        """The `missing` (P,) points that can be rebuilt. `predicted` (P, 3) is the filter's.

        Only those that were missing in the frame `before_too`: for one, predicting is better.
        """
        before, self._holds = self._holds, {}
        for point in (missing & before_too).nonzero()[0].tolist():
            for neighbours, weights in _NEIGHBOURS.get(point, ()):
                if not missing[neighbours].any():
                    held = point in before and before[point].neighbours is neighbours
                    self._holds[point] = (
                        before[point] if held else _Hold(neighbours, weights, predicted)
                    )
                    break
        return list(self._holds)

    def place(self, points: Array, predicted: Array) -> None:
        """Put the chosen ones among `points` (P, 3), in place."""
        for point, (neighbours, weights, before) in self._holds.items():
            points[point] = before[point] + weights @ (points - before)[neighbours]
            if point in _KNEES:
                points[point] += _knee_travel(before, predicted, point, *neighbours)


def _knee_travel(before: Array, now: Array, knee: int, hip: int, ankle: int) -> Array:
    """(3,) [m]: a knee bulges forward as its hip and ankle come closer, and turns with the leg.

    Both poses are filtered, since near a straight leg the bulge magnifies the noise.
    """
    legs = [pose[ankle] - pose[hip] for pose in (before, now)]
    forwards = [
        np.cross(leg, pose[0] - pose[1]) for leg, pose in zip(legs, (before, now), strict=True)
    ]
    then, forward = (each / (np.linalg.norm(each) + 1e-9) for each in forwards)
    bulge = (before[knee] - before[hip]) @ then
    closer = (legs[0] @ legs[0] - legs[1] @ legs[1]) / 4
    softened = bulge**2 + _STRAIGHT**2
    growth = math.sqrt(max(softened + closer, _STRAIGHT**2)) - math.sqrt(softened)
    return (bulge + growth) * forward - bulge * then
