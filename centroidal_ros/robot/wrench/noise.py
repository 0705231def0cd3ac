"""How noisy a momentum is, and the bandwidth that suits it. Shared by live and offline."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from centroidal_ros.core.arrays import Array, Number
from centroidal_ros.streams.gate import MIN_SAMPLES, noise_level

# [m²/s⁵]: how fast a legged robot's CoM acceleration wanders, as the density of a random walk.
_FORCE_WANDER = 3.0
_LEAST_BANDWIDTH = 2 * math.pi * 1.5  # [rad/s]; below this a step would be smoothed away
_SHAKE_SPAN, _MOTION_ROUGHNESS = 0.03, 0.01  # [s] at which shaking shows; [m/s] that motion does
_SMOOTHEST_NOISE = 60.0  # noise at that span is at most this many times that between samples
# [rad/s]. Sampled forces miss part of every impact, so the push needs a filter on any input.
_MOST_PUSH_BANDWIDTH = 2 * math.pi * 10.0
_ROUGHNESS_TIME = 0.3  # [s] over which an accelerometer's is averaged: about a step
_BODY_SHARE = 0.15  # of a change in its reading is the CoM's along one axis; most is vibration
_JUMP_SPEED, _JUMP_ACCELERATION = 2.0, 200.0  # [m/s], [m/s²]: more than any blow gives


class Roughness(NamedTuple):
    """What a source of the base knows of its velocity, beyond what the momentum shows."""

    vertical: float  # [m/s] of noise, at least
    horizontal: float  # [m/s]
    wander: float  # [m²/s⁵] of its rate, as `_FORCE_WANDER`


SMOOTH = Roughness(0.0, 0.0, 0.0)


class WrenchTuning(NamedTuple):
    """Each list is for the vertical force, then for tipping: horizontal force and torque."""

    noises: list[float]  # [m/s]
    bandwidths: list[float]  # [rad/s] of the Kalman filter that suits them
    push_bandwidth: float  # [rad/s]
    radius: float  # [m] of gyration, which makes angular momentum comparable to linear


class BaseErrors(Protocol):
    correction: Array | None  # (3,) [m/s]: the sum of the changes of velocity that no force made
    roughness: Roughness | None


class RobotMotion(Protocol):
    """What the wrench needs of one instant, before any filter. All in world axes but `v`."""

    stamp_ns: int
    q: Array  # (nq,), Pinocchio's
    v: Array  # (nv,)
    com: Array  # (3,) [m]
    inertia: Array  # (3, 3) [kg m²]
    momentum: Array  # (6,) linear, then H_G; NaN while a velocity is unknown
    impulse: Array  # (6,): the momentum less the base's corrections. Its rate is the wrench

    @property
    def base(self) -> BaseErrors: ...


def largest_change(step: Number) -> Number:
    """[m/s] of a body's speed in a step [s]. With more, it is the estimate that jumped."""
    return _JUMP_SPEED + _JUMP_ACCELERATION * step


def momentum_noise(time: Array, values: Array, mass: float) -> Array:
    """`noise_level` of values (N, 6 or more) that begin with a momentum, shaking included.

    Shaking, and noise that a driver has filtered, are smooth from one sample to the next. They
    show at a longer stride, as more roughness than the CoM's horizontal motion can have.
    A trot is as rough at that stride, but from clean input it is far smoother between samples.
    A landing is just as rough vertically, so the horizontal figure stands in for that axis too.
    """
    if len(time) < MIN_SAMPLES:
        return np.zeros(values.shape[1])
    noise = noise_level(time, values)
    stride = round(_SHAKE_SPAN * (len(time) - 1) / (time[-1] - time[0]))
    if stride > 1 and len(time) > 4 * stride:
        skip = max(stride // 3, 1)  # neighbours would only repeat each other
        rough = noise_level(time[::skip], values[::skip, :2], stride // skip)
        excess = rough - mass * _MOTION_ROUGHNESS
        x, y = excess / (1.0 + (excess / (_SMOOTHEST_NOISE * noise[:2] + 1e-12)) ** 4)
        noise[:3] = np.maximum(noise[:3], (x, y, (x + y) / 2))
    return noise


def rougher(last: Roughness, jolt: float, step: float) -> Roughness:
    """That of an accelerometer whose reading has changed by `jolt` [m/s²] in `step` [s]."""
    share, (missed, _, wander) = min(step / _ROUGHNESS_TIME, 1.0), last
    missed += (jolt * step - missed) * share  # of a vibration, between two samples
    return Roughness(missed, missed, wander + ((_BODY_SHARE * jolt) ** 2 / step - wander) * share)


def tune(noise: Array, least: Roughness, mass: float, inertia: Array, step: float) -> WrenchTuning:
    """For a momentum with this noise (6 or more,) and `step` [s], and a body's I_G (3, 3)."""
    radius = max(math.sqrt(max(inertia.trace(), 0.0) / (3 * mass)), 1e-3)
    x, y, z, *angular = (noise[:6] / mass).tolist()
    tipping = math.hypot(x, y, math.hypot(*angular) / radius) / math.sqrt(2)
    noises = [max(z, least.vertical, 1e-12), max(tipping, least.horizontal, 1e-12)]
    matched = ((max(least.wander, _FORCE_WANDER) / (each**2 * step)) ** 0.25 for each in noises)
    bandwidths = [min(max(each, _LEAST_BANDWIDTH), 4 * math.pi / step) for each in matched]
    return WrenchTuning(noises, bandwidths, min(*bandwidths, _MOST_PUSH_BANDWIDTH), radius)
