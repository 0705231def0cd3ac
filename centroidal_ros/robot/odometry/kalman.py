"""An error-state Kalman filter for an IMU and the feet that it stands on (Bloesch et al. 2012).

The mean follows every IMU sample. The covariance moves only when the feet correct the mean,
over all the samples since, which is what makes the filter cheap.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.poses import as_matrix, multiply, rotate, turn_by
from centroidal_ros.robot.model.library import pin

# The error state, all in world axes but the biases. Each foot's position follows these.
POSITION, VELOCITY, ATTITUDE, ACCEL_BIAS, GYRO_BIAS = (slice(at, at + 3) for at in range(0, 15, 3))
IMU_STATES = 15

# Noise densities of a MEMS IMU at rest: [m/s²/√Hz], [rad/s/√Hz], and per √s for the two biases.
_DENSITIES = 2e-3, 2e-4, 7e-4, 4e-5
# Standard deviations at the start: [m/s] of a robot that may be walking, [m/s²], [rad/s].
_SPEED_ERROR, _ACCEL_BIAS_ERROR, _GYRO_BIAS_ERROR = 0.3, 0.1, 0.003
_LEVEL_BIAS_SHARE = 0.2  # of that bias is allowed across gravity, where it looks like a tilt
_LEVELLING_NOISE, _LEVELLING_TIME = 3e-5, 0.5  # [rad²/s or m²/s] on a guessed tilt, fading in [s]
_ALIASING = 0.1  # share of each step in acceleration that samples miss of an impact or vibration


class Correction(NamedTuple):
    """What the backward pass needs of one correction by the feet."""

    stamp_ns: int
    gain: Array  # (states, states): from an error after `predict` to the error before it
    change: Array  # (states,) of the mean


class InertialFilter:
    """The IMU's motion in the world, its biases, and the position of each foot."""

    def __init__(self, tilt_error: float, feet: int, gravity: float) -> None:
        """`tilt_error` [rad] is that of the first orientation, whose heading is the world's."""
        self.quat: Sequence[float] = 0.0, 0.0, 0.0, 1.0
        self.mean = np.zeros(IMU_STATES + 3 * feet)  # its attitude part stays zero
        self.position, self.velocity = self.mean[POSITION], self.mean[VELOCITY]
        self.feet = self.mean[IMU_STATES:].reshape(-1, 3)
        self.force = 0.0, 0.0, gravity  # [m/s²], specific, world axes, at the last sample
        self.levelling = 0.0  # [s] for which a guessed tilt, and so the height, stay loose
        self.elapsed = 0.0  # [s] by which the mean is ahead of the covariance
        errors = 1e-3, _SPEED_ERROR, tilt_error, _ACCEL_BIAS_ERROR, _GYRO_BIAS_ERROR, *[1.0] * feet
        self.covariance = np.diag(np.repeat(errors, 3) ** 2)
        self.covariance[ATTITUDE, ATTITUDE][2, 2] = 1e-6
        self._corrections: list[Correction] | None = None
        self._gravity = gravity
        self._impulse = 0.0, 0.0, 0.0  # [m/s] of that force since the last `predict`
        self._missed = 0.0  # [m²/s²]: the variance that impacts added to it
        self._followed: float | None = None  # [m²/s²] of a velocity that was given
        self._gain = self._transition = np.eye(len(self.mean))
        self._densities = np.repeat((0.0, *_DENSITIES, *[0.0] * feet), 3) ** 2

    def record(self, corrections: list[Correction] | None, stamp_ns: int) -> None:
        """Add to this list, if any, from now on. The backward pass stops at this start."""
        self._corrections = corrections
        if corrections is not None:
            corrections.append(Correction(stamp_ns, 0.0 * self._transition, 0.0 * self.mean))

    def guess_tilt(self, to_world: Array) -> None:
        """Start from a rotation (3, 3), and keep its errors out of the bias across gravity."""
        self.quat, up = pin.Quaternion(to_world).normalized().coeffs().tolist(), to_world[2]
        shares = np.outer(up, up) + _LEVEL_BIAS_SHARE**2 * np.eye(3)
        self.covariance[ACCEL_BIAS, ACCEL_BIAS] = _ACCEL_BIAS_ERROR**2 * shares
        self.levelling = _LEVELLING_TIME

    def placement(self, gyro: Array) -> tuple[Array, Array]:
        """The IMU's pose (7,) in the world, and its twist (6,) in its own axes."""
        mean, (x, y, z, w), (p, q, r) = self.mean.tolist(), self.quat, gyro.tolist()
        linear, (i, j, k) = rotate((x, y, z, -w), mean[VELOCITY]), mean[GYRO_BIAS]
        return np.array((*mean[POSITION], x, y, z, w)), np.array((*linear, p - i, q - j, r - k))

    def integrate(self, step: float, gyro: Array, specific_force: Array) -> None:
        """Move the mean over `step` [s] with the readings at its end, in the IMU's axes.

        This runs at the IMU's rate, so it uses plain floats, which are quicker at this size.
        """
        mean = self.mean.tolist()
        (p, q, r), (i, j, k) = gyro.tolist(), mean[GYRO_BIAS]
        half_turn = turn_by((p - i) * step / 2, (q - j) * step / 2, (r - k) * step / 2)
        midway = multiply(self.quat, half_turn)
        self.quat = multiply(midway, half_turn)
        self.elapsed += step
        (a, b, c), (i, j, k) = specific_force.tolist(), mean[ACCEL_BIAS]
        force = rotate(midway, (a - i, b - j, c - k))
        self._missed += (_ALIASING * math.dist(force, self.force) * step) ** 2
        self.force = force
        dx, dy, dz = force[0] * step, force[1] * step, force[2] * step
        self._impulse = self._impulse[0] + dx, self._impulse[1] + dy, self._impulse[2] + dz
        dz -= self._gravity * step
        x, y, z, vx, vy, vz = mean[:6]
        x, y, z = x + (vx + dx / 2) * step, y + (vy + dy / 2) * step, z + (vz + dz / 2) * step
        self.mean[:6] = x, y, z, vx + dx, vy + dy, vz + dz

    def follow(self, step: float, velocity: Array, variance: float) -> None:
        """Move the mean over `step` [s] without the accelerometer, to a velocity (3,) [m/s]."""
        self.position += (self.velocity + velocity) * (step / 2)
        self.velocity[:] = velocity
        self.elapsed += step
        self._followed = variance

    def predict(self, foot_densities: Array, inflation: tuple[float, float] | None) -> None:
        """Bring the covariance up to the mean. The feet wandered by (F,) [m²/s] meanwhile.

        `inflation` is how far the velocity [m/s] and the attitude [rad] have turned out to be off.
        """
        step, transition = self.elapsed, self._transition
        turn = as_matrix((0.0, 0.0, 0.0, *self.quat))[:3, :3] * -step
        transition[0, 3] = transition[1, 4] = transition[2, 5] = step
        transition[ATTITUDE, GYRO_BIAS] = turn
        self._densities[IMU_STATES:] = foot_densities.repeat(3)
        noise = self._densities * step
        if self._followed is None:
            x, y, z = self._impulse
            transition[3, 3] = transition[4, 4] = transition[5, 5] = 1.0
            transition[VELOCITY, ATTITUDE] = (0, z, -y), (-z, 0, x), (y, -x, 0)
            transition[VELOCITY, ACCEL_BIAS] = turn
            noise[VELOCITY] += self._missed
        else:
            transition[VELOCITY] = transition[POSITION, VELOCITY] = 0.0
            noise[POSITION], noise[VELOCITY] = self._followed * step * step, self._followed
        if self.levelling:  # the height, roll and pitch
            noise[[2, 6, 7]] += _LEVELLING_NOISE * self.levelling / _LEVELLING_TIME * step
            self.levelling = max(self.levelling - step, 0.0)
        if inflation is not None:
            noise[3:9] += np.repeat(inflation, 3) ** 2
            noise[IMU_STATES:] += inflation[1] ** 2  # at about 1 m from the IMU
        spread = transition.dot(self.covariance)
        self.covariance = spread.dot(transition.T)
        self.covariance.ravel()[:: len(noise) + 1] += noise
        if self._corrections is not None:
            self._gain = np.linalg.solve(self.covariance, spread).T.astype(np.float32)
        self.elapsed = self._missed = 0.0
        self._impulse, self._followed = (0.0, 0.0, 0.0), None

    def correct(self, stamp_ns: int, jacobian: Array, innovation: Array, variance: Array) -> Array:
        """Take M independent measurements, after `predict`. Gives the mean's change (states,)."""
        cross = jacobian.dot(self.covariance)
        expected = cross.dot(jacobian.T)
        expected.ravel()[:: len(variance) + 1] += variance
        gain = np.linalg.solve(expected, cross)
        change = innovation.dot(gain)
        covariance = self.covariance - cross.T.dot(gain)
        self.covariance = (covariance + covariance.T) * 0.5
        self.mean += change
        self.mean[ATTITUDE] = 0.0
        self.quat = multiply(turn_by(*change[ATTITUDE].tolist()), self.quat)
        if self._corrections is not None:
            self._corrections.append(Correction(stamp_ns, self._gain, change))
        return change


def backward_pass(corrections: list[Correction], stamps_ns: Stamps) -> Array:
    """(N, IMU_STATES): what later corrections add to the mean at stamps (N,) (Rauch et al. 1965).

    Between two of them it is interpolated, so that the smoothed mean makes no jump at either.
    """
    changes = np.array([each.change for each in corrections])
    after = np.zeros_like(changes)
    for at in range(len(corrections) - 1, 0, -1):
        after[at - 1] = corrections[at].gain.dot(after[at] + changes[at])
    # Each has two knots: just before it, its own change is still to come.
    knots_ns = np.add.outer([each.stamp_ns - stamps_ns[0] for each in corrections], (-1e-3, 0.0))
    errors = np.stack((after + changes, after), axis=1)[..., :IMU_STATES].reshape(-1, IMU_STATES)
    columns = [np.interp(stamps_ns - stamps_ns[0], knots_ns.ravel(), each) for each in errors.T]
    return np.column_stack(columns)
