"""The last stage of both pipelines: the surface, the contacts, and what else bears the body.

The terrain is learnt at a limited rate of the stamps. Which feet touch follows from it at each
instant, on first use. Level vectors are complex: x + 1j y.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.contacts.belt import Belt
from centroidal_ros.contacts.contact import UP, Contact
from centroidal_ros.contacts.floor_checks import FloorChecks
from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.terrain import Foot, Terrain
from centroidal_ros.contacts.touch import (
    FIRM_LOAD,
    STANCE_LOAD,
    Corner,
    Tolerances,
    feet_in_contact,
    overruled,
    point_speeds,
)
from centroidal_ros.core.arrays import NS_PER_S, Array, PerInstant, components, smallest
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.settings import Settings

Row = Any  # of a series, or () for a state of one instant: `state.com[row]` is (3,) either way

LYING = "more of the body than its feet is on the ground"
LEANING = "the feet alone cannot bear the body where it is"
CARRIED = "the body is carried"

_UNEVEN_STEP_NS, _LEVEL_STEP_NS = 19_000_000, 79_000_000  # between two looks at the terrain
_REVIEW_NS = 190_000_000  # between two looks at what else may bear the body
_LONGEST_STEP_NS = 2_500_000_000  # after a longer gap, the body may be anywhere
_LASTING_NS = 300_000_000  # for which a sign of other support must hold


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


class ContactDetector(ABC):
    """A kind of body says where its soles are. States come in the order of their stamps."""

    def __init__(self, settings: Settings, checks: FloorChecks) -> None:
        self._settings, self._checks = settings, checks
        self._fixed = settings.has_level_floor
        self._depths = 0.0, 0.0
        self._learnt_ns, self._step_ns = -math.inf, 0
        self._footing: Footing

    @abstractmethod
    def follow(self, state: CentroidalState) -> None:
        """Give an instant or a series its ground and its support, by `_place` and `_touches`."""

    @abstractmethod
    def _soles(self, state: CentroidalState, row: Row, depths: PerInstant) -> list[list[Corner]]:
        """Each foot's points; for all of a series if `row` is `()`."""

    @abstractmethod
    def _tolerances(self, state: CentroidalState, row: Row) -> Tolerances:
        """For this input, as it is now."""

    @abstractmethod
    def _lies(self, state: CentroidalState, row: Row, surface: float) -> bool:
        """Whether a part that is no foot is low enough to rest on a surface at that z [m]."""

    def _foot_loads(self, state: CentroidalState, row: Row) -> list[PerInstant] | None:
        """Each foot's measured share of body weight; NaN where it is not measured."""
        return None

    def _place(self, state: CentroidalState) -> Footing:
        """Learn from a state, and set its ground."""
        if state.com.ndim == 1:
            footing = self._advance(state, (), state.stamp_ns)
        else:
            stamps = state.stamp_ns.tolist()
            footing = _series([self._advance(state, *each) for each in enumerate(stamps)])
        if footing.ground is not state.ground.height:
            state.ground = Ground(state.ground.gravity, footing.ground, state.ground.velocity)
        return footing

    def _touches(
        self, state: CentroidalState, soles: list[list[Corner]], footing: Footing
    ) -> tuple[list[PerInstant], list[list[PerInstant]]]:
        """Whether each foot touches, and the heights [m] of its points over the surface."""
        along_x, along_y = footing.slope.real, footing.slope.imag
        heights = [
            [at[2] - plane - along_x * at[0] - along_y * at[1] for at in sole]
            for sole, plane in zip(soles, footing.planes, strict=True)
        ]
        # A foot that rolls over its heel or toe has one edge at rest.
        speeds = [smallest(point_speeds(sole, footing.belt)) for sole in soles]
        load = components(state.force)[2] / state.weight
        clearances = [smallest(each) for each in heights]
        touching = feet_in_contact(clearances, speeds, load, footing.tolerances)
        return overruled(touching, self._foot_loads(state, ())), heights

    def _contact(
        self, name: str, foot: int, points: Array, active: np.ndarray, footing: Footing
    ) -> Contact:
        normal, slope = UP, footing.slope
        if points.ndim > 2 or slope:
            normal = (np.array((-slope.real, -slope.imag, 1.0 + 0 * slope.real))
                      / (1.0 + abs(slope) ** 2) ** 0.5).T  # fmt: skip
        friction = self._settings.friction
        return Contact(name, points, normal, friction, active, footing.surfaces[foot])

    def _survey(self, foot: Foot, tolerances: Tolerances) -> None:
        """Take a foot that lies at rest on a new foothold."""
        if not self._fixed:
            self._terrain.survey(foot.sole, tolerances)

    def _borne_by(self, state: CentroidalState, row: Row, feet: list[Foot], body: Statics) -> str:
        """What else bears the body now."""
        return self._elsewhere

    def _advance(self, state: CentroidalState, row: Row, stamp_ns: int) -> Footing:
        step_ns = stamp_ns - self._learnt_ns
        if not 0 <= step_ns < self._step_ns:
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
        self._belt = Belt(complex(*self._settings.ground_velocity))
        self._ground, self._on_floor = floor, [True] * len(soles)
        self._com_height = math.nan  # [m], one step ago
        self._review_ns = self._sign_ns = -math.inf
        self._sign = self._elsewhere = ""

    def _learn(
        self,
        state: CentroidalState,
        row: Row,
        soles: list[list[Corner]],
        tolerances: Tolerances,
        step: float,
    ) -> None:
        terrain, floor = self._terrain, self._settings.floor
        body = Statics(state, row, self._ground, self._belt.velocity)
        if not body.load < FIRM_LOAD:
            self._belt.watch(self._learnt_ns, soles, body.speed, tolerances)
        feet = [Foot(sole, terrain.slope, self._belt.velocity) for sole in soles]
        leap = body.com[2] - self._com_height - body.climb * step
        self._com_height = body.com[2]
        if abs(leap) > tolerances.reach + tolerances.speed * step:  # the frame was relocalised
            terrain.shift(leap)
        touching = self._step_on(feet, body, self._foot_loads(state, row), tolerances, step)

        surfaces, planes = [], []
        for index, foot in enumerate(feet):
            surface, plane = terrain.surface_under(index, foot, tolerances)
            near = tolerances.level * (1.2 if self._on_floor[index] else 0.8)
            self._on_floor[index] = self._fixed or abs(surface - floor) < near
            surfaces.append(floor if self._on_floor[index] else surface)
            planes.append(plane)
        down = list(compress(zip(feet, surfaces, strict=True), touching))
        self._ground = body.ground_between(down) if down else min(self._ground, *surfaces)
        if self._learnt_ns >= self._review_ns:
            lies = self._lies(state, row, min(*surfaces, *(foot.height for foot in feet)))
            self._review(feet, surfaces, [foot for foot, _ in down], body, lies, tolerances)
        self._footing = Footing(
            self._ground, surfaces, planes, terrain.slope, self._belt.velocity, tolerances,
            self._depths, self._borne_by(state, row, feet, body),
        )  # fmt: skip
        level = max(terrain.relief, max(surfaces) - min(surfaces)) < tolerances.level
        self._step_ns = _LEVEL_STEP_NS if level and down else _UNEVEN_STEP_NS

    def _step_on(
        self,
        feet: list[Foot],
        body: Statics,
        loads: list[float] | None,
        tolerances: Tolerances,
        step: float,
    ) -> list[bool]:
        """Let the terrain learn from the feet, and say which touch."""
        terrain, speeds, rest = self._terrain, [foot.speed for foot in feet], tolerances.rest
        if body.load > FIRM_LOAD:  # a runner's foot is never seen quite at rest
            rest = max(rest, min(1.001 * min(speeds), tolerances.speed))
        terrain.settle(feet, rest, step)
        clearances = [
            foot.height - terrain.height_under(index, foot.place) for index, foot in enumerate(feet)
        ]
        touching = overruled(feet_in_contact(clearances, speeds, body.load, tolerances), loads)

        def is_needed(index: int) -> bool:
            if self._fixed or body.load < STANCE_LOAD or (loads and not math.isnan(loads[index])):
                return False
            others = list(compress(feet, touching))
            return not body.can_stop_on(others, tolerances.reach + tolerances.level)

        terrain.step_on(feet, touching, rest, tolerances, is_needed)
        for foot, foothold in zip(feet, terrain.footholds, strict=True):
            if foothold.planted and not foothold.surveyed and max(foot.speeds) < rest:
                foothold.surveyed = True
                self._survey(foot, tolerances)
        return touching

    def _review(
        self,
        feet: list[Foot],
        surfaces: list[float],
        down: list[Foot],
        body: Statics,
        lies: bool,
        tolerances: Tolerances,
    ) -> None:
        """Look for other support and for a belt, and have the floor checked."""
        now_ns, checks = self._learnt_ns, self._checks
        self._review_ns = now_ns + _REVIEW_NS
        sign = LYING if lies else ""
        if body.load > FIRM_LOAD and not lies:
            sign = CARRIED if not down else LEANING if body.is_beyond(down) else ""
        if not (sign and self._sign):
            self._sign_ns = now_ns
        self._sign = sign
        self._elsewhere = sign if lies or now_ns - self._sign_ns > _LASTING_NS else ""
        if body.moves:
            gap = min(foot.height - under for foot, under in zip(feet, surfaces, strict=True))
            checks.belt(now_ns, self._belt.velocity)
            checks.drift(self._terrain.drift, tolerances.reach + tolerances.level)
            checks.height(now_ns, gap, self._ground, bool(down), self._elsewhere == CARRIED)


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
