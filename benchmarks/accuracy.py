"""The tables of docs/accuracy.md. Each subject is scored with the prior that the others give.

CENTROIDAL_TEST_DATA=FOLDER python -m benchmarks.accuracy
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy_prior import Run, held_out_priors, print_comparison
from benchmarks.accuracy_tables import (
    by_activity,
    data_folder,
    gait_trials,
    over_subjects,
    print_table,
)
from benchmarks.accuracy_trials import (
    Trial,
    load_trials,
    markerless_scatter,
    noisy_errors,
    read_columns,
    velocity_coverage,
)
from centroidal_ros.analysis.run import estimate, open_file
from centroidal_ros.contacts.distribution import distribute_series
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.trajectory import Trajectory
from centroidal_ros.human.pressure import GaitPrior

Priors = dict[str, GaitPrior]  # by subject

SEEDS = range(3)
LAGS = (0.0, 0.1, 0.2)  # [s]: at 30 Hz, no frame, three and six
THREE_FRAMES = 0.083  # [s] of lag that take in three frames whether or not the stamps jitter
VERTICAL, HORIZONTAL = "Vertical force [%]", "Horizontal force [%]"


def main() -> None:
    data = data_folder()
    trials = gait_trials(data)
    markers = [Run(trial, None) for trial in trials]
    camera = [Run(trial, seed) for trial in trials for seed in SEEDS]
    fitted = markers + camera[:: len(SEEDS)]
    priors = held_out_priors(fitted)
    _print_people("From markers", markers, priors)
    _print_people("With white noise", camera, priors)
    print_comparison(fitted, priors)
    walks = [trial for trial in trials if trial.activity == "walk"]
    _print_lags(walks, priors)
    _print_faults(walks)
    _print_stairs(data / "lab/stairs_plug_in_gait")
    _print_chair(data / "lab/sit_to_stand_opencap")
    for name, live in ("whole", False), ("live", True):
        scatter = markerless_scatter(data, live).round(1)
        print(f"\nMarkerless balancing, {name}: SD of the force's x, y, z is {scatter} % of weight")
    _print_robot(*load_trials(data, "robot/g1_simulated/truth.csv"))


def _figures(run: Run, prior: GaitPrior) -> dict[str, float]:
    trial, plain, refined = run.trial, run.plain, run.refined(prior)
    ours, motion, still = trial.prior_errors(refined), trial.errors(plain), trial.baseline(plain)
    feet, plain_feet = trial.foot_errors(refined), trial.foot_errors(plain)
    return {
        VERTICAL: ours[0],
        "Vertical force, no dynamics": still[0],
        HORIZONTAL: ours[1],
        "Horizontal force, no prior": motion[1],
        "Horizontal force, no dynamics": still[1],
        "`cop_estimate` [mm]": ours[2],
        "`zmp` [mm]": trial.errors(refined)[2],
        "`zmp`, no prior [mm]": motion[2],
        "CoM projection [mm]": still[2],
        "A foot's vertical force [%]": feet[0],
        "A foot's vertical force, no prior": plain_feet[0],
        "A foot's horizontal force [%]": feet[1],
        "A foot's horizontal force, no prior": plain_feet[1],
        "Contact flags wrong [%]": trial.wrong_flags(plain),
    }


def _print_people(title: str, runs: Sequence[Run], priors: Priors) -> None:
    figures = [(run.trial, _figures(run, priors[run.trial.subject])) for run in runs]
    rows = []
    for name in figures[0][1]:
        cells = by_activity((trial, own[name]) for trial, own in figures)
        rows.append([name, *(_cell(name, *cell) for cell in cells.values())])
    print_table(title, ("", *cells), rows)


def _print_lags(walks: Sequence[Trial], priors: Priors) -> None:
    def errors(run: Run) -> list[float]:
        refined = run.refined(priors[run.subject])
        return [*run.trial.prior_errors(refined), run.trial.errors(refined)[2]]

    names, rows = (VERTICAL, HORIZONTAL, "`cop_estimate` [mm]", "`zmp` [mm]"), []
    for lag in (*LAGS, None):
        runs = (Run(trial, seed, lag is not None, lag=lag) for trial in walks for seed in SEEDS)
        cells = map(_cell, names, *over_subjects((run.trial, errors(run)) for run in runs))
        rows.append(["Whole recording" if lag is None else f"{lag:g}", *cells])
    print_table("Walks with white noise", ("`lag` [s]", *names), rows)


def _print_faults(walks: Sequence[Trial]) -> None:
    sound, faulty = (
        over_subjects(
            (trial, noisy_errors(trial, True, SEEDS, faults, lag=THREE_FRAMES, gait_prior=False))
            for trial in walks
        )[0]
        for faults in (False, True)
    )
    rises = (100 * (faulty / sound - 1)).round()
    print(f"\nWith faults, vertical force, horizontal force and ZMP are worse by {rises} %")
    mean, most = over_subjects((trial, 1 - velocity_coverage(trial, SEEDS)) for trial in walks)
    print(f"\nVelocity within its 95% interval: {1 - mean:.0%}, at worst {1 - most:.0%}")


def _print_stairs(folder: Path) -> None:
    series = _live(folder / "Movement_trial.c3d", 85.0, static=str(folder / "Static_trial.c3d"))
    reference, support = folder / "reference.csv", series.support
    treads = support.contact_points[..., 2]
    feet = distribute_series(series).wrenches[..., 2]

    def misses(values: Array, column: str) -> Array:
        return _misses(series, values, reference, [column.format(side) for side in support.names])

    def rms(values: Array) -> float:
        return float(np.sqrt(np.nanmean(values**2)))

    force = _misses(series, series.force[:, 2:], reference, ["force.z"])
    print(
        f"\nStairs: vertical force {rms(force) / series.weight:.1%},",
        f"a foot's {rms(misses(feet, 'foot_force.{}.z')) / series.weight:.1%},",
        f"flags wrong {np.nanmean(abs(misses(support.touching, 'contact.{}'))):.1%},",
        f"height of the treads {1000 * rms(misses(treads, 'contact_point.{}.z')):.0f} mm",
    )


def _print_chair(folder: Path) -> None:
    rises, squats = (_live(folder / name, 62.6) for name in ("STS1.trc", "squats1.trc"))
    seated = rises.support.seated[:, None]
    wrong = np.nanmean(abs(_misses(rises, seated, folder / "reference.csv", ["contact.seat"])))
    print(f"\nChair: seat flags wrong {wrong:.1%}, in squats {squats.support.seated.mean():.1%}")


def _print_robot(trial: Trial) -> None:
    whole, live = (trial.estimate(trial.track, live) for live in (False, True))
    errors = [trial.baseline(whole), trial.errors(whole), trial.errors(live)]
    errors += [noisy_errors(trial, live, SEEDS) for live in (False, True)]
    rows = zip((VERTICAL, HORIZONTAL, "`zmp` [mm]"), np.transpose(errors), strict=True)
    columns = ("", "No dynamics", "Whole", "Live", "Whole, noisy", "Live, noisy")
    print_table("G1", columns, ([name, *(f"{e:.1f}" for e in row)] for name, row in rows))


def _live(path: Path, mass: float, **options: Any) -> Trajectory:
    (series,) = estimate(open_file(str(path), {"body_mass": mass}, {}, Health(), **options), True)
    return series


def _misses(series: Trajectory, values: Array, path: Path, columns: Sequence[str]) -> Array:
    """Our values (N, C), at the nearest instants, less a file's columns. NaN where it is empty."""
    table = read_columns(path)
    nearest = np.interp(table["time"], series.time, np.arange(len(values)), np.nan, np.nan)
    inside = np.isfinite(nearest)
    reference = np.column_stack([table[name] for name in columns])[inside]
    return values[nearest[inside].round().astype(int)] - reference


def _cell(name: str, mean: Array, worst: Array) -> str:
    """The mean, and the worst where that reads otherwise."""
    first, second = (f"{value:.{0 if 'mm' in name else 1}f}" for value in (mean, worst))
    return first if first == second else f"{first} ({second})"


if __name__ == "__main__":
    main()
