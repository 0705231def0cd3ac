"""Runs the Kalman filter on a robot: what the legs and the IMU's orientation tell it, and when."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import rotate, turn_between
from centroidal_ros.robot.base import Loads
from centroidal_ros.robot.model.kinematics import FootKinematics, foot_motion, root_from_link, skew
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.kalman import (
    ATTITUDE,
    IMU_STATES,
    POSITION,
    VELOCITY,
    InertialFilter,
    Measurement,
)
from centroidal_ros.robot.odometry.stance import (
    FIRM,
    LegVelocity,
    Lying,
    StanceEvidence,
    lying_sites,
)
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.settings import Settings

CORRECTION_PERIOD = 0.0075  # [s] at least. Feet drift far more slowly, so faster gains nothing.
# [rad √s] of an IMU's own orientation. Its tilt comes from the same readings, so it adds little.
_ORIENTATION_NOISE = np.array((3e-3, 3e-3, 5e-4))
_TILT_GIVEN, _TILT_GUESSED = 0.01, 0.1  # [rad] at the start
_AT_REST = 0.03  # share of gravity within which an accelerometer is taken to point up
_ORIENTATION_JUMP = 0.2  # [rad]; further from ours, the IMU has reset its own
_FLOOR_NOISE = 3e-4  # [leg lengths √s] of a standing foot's height over a floor that is given
_UNLOADED = 0.1  # share of the weight under which the feet's loads mean a flight
_LONGEST_FLIGHT_NS = NS_PER_S  # after that, the robot lies, hangs or has dead sensors
_LONGEST_SLIP = 0.5  # [s] for which all feet may slide while something bears the body
# [leg lengths / s] at which all that may bear a lying body slides, as an RMS over this time [s].
_MOST_SLIP, _SLIP_MEMORY = 0.2, 0.2
_LIKELY = 1e3  # the factor up to which a foot may be standing, beside other sites
_HANGING = 2.0  # by which the motion of feet that feel no load counts more
_MOST_ERROR = 0.3  # [leg lengths / s], a standard deviation
# Slip and soft ground are not in the model, and show as corrections that lean one way. The error
# is about this many times their sum over the first time [s], as an RMS over the second.
_LEAN_FACTOR, _LEAN_TIME, _LEAN_MEMORY = 5.0, 0.03, 0.5
_FIRST_STEP_TIME = 0.08  # [s] in which a start among moving feet finds those that stand
_SITES_PERIOD_NS = NS_PER_S // 10  # between two looks for other sites, while none is on the floor
_UP = np.array((0.0, 0.0, 1.0))


class LeggedFilter:
    """The pose and twist of an IMU on a robot with feet. `start`, then `update` at each sample."""

    def __init__(self, settings: Settings, model: RobotModel, link: str) -> None:
        self.link = link
        self.stance = StanceEvidence(model)
        self.legs = LegVelocity(self.stance, settings.gravity)
        self.stamp_ns = 0
        self.correction = np.zeros(3)  # [m/s]: the sum of velocity changes that no force made
        self.covariances = np.zeros((2, 3, 3))  # of the position and velocity, world axes
        self.speed_error = 0.0  # [m/s], a standard deviation along the worst axis
        self.unheld = 0.0  # [s] since a foot last stood, less any time in free fall
        self._level = settings.has_level_floor
        self._settings, self._model = settings, model
        self._belt = np.array((*settings.ground_velocity, 0.0))
        self._loaded_ns = -(2**63)  # when the feet last showed a load
        self._sites, self._sites_ns = RobotSites(model, settings), -(2**63)
        self._lying: Lying | None = None
        self._hangs = False  # the feet have felt no load for longer than a flight
        self._dispute = 0.0  # [m²/s²] by which what may bear the body lately moved
        self._lean, self._lean_variance = [0.0] * 3, [0.0] * 3
        # The rows: each foot's position, then the floor's height, then the orientation.
        rows = 3 * len(model.feet)
        self._jacobian = np.zeros((rows + 4, IMU_STATES + rows))
        self._jacobian[:rows, POSITION] = np.tile(-np.eye(3), (len(model.feet), 1))
        self._jacobian[:rows, IMU_STATES:] = np.eye(rows)
        self._jacobian[rows, POSITION] = _UP
        self._jacobian[rows + 1 :, ATTITUDE] = np.eye(3)
        self._innovation = np.zeros(rows + 4)
        self._variance = np.full(rows + 4, self.stance.kinematic_variance)

    @property
    def lost(self) -> bool:
        """Whether the velocity is too uncertain to give."""
        length = self.stance.length
        slides = self.unheld > _LONGEST_SLIP / 2 or self._dispute > (_MOST_SLIP * length) ** 2
        return slides or self.speed_error > _MOST_ERROR * length

    @property
    def heading(self) -> float:
        """[rad] of the root's x axis."""
        x, y, _ = rotate(self._q[3:7].tolist(), (1.0, 0.0, 0.0))
        return math.atan2(y, x)

    def start(
        self, stamp_ns: int, gyro: Array, specific_force: Array | None, quat_xyzw: Array | None,
        joints: tuple[Array, Array], last: "LeggedFilter | None" = None,
    ) -> None:  # fmt: skip
        """Stand the robot on the ground, at the origin or where the `last` filter had it.

        Without an orientation it faces along x, or as it last did.
        """
        model, gravity = self._model, self._settings.gravity
        tilt = _TILT_GUESSED if quat_xyzw is None else _TILT_GIVEN
        self.kalman = kalman = InertialFilter(np.eye(3), tilt, len(model.feet), gravity)
        if quat_xyzw is not None:
            kalman.turn_to(pin.Quaternion(quat_xyzw).matrix())
        elif specific_force is not None:
            self._level_roughly(
                specific_force, last.heading if last else 0.0, *self._robot(gyro, joints)
            )
        q, v = self._robot(gyro, joints)
        feet = foot_motion(model, q, v, self._belt)
        self._under: tuple[float, ...] = last._under if last else (0.0, 0.0, self._settings.floor)
        lying = lying_sites(self._sites, q, v, feet, self._belt)
        lowest = lying.floor if lying else feet.pivots[:, 2].min()
        kalman.position[:] = np.subtract(self._under, (q[0], q[1], lowest))
        self._q = q
        kalman.feet[:] = feet.centres + kalman.position
        kalman.velocity[:] = self.legs.start(
            feet, pin.centerOfMass(model.pinocchio, model.scratch, q)
        )
        self.stamp_ns, self._rolling = stamp_ns, feet.rolling
        self._start_variance = 0.0 if specific_force is None else float((feet.slip**2).mean())
        self._report(0.0)
        if specific_force is None:
            self.speed_error = math.sqrt(self.legs.variance)

    def update(
        self, stamp_ns: int, gyro: Array, specific_force: Array | None, quat_xyzw: Array | None,
        joints: tuple[Array, Array], loads: Loads,
    ) -> None:  # fmt: skip
        """Take a sample with a specific force, an orientation or both, in the IMU's axes.

        `joints` are positions and velocities.
        """
        kalman, model = self.kalman, self._model
        step, self.stamp_ns = (stamp_ns - self.stamp_ns) / NS_PER_S, stamp_ns
        if specific_force is not None:
            kalman.integrate(step, gyro, specific_force)
        else:
            kalman.turn_to(pin.Quaternion(quat_xyzw).matrix())
            q, v = self._robot(gyro, joints)
            com = pin.centerOfMass(model.pinocchio, model.scratch, q, v)
            com_velocity = model.scratch.vcom[0].copy()
            feet = foot_motion(model, q, v, self._belt)
            change = self.legs.change(step, feet, com, com_velocity, self._shares(loads))
            kalman.follow(step, kalman.velocity + change, self.legs.variance)
            self.speed_error = math.sqrt(self.legs.variance)
        if kalman.elapsed >= CORRECTION_PERIOD:
            self._q, v = self._robot(gyro, joints)
            feet = foot_motion(model, self._q, v, self._belt)
            if self._lying or stamp_ns >= self._sites_ns:
                self._lying = lying_sites(self._sites, self._q, v, feet, self._belt)
                self._sites_ns = stamp_ns + _SITES_PERIOD_NS
            lowest = self._lying.floor if self._lying else min(feet.pivots[:, 2].tolist())
            self._under = *self._q[:2].tolist(), lowest
            self._correct(feet, quat_xyzw, self._shares(loads), specific_force is not None)

    def _level_roughly(self, specific_force: Array, heading: float, q: Array, v: Array) -> None:
        """Up is where the accelerometer points, or in mid-stride from the feet to the CoM."""
        model, up = self._model, specific_force
        if abs(math.hypot(*up) / self._settings.gravity - 1.0) > _AT_REST:
            feet = foot_motion(model, q, v, self._belt).centres.mean(axis=0)
            up = pin.centerOfMass(model.pinocchio, model.scratch, q) - feet
        level = pin.Quaternion.FromTwoVectors(up, _UP).matrix()
        x, y, _ = level.dot(pin.Quaternion(q[3:7]).matrix()[:, 0])
        self.kalman.turn_to(pin.exp3((heading - math.atan2(y, x)) * _UP).dot(level))
        self.kalman.distrust_tilt(level[2])

    def _robot(self, gyro: Array, joints: tuple[Array, Array]) -> tuple[Array, Array]:
        """Pinocchio's q and v. A velocity that is not known yet counts as zero."""
        model, (position, velocity) = self._model, joints
        if math.isnan(sum(velocity.tolist())):
            velocity = np.nan_to_num(velocity)
        pose, twist = root_from_link(
            model, self.link, *self.kalman.placement(gyro), position, velocity
        )
        return model.configuration(pose, position), model.velocity(twist, velocity)

    def _shares(self, loads: Loads) -> list[float] | None:
        """Each foot's share of their load; zeros in a flight, and None if the loads say nothing."""
        self._hangs = False
        if (borne := loads(self.stamp_ns)) is None:
            return None
        if (total := sum(borne)) >= _UNLOADED:
            self._loaded_ns = self.stamp_ns
            return [load / total for load in borne]
        self._hangs = self.stamp_ns - self._loaded_ns >= _LONGEST_FLIGHT_NS
        return None if self._hangs else [0.0] * len(borne)

    def _correct(
        self,
        feet: FootKinematics,
        quat_xyzw: Array | None,
        shares: list[float] | None,
        inertial: bool,
    ) -> None:
        kalman, stance, step = self.kalman, self.stance, self.kalman.elapsed
        variance = sum(kalman.covariance.diagonal().tolist()[VELOCITY])
        lying, upset, dispute = self._lying, None, 0.0
        factors = stance.factors(step, feet, variance, shares, lying and lying.highest_floor)
        holds = min(stance.surprises) < FIRM
        if lying:
            slip, slip_variance, dispute = stance.resting(lying, variance)
            holds = dispute < stance.speed_variance or min(factors) < _LIKELY
        elif self._hangs:  # the legs may be moving the feet and not the body
            dispute = (_HANGING * math.dist(feet.slip.mean(axis=0), kalman.velocity)) ** 2
        self._dispute += (dispute - self._dispute) * min(step / _SLIP_MEMORY, 1.0)
        if not inertial or holds:
            self.unheld = 0.0
        else:
            self.unheld += step * min(math.hypot(*kalman.force) / self._settings.gravity, 1.0)
            if self.unheld > _LONGEST_SLIP:  # it is the estimate that slid, so widen the gate
                upset = np.linalg.norm(feet.slip, axis=1).min(), _TILT_GUESSED / 2
        if quat_xyzw is not None:
            turn = turn_between(kalman.quat, quat_xyzw.tolist())
            if (angle := math.hypot(*turn)) > _ORIENTATION_JUMP:
                upset = 2 * math.hypot(*kalman.velocity), angle
        kalman.feet += (feet.rolling + self._rolling) * (step / 2) + self._belt * step
        self._rolling = feet.rolling
        kalman.predict(stance.wander(factors, feet), upset)

        jacobian, innovation, noise = self._jacobian, self._innovation, self._variance
        rows = feet.centres.size
        jacobian[:rows, ATTITUDE] = skew(feet.centres - kalman.position)
        innovation[:rows] = (feet.centres - kalman.feet).ravel()
        innovation[rows:], noise[rows:] = 0.0, 1e9
        if (self._level or kalman.levelling) and not lying:
            lowest = feet.pivots[:, 2].argmin()
            innovation[rows] = self._settings.floor - feet.pivots[lowest, 2]
            noise[rows] = (_FLOOR_NOISE * stance.length) ** 2 * factors[lowest] / step
        if quat_xyzw is not None:
            innovation[rows + 1 :] = turn
            noise[rows + 1 :] = _ORIENTATION_NOISE**2 / step if inertial else 1e-12
        if lying and inertial:
            jacobian = np.vstack((jacobian, np.eye(jacobian.shape[1])[VELOCITY]))
            innovation = np.append(innovation, -slip)
            noise = np.append(noise, [slip_variance] * 3)
        change = kalman.correct(self.stamp_ns, Measurement(jacobian, innovation, noise))[VELOCITY]
        self.correction = self.correction + change
        # Corrections are no sign of slip while the filter is still finding the velocity.
        settled = min(0.15 * math.sqrt(stance.speed_variance / variance), 1.0)
        fading = math.exp(-step / _LEAN_TIME)
        self._lean = [
            fading * a + settled * b for a, b in zip(self._lean, change.tolist(), strict=True)
        ]
        self._report(step)

    def _report(self, step: float) -> None:
        self._start_variance *= math.exp(-step / _FIRST_STEP_TIME)
        covariance, share = self.kalman.covariance, min(step / _LEAN_MEMORY, 1.0)
        both = self.covariances = np.array(
            (covariance[POSITION, POSITION], covariance[VELOCITY, VELOCITY])
        )
        for axis, lean in enumerate(self._lean):
            self._lean_variance[axis] += (
                (_LEAN_FACTOR * lean) ** 2 - self._lean_variance[axis]
            ) * share
            both[1, axis, axis] += self._lean_variance[axis] + self._start_variance
        self.speed_error = math.sqrt(max(both[1].diagonal().tolist()))
