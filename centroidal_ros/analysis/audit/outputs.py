"""What an audit writes: JSON, the HTML report and retimed clips."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from centroidal_ros.analysis.audit.batch import Auditor, Failure, Result
from centroidal_ros.analysis.audit.dynamics import states_with_contacts
from centroidal_ros.analysis.audit.findings import FAULT, NOTE, too_fast
from centroidal_ros.analysis.audit.measure import audit_clip
from centroidal_ros.analysis.report.motion import Motion
from centroidal_ros.analysis.report.page import Section, write_page
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.atomic import writing_text
from centroidal_ros.recordings.clips import Clip, read_clip
from centroidal_ros.recordings.clips.fields import printable
from centroidal_ros.recordings.clips.files import ClipFile, open_clip_file
from centroidal_ros.recordings.clips.retime import retimed

JSON_START = rb'{\s*"clips": \[\s*(]|{\s*"name": .*"faults_per_frame")'
MAX_ANIMATED = 12
MAX_LISTED = 2000
_MAX_SPANS = 1000
_MAX_REASONS = 5


def headline(result: Result) -> dict[str, str]:
    """The figures of one row of the ranking, by label."""

    def show(key: str, form: str, scale: float = 1.0) -> str:
        value = result.figures[key]
        return "–" if value is None else form.format(scale * value)

    return {
        "Faults/frame": show("faults_per_frame", "{:.2f}"),
        "Length": show("frames", "{:.1f} s", 1 / result.figures["fps"]),
        "Gait": result.figures["gait"],
        "Gravity": show("gravity_ratio", "{:.3f} g"),
        "Infeasible": show("infeasible", "{:.0%}"),
        "Hovering": show("hovering", "{:.0%}"),
        "Penetration": show("ground_penetration", "{:.1f} cm", 100),
        "Sliding": show("foot_sliding", "{:.1f} cm/s", 100),
        "Format": "FAULT" if result.figures["format_faults"] else "ok",
    }


def titles(results: Sequence[Result]) -> list[str]:
    """Each clip's name, with its file where the name alone would not lead to it."""
    counts = Counter(result.figures["name"] for result in results)

    def title(name: str, path: Path) -> str:
        if counts[name] > 1:
            return f"{name} ({printable(str(path))})"
        stem = printable(path.stem)
        return name if stem in name else f"{name} ({printable(path.name)})"

    return [title(result.figures["name"], result.path) for result in results]


def write_json(path: Path, results: Sequence[Result], failures: Sequence[Failure]) -> None:
    clips = [
        {
            **result.figures,
            "file": str(result.path),
            "rank": rank,
            "findings": [finding.text for finding in result.findings],
            "places": [[each._asdict() for each in finding.places] for finding in result.findings],
            "faults": result.faults,
        }
        for rank, result in enumerate(results, start=1)
    ]
    failed = [{"file": str(failure.path), "error": failure.error} for failure in failures]
    with writing_text(path, JSON_START) as file:
        print(json.dumps({"clips": clips, "failed": failed}, indent=1), file=file)


def write_report(
    path: Path, results: Sequence[Result], failures: Sequence[Failure], auditor: Auditor
) -> None:
    """The worst clips are animated. They are audited again: keeping every motion takes too much."""
    listed = results[-MAX_LISTED:]
    sections = {id(r): _section(r, title) for r, title in zip(listed, titles(listed), strict=True)}
    animated = listed[-MAX_ANIMATED:]
    for _, clips in _reread(animated, auditor):
        for result, clip in clips:
            audit = audit_clip(clip, auditor.model, auditor.settings)
            motion = Motion(share=min(1.0, 3 / len(animated)))
            for series in states_with_contacts(
                clip, auditor.model, auditor.settings, audit.contact
            ):
                motion.add(series)
            sections[id(result)].motion = motion.data() if motion.instants else None
    unread = [
        Section(failure.path.name, {"Faults/frame": "unreadable"}, [(FAULT, failure.error)])
        for failure in failures[:MAX_LISTED]
    ]
    title, remark = f"Audit of {results[0].figures['name']}", ""
    if len(results) + len(failures) > 1:
        title = f"Audit of {len(results)} clip{'s' * (len(results) > 1)}"
        remark = "Best first, by the number of faults in an average frame. Choose a row."
        remark += f" The worst {len(listed)} are listed." * (len(listed) < len(results))
        remark += f" The worst {len(animated)} are animated." * (len(animated) < len(results))
    write_page(path, title, [*sections.values(), *unread], remark)


def write_retimed(
    targets: Mapping[Path, Path], results: Sequence[Result], auditor: Auditor, given: float | None
) -> Iterator[str]:
    """Write each file with a clip whose factor is known or `given`, and say what that does."""
    flown = [result for result in results if given or result.figures["retime_factor"]]
    left = (
        [] if given else [result.figures for result in results if result.figures["why_not_retime"]]
    )
    reasons = [f"{each['name']}: {each['why_not_retime']}" for each in left[:_MAX_REASONS]]
    reasons += [f"and {len(left) - len(reasons)} more"] * (len(left) > len(reasons))
    why = f"{'; '.join(reasons)}. --retime-factor X sets a speed of your own."
    if not flown:
        raise InputError(f"Nothing to retime. {why} Audit without --retime for the findings.")
    for file, clips in _reread(flown, auditor):
        resample = file.kind != "pickle"
        changed = {
            r.key: retimed(clip, given or r.figures["retime_factor"], resample) for r, clip in clips
        }
        targets[file.path].parent.mkdir(parents=True, exist_ok=True)
        file.write(targets[file.path], changed)
        for result, clip in clips:
            factor = given or result.figures["retime_factor"]
            rate = f"resampled at {clip.fps:g}" if resample else f"now {clip.fps * factor:.2f}"
            broken = result.limits.too_fast(factor)
            result.figures["retimed_velocity_limits"] = broken
            yield (
                f"Retimed {clip.name} by {factor:.3f} ({rate} fps) to {targets[file.path]}. "
                + (
                    f"It breaks velocity limits: {too_fast(broken, len(broken))}."
                    if broken
                    else "It breaks no velocity limit."
                )
            )
    if left:
        yield f"Not retimed: {len(left)} of {len(results)} clips. {why}"


def _section(result: Result, title: str) -> Section:
    figures = result.figures
    flights = [[each["start"], each["start"] + each["frames"]] for each in figures["flights"]]
    spans = {
        name: [[frame / figures["fps"] for frame in run] for run in runs[:_MAX_SPANS]]
        for name, runs in {"flight": flights, **figures["fault_frames"]}.items()
        if runs
    }
    notes = [(NOTE, text) for text in figures["assumptions"]]
    return Section(
        title, headline(result), [*(each[:2] for each in result.findings), *notes], spans=spans
    )


def _reread(
    results: Sequence[Result], auditor: Auditor
) -> Iterator[tuple[ClipFile, list[tuple[Result, Clip]]]]:
    """The clips behind some results, a file at a time."""
    by_file: dict[Path, dict[Any, Result]] = defaultdict(dict)
    for result in results:
        by_file[result.path][result.key] = result
    for path, wanted in by_file.items():
        file = open_clip_file(path)
        entries = [entry for entry in file.entries() if entry.key in wanted]
        yield (
            file,
            [(wanted[e.key], read_clip(path, e, auditor.model, auditor.options)) for e in entries],
        )
