"""Marker sets as YAML: the built-in ones, a user's own, and one to fill in."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.data_files import DATA, is_path, read_yaml, squeeze
from centroidal_ros.human.inputs.layouts import SIDES
from centroidal_ros.human.inputs.marker_sets import Markers, MarkerSet, Names

SKELETON = str(DATA / "skeleton_joints.yaml")  # never mixed with the sets of skin markers
HINGES = ("knee", "ankle", "elbow", "wrist")  # given by their centre, or a marker on either side
_PAIRED_LANDMARKS = (
    *(
        "asis",
        "psis",
        "trochanter",
        "hip",
        "acromion",
        "shoulder",
        "shoulder_front",
        "shoulder_back",
    ),
    *(joint + end for joint in HINGES for end in ("", "_lateral", "_medial")),
    *("heel", "toe"),
)
# The names that stand once, and those that stand for a left and a right.
_KEYS = {
    "landmarks": (("sacrum",), _PAIRED_LANDMARKS),
    "clusters": (("head", "trunk", "pelvis"), ("thigh", "shank", "foot", "upper_arm", "forearm")),
}
_USUAL = "asis", "psis", "knee_lateral", "ankle_lateral", "heel", "toe", "acromion"
_SIDE = "<side>"


def marker_set_names() -> list[str]:
    """The built-in sets."""
    return sorted(path.stem for path in (DATA / "marker_sets").glob("*.yaml"))


def load_marker_sets(name: str | None) -> list[MarkerSet]:
    """The set of this name or path; without one, all that are built in."""
    if name and is_path(name):
        return [(_built_in if name == SKELETON else _read)(Path(name))]
    names = [each for each in marker_set_names() if not name or squeeze(each) == squeeze(name)]
    if not names:
        hint = closest(str(name), marker_set_names())
        raise SettingsError(f"There is no marker set '{name}'. {hint}")
    return [_built_in(DATA / "marker_sets" / f"{each}.yaml") for each in names]


def set_to_fill_in(markers: Markers, names: Sequence[str]) -> str:
    """A marker set in one line, with what was found and NAME for the rest."""
    keys = (f"{side}_{landmark}" for landmark in _USUAL for side in SIDES)
    found = {key: names[place] for key, place in markers.landmarks.items()}
    content = {"landmarks": dict.fromkeys(keys, "NAME") | found}
    return yaml.safe_dump(content, default_flow_style=True, sort_keys=False, width=1e6).strip()


@cache
def _built_in(path: Path) -> MarkerSet:
    return _read(path)


def _read(path: Path) -> MarkerSet:
    content = read_yaml(path)
    if not isinstance(content, dict) or "landmarks" not in content:
        raise SettingsError(f"{path} needs 'landmarks:', which gives each landmark's marker.")
    for key in content.keys() - {"title", *_KEYS}:
        raise SettingsError(f"{path} has the key '{key}'. {closest(key, ('title', *_KEYS))}")
    sections = (_section(content.get(key) or {}, f"{path}: {key}", *_KEYS[key]) for key in _KEYS)
    return MarkerSet(str(content.get("title", path.name)), *sections)


def _section(given: Any, place: str, single: Sequence[str], paired: Sequence[str]) -> Names:
    valid = (*single, *paired, *(f"{side}_{key}" for key in paired for side in SIDES))
    if not isinstance(given, dict):
        raise SettingsError(f"{place} has to map names such as {paired[0]} to markers.")
    section = {}
    # What is said of one side comes last, and overrides what is said of both.
    for key, value in sorted(given.items(), key=lambda item: item[0].startswith(SIDES)):
        names = value if isinstance(value, list) else [value]
        if key not in valid:
            raise SettingsError(f"{place} has no '{key}'. {closest(key, valid)}")
        if not all(isinstance(name, str) and name for name in names):
            raise SettingsError(f"{place}: '{key}' needs a marker's name, or a list of them.")
        if key not in paired:
            section[key] = _spelt(names, [s for s in SIDES if key.startswith(s)] or SIDES)
        elif all(_SIDE in name for name in names):
            section |= {f"{side}_{key}": _spelt(names, [side]) for side in SIDES}
        else:
            raise SettingsError(
                f"{place}: '{key}' is for both sides, so its names need {_SIDE} for the L or R. "
                f"Or write left_{key} and right_{key}."
            )
    return section


def _spelt(names: Sequence[str], sides: Sequence[str]) -> tuple[str, ...]:
    words = [word for side in sides for word in (side[0], side)]
    return tuple(dict.fromkeys(squeeze(n.replace(_SIDE, word)) for n in names for word in words))
