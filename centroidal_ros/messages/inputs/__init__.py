"""From ROS messages to samples, for the node and the bag reader alike.

To add a tracker's message type, write an intake in trackers.py and give it a row in
`SKELETON_INTAKES`. `ZedIntake` is the one to copy: it names its `message_type`, and its
`_read_skeletons` takes the ROS message. The row's key is the value of the parameter `input`,
so settings.py has to list it among that parameter's choices.
"""

from typing import TYPE_CHECKING

from centroidal_ros.core.health import Health
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.messages.inputs.intake import Intake as Intake
from centroidal_ros.messages.inputs.robot import RobotIntake, TfRobotIntake
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake
from centroidal_ros.messages.inputs.tf_skeleton import TfSkeletonIntake
from centroidal_ros.messages.inputs.trackers import MarkerArrayIntake, PoseArrayIntake, ZedIntake
from centroidal_ros.messages.inputs.unitree import UnitreeIntake
from centroidal_ros.settings import Settings

if TYPE_CHECKING:
    from centroidal_ros.robot.model.robot_model import RobotModel

# Of several in one bag, the first is taken.
SKELETON_INTAKES: dict[str, type[SkeletonIntake]] = {
    "zed": ZedIntake,
    "pose_array": PoseArrayIntake,
    "marker_array": MarkerArrayIntake,
    "tf": TfSkeletonIntake,
}


def skeleton_intake(settings: Settings, layout: Layout, health: Health) -> Intake:
    """The intake for `settings.input`, which gives keypoints in the order of `layout`."""
    return SKELETON_INTAKES[settings.input](settings, tuple(layout.names), health)


def robot_intake(settings: Settings, model: "RobotModel", health: Health) -> Intake:
    """The intake for joint states, the source of `settings.base` and the foot sensors."""
    if settings.input == "unitree":
        return UnitreeIntake(settings, model, health)
    kind = TfRobotIntake if settings.base == "tf" else RobotIntake
    return kind(settings, model.root_link, tuple(model.link_names), health)
