"""Markers on one rigid segment, of which any three carry the others.

Tracks are (N, 3) [m], with NaN where a marker is not seen. Axes are (N, 3, 3), one in each row.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import Array, Mask

_MAX_CARRIERS = 7  # of a segment's markers, the most often seen
HUGE = 1e9  # a coordinate beyond this, in any unit, is garbage
_THINNEST = 0.01  # [m]: a flatter triangle leaves the turn about its base unknown


def is_seen(track: Array) -> Mask:
    return np.isfinite(track[..., 0])


def is_measured(positions: Array) -> Mask:
    """(..., 1): false for the points (..., 3) marked as lost by NaN, zeros or a huge number."""
    x, y, z = np.split(np.abs(positions), 3, axis=-1)
    size = np.maximum(np.maximum(x, y), z)  # far quicker than `max` along a short axis
    return np.asarray((size > 0.0) & (size < HUGE))


def without_lost(positions: Array) -> Array:
    """With NaN for the points (..., 3) that are marked as lost."""
    return np.where(is_measured(positions), positions, np.nan)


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
