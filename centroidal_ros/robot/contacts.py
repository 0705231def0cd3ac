"""A robot's contacts."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from centroidal_ros.contacts.detector import ContactDetector, Footing
from centroidal_ros.contacts.touch import SENSED_LOAD, Corner, Tolerances
from centroidal_ros.core.arrays import Mask
from centroidal_ros.core.state import CentroidalState, MeasuredContact
from centroidal_ros.core.support import BODY, SEAT, SitePatches, Support, SupportSeries
from centroidal_ros.core.trajectory import GroundSeries, Trajectory
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.model.kinematics import figure_points, sole_motion, sole_series
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.robot.wrench.foot_loads import FootLoads

_TOLERANCES = Tolerances(height=0.012, speed=0.45, reach=0.05, level=0.01)
_TILT = 0.015  # [m]: a corner this far above its foot's lowest bears no load
_HOLDING = 0.8  # share of a push that points down, from which it is a weight being held
_CLEARANCE = 0.25  # [m]: a robot without feet flies when all its joints are this high


class RobotContacts(ContactDetector):
    """Reads `q`, `v`, `foot_wrenches` and `joint_effort` of the state's body."""

    _stance_period_ns = 119_000_000  # a foot has to swing for longer to reach another surface
    _site_period_ns = 190_000_000

    def __init__(self, inputs: InputQueue, feet: FootLoads) -> None:
        super().__init__(inputs.settings, inputs.health, "floor", "the base's odometry")
        self._model, self._feet = inputs.model, feet
        self._names = tuple(foot.name for foot in inputs.model.feet)
        self._limbs = RobotSites(inputs.model, inputs.settings)
        self._sites = self._limbs.sites
        self._down = False  # a knee, the seat or the trunk bears

    def follow(self, state: Any) -> None:
        """Give a state its ground and its support."""
        if self._model.feet:
            if self._down:  # before they can overrule a foot
                self._doubt_efforts(state, np.array(True))
            footing = self._place(state)
            state.find_support = partial(self._support, footing)
            self._down = footing.others.any and bool(footing.others.of_kind(BODY, SEAT))
            if self._down:
                self._doubt_efforts(state, np.array(True))
            return
        floor = self._settings.floor
        if self._settings.base != "fixed":
            points = figure_points(self._model, state.body.q)[self._model.stick_figure[0] > 0]
            state.airborne = points[:, 2].min() > floor + _CLEARANCE
        self._warnings.check_height(state.stamp_ns, state.com.item(2) - floor, floor, False, False)

    def follow_all(self, series: Trajectory, instant: Callable[[int], CentroidalState]) -> None:
        """The same for a series. `instant` gives one of its rows, followed, when it is needed."""
        if not self._model.feet:
            series.airborne = np.array([instant(row).airborne for row in range(len(series.com))])
            return
        footings = []
        for row, stamp_ns in enumerate(series.stamp_ns.tolist()):
            if not row or self._is_due(stamp_ns):
                instant(row)
            footings.append(self._footing)
        series.ground = GroundSeries.stack([each.ground for each in footings])
        patches = SitePatches.stack([each.others for each in footings])
        series.find_support = partial(self._supports, footings, patches)
        self._doubt_efforts(series, patches.of_kind(BODY, SEAT))

    def _doubt_efforts(self, state: Any, down: Mask) -> None:
        """A leg's efforts do not show its foot's wrench while (...) its knee or hip may bear."""
        if self._feet.has_vectors or state.measured is None or not down.any():
            return
        unknown, body = np.where(down, np.nan, 1.0)[..., None], state.body
        state.measured = MeasuredContact(*(unknown * part for part in state.measured))
        if not self._feet.has_scalars:
            body.foot_wrenches = unknown[..., None] * body.foot_wrenches

    def _soles(self, state: Any, depths: Sequence[float]) -> list[list[Corner]]:
        soles = sole_motion(self._model, state.body.q, state.body.v)
        return [list(map(_at_rest_if_unknown, sole)) for sole in soles]

    def _tolerances(self, state: CentroidalState) -> Tolerances:
        return _TOLERANCES

    def _foot_loads(self, state: Any) -> Any:
        wrenches = state.body.foot_wrenches
        return None if wrenches is None else (wrenches[..., 2] / state.weight).tolist()

    def _places(self, state: Any) -> list[Corner]:
        positions, velocities, _ = self._limbs.motion(state.body.q, state.body.v)
        return list(map(_at_rest_if_unknown, np.hstack((positions, velocities)).tolist()))

    def _felt(self, state: Any, places: list[Corner]) -> tuple[list[float], float]:
        """A hand's load is its part of the push that the feet show, unless it holds a weight."""
        if state.measured is None:
            return super()._felt(state, places)
        push = (state.force - state.measured.filtered_wrench[:3]) / state.weight
        loads = np.full(len(places), np.nan)
        if (size := math.hypot(*push)) < SENSED_LOAD or push[2] < -_HOLDING * size:
            loads[:] = 0.0
        elif (effort := state.body.joint_effort) is not None:
            loads = self._limbs.felt(state.body.q, effort, places) @ push / (size * state.weight)
        return loads.tolist(), push.item(2)

    def _support(self, footing: Footing, state: CentroidalState) -> Support:
        soles, load = self._soles(state, ()), state.force.item(2) / state.weight
        active = _active(*footing.touches(soles, load, self._foot_loads(state)))
        return self._on_footing(self._names, np.array(soles)[..., :3], active, footing)

    def _supports(
        self, footings: list[Footing], patches: SitePatches, series: Any
    ) -> SupportSeries:
        """`_support` for each instant of a trajectory."""
        soles = sole_series(self._model, series.body.q, series.body.v)
        loads, sensed = (series.force[:, 2] / series.weight).tolist(), self._foot_loads(series)
        given = map(np.ndarray.tolist, np.nan_to_num(soles)), loads, sensed or repeat(None)
        active = _active(*zip(*map(Footing.touches, footings, *given), strict=True))
        surfaces, normal = np.array([f.surfaces for f in footings]), [f.normal for f in footings]
        unknown = np.array([each.unknown for each in footings], object)
        ground = surfaces, np.array(normal), self._settings.friction
        return SupportSeries(self._names, soles[..., :3], active, *ground, patches, unknown)


def _active(touching: ArrayLike, clearances: ArrayLike) -> Mask:
    """(..., F, P): of the feet (..., F) that touch, the corners whose clearance [m] is low."""
    heights = np.array(clearances)
    low = heights < heights.min(axis=-1, keepdims=True) + _TILT
    return np.asarray(low & np.array(touching)[..., None])


def _at_rest_if_unknown(corner: Corner) -> Corner:
    return (*corner[:3], 0.0, 0.0, 0.0) if math.isnan(sum(corner)) else corner
