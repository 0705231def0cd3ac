"""Text files, and the rows of a CSV, TSV or TRC, as programs and spreadsheets save them."""

import csv
import io
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from centroidal_ros.errors import InputError, require

MAX_LINE_LENGTH = 100_000  # characters
_SAMPLE_BYTES = 2**18  # read at a time; the first of them tell the encoding
_HEAD_ROWS = 100  # the header has to be among the first so many rows
_MAX_CELL_LINES = 99  # a quote that is still open after so many lines is a stray one
_DELIMITERS = "\t;|,"  # commas last, since beside any of the others they are decimal marks
_MISSING = {"", "na", "n/a", "#n/a", "#nv", "null", "none", "-nan(ind)"}
_OPEN_QUOTE = re.compile(rf'(^|[{_DELIMITERS}])"([^"]|"")*$')


class Row(NamedTuple):
    number: int  # from 1, as an editor counts
    cells: list[str]


def open_text(path: Path) -> TextIO:
    """Open Unicode or Windows-1252. Other encodings keep their ASCII, and so their numbers."""
    decoder = require("bs4", "Reading text", "pip install beautifulsoup4").UnicodeDammit
    file = io.BufferedReader(io.FileIO(path), _SAMPLE_BYTES)
    start = file.peek().rstrip(bytes(range(128, 256))) or b" "  # without half a character
    if (encoding := json.detect_encoding(start)) == "utf-8":  # no byte-order mark, and no zeros
        encoding = decoder(start, ["utf-8", "cp1252", "latin-1"]).original_encoding
    return io.TextIOWrapper(file, encoding, errors="replace")


def plain_number(cell: str) -> str:
    """A number's text as Python spells it."""
    return unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-")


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

    def __init__(self, path: Path, first: int = 1, stop: int | None = None) -> None:
        """`first` and `stop` are the numbers of the lines that bound one section of the file."""
        self.path, self._span = path, (first - 1, stop and stop - 1)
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
            for number, text in _whole_rows(itertools.islice(lines, *self._span)):
                if len(text) >= MAX_LINE_LENGTH:
                    limit = f"the limit of {MAX_LINE_LENGTH} characters"
                    raise InputError(f"{self.path}, row {number} is over {limit}.")
                if text.strip(_DELIMITERS + ' "`\n\x1a\xa0'):
                    yield number, text

    def has_more_rows(self, limit: int) -> bool:
        """Whether there are over `limit` rows below the head, without parsing any."""
        with open_text(self.path) as file:
            pieces = iter(lambda: file.read(_SAMPLE_BYTES), "")
            counts = itertools.accumulate(piece.count("\n") for piece in pieces)
            return any(count > limit + _HEAD_ROWS for count in counts)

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
    """Join the lines of a quoted cell."""
    for number, line in lines:
        held = [(number, line)]
        for later, more in itertools.islice(lines, _MAX_CELL_LINES) if _opens_quote(line) else ():
            held.append((later, more))
            if more.count('"') % 2 and not _opens_quote(row := "".join(text for _, text in held)):
                held = [(later, row)]
                break
        yield from held


def _opens_quote(text: str) -> bool:
    return bool('"' in text and text.count('"') % 2 and _OPEN_QUOTE.search(text))


def _find_delimiter(lines: list[str]) -> str | None:
    """The mark that divides most lines, or else the last line; None for runs of spaces.

    `csv.Sniffer` takes decimal commas for it, and fails on titles.
    """
    lines = [line.strip() for line in lines if not is_comment(line)] or lines
    common = (mark for mark in _DELIMITERS if 2 * sum(mark in line for line in lines) > len(lines))
    return next(itertools.chain(common, (mark for mark in _DELIMITERS if mark in lines[-1])), None)
