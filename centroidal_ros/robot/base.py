"""The sources of the floating base: fixed, measured by odometry or TF, or from an IMU and legs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.poses import rotate
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.inputs.queue import SILENT, InputQueue
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, BaseStream, LinkStream
from centroidal_ros.robot.model.kinematics import AT_ORIGIN, AT_REST, coordinates, link_motion
from centroidal_ros.robot.odometry.legged_filter import (
    Correction,
    LeggedFilter,
    Loads,
    Reading,
    backward_pass,
)
from centroidal_ros.streams.stream import NEVER, History, Knot

_LONGEST_GAP = 0.25  # [s] between two samples of an IMU that still follow from each other
_ROUGHNESS_TIME = 0.3  # [s] over which an accelerometer's is averaged: about a step
_BODY_SHARE = 0.15  # of a change in its reading is the CoM's along one axis; most is vibration
# For an accelerometer beside a measured base:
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
        self._force = [math.nan] * 3  # [m/s²] in that sample

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        """At a recent stamp; None if the input is missing. Unless `causal`, gaps stay NaN."""
        return BaseState(AT_ORIGIN, AT_REST, self._inputs.model.root_link)

    def advance(self, stamp_ns: int) -> None:
        """The forward pass: take the IMU's samples up to this stamp."""
        inputs = self._inputs
        if (imu := inputs.imu) and imu.stamps:
            first_ns = max(self._taken_ns, stamp_ns - inputs.max_age_ns)
            for now_ns in imu.stamps[imu.index(first_ns) + 1 : imu.index(stamp_ns) + 1]:
                if (joints := inputs.joints.at(now_ns)) and self._take(imu, now_ns, joints[:2]):
                    self._taken_ns = now_ns

    def _take(self, imu: LinkStream, stamp_ns: int, joints: tuple[Array, Array]) -> bool:
        """Take the IMU's sample at this stamp, and say whether it was used."""
        return False

    def _track_roughness(self, step: float, force: list[float]) -> None:
        """From the change of the accelerometer's reading [m/s²] in `step` [s]. It may be NaN."""
        jolt, self._force = math.dist(force, self._force), force
        if step < _LONGEST_GAP and not math.isnan(jolt):
            share, (missed, _, wander) = min(step / _ROUGHNESS_TIME, 1.0), self._roughness
            missed += (jolt * step - missed) * share  # of a vibration, between two samples
            wander += ((_BODY_SHARE * jolt) ** 2 / step - wander) * share
            self._roughness = Roughness(missed, missed, wander)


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
        self._integral, self._bias, self._variance = np.zeros((3, 3))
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

    def _take(self, imu: LinkStream, stamp_ns: int, joints: tuple[Array, Array]) -> bool:
        if (base := self.stream.at(stamp_ns)) is None:
            return False
        model, knot = self._inputs.model, imu.values[imu.index(stamp_ns)]
        q, v = coordinates(model, self.stream.link, *base[:2], *joints)
        poses, twists = link_motion(model, q, v, [imu.link])
        force = _UNKNOWN if knot.fault or base[2].fault else knot.row[ACCELEROMETER]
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
        self._track_roughness(step, force.tolist())
        self._time = min(self._time + step, _BIAS_TIME)
        self._bias += excess.dot(rotation) / self._time
        self._variance += (excess**2 / 2 - self._variance) * (step / self._time)
        self._integral = self._integral + gain
        return self._time >= _FIRST_BIAS_TIME and math.hypot(*self._bias.tolist()) < _LARGEST_BIAS


# Why a base from the legs withholds its velocity or wrench:
_NO_VELOCITY = "the feet slip or do not stand, so the legs cannot tell the velocity"
_STARTING = "the velocity needs a few more samples"
_IN_THE_AIR = "the robot started in the air, and has not landed"
_NO_WRENCH = "the feet slip, fly or land, and no accelerometer tells the body's motion"

_LEGS_ROUGHNESS = Roughness(0.005, 0.03, 0.0)  # so that a change of stance makes no spike
_RECOVERY_NS = NS_PER_S // 10  # for the wrench filter to forget a wrong velocity
_START_NS = 3 * NS_PER_S // 10  # for which an uncertain velocity is no fault
_WARNING_NS = 2 * NS_PER_S  # a warning outlasts its cause, so that /diagnostics shows it
_LANDING_TIME, _LANDED = 0.02, 0.5  # [s] over which this share of the weight means a landing
_UNSET = [0.0, 0.0, 0.0, 1.0]  # the orientation of a message whose driver has none


class LeggedBase(BaseSource):
    """Starts the filter, restarts it, and says what to withhold. The base is the IMU's link."""

    stream: LinkStream

    def __init__(self, inputs: InputQueue, stream: LinkStream, loads: Loads) -> None:
        if not inputs.model.feet:
            raise SettingsError(
                "base imu needs feet to stand on, and the URDF shows none. Set feet, or use "
                "base odometry, tf or fixed."
            )
        super().__init__(inputs)
        self.stream, self._loads = stream, loads
        self.corrections: list[Correction] | None = None  # kept for `smooth`, if a list
        self._filter: LeggedFilter | None = None
        self._motion = BaseStream("imu", inputs.model, inputs)  # interpolates between the states
        self._states: History[BaseState] = History(inputs)
        self._started_ns = self._rough_ns = self._warned_ns = NEVER
        self._read_as: object = None  # the IMU's link and revision, when the filter started
        self._conventions = self.stream.conventions
        self._inertial = False  # the last sample had an acceleration
        self._load = 0.0  # share of the weight, until the robot has landed

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        states = self._states
        index = max(states.index(stamp_ns), 0)
        if states.stamps and states.stamps[index] == stamp_ns:
            return states.values[index]
        place, motion = self.stream.locate(stamp_ns), self._motion.at(stamp_ns)
        if not place or self.stream.values[place[0]].fault or not motion:
            return None
        return replace(states.values[index], pose=motion[0], twist=motion[1])

    def smooth(self, stamps_ns: Stamps, bases: Sequence[BaseState]) -> list[BaseState]:
        """The backward pass over N instants."""
        poses, twists = np.array([b.pose for b in bases]), np.array([b.twist for b in bases])
        poses, twists = backward_pass(self.corrections or [], stamps_ns, poses, twists)
        smoothed, ahead = [], stamps_ns.searchsorted(stamps_ns + _RECOVERY_NS, "right") - 1
        for base, pose, twist, row in zip(bases, poses, twists, ahead.tolist(), strict=True):
            # A smoothed wrench depends on later rows too, and feet that stand soon afterwards
            # restore a lost velocity. The smoothed velocity has no jumps, so no `correction`.
            later = bases[row]
            restored = self._inertial and not (later.lost or base.withheld)
            reasons = base.withheld or later.withheld, "" if restored else base.lost
            known = base.covariances, base.roughness
            smoothed.append(BaseState(pose, twist, base.link, None, *reasons, *known))
        return smoothed

    def _take(self, imu: LinkStream, stamp_ns: int, joints: tuple[Array, Array]) -> bool:
        if not (sample := imu.at(stamp_ns)) or sample[2].fault:
            return False
        (orientation, gyro, knot), settings = sample, self._inputs.settings
        felt, parts = knot.row[ACCELEROMETER].tolist(), orientation.tolist()
        force = None if math.isnan(sum(felt)) else knot.row[ACCELEROMETER]
        unset = math.isnan(parts[0]) or (force is not None and parts == _UNSET)
        quat, last = None if unset else parts, self._filter
        if (unset and force is None) or (math.isnan(sum(gyro.tolist())) and (unset or last)):
            text = "The IMU needs an orientation, or an angular velocity and an acceleration."
            self._inputs.health.drop("incomplete imu", text)
            return True
        step, was_flying = (stamp_ns - self._taken_ns) / NS_PER_S, self._load < _LANDED
        self._track_roughness(step, felt)
        if was_flying:  # until something bears the body, the legs cannot tell its velocity
            up = math.hypot(*felt) if unset else rotate(parts, felt)[2]
            load = 1.0 if force is None else up / settings.gravity
            self._load += (load - self._load) * min(step / _LANDING_TIME, 1.0)
            if self._load < _LANDED and not any(felt) and not unset:
                force = None  # zeros are a perfect fall, or were left unfilled
        self._inertial, read_as = force is not None, (imu.link, knot.revision)
        follows = read_as == self._read_as and step <= _LONGEST_GAP
        if last and follows and not (was_flying and self._inertial):
            last.update(Reading(stamp_ns, gyro, force, quat, *joints), self._loads)
        else:
            if imu.conventions != self._conventions:  # the last position is then wrong too
                last, self._conventions = None, imu.conventions
            first = Reading(stamp_ns, np.nan_to_num(gyro), force, quat, *joints)
            self._filter = last = LeggedFilter(settings, self._inputs.model, imu.link, first, last)
            self._started_ns, self._read_as = stamp_ns, read_as
            if self.corrections is not None:
                last.kalman.record(self.corrections, stamp_ns)
        self._keep(stamp_ns, last, gyro)
        return True

    def _keep(self, stamp_ns: int, estimate: LeggedFilter, gyro: Array) -> None:
        """Append the filter's state, with the reasons to withhold its wrench or velocity."""
        if not (self._inertial or estimate.legs.smooth):
            self._rough_ns = stamp_ns
        withheld = _NO_WRENCH if stamp_ns <= self._rough_ns + _RECOVERY_NS else ""
        lost = _NO_VELOCITY if estimate.lost else ""
        if self._load < _LANDED:
            withheld = lost = _IN_THE_AIR
        elif lost and stamp_ns < self._started_ns + _START_NS:
            lost = _STARTING
        elif withheld or lost:
            self._warned_ns, what = stamp_ns, "wrench" if withheld else "velocity"
            text = f"With base imu, the {what} is withheld while {withheld or lost}."
            self._inputs.health.warn("leg odometry", text)
        elif stamp_ns > self._warned_ns + _WARNING_NS:
            self._inputs.health.clear("leg odometry")
        pose, twist = estimate.kalman.placement(gyro)
        self._motion.append(stamp_ns, Knot(pose, pose, pose, twist, self._started_ns))
        errors = estimate.covariances, self._roughness if self._inertial else _LEGS_ROUGHNESS
        state = pose, twist, estimate.link, estimate.correction, withheld, lost, *errors
        self._states.append(stamp_ns, BaseState(*state, source=self._started_ns))
