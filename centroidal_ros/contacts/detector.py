"""The last stage of both pipelines: the surface, the contacts, and what else bears the body.

The surface is learnt in looks, 8 to 50 a second. Which feet touch follows from it at each
instant, on first use. Level vectors are complex: x + 1j y.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.floor_checks import FloorChecks
from centroidal_ros.contacts.sites import CARRIED, SiteFilter
from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.surface import Surface
from centroidal_ros.contacts.touch import (
    Corner,
    Tolerances,
    feet_in_contact,
    overruled,
    point_speeds,
)
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.core.support import HAND, UP, Contact, Patches, Site
from centroidal_ros.settings import Settings

_UNEVEN_STEP_NS, _LEVEL_STEP_NS = 19_000_000, 79_000_000  # between two looks at the surface
_REVIEW_NS = 190_000_000  # between two checks of the floor
_LONGEST_STEP_NS = 2_500_000_000  # after a longer gap, the body may be anywhere


class Footing(NamedTuple):
    """What is known of the surface."""

    ground: Ground
    surfaces: Sequence[float]  # [m], z under each foot
    planes: Sequence[float]  # [m], z at x = y = 0 of the plane on which each sole would rest
    slope: complex
    belt: complex  # [m/s]
    tolerances: Tolerances
    depths: Sequence[float]  # [m] of a person's sole under the heel and toe keypoints
    elsewhere: str  # as in `Support`
    patches: Patches
    held: bool  # as in `Statics`

    @property
    def normal(self) -> Array:
        """(3,), of length one, out of the surface."""
        z = (1.0 + abs(self.slope) ** 2) ** -0.5
        return np.array((-self.slope.real * z, -self.slope.imag * z, z)) if self.slope else UP


class ContactDetector(ABC):
    """A kind of body says where its soles and sites are. States come in the order of time."""

    _stance_step_ns = _LEVEL_STEP_NS  # between two looks while all feet stand on level ground
    _site_step_ns = 0  # the same for the other sites, while the feet are enough
    _sites: Sequence[Site]
    _level_axes = True  # in tilted ones, a body seems to lean on something

    def __init__(self, settings: Settings, checks: FloorChecks) -> None:
        self._settings, self._checks = settings, checks
        self._depths = 0.0, 0.0  # as in `Footing`
        self._look_ns, self._step_ns = -math.inf, 0  # the last look, and the time to the next
        self._review_ns = -math.inf  # the next

    @abstractmethod
    def _soles(self, state: CentroidalState, depths: Sequence[float]) -> list[list[Corner]]:
        """Each foot's points."""

    @abstractmethod
    def _tolerances(self, state: CentroidalState) -> Tolerances:
        """For this input, as it is now."""

    @abstractmethod
    def _places(self, state: CentroidalState) -> list[Corner]:
        """The point of each of `_sites`."""

    def _felt(self, state: CentroidalState, places: list[Corner]) -> tuple[list[float], float]:
        """The `loads` and the `lift` of `SiteFilter.look`."""
        return [math.nan] * len(places), math.nan

    def _foot_loads(self, state: CentroidalState) -> list[float] | None:
        """Each foot's measured share of body weight; NaN where it is not measured."""
        return None

    def _flat_sole(self, sole: Sequence[Corner], slope: complex) -> Sequence[Corner]:
        """Of a sole that lies at rest on a new foothold, the points that show the surface."""
        return sole

    def _is_due(self, stamp_ns: int) -> bool:
        """Whether the surface needs another look."""
        return not 0 <= stamp_ns - self._look_ns < self._step_ns

    def _place(self, state: CentroidalState) -> Footing:
        """Learn from a state, and set its ground."""
        if self._is_due(state.stamp_ns):
            self._footing = self._look(state, state.stamp_ns)
        state.ground = self._footing.ground
        return self._footing

    def _touches(
        self, soles: Sequence[Sequence[Corner]], footing: Footing, load: float,
        foot_loads: list[float] | None = None,
    ) -> tuple[list[bool], list[list[float]]]:  # fmt: skip
        """Whether each foot touches, and the heights [m] of its points over the surface.

        The loads are shares of the weight: that on the body, and those measured under the feet.
        """
        along_x, along_y = footing.slope.real, footing.slope.imag
        heights = [
            [at[2] - plane - along_x * at[0] - along_y * at[1] for at in sole]
            for sole, plane in zip(soles, footing.planes, strict=True)
        ]
        # A foot that rolls over its heel or toe has one edge at rest.
        speeds = [min(point_speeds(sole, footing.belt)) for sole in soles]
        if footing.held:
            load = math.nan  # it is no sign that a foot touches
        touching = feet_in_contact(map(min, heights), speeds, load, footing.tolerances)
        return overruled(touching, foot_loads), heights

    def _contact(
        self, name: str, foot: int, points: Array, active: np.ndarray, footing: Footing
    ) -> Contact:
        normal, friction = footing.normal, self._settings.friction
        return Contact(name, points, normal, friction, active, footing.surfaces[foot])

    def _look(self, state: CentroidalState, stamp_ns: int) -> Footing:
        soles, tolerances = self._soles(state, self._depths), self._tolerances(state)
        if not 0 <= stamp_ns - self._look_ns < _LONGEST_STEP_NS:
            self._surface = Surface(self._settings, soles, tolerances.level)
            self._others = SiteFilter(self._sites)
            self._review_ns = self._sites_ns = stamp_ns
        surface, others = self._surface, self._others
        body = Statics(state, surface.ground, surface.belt.velocity)
        loads, patches = self._foot_loads(state), others.patches
        alone = not (patches.any and patches.bearing.any())
        body.held = others.holding
        surface.learn(stamp_ns, soles, body, loads, tolerances, self._flat_sole, alone)
        if stamp_ns >= self._sites_ns or others.alert:
            self._sites_ns, places = stamp_ns + self._site_step_ns, self._places(state)
            for site, place in zip(self._sites, places, strict=True):
                if site.kind != HAND and place[2] < surface.ground + site.radius:
                    surface.stay_under(place[2], site.radius)
            felt, body.plumb = self._felt(state, places), self._level_axes
            others.look(stamp_ns, places, *felt, surface, body, tolerances)
        calm = surface.standing and not others.holding and surface.is_level(tolerances.level)
        level_ns = self._stance_step_ns if len(surface.standing) == len(soles) else _LEVEL_STEP_NS
        self._look_ns, self._step_ns = stamp_ns, level_ns if calm else _UNEVEN_STEP_NS
        if stamp_ns >= self._review_ns:
            self._review_ns = stamp_ns + _REVIEW_NS
            self._review(state, stamp_ns, body)
        if others.holding and others.patches.any:  # beside a grip, only a foot at rest bears
            tolerances = tolerances._replace(speed=tolerances.rest)
        belt = surface.belt
        ground = Ground(
            state.ground.gravity, surface.ground, (belt.treadmill.real, belt.treadmill.imag)
        )
        return Footing(
            ground, surface.heights, surface.planes, surface.terrain.slope,
            belt.velocity, tolerances, self._depths, others.reason, others.patches, others.holding,
        )  # fmt: skip

    def _review(self, state: CentroidalState, stamp_ns: int, body: Statics) -> None:
        """Have the floor checked."""
        surface, checks = self._surface, self._checks
        soles = [foot.height for foot in surface.feet]
        if body.moves:
            tolerances, gap = self._tolerances(state), min(map(sub, soles, surface.heights))
            checks.belt(stamp_ns, surface.belt.treadmill)
            checks.drift(surface.terrain.drift, tolerances.reach + tolerances.level)
            carried = self._others.reason == CARRIED
            checks.height(stamp_ns, gap, surface.ground, bool(surface.standing), carried)
