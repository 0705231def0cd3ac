"""Signals that should agree. Where they do not, a convention explains it or one is rejected."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.streams.stream import Convention, Stream, converted

Context = TypeVar("Context")
Source = TypeVar("Source", bound=Stream)

_SHARE = 0.3  # of their size, by which two signals may differ beyond their slack
_BETTER = 4.0  # a convention has to fit so many times better, or chance could pick it
_CLEAR_LEAD = 0.25  # in squared misfits, over the next best convention
_LONGEST_NS = NS_PER_S // 2  # of a span whose samples still show the motion between them
_LONGEST_PAUSE = 3  # spans between repeated findings: a motion shows nothing where it reverses
_AGREEING_NS = NS_PER_S  # without new evidence, after which a source is used again
_ALL_SPANS = 5  # cover the second for which a recording's instants wait


class Span(Generic[Source]):
    """A stream's rows (N, C) over two halves. A fault has to show in both, as a jump does not."""

    def __init__(self, stream: Source, marks_ns: Sequence[int]) -> None:
        """`marks_ns` are its start, middle and end."""
        first, middle, last = (max(stream.index(each), 0) for each in marks_ns)
        self.stream = stream
        self.halved = first < middle < last and marks_ns[2] - marks_ns[0] < _LONGEST_NS
        self.raw = np.array([knot.raw for knot in stream.values[first : last + 1]])
        self.rows = converted(self.raw, stream.conventions)
        self._sums, self._means = np.zeros((2, last - first)), np.zeros((2, len(self.raw)))
        if self.halved:
            stamps, split = np.array(stream.stamps[first : last + 1]), middle - first
            self._sums[0, :split] = NS_PER_S / (stream.stamps[middle] - stream.stamps[first])
            self._sums[1, split:] = NS_PER_S / (stream.stamps[last] - stream.stamps[middle])
            self._means[:, 1:] = self._sums * ((stamps[1:] - stamps[:-1]) / (2 * NS_PER_S))
            self._means[:, :-1] += self._means[:, 1:]  # the trapezoid rule
        else:
            self._means[:, -1] = 1.0

    def mean(self, values: Array) -> Array:
        """(2, K): over each half, of values (N, K) at the samples."""
        return np.asarray(self._means.dot(values))

    def rate(self, changes: Array) -> Array:
        """(2, K): over each half, from the changes (N − 1, K) between the samples."""
        return np.asarray(self._sums.dot(changes))


class Misfit(NamedTuple):
    """How far two signals are apart, in each of G parts such as joints."""

    ratios: list[float]  # of the error to what is tolerated; NaN where it is not known
    confirmed: list[bool]  # right, and large enough to show it
    columns: slice | None = None  # to reject, G or a multiple; None for the whole source


def compare(
    stated: Array, seen: Array, slack: Array | float, size: Array | float = 0.0,
    columns: slice | None = None,
) -> Misfit:  # fmt: skip
    """G vectors in each half, (2, G, K). They may differ by `slack` and a share of their size."""
    error, first, second = np.sqrt(np.square((stated - seen, stated, seen)).sum(axis=3))
    size = np.maximum(np.maximum(first, second), size)
    ratios, right = error / (slack + _SHARE * size), (_BETTER * error < size) & (2 * size > slack)
    return Misfit(np.minimum(*ratios).tolist(), (right[0] & right[1]).tolist(), columns)


def verdict(wrong: object, confirmed: object, columns: slice | None = None) -> Misfit:
    return Misfit([_BETTER if wrong else 0.0], [bool(confirmed)], columns)


@dataclass(frozen=True, eq=False)
class Pair(Generic[Context]):
    """Two things that should agree, of which at least one is in the stream that is judged."""

    key: str  # of its warning
    compare: Callable[[Span[Any], Context], Misfit | None]  # None: there is nothing to compare
    text: str  # what is wrong and what is done. Empty if it only tells conventions apart
    convert: float = math.inf  # the misfit above which conventions are tried
    latched: bool = False  # a rejected source stays out until this pair confirms it
    spans: int = 1  # how far it looks back
    repeats: int = 1  # how often in a row it has to find the same


@dataclass
class Fault:
    """What a pair has found."""

    wrong: Mask  # (G,)
    columns: slice | None
    stamp_ns: int  # when the two were last far from agreeing


class StreamCheck(Generic[Context]):
    """Judges one stream by its pairs, and sets its conventions, rejected columns and fault."""

    def __init__(self, pairs: Sequence[Pair[Context]]) -> None:
        self.faults: dict[Pair[Context], Fault] = {}
        self.confirmed: set[str] = set()  # the keys of the pairs that have clearly agreed
        self._streaks: dict[tuple[Pair[Context], object], tuple[int, int]] = {}
        self._spans = 0  # judged so far
        self._pairs = pairs

    def judge(self, span: Span[Any], context: Context, start_ns: int, now_ns: int) -> None:
        self._spans += 1
        stream, found = span.stream, self._misfits(span, context)
        news = []  # the pairs that have changed how the stream is read
        for pair in self._pairs:
            if _exceeds(found[pair], pair.convert) and self._explain(span, context, pair, found):
                found = self._misfits(span, context)
                news.append(pair)
        for pair, misfit in found.items():
            if misfit and any(misfit.confirmed):
                self.confirmed.add(pair.key)
            if pair.text and self._record(pair, misfit, now_ns):
                news.append(pair)
        stream.rejected, stream.fault = None, ""
        for pair, fault in self.faults.items():
            if fault.columns is None:
                stream.fault = stream.fault or pair.text
                continue
            if stream.rejected is None:
                stream.rejected = np.zeros(span.raw.shape[1], bool)
            columns = stream.rejected[fault.columns]
            columns |= fault.wrong.repeat(len(columns) // len(fault.wrong))
        if news:  # it may have begun in the span before. What was never right is wrong throughout
            back = max(p.spans + p.repeats if p.key in self.confirmed else _ALL_SPANS for p in news)
            since_ns = now_ns - back * (now_ns - start_ns or NS_PER_S)
            stream.revise(stream.stopped_ns if stream.stopped_ns < now_ns else since_ns)

    def _misfits(self, span: Span[Any], context: Context) -> dict[Pair[Context], Misfit | None]:
        return {pair: pair.compare(span, context) for pair in self._pairs}

    def _record(self, pair: Pair[Context], found: Misfit | None, now_ns: int) -> bool:
        """Update a pair's fault, and say whether it has grown."""
        if last := self.faults.get(pair):
            last.wrong &= np.logical_not(found.confirmed) if found else True
            last.stamp_ns = now_ns if _exceeds(found, 0.5) else last.stamp_ns
        if found and _exceeds(found, 1.0) and self._is_repeated(pair, None):
            wrong = np.greater(found.ratios, 1.0)
            known = last.wrong if last else np.zeros_like(wrong)
            self.faults[pair] = Fault(wrong | known, found.columns, now_ns)
            return bool((wrong & ~known).any())
        if last:
            expires = last.columns is None and not pair.latched
            if not last.wrong.any() or (expires and abs(now_ns - last.stamp_ns) > _AGREEING_NS):
                del self.faults[pair]
        return False

    def _explain(
        self, span: Span[Any], context: Context, pair: Pair[Context],
        found: dict[Pair[Context], Misfit | None],
    ) -> bool:  # fmt: skip
        """Adopt or give up the convention by which a pair agrees, if all pairs favour just one."""
        stream, rows, own, present = span.stream, span.rows, found[pair], span.stream.conventions
        assert own is not None
        options = [(_cost(found, present), present, rows)]
        for convention in stream.candidates():
            if convention.rarity and pair.key in self.confirmed:
                continue
            trial = present | {convention.key: convention}
            if present.get(convention.key) is convention:
                del trial[convention.key]
            span.rows = converted(span.raw, trial)
            fit = pair.compare(span, context)
            if fit and all(fit.confirmed) and (_BETTER * np.array(fit.ratios) < own.ratios).all():
                options.append((_cost(self._misfits(span, context), trial), trial, span.rows))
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
        count = count + 1 if self._spans - last <= _LONGEST_PAUSE else 1
        self._streaks[pair, outcome] = count, self._spans
        return count >= pair.repeats


def _exceeds(found: Misfit | None, ratio: float) -> bool:
    return found is not None and any(each > ratio for each in found.ratios)


def _cost(found: dict[Any, Misfit | None], conventions: dict[str, Convention]) -> float:
    squares = sum(float(np.nansum(np.square(each.ratios))) for each in found.values() if each)
    return squares + sum(each.rarity for each in conventions.values())
