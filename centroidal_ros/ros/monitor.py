"""Prints the node's topics as a table, as the demos do."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.ros.conversion import message_class

ROW_EVERY_NS = NS_PER_S // 2
_TOPICS = {
    "com": "geometry_msgs/PointStamped",
    "xcom": "geometry_msgs/PointStamped",
    "zmp": "geometry_msgs/PointStamped",
    "wrench": "geometry_msgs/WrenchStamped",
    "momentum": "geometry_msgs/TwistStamped",
    "margins": "geometry_msgs/Vector3Stamped",
    "status": "diagnostic_msgs/DiagnosticArray",
}
_HEADING = (
    f"{'t [s]':>6} {'CoM [m]':>20} {'XCoM [m]':>14} {'ZMP [m]':>14} {'Fz [N]':>7} "
    f"{'|H_G| [Nms]':>11} {'margin [m]':>10}  on the ground"
)


class Monitor(Node):
    """Matches messages by stamp, and shows one instant every half second."""

    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__("centroidal_monitor")
        self.instants = 0
        self._show = show
        self._start_ns: int | None = None
        self._rows: dict[int, dict[str, Any]] = defaultdict(dict)
        self._slot = -1
        for name, kind in _TOPICS.items():
            keep = functools.partial(self._keep, name)
            self.create_subscription(message_class(kind), f"centroidal/{name}", keep, 100)

    def connected(self) -> bool:
        return all(self.count_publishers(f"centroidal/{name}") for name in _TOPICS)

    def _keep(self, name: str, message: Any) -> None:
        stamp_ns = stamp_ns_of(message.header)
        self._rows[stamp_ns][name] = message
        if name != "com":
            return
        self.instants += 1
        if self._start_ns is None:
            self._start_ns = stamp_ns
            self._show(_HEADING)
        # An instant is read a moment later, when all its messages have come.
        for old_ns in sorted(each for each in self._rows if each < stamp_ns - ROW_EVERY_NS // 5):
            row = self._rows.pop(old_ns)
            slot = (old_ns - self._start_ns) // ROW_EVERY_NS
            if slot > self._slot and "com" in row and "status" in row:
                self._slot = slot
                self._show(_format((old_ns - self._start_ns) / NS_PER_S, row))


def _format(seconds: float, row: dict[str, Any]) -> str:
    def cell(name: str, width: int, text: Callable[[Any], str]) -> str:
        return f"{text(row[name]) if name in row else '-':>{width}}"

    def on_ground(message: Any) -> str:
        return f"{message.point.x:6.2f} {message.point.y:6.2f}"

    def spin(message: Any) -> str:
        angular = message.twist.angular
        return f"{math.hypot(angular.x, angular.y, angular.z):.2f}"

    feet = [
        pair.key.removeprefix("contact/")
        for pair in row["status"].status[0].values
        if pair.key.startswith("contact/") and pair.value == "true"
    ]
    cells = (
        cell("com", 20, lambda m: f"{on_ground(m)} {m.point.z:6.2f}"),
        cell("xcom", 14, on_ground),
        cell("zmp", 14, on_ground),
        cell("wrench", 7, lambda m: f"{m.wrench.force.z:.0f}"),
        cell("momentum", 11, spin),
        cell("margins", 10, lambda m: f"{m.vector.x:.3f}"),
    )
    return f"{seconds:6.1f} {' '.join(cells)}  {', '.join(feet) or '(flight)'}"
