"""The page of `audit` and `repair`: a ranking, and each clip's findings with their places."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.analysis.report.motion import Motion, share_of_page
from centroidal_ros.analysis.report.page import Place, Section, Statement, Strip, Tile, write_page
from centroidal_ros.analysis.report.plots import foot_label
from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.batch import Auditor, Failure, Result
from centroidal_ros.clips.findings import FAULT, NOTE
from centroidal_ros.clips.findings import Place as Frames
from centroidal_ros.clips.outputs import headline, reread, titles
from centroidal_ros.clips.residuals import difference_step
from centroidal_ros.contacts.sites import SQUARE
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.core.support import UP, Contact, Patches, Support
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.recording import stamps_at
from centroidal_ros.robot.body import RobotBody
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
    "Torque": ("", "torque limits"),
}


def write_report(
    path: Path, results: Sequence[Result], failures: Sequence[Failure], auditor: Auditor
) -> None:
    """`results` are best first. The worst are audited again to be animated: all would not fit."""
    listed = results[::-1][:MAX_LISTED]
    animated = listed[:MAX_ANIMATED]
    originals = [result.original for result in animated if result.original]
    motions = {
        id(result): _motion(result, clip, auditor, share_of_page(len(animated) + len(originals)))
        for _, clips in reread([*animated, *originals], auditor)
        for result, clip in clips
    }
    for result in animated:
        if result.original:
            motions[id(result)]["ghost"] = motions[id(result.original)]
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
    work = "Repair" if auditor.repairs else "Audit"
    title, remark = f"{work} of {results[0].figures['name']}", ""
    if len(sections) > 1:
        title = f"{work} of {len(results)} clip{'s' * (len(results) > 1)}"
        remark = (
            "Worst first, by the faults in an average frame. Choose a row, or a heading to sort."
        )
        remark += f" The worst {len(listed)} are listed." * (len(listed) < len(results))
        remark += f" The worst {len(animated)} are animated." * (len(animated) < len(results))
    write_page(path, title, "clip", sections, remark)


def _motion(result: Result, clip: Clip, auditor: Auditor, share: float) -> dict[str, Any]:
    model, motion = auditor.model, Motion(share, pose_rate=math.inf, floor=auditor.settings.floor)
    audit = Audit(clip, model, auditor.settings)
    series = _series(audit)
    points = figure_points(model, audit.trajectory.q) + audit.floor[:, None, :3]
    joints = {name: model.pinocchio.getJointId(name) for name in model.joint_names}
    joints |= {site.name: site.joint for site in audit.robot.sites[audit.robot.feet :]}
    parts = {place.part for finding in result.findings for place in finding.places}
    motion.add(series, joints={name: points[:, j] for name, j in joints.items() if name in parts})
    return motion.data({})


def _series(audit: Audit) -> CentroidalState:
    """The clip as the audit sees it, in the world frame. No estimator mends it."""
    trajectory, robot, model, settings = (
        audit.trajectory,
        audit.robot,
        audit.robot.model,
        audit.settings,
    )
    frames, step = np.arange(len(trajectory)), difference_step(trajectory)

    def around(values: np.ndarray) -> list[np.ndarray]:
        return [values[frames.clip(step, len(frames) - 1 - step) + k] for k in (-step, 0, step)]

    com, (momentum, inertia) = trajectory.com + audit.floor[:, :3], trajectory.momentum
    (before, now, after), rate = around(com), trajectory.fps / step
    force = model.mass * ((after - 2 * now + before) * rate**2 + robot.gravity * UP)
    torque = (around(momentum)[2] - around(momentum)[0]) * rate / 2
    q = model.configuration(trajectory.pose + audit.floor, trajectory.joints)
    body = RobotBody(
        model, q, np.zeros((len(q), robot.tree.nv)), trajectory.joints, 0 * trajectory.joints
    )
    ground = Ground(robot.gravity, settings.floor, settings.ground_velocity)
    series = CentroidalState(
        stamps_at(trajectory.fps, 0, len(q)), model.mass, com, (after - before) * rate / 2, inertia,
        momentum, force, torque, ground, body, airborne=audit.contacts.in_air,
    )  # fmt: skip
    corners, feet = max(len(site.points) for site in robot.sites), []
    for foot, name in enumerate(audit.feet):
        own = np.flatnonzero(robot.site_of == foot).take(range(corners), mode="clip")
        points = trajectory.points[:, own] + audit.floor[:, None, :3]
        level = np.tile(UP, (len(q), 1)), robot.friction
        feet.append(Contact(name, points, *level, audit.contacts.points[:, own], audit.floor[:, 2]))
    bears, propped = (
        each[:, robot.feet :] for each in (audit.contacts.sites, audit.contacts.propped)
    )
    squares = np.multiply.outer(
        [ball.radius for ball in robot.balls], np.pad(SQUARE, ((0, 0), (0, 1)))
    )
    places = (trajectory.points[:, ~robot.on_foot] + audit.floor[:, None, :3])[:, :, None] + squares
    places[..., 2] = np.where(propped[..., None], places[..., 2], audit.floor[:, 2, None, None])
    places[~bears] = np.nan
    patches = Patches(robot.balls, places, propped, np.zeros(len(q), bool), bool(bears.any()))
    series.support = Support(feet, np.full(len(q), ""), patches)
    return series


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
    if result.original:
        findings += [
            Statement(NOTE, f"Before: {each.text}", [place(at, "") for at in each.places if motion])
            for each in result.original.findings
            if each.level == FAULT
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
    figures, before = result.figures, headline(result.original) if result.original else {}
    for label, text in headline(result).items():
        key, row = _TILES.get(label, ("", ""))
        value = figures["frames"] / figures["fps"] if label == "Length" else figures.get(key, text)
        bars = [
            bar
            for strip in strips
            if strip.label == row or (row is None and strip.colour == "fault")
            for bar in strip.bars
        ]
        longest = max(bars, key=lambda bar: bar.end - bar.start, default=None)
        was = before.get(label, text)
        yield Tile(label, text, value, longest, "" if was == text else f"was {was}")
