"""The outline of a person's sole, from the heel and toe keypoints.

Level vectors are complex numbers, x + 1j y.
"""

from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.touch import Corner
from centroidal_ros.core.arrays import Array
from centroidal_ros.human.inputs.layouts import SIDES

FEET = SIDES
# A sole's corners, counter-clockwise from the right of the heel: which keypoint each hangs on
# (0 heel, 1 toe), and forward + 1j * left from the back of the heel or the tip of the toes.
ENDS = np.array([0, 0, 1, 1, 1, 1, 0, 0])
_RIGHT_EDGE = np.array([-0.11j, 0.27 - 0.15j, -0.4 - 0.19j, -0.15j])  # heel pad, then forefoot
_OUTLINE = np.concatenate((_RIGHT_EDGE, _RIGHT_EDGE[::-1].conj()))
# From x, y, z of the heel, those of the toe, and x, y of the sole's length, to the 8 corners.
_CORNERS = np.concatenate(
    (
        np.kron(np.eye(2)[:, ENDS], np.eye(3)),
        [
            np.column_stack((turned.real, turned.imag, np.zeros(len(ENDS)))).ravel()
            for turned in (_OUTLINE, 1j * _OUTLINE)
        ],
    )
)
_SOLE_LENGTH = 0.152  # in statures


class FootSize(NamedTuple):
    """[m], as far as it has been seen."""

    stature: float
    depth: float  # of the sole under the heel and toe keypoints
    heel_lift: float  # of the one over the other, on a flat foot


def sole_outline(
    ends: list[Corner], heights: list[float], hips_forward: complex, stature: float
) -> Array:
    """(8, 3) [m], from the heel and the toe, and the z [m] to put each end at."""
    heel, toe = (x + 1j * y for x, y, *_ in ends)
    along, drop, length = toe - heel, ends[0][2] - ends[1][2], _SOLE_LENGTH * stature
    # A foot that points down has no level direction of its own, and takes that of the hips.
    forward = along + hips_forward * (2 * max(drop - 0.5 * length, 0.0) + 1e-9)
    forward = forward / (abs(forward) + 1e-300)
    # Toe keypoints range from the ball to the tip, so the sole may go on beyond them.
    tip = toe + forward * max(length - (abs(along) ** 2 + drop**2) ** 0.5, 0.0)
    sole = length * forward
    frame = heel.real, heel.imag, heights[0], tip.real, tip.imag, heights[1], sole.real, sole.imag
    return np.reshape(np.array(frame) @ _CORNERS, (-1, 3))
