"""What the controllers that step share: the contact schedule, the swings, and the command."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from centroidal_ros.control.legged.whole_body import Goal, LeggedController
from centroidal_ros.control.plant import Plant, rotation
from centroidal_ros.control.wiring import GRAVITY, PERIOD, Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.library import pin

EARLIEST = 0.65  # share of a swing before which a contact is the lift-off, or a stumble
LATEST = 1.7  # share after which a foot is taken to stand, whatever the node says
ARRIVAL = 0.9  # share by which the foot is over its foothold
LATE_DESCENT = 5.0  # [m/s²] by which a late foot speeds up its descent
# Coefficients of 1, s, ... s⁵, for the share s of a swing.
_TRAVEL = np.array((0, 0, 0, 10, -15, 6))  # from 0 to 1 with the least jerk
_ARCH = np.array((0, 0, 16, -32, 16, 0))  # up to 1 and back
_PRESS = np.array((0, 0, 0, 1, -1, 0))  # back at 0, with a slope of −1
_DERIVE = np.diag(np.arange(1.0, 6.0), -1)


class Gait:
    """Which feet swing, and along what path. Poses are x, y, z [m] and yaw [rad], world frame.

    Two `groups` of feet take turns: a biped's left and right, or a trot's diagonal pairs. The clock
    starts a swing, and the node's contacts end it, early or late. Between swings all feet stand.
    """

    def __init__(self, groups: Sequence[Sequence[int]], lift: float, landing_speed: float) -> None:
        self.groups, self._lift, self.landing_speed = groups, lift, landing_speed  # [m], [m/s]
        self.turn = 0  # the group that swings, or else is next
        self.swings: dict[int, Array] = {}  # by foot (2, 4): its start, and its present foothold
        self.pause = 0.0  # [s] for which all feet still stand
        self.phase = 0.0  # share of the swing that has passed
        self.duration = 1.0  # [s] of the swing, which may change meanwhile

    @property
    def remaining(self) -> float:
        """[s] of the swing that is under way or next. A late foot is expected at any moment."""
        return max((1.0 - self.phase) * self.duration, 0.08 * self.duration)

    def advance(self, feet: Array, contacts: Sequence[bool], pause: float) -> bool:
        """Go on by one control period, and say whether that ends a swing.

        `feet` (F, 4) are their poses. `pause` [s] is to follow the swing.
        """
        if not self.swings:
            self.pause = max(self.pause - PERIOD, 0.0)
            if not self.pause:
                self.swings = {foot: feet[[foot, foot]] for foot in self.groups[self.turn]}
            return False
        self.phase += PERIOD / self.duration
        for foot in list(self.swings):
            if self.phase > (EARLIEST if contacts[foot] else LATEST):
                del self.swings[foot]
        if not self.swings:
            self.turn, self.phase, self.pause = 1 - self.turn, 0.0, pause
        return not self.swings

    def target(self, foot: int) -> Array:
        """(3, 4): a swinging foot's pose, its rate and acceleration. A late one goes on down."""
        (start, end), phase, duration = self.swings[foot], self.phase, self.duration
        motion = np.outer(_evaluate(_TRAVEL, phase / ARRIVAL, duration * ARRIVAL), end - start)
        motion[0] += start
        if phase < 1.0:
            arch = self._lift * _ARCH + self.landing_speed * duration * _PRESS
            motion[:, 2] += _evaluate(arch, phase, duration)
        else:
            late = (phase - 1.0) * duration
            motion[:, 2] -= self.landing_speed * np.array((late, 1.0, 0.0))
            motion[:, 2] -= LATE_DESCENT * np.array((late**2 / 2, late, 1.0))
        return motion


def _evaluate(polynomial: Array, phase: float, duration: float) -> Array:
    """(3,): the value and its first two rates per second. Past the end it stays as it was there."""
    derivatives = np.array((polynomial, polynomial @ _DERIVE, polynomial @ _DERIVE @ _DERIVE))
    return derivatives @ min(phase, 1.0) ** np.arange(6) / duration ** np.arange(3)


def sole_rectangle(half_sole: Array, pose: Array) -> Array:
    """Corners (4, 3) [m], counter-clockwise, of a sole of half this length and width at a pose."""
    corners = half_sole * ((1, 1), (-1, 1), (-1, -1), (1, -1)) @ rotation(pose[3]).T
    return pose[:3] + np.column_stack((corners, np.zeros(4)))


ACCELERATION = 0.06  # [g] at which the command is ramped
CATCH_UP = 0.3  # [ω]: the rate at which lost ground is made up, so the mean speed is right
MAX_LAG = 0.15  # share of the CoM's height: ground lost beyond this, as to a push, is given up
MAX_YAW_LAG = 0.4  # [rad], likewise
GROUND_RATE = 2.0  # [ω] at which the body follows the height of the standing feet


class SteppingController(LeggedController):
    """Follows the command and the feet. A subclass plans the footholds and the wrench."""

    FASTEST: ClassVar[tuple[float, float, float]]  # forwards and sideways [ω h], and turning [ω]
    LIFT: ClassVar[float]  # of a swinging foot, as a share of the CoM's height
    LANDING_SPEED: ClassVar[float]  # [ω h]

    def __init__(self, plant: Plant, groups: Sequence[Sequence[int]]) -> None:
        super().__init__(plant)
        landing_speed = self.LANDING_SPEED * plant.frequency * plant.height
        self._gait = Gait(groups, self.LIFT * plant.height, landing_speed)
        self._started = self._stepping = False
        self.fastest = plant.frequency * np.multiply(self.FASTEST, (plant.height, plant.height, 1))
        self._feet = plant.foot_poses(plant.standing_data)  # (F, 4)
        self._stance = self._feet[:, :2] - plant.com[:2]  # (F, 2) [m] from the CoM, when standing
        self._ground = 0.0  # [m], z of the standing feet
        # The CoM follows a setpoint that moves as commanded. Rates are in the heading's axes.
        self._setpoint, self._heading = np.zeros(2), 0.0  # [m], [rad]
        self._twist = np.zeros(3)  # the ramped command
        self._velocity = np.zeros(2)  # [m/s] asked of the CoM, with its catching up

    @property
    def _moving(self) -> bool:
        return bool(self._twist.any())

    def _goal(self, feedback: Feedback, velocity: Array) -> Goal:
        plant, body, gait = self._plant, self._body, self._gait
        self._feet = feet = plant.foot_poses(body.data)
        yaw = pin.rpy.matrixToRpy(body.data.oMi[1].rotation)[2]
        ground = float(np.delete(feet[:, 2], list(gait.swings)).mean())
        if not self._started:
            self._started, self._ground = True, ground
            self._setpoint, self._heading = feedback.com[:2], yaw
        self._ground += GROUND_RATE * plant.frequency * PERIOD * (ground - self._ground)
        self._follow(velocity, feedback.com[:2], yaw)
        feet[:, 3] = self._heading + (feet[:, 3] - self._heading + math.pi) % math.tau - math.pi

        upright = pin.Quaternion(pin.rpy.rpyToMatrix(0.0, 0.0, self._heading)).coeffs()
        posture = np.concatenate((body.q[:3], upright, plant.rest))
        error = pin.difference(plant.model, posture, body.q)
        # A fast swing can pass for a load in the efforts, so a landed foot must also be still.
        contacts, rising = list(feedback.contacts), body.corner_jacobians[:, 2] @ body.v
        for foot in gait.swings:
            contacts[foot] &= rising[plant.foot_of == foot].max() > -gait.landing_speed / 2
        goal = self._plan(feedback._replace(contacts=contacts), error)
        goal.swings = {foot: gait.target(foot) for foot in gait.swings}
        goal.posture_rates = np.zeros((2, len(error)))
        goal.posture_rates[0, 5] = self._twist[2]  # the base turns as commanded
        return goal

    def _follow(self, command: Array, com: Array, yaw: float) -> None:
        """Move the setpoint on by one period, but not far from the CoM (2,) [m] and the yaw."""
        plant = self._plant
        most = ACCELERATION * GRAVITY * PERIOD * np.array((1.0, 1.0, 1.0 / plant.height))
        wanted = np.clip(command, -self.fastest, self.fastest)
        self._twist = np.clip(wanted, self._twist - most, self._twist + most)
        self._heading += PERIOD * self._twist[2]
        ahead = math.remainder(self._heading - yaw, math.tau) * self._moving
        self._heading += min(max(ahead, -MAX_YAW_LAG), MAX_YAW_LAG) - ahead
        to_world, max_lag = rotation(self._heading), MAX_LAG * plant.height * self._moving
        behind = np.clip((self._setpoint - com) @ to_world, -max_lag, max_lag)
        self._setpoint = com + to_world @ (behind + PERIOD * self._twist[:2])
        self._velocity = self._twist[:2] + CATCH_UP * plant.frequency * behind

    @abstractmethod
    def _plan(self, feedback: Feedback, posture_error: Array) -> Goal:
        """Advance the gait, aim its swings at their footholds, and choose the wrench."""
