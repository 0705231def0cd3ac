"""What each foot bears, from its sensor and from the joints' efforts."""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import rotate
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.model.kinematics import foot_motion, swing_speed
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.wrench.efforts import EffortModel
from centroidal_ros.robot.wrench.noise import Motion
from centroidal_ros.robot.wrench.sensors import (
    FootForces,
    contact_wrench,
    readings_at,
    without_pulls,
)
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import History, StreamRules

_SWING_READINGS, _FEWEST = 31, 3  # whose median is a sensor's offset
_MEAN_TIME = 1.0  # [s] over which the feet bear the weight, in any gait
_MEMORY = 60.0  # [s] for which that scale outlasts lying down or being carried
_NOISE = 2.0  # a weight reads more than this many usual steps between two readings


class ScalarSensors:
    """A foot in swing reads its offset, and on average the feet bear the weight."""

    def __init__(self, feet: int) -> None:
        self._swings: list[deque[float]] = [deque(maxlen=_SWING_READINGS) for _ in range(feet)]
        self._offsets = [0.0] * feet
        self._means = [0.0] * feet
        self._time = 0.0  # [s] in the means
        self._scale = 0.0  # the summed reading for the body's weight
        self._last = [0.0] * feet
        self._steps: deque[float] = deque(maxlen=_SWING_READINGS * feet)
        self._idle = False  # they read nothing but noise, as under a robot in a gantry

    def loads(self, readings: Array) -> list[float] | None:
        """Shares of the weight (F,); None until the sensors have read something."""
        if self._idle:
            return [0.0] * len(self._means)
        if self._scale <= 0.0:
            return None
        pairs = zip(readings.tolist(), self._offsets, strict=True)
        return [max(reading - offset, 0.0) / self._scale for reading, offset in pairs]

    def calibrate(self, step: float, readings: Array, swinging: list[bool]) -> None:
        """Take the readings (F,) that stand for the last `step` [s]."""
        self._time = min(self._time + step, _MEAN_TIME)
        for foot, reading in enumerate(readings.tolist()):
            self._means[foot] += (reading - self._means[foot]) * min(step / self._time, 1.0)
            self._steps.append(abs(reading - self._last[foot]))
            self._last[foot] = reading
            if swinging[foot]:
                self._swings[foot].append(reading)
                if len(self._swings[foot]) >= _FEWEST:
                    offset = statistics.median(self._swings[foot])
                    self._scale -= offset - self._offsets[foot]
                    self._offsets[foot] = offset
        kept = self._scale * math.exp(-step / _MEMORY) if self._time == _MEAN_TIME else 0.0
        self._scale = max(sum(self._means) - sum(self._offsets), kept)
        if len(self._steps) == self._steps.maxlen:
            noise = len(self._means) * statistics.median_low(self._steps)
            self._idle = noise > 0.0 and self._scale < _NOISE * noise


_EFFORT_PERIOD_NS, _CALIBRATION_PERIOD_NS = 3_900_000, 19_000_000  # at least
# Efforts are believed once they have borne the weight, within this share, over this time [s].
_WEIGHT_TOLERANCE, _WEIGHT_TIME = 0.25, 1.0


class _Interval(NamedTuple):
    """The start of an interval over which the efforts are averaged."""

    stamp_ns: int
    v: Array  # its linear part in world axes, and without a filter's corrections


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
        self._calibrated_ns: int | None = None
        self._swing_speed = swing_speed(model, settings.gravity)
        self._dynamics: EffortModel | None = None
        self._start: _Interval | None = None
        self._efforts: list[Array] = []  # since that start
        self._borne = self._borne_time = 0.0  # mean share of the weight by the efforts; [s] in it
        self._believed = False
        self._read: tuple[int, Array | None] | None = None  # the scalar sensors, at a stamp
        self._wrenches: History[Array] = History(rules)  # the feet's, then their sum

    @property
    def _weight(self) -> float:
        return self.model.mass * self._settings.gravity

    @property
    def has_vectors(self) -> bool:
        """Whether a sensor with three or six axes has spoken."""
        return any(each.stamps and not each.scalar for each in self._inputs.feet.values())

    @property
    def has_scalars(self) -> bool:
        """The same for a sensor that gives one number."""
        return any(each.stamps and each.scalar for each in self._inputs.feet.values())

    def shares(self, stamp_ns: int) -> list[float] | None:
        """Each foot's load (F,) in body weights, as far as it is known before the base is."""
        if (scalars := self._scalars_at(stamp_ns)) is not None:
            return self._scalars.loads(scalars)
        feet, forces = self._inputs.feet, None
        if len(feet) == len(self.model.feet) and (
            read := readings_at(feet, stamp_ns, self._health)
        ):
            forces = np.array([math.hypot(*read[feet[foot.name]][:3]) for foot in self.model.feet])
        if forces is None and (wrenches := self._wrenches.interpolate(stamp_ns)) is not None:
            forces = wrenches[:-1, 2]
        return None if forces is None else (forces / self._weight).tolist()

    def take(self, stamp_ns: int) -> bool:
        """Take the newest instant, and say whether `follow` needs its motion."""
        if not self._stands or self.has_vectors:
            return False
        if self._settings.forces_from_efforts:
            effort = self._inputs.joints.effort_at(stamp_ns)
            if effort is not None and any(effort.tolist()):
                self._efforts.append(effort)
        return self._efforts_due(stamp_ns) or self._calibration_due(stamp_ns)

    def follow(self, motion: Motion | None) -> None:
        """Work out what is due at the newest instant; None if its motion is unknown."""
        if motion is None or math.isnan(motion.momentum.item(3)):
            self._start, self._efforts = None, []
            return
        self.active = True
        if self._calibration_due(motion.stamp_ns):
            self._calibrate(motion)
        if self._efforts_due(motion.stamp_ns):
            self._solve(motion)

    def sensed(self, motion: Motion) -> FootForces | None:
        """At a recent instant; None if nothing shows the loads."""
        feet, stamp_ns = self._inputs.feet, motion.stamp_ns
        if feet and (read := readings_at(feet, stamp_ns, self._health)):
            forces = contact_wrench(self.model, motion.q, motion.com, read)
            return without_pulls(forces, self.model, self._weight, self._health)
        return self.estimated(stamp_ns)

    def estimated(self, stamp_ns: int) -> FootForces | None:
        """From scalar sensors and efforts, at a recent stamp."""
        if not self.active:
            return None
        wrenches = self._wrenches.interpolate(stamp_ns)
        readings = self._scalars_at(stamp_ns)
        shares = None if readings is None else self._scalars.loads(readings)
        if shares is None:
            return None if wrenches is None else FootForces(wrenches[-1], wrenches[:-1])
        partial = np.full((len(shares), 6), np.nan)
        partial[:, 2] = [share * self._weight for share in shares]
        return FootForces(None if wrenches is None else wrenches[-1], partial)

    def _scalars_at(self, stamp_ns: int) -> Array | None:
        """The raw readings (F,) of scalar sensors. None unless every foot has one."""
        if self._read is None or self._read[0] != stamp_ns:
            streams = (self._inputs.feet.get(foot.name) for foot in self.model.feet)
            found = [each.wrench_at(stamp_ns) if each and each.scalar else None for each in streams]
            read = [wrench.item(2) for wrench in found if wrench is not None]
            self._read = stamp_ns, np.array(read) if len(read) == len(found) else None
        return self._read[1]

    def _efforts_due(self, stamp_ns: int) -> bool:
        start = self._start
        return bool(self._efforts) and (not start or stamp_ns >= start.stamp_ns + _EFFORT_PERIOD_NS)

    def _calibration_due(self, stamp_ns: int) -> bool:
        last_ns = self._calibrated_ns
        is_time = last_ns is None or stamp_ns >= last_ns + _CALIBRATION_PERIOD_NS
        return is_time and self._scalars_at(stamp_ns) is not None

    def _calibrate(self, motion: Motion) -> None:
        stamp_ns, belt = motion.stamp_ns, np.array((*self._settings.ground_velocity, 0.0))
        step_ns = 1 if self._calibrated_ns is None else stamp_ns - self._calibrated_ns
        self._calibrated_ns = stamp_ns
        slips = foot_motion(self.model, motion.q, motion.v, belt).slip.tolist()
        swinging = [math.hypot(*slip) > self._swing_speed for slip in slips]
        if (readings := self._scalars_at(stamp_ns)) is not None:
            self._scalars.calibrate(step_ns / NS_PER_S, readings, swinging)

    def _solve(self, motion: Motion) -> None:
        """The mean wrenches since the last solve, from the mean efforts and acceleration."""
        v = motion.v.copy()
        v[:3] = rotate(motion.q[3:7].tolist(), v[:3].tolist())
        if motion.base.correction is not None:
            v[:3] -= motion.base.correction
        start, efforts = self._start, self._efforts
        self._start, self._efforts = _Interval(motion.stamp_ns, v), []
        if self._dynamics is None or self._dynamics.model is not self.model:
            self._dynamics = EffortModel(self.model, self._settings)
        effort = (sum(efforts[1:], efforts[0]) / len(efforts))[self._dynamics.joints]
        if start is None or math.isnan(sum(effort.tolist())):
            return
        step = (motion.stamp_ns - start.stamp_ns) / NS_PER_S
        a = (v - start.v) / step
        wrenches = self._dynamics.wrenches(motion.q, motion.v, a, effort, motion.com)
        total = tuple(map(sum, zip(*wrenches, strict=True)))
        if self._believed or self._bears_weight(step, total[2] / self._weight):
            middle_ns = (start.stamp_ns + motion.stamp_ns) // 2
            self._wrenches.append(middle_ns, np.array((*wrenches, total)))

    def _bears_weight(self, step: float, load: float) -> bool:
        """Efforts in another unit, with another sign or only commanded would mislead."""
        self._borne_time = min(self._borne_time + step, _WEIGHT_TIME)
        self._borne += (load - self._borne) * min(step / self._borne_time, 1.0)
        agrees = abs(self._borne - 1.0) < _WEIGHT_TOLERANCE
        if self._borne_time == _WEIGHT_TIME:
            self._believed = agrees
            self._health.figures["joint efforts"] = (
                "used" if agrees else f"not used: they bear {self._borne:.0%} of the weight"
            )
        return agrees
