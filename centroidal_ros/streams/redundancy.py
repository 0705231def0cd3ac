"""Signals that should agree. Where they do not, a convention explains it or one of them loses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.streams.stream import Convention, Stream

Context = TypeVar("Context")

_SHARE = 0.3  # of their size, by which two signals may differ beyond their slack
_BETTER = 4.0  # a convention has to fit so many times better
_CLEAR_LEAD = 0.25  # in squared misfits, over the next best convention
_LONGEST_NS = NS_PER_S // 2  # of a span whose samples still show the motion between them
_LONGEST_PAUSE = 3  # reviews within a row of findings: a motion shows nothing where it turns
_AGREEING_NS = NS_PER_S  # without new evidence, after which a source is used again


class Span:
    """A stream's rows (N, C) over two halves. A fault has to show in both, as a jump does not."""

    def __init__(self, stream: Stream, marks_ns: Sequence[int]) -> None:
        first, middle, last = (max(stream.index(each), 0) for each in marks_ns)
        self.stream = stream
        self.halved = first < middle < last and marks_ns[2] - marks_ns[0] < _LONGEST_NS
        self.raw = np.array([knot.raw for knot in stream.values[first : last + 1]])
        self.rows = stream.converted(self.raw, stream.conventions)
        steps = np.diff(stream.stamps[first : last + 1]) / NS_PER_S
        self._sums, self._means = np.zeros((2, len(steps))), np.zeros((2, len(self.raw)))
        if self.halved:
            halves = np.s_[: middle - first, middle - first :]
            for sums, half in zip(self._sums, halves, strict=True):
                sums[half] = 1.0 / steps[half].sum()
            self._means[:, 1:] = self._sums * steps / 2
            self._means[:, :-1] += self._means[:, 1:]
        else:
            self._means[:, -1] = 1.0

    def mean(self, values: Array) -> Array:
        """(2, K): over each half, of values (N, K) at the samples."""
        return np.asarray(self._means.dot(values))

    def rate(self, changes: Array) -> Array:
        """(2, K): over each half, from the changes (N − 1, K) between the samples."""
        return np.asarray(self._sums.dot(changes))


class Comparison(NamedTuple):
    """Of G quantities."""

    misfit: Array  # (G,): the error over what is tolerated; NaN where it is not known
    sound: Mask  # (G,): right, and large enough to show it
    loser: slice | None = None  # the columns to reject, G or a multiple; None for the whole source


def compare(
    stated: Array, seen: Array, slack: Array | float, size: Array | float = 0.0,
    loser: slice | None = None,
) -> Comparison:  # fmt: skip
    """G vectors in each half, (2, G, K). They may differ by `slack` and a share of their size."""
    error, first, second = np.sqrt(np.square((stated - seen, stated, seen)).sum(axis=3))
    size = np.maximum(np.maximum(first, second), size)
    sound = (_BETTER * error < size) & (2 * size > slack)
    return Comparison((error / (slack + _SHARE * size)).min(axis=0), sound.all(axis=0), loser)


def graded(misfit: float, sound: object, loser: slice | None = None) -> Comparison:
    return Comparison(np.array([misfit]), np.array([bool(sound)]), loser)


def verdict(wrong: object, sound: object, loser: slice | None = None) -> Comparison:
    return graded(_BETTER if wrong else 0.0, sound, loser)


@dataclass(frozen=True, eq=False)
class Pair(Generic[Context]):
    """Two things that should agree, of which at least one is in the stream that is judged."""

    key: str  # of its warning
    compare: Callable[[Span, Context], Comparison | None]  # None: there is nothing to compare
    text: str  # what is wrong and what is done. Empty if it only tells conventions apart
    hint: float = math.inf  # the misfit from which conventions are tried
    lasting: bool = False  # a source that has lost is out until it is shown sound
    spans: int = 1  # how far it looks back
    repeats: int = 1  # how often in a row it has to find the same


@dataclass
class _Finding:
    wrong: Mask  # (G,)
    loser: slice | None
    stamp_ns: int  # when the two were last far from agreeing


class Referee(Generic[Context]):
    """Judges one stream by its pairs, and sets its conventions, rejected columns and fault."""

    def __init__(
        self, pairs: Sequence[Pair[Context]], conventions: Sequence[Convention] = ()
    ) -> None:
        self.findings: dict[Pair[Context], _Finding] = {}
        self.proven: set[str] = set()  # the keys of the pairs that have been sound
        self._streaks: dict[tuple[Pair[Context], object], tuple[int, int]] = {}
        self._reviews = 0
        self._pairs, self._conventions = pairs, conventions

    def judge(self, span: Span, context: Context, marks_ns: Sequence[int]) -> None:
        stream, (start_ns, _, now_ns) = span.stream, marks_ns
        self._reviews += 1
        found = [pair.compare(span, context) for pair in self._pairs]
        reach: list[Pair[Context]] = []  # the pairs that have found something new
        for index, pair in enumerate(self._pairs):
            if _exceeds(found[index], pair.hint) and self._explain(span, context, pair, found):
                found = [pair.compare(span, context) for pair in self._pairs]
                reach.append(pair)
        for pair, each in zip(self._pairs, found, strict=True):
            if each and any(each.sound.tolist()):
                self.proven.add(pair.key)
            if pair.text and self._record(pair, each, now_ns):
                reach.append(pair)
        rejected, fault = np.zeros(span.raw.shape[1], bool), ""
        for pair, finding in self.findings.items():
            if finding.loser is None:
                fault = fault or pair.text
            else:
                columns = rejected[finding.loser]
                columns |= finding.wrong.repeat(len(columns) // len(finding.wrong))
        stream.rejected, stream.fault = rejected if rejected.any() else None, fault
        if reach:  # it may have begun in the span before. What was never right is wrong throughout
            spans = max(
                pair.spans + pair.repeats if pair.key in self.proven else 5 for pair in reach
            )
            since_ns = now_ns - spans * (now_ns - start_ns or NS_PER_S)
            stream.revise(stream.stopped_ns if stream.stopped_ns < now_ns else since_ns)

    def _record(self, pair: Pair[Context], found: Comparison | None, now_ns: int) -> bool:
        """Update a pair's finding, and say whether it has grown."""
        last = self.findings.get(pair)
        if found and _exceeds(found, 1.0) and self._is_repeated(pair, None):
            wrong = found.misfit > 1.0
            kept = last.wrong & ~found.sound if last else np.zeros_like(wrong)
            self.findings[pair] = _Finding(wrong | kept, found.loser, now_ns)
            return bool((wrong & ~kept).any())
        if last:
            last.wrong &= ~found.sound if found else True
            last.stamp_ns = now_ns if _exceeds(found, 0.5) else last.stamp_ns
            expires = last.loser is None and not pair.lasting
            if not last.wrong.any() or (expires and abs(now_ns - last.stamp_ns) > _AGREEING_NS):
                del self.findings[pair]
        return False

    def _explain(
        self, span: Span, context: Context, pair: Pair[Context], found: list[Comparison | None]
    ) -> bool:
        """Adopt or give up the convention by which a pair agrees, if all pairs favour just one."""
        stream, rows, own = span.stream, span.rows, found[self._pairs.index(pair)]
        assert own is not None
        present = stream.conventions
        options = [(_cost(found, present), present, rows)]
        for convention in self._conventions:
            if convention.rarity and pair.key in self.proven:
                continue
            trial = present | {convention.key: convention}
            if present.get(convention.key) is convention:
                del trial[convention.key]
            span.rows = stream.converted(span.raw, trial)
            fit = pair.compare(span, context)
            if fit and fit.sound.all() and (_BETTER * fit.misfit < own.misfit).all():
                fits = [each.compare(span, context) for each in self._pairs]
                options.append((_cost(fits, trial), trial, span.rows))
        options.sort(key=lambda option: option[0])
        tied = len(options) > 2 and options[1][0] - options[0][0] < _CLEAR_LEAD
        _, best, span.rows = options[0]
        if best is present or tied or not self._is_repeated(pair, tuple(best.values())):
            span.rows = rows
            return False
        stream.conventions = best
        return True

    def _is_repeated(self, pair: Pair[Context], outcome: object) -> bool:
        count, last = self._streaks.get((pair, outcome), (0, 0))
        count = count + 1 if self._reviews - last <= _LONGEST_PAUSE else 1
        self._streaks[pair, outcome] = count, self._reviews
        return count >= pair.repeats


def _exceeds(found: Comparison | None, misfit: float) -> bool:
    return found is not None and any(each > misfit for each in found.misfit.tolist())


def _cost(found: list[Comparison | None], conventions: dict[str, Convention]) -> float:
    misfits = sum(float(np.nansum(each.misfit**2)) for each in found if each)
    return misfits + sum(each.rarity for each in conventions.values())
