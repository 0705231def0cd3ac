"""Which feet touch the ground, from kinematics. The same code serves one instant and a series."""

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant
from centroidal_ros.core.state import MIN_LOAD, Ground

# A foot is lifted if its height over the lowest foot and its speed over the slowest, each as a
# share of these, add up to more than 1. Comparing feet cancels the errors of the base.
LIFT, SWING_SPEED = 0.015, 0.6  # [m], [m/s]
# How far above the floor the lowest foot may seem and still touch. While the ground carries the
# robot, some foot does, and the gap is the error of the base or of the sole.
GAP_LOADED, GAP_UNKNOWN, GAP_UNLOADED = 0.06, 0.02, 0.001  # [m]
TILT = 0.015  # [m]: a corner this far above its foot's lowest bears no load
SENSED_LOAD = 0.05  # share of body weight on a foot sensor that means contact


def feet_in_contact(soles: Array, velocities: Array, ground: Ground, load: PerInstant) -> Mask:
    """(..., F) from sole corners and their velocities (..., F, P, 3), world frame.

    `load` (...) is the vertical force as a share of body weight; NaN where it is unknown.
    """
    heights = soles[..., 2].min(axis=-1)
    relative = velocities - (*ground.velocity, 0.0)
    # A foot that rolls over its heel or toe has one edge at rest. Unknown speeds count as zero.
    speeds = np.fmax(np.sqrt((relative * relative).sum(axis=-1).min(axis=-1)), 0.0)
    lowest = heights.min(axis=-1)
    doubt = (heights - lowest[..., None]) / LIFT
    slowest = np.where(doubt < 1.0, speeds, np.inf).min(axis=-1)
    doubt += np.maximum(speeds - slowest[..., None], 0.0) / SWING_SPEED
    gap = lowest - ground.height
    grounded = (
        ((load >= MIN_LOAD) & (gap < GAP_LOADED))
        | (np.isnan(load) & (gap < GAP_UNKNOWN))
        | ((gap < GAP_UNLOADED) & (slowest < SWING_SPEED / 3))
    )
    return np.asarray((doubt < 1.0) & grounded[..., None])


def touching_corners(soles: Array, contact: Mask) -> Mask:
    """(..., F, P): the low corners of the feet that are in contact (..., F)."""
    heights = soles[..., 2]
    return np.asarray((heights < heights.min(axis=-1, keepdims=True) + TILT) & contact[..., None])
