"""One foot against the surface under it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant

UP = np.array((0.0, 0.0, 1.0))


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
