"""The page of `centroidal analyze`, from the same summaries as its text and JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.analysis.episodes import Push
from centroidal_ros.analysis.gait.footfalls import STEPPING, main_bout
from centroidal_ros.analysis.gait.steps import CURVES, PLANES, Step, median_step
from centroidal_ros.analysis.report import page
from centroidal_ros.analysis.report.motion import Motion, share_of_page
from centroidal_ros.analysis.report.page import Place, Section, Statement, Strip, Tile
from centroidal_ros.analysis.report.plots import foot_label
from centroidal_ros.analysis.summary import Summary

# These bound the size of the page.
MAX_BOUTS = 20  # those with the most steps
MAX_STEPS = 4000  # in the tables; the curves are of all
MAX_REMARKS = 100  # of one kind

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
    "angular_momentum.frontal": ("Frontal angular momentum", "H/mvh", "steps"),
    "angular_momentum.sagittal": ("Sagittal angular momentum", "H/mvh", "steps"),
    "angular_momentum.transverse": ("Transverse angular momentum", "H/mvh", "steps"),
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


def write_report(
    path: Path, analysed: Sequence[tuple[Summary, Motion]], failures: dict[str, str]
) -> None:
    """`failures` are the files that gave nothing, each with the reason."""
    files = {summary.file for summary, _ in analysed} | failures.keys()
    uses = Counter(Path(file).name for file in files)
    names = {file: Path(file).name if uses[Path(file).name] == 1 else file for file in files}
    share = share_of_page(len(analysed))
    sections = [_section(names[each.file], each, motion, share) for each, motion in analysed]
    for file, error in failures.items():
        tile = Tile("Gait", "unreadable", None)
        sections.append(Section(names[file], tiles=[tile], warnings=[error]))
    title, remark = sections[0].name, ""
    if len(sections) > 1:
        title = f"{len(sections)} recordings"
        remark = "Choose a row to open it, or a heading to sort."
    page.write_page(path, title, "file", sections, remark)


def _section(file: str, summary: Summary, motion: Motion, share: float) -> Section:
    doubts = summary.doubts
    pushes = {(push.time, push.end): _push_place(push) for push in summary.pushes}
    findings = [
        Statement(kind, text, [pushes.get(span, Place(*span))] if span else [], doubts.get(figure))
        for kind, text, span, figure in summary.remarks(MAX_REMARKS)
    ]
    bouts = [
        Place(b.start, b.end, b.gait, colour=None if b.steps and b.gait != "other" else "rest")
        for b in summary.bouts
    ]
    strips = Strip("bouts", "bout", bouts), Strip("pushes", "push", [*pushes.values()])
    return Section(
        f"{file}: {summary.person}" if summary.person else file,
        aliases=[file, summary.file],
        about=summary.about,
        warnings=summary.warnings,
        tiles=[*_gait_tiles(summary), *_extreme_tiles(summary)],
        findings=[*findings, *(Statement("note", text) for text in summary.notes)],
        strips=[strip for strip in strips if strip.bars],
        motion=motion.data(doubts),
        gait=_gait_data(summary, share),
    )


def _push_place(push: Push) -> Place:
    impulse = f"{push.impulse:.1f} N s"
    return Place(push.time, push.end, impulse, name=f"Push of {impulse}", at=push.peak_time)


def _gait_tiles(summary: Summary) -> Iterator[Tile]:
    """Of the main bout."""
    if not summary.bouts:
        return
    bout, doubts = main_bout(summary.bouts), summary.doubts
    place, span = Place(bout.start, bout.end), f"{bout.start:.2f} to {bout.end:.2f} s"
    yield Tile("Gait", bout.name, bout.name, place, span, doubts.get("gait"))
    if bout.gait not in STEPPING:
        return
    length = median_step(summary.steps_by_bout[summary.bouts.index(bout)])["step_length"]
    for label, value, form, figure in (
        ("Cadence", bout.cadence, "{:.0f} steps/min", "gait"),
        ("Duty factor", bout.duty_factor, "{:.0%}", "gait"),
        ("Step length", length, "{:.2f} m", "steps"),
    ):
        if value is not None:
            detail = f"{'median ' * (figure == 'steps')}in that {bout.gait}"
            yield Tile(label, form.format(value), value, place, detail, doubts.get(figure))


def _extreme_tiles(summary: Summary) -> Iterator[Tile]:
    quantities, doubts = summary.quantities, summary.doubts
    for label, key, which, scale, form in (
        ("Peak vertical force", "vertical_load", "max", 100, "{:.0f}% weight"),
        ("Least XCoM margin", "xcom_margin", "min", 100, "{:.1f} cm"),
    ):
        if key in quantities:
            value, time = quantities[key][which], quantities[key][f"{which}_time"]
            text, place = form.format(scale * value), Place(time, time, name=label)
            yield Tile(label, text, value, place, f"at {time:.2f} s", doubts.get(key))
    if push := max(summary.pushes, key=lambda each: each.impulse, default=None):
        place, detail = _push_place(push), f"at {push.time:.2f} s"
        doubt = doubts.get("external_force")
        yield Tile("Strongest push", place.label, push.impulse, place, detail, doubt)
    if gaps := summary.gaps:
        lost = sum(end - start for start, end in gaps)
        longest = Place(*max(gaps, key=lambda gap: gap[1] - gap[0]))
        detail = f"in {len(gaps)} gap{'s' * (len(gaps) > 1)}"
        yield Tile("No data", f"{lost:.2f} s", lost, longest, detail)


def _gait_data(summary: Summary, share: float) -> dict[str, Any] | None:
    """None without steps. `share` scales the limits down, for a page of several recordings."""
    by_bout, gaits = summary.steps_by_bout, (*STEPPING, "other")
    places = [n for n, bout in enumerate(summary.bouts) if by_bout[n] and bout.gait in gaits]
    chosen = sorted(sorted(places, key=lambda place: -len(by_bout[place]))[:MAX_BOUTS])
    if not chosen:
        return None
    doubts, bouts = summary.doubts, []
    kept = min(1.0, share * MAX_STEPS / sum(len(by_bout[place]) for place in chosen))
    for place in chosen:
        steps, bout = by_bout[place], summary.bouts[place]
        listed = steps[: max(round(kept * len(steps)), 1)]
        rows = [[_cell(row, name) for name in _COLUMNS] for row, _ in listed]
        cut = f"; the first {len(rows)} of {len(steps)}: --steps writes all"
        remark = _MARGINS + (cut if len(rows) < len(steps) else "")
        plots = list(_plots(steps, summary.foot_names, doubts))
        bouts.append({"name": bout.title(), "plots": plots, "steps": rows, "remark": remark})
    columns = [
        {"key": key, "label": label, "unit": unit, "digits": digits, "doubt": doubts.get(figure)}
        for key, (label, unit, digits, figure) in _COLUMNS.items()
    ]
    shown = [summary.bouts[place] for place in chosen]
    return {"columns": columns, "bouts": bouts, "first": shown.index(main_bout(shown))}


def _cell(row: Mapping[str, Any], name: str) -> str | float | None:
    if name == "side":
        return foot_label(row[name])
    return row[name] and round(row[name] * _SCALES.get(_COLUMNS[name][1], 1), 6)


def _plots(
    steps: Sequence[Step], feet: Sequence[str], doubts: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    strides = [[c for row, c in steps if row["side"] == foot and c is not None] for foot in feet]
    for index, key in enumerate(CURVES):
        (title, unit, figure), curves = _CURVES[key], []
        for foot, own in enumerate(strides):
            values: Any = np.ma.masked_invalid(np.array([each[index] for each in own], float))
            if values.count():
                values *= _SCALES.get(unit, 1)
                name = f"{foot_label(feet[foot])} (n = {np.count_nonzero(values.count(axis=1))})"
                mean = page.json_numbers(values.mean(axis=0).filled(np.nan), 4)
                sd = page.json_numbers(values.std(axis=0, ddof=1).filled(0.0), 4)
                curves.append({"name": name, "colour": foot, "mean": mean, "sd": sd})
        if curves:
            plot = {"key": key, "title": title, "unit": unit, "doubt": doubts.get(figure)}
            yield plot | {"note": _EDGES * key.startswith("margin"), "curves": curves}
