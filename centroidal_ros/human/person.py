"""One person's model as the settings describe it, and their tracker's keypoints as its points."""

import math
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.poses import as_matrix, make_pose
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.com_filter import ERROR_TIME
from centroidal_ros.human.contacts import SITES
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS, SIDES, Layout, unseen_segments
from centroidal_ros.human.inputs.marker_sets import HUGE, is_measured
from centroidal_ros.human.model.mechanics import Dynamics, MassModel
from centroidal_ros.human.model.proportions import (
    ANKLES,
    KNEES,
    SHOULDERS,
    both_sides,
    landmark,
    landmark_names,
    out_of_reach,
    stature,
)
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.human.signals import signals_for
from centroidal_ros.settings import Settings

STATURES = (0.7, 2.8)  # [m], from a toddler to the tallest, with room for noise


class Observer:
    """Picks the points out of the keypoints. `carriers` are further keypoints to follow."""

    def __init__(
        self, settings: Settings, layout: Layout, carriers: tuple[int, ...], massless: Set[str]
    ) -> None:
        self._massless = massless
        self._stumps = [n for n, s in enumerate(SIDES) if massless >= {f"{s}_shank", f"{s}_foot"}]
        sources = [layout.sources.get(point, ()) for point in POINTS] + [(c,) for c in carriers]
        self.keypoint_count = len(layout.names)
        self.point_count = len(sources)
        self._means = np.zeros((self.point_count, self.keypoint_count))
        for row, indices in enumerate(sources):
            np.add.at(self._means[row], list(indices), 1 / max(len(indices), 1))
        self._lacking = np.where(self._means.any(axis=1, keepdims=True), 0.0, np.nan)
        self._scale = settings.scale
        camera = settings.camera_pose
        self._camera = None if camera is None else as_matrix(make_pose(camera[:3], camera[3:]))

    def pick(self, keypoints: Array) -> Array:
        """Points (N, P, 3) in the tracker's frame and unit, NaN where they were not seen."""
        if len(keypoints) == 1:
            values = keypoints.ravel().tolist()
            if all(values) and math.hypot(*values) < HUGE:  # the usual live frame
                return self._means @ keypoints + self._lacking
        seen = is_measured(keypoints)
        points = self._means @ np.where(seen, keypoints, 0.0)
        points = np.where(self._means @ seen > 0.999, points, np.nan)
        for hip in self._stumps:  # an amputated shank is folded up, where it touches nothing
            knee, ankle = points[:, KNEES.start + hip], points[:, ANKLES.start + hip]
            beside = points[:, hip] + points[:, KNEES.stop - 1 - hip] - points[:, 1 - hip]
            np.copyto(
                knee, beside, where=np.isnan(knee) & (f"{SIDES[hip]}_thigh" in self._massless)
            )
            np.copyto(ankle, points[:, hip], where=np.isnan(ankle))
        return points

    def to_world(self, points: Array, frame_to_world: Array | None) -> Array:
        """The picked points in metres, in the world frame."""
        pose = self._camera if frame_to_world is None else frame_to_world
        points = points * self._scale
        if pose is None:
            return points
        pose = np.where((np.abs(pose) < HUGE).all(axis=(-1, -2), keepdims=True), pose, np.nan)
        return points @ pose[..., :3, :3].swapaxes(-1, -2) + pose[..., None, :3, 3]

    def fits(self, shape: tuple[int, ...], health: Health, count: int = 1) -> bool:
        """Whether keypoints of this shape match the layout. If not, `count` frames are dropped."""
        if shape == (self.keypoint_count, 3):
            return True
        text = f"A skeleton has {shape[0]} keypoints, but the layout has {self.keypoint_count}."
        health.drop("wrong keypoint count", f"{text} Check skeleton.layout.", count)
        return False

    def can_start(self, picked: Array, points: Array, health: Health) -> bool:
        """Whether a frame (P, 3) shows all of a person, in metres. If not, it is dropped."""
        missing = np.isnan(points[: len(ESSENTIAL)].sum(axis=1))
        height = self._scale * float(stature(picked))
        if missing.any():
            names = ", ".join(np.compress(missing, ESSENTIAL))
            health.drop("keypoint missing", f"No output while the tracker does not see {names}.")
        elif not STATURES[0] <= height <= STATURES[1] or self._is_image(picked, height):
            health.drop("wrong scale", self._explain_size(picked, height))
        elif (torn := out_of_reach(points)[: len(ESSENTIAL)]).any():
            health.drop(
                "outlier keypoint", f"{ESSENTIAL[torn.argmax()]} is beyond its bone's reach."
            )
        else:
            return True
        return False

    def _explain_size(self, picked: Array, height: float) -> str:
        if self._is_image(picked, height):
            return (
                "The keypoints look like normalised image points. Send 3D positions in metres: "
                "skeleton.scale can convert a unit, but cannot recover depth."
            )
        thigh = self._scale * np.linalg.norm(picked[4] - picked[0])
        units = (1.0, 0.001, 0.01, 0.0254, 0.3048, 1000.0)
        fitting = [unit for unit in units if 1.2 < stature(picked) * unit < 2.2]
        return (
            f"Hip to knee measures {thigh:.3g} m and the body {height:.3g} m, which is not a "
            f"person. skeleton.scale, in metres per input unit, is {self._scale:g}; "
            + (f"try {fitting[0]}." if fitting else "check it, and the keypoints' order.")
        )

    def _is_image(self, picked: Array, height: float) -> bool:
        """A body that lies in the unit square, with its feet towards +y, and is short."""
        inside = (np.abs(picked[:6, :2] - 0.5) < 0.6).all()
        down = (picked[ANKLES] - picked[SHOULDERS]).mean(axis=0)
        return bool(inside and down[1] > 0.5 * np.linalg.norm(down) and height < 1.3 * self._scale)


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
