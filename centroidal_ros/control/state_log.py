"""A simulator's true state as a robot CSV, which `centroidal analyze` reads."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.recordings.atomic import writing_text

LOG_START = rb"time,true_com\.x,"  # tells a log, which the next run may replace

_VECTORS = {
    "true_com": "xyz",
    "base.position": "xyz",
    "base.orientation": "xyzw",
    "base.linear_velocity": "xyz",
    "base.angular_velocity": "xyz",
}


class StateLog:
    """Keeps a row for each instant."""

    def __init__(self, joint_names: Sequence[str]) -> None:
        self._header = ["time", *(f"{name}.{a}" for name, axes in _VECTORS.items() for a in axes)]
        self._header += [f"{j}.{kind}" for kind in ("position", "velocity") for j in joint_names]
        self._rows: list[Array] = []

    def add(self, time: float, com: Array, base: Any, joints: Any) -> None:
        """At `time` [s]: the CoM (3,) [m], and a BaseSample and JointSample without noise."""
        pose = base.position, base.quat_xyzw
        self._rows.append(
            np.hstack((time, com, *pose, base.twist, joints.position, joints.velocity))
        )

    def write(self, path: Path) -> None:
        with writing_text(path, LOG_START) as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(self._header)
            table.writerows([f"{value:.9g}" for value in row] for row in self._rows)
