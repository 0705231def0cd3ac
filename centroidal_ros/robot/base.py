"""The sources of the floating base's motion, behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from centroidal_ros.core.arrays import Array, Mask, Stamps
from centroidal_ros.robot.model.kinematics import AT_ORIGIN, AT_REST
from centroidal_ros.streams.stream import Stream

Loads = Callable[[int], list[float] | None]  # each foot's share of the weight at a stamp

_ROUGHNESS_TIME = 0.3  # [s] over which an accelerometer's is averaged: about a step
_BODY_SHARE = 0.15  # of a change in its reading is the CoM's along one axis; most is vibration


class Roughness(NamedTuple):
    """What a source of the base knows of its velocity, beyond what the momentum shows."""

    vertical: float  # [m/s] of noise, at least
    horizontal: float  # [m/s]
    wander: float  # [m²/s⁵] of its rate, as the density of a random walk


SMOOTH = Roughness(0.0, 0.0, 0.0)


def rougher(last: Roughness, jolt: float, step: float) -> Roughness:
    """That of an accelerometer whose reading has changed by `jolt` [m/s²] in `step` [s]."""
    share, (missed, _, wander) = min(step / _ROUGHNESS_TIME, 1.0), last
    missed += (jolt * step - missed) * share  # of a vibration, between two samples
    return Roughness(missed, missed, wander + ((_BODY_SHARE * jolt) ** 2 / step - wander) * share)


@dataclass(slots=True)
class BaseState:
    """The motion of one link at one instant."""

    pose: Array  # (7,) in the world: x, y, z [m], then a quaternion xyzw
    twist: Array  # (6,) linear [m/s], then angular [rad/s], in the link's axes; NaN if unknown
    link: str
    # (3,) [m/s], world axes: the sum of the corrections of the velocity, which no force made.
    correction: Array | None = None
    withheld: str = ""  # why there can be no wrench
    lost: str = ""  # why the linear velocity is withheld
    covariances: Array | None = None  # (2, 3, 3) of position and velocity, beyond white noise
    roughness: Roughness | None = None
    # (3,) [m/s]: the integral of an accelerometer, whose rate replaces that of its link's.
    imu_velocity: Array | None = None
    imu_link: str = ""
    source: object = None  # changes when the motion does not follow from that before


Bases = Sequence[BaseState]


@dataclass(slots=True)
class Snapshot:
    """A robot's motion before any filter, at one instant."""

    stamp_ns: int
    base: BaseState
    q: Array  # (nq,), Pinocchio's
    v: Array  # (nv,)
    joint_position: Array  # (J,)
    joint_velocity: Array  # (J,)
    com: Array  # (3,)
    inertia: Array  # (3, 3)
    momentum: Array  # (6,) linear, then H_G; NaN while a velocity is unknown
    impulse: Array  # (6,): the momentum less the base's corrections. Its rate is the wrench
    sources: object  # changes when the motion does not follow from that before


class BaseEstimator:
    """A source of the base. The defaults suit one that keeps no state of its own."""

    stream: Stream | None = None  # its input, at whose stamps the base is measured

    def advance(self, stamp_ns: int, loads: Loads) -> None:
        """The forward pass: take in every sample up to this stamp."""

    def expect_smoothing(self) -> None:
        """Keep what `smooth` will need."""

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        """At a recent stamp; None if the input is missing. Unless `causal`, `smooth` follows."""
        raise NotImplementedError

    def smooth(self, stamps_ns: Stamps, bases: Bases, measured: Mask, jumps: Mask) -> Bases:
        """The backward pass over N instants. The masks (N,) mark new samples and pose jumps."""
        return bases


class FixedBase(BaseEstimator):
    """The root stands at the world's origin."""

    def __init__(self, link: str) -> None:
        self._state = BaseState(AT_ORIGIN, AT_REST, link)

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        return self._state
