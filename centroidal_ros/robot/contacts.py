"""A robot's contacts."""

from functools import partial
from typing import Any

import numpy as np

from centroidal_ros.contacts.detector import ContactDetector, Footing, Row
from centroidal_ros.contacts.floor_checks import FloorChecks
from centroidal_ros.contacts.support import Support
from centroidal_ros.contacts.touch import Corner, Tolerances
from centroidal_ros.core.arrays import PerInstant, components, smallest, where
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

    def follow(self, state: CentroidalState) -> None:
        if self._model.feet:
            state.find_support = partial(self._support, self._place(state))
            return
        settings, body = self._settings, state.body
        if settings.base != "fixed":
            points = figure_points(self._model, body.q)[..., self._model.stick_figure[0] > 0, 2]  # type: ignore[attr-defined]
            state.airborne = points.min(axis=-1) > settings.floor + _CLEARANCE
        heights = np.ravel(state.com[..., 2])
        for row in range(0, len(heights), 50):
            stamp_ns = np.ravel(state.stamp_ns).item(row)
            self._checks.height(
                stamp_ns, heights.item(row) - settings.floor, settings.floor, False, False
            )

    def _soles(self, state: Any, row: Row, depths: PerInstant) -> list[list[Corner]]:
        soles = state.body.soles
        if row != ():
            soles = [[[part.item(row) for part in corner] for corner in sole] for sole in soles]
        return [[_at_rest_if_unknown(corner) for corner in sole] for sole in soles]

    def _tolerances(self, state: CentroidalState, row: Row) -> Tolerances:
        return _TOLERANCES

    def _foot_loads(self, state: Any, row: Row) -> list[PerInstant] | None:
        loads = state.body.foot_loads
        return None if loads is None else list(components(loads[row] / state.weight))

    def _lies(self, state: Any, row: Row, surface: float) -> bool:
        data = self._model.scratch
        pin.forwardKinematics(self._model.pinocchio, data, state.body.q[row])
        low, placements = surface + _LIMB_RADIUS * self._leg_length, data.oMi
        return any(placements[joint].translation[2] < low for joint in self._joints)

    def _support(self, footing: Footing, state: Any) -> Support:
        touching, heights = self._touches(state, self._soles(state, (), 0.0), footing)
        contacts = []
        for index, (foot, over) in enumerate(zip(self._model.feet, heights, strict=True)):
            low = smallest(over) + _TILT
            active = np.array([touching[index] & (height < low) for height in over]).T
            points = state.body.sole_motion[0][..., index, :, :]
            contacts.append(self._contact(foot.name, index, points, active, footing))
        return Support(contacts, footing.elsewhere)


def _at_rest_if_unknown(corner: Corner) -> Corner:
    x, y, z, vx, vy, vz = corner
    known = (total := vx + vy + vz) == total
    if known is True:  # one instant, and no NaN
        return corner
    return x, y, z, where(known, vx, 0.0), where(known, vy, 0.0), where(known, vz, 0.0)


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
