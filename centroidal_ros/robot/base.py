"""The floating base: fixed, or measured by odometry or TF. `odometry/` finds it from the legs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.inputs.queue import SILENT, InputQueue
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, BaseStream, LinkStream
from centroidal_ros.robot.model.kinematics import AT_ORIGIN, AT_REST, coordinates, link_motion
from centroidal_ros.streams.stream import History, Knot

NEVER = -(2**63)  # a stamp before all others
_ROUGHNESS_TIME = 0.3  # [s] over which an accelerometer's is averaged: about a step
_BODY_SHARE = 0.15  # of a change in its reading is the CoM's along one axis; most is vibration
_BIAS_TIME, _FIRST_BIAS_TIME = 2.0, 0.25  # [s] over which the bias is averaged; at least
_LARGEST_BIAS = 1.0  # [m/s²]; with more, the IMU's unit or frame is not what it says
_UNKNOWN = np.full(3, np.nan)
_VELOCITY_ONLY = np.array((np.zeros((3, 3)), np.eye(3)))  # from its variances to `covariances`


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
    roughness: Roughness = SMOOTH
    # (3,) [m/s]: the integral of an accelerometer, whose rate replaces that of its link's.
    imu_velocity: Array | None = None
    imu_link: str = ""
    source: object = None  # changes when the motion does not follow from that before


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


class BaseSource:
    """A root that is fixed at the world's origin. Sources of a base that moves extend it."""

    stream: LinkStream | None = None  # its input, at whose stamps the base is measured

    def __init__(self, inputs: InputQueue) -> None:
        self._inputs, self._roughness = inputs, SMOOTH
        self._taken_ns = NEVER  # of the IMU's last sample that was used

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        """At a recent stamp; None if the input is missing. Unless `causal`, gaps stay NaN."""
        return BaseState(AT_ORIGIN, AT_REST, self._inputs.model.root_link)

    def advance(self, stamp_ns: int) -> None:
        """The forward pass: take the IMU's samples up to this stamp."""
        inputs = self._inputs
        if (imu := inputs.imu) and imu.stamps:
            first_ns = max(self._taken_ns, stamp_ns - inputs.max_age_ns)
            for now_ns in imu.stamps[imu.index(first_ns) + 1 : imu.index(stamp_ns) + 1]:
                sample, joints = imu.at(now_ns), inputs.joints.at(now_ns)
                if sample and joints and self._take(now_ns, imu.link, *sample[1:], joints[:2]):
                    self._taken_ns = now_ns

    def _take(
        self, stamp_ns: int, link: str, gyro: Array, imu: Knot, joints: tuple[Array, Array]
    ) -> bool:
        """Take a sample of the IMU on `link`, and say whether it was used."""
        return False


class MeasuredBase(BaseSource):
    """The pose and twist stay as measured. A twist that is not given is the pose's rate.

    The accelerometer of an IMU beside it gives the wrench, unless that is silent or outvoted. Its
    bias is the mean of what it reads beyond the base's own acceleration.
    """

    stream: BaseStream

    def __init__(self, inputs: InputQueue, stream: BaseStream) -> None:
        super().__init__(inputs)
        self.stream, self._gravity = stream, np.array((0.0, 0.0, inputs.settings.gravity))
        self._integrals: History[Array] = History(inputs)  # [m/s] of the IMU by its accelerometer
        self._velocity = _UNKNOWN  # [m/s] of the IMU by the base, world axes
        self._integral, self._bias, self._variance, self._force = np.zeros((4, 3))
        self._time = 0.0  # [s] in the bias

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        if (motion := self.stream.at(stamp_ns, causal)) is None or motion[2].fault:
            return None
        base = BaseState(motion[0], motion[1], self.stream.link)
        base.source = motion[2].start_ns, motion[2].revision
        if self._integrals.stamps and (imu := self._inputs.imu) and imu.stamps:
            integral = self._integrals.interpolate(stamp_ns)
            base.covariances, base.imu_link = _VELOCITY_ONLY * self._variance, imu.link
            if not (integral is None or math.isnan(integral[0]) or imu.overdue(stamp_ns, SILENT)):
                base.imu_velocity, base.roughness = integral, self._roughness
        return base

    def _take(
        self, stamp_ns: int, link: str, gyro: Array, imu: Knot, joints: tuple[Array, Array]
    ) -> bool:
        if (base := self.stream.at(stamp_ns)) is None:
            return False
        model = self._inputs.model
        q, v = coordinates(model, self.stream.link, *base[:2], *joints)
        poses, twists = link_motion(model, q, v, [link])
        force = _UNKNOWN if imu.fault or base[2].fault else imu.row[ACCELEROMETER]
        agrees = self._integrate(stamp_ns - self._taken_ns, force, poses[0, :3, :3], twists[0, :3])
        self._integrals.append(stamp_ns, self._integral if agrees else _UNKNOWN)
        self._inputs.health.figures["wrench from"] = "accelerometer" if agrees else self.stream.name
        return True

    def _integrate(self, step_ns: int, force: Array, rotation: Array, velocity: Array) -> bool:
        """Say whether `force` [m/s²] fits the base's `velocity` [m/s]: (3,), in the IMU's axes."""
        step, before, self._velocity = step_ns / NS_PER_S, self._velocity, rotation.dot(velocity)
        gain = (rotation.dot(force - self._bias) - self._gravity) * step
        excess = gain - (self._velocity - before)
        if step_ns > self._inputs.max_age_ns or math.isnan(sum(excess.tolist())):
            self._time = 0.0
            return False
        jolt = math.dist(force.tolist(), self._force.tolist()) if self._time else 0.0
        self._roughness, self._force = rougher(self._roughness, jolt, step), force
        self._time = min(self._time + step, _BIAS_TIME)
        self._bias += excess.dot(rotation) / self._time
        self._variance += (excess**2 / 2 - self._variance) * (step / self._time)
        self._integral = self._integral + gain
        return self._time >= _FIRST_BIAS_TIME and math.hypot(*self._bias.tolist()) < _LARGEST_BIAS
