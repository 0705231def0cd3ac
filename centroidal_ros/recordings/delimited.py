"""Delimited text, as programs and spreadsheets in any locale save it."""

import codecs
import csv
import itertools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.limits import CHUNK_ROWS, MAX_LINE_LENGTH, check_file

_HEAD_ROWS = 100
_DELIMITERS = "\t;|,"  # commas last, since beside any of the others they are decimal marks
_MISSING = {"", "na", "n/a", "#n/a", "#nv", "null", "none", "-nan(ind)"}


class Row(NamedTuple):
    number: int  # from 1, as an editor or spreadsheet counts
    cells: list[str]


class Block(NamedTuple):
    """Consecutive rows of numbers."""

    values: Array  # (N, C), NaN for an empty cell
    lines: list[tuple[int, str]]  # the number and text of each row


def parse_number(cell: str) -> float:
    """The value of a cell with a decimal point or comma; NaN if it is empty. Raises ValueError."""
    try:
        return float(cell)
    except ValueError:
        return math.nan if cell.strip().lower() in _MISSING else float(plain_number(cell))


def plain_number(cell: str) -> str:
    """A number's text as Python spells it."""
    return cell.replace(",", ".").replace("−", "-")


def is_number(cell: str) -> bool:
    """Whether a cell holds a finite number."""
    try:
        return math.isfinite(parse_number(cell))
    except ValueError:
        return False


class DelimitedFile:
    """A table whose encoding and delimiter are found from its start. Blank rows are skipped."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        check_file(self.path)
        with self.path.open("rb") as file:
            utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        self._encoding = "utf-16" if utf16 else "utf-8-sig"
        lines = list(itertools.islice(self._lines(), _HEAD_ROWS))
        if not lines:
            raise InputError(f"{self.path} is empty.")
        if "\0" in lines[0][1]:
            raise InputError(f"{self.path} is not text in UTF-8 or UTF-16. Save it as CSV.")
        self._delimiter = _find_delimiter([text for _, text in lines])
        self.head = [Row(number, self.split(text)) for number, text in lines]

    def rows(self) -> Iterator[Row]:
        """Every row as text, titles and header included."""
        return (Row(number, self.split(text)) for number, text in self._lines())

    def split(self, line: str) -> list[str]:
        """The cells of a line, without quotes or padding."""
        if '"' not in line:
            return [cell.strip() for cell in line.split(self._delimiter)]
        cells = csv.reader(
            [line.replace("\0", "")], delimiter=self._delimiter or " ", skipinitialspace=True
        )
        return [cell.strip() for cell in next(cells)]

    def numbers(
        self,
        after: int,
        names: Sequence[str],
        columns: Sequence[int] | None = None,
        warn: Callable[[str], object] | None = None,
        ragged: bool = False,
    ) -> Iterator[Block]:
        """Stream the rows below row `after`, whose cells are `names`, and keep `columns`.

        A last row that is cut short is skipped if there is someone to `warn`. In a `ragged` table
        any row may leave out empty cells at its end.
        """
        wanted = list(range(len(names)) if columns is None else columns)
        lines = (line for line in self._lines() if line[0] > after and not _is_comment(line[1]))
        marks = _DecimalMarks()
        chunk = list(itertools.islice(lines, CHUNK_ROWS))
        while chunk:
            following = list(itertools.islice(lines, CHUNK_ROWS))
            number, text = chunk[-1]
            cut = not following and not text.endswith("\n") and len(self.split(text)) < len(names)
            if cut and warn:
                warn(f"{self.path} ends in the middle of row {number}, which is skipped.")
                chunk.pop()
            if chunk:
                values = self._parse_quickly(chunk, len(names), wanted, marks)
                if values is None:
                    values = np.array(
                        [self._parse_row(line, names, wanted, marks, ragged) for line in chunk]
                    )
                yield Block(values, chunk)
            chunk = following

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row}, column {column}: {problem}")

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding=self._encoding, errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) >= MAX_LINE_LENGTH:
                    raise InputError(
                        f"{self.path}, row {number} is over the limit of "
                        f"{MAX_LINE_LENGTH} characters."
                    )
                if line.strip(_DELIMITERS + ' "\n\x1a\xa0'):
                    yield number, line

    def _parse_quickly(
        self, chunk: list[tuple[int, str]], width: int, wanted: list[int], marks: "_DecimalMarks"
    ) -> Array | None:
        """Rows of plain numbers in numpy's parser; None if any cell needs a closer look."""
        texts = [text for _, text in chunk]
        if self._delimiter is None:
            return None
        if any(text.count(self._delimiter) != width - 1 or '"' in text for text in texts):
            return None
        whole = "".join(texts)
        used = {mark for mark in ".," if mark != self._delimiter and mark in whole}
        if len(used | marks.seen) > 1:
            return None
        if "," in used:
            texts = [text.replace(",", ".") for text in texts]
        try:
            values = np.loadtxt(
                texts, delimiter=self._delimiter, usecols=wanted, comments=None, ndmin=2
            )
        except ValueError:
            return None
        if len(wanted) == width:  # else the mark may have stood in a column of text
            marks.seen |= used
        return values

    def _parse_row(
        self,
        line: tuple[int, str],
        names: Sequence[str],
        wanted: list[int],
        marks: "_DecimalMarks",
        ragged: bool,
    ) -> list[float]:
        number, cells = line[0], self.split(line[1])
        if any(cells[len(names) :]) or (len(cells) < len(names) and not ragged):
            raise InputError(
                f"{self.path}, row {number} has {len(cells)} cells where {len(names)} are expected."
            )
        cells += [""] * (len(names) - len(cells))
        values = []
        for column in wanted:
            try:
                values.append(parse_number(cells[column]))
            except ValueError:
                problem = f"{cells[column]!r:.40} is not a number."
                raise self.error(number, names[column], problem) from None
        # A number with an exponent never groups thousands, whichever mark it has.
        plain = [column for column in wanted if "e" not in cells[column].lower()]
        if marks.clash("".join([cells[column] for column in plain])):
            column = next(column for column in plain if marks.clash(cells[column]))
            problem = (
                f"{cells[column]!r:.40} is ambiguous: the file has both '.' and ',' in numbers."
            )
            raise self.error(number, names[column], problem)
        return values


class _DecimalMarks:
    """A file has one decimal mark. The other would group thousands, and be misread."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def clash(self, text: str) -> bool:
        seen = self.seen | {mark for mark in ".," if mark in text}
        if len(seen) == 1:
            self.seen = seen
        return len(seen) > 1


def _find_delimiter(lines: list[str]) -> str | None:
    """The mark that divides most lines; None for runs of spaces."""
    lines = [line for line in lines if not _is_comment(line)] or lines
    for mark in _DELIMITERS:
        if 2 * sum(mark in line.strip() for line in lines) > len(lines):
            return mark
    return next((mark for mark in _DELIMITERS if mark in lines[-1].strip()), None)


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not line[1:2].isupper()  # #DIV/0! and #N/A are cells
