"""The numbers under a header row, streamed a block at a time, and the units that it states."""

import contextlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import (
    DelimitedFile,
    Row,
    is_comment,
    is_number,
    parse_number,
    plain_number,
)
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import Source, stamps_of

NS_PER_TIME_UNIT = {"s": NS_PER_S, "ms": 1_000_000, "us": 1_000, "100ns": 100, "ns": 1}
_MAX_STAMP_NS = 2**31 * NS_PER_S  # what a ROS header can hold
_EXACT_NS = 10**15  # a float carries smaller times to the nanosecond
_MAX_NOTES = 3  # rows of units or descriptions below a header
_MAX_BAD_SHARE, _FEW_ROWS = 0.1, 3  # more bad rows than both mean that the table is misread

_SPELLINGS = {  # by quantity, and by the factor to SI
    "time": {
        1.0: "s sec second",
        60.0: "min minute",
        3600.0: "h hr hour",
        1e-3: "ms msec millisec millisecond milli",
        1e-6: "us usec µs µsec μs μsec microsec microsecond micro",
        1e-9: "ns nsec nanosec nanosecond nano",
    },
    "length": {
        1.0: "m meter metre",
        0.01: "cm centimeter centimetre",
        1e-3: "mm millimeter millimetre",
        0.0254: "in inch inche",
    },
    "other": {
        1.0: "1 unitless rad radian n newton nm",  # nm is N m
        1e-3: "nmm",
        1e3: "kn",
        math.pi / 180: "deg degree ° º",
        math.tau: "rev",
        math.tau / 60: "rpm",
        9.80665: "g",
    },
}
_UNITS = {
    word: (quantity, factor)
    for quantity, factors in _SPELLINGS.items()
    for factor, words in factors.items()
    for word in words.split()
}
_TIME_WORDS = "|".join(word for word, (quantity, _) in _UNITS.items() if quantity == "time")
_TIME = re.compile(rf"(?:time|t|time_?stamp|stamp)(?:_((?:{_TIME_WORDS})s?))?")
_BRACKETED = re.compile(r"(.*\S)\s*[\[(]([^\[\]()]*)[\])]")


class Block(NamedTuple):
    values: Array  # (N, C), NaN for an empty cell
    lines: Sequence[tuple[int, str]]  # the number and text of each row
    places: np.ndarray  # (N,) among the table's rows of numbers, counting those that were skipped


class NumberTable:
    """The columns of a file, with their `names`, `labels` (less the units) and `units`."""

    def __init__(self, file: DelimitedFile, header: Row, ragged: bool = False) -> None:
        """A `ragged` table's rows may end early, or go on with unnamed points or remarks."""
        self.file, self._ragged = file, ragged
        self.names = trimmed(header.cells)
        below = (row for row in file.head if 0 < row.number - header.number <= _MAX_NOTES)
        notes = list(itertools.takewhile(_is_note, below))
        labels, units = zip(*map(split_unit, self.names), strict=True)
        below_names = next((row.cells for row in notes if _has_units(row)), []) + [""] * len(units)
        self.labels = [label.lstrip("# ") for label in labels]
        self.units = [a or b.strip("#[]() ") for a, b in zip(units, below_names, strict=False)]
        for column, label in enumerate(self.labels):
            if (time := _TIME.fullmatch(column_key(label))) and time[1]:
                self.units[column] = time[1]
        self._start = [header, *notes][-1].number + 1
        self._mark = ""  # a file has one decimal mark; the other would group thousands

    def scales(self, columns: Sequence[int], quantity: str = "") -> Array:
        """(C,): the factors from the units that the file states to SI units and radians."""
        for column in columns:
            if not in_si(self.units[column], quantity):
                raise InputError(
                    f"{self.file.path}, column {self.labels[column]}: the unit "
                    f"{self.units[column]!r:.20} is not known{quantity and f' for a {quantity}'}. "
                    "Use SI units or degrees."
                )
        return np.array([in_si(self.units[column]) for column in columns])

    def blocks(
        self, columns: Sequence[int], health: Health | None = None, bound: float | None = None
    ) -> Iterator[Block]:
        """A bad row is skipped if there is a `health` to tell. Many are refused.

        With a `bound`, the first of the columns is a time, which has to be smaller than that.
        """
        lines = (x for x in self.file.lines() if x[0] >= self._start and not is_comment(x[1]))
        count, lost, fault = 0, 0, ""  # rows of numbers, the bad ones, and the first one's error
        while chunk := list(itertools.islice(lines, CHUNK_ROWS)):
            with contextlib.suppress(InputError):
                self._parse_row(*chunk[0], columns, bound)  # learns the decimal mark
            values = self._parse_plain([text for _, text in chunk], columns)
            if values is not None and (bound is None or (np.abs(values[:, 0]) < bound).all()):
                yield Block(values, chunk, count + np.arange(len(chunk)))
                count += len(chunk)
                continue
            good = []
            for line in chunk:
                try:
                    good.append((self._parse_row(*line, columns, bound), line, count))
                except InputError as error:
                    if not health:
                        raise
                    fault = fault or str(error)
                    if not any(map(is_number, self.file.split(line[1]))):
                        continue  # a remark, or the header again
                    lost += 1
                count += 1
            if fault and health:
                if lost == count or lost > max(_MAX_BAD_SHARE * count, _FEW_ROWS):
                    raise InputError(fault)
                which = f"{lost} such rows are" if lost > 1 else "That row is"
                health.warn("bad rows", f"{fault} {which} skipped.")
            if good:
                rows, kept, places = zip(*good, strict=True)
                yield Block(np.array(rows), kept, np.array(places))
        if not count:
            raise InputError(f"{self.file.path} has a header but no rows.")

    def _parse_plain(self, texts: list[str], columns: Sequence[int]) -> Array | None:
        """By numpy's fast parser; None if the rows have to be checked cell by cell."""
        delimiter, gaps = self.file.delimiter, len(self.names) - 1
        if not delimiter or any(text.count(delimiter) != gaps or '"' in text for text in texts):
            return None
        if self._mark != "." and any("." in text for text in texts):
            return None
        if self._mark == "," != delimiter:
            texts = [text.replace(",", ".") for text in texts]
        with contextlib.suppress(ValueError):
            return np.loadtxt(texts, delimiter=delimiter, usecols=columns, comments=None, ndmin=2)
        return None

    def _parse_row(
        self, number: int, text: str, columns: Sequence[int], bound: float | None
    ) -> list[float]:
        cells, width = self.file.split(text), len(self.names)
        more = cells[width:]
        if sum(map(is_number, more)) % 3 if self._ragged else any(more) or len(cells) < width:
            counts = f"{len(cells)} cells where {width} are expected"
            raise InputError(f"{self.file.path}, row {number} has {counts}.")
        cells += [""] * (width - len(cells))
        values = [self._parse_cell(number, column, cells[column]) for column in columns]
        if bound and not abs(time := values[0]) < bound:
            problem = f"{time:g} is out of range. Is it in seconds? See --time-unit."
            problem = "the time is missing." if math.isnan(time) else problem
            raise self.file.error(number, self.names[columns[0]], problem)
        return values

    def _parse_cell(self, row: int, column: int, cell: str) -> float:
        mark = "." if "." in cell else "," if "," in cell else self._mark
        try:
            value = parse_number(cell)
        except ValueError:
            problem = "is not a number."
        else:
            self._mark = self._mark or mark
            if mark == self._mark or "e" in cell.lower():  # with an exponent, nothing is grouped
                return value
            problem = "is ambiguous: the file has both '.' and ',' in numbers."
        raise self.file.error(row, self.names[column], f"{cell!r:.40} {problem}")


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max((n for n, cell in enumerate(cells, 1) if cell), default=0)]


def column_key(name: str) -> str:
    """A column's name less case and punctuation: "Left Hip X (mm)" is left_hip_x_mm."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def is_time(label: str) -> bool:
    return bool(_TIME.fullmatch(column_key(label)))


def _has_units(row: Row) -> bool:
    words = [cell.strip("#[]() ") for cell in row.cells if cell and not is_number(cell)]
    return 2 * sum(bool(in_si(word)) for word in words) > len(words)


def _is_note(row: Row) -> bool:
    """Whether a row has no numbers, but for the 1 that a row of units has for a pure number."""
    numbers = {cell for cell in row.cells if is_number(cell)}
    return not numbers or (numbers == {"1"} and _has_units(row))


def split_unit(name: str) -> tuple[str, str]:
    """A column's label and unit: "knee.position [deg]" gives "knee.position" and "deg"."""
    match = _BRACKETED.fullmatch(name)
    is_unit = match and match[2].strip().lower() not in ("x", "y", "z")
    return (match[1], match[2].strip()) if match and is_unit else (name, "")


def in_si(unit: str, quantity: str = "") -> float | None:
    """The factor to SI units and radians; None for what is no known unit of that quantity."""
    plain = re.sub(r"[\s*·.\[\]()]|/\s*s(ec)?(\^?2|²)?", "", unit.lower())
    kind, factor = _UNITS.get(plain) or _UNITS.get(plain.removesuffix("s")) or ("", None)
    return 1.0 if plain in ("", "-") else factor if quantity in ("", kind) else None


class TimedTable(NumberTable):
    """Streams chosen columns with their stamps, which come from a time column or a frame rate."""

    def __init__(self, source: Source, header: Row, ragged: bool = False) -> None:
        super().__init__(source.text, header, ragged)
        self._fps, self._health = source.options.fps, source.health
        self._ns_per_unit = NS_PER_TIME_UNIT.get(source.options.time_unit or "", 0)
        self._time = [place for place, label in enumerate(self.labels) if is_time(label)][:1]
        if not self._time and not self._fps:
            raise InputError(f"{source.path} has no column 'time'. Add one, or give --fps.")
        if not self._ns_per_unit and not self._fps:
            self._ns_per_unit = round(NS_PER_S * self.scales(self._time, "time")[0])

    def check_unique(self, keys: Sequence[object]) -> None:
        """Refuse two columns with the same key. An unused column has an empty one."""
        counts = Counter(keys)
        for name, key in zip(self.names, keys, strict=True):
            if key and counts[key] > 1:
                raise InputError(f"{self.file.path} has the column '{name}' more than once.")

    def read(self, columns: Sequence[int]) -> Iterator[tuple[Stamps, Array]]:
        """Stamps (N,) and values (N, C), a chunk at a time."""
        if self._fps:
            for block in self.blocks(columns, self._health):
                yield stamps_of(block.places, self._fps), block.values
            return
        bound = _MAX_STAMP_NS / self._ns_per_unit
        for block in self.blocks([*self._time, *columns], self._health, bound):
            stamps_ns = self._stamps(block)
            if len(stamps_ns) > 2 and (step_ns := np.median(np.diff(stamps_ns))) > RESTART_NS:
                self._health.warn(
                    "time unit",
                    f"The rows of {self.file.path} are {step_ns / NS_PER_S:.3g} s apart, too far "
                    "for velocities. If its time is not in seconds, give --time-unit or --fps.",
                )
            yield stamps_ns, block.values[:, 1:]

    def _stamps(self, block: Block) -> Stamps:
        stamps = block.values[:, 0] * self._ns_per_unit
        if np.abs(stamps).max() < _EXACT_NS:
            return np.rint(stamps).astype(np.int64)
        cells = (self.file.split(text)[self._time[0]] for _, text in block.lines)
        exact = [round(Decimal(plain_number(cell)) * self._ns_per_unit) for cell in cells]
        return np.array(exact, dtype=np.int64)
