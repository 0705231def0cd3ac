"""Segment tables: each segment's share of the mass, its CoM and its radii of gyration.

To add a table, put NAME.yaml in `data/tables/`, in the form of those there, with its source in a
comment. `segment_table: NAME` then finds it. A user's own file, YAML or CSV, is given by its path.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, is_number, parse_number
from centroidal_ros.errors import SettingsError, closest, first_few
from centroidal_ros.human.data_files import DATA, is_path, read_yaml, reading, squeeze
from centroidal_ros.human.inputs.layouts import SIDES, spellings
from centroidal_ros.human.model.proportions import LANDMARKS
from centroidal_ros.settings import Settings

# The first is the mean of de Leva's tables for the two sexes.
TABLES = ("de_leva", *sorted(path.stem for path in (DATA / "tables").glob("*.yaml")))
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
_SEGMENTS = _CENTRAL | {f"{side}_{part}": _PAIRED[part] for part in _PAIRED for side in SIDES}

_RADII = ("r_sagittal", "r_transverse", "r_longitudinal")
_RANGES = {"mass_fraction": (0, 1), "com_fraction": (-1, 2)} | dict.fromkeys(_RADII, (0, 2))
_TITLES = ("segment", "from", "to", *_RANGES)
_COLUMNS = {squeeze(title): title for title in _TITLES}  # by what a spreadsheet may call them
_COLUMNS |= {"name": "segment", "mass": "mass_fraction", "com": "com_fraction"}
_COLUMNS |= {
    prefix + axis: radius
    for radius, short in zip(_RADII, ("sag", "trans", "long"), strict=True)
    for axis in (radius[2:], short)
    for prefix in ("r", "rg", "radius", "gyration")
}

_Entry = tuple[str, dict[str, str]]  # a segment as written: its file and row, and cells by title


class Segment(NamedTuple):
    """A rigid body between two landmarks."""

    start: str
    end: str
    mass_fraction: float  # of the body's mass
    com_fraction: float  # of the length, from `start`
    gyration_radii: tuple[float, ...]  # of the length: about the forward, lateral and long axes


def load_segments(settings: Settings, health: Health) -> dict[str, Segment]:
    """Every segment, after the overrides, with mass fractions that add up to one."""
    table = settings.segment_table
    if built_in := {squeeze(name): name for name in TABLES}.get(squeeze(table)):
        segments = dict(_built_in(built_in))
    elif is_path(table):
        segments = _read_table(Path(table), health)
    else:
        raise SettingsError(f"segment_table cannot be '{table}'. {closest(table, TABLES)}")
    # An override of `shank` comes first, so that one of `left_shank` can refine it.
    for name in sorted(settings.segments, key=lambda name: -len(_segments_called(name))):
        changes = {k: v for k, v in vars(settings.segments[name]).items() if v is not None}
        segments |= {each: segments[each]._replace(**changes) for each in _segments_called(name)}
    total = sum(segment.mass_fraction for segment in segments.values())
    if total < 1e-6:
        raise SettingsError("The segments' mass fractions are all zero.")
    text = f"The segments' mass fractions add up to {total:.3f}; they are renormalised to 1."
    health.clear("mass fractions")  # so that a new sum is logged
    health.flag("mass fractions", abs(total - 1.0) > 0.01 and text)
    return {name: s._replace(mass_fraction=s.mass_fraction / total) for name, s in segments.items()}


@cache
def _built_in(name: str) -> dict[str, Segment]:
    if name != "de_leva":
        return _read_table(DATA / "tables" / f"{name}.yaml", Health())
    segments = {}
    for each, a in _built_in("de_leva_female").items():
        b = _built_in("de_leva_male")[each]
        radii = tuple((x + y) / 2 for x, y in zip(a.gyration_radii, b.gyration_radii, strict=True))
        mass, com = (a.mass_fraction + b.mass_fraction) / 2, (a.com_fraction + b.com_fraction) / 2
        segments[each] = Segment(a.start, a.end, mass, com, radii)
    return segments


def _read_table(path: Path, health: Health) -> dict[str, Segment]:
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    segments: dict[str, Segment] = {}
    taken = set()
    for place, cells in _yaml_entries(path) if is_yaml else _csv_entries(path, health):
        names = _segments_called(cells.get("segment", ""), f"{place}: ")
        if names in taken:
            raise SettingsError(f"{place}: {cells['segment']!r} is there twice.")
        taken.add(names)
        found = {name: _segment(name, place, cells) for name in names}
        segments = segments | found if len(names) == 1 else found | segments  # one side overrides
    if missing := [name for name in _SEGMENTS if name not in segments]:
        raise SettingsError(f"{path} lacks {', '.join(missing)}.")
    return {name: segments[name] for name in _SEGMENTS}


def _segments_called(name: str, place: str = "") -> tuple[str, ...]:
    """The one or two segments that a name such as `LThigh` or `thigh` stands for."""
    squeezed = squeeze(name)
    if squeezed in _CENTRAL:
        return (squeezed,)
    for part in _PAIRED:
        forms = {side: {squeeze(part)} | spellings(side, squeeze(part)) for side in SIDES}
        if found := tuple(f"{side}_{part}" for side in SIDES if squeezed in forms[side]):
            return found
    hint = closest(name, _CENTRAL | _PAIRED | _SEGMENTS)
    raise SettingsError(f"{place}There is no segment {name!r:.40}. {hint}")


def _segment(name: str, place: str, cells: dict[str, str]) -> Segment:
    def end(title: str, default: str) -> str:
        """A landmark, which is on the segment's own side if it names none."""
        given, known = cells.get(title) or default, {squeeze(each): each for each in LANDMARKS}
        if found := known.get(squeeze(given)) or known.get(name.split("_")[0] + squeeze(given)):
            return found
        hint = closest(given, LANDMARKS)
        raise SettingsError(f"{place}: there is no landmark {given!r:.40}. {hint}")

    def share(title: str) -> float:
        """Written as 0.14, 0,14 or 14%."""
        cell, (least, most) = cells.get(title, ""), _RANGES[title]
        if not is_number(digits := cell.removesuffix("%")):
            raise SettingsError(f"{place}: {title} is {cell!r:.30}; it has to be a number.")
        value = parse_number(digits) / (100 if cell.endswith("%") else 1)
        if not least <= value <= most:
            raise SettingsError(
                f"{place}: {title} is {value:g}; it has to be from {least} to {most}. "
                "Write percentages with a % sign."
            )
        return value

    first, last = map(end, ("from", "to"), _SEGMENTS[name])
    mass, com, *radii = map(share, _RANGES)
    return Segment(first, last, mass, com, tuple(radii))


def _yaml_entries(path: Path) -> Iterator[_Entry]:
    content = read_yaml(path)
    if isinstance(content, dict) and set(content) == {"segments"}:
        content = content["segments"]
    if not isinstance(content, dict) or not all(isinstance(v, dict) for v in content.values()):
        raise SettingsError(f"{path} needs entries like 'thigh: {{mass_fraction: 0.14, ...}}'.")
    keys = ("from", "to", "mass_fraction", "com_fraction", "gyration_radii")
    for name, entry in content.items():
        place, radii = f"{path}, {name}", entry.get("gyration_radii")
        for key in entry.keys() - keys:
            raise SettingsError(f"{place}: there is no key '{key}'. {closest(key, keys)}")
        if not isinstance(radii, list) or len(radii) != len(_RADII):
            raise SettingsError(f"{place}: gyration_radii has to be a list of three numbers.")
        cells = entry | dict(zip(_RADII, radii, strict=True)) | {"segment": name}
        yield place, {key: str(value).strip() for key, value in cells.items()}


def _csv_entries(path: Path, health: Health) -> Iterator[_Entry]:
    with reading(path) as found:
        lines = iter(list(DelimitedFile(found).rows()))
    needed = ("segment", *_RANGES)
    headers = (row for _, row in lines if {"segment", "mass_fraction"} <= set(map(_column, row)))
    if not (header := next(headers, [])):
        raise SettingsError(f"{path} has no header row with {', '.join(needed)}.")
    columns = [_column(cell) for cell in header]
    for column in needed:
        if columns.count(column) != 1:
            text = f"{path} has {columns.count(column)} columns for '{column}'"
            raise SettingsError(f"{text}; it needs one each of {', '.join(needed)}.")
    if unused := [repr(title) for title in header if title and not _column(title)]:
        text = f"{path}: {first_few(unused)} is not used. The columns are {', '.join(_TITLES)}."
        health.warn("table columns", text)
    for number, cells in lines:
        if cells[0].startswith("#") or [*map(_column, cells)] == columns:
            continue
        if any(cells[len(columns) :]):
            raise SettingsError(
                f"{path}, row {number} has {len(cells)} cells under {len(columns)} columns. "
                "Numbers with decimal commas need quotes, or ';' between cells."
            )
        named = {
            column: cell + "%" if "%" in title and cell and not cell.endswith("%") else cell
            for column, title, cell in zip(columns, header, cells, strict=False)
        }
        name = squeeze(named.get("segment", ""))
        is_units = not name and not re.search(r"\d", "".join(cells))
        if name not in ("total", "sum") and not is_units:
            yield f"{path}, row {number}", named


def _column(title: str) -> str:
    return _COLUMNS.get(squeeze(re.sub(r"[(\[].*[)\]]", "", title)), "")
