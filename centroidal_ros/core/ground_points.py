"""Points on flat ground that describe balance. Each is (..., 2) [m] in the world frame.

`height` is that of the CoM above the ground, and torques are about the CoM in world axes.
"""

import numpy as np

from centroidal_ros.core.arrays import Array, PerInstant, components


def capture_point(com: Array, velocity: Array, height: PerInstant, gravity: float) -> Array:
    """XCoM: where to put the CoP to come to rest (Hof et al. 2005, Pratt et al. 2006).

    Holds for constant height. `velocity` (..., 2 or 3) [m/s] is relative to the ground.
    """
    at, rate = components(com), components(velocity)
    time_constant = (height / gravity) ** 0.5
    return np.array((at[0] + rate[0] * time_constant, at[1] + rate[1] * time_constant)).T


def moment_pivot(com: Array, force: Array, height: PerInstant, load: PerInstant) -> Array:
    """CMP: where the line through the CoM along `force` meets the ground (Popovic et al. 2005).

    `load` [N] is the vertical force to divide by.
    """
    at, push = components(com), components(force)
    reach = height / load
    return np.array((at[0] - push[0] * reach, at[1] - push[1] * reach)).T


def zero_moment_point(pivot: Array, torque: Array, load: PerInstant) -> Array:
    """ZMP: where the wrench has no horizontal moment, from the CMP and the torque [N m]."""
    at, moment = components(pivot), components(torque)
    return np.array((at[0] - moment[1] / load, at[1] + moment[0] / load)).T
