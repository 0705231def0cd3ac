"""The figures that sport and clinics publish: a jump's height and power, and sway in standing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.gait.footfalls import STEPPING, Bout
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.core.arrays import Array, Mask

MIN_FLIGHT = 0.1  # [s]
MIN_TAKE_OFF = 0.5  # [m/s] upwards; a slower body steps off something
MIN_STAND = 3.0  # [s]
_UNLOADED = 0.2  # share of body weight, under which the smoothed force is that of a flight
_CARRIED = 0.4  # the same on average, over which the body hangs or is lifted
_MAX_BOB, _MAX_CLIMB = 0.03, 0.05  # [m], [m/s] of the CoM's height in quiet standing
_CHI2_95 = 5.991  # of two degrees of freedom


class ComTrack(NamedTuple):
    """N instants, in world axes."""

    times: Array  # (N,) [s]
    position: Array  # (N, 3) [m]
    velocity: Array  # (N, 3) [m/s]
    vertical_force: Array  # (N,) [N]
    breaks: Mask  # (N,): the instant follows a gap


@dataclass
class Jump:
    time: float  # [s] of take-off
    end: float  # [s] of landing, or of the last instant seen
    height: float  # [m] by which the CoM rises after take-off: v² / 2g
    take_off_velocity: float  # [m/s] upwards
    impulse: float  # [N s], net of weight, from the lowest point to take-off: m v
    peak_force: float  # [N], vertical, over the same push
    peak_power: float  # [W]: the greatest vertical force times vertical velocity

    def describe(self) -> str:
        return (
            f"Take-off at {self.time:.2f} s: jump height {100 * self.height:.1f} cm, "
            f"net impulse {self.impulse:.0f} N s, peak power {self.peak_power:.0f} W."
        )


@dataclass
class Sway:
    start: float  # [s]
    end: float  # [s]
    path: float  # [m] that the CoM travels horizontally
    mean_speed: float  # [m/s]
    rms: float  # [m] from its mean position
    area: float  # [m²] of the ellipse that holds 95% of its positions (Prieto et al. 1996)

    def describe(self) -> str:
        return (
            f"Sway of the CoM from {self.start:.2f} to {self.end:.2f} s: path "
            f"{1000 * self.path:.0f} mm, 95% area {1e6 * self.area:.0f} mm^2."
        )


def find_jumps(
    com: ComTrack, in_air: Mask, bouts: Sequence[Bout], mass: float, gravity: float
) -> list[Jump]:
    """The flights that are no part of a gait."""
    times, climb, force = com.times, com.velocity[:, 2], com.vertical_force
    gaits = [(bout.start, bout.end) for bout in bouts if bout.gait in STEPPING]
    pushes = np.flatnonzero(
        ~(climb > 0) | com.breaks | in_air
    )  # the instants before each may start
    jumps = []
    for start, stop in runs(in_air & ~com.breaks).tolist():
        push = slice(pushes[max(pushes.searchsorted(start) - 1, 0)] + 1, start)
        loaded = push.start + np.flatnonzero(force[push] > _UNLOADED * mass * gravity)
        if not len(loaded) or stop - start < 3:
            continue
        # A foot has to rise a little before it is seen to be off the ground. The force is earlier.
        edge = [loaded[-1] + 1, loaded[-1]]
        take_off = float(np.interp(_UNLOADED * mass * gravity, force[edge], times[edge]))
        end = float(times[stop - 1])
        if end - take_off < MIN_FLIGHT or any(a <= take_off <= b for a, b in gaits):
            continue
        # Smoothing rounds off the velocity at take-off, but not the parabola that follows.
        middle = slice(start + (stop - start) // 6, stop - (stop - start) // 6)
        since = times[middle] - take_off
        velocity = float(np.polyfit(since, com.position[middle, 2] + gravity / 2 * since**2, 1)[0])
        if velocity > MIN_TAKE_OFF and abs(force[middle].mean()) < _CARRIED * mass * gravity:
            peaks = float(np.nanmax(force[push])), float(np.nanmax(force[push] * climb[push]))
            height = velocity**2 / (2 * gravity)
            jumps.append(Jump(take_off, end, height, velocity, mass * velocity, *peaks))
    return jumps


def find_sways(com: ComTrack, bouts: Sequence[Bout]) -> list[Sway]:
    """One for each stretch of standing in which the body neither squats nor rises."""
    quiet = np.zeros(len(com.times), dtype=bool)
    for bout in bouts:
        quiet[slice(*com.times.searchsorted((bout.start, bout.end)))] = bout.gait == "stand"
    sways = []
    quiet &= ~com.breaks & (np.abs(com.velocity[:, 2]) < _MAX_CLIMB)
    for start, stop in runs(quiet).tolist():
        first, last = com.times[[start, stop - 1]].tolist()
        position = com.position[start:stop].astype(float)
        if last - first >= MIN_STAND and np.ptp(position[:, 2]) < _MAX_BOB:
            spread = np.cov(position[:, :2].T)
            # From the smoothed velocity: differences of positions would add up the noise.
            speed = float(np.linalg.norm(com.velocity[start:stop, :2], axis=1).mean())
            area = float(np.pi * _CHI2_95 * np.sqrt(max(np.linalg.det(spread), 0.0)))
            rms = float(np.sqrt(spread.trace()))
            sways.append(Sway(first, last, speed * (last - first), speed, rms, area))
    return sways
