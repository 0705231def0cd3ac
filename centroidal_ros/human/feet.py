"""A person's soles, and which of their corners can bear load.

Level vectors are complex numbers, x + 1j y. Each rule works on one instant and on a series alike.
"""

from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.support import Feet
from centroidal_ros.core.arrays import Array, PerInstant, at_least, components, where
from centroidal_ros.human.footing import FOOT_POINTS, Footing
from centroidal_ros.human.inputs.layouts import SIDES
from centroidal_ros.human.model.proportions import facing

FEET = SIDES

_SOLE_LENGTH = 0.152  # in statures
# A sole's corners, counter-clockwise from the right of the heel: which keypoint each hangs on
# (0 heel, 1 toe), and forward + 1j * left from the back of the heel or the tip of the toes.
_ENDS = np.array([0, 0, 1, 1, 1, 1, 0, 0])
_RIGHT_EDGE = np.array([-0.11j, 0.27 - 0.15j, -0.4 - 0.19j, -0.15j])  # heel pad, then forefoot
_OUTLINE = np.concatenate((_RIGHT_EDGE, _RIGHT_EDGE[::-1].conj()))
# From x, y, z of the heel, those of the toe, and x, y of the sole's length, to the 8 corners.
_CORNERS = np.concatenate(
    (
        np.kron(np.eye(2)[:, _ENDS], np.eye(3)),
        [
            np.column_stack((turned.real, turned.imag, np.zeros(len(_ENDS)))).ravel()
            for turned in (_OUTLINE, 1j * _OUTLINE)
        ],
    )
)

_DOWN = 0.025  # [m] of clearance within which a foot may touch
_PLANTED = 0.8  # [m/s] over the ground, below which it may touch
# [m] by which the heel, or the toe, may be higher than the other end and still bear load.
# Toes get more: a shoe curves up at the front, and a landing foot flattens within two frames.
_FLAT_HEEL, _FLAT_TOE = 0.04, 0.075
_FLIGHT_LOAD = 0.1  # share of body weight under which nothing touches
_STANCE_LOAD = 0.25  # and over which something must, if it is within _REACH
_REACH = 0.055  # [m]
# A foot known only by its ankle seems to rise and move while it rolls over the toes.
_ROLL_RISE, _ROLL_SPEED = 0.08, 0.7  # [m], [m/s]


class _Foot(NamedTuple):
    heel: PerInstant  # [m], level
    toe: PerInstant
    drop: PerInstant  # [m] from the heel down to the toe
    clearances: tuple[PerInstant, PerInstant]  # [m] of the heel and the toe
    lowest: PerInstant
    rise: PerInstant  # [m] of clearance that may be only seeming
    doubt: PerInstant  # under 1 when the foot is low and slow enough to touch


def find_feet(motion: Array, load: PerInstant, footing: Footing) -> Feet:
    """From a motion (..., P, 9) and the vertical force over body weight, which may be NaN."""
    ends = motion[..., FOOT_POINTS, :]
    points = ends.tolist() if ends.ndim == 2 else ends.transpose(1, 2, 0)
    rest, guessed = components(footing.rest), components(footing.guessed)
    feet = [_measure(points[side::2], rest[side::2], guessed[side], footing) for side in (0, 1)]
    forward = facing(motion)

    frames, touching = [], []
    for foot, other in zip(feet, feet[::-1], strict=True):
        needed = (foot.doubt <= other.doubt) & (foot.lowest < _REACH + foot.rise)
        contact = (foot.doubt < 1.0) | (needed & (load > _STANCE_LOAD))
        contact = where(load < _FLIGHT_LOAD, False, contact)
        down = [
            contact & (clearance < foot.lowest + flat)
            for clearance, flat in zip(foot.clearances, (_FLAT_HEEL, _FLAT_TOE), strict=True)
        ]
        frames.append(_sole_frame(foot, down, forward, footing))
        touching.append(down)
    soles = (_instants_first(frames) @ _CORNERS).reshape(*ends.shape[:-2], 2, -1, 3)
    return Feet(FEET, soles, _instants_first(touching).take(_ENDS, axis=-1))


def _measure(points: PerInstant, rest: PerInstant, guessed: PerInstant, footing: Footing) -> _Foot:
    """`points` are the heel's and the toe's motions, by component."""
    heel, toe = points
    clearances = heel[2] - rest[0], toe[2] - rest[1]
    speeds = [abs(point[3] + 1j * point[4] - footing.belt) for point in points]
    lowest = where(clearances[0] < clearances[1], *clearances)
    rise = _ROLL_RISE * guessed
    high = lowest / (rise + _DOWN + footing.noise)
    fast = where(speeds[0] < speeds[1], *speeds) / (_PLANTED + _ROLL_SPEED * guessed)
    level = heel[0] + 1j * heel[1], toe[0] + 1j * toe[1]
    return _Foot(*level, heel[2] - toe[2], clearances, lowest, rise, where(high > fast, high, fast))


def _sole_frame(
    foot: _Foot, down: list[PerInstant], hips_forward: PerInstant, footing: Footing
) -> tuple[PerInstant, ...]:
    """What `_CORNERS` takes."""
    along, length = foot.toe - foot.heel, _SOLE_LENGTH * footing.stature
    # A foot that points down has no level direction of its own, and takes that of the hips.
    forward = along + hips_forward * (2 * at_least(foot.drop - 0.5 * length, 0.0) + 1e-9)
    forward = forward / (abs(forward) + 1e-300)
    # Toe keypoints range from the ball to the tip, so the sole may go on beyond them.
    tip = foot.toe + forward * at_least(length - (abs(along) ** 2 + foot.drop**2) ** 0.5, 0.0)
    heel_z, tip_z = (
        footing.floor + where(touches, 0.0, at_least(clearance, 0.0))
        for touches, clearance in zip(down, foot.clearances, strict=True)
    )
    heel, sole = foot.heel, length * forward
    return heel.real, heel.imag, heel_z, tip.real, tip.imag, tip_z, sole.real, sole.imag


def _instants_first(by_foot: PerInstant) -> np.ndarray:
    """(..., 2, K) from two feet's K components."""
    values = np.array(by_foot)
    return values if values.ndim == 2 else values.transpose(2, 0, 1)
