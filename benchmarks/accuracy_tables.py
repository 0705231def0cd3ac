"""Figures of single trials, gathered by subject and activity and printed as Markdown."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy_trials import Trial, load_trials
from centroidal_ros.core.arrays import Array

ACTIVITIES = ("walk", "run", "jump", "squat", "stand")

Figures = Iterable[tuple[Trial, Any]]  # a number for each trial, or an array of them


def data_folder() -> Path:
    folder = Path(os.environ.get("CENTROIDAL_TEST_DATA", ""))
    if not (folder / "gait").is_dir():
        sys.exit("Set CENTROIDAL_TEST_DATA to the folder of public recordings.")
    return folder


def gait_trials(data: Path) -> list[Trial]:
    return load_trials(data, "gait/*/plates.csv")


def over_subjects(figures: Figures) -> tuple[Array, Array]:
    """The mean and the largest of the subjects' own means, passing over NaN."""
    by_subject = defaultdict(list)
    for trial, values in figures:
        by_subject[trial.subject].append(np.atleast_1d(values))
    means = np.ma.array([np.ma.masked_invalid(own).mean(axis=0) for own in by_subject.values()])
    return means.mean(axis=0).filled(np.nan).squeeze(), means.max(axis=0).filled(np.nan).squeeze()


def by_activity(figures: Figures) -> dict[str, tuple[Array, Array]]:
    """`over_subjects` for each activity, under a title that counts its people."""
    pairs, result = list(figures), {}
    for activity in ACTIVITIES:
        own = [pair for pair in pairs if pair[0].activity == activity]
        people = len({trial.subject for trial, _ in own})
        result[f"{activity.capitalize()}, {people}"] = over_subjects(own)
    return result


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for cells in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)
