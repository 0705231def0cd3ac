"""The ground under one body, as learnt from where its feet stand: one patch for each foot."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from centroidal_ros.contacts.belt import Belt
from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.touch import (
    FIRM_LOAD,
    STANCE_LOAD,
    Corner,
    Corners,
    Patch,
    Tolerances,
    feet_in_contact,
    overruled,
)
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.settings import Settings

_SETTLING = 0.15  # [s], the time constant with which a foothold follows its foot
_FASTEST_DRIFT = 0.03  # [m/s] upwards; feet that rise faster are being lifted
_LOOK_AHEAD = 0.06  # [s] for which a descending foot is taken to go on before it lands
_STEEPEST_RAMP = 0.36  # rise over run, 20°; footholds in a steeper line are stairs
_WIDEST_GAP = 0.75  # share of a ramp's rise without a foothold; with more, it is two levels
_RIDGE = 1e-4 * np.eye(2)  # [m²]: where the footholds do not show the slope, it is level

# Of a sole that lies at rest on a patch, the points that show the surface.
OnGround = Callable[[Corners, Patch], Corners]


class FootState:
    """One sole at one instant, over ground of some slope and velocity."""

    def __init__(self, sole: Corners, ground: Patch) -> None:
        self.sole = sole
        clearances = ground.clearances(sole)
        self.lowest = sole[clearances.index(min(clearances))]
        self.height = self.lowest[2]  # [m]
        self.slips = ground.slips(sole)
        self.speed = min(self.slips)  # [m/s]


@dataclass
class Foothold:
    """Where one foot stands, or last stood."""

    place: Sequence[float]  # x, y [m]
    height: float  # [m]
    planted: bool = False  # the foot is still on it
    surveyed: bool = False  # the sole has been seen flat on it
    moved: float = 0.0  # [m] by which the height has changed under the planted foot
    peak: float = math.inf  # [m], z of the foot's middle at its highest since it left
    raised: float = 0.0  # [m] over the known surface, if the body came down here from the air

    @property
    def drift(self) -> float:
        """[m]. Downward motion after a landing counts only below the surface known before it."""
        return self.moved + min(max(-self.moved, 0.0), self.raised)


class Surface:
    """Each foot's last foothold, and the slope and velocity that they share."""

    def __init__(
        self, settings: Settings, soles: Sequence[Corners], level: float, on_ground: OnGround
    ) -> None:
        """Starts as the floor. A floor that was set may be up to `level` [m] higher."""
        self._on_ground = on_ground
        self._floor, self._fixed = settings.floor, settings.has_level_floor
        self._ceiling = self._floor + level if self._fixed else math.inf  # [m], of any foothold
        self._footholds = [Foothold(sole[0][:2], self._floor) for sole in soles]
        self._surveyed: deque[list[Corner]] = deque(maxlen=len(soles) + 4)
        self._on_floor, self._untrodden = [True] * len(soles), True
        self._stamp_ns: int | None = None
        self._com_height = math.nan  # [m]
        self._rest = 0.0  # [m/s] under which a foot is at rest
        self._climb = 0.0  # [m/s] of an elevator
        self.slope = 0.0, 0.0
        self.belt = Belt(settings.ground_velocity)
        # As of the last update:
        self.feet: list[FootState] = []
        self.standing: list[FootState] = []
        self.patches: list[Patch] = []  # on which each foot would touch
        self.heights: list[float] = []  # [m], z of the surface under each foot, as published
        self.ground = self._floor  # [m], z under the loaded feet

    @property
    def drift(self) -> float:
        """[m] by which all the planted feet have risen since they came to stand."""
        return min((each.drift for each in self._footholds if each.planted), key=abs, default=0.0)

    def is_level(self, tolerance: float) -> bool:
        """Whether the footholds, and the surfaces under the feet, agree that closely [m]."""
        known = [foothold.height for foothold in self._footholds]
        relief = max(max(known) - min(known), max(self.heights) - min(self.heights))
        return relief < tolerance and not self._climb

    def update(
        self,
        stamp_ns: int,
        soles: Sequence[Corners],
        body: Statics,
        loads: list[float] | None,
        tolerances: Tolerances,
        *,
        holds_on: bool,
        alone: bool,
    ) -> None:
        """Take the soles, and their measured loads.

        The load of a body that `holds_on` by a hand is no sign that a foot touches. Only
        feet that bear it `alone` show a belt, or a surface where none was known.
        """
        step = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / NS_PER_S
        leap = body.com[2] - self._com_height - body.climb * step
        self._stamp_ns, self._com_height = stamp_ns, body.com[2]
        if abs(leap) > tolerances.reach + tolerances.speed * step:  # the frame was relocalised
            self._shift(leap)
        if alone and not holds_on and not body.load < FIRM_LOAD:
            self.belt.update(stamp_ns, soles, body.speed, tolerances)
        self._follow_elevator(soles, tolerances.rest, sum(loads or ()) > FIRM_LOAD)
        ground = self._patch((0.0, 0.0), 0.0)
        self.feet = feet = [FootState(sole, ground) for sole in soles]
        self._rest, speeds = tolerances.rest, [foot.speed for foot in feet]
        if body.load > FIRM_LOAD:  # a runner's foot is never seen quite at rest
            self._rest = max(self._rest, min(1.001 * min(speeds), tolerances.speed))
        self._settle(step)
        clearances = [self._clearance(index, foot.lowest) for index, foot in enumerate(feet)]
        load = math.nan if holds_on else body.load
        touching = overruled(feet_in_contact(clearances, speeds, load, tolerances), loads)
        explores = alone and not (self._fixed or body.load < STANCE_LOAD)
        for index in sorted(range(len(feet)), key=lambda index: feet[index].height):
            unmeasured = not loads or math.isnan(loads[index])
            self._step_on(index, touching, body if explores and unmeasured else None, tolerances)
        self.standing = list(compress(feet, touching))
        self._survey(tolerances)
        self._place_patches(body, tolerances)

    def stay_under(self, height: float, radius: float) -> None:
        """No surface is above a knee or a trunk, which is a ball of that radius at that z [m]."""
        if not self._fixed and height - radius / 2 < min(self.heights):
            for foothold in self._footholds:
                foothold.height = min(foothold.height, height - radius)
            self.heights = [min(each, height - radius) for each in self.heights]
            self.ground = min(self.ground, height - radius)

    def _patch(self, place: Sequence[float], height: float) -> Patch:
        return Patch((place[0], place[1], height), self.slope, (*self.belt.velocity, self._climb))

    def _clearance(self, index: int, at: Corner) -> float:
        """[m] over a foot's own foothold while it is planted, and else over the nearest."""
        known = self._footholds[index]
        if not known.planted:
            known = min(self._footholds, key=lambda each: math.dist(each.place, at[:2]))
        return at[2] - self._patch(known.place, known.height).height_under(at)

    def _shift(self, change: float) -> None:
        """Move all footholds up [m]."""
        for foothold in self._footholds:
            foothold.height = min(foothold.height + change, self._ceiling)
            foothold.moved += change

    def _follow_elevator(self, soles: Sequence[Corners], rest: float, borne: bool) -> None:
        """Move the footholds with the feet, once all sink together, until the lowest stops.

        Feet that rise might be hoisted, so they count only while measured to be `borne`.
        """
        gaps = {
            index: min(self._clearance(index, at) for at in sole)
            for index, sole in enumerate(soles)
            if self._footholds[index].planted
        }
        if self._climb:
            riders = sorted(gaps, key=gaps.__getitem__)[:1]
        else:
            riders = list(gaps) if len(gaps) == len(soles) else []
        climbs, self._climb = [at[5] for index in riders for at in soles[index]], 0.0
        if climbs and (max(climbs) < -rest / 2 or (borne and min(climbs) > _FASTEST_DRIFT)):
            self._shift(min((gaps[index] for index in riders), key=abs))
            self._climb = 0.0 if self._fixed else min(climbs, key=abs)

    def _settle(self, step: float) -> None:
        """A foothold sinks with a foot that rests on it. It rises only if all do, and slowly."""
        standing = [
            (foothold, foot, self._clearance(index, foot.lowest))
            for index, (foothold, foot) in enumerate(zip(self._footholds, self.feet, strict=True))
            if foothold.planted and foot.speed < self._rest
        ]
        gain = min(step / _SETTLING, 1.0)
        least = min((error for _, _, error in standing), key=abs, default=0.0)
        self._shift(common := min(gain * least, _FASTEST_DRIFT * step))
        for foothold, foot, error in standing:
            sinking = gain * min(error - common, 0.0)
            under = self._patch(foothold.place, foothold.height).height_under(foot.lowest)
            foothold.place, foothold.height = foot.lowest[:2], under + sinking
            foothold.moved += sinking

    def _step_on(
        self, index: int, touching: list[bool], body: Statics | None, tolerances: Tolerances
    ) -> None:
        """Plant a foot that has come to rest, and mark it as `touching` if that is a new surface.

        At rest above the known surface, it may be held in the air. It stands if it has come down
        or stepped to there, and either another foot stands as high or the `body` needs it.
        """
        foot, foothold = self.feet[index], self._footholds[index]
        middle = sum(at[2] for at in foot.sole) / len(foot.sole)
        foothold.peak = middle if foothold.planted else max(foothold.peak, middle)
        foothold.planted &= touching[index]
        if foothold.planted or foot.speed >= self._rest:
            return
        from_the_air = not any(touching)
        if not touching[index]:
            if from_the_air:  # a body that is being lifted moves all its feet alike
                stepped = any(each.speed > tolerances.speed for each in self.feet)
            else:
                stepped = math.dist(foot.lowest[:2], foothold.place) > 2 * tolerances.reach
            if not (stepped or foothold.peak - middle > tolerances.height / 2):
                return
            heights = [each.height for each in self._footholds if each.planted]
            shared = any(abs(z - foot.height) < tolerances.height / 2 for z in heights)
            others = [at for each in compress(self.feet, touching) for at in each.sole]
            slack = tolerances.reach + tolerances.level
            if not shared and (body is None or body.can_stop_on(others, slack)):
                return
            touching[index] = True
        height = min(foot.height, self._ceiling)
        if self._untrodden:  # the first foothold tells more than the floor that was expected
            self._untrodden = False
            for each in self._footholds:
                each.height = height
        raised = from_the_air * max(self._clearance(index, (*foot.lowest[:2], height)), 0.0)
        self._footholds[index] = Foothold(foot.lowest[:2], height, True, peak=middle, raised=raised)

    def _survey(self, tolerances: Tolerances) -> None:
        """Fit the slope anew when a sole first lies at rest on its foothold."""
        for foot, foothold in zip(self.feet, self._footholds, strict=True):
            if foothold.planted and not foothold.surveyed and max(foot.slips) < self._rest:
                foothold.surveyed = True
                points = self._on_ground(foot.sole, self._patch(foot.lowest, foot.height))
                self._surveyed.appendleft(list({tuple(at[:3]) for at in points}))
                if not self._fixed:
                    self.slope = _ramp(list(self._surveyed), len(self.feet), tolerances)

    def _place_patches(self, body: Statics, tolerances: Tolerances) -> None:
        """Set `patches`, `heights` and `ground`."""
        self.patches, self.heights = [], []
        for index, foot in enumerate(self.feet):
            height = plane = foot.height - self._clearance(index, foot.lowest)
            if foot.height < height and not self._footholds[index].planted:
                # The surface is lower than was thought, and lower still if the foot descends.
                descent = -_LOOK_AHEAD * min(max(at[5] for at in foot.sole), 0.0)
                plane = foot.height - min(descent, height - foot.height, 1.5 * tolerances.height)
                height = height if foot.height > height - tolerances.level else foot.height
            self.patches.append(self._patch(foot.lowest, plane))
            # A surface near the floor counts as the floor, with some hysteresis.
            near = tolerances.level * (1.2 if self._on_floor[index] else 0.8)
            self._on_floor[index] = self._fixed or abs(height - self._floor) < near
            self.heights.append(self._floor if self._on_floor[index] else height)
        under = [
            z for z, foot in zip(self.heights, self.feet, strict=True) if foot in self.standing
        ]
        if not under:
            self.ground = min(self.ground, *self.heights)
        elif min(under) == max(under):
            self.ground = under[0]
        else:  # nearer to the height of the foot at the ZMP
            zmp = body.zmp
            weights = [1 / (math.dist(foot.lowest[:2], zmp) ** 2 + 1e-4) for foot in self.standing]
            self.ground = float(np.average(under, weights=weights))


def _ramp(soles: list[list[Corner]], feet: int, tolerances: Tolerances) -> tuple[float, float]:
    """The slope of the plane through as many of the latest soles as fit one. Stairs have none."""
    while len(points := np.array([point for sole in soles for point in sole])) > 3:
        points -= points.mean(axis=0)
        places, heights = points[:, :2], points[:, 2]
        if np.ptp(heights) < tolerances.level:
            break
        slope = np.linalg.solve(places.T @ places + _RIDGE, places.T @ heights)
        plane = places @ slope
        gap = np.diff(np.sort(plane)).max() / max(np.ptp(plane), tolerances.level)
        stepped = gap > _WIDEST_GAP and len(soles) > feet
        if np.abs(heights - plane).max() < tolerances.height / 2 and not stepped:
            if np.ptp(plane) > tolerances.level and math.hypot(*slope) < _STEEPEST_RAMP:
                return slope.item(0), slope.item(1)
            break
        soles.pop()
    return 0.0, 0.0
