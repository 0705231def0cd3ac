"""The gravity that a clip's flights obey, and the angular momentum that they fail to keep."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.analysis.audit.contacts import FALLING
from centroidal_ros.analysis.audit.geometry import Geometry
from centroidal_ros.analysis.gait import runs
from centroidal_ros.core.arrays import Array, Mask

MIN_FRAMES = 4
MIN_DURATION = 0.1  # [s]
MAX_UNCERTAINTY = 0.1  # of the fitted acceleration, as a share of it


@dataclass(frozen=True)
class Flight:
    """A stretch without contact in which the CoM follows a parabola."""

    start: int  # frame
    frames: int
    vertical_acceleration: float  # [m/s²], negative
    uncertainty: float  # [m/s²], its standard error
    momentum_drift: float | None  # [kg m²/s]: the largest change of H_G, which has to be zero


def find_flights(geometry: Geometry, in_air: Mask, angular_momentum: Array) -> list[Flight]:
    """Fit the middle two thirds of each stretch of `in_air` (N,), and keep the ballistic ones."""
    flights = []
    for start, stop in runs(in_air).tolist():
        frames = stop - start
        if frames < max(MIN_FRAMES, geometry.frames_in(MIN_DURATION)):
            continue
        middle = slice(start + frames // 6, stop - frames // 6)
        acceleration, uncertainty = _fit_parabola(geometry.com[middle, 2], geometry.fps)
        if -acceleration > max(FALLING * geometry.gravity, uncertainty / MAX_UNCERTAINTY):
            momentum = angular_momentum[middle]
            drift = float(np.linalg.norm(momentum - momentum[0], axis=1).max())
            known = drift if np.isfinite(drift) else None
            flights.append(Flight(start, frames, acceleration, uncertainty, known))
    return flights


def gravity_ratio(flights: list[Flight], gravity: float) -> float | None:
    """The flights' gravity over the true one; None without a flight."""
    if not flights:
        return None
    # Under equal noise, the variance of a parabola's curvature falls with the fifth power.
    weights = [float(flight.frames) ** 5 for flight in flights]
    return float(-np.average([f.vertical_acceleration for f in flights], weights=weights) / gravity)


def _fit_parabola(heights: Array, fps: float) -> tuple[float, float]:
    """The acceleration [m/s²] and its standard error."""
    times = (np.arange(len(heights)) - (len(heights) - 1) / 2) / fps
    design = np.column_stack((times**2 / 2, times, np.ones_like(times)))
    solver = np.linalg.pinv(design)
    fit = solver @ heights
    noise = np.sqrt(((heights - design @ fit) ** 2).sum() / (len(heights) - 3))
    return float(fit[0]), float(noise * np.linalg.norm(solver[0]))
