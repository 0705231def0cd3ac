"""The people in a file whose points are named after them, as in `Anna:LASI` or `anna_left_hip`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.human.data_files import squeeze

_FEWEST_POINTS = 8

Subject = dict[int, str]  # each point's own name, by its place in the file


def find_subjects(
    labels: Sequence[str], is_body: Callable[[list[str]], bool]
) -> dict[str, Subject]:
    """By name, which is empty if the file gives none. Props are left out."""

    def bodies(groups: dict[str, Subject]) -> dict[str, Subject]:
        large = ((name, own) for name, own in groups.items() if len(own) >= _FEWEST_POINTS)
        return {name: own for name, own in large if name and is_body(list(own.values()))}

    by_colon: dict[str, Subject] = defaultdict(dict)
    bare: Subject = {}
    for place, label in enumerate(labels):
        prefix, _, name = label.rpartition(":")
        by_colon[prefix.strip()][place] = bare[place] = name.strip()
    if found := bodies(by_colon):
        return found
    for names in (bare, dict(enumerate(labels))):
        if is_body(list(names.values())):
            return {"": names}
    by_word: dict[str, Subject] = defaultdict(dict)
    for place, name in bare.items():
        for gap in re.finditer(r"[\W_]+", name):
            by_word[name[: gap.start()]][place] = name[gap.end() :]
    return bodies(by_word) or {"": bare}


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
