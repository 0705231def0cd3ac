"""Segment tables: each segment's share of the mass, its CoM and its radii of gyration."""

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, is_number, parse_number
from centroidal_ros.errors import SettingsError, closest, first_few
from centroidal_ros.human.data_files import DATA, is_path, read_yaml, reading, squeeze
from centroidal_ros.human.inputs.layouts import SIDES, spellings
from centroidal_ros.human.model.proportions import landmark_names
from centroidal_ros.settings import Settings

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


TABLES = ("de_leva", "de_leva_female", "de_leva_male", "winter")

# The landmarks that a segment runs from and to, unless its table says otherwise.
_CENTRAL = {"head": ("vertex", "jaw"), "trunk": ("mid_shoulder", "mid_hip")}
_PAIRED = {
    "upper_arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "hand": ("wrist", "knuckle"),
    "thigh": ("hip", "knee"),
    "shank": ("knee", "ankle"),
    "foot": ("heel", "toe"),
}
_ENDS = _CENTRAL | {
    f"{side}_{part}": (f"{side}_{start}", f"{side}_{end}")
    for part, (start, end) in _PAIRED.items()
    for side in SIDES
}
SEGMENTS = tuple(_ENDS)


@dataclass(frozen=True)
class Segment:
    """A rigid body between two landmarks."""

    start: str
    end: str
    mass_fraction: float  # of the body's mass
    com_fraction: float  # of the length, from `start`
    gyration_radii: tuple[float, ...]  # of the length: about the forward, lateral and long axes


def load_segments(settings: Settings, health: Health) -> dict[str, Segment]:
    """Every segment, after the overrides, with mass fractions that add up to one."""
    segments = _load_table(settings.segment_table, health)
    # An override of `shank` comes first, so that one of `left_shank` can refine it.
    for name in sorted(settings.segments, key=lambda name: -len(_segments_called(name))):
        changes = {k: v for k, v in asdict(settings.segments[name]).items() if v is not None}
        for each in _segments_called(name):
            segments[each] = replace(segments[each], **changes)
    total = sum(segment.mass_fraction for segment in segments.values())
    if total < 1e-6:
        raise SettingsError("The segments' mass fractions are all zero.")
    health.clear("mass fractions")
    if abs(total - 1.0) > 0.01:
        text = f"The segments' mass fractions add up to {total:.3f}; they are renormalised to 1."
        health.warn("mass fractions", text)
    return {name: replace(s, mass_fraction=s.mass_fraction / total) for name, s in segments.items()}


def _load_table(name: str, health: Health) -> dict[str, Segment]:
    if built_in := {squeeze(table): table for table in TABLES}.get(squeeze(name)):
        return dict(_built_in(built_in))
    if is_path(name):
        return _read_table(Path(name), health)
    raise SettingsError(f"segment_table cannot be '{name}'. {closest(name, TABLES)}")


@cache
def _built_in(name: str) -> dict[str, Segment]:
    if name != "de_leva":
        return _read_table(DATA / "tables" / f"{name}.yaml", Health())
    female, male = _built_in("de_leva_female"), _built_in("de_leva_male")
    return {each: _mean(female[each], male[each]) for each in SEGMENTS}


def _mean(a: Segment, b: Segment) -> Segment:
    radii = tuple((x + y) / 2 for x, y in zip(a.gyration_radii, b.gyration_radii, strict=True))
    mass, com = (a.mass_fraction + b.mass_fraction) / 2, (a.com_fraction + b.com_fraction) / 2
    return Segment(a.start, a.end, mass, com, radii)


def _read_table(path: Path, health: Health) -> dict[str, Segment]:
    rows: dict[tuple[str, ...], Row] = {}
    for row in read_rows(path, lambda text: health.warn("table columns", text)):
        names = _segments_called(row.cells.get("segment", ""), f"{row.place}: ")
        if rows.setdefault(names, row) is not row:
            raise SettingsError(f"{row.place}: {row.cells['segment']!r} is there twice.")
    segments = {
        name: _segment(name, rows[names])
        for names in sorted(rows, key=len, reverse=True)
        for name in names
    }
    if missing := [name for name in SEGMENTS if name not in segments]:
        raise SettingsError(f"{path} lacks {', '.join(missing)}.")
    return {name: segments[name] for name in SEGMENTS}


def _segments_called(name: str, place: str = "") -> tuple[str, ...]:
    """The one or two segments that a name such as `LThigh` or `thigh` stands for."""
    squeezed = squeeze(name)
    if squeezed in _CENTRAL:
        return (squeezed,)
    for part in _PAIRED:
        forms = {side: {squeeze(part)} | spellings(side, squeeze(part)) for side in SIDES}
        if found := tuple(f"{side}_{part}" for side in SIDES if squeezed in forms[side]):
            return found
    hint = closest(name, (*_CENTRAL, *_PAIRED, *SEGMENTS[2:]))
    raise SettingsError(f"{place}There is no segment {name!r:.40}. {hint}")


def _segment(name: str, row: Row) -> Segment:
    def share(column: str, least: float, most: float) -> float:
        value = row.number(column)
        if not least <= value <= most:
            raise SettingsError(
                f"{row.place}: {column} is {value:g}; it has to be from {least:g} to {most:g}. "
                "Write percentages with a % sign."
            )
        return value

    def landmark(column: str, default: str) -> str:
        given = row.cells.get(column) or default
        known = {squeeze(each): each for each in landmark_names()}
        found = known.get(squeeze(given)) or known.get(name.split("_")[0] + squeeze(given))
        if found is None:
            hint = closest(given, landmark_names())
            raise SettingsError(f"{row.place}: there is no landmark {given!r:.40}. {hint}")
        return found

    return Segment(
        landmark("from", _ENDS[name][0]),
        landmark("to", _ENDS[name][1]),
        share("mass_fraction", 0.0, 1.0),
        share("com_fraction", -1.0, 2.0),
        tuple(share(column, 0.0, 2.0) for column in RADII),
    )
