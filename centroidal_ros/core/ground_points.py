"""Points on level ground that describe balance, as x and y [m] in the world frame.

Vectors are given by component, as floats or as whole columns. `height` is that of the CoM above the
ground, and torques are about the CoM in world axes.
"""

from collections.abc import Sequence

from centroidal_ros.core.arrays import Number


def capture_point(
    com: Sequence[Number], velocity: Sequence[Number], height: Number, gravity: float
) -> tuple[Number, Number]:
    """XCoM: where to put the CoP to come to rest (Hof et al. 2005, Pratt et al. 2006).

    Holds for constant height. `velocity` [m/s] is relative to the ground.
    """
    time_constant = (height / gravity) ** 0.5
    return com[0] + velocity[0] * time_constant, com[1] + velocity[1] * time_constant


def moment_pivot(
    com: Sequence[Number], force: Sequence[Number], height: Number, load: Number
) -> tuple[Number, Number]:
    """CMP: where the line through the CoM along `force` meets the ground (Popovic et al. 2005).

    `load` [N] is the vertical force to divide by.
    """
    reach = height / load
    return com[0] - force[0] * reach, com[1] - force[1] * reach


def zero_moment_point(
    pivot: Sequence[Number], torque: Sequence[Number], load: Number
) -> tuple[Number, Number]:
    """ZMP: where the wrench has no horizontal moment, from the CMP and the torque [N m]."""
    return pivot[0] - torque[1] / load, pivot[1] + torque[0] / load
