"""The gravity that a clip's flights obey, and the angular momentum that they fail to keep."""

from dataclasses import dataclass, replace

import numpy as np

from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips.contacts import FALLING, ROUGH, Contacts, lift, scheduled
from centroidal_ros.clips.trajectory import Trajectory
from centroidal_ros.core.arrays import Array, Mask

MIN_FRAMES = 4
MIN_DURATION = 0.1  # [s] that the flight would last under true gravity
MAX_UNCERTAINTY = 0.1  # of the fitted acceleration, as a share of it
CLEAN_UNCERTAINTY = 0.02
CLEAR_LIFT = 0.1  # share of the size by which the feet rise; less could be drift under a kick
MODEL_ERROR = 0.02  # of the acceleration: wrong masses bias it, but leave no residual
SPEED_UPS = (2.0, 4.0, 8.0)


@dataclass(frozen=True)
class Flight:
    """A stretch without contact in which the CoM follows a parabola."""

    start: int  # frame
    frames: int
    vertical_acceleration: float  # [m/s²], negative
    uncertainty: float  # [m/s²], its standard error
    momentum_drift: float  # [kg m²/s]: the largest change of H_G, which has to be zero


def find_flights(trajectory: Trajectory, in_air: Mask) -> list[Flight]:
    """Fit the middle two thirds of each stretch of `in_air` (N,), and keep the ballistic ones."""
    flights = []
    for start, stop in runs(in_air).tolist():
        frames = stop - start
        if frames < MIN_FRAMES:
            continue
        middle = slice(start + frames // 6, stop - frames // 6)
        acceleration, uncertainty = _fit_parabola(trajectory.com[middle, 2], trajectory.fps)
        least = (
            max(FALLING, (MIN_DURATION * trajectory.fps / frames) ** 2) * trajectory.robot.gravity
        )
        if -acceleration > max(least, uncertainty / MAX_UNCERTAINTY):
            momentum, _ = trajectory[max(middle.start - 1, 0) : middle.stop + 1].momentum
            drift = float(np.linalg.norm(momentum - momentum[0], axis=1).max())
            flights.append(Flight(start, frames, acceleration, uncertainty, drift))
    return flights


def find_slow_motion(
    trajectory: Trajectory, stated: Mask | None
) -> tuple[Contacts, list[Flight]] | None:
    """Contacts and flights of a clip so slow that its jumps would pass for hovering.

    A wrong rate does that. Unlike hovering, such a jump is a clean parabola that the legs launch.
    """
    for speed_up in SPEED_UPS:
        faster = replace(trajectory, fps=trajectory.fps * speed_up)
        contacts = scheduled(faster, ROUGH, stated)
        flights = [
            replace(
                flight,
                vertical_acceleration=flight.vertical_acceleration / speed_up**2,
                uncertainty=flight.uncertainty / speed_up**2,
                momentum_drift=flight.momentum_drift / speed_up,
            )
            for flight in find_flights(faster, contacts.in_air)
            if _is_clean_jump(flight, faster, CLEAR_LIFT if stated is None else 0.0)
        ]
        if flights:
            return contacts, flights
    return None


def gravity_ratio(flights: list[Flight], gravity: float) -> float | None:
    """The flights' gravity over the true one; None without a flight."""
    if not flights:
        return None
    # Under equal noise, the variance of a parabola's curvature falls with the fifth power.
    weights = [float(flight.frames) ** 5 for flight in flights]
    return float(-np.average([f.vertical_acceleration for f in flights], weights=weights) / gravity)


def flights_agree(flights: list[Flight]) -> bool:
    """Whether one acceleration fits them all, within each one's uncertainty."""
    mean = gravity_ratio(flights, 1.0) or 0.0
    return all(
        abs(flight.vertical_acceleration + mean) <= 3 * flight.uncertainty + MODEL_ERROR * mean
        for flight in flights
    )


def _is_clean_jump(flight: Flight, trajectory: Trajectory, least_lift: float) -> bool:
    fall, start, stop = -flight.vertical_acceleration, flight.start, flight.start + flight.frames
    half = flight.frames // 2
    if flight.frames < 2 * MIN_FRAMES or start <= half or stop + half >= len(trajectory.com):
        return False
    if lift(trajectory.lowest[start - 1 : stop + 1]).max() < least_lift * trajectory.robot.size:
        return False
    legs = trajectory.com[:, 2] - trajectory.lowest
    push, cushion = legs[start - 1] - legs[start - 1 - half], legs[stop] - legs[stop + half]
    rise = fall * (flight.frames / trajectory.fps) ** 2 / 8
    return flight.uncertainty < CLEAN_UNCERTAINTY * fall and max(push, cushion) > rise / 4


def _fit_parabola(heights: Array, fps: float) -> tuple[float, float]:
    """The acceleration [m/s²] and its standard error."""
    times = (np.arange(len(heights)) - (len(heights) - 1) / 2) / fps
    design = np.column_stack((times**2 / 2, times, np.ones_like(times)))
    solver = np.linalg.pinv(design)
    fit = solver @ heights
    noise = np.sqrt(((heights - design @ fit) ** 2).sum() / (len(heights) - 3))
    return float(fit[0]), float(noise * np.linalg.norm(solver[0]))
