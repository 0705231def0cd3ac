"""Real trackers against markers of the same trials, with the shipped tuning and held out.

CENTROIDAL_TEST_DATA=FOLDER python -m benchmarks.accuracy_camera
"""

import json
import logging
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy_fit import held_out
from benchmarks.accuracy_tables import data_folder, print_table
from benchmarks.accuracy_trials import read_columns
from centroidal_ros import analyze
from centroidal_ros.core.arrays import Array
from centroidal_ros.human import com_filter
from centroidal_ros.human.com_filter import FITTED, Tuning

START = Tuning(0.02, 5, 10, 0.3, 1, 1, 0.05, 1, 1, 0.5, 1, 1, 2, 0.5, 1, 0.5, 1)
_MASS = 70.0  # [kg]; no figure depends on it
_USUAL = np.repeat((0.05, 0.1), 3)  # errors of force [body weights] and velocity [m/s], in the fit


class Recording:
    """A tracker's keypoints, and the CoM's velocity and the force that markers give."""

    def __init__(self, folder: Path) -> None:
        meta = json.loads((folder / "meta.json").read_text())
        self.tracker, self._span, self._file = (
            meta["tracker"],
            meta["scored"],
            folder / "camera.csv",
        )
        self._reference = read_columns(folder / "reference.csv")
        device, person, *_ = folder.name.split("_")
        # All trials of the video trackers show one person, but for that with several cameras.
        video = "cameras" if folder.name.endswith("cameras") else "video"
        self.subject = {"kinect1": person, "kinect2": device}.get(device, video)

    def compare(self, tuning: Tuning) -> tuple[Array, Array, Array]:
        """Ours and the markers' (N, 6), force [body weights] then velocity, and our SD (N, 3)."""
        with patch.object(com_filter, "FITTED", tuning):
            result = analyze(self._file, mass=_MASS, lag=0.1)
        rows = (result.time >= self._span[0]) & (result.time <= self._span[1])
        names = [f"{name}.{axis}" for name in ("load", "com_velocity") for axis in "xyz"]
        time, table = result.time[rows], self._reference
        theirs = np.column_stack([np.interp(time, table["time"], table[name]) for name in names])
        ours = np.hstack((result.force / (_MASS * 9.81), result.com_velocity))
        return ours[rows], theirs, result.com_velocity_sd[rows]

    def misses(self, tuning: Tuning) -> Array:
        ours, theirs, _ = self.compare(tuning)
        return (ours - theirs) / _USUAL / len(ours) ** 0.5

    def figures(self, tuning: Tuning) -> list[float]:
        """The errors of Fz, Fxy and velocity, the trivial answer's, and the % in the interval."""
        ours, theirs, deviations = self.compare(tuning)
        miss, trivial = ours - theirs, theirs[:, :3] - (0.0, 0.0, 1.0)
        parts = miss[:, 2:3], miss[:, :2], 10 * miss[:, 3:], trivial[:, 2:], trivial[:, :2]
        sizes = [100 * np.nanmean((part**2).sum(axis=1)) ** 0.5 for part in parts]
        known = np.isfinite(deviations)
        return [*sizes, 100 * np.mean((np.abs(miss[:, 3:]) < 1.96 * deviations)[known])]


def main() -> None:
    logging.disable()  # each run would repeat its warnings
    recordings = [
        Recording(path.parent) for path in sorted(data_folder().glob("camera/*/meta.json"))
    ]
    tunings = held_out(recordings, Recording.misses, START, np.multiply(START, 0.5))
    names = "Vertical [%]", "Horizontal [%]", "Velocity [mm/s]", "Trivial", "Trivial", "Inside [%]"
    for title, chosen in ("Shipped", dict.fromkeys(tunings, FITTED)), ("Held out", tunings):
        figures = np.array([each.figures(chosen[each.subject]) for each in recordings])
        trackers = np.array([each.tracker for each in recordings])
        means = {name: figures[trackers == name].mean(axis=0) for name in sorted(set(trackers))}
        means["mean"] = np.mean(list(means.values()), axis=0)
        rows = ([name, *(f"{value:.1f}" for value in row)] for name, row in means.items())
        print_table(title, ("", *names), rows)


if __name__ == "__main__":
    main()
