"""Feet, their support polygon, and the signed distance of points from its edge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.lazy import lazy

Point = tuple[float, float]

_BATCH = 256  # instants whose margins are found at once, which fit in the CPU's cache


@dataclass
class Feet:
    """F soles of P corners each. A sole with fewer corners repeats its last one."""

    names: tuple[str, ...]
    soles: Array  # (..., F, P, 3) [m], world frame, in order around each sole
    touching: Mask  # (..., F, P): the corners that can bear load

    @lazy
    def contact(self) -> Mask:
        """(..., F): which feet touch the ground."""
        return np.asarray(self.touching.any(axis=-1))

    @lazy
    def polygon(self) -> list[Point]:
        """One instant's support: x, y [m], counter-clockwise. Empty in flight."""
        return convex_hull([(x, y) for x, y, _ in self.soles[self.touching].tolist()])

    def margins(self, points: Array) -> Array:
        """Distance (..., M) [m] of points (..., M, 2) inside the support; negative outside.

        NaN without support.
        """
        if self.touching.ndim == 2:
            return np.array([margin(self.polygon, point) for point in points.tolist()])
        count = len(self.soles)
        if not self.names or not count:
            return np.full(points.shape[:-1], np.nan)
        corners, touching = (
            self.soles.reshape(count, -1, 3)[..., :2],
            self.touching.reshape(count, -1, 1),
        )
        any_one = np.take_along_axis(corners, touching.argmax(axis=1)[:, None], axis=1)
        corners = np.where(
            touching, corners, np.where(touching.any(axis=1)[:, None], any_one, np.nan)
        )
        batches = (np.array_split(x.T.copy(), 1 + count // _BATCH, 2) for x in (corners, points))
        return np.hstack(list(map(_series_margins, *batches))).T


def convex_hull(points: Sequence[Point]) -> list[Point]:
    """Counter-clockwise hull by Andrew's monotone chain.

    Unlike Qhull it accepts one point or a line, as point feet give, and takes microseconds.
    """
    ordered = sorted(set(points))
    if len(ordered) < 3:
        return ordered
    hull: list[Point] = []
    for sweep in (ordered, ordered[::-1]):
        chain: list[Point] = []
        for x, y in sweep:
            while len(chain) > 1:
                (ax, ay), (bx, by) = chain[-2], chain[-1]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                chain.pop()
            chain.append((x, y))
        hull += chain[:-1]
    return hull


def margin(polygon: Sequence[Point], point: Sequence[float]) -> float:
    """Distance [m] of a point inside a counter-clockwise convex polygon; negative outside."""
    x, y = point
    if not polygon or math.isnan(x + y):
        return math.nan
    inside, nearest = len(polygon) > 2, math.inf
    ax, ay = polygon[-1]
    for bx, by in polygon:
        ex, ey, px, py = bx - ax, by - ay, x - ax, y - ay
        across, along, span = ex * py - ey * px, ex * px + ey * py, ex * ex + ey * ey
        # Squared, to the edge if the point is beside it, else to its first end.
        distance = across * across / span if 0.0 < along < span else px * px + py * py
        if distance < nearest:
            nearest = distance
        if across < 0.0:
            inside = False
        ax, ay = bx, by
    return math.sqrt(nearest) if inside else -math.sqrt(nearest)


def _series_margins(corners: Array, points: Array) -> Array:
    """`margin` (M, N) for N sets of corners (2, C, N) and of points (2, M, N).

    It needs no hull. The margin is the least, over all directions, by which the corners reach
    past the point, and that direction is normal to two corners or leads from one to the point.
    """
    first, second = np.triu_indices(corners.shape[1], 1)
    x, y = _unit(corners[:, first] - corners[:, second])
    along, at = (np.einsum("kcn,kdn->cdn", each, (-y, x)) for each in (corners, points))
    past_edges = np.minimum(along.max(axis=0) - at, at - along.min(axis=0)).min(1, initial=np.inf)
    offsets = corners[:, :, None] - points[:, None]
    past_corners = np.einsum("kcmn,kdmn->cdmn", offsets, -_unit(offsets)).max(axis=0).min(axis=0)
    return np.asarray(np.minimum(past_edges, past_corners))


def _unit(vectors: Array) -> Array:
    """Along the first axis. A zero vector becomes (1, 0)."""
    x, y = vectors
    length = np.sqrt(x * x + y * y)
    return np.array((x + (length == 0.0), y)) / (length + (length == 0.0))
