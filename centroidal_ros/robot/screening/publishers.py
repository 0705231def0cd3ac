"""Outliers that recur in a set of joints show a second publisher."""

import math

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.robot.screening.outliers import Course

_CONFLICT, _CONFLICT_TIME = 2.5, 1.0  # gross jumps and returns, fading over this time [s]


class SecondPublisher:
    """Counts the jumps of the positions."""

    def __init__(self, health: Health) -> None:
        self.jumps = 0.0  # lately
        self._health, self._stamp_ns = health, 0

    def sent(self, stamp_ns: int, positions: Course) -> bool:
        """Whether the newest positions are its own, in which case they are counted as skipped."""
        _, limit, near, far = positions.found
        returns = near > 2.0 * (limit + far + positions.signal.gross)
        conflict = (returns or self.jumps) and self.count(stamp_ns, returns)
        # Neither jumping back nor standing dead still between outliers is the robot's doing.
        if conflict and (returns or not near):
            self._health.drop("two publishers", self._health.warnings["two publishers"])
            return True
        return False

    def count(self, stamp_ns: int, jumped: bool) -> bool:
        """Take an instant, and say whether there is a conflict."""
        fade = math.exp(-abs(stamp_ns - self._stamp_ns) / NS_PER_S / _CONFLICT_TIME)
        jumps = min(self.jumps * fade + jumped, 2.0 * _CONFLICT)
        if jumps > _CONFLICT:
            self._health.warn(
                "two publishers",
                "Joint positions jump back and forth, as when two publishers send the same "
                "joints. Stop one, such as a leftover joint_state_publisher.",
            )
        elif self.jumps > _CONFLICT:
            self._health.clear("two publishers")
        self.jumps, self._stamp_ns = jumps if jumps > 0.1 else 0.0, stamp_ns
        return jumps > _CONFLICT
