"""A body's contacts, their support polygon, and the signed distance of points from its edge."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant
from centroidal_ros.core.lazy import lazy

UP = np.array((0.0, 0.0, 1.0))
# Kinds of site. All bear on the floor. A seat also rests above it, and a hand holds on anywhere.
BODY, SEAT, HAND = "body", "seat", "hand"


class Contact(NamedTuple):
    """At one instant or as a series, in the world frame.

    All feet of a body have the same number of points: a sole with fewer repeats its last.
    """

    name: str
    points: Array  # (..., P, 3) [m], in order around the sole
    normal: Array  # (..., 3), of length one, out of the surface
    friction: float  # Coulomb's coefficient
    active: Mask  # (..., P): the points that can bear load; none while the foot is in the air
    surface: PerInstant = 0.0  # [m], z of the surface under the foot

    @property
    def point(self) -> Array:
        """(..., 3) [m]: the middle of the active points, on the surface. NaN in the air."""
        count = self.active.sum(axis=-1, keepdims=True)
        point = (self.points * self.active[..., None]).sum(axis=-2)
        point[..., 2] = self.surface * count[..., 0]
        return np.asarray(point / np.where(count, count, np.nan))

    def at(self, row: int) -> "Contact":
        """One instant of a series."""
        name, points, normal, friction, active, surface = self
        return Contact(name, points[row], normal[row], friction, active[row], surface[row])

    @classmethod
    def series(cls, instants: Sequence["Contact"]) -> "Contact":
        """The instants of one foot as a series."""
        _, points, normal, _, active, surface = map(np.array, zip(*instants, strict=True))
        return cls(instants[0].name, points, normal, instants[0].friction, active, surface)


class Site(NamedTuple):
    """A ball around a point of the body that is no foot, or at the tip of a cane."""

    name: str
    kind: str
    radius: float  # [m]
    reach: float  # [m]: the greatest height of its point at which it is on the floor
    highest: float = 0.0  # [m]: the same for a seat under it


class Patches(NamedTuple):
    """Where S sites bear, at one instant or as a series, in the world frame."""

    sites: tuple[Site, ...] = ()
    corners: Array = np.empty((0, 4, 3))  # (..., S, 4, 3) [m]; NaN for a site that is free
    grips: Mask = np.empty(0, bool)  # (..., S): on a wall or a bar, with a force of any direction
    unseen: PerInstant = False  # something bears that is at no site, such as a harness
    any: bool = False  # anything bears, at any instant. It spares a body on its feet the arrays

    @property
    def bearing(self) -> Mask:
        """(..., S)"""
        return np.asarray(np.isfinite(self.corners[..., 0, 0]))

    def of_kind(self, *kinds: str) -> Mask:
        """(...): whether such a site bears."""
        wanted = np.array([site.kind in kinds for site in self.sites], bool)
        return np.asarray((self.bearing & wanted).any(axis=-1))

    def at(self, row: int) -> "Patches":
        """One instant of a series."""
        if not np.ndim(self.unseen):  # the same throughout
            return self
        sites, corners, grips, unseen, some = self
        return Patches(sites, corners[row], grips[row], unseen.item(row), some)

    @classmethod
    def series(cls, instants: Sequence["Patches"]) -> "Patches":
        """The instants of one body as a series."""
        if not any(each.any for each in instants):
            return instants[0]
        _, corners, grips, unseen, _ = zip(*instants, strict=True)
        return cls(instants[0].sites, np.array(corners), np.array(grips), np.array(unseen), True)


Point = tuple[float, float]

GRIPPING = "a hand is on a wall or a grip, where a polygon means nothing"

_GRID = 2.0**-20  # [m]; on a grid, two corners are either the same or clearly apart
_SAME_POINT = _GRID / 2
_ROUNDING = 1e-9  # breaks ties on a straight edge


@dataclass
class Support:
    """The F contacts of a body's feet and its other patches, at one instant or as a series."""

    contacts: Sequence[Contact] = ()
    # Why these contacts are not known to be all that bears the body. Empty while they are.
    elsewhere: PerInstant = ""
    patches: Patches = field(default_factory=Patches)

    @lazy
    def other(self) -> Mask:
        """(...): anything but the feet bears weight."""
        bears = self.patches.bearing.any(axis=-1) | self.patches.unseen
        return np.asarray(bears | np.zeros(np.shape(self.elsewhere), bool))

    @property
    def on_feet(self) -> Mask:
        """(...): the feet are known to be all that may bear the body."""
        known = np.asarray(np.asarray(self.elsewhere) == "")
        return known & ~self.other if self.patches.any else known

    @property
    def seated(self) -> Mask:
        """(...): something bears the pelvis."""
        return self.patches.of_kind(SEAT)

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
        corners = self.points[self.active].tolist()
        if self.patches.any:
            corners += self.patches.corners[self._lying].reshape(-1, 3).tolist()
        return convex_hull(corners)

    def margins(self, points: Array) -> Array:
        """Distance (..., M) [m] of points (..., M, 2) inside the support; negative outside.

        NaN without support, with a grip, and while the contacts are not all known.
        """
        if points.ndim == 2:
            polygon = [] if self.no_margins else self.polygon
            return np.array([margin(polygon, point) for point in points.tolist()])
        count = len(points)
        if not self.names or not count:
            return np.full(points.shape[:-1], np.nan)
        corners, active = self.points.reshape(count, -1, 3), self.active.reshape(count, -1)
        if (lying := self._lying).any():
            used = lying.any(axis=0)
            corners = np.hstack((corners, self.patches.corners[:, used].reshape(count, -1, 3)))
            active = np.hstack((active, lying[:, used].repeat(4, axis=1)))
        snapped = np.rint(corners[..., :2] / _GRID) * _GRID
        known = (np.asarray(self.elsewhere) == "") & ~self.patches.grips.any(axis=-1)
        hulls = _wrap_hulls(snapped[..., 0] + 1j * snapped[..., 1], active & known.reshape(-1, 1))
        return _series_margins(hulls, points[..., 0] + 1j * points[..., 1])

    def at(self, row: int) -> "Support":
        """One instant of a series."""
        elsewhere = self.elsewhere.item(row) if np.ndim(self.elsewhere) else self.elsewhere
        return Support([each.at(row) for each in self.contacts], elsewhere, self.patches.at(row))

    @classmethod
    def series(cls, instants: Sequence["Support"]) -> "Support":
        """The instants of one body as a series."""
        by_foot = zip(*(each.contacts for each in instants), strict=True)
        patches = Patches.series([each.patches for each in instants])
        elsewhere = np.array([each.elsewhere for each in instants], dtype=object)
        return cls([Contact.series(foot) for foot in by_foot], elsewhere, patches)

    @property
    def no_margins(self) -> str:
        """Why one instant has none, although something touches."""
        return self.elsewhere or GRIPPING * (self.patches.any and bool(self.patches.grips.any()))

    @property
    def _lying(self) -> Mask:
        """(..., S): the patches that push upwards."""
        return self.patches.bearing & ~self.patches.grips

    def _stacked(self, by_foot: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        if not by_foot:
            return np.empty((*np.shape(self.elsewhere), 0, *shape))
        values = np.array(by_foot)
        return values if values.ndim == len(shape) + 1 else values.swapaxes(0, 1)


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


def _wrap_hulls(corners: np.ndarray, touching: Mask) -> np.ndarray:
    """Gift-wrap N sets of complex points at once: (H + 1, N) closed rings, NaN where empty.

    A ring that closes early repeats its first vertex. `convex_hull` row by row would take most
    of a long recording's time.
    """
    rows = np.arange(len(corners))
    inner = np.where(touching.any(axis=1), corners[rows, touching.argmax(axis=1)], np.nan)
    corners = np.where(touching, corners, inner[:, None])
    # The farthest point from any other is a true corner, never the middle of a straight edge.
    start = corners[rows, np.abs(corners - inner[:, None]).argmax(axis=1)]
    ring, heading = [start], _direction(1j * (start - inner))
    open_ = ~np.isnan(start)
    for _ in range(corners.shape[1]):
        ahead = (corners - ring[-1][:, None]) * heading.conj()[:, None]
        # The next vertex needs the least left turn; this pseudo-angle orders turns without atan2.
        size = np.abs(ahead.real) + np.abs(ahead.imag)
        straightness = ahead.real / np.maximum(size, _SAME_POINT) + _ROUNDING * size
        straightness[size < _SAME_POINT] = -2.0
        vertex = corners[rows, straightness.argmax(axis=1)]
        open_ &= np.abs(vertex - start) > _SAME_POINT
        heading = _direction(vertex - ring[-1])
        ring.append(np.where(open_, vertex, start))
        if not open_.any():
            break
    ring[-1] = start
    return np.array(ring)


def _direction(edges: np.ndarray) -> np.ndarray:
    return edges * (1 / np.maximum(np.abs(edges), _SAME_POINT))


def _series_margins(rings: np.ndarray, points: np.ndarray) -> Array:
    """`margin` for closed rings (H + 1, N) and complex points (N, M)."""
    edges = np.diff(rings, axis=0)[:, None]
    lengths = np.abs(edges)
    real = lengths > _SAME_POINT
    directions = np.where(real, edges, 1.0) * (1 / np.where(real, lengths, 1.0))
    local = (points.T - rings[:-1, None]) * directions.conj()
    beyond = local.real - np.clip(local.real, 0.0, lengths)
    nearest = np.sqrt((beyond**2 + local.imag**2).min(axis=0))
    inside = ((local.imag > _ROUNDING) | ~real).all(axis=0) & real.any(axis=0)
    return np.where(inside, nearest, -nearest).T
