"""The gait prior, fitted afresh without each subject in turn."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy_fit import held_out
from benchmarks.accuracy_tables import by_activity, print_table
from benchmarks.accuracy_trials import Trial, as_camera
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.trajectory import Trajectory
from centroidal_ros.human import pressure
from centroidal_ros.human.pressure import FITTED, GaitPrior

START = GaitPrior(0.03, 0.03, 0.03, 0.04, 0.0, 0.0, 0.03, 0.03, 0.01, 1.0, 1.0, 2.0, 0.5)
_SIZES = START._replace(ahead_at_rest=0.03, ahead_moving=0.03)
_SMALLEST_ERROR = 0.02  # [m] and body weights: standing must not rule the fit


class Run:
    """A trial's own keypoints or, given a seed, the same at 30 Hz with white noise."""

    def __init__(self, trial: Trial, seed: int | None, live: bool = True, **parameters: Any):
        self.trial, self.subject, self.noisy = trial, trial.subject, seed is not None
        track = trial.track if seed is None else as_camera(trial.track, seed)
        self._estimate = lambda **more: trial.estimate(track, live, **parameters, **more)

    @cached_property
    def plain(self) -> Trajectory:
        """From motion alone."""
        return self._estimate(gait_prior=False)

    def refined(self, prior: GaitPrior) -> Trajectory:
        with patch.object(pressure, "FITTED", prior):
            return self._estimate()


def held_out_priors(runs: Sequence[Run]) -> dict[str, GaitPrior]:
    """By least squares on the CoP, the horizontal force and the left foot's vertical force.

    Each error counts relative to that without the prior. A subject counts once for each activity.
    """
    counts = Counter((run.subject, run.trial.activity, run.noisy) for run in runs)
    usual = {}
    for run in runs:
        _, level, zmp = run.trial.errors(run.plain) / (100, 100, 1000)
        foot = np.nan_to_num(run.trial.foot_errors(run.plain)[0] / 100)
        usual[run] = np.maximum((zmp, zmp, level, level, foot), _SMALLEST_ERROR)

    def misses(run: Run, prior: GaitPrior) -> Array:
        series: Any = run.refined(prior)
        truth, force = run.trial.truth(series), series.force / series.weight
        cop = (series.cop_estimate - truth.cop) * truth.loaded[:, None]
        left = series.pressure.shares[:, 0] * force[:, 2] - truth.feet[:, 0, 2]
        rows = np.column_stack((cop, (force - truth.force)[:, :2], left))[truth.scored]
        count = len(rows) * counts[run.subject, run.trial.activity, run.noisy]
        return rows / usual[run] / count**0.5

    return held_out(runs, misses, START, _SIZES)


def print_comparison(runs: Sequence[Run], priors: dict[str, GaitPrior]) -> None:
    rows = []
    for name, chosen in ("Held out", priors), ("Shipped", dict.fromkeys(priors, FITTED)):
        errors = {run: run.trial.prior_errors(run.refined(chosen[run.subject])) for run in runs}
        clean, noisy = (
            by_activity((run.trial, each[2]) for run, each in errors.items() if run.noisy == case)
            for case in (False, True)
        )
        rows.append([name, *(f"{clean[key][0]:.0f} / {noisy[key][0]:.0f}" for key in clean)])
    print_table("`cop_estimate` [mm], markers / with noise", ("", *clean), rows)
