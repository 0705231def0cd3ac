"""The surface, as learnt from where the feet stand. Level vectors are complex: x + 1j y."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.contacts.touch import Tolerances

Corner = Sequence[float]  # a point of a sole: x, y, z [m], then its velocity [m/s]

_SETTLING = 0.1  # [s] in which a foothold follows its foot
_FASTEST_DRIFT = 0.03  # [m/s] upwards; feet that rise faster are being lifted
_STEEPEST_RAMP = 0.36  # rise over run, 20°; footholds in a steeper line are stairs
_RIDGE = 1e-4 * np.eye(2)  # [m²]: where the footholds do not show the slope, it is level


@dataclass
class Foothold:
    """Where one foot stands, or last stood."""

    place: complex  # [m]
    height: float  # [m]
    planted: bool = False  # the foot is still on it
    moved: float = 0.0  # [m] by which the height has changed under the planted foot
    surveyed: bool = False  # the sole has been seen flat on it


class Terrain:
    """Each foot's last foothold, and the ramp that the latest ones lie on, if they do."""

    def __init__(self, places: Sequence[complex], height: float, ceiling: float) -> None:
        """Starts level at `height` [m]. No foothold gets higher than `ceiling` [m]."""
        self.footholds = [Foothold(place, height) for place in places]
        self.slope = 0j  # rise over run, pointing uphill
        self._ceiling = ceiling
        self._soles: deque[Sequence[Corner]] = deque(maxlen=len(places) + 4)
        self._untrodden = True

    def height_under(self, foot: int, place: complex) -> float:
        """[m], from the foot's own foothold while it is planted, and else from the nearest."""
        known = self.footholds[foot]
        if not known.planted:
            known = min(self.footholds, key=lambda foothold: abs(foothold.place - place))
        return known.height + rise(self.slope, place - known.place)

    def plant(self, foot: int, place: complex, height: float) -> None:
        """The foot has come to stand."""
        height = min(height, self._ceiling)
        if self._untrodden:  # the first foothold tells more than the floor that was expected
            self._untrodden = False
            for foothold in self.footholds:
                foothold.height = height
        self.footholds[foot] = Foothold(place, height, planted=True)

    def settle(self, standing: dict[int, tuple[complex, float]], step: float) -> None:
        """Follow the planted feet that are at rest, by place and height [m], for `step` [s].

        A foothold sinks with its foot. It rises only if all do, and slowly, as with drift.
        """
        errors = {foot: z - self.height_under(foot, at) for foot, (at, z) in standing.items()}
        gain = min(step / _SETTLING, 1.0)
        common = min(gain * min(errors.values(), key=abs), _FASTEST_DRIFT * step)
        self.shift(common)
        for foot, (place, _) in standing.items():
            foothold, sinking = self.footholds[foot], gain * min(errors[foot] - common, 0.0)
            foothold.height += sinking + rise(self.slope, place - foothold.place)
            foothold.place, foothold.moved = place, foothold.moved + sinking

    def shift(self, change: float) -> None:
        """Move all footholds up [m]."""
        for foothold in self.footholds:
            foothold.height = min(foothold.height + change, self._ceiling)
            foothold.moved += change

    def survey(self, foot: int, sole: Sequence[Corner], tolerances: Tolerances) -> None:
        """Take a sole that lies at rest, and fit a plane through as many of the latest as fit."""
        self.footholds[foot].surveyed = True
        self._soles.appendleft(list({tuple(corner[:3]) for corner in sole}))
        self.slope, soles = 0j, list(self._soles)
        while len(points := np.array([point for each in soles for point in each])) > 3:
            points -= points.mean(axis=0)
            places, heights = points[:, :2], points[:, 2]
            gradient = np.linalg.solve(places.T @ places + _RIDGE, places.T @ heights)
            plane = places @ gradient
            if np.abs(heights - plane).max() < tolerances.height / 2:
                if np.ptp(plane) > tolerances.level and math.hypot(*gradient) < _STEEPEST_RAMP:
                    self.slope = complex(*gradient)
                return
            soles.pop()

    @property
    def drift(self) -> float:
        """[m] by which all the planted feet have risen since they came to stand."""
        return min((each.moved for each in self.footholds if each.planted), key=abs, default=0.0)


def rise(slope: complex, run: complex) -> float:
    """[m] by which a plane of that slope rises along a level vector [m]. Either may be a series."""
    return slope.real * run.real + slope.imag * run.imag
