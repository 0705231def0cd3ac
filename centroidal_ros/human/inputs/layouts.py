"""Which of a tracker's keypoints are the points of our body model.

To add a tracker, put NAME.yaml in `data/layouts/`. It lists the `keypoints` in the tracker's order,
and under `points` maps those of `POINTS` that go by other names, as xsens23.yaml does.
`skeleton.layout: NAME` then finds it, and a file in config/trackers gives `tracker:=NAME`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.data_files import DATA, is_path, read_yaml, squeeze
from centroidal_ros.settings import Settings

SIDES = ("left", "right")
_PAIRED = ("hip", "shoulder", "knee", "ankle", "elbow", "wrist", "heel", "toe")
POINTS = (*(f"{side}_{part}" for part in _PAIRED for side in SIDES), "head")
ESSENTIAL = POINTS[:8]  # the others can come from the body's proportions
HEAD_CENTRE = "head_centre"  # the one name that is sure to mean our point `head`

# What else trackers call a part, best first.
_SYNONYMS = {"toe": ("footindex", "bigtoe", "toe", "toes", "toetip", "toebase", "foot")}


@dataclass(frozen=True)
class Layout:
    """A tracker's keypoints. Each of our points is the mean of one or more of them."""

    names: tuple[str, ...]  # the tracker's own, in its order
    sources: Mapping[str, tuple[int, ...]]  # by point of POINTS; absent points are left out

    @classmethod
    def from_names(cls, names: Sequence[str]) -> "Layout":
        """Recognise names such as `left_hip`, `LHip` or `HIP_LEFT`. Unknown ones are ignored."""
        squeezed = {squeeze(name) for name in names}
        for known in map(_built_in, layout_names()):
            # Xsens calls the ankle `foot` and the clavicle `shoulder`: only the whole set tells.
            if squeezed >= {squeeze(name) for name in known.names}:
                named = {p: [known.names[n] for n in each] for p, each in known.sources.items()}
                return _resolve(names, named)
        return _resolve(names, {})

    def find(self, name: str) -> int | None:
        """The index of a keypoint, however its name is spelt."""
        return _find(self.names, {squeeze(name)})


def layout_names() -> list[str]:
    """The built-in layouts."""
    return sorted(path.stem for path in (DATA / "layouts").glob("*.yaml"))


def load_layout(settings: Settings, names: Sequence[str] = ()) -> Layout:
    """The layout from `skeleton.layout`, else `skeleton.keypoints`, else a file's `names`."""
    if settings.layout:
        for name in layout_names():
            if squeeze(name) == squeeze(settings.layout):
                return _built_in(name)
        if is_path(settings.layout):
            return _read(Path(settings.layout))
        hint = closest(squeeze(settings.layout), layout_names())
        raise SettingsError(f"skeleton.layout cannot be '{settings.layout}'. {hint}")
    if settings.keypoints or names:
        return Layout.from_names(settings.keypoints or names)
    raise SettingsError(
        f"Set skeleton.layout ({', '.join(layout_names())}, or a YAML file) or skeleton.keypoints."
    )


def unseen_segments(seen: Collection[str]) -> str:
    """A sentence on the segments that the `seen` points do not place; empty if there are none."""
    needs = {"upper arm": "elbow", "forearm": "wrist", "foot": "toe"}
    unseen = [] if "head" in seen else ["head"]
    for segment, part in needs.items():
        if sides := [side for side in SIDES if f"{side}_{part}" not in seen]:
            unseen.append(f"{' and '.join(sides)} {segment}")
    text = f"Not seen, and so posed from the body's proportions: {', '.join(unseen)}."
    return text if unseen else ""


def spellings(side: str, part: str) -> set[str]:
    """The squeezed forms of a paired name: `lefthip`, `lhip`, `hipleft`, `hipl`."""
    return {side + part, side[0] + part, part + side, part + side[0]}


@cache
def _built_in(name: str) -> Layout:
    return _read(DATA / "layouts" / f"{name}.yaml")


def _read(path: Path) -> Layout:
    content = read_yaml(path)
    if not isinstance(content, dict) or not _is_names(content.get("keypoints")):
        raise SettingsError(f"{path} needs 'keypoints:', a list of names in the tracker's order.")
    for key in content.keys() - {"keypoints", "points"}:
        raise SettingsError(f"{path} has the key '{key}'. {closest(key, ('keypoints', 'points'))}")
    given = content.get("points") or {}
    if not isinstance(given, dict):
        raise SettingsError(f"{path}: 'points:' has to map our points to keypoints.")
    points = {point: [value] if isinstance(value, str) else value for point, value in given.items()}
    for point, sources in points.items():
        if point not in POINTS:
            raise SettingsError(f"{path}: there is no point '{point}'. {closest(point, POINTS)}")
        if not _is_names(sources):
            raise SettingsError(f"{path}: '{point}' needs a keypoint's name, or a list of them.")
    try:
        return _resolve(content["keypoints"], points)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def _is_names(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, str) for v in value)


def _resolve(names: Sequence[str], points: Mapping[str, Sequence[str]]) -> Layout:
    sources = {}
    for point in POINTS:
        if point in points:
            sources[point] = tuple(_index(names, name) for name in points[point])
        elif found := _recognise(names, point):
            sources[point] = found
    if missing := [point for point in ESSENTIAL if point not in sources]:
        raise SettingsError(
            f"The keypoints lack {', '.join(missing)}; hips, shoulders, knees and ankles are "
            "needed. If they go by other names, map them in a skeleton.layout file."
        )
    return Layout(tuple(names), sources)


def _index(names: Sequence[str], name: str) -> int:
    if (index := _find(names, {squeeze(name)})) is None:
        raise SettingsError(f"There is no keypoint '{name}'. {closest(name, names)}")
    return index


def _recognise(names: Sequence[str], point: str) -> tuple[int, ...]:
    if point == "head":  # a keypoint called `head` may be anywhere from the neck to the crown
        left, right = (_find(names, spellings(side, "ear")) for side in SIDES)
        if left is not None and right is not None:
            return left, right
        centre = _find(names, {squeeze(HEAD_CENTRE)})
        return () if centre is None else (centre,)
    side, part = point.split("_")
    found = (_find(names, spellings(side, synonym)) for synonym in _SYNONYMS.get(part, (part,)))
    return next(((index,) for index in found if index is not None), ())


def _find(names: Sequence[str], wanted: set[str]) -> int | None:
    matches = [index for index, name in enumerate(names) if squeeze(name) in wanted]
    if len(matches) > 1:
        first, second = (names[index] for index in matches[:2])
        raise SettingsError(f"The keypoints '{first}' and '{second}' name the same point.")
    return matches[0] if matches else None
