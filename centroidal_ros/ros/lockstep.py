"""What the simulator and controller nodes share."""

from collections.abc import Callable, Iterable
from typing import Any

from centroidal_ros.ros.runtime import rclpy  # isort: skip (says what to do without ROS)

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.conversion import message_class
from centroidal_ros.settings import is_ros_own

JOINT_STATE = "sensor_msgs/msg/JointState"
URDF = Parameter("urdf", "text", "Path of a URDF or xacro file; empty for the embedded biped")
_RELIABLE = rclpy.qos.QoSProfile(depth=10)


class LockStepNode(Node):
    """Has checked parameters, reliable topics and wall-clock timers."""

    def __init__(self, name: str, parameters: Iterable[Parameter]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        known = {each.name: each for each in parameters}
        self.given: dict[str, Any] = {}
        overrides: dict[str, Any] = self.get_parameters_by_prefix("")
        for key, parameter in overrides.items():
            if key in known:
                self.given[key] = known[key].check(key, parameter.value)
            elif not is_ros_own(key):
                raise SettingsError(f"The {name} has no parameter '{key}'. {closest(key, known)}")

    def outlet(self, topic: str, type_name: str) -> Any:
        return self.create_publisher(message_class(type_name), topic, _RELIABLE)

    def listen(self, topic: str, type_name: str, callback: Callable[[Any], None]) -> None:
        self.create_subscription(message_class(type_name), topic, callback, _RELIABLE)

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
