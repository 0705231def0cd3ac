"""The ranking of `audit` and `repair`, and their page: each clip's findings with their places."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.analysis.report.motion import Motion, share_of_page
from centroidal_ros.analysis.report.page import Place, Section, Statement, Strip, Tile, write_page
from centroidal_ros.analysis.report.plots import foot_label
from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.batch import Auditor, ClipResult, Failure
from centroidal_ros.clips.findings import FAULT, NOTE, Finding, Stretch, faults
from centroidal_ros.clips.motion import ClipMotion
from centroidal_ros.clips.residuals import difference_step
from centroidal_ros.contacts.sites import SQUARE
from centroidal_ros.core.state import Ground
from centroidal_ros.core.support import UP, SitePatches, SupportSeries
from centroidal_ros.core.trajectory import GroundSeries, Trajectory
from centroidal_ros.recordings.clips.fields import printable
from centroidal_ros.recordings.recording import stamps_at
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.model.kinematics import figure_points

# What one page can hold: clips that move, clips in its table, and bars in one row.
MAX_ANIMATED, MAX_LISTED, _MAX_BARS = 12, 2000, 1000


def headline(result: ClipResult) -> Iterator[Tile]:
    """One row of the ranking."""
    figures = result.figures
    torques, judged = figures["torque_limits"].values(), figures["infeasible"] is not None
    for label, value, form, scale in (
        ("Faults/frame", figures["faults_per_frame"], "{:.2f}", 1),
        ("Length", figures["frames"] / figures["fps"], "{:.1f} s", 1),
        ("Gait", figures["gait"], "{}", 1),
        ("Gravity", figures["gravity_ratio"], "{:.3f} g", 1),
        ("Infeasible", figures["infeasible"], "{:.0%}", 1),
        ("Hovering", figures["hovering"], "{:.0%}", 1),
        ("Penetration", figures["ground_penetration"], "{:.1f} cm", 100),
        ("Sliding", figures["foot_sliding"], "{:.1f} cm/s", 100),
        ("Torque", f"{max(torques):.0%}" if torques else "ok" if judged else "–", "{}", 1),
        ("Format", "FAULT" if figures["format_faults"] else "ok", "{}", 1),
        ("Verdict", figures["verdict"], "{}", 1),
    ):
        yield Tile(label, "–" if value is None else form.format(scale * value), value)


def titles(results: Sequence[ClipResult]) -> Iterator[str]:
    """Each clip's name, with its file where the name alone would not lead to it."""
    counts = Counter(result.figures["name"] for result in results)
    for name, path in ((result.figures["name"], result.path) for result in results):
        if counts[name] > 1:
            yield f"{name} ({printable(str(path))})"
        else:
            yield name if printable(path.stem) in name else f"{name} ({printable(path.name)})"


def write_report(
    path: Path, results: Sequence[ClipResult], failures: Sequence[Failure], auditor: Auditor
) -> None:
    """`results` are best first. The worst are audited again to be animated: all would not fit."""
    listed = results[::-1][:MAX_LISTED]
    drawn = [each for result in listed[:MAX_ANIMATED] for each in (result, result.original) if each]
    animations = {
        id(result): _animation(result, Audit(clip, auditor.model, auditor.settings), len(drawn))
        for _, clips in auditor.reread(drawn)
        for result, clip in clips
    }
    sections = []
    for result, title in zip(listed, titles(listed), strict=True):
        if (animation := animations.get(id(result))) and result.original:
            animation["ghost"] = animations[id(result.original)]
        sections.append(_section(result, title, animation))
    unreadable = [Tile("Faults/frame", "unreadable", None)]
    for file, error in failures[:MAX_LISTED]:
        sections.append(Section(file.name, tiles=unreadable, findings=[Statement(FAULT, error)]))
    subject, remark = results[0].figures["name"], ""
    if len(sections) > 1:
        subject = f"{len(results)} clip{'s' * (len(results) > 1)}"
        remark = "Worst first, by the faults in an average frame."
        remark += " Choose a row, or a heading to sort."
        remark += f" The worst {MAX_LISTED} are listed." * (len(results) > MAX_LISTED)
        remark += f" The worst {MAX_ANIMATED} are animated." * (len(results) > MAX_ANIMATED)
    work = "Repair" if auditor.repairs else "Audit"
    write_page(path, f"{work} of {subject}", "clip", sections, remark)


def _animation(result: ClipResult, audit: Audit, on_page: int) -> dict[str, Any]:
    """The clip as the audit sees it, in the world frame. No estimator mends it."""
    robot, model, settings = audit.robot, audit.robot.model, audit.settings
    world = ClipMotion.of(robot, audit.clip.fps, audit.clip.base_pose(), audit.motion.joints)
    com, (momentum, inertia) = world.com, world.momentum()
    count, step = len(world), difference_step(world)
    now, rate = np.arange(count).clip(step, count - 1 - step), world.fps / step
    acceleration = (com[now + step] - 2 * com[now] + com[now - step]) * rate**2
    velocity, torque = ((x[now + step] - x[now - step]) * rate / 2 for x in (com, momentum))
    body = RobotBody(model, world.q, 0 * world.q[:, 1:], world.joints, 0 * world.joints)
    ground = Ground(robot.gravity, settings.floor, settings.ground_velocity)
    series = Trajectory(
        model.mass, com, velocity, inertia, momentum,
        model.mass * (acceleration + robot.gravity * UP), torque, body,
        stamps_at(world.fps, 0, count), GroundSeries.stack([ground] * count), audit.contacts.in_air,
    )  # fmt: skip
    series.support = _support(audit, world)

    joints = {name: model.pinocchio.getJointId(name) for name in model.joint_names}
    joints |= zip(robot.names[robot.feet :], robot.joints[robot.feet :], strict=True)
    parts = {place.part for finding in result.findings for place in finding.places}
    points = figure_points(model, world.q)
    motion = Motion(share_of_page(on_page), pose_rate=math.inf, floor=settings.floor)
    motion.add(series, joints={name: points[:, j] for name, j in joints.items() if name in parts})
    return motion.data({})


def _support(audit: Audit, world: ClipMotion) -> SupportSeries:
    robot, contacts, count = audit.robot, audit.contacts, len(world)
    corners, feet = range(np.bincount(robot.site_of).max()), range(robot.feet)
    own = np.array([np.flatnonzero(robot.site_of == f).take(corners, mode="clip") for f in feet])
    bears, propped = contacts.sites[:, robot.feet :], contacts.propped[:, robot.feet :]
    square = np.pad(SQUARE, ((0, 0), (0, 1)))
    squares = np.multiply.outer([ball.radius for ball in robot.balls], square)
    places = world.points[:, ~robot.on_foot, None] + squares
    places[~propped, :, 2] = audit.settings.floor
    places[~bears] = np.nan
    patches = SitePatches(robot.balls, places, propped, np.zeros(count, bool), bool(bears.any()))
    soles = tuple(audit.feet), world.points[:, own], contacts.points[:, own]
    ground = audit.floor[:, [2] * robot.feet], np.tile(UP, (count, 1)), robot.friction
    return SupportSeries(*soles, *ground, patches, np.full(count, ""))


def _section(result: ClipResult, title: str, motion: dict[str, Any] | None) -> Section:
    figures, original = result.figures, result.original
    fps, fault_frames = figures["fps"], figures["fault_frames"]

    def place(at: Stretch, name: str) -> Place:
        at = at._replace(part=foot_label(at.part)) if at.part in figures["duty_factor"] else at
        return Place(at.first / fps, (at.last + 1) / fps, str(at), at.part, name=name)

    before = faults(original.findings) if original else []
    found = [*result.findings, *(Finding(NOTE, f"Before: {f.text}", f.places) for f in before)]
    found += [Finding(NOTE, text) for text in figures["assumptions"]]
    flights = [[each["start"], each["start"] + each["frames"]] for each in figures["flights"]]
    bars = {
        name: [Place(start / fps, stop / fps) for start, stop in runs[:_MAX_BARS]]
        for name, runs in {"flight": flights, **fault_frames}.items()
        if runs and motion
    }
    # A tile leads to the longest bar in these rows, or else in the row that is named after it.
    tiles, leads_to = list(headline(result)), {"Faults/frame": fault_frames, "Gravity": ["flight"]}
    for tile, old in zip(tiles, headline(original or result), strict=True):
        rows = leads_to.get(tile.label, [row for row in bars if row.startswith(tile.label.lower())])
        own = [bar for row in rows for bar in bars.get(row, ())]
        tile.place = max(own, key=lambda bar: bar.end - bar.start, default=None)
        tile.detail = "" if old.text == tile.text else f"was {old.text}"
    about = f"{figures['frames']} frames at {fps:.6g} fps, mass {figures['mass']:.2f} kg"
    return Section(
        title,
        aliases=[figures["name"], result.path.stem, result.path.name, str(result.path)],
        about=about if motion else f"{about}. To see it move, audit it on its own.",
        tiles=tiles,
        findings=[
            Statement(level, text, [place(at, name) for at in places if motion])
            for level, text, places, name in found
        ],
        strips=[Strip(k, "bout" if k == "flight" else "fault", row) for k, row in bars.items()],
        fps=fps,
        motion=motion,
    )
