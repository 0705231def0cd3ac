"""What a laboratory measured beside the motion. It is compared with the estimate, never used."""

from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps

LOADED = 20.0  # [N] of vertical force, below which a plate's centre of pressure is noise


class Event(NamedTuple):
    time: float  # [s] on the recording's clock
    side: str  # left or right
    kind: str  # contact or toe_off


class PlateReading(NamedTuple):
    """P plates at N instants, in the world. NaN where nothing was measured."""

    forces: Array  # (N, P, 3) [N] on the body
    points: Array  # (N, P, 3) [m]: each plate's centre of pressure, while it is loaded

    @property
    def force(self) -> Array:
        """(N, 3) [N]: the sum of the plates."""
        return np.asarray(self.forces.sum(axis=1))

    @property
    def cop(self) -> Array:
        """(N, 2) [m]: the loaded plates' centres of pressure, weighted by their vertical forces."""
        loads = np.where(np.isfinite(self.points[..., 2:]), self.forces[..., 2:], 0.0)
        total = loads.sum(axis=1)
        return np.nansum(loads * self.points[..., :2], axis=1) / np.where(total, total, np.nan)


class Plates:
    """Force plates over time."""

    def __init__(
        self, times: Array, forces: Array, points: Array, torques: Array, to_world: Array
    ) -> None:
        """From rising times (S,) [s], and each plate's wrench on the body, (S, P, 3) thrice.

        The torques are about the points, which are anywhere on the plates' surfaces. All are SI,
        in the frame whose pose (4, 4) is `to_world`.
        """
        turn = to_world[:3, :3].T
        self._times = times
        self._forces = forces @ turn
        points = np.broadcast_to(points, forces.shape) @ turn + to_world[:3, 3]
        # The first moment of the load stays continuous where the centre of pressure is undefined.
        loads = self._forces[..., 2:]
        moments = points * loads + np.cross((0.0, 0.0, 1.0), torques @ turn)
        self._moments = np.where(loads > LOADED, np.concatenate((moments, loads), axis=2), 0.0)

    def at(self, stamps_ns: Stamps) -> PlateReading:
        """Interpolated, and neither filtered nor zeroed."""
        times, last = stamps_ns / NS_PER_S, len(self._times) - 1
        places = np.interp(times, self._times, np.arange(last + 1))
        before = np.floor(places).astype(int)
        after, share = np.ceil(places).astype(int), (places - before)[:, None, None]
        slack = (self._times[-1] - self._times[0]) / max(last, 1) / 2
        share[(times < self._times[0] - slack) | (times > self._times[-1] + slack)] = np.nan
        forces, moments = (
            values[before] * (1 - share) + values[after] * share
            for values in (self._forces, self._moments)
        )
        loads = np.where(moments[..., 3:] > LOADED, moments[..., 3:], np.nan)
        return PlateReading(forces, moments[..., :3] / loads)
