"""The body's points, and where an average adult has those that a tracker does not give.

Points are (..., P, 3) [m] in the world frame, in the order of `layouts.POINTS`, followed by any
keypoints that carry a payload. Ratios are from de Leva (1996), the mean of both sexes.
"""

import math
from functools import cache
from statistics import median_low

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.inputs.layouts import POINTS, SIDES

# Each is the left point, then the right.
HIPS, SHOULDERS, KNEES, ANKLES, ELBOWS, WRISTS, HEELS, TOES = (
    slice(first, first + 2) for first in range(0, 16, 2)
)
HEAD = POINTS.index("head")
PARENTS = (1, 0, 0, 1, 0, 1, 4, 5, 2, 3, 8, 9, 6, 7, 6, 7, 2)
# Each point's distance from its parent in statures, and how far bodies and trackers differ from it.
_BONES = (*np.repeat((0.11, 0.3, 0.24, 0.24, 0.165, 0.15, 0.05, 0.1), 2).tolist(), 0.16)
_BONE_SLACK = 0.15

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


def stature(points: Array) -> Array:
    """Standing height [m], from the legs and trunk in any pose. Other points may be NaN."""
    vectors = _UPRIGHT[:, :8] @ points[..., :8, :]
    return np.sqrt(np.einsum("...i,...i", vectors, vectors)) @ _IN_STATURE


def out_of_reach(points: Array, expected: Array | None = None) -> Mask:
    """(P,): the points (P, 3) whose bone has a length that no body of that size has.

    A point is excused if it fits where its parent was `expected`: the parent is then at fault.
    """
    parents = [*PARENTS, *[0] * (len(points) - len(PARENTS))]
    seen, wanted = points.tolist(), (points * np.nan if expected is None else expected).tolist()
    statures = [math.dist(seen[n], seen[PARENTS[n]]) / _BONES[n] for n in range(2, WRISTS.stop)]
    size = median_low([each for each in statures if each == each] or [math.nan])
    torn = [False] * len(seen)
    for point, parent in enumerate(parents):
        # A payload may be anywhere on the body.
        length, slack = (_BONES[point], _BONE_SLACK) if point < len(_BONES) else (0.0, 1.5)
        ends = wanted[parent], (wanted if torn[parent] else seen)[parent]
        fits = any(abs(math.dist(seen[point], end) - length * size) < slack * size for end in ends)
        unknown = math.isnan(seen[parent][0]) and math.isnan(wanted[parent][0])
        torn[point] = not (fits or unknown or math.isnan(size + seen[point][0]))
    return np.array(torn)


def facing(points: Array) -> complex:
    """The level direction that the hips (P, 3) face, as x + 1j y of length one."""
    left, right = points[HIPS].tolist()
    forward = complex(left[1] - right[1], right[0] - left[0])
    return forward / max(abs(forward), 1e-9)


def fill_absent(points: Array, absent: Mask) -> None:
    """Put the points (P, 3) that are `absent` (P,) where the others suggest, in place."""
    wanted = absent.tolist()

    def put(which: slice, where: Array) -> None:
        np.copyto(points[which], where, where=absent[which, None])

    if any(wanted[ELBOWS] + wanted[WRISTS] + wanted[HEAD:]):
        shoulders = points[SHOULDERS]
        neck = 0.5 * (shoulders[0] + shoulders[1])
        trunk = neck - 0.5 * (points[0] + points[1])
        if any(wanted[ELBOWS]):
            halfway, hanging = 0.5 * (shoulders + points[WRISTS]), shoulders - _UPPER_ARM * trunk
            put(ELBOWS, np.where(absent[WRISTS, None], hanging, halfway))
        if any(wanted[WRISTS]):
            put(WRISTS, points[ELBOWS] + _FOREARM_PER_UPPER_ARM * (points[ELBOWS] - shoulders))
        put(slice(HEAD, HEAD + 1), neck + _HEAD_RISE * trunk)
        if len(wanted) > len(POINTS):
            put(slice(len(POINTS), None), neck - 0.5 * trunk)
    if any(wanted[TOES]):
        forward = facing(points) * TOE_FROM_ANKLE.real
        reach = stature(points) * np.array((forward.real, forward.imag, TOE_FROM_ANKLE.imag))
        put(TOES, points[ANKLES] + reach)
    if any(wanted[HEELS]):
        # The heel keeps its place in the triangle with the ankle and toe: the vector to the toe is
        # scaled, and pitched in the upright plane that the hips face along.
        ratio, forward = HEEL_FROM_ANKLE / TOE_FROM_ANKLE, facing(points)
        along, x, y = ratio.real, ratio.imag * forward.real, ratio.imag * forward.imag
        turn = np.array(((along, 0.0, x), (0.0, along, y), (-x, -y, along)))
        put(HEELS, points[ANKLES] + (points[TOES] - points[ANKLES]) @ turn)
