"""The page of `centroidal analyze`, from the same summaries as its text and JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from centroidal_ros.analysis.gait.footfalls import STEPPING, main_bout
from centroidal_ros.analysis.pushes import Push
from centroidal_ros.analysis.report.motion import Motion, share_of_page
from centroidal_ros.analysis.report.page import Place, Section, Statement, Strip, Tile, write_page
from centroidal_ros.analysis.report.strides import gait_data
from centroidal_ros.analysis.summary import Summary

MAX_REMARKS = 100  # of one kind


def write_report(
    path: Path, analysed: Sequence[tuple[Summary, Motion]], failures: Sequence[tuple[str, str]] = ()
) -> None:
    """`failures` are the files that gave nothing, each with the reason."""
    paths = {summary.file for summary, _ in analysed} | {file for file, _ in failures}
    namesakes = Counter(Path(file).name for file in paths)

    def short(file: str) -> str:
        return Path(file).name if namesakes[Path(file).name] == 1 else file

    share = share_of_page(len(analysed))
    sections = [
        _section(short(summary.file), summary, motion, share) for summary, motion in analysed
    ]
    sections += [
        Section(short(file), tiles=[Tile("Gait", "unreadable", None)], warnings=[error])
        for file, error in failures
    ]
    if len(sections) == 1:
        write_page(path, sections[0].name, "file", sections)
    else:
        remark = "Choose a row to open it, or a heading to sort."
        write_page(path, f"{len(sections)} recordings", "file", sections, remark)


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
        gait=gait_data(summary, share),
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
    length = summary.typical_steps[summary.bouts.index(bout)]["step_length"]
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
    if pushes := summary.pushes:
        push = max(pushes, key=lambda each: each.impulse)
        yield Tile(
            "Strongest push", f"{push.impulse:.1f} N s", push.impulse, _push_place(push),
            f"at {push.time:.2f} s", doubts.get("external_force"),
        )  # fmt: skip
    if gaps := summary.gaps:
        lost = sum(end - start for start, end in gaps)
        longest = Place(*max(gaps, key=lambda gap: gap[1] - gap[0]))
        detail = f"in {len(gaps)} gap{'s' * (len(gaps) > 1)}"
        yield Tile("No data", f"{lost:.2f} s", lost, longest, detail)
