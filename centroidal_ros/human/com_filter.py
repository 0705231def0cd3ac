"""A Kalman filter that tells the CoM's motion from the tracker's lasting error.

A real tracker's error is smooth, so differentiated twice it is larger than the force. Physics
shows it: the foot that a body stands on keeps still, the ground pushes from under the feet, and a
walker rises and falls with the stride. Each axis has three sensors, then:

    the tracker's CoM               true velocity and acceleration + the tracker's error
    the CoM over the stance foot    true velocity + the foot's error
    the feet's push                 true acceleration + a bias, such as a hand on a rail

With markers the first is nearly exact, and only the level force is refined. For a skeleton that is
centred on the hips, the first says nothing.
"""

import math
from functools import lru_cache
from operator import add, sub
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.human.noise import ErrorSigns, RunningMean
from centroidal_ros.human.stance import Stance, Vector, find_stance


class Tuning(NamedTuple):
    """Standard deviations, fitted to real trackers. docs/accuracy.md says how well they hold."""

    # A camera's error in the CoM's velocity [m/s]:
    error: float = 0.0145
    by_stretch: float = 3.7  # level, per m of `ErrorSigns.stretch`
    by_stretch_up: float = 14.5
    by_limbs: float = 0.21  # fitted skeletons: level, per m/s of the limbs about the CoM
    by_slip: float = 1.0  # fitted skeletons: per m/s at which the stance foot seems to move
    by_slip_up: float = 1.6
    # The stance foot's [m/s]:
    foot: float = 0.054
    by_scatter: float = 0.82
    foot_up: float = 0.46  # vertical over level
    # The CoM's true acceleration [m/s²]:
    sway: float = 0.31
    sway_walking: float = 1.5
    bounce: float = 1.2
    bounce_walking: float = 1.7
    # The error of the push [m/s²]:
    push: float = 0.45
    by_camera: float = 1.2
    by_share: float = 0.9  # per m/s² of `Push.share_error`
    compass: float = 0.72


FITTED = Tuning()
ERROR_TIME = 0.3  # [s]: a tracker's error in position over that in velocity

# An axis's states. An error is a position, velocity and acceleration, like the CoM's.
_VELOCITY, _ACCELERATION, _BIAS, _TRACKER, _FOOT = 0, 1, 2, 3, 6
_SENSORS = np.zeros((4, 9))
_SENSORS[range(4), (_VELOCITY, _ACCELERATION) * 2] = 1.0
_SENSORS[range(4), (_TRACKER + 1, _TRACKER + 2, _FOOT + 1, _BIAS)] = 1.0
_ERROR_BAND, _ERROR_EDGE = 16.0, 18.0  # [rad/s]: where an error's velocity peaks, and rolls off
_ERROR_SHAPE = _ERROR_BAND**-2, 1.0, _ERROR_BAND * (_ERROR_BAND + 1.4 * _ERROR_EDGE)  # variances
# [s] times each sensor's variance: the density of the white noise that comes with it.
_WHITE = np.diag((0.0033, 0.0033 * _ERROR_SHAPE[2], 0.009, 0.033))
_UNHEARD = 1e8  # the variance of a sensor that says nothing
_SLOW_ERROR = 0.55  # of the tracker's: what follows the motion passes for it, and stays
_JERKINESS = 16.0, 16.0, 2.5  # [1/s] at which the true acceleration is forgotten
_SPRING = 0.0, 0.0, 4.4  # [rad/s]: what goes up comes down
_FREE = 3.0  # [m/s²] of level acceleration from markers, which need no further smoothing
_BIAS_AT_START, _BIAS_DRIFT = 0.2, 0.1  # [m/s²], [m/s² per √s]
_BIAS_GAIN = 0.25  # [1/s]: it drifts faster while the push keeps missing
_REPAYMENT = 1.0  # [s] in which a correction of the velocity goes into the acceleration

_MEMORY = 0.4  # [s] of the running means
_WALKING = 2.8  # [m/s] of the swing, at which a walk is in full stride
_OFF_COMPASS = 0.12, 0.42  # [m/s] of the CoM's climb: from this it counts less; from this, running
_TAKE_OFF = 1.3  # [m/s] of the CoM's climb or fall, which takes a jump
_BOUNDING = 2.3, 9.0, 0.55  # in runs and jumps: `sway`, `bounce` and `foot`
_LIFT, _SLIP = 0.06, 0.55  # as in `find_stance`, for a camera
_UNSURE = 0.5, 0.1  # [m/s] of the first guess at a root-relative body's velocity, and for [s]
_SLIDING = 0.6  # [m/s] beyond which a foot is not believed to stand
_FASTEST = 0.4  # [m/s] of the limbs or the stance foot; more shows no worse a tracker


class Push(NamedTuple):
    """The CoM's level acceleration [m/s²] that the feet would give, as x + 1j y."""

    by_load: complex  # per body weight of vertical force
    by_torque: complex
    share_error: float  # between the pushes from either foot, times w (1 − w) with w on the left
    skin: float  # [m²/s²]: the error in the CoM's level velocity that even markers have


class ComFilter:
    """Follows one unbroken run. Call `predict` and then `update` for each instant."""

    def __init__(self, gravity: float, tuning: Tuning) -> None:
        self._gravity, self._tuning = gravity, tuning
        self._mean, self._covariance = np.zeros((3, 9, 1)), np.zeros((3, 9, 9))
        self.age = self._step = 0.0  # [s] since the first instant, and the last
        self._swing = 0.0
        self._limbs, self._slip, self._slip_up, self._scatter, self._misfit = (
            RunningMean(_MEMORY) for _ in range(5)
        )
        self._owed = [0.0] * 3  # [m/s] of the velocity's corrections, not yet in the acceleration
        self._missed = 0j  # [m/s²]: the level push's recent mean innovation
        self.velocity = self.acceleration = [0.0] * 3  # [m/s], and the [m/s²] that add up to it
        self.bounding = 0.0  # from 0 to 1: the body runs or jumps, so it may be in the air
        self.error = 0.0, 0.0, 0.0  # [m²/s²]: the variance of the tracker's lasting error

    @property
    def variance(self) -> list[float]:
        """(3,) [m²/s²] of the velocity."""
        own = self._covariance[:, _VELOCITY, _VELOCITY].tolist()
        return [each + _SLOW_ERROR**2 * error for each, error in zip(own, self.error, strict=True)]

    def shift(self, rates: Array) -> None:
        """Add a velocity and an acceleration (6,) that are no motion, as when masses change."""
        self._mean[:, :2, 0] += rates.reshape(2, 3).T

    def predict(self, step: float, guess: Vector) -> None:
        """Move `velocity` on by `step` [s], or at the first instant, to a `guess` [m/s]."""
        self._step, self.age = step, self.age + step
        if step:
            self._mean = _discretised(round(step, 4))[0] @ self._mean
        else:
            self._mean[:, _VELOCITY, 0] = guess
        self.velocity = self._mean[:, _VELOCITY, 0].tolist()

    def update(
        self,
        motion: list[list[float]],
        com: list[float],
        limbs: float,
        belt: Vector,
        signs: ErrorSigns,
        push: Push | None,
    ) -> None:
        """Take the `motion` (P, 9) of the points and of their `com` (9,), as the tracker has them.

        `limbs` [m²/s²] is the mean square of the points' velocity about the CoM, and `belt` [m/s]
        the ground's velocity. Without a `push`, gait is no evidence.
        """
        tuning, camera = self._tuning, signs.camera
        # The tracker's frame moves, as far as we know, by its error in the CoM's velocity.
        ground = [*map(add, belt, map(sub, com[3:6], self.velocity))]
        # About its own root, a fitted skeleton's feet are as smooth as markers.
        blur = 1 / 3 if signs.fitted and signs.root_relative else (1.0 + 2.0 * camera) / 3
        unsure = _UNSURE[0] * signs.root_relative * math.exp(-self.age / _UNSURE[1])
        stance = find_stance(motion, ground, _LIFT * blur, _SLIP * blur**0.5 + unsure)
        slip = [*map(sub, stance.velocity, belt)]
        anchored = [*map(sub, com[3:], (*slip, *stance.acceleration))]  # if the foot were still
        rates = anchored if signs.root_relative else com[3:]
        walking, off_compass = self._judge_gait(stance, rates)
        self._size_error(signs, limbs, slip)

        # The variances of the processes: true acceleration, bias, and the two errors.
        sway = tuning.sway**2 + tuning.sway_walking**2 * walking + _FREE**2 * (1.0 - camera) ** 4
        sway += _BOUNDING[0] ** 2 * self.bounding
        bounce = tuning.bounce**2 + tuning.bounce_walking**2 * walking
        bounce += (_BOUNDING[1] * self.bounding) ** 2
        drift = _BIAS_DRIFT**2 + _BIAS_GAIN * abs(self._missed) ** 2
        level, up = self.error[0] + (push.skin if push else 0.0) + 1e-8, self.error[2] + 1e-8
        foot = tuning.foot**2 + tuning.by_scatter**2 * self._scatter.add(stance.scatter, self._step)
        foot = foot * (camera + 0.15) + unsure**2 + _BOUNDING[2] ** 2 * self.bounding
        foot_up = foot * tuning.foot_up**2
        processes = (sway, drift, level, foot), (bounce, 0.0, up, foot_up)

        # And those of the sensors. Markers need no stance foot, and a fast foot does not stand.
        doubt = (1.0 + (math.dist(stance.velocity, ground) / _SLIDING) ** 8) / (camera + 1e-3)
        if signs.root_relative:
            level, up, doubt = _UNHEARD, _UNHEARD, 1.0
        pushed, level_push = self._read_push(push, com[8], camera) if push else (0j, _UNHEARD)
        up_push = tuning.compass**2 * off_compass if push else _UNHEARD
        noise = (level, level, doubt * foot, level_push), (up, up, doubt * foot_up, up_push)

        pushes = pushed.real, pushed.imag, stance.compass[1]
        measured = zip(com[3:6], com[6:], anchored[:3], pushes, strict=True)
        rows = [(*each, *noise[n // 2], *processes[n // 2]) for n, each in enumerate(measured)]
        missed = self._correct(np.array(rows)) * bool(push)
        self._missed += (missed - self._missed) * self._step / (_MEMORY + self._step)

    def _read_push(self, push: Push, seen: float, camera: float) -> tuple[complex, float]:
        """The level acceleration [m/s²] and its variance, with the vertical one as `seen`."""
        tuning, filtered = self._tuning, self._mean.item(2, _ACCELERATION, 0)
        load = max(1.0 + (camera * filtered + (1.0 - camera) * seen) / self._gravity, 0.0)
        error = math.hypot(tuning.push, tuning.by_share * push.share_error)
        variance = (load**2 + 0.04) * (error**2 + tuning.by_camera**2 * camera)
        # A camera's torque is mostly error.
        return load * push.by_load + (1.0 - camera) * push.by_torque, variance

    def _judge_gait(self, stance: Stance, rates: list[float]) -> tuple[float, float]:
        """Update `bounding`, from the CoM's velocity and acceleration (6,) as measured.

        Gives how much the body walks, from 0 to 1, and a factor on the variance of the compasses.
        """
        fading, climb = math.exp(-self._step / _MEMORY), rates[2]
        self._swing = max(stance.swing, fading * self._swing)
        walking = math.tanh((self._swing / _WALKING) ** 2)
        misfit = self._misfit.add(min(abs(climb - stance.compass[0]), _TAKE_OFF) ** 2, self._step)
        running = _switch(misfit * walking**2 / _OFF_COMPASS[1] ** 2)
        # The ground cannot pull: a rise that ends faster than a throw has gone on in the air.
        thrown = climb > _TAKE_OFF / 2 and rates[5] < -self._gravity
        jumping = 1.0 if thrown else _switch((climb / _TAKE_OFF) ** 2)
        self.bounding = max(running, jumping, fading * self.bounding)
        trust = (walking * (1.0 - running)) ** 2 + 1e-6
        return walking, (1.0 + misfit / _OFF_COMPASS[0] ** 2) / trust

    def _size_error(self, signs: ErrorSigns, limbs: float, slip: Vector) -> None:
        """Update `error`. A fitted skeleton hides it in rigid bones, but its feet still slip."""
        tuning, step, most, (x, y, z) = self._tuning, self._step, _FASTEST**2, slip
        level = tuning.error**2 + (tuning.by_stretch * signs.stretch) ** 2
        up = tuning.error**2 + (tuning.by_stretch_up * signs.stretch) ** 2
        if signs.accuracy:
            level = up = (signs.accuracy / ERROR_TIME) ** 2
        elif signs.fitted:
            grounded = 1.0 - self.bounding
            sideways = self._slip.add(grounded * min(x * x + y * y, most) / 2, step)
            upwards = self._slip_up.add(grounded * min(z * z, most), step)
            level += tuning.by_limbs**2 * self._limbs.add(min(limbs, most), step)
            level += tuning.by_slip**2 * sideways
            up += tuning.by_slip_up**2 * grounded * upwards
        self.error = signs.camera * level, signs.camera * level, signs.camera * up

    def _correct(self, rows: Array) -> complex:
        """One Kalman step, which gives the level push's innovation.

        An axis's row has its 4 measurements, their variances, and those of its 4 processes.
        """
        step = self._step
        if step:
            transition, spreads = _discretised(round(step, 4))
            covariance = transition @ self._covariance @ transition.swapaxes(1, 2)
            covariance += (rows[:, None, 8:] @ spreads).reshape(3, 9, 9)
        else:
            agility, drift, *errors = rows[:, 8:].T
            first = np.ones(3), agility, drift * (_BIAS_AT_START / _BIAS_DRIFT) ** 2
            covariance = np.vstack((*first, np.kron(errors, np.c_[[*_ERROR_SHAPE]]))).T[:, None]
            covariance = covariance * np.eye(9)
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
        self.velocity, smooth = self._mean[:, :2, 0].T.tolist()
        self.acceleration = [a + v / _REPAYMENT for a, v in zip(smooth, self._owed, strict=True)]
        return complex(innovations.item(0, 3, 0), innovations.item(1, 3, 0))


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
