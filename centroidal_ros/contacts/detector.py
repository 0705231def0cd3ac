"""The last stage of both pipelines: the surface, the contacts, and what else bears the body.

The terrain is learnt at up to 50 Hz of the stamps. Which feet touch follows from it at each
instant, on first use. Level vectors are complex: x + 1j y.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.contacts.contact import UP, Contact
from centroidal_ros.contacts.floor_checks import FloorChecks
from centroidal_ros.contacts.support import Support, convex_hull, margin
from centroidal_ros.contacts.terrain import Corner, Terrain, rise
from centroidal_ros.contacts.touch import STANCE_LOAD, Tolerances, feet_in_contact
from centroidal_ros.core.arrays import NS_PER_S, Array, PerInstant, components, smallest, where
from centroidal_ros.core.ground_points import capture_point, moment_pivot, zero_moment_point
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.settings import Settings

Row = Any  # of a series, or () for a state of one instant: `state.com[row]` is (3,) either way

FIRM_LOAD = 0.5  # share of body weight
SENSED_LOAD = 0.05  # share of body weight on a foot that means contact
LYING = "more of the body than its feet is on the ground"
LEANING = "the feet alone cannot bear the body where it is"
CARRIED = "the body is carried"

_SURE_LOAD = 0.3  # of an even share: a swinging foot's inertia passes for less
_STEP_NS = 19_900_000
_REVIEW_NS = 199_000_000  # between two looks at what else may bear the body
_LONGEST_STEP_NS = 2_500_000_000  # after a longer gap, the body may be anywhere
_BRAKING = 0.06  # [s] of its descent that a foot still has to go, before it touches
_LASTING = 0.3  # [s] for which a sign of other support must hold
_OUTSIDE = 0.17  # [m] from the feet: no error of the ZMP lasts that is as large
_BELT_SAMPLES, _BELT_SPEED = 101, 0.4  # [m/s] of the lowest foot, from which the ground moves


class Footing(NamedTuple):
    """What is known of the surface. For a series, each number is an (N,) array."""

    ground: PerInstant  # [m], z of the surface under the loaded feet
    surfaces: Sequence[PerInstant]  # [m], z under each foot
    planes: Sequence[PerInstant]  # [m], z at x = y = 0 of the plane on which each sole would rest
    slope: PerInstant
    belt: PerInstant  # [m/s]
    tolerances: Tolerances
    depths: Sequence[PerInstant]  # [m] of a person's sole under the heel and toe keypoints
    elsewhere: PerInstant  # as in `Support`


class Foot(NamedTuple):
    """One foot at one instant."""

    sole: Sequence[Corner]
    place: complex  # [m] of its lowest point
    height: float  # [m] of that
    speeds: list[float]  # [m/s] of its points, over the ground


class ContactDetector(ABC):
    """A kind of body says where its soles are. States come in the order of their stamps."""

    def __init__(self, settings: Settings, checks: FloorChecks) -> None:
        self._settings, self._checks = settings, checks
        self._fixed = settings.ground_height is not None and not settings.ground_from_feet
        self._depths = 0.0, 0.0
        self._learnt_ns = -math.inf
        self._footing: Footing

    def follow(self, state: CentroidalState) -> None:
        """Give an instant or a series its ground and its support."""
        self._place(state)

    def _place(self, state: CentroidalState) -> Footing:
        if state.com.ndim == 1:
            self._advance(state, (), state.stamp_ns)
            footing = self._footing
        else:
            stamps = state.stamp_ns.tolist()
            footing = _series([self._advance(state, *each) for each in enumerate(stamps)])
        settings = self._settings
        state.ground = Ground(settings.gravity, footing.ground, settings.ground_velocity)
        state.find_support = partial(self._support, footing)
        return footing

    @abstractmethod
    def _soles(self, state: CentroidalState, row: Row, depths: PerInstant) -> list[list[Corner]]:
        """Each foot's points; for all of a series if `row` is `()`."""

    @abstractmethod
    def _tolerances(self, state: CentroidalState, row: Row) -> Tolerances:
        """For this input, as it is now."""

    @abstractmethod
    def _lies(self, state: CentroidalState, row: Row, surface: float) -> bool:
        """Whether a part that is no foot is low enough to rest on a surface at that z [m]."""

    @abstractmethod
    def _support(self, footing: Footing, state: CentroidalState) -> Support:
        """The contacts, with the help of `_touches`."""

    def _foot_loads(self, state: CentroidalState, row: Row) -> list[PerInstant] | None:
        """Each foot's measured share of body weight; NaN where it is not measured."""
        return None

    def _touches(
        self, state: CentroidalState, soles: list[list[Corner]], footing: Footing
    ) -> tuple[list[PerInstant], list[list[PerInstant]]]:
        """Whether each foot touches, and the heights [m] of its points over the surface."""
        heights = [
            [z - plane - rise(footing.slope, x + 1j * y) for x, y, z, *_ in sole]
            for sole, plane in zip(soles, footing.planes, strict=True)
        ]
        # A foot that rolls over its heel or toe has one edge at rest.
        speeds = [smallest(_speeds(sole, footing.belt)) for sole in soles]
        force = state.force if state.pressure is None else state.pressure.motion_force
        load = components(force)[2] / state.weight
        clearances = [smallest(each) for each in heights]
        touching = feet_in_contact(clearances, speeds, load, footing.tolerances)
        return _overruled(touching, self._foot_loads(state, ())), heights

    def _contact(
        self, name: str, foot: int, points: Array, active: np.ndarray, footing: Footing
    ) -> Contact:
        normal, slope = UP, footing.slope
        if points.ndim > 2 or slope:
            normal = (np.array((-slope.real, -slope.imag, 1.0 + 0 * slope.real))
                      / (1.0 + abs(slope) ** 2) ** 0.5).T  # fmt: skip
        friction = self._settings.friction
        return Contact(name, points, normal, friction, active, footing.surfaces[foot])

    def _advance(self, state: CentroidalState, row: Row, stamp_ns: int) -> Footing:
        step_ns = stamp_ns - self._learnt_ns
        if not 0 <= step_ns < _STEP_NS:
            soles = self._soles(state, row, self._depths)
            tolerances = self._tolerances(state, row)
            if not 0 <= step_ns < _LONGEST_STEP_NS:
                self._start(soles, tolerances)
                step_ns = 0
            self._learnt_ns = stamp_ns
            self._learn(state, row, soles, tolerances, step_ns / NS_PER_S)
        return self._footing

    def _start(self, soles: list[list[Corner]], tolerances: Tolerances) -> None:
        floor = self._settings.floor
        ceiling = floor + tolerances.level if self._fixed else math.inf
        self._terrain = Terrain([complex(*sole[0][:2]) for sole in soles], floor, ceiling)
        self._ground, self._elsewhere = floor, ""
        self._on_floor = [True] * len(soles)
        self._peaks = [math.inf] * len(soles)  # [m] of each foot's middle since it last stood
        self._com_height = math.nan  # [m], one step ago
        self._belt = complex(*self._settings.ground_velocity)
        self._slides: deque[Corner] = deque(maxlen=_BELT_SAMPLES)
        self._review_ns = self._sign_ns = -math.inf
        self._sign = ""

    def _learn(
        self,
        state: CentroidalState,
        row: Row,
        soles: list[list[Corner]],
        tolerances: Tolerances,
        step: float,
    ) -> None:
        terrain, slope = self._terrain, self._terrain.slope
        feet = []
        for sole in soles:
            x, y, z, *_ = min(sole, key=lambda at: at[2] - rise(slope, complex(at[0], at[1])))
            feet.append(Foot(sole, complex(x, y), z, _speeds(sole, self._belt)))
        load = state.force[row].item(2) / state.weight
        height, climb = state.com[row].item(2), state.com_velocity[row].item(2)
        leap = height - self._com_height - (0.0 if math.isnan(climb) else climb * step)
        self._com_height = height
        if abs(leap) > tolerances.reach + tolerances.speed * step:  # the frame was relocalised
            terrain.shift(leap)
        touching = self._step_on(state, row, feet, load, tolerances, step)

        slope, floor = terrain.slope, self._settings.floor
        surfaces, planes = [], []
        for index, foot in enumerate(feet):
            surface = plane = terrain.height_under(index, foot.place)
            if not terrain.footholds[index].planted and foot.height < surface:
                # The surface is lower than was thought, and lower still if the foot still descends.
                descent = -_BRAKING * min(max(at[5] for at in foot.sole), 0.0)
                plane = foot.height - min(descent, surface - foot.height)
                surface = surface if foot.height > surface - tolerances.level else foot.height
            planes.append(plane - rise(slope, foot.place))
            near = tolerances.level * (1.2 if self._on_floor[index] else 0.8)
            self._on_floor[index] = self._fixed or abs(surface - floor) < near
            surfaces.append(floor if self._on_floor[index] else surface)
        down = [index for index, touches in enumerate(touching) if touches]
        self._ground = self._ground_under(state, row, feet, surfaces, down)
        if not load < FIRM_LOAD:
            self._slides.append(min((at for sole in soles for at in sole), key=lambda at: at[2]))
        if self._learnt_ns >= self._review_ns:
            self._review_ns = self._learnt_ns + _REVIEW_NS
            self._review(state, row, feet, down, load, surfaces, tolerances)
        self._footing = Footing(
            self._ground, surfaces, planes, slope, self._belt, tolerances, self._depths,
            self._borne_by(state, row, feet),
        )  # fmt: skip

    def _step_on(
        self,
        state: CentroidalState,
        row: Row,
        feet: list[Foot],
        load: float,
        tolerances: Tolerances,
        step: float,
    ) -> list[bool]:
        """Plant the feet that have come to stand, and say which touch.

        A foot at rest above the known surface may be held in the air. It stands if it has come
        down or stepped to there, and the other feet cannot stop the body without it.
        """
        terrain, speeds = self._terrain, [min(foot.speeds) for foot in feet]
        rest = tolerances.rest
        if load > FIRM_LOAD:  # a runner's foot is never seen quite at rest
            rest = max(rest, min(1.001 * min(speeds), tolerances.speed))
        standing = {
            index: (foot.place, foot.height)
            for index, foot in enumerate(feet)
            if terrain.footholds[index].planted and speeds[index] < rest
        }
        if standing:
            terrain.settle(standing, step)

        clearances = [
            foot.height - terrain.height_under(index, foot.place) for index, foot in enumerate(feet)
        ]
        loads = self._foot_loads(state, row)
        touching = _overruled(feet_in_contact(clearances, speeds, load, tolerances), loads)
        for index in sorted(range(len(feet)), key=lambda index: feet[index].height):
            foot, foothold = feet[index], terrain.footholds[index]
            middle = sum(at[2] for at in foot.sole) / len(foot.sole)
            if foothold.planted:
                foothold.planted = touching[index]
                self._peaks[index] = middle
                if foothold.planted and not foothold.surveyed and max(foot.speeds) < rest:
                    self._survey(index, foot, tolerances)
                continue
            self._peaks[index] = max(self._peaks[index], middle)
            landed = self._peaks[index] - middle > tolerances.height / 2
            sensed = loads is not None and not math.isnan(loads[index])
            if speeds[index] < rest and not touching[index] and not sensed:
                others = [each for each, touches in zip(feet, touching, strict=True) if touches]
                stepped = abs(foot.place - foothold.place) > 2 * tolerances.reach
                touching[index] = (
                    (landed or (stepped if others else max(speeds) > tolerances.speed))
                    and not load < STANCE_LOAD
                    and not self._fixed
                    and not self._can_stop(state, row, others, tolerances)
                )
            if touching[index] and (sensed or speeds[index] < rest):
                terrain.plant(index, foot.place, foot.height)
        return touching

    def _survey(self, index: int, foot: Foot, tolerances: Tolerances) -> None:
        if not self._fixed:
            self._terrain.survey(index, foot.sole, tolerances)

    def _ground_under(
        self, state: CentroidalState, row: Row, feet: list[Foot], zs: list[float], down: list[int]
    ) -> float:
        """z [m] between the touching feet's surfaces `zs`, nearer to that which is near the ZMP."""
        if not down:
            return min(self._ground, *zs)
        if len({zs[index] for index in down}) == 1:
            return zs[down[0]]
        zmp = complex(*self._zmp(state, row).tolist())
        weights = [1.0 / (abs(feet[index].place - zmp) ** 2 + 1e-4) for index in down]
        return sum(w * zs[index] for w, index in zip(weights, down, strict=True)) / sum(weights)

    def _can_stop(
        self, state: CentroidalState, row: Row, feet: list[Foot], tolerances: Tolerances
    ) -> bool:
        """Whether the capture point is at those feet."""
        com, velocity = state.com[row], np.nan_to_num(state.com_velocity[row])
        velocity[:2] -= self._belt.real, self._belt.imag
        height = max(com.item(2) - self._ground, 0.0)
        xcom = capture_point(com, velocity, height, self._settings.gravity)
        return margin(_outline(feet), xcom.tolist()) > -tolerances.reach - tolerances.level

    def _zmp(self, state: CentroidalState, row: Row) -> Array:
        """(2,) [m], or the CoM's projection while the wrench is unknown."""
        com, force = state.com[row], state.force[row]
        if math.isnan(force.item(0) + state.torque[row].item(0)):
            return np.asarray(com[:2])
        load = max(force.item(2), FIRM_LOAD * state.weight)
        pivot = moment_pivot(com, force, com.item(2) - self._ground, load)
        return zero_moment_point(pivot, state.torque[row], load)

    def _borne_by(self, state: CentroidalState, row: Row, feet: list[Foot]) -> str:
        """What else bears the body now."""
        return self._elsewhere

    def _review(
        self,
        state: CentroidalState,
        row: Row,
        feet: list[Foot],
        down: list[int],
        load: float,
        surfaces: list[float],
        tolerances: Tolerances,
    ) -> None:
        """Look for other support and for a belt, and have the floor checked."""
        sign = ""
        if self._lies(state, row, min(*surfaces, *(foot.height for foot in feet))):
            sign = LYING
        elif load > FIRM_LOAD and not down:
            sign = CARRIED
        elif load > FIRM_LOAD:
            outline = _outline([feet[index] for index in down])
            points = self._zmp(state, row).tolist(), state.com[row].tolist()[:2]
            sign = LEANING if all(margin(outline, at) < -_OUTSIDE for at in points) else ""
        if not (sign and self._sign):
            self._sign_ns = self._learnt_ns
        lasted = sign == LYING or self._learnt_ns - self._sign_ns > _LASTING * NS_PER_S
        self._sign, self._elsewhere = sign, sign if lasted else ""

        declared = self._belt = complex(*self._settings.ground_velocity)
        if len(self._slides) > _BELT_SAMPLES // 8:
            seen = complex(*(median_low([at[axis] for at in self._slides]) for axis in (3, 4)))
            self._belt = seen if abs(seen - declared) > _BELT_SPEED else declared
        if not math.isnan(state.com_velocity[row].item(0)):
            gap = min(foot.height - under for foot, under in zip(feet, surfaces, strict=True))
            self._checks.belt(self._learnt_ns, self._belt)
            self._checks.drift(self._terrain.drift, tolerances.reach + tolerances.level)
            self._checks.height(
                self._learnt_ns, gap, self._ground, bool(down), self._elsewhere == CARRIED
            )


def _speeds(sole: Sequence[Corner], belt: PerInstant) -> list[PerInstant]:
    """[m/s] of a sole's points over the ground."""
    return [(abs(vx + 1j * vy - belt) ** 2 + vz * vz) ** 0.5 for _, _, _, vx, vy, vz in sole]


def _overruled(touching: list[PerInstant], loads: list[PerInstant] | None) -> list[PerInstant]:
    """A foot's measured load overrules its kinematics."""
    if loads is None:
        return touching
    return [
        where(load != load, touches, load > where(touches, SENSED_LOAD, _SURE_LOAD / len(loads)))
        for touches, load in zip(touching, loads, strict=True)
    ]


def _outline(feet: Sequence[Foot]) -> list[tuple[float, float]]:
    return convex_hull([(at[0], at[1]) for foot in feet for at in foot.sole])


def _series(instants: list[Footing]) -> Footing:
    changes = [True] + [now is not last for last, now in pairwise(instants)]
    rows = np.cumsum(changes) - 1
    learnt = [footing for footing, changed in zip(instants, changes, strict=True) if changed]
    *numbers, elsewhere = zip(*learnt, strict=True)
    ground, surfaces, planes, slope, belt, tolerances, depths = (
        np.array(n)[rows].T for n in numbers
    )
    reasons = np.array(elsewhere, dtype=object)[rows]
    return Footing(ground, surfaces, planes, slope, belt, Tolerances(*tolerances), depths, reasons)
