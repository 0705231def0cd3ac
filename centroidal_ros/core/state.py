"""The centroidal state of a body at one instant.

Everything is SI and in the world's axes, and moments are about the CoM. NaN marks a value that
is undefined at that instant. Derived values are worked out on first use.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Protocol

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, inverse_inertia
from centroidal_ros.core.ground_points import capture_point, moment_pivot, zero_moment_point
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.support import Point, Support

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
    height: float = 0.0  # [m]
    velocity: Sequence[float] = (0.0, 0.0)  # x, y [m/s] of a treadmill's belt


class MeasuredContact(NamedTuple):
    """The sum of the foot sensors about the CoM: (..., 6), force [N] then torque [N m]."""

    wrench: Array  # as measured
    filtered_wrench: Array  # through the filter behind the state's force and torque


class Pressure(NamedTuple):
    """Where a person's feet are estimated to press. NaN unless they alone bear the body."""

    cop: Array  # (..., 2) [m], on the ground
    points: Array  # (..., F, 3) [m]: each foot's centre of pressure
    shares: Array  # (..., F) of the vertical force


@dataclass
class Centroidal:
    """The arrays of a `CentroidalState`, and with a time axis those of a `Trajectory`.

    `com` is always finite, and so is `inertia` unless a robot's model has an impossible one.
    """

    mass: float  # [kg]
    com: Array  # (..., 3) [m]
    com_velocity: Array  # (..., 3) [m/s]
    inertia: Array  # (..., 3, 3) [kg m²], I_G
    angular_momentum: Array  # (..., 3) [kg m²/s], H_G
    force: Array  # (..., 3) [N], m (a − g): +m g in z when standing
    torque: Array  # (..., 3) [N m], dH_G/dt
    body: Body
    _: KW_ONLY
    measured: MeasuredContact | None = None
    pressure: Pressure | None = None
    other_wrench: Array | None = None  # (..., 6): what force plates under the feet miss
    person: str = ""  # whose it is, where everyone is followed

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
    def orbital_momentum(self) -> Array:
        """(..., 3) [kg m²/s]: the part of H_G from segment CoMs moving around the body's."""
        return self.angular_momentum - self.body.spin_momentum

    @lazy
    def angular_velocity(self) -> Array:
        """(..., 3) [rad/s], I_G⁻¹ H_G."""
        return (inverse_inertia(self.inertia) @ self.angular_momentum[..., None])[..., 0]

    @property
    def wrench(self) -> Array:
        """(..., 6): `force`, then `torque`."""
        return np.concatenate((self.force, self.torque), axis=-1)

    @lazy
    def external_wrench(self) -> Array:
        """(..., 6): force and torque that the foot sensors do not explain, which is a push."""
        return self.wrench - (np.nan if self.measured is None else self.measured.filtered_wrench)

    @property
    def cop_estimate(self) -> Array:
        """(..., 2) [m]: a person's CoP, from the ZMP and the feet together."""
        return self.com[..., :2] * math.nan if self.pressure is None else self.pressure.cop


@dataclass
class CentroidalState(Centroidal):
    """One instant. Its ground points are worked out in floats, which at this size beat numpy."""

    stamp_ns: int  # of the instant described
    ground: Ground
    airborne: bool = False  # certainly off the ground, whatever the force: a drone
    withheld: str = ""  # why velocities or the wrench are NaN
    find_support: Callable[["CentroidalState"], Support] = lambda _: Support.without_feet()

    @property
    def time(self) -> float:
        """[s]"""
        return self.stamp_ns / NS_PER_S

    @property
    def weight(self) -> float:
        """[N]"""
        return self.mass * self.ground.gravity

    @property
    def linear_momentum_rate(self) -> Array:
        """(3,) [N], m a: zero when standing."""
        return self.force - (0.0, 0.0, self.weight)

    @lazy
    def support(self) -> Support:
        """What touches."""
        return self.find_support(self)

    @property
    def height(self) -> float:
        """[m] of the CoM above the ground; NaN when it is not above."""
        height: float = self.com.item(2) - self.ground.height
        return height if height > 0.0 else math.nan

    @lazy
    def ground_points(self) -> tuple[Point, Point, Point]:
        """x, y [m] of the XCoM, the CMP and the ZMP."""
        gravity, _, (belt_x, belt_y) = self.ground
        com, (vx, vy, _), force = self.com.tolist(), self.com_velocity.tolist(), self.force.tolist()
        height, weight, load = self.height, self.mass * gravity, math.nan
        if force[2] >= MIN_LOAD * weight and not self.airborne:
            load = max(force[2], LOAD_FLOOR * weight)
        xcom = capture_point(com, (vx - belt_x, vy - belt_y), height, gravity)
        cmp = moment_pivot(com, force, height, load)
        return xcom, cmp, zero_moment_point(cmp, self.torque.tolist(), load)

    @lazy
    def xcom(self) -> Array:
        """(2,) [m]: the capture point, from the velocity relative to the ground."""
        return np.array(self.ground_points[0])

    @lazy
    def cmp(self) -> Array:
        """(2,) [m]: the centroidal moment pivot."""
        return np.array(self.ground_points[1])

    @lazy
    def zmp(self) -> Array:
        """(2,) [m]: the CoP as estimated from motion. A push displaces it too."""
        return np.array(self.ground_points[2])

    @lazy
    def cop(self) -> Array:
        """(2,) [m]: the CoP as the foot sensors measure it."""
        if self.measured is None or not self.measured.wrench[2] >= MIN_LOAD * self.weight:
            return np.full(2, np.nan)
        wrench = self.measured.wrench.tolist()
        pivot = moment_pivot(self.com.tolist(), wrench, self.height, wrench[2])
        return np.array(zero_moment_point(pivot, wrench[3:], wrench[2]))

    @lazy
    def margins(self) -> Array:
        """(3,) [m]: how far inside the support the XCoM, ZMP and CoM projection are."""
        xcom, _, zmp = self.ground_points
        return np.array(self.support.margins((xcom, zmp, self.com.tolist()[:2])))
