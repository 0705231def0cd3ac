"""The numbers under a header row, streamed a block at a time, and the units that it states."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.delimited import DelimitedFile, Row, is_comment, is_number, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.limits import CHUNK_ROWS

_MAX_NOTES = 3  # rows of units or descriptions below a header
TIME = re.compile(r"(?:time|t|time_?stamp|stamp)(?:_(s|sec|seconds|ms|us|ns))?")

_IN_SI = {
    **dict.fromkeys(("", "-", "1", "unitless", "m", "meter", "metre", "rad", "radian"), 1.0),
    **dict.fromkeys(("s", "sec", "second", "n", "newton", "nm"), 1.0),  # nm is N m
    **dict.fromkeys(("mm", "millimeter", "millimetre", "ms", "nmm"), 1e-3),
    # A degree sign in a Windows code page is read as the replacement character.
    **dict.fromkeys(("deg", "degree", "°", "\ufffd"), math.pi / 180),
    **{"cm": 0.01, "in": 0.0254, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "kn": 1e3},
    **{"rev": math.tau, "rpm": math.tau / 60, "g": 9.80665},
}
_BRACKETED = re.compile(r"(.*\S)\s*[\[(]([^\[\]()]*)[\])]")


class Block(NamedTuple):
    values: Array  # (N, C), NaN for an empty cell
    lines: list[tuple[int, str]]  # the number and text of each row


class NumberTable:
    def __init__(self, file: DelimitedFile, header: Row, ragged: bool = False) -> None:
        """In a `ragged` table, any row may leave out empty cells at its end."""
        self.file, self._ragged = file, ragged
        self.names = list(header.cells)
        while not self.names[-1]:
            self.names.pop()
        below = (row for row in file.head if 0 < row.number - header.number <= _MAX_NOTES)
        notes = list(itertools.takewhile(_is_note, below))
        labels, units = zip(*map(split_unit, self.names), strict=True)
        below_names = next((row.cells for row in notes if _has_units(row)), []) + [""] * len(units)
        self.labels = [label.lstrip("# ") for label in labels]  # the names less their units
        self.units = [a or b.strip("#[]() ") for a, b in zip(units, below_names, strict=False)]
        for column, label in enumerate(self.labels):
            if (time := TIME.fullmatch(label.lower())) and time[1]:
                self.units[column] = time[1]
        self._start = [header, *notes][-1].number + 1
        self._mark = ""  # a file has one decimal mark; the other would group thousands

    def scales(self, columns: Sequence[int]) -> Array:
        """(C,): the factors from the units that the file states to SI units and radians."""
        for column in columns:
            if not in_si(self.units[column]):
                raise InputError(
                    f"{self.file.path}, column {self.labels[column]}: the unit "
                    f"{self.units[column]!r:.20} is not known. Use SI units or degrees."
                )
        return np.array([in_si(self.units[column]) for column in columns])

    def blocks(
        self, columns: Sequence[int], warn: Callable[[str], object] | None = None
    ) -> Iterator[Block]:
        """A last row that is cut short is skipped, if there is someone to `warn`."""
        lines = self._whole_lines(warn)
        while chunk := list(itertools.islice(lines, CHUNK_ROWS)):
            self._parse_row(*chunk[0], columns)  # learns the decimal mark
            values = self._parse_plain([text for _, text in chunk], columns)
            if values is None:
                values = np.array([self._parse_row(*line, columns) for line in chunk])
            yield Block(values, chunk)

    def _whole_lines(self, warn: Callable[[str], object] | None) -> Iterator[tuple[int, str]]:
        for number, text in self.file.lines():
            if number < self._start or is_comment(text):
                continue
            if warn and not text.endswith("\n") and len(self.file.split(text)) < len(self.names):
                warn(f"{self.file.path} ends in the middle of row {number}, which is skipped.")
            else:
                yield number, text

    def _parse_plain(self, texts: list[str], columns: Sequence[int]) -> Array | None:
        """By numpy's fast parser; None if any cell needs a closer look."""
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

    def _parse_row(self, number: int, text: str, columns: Sequence[int]) -> list[float]:
        cells, width = self.file.split(text), len(self.names)
        if any(cells[width:]) or (len(cells) < width and not self._ragged):
            raise InputError(
                f"{self.file.path}, row {number} has {len(cells)} cells where {width} are expected."
            )
        cells += [""] * (width - len(cells))
        return [self._parse_cell(number, column, cells[column]) for column in columns]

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


def is_time(label: str) -> bool:
    return bool(TIME.fullmatch(label.lower()))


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
    return (match[1], match[2].strip()) if match else (name, "")


def in_si(unit: str) -> float | None:
    """The factor to SI units and radians; None for what is no known unit."""
    plain = re.sub(r"[\s*·.\[\]()]|/\s*s(ec)?(\^?2|²|\ufffd)?", "", unit.lower())
    return _IN_SI.get(plain) or _IN_SI.get(plain.removesuffix("s") or plain)
