"""Notices when the legs cannot tell how the body moves, so that the wrench is withheld."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Mask, Stamps
from centroidal_ros.core.health import Health

REASON = "the feet slip, fly or land, so the legs cannot tell the body's motion"
RECOVERY_NS = NS_PER_S // 10  # for the wrench filter to forget a wrong velocity

_CLEARANCE = 0.001  # [m] by which a thrown CoM outruns the legs before it counts as a flight
_SCUFF, _SCUFF_TIME = 0.25, 0.01  # [m/s] between feet on the floor, averaged over this [s]


class Doubt:
    """Watches for a flight that no sensor shows, a landing, and feet that slide or strike hard."""

    def __init__(self, gravity: float) -> None:
        self.last_ns: int | None = None  # the last instant that was in doubt
        self._gravity = gravity
        self._stamp_ns: int | None = None
        self._climb = self._clearance = self._scuff = 0.0
        self._unloaded = False

    def update(self, stamp_ns: int, climb: float, scuff: float, unloaded: bool | None) -> None:
        """Take one instant.

        `climb` [m/s] is the CoM's by the legs, and `scuff` [m/s] the spread of the low feet's
        velocities. `unloaded` is what the foot sensors say; None without them.
        """
        step = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / NS_PER_S
        landed = self._unloaded and not unloaded
        self._stamp_ns, self._unloaded = stamp_ns, bool(unloaded)
        self._scuff += (scuff - self._scuff) * min(step / _SCUFF_TIME, 1.0)
        flying = unloaded is None and self._is_thrown(climb, step)
        if flying or landed or (not unloaded and self._scuff > _SCUFF):
            self.last_ns = stamp_ns

    def reason(self, stamp_ns: int, health: Health) -> str:
        """Why the wrench is withheld, if it is. The warning outlasts that, to be seen."""
        if self.last_ns is not None and stamp_ns <= self.last_ns + RECOVERY_NS:
            health.warn("leg odometry", f"With base imu, the wrench is withheld while {REASON}.")
            return REASON
        if self.last_ns is None or stamp_ns > self.last_ns + 2 * NS_PER_S:
            health.clear("leg odometry")
        return ""

    def _is_thrown(self, climb: float, step: float) -> bool:
        """The floor cannot pull: legs that draw the CoM down faster than it falls have left it."""
        self._climb -= self._gravity * step
        self._clearance += (self._climb - climb) * step
        if self._clearance <= 0.0:
            self._climb, self._clearance = climb, 0.0
        return self._clearance > _CLEARANCE


def near_doubt(stamps_ns: Stamps, doubted: Mask) -> Mask:
    """(N,): the rows whose wrench a smoother takes in part from rows in doubt (N,)."""
    doubts_ns = stamps_ns[doubted]
    first = np.searchsorted(doubts_ns, stamps_ns)
    return np.asarray(first < np.searchsorted(doubts_ns, stamps_ns + RECOVERY_NS, "right"))
