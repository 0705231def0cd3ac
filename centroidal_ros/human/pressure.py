"""A person's centre of pressure (CoP), from the ZMP and from what feet do in ordinary gait.

Motion alone gives the ZMP through second derivatives, so it is good at rest and poor in a run.
The feet give a CoP that is equally good in both. The two are fused by inverse variance.

Level vectors are complex numbers, x + 1j y. Each rule works on one instant and on a series alike.
"""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.detector import Footing
from centroidal_ros.contacts.touch import Corner
from centroidal_ros.core.arrays import PerInstant, at_least, components, where
from centroidal_ros.core.state import CentroidalState, Pressure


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
    force_correction: float = 0.84  # share of the way to the level force that the CoP implies


class Stance(NamedTuple):
    """A person's feet, the left one first."""

    soles: list[list[Corner]]  # heel and toe
    ankles: list[PerInstant]  # [m], level
    touching: list[PerInstant]
    footing: Footing
    stature: PerInstant  # [m]


FITTED = GaitPrior()
_OUTWARDS = 0.004j, -0.004j  # in statures, of each foot's CoP from its midline
_FULL_LEAN, _FULL_HEEL_LIFT = 0.1, 0.05  # in statures: "well ahead" and "well up"
_FOOT_DEVIATION = 0.02  # [m] of one foot's CoP
_LIGHTEST = 0.2  # share of body weight under which the ZMP is trusted no less
_NOWHERE = complex(math.nan, math.nan)


def apply_gait_prior(state: CentroidalState, stance: Stance, prior: GaitPrior = FITTED) -> None:
    """Set the state's `pressure`, and make its force agree with that."""
    x, y, _ = components(state.com)
    com, (left_down, right_down) = x + 1j * y, stance.touching
    both, on_left = left_down & right_down, 1.0 * left_down
    stands = (left_down | right_down) & (stance.footing.elsewhere == "") & (state.height > 0.0)

    zmp_variance = _zmp_variance(state, stance.footing.belt, prior)
    moving = _tanh(zmp_variance / prior.lively**2)
    left, right = _foot_cops(stance, com, moving, prior)
    share = where(both, _likely_left_share(stance, com, left, right, prior), on_left)

    span = left - right
    variance = _FOOT_DEVIATION**2 + (prior.share_deviation * share * (1 - share) * abs(span)) ** 2
    cop = where(stands, _fused(state, right + share * span, variance, zmp_variance), _NOWHERE)

    # By the lever rule, with both feet's points moved so that they give that centre.
    share = where(both, _left_share(cop, left, right), on_left)
    state.pressure = _pressure(state, cop, span, share, stance.footing)
    _correct_force(state, cop, stands, prior.force_correction)


def _zmp_variance(state: CentroidalState, belt: PerInstant, prior: GaitPrior) -> PerInstant:
    """[m²] under full body weight."""
    (fx, fy, fz), (vx, vy, vz) = components(state.force), components(state.com_velocity)
    weight = state.weight
    return (
        (prior.zmp_by_force / weight) ** 2 * (fx * fx + fy * fy + (fz - weight) ** 2)
        + (prior.zmp_by_climb * vz) ** 2
        + (prior.zmp_by_speed * abs(vx + 1j * vy - belt)) ** 2
    )


def _foot_cops(
    stance: Stance, com: PerInstant, moving: PerInstant, prior: GaitPrior
) -> list[PerInstant]:
    """Where each foot would press [m]. `moving` goes from 0 at rest to 1."""
    ahead = prior.ahead_at_rest + moving * (prior.ahead_moving - prior.ahead_at_rest)
    by_lean = prior.lean_at_rest + moving * (prior.lean_moving - prior.lean_at_rest)
    stature, cops = stance.stature, []
    for (heel, toe), ankle, outwards in zip(stance.soles, stance.ankles, _OUTWARDS, strict=True):
        back, front = heel[0] + 1j * heel[1], toe[0] + 1j * toe[1]
        forward = (front - back) / (abs(front - back) + 1e-9)
        lean = _tanh(((com - ankle) * forward.conjugate()).real / (_FULL_LEAN * stature))
        heel_lift = _tanh((heel[2] - toe[2]) / (_FULL_HEEL_LIFT * stature))
        offset = ahead + by_lean * lean + prior.on_toes * heel_lift + outwards
        cops.append(0.4 * ankle + 0.3 * (back + front) + stature * forward * offset)
    return cops


def _likely_left_share(
    stance: Stance, com: PerInstant, left: PerInstant, right: PerInstant, prior: GaitPrior
) -> PerInstant:
    """Of the load in double support: more is on the stiller foot, and on that under the CoM."""
    belt, odds = stance.footing.belt, []
    for heel, toe in stance.soles:
        heel_moves = _tanh(abs(heel[3] + 1j * heel[4] - belt)) - _tanh(heel[5])
        toe_moves = _tanh(abs(toe[3] + 1j * toe[4] - belt))
        odds.append(-prior.heel_moves * heel_moves - prior.toe_moves * toe_moves)
    log_odds = odds[0] - odds[1] + prior.under_com * (_left_share(com, left, right) - 0.5)
    return 0.5 + 0.5 * _tanh(log_odds / 2)


def _left_share(point: PerInstant, left: PerInstant, right: PerInstant) -> PerInstant:
    """How far a point is along the way from `right` to `left`, from 0 to 1."""
    way = left - right
    share = ((point - right) * way.conjugate()).real / (abs(way) ** 2 + 1e-12)
    return at_least(where(share > 1.0, 1.0, share), 0.0)


def _fused(
    state: CentroidalState, cop: PerInstant, variance: PerInstant, zmp_variance: PerInstant
) -> PerInstant:
    """The feet's CoP [m], drawn towards the ZMP where there is one. Light loads blur the ZMP."""
    x, y = components(state.zmp)
    load = components(state.force)[2] / state.weight
    load = at_least(where(load < 1.0, load, 1.0), _LIGHTEST)
    trust = variance / (variance + zmp_variance / load**2)
    return cop + where(x == x, trust * (x + 1j * y - cop), 0.0)


def _pressure(
    state: CentroidalState, cop: PerInstant, span: PerInstant, share: PerInstant, footing: Footing
) -> Pressure:
    """With the left foot's point `span` [m] from the right one's, and `share` of the load on it."""
    left, right = cop + (1.0 - share) * span, cop - share * span
    left_z, right_z = footing.surfaces
    points = np.array(((left.real, right.real), (left.imag, right.imag), (left_z, right_z))).T
    shares = np.array((share, 1.0 - share)).T
    return Pressure(np.array((cop.real, cop.imag)).T, points, shares, state.force)


def _correct_force(
    state: CentroidalState, cop: PerInstant, stands: PerInstant, gain: float
) -> None:
    """Towards the level force that, acting at the CoP, gives the torque. In flight it is zero."""
    (x, y, z), (fx, fy, fz) = components(state.com), components(state.force)
    tx, ty, _ = components(state.torque)
    level, height = fx + 1j * fy, at_least(z - state.ground.height, 1e-3)
    implied = (fz * (x + 1j * y - cop) + 1j * (tx + 1j * ty)) / height
    level = where(stands, level + gain * (implied - level), level)
    kept = where(state.airborne, 0.0, 1.0)
    state.force = np.array((kept * level.real, kept * level.imag, kept * fz)).T


def _tanh(value: PerInstant) -> PerInstant:
    return math.tanh(value) if isinstance(value, float) else np.tanh(value)
