"""Constants that are fitted afresh without each subject in turn, to be scored on that subject."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array

_ROUNDS = 3
_PROBE = 0.2  # of a constant's size, for the Jacobian
_RIDGE = 0.1  # a constant's size counts as this share of one run's usual error


def held_out(
    runs: Sequence[Any], misses: Callable[[Any, Any], Array], start: Any, sizes: Sequence[float]
) -> dict[str, Any]:
    """For each of the runs' `subject`s, the constants that the other subjects give.

    This is least squares on `misses(run, constants)`, by Gauss-Newton steps that all use the
    Jacobian at `start`, a named tuple of round guesses. Starting from the shipped values would let
    the subject who is left out back in.
    """

    def constants(steps: Array) -> Any:
        return type(start)(*np.add(start, steps * sizes).tolist())

    def errors(run: Any, steps: Array) -> Array:
        return np.nan_to_num(misses(run, constants(steps))).ravel()

    units, slopes = np.eye(len(start)), {}
    first = {run: errors(run, 0.0 * units[0]) for run in runs}
    for run in runs:
        slopes[run] = np.array([errors(run, _PROBE * unit) - first[run] for unit in units]) / _PROBE
    found = {}
    for subject in sorted({run.subject for run in runs}):
        others = [run for run in runs if run.subject != subject]
        curvature = sum(slopes[run] @ slopes[run].T for run in others) + _RIDGE**2 * units
        steps = 0.0 * units[0]
        for later in range(_ROUNDS):
            slope = sum(slopes[r] @ (errors(r, steps) if later else first[r]) for r in others)
            # Within half their size at a time, since the errors are not linear in the constants.
            steps -= np.linalg.solve(curvature, slope + _RIDGE**2 * steps).clip(-0.5, 0.5)
        found[subject] = constants(steps)
    return found
