"""A foot against the surface under it, and the other sites of a body against what they touch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant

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
