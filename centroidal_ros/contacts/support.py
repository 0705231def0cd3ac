"""A body's contacts, their support polygon, and the signed distance of points from its edge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.contacts.contact import Contact
from centroidal_ros.core.arrays import Array, Mask, PerInstant
from centroidal_ros.core.lazy import lazy

Point = tuple[float, float]

_BATCH = 256  # instants whose margins are found at once, which fit in the CPU's cache


@dataclass
class Support:
    """The F contacts of a body's feet, at one instant or as a series."""

    contacts: Sequence[Contact] = ()
    # Why the feet are not all that bears the body, as in lying or crawling. Empty while they are.
    elsewhere: PerInstant = ""
    seated: PerInstant = None  # something bears the pelvis; None for a robot

    @lazy
    def names(self) -> tuple[str, ...]:
        return tuple(contact.name for contact in self.contacts)

    @lazy
    def points(self) -> Array:
        """(..., F, P, 3) [m], world frame."""
        return self._stacked([contact.points for contact in self.contacts], (1, 3))

    @lazy
    def active(self) -> Mask:
        """(..., F, P): the points that can bear load."""
        return self._stacked([contact.active for contact in self.contacts], (1,)).astype(bool)

    @lazy
    def touching(self) -> Mask:
        """(..., F): the feet that touch."""
        return np.asarray(self.active.any(axis=-1))

    @lazy
    def polygon(self) -> list[Point]:
        """One instant's support from above: x, y [m], counter-clockwise. Empty in flight."""
        return convex_hull([(x, y) for x, y, _ in self.points[self.active].tolist()])

    def margins(self, points: Array) -> Array:
        """Distance (..., M) [m] of points (..., M, 2) inside the support; negative outside.

        NaN without support, and while something else bears the body too.
        """
        if points.ndim == 2:
            polygon = [] if self.elsewhere else self.polygon
            return np.array([margin(polygon, point) for point in points.tolist()])
        count = len(points)
        if not self.names or not count:
            return np.full(points.shape[:-1], np.nan)
        alone = np.reshape(np.asarray(self.elsewhere) == "", (-1, 1, 1))
        corners = self.points.reshape(count, -1, 3)[..., :2]
        active = self.active.reshape(count, -1, 1) & alone
        any_one = np.take_along_axis(corners, active.argmax(axis=1)[:, None], axis=1)
        corners = np.where(active, corners, np.where(active.any(1, keepdims=True), any_one, np.nan))
        batches = (np.array_split(x.T.copy(), 1 + count // _BATCH, 2) for x in (corners, points))
        return np.hstack(list(map(_series_margins, *batches))).T

    def at(self, row: int) -> "Support":
        """One instant of a series."""
        elsewhere, seated = (
            each.item(row) if np.ndim(each) else each for each in (self.elsewhere, self.seated)
        )
        return Support([contact.at(row) for contact in self.contacts], elsewhere, seated)

    @classmethod
    def series(cls, instants: Sequence["Support"]) -> "Support":
        """The instants of one body as a series."""
        by_foot = zip(*(each.contacts for each in instants), strict=True)
        seated = None if instants[0].seated is None else np.array([s.seated for s in instants])
        elsewhere = np.array([each.elsewhere for each in instants], dtype=object)
        return cls([Contact.series(foot) for foot in by_foot], elsewhere, seated)

    def _stacked(self, by_foot: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        if not by_foot:
            return np.empty((*np.shape(self.elsewhere), 0, *shape))
        values = np.array(by_foot)
        return values if values.ndim == len(shape) + 1 else values.swapaxes(0, 1)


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
