"""Repairs one clip, and says what that changed."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.contacts import EXACT_TILT, find_contacts, floor_contacts
from centroidal_ros.clips.findings import FAULT, NOTE, Finding, faults, findings
from centroidal_ros.clips.solver import grounded, solve
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError, first_few
from centroidal_ros.recordings.clips.fields import Fields
from centroidal_ros.recordings.clips.recording import named_clip
from centroidal_ros.recordings.clips.rewrite import rewritten
from centroidal_ros.recordings.recording import ClipOptions
from centroidal_ros.robot.model.kinematics import figure_points
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

# Shares of the robot's size, beyond which the result is another motion:
MAX_POSE_CHANGE = 0.075  # of the joints about the root, on average
MAX_PATH_CHANGE = 0.2  # of the root along the floor, on average
MAX_FLOOR_RANGE = 0.4  # of the height by which it was lowered: stairs or a box became level


def repair(before: Audit, reread: Callable[[Fields], Audit]) -> tuple[Audit, list[Finding]]:
    """The audit of the repaired clip, which `reread` makes from its fields, and what was done."""
    motion, contacts, clip = before.motion, before.contacts, before.clip
    floating = abs(np.median(motion.lowest)) > EXACT_TILT * before.robot.size
    after, stale = before, list[str]()
    if _faults(before) or floating or not contacts.exact:
        # A clip's labels may be wrong, and what plainly touches may be too little.
        schedules = [contacts] if before.labels is None else [contacts, find_contacts(motion)]
        schedules += [floor_contacts(motion)] if schedules[-1].exact else []
        movable, tried = np.isin(clip.model.joint_names, clip.joint_order.names), []
        for schedule in schedules:
            pose, joints = solve(motion, schedule, movable)
            labels = schedule.sites[:, np.argsort(before.label_columns)]
            fields, stale = rewritten(clip, pose + before.floor, joints, labels)
            tried.append(reread(fields))
            if _faults(tried[-1]) <= len(tried[-1].problems):
                break
        after = min([*tried, before], key=lambda each: (_faults(each) > 0, each.faults_per_frame))
    if after is before:
        why = "no change made it better" if _faults(before) else "the robot can perform it"
        return before, [Finding(NOTE, f"Left as it was: {why}.")]
    return after, list(_describe(before, after, stale))


def changes(before: Audit, after: Audit) -> dict[str, float]:
    """As the JSON has them [m, rad]."""
    old, new, model = before.motion, after.motion, before.robot.model
    shift, frames = new.pose[:, :3] - old.pose[:, :3], before.clip.sample(2000)
    moved = figure_points(model, new.q[frames]) - figure_points(model, old.q[frames])
    about_root = moved[:, 1 : model.pinocchio.njoints] - shift[frames, None]
    return {
        "pose": float(np.linalg.norm(about_root, axis=2).mean()),
        "path": float(np.linalg.norm(shift[:, :2], axis=1).mean()),
        "height": float(shift[:, 2].mean()),
        "largest_joint_change": float(np.abs(new.joints - old.joints).max(initial=0.0)),
    }


def _describe(before: Audit, after: Audit, stale: list[str]) -> Iterator[Finding]:
    """`stale` are the keys with a value for each frame that were not updated."""
    (pose, path, height, largest), size = changes(before, after).values(), before.robot.size
    if pose > MAX_POSE_CHANGE * size or path > MAX_PATH_CHANGE * size:
        yield Finding(FAULT, "It had to change so much that it is another motion.")
    stood = before.motion.lowest[~before.contacts.in_air]
    if len(stood) and (apart := np.ptp(stood)) > MAX_FLOOR_RANGE * size:
        yield Finding(FAULT, f"It stood on levels {apart:.2f} m apart, and now on one flat floor.")
    for text in reversed(before.misreadings):  # rebuilding the derived keys must not hide them
        if text not in after.problems:
            yield Finding(FAULT, f"The original may have been misread. {text}")
    turned, *_ = before.peaks(np.abs(after.motion.joints - before.motion.joints))
    text = (
        f"Moved the joints by {1000 * pose:.0f} mm about the root, and the root by "
        f"{1000 * path:.0f} mm along the floor and {1000 * height:+.0f} mm in height, on "
        f"average. {turned} changed most, by up to {largest:.2f} rad."
    )
    mended = [each for each in before.faults if after.share(each) < before.share(each) / 5]
    text += f" Mended: {', '.join(mended)}." * bool(mended)
    yield Finding(NOTE, text + f" Not updated: {first_few(stale)}." * bool(stale))


def _faults(audit: Audit) -> int:
    return len(faults(findings(audit)))


def performable(path: str, model: RobotModel) -> tuple[float, Array, Array, Mask]:
    """A file's first clip, lowered onto the floor, for a controller that stands on its soles.

    The rate [Hz], the root's poses (N, 7), the joints (N, J), and the corners that touch (N, C).
    """
    clip, _ = named_clip(Path(path), "", model, ClipOptions())
    audit = Audit(clip, model, Settings())
    if others := list(audit.figures()["other_contacts"]):
        raise InputError(
            f"{clip.name} rests on {first_few(others, 3)}; only soles touch in the simulator."
        )
    motion = grounded(audit.motion, audit.contacts)
    leaving = np.append(audit.contacts.in_air[1:], False)  # the frame before a flight
    touching = audit.contacts.points[:, audit.robot.on_foot] & ~leaving[:, None]
    return clip.fps, motion.pose, motion.joints, touching
