"""The page's part on gait: for each bout, curves over the stride and the table of steps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from centroidal_ros.analysis.gait.footfalls import STEPPING, main_bout
from centroidal_ros.analysis.gait.steps import CURVES, PLANES, Step
from centroidal_ros.analysis.report.page import json_numbers
from centroidal_ros.analysis.report.plots import foot_label
from centroidal_ros.analysis.summary import Summary

MAX_BOUTS = 20  # those with the most steps
MAX_STEPS = 4000  # in the tables; the curves are of all

_EDGES = "from the XCoM to that edge of the whole soles that are down"
_MARGINS = (
    f"margins are at contact, {_EDGES}, positive inside. “Margin inside the support” differs: "
    "it is to the nearest edge of only the points that touch, such as a heel"
)
_SCALES = {"cm": 100}  # from SI
# Title, unit, and what it rests on, as in `Summary.doubts`.
_CURVES = {
    "foot_force.up": ("Foot force, vertical", "% weight", "gait"),
    "foot_force.ahead": ("Foot force, ahead", "% weight", "gait"),
    "force.up": ("Total force, vertical", "% weight", "vertical_load"),
    "force.ahead": ("Total force, ahead", "% weight", "horizontal_load"),
    "force.outward": ("Total force, outward", "% weight", "horizontal_load"),
    "margin.ap": ("Margin ahead", "cm", "steps"),
    "margin.ml": ("Margin outward", "cm", "steps"),
    **{
        f"angular_momentum.{p}": (f"{p.title()} angular momentum", "H/mvh", "steps") for p in PLANES
    },
}
# Label, unit, digits, and what it rests on.
_COLUMNS = {
    "side": ("Foot", "", 0, ""),
    "contact_time": ("Contact", "s", 3, "gait"),
    "toe_off_time": ("Toe-off", "s", 3, "gait"),
    "step_time": ("Step time", "s", 3, "gait"),
    "stride_time": ("Stride time", "s", 3, "gait"),
    "step_length": ("Length", "m", 3, "steps"),
    "step_width": ("Width", "m", 3, "steps"),
    "speed": ("Speed", "m/s", 2, "steps"),
    "margin.ap": ("Margin ahead", "cm", 1, "steps"),
    "margin.ml": ("Margin outward", "cm", 1, "steps"),
    "margin.ml_min": ("Least outward", "cm", 1, "steps"),
    **{f"angular_momentum_range.{p}": (f"{p.title()} range", "H/mvh", 3, "steps") for p in PLANES},
}


def gait_data(summary: Summary, share: float) -> dict[str, Any] | None:
    """None without steps. `share` scales the limits down, for a page of several recordings."""
    by_bout: dict[int, list[Step]] = defaultdict(list)
    for step in summary.steps:
        if step.row["gait"] in (*STEPPING, "other"):
            by_bout[step.row["bout"]].append(step)
    chosen = sorted(sorted(by_bout, key=lambda place: -len(by_bout[place]))[:MAX_BOUTS])
    if not chosen:
        return None
    doubts, bouts = summary.doubts, []
    kept = min(1.0, share * MAX_STEPS / sum(len(by_bout[place]) for place in chosen))
    for place in chosen:
        steps, bout = by_bout[place], summary.bouts[place]
        rows = [
            [_cell(row[name], unit) for name, (_, unit, *_) in _COLUMNS.items()]
            for row, _ in steps[: max(round(kept * len(steps)), 1)]
        ]
        cut = f"; the first {len(rows)} of {len(steps)}: --steps writes all"
        bouts.append({
            "name": bout.title(),
            "plots": list(_plots(steps, summary.foot_names, doubts)),
            "steps": rows,
            "remark": _MARGINS + (cut if len(rows) < len(steps) else ""),
        })  # fmt: skip
    columns = [
        {"key": key, "label": label, "unit": unit, "digits": digits, "doubt": doubts.get(figure)}
        for key, (label, unit, digits, figure) in _COLUMNS.items()
    ]
    shown = [summary.bouts[place] for place in chosen]
    return {"columns": columns, "bouts": bouts, "first": shown.index(main_bout(shown))}


def _cell(value: str | float | None, unit: str) -> str | float | None:
    if isinstance(value, str):
        return foot_label(value)
    return value and round(value * _SCALES.get(unit, 1), 6)


def _plots(
    steps: Sequence[Step], feet: Sequence[str], doubts: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    strides = [
        np.ma.masked_invalid([c for row, c in steps if row["side"] == foot and c is not None])
        for foot in feet
    ]
    for index, key in enumerate(CURVES):
        title, unit, figure = _CURVES[key]
        curves = [
            {
                "name": f"{foot_label(feet[foot])} (n = {np.count_nonzero(values.count(axis=1))})",
                "colour": foot,
                "mean": json_numbers(values.mean(axis=0).filled(np.nan), 4),
                "sd": json_numbers(values.std(axis=0, ddof=1).filled(0.0), 4),
            }
            for foot, each in enumerate(strides)
            if len(each) and (values := _SCALES.get(unit, 1) * each[:, index].astype(float)).count()
        ]
        if curves:
            plot = {"key": key, "title": title, "unit": unit, "doubt": doubts.get(figure)}
            yield plot | {"note": _EDGES * key.startswith("margin"), "curves": curves}
