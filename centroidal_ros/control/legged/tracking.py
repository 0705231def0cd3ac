"""Performs a motion clip with the whole-body QP."""

import numpy as np

from centroidal_ros.control.legged.whole_body import FootMotion, Goal, LeggedController, Priorities
from centroidal_ros.control.plant import Plant, Reference
from centroidal_ros.control.wiring import PERIOD, START_NS, Feedback
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.model.library import pin

# Rates of the returns to the clip, as multiples of the pendulum's ω.
COM_RATES, SPIN_RATE = np.array((1.0, 1.0, 2.5)), 1.0  # along x, y and z; of the angular momentum
SHIFT_RATE = 3.0  # at which the clip moves to where the standing feet are
PRIORITIES = Priorities(momentum=(1.0, 1.0, 1.0, 0.3, 0.3, 0.3), posture=(20.0, 6.0, 20.0))


class TrackingController(LeggedController):
    """The clip gives the wrench, the feet's motion and the posture. Feedback corrects each."""

    def __init__(self, plant: Plant, reference: Reference) -> None:
        super().__init__(plant, agile=True)
        self._reference, self._data = reference, plant.model.createData()  # in the clip's state
        self._shift = np.zeros(3)  # [m] from the clip's world to ours

    def _goal(self, feedback: Feedback, velocity: Array) -> Goal:
        plant, model, data, body = self._plant, self._plant.model, self._data, self._body
        q, v, a, touching = self._reference.at(max(feedback.stamp_ns - START_NS, 0) / NS_PER_S)
        wrench = pin.computeCentroidalMomentumTimeVariation(model, data, q, v, a).vector.copy()
        momentum, com = data.hg.vector.copy(), data.com[0].copy()
        pin.forwardKinematics(model, data, q, v, a)
        pin.updateFramePlacements(model, data)
        if touching.any():
            gaps = plant.foot_poses(body.data) - plant.foot_poses(data)
            gap = gaps[np.unique(plant.foot_of[touching]), :2].mean(axis=0)
            self._shift[:2] += (gap - self._shift[:2]) * SHIFT_RATE * plant.frequency * PERIOD

        error, lacking = com + self._shift - feedback.com, momentum - feedback.momentum
        rates = COM_RATES * plant.frequency
        wrench[:3] += feedback.mass * rates**2 * error + 2 * rates * lacking[:3]
        wrench[3:] += SPIN_RATE * plant.frequency * lacking[3:]
        wrench[2] += plant.weight

        # A swinging foot is shifted by the XCoM's error, so that it lands where it can catch it.
        xcom_error = -(error + lacking[:3] / (feedback.mass * plant.frequency)) * (1.0, 1.0, 0.0)
        feet = []
        for foot, frame in enumerate(plant.foot_frames):
            pose, down = data.oMf[frame].copy(), touching[plant.foot_of == foot]
            pose.translation = pose.translation + self._shift + xcom_error * (not down.any())
            twist = pin.getFrameVelocity(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
            change = pin.getFrameClassicalAcceleration(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
            feet.append(FootMotion(pose, twist.vector, change.vector, down))
        posture_error = pin.difference(model, q, body.q)
        return Goal(wrench, posture_error, PRIORITIES, feedback.com[2], np.array((v, a)), feet=feet)
