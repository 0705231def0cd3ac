"""Position, velocity and acceleration of C noisy signals, with a fixed lag or over a whole run.

Every signal goes through every model of a bank. The results are mixed by how well each model has
lately predicted the signal's group, so a still body is smoothed hard and a landing hardly at all.
"""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, PerInstant
from centroidal_ros.filters.motion_models import Gain, GainSequence, MotionModels

MEMORY = 0.75  # [s] over which a model's record fades
# How far a record may fall behind, in log-likelihood. An agile model has to take over within a
# frame or two when motion starts; a calm one must not, just because its error passes through zero.
_BEHIND_CALMER = 15.0
_BEHIND_BEST = 150.0
_TAILS = 15.0  # degrees of freedom of a Student's t: one bad frame must not condemn a model


class Estimate(NamedTuple):
    """Rows of position, velocity and acceleration."""

    mean: Array  # (..., 3, C)
    variance: Array  # (..., 2, C), of the first two


class Bank:
    """The models, calmest first, and how C signals in G groups judge them."""

    def __init__(self, models: MotionModels, votes: Array, noise_share: Array, bias: Array) -> None:
        """`votes` (C, G) is each signal's say in its one group, `noise_share` (C,) its noise
        variance over the common one, and `bias` (M, G) each model's log prior."""
        self.models = models
        self._noise_share = noise_share
        self._pool = votes / (noise_share[:, None] * _TAILS)
        self._size = 0.5 * votes.sum(axis=0)
        self._members = (votes > 0).T.astype(float)
        self.bias = bias

    def misfit(self, innovation: Array, variance: Array, noise: PerInstant) -> Array:
        """Negative log-likelihood (..., M, G) of innovations (..., M, C)."""
        spread = (innovation * innovation) @ self._pool
        surprise = np.log1p(spread / (variance * noise**2))
        return surprise * (0.5 * _TAILS + self._size) + np.log(variance) * self._size

    def weights(self, record: Array) -> Array:
        """Each model's weight (..., M, C) from its accumulated misfit (..., M, G)."""
        score = self.bias - record
        odds = np.exp(score - score.max(axis=-2, keepdims=True))
        return (odds / odds.sum(axis=-2, keepdims=True)) @ self._members

    def mix(self, states: Array, variances: Array, weights: Array, noise: PerInstant) -> Estimate:
        """One estimate from the models' states (..., M, 3, C) and variances (..., M, 3)."""
        mean = np.einsum("...mc,...mkc->...kc", weights, states)
        apart = states[..., :2, :] - mean[..., None, :2, :]
        within = variances[..., :2].swapaxes(-1, -2) @ weights * (noise**2 * self._noise_share)
        between = np.einsum("...mc,...mkc->...kc", weights, np.square(apart, out=apart))
        return Estimate(mean, within + between)


def _remember(record: Array, misfit: Array, fade: Array | float) -> Array:
    """The models' records (M, ...) after one more frame, relative to the best."""
    record = record * fade + misfit
    best_so_far = np.minimum.accumulate(record)
    record = np.minimum(record, best_so_far + _BEHIND_CALMER)
    return np.minimum(record - best_so_far[-1], _BEHIND_BEST)


class FixedLagSmoother:
    """Refines each instant with every later measurement, until the caller takes it."""

    def __init__(self, bank: Bank, first: Array) -> None:
        self._bank = bank
        self._gains = GainSequence(bank.models)
        self._state = np.zeros((bank.models.count, 3, len(first)))
        self._state[:, 0] = first
        self._record = np.zeros_like(bank.bias)
        self._weights = bank.weights(self._record)
        # The waiting instants, three rows each: states, covariances with the present, variances.
        self._waiting = self._state.copy()
        self._cross = bank.models.first_covariance
        self._variances = self._cross.diagonal(axis1=1, axis2=2)

    def predict(self, step: float) -> Array:
        """Move on by `step` [s]. Gives the expected position and velocity, (2, C)."""
        self._step, self._gain = step, self._gains.advance(step)
        self._state = self._gain.transition @ self._state
        return np.einsum("mc,mkc->kc", self._weights, self._state[:, :2])

    def shift(self, offset: Array) -> None:
        """Displace the present positions by `offset` (C,), without taking that for motion."""
        self._state[:, 0] += offset

    def update(self, measured: Array, noise: float) -> None:
        """Take the measurement (C,) of the predicted instant; `noise` is its standard deviation."""
        transition, gain, variance, covariance = self._gain
        innovation = measured - self._state[:, 0]
        misfit = self._bank.misfit(innovation, variance, noise)
        self._record = _remember(self._record, misfit, math.exp(-self._step / MEMORY))
        self._weights = self._bank.weights(self._record)
        self._state += gain * innovation[:, None]

        cross = self._cross @ transition.swapaxes(1, 2)
        shared = cross[:, :, :1]
        lagged_gain = shared / variance[:, None]
        self._waiting = np.concatenate(
            (self._waiting + lagged_gain * innovation[:, None], self._state), axis=1
        )
        self._cross = np.concatenate((cross - shared * gain.swapaxes(1, 2), covariance), axis=1)
        self._variances = np.concatenate(
            (self._variances - (lagged_gain * shared)[..., 0], covariance.diagonal(0, 1, 2)), axis=1
        )

    def take_oldest(self, noise: float) -> Estimate:
        """The oldest instant not yet taken, given all measurements so far."""
        oldest = self._waiting[:, :3], self._variances[:, :3]
        self._waiting, self._cross = self._waiting[:, 3:], self._cross[:, 3:]
        self._variances = self._variances[:, 3:]
        return self._bank.mix(*oldest, self._weights, noise)


def smooth_run(bank: Bank, steps: Array, measured: Array, noise: Array) -> Estimate:
    """Every instant of `measured` (N, C), given all of it.

    `steps` (N − 1,) [s] lie between the instants, and `noise` (N,) is their standard deviation.
    """
    sequence = GainSequence(bank.models)
    gains = [sequence.advance(step) for step in steps.tolist()]
    states = np.zeros((len(measured), bank.models.count, 3, measured.shape[1]))
    innovations = np.zeros(states[:, :, 0].shape)
    states[0, :, 0] = measured[0]
    for row, (transition, gain, _, _) in enumerate(gains, start=1):
        state = np.matmul(transition, states[row - 1], out=states[row])
        state += gain * np.subtract(measured[row], state[:, 0], out=innovations[row])[:, None]
    variances = _smooth_backwards(bank.models, gains, states, innovations)

    noise = noise[:, None, None]
    innovation_variances = np.reshape(
        [g.innovation_variance for g in gains], (-1, bank.models.count, 1)
    )
    misfits = bank.misfit(innovations[1:], innovation_variances, noise[1:])
    return bank.mix(states, variances, bank.weights(_two_sided_record(misfits, steps)), noise)


def _smooth_backwards(
    models: MotionModels, gains: list[Gain], states: Array, innovations: Array
) -> Array:
    """Turns filtered states into smoothed ones in place, and gives their variances (N, M, 3).

    This is the Bryson–Frazier form, which inverts no matrix.
    """
    covariances = np.array([models.first_covariance, *(gain.covariance for gain in gains)])
    pull, informations = np.zeros_like(states[0]), np.zeros_like(covariances)
    current, settled = None, False
    for row in range(len(gains) - 1, -1, -1):
        if gains[row] is not current:
            current = transition, gain, variance, _ = gains[row]
            closed_loop = transition - gain * transition[:, :1]
            back = closed_loop.swapaxes(1, 2).copy()
            seen = transition[:, 0, :, None] / variance[:, None]
            gained, settled = seen * transition[:, :1], False
        pull = back @ pull
        pull += seen * innovations[row + 1, :, None]
        states[row] += covariances[row] @ pull
        later = informations[row + 1]
        informations[row] = later if settled else back @ later @ closed_loop + gained
        settled = settled or (row % 64 == 0 and np.allclose(informations[row], later, 1e-6, 0.0))
    smoothed = covariances - covariances @ informations @ covariances
    return np.maximum(smoothed.diagonal(axis1=2, axis2=3), 0.0)


def _two_sided_record(misfits: Array, steps: Array) -> Array:
    """(N, M, G): the models' records from before each instant plus those from after it."""
    both_ways = np.concatenate((misfits, misfits[::-1]), axis=-1)
    groups = misfits.shape[-1]
    fades = np.exp(-np.repeat(np.column_stack((steps, steps[::-1])), groups, axis=1) / MEMORY)
    records = np.zeros((len(steps) + 1, *both_ways.shape[1:]))
    for row, fade in enumerate(fades):
        records[row + 1] = _remember(records[row], both_ways[row], fade)
    return records[..., :groups] + records[::-1, :, groups:]
