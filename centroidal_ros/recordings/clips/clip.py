"""One motion of one robot, at a fixed rate."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.recordings.clips.fields import CONTACTS, Fields
from centroidal_ros.recordings.clips.joint_order import JointOrder
from centroidal_ros.recordings.clips.options import UP_TURNS
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import stamps_at
from centroidal_ros.robot.model.robot_model import RobotModel

CHECKED_FRAMES = 20_000


class Stored(NamedTuple):
    """N poses in the file's own order and precision. They are not copied: they may fill memory."""

    position: np.ndarray  # (N, 3) [m] of the root link, world frame
    quaternion: np.ndarray  # (N, 4)
    joints: np.ndarray  # (N, columns)
    first_joint: int = 0  # the column of `joints` in its key, which may start with the root's pose


@dataclass
class Clip:
    """A file's poses, and the way to read them."""

    name: str
    fps: float
    fields: Fields  # everything that the file holds
    stored: Stored
    quat_order: str
    joint_order: JointOrder
    joint_names: tuple[str, ...]  # as `RobotModel.joint_names` has them
    assumptions: list[str] = field(default_factory=list)  # what the file left unsaid
    problems: list[str] = field(default_factory=list)  # where it contradicts itself or the URDF
    checks: dict[str, float] = field(default_factory=dict)  # the figures behind those
    up: str = "z"  # the stored axis that points up

    @property
    def frames(self) -> int:
        return len(self.stored.position)

    @property
    def times(self) -> Array:
        """(N,) [s] from the first frame."""
        return np.arange(self.frames) / self.fps

    def sample(self, most: int = CHECKED_FRAMES) -> slice:
        """All frames, or up to `most` at even steps."""
        return slice(None, None, -(-self.frames // most))

    def base_pose(self, frames: slice = slice(None)) -> Array:
        """(n, 7): the root's position [m] and unit quaternion, xyzw, in the world frame."""
        quaternion = self.stored.quaternion[frames].astype(float)
        quaternion /= np.linalg.norm(quaternion, axis=1, keepdims=True)
        xyzw = quaternion if self.quat_order == "xyzw" else np.roll(quaternion, -1, axis=1)
        if self.up == "z":
            return np.hstack((self.stored.position[frames], xyzw))
        turn = Rotation.from_rotvec(np.multiply(UP_TURNS[self.up], np.pi / 2))
        position = self.stored.position[frames] @ turn.as_matrix().T
        return np.hstack((position, (turn * Rotation.from_quat(xyzw)).as_quat()))

    def joint_position(self, frames: slice = slice(None)) -> Array:
        """(n, J) [rad or m], in the order of `joint_names`."""
        return self.joint_order.arrange(self.stored.joints[frames], self.joint_names)

    def configurations(self, model: RobotModel, frames: slice) -> Array:
        """(n, nq): Pinocchio's q."""
        return model.configuration(self.base_pose(frames), self.joint_position(frames))

    def plain_fields(self) -> Fields:
        """The motion and its contact labels, in a form that states every convention."""
        position, quaternion = np.hsplit(self.base_pose(), [3])
        root = {"root_pos": position, "root_rot": quaternion, "quat_order": "xyzw"}
        joints = {"dof_pos": self.joint_position(), "dof_names": list(self.joint_names)}
        labels = {key: self.fields[key] for key in CONTACTS if key in self.fields}
        return {"fps": self.fps, **root, **joints, **labels}

    def tracks(self) -> Iterator[RobotTrack]:
        """The poses alone: stored velocities are in axes that no format states."""
        for first in range(0, self.frames, CHUNK_ROWS):
            frames = slice(first, first + CHUNK_ROWS)
            pose = self.base_pose(frames)
            yield RobotTrack(
                stamps_ns=stamps_at(self.fps, first, len(pose)),
                joint_names=self.joint_names,
                joint_position=self.joint_position(frames),
                base_position=pose[:, :3],
                base_quat_xyzw=pose[:, 3:],
            )
