"""The surface, as learnt from where the feet stand. Level vectors are complex: x + 1j y."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from centroidal_ros.contacts.touch import Corner, Tolerances, point_speeds

_SETTLING = 0.15  # [s] in which a foothold follows its foot
_FASTEST_DRIFT = 0.03  # [m/s] upwards; feet that rise faster are being lifted
_BRAKING = 0.06  # [s] of its descent that a foot still has to go, before it touches
_STEEPEST_RAMP = 0.36  # rise over run, 20°; footholds in a steeper line are stairs
_WIDEST_GAP = 0.75  # share of a ramp's rise without a foothold; with more, it is two levels
_RIDGE = 1e-4 * np.eye(2)  # [m²]: where the footholds do not show the slope, it is level
_HEIGHT = itemgetter(2)  # of a corner


class Foot:
    """One foot at one instant, over a surface of some slope and velocity [m/s]."""

    def __init__(self, sole: Sequence[Corner], slope: complex, belt: complex) -> None:
        over_slope = (lambda at: at[2] - rise(slope, complex(at[0], at[1]))) if slope else _HEIGHT
        x, y, z, _, _, _ = min(sole, key=over_slope)
        self.sole = sole
        self.place, self.height = complex(x, y), z  # [m] of its lowest point
        self.speeds = point_speeds(sole, belt)
        self.speed = min(self.speeds)


@dataclass
class Foothold:
    """Where one foot stands, or last stood."""

    place: complex  # [m]
    height: float  # [m]
    planted: bool = False  # the foot is still on it
    surveyed: bool = False  # the sole has been seen flat on it
    moved: float = 0.0  # [m] by which the height has changed under the planted foot
    peak: float = math.inf  # [m], z of the foot's middle at its highest since it left
    raised: float = 0.0  # [m] over the known surface, if the body came down here from the air

    @property
    def drift(self) -> float:
        """[m]. Sinking back to the known surface is none: the body was still being lowered."""
        return self.moved + min(max(-self.moved, 0.0), self.raised)


class Terrain:
    """Each foot's last foothold, and the ramp that the latest ones lie on, if they do."""

    def __init__(self, places: Sequence[complex], height: float, ceiling: float) -> None:
        """Starts level at `height` [m]. No foothold gets higher than `ceiling` [m]."""
        self.footholds = [Foothold(place, height) for place in places]
        self.slope = 0j  # rise over run, pointing uphill
        self._ceiling = ceiling
        self._soles: deque[list[Corner]] = deque(maxlen=len(places) + 4)
        self._untrodden = True

    @property
    def drift(self) -> float:
        """[m] by which all the planted feet have risen since they came to stand."""
        return min((each.drift for each in self.footholds if each.planted), key=abs, default=0.0)

    @property
    def relief(self) -> float:
        """[m] from the lowest foothold to the highest."""
        heights = [foothold.height for foothold in self.footholds]
        return max(heights) - min(heights)

    def height_under(self, index: int, place: complex) -> float:
        """[m], from a foot's own foothold while it is planted, and else from the nearest."""
        known = self.footholds[index]
        if not known.planted:
            known = min(self.footholds, key=lambda foothold: abs(foothold.place - place))
        return known.height + rise(self.slope, place - known.place) if self.slope else known.height

    def clearance(self, index: int, foot: Foot) -> float:
        """[m] of a foot over the surface."""
        return foot.height - self.height_under(index, foot.place)

    def surface_under(self, index: int, foot: Foot, tolerances: Tolerances) -> tuple[float, float]:
        """z [m] of the surface, and z at x = y = 0 of the plane on which the foot would touch."""
        surface = plane = self.height_under(index, foot.place)
        if foot.height < surface and not self.footholds[index].planted:
            # The surface is lower than was thought, and lower still if the foot still descends.
            descent = -_BRAKING * min(max(at[5] for at in foot.sole), 0.0)
            plane = foot.height - min(descent, surface - foot.height, 1.5 * tolerances.height)
            surface = surface if foot.height > surface - tolerances.level else foot.height
        return surface, plane - rise(self.slope, foot.place)

    def settle(self, feet: Sequence[Foot], rest: float, step: float, borne: bool) -> None:
        """Follow, for `step` [s], the planted feet that are slower than `rest` [m/s].

        A foothold sinks with its foot. It rises only if all do, and slowly, as with drift.
        Feet that all sink faster ride a lift, as do those that rise and are measured to be `borne`.
        """
        if all(foothold.planted for foothold in self.footholds):
            climbs = [at[5] for foot in feet for at in foot.sole]
            if max(climbs) < -rest / 2 or (borne and min(climbs) > _FASTEST_DRIFT):
                self.shift(min(map(self.clearance, range(len(feet)), feet), key=abs))
        standing = [
            (foothold, foot, self.clearance(index, foot))
            for index, (foothold, foot) in enumerate(zip(self.footholds, feet, strict=True))
            if foothold.planted and foot.speed < rest
        ]
        gain = min(step / _SETTLING, 1.0)
        least = min((error for _, _, error in standing), key=abs, default=0.0)
        self.shift(common := min(gain * least, _FASTEST_DRIFT * step))
        for foothold, foot, error in standing:
            sinking = gain * min(error - common, 0.0)
            foothold.height += sinking + rise(self.slope, foot.place - foothold.place)
            foothold.place, foothold.moved = foot.place, foothold.moved + sinking

    def shift(self, change: float) -> None:
        """Move all footholds up [m]."""
        for foothold in self.footholds:
            foothold.height = min(foothold.height + change, self._ceiling)
            foothold.moved += change

    def lower_to(self, height: float) -> None:
        """Put the footholds no higher than this z [m]."""
        for foothold in self.footholds:
            foothold.height = min(foothold.height, height)

    def step_on(
        self,
        feet: Sequence[Foot],
        touching: list[bool],
        rest: float,
        tolerances: Tolerances,
        is_needed: Callable[[int], bool],
    ) -> None:
        """Plant the feet that have come to stand, and add those on a new surface to `touching`.

        A foot at rest above the known surface may be held in the air. It stands if it has come
        down or stepped to there, and the body needs it.
        """
        for index in sorted(range(len(feet)), key=lambda index: feet[index].height):
            foot, foothold = feet[index], self.footholds[index]
            middle = sum(map(_HEIGHT, foot.sole)) / len(foot.sole)
            foothold.peak = middle if foothold.planted else max(foothold.peak, middle)
            foothold.planted &= touching[index]
            if foothold.planted or foot.speed >= rest:
                continue
            from_the_air = not any(touching)
            if not touching[index]:
                if from_the_air:  # a body that is being lifted moves all its feet alike
                    stepped = any(each.speed > tolerances.speed for each in feet)
                else:
                    stepped = abs(foot.place - foothold.place) > 2 * tolerances.reach
                landed = foothold.peak - middle > tolerances.height / 2
                beside = any(  # a foot that stands on the same surface
                    other.planted and abs(other.height - foot.height) < tolerances.height / 2
                    for other in self.footholds
                )
                touching[index] = (landed or stepped) and (beside or is_needed(index))
            if touching[index]:
                self._plant(index, foot, middle, from_the_air)

    def survey(self, sole: Sequence[Corner], tolerances: Tolerances) -> None:
        """Take a sole that lies at rest, and fit a plane through as many of the latest as fit."""
        self._soles.appendleft(list({tuple(corner[:3]) for corner in sole}))
        self.slope, soles = 0j, list(self._soles)
        while len(points := np.array([point for each in soles for point in each])) > 3:
            points -= points.mean(axis=0)
            places, heights = points[:, :2], points[:, 2]
            if np.ptp(heights) < tolerances.level:
                return
            gradient = np.linalg.solve(places.T @ places + _RIDGE, places.T @ heights)
            plane = places @ gradient
            gap = np.diff(np.sort(plane)).max() / max(np.ptp(plane), tolerances.level)
            stepped = gap > _WIDEST_GAP and len(soles) > len(self.footholds)
            if np.abs(heights - plane).max() < tolerances.height / 2 and not stepped:
                if np.ptp(plane) > tolerances.level and math.hypot(*gradient) < _STEEPEST_RAMP:
                    self.slope = complex(*gradient)
                return
            soles.pop()

    def _plant(self, index: int, foot: Foot, middle: float, from_the_air: bool) -> None:
        height = min(foot.height, self._ceiling)
        if self._untrodden:  # the first foothold tells more than the floor that was expected
            self._untrodden = False
            for foothold in self.footholds:
                foothold.height = height
        raised = max(height - self.height_under(index, foot.place), 0.0) if from_the_air else 0.0
        self.footholds[index] = Foothold(
            foot.place, height, planted=True, peak=middle, raised=raised
        )


def rise(slope: complex, run: complex) -> float:
    """[m] by which a plane of that slope rises along a level vector [m]."""
    return slope.real * run.real + slope.imag * run.imag
