"""One motion of one robot, at a fixed rate."""

from dataclasses import dataclass, field

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.recordings.clips.fields import Fields


@dataclass
class Clip:
    """N frames, with the joints as `RobotModel.joint_names` has them."""

    name: str
    fps: float
    base_position: Array  # (N, 3) [m] of the root link, world frame
    base_quat_xyzw: Array  # (N, 4), of unit norm
    joint_names: tuple[str, ...]
    joint_position: Array  # (N, J)
    fields: Fields  # everything that the file holds
    quat_order: str = "xyzw"  # in which the file was read
    assumptions: list[str] = field(default_factory=list)  # what the file left unsaid
    problems: list[str] = field(default_factory=list)  # where it contradicts itself or the URDF
    checks: dict[str, float] = field(default_factory=dict)  # the figures behind those

    @property
    def frames(self) -> int:
        return len(self.base_position)

    @property
    def times(self) -> Array:
        """(N,) [s] from the first frame."""
        return np.arange(self.frames) / self.fps

    def track(self) -> RobotTrack:
        """The poses alone: stored velocities are in axes that no format states."""
        return RobotTrack(
            stamps_ns=np.rint(self.times * NS_PER_S).astype(np.int64),
            joint_names=self.joint_names,
            joint_position=self.joint_position,
            base_position=self.base_position,
            base_quat_xyzw=self.base_quat_xyzw,
        )
