"""Repairs one clip, and says what that changed."""

from collections.abc import Callable

import numpy as np

from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.contacts import EXACT, ROUGH, Contacts, find_contacts, scheduled
from centroidal_ros.clips.findings import FAULT, NOTE, Finding, findings
from centroidal_ros.clips.solver import solve
from centroidal_ros.errors import first_few
from centroidal_ros.recordings.clips.fields import Fields
from centroidal_ros.recordings.clips.rewrite import rewritten
from centroidal_ros.robot.model.kinematics import figure_points

# Shares of the robot's size, beyond which the result is another motion:
MAX_POSE_CHANGE = 0.075  # of the joints about the root, on average
MAX_PATH_CHANGE = 0.2  # of the root along the floor, on average
MAX_FLOOR_RANGE = 0.4  # of the height by which it was lowered: stairs or a box became level


class Repair:
    """`after` is the audit of the repaired clip, which `reread` makes from its fields."""

    def __init__(self, before: Audit, reread: Callable[[Fields], Audit]) -> None:
        self.before = self.after = before
        self.left: list[str] = []  # keys with a value for each frame that were not updated
        trajectory, contacts = before.trajectory, before.contacts
        floating = abs(np.median(trajectory.lowest)) > EXACT.tilt * before.robot.size
        if _faults(before) or floating or not contacts.exact:
            # A clip's labels may be wrong, and what plainly touches may be too little.
            schedules = [contacts]
            schedules += [find_contacts(trajectory)] if before.stated is not None else []
            schedules += [scheduled(trajectory, ROUGH, None)] if schedules[-1].exact else []
            tried = []
            for schedule in schedules:
                fields, self.left = self._solved(schedule)
                tried.append(reread(fields))
                if _faults(tried[-1]) <= len(tried[-1].problems):
                    break
            self.after = min(
                [*tried, before], key=lambda each: (_faults(each) > 0, each.faults_per_frame)
            )
        self.changes = self._changes()

    def _solved(self, contacts: Contacts) -> tuple[Fields, list[str]]:
        before, model = self.before, self.before.robot.model
        movable = np.isin(model.joint_names, before.clip.joint_order.names)
        solved = solve(before.trajectory, contacts, movable)
        labels = contacts.sites[:, np.argsort(before.label_columns)]
        return rewritten(before.clip, model, solved.pose + before.floor, solved.joints, labels)

    def _changes(self) -> dict[str, float]:
        """As the JSON has them [m, rad]."""
        old, new, model = self.before.trajectory, self.after.trajectory, self.before.robot.model
        shift, frames = new.pose[:, :3] - old.pose[:, :3], self.before.clip.sample(2000)
        moved = figure_points(model, new.q[frames]) - figure_points(model, old.q[frames])
        about_root = moved[:, 1 : model.pinocchio.njoints] - shift[frames, None]
        return {
            "pose": float(np.linalg.norm(about_root, axis=2).mean()),
            "path": float(np.linalg.norm(shift[:, :2], axis=1).mean()),
            "height": float(shift[:, 2].mean()),
            "largest_joint_change": float(np.abs(new.joints - old.joints).max(initial=0.0)),
        }

    def findings(self) -> list[Finding]:
        before, after, changes = self.before, self.after, self.changes
        if after is before:
            why = "no change made it better" if _faults(before) else "the robot can perform it"
            return [Finding(NOTE, f"Left as it was: {why}.")]
        turned = before.peaks(np.abs(after.trajectory.joints - before.trajectory.joints))
        pose, path, height, largest = changes.values()
        text = (
            f"Moved the joints by {1000 * pose:.0f} mm about the root, and the root by "
            f"{1000 * path:.0f} mm along the floor and {1000 * height:+.0f} mm in height, on "
            f"average. {next(iter(turned))} changed most, by up to {largest:.2f} rad."
        )
        mended = [each for each in before.faults if after.share(each) < before.share(each) / 5]
        text += f" Mended: {', '.join(mended)}." * bool(mended)
        text += f" Not updated: {first_few(self.left)}." * bool(self.left)
        found, size = [Finding(NOTE, text)], before.robot.size
        for text in before.misreadings:  # rebuilding the derived keys must not hide them
            if text not in after.problems:
                found.insert(0, Finding(FAULT, f"The original may have been misread. {text}"))
        stood = before.trajectory.lowest[~before.contacts.in_air]
        if len(stood) and np.ptp(stood) > MAX_FLOOR_RANGE * size:
            text = f"It stood on levels {np.ptp(stood):.2f} m apart, and now on one flat floor."
            found.insert(0, Finding(FAULT, text))
        if changes["pose"] > MAX_POSE_CHANGE * size or changes["path"] > MAX_PATH_CHANGE * size:
            found.insert(0, Finding(FAULT, "It had to change so much that it is another motion."))
        return found


def _faults(audit: Audit) -> int:
    return sum(finding.level == FAULT for finding in findings(audit))
