"""Which of a laboratory's markers are on which landmarks and segments."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.layouts import SIDES

# Tracks are (N, 3) [m], with NaN where a marker is not seen. Axes are (N, 3, 3), one in each row.
_MAX_CARRIERS = 7  # of a segment's markers, the most often seen
HUGE = 1e9  # a coordinate beyond this, in any unit, is garbage
_THINNEST = 0.01  # [m]: a flatter triangle leaves the turn about its base unknown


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


def fill_from(track: Array, origin: Array, axes: Array) -> Array:
    """Fill a track's gaps from a moving frame, in which its place is interpolated across them."""
    local = np.einsum("nij,nj->ni", axes, track - origin)
    known = np.flatnonzero(is_seen(local))
    if not len(known):
        return track
    rows = np.arange(len(track))
    local = np.column_stack([np.interp(rows, known, column) for column in local[known].T])
    return np.where(is_seen(track)[:, None], track, origin + np.einsum("nij,ni->nj", axes, local))


def carry(markers: Array, members: Sequence[int], joint: Array | None = None) -> None:
    """Fill the gaps of a segment's `members` of `markers` (N, K, 3), in place.

    `joint` is the track of its proximal joint centre, which may serve as a carrier.
    """
    members = sorted(members, key=lambda member: -is_seen(markers[:, member]).sum())
    for member in members:
        track = markers[:, member]
        if is_seen(track).all() or not is_seen(track).any():
            continue
        others = [markers[:, other] for other in members if other != member][:_MAX_CARRIERS]
        for a, b, c in _triangles(others if joint is None else [*others, joint]):
            if (is_seen(a + b + c) & ~is_seen(track)).any():
                track[:] = fill_from(track, a, axes_of(b - a, c - a))


def _triangles(tracks: Sequence[Array]) -> list[tuple[Array, ...]]:
    """Those that define a frame, the highest over its longest side first."""
    heights = []
    for corners in itertools.combinations(tracks, 3):
        row = is_seen(corners[0] + corners[1] + corners[2]).argmax()
        a, b, c = (corner[row] for corner in corners)
        base = np.linalg.norm((b - a, c - b, a - c), axis=1).max()
        heights.append((float(np.linalg.norm(np.cross(b - a, c - a)) / max(base, 1e-12)), corners))
    usable = (pair for pair in heights if pair[0] > _THINNEST)
    return [corners for _, corners in sorted(usable, key=lambda pair: -pair[0])]


def fullest_frame(markers: Array) -> Array:
    """(K, 3): the last of the frames (N, K, 3) that show the most markers."""
    return np.array(markers[-1 - is_seen(markers).sum(axis=1)[::-1].argmax()])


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
