"""The centroidal state of a body, at one instant or as a series.

Everything is SI and in the world's axes, and moments are about the CoM. NaN marks a value that
is undefined at that instant. Derived values are worked out on first use.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from centroidal_ros.core.arrays import (
    NS_PER_S,
    Array,
    PerInstant,
    at_least,
    components,
    inverse_inertia,
    where,
)
from centroidal_ros.core.ground_points import capture_point, moment_pivot, zero_moment_point
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.support import Support

MIN_LOAD = 0.1  # share of body weight below which CMP, ZMP and CoP are undefined
LOAD_FLOOR = 0.3  # CMP and ZMP divide by at least this share, or touch-down throws them far off


class Body(Protocol):
    """The detail behind a state. It may be worked out on first use, at any later time."""

    @property
    def spin_momentum(self) -> Array:
        """(..., 3) [kg m²/s]: the part of H_G from segments turning about their own CoMs."""

    @property
    def bones(self) -> Array:
        """(..., B, 2, 3) [m]: the ends of the lines of a stick figure. Finite; B never changes."""

    @property
    def covariances(self) -> Array:
        """(..., 3, 3, 3) of the CoM, its velocity and ω. A series may give one for all."""


class Ground(NamedTuple):
    """The level plane through the loaded feet, on which the XCoM, CMP and ZMP lie."""

    gravity: float = 9.81  # [m/s²]
    height: PerInstant = 0.0  # [m]
    velocity: tuple[PerInstant, ...] = (0.0, 0.0)  # x, y [m/s] of a treadmill's belt

    @classmethod
    def series(cls, instants: Sequence["Ground"]) -> "Ground":
        """The instants of one body as a series."""
        _, heights, velocities = zip(*instants, strict=True)
        return cls(instants[0].gravity, np.array(heights), tuple(np.transpose(velocities)))

    def rows(self, count: int) -> list["Ground"]:
        """Each of the `count` instants of a series."""
        columns = (np.broadcast_to(each, count).tolist() for each in (self.height, *self.velocity))
        return [Ground(self.gravity, z, (x, y)) for z, x, y in zip(*columns, strict=True)]


class MeasuredContact(NamedTuple):
    """The sum of the foot sensors about the CoM: (..., 6), force [N] then torque [N m]."""

    wrench: Array  # as measured
    filtered_wrench: Array  # through the filter behind the state's force and torque


class Pressure(NamedTuple):
    """Where a person's feet are estimated to press. NaN unless they alone bear the body."""

    cop: Array  # (..., 2) [m], on the ground
    points: Array  # (..., F, 3) [m]: each foot's centre of pressure
    shares: Array  # (..., F) of the vertical force


def _above(z: PerInstant, ground: PerInstant) -> PerInstant:
    return where(z > ground, z - ground, math.nan)


def _without_feet(state: "CentroidalState") -> Support:
    return Support(elsewhere=np.full(len(state.com), "") if state.com.ndim > 1 else "")


@dataclass
class CentroidalState:
    """`com` is always finite, and so is `inertia` unless a robot's model has an impossible one."""

    stamp_ns: PerInstant  # of the instant described
    mass: float  # [kg]
    com: Array  # (..., 3) [m]
    com_velocity: Array  # (..., 3) [m/s]
    inertia: Array  # (..., 3, 3) [kg m²], I_G
    angular_momentum: Array  # (..., 3) [kg m²/s], H_G
    force: Array  # (..., 3) [N], m (a − g): +m g in z when standing
    torque: Array  # (..., 3) [N m], dH_G/dt
    ground: Ground
    body: Body
    airborne: PerInstant = False  # certainly off the ground, whatever the force: a drone
    withheld: str = ""  # one instant only: why velocities or the wrench are NaN
    measured: MeasuredContact | None = None
    pressure: Pressure | None = None
    find_support: Callable[["CentroidalState"], Support] = _without_feet
    other_wrench: Array | None = None  # (..., 6): what force plates under the feet miss
    person: str = ""  # whose it is, where everyone is followed

    @property
    def time(self) -> PerInstant:
        """[s]"""
        return self.stamp_ns / NS_PER_S

    @property
    def weight(self) -> float:
        """[N]"""
        return self.mass * self.ground.gravity

    @property
    def com_velocity_sd(self) -> Array:
        """(..., 3) [m/s]: the standard deviations of `com_velocity`."""
        variances = self.body.covariances[..., 1, :, :].diagonal(axis1=-2, axis2=-1)
        return np.where(np.isnan(self.com_velocity), np.nan, np.sqrt(variances))

    @property
    def linear_momentum(self) -> Array:
        """(..., 3) [kg m/s]"""
        return self.mass * self.com_velocity

    @property
    def linear_momentum_rate(self) -> Array:
        """(..., 3) [N], m a: zero when standing."""
        x, y, z = components(self.force)
        return np.array((x, y, z - self.weight)).T

    @property
    def orbital_momentum(self) -> Array:
        """(..., 3) [kg m²/s]: the part of H_G from segment CoMs moving around the body's."""
        return self.angular_momentum - self.body.spin_momentum

    @lazy
    def support(self) -> Support:
        """What touches."""
        return self.find_support(self)

    @lazy
    def angular_velocity(self) -> Array:
        """(..., 3) [rad/s], I_G⁻¹ H_G."""
        return (inverse_inertia(self.inertia) @ self.angular_momentum[..., None])[..., 0]

    @lazy
    def height(self) -> PerInstant:
        """[m] of the CoM above the ground; NaN when it is not above."""
        return _above(components(self.com)[2], self.ground.height)

    @lazy
    def ground_points(self) -> tuple[tuple[PerInstant, PerInstant], ...]:
        """The XCoM, CMP and ZMP by component, which spares a control loop their arrays."""
        gravity, ground, (belt_x, belt_y) = self.ground
        com, velocity = components(self.com), components(self.com_velocity)
        height = _above(com[2], ground)
        xcom = capture_point(com, (velocity[0] - belt_x, velocity[1] - belt_y), height, gravity)
        force = components(self.force)
        vertical, weight = force[2], self.mass * gravity
        loaded = where(self.airborne, False, vertical >= MIN_LOAD * weight)
        load = where(loaded, at_least(vertical, LOAD_FLOOR * weight), math.nan)
        cmp = moment_pivot(com, force, height, load)
        return xcom, cmp, zero_moment_point(cmp, components(self.torque), load)

    @lazy
    def xcom(self) -> Array:
        """(..., 2) [m]: the capture point, from the velocity relative to the ground."""
        return np.array(self.ground_points[0]).T

    @lazy
    def cmp(self) -> Array:
        """(..., 2) [m]: the centroidal moment pivot."""
        return np.array(self.ground_points[1]).T

    @lazy
    def zmp(self) -> Array:
        """(..., 2) [m]: the CoP as estimated from motion. A push displaces it too."""
        return np.array(self.ground_points[2]).T

    @property
    def cop_estimate(self) -> Array:
        """(..., 2) [m]: a person's CoP, from the ZMP and the feet together."""
        return self.zmp * math.nan if self.pressure is None else self.pressure.cop

    @lazy
    def cop(self) -> Array:
        """(..., 2) [m]: the CoP as the foot sensors measure it."""
        if self.measured is None:
            return np.full_like(self.com[..., :2], np.nan)
        wrench = components(self.measured.wrench)
        load = where(wrench[2] >= MIN_LOAD * self.weight, wrench[2], math.nan)
        pivot = moment_pivot(components(self.com), wrench, self.height, load)
        return np.array(zero_moment_point(pivot, wrench[3:], load)).T

    @lazy
    def external_wrench(self) -> Array:
        """(..., 6): force and torque that the foot sensors do not explain, which is a push."""
        wrench = np.concatenate((self.force, self.torque), axis=-1)
        return wrench - (np.nan if self.measured is None else self.measured.filtered_wrench)

    @lazy
    def margins(self) -> Array:
        """(..., 3) [m]: how far inside the support the XCoM, ZMP and CoM projection are."""
        points = np.array((self.xcom, self.zmp, self.com[..., :2]))
        return self.support.margins(points.swapaxes(0, -2))
