"""The base from an IMU and the legs, by an error-state Kalman filter (Bloesch et al. 2012).

The mean follows every IMU sample. The covariance moves only when the feet correct the mean,
over all the samples since, which is what makes the filter cheap.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.poses import as_matrix, multiply, rotate, turn_between, turn_by
from centroidal_ros.robot.model.kinematics import FootKinematics, coordinates, foot_motion, skew
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.stance import FIRM, LegVelocity, StanceEvidence, floor_sites
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.settings import Settings
from centroidal_ros.streams.stream import NEVER

Loads = Callable[[int], list[float] | None]  # each foot's share of the weight at a stamp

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


class Reading(NamedTuple):
    """An IMU's sample, which has a force, an orientation or both, and the joints at its stamp."""

    stamp_ns: int
    gyro: Array  # (3,) [rad/s], in the IMU's axes
    force: Array | None  # (3,) [m/s²], specific, in the same
    quat_xyzw: Sequence[float] | None
    joint_position: Array
    joint_velocity: Array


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

    def record(self, corrections: list[Correction], stamp_ns: int) -> None:
        """Add to this list from now on. The backward pass stops at this start."""
        self._corrections = corrections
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


def backward_pass(
    corrections: list[Correction], stamps_ns: Stamps, poses: Array, twists: Array
) -> tuple[Array, Array]:
    """Poses (N, 7) and twists (N, 6), with what later corrections add to them (Rauch et al. 1965).

    That is interpolated, so that they make no jumps. Corrections before the stamps are deleted.
    """
    from scipy.spatial.transform import Rotation

    del corrections[: max(bisect_right([c.stamp_ns for c in corrections], stamps_ns[0]) - 1, 0)]
    changes = np.array([each.change for each in corrections])
    after = np.zeros_like(changes)
    for at in range(len(corrections) - 1, 0, -1):
        after[at - 1] = corrections[at].gain.dot(after[at] + changes[at])
    # Each has two knots: just before it, its own change is still to come.
    knots_ns = np.add.outer([each.stamp_ns - stamps_ns[0] for each in corrections], (-1e-3, 0.0))
    errors = np.stack((after + changes, after), axis=1)[..., :IMU_STATES].reshape(-1, IMU_STATES)
    columns = [np.interp(stamps_ns - stamps_ns[0], knots_ns.ravel(), each) for each in errors.T]
    errors, filtered = np.column_stack(columns), Rotation.from_quat(poses[:, 3:])
    turned = Rotation.from_rotvec(errors[:, ATTITUDE]) * filtered
    twists[:, :3] = turned.inv().apply(filtered.apply(twists[:, :3]) + errors[:, VELOCITY])
    return np.hstack((poses[:, :3] + errors[:, POSITION], turned.as_quat())), twists


# L is the leg's length.
_CORRECTION_PERIOD = 0.0075  # [s] at least. Feet drift far more slowly, so faster gains nothing
_SITES_PERIOD_NS = NS_PER_S // 10  # between searches for other sites, while none is on the floor
_KINEMATIC_ERROR = 7e-4  # [L] of a foot's position
_FLOOR_NOISE = 3e-4  # [L √s] of a standing foot's height over a floor that is given
# [rad √s] of an IMU's own orientation. Its tilt comes from the same readings, so it adds little.
_ORIENTATION_NOISE = np.array((3e-3, 3e-3, 5e-4))
_ORIENTATION_JUMP = 0.2  # [rad]; further from ours, the IMU has reset its own
_TILT_GIVEN, _TILT_GUESSED = 0.01, 0.1  # [rad] of error at the start
_AT_REST = 0.03  # share of gravity within which an accelerometer is taken to point up
_FIRST_STEP_TIME = 0.08  # [s] in which a start among moving feet finds those that stand
_UNLOADED = 0.1  # share of the weight under which the feet's loads mean a flight
_LONGEST_FLIGHT_NS = NS_PER_S  # after that, the robot lies, hangs or has dead sensors
_HANGING = 2.0  # factor on the slip of its feet from then on, as the legs may be moving only them
_LIKELY = 1e3  # the evidence against a foot up to which it may be standing, beside other sites
_LONGEST_SLIP = 0.5  # [s] without stance, after which the covariance is inflated to accept the feet
# The velocity is withheld beyond this standard deviation [L/s], and while all that may bear a
# lying or hanging body slides at this speed [L/s], as an RMS over this time [s].
_MOST_ERROR, _MOST_SLIP, _SLIP_MEMORY = 0.3, 0.2, 0.2
# Slip and soft ground are not in the model, and show as corrections that are biased one way. The
# error is about this many times their sum over the first time [s], as an RMS over the second.
_BIAS_FACTOR, _BIAS_TIME, _BIAS_MEMORY = 5.0, 0.03, 0.5
_SETTLED = 0.15  # of a standing foot's speed noise: the error of a velocity that has been found
# The measurements: each foot's position, then these. A huge variance leaves one out.
_FEET, _FLOOR, _TURN, _SITES = slice(-7), -7, slice(-6, -3), slice(-3, None)
_UP = np.array((0.0, 0.0, 1.0))


class LeggedFilter:
    """Runs that filter for the IMU on a robot's `link`, and corrects it by what stands."""

    _q: Array  # Pinocchio's, at the last correction
    _under: tuple[float, ...]  # [m]: the point of the floor under the root, then

    def __init__(
        self, settings: Settings, model: RobotModel, link: str, first: Reading,
        last: "LeggedFilter | None" = None,
    ) -> None:  # fmt: skip
        """Stands the robot on the ground, at the origin or where the `last` filter had it."""
        self.link, self._settings, self._model = link, settings, model
        self._stance, feet = StanceEvidence(model), len(model.feet)
        self.legs = LegVelocity(self._stance, settings.gravity)
        self.correction = np.zeros(3)  # [m/s]: the sum of velocity changes that no force made
        self._belt = np.array((*settings.ground_velocity, 0.0))
        # In the air the filter restarts at every sample, and finding the sites is slow.
        known = last._sites if last and last._model is model else None
        self._sites: RobotSites = known or RobotSites(model, settings)
        self._stamp_ns, self._sites_ns = first.stamp_ns, NEVER
        self._loaded_ns = NEVER  # when the feet last showed a load
        self._hangs = False  # the feet have been unloaded for longer than any flight
        self._no_stance = 0.0  # [s] since a foot last stood, less any time in free fall
        self._slip = 0.0  # [m²/s²], mean square, of what may bear a lying or hanging body
        self._bias, self._bias_variance = np.zeros((2, 3))  # of the velocity's corrections
        self._jacobian = jacobian = np.eye(3 * feet + 7, IMU_STATES + 3 * feet, IMU_STATES)
        jacobian[_FEET, POSITION], jacobian[_FLOOR, POSITION] = np.tile(-np.eye(3), (feet, 1)), _UP
        jacobian[_TURN, ATTITUDE] = jacobian[_SITES, VELOCITY] = np.eye(3)
        tilt = _TILT_GUESSED if first.quat_xyzw is None else _TILT_GIVEN
        self.kalman = state = InertialFilter(tilt, feet, settings.gravity)
        if first.quat_xyzw is not None:
            state.quat = first.quat_xyzw
        else:
            self._guess_tilt(first, _heading(np.eye(3), last._q) if last else 0.0)
        q, v, placed = self._robot(first)
        self._q, self._rolling = q, placed.rolling
        self._under = last._under if last else (0.0, 0.0, settings.floor)
        self._down = down = floor_sites(self._sites, q, v, placed, self._belt)
        lowest = down.floor if down else placed.pivots[:, 2].min()
        state.position[:] = np.subtract(self._under, (q[0], q[1], lowest))
        state.feet[:] = placed.centres + state.position
        com = pin.centerOfMass(model.pinocchio, model.scratch, q)
        state.velocity[:] = self.legs.standing(0.0, placed, com, None)
        self._start_variance = 0.0 if first.force is None else float((placed.slip**2).mean())
        self._update_covariances(0.0)
        if first.force is None:
            self._speed_variance = self.legs.variance

    @property
    def lost(self) -> bool:
        """Whether the velocity is too uncertain to give."""
        length = self._stance.length
        slides = self._no_stance > _LONGEST_SLIP / 2 or self._slip > (_MOST_SLIP * length) ** 2
        return slides or self._speed_variance > (_MOST_ERROR * length) ** 2

    def update(self, reading: Reading, loads: Loads) -> None:
        state, model, stamp_ns = self.kalman, self._model, reading.stamp_ns
        step, self._stamp_ns = (stamp_ns - self._stamp_ns) / NS_PER_S, stamp_ns
        if reading.force is not None:
            state.integrate(step, reading.gyro, reading.force)
        elif reading.quat_xyzw is not None:
            state.quat = reading.quat_xyzw
            q, v, feet = self._robot(reading)
            com = pin.centerOfMass(model.pinocchio, model.scratch, q, v)
            change = self.legs.change(step, feet, com, model.scratch.vcom[0], self._shares(loads))
            state.follow(step, state.velocity + change, self.legs.variance)
            self._speed_variance = self.legs.variance
        if state.elapsed >= _CORRECTION_PERIOD:
            self._q, v, feet = self._robot(reading)
            if self._down or stamp_ns >= self._sites_ns:
                self._down = floor_sites(self._sites, self._q, v, feet, self._belt)
                self._sites_ns = stamp_ns + _SITES_PERIOD_NS
            lowest = self._down.floor if self._down else min(feet.pivots[:, 2].tolist())
            self._under = *self._q[:2].tolist(), lowest
            self._correct(reading, feet, self._shares(loads))

    def _guess_tilt(self, reading: Reading, heading: float) -> None:
        """Up is where the accelerometer points, or in mid-stride from the feet to the CoM."""
        model, up, (q, _, feet) = self._model, reading.force, self._robot(reading)
        if up is None or abs(math.hypot(*up) / self._settings.gravity - 1.0) > _AT_REST:
            up = pin.centerOfMass(model.pinocchio, model.scratch, q) - feet.centres.mean(axis=0)
        level = pin.Quaternion.FromTwoVectors(up, _UP).matrix()
        self.kalman.guess_tilt(pin.exp3((heading - _heading(level, q)) * _UP).dot(level))

    def _robot(self, reading: Reading) -> tuple[Array, Array, FootKinematics]:
        """Pinocchio's q and v, and the feet. A velocity that is not known yet counts as zero."""
        _, gyro, _, _, position, velocity = reading
        if math.isnan(sum(velocity.tolist())):
            velocity = np.nan_to_num(velocity)
        q, v = coordinates(self._model, self.link, *self.kalman.placement(gyro), position, velocity)
        return q, v, foot_motion(self._model, q, v, self._belt)

    def _shares(self, loads: Loads) -> list[float] | None:
        """Each foot's share of their load; zeros in a flight, and None if the loads say nothing."""
        self._hangs = False
        if (shares := loads(self._stamp_ns)) is None:
            return None
        if (total := sum(shares)) >= _UNLOADED:
            self._loaded_ns = self._stamp_ns
            return [share / total for share in shares]
        self._hangs = self._stamp_ns - self._loaded_ns >= _LONGEST_FLIGHT_NS
        return None if self._hangs else [0.0] * len(shares)

    def _correct(self, reading: Reading, feet: FootKinematics, shares: list[float] | None) -> None:
        state, stance, down, step = self.kalman, self._stance, self._down, self.kalman.elapsed
        variance = sum(state.covariance.diagonal().tolist()[VELOCITY])
        factors = stance.factors(step, feet, variance, shares, down and down.highest_floor)
        innovation, noise = np.zeros(len(self._jacobian)), np.full(len(self._jacobian), 1e9)
        inertial, stands = reading.force is not None, min(stance.surprises) < FIRM
        inflation, slip = None, 0.0
        if down:
            error, error_variance, slip = down.velocity_error(variance, stance.length)
            stands = slip < stance.speed_variance or min(factors) < _LIKELY
            if inertial:
                innovation[_SITES], noise[_SITES] = -error, error_variance
        elif self._hangs:
            slip = (_HANGING * math.dist(feet.slip.mean(axis=0), state.velocity)) ** 2
        self._slip += (slip - self._slip) * min(step / _SLIP_MEMORY, 1.0)
        if stands or not inertial:
            self._no_stance = 0.0
        else:
            self._no_stance += step * min(math.hypot(*state.force) / self._settings.gravity, 1.0)
            if self._no_stance > _LONGEST_SLIP:
                inflation = np.linalg.norm(feet.slip, axis=1).min(), _TILT_GUESSED / 2
        if reading.quat_xyzw is not None:
            innovation[_TURN] = turn = turn_between(state.quat, reading.quat_xyzw)
            noise[_TURN] = _ORIENTATION_NOISE**2 / step if inertial else 1e-12
            if (angle := math.hypot(*turn)) > _ORIENTATION_JUMP:
                inflation = 2 * math.hypot(*state.velocity), angle
        state.feet += (feet.rolling + self._rolling) * (step / 2) + self._belt * step
        self._rolling = feet.rolling
        state.predict(stance.wander(factors, feet), inflation)

        self._jacobian[_FEET, ATTITUDE] = skew(feet.centres - state.position)
        innovation[_FEET] = (feet.centres - state.feet).ravel()
        noise[_FEET] = (_KINEMATIC_ERROR * stance.length) ** 2
        if (self._settings.has_level_floor or state.levelling) and not down:
            lowest = feet.pivots[:, 2].argmin()
            innovation[_FLOOR] = self._settings.floor - feet.pivots[lowest, 2]
            noise[_FLOOR] = (_FLOOR_NOISE * stance.length) ** 2 * factors[lowest] / step
        change = state.correct(self._stamp_ns, self._jacobian, innovation, noise)[VELOCITY]
        self.correction = self.correction + change
        # Corrections are no sign of slip while the filter is still finding the velocity.
        settled = min(_SETTLED * math.sqrt(stance.speed_variance / variance), 1.0)
        self._bias = math.exp(-step / _BIAS_TIME) * self._bias + settled * change
        self._update_covariances(step)

    def _update_covariances(self, step: float) -> None:
        """Of the position and velocity (2, 3, 3), world axes, with what the model leaves out."""
        self._start_variance *= math.exp(-step / _FIRST_STEP_TIME)
        own, share = self.kalman.covariance, min(step / _BIAS_MEMORY, 1.0)
        self._bias_variance += ((_BIAS_FACTOR * self._bias) ** 2 - self._bias_variance) * share
        velocity = own[VELOCITY, VELOCITY] + np.diag(self._bias_variance + self._start_variance)
        self.covariances = np.array((own[POSITION, POSITION], velocity))
        self._speed_variance = max(velocity.diagonal().tolist())  # [m²/s²] along the worst axis


def _heading(rotation: Array, q: Array) -> float:
    """[rad] of the root's x axis, once the whole robot has been turned by `rotation` (3, 3)."""
    x, y, _ = rotation.dot(rotate(q[3:7].tolist(), (1.0, 0.0, 0.0)))
    return math.atan2(y, x)
