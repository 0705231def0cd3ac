"""The body's points, and where an average adult has those that a tracker does not give.

Points are (..., P, 3) [m] in the world frame, in the order of `layouts.POINTS`, followed by any
keypoints that carry a payload. Ratios are from de Leva (1996), the mean of both sexes.
"""

import math
from collections.abc import Iterable
from statistics import median_low

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.inputs.layouts import POINTS, SIDES

# Each is the left point, then the right.
HIPS, SHOULDERS, KNEES, ANKLES, ELBOWS, WRISTS, HEELS, TOES = (
    slice(first, first + 2) for first in range(0, 16, 2)
)
HEAD = POINTS.index("head")
PARENTS = (1, 0, 0, 1, 0, 1, 4, 5, 2, 3, 8, 9, 6, 7, 6, 7, 2)  # the other end of each one's bone
# Those bones' lengths in statures, and how far bodies and trackers differ from them.
_BONES = (*np.repeat((0.11, 0.3, 0.24, 0.24, 0.165, 0.15, 0.05, 0.1), 2).tolist(), 0.16)
_BONE_SLACK = 0.15

# In trunk lengths, mid-hip to mid-shoulder. The head's rise is that of its CoM over mid-shoulder.
_HEAD_RISE, _HEAD_LENGTH, _UPPER_ARM = 0.4465, 0.398, 0.549
_HEAD_COM = 0.5935  # from vertex to jaw; the ears are taken to be there
_FOREARM_PER_UPPER_ARM = 0.958
_HAND_PER_FOREARM = 0.308  # as far as the knuckle
_LEG_AND_TRUNK = 0.772  # share of stature
# Forward + 1j * up from the ankle to the heel and toe keypoints of a flat foot, in statures.
# They are typical of markers and trackers, whose points are a little above the sole.
_HEEL, _TOE = -0.040 - 0.028j, 0.092 - 0.028j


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


LANDMARKS = _landmarks()  # the places that a segment can end at, as weights (17,) over the points
# The vectors that a stature is measured along: twice the trunk, both thighs and both shanks.
_AT = np.eye(ANKLES.stop)
_TRUNK_AND_LEGS = np.vstack(
    (sum(_AT[SHOULDERS] - _AT[HIPS]), _AT[KNEES] - _AT[HIPS], _AT[ANKLES] - _AT[KNEES])
)


def stack_weights(rows: Iterable[Array], point_count: int) -> Array:
    """(R, P) from weights over the first points."""
    return np.array([np.pad(row, (0, point_count - len(row))) for row in rows])


def stature(points: Array) -> Array:
    """Standing height [m], from the legs and trunk in any pose. Other points may be NaN."""
    vectors = _TRUNK_AND_LEGS @ points[..., : ANKLES.stop, :]
    return np.sqrt(np.einsum("...i,...i", vectors, vectors)).sum(axis=-1) / (2 * _LEG_AND_TRUNK)


def out_of_reach(points: Array, expected: Array | None = None) -> Mask:
    """(P,): the points (P, 3) whose bone has a length that no body of that size has.

    A point is excused if it fits where its parent was `expected`: the parent is then at fault.
    """
    parents = [*PARENTS, *[0] * (len(points) - len(PARENTS))]
    seen, wanted = points.tolist(), (points * np.nan if expected is None else expected).tolist()
    statures = [math.dist(seen[n], seen[PARENTS[n]]) / _BONES[n] for n in range(2, WRISTS.stop)]
    size = median_low([each for each in statures if not math.isnan(each)] or [math.nan])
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
    if not any(wanted := absent.tolist()):
        return

    def put(which: slice, where: Array) -> None:
        np.copyto(points[which], where, where=absent[which, None])

    if any(wanted[ELBOWS] + wanted[WRISTS] + wanted[HEAD:]):
        shoulders = points[SHOULDERS]
        neck = 0.5 * (shoulders[0] + shoulders[1])
        trunk = neck - 0.5 * (points[0] + points[1])
        if any(wanted[ELBOWS] + wanted[WRISTS]):
            halfway, hanging = 0.5 * (shoulders + points[WRISTS]), shoulders - _UPPER_ARM * trunk
            put(ELBOWS, np.where(absent[WRISTS, None], hanging, halfway))
            put(WRISTS, points[ELBOWS] + _FOREARM_PER_UPPER_ARM * (points[ELBOWS] - shoulders))
        put(slice(HEAD, HEAD + 1), neck + _HEAD_RISE * trunk)
        put(slice(HEAD + 1, None), neck - 0.5 * trunk)  # payloads
    if any(wanted[TOES]):
        toe = facing(points) * _TOE.real
        put(TOES, points[ANKLES] + stature(points) * np.array((toe.real, toe.imag, _TOE.imag)))
    if any(wanted[HEELS]):
        # The heel keeps its place in the triangle with the ankle and toe: the vector to the toe is
        # scaled, and pitched in the upright plane that the hips face along.
        ratio, forward = _HEEL / _TOE, facing(points)
        along, x, y = ratio.real, ratio.imag * forward.real, ratio.imag * forward.imag
        turn = np.array(((along, 0.0, x), (0.0, along, y), (-x, -y, along)))
        put(HEELS, points[ANKLES] + (points[TOES] - points[ANKLES]) @ turn)
