"""A motion clip's gait in a few figures, for the audit."""

from collections.abc import Sequence

import numpy as np

from centroidal_ros.analysis.gait.footfalls import Footfalls, main_bout
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.core.arrays import Array, Mask


class Gait:
    """The gait in a clip's `contact` (N, F) at `times` (N,) [s], with N at least 1.

    `in_air` (N,) is for a body that may rest on more than its feet. `places` are as in `Footfalls`.
    """

    def __init__(
        self,
        times: Array,
        contact: Mask,
        feet: Sequence[str],
        in_air: Mask | None = None,
        places: Array | None = None,
    ) -> None:
        off_feet = np.asarray(~contact.any(axis=1))
        in_air = off_feet if in_air is None else in_air
        # The shares of all frames in which each foot touches, two or more do, and none does.
        self.duty_factor = dict(zip(feet, contact.mean(axis=0).tolist(), strict=True))
        self.double_support = float((contact.sum(axis=1) >= 2).mean())
        self.airborne = float(in_air.mean())
        # [s] of each flight between two contacts.
        flights = [(start, stop) for start, stop in runs(in_air) if start > 0 and stop < len(times)]
        self.flight_times = tuple(float(times[stop] - times[start]) for start, stop in flights)
        bouts = Footfalls(times, contact, feet, places, resting=off_feet & ~in_air).bouts()
        main = main_bout(bouts) if bouts else None
        self.kind = main.gait if main else "other"
        self.cadence = main.cadence if main else None  # [steps/min]
        self.sentence = main.describe() if main else "No regular gait."
