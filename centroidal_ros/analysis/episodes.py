"""Pushes, jumps, and sway in standing: what a summary lists besides the gait."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.gait.footfalls import STEPPING, Bout
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.analysis.history import MIN_GAP, Instants
from centroidal_ros.core.arrays import Array, Mask

_MIN_FORCE = 0.03  # share of body weight that a push reaches
_MIN_VELOCITY_CHANGE = 0.05  # [m/s]: its least impulse, over the mass
_EDGE = 0.05  # share of its peak at which a push begins and ends
# Its edges and its peak have to exceed these multiples of the median force.
_NOISE_EDGE, _NOISE_PEAK = 2.0, 5.0
_ALONG = 0.4  # of its direction on an axis, for that to be named; the main one has 0.58 or more
_RINGING = 0.05  # [s] summed on either side, where a filter's overshoot cancels part of an impact
_STEADY = 2.0  # [s] of stepping, which is more than a recovery from a push
_SETTLING = 0.3  # [s] after the last step, in which the force is still rough
_MIN_FLIGHT = 0.1  # [s]; a briefer one may be chatter of the contacts
_MIN_TAKE_OFF = 0.5  # [m/s] upwards; a slower body steps off something
_UNLOADED = 0.2  # share of body weight, under which the smoothed force is that of a flight
_CARRIED = 0.4  # share of body weight in mid-flight, over which the body hangs or is lifted
_MIN_STAND = 3.0  # [s], to hold a cycle of sway
_MAX_BOB, _MAX_CLIMB = 0.03, 0.05  # [m], [m/s] of the CoM's height in quiet standing
_CHI2_95 = 5.991  # of two degrees of freedom


class Push(NamedTuple):
    time: float  # [s] at which it begins
    end: float  # [s]
    impulse: float  # [N s]
    direction: list[float]  # of the impulse: a unit vector in world axes
    peak_force: float  # [N]
    peak_time: float  # [s]

    def describe(self) -> str:
        axes = sorted(zip(self.direction, "xyz", strict=True), key=lambda part: -abs(part[0]))
        way = " and ".join(("+" if x > 0 else "-") + axis for x, axis in axes if abs(x) > _ALONG)
        return (
            f"Push at {self.time:.2f} s: {self.impulse:.1f} N s along {way}, "
            f"up to {self.peak_force:.0f} N, for {self.end - self.time:.2f} s."
        )


def steady_stepping(times: Array, bouts: Sequence[Bout]) -> Mask:
    """(N,): which of the `times` [s] lie in a long run of steps."""
    stepping = np.zeros(len(times), dtype=bool)
    for has_steps, group in itertools.groupby(bouts, lambda bout: bout.steps > 0):
        run = list(group)
        if has_steps and run[-1].end - run[0].start >= _STEADY:
            stepping[slice(*times.searchsorted((run[0].start, run[-1].end + _SETTLING)))] = True
    return stepping


def find_pushes(
    times: Array, force: Array, stepping: Mask, mass: float, gravity: float
) -> list[Push]:
    """From the external `force` (N, 3) [N] at `times` (N,) [s], which is NaN where unknown.

    Its median is taken for an offset of the sensors or of the model's mass, and is no push.
    Offset and noise are found apart for the instants that are `stepping` (N,), which are rougher.
    """
    known = np.isfinite(force).all(axis=1)
    times, force, stepping = times[known], force[known], stepping[known]
    size, noise = np.zeros((2, len(times)), force.dtype)
    for alike in (stepping, ~stepping):
        if alike.any():
            force[alike] -= np.median(force[alike], axis=0)
            size[alike] = np.linalg.norm(force[alike], axis=1)
            noise[alike] = np.median(size[alike])
    least, pushes = _MIN_FORCE * mass * gravity, []
    for start, stop in runs(size > np.maximum(_EDGE * least, _NOISE_EDGE * noise)).tolist():
        peak = start + int(size[start:stop].argmax())
        if size[peak] < max(least, _NOISE_PEAK * noise[start:stop].max()):
            continue
        first, last = start + np.flatnonzero(size[start:stop] >= _EDGE * size[peak])[[0, -1]]
        rows = slice(*np.searchsorted(times, (times[first] - _RINGING, times[last] + _RINGING)))
        waits = np.diff(times[rows])
        impulse = (waits * (waits <= MIN_GAP)) @ (force[rows][1:] + force[rows][:-1]) / 2
        if (total := float(np.linalg.norm(impulse))) >= _MIN_VELOCITY_CHANGE * mass:
            span = float(times[first]), float(times[last])
            direction = (impulse / total).tolist()
            pushes.append(Push(*span, total, direction, float(size[peak]), float(times[peak])))
    return pushes


class Jump(NamedTuple):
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


class Sway(NamedTuple):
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
    instants: Instants, in_air: Mask, bouts: Sequence[Bout], mass: float, gravity: float
) -> list[Jump]:
    """The flights that are no part of a gait."""
    times, climb, force = instants.times, instants.velocity[:, 2], instants.vertical_force
    gaits = [(bout.start, bout.end) for bout in bouts if bout.gait in STEPPING]
    not_pushing = np.flatnonzero(~(climb > 0) | instants.breaks | in_air)
    jumps = []
    for start, stop in runs(in_air & ~instants.breaks).tolist():
        push = slice(not_pushing[max(not_pushing.searchsorted(start) - 1, 0)] + 1, start)
        loaded = push.start + np.flatnonzero(force[push] > _UNLOADED * mass * gravity)
        if not len(loaded) or stop - start < 3:
            continue
        # Take-off is timed by the force, since a foot is seen off the ground only later.
        edge = [loaded[-1] + 1, loaded[-1]]
        take_off = float(np.interp(_UNLOADED * mass * gravity, force[edge], times[edge]))
        end = float(times[stop - 1])
        if end - take_off < _MIN_FLIGHT or any(a <= take_off <= b for a, b in gaits):
            continue
        # Smoothing rounds off the velocity at take-off, but not the parabola that follows.
        middle = slice(start + (stop - start) // 6, stop - (stop - start) // 6)
        since = times[middle] - take_off
        velocity = float(np.polyfit(since, instants.com[middle, 2] + gravity / 2 * since**2, 1)[0])
        if velocity > _MIN_TAKE_OFF and abs(force[middle].mean()) < _CARRIED * mass * gravity:
            peaks = float(np.nanmax(force[push])), float(np.nanmax(force[push] * climb[push]))
            height = velocity**2 / (2 * gravity)
            jumps.append(Jump(take_off, end, height, velocity, mass * velocity, *peaks))
    return jumps


def find_sways(instants: Instants, bouts: Sequence[Bout]) -> list[Sway]:
    """One for each stretch of standing in which the body neither squats nor rises."""
    quiet = np.zeros(len(instants.times), dtype=bool)
    for bout in bouts:
        quiet[slice(*instants.times.searchsorted((bout.start, bout.end)))] = bout.gait == "stand"
    sways = []
    quiet &= ~instants.breaks & (np.abs(instants.velocity[:, 2]) < _MAX_CLIMB)
    for start, stop in runs(quiet).tolist():
        first, last = instants.times[[start, stop - 1]].tolist()
        position = instants.com[start:stop].astype(float)
        if last - first >= _MIN_STAND and np.ptp(position[:, 2]) < _MAX_BOB:
            spread = np.cov(position[:, :2].T)
            # From the smoothed velocity: differences of positions would add up the noise.
            speed = float(np.linalg.norm(instants.velocity[start:stop, :2], axis=1).mean())
            area = float(np.pi * _CHI2_95 * np.sqrt(max(np.linalg.det(spread), 0.0)))
            rms = float(np.sqrt(spread.trace()))
            sways.append(Sway(first, last, speed * (last - first), speed, rms, area))
    return sways
