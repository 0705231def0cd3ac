"""Prints the node's topics as a table, as the demos do."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.messages.fields import stamp_ns_of, xyz
from centroidal_ros.messages.status import DIAGNOSTICS
from centroidal_ros.ros.conversion import message_class

_ROW_EVERY_NS = NS_PER_S // 2
_DELAY_NS = NS_PER_S // 10  # by when all the messages of an instant have come
# By topic: its type in geometry_msgs, and its column's heading, width and text.
_COLUMNS: dict[str, tuple[str, str, int, Callable[[Any], str]]] = {
    "com": ("Point", "CoM [m]", 20, lambda m: "{:6.2f} {:6.2f} {:6.2f}".format(*xyz(m.point))),
    "xcom": ("Point", "XCoM [m]", 14, lambda m: f"{m.point.x:6.2f} {m.point.y:6.2f}"),
    "zmp": ("Point", "ZMP [m]", 14, lambda m: f"{m.point.x:6.2f} {m.point.y:6.2f}"),
    "wrench": ("Wrench", "Fz [N]", 7, lambda m: f"{m.wrench.force.z:.0f}"),
    "momentum": ("Twist", "|H_G| [Nms]", 11, lambda m: f"{math.hypot(*xyz(m.twist.angular)):.2f}"),
    "margins": ("Vector3", "margin [m]", 10, lambda m: f"{m.vector.x:.3f}"),
}


class Monitor(Node):
    """Matches messages by stamp, and shows one instant every half second."""

    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__("centroidal_monitor")
        self.instants, self._show = 0, show
        self._start_ns, self._slot = 0, -1
        self._rows: dict[int, dict[str, Any]] = defaultdict(dict)
        types = {name: f"geometry_msgs/{column[0]}Stamped" for name, column in _COLUMNS.items()}
        for name, kind in (types | {"status": DIAGNOSTICS}).items():
            keep = functools.partial(self._keep, name)
            self.create_subscription(message_class(kind), f"centroidal/{name}", keep, 100)

    def connected(self) -> bool:
        return all(self.count_publishers(each.topic_name) for each in self.subscriptions)

    def _keep(self, name: str, message: Any) -> None:
        stamp_ns = stamp_ns_of(message.header)
        self._rows[stamp_ns][name] = message
        if name != "com":
            return
        if not self.instants:
            self._start_ns = stamp_ns
            headings = (heading.rjust(width) for _, heading, width, _ in _COLUMNS.values())
            self._show(f" t [s] {' '.join(headings)}  on the ground")
        self.instants += 1
        for old_ns in sorted(each for each in self._rows if each < stamp_ns - _DELAY_NS):
            row, slot = self._rows.pop(old_ns), (old_ns - self._start_ns) // _ROW_EVERY_NS
            if slot > self._slot and "com" in row and "status" in row:
                self._slot = slot
                self._show(f"{(old_ns - self._start_ns) / NS_PER_S:6.1f} {_format(row)}")


def _format(row: dict[str, Any]) -> str:
    cells = (
        (text(row[name]) if name in row else "-").rjust(width)
        for name, (_, _, width, text) in _COLUMNS.items()
    )
    true = (pair.key for pair in row["status"].status[0].values if pair.value == "true")
    feet = (key.removeprefix("contact/") for key in true if key.startswith("contact/"))
    return f"{' '.join(cells)}  {', '.join(feet) or '(flight)'}"
