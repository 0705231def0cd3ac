"""One person's model as the settings describe it, and their tracker's keypoints as its points."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.poses import as_matrix, make_pose
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.contacts import SITES
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS, SIDES, Layout, unseen_segments
from centroidal_ros.human.inputs.marker_sets import HUGE, without_lost
from centroidal_ros.human.model.mechanics import MassModel, PersonDynamics
from centroidal_ros.human.model.proportions import (
    ANKLES,
    LANDMARKS,
    SHOULDERS,
    out_of_reach,
    stack_weights,
    stature,
)
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.settings import Settings

ERROR_TIME = 0.3  # [s]: a tracker's lasting error in position over that in velocity
_STATURES = 0.7, 2.8  # [m], from a toddler to the tallest, with room for noise
_HEAVIEST = 500.0  # [kg]
_MASS_INDICES = 9.0, 110.0  # [kg/m²]: beyond starvation and extreme obesity
_EYE = np.eye(3)
_STICKS = [("mid_hip", "mid_shoulder"), ("mid_shoulder", "head")]
_STICKS += [("left_hip", "right_hip"), ("left_shoulder", "right_shoulder")]
_STICKS += [
    (f"{side}_{start}", f"{side}_{end}")
    for limb in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle", "heel", "toe", "ankle"))
    for start, end in pairwise(limb)
    for side in SIDES
]
_STICK_ENDS = np.array([LANDMARKS[end] for stick in _STICKS for end in stick])


class Person:
    """The P points to follow, and the masses that they carry."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        self.settings, self._layout, self._health = settings, layout, health
        self._body_mass = _checked_mass(settings)
        # Each point's keypoints. Those that bear only a payload or a site are added to the body's.
        self.sources = [layout.sources.get(point, ()) for point in POINTS]
        payloads = [
            (payload.mass, self._place(f"payloads.{name}.at", payload.at))
            for name, payload in settings.payloads.items()
            if payload.at
        ]
        sites = {name: LANDMARKS[at] for name, (at, _, _) in SITES.items()}
        sites |= {name: self._place(f"sites.{name}.at", s.at) for name, s in settings.sites.items()}
        self.sites = stack_weights(sites.values(), len(self.sources))  # (S, P)
        segments = load_segments(settings, health)
        self.masses = MassModel(self._body_mass, segments.values(), payloads, len(self.sources))
        if unseen := unseen_segments(layout.sources):
            health.inform(unseen)

        most = max(map(len, self.sources))  # shorter lists are padded, with a weight of zero
        self._indices = np.array([np.resize(each or 0, most) for each in self.sources])
        counts = np.array([len(each) or np.nan for each in self.sources])[:, None, None]
        self._weights = (np.arange(most) < counts) / counts  # NaN for a point without keypoints
        self._stand_ins = _stand_ins({name for name, s in segments.items() if not s.mass_fraction})
        camera = settings.camera_pose
        self._camera = None if camera is None else as_matrix(make_pose(camera[:3], camera[3:]))

    def pick(self, keypoints: Array) -> Array:
        """Points (N, P, 3) in the tracker's frame and unit, NaN where they were not seen."""
        points = (self._weights @ without_lost(keypoints).take(self._indices, axis=1))[:, :, 0]
        for point, (others, weights) in self._stand_ins.items():
            own = points[:, point]
            np.copyto(own, weights @ points[:, others], where=np.isnan(own))
        return points

    def to_world(self, points: Array, frame_to_world: Array | None) -> Array:
        """The picked points in metres, in the world frame."""
        pose = self._camera if frame_to_world is None else frame_to_world
        points = points * self.settings.scale
        if pose is None:
            return points
        pose = np.where((np.abs(pose) < HUGE).all(axis=(-1, -2), keepdims=True), pose, np.nan)
        return points @ pose[..., :3, :3].swapaxes(-1, -2) + pose[..., None, :3, 3]

    def can_start(self, picked: Array, points: Array) -> bool:
        """Whether a frame (P, 3) shows all of a person, in metres. If not, it is dropped."""
        health, missing = self._health, np.isnan(points[: len(ESSENTIAL)].sum(axis=1))
        height = self.settings.scale * float(stature(picked))
        if missing.any():
            names = ", ".join(np.compress(missing, ESSENTIAL))
            health.drop("keypoint missing", f"No output while the tracker does not see {names}.")
        elif problem := _size_problem(picked, self.settings.scale):
            health.drop("wrong scale", problem)
        elif torn := list(np.compress(out_of_reach(points)[: len(ESSENTIAL)], ESSENTIAL)):
            health.drop("outlier keypoint", f"{torn[0]} is beyond its bone's reach.")
        else:
            self._check_build(height)
            return True
        return False

    def _check_build(self, height: float) -> None:
        mass = self._body_mass
        self._health.flag(
            "implausible mass",
            not _MASS_INDICES[0] < mass / height**2 < _MASS_INDICES[1]
            and f"body_mass is {mass:g} kg, which nobody {height:.1f} m tall weighs. Forces, "
            "momenta and inertia scale with it. Check its unit, and skeleton.scale.",
        )

    def _place(self, parameter: str, name: str) -> Array:
        """Weights over the points for where a payload or site is. A new keypoint becomes one."""
        if (index := self._layout.find(name)) is not None:
            if (index,) not in self.sources:
                self.sources.append((index,))
            return np.eye(len(self.sources))[self.sources.index((index,))]
        if name not in LANDMARKS:
            hint = closest(name, (*self._layout.names, *LANDMARKS))
            raise SettingsError(f"{parameter} is '{name}', which is not a keypoint. {hint}")
        return LANDMARKS[name]


@dataclass
class HumanBody:
    """The `Body` behind a person's state."""

    motion: Array  # (P, 9): position, velocity and acceleration of `Person`'s points
    noise: float  # [m], standard deviation of a keypoint's coordinate
    absent: Mask  # (P,): the points that come from proportions
    dynamics: PersonDynamics
    masses: MassModel
    white: Array  # (2, 3 + 3 P): variances of position and velocity, the CoM's and each point's
    lasting: float = 0.0  # [m²/s²]: the variance of the tracker's lasting error
    filtered: list[float] | float = 0.0  # [m²/s²] that the CoM's filter adds to each axis

    @property
    def spin_momentum(self) -> Array:
        return self.dynamics.spin_momentum

    @property
    def bones(self) -> Array:
        return (_STICK_ENDS @ self.motion[: len(POINTS), :3]).reshape(-1, 2, 3)

    @lazy
    def covariances(self) -> Array:
        """From the tracker's error. The segment table's is a bias, and is not in them."""
        position = self.white[0, :3] + ERROR_TIME**2 * self.lasting
        turning = self.masses.angular_velocity_covariance(
            self.motion[:, :3], self.dynamics.inertia, self.white[1, 3:] + self.lasting
        )
        return np.array((position * _EYE, (self.white[1, :3] + self.filtered) * _EYE, turning))


def _stand_ins(massless: set[str]) -> dict[int, tuple[list[int], Array]]:
    """The joints of an amputated leg, as weighted sums of other points for when they are not seen.

    The knee is beside the other one, and the shank is folded up, where it touches nothing.
    """
    sums = {}
    for side, name in enumerate(SIDES):
        hip, _, knee, ankle = range(side, len(ESSENTIAL), 2)  # `^ 1` is the other side's
        if massless >= {f"{name}_shank", f"{name}_foot"}:
            sums[ankle] = [hip], np.ones(1)
            if f"{name}_thigh" in massless:
                sums[knee] = [hip, knee ^ 1, hip ^ 1], np.array((1.0, 1.0, -1.0))
    return sums


def _size_problem(picked: Array, scale: float) -> str:
    """Why points (P, 3), with `scale` metres to their unit, are no person; empty if they are."""
    size, down = float(stature(picked)), (picked[ANKLES] - picked[SHOULDERS]).mean(axis=0)
    in_unit_square = (np.abs(picked[:6, :2] - 0.5) < 0.6).all()
    if in_unit_square and down[1] > 0.5 * np.linalg.norm(down) and size < 1.3:
        return (
            "The keypoints look like normalised image points. Send 3D positions in metres: "
            "skeleton.scale can convert a unit, but cannot recover depth."
        )
    if _STATURES[0] <= scale * size <= _STATURES[1]:
        return ""
    thigh = scale * np.linalg.norm(picked[4] - picked[0])
    fitting = [unit for unit in (1.0, 0.001, 0.01, 0.0254, 0.3048, 1e3) if 1.2 < size * unit < 2.2]
    return (
        f"Hip to knee measures {thigh:.3g} m and the body {scale * size:.3g} m, which is not a "
        f"person. skeleton.scale, in metres per input unit, is {scale:g}; "
        + (f"try {fitting[0]}." if fitting else "check it, and the keypoints' order.")
    )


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
