"""Performs a motion clip with the whole-body QP."""

import numpy as np

from centroidal_ros.control.feedback import Command, Feedback
from centroidal_ros.control.legged.whole_body import (
    FootMotion,
    Goal,
    Plan,
    Priorities,
    WholeBodyQp,
)
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.reference import Reference
from centroidal_ros.control.wiring import PERIOD, START_NS
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.model.library import pin

# Of the returns to the clip, as multiples of the pendulum's ω.
COM_RATE, HEIGHT_RATE, SPIN_RATE = 1.0, 2.5, 1.0
SHIFT_RATE = 3.0  # at which the clip moves to where the standing feet are
STEP_GAIN = 1.0  # by which a swinging foot follows the XCoM's error
PRIORITIES = Priorities(momentum=(1.0, 1.0, 1.0, 0.3, 0.3, 0.3), trunk=20.0, legs=6.0, others=20.0)


class TrackingController:
    """The clip gives the wrench, the feet's motion and the posture. Feedback corrects each."""

    def __init__(self, plant: Plant, reference: Reference) -> None:
        self._plant, self._reference = plant, reference
        self._whole_body, self._data = WholeBodyQp(plant, agile=True), plant.model.createData()
        self._now = plant.model.createData()
        self._shift = np.zeros(3)  # [m] from the clip's world to ours
        self.plan: Plan | None = None
        self.footholds, self.fastest = np.empty((0, 4)), np.zeros(3)  # it takes no commands

    def command(self, feedback: Feedback, velocity: Array) -> Command:
        """Torques for one instant, whatever the velocity. Raises `Unsolved` when past saving."""
        plant, model, data = self._plant, self._plant.model, self._data
        q, v, momentum_matrix = plant.motion_in(feedback)
        wanted = self._reference.at(max(feedback.stamp_ns - START_NS, 0) / NS_PER_S)
        rate = pin.computeCentroidalMomentumTimeVariation(model, data, *wanted[:3]).vector.copy()
        momentum, com = data.hg.vector.copy(), data.com[0].copy()
        pin.forwardKinematics(model, data, *wanted[:3])
        pin.updateFramePlacements(model, data)

        pin.framesForwardKinematics(model, self._now, q)
        standing = [each.any() for each in wanted.touching]
        if any(standing):
            gap = (plant.foot_poses(self._now) - plant.foot_poses(data))[standing, :2].mean(axis=0)
            self._shift[:2] += (gap - self._shift[:2]) * SHIFT_RATE * plant.frequency * PERIOD

        error, lacking = com + self._shift - feedback.com, momentum - feedback.momentum
        rates = np.array([COM_RATE, COM_RATE, HEIGHT_RATE]) * plant.frequency
        rate[:3] += feedback.mass * rates**2 * error + 2 * rates * lacking[:3]
        rate[3:] += SPIN_RATE * plant.frequency * lacking[3:]
        rate[2] += plant.weight

        ahead = -(error + lacking[:3] / (feedback.mass * plant.frequency)) * (
            STEP_GAIN,
            STEP_GAIN,
            0,
        )
        feet = []
        for frame, touching in zip(plant.foot_frames, wanted.touching, strict=True):
            pose, axes = data.oMf[frame].copy(), pin.LOCAL_WORLD_ALIGNED
            pose.translation = pose.translation + self._shift + ahead * (not touching.any())
            twist = pin.getFrameVelocity(model, data, frame, axes).vector
            change = pin.getFrameClassicalAcceleration(model, data, frame, axes).vector
            feet.append(FootMotion(pose, twist, change, touching))
        posture_error = np.append(pin.difference(model, wanted.q, q)[:6], q[7:] - wanted.q[7:])
        goal = Goal(
            rate, feedback.com, momentum_matrix, None, posture_error, priorities=PRIORITIES,
            ground=feedback.com[2], posture_rates=(wanted.v, wanted.a), feet=feet,
        )  # fmt: skip
        self.plan = self._whole_body.solve(q, v, goal)
        return Command(self.plan.torque)
