"""What the page draws of a motion, gathered chunk by chunk in bounded memory."""

from typing import Any

import numpy as np

from centroidal_ros.analysis.report.thinning import Envelope, EveryNth
from centroidal_ros.contacts.support import convex_hull
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.ellipsoid import semi_axes
from centroidal_ros.core.state import CentroidalState

MAX_POSES = 2000
MAX_BUCKETS = 3000
POSE_RATE = 60.0  # [Hz]: no screen needs more


class Motion:
    """Poses for the animation and curves for the plots."""

    def __init__(self, share: float = 1.0) -> None:
        """`share` scales the limits down, for a page of several motions."""
        self.instants = 0
        self.duration = 0.0  # [s]
        self.mass = 0.0  # [kg]
        self._poses = EveryNth(int(share * MAX_POSES))
        self._curves = Envelope(int(share * MAX_BUCKETS))
        self._columns: list[tuple[str, str]] = []
        self._feet: tuple[str, ...] = ()
        self._latest_ns: int | None = None

    def add(self, series: CentroidalState) -> None:
        if not len(series.stamp_ns):
            return
        times = self._advance(series.stamp_ns)
        if not self.instants and times[-1] > 0.0:
            rate = 1 / max(float(np.median(np.diff(times))), 1e-6)
            self._poses.stride = max(1, round(rate / POSE_RATE))
        self.instants += len(times)
        self.mass, self._feet = series.mass, series.support.names
        curves = {("time", ""): times, **_curves(series)}
        self._columns = list(curves)
        self._curves.add(np.column_stack(list(curves.values())))
        self._poses.add(_poses(series, times))

    def data(self) -> dict[str, Any]:
        """For the page's script. Lengths in poses are whole millimetres; undefined is null."""
        poses, curves = self._poses.rows, self._curves.curves()
        moments, axes = np.linalg.eigh(poses["inertia"])
        ellipsoids = axes * semi_axes(moments, self.mass)[:, None, :]
        plots: dict[str, dict[str, Any]] = {}
        for (plot, name), values in zip(self._columns[1:], curves.T[1:], strict=True):
            if np.isfinite(values).any():
                plots.setdefault(plot, {})[name] = _listed(values, 4)
        supports = [
            _listed(1000 * np.array(convex_hull([(x, y) for x, y, _ in soles[touching].tolist()])))
            for soles, touching in zip(poses["soles"], poses["touching"], strict=True)
        ]
        lengths = ("com", "xcom", "cmp", "zmp", "cop", "ground", "bones", "soles")
        return {
            "duration": self.duration,
            "feet": [foot.removesuffix("_link") for foot in self._feet],
            "thinned": self._curves.stride,
            "time": _listed(curves[:, 0], 4),
            "plots": plots,
            "poses": {
                "time": _listed(poses["time"], 4),
                "load": _listed(poses["load"], 3),
                "contact": poses["touching"].any(axis=-1).astype(int).tolist(),
                "ellipsoid": _listed(1000 * ellipsoids),
                "support": supports,
                **{name: _listed(1000 * poses[name]) for name in lengths},
            },
        }

    def _advance(self, stamps_ns: np.ndarray) -> Array:
        """Seconds from the first instant. Where a bag loops, they carry on."""
        before = stamps_ns[0] if self._latest_ns is None else self._latest_ns
        steps = np.maximum(np.diff(stamps_ns, prepend=before), 0)
        times = self.duration + np.cumsum(steps) / NS_PER_S
        self._latest_ns, self.duration = stamps_ns[-1], float(times[-1])
        return times


def _curves(series: CentroidalState) -> dict[tuple[str, str], Array]:
    """Each curve by its plot and its own name."""
    feet = series.support
    curves = {("height", "CoM"): series.com[:, 2] - series.ground.height}
    lowest = feet.points[..., 2].min(axis=-1, initial=np.inf)
    for index in range(len(feet.names)):
        curves["clearance", str(index)] = 100 * (lowest[:, index] - series.ground.height)
        curves["contact", str(index)] = feet.touching[:, index].astype(float)
    for plot, names, values in (
        ("velocity", "xyz", series.com_velocity),
        ("force", "xyz", series.force / series.weight),
        ("momentum", "xyz", series.angular_momentum),
        ("margins", ("XCoM", "ZMP", "CoM"), 100 * series.margins),
    ):
        curves |= {(plot, name): column for name, column in zip(names, values.T, strict=True)}
    return curves


def _poses(series: CentroidalState, times: Array) -> dict[str, np.ndarray]:
    feet = series.support
    return {
        "time": times,
        "ground": np.broadcast_to(series.ground.height, times.shape),
        "load": series.force / series.weight,
        "bones": series.body.bones,
        "soles": feet.points,
        "touching": feet.active,
        **{name: getattr(series, name) for name in ("com", "inertia", "xcom", "cmp", "zmp", "cop")},
    }


def _listed(values: Array, decimals: int = 0) -> Any:
    """Nested lists of short numbers, with None where JSON has no number."""
    defined = np.abs(values) < 1e15
    rounded = np.round(np.where(defined, values, 0.0), decimals)
    listed = rounded.astype(float if decimals else np.int64).astype(object)
    listed[~defined] = None
    return listed.tolist()
