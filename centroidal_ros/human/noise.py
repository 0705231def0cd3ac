"""How noisy the keypoints are, found from the keypoints themselves."""

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.human.model.proportions import PARENTS

MIN_NOISE = 0.002  # [m]; skin moves over bone by this much, however good the tracker
NOISE_FRAMES = 64  # the window from which the noise is estimated
_UPPER_QUARTILE = 1.1503  # of a unit normal's magnitude
_WINDOW = 0.067  # [s]; noise that lasts this long is what passes for acceleration
_RIGID = np.array([1, 4, 5, 6, 7, 8, 9, 10, 11])  # each keeps its distance from its parent
_THEIR_PARENTS = np.array(PARENTS)[_RIGID]
_SLOWEST_STEP = 0.07  # [s]; at longer steps a third difference is mostly motion


def keypoint_noise(points: Array, step: float) -> float:
    """Standard deviation [m] of a coordinate, from frames (N, P, 3) about `step` [s] apart.

    Bones keep their length, so changes of length are noise. A real tracker's errors persist from
    frame to frame, so this is the white noise that would leave as much in a short average.
    Some trackers fit a rigid skeleton, which hides the noise there: the trunk's third differences
    still show it. Points may be NaN.
    """
    bones = points[:, _RIGID] - points[:, _THEIR_PARENTS]
    lengths = np.sqrt(squared_norm(bones))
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
