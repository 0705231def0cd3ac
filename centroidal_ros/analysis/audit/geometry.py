"""Where a clip puts the robot's CoM and feet, frame by frame and unfiltered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.robot.contacts import joints_above_the_feet
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

_MIN_SIZE = 0.05  # [m]
_GUESSED_SOLE = 0.06  # share of the size


@dataclass
class Geometry:
    """N frames of F feet, in a frame that is fixed to the floor, or to a treadmill's belt."""

    fps: float
    gravity: float  # [m/s²]
    size: float  # [m]: the CoM's usual distance from the soles. Thresholds scale with it.
    com: Array  # (N, 3) [m]
    soles: Array  # (N, F, P, 3) [m]
    lowest_joint: Array  # (N,) [m]: the height of the lowest joint that is not part of a foot
    sole_uncertainty: float = 0.0  # [m] by which the depth of a guessed sole may be off
    lowest_joint_names: Sequence[str] = ()  # (N,): which joint that is

    @cached_property
    def clearance(self) -> Array:
        """(N, F) [m]: the height of each foot's lowest corner."""
        return np.asarray(self.soles[..., 2].min(axis=-1))

    @cached_property
    def lowest(self) -> Array:
        """(N,) [m]: the height of the lowest foot or joint."""
        return np.minimum(self.clearance.min(axis=1, initial=np.inf), self.lowest_joint)

    @property
    def natural_speed(self) -> float:
        """[m/s] at a Froude number of 1."""
        return float(np.sqrt(self.gravity * self.size))

    def frames_in(self, seconds: float) -> int:
        return round(seconds * self.fps)


def clip_geometry(clip: Clip, model: RobotModel, settings: Settings) -> Geometry:
    """Run the forward kinematics over a clip."""
    tree, data = model.pinocchio, model.scratch
    corners = max((len(foot.sole) for foot in model.feet), default=1)
    com = np.empty((clip.frames, 3))
    foot_poses = np.empty((clip.frames, len(model.feet), 4, 4))
    lowest_joint = np.empty(clip.frames)
    joints, _ = joints_above_the_feet(model)
    names, lowest_names = [*tree.names], []
    names[1] = model.root_link
    foot_frames = [model.frames[foot.link] for foot in model.feet]
    pose = clip.base_pose()
    pose[:, :2] -= np.outer(clip.times, settings.ground_velocity)
    pose[:, 2] -= settings.floor
    for row, q in enumerate(model.configuration(pose, clip.joint_position())):
        com[row] = pin.centerOfMass(tree, data, q, False)
        for index, frame in enumerate(foot_frames):
            foot_poses[row, index] = pin.updateFramePlacement(tree, data, frame).homogeneous
        placements = data.oMi
        lowest_joint[row], name = min((placements[j].translation[2], names[j]) for j in joints)
        lowest_names.append(name)

    soles = np.empty((clip.frames, len(model.feet), corners, 3))
    for index, foot in enumerate(model.feet):
        sole = np.pad(foot.sole, ((0, corners - len(foot.sole)), (0, 0)), mode="edge")
        rotation, origin = foot_poses[:, index, :3, :3], foot_poses[:, index, None, :3, 3]
        soles[:, index] = sole @ rotation.transpose(0, 2, 1) + origin - (0.0, 0.0, foot.radius)
    reach = np.linalg.norm(com - soles.mean(axis=(1, 2)), axis=1) if model.feet else com[:, 2]
    size = max(float(np.median(reach)), _MIN_SIZE)
    error = _GUESSED_SOLE * size * any(foot.guessed for foot in model.feet)
    return Geometry(clip.fps, settings.gravity, size, com, soles, lowest_joint, error, lowest_names)
