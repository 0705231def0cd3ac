"""Compares stated velocities with the change of the positions that they should explain."""

from collections.abc import Callable, Sequence
from operator import sub
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask

_PIECES = 4  # of each half of a span, so that a fast turn is not taken for a slow one
_MOVED = 0.02  # [rad or m], well above the noise of an encoder or a pose


class Comparison(NamedTuple):
    """Of C velocities over a span. A verdict has to hold in both halves, which a jump does not."""

    stated: Array  # (C,) mean
    seen: Array  # (C,) mean, by the positions
    unfilled: Mask  # (C,): exactly zero while the position moves on
    filled: Mask  # (C,): not zero
    wrong: Mask  # (C,): off by more than half their size
    sound: Mask  # (C,): right, and fast enough to show it


def agree(stamps_ns: Sequence[int], travel: Array, rates: Array, slack: Array) -> bool:
    """Whether rates (N, C) explain the travel (C,) so well that `compare_rates` finds no fault."""
    first, *_, last = stamps_ns
    spans_ns = map(sub, (*stamps_ns[1:], last), (first, *stamps_ns[:-1]))  # around each sample
    half = (last - first) / (2 * NS_PER_S)  # [s]
    parts = np.fromiter(spans_ns, float).dot(rates).tolist(), travel.tolist(), slack.tolist()
    return not any(
        abs(stated / (2 * NS_PER_S) - seen) > (allowed * half if stated else _MOVED)
        for stated, seen, allowed in zip(*parts, strict=True)
    )


def compare_rates(
    stamps_ns: Sequence[int], positions: Sequence[Array], rates: Array,
    difference: Callable[[Array, Array], Array], slack: Array, group: int = 1,
) -> Comparison:  # fmt: skip
    """From N ≥ 3 positions and their rates (N, C), which may be off by `slack` (C,) at any speed.

    Rates are judged as vectors of `group` parts. `difference` leads from a position to another.
    """

    def size(vectors: Array) -> Array:
        if group == 1:
            return np.abs(vectors)
        squares = (vectors * vectors).reshape(3, -1, group).sum(axis=2)
        return np.sqrt(squares).repeat(group, axis=1)

    time = (np.array(stamps_ns) - stamps_ns[0]) / NS_PER_S
    last = len(time) - 1
    marks = [piece * last // (2 * _PIECES) for piece in range(2 * _PIECES + 1)]
    travel = [difference(positions[marks[i]], positions[marks[i + 1]]) for i in range(2 * _PIECES)]
    middle = marks[_PIECES]
    # Rows: the first half, the second, and all of the span.
    weights = np.zeros((3, last + 1))
    for row, (first, stop) in enumerate(((0, middle), (middle, last))):
        halves = np.diff(time[first : stop + 1]) / 2
        weights[row, first:stop] = halves
        weights[row, first + 1 : stop + 1] += halves
    weights[2] = weights[0] + weights[1]
    spans = weights.sum(axis=1, keepdims=True)
    moved = np.reshape(travel, (2, _PIECES, -1)).sum(axis=1)
    seen = np.vstack((moved, moved[0] + moved[1])) / spans
    stated, speed = weights @ rates / spans, weights @ np.abs(rates) / spans
    error, shown = size(stated - seen), size(seen)
    scale = np.maximum(size(speed), shown)
    moves_on = (moved[0] * moved[1] > (_MOVED / 4) ** 2) & (np.abs(moved[0] + moved[1]) > _MOVED)
    wrong = np.asarray((error > scale / 2 + slack).all(axis=0))
    return Comparison(
        stated[2], seen[2], (speed[2] == 0.0) & moves_on, speed[2] > 0.0,
        wrong, (error[2] < scale[2] / 4) & (scale[2] > slack),
    )  # fmt: skip
