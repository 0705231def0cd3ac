"""Text files, and the rows of a CSV, TSV or TRC, as programs and spreadsheets save them."""

import csv
import itertools
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from centroidal_ros.errors import InputError

MAX_LINE_LENGTH = 100_000  # characters
_HEAD_ROWS = 100
_MAX_CELL_LINES = 99
_DELIMITERS = "\t;|,"  # commas last, since beside any of the others they are decimal marks
_MISSING = {"", "na", "n/a", "#n/a", "#nv", "null", "none", "-nan(ind)"}
_OPEN_QUOTE = re.compile(rf'(^|[{_DELIMITERS}])"([^"]|"")*$')


class Row(NamedTuple):
    number: int  # from 1, as an editor counts
    cells: list[str]


def open_text(path: Path) -> TextIO:
    """Open UTF-8, -16 or -32. Other encodings keep their ASCII, and so their numbers."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def plain_number(cell: str) -> str:
    """A number's text as Python spells it."""
    return cell.replace(",", ".").replace("−", "-")


def parse_number(cell: str) -> float:
    """The value of a cell with a decimal point or comma; NaN if it is empty. Raises ValueError."""
    return math.nan if cell.lower() in _MISSING else float(plain_number(cell))


def is_number(cell: str) -> bool:
    """Whether a cell holds a finite number."""
    try:
        return math.isfinite(parse_number(cell))
    except ValueError:
        return False


def is_comment(line: str) -> bool:
    return line.startswith("#") and not line[1:2].isupper()  # #DIV/0! and #N/A are cells


class DelimitedFile:
    """Rows of cells, less the blank ones. `head` holds the first, among which to find a header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        head = list(itertools.islice(self.lines(), _HEAD_ROWS))
        if not head:
            raise InputError(f"{path} is empty.")
        if "\0" in head[0][1]:
            raise InputError(f"{path} is not text. Save it as CSV.")
        self.delimiter = _find_delimiter([text for _, text in head])
        self.head = [Row(number, self.split(text)) for number, text in head]

    def lines(self) -> Iterator[tuple[int, str]]:
        """The number and text of every row."""
        with open_text(self.path) as file:
            lines = enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1)
            for number, text in _whole_rows(lines):
                if len(text) >= MAX_LINE_LENGTH:
                    raise InputError(
                        f"{self.path}, row {number} is over the limit of "
                        f"{MAX_LINE_LENGTH} characters."
                    )
                if text.strip(_DELIMITERS + ' "`\n\x1a\xa0'):
                    yield number, text

    def rows(self) -> Iterator[Row]:
        """Every row, titles and header included."""
        return (Row(number, self.split(text)) for number, text in self.lines())

    def split(self, line: str) -> list[str]:
        """The cells of a row, without quotes or padding."""
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.delimiter)]
        line = line.replace("\0", "").replace("\n", " ").strip(" ")
        cells = csv.reader([line], delimiter=self.delimiter or " ", skipinitialspace=True)
        return [cell.strip() for cell in next(cells)]

    def error(self, row: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row}, column {column}: {problem}")


def _whole_rows(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell. A quote that does not close soon is only a stray one."""
    held: list[tuple[int, str]] = []
    for number, line in lines:
        if held and line.count('"') % 2 and not _opens_quote("".join(t for _, t in held) + line):
            yield number, "".join(text for _, text in held) + line
            held = []
        elif held or ('"' in line and _opens_quote(line)):
            held.append((number, line))
            if len(held) > _MAX_CELL_LINES:
                yield from held
                held = []
        else:
            yield number, line
    yield from held


def _opens_quote(text: str) -> bool:
    return bool(text.count('"') % 2 and _OPEN_QUOTE.search(text))


def _find_delimiter(lines: list[str]) -> str | None:
    """The mark that divides most lines, or else the last; None for runs of spaces.

    `csv.Sniffer` takes decimal commas for it, and fails on titles.
    """
    lines = [line.strip() for line in lines if not is_comment(line)] or lines
    common = (mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) > len(lines))
    return next(itertools.chain(common, (mark for mark in _DELIMITERS if mark in lines[-1])), None)
