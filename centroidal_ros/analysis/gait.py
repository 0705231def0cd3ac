"""A motion clip's gait in a few figures, for the audit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.analysis.bouts import Bout, main_bout
from centroidal_ros.analysis.footfalls import Footfalls
from centroidal_ros.analysis.stances import (
    runs,
)
from centroidal_ros.core.arrays import Array, Mask


@dataclass(frozen=True)
class Gait:
    """Shares are of all frames, from 0 to 1."""

    duty_factor: dict[str, float]  # by foot: the share in which it touches
    double_support: float  # two or more feet touch
    airborne: float  # no foot touches
    flight_times: tuple[float, ...]  # [s] of each flight between two contacts
    bouts: list[Bout]

    @property
    def kind(self) -> str:
        return main_bout(self.bouts).gait if self.bouts else "other"

    @property
    def cadence(self) -> float | None:
        """[steps/min]"""
        return main_bout(self.bouts).cadence if self.bouts else None

    def describe(self) -> str:
        """A sentence about the main bout."""
        return main_bout(self.bouts).describe() if self.bouts else "No regular gait."


def measure_gait(
    times: Array,
    contact: Mask,
    foot_names: Sequence[str],
    in_air: Mask | None = None,
    places: Array | None = None,
) -> Gait:
    """The gait in a clip's `contact` (N, F) at `times` (N,) [s], with N at least 1.

    `in_air` (N,) is for a body that may rest on more than its feet. `places` are as in `Footfalls`.
    """
    off_feet = np.asarray(~contact.any(axis=1))
    in_air = off_feet if in_air is None else in_air
    flights = [(start, stop) for start, stop in runs(in_air) if start > 0 and stop < len(times)]
    return Gait(
        duty_factor=dict(zip(foot_names, contact.mean(axis=0).tolist(), strict=True)),
        double_support=float((contact.sum(axis=1) >= 2).mean()),
        airborne=float(in_air.mean()),
        flight_times=tuple(float(times[stop] - times[start]) for start, stop in flights),
        bouts=Footfalls(times, contact, foot_names, places, resting=off_feet & ~in_air).bouts(),
    )
