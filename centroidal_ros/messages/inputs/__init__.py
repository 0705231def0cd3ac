"""From ROS messages to samples, for the node and the bag reader alike.

Messages are duck-typed: anything with the fields of the ROS type will do.
"""

from typing import TYPE_CHECKING

from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.messages.inputs.intake import Intake
from centroidal_ros.messages.inputs.robot import RobotIntake, base_sample, joint_sample
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake
from centroidal_ros.messages.inputs.tf_skeleton import TfSkeletonIntake
from centroidal_ros.messages.inputs.trackers import (
    MarkerArrayIntake,
    PoseArrayIntake,
    ZedIntake,
    marker_points,
    pose_points,
)
from centroidal_ros.messages.inputs.transforms import transforms_of
from centroidal_ros.messages.inputs.unitree import UnitreeIntake
from centroidal_ros.settings import Settings

if TYPE_CHECKING:
    from centroidal_ros.human.inputs.layouts import Layout
    from centroidal_ros.robot.model.robot_model import RobotModel

__all__ = [
    "Intake",
    "base_sample",
    "joint_sample",
    "marker_points",
    "pose_points",
    "robot_intake",
    "skeleton_intake",
    "transforms_of",
]

_SKELETON_INTAKES: dict[str, type[SkeletonIntake]] = {
    "pose_array": PoseArrayIntake,
    "marker_array": MarkerArrayIntake,
    "tf": TfSkeletonIntake,
    "zed": ZedIntake,
}


def skeleton_intake(settings: Settings, layout: "Layout", health: Health) -> Intake:
    """The intake for `settings.input`, which gives keypoints in the order of `layout`."""
    if settings.input not in _SKELETON_INTAKES:
        raise SettingsError(
            f"input is '{settings.input}'; a skeleton needs one of {', '.join(_SKELETON_INTAKES)}."
        )
    return _SKELETON_INTAKES[settings.input](settings, tuple(layout.names), health)


def robot_intake(settings: Settings, model: "RobotModel", health: Health) -> Intake:
    """The intake for joint states, the source of `settings.base` and the foot sensors."""
    if settings.input == "unitree":
        return UnitreeIntake(settings, model, health)
    return RobotIntake(settings, model.root_link, tuple(model.link_names), health)
