"""The live estimator for robots: samples in, centroidal states out."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.pipeline import RobotPipeline, Snapshot
from centroidal_ros.robot.wrench.momentum_filter import MomentumFilter
from centroidal_ros.robot.wrench.sensors import FootForces, is_dead
from centroidal_ros.settings import Settings

_WITHHELD = (math.nan,) * 6


class RobotEstimator(RobotPipeline):
    """CoM, momentum and inertia are exact and unfiltered; only the wrench is filtered.

    It keeps the arrays of the samples, so they must not be written to afterwards.
    """

    _sources: object  # of the last instant that was filtered
    _sensed: tuple[Snapshot, FootForces | None] | None  # of the last that was asked for

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        super().__init__(settings, model, health, round(settings.lag_seconds * NS_PER_S))
        self._states: list[CentroidalState] = []

    def reconfigure(self, settings: Settings) -> None:
        """Take new payloads. Raises SettingsError, and changes nothing, if one is bad."""
        self.model = self.model.with_payloads(settings.payloads)
        self._health.inform(f"The robot now has a mass of {self.model.mass:.2f} kg.")
        self._health.figures["mass [kg]"] = self.model.mass
        self._inputs.reweigh(self.model)
        self._feet.model, self._sources, self._last = self.model, None, None

    def update(self, sample: RobotSample) -> list[CentroidalState]:
        """The states that this sample completes: usually one for joints, and none otherwise."""
        states = self._states = []
        self._inputs.add(sample)
        return states

    @property
    def patience(self) -> float:
        """[s] to wait for more input before `flush`; 0 unless a surprising sample is held."""
        return self._inputs.patience

    def flush(self, ended: bool = False) -> list[CentroidalState]:
        """The states of samples that wait for the next, for a source that waits for the answer.

        If the input has `ended`, a sample that is grossly off is skipped instead.
        """
        states = self._states = []
        self._inputs.flush(ended)
        return states

    def _restart(self) -> None:
        super()._restart()
        self._wrench = MomentumFilter(self._settings.wrench_cutoff, self._rules)
        self._sources = self._sensed = None

    def _filter(self, now_ns: int, measured_ns: int | None) -> None:
        """Only a measured base is differentiated: a carried one steps at its next sample."""
        mass = self.model.mass
        if self._inputs.feet or self._feet.active:
            sensed = (now := self._motion(now_ns)) and self._sense(now[0])
            self._wrench.push.add_contact(now_ns, sensed and sensed[0], mass * self._ground.gravity)
        if measured_ns is not None and (instant := self._motion(measured_ns)) is not None:
            motion, sources = instant
            if not math.isnan(motion.impulse.item(3)):
                if self._wrench.is_stale(measured_ns):
                    self._wrench = MomentumFilter(self._settings.wrench_cutoff, self._rules)
                self._wrench.add(motion, mass, sources != self._sources)
                self._sources = sources

    def _sense(self, motion: Snapshot) -> FootForces | None:
        if self._sensed is None or self._sensed[0] is not motion:
            self._sensed = motion, self._feet.sensed(motion)
        return self._sensed[1]

    def _answer(self, stamp_ns: int) -> None:
        if (instant := self._motion(stamp_ns)) is None:
            self._report_unanswered(stamp_ns)
            return
        motion, source, mass = instant[0], self._wrench, self.model.mass
        sensed = self._sense(motion) if self._inputs.feet or self._feet.active else None
        withheld = motion.base.withheld or self._too_slow
        if math.isnan(motion.momentum.item(3)):
            withheld = "velocities need a second sample"
        elif not withheld and not source.settled:
            withheld = "the wrench needs a few more samples at min_rate or faster"
        weight = mass * self._ground.gravity
        wrench = np.array(_WITHHELD if withheld else source.wrench_at(stamp_ns, weight))
        push = wrench if sensed is None else source.push.wrench_at(stamp_ns)
        if sensed and self._feet.has_vectors and is_dead(sensed, push[2], weight):
            sensed = None
        if (lost := motion.base.lost) and lost != withheld:
            withheld = f"{lost}; {withheld}" if withheld else lost
        self._states.append(self._instant(motion, wrench, sensed, push, source.noise, withheld))
        if source.retuned:
            self._health.figures.update(source.figures(stamp_ns, mass))
