"""The timing of a gait, from which feet touch the ground."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from centroidal_ros.core.arrays import Array, Mask

MIN_SWING = 0.1  # [s]: a foot that is up for less has chattered, not stepped
MAX_STEP = 1.5  # [s]: a longer wait for the next touch-down is a pause
TOGETHER = 0.1  # [s]: feet that land within this time land as one
MIN_STEPS = 3
RUNNING_DUTY = 0.5  # in a run, a foot is down for less than this share of the stride
RUNNING_AIR = 0.05  # and the body flies for more than this share


@dataclass(frozen=True)
class Gait:
    """Shares are of all frames, from 0 to 1."""

    duty_factor: dict[str, float]  # by foot: the share in which it touches
    double_support: float  # two or more feet touch
    airborne: float  # no foot touches
    flight_times: tuple[float, ...]  # [s] of each flight between two contacts
    cadence: float | None  # [steps/min] while stepping; feet that land together make one step
    kind: str  # "walk", "run", "jump", "stand", or "other" for a few stray steps

    def describe(self) -> str:
        """One or two sentences for a summary."""
        opening = {
            "walk": "The gait is a walk",
            "run": "The gait is a run",
            "jump": "The motion is jumping or hopping",
            "stand": "The feet take no steps",
        }.get(self.kind, "The steps are too few or too irregular to name a gait")
        duty = " / ".join(f"{share:.0%}" for share in self.duty_factor.values())
        text = opening
        if self.cadence and self.kind in ("walk", "run"):
            text += f" at {self.cadence:.0f} steps/min"
        text += f": duty factor {duty}, double support {self.double_support:.0%}"
        text += f", airborne {self.airborne:.0%}."
        if self.flight_times:
            text += f" Flights last {1000 * np.median(self.flight_times):.0f} ms (median)."
        return text


def runs(mask: Mask) -> NDArray[np.intp]:
    """(R, 2): the first index of each stretch of True, and the index after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def measure_gait(
    times: Array, contact: Mask, foot_names: Sequence[str], in_air: Mask | None = None
) -> Gait:
    """The gait in `contact` (N, F) at rising `times` (N,) [s]. N has to be at least 1.

    `in_air` (N,) is for a body that may rest on more than its feet.
    """
    if in_air is None:
        in_air = np.asarray(~contact.any(axis=1))
    flights = [(start, stop) for start, stop in runs(in_air) if start > 0 and stop < len(times)]
    landings = _landings(times, contact)
    steps = [
        (before, after)
        for before, after in itertools.pairwise(landings)
        if times[after[0]] - times[before[0]] <= MAX_STEP
    ]
    durations = [times[after[0]] - times[before[0]] for before, after in steps]
    # A step hands the weight over if it lands other feet than the step before did.
    handovers = [np.arange(one[0], other[0]) for one, other in steps if not one[1] & other[1]]
    leaps = sum(times[stop] - times[start] >= MIN_SWING for start, stop in flights)
    # A jump that lands on one foot and then the other is no gait: that takes more steps.
    if len(handovers) >= max(MIN_STEPS - 1 + 2 * (leaps > 0), len(steps) / 2):
        stepping = np.concatenate(handovers)
        flies = contact[stepping].mean() < RUNNING_DUTY and in_air[stepping].mean() > RUNNING_AIR
        kind = "run" if flies else "walk"
    elif leaps >= max(1, len(landings) / 5):
        kind = "jump"
    else:
        kind = "other" if landings or in_air.any() else "stand"
    return Gait(
        duty_factor=dict(zip(foot_names, contact.mean(axis=0).tolist(), strict=True)),
        double_support=float((contact.sum(axis=1) >= 2).mean()),
        airborne=float(in_air.mean()),
        flight_times=tuple(float(times[stop] - times[start]) for start, stop in flights),
        cadence=float(60 / np.mean(durations)) if len(steps) >= MIN_STEPS - 1 else None,
        kind=kind,
    )


def _landings(times: Array, contact: Mask) -> list[tuple[int, set[int]]]:
    """The frame of each touch-down after a swing, and the feet that take part."""
    touch_downs = sorted(
        (int(stop), foot)
        for foot, touches in enumerate(contact.T)
        for start, stop in runs(~touches)
        if stop < len(times) and (start == 0 or times[stop] - times[start] >= MIN_SWING - 1e-9)
    )
    landings: list[tuple[int, set[int]]] = []
    for frame, foot in touch_downs:
        if landings and times[frame] - times[landings[-1][0]] <= TOGETHER + 1e-9:
            landings[-1][1].add(foot)
        else:
            landings.append((frame, {foot}))
    return landings
