"""The live estimator for robots: samples in, centroidal states out."""

from collections import deque

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.core.state import CentroidalState, Ground, MeasuredContact
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.contacts import RobotContacts
from centroidal_ros.robot.inputs.history import StreamRules
from centroidal_ros.robot.inputs.plausibility import (
    check_joint_units,
    check_joint_velocities,
    check_sensor_signs,
)
from centroidal_ros.robot.inputs.sensors import contact_wrench
from centroidal_ros.robot.inputs.streams import RobotStreams
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.snapshot import Snapshot, Snapshots
from centroidal_ros.robot.wrench.estimator import LegWrenchEstimator, WrenchEstimator
from centroidal_ros.settings import Settings

_REVIEW_NS = NS_PER_S // 2  # between checks of the input and updates of the figures


def introduce(settings: Settings, model: RobotModel, health: Health) -> None:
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


class RobotEstimator:
    """CoM, momentum and inertia are exact and unfiltered; only the wrench is filtered.

    It keeps the arrays of the samples, so they must not be written to afterwards.
    """

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self.model = model
        self._settings, self._health = settings, health
        self._ground = Ground(settings.gravity, settings.floor, settings.ground_velocity)
        self._rules = StreamRules(
            health, round(settings.max_input_age * NS_PER_S), round(settings.lag_seconds * NS_PER_S)
        )
        self.reset()
        introduce(settings, model, health)

    def reset(self) -> None:
        """Forget all input."""
        self._streams = RobotStreams(self._settings, self.model, self._rules)
        self._restart()

    def reconfigure(self, settings: Settings) -> None:
        """Take new payloads. Raises SettingsError, and changes nothing, if one is bad."""
        self.model = self._snapshots.model = self.model.with_payloads(settings.payloads)
        self._health.inform(f"The robot now has a mass of {self.model.mass:.2f} kg.")

    def update(self, sample: RobotSample) -> list[CentroidalState]:
        """The states that this sample completes: usually one for joints, and none otherwise."""
        states = []
        for now_ns in self._streams.add(sample):
            if self._restarts != self._streams.joints.restarts:
                self._restart()
            self._measure(now_ns)
            pending = self._pending
            pending.append(now_ns)
            while pending and pending[0] <= now_ns - self._rules.lag_ns:
                if (state := self._state(pending.popleft())) is not None:
                    states.append(state)
        return states

    def _restart(self) -> None:
        settings = self._settings
        self._restarts = self._streams.joints.restarts
        self._snapshots = Snapshots(settings, self.model, self._streams, self._rules)
        if (legs := self._snapshots.legs) is None:
            self._wrench = WrenchEstimator(settings, self._rules)
        else:
            self._wrench = LegWrenchEstimator(settings, self._rules, legs)
        self._contacts = RobotContacts(settings, self.model, self._health)
        self._pending: deque[int] = deque()
        self._review_ns: int | None = None
        self._sensed: tuple[Snapshot, tuple[Array, Array] | None] | None = None

    def _measure(self, now_ns: int) -> None:
        snapshots, wrench = self._snapshots, self._wrench
        measured_ns = snapshots.measured_stamp(now_ns)
        if self._streams.sensors.streams:
            snapshot = snapshots.at(now_ns)
            sensed = None if snapshot is None else self._sense(snapshot)
            weight = self.model.mass * self._ground.gravity
            wrench.add_contact(now_ns, None if sensed is None else sensed[0], weight)
        if measured_ns is None or (wrench.stamp_ns is not None and measured_ns <= wrench.stamp_ns):
            return
        if (snapshot := snapshots.at(measured_ns)) is not None:
            wrench.add(snapshot, self.model.mass)

    def _sense(self, snapshot: Snapshot) -> tuple[Array, Array] | None:
        """The foot sensors' wrench about the CoM, and each foot's load."""
        if self._sensed is None or self._sensed[0] is not snapshot:
            readings = self._streams.sensors.at(snapshot.stamp_ns)
            sensed = (
                contact_wrench(self.model, snapshot.q, snapshot.com, readings) if readings else None
            )
            self._sensed = snapshot, sensed
        return self._sensed[1]

    def _state(self, stamp_ns: int) -> CentroidalState | None:
        if (snapshot := self._snapshots.at(stamp_ns)) is None:
            base = self._streams.base
            if base is not None:
                reason = (
                    f"No output without a base from {base.name}: {base.describe_age(stamp_ns)}."
                )
                self._health.drop("no base", reason)
            return None
        _, q, v, position, velocity, com, inertia, momentum, moving, _ = snapshot
        model, ground, mass = self.model, self._ground, self.model.mass
        wrench, withheld = self._wrench.wrench_at(stamp_ns, mass * ground.gravity)
        if not moving:
            wrench, withheld = np.full(6, np.nan), "velocities need a second sample"
        noise = self._wrench.filter.noise
        body = RobotBody(model, q, v, position, velocity, ground, wrench[2], noise)
        com_velocity = np.array([part / mass for part in momentum[:3].tolist()])
        state = CentroidalState(
            stamp_ns, mass, com, com_velocity, inertia, momentum[3:], wrench[:3], wrench[3:],
            ground, body, False, withheld,
        )  # fmt: skip
        if self._streams.sensors.streams and (sensed := self._sense(snapshot)) is not None:
            body.foot_loads = sensed[1]
            state.measured = MeasuredContact(sensed[0], wrench - self._wrench.push_at(stamp_ns))
        self._contacts.follow(state)
        if self._review_ns is None or stamp_ns >= self._review_ns:
            self._review(state, body)
        return state

    def _review(self, state: CentroidalState, body: RobotBody) -> None:
        now_ns = state.stamp_ns + self._rules.lag_ns
        self._health.figures.update(self._wrench.figures(now_ns, state.mass))
        self._health.figures["mass [kg]"] = state.mass
        check_joint_units(body, self._health)
        check_sensor_signs(body, self._health)
        recent = [stream.values for stream in self._streams.joints.streams if stream.values]
        runs = [(each[-1][0] - each[0][0], (rates for _, rates in each)) for each in recent]
        check_joint_velocities(runs, self._health)
        self._review_ns = state.stamp_ns + (_REVIEW_NS // 25 if state.withheld else _REVIEW_NS)
