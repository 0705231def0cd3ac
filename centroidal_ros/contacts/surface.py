"""The ground under one body, and which feet stand on it. Level vectors are complex: x + 1j y."""

import math
from collections.abc import Callable, Sequence
from itertools import compress

from centroidal_ros.contacts.belt import Belt
from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.terrain import Foot, Terrain
from centroidal_ros.contacts.touch import (
    FIRM_LOAD,
    STANCE_LOAD,
    Corner,
    Tolerances,
    feet_in_contact,
    overruled,
)
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.settings import Settings

# Of a sole that lies at rest on a slope, the points that show the surface.
FlatSole = Callable[[Sequence[Corner], complex], Sequence[Corner]]


class Surface:
    """Learnt look by look, during one unbroken run."""

    def __init__(self, settings: Settings, soles: list[list[Corner]], level: float) -> None:
        """Starts as the floor. A floor that was set may be up to `level` [m] higher."""
        self._floor, self._fixed = settings.floor, settings.has_level_floor
        ceiling = self._floor + level if self._fixed else math.inf
        self.terrain = Terrain([complex(*sole[0][:2]) for sole in soles], self._floor, ceiling)
        self.belt = Belt(complex(*settings.ground_velocity))
        # As of the last look:
        self.feet: list[Foot] = []
        self.standing: list[Foot] = []
        self.ground = self._floor  # [m], z under the loaded feet
        self.heights: list[float] = []  # [m], z under each foot
        self.planes: list[float] = []  # as in `Footing`
        self._on_floor = [True] * len(soles)
        self._stamp_ns: int | None = None
        self._com_height = math.nan  # [m]

    def learn(
        self,
        stamp_ns: int,
        soles: list[list[Corner]],
        body: Statics,
        loads: list[float] | None,
        tolerances: Tolerances,
        flat_sole: FlatSole,
        alone: bool,
    ) -> None:
        """Take one look. `loads` are the feet's measured shares of body weight, or NaN.

        Only feet that bear the body `alone` show a belt, or a surface where none was known.
        """
        step = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / NS_PER_S
        leap = body.com[2] - self._com_height - body.climb * step
        self._stamp_ns, self._com_height = stamp_ns, body.com[2]
        if abs(leap) > tolerances.reach + tolerances.speed * step:  # the frame was relocalised
            self.terrain.shift(leap)
        slope, belt = self.terrain.slope, self.belt.velocity
        self.feet = [Foot(sole, slope, belt) for sole in soles]
        if alone and not body.held and not body.load < FIRM_LOAD:  # or unknown
            self.belt.watch(stamp_ns, self.feet, body.speed, tolerances)
        if self.belt.velocity != belt:
            self.feet = [Foot(sole, slope, self.belt.velocity) for sole in soles]
        rest = tolerances.rest
        if body.load > FIRM_LOAD:  # a runner's foot is never seen quite at rest
            rest = max(rest, min(1.001 * min(foot.speed for foot in self.feet), tolerances.speed))
        self.terrain.settle(self.feet, rest, step, sum(loads or ()) > FIRM_LOAD)
        touching = self._step_on(body, loads, tolerances, rest, alone)
        self._survey(flat_sole, tolerances, rest)
        self.standing = list(compress(self.feet, touching))
        self._find_heights(tolerances)
        if self.standing:
            self.ground = body.ground_between(self.standing, list(compress(self.heights, touching)))
        else:
            self.ground = min(self.ground, *self.heights)

    def stay_under(self, height: float, radius: float) -> None:
        """No surface is above a knee or a trunk, which is a ball of that radius at that z [m]."""
        if not self._fixed and height - radius / 2 < min(self.heights):
            self.terrain.lower_to(height - radius)
            self.heights = [min(each, height - radius) for each in self.heights]
            self.ground = min(self.ground, height - radius)

    def is_level(self, tolerance: float) -> bool:
        """Whether the footholds, and the surfaces under the feet, agree that closely [m]."""
        return max(self.terrain.relief, max(self.heights) - min(self.heights)) < tolerance

    def _step_on(
        self, body: Statics, loads: list[float] | None, tolerances: Tolerances, rest: float,
        alone: bool,
    ) -> list[bool]:  # fmt: skip
        """Which feet touch. Those slower than `rest` [m/s] get a foothold."""
        terrain, feet, speeds = self.terrain, self.feet, [foot.speed for foot in self.feet]
        clearances = [terrain.clearance(index, foot) for index, foot in enumerate(feet)]
        load = math.nan if body.held else body.load
        touching = overruled(feet_in_contact(clearances, speeds, load, tolerances), loads)

        def is_needed(index: int) -> bool:
            measured = loads and not math.isnan(loads[index])
            if self._fixed or body.load < STANCE_LOAD or measured or not alone:
                return False
            others = list(compress(feet, touching))
            return not body.can_stop_on(others, tolerances.reach + tolerances.level)

        terrain.step_on(feet, touching, rest, tolerances, is_needed)
        return touching

    def _survey(self, flat_sole: FlatSole, tolerances: Tolerances, rest: float) -> None:
        """Fit the slope anew when a sole first lies at rest on its foothold."""
        for foot, foothold in zip(self.feet, self.terrain.footholds, strict=True):
            if foothold.planted and not foothold.surveyed and max(foot.speeds) < rest:
                foothold.surveyed = True
                points = flat_sole(foot.sole, self.terrain.slope)
                if not self._fixed:
                    self.terrain.survey(points, tolerances)

    def _find_heights(self, tolerances: Tolerances) -> None:
        """A surface near the floor counts as the floor, with some hysteresis."""
        self.heights, self.planes = [], []
        for index, foot in enumerate(self.feet):
            height, plane = self.terrain.surface_under(index, foot, tolerances)
            near = tolerances.level * (1.2 if self._on_floor[index] else 0.8)
            self._on_floor[index] = self._fixed or abs(height - self._floor) < near
            self.heights.append(self._floor if self._on_floor[index] else height)
            self.planes.append(plane)
