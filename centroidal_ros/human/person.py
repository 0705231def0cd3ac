"""One person's model as the settings describe it."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.lazy import lazy
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.com_filter import ERROR_TIME
from centroidal_ros.human.contacts import SITES
from centroidal_ros.human.inputs.layouts import POINTS, Layout, unseen_segments
from centroidal_ros.human.model.mechanics import Dynamics, MassModel
from centroidal_ros.human.model.proportions import both_sides, landmark, landmark_names, stature
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.human.observation import Observer
from centroidal_ros.human.signals import signals_for
from centroidal_ros.settings import Settings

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
        declared = {
            name: _carrier(f"sites.{name}.at", site.at, layout, carriers)
            for name, site in settings.sites.items()
        }
        segments = load_segments(settings, health)
        massless = {name for name, segment in segments.items() if not segment.mass_fraction}
        if unseen := unseen_segments(layout.sources):
            health.inform(unseen)
        self.settings = settings
        self.carriers = tuple(carriers)
        self.observer = Observer(settings, layout, self.carriers, massless)
        places = {name: landmark(at) for name, (at, _, _) in SITES.items()} | declared
        count = self.observer.point_count  # the sites (S, P) are weighted sums of the points
        self.sites = np.array([np.pad(each, (0, count - len(each))) for each in places.values()])
        self.signals = signals_for(self.observer.point_count)
        self.masses = MassModel(
            self._body_mass, segments.values(), payloads, self.observer.point_count
        )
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


@dataclass
class HumanBody:
    """The `Body` behind a person's state."""

    motion: Array  # (P, 9): position, velocity and acceleration of `layouts.POINTS`
    noise: float  # [m], standard deviation of a keypoint's coordinate
    absent: Mask  # (P,): the points that come from proportions
    _masses: MassModel
    _dynamics: Dynamics
    # The smoother's (2, 3 + 3 P) of position and velocity, the CoM's and then each point's; that of
    # the tracker's lasting error [m²/s²]; and the CoM filter's (3,).
    _variances: tuple[Array, float, list[float]]

    @property
    def spin_momentum(self) -> Array:
        return self._dynamics.spin_momentum

    @property
    def bones(self) -> Array:
        return (_STICK_ENDS @ self.motion[: len(POINTS), :3]).reshape(-1, 2, 3)

    @lazy
    def covariances(self) -> Array:
        """From the tracker's error. The segment table's is a bias, and is not in them."""
        white, lasting, filtered = self._variances
        position, velocity = white[0, :3] + ERROR_TIME**2 * lasting, white[1, :3] + filtered
        turning = self._masses.angular_velocity_covariance(
            self.motion, self._dynamics, white[1, 3:] + lasting
        )
        return np.array((position * _EYE, velocity * _EYE, turning))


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


def _carrier(parameter: str, name: str, layout: Layout, carriers: list[int]) -> Array:
    """Weights over the points for where a payload or site is. Adds a new keypoint to `carriers`."""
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
