"""Position, velocity and acceleration of C noisy signals, with a fixed lag or over a whole run.

Every signal goes through every model of a bank. The results are mixed by how well each model has
lately predicted the signal's group, so a still body is smoothed hard and a landing hardly at all.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.lazy import lazy

# The state is position, velocity and an acceleration that decays. Covariances are in units of the
# measurement noise's variance, so gains depend on the time steps alone and all signals share them.
_TERMS = 48  # of the exponential series: ample for steps of up to 0.5 s
_UNKNOWN_VELOCITY = 1e5  # [1/s²]
_SAME_STEP = 2e-4  # relative; stamps rounded to microseconds differ by less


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
    def closed_loop(self) -> Array:
        """(M, 3, 3): what the new state keeps of the last one."""
        return self.transition - self.gain * self.transition[:, :1]

    @lazy
    def backward(self) -> Array:
        """(M, 6, 4): a step of the backward pass as one product.

        From the adjoint and the innovation, to the state's correction and the adjoint before it.
        """
        step = np.zeros((len(self.gain), 6, 4))
        step[:, :3, :3], step[:, 3:, :3] = self.covariance, self.closed_loop.swapaxes(1, 2)
        step[:, 3:, 3] = self.transition[:, 0] / self.innovation_variance
        return step


class MotionModels:
    """Each model is a row: agility [1/s⁵], decay time [s] and rhythm [rad/s].

    Agility is the density of the random jerk over the noise's variance. A rhythm pulls the
    velocity back towards zero, as in the bounce of a gait.
    """

    def __init__(self, models: Array) -> None:
        agility, decay, rhythm = models.T
        self.count = len(models)
        drift = np.tile(np.eye(3, k=1), (self.count, 1, 1))
        drift[:, 2, 1], drift[:, 2, 2] = -(rhythm**2), -1 / decay
        power, spread = np.tile(np.eye(3), (self.count, 1, 1)), np.zeros_like(drift)
        series = [np.stack((power, spread))]
        spread = agility[:, None, None] * np.diag([0.0, 0.0, 1.0])
        for order in range(1, _TERMS):
            power = drift @ power
            series.append(np.stack((power, spread)) / float(math.factorial(order)))
            spread = drift @ spread + spread @ drift.swapaxes(1, 2)
        self._series = np.reshape(series, (_TERMS, -1))
        self._orders = np.arange(_TERMS)
        covariance = np.tile(np.diag([1.0, _UNKNOWN_VELOCITY, 0.0]), (self.count, 1, 1))
        covariance[:, 2, 2] = agility * decay / 2
        nothing = np.zeros_like(covariance)  # comes before the first sample
        self.first_gain = Gain(nothing, nothing[..., :1], np.ones((self.count, 1)), covariance)

    def next_gain(self, last: Gain, step: float) -> Gain:
        """For a measurement `step` [s] after the last. At a steady rate it soon costs nothing."""
        steady = abs(step - last.step) < _SAME_STEP * step
        if steady and last.settled:
            return last
        step = last.step if steady else step
        transition, noise = (step**self._orders @ self._series).reshape(2, -1, 3, 3)
        predicted = transition @ last.covariance @ transition.swapaxes(1, 2) + noise
        variance = predicted[:, :1, 0] + 1.0
        gain = predicted[:, :, :1] / variance[:, None]
        updated = predicted - gain * predicted[:, :1]
        updated = 0.5 * (updated + updated.swapaxes(1, 2))
        settled = steady and (np.abs(updated - last.covariance) <= 1e-7 * np.abs(updated)).all()
        return Gain(transition, gain, variance, updated, step, bool(settled))


_MEMORY = 0.75  # [s] over which a model's record fades
# How far a record may fall behind, in log-likelihood. An agile model has to take over within a
# frame or two when motion starts; a calm one must not, just because its error passes through zero.
_BEHIND_CALMER = 15.0
_BEHIND_BEST = 150.0
_FORGOTTEN = 4 * _MEMORY  # [s]
_BLOCK = 16  # instants that are smoothed and mixed at a time, so that they stay in the cache
_TAILS = 15.0  # degrees of freedom of a Student's t: one bad frame must not condemn a model


class Estimate(NamedTuple):
    """Rows of position, velocity and acceleration."""

    mean: Array  # (..., 3, C)
    variance: Array  # (..., 2, C), of the first two


class Bank:
    """The models, calmest first, and how C signals in G groups judge them."""

    def __init__(self, models: MotionModels, votes: Array, noise_share: Array, bias: Array) -> None:
        """`votes` (C, G) is each signal's weight in its one group, `noise_share` (C,) its noise
        variance over the common one, and `bias` (M, G) each model's log prior."""
        self.models = models
        self._noise_share = noise_share
        self._pool = votes / (noise_share[:, None] * _TAILS)
        self._size = 0.5 * votes.sum(axis=0)
        self._members = (votes > 0).T.astype(float)
        self.bias = bias

    def misfit(self, innovation: Array, variance: Array, noise: float) -> Array:
        """Negative log-likelihood (M, G) of innovations (M, C)."""
        spread = (innovation * innovation) @ self._pool
        surprise = np.log1p(spread / (variance * noise**2))
        return surprise * (0.5 * _TAILS + self._size) + np.log(variance) * self._size

    def weights(self, record: Array) -> Array:
        """Each model's weight (..., M, C) from its accumulated misfit (..., M, G)."""
        score = self.bias - record
        odds = np.exp(score - score.max(axis=-2, keepdims=True))
        return _product(odds / odds.sum(axis=-2, keepdims=True), self._members)

    def mix(
        self, states: Array, variances: Array, weights: Array, noise: float | Array
    ) -> Estimate:
        """One estimate from the models' states (..., M, 3, C) and variances (..., M, 3)."""
        mean = np.einsum("...mc,...mkc->...kc", weights, states)
        apart = states[..., :2, :] - mean[..., None, :2, :]
        within = variances[..., :2].swapaxes(-1, -2) @ weights * (noise**2 * self._noise_share)
        between = np.einsum("...mc,...mkc->...kc", weights, np.square(apart, out=apart))
        return Estimate(mean, within + between)


def _product(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, in one product for a series instead of one for each instant."""
    if rows.ndim == 2:
        return rows @ matrix
    return (rows.reshape(-1, len(matrix)) @ matrix).reshape(*rows.shape[:-1], -1)


def _fade(gain: Gain) -> float:
    return math.exp(-gain.step / _MEMORY)


def _remember(record: Array, misfit: Array, fade: float | Array) -> Array:
    """The models' records (M, ...) after one more sample, relative to the best."""
    record = record * fade + misfit
    best_so_far = np.minimum.accumulate(record)
    record = np.minimum(record, best_so_far + _BEHIND_CALMER)
    return np.minimum(record - best_so_far[-1], _BEHIND_BEST)


@dataclass(slots=True)
class Filtered:
    """The forward pass at one instant."""

    state: Array  # (M, 3, C)
    record: Array  # (M, G)
    gain: Gain
    innovation: Array  # (M, C)
    misfit: Array  # (M, G)


class Smoother(ABC):
    """The forward pass of every model. A subclass adds what later samples tell of earlier ones."""

    def __init__(self, bank: Bank, first: Array) -> None:
        self._bank = bank
        state = np.zeros((bank.models.count, 3, len(first)))
        state[:, 0] = first
        even = np.zeros_like(bank.bias)
        self._last = Filtered(state, even, bank.models.first_gain, 0.0 * state[:, 0], even)
        self._weights = bank.weights(even)

    def predict(self, step: float) -> Array:
        """The position and velocity (2, C) that are expected `step` [s] after the last sample."""
        self._gain = self._bank.models.next_gain(self._last.gain, step)
        self._prior = self._gain.transition @ self._last.state
        return np.einsum("mc,mkc->kc", self._weights, self._prior[:, :2])

    def shift(self, offset: Array) -> None:
        """Move the predicted signals by `offset` (C,) without any velocity."""
        self._prior[:, 0] += offset

    def update(self, measured: Array, noise: float) -> Filtered:
        """Take the measurement (C,) of the predicted instant; `noise` is its standard deviation."""
        gain, innovation = self._gain, measured - self._prior[:, 0]
        misfit = self._bank.misfit(innovation, gain.innovation_variance, noise)
        record = _remember(self._last.record, misfit, _fade(gain))
        state = self._prior + gain.gain * innovation[:, None]
        self._last = Filtered(state, record, gain, innovation, misfit)
        self._weights = self._bank.weights(record)
        self._keep(self._last)
        return self._last

    def reweigh(self, instants: Sequence[Filtered], noise: float) -> None:
        """Judge the models again on all the `instants` so far, by a better estimate of the noise.

        The gains do not depend on the noise, so each model's states stay as they are.
        """
        record = np.zeros_like(self._bank.bias)
        for each in instants:
            each.misfit = self._bank.misfit(each.innovation, each.gain.innovation_variance, noise)
            each.record = record = _remember(record, each.misfit, _fade(each.gain))
        self._weights = self._bank.weights(record)

    @abstractmethod
    def _keep(self, instant: Filtered) -> None: ...

    @abstractmethod
    def take(self, noises: Array) -> Iterator[Estimate]:
        """The oldest instants not yet taken, one for each noise (N,), given all samples so far."""


class FixedLagSmoother(Smoother):
    """Refines each instant with every later measurement. They are taken one at a time."""

    def __init__(self, bank: Bank, first: Array) -> None:
        super().__init__(bank, first)
        self._waiting = deque([self._last])
        # Each waiting instant has three rows in these, newest first: its covariance with the
        # present state, and its own variance.
        self._cross = self._last.gain.covariance
        self._variances = self._cross.diagonal(axis1=1, axis2=2)
        self._lagged_gains = deque([self._cross[:, :0, :1]])  # by instant: its gain on earlier ones

    def _keep(self, instant: Filtered) -> None:
        gain, cross = instant.gain, self._cross @ instant.gain.transition.swapaxes(1, 2)
        shared = cross[:, :, :1]
        lagged_gain = shared / gain.innovation_variance[:, None]
        variances = self._variances - (lagged_gain * shared)[..., 0]
        cross = cross - shared @ gain.gain.swapaxes(1, 2)
        self._cross = np.concatenate((gain.covariance, cross), axis=1)
        self._variances = np.concatenate((gain.covariance.diagonal(0, 1, 2), variances), axis=1)
        self._waiting.append(instant)
        self._lagged_gains.append(lagged_gain)

    def take(self, noises: Array) -> Iterator[Estimate]:
        return map(self._take_oldest, noises.tolist())

    def _take_oldest(self, noise: float) -> Estimate:
        state, variances = self._waiting.popleft().state, self._variances[:, -3:]
        self._cross, self._variances = self._cross[:, :-3], self._variances[:, :-3]
        self._lagged_gains.popleft()
        if self._waiting:
            gains = [each[:, 3 * age : 3 * age + 3] for age, each in enumerate(self._lagged_gains)]
            innovations = np.array([each.innovation for each in self._waiting])
            state = state + np.concatenate(gains, axis=2) @ innovations.swapaxes(0, 1)
        return self._bank.mix(state, variances, self._weights, noise)


class FixedIntervalSmoother(Smoother):
    """Keeps the forward pass, and goes back over it for each series of instants that is taken."""

    def __init__(self, bank: Bank, first: Array) -> None:
        super().__init__(bank, first)
        self._waiting = [self._last]

    def _keep(self, instant: Filtered) -> None:
        self._waiting.append(instant)

    def take(self, noises: Array) -> Iterator[Estimate]:
        waiting, self._waiting = self._waiting, self._waiting[len(noises) :]
        records = np.array([each.record for each in waiting])  # from before, and then from after
        if len(waiting) > 1:
            records[-2::-1] += _records_along(waiting[:0:-1])
        variances = _smoothed_variances([each.gain for each in waiting])
        padded = np.pad(noises, (0, len(self._waiting)))[:, None, None]
        blocks = [
            self._bank.mix(states, variances[rows], self._bank.weights(records[rows]), padded[rows])
            for rows, states in _smoothed_states(waiting)
        ]
        mean, variance = map(np.concatenate, zip(*reversed(blocks), strict=True))
        return map(Estimate, mean[: len(noises)], variance)


def _smoothed_states(filtered: list[Filtered]) -> Iterator[tuple[slice, Array]]:
    """Blocks of rows with their states (B, M, 3, C), the last block first.

    This is the Bryson–Frazier backward pass, which inverts no matrix.
    """
    models, _, signals = filtered[0].state.shape
    # An instant's rows are the six that `Gain.backward` gives, and the innovation before it.
    work = np.zeros((_BLOCK + 1, models, 7, signals))
    inputs, outputs = list(work[:-1, :, 3:]), list(work[1:, :, :6])
    for stop in range(len(filtered), 0, -_BLOCK):
        rows = slice(max(stop - _BLOCK, 0), stop)
        block = filtered[rows][::-1]
        work[: len(block), :, 6] = [each.innovation for each in block]
        for instant, after, before in zip(block, inputs, outputs, strict=False):
            np.matmul(instant.gain.backward, after, out=before)
        states = np.array([each.state for each in filtered[rows]])
        states += work[len(block) : 0 : -1, :, :3]
        work[0] = work[-1]
        yield rows, states


def _smoothed_variances(gains: list[Gain]) -> Array:
    """(N, M, 3), in units of the noise's variance. At a steady rate they soon stop changing."""
    variances = [gains[-1].covariance.diagonal(0, 1, 2)]
    information, steady = np.zeros_like(gains[0].covariance), None
    for row, (later, gain) in enumerate(pairwise(reversed(gains))):
        if later is gain is steady:
            variances.append(variances[-1])
            continue
        known, gained = information, later.backward[:, 3:, 3:] * later.transition[:, :1]
        information = later.closed_loop.swapaxes(1, 2) @ known @ later.closed_loop + gained
        settled = later is gain and row % 16 == 0 and np.allclose(information, known, 1e-6, 0.0)
        steady = gain if settled else None
        smoothed = gain.covariance - gain.covariance @ information @ gain.covariance
        variances.append(smoothed.diagonal(0, 1, 2))
    return np.maximum(variances[::-1], 0.0)


def _records_along(instants: list[Filtered]) -> Array:
    """(N, M, G): the records after each of these instants, starting from none.

    Records fade, so stretches of them can be worked out side by side, each after a run-up.
    """
    steps = np.array([each.gain.step for each in instants])
    count = len(steps)
    stretch = min(math.ceil(_FORGOTTEN / np.median(steps)), count)
    rows = np.arange(-stretch, stretch)[:, None] + np.arange(0, count, stretch)
    inside, rows = (rows >= 0) & (rows < count), rows.clip(0, count - 1)
    misfits = np.array([each.misfit for each in instants])[rows] * inside[..., None, None]
    records = np.ascontiguousarray(misfits.swapaxes(1, 2))  # (2 stretch, M, stretches, G)
    for row, fades in enumerate(np.exp(-steps[rows, None] / _MEMORY)):
        records[row] = _remember(records[row - 1] if row else 0.0 * records[0], records[row], fades)
    return records[stretch:].transpose(2, 0, 1, 3).reshape(-1, *misfits.shape[2:])[:count]
