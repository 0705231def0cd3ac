"""What the keypoints themselves show of a tracker's error: its white noise, and what lasts."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.human.model.proportions import ANKLES, HEELS, PARENTS, TOES

MIN_NOISE = 0.002  # [m]; skin moves over bone by this much, however good the tracker
NOISE_FRAMES = 64  # the window from which the noise is estimated
_UPPER_QUARTILE = 1.1503  # of a unit normal's magnitude
_WINDOW = 0.067  # [s]; noise that lasts this long is what passes for acceleration
_NOISE_FALL = 0.9  # share of the last estimate that is kept at least: trackers err in bursts
_RIGID = np.array([1, 4, 5, 6, 7, 8, 9, 10, 11])  # each keeps its distance from its parent
_THEIR_PARENTS = np.array(PARENTS)[_RIGID]
_FEET = np.r_[ANKLES, HEELS, TOES]
_SLOWEST_STEP = 0.07  # [s]; at longer steps a third difference is mostly motion
_SKIN = 0.07  # of a bone's change in direction, by which markers change its length
_CAMERA = 0.0014  # [m] of lasting stretch beyond that, which only a camera has
_EXACT = 1.5e-4, 0.002  # [m], and the share of its turning, within which a length is constant
_MOSTLY, _OFTEN = 0.6, 0.3  # shares: of the bones, and of the frames
_SCRIPTED = 1e-5  # [m] within which a foot's motion is too uniform to have been measured


class RunningMean:
    """The mean of all values so far, and later of about the last `memory` [s]."""

    def __init__(self, memory: float) -> None:
        self._memory, self._count, self._mean = memory, 0, 0.0

    def add(self, value: float, step: float) -> float:
        """The mean with a value that comes `step` [s] after the last."""
        self._count += 1
        self._mean += (value - self._mean) * max(1.0 / self._count, step / (self._memory + step))
        return self._mean


class ErrorSigns(NamedTuple):
    """What is known of a tracker at one frame."""

    noise: float = MIN_NOISE  # [m], standard deviation of a coordinate
    stretch: float = 0.0  # [m] by which bones have lately changed length, beyond noise and skin
    fitted: bool = False  # a rigid skeleton has been fitted to what was measured
    camera: float = 0.0  # from 0 for markers and simulations, to 1 for an error that lasts
    accuracy: float = 0.0  # [m], if the user knows it
    root_relative: bool = False  # the origin travels with the pelvis


class TrackerWatch:
    """Reads one unbroken run of frames. Bones keep their length, so changes of it are error."""

    def __init__(self, points: Array, accuracy: float | None) -> None:
        """`accuracy` [m] is the tracker's, if it is known."""
        self.signs = ErrorSigns()
        if accuracy:
            camera = math.tanh(max(accuracy / MIN_NOISE - 1.0, 0.0) ** 2)
            self.signs = ErrorSigns(camera=camera, accuracy=accuracy)
        self._recent, self._count = deque([points], NOISE_FRAMES), 1
        self._bones = deque([_bones(points).tolist()], NOISE_FRAMES)
        self._lately, self._usually = RunningMean(0.4), RunningMean(3.0)
        self._rigid, self._uniform = RunningMean(1.0), RunningMean(10.0)
        self._scripted = False

    def add(self, points: Array, period: float) -> None:
        """Update `signs` with points (P, 3) [m], which may be NaN, `period` [s] after the last."""
        recent, noise = self._recent, self.signs.noise
        recent.append(points)
        count = self._count = self._count + 1
        if count <= 8 or count == 16 or count % (NOISE_FRAMES // 2) == 0:
            least = _NOISE_FALL * noise if count >= NOISE_FRAMES else 0.0
            noise = max(_white_noise(np.array(recent), period), least)
        if self.signs.accuracy:
            self.signs = self.signs._replace(noise=noise)
            return

        half = min(max(round(_WINDOW / period), 1), NOISE_FRAMES // 2 - 1)
        stretch, constant = self._compare_bones(points, 2 * half)
        fitted = self._rigid.add(constant, period) > _MOSTLY and not self._scripted
        if half := fitted and min(half, (len(recent) - 1) // 2):
            bends = (points - 2 * recent[-1 - half] + recent[-1 - 2 * half])[_FEET]
            uniform = self._uniform.add(bool((squared_norm(bends) < _SCRIPTED**2).any()), period)
            fitted, self._scripted = uniform < _OFTEN, uniform > _OFTEN and count > 16
        camera = max(math.tanh(self._usually.add(stretch, period) / _CAMERA), fitted, 0.0)
        self.signs = ErrorSigns(noise, max(self._lately.add(stretch, period), 0.0), fitted, camera)

    def _compare_bones(self, points: Array, frames: int) -> tuple[float, float]:
        """Their mean lasting stretch [m] in that many frames, and the share without any."""
        bones = self._bones
        bones.append(_bones(points).tolist())
        stretch, constant, seen = 0.0, 0, 0
        for now, last, old in zip(
            bones[-1], bones[-2], bones[max(-1 - frames, -len(bones))], strict=True
        ):
            length, turned = math.hypot(*now), math.dist(now, old)
            lasting = abs(length - math.hypot(*old))
            # White noise changes a length as much in one frame as in several.
            excess = lasting - abs(length - math.hypot(*last)) - _SKIN * turned
            if abs(excess) < 1.0:  # and so not NaN
                stretch, seen = stretch + excess, seen + 1
                constant += lasting < _EXACT[0] + _EXACT[1] * turned
        return stretch / max(seen, 1), constant / max(seen, 1)


def _bones(points: Array) -> Array:
    """(..., B, 3) [m], from (..., P, 3)."""
    return points.take(_RIGID, -2) - points.take(_THEIR_PARENTS, -2)


def _white_noise(points: Array, step: float) -> float:
    """Standard deviation [m] of a coordinate, from frames (N, P, 3) about `step` [s] apart.

    It is the white noise that would leave as much in a short average. A fitted skeleton hides it
    from the bones, but the trunk's third differences still show it.
    """
    lengths = np.sqrt(squared_norm(_bones(points)))
    size = max(min(round(_WINDOW / max(step, 1e-3)), len(points) // 3), 1)
    means = np.mean([lengths[row : len(lengths) + 1 - size + row] for row in range(size)], axis=0)
    lasting = _deviation(means[size:] - means[:-size]) * size**0.5 / 2.0
    noise = max(_deviation(lengths[1:] - lengths[:-1]) / 2.0, lasting - MIN_NOISE)
    if step < _SLOWEST_STEP and len(points) > 3:
        shake = _deviation(np.diff(points[:, :4], 3, axis=0)) / 20.0**0.5
        if shake > 1.5 * noise:
            noise = shake
    return max(noise, MIN_NOISE)


def _deviation(values: Array) -> float:
    sizes = np.abs(values[np.isfinite(values)])
    rank = 3 * len(sizes) // 4
    return float(np.partition(sizes, rank)[rank]) / _UPPER_QUARTILE if len(sizes) else 0.0
