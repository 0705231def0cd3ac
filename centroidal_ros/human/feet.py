"""A person's soles, and which of their corners can bear load.

Level vectors are complex numbers, x + 1j y. Each rule works on one instant and on a series alike.
"""

import numpy as np

from centroidal_ros.core.arrays import Array, PerInstant
from centroidal_ros.core.support import Feet
from centroidal_ros.human.footing import FOOT_POINTS, Footing
from centroidal_ros.human.layouts import SIDES
from centroidal_ros.human.proportions import heading

FEET = SIDES

_SOLE_LENGTH = 0.152  # in statures
# A sole's corners, counter-clockwise from the right of the heel: which keypoint each hangs on
# (0 heel, 1 toe), and forward + 1j * left from the back of the heel or the tip of the toes.
_ENDS = np.array([0, 0, 1, 1, 1, 1, 0, 0])
_RIGHT_EDGE = np.array([-0.11j, 0.27 - 0.15j, -0.4 - 0.19j, -0.15j])  # heel pad, then forefoot
_OUTLINE = np.concatenate((_RIGHT_EDGE, _RIGHT_EDGE[::-1].conj()))

_DOWN = 0.025  # [m] of clearance within which a foot may touch
_PLANTED = 0.8  # [m/s] over the ground, below which it may touch
# [m] by which the heel, or the toe, may be higher than the other end and still bear load.
# Toes get more: a shoe curves up at the front, and a landing foot flattens within two frames.
_FLAT = np.array([[0.04], [0.075]])
_FLIGHT_LOAD = 0.1  # share of body weight under which nothing touches
_STANCE_LOAD = 0.25  # and over which something must, if it is within _REACH
_REACH = 0.055  # [m]
# A foot known only by its ankle seems to rise and move while it rolls over the toes.
_ROLL_RISE, _ROLL_SPEED = 0.08, 0.7  # [m], [m/s]


def find_feet(motion: Array, load: PerInstant, footing: Footing) -> Feet:
    """From a motion (..., P, 9) and the vertical force over body weight, which may be NaN."""
    shape = (*motion.shape[:-2], 2, 2)  # heel or toe, then side
    ends = motion[..., FOOT_POINTS, :]
    place = (ends[..., 0] + 1j * ends[..., 1]).reshape(shape)
    clearance = (ends[..., 2] - footing.rest).reshape(shape)
    speed = np.abs(ends[..., 3] + 1j * ends[..., 4] - _column(footing.belt)).reshape(shape)

    lowest = np.minimum(clearance[..., 0, :], clearance[..., 1, :])
    slowest = np.minimum(speed[..., 0, :], speed[..., 1, :])
    rise = _ROLL_RISE * footing.guessed
    doubt = np.maximum(
        lowest / (rise + (_DOWN + _column(footing.noise))),
        slowest / (_PLANTED + _ROLL_SPEED * footing.guessed),
    )
    load = _column(load)
    needed = (doubt <= doubt[..., ::-1]) & (lowest < _REACH + rise) & (load > _STANCE_LOAD)
    contact = ((doubt < 1.0) | needed) & ~(load < _FLIGHT_LOAD)
    touching = contact[..., None, :] & (clearance < lowest[..., None, :] + _FLAT)

    along = place[..., 1, :] - place[..., 0, :]
    drop = ends[..., :2, 2] - ends[..., 2:, 2]
    length = _SOLE_LENGTH * _column(footing.stature)
    # Toe keypoints range from the ball to the tip, so the sole may go on beyond them.
    beyond = np.maximum(length - np.hypot(np.abs(along), drop), 0.0)
    # A foot that points down has no level direction of its own, and takes that of the hips.
    forward = along + heading(motion) * (np.maximum(drop - 0.5 * length, 0.0) * 2 + 1e-9)
    forward /= np.abs(forward)
    place[..., 1, :] += beyond * forward
    corners = place.swapaxes(-1, -2)[..., _ENDS] + (length * forward)[..., None] * _OUTLINE

    soles = np.empty((*corners.shape, 3))
    soles[..., 0], soles[..., 1] = corners.real, corners.imag
    lift = np.where(touching, 0.0, np.maximum(clearance, 0.0)).swapaxes(-1, -2)
    soles[..., 2] = lift[..., _ENDS] + _column(footing.floor)[..., None]
    return Feet(FEET, soles, touching.swapaxes(-1, -2)[..., _ENDS])


def _column(value: PerInstant) -> np.ndarray:
    return np.asarray(value)[..., None]
