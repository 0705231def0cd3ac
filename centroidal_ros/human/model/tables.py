"""Segment tables: each segment's share of the mass, its CoM and its radii of gyration."""

from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.data_files import DATA, is_path, squeeze
from centroidal_ros.human.inputs.layouts import SIDES, spellings
from centroidal_ros.human.model.proportions import landmark_names
from centroidal_ros.human.model.table_files import RADII, Row, read_rows
from centroidal_ros.settings import Settings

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
