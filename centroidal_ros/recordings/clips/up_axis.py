"""Which of a clip's axes is up. No format states it, and animation tools have y up."""

from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.options import QUAT_ORDERS, UP_TURNS
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

FEW_FRAMES = 200
UPRIGHT = 0.8  # cosine between the root's z and the vertical
_NEAR_FLOOR = 0.25  # share of the leg's length; retargeted feet float by up to 0.2
_ON_FLOOR = 0.05


def settle_up_axis(clip: Clip, model: RobotModel) -> None:
    """Take another axis for up if the robot stands along it, and cannot be lying with z up."""
    if not model.feet or uprightness(clip) > 0.5:
        return
    readings = (replace(clip, up=up) for up in UP_TURNS)
    standing = next((each for each in readings if _stands(each, model)), None)
    if not standing or any(_stands(replace(clip, quat_order=o), model) for o in QUAT_ORDERS):
        return
    above = np.median(clip.base_pose(clip.sample())[:, 2]) > 0.0
    if above and (np.abs(_feet_heights(clip, model)) < _ON_FLOOR).mean() > 0.5:
        clip.problems.append(
            f"The robot lies on the floor with z up, and stands on it with {standing.up} up. "
            f"Say which: --up=z or --up={standing.up}."
        )
    else:
        clip.up = standing.up
        clip.assumptions.append(f"{clip.up} is up, as the robot stands along it (--up).")


def uprightness(clip: Clip) -> float:
    """The median cosine between the root's z and the world's."""
    return float(np.median(1 - 2 * (clip.base_pose(clip.sample())[:, 3:5] ** 2).sum(axis=1)))


def sole_corners(clip: Clip, model: RobotModel, frames: slice) -> Array:
    """(n, corners of all feet, 3) [m], world frame."""
    corners = []
    for q in model.configuration(clip.base_pose(frames), clip.joint_position(frames)):
        pin.framesForwardKinematics(model.pinocchio, model.scratch, q)
        placed = [(model.scratch.oMf[model.frames[foot.link]], foot.sole) for foot in model.feet]
        corners.append([frame.act(corner) for frame, sole in placed for corner in sole])
    return np.array(corners)


def _stands(clip: Clip, model: RobotModel) -> bool:
    upright = uprightness(clip) > UPRIGHT
    return upright and abs(float(np.median(_feet_heights(clip, model)))) < _NEAR_FLOOR


def _feet_heights(clip: Clip, model: RobotModel) -> Array:
    """(n,): the height of the lowest corner, as a share of the soles' distance from the root."""
    frames = clip.sample(FEW_FRAMES)
    corners, root = sole_corners(clip, model, frames), clip.base_pose(frames)[:, None, :3]
    return np.asarray(corners[..., 2].min(axis=1) / np.linalg.norm(corners - root, axis=2).max())
