"""Chooses a legged controller, falls back to the damped hold, and says when that changes."""

import numpy as np

from centroidal_ros.control.legged.balance import BalanceController
from centroidal_ros.control.legged.biped import BipedController
from centroidal_ros.control.legged.quadruped import QuadrupedController
from centroidal_ros.control.legged.tracking import TrackingController
from centroidal_ros.control.legged.whole_body import LeggedController, Unsolved
from centroidal_ros.control.plant import Plant, Reference
from centroidal_ros.control.wiring import Command, Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError


class Supervisor:
    """Always has a command. `position` (J,) [rad] is what the encoders read, in plant order."""

    def __init__(
        self, plant: Plant, health: Health, may_step: bool, clip: Reference | None
    ) -> None:
        self._plant, self._health, self._may_step, self._clip = plant, health, may_step, clip
        self.velocity = np.zeros(3)  # commanded: forwards, leftwards [m/s], and turning [rad/s]
        self.restart()

    def restart(self) -> None:
        """Forget all but the commanded velocity."""
        plant = self._plant
        self._hold: Command | None = None
        if self._clip:
            self.controller: LeggedController = TrackingController(plant, self._clip)
        elif plant.point_feet:
            self.controller = QuadrupedController(plant, self._may_step)
        else:
            self.controller = BipedController(plant) if self._may_step else BalanceController(plant)

    def balance(self, feedback: Feedback, position: Array) -> Command:
        if isinstance(self.controller, BalanceController) and not feedback.support:
            return self.hold(position, "The node has no support (no foot touches)")
        try:
            command = self.controller.command(feedback, self.velocity)
        except Unsolved:
            return self.hold(position, "No torques meet the contact and joint limits")
        except InputError as error:
            return self.hold(position, f"The node has another robot: {str(error).rstrip('.')}")
        self._hold = None
        if "hold" in self._health.warnings:
            self._health.clear("hold")
            self._health.inform("Balancing again.")
        return command

    def hold(self, position: Array, reason: str = "") -> Command:
        """Keep the joints where they were when the hold began."""
        if reason:
            self._health.warn("hold", f"{reason}. Falling back to a damped hold.")
        if self._hold is None:
            self._hold = self._plant.hold._replace(hold_at=position)
            self.controller.solution = None
        return self._hold
