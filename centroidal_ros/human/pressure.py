"""A person's centre of pressure (CoP), from what feet do in ordinary gait and from the ZMP.

Motion alone gives the ZMP through second derivatives, so it is good at rest and poor in a run.
The feet give a CoP that is equally good in both. Level vectors are complex numbers, x + 1j y.
"""

import math
from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.touch import Corner
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import LOAD_FLOOR, CentroidalState, Pressure
from centroidal_ros.human.inputs.layouts import SIDES
from centroidal_ros.human.model.proportions import ANKLES, HEELS, TOES

FEET = SIDES
# A sole's corners, counter-clockwise from the right of the heel: which keypoint each hangs on
# (0 heel, 1 toe), and forward + 1j * left from the back of the heel or the tip of the toes.
ENDS = np.array([0, 0, 1, 1, 1, 1, 0, 0])
_RIGHT_EDGE = np.array([-0.11j, 0.27 - 0.15j, -0.4 - 0.19j, -0.15j])  # heel pad, then forefoot
_OUTLINE = np.concatenate((_RIGHT_EDGE, _RIGHT_EDGE[::-1].conj()))
_CORNERS = np.column_stack((np.eye(2)[ENDS], _OUTLINE.real, _OUTLINE.imag))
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
    x, y = length * forward.real, length * forward.imag
    back, front = (heel.real, heel.imag, heights[0]), (tip.real, tip.imag, heights[1])
    return _CORNERS @ np.array((back, front, (x, y, 0.0), (-y, x, 0.0)))


class GaitPrior(NamedTuple):
    """The constants that are fitted to force plates. docs/accuracy.md says how well they hold."""

    # The ZMP's standard deviation [m] grows with each of these:
    zmp_by_force: float = 0.02  # per body weight of inertial force
    zmp_by_climb: float = 0.04  # per m/s of the CoM's vertical speed
    zmp_by_speed: float = 0.026  # per m/s of its level speed
    lively: float = 0.032  # [m] of that deviation, from which the body counts as moving
    # A foot's CoP lies this far ahead of a point between its ankle and its middle, in statures:
    ahead_at_rest: float = -0.025
    ahead_moving: float = 0.032
    lean_at_rest: float = 0.077  # more, with the CoM well ahead of the ankle
    lean_moving: float = 0.023
    on_toes: float = 0.022  # more, with the heel well up
    # Log-odds of bearing the load:
    heel_moves: float = 1.6  # against a foot whose heel moves, unless it rises
    toe_moves: float = 3.0  # against one whose toe moves
    under_com: float = 4.5  # for the one under the CoM
    share_deviation: float = 0.43  # of the left foot's share w, over w (1 − w)


FITTED = GaitPrior()
_OUTWARDS = 0.004, -0.004  # in statures, of each foot's CoP from its midline
_FULL_LEAN, _FULL_HEEL_LIFT = 0.1, 0.05  # in statures: "well ahead" and "well up"
_SWINGING, _RAISED = 0.5, 10.0  # log-odds against a foot, per m/s of speed and per m of height
_FOOT_DEVIATION = 0.02  # [m] of one foot's CoP
_LIGHTEST = 0.2  # share of body weight under which the ZMP is trusted no less


class FootPressures:
    """Where each foot would press at one instant, relative to the CoM, and its likely share."""

    def __init__(
        self, motion: list[list[float]], com: list[float], velocity: list[float], size: FootSize
    ) -> None:
        """From the `motion` (P, 9), its `com` (9,), and that one's `velocity` over the ground."""
        (vx, vy, vz), (stature, depth, heel_lift), prior = velocity, size, FITTED
        origin = *com[:3], com[3] - vx, com[4] - vy, com[5] - vz
        self.zmp_variance = (  # [m²] under full body weight, even from markers
            (prior.zmp_by_force * math.hypot(*com[6:]) / 9.81) ** 2
            + (prior.zmp_by_climb * vz) ** 2
            + prior.zmp_by_speed**2 * (vx * vx + vy * vy)
        )
        moving = math.tanh(self.zmp_variance / prior.lively**2)
        ahead = prior.ahead_at_rest + moving * (prior.ahead_moving - prior.ahead_at_rest)
        by_lean = prior.lean_at_rest + moving * (prior.lean_moving - prior.lean_at_rest)
        left = complex(*motion[0][:2]) - complex(*motion[1][:2])
        left, cops, odds, lowest = left / (abs(left) + 1e-9), [], [], []
        for side, outwards in enumerate(_OUTWARDS):
            (x, y, *_), heel, toe = (
                [*map(sub, motion[each][side], origin)] for each in (ANKLES, HEELS, TOES)
            )
            ankle, back, front = complex(x, y), complex(*heel[:2]), complex(*toe[:2])
            forward = (front - back) / (abs(front - back) + 1e-9)
            lean = math.tanh(-(ankle * forward.conjugate()).real / (_FULL_LEAN * stature))
            on_toes = math.tanh((heel[2] - toe[2] - heel_lift) / (_FULL_HEEL_LIFT * stature))
            offset = forward * (ahead + by_lean * lean + prior.on_toes * on_toes) + outwards * left
            cops.append(0.4 * ankle + 0.3 * (back + front) + stature * offset)
            heel_speed, toe_speed = math.hypot(*heel[3:5]), math.hypot(*toe[3:5])
            lowest.append(min(heel[2], toe[2]))
            odds.append(
                -prior.heel_moves * (math.tanh(heel_speed) - math.tanh(heel[5]))
                - prior.toe_moves * math.tanh(toe_speed)
                - _SWINGING * min(heel_speed, toe_speed)
            )
        # [m]: the right foot's CoP from the CoM, and the vector from it to the left foot's.
        self.right, self.span = cops[1], cops[0] - cops[1]
        self.height = depth - min(lowest)  # [m] of the CoM over the lower sole
        self._odds = odds[0] - odds[1] + prior.under_com * (self._lever_rule(0j) - 0.5)
        # Before the contacts are known, the higher foot is the less likely to have one.
        self.left_share = _chance(self._odds - _RAISED * (lowest[0] - lowest[1]))

    def fused_with_zmp(
        self,
        state: CentroidalState,
        seen: Sequence[float],
        touching: Sequence[bool],
        surfaces: Sequence[float],
        tracker_variance: float,
    ) -> Pressure:
        """With the feet that touch, and z [m] under each.

        The ZMP is that of the acceleration [m/s²] as it was `seen`, or the feet would count
        twice. The tracker adds [m²] to its variance.
        """
        com, both = complex(*state.com[:2].tolist()), all(touching)
        share = _chance(self._odds) if both else float(touching[0])
        cop = self.right + share * self.span if any(touching) else complex(math.nan, math.nan)
        if not math.isnan(state.zmp.item(0)):
            (ax, ay, az), (tx, ty, _) = seen, state.torque.tolist()
            vertical = max(state.weight + state.mass * az, LOAD_FLOOR * state.weight)
            zmp = (complex(-ty, tx) - state.mass * state.height * complex(ax, ay)) / vertical
            doubt = FITTED.share_deviation * share * (1 - share) * abs(self.span)
            variance = _FOOT_DEVIATION**2 + doubt**2
            load = min(max(state.force.item(2) / state.weight, _LIGHTEST), 1.0)
            zmp_variance = (self.zmp_variance + tracker_variance) / load**2
            cop += (zmp - cop) * variance / (variance + zmp_variance)
        # By the lever rule, with both feet's points moved so that they give that centre.
        share = self._lever_rule(cop) if both else share
        cop += com
        left, right = cop + (1.0 - share) * self.span, cop - share * self.span
        points = np.array(((left.real, right.real), (left.imag, right.imag), surfaces)).T
        shares = np.array((share, 1.0 - share))
        return Pressure(np.array((cop.real, cop.imag)), points, shares)

    def _lever_rule(self, point: complex) -> float:
        """How far a point is along the way from the right foot to the left, from 0 to 1."""
        share = ((point - self.right) * self.span.conjugate()).real / (abs(self.span) ** 2 + 1e-12)
        return min(max(share, 0.0), 1.0)


def _chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
