"""What each foot bears, from its sensor and from the joints' efforts."""

import math
import statistics
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import IDENTITY, move_screw, rotate
from centroidal_ros.robot.base import Snapshot
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.model import kinematics
from centroidal_ros.robot.model.library import pin
from centroidal_ros.streams.stream import NEVER, History

_PULL = 0.1  # share of the weight: a sensor that pulls down by more has the wrong sign
_UNSEEN = 0.3  # share of the weight that no sensor bears, from which one that reads zero is dead
# For scalar sensors:
_SWING_READINGS, _FEWEST = 31, 3  # whose median is the offset: at most, at least
_MEAN_TIME = 1.0  # [s] over which the feet bear the weight, in any gait
_MEMORY = 60.0  # [s] for which the scale from that outlasts lying down or being carried
_NOISE = 2.0  # sensors are unloaded if their sum is under this many times their noise
_CALIBRATION_PERIOD_NS = 19_000_000  # at least, as each calibration needs the feet's kinematics
_SWING_FROUDE = 0.15  # a speed over √(g × leg length), above which a foot is surely in swing
_EFFORT_PERIOD_NS = 3_900_000  # at least: efforts are averaged over it, to save noise and CPU
# Efforts are believed once they have borne the weight, within this share, over this time [s].
_WEIGHT_TOLERANCE, _WEIGHT_TIME = 0.25, 1.0
# In body weights, times the leg's length for a moment:
_EFFORT_ERROR = 0.01  # of a joint, mostly friction
_PUSH = 1.0  # what may act on the root
_FOOT_WRENCH = 30.0  # only settles how feet share what nothing else tells
_LEAST_LOAD = 0.03  # what efforts show below it is the joints' friction
# For the fit of the rotors' inertia:
_BRISK = 5.0  # [g / leg length]: a joint's acceleration beyond this is an impact, so is capped
_PRIOR_SAMPLES = 3.0  # the weight of an inertia of zero


class FootForces(NamedTuple):
    """The ground's wrenches about the CoM, in world axes: force [N], then torque [N m]."""

    total: Array | None  # (6,); None from scalar sensors alone
    feet: Array  # (F, 6), with NaN for what is not measured
    joint_effort: Array | None  # (J,) at that instant, which shows what the hands bear

    def has_dead_sensor(self, upward_push: float, weight: float) -> bool:
        """Whether a sensor's zeros leave this push [N], as a dead one's do."""
        return upward_push > _UNSEEN * weight and bool((self.feet[:, :3] == 0.0).all(axis=1).any())


class FootLoads:
    """Sensors with three or six axes come first. Scalar ones give loads, and efforts the rest."""

    def __init__(self, inputs: InputQueue) -> None:
        self.active = False  # whether there have been scalar readings or efforts
        self._inputs, self._health = inputs, inputs.health
        self._stands = bool(inputs.model.feet) and inputs.settings.base != "fixed"
        self._scalars = ScalarSensors(len(inputs.model.feet))
        self._dynamics: EffortModel | None = None
        self._start: tuple[int, Array] | None = None  # the stamp and velocity at the last solve
        self._efforts: list[Array] = []  # since then
        self._load = self._load_time = 0.0  # mean share of the weight by the efforts; [s] in it
        self._believed = False
        self._wrenches: History[Array] = History(inputs)  # the feet's, then their sum

    @property
    def has_vectors(self) -> bool:
        """Whether a sensor with three or six axes has sent a sample."""
        return any(each.stamps and not each.scalar for each in self._inputs.feet.values())

    @property
    def has_scalars(self) -> bool:
        """The same for a sensor that gives one number."""
        return any(each.stamps and each.scalar for each in self._inputs.feet.values())

    def shares(self, stamp_ns: int) -> list[float] | None:
        """Each foot's load (F,) in body weights, as far as it is known before the base is."""
        if scalars := self._scalars_at(stamp_ns):
            return self._scalars.loads(scalars)
        inputs = self._inputs
        if len(inputs.feet) == len(inputs.model.feet) and (read := self._vectors_at(stamp_ns)):
            return [math.hypot(*read[foot.name][:3]) / inputs.weight for foot in inputs.model.feet]
        wrenches = self._wrenches.interpolate(stamp_ns)
        return None if wrenches is None else (wrenches[:-1, 2] / inputs.weight).tolist()

    def advance(self, stamp_ns: int, motion_at: Callable[[int], Snapshot | None]) -> None:
        """Take the newest instant: calibrate scalar sensors and solve for the efforts, when due."""
        inputs, start = self._inputs, self._start
        if not self._stands or self.has_vectors:
            return
        if inputs.settings.forces_from_efforts:
            effort = inputs.joints.effort_at(stamp_ns)
            if effort is not None and any(effort.tolist()):
                self._efforts.append(effort)
        readings = stamp_ns >= self._scalars.due_ns and self._scalars_at(stamp_ns)
        solves = self._efforts and (not start or stamp_ns >= start[0] + _EFFORT_PERIOD_NS)
        if not (readings or solves):
            return
        if (motion := motion_at(stamp_ns)) is None or math.isnan(motion.momentum.item(3)):
            self._start, self._efforts = None, []
            return
        if (dynamics := self._dynamics) is None or dynamics.model is not inputs.model:
            self._dynamics = dynamics = EffortModel(inputs)
        self.active = True
        if readings:
            slips = kinematics.foot_motion(inputs.model, motion.q, motion.v, dynamics.belt).slip
            swinging = [math.hypot(*slip) > dynamics.swing_speed for slip in slips.tolist()]
            self._scalars.calibrate(stamp_ns, readings, swinging)
        if solves:
            self._solve(motion, dynamics)

    def sensed(self, motion: Snapshot) -> FootForces | None:
        """At a recent instant; None if nothing shows the loads."""
        if self._inputs.feet and (readings := self._vectors_at(motion.stamp_ns)):
            return self._about_com(motion, readings)
        return self.estimated(motion.stamp_ns)

    def estimated(self, stamp_ns: int) -> FootForces | None:
        """From scalar sensors and efforts, at a recent stamp."""
        if not self.active:
            return None
        wrenches, readings = self._wrenches.interpolate(stamp_ns), self._scalars_at(stamp_ns)
        effort = None if wrenches is None else self._inputs.joints.effort_at(stamp_ns)
        if not (shares := readings and self._scalars.loads(readings)):
            return None if wrenches is None else FootForces(wrenches[-1], wrenches[:-1], effort)
        partial, weight = np.full((len(shares), 6), np.nan), self._inputs.weight
        partial[:, 2] = [share * weight for share in shares]
        return FootForces(None if wrenches is None else wrenches[-1], partial, effort)

    def _vectors_at(self, stamp_ns: int) -> dict[str, Array] | None:
        """Each sensor's wrench (6,), by foot. None if one is missing or scalar."""
        readings = {}
        for foot, stream in self._inputs.feet.items():
            if stream.scalar:
                return None
            if (wrench := stream.wrench_at(stamp_ns)) is None:
                age = stream.describe_age(stamp_ns)
                text = f"No CoP or external wrench without {stream.name}: {age}."
                self._health.warn("stale foot wrench", text)
                return None
            readings[foot] = wrench
        self._health.clear("stale foot wrench")
        return readings

    def _about_com(self, motion: Snapshot, readings: dict[str, Array]) -> FootForces | None:
        """None while the ground pulls by a sensor, whose sign or frame then is wrong."""
        model, weight, q = self._inputs.model, self._inputs.weight, motion.q
        streams, names = self._inputs.feet.values(), [foot.name for foot in model.feet]
        poses, _ = kinematics.link_motion(model, q, motion.v, [each.link for each in streams])
        total, feet = np.zeros(6), np.full((len(names), 6), np.nan)
        for stream, wrench, pose in zip(streams, readings.values(), poses, strict=True):
            foot, pose = names.index(stream.foot), np.eye(4) if stream.in_world else pose
            (force, torque), point = wrench.reshape(2, 3) @ pose[:3, :3].T, pose[:3, 3]
            if len(model.feet[foot].sole) == 1 and np.isnan(torque).all():  # a ball takes none
                torque, point = 0.0, kinematics.sole_motion(model, q, motion.v)[foot][0][:3]
            torque = torque + kinematics.cross(point - motion.com, force)
            feet[foot, :3], feet[foot, 3:] = force, torque
            total += feet[foot]
        loads = np.nan_to_num(feet[:, 2]).tolist()
        if (least := min(loads)) >= -_PULL * weight:
            if least > _PULL * weight:  # a lifted foot shows no sign
                self._health.clear("sensor sign")
            return FootForces(total, feet, self._inputs.joints.effort_at(motion.stamp_ns))
        self._health.warn(
            "sensor sign",
            f"The sensor of {names[loads.index(least)]} reads {-least:.0f} N downwards, so the "
            "sensors are not used. It has to give the ground's wrench on the foot, in its frame.",
        )
        return None

    def _scalars_at(self, stamp_ns: int) -> list[float] | None:
        """The raw readings (F,) of scalar sensors. None unless every foot has one."""
        streams = (self._inputs.feet.get(foot.name) for foot in self._inputs.model.feet)
        found = [each.wrench_at(stamp_ns) if each and each.scalar else None for each in streams]
        read = [wrench.item(2) for wrench in found if wrench is not None]
        return read if len(read) == len(found) else None

    def _solve(self, motion: Snapshot, dynamics: "EffortModel") -> None:
        """The mean wrenches since the last solve, from the mean efforts and acceleration."""
        v = motion.v.copy()
        v[:3] = rotate(motion.q[3:7].tolist(), v[:3].tolist())
        if motion.base.correction is not None:
            v[:3] -= motion.base.correction
        start, efforts = self._start, self._efforts
        self._start, self._efforts = (motion.stamp_ns, v), []
        effort = (sum(efforts[1:], efforts[0]) / len(efforts))[dynamics.joints]
        if start is None or math.isnan(sum(effort.tolist())):
            return
        step = (motion.stamp_ns - start[0]) / NS_PER_S
        wrenches = dynamics.wrenches(motion, (v - start[1]) / step, effort)
        total = tuple(map(sum, zip(*wrenches, strict=True)))
        if self._believed or self._bears_weight(step, total[2] / self._inputs.weight):
            self._wrenches.append((start[0] + motion.stamp_ns) // 2, np.array((*wrenches, total)))

    def _bears_weight(self, step: float, load: float) -> bool:
        """Efforts in another unit, with another sign or only commanded would mislead."""
        self._load_time = min(self._load_time + step, _WEIGHT_TIME)
        self._load += (load - self._load) * min(step / self._load_time, 1.0)
        agrees = abs(self._load - 1.0) < _WEIGHT_TOLERANCE
        if self._load_time == _WEIGHT_TIME:
            refusal = f"not used: they bear {self._load:.0%} of the weight"
            self._believed = agrees
            self._health.figures["joint efforts"] = "used" if agrees else refusal
        return agrees


class ScalarSensors:
    """Calibration: a foot in swing reads its offset, and on average the feet bear the weight."""

    def __init__(self, feet: int) -> None:
        self.due_ns = self._stamp_ns = NEVER  # of the next calibration, and of the last
        self._swings: list[deque[float]] = [deque(maxlen=_SWING_READINGS) for _ in range(feet)]
        self._offsets, self._means, self._last = ([0.0] * feet for _ in range(3))
        self._time = 0.0  # [s] in the means
        self._scale = 0.0  # the summed reading for the body's weight
        self._steps: deque[float] = deque(maxlen=_SWING_READINGS * feet)
        self._idle = False  # they read nothing but noise, as under a robot in a gantry

    def loads(self, readings: list[float]) -> list[float] | None:
        """Shares of the weight (F,); None until the sensors have read something."""
        if self._idle:
            return [0.0] * len(readings)
        if self._scale <= 0.0:
            return None
        pairs = zip(readings, self._offsets, strict=True)
        return [max(reading - offset, 0.0) / self._scale for reading, offset in pairs]

    def calibrate(self, stamp_ns: int, readings: list[float], swinging: list[bool]) -> None:
        step = (stamp_ns - self._stamp_ns if self._time else 1) / NS_PER_S
        self.due_ns = stamp_ns + _CALIBRATION_PERIOD_NS
        self._stamp_ns, self._time = stamp_ns, min(self._time + step, _MEAN_TIME)
        for foot, reading in enumerate(readings):
            self._means[foot] += (reading - self._means[foot]) * min(step / self._time, 1.0)
            self._steps.append(abs(reading - self._last[foot]))
            if swinging[foot]:
                self._swings[foot].append(reading)
                if len(self._swings[foot]) >= _FEWEST:
                    offset = statistics.median(self._swings[foot])
                    self._scale -= offset - self._offsets[foot]
                    self._offsets[foot] = offset
        kept = self._scale * math.exp(-step / _MEMORY) if self._time == _MEAN_TIME else 0.0
        self._last, self._scale = readings, max(sum(self._means) - sum(self._offsets), kept)
        if len(self._steps) == self._steps.maxlen:
            noise = len(readings) * statistics.median_low(self._steps)
            self._idle = noise > 0.0 and self._scale < _NOISE * noise


class EffortModel:
    """Solves M a + h = efforts + Jᵀ wrenches + push by weighted least squares.

    The legs' rows give the feet's wrenches. What a leg cannot feel, as along a straight knee or
    about an axis without a joint, comes from the root's rows, by taking the push to be small.
    A URDF leaves out the rotors' inertia, so that is fitted to the legs while they swing.
    """

    def __init__(self, inputs: InputQueue) -> None:
        self.model = model = inputs.model
        robot, gravity = model.pinocchio, inputs.settings.gravity
        length, self._weight = kinematics.leg_length(model), inputs.weight
        self.belt = np.array((*inputs.settings.ground_velocity, 0.0))
        self.swing_speed = _SWING_FROUDE * math.sqrt(gravity * length)  # [m/s]
        self._brisk = _BRISK * gravity / length
        self._extra_gravity = gravity + robot.gravity.linear.item(2)  # beyond Pinocchio's
        corners, self._radii = model.sole_corners
        self._axes = 3 if corners.shape[1] == 1 else 6  # a ball or wheel takes no moment
        carries = np.zeros((len(model.feet), robot.nv))
        for foot, (last, _) in enumerate(model.sole_centres):
            joints = list(robot.supports[last])[2:]
            carries[foot, [*range(6), *(robot.idx_vs[joint] for joint in joints)]] = 1.0
        self._carries = carries[:, None]
        # The rows: the root's, then one for each joint of a leg, with the joints that mimic it.
        rows = np.flatnonzero(carries.sum(axis=0) @ np.abs(model.velocity_map))
        self.joints = rows[6:] - 6  # those whose efforts are needed, among `joint_names`
        self._to_rows = model.velocity_map[:, rows]
        self._to_joints = np.linalg.pinv(self._to_rows[:, 6:])
        self._legs = carries @ np.abs(self._to_rows[:, 6:])  # (F, joints): nonzero on a foot's leg
        self._lacks_joints = (self._legs > 0).sum(axis=1).min() < self._axes
        errors = np.repeat((_PUSH, _PUSH * length, _EFFORT_ERROR * length), (3, 3, len(rows) - 6))
        self._precisions = (self._weight * errors) ** -2.0
        self._ridge = np.eye(self._axes * len(model.feet)) / (_FOOT_WRENCH * self._weight) ** 2
        self._fit = np.outer((0.0, _PRIOR_SAMPLES), np.ones(len(self.joints)))
        self._rotor_inertias = np.zeros(len(self.joints))  # [kg m²], as each joint feels them

    def wrenches(self, motion: Snapshot, a: Array, effort: Array) -> list[tuple[float, ...]]:
        """(F, 6) force [N] and torque [N m] of the ground, about the CoM and in world axes.

        `a` is the rate of Pinocchio's `v`, but starts with the root's acceleration in world axes,
        and is overwritten. `effort` is that of `joints`.
        """
        robot, data, count = self.model.pinocchio, self.model.scratch, len(self._radii)
        q, v, turning = motion.q, motion.v, motion.v.copy()
        turning[:3] = 0.0
        (x, y, z, w), (ax, ay, az) = q[3:7].tolist(), a[:3].tolist()
        a[:3] = rotate((x, y, z, -w), (ax, ay, az + self._extra_gravity))
        needed = pin.rnea(robot, data, q, turning, a).dot(self._to_rows)
        needed[6:] -= effort
        motions = pin.computeJointJacobians(robot, data, q)  # (6, nv), at the world's origin
        placements = data.oMi
        points = np.array([placements[joint].act(at) for joint, at in self.model.sole_centres])
        points[:, 2] -= self._radii
        jacobians = np.empty((count, self._axes, robot.nv))
        turned = kinematics.skew(points).dot(motions[3:]).reshape(count, 3, -1)
        jacobians[:, :3], jacobians[:, 3:] = motions[:3] - turned, motions[3 : self._axes]
        jacobians *= self._carries
        slips = (jacobians[:, :3].dot(v) - self.belt).tolist()
        slow = [math.hypot(*slip) < self.swing_speed for slip in slips]
        accelerations = self._to_joints.dot(a)
        if not all(slow):  # what a swinging leg's efforts leave unexplained turns its rotors
            swings = np.dot(slow, self._legs) == 0.0
            weights = swings * accelerations / (accelerations**2 + self._brisk**2)
            self._fit += weights * (-needed[6:], accelerations)
            self._rotor_inertias = np.maximum(self._fit[0] / self._fit[1], 0.0)
        needed[6:] += self._rotor_inertias * accelerations

        system = jacobians.reshape(-1, robot.nv).dot(self._to_rows)
        weighted = system * self._precisions
        normal, right = weighted.dot(system.T) + self._ridge, weighted.dot(needed)
        found = np.linalg.solve(normal, right).reshape(count, -1)
        # A foot that moves has to show more, as its leg's errors are larger.
        bears = [
            load >= (1 if still else 4) * _LEAST_LOAD * self._weight
            for load, still in zip(found[:, 2].tolist(), slow, strict=True)
        ]
        if self._lacks_joints and any(bears) and not all(bears):
            # A foot in the air has taken a part of what its leg cannot feel. That is no push.
            own = np.repeat(bears, self._axes)
            found.ravel()[own] = np.linalg.solve(normal[own][:, own], right[own])
        wrenches: list[tuple[float, ...]] = []
        arms = (points - motion.com).tolist()
        for wrench, arm, loaded in zip(found.tolist(), arms, bears, strict=True):
            force, torque = move_screw((*arm, *IDENTITY[3:]), wrench[:3], wrench[3:] or (0, 0, 0))
            wrenches.append(force + torque if loaded else (0.0,) * 6)
        return wrenches
