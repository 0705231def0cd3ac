"""The legged filter as a textbook has it: dense matrices, and a correction at every sample."""

import numpy as np
import pinocchio as pin

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.robot_model import RobotModel

GRAVITY = np.array((0.0, 0.0, -9.81))
# Per √Hz: position, accelerometer, gyro and their biases; then a standing and a swinging foot.
DENSITIES, STANDING, SWINGING = np.repeat((0.0, 0.02, 0.002, 0.002, 0.0001), 3), 0.003, 10.0
KINEMATIC_ERROR, ORIENTATION_ERROR = 0.002, 0.01  # [m], [rad]


class PlainFilter:
    """For ball feet, and an IMU whose axes are the root's."""

    def __init__(self, model: RobotModel, imu_link: str, quat_xyzw: Array, joints: Array) -> None:
        self._model, self._imu = model, model.frames[imu_link]
        self.rotation = pin.Quaternion(quat_xyzw).normalized().matrix()
        self.mean = np.zeros(15 + 3 * len(model.feet))  # as ours: p, v, attitude, biases, feet
        self.mean[15:] = (self._legs(joints, 0 * joints)[0] @ self.rotation.T).ravel()
        spread = np.repeat((0.001, 0.1, 0.01, 0.1, 0.003, *[0.01] * len(model.feet)), 3)
        self.covariance = np.diag(spread**2)

    def update(
        self,
        step: float,
        imu: tuple[Array, Array, Array],
        joints: tuple[Array, Array],
        stands: Array,
    ) -> None:
        """From orientation, angular velocity and acceleration; positions and velocities."""
        (quat_xyzw, gyro, force), mean, size = imu, self.mean, len(self.mean)
        gyro, (offsets, spins) = gyro - mean[12:15], self._legs(*joints)
        self.rotation = rotation = self.rotation @ pin.exp3(gyro * step)
        force = rotation @ (force - mean[9:12])
        mean[:3] += mean[3:6] * step + (force + GRAVITY) * step**2 / 2
        mean[3:6] += (force + GRAVITY) * step
        radii = [(0.0, 0.0, foot.radius) for foot in self._model.feet]
        mean[15:] += np.cross((spins + gyro) @ rotation.T, radii).ravel() * step
        transition = np.eye(size)
        transition[:3, 3:6] = np.eye(3) * step
        transition[3:6, 6:9] = -pin.skew(force) * step
        transition[3:6, 9:12] = transition[6:9, 12:15] = -rotation * step
        densities = np.append(DENSITIES, np.where(stands, STANDING, SWINGING).repeat(3))
        covariance = transition @ self.covariance @ transition.T + np.diag(densities**2 * step)

        offsets, jacobian = offsets @ rotation.T, np.zeros((size - 12, size))
        for foot, offset in enumerate(offsets):
            rows = jacobian[3 * foot : 3 * foot + 3]
            rows[:, :3], rows[:, 6:9] = -np.eye(3), pin.skew(offset)
            rows[:, 15 + 3 * foot : 18 + 3 * foot] = np.eye(3)
        jacobian[-3:, 6:9] = np.eye(3)
        turn = pin.log3(pin.Quaternion(quat_xyzw).normalized().matrix() @ rotation.T)
        innovation = np.append((offsets + mean[:3]).ravel() - mean[15:], turn)
        noise = np.diag(np.repeat((KINEMATIC_ERROR, ORIENTATION_ERROR), (size - 15, 3)) ** 2)
        gain = np.linalg.solve(jacobian @ covariance @ jacobian.T + noise, jacobian @ covariance).T
        mean += gain @ innovation
        self.rotation, mean[6:9] = pin.exp3(mean[6:9]) @ rotation, 0.0
        covariance = (np.eye(size) - gain @ jacobian) @ covariance
        self.covariance = (covariance + covariance.T) / 2

    def _legs(self, position: Array, velocity: Array) -> tuple[Array, Array]:
        """The feet's centres from the IMU and their angular velocities, (F, 3) in its axes."""
        model = self._model
        robot, data = model.pinocchio, model.scratch
        q = model.configuration(pin.neutral(robot)[:7], position)
        pin.forwardKinematics(robot, data, q, model.velocity(np.zeros(6), velocity))
        pin.updateFramePlacements(robot, data)
        origin, centres, spins = data.oMf[self._imu].translation, [], []
        for foot in model.feet:
            frame = model.frames[foot.link]
            centres.append(data.oMf[frame].act(foot.sole[0]) - origin)
            spins.append(pin.getFrameVelocity(robot, data, frame, pin.WORLD).angular.copy())
        return np.array(centres), np.array(spins)
