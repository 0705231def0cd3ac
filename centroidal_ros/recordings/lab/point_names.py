"""What a file's named points are: a layout's keypoints, joints by their own names, or markers.

A name may also say whose point it is, as in `Anna:LASI` or `anna_left_hip`. Marker sets are YAML
files, built in or the user's own.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.errors import CentroidalError, InputError, SettingsError, closest, first_few
from centroidal_ros.human.data_files import DATA, is_path, read_yaml, squeeze
from centroidal_ros.human.inputs.layouts import (
    ESSENTIAL,
    POINTS,
    SIDES,
    Layout,
    layout_names,
    load_layout,
)
from centroidal_ros.human.inputs.marker_sets import (
    Markers,
    MarkerSet,
    Names,
    find_markers,
    without_lost,
)
from centroidal_ros.human.model.proportions import ANKLES, HIPS, KNEES, SHOULDERS
from centroidal_ros.settings import Settings

Labels = Sequence[str]
Subject = dict[int, str]  # each point's own name, by its place in the file

SKELETON = str(DATA / "skeleton_joints.yaml")  # never mixed with the sets of skin markers
_HINGES = ("knee", "ankle", "elbow", "wrist")  # given by their centre, or a marker on either side
_PAIRED_LANDMARKS = (
    *("asis", "psis", "trochanter", "hip", "heel", "toe"),
    *("acromion", "shoulder", "shoulder_front", "shoulder_back"),
    *(joint + end for joint in _HINGES for end in ("", "_lateral", "_medial")),
)
# For each section of a set, the keys without a side, and those that have a left and a right.
_KEYS = {
    "landmarks": (("sacrum",), _PAIRED_LANDMARKS),
    "clusters": (("head", "trunk", "pelvis"), ("thigh", "shank", "foot", "upper_arm", "forearm")),
}
_USUAL = "asis", "psis", "knee_lateral", "ankle_lateral", "heel", "toe", "acromion"
_SIDE = "<side>"
# The least and greatest length, in thighs, of the other thigh, the shank and the side of the trunk.
# These are loose: they only catch points in a wrong order.
_PROPORTIONS = ((1 / 1.4, 1.4), (0.6, 1.6), (0.7, 2.2))


def interpret(
    names: Labels, standing: Labels, sets: Sequence[MarkerSet], given: Settings, health: Health
) -> Markers | Layout | list[int]:
    """What the names show: `Markers`, as indices of `names + standing`, or a `Layout` of joints.

    If the `given` settings have a layout that fits: each of its keypoints' place, or -1.
    """
    if not given.layout and not given.keypoints:
        return _own_meaning(names, standing, sets)
    layout = load_layout(given)
    places = {squeeze(name): place for place, name in enumerate(names)}
    order = [places.get(squeeze(name), -1) for name in layout.names]
    absent = [point for point, own in layout.sources.items() if any(order[i] < 0 for i in own)]
    if not set(absent) & set(ESSENTIAL):
        if absent:
            health.warn("points not in file", f"The file lacks the layout's {', '.join(absent)}.")
        return order
    with contextlib.suppress(SettingsError):
        meaning = _own_meaning(names, standing, sets)
        health.inform("Using the file's own keypoint names, as they are not the layout's.")
        return meaning
    moved = any(place not in (-1, i) for i, place in enumerate(order))
    if moved or len(names) != len(layout.names):
        own = (i for point in absent if point in ESSENTIAL for i in layout.sources[point])
        lacking = list(dict.fromkeys(layout.names[i] for i in own if order[i] < 0))
        hint = closest(lacking[0], names)
        raise InputError(f"The file lacks the layout's {', '.join(lacking)}. {hint}")
    health.inform("Assumed that the file's points are in the layout's order.")
    return list(range(len(names)))


def _own_meaning(names: Labels, standing: Labels, sets: Sequence[MarkerSet]) -> Markers | Layout:
    markers = find_markers(names, standing, sets)
    lacking, chosen, problem = markers.lacking(), len(sets) == 1, ""
    try:
        layout = None if chosen else Layout.from_names(names)
    except SettingsError as error:
        layout, problem = None, str(error)
    # A name such as `LKnee` means the joint, unless the file is evidently one of skin markers.
    if layout and (lacking or not markers.are_on_skin()):
        knee = markers.landmarks.get("left_knee_lateral", -1)
        if lacking or (knee,) in layout.sources.values():
            return layout
    if not lacking:
        return markers
    if problem and not markers.has("left_hip"):
        joints = find_markers(names, [], load_marker_sets(SKELETON))
        if all(map(joints.has, ESSENTIAL)):
            return joints
    else:
        problem = (
            f"The {markers.title} names do not place {', '.join(lacking)}. If a standing trial "
            "has their markers, give it as --static."
        )
    raise SettingsError(
        f"{problem} The file has {first_few(names, 100)}. For skin markers, fill this in and "
        f"give its file as --marker-set: {_set_to_fill_in(markers, [*names, *standing])}"
    )


def find_subjects(
    labels: Labels, standing: Labels, sets: Sequence[MarkerSet], given: Settings, health: Health
) -> dict[str, Subject]:
    """By name, which is empty if the file gives none. Props are left out."""

    @cache  # everyone may wear the same markers
    def is_body(names: tuple[str, ...]) -> bool:
        try:
            interpret(names, standing, sets, given, Health())
        except CentroidalError:
            return False
        return True

    def bodies(groups: dict[str, Subject]) -> dict[str, Subject]:
        large = ((name, own) for name, own in groups.items() if len(own) >= len(ESSENTIAL))
        return {name: own for name, own in large if name and is_body(tuple(own.values()))}

    labels = _without_repeats(labels, health)
    by_colon: dict[str, Subject] = defaultdict(dict)
    bare: Subject = {}
    for place, label in enumerate(labels):
        prefix, _, name = label.rpartition(":")
        by_colon[prefix.strip()][place] = bare[place] = name.strip()
    if found := bodies(by_colon):
        return found
    for names in (bare, dict(enumerate(labels))):
        if is_body(tuple(names.values())):
            return {"": names}
    by_word: dict[str, Subject] = defaultdict(dict)
    for place, name in bare.items():
        for gap in re.finditer(r"[\W_]+", name):
            by_word[name[: gap.start()]][place] = name[gap.end() :]
    return bodies(by_word) or {"": bare}


def _without_repeats(labels: Labels, health: Health) -> list[str]:
    """The first point of a name keeps it, and later ones count as unlabelled."""
    first = {label.lower(): place for place, label in reversed(list(enumerate(labels)))}
    kept = [x if first[x.lower()] == place else f"*{place}" for place, x in enumerate(labels)]
    if repeated := {x: None for x, own in zip(labels, kept, strict=True) if x not in (own, "")}:
        health.inform(f"Of several points called {first_few(list(repeated))}, took the first.")
    return kept


def choose_subject(people: Labels, given: Settings, source: str, health: Health) -> str:
    """The one that `skeleton.person_id` names, or else the first."""
    if given.follows_everyone:
        return people[0]
    wanted, listed = given.person_id, ", ".join(people)
    for spelling in (str, squeeze):
        for name in people:
            if wanted and spelling(name) == spelling(wanted):
                return name
    if wanted and len(people) > 1:
        raise SettingsError(f"{source} has nobody called '{wanted}'. It has {listed}.")
    if wanted and listed:
        health.warn("other person", f"{source} shows {listed}, not '{wanted}'.")
    if len(people) > 1:
        health.inform(f"Took {people[0]}, the first of {listed} (-p skeleton.person_id:=NAME).")
    return people[0]


def assume_layout(
    size: int, first_frames: Callable[[Layout], Array], source: str, health: Health
) -> dict[str, Any]:
    """The parameters of the known layout of `size` points in which a recording shows a person.

    `first_frames` reads some positions (N, size, 3), in any unit.
    """
    from centroidal_ros.demo.person import KEYPOINTS  # slow to import

    known: dict[str, dict[str, Any]] = {name: {"skeleton.layout": name} for name in layout_names()}
    known["those of demo:human"] = {"skeleton.keypoints": list(KEYPOINTS)}
    for name, parameters in known.items():
        layout = load_layout(Settings.from_parameters(parameters))
        if len(layout.names) == size and _is_a_person(body_points(layout, first_frames(layout))):
            health.inform(f"Assumed that the {size} points are {name} (-p skeleton.layout:=NAME).")
            return parameters
    raise InputError(
        f"{source} has {size} unnamed points, which fit no built-in layout. Give the node's "
        "parameters with --params, or set skeleton.layout or skeleton.keypoints with -p."
    )


def body_points(layout: Layout, positions: Array) -> Array:
    """The body's points (N, 17, 3) from a layout's keypoints (N, K, 3). NaN where not seen."""
    positions = without_lost(positions)
    points = np.full((len(positions), len(POINTS), 3), np.nan)
    for point, sources in layout.sources.items():
        points[:, POINTS.index(point)] = positions[:, list(sources)].mean(axis=1)
    return points


def _is_a_person(points: Array) -> bool:
    """False if the `body_points` have no human proportions. Limbs that were not seen pass."""
    ends = (HIPS, KNEES), (KNEES, ANKLES), (HIPS, SHOULDERS)
    lengths = [np.linalg.norm(points[:, one] - points[:, other], axis=2) for one, other in ends]
    thighs, *others = np.ma.median(np.ma.masked_invalid(lengths), axis=1).filled(np.nan)
    parts = zip((thighs[::-1], *others), _PROPORTIONS, strict=True)
    return not any(((x < least * thighs) | (x > most * thighs)).any() for x, (least, most) in parts)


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


def _set_to_fill_in(markers: Markers, names: Labels) -> str:
    """A marker set in one line, with what was found and NAME for the rest."""
    keys = (f"{side}_{landmark}" for landmark in _USUAL for side in SIDES)
    found = {key: names[place] for key, place in markers.landmarks.items()}
    content = {"landmarks": dict.fromkeys(keys, "NAME") | found}
    return yaml.safe_dump(content, default_flow_style=True, sort_keys=False, width=1e6).strip()


def _read(path: Path) -> MarkerSet:
    content = read_yaml(path)
    if not isinstance(content, dict) or "landmarks" not in content:
        raise SettingsError(f"{path} needs 'landmarks:', which gives each landmark's marker.")
    for key in content.keys() - {"title", *_KEYS}:
        raise SettingsError(f"{path} has the key '{key}'. {closest(key, ('title', *_KEYS))}")
    sections = (_section(content.get(key) or {}, f"{path}: {key}", *_KEYS[key]) for key in _KEYS)
    return MarkerSet(str(content.get("title", path.name)), *sections)


_built_in = cache(_read)  # a user's file may change between calls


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


def _spelt(names: Labels, sides: Sequence[str]) -> tuple[str, ...]:
    words = [word for side in sides for word in (side[0], side)]
    return tuple(dict.fromkeys(squeeze(n.replace(_SIDE, word)) for n in names for word in words))
