"""The table of steps: one row for each touch-down, with its events, timing and geometry."""

import bisect
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from centroidal_ros.analysis.bouts import Bout
from centroidal_ros.analysis.footfalls import Footfalls
from centroidal_ros.analysis.steps import MAX_STRIDE, PLANES, StepShape
from centroidal_ros.core.arrays import Array

COLUMNS = (
    *("side", "bout", "gait", "contact_time", "toe_off_time"),
    *("step_time", "stride_time", "stance_time", "swing_time"),
    *("step_length", "step_width", "stride_length", "speed"),
    *("margin.ap", "margin.ml", "margin.ml_min"),
    *(f"angular_momentum_range.{plane}" for plane in PLANES),
)


class Step(NamedTuple):
    row: dict[str, Any]  # by COLUMNS; None where undefined
    curves: Array | None  # as in `StepShape`


def list_steps(
    footfalls: Footfalls, bouts: Sequence[Bout], shapes: Mapping[tuple[int, float], StepShape]
) -> list[Step]:
    """In order of time. A stride runs to the same foot's next touch-down, within one bout."""
    times, ends, steps = footfalls.times, [bout.end for bout in bouts], []
    for stance in footfalls.stances:
        time = float(times[stance.start])
        place = min(bisect.bisect_left(ends, time), len(bouts) - 1)
        shape = shapes.get((stance.foot, time), StepShape())
        figures: dict[str, Any] = {"contact_time": time, **shape.figures}
        if stance.stop is not None:
            figures["toe_off_time"] = times[stance.stop]
            figures["stance_time"] = times[stance.stop] - time
        whole = stance.next is not None and times[stance.next] <= min(
            ends[place], time + MAX_STRIDE
        )
        if whole:
            figures["stride_time"] = times[stance.next] - time
            figures["swing_time"] = times[stance.next] - times[stance.stop]
        row: dict[str, Any] = dict.fromkeys(COLUMNS)
        row |= {
            name: round(float(value), 6)
            for name, value in figures.items()
            if math.isfinite(value)
            and (whole or not name.startswith(("stride", "speed", "angular")))
        }
        row |= {"side": footfalls.foot_names[stance.foot], "bout": place, "gait": bouts[place].gait}
        steps.append(Step(row, shape.curves if whole else None))
    return steps
