"""A robot's contacts."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from centroidal_ros.contacts.detector import ContactDetector, Footing
from centroidal_ros.contacts.touch import (
    SENSED_LOAD,
    Corner,
    Tolerances,
)
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState, Ground, MeasuredContact
from centroidal_ros.core.support import BODY, SEAT, Contact, Patches, Support
from centroidal_ros.robot.model.kinematics import figure_points
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.robot.wrench.foot_loads import FootLoads
from centroidal_ros.settings import Settings

_TOLERANCES = Tolerances(height=0.012, speed=0.45, reach=0.05, level=0.01)
_TILT = 0.015  # [m]: a corner this far above its foot's lowest bears no load
_HOLDING = 0.8  # share of a push that points down, from which it is a weight being held
_CLEARANCE = 0.25  # [m]: a robot without feet flies when all its joints are this high


class RobotContacts(ContactDetector):
    """Reads `q`, `v`, `soles`, `sole_motion` and `foot_loads` of the state's body."""

    _stance_period_ns = 119_000_000  # a foot has to swing for longer to reach another surface
    _site_period_ns = 190_000_000

    def __init__(
        self, settings: Settings, model: RobotModel, health: Health, feet: FootLoads,
        effort_at: Callable[[int], Array | None],
    ) -> None:  # fmt: skip
        super().__init__(settings, health, "floor", "the base's odometry")
        self._model, self._feet, self._effort_at = model, feet, effort_at
        self._limbs = RobotSites(model, settings)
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

    def follow_all(self, series: Any, instant: Callable[[int], CentroidalState]) -> None:
        """The same for a series. `instant` gives one of its rows, followed, when it is needed."""
        if not self._model.feet:
            series.airborne = np.array([instant(row).airborne for row in range(len(series.com))])
            return
        footings: list[Footing] = []
        rows = []
        for row, stamp_ns in enumerate(series.stamp_ns.tolist()):
            if not row or self._is_due(stamp_ns):
                instant(row)
                footings.append(self._footing)
            rows.append(len(footings) - 1)
        series.ground = Ground.series([footings[row].ground for row in rows])
        patches = Patches.series([footings[row].others for row in rows])
        series.find_support = partial(self._supports, footings, rows, patches)
        self._doubt_efforts(series, patches.of_kind(BODY, SEAT))

    def _doubt_efforts(self, state: Any, down: Mask) -> None:
        """A leg's efforts do not show its foot's wrench while (...) its knee or hip may bear."""
        if self._feet.has_vectors or state.measured is None or not down.any():
            return
        unknown, body = np.where(down, np.nan, 1.0)[..., None], state.body
        state.measured = MeasuredContact(*(unknown * part for part in state.measured))
        if not self._feet.has_scalars:
            body.foot_wrenches = unknown[..., None] * body.foot_wrenches
            body.foot_loads = body.foot_wrenches[..., 2]

    def _soles(self, state: Any, depths: Sequence[float]) -> list[list[Corner]]:
        return [list(map(_at_rest_if_unknown, sole)) for sole in state.body.soles]

    def _tolerances(self, state: CentroidalState) -> Tolerances:
        return _TOLERANCES

    def _foot_loads(self, state: Any) -> Any:
        loads = state.body.foot_loads
        return None if loads is None else (loads / state.weight).tolist()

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
        elif (effort := self._effort_at(state.stamp_ns)) is not None:
            loads = self._limbs.felt(state.body.q, effort, places) @ push / (size * state.weight)
        return loads.tolist(), push.item(2)

    def _support(self, footing: Footing, state: Any) -> Support:
        load, points = state.force.item(2) / state.weight, state.body.sole_motion[0]
        feet = footing.touches(self._soles(state, ()), load, self._foot_loads(state))
        contacts = []
        for index, (foot, touches, over) in enumerate(zip(self._model.feet, *feet, strict=True)):
            active = np.less(over, min(over) + _TILT) & touches
            contacts.append(self._contact(foot.name, index, points[index], active, footing))
        return Support(contacts, footing.elsewhere, footing.others)

    def _supports(
        self, footings: list[Footing], rows: list[int], patches: Patches, series: Any
    ) -> Support:
        """`_support` for a series, whose `rows` (N,) index the footings."""
        points, velocities = series.body.sole_motion
        soles = np.concatenate((points, np.nan_to_num(velocities)), axis=-1).tolist()
        loads, sensed = (series.force[:, 2] / series.weight).tolist(), self._foot_loads(series)
        each = [footings[row] for row in rows]
        feet = map(Footing.touches, each, soles, loads, sensed or repeat(None))
        touching, heights = map(np.array, zip(*feet, strict=True))
        active = touching[..., None] & (heights < heights.min(axis=2, keepdims=True) + _TILT)
        read, friction = attrgetter("normal", "surfaces", "elsewhere"), self._settings.friction
        normals, surfaces, elsewhere = (
            np.array(each)[rows] for each in zip(*map(read, footings), strict=True)
        )
        contacts = [
            Contact(foot.name, points[:, i], normals, friction, active[:, i], surfaces[:, i])
            for i, foot in enumerate(self._model.feet)
        ]
        return Support(contacts, elsewhere.astype(object), patches)


def _at_rest_if_unknown(corner: Corner) -> Corner:
    return (*corner[:3], 0.0, 0.0, 0.0) if math.isnan(sum(corner)) else corner
