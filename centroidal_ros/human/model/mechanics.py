"""From the motion of the body's points to its mass distribution, momentum and their rates.

A motion is (P, 9): position [m], velocity [m/s] and acceleration [m/s²] in the world frame.
Nothing is differentiated here, so the mass parameters can change between any two instants.
"""

from collections.abc import Iterable, Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, inverse_inertia
from centroidal_ros.human.model.proportions import landmark
from centroidal_ros.human.model.tables import Segment

_EYE = np.eye(3)
_LEVI_CIVITA = np.cross(_EYE[:, None], _EYE)  # [i, j] is e_i × e_j
_TINY = 1e-12
_Vector = list[float]  # x, y, z: plain floats are quicker than an array


def _moment_map() -> Array:
    """(27, 15): from Σ m r [r, ṙ, r̈]ᵀ to the inertia, Σ m r × ṙ and Σ m r × r̈."""
    terms = np.zeros((3, 9, 15))
    terms[:, :3, :9] = _EYE[:, :, None] * _EYE.ravel() - np.eye(
        9,
    ).reshape(3, 3, 9)
    terms[:, 3:6, 9:12] = terms[:, 6:, 12:] = _LEVI_CIVITA
    return terms.reshape(27, 15)


_MOMENTS = _moment_map()
_CROSS_OF_OUTER = _LEVI_CIVITA.reshape(9, 3)
_CROSS_MATRIX = _LEVI_CIVITA.reshape(3, 9)


class Dynamics(NamedTuple):
    """The whole body about its CoM, in the world's axes."""

    com_motion: Array  # (9)
    inertia: Array  # (3, 3) [kg m²]
    angular_momentum: Array  # (3,) [kg m²/s]
    spin_momentum: Array  # (3,) [kg m²/s]
    torque: Array  # (3,) [N m]


class MassModel:
    """Rigid segments between landmarks, and point masses. `payloads` are (kg, point weights)."""

    def __init__(
        self,
        body_mass: float,
        segments: Iterable[Segment],
        payloads: Sequence[tuple[float, Array]],
        point_count: int,
    ) -> None:
        def rows(weights: Iterable[Array]) -> Array:
            return np.array([np.pad(row, (0, point_count - len(row))) for row in weights])

        table = list(segments)
        starts, ends = rows(landmark(s.start) for s in table), rows(landmark(s.end) for s in table)
        along = np.array([[s.com_fraction] for s in table])
        centres = rows([*(starts + along * (ends - starts)), *(at for _, at in payloads)])
        masses = np.array([body_mass * s.mass_fraction for s in table] + [m for m, _ in payloads])
        self.mass = body_mass + sum(mass for mass, _ in payloads)
        self.shares: Array = masses @ centres / self.mass  # (P,): the CoM from the points

        hips, shoulders = (
            landmark(f"left_{part}") - landmark(f"right_{part}") for part in ("hip", "shoulder")
        )
        trunk = rows((hips + shoulders, landmark("mid_shoulder") - landmark("mid_hip")))
        self._vectors = np.vstack((self.shares, trunk, ends - starts, centres - self.shares))
        self._segment_count = len(table)
        self._masses = masses[:, None]
        self._point_masses = self.mass * self.shares[:, None]

        squares = np.array([s.gyration_radii for s in table]) ** 2
        sagittal, transverse, long = (masses[: len(table), None] * squares).T
        across, unequal = (sagittal + transverse) / 2, (sagittal - transverse) / 2
        self._isotropic = across[:, None, None] * _EYE
        self._by_axis = np.stack((long - across, unequal, -unequal), axis=-1)[..., None]

    def dynamics(self, motion: Array) -> Dynamics:
        """The sum of the orbital terms, of masses about the CoM, and the segments' own spin."""
        vectors = self._vectors @ motion
        split = 3 + self._segment_count
        offsets = vectors[split:]
        terms = ((self._masses * offsets[:, :3]).T @ offsets).ravel() @ _MOMENTS
        own_inertia, spin, spin_rate = self._spin(vectors[3:split], vectors[1:3])
        inertia = terms[:9].reshape(3, 3) + own_inertia
        return Dynamics(vectors[0], inertia, terms[9:12] + spin, spin, terms[12:] + spin_rate)

    def angular_velocity_covariance(
        self, motion: Array, dynamics: Dynamics, variance: Array
    ) -> Array:
        """(3, 3) of I_G⁻¹ H_G, from the points' velocity `variance` (3 P,)."""
        levers = (motion[:, :3] - dynamics.com_motion[:3]) * self._point_masses
        effects = (levers @ _CROSS_MATRIX).reshape(-1, 3) @ inverse_inertia(dynamics.inertia)
        return effects.T @ (variance[:, None] * effects)

    def _spin(self, axes: Array, trunk: Array) -> tuple[Array, Array, Array]:
        """Σ J, Σ J ω and its rate, for segments along `axes` (S, 9).

        Two keypoints do not show a segment's twist, so it is the trunk's. Where a segment points
        along the trunk's lateral axis, its two transverse radii fade into their mean.
        """
        axes = axes.reshape(-1, 3, 3)
        square = np.einsum("si,si->s", axes[:, 0], axes[:, 0])[:, None, None] + _TINY
        axes = axes * square**-0.5
        long, long_rate = axes[:, :1], axes[:, 1:2]
        turned_by_long = (axes[:, 0] @ _CROSS_MATRIX).reshape(axes.shape)

        trunk_frame = _trunk_frame(trunk)
        projected = axes[:, :2] @ trunk_frame.T
        twist, twist_rate = projected[:, :1, 1:2], projected[:, :1, 2:] + projected[:, 1:, 1:2]
        turning = axes[:, 1:] @ turned_by_long  # rows ω and dω/dt
        turning[:, :1] += twist * long
        turning[:, 1:] += twist_rate * long + twist * long_rate

        lateral = trunk_frame[:1]
        across = lateral @ turned_by_long, lateral - projected[:, :1, :1] * long
        frame = np.concatenate((long, *across), axis=1)
        tensors = square * (self._isotropic + frame.swapaxes(1, 2) @ (self._by_axis * frame))
        momenta = turning @ tensors
        spin, spin_rate = momenta.sum(axis=0)
        gyroscopic = (turning[:, 0].T @ momenta[:, 0]).ravel() @ _CROSS_OF_OUTER  # Σ ω × J ω
        return tensors.sum(axis=0), spin, spin_rate + gyroscopic


def _trunk_frame(trunk: Array) -> Array:
    """Rows (3, 3): the trunk's lateral unit vector, its ω and its dω/dt.

    They are those of a rigid body that best follows its lateral and long vectors (2, 9).
    """
    across, along = trunk.tolist()
    a, b = across[:3], along[:3]
    aa, ab, bb = _dot(a, a) + _TINY, _dot(a, b), _dot(b, b) + _TINY
    area = abs(aa * bb - ab * ab) + _TINY

    def solve(moment: _Vector) -> _Vector:
        """J⁻¹ moment, for J = (a² + b²) 1 − a aᵀ − b bᵀ (Woodbury's identity)."""
        on_a, on_b = _dot(a, moment) / area, _dot(b, moment) / area
        of_a, of_b = aa * on_a + ab * on_b, ab * on_a + bb * on_b
        return [(m + of_a * x + of_b * y) / (aa + bb) for m, x, y in zip(moment, a, b, strict=True)]

    momentum = list(map(add, _cross(a, across[3:6]), _cross(b, along[3:6])))
    torque = map(add, _cross(a, across[6:]), _cross(b, along[6:]))
    rate = solve(momentum)
    change = solve(list(map(add, torque, _cross(momentum, rate))))
    return np.array(([x * aa**-0.5 for x in a], rate, change))


def _dot(a: _Vector, b: _Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: _Vector, b: _Vector) -> _Vector:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
