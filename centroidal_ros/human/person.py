"""One person's model as the settings describe it, and the state that follows from a motion."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant, at_least, components
from centroidal_ros.core.health import Health
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.filters.smoother import Estimate
from centroidal_ros.human.inputs.layouts import POINTS, Layout, unseen_segments
from centroidal_ros.human.intake import Frame
from centroidal_ros.human.model.mechanics import Dynamics, MassModel
from centroidal_ros.human.model.proportions import both_sides, landmark, landmark_names, stature
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.human.observation import Observer
from centroidal_ros.human.root_relative import NO_STANCE
from centroidal_ros.human.signals import signals_for
from centroidal_ros.settings import Settings

_STARTING = "the smoother has only just started"
_RATE_TOLERANCE = 0.9  # a camera set to exactly `min_rate` has to pass, jitter and all
_HEAVIEST = 500.0  # [kg]
_MASS_INDICES = (9.0, 110.0)  # [kg/m²]: beyond starvation and extreme obesity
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
    """The keypoints to follow, and the masses that they carry."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        self._body_mass = _checked_mass(settings)
        carriers: list[int] = []
        payloads = [
            (payload.mass, _carrier(f"payloads.{name}.at", payload.at, layout, carriers))
            for name, payload in settings.payloads.items()
            if payload.at
        ]
        segments = load_segments(settings, health).values()
        if unseen := unseen_segments(layout.sources):
            health.inform(unseen)
        self.settings = settings
        self.carriers = tuple(carriers)
        self.observer = Observer(settings, layout, self.carriers)
        self.signals = signals_for(self.observer.point_count)
        self.masses = MassModel(self._body_mass, segments, payloads, self.observer.point_count)
        self._health = health

    def check_build(self, points: Array) -> None:
        """Warn if nobody of the size of these points (P, 3) can have `body_mass`."""
        mass, height = self._body_mass, float(stature(points))
        self._health.flag(
            "implausible mass",
            not _MASS_INDICES[0] < mass / height**2 < _MASS_INDICES[1]
            and f"body_mass is {mass:g} kg, which nobody {height:.1f} m tall weighs. Forces, "
            "momenta and inertia scale with it. Check its unit, and skeleton.scale.",
        )

    def state(self, frame: Frame, estimate: Estimate, absent: Mask) -> CentroidalState:
        """For one frame or a series. The `absent` (..., P) points came from proportions."""
        settings, mass = self.settings, self.masses.mass
        motion = self.signals.to_motion(estimate.mean)
        dynamics, figures = self.masses.dynamics(motion), self._health.figures
        seen = np.isfinite(frame.points[..., 0]) @ self.masses.shares
        figures["noise [m]"] = float(np.median(frame.noise)) if seen.ndim else frame.noise
        figures["accuracy [m]"] = figures["noise [m]"]
        figures["observed mass share"] = float(seen.mean() if seen.ndim else seen)
        com_motion = dynamics.com_motion
        force = mass * (com_motion[..., 6:] + (0.0, 0.0, settings.gravity))
        force[..., 2] = at_least(components(force)[2], 0.0)  # the ground never pulls
        return CentroidalState(
            frame.stamp_ns,
            mass,
            com_motion[..., :3],
            com_motion[..., 3:6],
            dynamics.inertia,
            dynamics.angular_momentum,
            force,
            dynamics.torque,
            Ground(settings.gravity, settings.floor, settings.ground_velocity),
            HumanBody(motion, frame.noise, absent, self.masses, dynamics, estimate.variance),
        )

    def withhold(
        self,
        state: CentroidalState,
        starting: bool,
        no_stance: PerInstant,
        period: PerInstant,
    ) -> None:
        """Make NaN what a young run, a lost stance or a long `period` [s] hides."""
        slow = period * self.settings.min_rate * _RATE_TOLERANCE > 1.0
        reasons = {"root-relative": NO_STANCE if _any(no_stance) else "", "low rate": ""}
        if _any(slow):
            reasons["low rate"] = (
                f"skeletons arrive at {1 / np.max(period):.1f} Hz, below min_rate "
                f"({self.settings.min_rate:g} Hz); wrench, CMP and ZMP are withheld"
            )
        for key, reason in reasons.items():
            self._health.flag(key, reason and f"{reason[0].upper()}{reason[1:]}.")
        if _any(wrench := starting | no_stance | slow):
            state.withheld = next(filter(None, reasons.values()), _STARTING)
            state.angular_momentum[starting] = state.body.spin_momentum[starting] = np.nan
            state.com_velocity[starting | no_stance] = np.nan
            state.force[wrench] = state.torque[wrench] = np.nan


@dataclass
class HumanBody:
    """The `Body` behind a person's state. Its covariances exist for a series too."""

    motion: Array  # (..., P, 9): position, velocity and acceleration of `layouts.POINTS`
    noise: PerInstant  # [m], standard deviation of a keypoint's coordinate
    absent: Mask  # (..., P): the points that come from proportions
    _masses: MassModel
    _dynamics: Dynamics
    _variance: Array

    @property
    def spin_momentum(self) -> Array:
        return self._dynamics.spin_momentum

    @property
    def bones(self) -> Array:
        ends = _STICK_ENDS @ self.motion[..., : len(POINTS), :3]
        return ends.reshape(*ends.shape[:-2], -1, 2, 3)

    @lazy
    def covariances(self) -> Array:
        """From the keypoints' noise alone: the table's own error is a bias, and is not in them."""
        result = np.empty((*self._variance.shape[:-2], 3, 3, 3))
        result[..., :2, :, :] = self._variance[..., :3, None] * _EYE
        result[..., 2, :, :] = self._masses.angular_velocity_covariance(
            self.motion, self._dynamics, self._variance[..., 1, 3:]
        )
        return result


def _checked_mass(settings: Settings) -> float:
    """`body_mass` [kg], if it and the payloads can be a person's."""
    if settings.body_mass is None:
        raise SettingsError("body_mass is missing; give the person's mass in kg.")
    masses = {f"payloads.{name}.mass": each.mass for name, each in settings.payloads.items()}
    for name, mass in ({"body_mass": settings.body_mass} | masses).items():
        if mass > _HEAVIEST:
            raise SettingsError(
                f"{name} is {mass:g} kg, over the {_HEAVIEST:g} kg that a person can weigh or "
                f"carry. If that is grams, give {mass / 1000:g}."
            )
    return settings.body_mass


def _any(flags: PerInstant) -> bool:
    return flags if isinstance(flags, bool) else bool(flags.any())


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
