"""Foot force sensors: their streams, and their sum about the CoM."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import FootWrenchSample
from centroidal_ros.errors import closest
from centroidal_ros.filters.timeline import SKIP
from centroidal_ros.robot.inputs.history import LARGEST, History, StreamRules
from centroidal_ros.robot.model.kinematics import cross, link_motion
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

# By foot: the link whose frame it is in (None: the world), and the wrench (..., 6).
Readings = Mapping[str, tuple[str | None, Array]]
_PULL = 0.1  # share of body weight, well above a foot's own
# A sensor is dead if it reads exactly zero while this share of the weight is borne unseen,
# for longer than a flight lasts.
_UNSEEN, _LONGEST_FLIGHT_NS = 0.3, 550_000_000


class FootForces(NamedTuple):
    """The ground's wrenches about the CoM, in world axes: force [N], then torque [N m]."""

    total: Array | None  # (..., 6); None from scalar sensors alone
    feet: Array  # (..., F, 6), with NaN for what is not measured


def contact_wrench(model: RobotModel, q: Array, com: Array, readings: Readings) -> FootForces:
    """From six-axis sensors."""
    links = [link for link, _ in readings.values() if link is not None]
    poses, _ = link_motion(model, q, np.zeros_like(q[..., 1:]), links)
    names = [foot.name for foot in model.feet]
    total = np.zeros((*com.shape[:-1], 6))
    feet = np.full((*com.shape[:-1], len(names), 6), np.nan)
    for foot, (link, wrench) in readings.items():
        pose = np.eye(4) if link is None else poses[..., links.index(link), :, :]
        turned = wrench.reshape(*com.shape[:-1], 2, 3) @ pose[..., :3, :3].swapaxes(-1, -2)
        force, torque = turned[..., 0, :], turned[..., 1, :]
        share = feet[..., names.index(foot), :]
        share[..., :3], share[..., 3:] = force, torque + cross(pose[..., :3, 3] - com, force)
        total += share
    return FootForces(total, feet)


def without_dead(sensed: FootForces, push: Array, weight: float) -> tuple[FootForces, Array]:
    """Both with NaN where a sensor's zeros leave an upward push (..., 6), as a dead one's do."""
    dead = push.T[2] > _UNSEEN * weight
    if dead.any() and sensed.total is not None:
        dead = dead & (sensed.feet == 0.0).all(axis=-1).any(axis=-1)
        gap = np.where(dead, np.nan, 0.0)[..., None]
        return FootForces(sensed.total + gap, sensed.feet + gap[..., None]), push + gap
    return sensed, push


def foot_forces(model: RobotModel, readings: Readings | None) -> Array | None:
    """The size (..., F) [N] of each foot's force. None unless every foot has a sensor."""
    if not readings or len(readings) < len(model.feet):
        return None
    forces = [readings[foot.name][1][..., :3] for foot in model.feet]
    return np.asarray(np.linalg.norm(forces, axis=-1).T)


class FootSensors:
    """The recent readings of every foot that has a `wrench_topic` or has sent one."""

    def __init__(self, settings: Settings, model: RobotModel, rules: StreamRules) -> None:
        self._model, self._rules = model, rules
        self._foot_links = {foot.name: foot.link for foot in model.feet}
        self.links: dict[str, str | None] = {}  # of the six-axis sensors
        self._dead: set[str] = set()
        self._alive_ns: dict[str, int] = {}  # when each last read something, or was not missed
        self._scalar: set[str] = set()  # the feet whose wrench is NaN but for fz
        self._scalars: tuple[int, Array | None] | None = None  # as last read
        self.streams: dict[str, History[Array]] = {
            name: History(f"the wrench of {name}", rules)
            for name, foot in settings.foot.items()
            if foot.wrench_topic
        }

    def add(self, sample: FootWrenchSample) -> None:
        stamp_ns, foot, wrench, frame = sample
        link, fault = None, ""
        if foot not in self._foot_links:
            fault = f"the robot has no foot '{foot[:60]}'. {closest(foot, self._foot_links)}"
        elif frame is not None:
            fault = self._model.link_fault(link := frame or self._foot_links[foot])
        parts = wrench.tolist()
        scalar = foot not in self.links and all(map(math.isnan, parts[:2] + parts[3:]))
        if not fault and not (abs(parts[2]) if scalar else math.hypot(*parts)) < LARGEST:
            fault = "it holds a NaN or infinite value."
        if fault:
            self._rules.health.drop("bad foot wrench", f"Skipped a foot's wrench: {fault}")
            return
        if (stream := self.streams.get(foot)) is None:
            stream = self.streams[foot] = History(f"the wrench of {foot}", self._rules)
        if stream.admit(stamp_ns) is not SKIP:
            if scalar:
                self._scalar.add(foot)
                self._scalars = None
            elif self.links.setdefault(foot, link) != link or foot in self._scalar:
                self._scalar.discard(foot)
                stream.forget()
                self.links[foot] = link
            stream.append(stamp_ns, wrench)
            if any(parts) or stamp_ns < self._alive_ns.setdefault(foot, stamp_ns):
                self._alive_ns[foot] = stamp_ns
                self._dead.discard(foot)

    def review(self, since_ns: int, weight: float) -> None:
        """Find six-axis sensors that are dead. They count as silent until they read again."""
        streams = {foot: each for foot in self.links if (each := self.streams[foot]).stamps}
        if len(streams) == len(self._foot_links) and not self._dead:
            borne = 0.0
            for stream in streams.values():
                forces = np.array(stream.values[max(stream.index(since_ns), 0) :])[:, :3]
                borne += np.linalg.norm(forces, axis=1).mean() / weight
            for foot, stream in streams.items():
                if borne > 1.0 - _UNSEEN:
                    self._alive_ns[foot] = stream.stamps[-1]
                elif stream.stamps[-1] - self._alive_ns[foot] > _LONGEST_FLIGHT_NS:
                    self._dead.add(foot)
        text = (
            f"The sensor of {', '.join(sorted(self._dead))} reads exactly zero while the others do "
            "not bear the weight: it is dead, or the robot is held up. The sensors are not used."
        )
        self._rules.health.flag("dead sensors", self._dead and text)

    def check_signs(self, loads: Array, weight: float) -> None:
        """Warn of a sensor by which the ground pulls, given the loads (F,) [N] of one instant."""
        loads = np.nan_to_num(loads)
        if loads.min() < -_PULL * weight:
            self._rules.health.warn(
                "sensor sign",
                f"The sensor of {self._model.feet[loads.argmin()].name} reads {-loads.min():.0f} N "
                "downwards. Check its sign and frame: it has to give the ground's wrench on the "
                "foot.",
            )
        elif loads.min() > _PULL * weight:  # a lifted foot shows no sign
            self._rules.health.clear("sensor sign")

    def scalars_at(self, stamp_ns: int) -> Array | None:
        """The raw readings (F,) of scalar sensors. None unless every foot has one."""
        if not self._scalar or len(self._scalar) < len(self._foot_links):
            return None
        if self._scalars is None or self._scalars[0] != stamp_ns:
            found = [self.streams[foot].interpolate(stamp_ns) for foot in self._foot_links]
            readings = [wrench.item(2) for wrench in found if wrench is not None]
            self._scalars = stamp_ns, np.array(readings) if len(readings) == len(found) else None
        return self._scalars[1]

    def at(self, stamp_ns: int) -> Readings | None:
        """Every six-axis reading. None if one is missing, since the sum would then be wrong."""
        if self._scalar or self._dead:
            return None
        readings = {}
        for foot, stream in self.streams.items():
            if (wrench := stream.interpolate(stamp_ns)) is None:
                self._rules.health.warn(
                    "stale foot wrench",
                    f"No CoP or external wrench without the wrench of {foot}: "
                    f"{stream.describe_age(stamp_ns)}.",
                )
                return None
            readings[foot] = self.links[foot], wrench
        self._rules.health.clear("stale foot wrench")
        return readings
