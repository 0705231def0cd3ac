"""A person's centre of pressure, from the ZMP and from what feet do in ordinary gait.

Motion alone gives the ZMP through second derivatives, so it is good at rest and poor in a run.
The feet give a centre of pressure that is equally good in both. The two are fused by inverse
variance. Constants are fitted to force plates: see docs/accuracy.md.

Level vectors are complex numbers, x + 1j y. Each rule works on one instant and on a series alike.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal_ros.contacts.detector import Footing
from centroidal_ros.contacts.touch import Corner
from centroidal_ros.core.arrays import PerInstant, at_least, components, where
from centroidal_ros.core.state import CentroidalState, Pressure
from centroidal_ros.human.model.proportions import ANKLES

# The ZMP's standard deviation [m] for each body weight of inertial force, and for each m/s of the
# CoM's vertical and level speed.
_ZMP_BY_FORCE, _ZMP_BY_CLIMB, _ZMP_BY_SPEED = 0.02, 0.04, 0.026
_LIVELY = 0.032  # [m] of that, from which the body counts as moving
# A foot's centre of pressure lies ahead of a point between its ankle and its middle. In statures:
# a constant, and how far it follows the CoM. At rest it stays under the CoM.
_AHEAD_AT_REST, _AHEAD_MOVING = (-0.025, 0.077), (0.032, 0.023)
_AHEAD_ON_TOES, _OUTWARDS = 0.022, 0.004
# Log-odds of bearing the load: against a foot whose heel or toe moves, and for that under the CoM.
_HEEL_MOVES, _TOE_MOVES, _UNDER_COM = 1.6, 3.0, 4.5
_FOOT_DEVIATION = 0.02  # [m] of one foot's centre of pressure
_SHARE_DEVIATION = 0.43  # of the left foot's share w, over w (1 − w)
_FORCE_CORRECTION = 0.84  # share of the way to the force that the centre of pressure implies


def apply_gait_prior(
    state: CentroidalState,
    soles: list[list[Corner]],
    touching: list[PerInstant],
    footing: Footing,
    stature: PerInstant,
) -> None:
    """Set the state's `pressure`, and make its force agree with that. `stature` is in metres."""
    tanh: Callable[[Any], Any] = np.tanh if state.com.ndim > 1 else math.tanh
    (x, y, z), (vx, vy, vz), weight = (
        components(state.com),
        components(state.com_velocity),
        state.weight,
    )
    (fx, fy, fz), (tx, ty, _), (zmp_x, zmp_y) = map(
        components, (state.force, state.torque, state.zmp)
    )
    com, force, zmp = x + 1j * y, fx + 1j * fy, zmp_x + 1j * zmp_y
    zmp_variance = (
        (_ZMP_BY_FORCE / weight) ** 2 * (abs(force) ** 2 + (fz - weight) ** 2)
        + (_ZMP_BY_CLIMB * vz) ** 2
        + (_ZMP_BY_SPEED * abs(vx + 1j * vy - footing.belt)) ** 2
    )
    moving = tanh(zmp_variance / _LIVELY**2)
    constant, gain = (
        rest + moving * (lively - rest)
        for rest, lively in zip(_AHEAD_AT_REST, _AHEAD_MOVING, strict=True)
    )

    places, odds = [], []
    for side, (heel, toe) in enumerate(soles):
        ankle_x, ankle_y = components(state.body.motion[..., ANKLES.start + side, :2])  # type: ignore[attr-defined]
        ankle, back, front = ankle_x + 1j * ankle_y, heel[0] + 1j * heel[1], toe[0] + 1j * toe[1]
        forward = (front - back) / (abs(front - back) + 1e-9)
        lean = tanh(((com - ankle) * forward.conjugate()).real / (0.1 * stature))
        on_toes = tanh((heel[2] - toe[2]) / (0.05 * stature))
        offset = constant + gain * lean + _AHEAD_ON_TOES * on_toes + (1j, -1j)[side] * _OUTWARDS
        places.append(0.4 * ankle + 0.3 * (back + front) + stature * forward * offset)
        heel_speed, toe_speed = (abs(at[3] + 1j * at[4] - footing.belt) for at in (heel, toe))
        odds.append(_HEEL_MOVES * (tanh(heel[5]) - tanh(heel_speed)) - _TOE_MOVES * tanh(toe_speed))
    left, right = places
    both = touching[0] & touching[1]
    log_odds = odds[0] - odds[1] + _UNDER_COM * (_left_share(com, left, right) - 0.5)
    share = where(both, 0.5 + 0.5 * tanh(log_odds / 2), touching[0] * 1.0)

    cop = right + share * (left - right)
    variance = (
        _FOOT_DEVIATION**2 + (_SHARE_DEVIATION * share * (1 - share) * abs(left - right)) ** 2
    )
    load = at_least(where(fz < weight, fz / weight, 1.0), 0.2)
    trust = variance / (variance + zmp_variance / load**2)
    cop += where(zmp == zmp, trust * (zmp - cop), 0.0)
    stands = (touching[0] | touching[1]) & (footing.elsewhere == "") & (state.height > 0.0)
    cop = where(stands, cop, complex(math.nan, math.nan))

    # By the lever rule, with both feet's points moved so that they give that centre.
    share = where(both, _left_share(cop, left, right), touching[0] * 1.0)
    shift = cop - right - share * (left - right)
    points = [
        ((place + shift).real, (place + shift).imag, surface)
        for place, surface in zip(places, footing.surfaces, strict=True)
    ]
    shares = np.array((share, 1.0 - share)).T
    by_foot = np.array(points) if state.com.ndim == 1 else np.transpose(points, (2, 0, 1))
    state.pressure = Pressure(np.array((cop.real, cop.imag)).T, by_foot, shares, state.force)

    implied = (fz * (com - cop) + 1j * (tx + 1j * ty)) / at_least(z - state.ground.height, 1e-3)
    force = where(stands, force + _FORCE_CORRECTION * (implied - force), force)
    kept = where(state.airborne, 0.0, 1.0)
    state.force = np.array((kept * force.real, kept * force.imag, kept * fz)).T


def _left_share(point: PerInstant, left: PerInstant, right: PerInstant) -> PerInstant:
    """How far a point is along the way from `right` to `left`, from 0 to 1."""
    way = left - right
    share = ((point - right) * way.conjugate()).real / (abs(way) ** 2 + 1e-12)
    return at_least(where(share > 1.0, 1.0, share), 0.0)
