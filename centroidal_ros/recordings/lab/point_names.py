"""What a file's named points are: a layout's keypoints, joints by their own names, or markers.

A name may also say whose point it is, as in `Anna:LASI` or `anna_left_hip`.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, SettingsError, closest, first_few
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.layouts import ESSENTIAL, Layout, load_layout
from centroidal_ros.human.inputs.marker_sets import Markers, MarkerSet, find_markers
from centroidal_ros.recordings.lab.marker_set_files import (
    SKELETON,
    load_marker_sets,
    set_to_fill_in,
)
from centroidal_ros.settings import Settings

Meaning = Markers | Layout  # what the file's names are, without a layout from the user

_FEWEST_POINTS = 8
_LISTED = 100  # names in a message

Subject = dict[int, str]  # each point's own name, by its place in the file


class InLayout(NamedTuple):
    order: list[int]  # for each keypoint of the user's layout, its place in the file, or -1


def interpret(
    names: Sequence[str],
    standing: Sequence[str],
    sets: Sequence[MarkerSet],
    given: Settings,
    health: Health,
) -> Meaning | InLayout:
    """Markers are counted through `names`, and then those of the `standing` trial."""
    if not given.layout and not given.keypoints:
        return _own_meaning(names, standing, sets)
    layout = load_layout(given)
    places = {squeeze(name): place for place, name in enumerate(names)}
    order = [places.get(squeeze(name), -1) for name in layout.names]
    absent = [point for point, own in layout.sources.items() if any(order[i] < 0 for i in own)]
    if not set(absent) & set(ESSENTIAL):
        if absent:
            health.warn("points not in file", f"The file lacks the layout's {', '.join(absent)}.")
        return InLayout(order)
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
    return InLayout(list(range(len(names))))


def _own_meaning(
    names: Sequence[str], standing: Sequence[str], sets: Sequence[MarkerSet]
) -> Meaning:
    markers = find_markers(names, standing, sets)
    lacking, chosen, problem = markers.lacking(), len(sets) == 1, ""
    try:
        layout = None if chosen else Layout.from_names(names)
    except SettingsError as error:
        layout, problem = None, str(error)
    # Where hips are named too, a point called `LKnee` is the joint, unless others lie beside it.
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
        f"{problem} The file has {first_few(names, _LISTED)}. For skin markers, fill this in and "
        f"give its file as --marker-set: {set_to_fill_in(markers, [*names, *standing])}"
    )


def find_subjects(
    labels: Sequence[str], is_body: Callable[[tuple[str, ...]], bool]
) -> dict[str, Subject]:
    """By name, which is empty if the file gives none. Props are left out."""

    def bodies(groups: dict[str, Subject]) -> dict[str, Subject]:
        large = ((name, own) for name, own in groups.items() if len(own) >= _FEWEST_POINTS)
        return {name: own for name, own in large if name and is_body(tuple(own.values()))}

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


def without_repeats(labels: Sequence[str], health: Health) -> list[str]:
    """The first point of a name keeps it, and later ones count as unlabelled."""
    first = {label.lower(): place for place, label in reversed(list(enumerate(labels)))}
    kept = [x if first[x.lower()] == place else f"*{place}" for place, x in enumerate(labels)]
    if repeated := {x: None for x, own in zip(labels, kept, strict=True) if x not in (own, "")}:
        health.inform(f"Of several points called {first_few(list(repeated))}, took the first.")
    return kept


def choose_subject(people: Sequence[str], wanted: str, source: str, health: Health) -> str:
    """The one that `skeleton.person_id` names, or else the first."""
    listed = ", ".join(people)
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
