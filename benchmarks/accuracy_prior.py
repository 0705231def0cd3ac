"""The gait prior, fitted afresh without each subject in turn and scored on that subject.

CENTROIDAL_TEST_DATA=FOLDER python -m benchmarks.accuracy_prior
"""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from benchmarks.accuracy_tables import by_activity, data_folder, gait_trials, print_table
from benchmarks.accuracy_trials import Trial, Truth, as_camera
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.human.contacts import PersonContacts
from centroidal_ros.human.pressure import FITTED, GaitPrior, apply_gait_prior

# Round guesses. Starting from the shipped values would let the subject who is left out back in.
START = GaitPrior(0.03, 0.03, 0.03, 0.04, 0.0, 0.0, 0.03, 0.03, 0.01, 1.0, 1.0, 2.0, 0.5, 0.5)
_STEPS = np.array(START._replace(ahead_at_rest=0.03, ahead_moving=0.03))  # the size of each
_SMALLEST_ERRORS = 0.02, 0.02, 0.02  # [m] and body weights: standing must not rule the fit


class Run:
    """One estimate from motion alone, to which any prior can be applied."""

    def __init__(self, trial: Trial, seed: int | None, live: bool = True, **parameters: Any):
        """On the trial's own keypoints, or given a seed, on those of a noisy camera."""
        track = trial.track if seed is None else as_camera(trial.track, seed)
        self.trial, self.noisy = trial, seed is not None
        self.plain = trial.estimate(track, live, gait_prior=False, **parameters)
        contacts = PersonContacts(trial.recording.settings, Health())
        self.stance = contacts.find_stance(replace(self.plain))

    def refined(self, prior: GaitPrior) -> CentroidalState:
        series = copy(self.plain)
        apply_gait_prior(series, self.stance, prior)
        return series


class Fit:
    """Least squares on the CoP, the horizontal force and the left foot's vertical force.

    Each error counts relative to that without the prior. A subject counts once for each activity.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        truths = [run.trial.truth(run.plain) for run in runs]
        rows = [np.flatnonzero(truth.scored) for truth in truths]
        self._subjects = np.repeat([run.trial.subject for run in runs], list(map(len, rows)))
        self._truth: Truth = _joined(truths, rows, axis=0)
        self._stance = _joined([run.stance for run in runs], rows, axis=-1)
        self._series = _in_body_weights([run.plain for run in runs], rows)
        kinds = [(run.trial.subject, run.trial.activity, run.noisy) for run in runs]
        counts, weights = Counter(kinds), []
        for run, kind, own in zip(runs, kinds, rows, strict=True):
            _, level, zmp = run.trial.errors(run.plain) / (100, 100, 1000)
            foot = np.nan_to_num(run.trial.foot_errors(run.plain)[0] / 100)
            usual = np.maximum((zmp, level, foot), _SMALLEST_ERRORS)[[0, 0, 1, 1, 2]]
            weights.append(np.tile(1 / usual / np.sqrt(counts[kind] * len(own)), (len(own), 1)))
        self._weights = np.vstack(weights)
        self._weights[~self._truth.loaded, :2] = 0.0

    def without(self, subject: str | None) -> GaitPrior:
        kept = self._subjects != subject
        found = least_squares(
            lambda values: self._misses(GaitPrior(*values))[kept].ravel(),
            START,
            x_scale=_STEPS,
            ftol=1e-3,
        )
        return GaitPrior(*found.x.tolist())

    def _misses(self, prior: GaitPrior) -> Array:
        series, truth = copy(self._series), self._truth
        apply_gait_prior(series, self._stance, prior)
        left = series.pressure.shares[:, 0] * series.force[:, 2]  # type: ignore[union-attr]
        level = (series.force - truth.force)[:, :2]
        misses = series.cop_estimate - truth.cop, level, left - truth.feet[:, 0, 2]
        return np.nan_to_num(np.column_stack(misses) * self._weights)


def held_out_priors(runs: Sequence[Run]) -> dict[str, GaitPrior]:
    """For each subject, the prior that the others give."""
    fit = Fit(runs)
    return {subject: fit.without(subject) for subject in sorted({r.trial.subject for r in runs})}


def print_comparison(runs: Sequence[Run], held_out: dict[str, GaitPrior]) -> None:
    on_all = Fit(runs).without(None)
    choices = {
        "Held out": held_out,
        "Fitted on all": dict.fromkeys(held_out, on_all),
        "Shipped": dict.fromkeys(held_out, FITTED),
    }
    rows: dict[str, list[str]] = {}
    for name, priors in choices.items():
        errors = {
            run: run.trial.prior_errors(run.refined(priors[run.trial.subject])) for run in runs
        }
        for title, index, digits in ("CoP [mm]", 2, 0), ("Horizontal force [%]", 1, 1):
            clean, noisy = (
                by_activity((r.trial, e[index]) for r, e in errors.items() if r.noisy == case)
                for case in (False, True)
            )
            cells = [f"{clean[key][0]:.{digits}f} / {noisy[key][0]:.{digits}f}" for key in clean]
            rows[f"{title}, {name.lower()}"] = cells
    print_table("The prior, markers / camera", ("", *clean), ([k, *rows[k]] for k in sorted(rows)))
    spread = zip(GaitPrior._fields, FITTED, on_all, np.transpose([*held_out.values()]), strict=True)
    print_table(
        "Its constants",
        ("", "Shipped", "Fitted on all", "Least", "Most"),
        ([name, *(f"{x:.3f}" for x in (a, b, min(c), max(c)))] for name, a, b, c in spread),
    )


def _joined(parts: Sequence[Any], rows: Sequence[Array], axis: int) -> Any:
    """Some rows of each of several like-shaped nests of arrays, end to end."""
    if isinstance(first := parts[0], np.ndarray):
        return np.concatenate([p.take(r, axis) for p, r in zip(parts, rows, strict=True)], axis)
    members = [_joined(each, rows, axis) for each in zip(*parts, strict=True)]
    return getattr(first, "_make", list)(members)


def _in_body_weights(series: Sequence[CentroidalState], rows: Sequence[Array]) -> CentroidalState:
    """What the prior reads of many people's states, as one series of a body that weighs 1 N."""
    motions = [(s.com, s.com_velocity, s.airborne, s.ground.height) for s in series]
    wrenches = [(s.force / s.weight, s.torque / s.weight) for s in series]
    com, velocity, airborne, height = _joined(motions, rows, axis=0)
    force, torque = _joined(wrenches, rows, axis=0)
    return replace(
        series[0], mass=1.0, ground=Ground(1.0, height), airborne=airborne,
        com=com, com_velocity=velocity, force=force, torque=torque,
    )  # fmt: skip


def main() -> None:
    runs = [Run(trial, seed) for trial in gait_trials(data_folder()) for seed in (None, 0)]
    print_comparison(runs, held_out_priors(runs))


if __name__ == "__main__":
    main()
