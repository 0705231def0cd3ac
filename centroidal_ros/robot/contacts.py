"""A robot's contacts."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from centroidal_ros.contacts.contact import Contact
from centroidal_ros.contacts.detector import ContactDetector, Footing
from centroidal_ros.contacts.floor_checks import FloorChecks
from centroidal_ros.contacts.support import Support
from centroidal_ros.contacts.touch import Corner, Tolerances, feet_in_contact, overruled
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.robot.model.kinematics import figure_points
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

_TOLERANCES = Tolerances(height=0.012, speed=0.45, reach=0.05, level=0.01)
_TILT = 0.015  # [m]: a corner this far above its foot's lowest bears no load
_LIMB_RADIUS = 0.15  # in leg lengths: a joint this low rests on the ground
_CLEARANCE = 0.25  # [m]: a robot without feet flies when all its joints are this high


class RobotContacts(ContactDetector):
    """Reads `q`, `soles`, `sole_motion` and `foot_loads` of the state's body."""

    _stance_step_ns = 119_000_000  # a foot has to swing for longer to reach another surface

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        super().__init__(settings, FloorChecks(settings, health, "floor", "the base's odometry"))
        self._model = model
        self._joints, self._leg_length = joints_above_the_feet(model)

    def follow(self, state: Any) -> None:
        """Give a state its ground and its support."""
        if self._model.feet:
            state.find_support = partial(self._support, self._place(state))
            return
        floor = self._settings.floor
        if self._settings.base != "fixed":
            points = figure_points(self._model, state.body.q)[self._model.stick_figure[0] > 0]
            state.airborne = points[:, 2].min() > floor + _CLEARANCE
        if self._is_due(state.stamp_ns):
            self._look_ns, self._step_ns = state.stamp_ns, self._stance_step_ns
            self._checks.height(state.stamp_ns, state.com.item(2) - floor, floor, False, False)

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
        series.ground = series.ground._replace(height=np.array([f.ground for f in footings])[rows])
        series.find_support = partial(self._supports, footings, rows)

    def _soles(self, state: Any, depths: Sequence[float]) -> list[list[Corner]]:
        return [list(map(_at_rest_if_unknown, sole)) for sole in state.body.soles]

    def _tolerances(self, state: CentroidalState) -> Tolerances:
        return _TOLERANCES

    def _foot_loads(self, state: Any) -> Any:
        loads = state.body.foot_loads
        return None if loads is None else (loads / state.weight).tolist()

    def _lies(self, state: Any, surface: float) -> bool:
        data = self._model.scratch
        pin.forwardKinematics(self._model.pinocchio, data, state.body.q)
        low, placements = surface + _LIMB_RADIUS * self._leg_length, data.oMi
        return any(placements[joint].translation[2] < low for joint in self._joints)

    def _support(self, footing: Footing, state: Any) -> Support:
        load, points = state.force.item(2) / state.weight, state.body.sole_motion[0]
        feet = self._touches(self._soles(state, ()), footing, load, self._foot_loads(state))
        contacts = []
        for index, (foot, touches, over) in enumerate(zip(self._model.feet, *feet, strict=True)):
            active = np.less(over, min(over) + _TILT) & touches
            contacts.append(self._contact(foot.name, index, points[index], active, footing))
        return Support(contacts, footing.elsewhere)

    def _supports(self, footings: list[Footing], rows: list[int], series: Any) -> Support:
        """`_support` for a series, whose `rows` (N,) index the footings."""
        points, velocities = series.body.sole_motion
        read = attrgetter("planes", "normal", "belt", "surfaces", "elsewhere")
        planes, normals, belts, surfaces, elsewhere = (
            np.array(each)[rows] for each in zip(*map(read, footings), strict=True)
        )
        heights = np.einsum("nfpi,ni->nfp", points, normals / normals[:, 2:]) - planes[..., None]
        belts = np.column_stack((belts.real, belts.imag, 0.0 * belts.real))[:, None, None]
        speeds = np.linalg.norm(np.nan_to_num(velocities) - belts, axis=3).min(axis=2)
        lowest, loads = heights.min(axis=2), series.force[:, 2] / series.weight
        given = lowest.tolist(), speeds.tolist(), loads.tolist()
        touching = map(feet_in_contact, *given, (footings[row].tolerances for row in rows))
        sensed = self._foot_loads(series) or [None] * len(rows)
        active = np.array(list(map(overruled, touching, sensed)))[..., None]
        active, friction = active & (heights < lowest[..., None] + _TILT), self._settings.friction
        contacts = [
            Contact(foot.name, points[:, i], normals, friction, active[:, i], surfaces[:, i])
            for i, foot in enumerate(self._model.feet)
        ]
        return Support(contacts, elsewhere.astype(object))


def _at_rest_if_unknown(corner: Corner) -> Corner:
    return (*corner[:3], 0.0, 0.0, 0.0) if math.isnan(sum(corner)) else corner


def joints_above_the_feet(model: RobotModel) -> tuple[list[int], float]:
    """Pinocchio's joints, less those in the last third of a leg at rest, and a leg's length [m]."""
    tree, data = model.pinocchio, model.scratch
    pin.framesForwardKinematics(tree, data, pin.neutral(tree))
    feet = [data.oMf[model.frames[foot.link]].translation for foot in model.feet]

    def in_a_foot(joint: int) -> bool:
        origin = data.oMi[joint].translation
        return any(np.linalg.norm(origin - foot) < np.linalg.norm(foot) / 3 for foot in feet)

    joints = [joint for joint in range(1, tree.njoints) if not in_a_foot(joint)]
    return joints, max((abs(float(foot[2])) for foot in feet), default=0.0)
