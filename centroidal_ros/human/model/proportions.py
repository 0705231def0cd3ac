"""The body's points, and where an average adult has those that a tracker does not give.

Points are (..., P, 3) [m] in the world frame, in the order of `layouts.POINTS`, followed by any
keypoints that carry a payload. Ratios are from de Leva (1996), the mean of both sexes.
"""

from functools import cache

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant, at_least, components
from centroidal_ros.human.inputs.layouts import POINTS, SIDES

# Each is the left point, then the right.
HIPS, SHOULDERS, KNEES, ANKLES, ELBOWS, WRISTS, HEELS, TOES = (
    slice(first, first + 2) for first in range(0, 16, 2)
)
HEAD = POINTS.index("head")
PARENTS = (1, 0, 0, 1, 0, 1, 4, 5, 2, 3, 8, 9, 6, 7, 6, 7, 2)

# Shares of the trunk's length, from mid-hip to mid-shoulder.
_HEAD_RISE = 0.4465  # of the head's CoM above mid-shoulder
_HEAD_LENGTH = 0.398
_UPPER_ARM = 0.549

_HEAD_COM = 0.5935  # from vertex to jaw; the ears are taken to be there
_FOREARM_PER_UPPER_ARM = 0.958
_HAND_PER_FOREARM = 0.308  # as far as the knuckle
_LEG_AND_TRUNK = 0.772  # share of stature

# Forward + 1j * up from the ankle to the heel and toe keypoints of a flat foot, in statures.
# They are typical of markers and trackers, whose points are a little above the sole.
HEEL_FROM_ANKLE = -0.040 - 0.028j
TOE_FROM_ANKLE = 0.092 - 0.028j


@cache
def _landmarks() -> dict[str, Array]:
    at = dict(zip(POINTS, np.eye(len(POINTS)), strict=True))
    at["mid_hip"] = (at["left_hip"] + at["right_hip"]) / 2
    at["mid_shoulder"] = (at["left_shoulder"] + at["right_shoulder"]) / 2
    head_axis = _HEAD_LENGTH * (at["mid_shoulder"] - at["mid_hip"])
    at["vertex"] = at["head"] + _HEAD_COM * head_axis
    at["jaw"] = at["vertex"] - head_axis
    for side in SIDES:
        wrist, elbow = at[f"{side}_wrist"], at[f"{side}_elbow"]
        at[f"{side}_knuckle"] = wrist + _HAND_PER_FOREARM * (wrist - elbow)
    return at


def landmark_names() -> list[str]:
    """The places that a segment can end at."""
    return list(_landmarks())


def landmark(name: str) -> Array:
    """Weights (17,) that make a landmark out of the points."""
    return _landmarks()[name]


def _spans(*pairs: tuple[str, str]) -> Array:
    """Weights (len(pairs), 17) that give the vector from each first landmark to the second."""
    return np.array([landmark(end) - landmark(start) for start, end in pairs])


def both_sides(*pairs: tuple[str, str]) -> list[tuple[str, str]]:
    """Pairs such as (`hip`, `knee`) for the left and the right."""
    return [(f"{side}_{start}", f"{side}_{end}") for start, end in pairs for side in SIDES]


_UPRIGHT = _spans(("mid_hip", "mid_shoulder"), *both_sides(("hip", "knee"), ("knee", "ankle")))
_IN_STATURE = np.array([1.0, 0.5, 0.5, 0.5, 0.5]) / _LEG_AND_TRUNK


def stature(points: Array) -> PerInstant:
    """Standing height [m], from the legs and trunk in any pose. Other points may be NaN."""
    vectors = _UPRIGHT[:, :8] @ points[..., :8, :]
    return np.sqrt(np.einsum("...i,...i", vectors, vectors)) @ _IN_STATURE


def facing(points: Array) -> PerInstant:
    """The level direction that the hips face, as x + 1j y of length one."""
    left, right = components(points[..., 0, :]), components(points[..., 1, :])
    forward = (left[1] - right[1]) + 1j * (right[0] - left[0])
    return forward / at_least(abs(forward), 1e-9)


def fill_absent(points: Array, absent: Mask) -> None:
    """Put the points that are `absent` (..., P) where the others suggest, in place."""
    wanted = np.asarray(absent if absent.ndim == 1 else absent.any(axis=0)).tolist()

    def put(which: slice, where: Array) -> None:
        np.copyto(points[..., which, :], where, where=absent[..., which, None])

    if any(wanted[ELBOWS] + wanted[WRISTS] + wanted[HEAD:]):
        shoulders = points[..., SHOULDERS, :]
        neck = 0.5 * (shoulders[..., :1, :] + shoulders[..., 1:, :])
        trunk = neck - 0.5 * (points[..., 0:1, :] + points[..., 1:2, :])
        if any(wanted[ELBOWS]):
            halfway = 0.5 * (shoulders + points[..., WRISTS, :])
            hanging = shoulders - _UPPER_ARM * trunk
            put(ELBOWS, np.where(absent[..., WRISTS, None], hanging, halfway))
        if any(wanted[WRISTS]):
            elbows = points[..., ELBOWS, :]
            put(WRISTS, elbows + _FOREARM_PER_UPPER_ARM * (elbows - shoulders))
        put(slice(HEAD, HEAD + 1), neck + _HEAD_RISE * trunk)
        if len(wanted) > len(POINTS):
            put(slice(len(POINTS), None), neck - 0.5 * trunk)
    if any(wanted[TOES]):
        size = np.asarray(stature(points))[..., None]
        forward = np.asarray(facing(points))[..., None] * size * TOE_FROM_ANKLE.real
        level = np.stack((forward.real, forward.imag, size * TOE_FROM_ANKLE.imag), axis=-1)
        put(TOES, points[..., ANKLES, :] + level)
    if any(wanted[HEELS]):
        put(HEELS, points[..., ANKLES, :] + _heels_from_ankles(points))


def _heels_from_ankles(points: Array) -> Array:
    """The heel keeps its place in the triangle with the ankle and toe, however the foot pitches."""
    ratio = HEEL_FROM_ANKLE / TOE_FROM_ANKLE
    along, down = ratio.real, ratio.imag
    forward = facing(points)
    x, y = forward.real, forward.imag
    zero = 0.0 * x
    # Scales the vector to the toe, and pitches it in the upright plane that the hips face along.
    turn = np.array(
        (
            (zero + along, zero, -down * x),
            (zero, zero + along, -down * y),
            (down * x, down * y, zero + along),
        )
    )
    return (points[..., TOES, :] - points[..., ANKLES, :]) @ turn.T
