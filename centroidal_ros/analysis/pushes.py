"""When a body was pushed and how hard, from the force that its contacts do not explain."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.analysis.clock import MIN_GAP
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.core.arrays import Array, Mask

MIN_FORCE = 0.03  # share of body weight that a push reaches
MIN_VELOCITY_CHANGE = 0.05  # [m/s]: its least impulse, over the mass
_EDGE = 0.05  # share of its peak at which a push begins and ends
_NOISE_EDGE, _NOISE_PEAK = 2.0, 5.0  # the same two levels, in medians of the force's size
_RINGING = 0.05  # [s] on either side, in which a filter's overshoot gives back what an impact added


@dataclass
class Push:
    time: float  # [s] at which it begins
    end: float  # [s]
    impulse: float  # [N s]
    direction: list[float]  # of the impulse: a unit vector in world axes
    peak_force: float  # [N]
    peak_time: float  # [s]

    def describe(self) -> str:
        """A sentence."""
        axes = sorted(zip(self.direction, "xyz", strict=True), key=lambda part: -abs(part[0]))
        way = " and ".join(
            f"{'+' if part > 0 else '-'}{axis}" for part, axis in axes if abs(part) > 0.4
        )
        return (
            f"Push at {self.time:.2f} s: {self.impulse:.1f} N s along {way}, "
            f"up to {self.peak_force:.0f} N, for {self.end - self.time:.2f} s."
        )


def find_pushes(
    times: Array, force: Array, stepping: Mask, mass: float, gravity: float
) -> list[Push]:
    """From the external `force` (N, 3) [N] at `times` (N,) [s], where it is known.

    Its median is taken for an offset of the sensors or of the model's mass, and is no push.
    Offset and noise are found apart for the instants that are `stepping` (N,), which are rougher.
    """
    size, noise = np.zeros((2, len(times)), force.dtype)
    force = force.copy()
    for alike in (stepping, ~stepping):
        if alike.any():
            force[alike] -= np.median(force[alike], axis=0)
            size[alike] = np.linalg.norm(force[alike], axis=1)
            noise[alike] = np.median(size[alike])
    least, pushes = MIN_FORCE * mass * gravity, []
    for start, stop in runs(size > np.maximum(_EDGE * least, _NOISE_EDGE * noise)).tolist():
        peak = start + int(size[start:stop].argmax())
        if size[peak] < max(least, _NOISE_PEAK * noise[start:stop].max()):
            continue
        first, last = start + np.flatnonzero(size[start:stop] >= _EDGE * size[peak])[[0, -1]]
        rows = slice(*np.searchsorted(times, (times[first] - _RINGING, times[last] + _RINGING)))
        waits = np.diff(times[rows])
        impulse = (waits * (waits <= MIN_GAP)) @ (force[rows][1:] + force[rows][:-1]) / 2
        if (total := float(np.linalg.norm(impulse))) >= MIN_VELOCITY_CHANGE * mass:
            span = float(times[first]), float(times[last])
            direction = (impulse / total).tolist()
            pushes.append(Push(*span, total, direction, float(size[peak]), float(times[peak])))
    return pushes
