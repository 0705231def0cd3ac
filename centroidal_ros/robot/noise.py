"""How noisy a signal is, and the bandwidth that suits that noise. Shared by live and offline."""

import math

import numpy as np

from centroidal_ros.core.arrays import Array

MIN_SAMPLES = 5
# [m²/s⁵]: how fast a legged robot's CoM acceleration wanders, as the density of a random walk.
FORCE_WANDER = 3.0
MIN_BANDWIDTH = 2 * math.pi * 1.5  # [rad/s]; below this a step would be smoothed away
_QUANTILE, _QUANTILE_IN_SIGMAS = 0.75, 1.15  # of the absolute value of a normal variable


def noise_level(time: Array, values: Array) -> Array:
    """Standard deviation (C,) of the white noise on values (N, C) at increasing times (N,) [s].

    Third divided differences remove smooth motion, also at uneven steps. The upper quartile
    ignores an impact, yet sees the steps of a signal that is held between updates.
    """
    a, b, c, d = time[:-3], time[1:-2], time[2:-1], time[3:]
    ab, ac, ad, bc, bd, cd = b - a, c - a, d - a, c - b, d - b, d - c
    weights = 1 / np.array((-ab * ac * ad, ab * bc * bd, -ac * bc * cd, ad * bd * cd))
    weights /= np.sqrt((weights * weights).sum(axis=0))
    rows = values.T
    rough = np.abs(sum(weights[k] * rows[:, k : len(a) + k] for k in range(4)))
    rank = int(_QUANTILE * len(a))
    return np.asarray(np.partition(rough, rank)[:, rank] / _QUANTILE_IN_SIGMAS)


def speed_noise(noise: Array, mass: float, radius: float) -> float:
    """The noise (6,) of linear and angular momentum as one speed [m/s], by a radius of gyration."""
    return max(math.hypot(*noise[:3], *(noise[3:6] / radius)) / mass / math.sqrt(3), 1e-12)


def momentum_bandwidth(noise: float, step: float) -> float:
    """Bandwidth [rad/s] of the Kalman filter for a speed with this noise [m/s] and step [s]."""
    matched = (FORCE_WANDER / (noise**2 * step)) ** 0.25
    return float(min(max(matched, MIN_BANDWIDTH), 4 * math.pi / step))


def gyration_radius(inertia: Array, mass: float) -> float:
    """[m], averaged over the axes of I_G (3, 3). It makes angular noise comparable to linear."""
    return max(math.sqrt(max(inertia.trace(), 0.0) / (3 * mass)), 1e-3)


def difference_span(noise: float, jerk: float) -> float:
    """Spacing [s] of three samples at which noise and jerk spoil their slope the least."""
    return float(min((5.4 * noise / jerk) ** (1 / 3), 0.06))
