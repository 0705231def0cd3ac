"""Which of a laboratory's markers are on which landmarks and segments.

Tracks are (N, 3) [m], with NaN where a marker is not seen. Axes are (N, 3, 3), one in each row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.layouts import SIDES

HUGE = 1e9  # a coordinate beyond this, in any unit, is garbage
_SHARED = 12  # markers; fewer names may agree by chance

Names = Mapping[str, tuple[str, ...]]  # squeezed marker names, by landmark or segment


def is_seen(track: Array) -> Mask:
    return np.isfinite(track[..., 0])


def without_lost(positions: Array) -> Array:
    """With NaN for the points (..., 3) that are marked as lost by NaN, zeros or a huge number."""
    size = np.abs(positions).max(axis=-1, keepdims=True)
    return np.where((size > 0.0) & (size < HUGE), positions, np.nan)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def axes_of(first: Array, second: Array) -> Array:
    """Right-handed axes: along `first`, towards `second`, and across both."""
    along, across = unit(first), unit(np.cross(first, second))
    return np.stack((along, np.cross(across, along), across), axis=-2)


def fullest_frame(markers: Array) -> Array:
    """(K, 3): the last of the frames (N, K, 3) that show the most markers."""
    return np.array(markers[-1 - is_seen(markers).sum(axis=1)[::-1].argmax()])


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

    def lacking(self) -> list[str]:
        """The joints of the legs that cannot be placed."""
        legs = (f"{side}_{part}" for part in ("hip", "knee", "ankle") for side in SIDES)
        return [point for point in legs if not self.has(point)]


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
