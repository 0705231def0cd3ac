"""A quadruped that stands and trots: convex MPC for the forces, Raibert's rule for the feet."""

from collections.abc import Sequence

import numpy as np

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.legged.stepping import SteppingController
from centroidal_ros.control.legged.whole_body import (
    FRICTION,
    PYRAMID,
    UNBOUNDED,
    Goal,
    Priorities,
    RepeatedProgram,
)
from centroidal_ros.control.plant import Plant, rotation
from centroidal_ros.control.wiring import Feedback
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.robot.model.library import pin

# With a small tilt, and the levers from the CoM's intended path to the feet given,
#
#     m c̈ = Σ f − m g        I θ̈ = Σ r × f
#
# is linear in the forces. Time is in 1/ω, lengths in CoM heights, and forces in body weights.
INTERVALS = np.array((0.15, 0.25, 0.3, 0.3, 0.4, 0.4))  # about 0.3 s for the Go2
POSE_WEIGHTS = np.array((0.3, 0.3, 10.0, 10.0, 10.0, 5.0))  # x, y, z, then about them
RATE_WEIGHTS = np.array((1.0, 1.0, 1.0, 0.3, 0.3, 0.5))
FORCE_WEIGHT = 0.1  # of departing from an even share of the weight
MIN_LOAD = 0.02  # that keeps a standing foot down

_ENDS = np.cumsum(INTERVALS)
MIDDLES = _ENDS - INTERVALS / 2
# What an acceleration during each interval adds to the rate and the pose at the end of each.
_TO_RATE = np.tri(len(INTERVALS)) * INTERVALS
_TO_POSE = _TO_RATE * (_ENDS[:, None] - MIDDLES)


class RigidBodyMpc:
    """Brings the errors of pose and rate to zero, with each force in its friction pyramid."""

    def __init__(self) -> None:
        self._program = RepeatedProgram()
        pose, rate = (INTERVALS[:, None] * each for each in (_TO_POSE, _TO_RATE))
        # The cost as a quadratic form of the accelerations, and its slope for each error.
        self._hessian = np.kron(_TO_POSE.T @ pose, np.diag(POSE_WEIGHTS))
        self._hessian += np.kron(_TO_RATE.T @ rate, np.diag(RATE_WEIGHTS))
        self._by_pose = np.outer(pose.sum(axis=0), POSE_WEIGHTS)
        self._by_rate = np.outer(_ENDS @ pose, POSE_WEIGHTS)
        self._by_rate += np.outer(rate.sum(axis=0), RATE_WEIGHTS)

    def plan(self, pose: Array, rate: Array, inertia: Array, levers: Array, stands: Mask) -> Array:
        """The contacts' wrench (6,) about the CoM, to apply now. All is in the world's axes.

        `pose` and `rate` (6,) are errors, linear and then angular. `inertia` (3, 3) is I_G / m h².
        For each interval and foot there is a lever (K, F, 3), and whether the foot stands (K, F).
        """
        intervals, _ = np.nonzero(stands)
        count = len(intervals)
        grasp = grasp_matrices(levers[stands])
        effects: Array = np.zeros((count, 3, len(INTERVALS), 6))
        effects[np.arange(count), :, intervals] = grasp
        effects[..., 3:] = effects[..., 3:] @ np.linalg.inv(inertia)
        effects = effects.reshape(3 * count, -1)
        falling = np.tile((0.0, 0.0, -1.0, 0.0, 0.0, 0.0), len(INTERVALS))
        slope = (self._by_pose * pose + self._by_rate * rate).ravel() + self._hessian @ falling
        effort = np.repeat(FORCE_WEIGHT * INTERVALS[intervals], 3)
        even = np.outer(1.0 / stands.sum(axis=1)[intervals], (0.0, 0.0, 1.0)).ravel()
        forces = self._program.solve(
            effects @ self._hessian @ effects.T + np.diag(effort),
            effects @ slope - effort * even,
            np.kron(np.eye(count), PYRAMID),
            np.full(4 * count, -UNBOUNDED),
            np.full(4 * count, -FRICTION * MIN_LOAD),
        )
        now = stands[0].sum()
        return forces[: 3 * now] @ grasp[:now].reshape(-1, 6)


# Times are in 1/ω, which is 0.18 s for the Go2, and lengths in CoM heights.
SWING, PAUSE = 1.15, 0.1  # of a diagonal pair, and on all four feet between two swings
LAST_AIM = 0.85  # share of a swing after which its foothold no longer moves
FARTHEST = 0.55  # of a foothold from its place under the body
START, STOP = 0.3, 0.08  # of the XCoM from the middle of the feet, for a trot to start or to end
TROTTING = Priorities(momentum=(1.0, 1.0, 1.0, 3.0, 3.0, 3.0))


class QuadrupedController(SteppingController):
    FASTEST, LIFT, LANDING_SPEED = (0.6, 0.25, 0.2), 0.27, 0.3

    def __init__(self, plant: Plant, may_step: bool) -> None:
        x, y = (plant.corners - plant.com)[:, :2].T
        super().__init__(plant, [np.flatnonzero(sign * x * y > 0).tolist() for sign in (1, -1)])
        self._may_step, self._mpc = may_step, RigidBodyMpc()
        self.fastest *= may_step
        self._gait.duration = SWING / plant.frequency

    def _plan(self, feedback: Feedback, posture_error: Array) -> Goal:
        plant, com, yaw_rate = self._plant, feedback.com, self._twist[2]
        height, frequency, feet = plant.height, plant.frequency, self._feet
        velocity = feedback.momentum[:3] / feedback.mass
        off_centre = com[:2] - feet[:, :2].mean(axis=0)
        xcom_distance = np.linalg.norm(off_centre + velocity[:2] / frequency) / height
        self._stepping |= self._may_step and (self._moving or xcom_distance > START)
        if self._stepping and self._gait.advance(feet, feedback.contacts, PAUSE / frequency):
            self._stepping = self._moving or xcom_distance > STOP
        wanted = np.append(rotation(self._heading) @ self._velocity, 0.0)
        places, stands = self._schedule(com, velocity, wanted)

        tilt = pin.Quaternion(feedback.base_pose[3:]).matrix() @ posture_error[3:6]
        offset = *(off_centre * (not self._stepping)), com[2] - self._ground - height
        turning = np.linalg.solve(feedback.inertia, feedback.momentum[3:]) - (0, 0, yaw_rate)
        level_velocity = (velocity + wanted) / 2 * (1, 1, 0)
        path = com + np.outer((MIDDLES - MIDDLES[0]) / frequency, level_velocity)
        wrench = self._mpc.plan(
            np.concatenate((np.array(offset) / height, tilt)),
            np.concatenate(((velocity - wanted) / height, turning)) / frequency,
            feedback.inertia / (feedback.mass * height**2),
            (places - path[:, None]) / height,
            stands,
        )
        wrench *= plant.weight * np.repeat((1.0, height), 3)
        return Goal(wrench, posture_error, TROTTING, com[2])

    def _schedule(self, com: Array, velocity: Array, wanted: Array) -> tuple[Array, Mask]:
        """Aim the swings. For the MPC: where each foot is (K, F, 3), and whether it stands."""
        gait, frequency = self._gait, self._plant.frequency
        places = np.tile(self._feet[:, :3], (len(MIDDLES), 1, 1))
        stands = np.ones(places.shape[:2], bool)
        self.footholds = np.empty((0, 4))
        if not self._stepping:
            return places, stands
        times, lift_off = MIDDLES / frequency, gait.pause
        times[0] = 0.0  # the first interval has the contacts of this instant
        landing = lift_off + gait.remaining
        for group in (list(gait.swings) or gait.groups[gait.turn], gait.groups[1 - gait.turn]):
            footholds = self._footholds(group, landing, com, velocity, wanted)
            self.footholds = np.vstack((self.footholds, footholds))
            stands[np.ix_((lift_off <= times) & (times < landing), group)] = False
            places[np.ix_(landing <= times, group)] = footholds[:, :3]
            lift_off = landing + PAUSE / frequency
            landing = lift_off + gait.duration
        if gait.phase < LAST_AIM:
            for swing, foothold in zip(gait.swings.values(), self.footholds, strict=False):
                swing[1] = foothold
        return places, stands

    def _footholds(
        self, feet: Sequence[int], time: float, com: Array, velocity: Array, wanted: Array
    ) -> Array:
        """Poses (N, 4) for feet that land in `time` [s]: under the body halfway through stance."""
        plant = self._plant
        half_stance = (SWING / 2 + PAUSE) / plant.frequency
        # An error of velocity moves the foothold as far as it moves the XCoM.
        ahead = half_stance * wanted[:2] + (velocity - wanted)[:2] / plant.frequency
        ahead /= max(1.0, np.linalg.norm(ahead) / (FARTHEST * plant.height))
        yaw = self._heading + self._twist[2] * (time + half_stance)
        places = com[:2] + time * velocity[:2] + ahead + self._stance[list(feet)] @ rotation(yaw).T
        return np.column_stack((places, np.tile((self._ground, yaw), (len(feet), 1))))
