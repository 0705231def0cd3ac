"""A Kalman filter that tells the CoM's motion from the tracker's lasting error.

A real tracker's error is smooth, so differentiated twice it is larger than the force. Physics
shows it: the foot that a body stands on keeps still, the ground pushes from under the feet, and a
walker rises and falls with the stride. Each axis has three sensors, then:

    the tracker's CoM               true velocity and acceleration + the tracker's error
    the CoM over the stance foot    true velocity + the foot's error
    the ground's reaction           true acceleration + a bias, such as a hand on a rail

With markers the first is nearly exact, and only the horizontal force is refined. For a skeleton
that is centred on the hips, the first says nothing.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import add, mul, sub
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.human.intake import ErrorSigns, Frame, RunningMean
from centroidal_ros.human.model.mechanics import MassModel
from centroidal_ros.human.model.proportions import ANKLES, HEELS, HIPS, TOES
from centroidal_ros.human.person import ERROR_TIME, HumanBody
from centroidal_ros.human.pressure import FootPressures, FootSize
from centroidal_ros.settings import Settings


class Tuning(NamedTuple):
    """Standard deviations, fitted to real trackers. docs/accuracy.md says how well they hold."""

    # A camera's error in the CoM's velocity [m/s]:
    error: float = 0.0145
    by_stretch: float = 3.7  # horizontal, per m of `ErrorSigns.stretch`
    by_stretch_up: float = 14.5
    by_limbs: float = 0.21  # fitted skeletons: horizontal, per m/s of the limbs about the CoM
    by_slip: float = 1.0  # fitted skeletons: per m/s at which the stance foot seems to move
    by_slip_up: float = 1.6
    # The stance foot's [m/s]:
    foot: float = 0.054
    by_scatter: float = 0.82  # per m/s by which its points disagree
    foot_up: float = 0.46  # vertical over horizontal
    # The CoM's true acceleration [m/s²], horizontal (sway) and vertical (bounce):
    sway: float = 0.31
    sway_walking: float = 1.5
    bounce: float = 1.2
    bounce_walking: float = 1.7
    # The error of the push, which here is the ground's reaction over the mass [m/s²]:
    push: float = 0.45
    by_camera: float = 1.2
    by_share: float = 0.9  # per m/s² between the feet's pushes, times w (1 − w) at a load share w
    compass: float = 0.72  # vertically, where the evidence is `_Feet.compass`


FITTED = Tuning()

# An axis's states. An error is a position, velocity and acceleration, like the CoM's.
_VELOCITY, _ACCELERATION, _BIAS, _TRACKER, _FOOT = 0, 1, 2, 3, 6
_SENSORS = np.zeros((4, 9))
_SENSORS[range(4), (_VELOCITY, _ACCELERATION) * 2] = 1.0
_SENSORS[range(4), (_TRACKER + 1, _TRACKER + 2, _FOOT + 1, _BIAS)] = 1.0
_ERROR_BAND, _ERROR_EDGE = 16.0, 18.0  # [rad/s]: where an error's velocity peaks, and rolls off
_ERROR_SHAPE = _ERROR_BAND**-2, 1.0, _ERROR_BAND * (_ERROR_BAND + 1.4 * _ERROR_EDGE)  # variances
# [s] times each sensor's variance: the density of the white noise that comes with it.
_WHITE = np.diag((0.0033, 0.0033 * _ERROR_SHAPE[2], 0.009, 0.033))
_IGNORED = 1e8  # the variance of a sensor that says nothing
_SLOW_ERROR = 0.55  # share of the tracker's error that follows the motion, and so is not removed
_JERKINESS = 16.0, 16.0, 2.5  # [1/s] at which the true acceleration is forgotten
_SPRING = 0.0, 0.0, 4.4  # [rad/s] of the pull of the velocity back to zero: only vertically
_FREE = 3.0  # [m/s²] added to `sway` for markers, so that the filter follows them
_BIAS_AT_START, _BIAS_DRIFT = 0.2, 0.1  # [m/s²], [m/s² per √s]
_AT_START = np.zeros((4, 9))  # the states' first variances, per variance of each process
_AT_START[0, _ACCELERATION], _AT_START[1, _BIAS] = 1.0, (_BIAS_AT_START / _BIAS_DRIFT) ** 2
_AT_START[2, _TRACKER:_FOOT] = _AT_START[3, _FOOT:] = _ERROR_SHAPE
_BIAS_GAIN = 0.25  # [1/s]: it drifts faster while the push keeps missing
# [s] over which corrections of the velocity are fed into the acceleration, so that the force
# integrates to the momentum.
_REPAYMENT = 1.0

_MEMORY = 0.4  # [s] of the running means
_WALKING = 2.8  # [m/s] of one foot relative to the other, at which a walk is in full stride
_OFF_COMPASS = 0.12, 0.42  # [m/s] off the compass gait at which that weighs less, and means a run
_TAKE_OFF = 1.3  # [m/s] of the CoM's climb or fall, which takes a jump
_RUN_OR_JUMP = 2.3, 9.0, 0.55  # in runs and jumps: `sway`, `bounce` and `foot`
_LIFT, _SLIP = 0.06, 0.55  # [m], [m/s], as in `_find_stance`, for a camera
_STILLNESS = 0.3, 0.3, 0.6, 0.6, 1.0, 1.0  # of the ankles, heels and toes: a toe rests longest
_COMPASS = 0.15  # [1/m]: twice the CoM's drop over the squared distance between the feet
_UNSURE = 0.5, 0.1  # [m/s], [s]: error and decay of a root-relative body's first velocity
_SLIDING = 0.6  # [m/s] beyond which a foot is not believed to stand
_LOWEST_COM = 0.3  # [m] over the soles; a lower one would make the push unbounded
_SETTLING = 0.2  # [s] in which a root-relative skeleton's lower foot is drawn to the floor
_FASTEST = 0.4  # [m/s] of the limbs or the stance foot; beyond it the error grows no more

Vector = Sequence[float]


class _Feet(NamedTuple):
    """At one instant, in the world's axes."""

    velocity: Vector  # [m/s] of the stance foot
    acceleration: Vector  # [m/s²]
    scatter: float  # [m²/s²] of its points' velocities, which disagree if they are noisy
    swing: float  # [m/s], horizontal, of one foot relative to the other
    # The CoM's vertical velocity [m/s] and acceleration [m/s²] in a compass gait, with straight
    # legs. A walker's are close to that, and a runner's are opposite.
    compass: tuple[float, float]


class ComFilter:
    """Follows one unbroken run."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._mean, self._covariance = np.zeros((3, 9, 1)), np.zeros((3, 9, 9))
        self.age = self._step = 0.0  # [s] since the first instant, and the last
        self._masses: MassModel | None = None
        self._swing = 0.0  # [m/s]: its recent peak
        self._limbs, self._slip, self._slip_up = (RunningMean(_MEMORY) for _ in range(3))
        self._scatter, self._misfit = RunningMean(_MEMORY), RunningMean(_MEMORY)
        self._owed = [0.0] * 3  # [m/s] of the velocity's corrections, not yet in the acceleration
        self._missed = 0j  # [m/s²]: the horizontal push's recent mean innovation
        self._offset = [0.0] * 3  # [m] from a root-relative skeleton's frame to the world
        self._velocity = self.acceleration = [0.0] * 3  # [m/s], and the [m/s²] that add up to it
        self.may_fly = 0.0  # from 0 to 1: the body runs or jumps, so it may be in the air

    def update(
        self, frame: Frame, body: HumanBody, ground: Vector, size: FootSize, on_feet: bool
    ) -> FootPressures:
        """Take the tracker's error out of the `body`, in place. Gives its feet as they were seen.

        The `ground` moves at x, y [m/s]. Gait is evidence only if the body is `on_feet` alone.
        """
        signs, step, settings = frame.signs, frame.step, self._settings
        motion, com = body.motion.tolist(), body.dynamics.com_motion.tolist()
        if signs.root_relative:  # it cannot show a belt
            ground = settings.ground_velocity
        belt, self._step, self.age = (*ground, 0.0), step, self.age + step
        if self._masses and body.masses is not self._masses:  # new mass parameters are no motion
            shift = (body.masses.shares - self._masses.shares) @ body.motion[:, 3:]
            self._mean[:, :2, 0] += shift.reshape(2, 3).T
        if step:
            self._mean = _discretised(round(step, 4))[0] @ self._mean
        else:
            foot = map(sub, _trailing_toe(motion)[3:6], belt) if signs.root_relative else [0] * 3
            self._mean[:, _VELOCITY, 0] = [*map(sub, com[3:6], foot)]
        self._masses, self._velocity = body.masses, self._mean[:, _VELOCITY, 0].tolist()
        velocity = self._velocity if signs.camera or signs.root_relative else com[3:6]
        feet = FootPressures(motion, com, [*map(sub, velocity, belt)], size)
        pushing = feet if on_feet and settings.gait_prior else None
        error = self._observe(body, motion, belt, signs, pushing)

        rates = [*map(sub, self._velocity + self.acceleration, com[3:])]
        if signs.root_relative:
            x, y, z = (old + step * rate for old, rate in zip(self._offset, rates, strict=False))
            sunk = settings.floor + feet.height - com[2] - z
            self._offset = [x, y, z + sunk * (min(step / _SETTLING, 1.0) if step else 1.0)]
        body.motion += (correction := np.array(self._offset + rates))
        body.dynamics.com_motion[:] += correction
        own, body.lasting = self._covariance[:, _VELOCITY, _VELOCITY].tolist(), sum(error) / 3
        body.filtered = [a + _SLOW_ERROR**2 * b for a, b in zip(own, error, strict=True)]
        return feet

    def _observe(
        self,
        body: HumanBody,
        motion: list[list[float]],
        belt: Vector,
        signs: ErrorSigns,
        feet: FootPressures | None,
    ) -> Vector:
        """Weigh the sensors and correct. Gives the variance [m²/s²] of the tracker's error (3,)."""
        tuning, camera, com = FITTED, signs.camera, body.dynamics.com_motion.tolist()
        # The ground's velocity as the tracker sees it, with its error in the CoM's.
        ground = [*map(add, belt, map(sub, com[3:6], self._velocity))]
        # About its own root, a fitted skeleton's feet are as smooth as markers.
        blur = 1 / 3 if signs.fitted and signs.root_relative else (1.0 + 2.0 * camera) / 3
        unsure = _UNSURE[0] * signs.root_relative * math.exp(-self.age / _UNSURE[1])
        stance = _find_stance(motion, ground, _LIFT * blur, _SLIP * blur**0.5 + unsure)
        slip = [*map(sub, stance.velocity, belt)]
        anchored = [*map(sub, com[3:], (*slip, *stance.acceleration))]  # if the foot were still
        rates = anchored if signs.root_relative else com[3:]
        walking, off_compass = self._judge_gait(stance, rates)
        error = self._tracker_error(signs, body, slip)

        # The variances of the processes: true acceleration, bias, and the two errors.
        sway = tuning.sway**2 + tuning.sway_walking**2 * walking + _FREE**2 * (1.0 - camera) ** 4
        sway += _RUN_OR_JUMP[0] ** 2 * self.may_fly
        bounce = tuning.bounce**2 + tuning.bounce_walking**2 * walking
        bounce += (_RUN_OR_JUMP[1] * self.may_fly) ** 2
        drift = _BIAS_DRIFT**2 + _BIAS_GAIN * abs(self._missed) ** 2
        # Skin gives even markers a horizontal error, of about the ZMP's deviation a second.
        level, up = error[0] + (feet.zmp_variance if feet else 0.0) + 1e-8, error[2] + 1e-8
        foot = tuning.foot**2 + tuning.by_scatter**2 * self._scatter.add(stance.scatter, self._step)
        foot = foot * (camera + 0.15) + unsure**2 + _RUN_OR_JUMP[2] ** 2 * self.may_fly
        foot_up = foot * tuning.foot_up**2
        processes = (sway, drift, level, foot), (bounce, 0.0, up, foot_up)

        # And those of the sensors. Markers need no stance foot, and a fast foot does not stand.
        doubt = (1.0 + (math.dist(stance.velocity, ground) / _SLIDING) ** 8) / (camera + 1e-3)
        if signs.root_relative:
            level, up, doubt = _IGNORED, _IGNORED, 1.0
        push, level_push = self._push(feet, body, camera) if feet else (0j, _IGNORED)
        up_push = tuning.compass**2 * off_compass if feet else _IGNORED
        noise = (level, level, doubt * foot, level_push), (up, up, doubt * foot_up, up_push)

        pushes = push.real, push.imag, stance.compass[1]
        measured = zip(com[3:6], com[6:], anchored[:3], pushes, strict=True)
        rows = [(*each, *noise[n // 2], *processes[n // 2]) for n, each in enumerate(measured)]
        missed = self._correct(np.array(rows)) * bool(feet)
        self._missed += (missed - self._missed) * self._step / (_MEMORY + self._step)
        return error

    def _push(self, feet: FootPressures, body: HumanBody, camera: float) -> tuple[complex, float]:
        """The horizontal acceleration x + 1j y [m/s²] that the feet give, and its variance."""
        gravity, share = self._settings.gravity, feet.left_share
        height = max(feet.height, _LOWEST_COM)
        filtered, seen = self._mean.item(2, _ACCELERATION, 0), body.dynamics.com_motion.item(8)
        load = max(1.0 + (camera * filtered + (1.0 - camera) * seen) / gravity, 0.0)
        x, y, _ = body.dynamics.torque.tolist()
        turning = (1.0 - camera) * complex(-y, x) / body.masses.mass  # a camera's is mostly error
        unshared = FITTED.by_share * share * (1.0 - share) * abs(feet.span) * gravity / height
        variance = (load**2 + 0.04) * (FITTED.push**2 + unshared**2 + FITTED.by_camera**2 * camera)
        return (turning - load * gravity * (feet.right + share * feet.span)) / height, variance

    def _judge_gait(self, stance: _Feet, rates: list[float]) -> tuple[float, float]:
        """Update `may_fly`, from the CoM's velocity and acceleration (6,) as measured.

        Gives how much the body walks, from 0 to 1, and a factor on the compass gait's variance.
        """
        fading, climb = math.exp(-self._step / _MEMORY), rates[2]
        self._swing = max(stance.swing, fading * self._swing)
        walking = math.tanh((self._swing / _WALKING) ** 2)
        misfit = self._misfit.add(min(abs(climb - stance.compass[0]), _TAKE_OFF) ** 2, self._step)
        running = _switch(misfit * walking**2 / _OFF_COMPASS[1] ** 2)
        # The ground cannot pull: a rise that ends faster than a throw has gone on in the air.
        thrown = climb > _TAKE_OFF / 2 and rates[5] < -self._settings.gravity
        jumping = 1.0 if thrown else _switch((climb / _TAKE_OFF) ** 2)
        self.may_fly = max(running, jumping, fading * self.may_fly)
        trust = (walking * (1.0 - running)) ** 2 + 1e-6
        return walking, (1.0 + misfit / _OFF_COMPASS[0] ** 2) / trust

    def _tracker_error(self, signs: ErrorSigns, body: HumanBody, slip: Vector) -> Vector:
        """Its variance. A fitted skeleton hides it in rigid bones, but its feet still slip."""
        tuning, step, most, (x, y, z) = FITTED, self._step, _FASTEST**2, slip
        level = tuning.error**2 + (tuning.by_stretch * signs.stretch) ** 2
        up = tuning.error**2 + (tuning.by_stretch_up * signs.stretch) ** 2
        if self._settings.accuracy:
            level = up = (self._settings.accuracy / ERROR_TIME) ** 2
        elif signs.fitted:
            relative = body.motion[:, 3:6] - body.dynamics.com_motion[3:6]
            limbs, grounded = body.masses.shares @ squared_norm(relative), 1.0 - self.may_fly
            sideways = self._slip.add(grounded * min(x * x + y * y, most) / 2, step)
            upwards = self._slip_up.add(grounded * min(z * z, most), step)
            level += tuning.by_limbs**2 * self._limbs.add(min(float(limbs), most), step)
            level += tuning.by_slip**2 * sideways
            up += tuning.by_slip_up**2 * grounded * upwards
        return signs.camera * level, signs.camera * level, signs.camera * up

    def _correct(self, rows: Array) -> complex:
        """One Kalman step, which gives the horizontal push's innovation.

        An axis's row has its 4 measurements, their variances, and those of its 4 processes.
        """
        step = self._step
        if step:
            transition, spreads = _discretised(round(step, 4))
            covariance = transition @ self._covariance @ transition.swapaxes(1, 2)
            covariance += (rows[:, None, 8:] @ spreads).reshape(3, 9, 9)
        else:
            covariance = (np.eye(9)[_VELOCITY] + rows[:, None, 8:] @ _AT_START) * np.eye(9)
        shared = _SENSORS @ covariance
        spread = shared @ _SENSORS.T + rows[:, None, 4:8] * (_WHITE / (step or 0.033))
        gain = np.linalg.solve(spread, shared).swapaxes(1, 2)
        innovations = rows[:, :4, None] - _SENSORS @ self._mean
        change = gain @ innovations
        self._mean += change
        covariance -= gain @ shared
        self._covariance = 0.5 * (covariance + covariance.swapaxes(1, 2))

        if self.age > _MEMORY:  # the first changes only find the velocity
            kept, changes = math.exp(-step / _REPAYMENT), change[:, :2, 0].tolist()
            self._owed = [
                kept * (owed + faster - harder * step / 2)
                for owed, (faster, harder) in zip(self._owed, changes, strict=True)
            ]
        self._velocity, smooth = self._mean[:, :2, 0].T.tolist()
        self.acceleration = [a + v / _REPAYMENT for a, v in zip(smooth, self._owed, strict=True)]
        return complex(innovations.item(0, 3, 0), innovations.item(1, 3, 0))


def _find_stance(motion: list[list[float]], ground: Vector, lift: float, slip: float) -> _Feet:
    """From the body's `motion` (P, 9), in whose frame the `ground` has that velocity [m/s].

    A point of a foot counts e times less for each `lift` [m] that it is above its twin on the
    other foot, and for each `slip` [m/s] over the ground.
    """
    feet = motion[ANKLES] + motion[HEELS.start : TOES.stop]
    speeds = [math.dist(point[3:6], ground) for point in feet]
    costs = [max(feet[n][2] - feet[n ^ 1][2], 0.0) / lift + speeds[n] / slip for n in range(6)]
    least = min(costs)
    weights = [
        still * math.exp(least - cost) for still, cost in zip(_STILLNESS, costs, strict=True)
    ]
    total, columns = sum(weights), list(zip(*feet, strict=True))
    mean = [sum(map(mul, weights, column)) / total for column in columns[3:]]
    squares = sum(map(mul, weights, map(mul, speeds, speeds))) / total
    scatter = max(squares - math.dist(mean[:3], ground) ** 2, 0.0)
    x, y, _, vx, vy, _, ax, ay, _ = ((a - b + c - d + e - f) / 3 for a, b, c, d, e, f in columns)
    compass = -_COMPASS * (x * vx + y * vy), -_COMPASS * (vx * vx + vy * vy + x * ax + y * ay)
    return _Feet(mean[:3], mean[3:], scatter, math.hypot(vx, vy), compass)


def _trailing_toe(motion: list[list[float]]) -> Vector:
    """The motion of the toe that moves backwards more: a first guess at which foot stands."""
    (x, y, *_), (left, right) = map(sub, *motion[HIPS]), motion[TOES]
    return left if (left[3] - right[3]) * y < (left[4] - right[4]) * x else right


def _switch(ratio: float) -> float:
    """From 0 to 1, as a ratio of squares passes 1."""
    return math.tanh(min(ratio, 2.0) ** 4)


@lru_cache(maxsize=256)
def _discretised(step: float) -> tuple[Array, Array]:
    """The axes' transitions (3, 9, 9), and the noise (3, 4, 81) of four processes of variance 1.

    Those are the true acceleration, the bias's growth in a second, and the errors' velocities.
    """
    band, edge, damping = _ERROR_BAND, _ERROR_EDGE, 1.4 * _ERROR_BAND
    drift, density = np.zeros((3, 1, 9, 9)), np.zeros((3, 4, 9, 9))
    drift[..., _VELOCITY, _ACCELERATION] = density[:, 1, _BIAS, _BIAS] = 1.0
    drift[:, 0, _ACCELERATION, :2] = -np.column_stack((np.square(_SPRING), _JERKINESS))
    density[:, 0, _ACCELERATION, _ACCELERATION] = 2 * np.array(_JERKINESS)
    for process, first in (2, _TRACKER), (3, _FOOT):
        block = slice(first, first + 3)
        pull = -(band**2) * edge, -(band**2) - damping * edge, -damping - edge
        drift[..., block, block] = (0, 1, 0), (0, 0, 1), pull
        density[:, process, first + 2, first + 2] = 2 * damping * (edge**2 - pull[1])
    small = drift * step / 2**8  # and doubled 8 times
    transition, spreads = np.eye(9) + small + small @ small / 2, density * step / 2**8
    for _ in range(8):
        spreads = spreads + transition @ spreads @ transition.swapaxes(-1, -2)
        transition = transition @ transition
    return transition[:, 0], spreads.reshape(3, 4, 81)
