"""Reduced-order models: inverted pendulums, the single rigid body and the spring-mass leg.

The pendulums are one equation, c̈ = ω² (c − pivot) + g, with three choices of its terms:

    linear             ω² = g / h         pivot = ZMP
    variable height    ω² = F_z / (m h)   pivot = ZMP
    angular momentum   ω² = F_z / (m h)   pivot = CMP, the ZMP shifted by dH_G/dt
"""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.state import MIN_LOAD, CentroidalState
from centroidal_ros.core.support import margin
from centroidal_ros.core.trajectory import Trajectory

STEP_TIME = 0.2  # [s] that a quick recovery step takes
_MIN_COMPRESSION = 0.005  # [m] below which a stance is no bounce


def pendulum_transition(frequency: float, time: float | np.ndarray) -> Array:
    """(..., 2, 2): carries (offset from the pivot [m], velocity [m/s]) forward by `time` [s].

    `frequency` is ω [1/s]. Each axis moves on its own, and the pivot stays where it is.
    """
    cosh, sinh = np.cosh(frequency * time), np.sinh(frequency * time)
    return np.array(((cosh, frequency * sinh), (sinh / frequency, cosh))).T


def predicted_com_path(state: CentroidalState, horizon: float, steps: int) -> Array:
    """(steps, 3) [m]: the CoM from now until `horizon` [s], if the legs keep acting as they do.

    This is the variable-height pendulum about the CMP, so the path starts with the measured
    acceleration. Without load it is the ballistic arc. NaN when the wrench is undefined.
    """
    times = np.arange(steps) * (horizon / max(steps - 1, 1))
    gravity, load = state.ground.gravity, float(state.force[2])
    if load < MIN_LOAD * state.weight:
        fall = np.outer(times**2, (0.0, 0.0, gravity / 2))
        return state.com + np.outer(times, state.com_velocity) - fall
    stiffness = load / (state.mass * state.height)
    belt = np.array((*state.ground.velocity, 0.0))  # carries the pivot along
    offset = state.linear_momentum_rate / (state.mass * stiffness)  # from where c̈ would be zero
    motion = pendulum_transition(math.sqrt(stiffness), times)[:, 0]
    path = motion @ np.array((offset, state.com_velocity - belt)) + times[:, None] * belt
    return path + (state.com - offset)


def capture_step(state: CentroidalState, step_time: float = STEP_TIME) -> Array:
    """(2,) [m]: where a foot that lands in `step_time` [s] brings the body to rest.

    Until then the ZMP waits at the nearest point of the support, and the XCoM runs away from it.
    NaN in flight, and while the XCoM is inside the support, where no step is needed.
    """
    polygon, xcom = state.support.polygon, state.xcom
    if not margin(polygon, xcom.tolist()) < 0.0:
        return np.full(2, np.nan)
    starts = np.array(polygon)
    edges = np.roll(starts, -1, axis=0) - starts
    along = ((xcom - starts) * edges).sum(axis=1) / ((edges**2).sum(axis=1) + 1e-18)
    nearest = starts + along.clip(0.0, 1.0)[:, None] * edges
    pivot = nearest[((nearest - xcom) ** 2).sum(axis=1).argmin()]
    growth = math.exp(min(step_time * math.sqrt(state.ground.gravity / state.height), 10.0))
    return pivot + growth * (xcom - pivot)


def rigid_body_state(
    base_quat_xyzw: Sequence[float] | Array,
    com: Sequence[float] | Array,
    angular_velocity: Sequence[float] | Array,
    com_velocity: Sequence[float] | Array,
    gravity: float = 9.81,
) -> Array:
    """(13,): the single rigid body that convex MPC takes, all in the world's axes.

    Roll, pitch and yaw [rad] of the base (R = R_z R_y R_x), the CoM [m], the average angular
    velocity [rad/s], the CoM's velocity [m/s], and the z of gravity [m/s²], which is negative.
    """
    x, y, z, w = base_quat_xyzw
    roll = math.atan2(2 * (w * x + y * z), w * w - x * x - y * y + z * z)
    pitch = math.asin(min(max(2 * (w * y - x * z), -1.0), 1.0))
    yaw = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return np.array((roll, pitch, yaw, *com, *angular_velocity, *com_velocity, -gravity))


def leg_stiffness(series: Trajectory) -> Array:
    """(S,) [N/m]: the spring-mass stiffness of each stance that lies between two flights.

    It is the peak force over the compression of a spring from the ground to the CoM, which
    sweeps symmetrically over the foot. Legs that land together count as one. Empty in walking.
    """
    load = series.force[:, 2]
    flying = np.flatnonzero(load < MIN_LOAD * series.weight)
    before_stance = np.flatnonzero(np.diff(flying) > 2)
    stiffnesses = []
    for start, end in zip(flying[before_stance], flying[before_stance + 1], strict=True):
        stance = slice(start, end + 1)
        height, rising = series.height[stance], series.com_velocity[stance, 2]
        if np.count_nonzero(np.diff(rising > 0.0)) != 1 or not rising[0] < 0.0:
            continue  # a spring goes down once and up once; this body stood or walked in between
        duration = (series.stamp_ns[end] - series.stamp_ns[start]) / NS_PER_S
        travel = series.com[end, :2] - series.com[start, :2]
        sweep = np.linalg.norm(travel - duration * series.ground.velocity[stance].mean(axis=0))
        compression = math.hypot((height[0] + height[-1]) / 2, sweep / 2) - height.min()
        stiffness = load[stance].max() / max(compression, _MIN_COMPRESSION)
        if compression > _MIN_COMPRESSION and math.isfinite(stiffness):
            stiffnesses.append(stiffness)
    return np.array(stiffnesses)
