"""What the simulator and controller nodes share."""

from collections.abc import Callable, Iterable
from typing import Any

from centroidal_ros.ros.runtime import rclpy  # isort: skip (says what to do without ROS)

import functools
from collections.abc import Sequence

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from centroidal_ros.control.bundle import TOPICS, Bundle, Bundler
from centroidal_ros.control.wiring import COMMAND_TOPIC, PLAN_TOPIC
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.messages.fields import Fields, header
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.settings import is_ros_own

JOINT_STATE = "sensor_msgs/msg/JointState"
URDF = Parameter("urdf", "text", "Path of a URDF or xacro file; empty for the embedded biped")
_RELIABLE = rclpy.qos.QoSProfile(depth=10)
_DRAWING_NS = 40_000_000  # between two drawings of a controller's plan


class LockStepNode(Node):
    """Has checked parameters, reliable topics and wall-clock timers."""

    def __init__(self, name: str, parameters: Iterable[Parameter]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._health = Health(self.get_logger().warning, self.get_logger().info)
        known = {each.name: each for each in parameters}
        self.given: dict[str, Any] = {}
        overrides: dict[str, Any] = self.get_parameters_by_prefix("")
        for key, parameter in overrides.items():
            if key in known:
                self.given[key] = known[key].check(key, parameter.value)
            elif not is_ros_own(key):
                raise SettingsError(f"The {name} has no parameter '{key}'. {closest(key, known)}")

    def publisher_of(self, topic: str, type_name: str) -> Any:
        return self.create_publisher(message_class(type_name), topic, _RELIABLE)

    def listen(self, topic: str, type_name: str, callback: Callable[[Any], None]) -> None:
        self.create_subscription(message_class(type_name), topic, callback, _RELIABLE)

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class ControllerBase(LockStepNode):
    """Gathers the node's topics by stamp, and publishes `joint_commands` and markers."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        super().__init__("controller", parameters)
        self._bundler = Bundler()
        self._answered_ns: int | None = None  # the stamp of the newest command
        self._commands = self.publisher_of(COMMAND_TOPIC, JOINT_STATE)
        self._markers = self.publisher_of(PLAN_TOPIC, MARKER_ARRAY)

    def listen_to_node(self, on_bundle: Callable[[Bundle], None]) -> None:
        def gather(topic: str, message: Any) -> None:
            bundle = self._bundler.add(topic, message)
            # Until one wrench has come, that topic may not be connected yet.
            if bundle and (self._answered_ns is not None or "wrench" in bundle.messages):
                on_bundle(bundle)

        for topic, type_name in TOPICS.items():
            self.listen(f"centroidal/{topic}", type_name, functools.partial(gather, topic))

    def send(
        self, stamp_ns: int, names: Sequence[str], effort: Array, position: Array | None = None
    ) -> None:
        self._answered_ns = stamp_ns
        fields = {"header": header(stamp_ns, ""), "name": list(names), "effort": effort.tolist()}
        fields["position"] = [] if position is None else position.tolist()
        self._commands.publish(to_message(JOINT_STATE, fields))

    def draw(self, bundle: Bundle, markers: Callable[[Fields], Fields]) -> None:
        """If a drawing is due and anyone listens, publish the `markers` for the world's header."""
        if bundle.stamp_ns % _DRAWING_NS == 0 and self._markers.get_subscription_count():
            world = header(bundle.stamp_ns, bundle.messages["com"].header.frame_id)
            self._markers.publish(to_message(MARKER_ARRAY, markers(world)))
