"""The page of `centroidal audit`: a ranking, and each clip's findings with their places."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from centroidal_ros.analysis.audit.batch import Auditor, Failure, Result
from centroidal_ros.analysis.audit.dynamics import states_with_contacts
from centroidal_ros.analysis.audit.findings import FAULT, NOTE
from centroidal_ros.analysis.audit.measure import Audit
from centroidal_ros.analysis.audit.outputs import headline, reread, titles
from centroidal_ros.analysis.audit.places import Place as Frames
from centroidal_ros.analysis.report.motion import Motion, share_of_page
from centroidal_ros.analysis.report.page import Place, Section, Statement, Strip, Tile, write_page
from centroidal_ros.analysis.report.plots import foot_label
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.robot.model.kinematics import figure_points

MAX_ANIMATED = 12
MAX_LISTED = 2000
_MAX_BARS = 1000  # in one row
# For each label of `headline`: the figure that it sorts by, and the row of bars that it leads to.
_TILES = {
    "Faults/frame": ("faults_per_frame", None),
    "Gait": ("gait", ""),
    "Gravity": ("gravity_ratio", "flight"),
    "Infeasible": ("infeasible", "infeasible wrench"),
    "Hovering": ("hovering", "hovering"),
    "Penetration": ("ground_penetration", "penetration"),
    "Sliding": ("foot_sliding", "sliding"),
}


def write_report(
    path: Path, results: Sequence[Result], failures: Sequence[Failure], auditor: Auditor
) -> None:
    """`results` are best first. The worst are audited again to be animated: all would not fit."""
    listed = results[::-1][:MAX_LISTED]
    animated = listed[:MAX_ANIMATED]
    motions = {
        id(result): _motion(result, clip, auditor, share_of_page(len(animated)))
        for _, clips in reread(animated, auditor)
        for result, clip in clips
    }
    sections = [
        _section(result, title, motions.get(id(result)))
        for result, title in zip(listed, titles(listed), strict=True)
    ]
    sections += [
        Section(
            failure.path.name,
            tiles=[Tile("Faults/frame", "unreadable", None)],
            findings=[Statement(FAULT, failure.error)],
        )
        for failure in failures[:MAX_LISTED]
    ]
    title, remark = f"Audit of {results[0].figures['name']}", ""
    if len(sections) > 1:
        title = f"Audit of {len(results)} clip{'s' * (len(results) > 1)}"
        remark = (
            "Worst first, by the faults in an average frame. Choose a row, or a heading to sort."
        )
        remark += f" The worst {len(listed)} are listed." * (len(listed) < len(results))
        remark += f" The worst {len(animated)} are animated." * (len(animated) < len(results))
    write_page(path, title, "clip", sections, remark)


def _motion(result: Result, clip: Clip, auditor: Auditor, share: float) -> dict[str, Any] | None:
    model, motion = auditor.model, Motion(share, pose_rate=math.inf, floor=auditor.settings.floor)
    parts = {place.part for finding in result.findings for place in finding.places}
    joints = {name: model.pinocchio.getJointId(name) for name in model.joint_names}
    joints = {name: j for name, j in (joints | {model.root_link: 1}).items() if name in parts}
    audit = Audit(clip, model, auditor.settings)
    for series in states_with_contacts(clip, model, auditor.settings, audit.contact):
        body: Any = series.body
        points = figure_points(model, body.q)
        motion.add(series, joints={name: points[:, joint] for name, joint in joints.items()})
    return motion.data({}) if motion.instants else None


def _section(result: Result, title: str, motion: dict[str, Any] | None) -> Section:
    figures, fps = result.figures, result.figures["fps"]
    feet = figures["duty_factor"]

    def place(frames: Frames, name: str) -> Place:
        frames = frames._replace(part=foot_label(frames.part)) if frames.part in feet else frames
        span = frames.first / fps, (frames.last + 1) / fps
        return Place(*span, str(frames), frames.part, name=name)

    findings = [
        Statement(each.level, each.text, [place(at, each.name) for at in each.places if motion])
        for each in result.findings
    ]
    flights = [[each["start"], each["start"] + each["frames"]] for each in figures["flights"]]
    strips = [
        Strip(
            name,
            "bout" if name == "flight" else "fault",
            [Place(a / fps, b / fps) for a, b in runs[:_MAX_BARS]],
        )
        for name, runs in {"flight": flights, **figures["fault_frames"]}.items()
        if runs and motion
    ]
    about = f"{figures['frames']} frames at {fps:.6g} fps, mass {figures['mass']:.2f} kg"
    return Section(
        title,
        aliases=[figures["name"], result.path.stem, result.path.name, str(result.path)],
        about=about if motion else f"{about}. To see it move, audit it on its own.",
        tiles=list(_tiles(result, strips)),
        findings=[*findings, *(Statement(NOTE, text) for text in figures["assumptions"])],
        strips=strips,
        fps=fps,
        motion=motion,
    )


def _tiles(result: Result, strips: Sequence[Strip]) -> Iterator[Tile]:
    """Each leads to the longest of its bars."""
    figures = result.figures
    for label, text in headline(result).items():
        key, row = _TILES.get(label, ("", ""))
        value = figures["frames"] / figures["fps"] if label == "Length" else figures.get(key, text)
        bars = [
            bar
            for strip in strips
            if strip.label == row or (row is None and strip.colour == "fault")
            for bar in strip.bars
        ]
        yield Tile(label, text, value, max(bars, key=lambda bar: bar.end - bar.start, default=None))
