"""Tests of whether a file is exactly a result of ours, so that replacing it loses nothing."""

import csv
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

_START_BYTES = 2**16
_NUMBERS = re.compile(r"[\d.e+-]*")


def starts_like(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(_START_BYTES), re.DOTALL))


def is_table(path: Path, names: Collection[str], others: str, texts: Collection[str]) -> bool:
    """Whether a CSV has no column but `names` and the pattern `others`, and no remarks.

    Every row is as wide as the header, and only the columns in `texts` hold words.
    """
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        try:
            header = next(rows := csv.reader(file))
            numeric = [place for place, name in enumerate(header) if name not in texts]
            return all(name in names or re.fullmatch(others, name) for name in header) and all(
                len(row) == len(header) and _NUMBERS.fullmatch("".join([row[n] for n in numeric]))
                for row in rows
            )
        except csv.Error:
            return False


def is_json_like(path: Path, content: dict[str, Any]) -> bool:
    """Whether a JSON file has no key that `content` lacks, nor have the entries of its lists."""
    try:
        old = json.loads(path.read_bytes())
        return bool(old.keys() == content.keys()) and all(
            entry.keys() <= content[key][0].keys()
            for key, entries in old.items()
            if content[key]
            for entry in entries
        )
    except (ValueError, AttributeError, TypeError, RecursionError):
        return False
