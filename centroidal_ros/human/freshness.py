"""Frames that say nothing new: blank ones, and old ones that are sent again with a new stamp."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.human.inputs.layouts import ESSENTIAL

_MOVING = 0.2  # [m/s]
_HARDEST_STOP = 6.0  # [m/s²] of a body that comes to rest in every joint at once
_RIGID = 1e-4  # [m]; a figure whose points all move alike is scripted, and may stop dead


class Freshness:
    """Such frames are left out like lost ones. Taken as measured, they would read as a jolt."""

    def __init__(self, scale: float, health: Health) -> None:
        self._scale = scale
        self._health = health
        self._bytes = b""
        # The last two frames that differed, with their stamps.
        self._before = self._last = 0, np.full((len(ESSENTIAL), 3), np.nan)

    def admits(self, stamp_ns: int, picked: Array) -> bool:
        """Whether to use the points (P, 3), which are in the tracker's frame and unit."""
        if math.isnan(picked.item(0)) and np.isnan(picked).all():
            self._health.drop("keypoint missing", "No output while the tracker sees no keypoint.")
            return False
        if (content := picked.tobytes()) != self._bytes:
            self._bytes, self._before = content, self._last
            self._last = stamp_ns, picked[: len(ESSENTIAL)]
        elif 0 < stamp_ns - self._last[0] <= RESTART_NS and self._was_moving():
            self._health.drop(
                "repeated skeleton",
                "Skipped a copy of the last skeleton with a new stamp. "
                "Send each skeleton once, stamped with its time of capture.",
            )
            return False
        return True

    def _was_moving(self) -> bool:
        step = (self._last[0] - self._before[0]) / NS_PER_S
        moves = self._scale * (self._last[1] - self._before[1])
        moves = moves[np.isfinite(moves[:, 0])]
        if step <= 0.0 or not len(moves) or np.ptp(moves, axis=0).max() < _RIGID:
            return False
        speed = float(np.median(np.linalg.norm(moves, axis=1))) / step
        return speed > max(_MOVING, _HARDEST_STOP * step)
