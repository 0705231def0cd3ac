"""What a person's feet show of the CoM's motion: one keeps still, and they stride."""

import math
from collections.abc import Sequence
from operator import mul, sub
from typing import NamedTuple

from centroidal_ros.human.model.proportions import ANKLES, HEELS, TOES

Vector = Sequence[float]

_STILLNESS = 0.3, 0.3, 0.6, 0.6, 1.0, 1.0  # of the ankles, heels and toes: a toe rests longest
_COMPASS = 0.15  # [1/m]: twice the CoM's drop over the squared distance between the feet


class Stance(NamedTuple):
    """The feet at one instant, in the world's axes."""

    velocity: Vector  # [m/s] of what the body stands on
    acceleration: Vector  # [m/s²]
    scatter: float  # [m²/s²] of the velocities behind that: they disagree if the feet are noisy
    swing: float  # [m/s], level, of one foot relative to the other
    # The CoM's vertical velocity [m/s] and acceleration [m/s²], if the legs were a pair of
    # compasses. A walker's are close to that, and a runner's are opposite.
    compass: tuple[float, float]


def find_stance(motion: list[list[float]], ground: Vector, lift: float, slip: float) -> Stance:
    """From the body's `motion` (P, 9), in whose frame the `ground` has that velocity [m/s].

    A point of a foot counts e times less for each `lift` [m] that it is above its twin on the
    other foot, and for each `slip` [m/s] over the ground.
    """
    feet = motion[ANKLES] + motion[HEELS.start : TOES.stop]
    speeds = [math.dist(point[3:6], ground) for point in feet]
    costs = [max(feet[n][2] - feet[n ^ 1][2], 0.0) / lift + speeds[n] / slip for n in range(6)]
    least = min(costs)
    weights = [
        still * math.exp(least - cost) for still, cost in zip(_STILLNESS, costs, strict=True)
    ]
    total, columns = sum(weights), list(zip(*feet, strict=True))
    mean = [sum(map(mul, weights, column)) / total for column in columns[3:]]
    squares = sum(map(mul, weights, map(mul, speeds, speeds))) / total
    scatter = max(squares - math.dist(mean[:3], ground) ** 2, 0.0)
    x, y, _, vx, vy, _, ax, ay, _ = ((a - b + c - d + e - f) / 3 for a, b, c, d, e, f in columns)
    compass = -_COMPASS * (x * vx + y * vy), -_COMPASS * (vx * vx + vy * vy + x * ax + y * ay)
    return Stance(mean[:3], mean[3:], scatter, math.hypot(vx, vy), compass)


def trailing_velocity(motion: list[list[float]]) -> Vector:
    """[m/s] of the foot that moves backwards more: a first guess at which one stands."""
    (x, y, *_), (left, right) = map(sub, motion[0], motion[1]), motion[TOES]
    return (left if (left[3] - right[3]) * y < (left[4] - right[4]) * x else right)[3:6]
