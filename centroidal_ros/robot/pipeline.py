"""The stages of a robot's estimator: check, align, filter, contacts, state.

The live estimator and that for whole recordings are both this pipeline, one instant at a time.
They differ in the filter, which for a recording has a backward pass.
"""

import math
import statistics
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState, Ground, MeasuredContact
from centroidal_ros.robot.base import BaseEstimator, BaseState, FixedBase
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.contacts import RobotContacts
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.model.kinematics import link_motion, root_from_link
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.legged_base import LeggedBase
from centroidal_ros.robot.odometry.measured_base import MeasuredBase
from centroidal_ros.robot.wrench.foot_loads import FootLoads
from centroidal_ros.robot.wrench.sensors import FootForces
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import StreamRules

_BASES: dict[str, Callable[..., BaseEstimator]] = {
    "odometry": MeasuredBase, "tf": MeasuredBase, "imu": LeggedBase, "fixed": FixedBase
}  # fmt: skip
_LOST = np.array([True])
_RATE_TOLERANCE = 1.05  # input at just `min_rate` must not flicker with its jitter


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


class RobotPipeline(ABC):
    """Checks and aligns samples, and makes states of what a subclass has filtered."""

    _delay_ns = 0  # for which an instant waits for what the checks may yet find

    def __init__(self, settings: Settings, model: RobotModel, health: Health, lag_ns: int) -> None:
        self.model = model
        self._settings, self._health = settings, health
        self._ground = Ground(settings.gravity, settings.floor, settings.ground_velocity)
        max_age_ns = round(settings.max_input_age * NS_PER_S)
        self._rules = StreamRules(health, max_age_ns, lag_ns, self._catch_up)
        self._longest_step = _RATE_TOLERANCE / settings.min_rate if settings.min_rate else math.inf
        self.reset()
        _introduce(settings, model, health)
        health.figures["mass [kg]"] = model.mass

    def reset(self) -> None:
        """Forget all input."""
        self._inputs = InputQueue(
            self._settings, self.model, self._rules, self._arrive, self._restart
        )
        self._restart()

    def _restart(self) -> None:
        """Forget what was estimated, as time has jumped."""
        given = self._settings, self.model, self._inputs, self._rules
        self._base, self._feet = _BASES[self._settings.base](*given), FootLoads(*given)
        self._delayed: deque[int] = deque()
        self._last: tuple[Snapshot, object] | None = None
        self._pending: deque[int] = deque()  # instants that wait for the lag to pass
        self._measured_ns: int | None = None
        self._steps: deque[float] = deque(maxlen=5)  # [s] between the last measurements
        self._too_slow = ""
        self._contacts = RobotContacts(
            self._settings, self.model, self._health, self._feet, self._effort_at
        )

    def _effort_at(self, stamp_ns: int) -> Array | None:
        """The joints' efforts (J,) at an instant that is being answered."""
        return self._inputs.joints.effort_at(stamp_ns)

    def _filter(self, now_ns: int, measured_ns: int | None) -> None:  # noqa: B027
        """Take the newest instant, and the stamp of the base if that has been measured anew."""

    @abstractmethod
    def _answer(self, stamp_ns: int) -> None:
        """Take an instant whose lag has passed."""

    def _arrive(self, now_ns: int) -> None:
        if not self._delay_ns:
            return self._advance(now_ns)
        self._delayed.append(now_ns)
        while self._delayed and self._delayed[0] <= now_ns - self._delay_ns:
            self._advance(self._delayed.popleft())

    def _catch_up(self) -> None:
        """Answer every instant that waits."""
        self._inputs.drain()
        while self._delayed:
            self._advance(self._delayed.popleft())
        self._answer_until(math.inf)

    def _advance(self, now_ns: int) -> None:
        """The forward pass over an instant."""
        inputs = self._inputs
        self._base.advance(now_ns, self._feet.shares)
        if (inputs.joints.has_efforts or inputs.feet) and self._feet.take(now_ns):
            self._feet.follow((now := self._motion(now_ns)) and now[0])
        self._filter(now_ns, self._new_measurement(now_ns))
        self._pending.append(now_ns)
        self._answer_until(now_ns - self._rules.lag_ns)

    def _answer_until(self, stamp_ns: float) -> None:
        pending = self._pending
        while pending and pending[0] <= stamp_ns:
            self._rules.answered_ns = oldest_ns = pending.popleft()
            self._answer(oldest_ns)

    def _measured_stamp(self, stamp_ns: int) -> int | None:
        """The newest stamp, up to this one, at which the base was measured."""
        if (stream := self._base.stream) is None:
            return stamp_ns
        return stream.stamps[index] if (index := stream.index(stamp_ns)) >= 0 else None

    def _new_measurement(self, now_ns: int) -> int | None:
        """The stamp of the base, if it is new. Watches the rate at which new ones come."""
        stamp_ns, last_ns = self._measured_stamp(now_ns), self._measured_ns
        if stamp_ns is None or (last_ns is not None and stamp_ns <= last_ns):
            return None
        self._measured_ns = stamp_ns
        if last_ns is not None:
            self._steps.append(step := (stamp_ns - last_ns) / NS_PER_S)
            if step > self._longest_step or self._too_slow:
                step, least = statistics.median_low(self._steps), self._settings.min_rate
                text = f"input at {1 / step:.1f} Hz is below min_rate, {least:g} Hz"
                self._too_slow = text = text if step > self._longest_step else ""
                self._health.flag("slow input", text and f"The wrench is withheld: {text}.")
        return stamp_ns

    def _align(self, stamp_ns: int, causal: bool) -> tuple[BaseState, Array, Array, tuple] | None:
        """The base, the joints' positions and velocities, and a value that changes at a jump."""
        joints, base = self._inputs.joints.at(stamp_ns, causal), self._base.at(stamp_ns, causal)
        if joints is None or base is None:
            return None
        inertial = base.imu_velocity is not None and not math.isnan(base.imu_velocity.item(0))
        return base, joints[0], joints[1], ((joints[2], inertial), base.source)

    def _motion(self, stamp_ns: int) -> tuple[Snapshot, object] | None:
        """One instant from the samples up to now, and a value that changes at a jump."""
        if self._last is None or self._last[0].stamp_ns != stamp_ns:
            if (aligned := self._align(stamp_ns, causal=True)) is None:
                return None
            base, position, velocity, sources = aligned
            self._last = self._snapshot(stamp_ns, base, position, velocity), sources
        return self._last

    def _report_unanswered(self, stamp_ns: int) -> None:
        joints, stream = self._inputs.joints, self._base.stream
        if joints.at(stamp_ns) is None:
            self._health.drop("no joints", joints.fault)
        elif stream and not (
            stream.stamps and 0 < stream.stamps[0] - stamp_ns < self._rules.max_age_ns
        ):
            why = stream.describe_age(stamp_ns)
            self._health.drop("no base", f"No output without a base from {stream.name}: {why}.")

    def _snapshot(
        self, stamp_ns: int, base: BaseState, position: Array, velocity: Array
    ) -> Snapshot:
        model, pose, twist = self.model, base.pose, base.twist
        if base.link != model.root_link:
            pose, twist = root_from_link(model, base.link, pose, twist, position, velocity)
        q, v = model.configuration(pose, position), model.velocity(twist, velocity)
        com, inertia, momentum = model.centroidal_terms(q, v)
        impulse, correction = momentum, base.correction
        if base.imu_velocity is not None and not math.isnan(base.imu_velocity.item(0)):
            poses, twists = link_motion(model, q, v, [base.imu_link])
            correction = poses[0, :3, :3].dot(twists[0, :3]) - base.imu_velocity
        if correction is not None:
            impulse = momentum.copy()
            impulse[:3] -= model.mass * correction
        return Snapshot(stamp_ns, base, q, v, position, velocity, com, inertia, momentum, impulse)

    def _state(
        self, stamp_ns: int | Stamps, body: RobotBody, terms: tuple[Array, Array, Array],
        wrench: Array, sensed: FootForces | None, push: Array, withheld: str = "",
    ) -> CentroidalState:  # fmt: skip
        """From the CoM, I_G and momentum, the wrench and push (..., 6), and what the feet feel."""
        mass, (com, inertia, momentum) = self.model.mass, terms
        state = CentroidalState(
            stamp_ns, mass, com, momentum[..., :3] / mass, inertia, momentum[..., 3:],
            wrench[..., :3], wrench[..., 3:], self._ground, body, False, withheld,
        )  # fmt: skip
        if body.lost is not None:
            state.com_velocity = np.where(body.lost, np.nan, state.com_velocity)
        if sensed is not None:
            body.foot_wrenches, body.foot_loads = sensed.feet, sensed.feet[..., 2]
            if sensed.total is not None:
                state.measured = MeasuredContact(sensed.total, wrench - push)
        if self.model.unknown_inertia:
            for name in ("inertia", "angular_momentum", "torque"):
                setattr(state, name, getattr(state, name) * np.nan)
            body.spin_momentum = state.angular_momentum
            state.withheld = withheld or self.model.unknown_inertia
        return state

    def _instant(
        self, motion: Snapshot, wrench: Array, sensed: FootForces | None, push: Array,
        noise: Array | None = None, withheld: str = "",
    ) -> CentroidalState:  # fmt: skip
        joints, base = (motion.joint_position, motion.joint_velocity), motion.base
        body = RobotBody(self.model, motion.q, motion.v, *joints, noise, base.covariances)
        body.lost = _LOST if base.lost else None
        terms = motion.com, motion.inertia, motion.momentum
        state = self._state(motion.stamp_ns, body, terms, wrench, sensed, push, withheld)
        self._contacts.follow(state)
        return state


def _introduce(settings: Settings, model: RobotModel, health: Health) -> None:
    """Say what was made of the URDF."""
    feet = ", ".join(foot.name for foot in model.feet) or "none"
    health.inform(
        f"Robot of {model.mass:.2f} kg with {len(model.joint_names)} joints; "
        f"root link {model.root_link}; feet: {feet}."
    )
    for key, text in model.warnings.items():
        health.warn(key, text)
    if settings.ground_from_feet and not model.feet:
        health.warn("no feet", "ground_from_feet is set, but the robot has no feet.")
    sensed = {name for name, foot in settings.foot.items() if foot.wrench_topic}
    if sensed and (others := [foot.name for foot in model.feet if foot.name not in sensed]):
        health.warn(
            "feet without sensors",
            f"No wrench_topic for {', '.join(others)}: load there is missing from the CoP, and "
            "counts as an external wrench.",
        )
