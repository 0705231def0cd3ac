"""The first stage for people: which skeletons count, when they were taken, and their error.

Bones keep their length, so changes of it show a tracker's error: its white noise, and what lasts.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.filters.timeline import RESTART_NS, Arrival, FrameClock, Timeline
from centroidal_ros.human.inputs.layouts import ESSENTIAL
from centroidal_ros.human.model.proportions import ANKLES, HEELS, PARENTS, TOES
from centroidal_ros.settings import Settings

_SLOWEST_STREAM = 2.5  # [s]; frames further apart than this are not a stream
_VOTES = 15  # frames that it takes at most to change our mind about a skeleton's origin
# In trunk lengths: mid-hip is at the origin within the first, and SMPL's root within the second.
_CENTRED, _ROOT_REACH = 0.08, 0.3
_PINNED = 0.1  # of the fastest point's move, at most, by which a centred pelvis moves
_MOVING, _HARDEST_STOP = 0.2, 6.0  # [m/s], [m/s²]: beyond both, a body cannot stop in one frame
_ALIKE = 1e-4  # [m]; a figure whose points all move alike is scripted, and may stop dead

NOISE_FRAMES = 64  # the window from which the noise is estimated
_MIN_NOISE = 0.002  # [m]; skin moves over bone by this much, however good the tracker
_LASTING = 0.067  # [s]; noise that lasts this long is what passes for acceleration
_NOISE_FALL = 0.9  # share of the last estimate that is kept at least: trackers err in bursts
_SLOWEST_STEP = 0.07  # [s]; at longer steps a third difference is mostly motion
_SKIN = 0.07  # a bone's change of length from skin motion, per metre that its vector changes
_CAMERA = 0.0014  # [m] of lasting stretch beyond that, which only a camera has
_EXACT = 1.5e-4, 0.002  # [m], and the share of its turning, within which a length is constant
_MOSTLY = 0.6  # share of the bones that keep their length in a fitted skeleton
_OFTEN = 0.3  # share of the frames in which a synthetic body's foot does not accelerate
_UNIFORM = 1e-5  # [m] within which a foot's motion is too uniform to have been measured
_RIGID = np.array([1, 4, 5, 6, 7, 8, 9, 10, 11])  # each keeps its distance from its parent
_THEIR_PARENTS, _FEET = np.array(PARENTS)[_RIGID], np.r_[ANKLES, HEELS, TOES]


class ErrorSigns(NamedTuple):
    """What is known of a tracker at one frame."""

    noise: float = _MIN_NOISE  # [m], standard deviation of a coordinate
    stretch: float = 0.0  # [m] by which bones have lately changed length, beyond noise and skin
    fitted: bool = False  # a rigid skeleton has been fitted to what was measured
    camera: float = 0.0  # from 0 for markers and simulations, to 1 for an error that lasts
    root_relative: bool = False  # the origin travels with the pelvis


class Frame(NamedTuple):
    """A skeleton that is fit to be tracked."""

    stamp_ns: int
    step: float  # [s] since the last frame; 0 at a fresh start
    period: float  # [s] between the last few frames; 0 when unknown
    signs: ErrorSigns
    points: Array  # (P, 3) [m] in the world frame; NaN where not seen
    picked: Array  # the same in the tracker's frame and unit


class SkeletonStream:
    """The frames of one person."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings, self._health = settings, health
        self._timeline = Timeline("skeleton", health)
        # The last two skeletons that differed, with their stamps.
        self._before = self._last = 0, np.full((len(ESSENTIAL), 3), np.nan)
        self._frame: Frame | None = None  # the last one
        self._votes = 0  # the lead of the frames in which the skeleton is root-relative
        self._told = False

    def admit(self, stamp_ns: int, keypoints: Array, picked: Array, points: Array) -> list[Frame]:
        """The frames that a skeleton gives: usually one. `Health` is told why there is none."""
        if math.isnan(picked.item(0)) and np.isnan(picked).all():
            self._health.drop("keypoint missing", "No output while the tracker sees no keypoint.")
            return []
        if picked.tobytes() != self._last[1].tobytes():
            self._before, self._last = self._last, (stamp_ns, picked)
        elif 0 < stamp_ns - self._last[0] <= RESTART_NS and self._was_moving():
            self._health.drop(
                "repeated skeleton",
                "Skipped a copy of the last skeleton with a new stamp. "
                "Send each skeleton once, stamped with its time of capture.",
            )
            return []
        skeletons = self._timeline.screen(stamp_ns, (keypoints, picked, points))
        return [self._next(time_ns, order, *each) for time_ns, order, each in skeletons]

    def _was_moving(self) -> bool:
        """Whether a copy of the last skeleton would read as a jolt."""
        step, count = (self._last[0] - self._before[0]) / NS_PER_S, len(ESSENTIAL)
        moves = self._settings.scale * (self._last[1][:count] - self._before[1][:count])
        moves = moves[np.isfinite(moves[:, 0])]
        if step <= 0.0 or not len(moves) or np.ptp(moves, axis=0).max() < _ALIKE:
            return False
        speed = float(np.median(np.linalg.norm(moves, axis=1))) / step
        return speed > max(_MOVING, _HARDEST_STOP * step)

    def _next(
        self, stamp_ns: int, order: Arrival, keypoints: Array, picked: Array, points: Array
    ) -> Frame:
        stamped = (stamp_ns - self._frame.stamp_ns) / NS_PER_S if self._frame else 0.0
        if order is Arrival.RESTART:
            # Frames so far apart that each is a fresh start are still a stream, and a slow one.
            slow = 0 < stamped < _SLOWEST_STREAM and self._errors.frames == 1
            step, period = 0.0, stamped if slow else 0.0
            self._clock: FrameClock = FrameClock(points)
            self._errors: _ErrorEstimator = _ErrorEstimator(points, self._settings.accuracy)
        else:
            step, period = self._clock.advance(stamped, points), self._clock.typical_step
            self._errors.add(points, period)
        if abs(self._votes) < _VOTES or not self._errors.frames % 8:  # once sure, less often
            self._vote(keypoints, picked)
        signs = self._errors.signs
        signs = signs._replace(root_relative=True) if self._votes > 0 else signs
        self._frame = Frame(stamp_ns, step, period, signs, points, picked)
        return self._frame

    def _vote(self, keypoints: Array, picked: Array) -> None:
        """On whether the origin is pinned to mid-hip, or to one of `keypoints` (K, 3) near it."""
        hips, shoulders = picked[0] + picked[1], picked[2] + picked[3]
        offset, trunk = math.hypot(*hips), math.dist(hips, shoulders)
        if math.isnan(trunk):
            return
        pinned = offset < _CENTRED * trunk
        if pinned and self._frame:  # a fixed origin may be there by chance
            moves = (picked - self._frame.picked)[: len(ESSENTIAL)]
            fastest = squared_norm(moves).max() ** 0.5
            pinned = not math.hypot(*moves[0] + moves[1]) / 2 > _PINNED * fastest
        pinned |= offset < _ROOT_REACH * trunk and bool((keypoints == 0.0).all(axis=1).any())
        self._votes = min(max(self._votes + (1 if pinned else -1), -_VOTES), _VOTES)
        if self._votes == _VOTES and not self._told:
            self._told = True
            self._health.inform(
                "The skeleton's origin travels with the pelvis, as in MediaPipe's world landmarks. "
                "Its travel is taken from the stance feet, which assumes a level floor and a foot "
                "on it that keeps still."
            )


class RunningMean:
    """The mean of all values so far, and later of about the last `memory` [s]."""

    def __init__(self, memory: float) -> None:
        self._memory, self._count, self._mean = memory, 0, 0.0

    def add(self, value: float, step: float) -> float:
        """The mean with a value that comes `step` [s] after the last."""
        self._count += 1
        self._mean += (value - self._mean) * max(1.0 / self._count, step / (self._memory + step))
        return self._mean


class _ErrorEstimator:
    """Reads one unbroken run of frames. `accuracy` [m] is the tracker's, if the user knows it."""

    def __init__(self, points: Array, accuracy: float | None) -> None:
        camera = math.tanh(max((accuracy or 0.0) / _MIN_NOISE - 1.0, 0.0) ** 2)
        self.signs, self.frames, self._accuracy = ErrorSigns(camera=camera), 1, accuracy
        self._recent = deque([points], NOISE_FRAMES)
        self._bones = deque([_bones(points).tolist()], NOISE_FRAMES)
        self._lately, self._usually = RunningMean(0.4), RunningMean(3.0)  # of the stretch
        self._rigid, self._uniform = RunningMean(1.0), RunningMean(10.0)
        self._scripted = False

    def add(self, points: Array, period: float) -> None:
        """Update `signs` with points (P, 3) [m], which may be NaN, `period` [s] after the last."""
        recent, noise = self._recent, self.signs.noise
        recent.append(points)
        count = self.frames = self.frames + 1
        if count <= 8 or count == 16 or count % (NOISE_FRAMES // 2) == 0:
            least = _NOISE_FALL * noise if count >= NOISE_FRAMES else 0.0
            noise = max(_white_noise(np.array(recent), period), least)
        if self._accuracy:
            self.signs = self.signs._replace(noise=noise)
            return

        half = min(max(round(_LASTING / period), 1), NOISE_FRAMES // 2 - 1)
        stretch, constant = self._compare_bones(points, 2 * half)
        fitted = self._rigid.add(constant, period) > _MOSTLY and not self._scripted
        if half := fitted and min(half, (len(recent) - 1) // 2):
            bends = (points - 2 * recent[-1 - half] + recent[-1 - 2 * half])[_FEET]
            uniform = self._uniform.add(bool((squared_norm(bends) < _UNIFORM**2).any()), period)
            fitted, self._scripted = uniform < _OFTEN, uniform > _OFTEN and count > 16
        camera = max(math.tanh(self._usually.add(stretch, period) / _CAMERA), fitted, 0.0)
        self.signs = ErrorSigns(noise, max(self._lately.add(stretch, period), 0.0), fitted, camera)

    def _compare_bones(self, points: Array, frames: int) -> tuple[float, float]:
        """Their mean lasting stretch [m] in that many frames, and the share without any."""
        self._bones.append(_bones(points).tolist())
        rows = (self._bones[row] for row in (-1, -2, max(-1 - frames, -len(self._bones))))
        stretch, constant, seen = 0.0, 0, 0
        for now, last, old in zip(*rows, strict=True):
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
    size = max(min(round(_LASTING / max(step, 1e-3)), len(points) // 3), 1)
    means = np.lib.stride_tricks.sliding_window_view(lengths, size, axis=0).mean(axis=-1)
    lasting = _deviation(means[size:] - means[:-size]) * size**0.5 / 2.0
    noise = max(_deviation(lengths[1:] - lengths[:-1]) / 2.0, lasting - _MIN_NOISE)
    shake = _deviation(np.diff(points[:, :4], 3, axis=0)) / 20.0**0.5
    return max(shake if step < _SLOWEST_STEP and shake > 1.5 * noise else noise, _MIN_NOISE)


def _deviation(values: Array) -> float:
    """A robust standard deviation: the upper quartile of a unit normal's magnitude is 1.1503."""
    sizes = np.sort(np.abs(values[np.isfinite(values)]))
    return float(sizes[3 * len(sizes) // 4]) / 1.1503 if len(sizes) else 0.0
