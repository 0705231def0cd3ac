"""What the controllers that step have in common: following the command, and the feet."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from centroidal_ros.control.feedback import Command, Feedback
from centroidal_ros.control.legged.gait import Gait, rotation
from centroidal_ros.control.legged.whole_body import Goal, Plan, WholeBodyQp
from centroidal_ros.control.plant import GRAVITY, Plant
from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.library import pin

ACCELERATION = 0.06  # [g]
CATCH_UP = 0.3  # [ω]: the rate at which lost ground is made up, so the mean speed is right
MAX_LAG = 0.15  # share of the CoM's height: ground lost beyond this, as to a push, is given up
MAX_YAW_LAG = 0.4  # [rad], likewise

GROUND_RATE = 2.0  # [ω] at which the body follows the height of the standing feet


class Course:
    """A point that moves as commanded, and that the CoM follows."""

    def __init__(self, plant: Plant, com: Array, heading: float, fastest: Array) -> None:
        """`fastest` (3,) bounds the command."""
        self._plant = plant
        self._fastest = fastest
        self._point = com[:2].copy()
        self._twist = np.zeros(3)
        self.heading = heading  # [rad]
        self.velocity = np.zeros(2)  # [m/s], in the heading's axes

    @property
    def moving(self) -> bool:
        return bool(self._twist.any())

    @property
    def yaw_rate(self) -> float:
        return float(self._twist[2])

    def advance(self, command: Array, com: Array, yaw: float) -> None:
        """By one period. `command` (3,) is forwards, leftwards [m/s] and the turn rate [rad/s]."""
        plant = self._plant
        most = ACCELERATION * GRAVITY * PERIOD * np.array((1.0, 1.0, 1.0 / plant.height))
        wanted = np.clip(command, -self._fastest, self._fastest)
        self._twist = np.clip(wanted, self._twist - most, self._twist + most)
        self.heading += PERIOD * self.yaw_rate
        ahead = math.remainder(self.heading - yaw, math.tau) * self.moving
        self.heading += min(max(ahead, -MAX_YAW_LAG), MAX_YAW_LAG) - ahead
        to_world, max_lag = rotation(self.heading), MAX_LAG * plant.height * self.moving
        behind = np.clip((self._point - com[:2]) @ to_world, -max_lag, max_lag)
        self._point = com[:2] + to_world @ (behind + PERIOD * self._twist[:2])
        self.velocity = self._twist[:2] + CATCH_UP * plant.frequency * behind


class SteppingController(ABC):
    """Follows the feet and the command. A subclass plans the footholds and the wrench."""

    FASTEST: ClassVar[tuple[float, float, float]]  # forwards and sideways [ω h], and turning [ω]
    LIFT: ClassVar[float]  # of a swinging foot, as a share of the CoM's height
    LANDING_SPEED: ClassVar[float]  # [ω h]
    _course: Course
    _feet: Array  # (F, 4): x, y, z [m] of the middle of each sole, and its yaw [rad]
    _ground: float  # [m], z of the standing feet

    def __init__(self, plant: Plant, groups: Sequence[Sequence[int]]) -> None:
        self._plant, self._data = plant, plant.model.createData()
        self._whole_body = WholeBodyQp(plant)
        self._landing_speed = speed = self.LANDING_SPEED * plant.frequency * plant.height
        self._gait = Gait(groups, self.LIFT * plant.height, speed)
        self._started = self._stepping = False
        self.fastest = plant.frequency * np.multiply(self.FASTEST, (plant.height, plant.height, 1))
        # (F, 2) [m] from the CoM, in the standing posture.
        self._stance = plant.foot_poses(plant.standing_data)[:, :2] - plant.com[:2]
        self.plan: Plan | None = None
        self.footholds = np.empty((0, 4))  # the poses of the steps that are planned

    def command(self, feedback: Feedback, velocity: Array) -> Command:
        """Torques for one instant. `velocity` is as in `Course`. May raise `Unsolved`."""
        plant = self._plant
        q, v, momentum_matrix = plant.motion_in(feedback)
        pin.forwardKinematics(plant.model, self._data, q, v)
        pin.updateFramePlacements(plant.model, self._data)
        self._feet = feet = plant.foot_poses(self._data)
        yaw = pin.rpy.matrixToRpy(self._data.oMi[1].rotation)[2]
        ground = float(np.delete(feet[:, 2], list(self._gait.swings)).mean())
        if not self._started:
            self._started = True
            self._course = Course(plant, feedback.com, yaw, self.fastest)
            self._ground = ground
        self._ground += GROUND_RATE * plant.frequency * PERIOD * (ground - self._ground)
        self._course.advance(velocity, feedback.com, yaw)
        heading = self._course.heading
        feet[:, 3] = heading + (feet[:, 3] - heading + math.pi) % math.tau - math.pi

        upright = pin.Quaternion(pin.rpy.rpyToMatrix(0.0, 0.0, heading)).coeffs()
        error = pin.difference(plant.model, np.concatenate((q[:3], upright, plant.rest)), q)
        goal = Goal(np.zeros(6), feedback.com, momentum_matrix, None, error)
        # A fast swing can pass for a load in the efforts, so a landed foot must also be still.
        contacts = list(feedback.contacts)
        for foot in self._gait.swings:
            contacts[foot] &= self._vertical_speed(foot) > -self._landing_speed / 2
        goal = goal._replace(yaw_rate=self._course.yaw_rate)
        goal = self._goal(feedback._replace(contacts=contacts), goal)
        self.plan = self._whole_body.solve(q, v, goal._replace(swings=self._gait.targets()))
        return Command(self.plan.torque)

    def _vertical_speed(self, foot: int) -> float:
        """[m/s] of the corner of a sole that sinks the least."""
        plant, frame = self._plant, self._plant.foot_frames[foot]
        twist = pin.getFrameVelocity(plant.model, self._data, frame)
        corners = twist.linear + plant.soles[foot] @ pin.skew(twist.angular).T
        return float((corners @ self._data.oMf[frame].rotation[2]).max())

    @abstractmethod
    def _goal(self, feedback: Feedback, goal: Goal) -> Goal:
        """Advance the gait, aim its swings, and fill in the wrench and the priorities."""
