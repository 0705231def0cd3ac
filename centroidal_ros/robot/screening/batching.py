"""Finds the stretches of a recording in which no rule about a sample has anything to do.

Such rows come out of the check and align stages as they went in, so they may pass as a batch.
Nothing is rejected or mended here: a stretch in any doubt goes sample by sample.
"""

from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.robot.inputs.base import JUMP, QUATERNION_TOLERANCE
from centroidal_ros.robot.inputs.history import LARGEST
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.screening.outliers import may_hold_outliers
from centroidal_ros.robot.screening.screen import BASE, JOINTS
from centroidal_ros.robot.streams import REVIEW_NS, RobotStreams

_UNEVEN = 2.0  # the longest step over the shortest, well short of a stray stamp


class Stretch(NamedTuple):
    """N rows of a base and all the joints, in the model's order, and of nothing else."""

    stamps_ns: Stamps
    pose: Array  # (N, 7)
    twist: Array  # (N, 6); all NaN if it was not recorded
    joint_position: Array
    joint_velocity: Array  # (N, J); all NaN if it was not recorded

    @classmethod
    def of(cls, track: RobotTrack, model: RobotModel) -> "Stretch | None":
        """None if the track holds anything else."""
        others = track.imu_quat_xyzw, track.imu_linear_acceleration, track.joint_effort
        if (
            track.base_position is None
            or track.base_quat_xyzw is None
            or track.base_link not in ("", model.root_link)
            or track.foot_wrenches
            or any(each is not None for each in others)
            or sorted(track.joint_names) != sorted(model.joint_names)
        ):
            return None
        order = [track.joint_names.index(name) for name in model.joint_names]
        pose = np.hstack((track.base_position, track.base_quat_xyzw))
        position, velocity = track.joint_position.take(order, axis=1), track.joint_velocity
        twist = np.full((len(pose), 6), np.nan) if track.base_twist is None else track.base_twist
        velocity = np.nan * position if velocity is None else velocity.take(order, axis=1)
        return cls(track.stamps_ns, pose, twist, position, velocity)

    def rows(self, rows: slice) -> "Stretch":
        return Stretch._make(each[rows] for each in self)

    def track(self, model: RobotModel) -> RobotTrack:
        stamps_ns, pose, twist, position, velocity = self
        names = model.joint_names
        return RobotTrack(stamps_ns, names, position, velocity, pose[:, :3], pose[:, 3:], twist)


def quiet_reviews(
    before: Stretch, rows: Stretch, reviewed_ns: int, streams: RobotStreams, longest_step: float
) -> list[int] | None:
    """The stamps of the reviews that fall in `rows`, or None if any rule might act there.

    `before` are the rows that lead up to them, which hold the last review, at `reviewed_ns`.
    """
    both = Stretch._make(np.concatenate(pair) for pair in zip(before, rows, strict=True))
    stamps_ns, pose, twist, position, velocity = both
    steps = np.diff(stamps_ns) / NS_PER_S
    known = [each for each in (twist, velocity) if not np.isnan(each).all()]
    if not (
        stamps_ns[0] <= reviewed_ns
        and 0.0 < steps.max() <= min(_UNEVEN * steps.min(), longest_step, REVIEW_NS / NS_PER_S)
        and all((np.abs(each) < LARGEST / 1e3).all() for each in (pose, position, *known))
        and (np.abs(np.linalg.norm(pose[:, 3:], axis=1) - 1.0) < QUATERNION_TOLERANCE).all()
        and (np.abs(position) <= streams.joints.reach).all()
    ):
        return None
    signals = zip((*BASE, *JOINTS), both[1:], strict=True)
    if any(
        may_hold_outliers(signal, steps, values, len(before.pose)) for signal, values in signals
    ):
        return None
    if np.isnan(twist).any():  # a jump of the pose would count as a relocalisation
        bends = np.diff(np.diff(pose, axis=0) / steps[:, None], axis=0) * steps[1:, None]
        if 4.0 * np.linalg.norm(bends, axis=1).max() > JUMP:
            return None
    first, reviews = int(stamps_ns.searchsorted(reviewed_ns)), []
    while (last := int(stamps_ns.searchsorted(stamps_ns[first] + REVIEW_NS))) < len(stamps_ns):
        if not streams.would_pass(*both.rows(slice(first, last + 1))):
            return None
        reviews.append(stamps_ns.item(first := last))
    return reviews
