"""How noisy a signal is."""

import numpy as np

from centroidal_ros.core.arrays import Array

MIN_SAMPLES = 5
_QUANTILE, _QUANTILE_IN_SIGMAS = 0.75, 1.15  # of the absolute value of a normal variable


def noise_level(time: Array, values: Array, stride: int = 1) -> Array:
    """Standard deviation (C,) of the white noise on values (N, C) at increasing times (N,) [s].

    Third divided differences, of samples `stride` apart, remove smooth motion even at uneven
    steps. The upper quartile ignores an impact, yet sees the steps of a signal that is held.
    """
    count = len(time) - 3 * stride
    taps = [slice(tap * stride, tap * stride + count) for tap in range(4)]
    a, b, c, d = (time[tap] for tap in taps)
    ab, ac, ad, bc, bd, cd = b - a, c - a, d - a, c - b, d - b, d - c
    weights = 1 / np.array((-ab * ac * ad, ab * bc * bd, -ac * bc * cd, ad * bd * cd))
    weights /= np.sqrt(sum(weights * weights))
    rough = np.abs(
        sum(weight * values.T[:, tap] for weight, tap in zip(weights, taps, strict=True))
    )
    rank = int(_QUANTILE * count)
    return np.asarray(np.partition(rough, rank)[:, rank] / _QUANTILE_IN_SIGMAS)


def difference_span(noise: float, jerk: float) -> float:
    """Spacing [s] of three samples at which noise and jerk spoil their slope the least."""
    return float(min((5.4 * noise / jerk) ** (1 / 3), 0.06))
