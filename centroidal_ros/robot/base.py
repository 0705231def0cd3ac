"""The sources of the floating base's motion, behind one interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from centroidal_ros.core.arrays import Array, Mask, Stamps
from centroidal_ros.robot.model.kinematics import AT_ORIGIN, AT_REST
from centroidal_ros.robot.wrench.noise import Roughness
from centroidal_ros.streams.stream import Stream

Loads = Callable[[int], list[float] | None]  # each foot's share of the weight at a stamp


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
