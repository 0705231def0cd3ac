"""The base from an IMU and the legs: what corrects the Kalman filter, and when it is believed."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.poses import rotate, turn_between
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.base import NEVER, BaseSource, BaseState, Roughness, rougher
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, BaseStream, ImuStream
from centroidal_ros.robot.model.kinematics import FootKinematics, coordinates, foot_motion, skew
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.odometry import kalman
from centroidal_ros.robot.odometry.kalman import ATTITUDE, IMU_STATES, POSITION, VELOCITY
from centroidal_ros.robot.odometry.stance import FIRM, LegVelocity, StanceEvidence, floor_sites
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.streams.stream import History, Knot

Loads = Callable[[int], list[float] | None]  # each foot's share of the weight at a stamp

_NO_VELOCITY = "the feet slip or do not stand, so the legs cannot tell the velocity"
_STARTING = "the velocity needs a few more samples"
_IN_THE_AIR = "the robot started in the air, and has not landed"
_NO_WRENCH = "the feet slip, fly or land, and no accelerometer tells the body's motion"

_LEGS_ROUGHNESS = Roughness(0.005, 0.03, 0.0)  # so that a change of stance makes no spike
_RECOVERY_NS = NS_PER_S // 10  # for the wrench filter to forget a wrong velocity
_START_NS = 3 * NS_PER_S // 10  # for which an uncertain velocity is no fault
_WARNING_NS = 2 * NS_PER_S  # a warning outlasts its cause, so that /diagnostics shows it
_LANDING_TIME, _LANDED = 0.02, 0.5  # [s] over which this share of the weight means a landing
_LONGEST_GAP = 0.25  # [s] that the filter integrates over
_UNSET = [0.0, 0.0, 0.0, 1.0]  # the orientation of a message whose driver has none


class Reading(NamedTuple):
    """An IMU's sample, which has a force, an orientation or both, and the joints at its stamp."""

    stamp_ns: int
    gyro: Array  # (3,) [rad/s], in the IMU's axes
    force: Array | None  # (3,) [m/s²], specific, in the same
    quat_xyzw: Sequence[float] | None
    joint_position: Array
    joint_velocity: Array


class LeggedBase(BaseSource):
    """Starts the filter, restarts it, and says what to withhold. The base is the IMU's link."""

    stream: ImuStream

    def __init__(self, inputs: InputQueue, stream: ImuStream, loads: Loads) -> None:
        if not inputs.model.feet:
            raise SettingsError(
                "base imu needs feet to stand on, and the URDF shows none. Set feet, or use "
                "base odometry, tf or fixed."
            )
        super().__init__(inputs)
        self.stream, self._loads = stream, loads
        self.corrections: list[kalman.Correction] | None = None  # kept for `smooth`, if a list
        self._filter: LeggedFilter | None = None
        self._motion = BaseStream("imu", inputs.model, inputs)  # interpolates between the states
        self._states: History[BaseState] = History(inputs)
        self._started_ns = self._rough_ns = self._warned_ns = NEVER
        self._read_as: object = None  # the IMU's link and revision, when the filter started
        self._conventions = self.stream.conventions
        self._last_force = NEVER, [0.0] * 3  # with its stamp
        self._inertial = False  # the last sample had an acceleration
        self._load = 0.0  # share of the weight, until the robot has landed

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        states = self._states
        index = max(states.index(stamp_ns), 0)
        if states.stamps and states.stamps[index] == stamp_ns:
            return states.values[index]
        place, motion = self.stream.locate(stamp_ns), self._motion.at(stamp_ns)
        if not place or self.stream.values[place[0]].fault or not motion:
            return None
        return replace(states.values[index], pose=motion[0], twist=motion[1])

    def smooth(self, stamps_ns: Stamps, bases: Sequence[BaseState]) -> list[BaseState]:
        """The backward pass over N instants."""
        from scipy.spatial.transform import Rotation

        kept = self.corrections or []
        del kept[: max(bisect_right(kept, stamps_ns[0], key=attrgetter("stamp_ns")) - 1, 0)]
        errors = kalman.backward_pass(kept, stamps_ns)
        poses, twists = np.array([b.pose for b in bases]), np.array([b.twist for b in bases])
        before = Rotation.from_quat(poses[:, 3:])
        after = Rotation.from_rotvec(errors[:, ATTITUDE]) * before
        poses = np.hstack((poses[:, :3] + errors[:, POSITION], after.as_quat()))
        twists[:, :3] = after.inv().apply(before.apply(twists[:, :3]) + errors[:, VELOCITY])
        smoothed, ahead = [], stamps_ns.searchsorted(stamps_ns + _RECOVERY_NS, "right") - 1
        for base, pose, twist, row in zip(bases, poses, twists, ahead.tolist(), strict=True):
            # A smoothed wrench depends on later rows too, and feet that stand soon afterwards
            # restore a lost velocity. The smoothed velocity has no jumps, so no `correction`.
            later = bases[row]
            restored = self._inertial and not (later.lost or base.withheld)
            reasons = base.withheld or later.withheld, "" if restored else base.lost
            known = base.covariances, base.roughness
            smoothed.append(BaseState(pose, twist, base.link, None, *reasons, *known))
        return smoothed

    def _take(
        self, stamp_ns: int, link: str, gyro: Array, imu: Knot, joints: tuple[Array, Array]
    ) -> bool:
        if imu.fault:
            return False
        felt, parts = imu.row[ACCELEROMETER].tolist(), imu.position.tolist()
        force = None if math.isnan(sum(felt)) else imu.row[ACCELEROMETER]
        unset = math.isnan(parts[0]) or (force is not None and parts == _UNSET)
        quat, last = None if unset else parts, self._filter
        if (unset and force is None) or (math.isnan(sum(gyro.tolist())) and (unset or last)):
            text = "The IMU needs an orientation, or an angular velocity and an acceleration."
            self._inputs.health.drop("incomplete imu", text)
            return True
        step, was_flying = (stamp_ns - self._taken_ns) / NS_PER_S, self._load < _LANDED
        if force is not None:
            if self._last_force[0] == self._taken_ns and step < _LONGEST_GAP:
                jolt = math.dist(felt, self._last_force[1])
                self._roughness = rougher(self._roughness, jolt, step)
            self._last_force = stamp_ns, felt
        if was_flying:  # until something bears the body, the legs cannot tell its velocity
            up = math.hypot(*felt) if unset else rotate(parts, felt)[2]
            load = 1.0 if force is None else up / self._inputs.settings.gravity
            self._load += (load - self._load) * min(step / _LANDING_TIME, 1.0)
            if self._load < _LANDED and not any(felt) and not unset:
                force = None  # zeros are a perfect fall, or were left unfilled
        self._inertial, read_as = force is not None, (link, imu.revision)
        follows = read_as == self._read_as and step <= _LONGEST_GAP
        if last and follows and not (was_flying and self._inertial):
            last.update(Reading(stamp_ns, gyro, force, quat, *joints), self._loads)
        else:
            if self.stream.conventions != self._conventions:  # the last position is then wrong too
                last, self._conventions = None, self.stream.conventions
            first = Reading(stamp_ns, np.nan_to_num(gyro), force, quat, *joints)
            self._filter = last = LeggedFilter(self._inputs, link, first, last)
            self._started_ns, self._read_as = stamp_ns, read_as
            last.kalman.record(self.corrections, stamp_ns)
        self._keep(stamp_ns, last, gyro)
        return True

    def _keep(self, stamp_ns: int, estimate: "LeggedFilter", gyro: Array) -> None:
        """Append the filter's state, with the reasons to withhold its wrench or velocity."""
        if not (self._inertial or estimate.legs.smooth):
            self._rough_ns = stamp_ns
        withheld = _NO_WRENCH if stamp_ns <= self._rough_ns + _RECOVERY_NS else ""
        lost = _NO_VELOCITY if estimate.lost else ""
        if self._load < _LANDED:
            withheld = lost = _IN_THE_AIR
        elif lost and stamp_ns < self._started_ns + _START_NS:
            lost = _STARTING
        elif withheld or lost:
            self._warned_ns, what = stamp_ns, "wrench" if withheld else "velocity"
            text = f"With base imu, the {what} is withheld while {withheld or lost}."
            self._inputs.health.warn("leg odometry", text)
        elif stamp_ns > self._warned_ns + _WARNING_NS:
            self._inputs.health.clear("leg odometry")
        pose, twist = estimate.kalman.placement(gyro)
        self._motion.append(stamp_ns, Knot(pose, pose, pose, twist, self._started_ns))
        errors = estimate.covariances, self._roughness if self._inertial else _LEGS_ROUGHNESS
        state = pose, twist, estimate.link, estimate.correction, withheld, lost, *errors
        self._states.append(stamp_ns, BaseState(*state, source=self._started_ns))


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
    """Runs the Kalman filter for the IMU on a robot's `link`."""

    _q: Array  # Pinocchio's, at the last correction
    _under: tuple[float, ...]  # [m]: the point of the floor under the root, then

    def __init__(
        self, inputs: InputQueue, link: str, first: Reading, last: "LeggedFilter | None"
    ) -> None:
        """Stands the robot on the ground, at the origin or where the `last` filter had it."""
        settings, model = inputs.settings, inputs.model
        self.link, self._settings, self._model = link, settings, model
        self._stance, feet = StanceEvidence(model), len(model.feet)
        self.legs = LegVelocity(self._stance, settings.gravity)
        self.correction = np.zeros(3)  # [m/s]: the sum of velocity changes that no force made
        self._belt = np.array((*settings.ground_velocity, 0.0))
        self._sites = RobotSites(model, settings)
        self._stamp_ns, self._sites_ns = first.stamp_ns, NEVER
        self._loaded_ns = NEVER  # when the feet last showed a load
        self._hangs = False  # that is longer ago than any flight
        self._no_stance = 0.0  # [s] since a foot last stood, less any time in free fall
        self._slip = 0.0  # [m²/s²], mean square, of what may bear a lying or hanging body
        self._bias, self._bias_variance = np.zeros((2, 3))  # of the velocity's corrections
        self._jacobian = jacobian = np.eye(3 * feet + 7, IMU_STATES + 3 * feet, IMU_STATES)
        jacobian[_FEET, POSITION], jacobian[_FLOOR, POSITION] = np.tile(-np.eye(3), (feet, 1)), _UP
        jacobian[_TURN, ATTITUDE] = jacobian[_SITES, VELOCITY] = np.eye(3)
        tilt = _TILT_GUESSED if first.quat_xyzw is None else _TILT_GIVEN
        self.kalman = state = kalman.InertialFilter(tilt, feet, settings.gravity)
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
        else:
            state.quat = reading.quat_xyzw or state.quat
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
