"""A body's contacts, their support polygon, and the signed distance of points from its edge.

All is in the world frame, for F feet of P points each and S other sites.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.lazy import lazy

Point = tuple[float, float]

UP = np.array((0.0, 0.0, 1.0))
# Kinds of site. All bear on the floor. A seat also rests above it, and a hand holds on anywhere.
BODY, SEAT, HAND = "body", "seat", "hand"
GRIPPING = "a hand is on a wall or a grip, where a polygon means nothing"


class Site(NamedTuple):
    """A ball around a point of the body that is no foot, or at the tip of a cane."""

    name: str
    kind: str
    radius: float  # [m]
    reach: float  # [m]: the greatest height of its point at which it is on the floor
    highest: float = 0.0  # [m]: the same for a seat under it


class SitePatches(NamedTuple):
    """The squares on which the sites bear."""

    sites: tuple[Site, ...] = ()
    corners: Array = np.empty((0, 4, 3))  # (..., S, 4, 3) [m]; NaN for a site that is free
    grips: Mask = np.empty(0, bool)  # (..., S): on a wall or a bar, with a force of any direction
    unseen: Mask = np.array(False)  # (...): something bears that is at no site, such as a harness
    any: bool = False  # whether some site ever bears; if not, the arrays need no reading

    @property
    def bearing(self) -> Mask:
        """(..., S)"""
        return np.asarray(np.isfinite(self.corners[..., 0, 0]))

    def of_kind(self, *kinds: str) -> Mask:
        """(...): whether such a site bears."""
        wanted = np.array([site.kind in kinds for site in self.sites], bool)
        return np.asarray((self.bearing & wanted).any(axis=-1))

    @classmethod
    def stack(cls, instants: Sequence["SitePatches"]) -> "SitePatches":
        """Those of N instants, with the time axis first."""
        sites, corners, grips, unseen, some = zip(*instants, strict=True)
        return cls(sites[0], np.array(corners), np.array(grips), np.array(unseen), any(some))


@dataclass
class Contacts:
    """The arrays of a `Support` and of a `SupportSeries`."""

    names: tuple[str, ...]  # of the feet
    points: Array  # (..., F, P, 3) [m], in order round each sole. One with fewer repeats its last
    active: Mask  # (..., F, P): the points that can bear load; none while the foot is in the air
    surfaces: Array  # (..., F) [m], z of the surface under each foot
    normal: Array  # (..., 3), of length one, out of that surface
    friction: float  # Coulomb's coefficient
    patches: SitePatches

    @lazy
    def touching(self) -> Mask:
        """(..., F): the feet that touch."""
        return np.asarray(self.active.any(axis=-1))

    @lazy
    def other(self) -> Mask:
        """(...): anything but the feet bears weight."""
        return np.asarray(self.patches.bearing.any(axis=-1) | self.patches.unseen)

    @property
    def seated(self) -> Mask:
        """(...): something bears the pelvis."""
        return self.patches.of_kind(SEAT)

    @property
    def contact_points(self) -> Array:
        """(..., F, 3) [m]: the middle of each foot's active points, on the surface, or NaN."""
        count = self.active.sum(axis=-1, keepdims=True)
        points = (self.points * self.active[..., None]).sum(axis=-2)
        points[..., 2] = self.surfaces * count[..., 0]
        return np.asarray(points / np.where(count, count, np.nan))


@dataclass
class Support(Contacts):
    """What bears a body at one instant."""

    unknown: str = ""  # why these contacts are not known to be all. Empty while they are

    @classmethod
    def without_feet(cls) -> "Support":
        points, active = np.empty((0, 1, 3)), np.empty((0, 1), bool)
        return cls((), points, active, np.empty(0), UP, 0.0, SitePatches())

    @property
    def on_feet(self) -> bool:
        """The feet are known to be all that may bear the body."""
        return not (self.unknown or (self.patches.any and self.other))

    @property
    def no_margins(self) -> str:
        """Why there are none, although something touches."""
        return self.unknown or (GRIPPING if self.patches.any and self.patches.grips.any() else "")

    @lazy
    def polygon(self) -> list[Point]:
        """The support from above: x, y [m], counter-clockwise. Empty in flight."""
        corners, patches = self.points[self.active].tolist(), self.patches
        if patches.any:
            corners += patches.corners[patches.bearing & ~patches.grips].reshape(-1, 3).tolist()
        return convex_hull(corners)

    def margins(self, points: Iterable[Sequence[float]]) -> list[float]:
        """Distance [m] of each x, y inside the polygon; negative outside, and NaN without one."""
        polygon = [] if self.no_margins else self.polygon
        return [margin(polygon, point) for point in points]


@dataclass
class SupportSeries(Contacts):
    """The same for N instants."""

    unknown: np.ndarray  # (N,) of text

    @classmethod
    def stack(cls, instants: Sequence[Support]) -> "SupportSeries":
        fields = ((each.points, each.active, each.surfaces, each.normal) for each in instants)
        points, active, surfaces, normal = map(np.array, zip(*fields, strict=True))
        first, unknown = instants[0], np.array([each.unknown for each in instants], object)
        patches = SitePatches.stack([each.patches for each in instants])
        return cls(first.names, points, active, surfaces, normal, first.friction, patches, unknown)

    def at(self, row: int) -> Support:
        sites, corners, grips, unseen, some = self.patches
        patches = SitePatches(sites, corners[row], grips[row], unseen[row], some)
        feet = self.points[row], self.active[row], self.surfaces[row], self.normal[row]
        return Support(self.names, *feet, self.friction, patches, self.unknown[row])

    @property
    def on_feet(self) -> Mask:
        """(N,), as of a `Support`."""
        return np.asarray((self.unknown == "") & ~self.other)

    def margins(self, points: Array) -> Array:
        """(N, M) [m] of points (N, M, 2), as of a `Support`."""
        distances = polygon_margins(self.points, self.active, points)
        for row in np.flatnonzero(~self.on_feet).tolist():
            distances[row] = self.at(row).margins(points[row].tolist())
        return distances


def polygon_margins(soles: Array, active: Mask, points: Array) -> Array:
    """(N, M) [m] of points (N, M, 2) inside the hull of the active corners (N, ..., 3) of soles."""
    count, size = len(points), math.prod(active.shape[1:])
    corners = soles.reshape(count, size, 3).tolist(), active.reshape(count, size).tolist()
    rows = zip(map(convex_hull, map(compress, *corners)), points.tolist(), strict=True)
    distances = [margin(polygon, point) for polygon, each in rows for point in each]
    return np.reshape(distances, points.shape[:2])


def convex_hull(points: Iterable[Sequence[float]]) -> list[Point]:
    """Counter-clockwise hull of the points' x and y, by Andrew's monotone chain.

    Unlike Qhull it accepts one point or a line, as point feet give, and takes microseconds.
    """
    ordered = sorted({(point[0], point[1]) for point in points})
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
