"""The estimator for robots, one instant at a time: check, align, filter, contacts, state."""

import math
import statistics
from collections import deque

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.core.state import CentroidalState, Ground, MeasuredContact
from centroidal_ros.robot.base import BaseSource, BaseState, LeggedBase, MeasuredBase, Snapshot
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.contacts import RobotContacts
from centroidal_ros.robot.inputs.pairs import InputChecks
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.model.kinematics import coordinates, link_motion
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.wrench.foot_loads import FootForces, FootLoads
from centroidal_ros.robot.wrench.momentum_filter import MomentumFilter
from centroidal_ros.settings import Settings

_RATE_TOLERANCE = 1.05  # input at just `min_rate` must not flicker with its jitter
_TIMEOUT, _LEAST_TIMEOUT = 3.0, 0.01  # for the sample after a held one: periods; [s] of jitter


class RobotPipeline:
    """CoM, momentum and inertia are exact and unfiltered; only the wrench is filtered.

    It keeps the arrays of the samples, so they must not be written to afterwards.
    """

    _delay_ns = 0  # for which an instant waits for what the checks may yet find
    _last: Snapshot | None  # that was asked for
    _sensed: tuple[Snapshot, FootForces | None] | None  # likewise
    _filtered: object  # the sources of the last instant that was filtered

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self.model, self._settings, self._health = model, settings, health
        self._ground = Ground(settings.gravity, settings.floor, settings.ground_velocity)
        self._longest_step = _RATE_TOLERANCE / settings.min_rate if settings.min_rate else math.inf
        self._states: list[CentroidalState] = []  # of the present call
        self.reset()
        _introduce(settings, model, health)
        health.figures["mass [kg]"] = model.mass

    def update(self, sample: RobotSample) -> list[CentroidalState]:
        """The states that this sample completes: usually one for joints, and none otherwise."""
        states = self._states = []
        self._inputs.add(sample)
        return states

    @property
    def timeout(self) -> float:
        """The time [s] after which to `flush`; 0 unless a sample waits for the next."""
        for each in self._inputs.streams:
            if each.suspect or each.timeline.held:
                return max(_TIMEOUT * each.timeline.period_ns / NS_PER_S, _LEAST_TIMEOUT)
        return 0.0

    def flush(self, ended: bool = False) -> list[CentroidalState]:
        """The states of samples that wait for the next, for a source that waits for the answer.

        If the input has `ended`, a sample that is grossly off is skipped instead.
        """
        states = self._states = []
        self._inputs.flush(ended)
        return states

    def reconfigure(self, settings: Settings) -> None:
        """Take new payloads. Raises SettingsError, and changes nothing, if one is bad."""
        self.model = self.model.with_payloads(settings.payloads)
        self._health.inform(f"The robot now has a mass of {self.model.mass:.2f} kg.")
        self._health.figures["mass [kg]"] = self.model.mass
        self._inputs.model = self.model
        self._filtered = self._last = None

    def reset(self) -> None:
        """Forget all input."""
        events = self._arrive, self._restart, self._catch_up
        self._inputs = InputQueue(self._settings, self.model, self._health, *events)
        self._checks = InputChecks(self._inputs)
        self._restart()

    def _restart(self) -> None:
        """Forget what was estimated, as time has jumped."""
        inputs = self._inputs
        self._feet, self._base = FootLoads(inputs), BaseSource(inputs)
        if inputs.base:
            self._base = MeasuredBase(inputs, inputs.base)
        elif inputs.imu:
            self._base = LeggedBase(inputs, inputs.imu, self._feet.shares)
        self._wrench = MomentumFilter(self._settings.wrench_cutoff, inputs)
        self._contacts = RobotContacts(inputs, self._feet)
        self._checks.marks_ns.clear()
        self._checked: deque[int] = deque()  # instants that wait for `_delay_ns`
        self._pending: deque[int] = deque()  # instants that wait for the lag to pass
        self._last = self._sensed = self._filtered = None
        self._measured_ns: int | None = None
        self._steps: deque[float] = deque(maxlen=5)  # [s] between the last measurements
        self._too_slow = ""

    def _arrive(self, now_ns: int) -> None:
        self._checks.advance(now_ns)
        self._checked.append(now_ns)
        self._advance_until(now_ns - self._delay_ns)

    def _catch_up(self) -> None:
        """Answer every instant that waits."""
        self._inputs.release(wait=False)
        self._advance_until(math.inf)
        self._answer_until(math.inf)

    def _advance_until(self, stamp_ns: float) -> None:
        """The forward pass over the instants that have been checked."""
        while self._checked and self._checked[0] <= stamp_ns:
            self._base.advance(now_ns := self._checked.popleft())
            if self._inputs.joints.has_efforts or self._inputs.feet:
                self._feet.advance(now_ns, self._motion)
            self._filter(now_ns, self._new_measurement(now_ns))
            self._pending.append(now_ns)
            self._answer_until(now_ns - self._inputs.lag_ns)

    def _answer_until(self, stamp_ns: float) -> None:
        pending = self._pending
        while pending and pending[0] <= stamp_ns:
            self._inputs.answered_ns = oldest_ns = pending.popleft()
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

    def _filter(self, now_ns: int, measured_ns: int | None) -> None:
        """Momentum is differentiated only at the base's own stamps: an extrapolated base jumps."""
        if self._inputs.feet or self._feet.active:
            sensed = self._sense(now) if (now := self._motion(now_ns)) else None
            self._wrench.push.add_contact(now_ns, sensed and sensed.total, self._inputs.weight)
        motion = None if measured_ns is None else self._motion(measured_ns)
        if motion and not math.isnan(motion.impulse.item(3)):
            if self._wrench.is_stale(motion.stamp_ns):
                self._wrench = MomentumFilter(self._settings.wrench_cutoff, self._inputs)
            self._wrench.add(motion, self.model.mass, motion.sources != self._filtered)
            self._filtered = motion.sources

    def _answer(self, stamp_ns: int) -> None:
        """Make the state of an instant whose lag has passed."""
        if (motion := self._motion(stamp_ns)) is None:
            return self._report_unanswered(stamp_ns)
        source, mass = self._wrench, self.model.mass
        sensed = self._sense(motion) if self._inputs.feet or self._feet.active else None
        withheld, weight = motion.base.withheld or self._too_slow, mass * self._ground.gravity
        if math.isnan(motion.momentum.item(3)):
            withheld = "velocities need a second sample"
        elif not withheld and not source.settled:
            withheld = "the wrench needs a few more samples at min_rate or faster"
        wrench = np.full(6, np.nan) if withheld else np.array(source.wrench_at(stamp_ns, weight))
        push = wrench if sensed is None else source.push.wrench_at(stamp_ns)
        if sensed and self._feet.has_vectors and sensed.has_dead_sensor(push[2], weight):
            sensed = None
        if (lost := motion.base.lost) and lost != withheld:
            withheld = f"{lost}; {withheld}" if withheld else lost
        self._states.append(self._state(motion, wrench, sensed, push, source.noise, withheld))
        if source.retuned:
            self._health.figures.update(source.figures(stamp_ns, mass))

    def _report_unanswered(self, stamp_ns: int) -> None:
        joints, stream = self._inputs.joints, self._base.stream
        if joints.at(stamp_ns) is None:
            self._health.drop("no joints", joints.fault)
        elif stream:
            if stream.stamps and 0 < stream.stamps[0] - stamp_ns < self._inputs.max_age_ns:
                return  # it has only just begun
            why = stream.describe_age(stamp_ns)
            self._health.drop("no base", f"No output without a base from {stream.name}: {why}.")

    def _motion(self, stamp_ns: int) -> Snapshot | None:
        """One instant, from the samples up to now."""
        if self._last is None or self._last.stamp_ns != stamp_ns:
            joints, base = self._inputs.joints.at(stamp_ns), self._base.at(stamp_ns, True)
            if joints is None or base is None:
                return None
            self._last = self._snapshot(stamp_ns, base, *joints)
        return self._last

    def _sense(self, motion: Snapshot) -> FootForces | None:
        if self._sensed is None or self._sensed[0] is not motion:
            self._sensed = motion, self._feet.sensed(motion)
        return self._sensed[1]

    def _snapshot(
        self, stamp_ns: int, base: BaseState, position: Array, velocity: Array, publishers: object
    ) -> Snapshot:
        model = self.model
        q, v = coordinates(model, base.link, base.pose, base.twist, position, velocity)
        com, inertia, momentum = model.centroidal_terms(q, v)
        impulse, correction, inertial = momentum, base.correction, False
        if base.imu_velocity is not None:
            poses, twists = link_motion(model, q, v, [base.imu_link])
            correction, inertial = poses[0, :3, :3].dot(twists[0, :3]) - base.imu_velocity, True
        if correction is not None:
            impulse = momentum.copy()
            impulse[:3] -= model.mass * correction
        return Snapshot(
            stamp_ns, base, q, v, position, velocity, com, inertia, momentum, impulse,
            (publishers, inertial, base.source),
        )  # fmt: skip

    def _state(
        self, motion: Snapshot, wrench: Array, sensed: FootForces | None, push: Array,
        noise: Array | None = None, withheld: str = "",
    ) -> CentroidalState:  # fmt: skip
        """From the wrench and push (6,) about the CoM, and what the feet feel."""
        model, base, momentum = self.model, motion.base, motion.momentum
        joints = motion.joint_position, motion.joint_velocity
        body = RobotBody(model, motion.q, motion.v, *joints, noise, base.covariances)
        # numpy's division, when it has gone cold between two messages, would delay the wrench.
        velocity = np.array([each / model.mass for each in momentum.tolist()[:3]])
        state = CentroidalState(
            model.mass, motion.com, velocity, motion.inertia, momentum[3:], wrench[:3], wrench[3:],
            body, motion.stamp_ns, self._ground, False, withheld,
        )  # fmt: skip
        if base.lost:
            body.lost, state.com_velocity = np.array([True]), np.full(3, np.nan)
        if sensed is not None:
            body.foot_wrenches, body.joint_effort = sensed.feet, sensed.joint_effort
            if sensed.total is not None:
                state.measured = MeasuredContact(sensed.total, wrench - push)
        if model.unknown_inertia:
            state.angular_momentum, state.torque = np.full((2, 3), np.nan)
            state.inertia = np.full((3, 3), np.nan)
            state.withheld = withheld or model.unknown_inertia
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
