"""The tables of docs/accuracy.md.

CENTROIDAL_TEST_DATA=FOLDER python -m benchmarks.accuracy
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.accuracy_trials import (
    Trial,
    as_camera,
    load_trials,
    markerless_scatter,
    noisy_errors,
    velocity_coverage,
)

SEEDS = range(3)
LAGS = (0.0, 0.03, 0.06, 0.1, 0.2)  # [s]: at 30 Hz, no frame, one, two, three and six
THREE_FRAMES = 0.083  # [s] of lag that take in three frames whether or not the stamps jitter
FAULT_SEEDS = range(10)  # the walks are short, and a ratio of two errors needs more draws


def main() -> None:
    data = os.environ.get("CENTROIDAL_TEST_DATA", "")
    trials = load_trials(Path(data)) if data else []
    if not trials:
        sys.exit("Set CENTROIDAL_TEST_DATA to the folder of public recordings.")
    people = [trial for trial in trials if trial.activity != "robot"]

    errors = np.array([_errors(trial) for trial in trials])
    columns: Sequence[str] = ("Trial", "Baseline", "Whole", "Live", "Whole, noisy", "Live, noisy")
    titles = ("Vertical force [% of weight]", "Horizontal force [% of weight]", "ZMP [mm]")
    for index, title in enumerate(titles):
        rows = zip(trials, errors[..., index], strict=True)
        _table(title, columns, ([t.name, *(f"{e:.1f}" for e in row)] for t, row in rows))
    walks = [trial for trial in people if trial.activity == "walk"]
    _table("Noisy walks by lag", ("Lag [s]", *titles), (_by_lag(walks, lag) for lag in LAGS))
    columns = ("Trial", "Vertical force", "Horizontal force", "ZMP", "Velocity within 95% interval")
    _table("Rise with faults", columns, map(_faults, walks))
    columns = ("Trial", "CoP within 3 cm", "One foot", "Both feet", "Flight found")
    _table("Contacts, whole / live [%]", columns, (list(_contacts(trial)) for trial in people))
    for name, live in ("whole", False), ("live", True):
        scatter = markerless_scatter(Path(data), live).round(1)
        print(f"\nMarkerless balancing, {name}: SD of the force's x, y, z is {scatter} % of weight")


def _by_lag(walks: list[Trial], lag: float) -> list[str]:
    runs = ((trial, as_camera(trial.track, seed)) for trial in walks for seed in SEEDS)
    errors = [trial.errors(trial.estimate(track, True, lag)) for trial, track in runs]
    return [f"{lag:g}", *(f"{error:.1f}" for error in np.mean(errors, axis=0))]


def _errors(trial: Trial) -> list[np.ndarray]:
    whole, live = (trial.estimate(trial.track, live) for live in (False, True))
    noisy = [noisy_errors(trial, live, SEEDS) for live in (False, True)]
    return [trial.baseline(whole), trial.errors(whole), trial.errors(live), *noisy]


def _faults(trial: Trial) -> list[str]:
    usual, even = (
        noisy_errors(trial, True, FAULT_SEEDS, True, lag)
        / noisy_errors(trial, True, FAULT_SEEDS, False, lag)
        for lag in (None, THREE_FRAMES)
    )
    rises = [f"{a - 1:+.0%} / {b - 1:+.0%}" for a, b in zip(usual, even, strict=True)]
    return [trial.name, *rises, f"{velocity_coverage(trial, FAULT_SEEDS):.0%}"]


def _contacts(trial: Trial) -> Iterator[str]:
    yield trial.name
    whole, live = (trial.contacts(trial.estimate(trial.track, live)) for live in (False, True))
    for key, share in whole.items():
        yield "" if np.isnan(share) else f"{100 * share:.0f} / {100 * live[key]:.0f}"


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for cells in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
