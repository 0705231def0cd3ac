"""Position, velocity and acceleration of C noisy signals, with a fixed lag or over a whole run.

Every signal goes through each of M Kalman filters. The results are mixed by how well each model has
lately predicted the signal's group, so a still body is smoothed hard and a landing hardly at all.

A model's state is position, velocity and an acceleration that decays. Covariances are in units of
the measurement noise's variance, so gains depend on the time steps alone and signals share them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.lazy import lazy

_TERMS, _SERIES_STEP = 48, 0.3  # of the exponential series, and the [s] up to which that is ample
_UNKNOWN_VELOCITY = 1e5  # [1/s²]: its variance at the first sample
_SAME_STEP = 2e-4  # relative; stamps rounded to microseconds differ by less
_MEMORY = 0.75  # [s] over which a model's cost, its summed negative log-likelihood, fades
# How far a cost may exceed that of any calmer model, and of the best. An agile model has to take
# over within two frames when motion starts; a calm one must not when its error passes through zero.
_BEHIND_CALMER, _BEHIND_BEST = 15.0, 150.0
_TAILS = 15.0  # degrees of freedom of a Student's t: one bad frame must not condemn a model
_BLOCK = 16  # instants that are smoothed and mixed at a time, so that they stay in the cache

# Of N instants: position, velocity and acceleration (N, 3, C); the first two's variance (N, 2, C).
Estimate = tuple[Array, Array]


@dataclass
class Gain:
    """One predict and update step of all M models."""

    transition: Array  # (M, 3, 3)
    gain: Array  # (M, 3, 1)
    innovation_variance: Array  # (M, 1)
    covariance: Array  # (M, 3, 3), after the update
    step: float = math.inf  # [s]
    settled: bool = False  # another step of this length has the same gain

    @lazy
    def backward(self) -> Array:
        """(M, 6, 4): from the adjoint and innovation, to the correction and the adjoint before."""
        step = np.zeros((len(self.gain), 6, 4))
        closed_loop = self.transition - self.gain * self.transition[:, :1]
        step[:, :3, :3], step[:, 3:, :3] = self.covariance, closed_loop.swapaxes(1, 2)
        step[:, 3:, 3] = self.transition[:, 0] / self.innovation_variance
        return step


class Bank:
    """The motion models, and how C signals in G groups choose among them.

    `models` (M, 3), calmest first, has rows of agility [1/s⁵], decay time [s] and rhythm [rad/s].
    Agility is the density of the random jerk over the noise's variance. A rhythm pulls the velocity
    back to zero, as in the bounce of a gait. `votes` (C, G) is each signal's weight in its one
    group, `noise_share` (C,) its noise variance over the common one, `bias` (M, G) the log prior.
    """

    def __init__(self, models: Array, votes: Array, noise_share: Array, bias: Array) -> None:
        self.bias, self._noise_share = bias, noise_share
        self._pool = votes / (noise_share[:, None] * _TAILS)
        self._size = 0.5 * votes.sum(axis=0)
        self._power = 0.5 * _TAILS + self._size
        self._members = (votes > 0).T.astype(float)

        agility, decay, rhythm = models.T
        drift, density, first, zero = np.zeros((4, len(models), 3, 3))
        drift[:, 0, 1] = drift[:, 1, 2] = 1.0
        drift[:, 2, 1], drift[:, 2, 2], density[:, 2, 2] = -(rhythm**2), -1 / decay, agility
        first[:, 0, 0], first[:, 1, 1], first[:, 2, 2] = 1.0, _UNKNOWN_VELOCITY, agility * decay / 2
        self.first_gain = Gain(zero, zero[..., :1], np.ones((len(models), 1)), first)
        # The Taylor series, in the step, of the transition and of the process noise.
        terms = [np.array((zero + np.eye(3), zero)), np.array((drift, density))]
        for order in range(2, _TERMS):
            transition, noise = drift @ terms[-1]
            terms.append(np.array((transition, noise + noise.swapaxes(1, 2))) / order)
        self._series = np.reshape(terms, (_TERMS, -1))

    def next_gain(self, last: Gain, step: float) -> Gain:
        """For a measurement `step` [s] after the last. At a steady rate it soon costs nothing."""
        steady = abs(step - last.step) < _SAME_STEP * step
        if steady and last.settled:
            return last
        step = last.step if steady else step
        transition, noise = self._discretised(step)
        predicted = transition @ last.covariance @ transition.swapaxes(1, 2) + noise
        variance = predicted[:, :1, 0] + 1.0
        gain = predicted[:, :, :1] / variance[:, None]
        updated = predicted - gain * predicted[:, :1]
        updated = 0.5 * (updated + updated.swapaxes(1, 2))
        settled = steady and (np.abs(updated - last.covariance) <= 1e-7 * np.abs(updated)).all()
        return Gain(transition, gain, variance, updated, step, bool(settled))

    def _discretised(self, step: float) -> Array:
        """(2, M, 3, 3): the transition and the process noise over a step [s]."""
        if step <= _SERIES_STEP:
            return (step ** np.arange(_TERMS) @ self._series).reshape(2, -1, 3, 3)
        half, noise = self._discretised(step / 2)
        return np.array((half @ half, half @ noise @ half.swapaxes(1, 2) + noise))

    def misfit(self, innovation: Array, variance: Array, noise: float) -> Array:
        """Negative log-likelihood (M, G) of innovations (M, C)."""
        surprise = np.log1p((innovation * innovation) @ self._pool / (variance * noise**2))
        return surprise * self._power + np.log(variance) * self._size

    def weights(self, cost: Array) -> Array:
        """Each model's weight (..., M, C) from its cost (..., M, G)."""
        odds = np.exp(self.bias - cost)  # costs are bounded, so these cannot all be zero
        return odds / odds.sum(axis=-2, keepdims=True) @ self._members

    def mix(self, states: Array, variances: Array, weights: Array, noises: Array) -> Estimate:
        """From the models' states (N, M, 3, C), variances (N, M, 3) and weights (N, M, C)."""
        mean = np.einsum("nmc,nmkc->nkc", weights, states)
        between = np.einsum("nmc,nmkc->nkc", weights, (states[:, :, :2] - mean[:, None, :2]) ** 2)
        within = variances[..., :2].swapaxes(1, 2) @ weights * self._noise_share
        return mean, within * noises[:, None, None] ** 2 + between


def _add_cost(cost: Array, misfit: Array, step: float) -> Array:
    """The models' costs (M, G) after one more sample `step` [s] later, relative to the best."""
    cost = cost * math.e ** (-step / _MEMORY) + misfit
    best_so_far = np.minimum.accumulate(cost)
    cost = np.minimum(cost, best_so_far + _BEHIND_CALMER)
    return np.minimum(cost - best_so_far[-1], _BEHIND_BEST)


@dataclass(slots=True)
class Filtered:
    """The forward pass at one instant."""

    state: Array  # (M, 3, C)
    cost: Array  # (M, G)
    gain: Gain
    innovation: Array  # (M, C)
    misfit: Array  # (M, G)


class Smoother:
    """The forward pass of every model, and a backward pass for each series that is taken."""

    def __init__(self, bank: Bank, first: Array, settling: int = 0) -> None:
        """From the `first` sample (C,). The noise is well known only after `settling` more."""
        self._settling, self._early_noise = settling, math.nan
        self._early: list[Filtered] = []
        state, even = np.zeros((len(bank.bias), 3, len(first))), np.zeros_like(bank.bias)
        state[:, 0] = first
        self._last = Filtered(state, even, bank.first_gain, 0.0 * state[:, 0], even)
        self._bank, self._weights, self._waiting = bank, bank.weights(even), [self._last]

    def predict(self, step: float) -> Array:
        """The position and velocity (2, C) that are expected `step` [s] after the last sample."""
        self._gain = self._bank.next_gain(self._last.gain, step)
        self._prior = self._gain.transition @ self._last.state
        return np.einsum("mc,mkc->kc", self._weights, self._prior[:, :2])

    def shift(self, offset: Array) -> None:
        """Move the predicted signals by `offset` (C,) without any velocity."""
        self._prior[:, 0] += offset

    def update(self, measured: Array, noise: float) -> None:
        """Take the measurement (C,) of the predicted instant; `noise` is its standard deviation."""
        gain, innovation = self._gain, measured - self._prior[:, 0]
        misfit = self._bank.misfit(innovation, gain.innovation_variance, noise)
        cost = _add_cost(self._last.cost, misfit, gain.step)
        state = self._prior + gain.gain * innovation[:, None]
        self._last = Filtered(state, cost, gain, innovation, misfit)
        self._waiting.append(self._last)
        if len(self._early) < self._settling:
            self._early.append(self._last)
            if noise != self._early_noise:
                self._reweigh(noise)
        self._weights = self._bank.weights(self._last.cost)

    def _reweigh(self, noise: float) -> None:
        """Judge the models again on the first samples, which took lasting noise for motion."""
        self._early_noise, cost = noise, np.zeros_like(self._bank.bias)
        for each in self._early:  # gains and states do not depend on the noise
            each.misfit = self._bank.misfit(each.innovation, each.gain.innovation_variance, noise)
            each.cost = cost = _add_cost(cost, each.misfit, each.gain.step)

    def take(self, noises: Array) -> Estimate:
        """The oldest instants not yet taken, one for each noise (N,), given all samples so far."""
        waiting, self._waiting = self._waiting, self._waiting[len(noises) :]
        costs = np.array([each.cost for each in waiting])  # from before, and then from after
        later = np.zeros_like(costs[0])
        for row in range(len(waiting) - 1, 0, -1):
            later = _add_cost(later, waiting[row].misfit, waiting[row].gain.step)
            costs[row - 1] += later
        variances = _smoothed_variances([each.gain for each in waiting])
        padded = np.pad(noises, (0, len(self._waiting)))
        blocks = [
            self._bank.mix(states, variances[rows], self._bank.weights(costs[rows]), padded[rows])
            for rows, states in _smoothed_states(waiting)
        ]
        mean, variance = map(np.concatenate, zip(*reversed(blocks), strict=True))
        return mean[: len(noises)], variance[: len(noises)]


class FixedLagSmoother(Smoother):
    """Refines the waiting instants with each measurement, so that taking one needs no pass."""

    def __init__(self, bank: Bank, first: Array, settling: int = 0) -> None:
        super().__init__(bank, first, settling)
        # Each waiting instant has three rows in these, newest first: its covariance with the
        # present state, and its own variance.
        self._cross = self._last.gain.covariance
        self._variances = self._cross.diagonal(0, 1, 2)
        self._lagged_gains = [self._cross[:, :0, :1]]  # by instant: its gain on the earlier ones

    def update(self, measured: Array, noise: float) -> None:
        gain, cross = self._gain, self._cross @ self._gain.transition.swapaxes(1, 2)
        shared = cross[:, :, :1]
        self._lagged_gains.append(shared / gain.innovation_variance[:, None])
        variances = self._variances - (self._lagged_gains[-1] * shared)[..., 0]
        cross = cross - shared @ gain.gain.swapaxes(1, 2)
        self._cross = np.concatenate((gain.covariance, cross), axis=1)
        self._variances = np.concatenate((gain.covariance.diagonal(0, 1, 2), variances), axis=1)
        super().update(measured, noise)

    def take(self, noises: Array) -> Estimate:
        """The oldest instant alone, with the models weighed as for the newest."""
        state, variances = self._waiting.pop(0).state, self._variances[:, -3:]
        self._cross, self._variances = self._cross[:, :-3], self._variances[:, :-3]
        del self._lagged_gains[0]
        if self._waiting:
            gains = [each[:, 3 * age : 3 * age + 3] for age, each in enumerate(self._lagged_gains)]
            innovations = np.array([each.innovation for each in self._waiting])
            state = state + np.concatenate(gains, axis=2) @ innovations.swapaxes(0, 1)
        return self._bank.mix(state[None], variances[None], self._weights[None], noises)


def _smoothed_states(filtered: list[Filtered]) -> Iterator[tuple[slice, Array]]:
    """Rows and their states (B, M, 3, C), the last block first: the Bryson–Frazier pass."""
    models, _, signals = filtered[0].state.shape
    # An instant's rows are the six that `Gain.backward` gives, and the innovation before it.
    work = np.zeros((_BLOCK + 1, models, 7, signals))
    for stop in range(len(filtered), 0, -_BLOCK):
        rows = slice(max(stop - _BLOCK, 0), stop)
        for row, instant in enumerate(reversed(block := filtered[rows])):
            work[row, :, 6] = instant.innovation
            np.matmul(instant.gain.backward, work[row, :, 3:], out=work[row + 1, :, :6])
        yield rows, np.array([each.state for each in block]) + work[len(block) : 0 : -1, :, :3]
        work[0] = work[-1]


def _smoothed_variances(gains: list[Gain]) -> Array:
    """(N, M, 3), in units of the noise's variance. At a steady rate they soon stop changing."""
    variances = [gains[-1].covariance.diagonal(0, 1, 2)]
    information, steady = np.zeros_like(gains[0].covariance), None
    for row, (later, gain) in enumerate(pairwise(reversed(gains))):
        if not (later is gain is steady):
            known, back, seen = information, later.backward[:, 3:, :3], later.backward[:, 3:, 3:]
            information = back @ known @ back.swapaxes(1, 2) + seen * later.transition[:, :1]
            settled = later is gain and row % 16 == 0 and np.allclose(information, known, 1e-6, 0)
            steady = gain if settled else None
            smoothed = gain.covariance - gain.covariance @ information @ gain.covariance
        variances.append(smoothed.diagonal(0, 1, 2))
    return np.maximum(variances[::-1], 0.0)
