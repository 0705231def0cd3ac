"""One person's model as the settings describe it, and the state that follows from a motion."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.contacts.support import Feet
from centroidal_ros.core.arrays import Array, Mask, PerInstant, components
from centroidal_ros.core.health import Health
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.filters.smoother import Estimate
from centroidal_ros.human.feet import find_feet
from centroidal_ros.human.footing import Footing
from centroidal_ros.human.inputs.layouts import POINTS, Layout
from centroidal_ros.human.model.mechanics import Dynamics, MassModel
from centroidal_ros.human.model.proportions import both_sides, landmark, landmark_names
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.human.observation import ROOT_RELATIVE, Observer
from centroidal_ros.human.signals import signals_for
from centroidal_ros.settings import Settings

SLOWEST_STEP = 2.5  # [s]; frames further apart than this are not a stream
_FIRM_LOAD = 0.5  # share of body weight
_RATE_TOLERANCE = 0.9  # a camera set to exactly `min_rate` has to pass, jitter and all
_EYE = np.eye(3)
_STICKS = [
    ("mid_hip", "mid_shoulder"),
    ("mid_shoulder", "head"),
    ("left_hip", "right_hip"),
    ("left_shoulder", "right_shoulder"),
    *both_sides(("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")),
    *both_sides(("ankle", "heel"), ("heel", "toe"), ("toe", "ankle")),
]
_STICK_ENDS = np.array([landmark(end) for stick in _STICKS for end in stick])


class Person:
    """What the live and the whole-recording estimators share."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        if settings.body_mass is None:
            raise SettingsError("body_mass is missing; give the person's mass in kg.")
        carriers: list[int] = []
        payloads = [
            (payload.mass, _carrier(f"payloads.{name}.at", payload.at, layout, carriers))
            for name, payload in settings.payloads.items()
            if payload.at
        ]
        segments = load_segments(settings, health).values()
        self.settings = settings
        self.carriers = tuple(carriers)
        self.observer = Observer(settings, layout, self.carriers)
        self.signals = signals_for(self.observer.point_count)
        self.masses = MassModel(settings.body_mass, segments, payloads, self.observer.point_count)
        self._health = health

    def report(self, noise: float, seen: Mask) -> None:
        """Tell `Health` the noise [m], and the share of the mass that `seen` (..., P) places."""
        self._health.figures["noise [m]"] = noise
        self._health.figures["observed mass share"] = float(np.mean(seen @ self.masses.shares))

    def is_too_slow(self, step: PerInstant) -> PerInstant:
        """Whether frames `step` [s] apart come below `min_rate`."""
        return step * self.settings.min_rate * _RATE_TOLERANCE > 1.0

    def warn_of(self, slow_step: float, pinned: bool) -> str:
        """Raise or clear the warnings about withheld values, and give the graver reason."""
        slow = ""
        if slow_step:
            slow = (
                f"skeletons arrive at {1 / slow_step:.1f} Hz, below min_rate "
                f"({self.settings.min_rate:g} Hz); wrench, CMP and ZMP are withheld"
            )
        relative = ROOT_RELATIVE if pinned else ""
        for key, reason in ("low rate", slow), ("root-relative", relative):
            if reason:
                self._health.warn(key, f"{reason[0].upper()}{reason[1:]}.")
            else:
                self._health.clear(key)
        return relative or slow

    def state(
        self, stamp_ns: PerInstant, motion: Array, estimate: Estimate, footing: Footing
    ) -> CentroidalState:
        """The bundle for a motion (..., P, 9) that came from `estimate`."""
        dynamics, mass, gravity = (
            self.masses.dynamics(motion),
            self.masses.mass,
            self.settings.gravity,
        )
        com_motion = dynamics.com_motion
        force = mass * (com_motion[..., 6:] + (0.0, 0.0, gravity))
        return CentroidalState(
            stamp_ns,
            mass,
            com_motion[..., :3],
            com_motion[..., 3:6],
            dynamics.inertia,
            dynamics.angular_momentum,
            force,
            dynamics.torque,
            Ground(gravity, footing.floor, self.settings.ground_velocity),
            HumanBody(self, motion, dynamics, estimate.variance, footing, force),
        )


@dataclass
class HumanBody:
    """The `Body` behind a person's state. Its covariances exist for a series too."""

    _person: Person
    _motion: Array
    _dynamics: Dynamics
    _variance: Array
    _footing: Footing
    _force: Array

    @property
    def spin_momentum(self) -> Array:
        return self._dynamics.spin_momentum

    @lazy
    def feet(self) -> Feet:
        weight = self._person.masses.mass * self._person.settings.gravity
        return find_feet(self._motion, components(self._force)[2] / weight, self._footing)

    @property
    def bones(self) -> Array:
        ends = _STICK_ENDS @ self._motion[..., : len(POINTS), :3]
        return ends.reshape(*ends.shape[:-2], -1, 2, 3)

    @lazy
    def covariances(self) -> Array:
        """From the keypoints' noise alone: the table's own error is a bias, and is not in them."""
        result = np.empty((*self._variance.shape[:-2], 3, 3, 3))
        result[..., :2, :, :] = self._variance[..., :3, None] * _EYE
        result[..., 2, :, :] = self._person.masses.angular_velocity_covariance(
            self._motion, self._dynamics, self._variance[..., 1, 3:]
        )
        return result


def withhold(
    state: CentroidalState, momentum: PerInstant, velocity: PerInstant, wrench: PerInstant
) -> None:
    """Make the angular momentum, CoM velocity and wrench undefined where those flags hold."""
    state.angular_momentum[momentum] = state.body.spin_momentum[momentum] = np.nan
    state.com_velocity[velocity] = np.nan
    state.force[wrench] = state.torque[wrench] = np.nan


def mark_flight(state: CentroidalState) -> None:
    """Noise can show some force in flight. With both feet up, that must not give a ZMP.

    A firm force wins over the feet, as on a box or when the floor's height is wrong.
    """
    light = components(state.force)[2] < _FIRM_LOAD * state.weight
    if state.force.ndim > 1 or light:  # a firm instant needs no look at the feet
        state.airborne = light & ~state.body.feet.contact.any(axis=-1)


def _carrier(parameter: str, name: str, layout: Layout, carriers: list[int]) -> Array:
    """Weights over the points for where a payload is. Adds a new keypoint to `carriers`."""
    index = layout.find(name)
    if index is None:
        if name in landmark_names():
            return landmark(name)
        hint = closest(name, (*layout.names, *landmark_names()))
        raise SettingsError(f"{parameter} is '{name}', which is not a keypoint. {hint}")
    for point, sources in layout.sources.items():
        if sources == (index,):
            return landmark(point)
    if index not in carriers:
        carriers.append(index)
    return np.eye(len(POINTS) + carriers.index(index) + 1)[-1]
