"""Which of a laboratory's markers are on which landmarks and segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.data_files import DATA, is_path, read_yaml, squeeze
from centroidal_ros.human.inputs.layouts import SIDES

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
_SHARED = 12  # markers; fewer names may agree by chance

Names = Mapping[str, tuple[str, ...]]  # squeezed marker names, by landmark or segment


@dataclass(frozen=True)
class MarkerSet:
    title: str
    landmarks: Names  # the names that a landmark's marker may have, best first
    clusters: Names  # further markers on each segment


@dataclass(frozen=True)
class Markers:
    """The markers of a set that one recording has, as indices of its names."""

    title: str
    landmarks: Mapping[str, int]
    clusters: Mapping[str, list[int]]

    def has(self, point: str) -> bool:
        """Whether these markers place one of the body's points."""
        if point == "head":
            return bool(self.clusters.get("head"))
        found, part = self.landmarks.keys(), point.partition("_")[2]
        if part == "hip" and found >= {"left_asis", "right_asis"}:
            return "sacrum" in found or found >= {"left_psis", "right_psis"} or point in found
        if part == "shoulder" and found >= {"left_acromion", "right_acromion"}:
            return True
        if part == "hip" and found >= {"left_trochanter", "right_trochanter", "left_knee_medial"}:
            return True  # the medial marker tells them from joint centres of the same names
        around = found >= {f"{point}_front", f"{point}_back"}
        return around or point in found or f"{point}_lateral" in found

    def are_on_skin(self) -> bool:
        """Whether there are markers on the pelvis, and more on the legs than joints would give."""
        more = "left_knee_medial" in self.landmarks or self.clusters.get("left_thigh")
        return bool(more or self.clusters.get("left_shank")) and self.has("left_hip")

    def form(self, names: Sequence[str]) -> str:
        """A marker set in one line, with what was found and NAME for the rest."""
        keys = (f"{side}_{landmark}" for landmark in _USUAL for side in SIDES)
        found = {key: names[place] for key, place in self.landmarks.items()}
        content = {"landmarks": dict.fromkeys(keys, "NAME") | found}
        return yaml.safe_dump(content, default_flow_style=True, sort_keys=False, width=1e6).strip()

    def lacking(self) -> list[str]:
        """The joints of the legs that cannot be placed."""
        legs = (f"{side}_{part}" for part in ("hip", "knee", "ankle") for side in SIDES)
        return [point for point in legs if not self.has(point)]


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


def find_markers(
    names: Sequence[str], standing: Sequence[str], sets: Sequence[MarkerSet]
) -> Markers:
    """By the set that knows most of the `names`. Labs mix sets, so the others fill in.

    The indices run on through the `standing` trial's names, if that is of the same set.
    """
    own = set(map(squeeze, names))

    def known(each: MarkerSet) -> int:
        return len(own & set().union(*each.landmarks.values(), *each.clusters.values()))

    usable = [*names, *standing] if is_same_set(names, standing) else names
    places = {squeeze(name): place for place, name in reversed(list(enumerate(usable)))}
    ranked = sorted(sets, key=known, reverse=True)
    landmarks: dict[str, int] = {}
    clusters: dict[str, list[int]] = {}
    for each in ranked:  # a marker is taken from `places` by its first use
        for landmark, choices in each.landmarks.items():
            if landmark not in landmarks and (found := [n for n in choices if n in places]):
                landmarks[landmark] = places.pop(found[0])
        for segment, members in each.clusters.items():
            clusters.setdefault(segment, []).extend(places.pop(n) for n in members if n in places)
    return Markers(ranked[0].title, landmarks, clusters)


def is_same_set(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two trials share many markers. Either may have others, such as unlabelled ones."""
    shared = set(map(squeeze, names)) & set(map(squeeze, others))
    return len(shared) >= min(_SHARED, len(names) / 2)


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
