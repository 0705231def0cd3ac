"""From the motion of the body's points to its mass distribution, momentum and their rates.

A motion is (P, 9): position [m], velocity [m/s] and acceleration [m/s²] in the world frame.
Nothing is differentiated here, so the mass parameters can change between any two instants.
"""

from collections.abc import Iterable, Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, inverse_inertia
from centroidal_ros.core.health import Health
from centroidal_ros.human.inputs.layouts import POINTS
from centroidal_ros.human.model.proportions import LANDMARKS, stack_weights
from centroidal_ros.human.model.tables import Segment, load_segments
from centroidal_ros.settings import Settings

_EYE, _ONES = np.eye(3), np.ones((3, 1))
_TINY = 1e-12  # [m²], added to a squared length that may be zero
_LEVI_CIVITA = np.cross(_EYE[:, None], _EYE)  # [i, j] is e_i × e_j
_CROSSING = _LEVI_CIVITA.reshape(3, 9)
_TERMS = np.zeros((3, 9, 15))  # from r [r, ṙ, r̈]ᵀ, to three rows of inertia, r × ṙ and r × r̈
_TERMS[:, :3, :9] = _EYE[:, :, None] * _EYE.ravel() - np.eye(9).reshape(3, 3, 9)
_TERMS[:, 3:6, 9:12] = _TERMS[:, 6:, 12:] = _LEVI_CIVITA
_MOMENTS = _TERMS.reshape(27, 15)


class PersonDynamics(NamedTuple):
    """The whole body about its CoM, in the world's axes."""

    com_motion: Array  # (9,)
    inertia: Array  # (3, 3) [kg m²]
    angular_momentum: Array  # (3,) [kg m²/s]
    torque: Array  # (3,) [N m]
    spin_momentum: Array  # (3,) [kg m²/s]


class MassModel:
    """Rigid segments between landmarks, and point masses. `payloads` are (kg, point weights)."""

    def __init__(
        self,
        body_mass: float,
        segments: Iterable[Segment],
        payloads: Sequence[tuple[float, Array]],
        point_count: int,
    ) -> None:
        table, at = list(segments), LANDMARKS
        axes = [at[s.end] - at[s.start] for s in table]
        own = [at[s.start] + s.com_fraction * a for s, a in zip(table, axes, strict=True)]
        centres = stack_weights([*own, *(at for _, at in payloads)], point_count)
        masses = np.array([body_mass * s.mass_fraction for s in table] + [m for m, _ in payloads])
        self.mass = body_mass + sum(mass for mass, _ in payloads)
        self.shares: Array = masses @ centres / self.mass  # (P,): the CoM from the points

        lateral = at["left_hip"] - at["right_hip"] + at["left_shoulder"] - at["right_shoulder"]
        trunk = lateral, at["mid_shoulder"] - at["mid_hip"]
        spans = stack_weights([*trunk, *axes], point_count)
        self._vectors = np.vstack((self.shares, spans, centres - self.shares))
        self._masses, self._point_masses = masses[:, None], self.mass * self.shares[:, None]

        squares = np.array([s.gyration_radii for s in table]) ** 2
        sagittal, transverse, long = (masses[: len(table), None] * squares).T
        across, unequal = (sagittal + transverse) / 2, (sagittal - transverse) / 2
        self._isotropic = across[:, None, None] * _EYE
        self._by_axis = np.stack((long - across, unequal, -unequal), axis=-1)[..., None]

    def dynamics(self, motions: Array) -> list[PersonDynamics]:
        """Of `motions` (N, P, 9): the masses' orbits about the CoM, and the segments' own spin."""
        vectors, split = self._vectors @ motions, -len(self._masses)
        trunk = np.array([_trunk_frame(*each) for each in vectors[:, 1:3].tolist()])
        spin, offsets = self._spin(vectors[:, 3:split], trunk[:, None]), vectors[:, split:]
        outer = (self._masses * offsets[..., :3]).swapaxes(1, 2) @ offsets
        total = (outer.reshape(-1, 27) @ _MOMENTS).reshape(-1, 5, 3) + spin
        return [
            PersonDynamics(vectors[n, 0], total[n, :3], total[n, 3], total[n, 4], spin[n, 3])
            for n in range(len(motions))
        ]

    def angular_velocity_covariance(self, points: Array, inertia: Array, variance: Array) -> Array:
        """(3, 3) of I_G⁻¹ H_G, from the `variance` (3 P,) of the velocity of `points` (P, 3)."""
        levers = (points - self.shares @ points) * self._point_masses
        effects = _crossing(levers).reshape(-1, 3) @ inverse_inertia(inertia)
        return effects.T @ (variance[:, None] * effects)

    def _spin(self, axes: Array, trunk: Array) -> Array:
        """(N, 5, 3): Σ J, Σ J ω and its rate, for segments along `axes` (N, S, 9).

        Two keypoints do not show a segment's twist, so it is that of the `trunk` (N, 1, 3, 3).
        Where a segment points sideways, its two transverse radii fade into their mean.
        """
        axes = axes.reshape(len(axes), -1, 3, 3)
        square = np.square(axes[:, :, :1]) @ _ONES + _TINY
        axes = axes / np.sqrt(square)
        long, lateral, crossing = axes[:, :, :1], trunk[:, :, :1], _crossing(axes[:, :, 0])
        column = long.swapaxes(2, 3)
        along = trunk @ column @ long  # the trunk's three vectors, projected on each long axis u
        sweep = column @ axes[:, :, 1:2]  # u u̇ᵀ; with its transpose, the rate of that projection
        turning = axes[:, :, 1:] @ crossing + along[:, :, 1:]  # rows: ω and dω/dt
        turning[:, :, 1:] += trunk[:, :, 1:2] @ (sweep + sweep.swapaxes(2, 3))

        frame = np.concatenate((long, lateral @ crossing, lateral - along[:, :, :1]), axis=2)
        tensors = square * (self._isotropic + frame.swapaxes(2, 3) @ (self._by_axis * frame))
        momenta = turning @ tensors
        momenta[:, :, 1:] += momenta[:, :, :1] @ _crossing(turning[:, :, 0])  # ω × J ω
        return np.concatenate((tensors, momenta), axis=2).sum(axis=1)


def average_body(mass: float, point_count: int = len(POINTS)) -> MassModel:
    """Of that mass [kg], with the default segment table."""
    return MassModel(mass, load_segments(Settings(), Health()).values(), (), point_count)


def _crossing(vectors: Array) -> Array:
    """(..., 3, 3) for `vectors` (..., 3), such that `b @ _crossing(a)` is a × b."""
    return (vectors @ _CROSSING).reshape(*vectors.shape, 3)


def _trunk_frame(across: list[float], along: list[float]) -> tuple[list[float], ...]:
    """The trunk's lateral unit vector, ω and dω/dt. Plain floats are quicker here than arrays.

    They are those of the rigid body that best follows the motion (9,) of its two vectors.
    """
    a, b = across[:3], along[:3]
    aa, ab, bb = _dot(a, a) + _TINY, _dot(a, b), _dot(b, b) + _TINY
    area = abs(aa * bb - ab * ab) + _TINY

    def solve(moment: list[float]) -> list[float]:
        """J⁻¹ moment, for J = (a² + b²) 1 − a aᵀ − b bᵀ (Woodbury's identity)."""
        on_a, on_b = _dot(a, moment) / area, _dot(b, moment) / area
        of_a, of_b = aa * on_a + ab * on_b, ab * on_a + bb * on_b
        return [(m + of_a * x + of_b * y) / (aa + bb) for m, x, y in zip(moment, a, b, strict=True)]

    momentum = [*map(add, _cross(a, across[3:6]), _cross(b, along[3:6]))]
    rate, torque = solve(momentum), map(add, _cross(a, across[6:]), _cross(b, along[6:]))
    return [x * aa**-0.5 for x in a], rate, solve([*map(add, torque, _cross(momentum, rate))])


def _dot(a: list[float], b: list[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: list[float], b: list[float]) -> list[float]:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
