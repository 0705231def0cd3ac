"""Reads a segment table from YAML or CSV, as editors and spreadsheets save them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from centroidal_ros.delimited import DelimitedFile, is_number, parse_number
from centroidal_ros.errors import SettingsError, closest, first_few
from centroidal_ros.human.data_files import read_yaml, reading, squeeze

RADII = ("r_sagittal", "r_transverse", "r_longitudinal")
NUMBERS = ("mass_fraction", "com_fraction", *RADII)
_TITLES = ("segment", "from", "to", *NUMBERS)
_COLUMNS = {squeeze(name): name for name in _TITLES} | {
    "name": "segment",
    "mass": "mass_fraction",
    "com": "com_fraction",
    **{
        prefix + axis: radius
        for radius, short in zip(RADII, ("sag", "trans", "long"), strict=True)
        for axis in (radius[2:], short)
        for prefix in ("r", "rg", "radius", "gyration")
    },
}


class Row(NamedTuple):
    """One segment as written."""

    place: str  # file and row, for messages
    cells: dict[str, str]  # by column: segment, from, to and NUMBERS

    def number(self, column: str) -> float:
        """A share, written as 0.14, 0,14 or 14%."""
        cell = self.cells.get(column, "")
        digits = cell.removesuffix("%")
        if not is_number(digits):
            raise SettingsError(f"{self.place}: {column} is {cell!r:.30}; it has to be a number.")
        return parse_number(digits) / (100 if cell.endswith("%") else 1)


def read_rows(path: Path, warn: Callable[[str], object]) -> list[Row]:
    """The rows of a table file. A spreadsheet may have further columns, which `warn` is told of."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    return list(_yaml_rows(path) if is_yaml else _csv_rows(path, warn))


def _yaml_rows(path: Path) -> Iterator[Row]:
    content = read_yaml(path)
    if isinstance(content, dict) and set(content) == {"segments"}:
        content = content["segments"]
    if not isinstance(content, dict) or not all(isinstance(v, dict) for v in content.values()):
        raise SettingsError(f"{path} needs entries like 'thigh: {{mass_fraction: 0.14, ...}}'.")
    keys = ("from", "to", "mass_fraction", "com_fraction", "gyration_radii")
    for name, entry in content.items():
        place = f"{path}, {name}"
        for key in entry.keys() - keys:
            raise SettingsError(f"{place}: there is no key '{key}'. {closest(key, keys)}")
        radii = entry.get("gyration_radii")
        if not isinstance(radii, list) or len(radii) != len(RADII):
            raise SettingsError(f"{place}: gyration_radii has to be a list of three numbers.")
        cells = entry | dict(zip(RADII, radii, strict=True)) | {"segment": name}
        yield Row(place, {key: str(value).strip() for key, value in cells.items()})


def _csv_rows(path: Path, warn: Callable[[str], object]) -> Iterator[Row]:
    with reading(path) as found:
        lines = iter(list(DelimitedFile(found).rows()))
    headers = (row for _, row in lines if {"segment", "mass_fraction"} <= set(map(_column, row)))
    if not (header := next(headers, [])):
        raise SettingsError(f"{path} has no header row with segment, {', '.join(NUMBERS)}.")
    columns = [_column(cell) for cell in header]
    for column in ("segment", *NUMBERS):
        if columns.count(column) != 1:
            raise SettingsError(
                f"{path} has {columns.count(column)} columns for '{column}'; "
                f"it needs one each of segment, {', '.join(NUMBERS)}."
            )
    if unused := [repr(title) for title in header if title and not _column(title)]:
        warn(f"{path}: {first_few(unused)} is not used. The columns are {', '.join(_TITLES)}.")
    for number, cells in lines:
        if cells[0].startswith("#") or [*map(_column, cells)] == columns:
            continue
        place = f"{path}, row {number}"
        if any(cells[len(columns) :]):
            raise SettingsError(
                f"{place} has {len(cells)} cells under {len(columns)} columns. "
                "Numbers with decimal commas need quotes, or ';' between cells."
            )
        named = {
            column: cell + "%" if "%" in title and cell and not cell.endswith("%") else cell
            for column, title, cell in zip(columns, header, cells, strict=False)
        }
        name = squeeze(named.get("segment", ""))
        is_units = not name and not re.search(r"\d", "".join(cells))
        if name not in ("total", "sum") and not is_units:
            yield Row(place, named)


def _column(title: str) -> str:
    return _COLUMNS.get(squeeze(re.sub(r"[(\[].*[)\]]", "", title)), "")
