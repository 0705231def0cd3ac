"""What each foot bears, from its sensor and from the joints' efforts."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import IDENTITY, move_screw, rotate
from centroidal_ros.robot.base import Snapshot
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.model.kinematics import foot_motion, leg_length, skew
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.wrench.sensors import (
    FootForces,
    ScalarSensors,
    contact_wrench,
    readings_at,
)
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import History, StreamRules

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


class FootLoads:
    """Sensors with three or six axes come first. Scalar ones give loads, and efforts the rest."""

    def __init__(
        self, settings: Settings, model: RobotModel, inputs: InputQueue, rules: StreamRules
    ) -> None:
        self.model = model  # may be replaced by one with other payloads
        self.active = False  # whether there has been such input
        self._settings, self._inputs, self._health = settings, inputs, rules.health
        self._stands = bool(model.feet) and settings.base != "fixed"
        self._scalars = ScalarSensors(len(model.feet))
        self._dynamics: EffortModel | None = None
        self._start: tuple[int, Array] | None = None  # the stamp and velocity at the last solve
        self._efforts: list[Array] = []  # since then
        self._load = self._load_time = 0.0  # mean share of the weight by the efforts; [s] in it
        self._believed = False
        self._read: tuple[int, list[float] | None] | None = None  # the scalar sensors, at a stamp
        self._wrenches: History[Array] = History(rules)  # the feet's, then their sum

    @property
    def _weight(self) -> float:
        return self.model.mass * self._settings.gravity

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
        streams, feet = self._inputs.feet, self.model.feet
        if len(streams) == len(feet) and (read := readings_at(streams, stamp_ns, self._health)):
            return [math.hypot(*read[streams[foot.name]][:3]) / self._weight for foot in feet]
        wrenches = self._wrenches.interpolate(stamp_ns)
        return None if wrenches is None else (wrenches[:-1, 2] / self._weight).tolist()

    def take(self, stamp_ns: int) -> bool:
        """Take the newest instant, and say whether `follow` needs its motion."""
        if not self._stands or self.has_vectors:
            return False
        if self._settings.forces_from_efforts:
            effort = self._inputs.joints.effort_at(stamp_ns)
            if effort is not None and any(effort.tolist()):
                self._efforts.append(effort)
        is_due = self._scalars.is_due(stamp_ns) and bool(self._scalars_at(stamp_ns))
        return is_due or self._efforts_due(stamp_ns)

    def follow(self, motion: Snapshot | None) -> None:
        """Work out what is due at the newest instant; None if its motion is unknown."""
        if motion is None or math.isnan(motion.momentum.item(3)):
            self._start, self._efforts = None, []
            return
        self.active, stamp_ns = True, motion.stamp_ns
        if (dynamics := self._dynamics) is None or dynamics.model is not self.model:
            self._dynamics = dynamics = EffortModel(self.model, self._settings)
        if self._scalars.is_due(stamp_ns) and (readings := self._scalars_at(stamp_ns)):
            slips = foot_motion(self.model, motion.q, motion.v, dynamics.belt).slip.tolist()
            swinging = [math.hypot(*slip) > dynamics.swing_speed for slip in slips]
            self._scalars.calibrate(stamp_ns, readings, swinging)
        if self._efforts_due(stamp_ns):
            self._solve(motion, dynamics)

    def sensed(self, motion: Snapshot) -> FootForces | None:
        """At a recent instant; None if nothing shows the loads."""
        feet, stamp_ns = self._inputs.feet, motion.stamp_ns
        if feet and (read := readings_at(feet, stamp_ns, self._health)):
            return contact_wrench(
                self.model, motion.q, motion.com, read, self._weight, self._health
            )
        return self.estimated(stamp_ns)

    def estimated(self, stamp_ns: int) -> FootForces | None:
        """From scalar sensors and efforts, at a recent stamp."""
        if not self.active:
            return None
        wrenches, readings = self._wrenches.interpolate(stamp_ns), self._scalars_at(stamp_ns)
        if not (shares := readings and self._scalars.loads(readings)):
            return None if wrenches is None else FootForces(wrenches[-1], wrenches[:-1])
        partial, weight = np.full((len(shares), 6), np.nan), self._weight
        partial[:, 2] = [share * weight for share in shares]
        return FootForces(None if wrenches is None else wrenches[-1], partial)

    def _scalars_at(self, stamp_ns: int) -> list[float] | None:
        """The raw readings (F,) of scalar sensors. None unless every foot has one."""
        if self._read is None or self._read[0] != stamp_ns:
            streams = (self._inputs.feet.get(foot.name) for foot in self.model.feet)
            found = [each.wrench_at(stamp_ns) if each and each.scalar else None for each in streams]
            read = [wrench.item(2) for wrench in found if wrench is not None]
            self._read = stamp_ns, read if len(read) == len(found) else None
        return self._read[1]

    def _efforts_due(self, stamp_ns: int) -> bool:
        start = self._start
        return bool(self._efforts) and (not start or stamp_ns >= start[0] + _EFFORT_PERIOD_NS)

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
        if self._believed or self._bears_weight(step, total[2] / self._weight):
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


class EffortModel:
    """Solves M a + h = efforts + Jᵀ wrenches + push by weighted least squares.

    The legs' rows give the feet's wrenches. What a leg cannot feel, as along a straight knee or
    about an axis without a joint, comes from the root's rows, by taking the push to be small.
    A URDF leaves out the rotors' inertia, so that is fitted to the legs while they swing.
    """

    def __init__(self, model: RobotModel, settings: Settings) -> None:
        robot, gravity, length = model.pinocchio, settings.gravity, leg_length(model)
        self.model = model
        self._weight, self.belt = model.mass * gravity, np.array((*settings.ground_velocity, 0.0))
        self.swing_speed = _SWING_FROUDE * math.sqrt(gravity * length)  # [m/s]
        self._brisk = _BRISK * gravity / length
        self._extra_gravity = gravity + robot.gravity.linear.item(2)  # beyond Pinocchio's
        self._frames = [model.frames[foot.link] for foot in model.feet]
        corners, self._radii = model.sole_corners
        self._centres = list(corners.mean(axis=1))
        self._axes = 3 if corners.shape[1] == 1 else 6  # a ball or wheel takes no moment
        carries = np.zeros((len(model.feet), robot.nv))
        for foot, frame in enumerate(self._frames):
            joints = list(robot.supports[robot.frames[frame].parentJoint])[2:]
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
        robot, data, count = self.model.pinocchio, self.model.scratch, len(self._frames)
        q, v, turning = motion.q, motion.v, motion.v.copy()
        turning[:3] = 0.0
        (x, y, z, w), (ax, ay, az) = q[3:7].tolist(), a[:3].tolist()
        a[:3] = rotate((x, y, z, -w), (ax, ay, az + self._extra_gravity))
        needed = pin.rnea(robot, data, q, turning, a).dot(self._to_rows)
        needed[6:] -= effort
        motions = pin.computeJointJacobians(robot, data, q)  # (6, nv), at the world's origin
        points = np.array([
            pin.updateFramePlacement(robot, data, frame).act(centre)
            for frame, centre in zip(self._frames, self._centres, strict=True)
        ])  # fmt: skip
        points[:, 2] -= self._radii
        jacobians = np.empty((count, self._axes, robot.nv))
        jacobians[:, :3] = motions[:3] - skew(points).dot(motions[3:]).reshape(count, 3, -1)
        jacobians[:, 3:] = motions[3 : self._axes]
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
