"""Unitree's LowState: what we need of its bytes, and a stamp for its `tick`.

It has no field of varying length, so no definition is needed, which a Humble bag would lack.
"""

import struct
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.errors import InputError
from centroidal_ros.messages.wire import LITTLE_ENDIAN

GO, HG = "unitree_go/msg/LowState", "unitree_hg/msg/LowState"
TYPES = (GO, HG)
EITHER = f"{GO} or {HG}"

_GO_BYTES, _HG_BYTES = 1180, 2092
_PADDING = 8  # bytes that a writer may append
# The IMU's quaternion and two vectors, and each motor's q, dq and tau_est, amid what we skip.
_GO = struct.Struct("<28x10f16x" + "2f4xf32x" * 20 + "40x4h8xI")
_HG = struct.Struct("<12xB3xI10f16x" + "2f4xf40x" * 35)

_MILLISECOND, _MICROSECOND = 1_000_000, 1000  # [ns]
_FEWEST_MICROSECONDS = 200  # between two messages; fewer ticks than this are milliseconds
_STUCK = NS_PER_S // 2  # [ns]; a tick that is repeated for longer does not run
_SILENCE = 5 * NS_PER_S  # [ns] after which the robot may have restarted
_DRIFT = 2e-4  # the most by which two quartz clocks differ in pace
_DRIFT_MATTERS = 60 * NS_PER_S  # [ns] after which the stamps are steered towards the arrivals


class LowState(NamedTuple):
    tick: int
    quat_xyzw: Array  # (4,)
    angular_velocity: Array  # (3,) [rad/s], IMU axes
    linear_acceleration: Array  # (3,) [m/s²], IMU axes
    motors: Array  # (M, 3): angle [rad], velocity [rad/s] and estimated torque [N m]
    foot_force: tuple[int, ...]  # uncalibrated counts; none from unitree_hg


def read_low_state(data: bytes) -> LowState:
    """From a serialised message of either type."""
    usual = data.startswith(LITTLE_ENDIAN)
    if usual and 0 <= len(data) - _GO_BYTES <= _PADDING:
        fields = _GO.unpack_from(data)
        numbers, feet, tick = fields[:-5], fields[-5:-1], fields[-1]
    elif usual and 0 <= len(data) - _HG_BYTES <= _PADDING:
        fields = _HG.unpack_from(data)
        numbers, feet, tick = fields[2:], (), fields[1]
        if fields[0]:
            raise InputError(
                f"Its mode_pr is {fields[0]}, so it holds the angles of the ankles' and waist's "
                "parallel motors, and not of their joints. Run the robot with mode_pr 0."
            )
    else:
        raise InputError(
            f"Its {len(data)} bytes are no LowState as we know it: that is little-endian CDR of "
            f"{_GO_BYTES} bytes (unitree_go) or {_HG_BYTES} (unitree_hg)."
        )
    values = np.fromiter(numbers, float, len(numbers))
    quat_xyzw, motors = values.take((1, 2, 3, 0)), values[10:].reshape(-1, 3)
    return LowState(tick, quat_xyzw, values[4:7], values[7:10], motors, feet)


class TickClock:
    """Stamps that start at the first arrival and follow `tick`, so without the network's jitter."""

    def __init__(self) -> None:
        self.stuck = False  # the tick does not run, so the stamps are the arrivals
        self._tick: int | None = None
        self._counts_milliseconds = False
        self._stamp_ns = self._arrival_ns = self._start_ns = 0

    def stamp_ns(self, tick: int, arrival_ns: int) -> int | None:
        """None for a message that repeats the last one's tick."""
        waited_ns = arrival_ns - self._arrival_ns
        if tick == self._tick and tick and not self.stuck and abs(waited_ns) < _STUCK:
            return None
        self.stuck = tick == self._tick
        if self._tick is None or self.stuck or abs(waited_ns) > _SILENCE:
            self._stamp_ns = self._start_ns = arrival_ns
        else:
            ticks = (tick - self._tick + 2**31) % 2**32 - 2**31  # it wraps around
            step_ns = ticks * self._unit_ns(ticks, waited_ns)
            self._stamp_ns += step_ns
            if self._stamp_ns - self._start_ns > _DRIFT_MATTERS:
                most = round(_DRIFT * abs(step_ns))
                self._stamp_ns += max(-most, min(arrival_ns - self._stamp_ns, most))
        self._tick, self._arrival_ns = tick, arrival_ns
        return self._stamp_ns

    def _unit_ns(self, ticks: int, waited_ns: int) -> int:
        """Unitree's simulator counts milliseconds, and its SDK speaks of microseconds."""
        self._counts_milliseconds |= 0 < ticks < _FEWEST_MICROSECONDS
        nearer_milliseconds = waited_ns**2 > ticks**2 * _MILLISECOND * _MICROSECOND
        return _MILLISECOND if self._counts_milliseconds or nearer_milliseconds else _MICROSECOND
