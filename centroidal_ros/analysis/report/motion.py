"""What the page draws of a motion, gathered chunk by chunk in bounded memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from centroidal_ros.analysis.comparison import compared_instants
from centroidal_ros.analysis.gait.stances import FeetTrack, feet_of
from centroidal_ros.analysis.history import Clock
from centroidal_ros.analysis.report.page import json_numbers
from centroidal_ros.analysis.report.plots import PLOTS, curves, foot_label
from centroidal_ros.contacts.distribution import distribute_wrench
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.ellipsoid import semi_axes
from centroidal_ros.core.support import convex_hull
from centroidal_ros.core.trajectory import Trajectory, instants
from centroidal_ros.recordings.recording import Plates

MAX_POSES = MAX_BUCKETS = 4000  # of one motion, which then takes up to 5 MB of the page
_GROUND_POINTS = ("xcom", "zmp", "cmp", "cop_estimate", "cop")
_POSE_RATE = 125.0  # [Hz]: more is of no use even in slow motion
_FULL_SIZE = 3  # a page with more motions than this thins each of them further
_MIN_SHARE = 0.02  # of the limits, which leaves 80 poses


def share_of_page(motions: int) -> float:
    """The share of its usual limits that each motion gets."""
    return min(max(_FULL_SIZE / motions, _MIN_SHARE), 1.0)


class EveryNth:
    """Evenly spaced rows of named arrays. The spacing doubles whenever there are too many."""

    def __init__(self, capacity: int) -> None:
        self.rows: dict[str, np.ndarray] = {}
        self.stride, self._capacity, self._seen = 1, capacity, 0

    def select(self, count: int) -> slice:
        """Which of the next `count` rows to `add`."""
        rows = slice(-self._seen % self.stride, count, self.stride)
        self._seen += count
        return rows

    def add(self, selected: Mapping[str, np.ndarray]) -> None:
        for name, values in selected.items():
            self.rows[name] = np.concatenate((self.rows.get(name, values[:0]), values))
        while any(len(values) > self._capacity for values in self.rows.values()):
            self.stride *= 2
            self.rows = {name: values[::2].copy() for name, values in self.rows.items()}


class Envelope:
    """The least and greatest value of each column in equal buckets, so that no peak is lost."""

    def __init__(self, capacity: int) -> None:
        self.stride, self._capacity, self._seen = 1, capacity, 0  # `stride` rows make a bucket

    def add(self, rows: Array) -> None:
        """Take the next (N, C) values. NaN counts only in a bucket that has nothing else."""
        if not self._seen:
            self._least = self._most = rows[:0]
        # Where each bucket so far starts, and each new row.
        starts = np.r_[0 : self._seen : self.stride, self._seen : self._seen + len(rows)]
        self.stride = self.stride_after(len(rows))
        self._seen += len(rows)
        firsts = np.flatnonzero(starts % self.stride == 0)
        self._least = np.fmin.reduceat(np.concatenate((self._least, rows)), firsts)
        self._most = np.fmax.reduceat(np.concatenate((self._most, rows)), firsts)

    def stride_after(self, count: int) -> int:
        """Once `count` more rows are added. A bucket is drawn as two points."""
        stride = self.stride
        while self._seen + count > max(stride, 2) * self._capacity:
            stride *= 2
        return stride

    def curves(self) -> Array:
        """(M, C) to draw: the rows as they came, or both extremes of each bucket."""
        if self.stride == 1:
            return self._least
        falling = np.gradient(self._least + self._most, axis=0) < 0.0
        first = np.where(falling, self._most, self._least)
        second = np.where(falling, self._least, self._most)
        return np.stack((first, second), axis=1).reshape(-1, first.shape[1])


class Motion:
    """Poses for the animation and curves for the plots."""

    def __init__(
        self,
        share: float = 1.0,
        plates: Plates | None = None,
        pose_rate: float = _POSE_RATE,
        floor: float | None = None,
    ) -> None:
        """`share` scales the limits down, for a page of several motions.

        `floor` [m] is given if the ground of every series is that level floor.
        """
        self._plates, self._pose_rate, self._floor = plates, pose_rate, floor
        self._clock = Clock()
        self._poses = EveryNth(int(share * MAX_POSES))
        self._envelope = Envelope(int(share * MAX_BUCKETS))

    def add(self, series: Trajectory, joints: Mapping[str, Array] | None = None) -> FeetTrack:
        """`joints` (N, 3) [m] are points that the view can mark by name.

        Returns the feet with their shares of the force, which are costly to work out again.
        """
        times, _ = self._clock.advance(series.stamp_ns)
        if not self._poses.rows and len(times) > 1:
            rate = 1 / float(np.median(np.diff(times)))
            self._poses.stride = max(1, round(rate / self._pose_rate))
        feet = feet_of(series, share_every=self._envelope.stride_after(len(times)))
        if self._plates:
            reading = self._plates.at(series.stamp_ns)
            compared = compared_instants(series, reading)
            # With a foot beside the plates, their sum is not the body's force. In flight it is.
            whole = (compared | ~(feet.contact.any(axis=1) | feet.resting))[:, None]
            force, cop = (np.where(whole, each, np.nan) for each in (reading.force, reading.cop))
        else:
            compared, cop = np.zeros(len(times), dtype=bool), series.cop
            force = series.measured.wrench[:, :3] if series.measured else np.nan * series.force
        values, joints = dict(curves(series, feet, force, cop)), joints or {}
        self._mass, self._feet = series.mass, feet.names
        self._curves, self._joints = list(values), list(joints)
        self._envelope.add(np.column_stack((times, *values.values(), feet.contact, compared)))

        body: Any = series.body
        rows, patches = self._poses.select(len(times)), series.support.patches
        shown = range(len(times))[rows]
        loads = np.zeros((len(shown), len(patches.sites), 3))
        if patches.any:
            loads[:] = [distribute_wrench(state).site_forces for state in instants(series, shown)]
            loads /= series.weight
        poses = {name: getattr(series, name) for name in ("com", "inertia", *_GROUND_POINTS)} | {
            "time": times,
            "ground": series.ground.height,
            "load": series.force / series.weight,
            "push": series.external_wrench[:, :3] / series.weight,
            "joints": np.reshape(list(joints.values()), (-1, len(times), 3)).swapaxes(0, 1),
            "soles": feet.soles,
            "touching": feet.touching,
            "patches": patches.corners,
            "grips": patches.grips,
            "cop": cop,
        }
        bones = body.bones_at(rows) if hasattr(body, "bones_at") else body.bones[rows]
        self._poses.add({k: v[rows] for k, v in poses.items()} | {"bones": bones, "loads": loads})
        return feet

    def data(self, doubts: Mapping[str, str]) -> dict[str, Any]:
        """For the page's script. `doubts` are as `Summary.doubts`. Undefined is null."""
        time, *columns, compared = self._envelope.curves().T
        plots = {
            key: {"key": key, **plot._asdict(), "doubt": doubts.get(plot.figure), "curves": []}
            for key, plot in PLOTS.items()
        }
        for curve, values in zip(self._curves, columns, strict=False):
            if np.isfinite(values).any():
                numbers = json_numbers(values, PLOTS[curve.plot].digits + 1)
                plots[curve.plot]["curves"].append({**curve._asdict(), "values": numbers})
        return {
            "span": [round(time[0], 5), round(max(time[-1], time[0] + 1e-3), 5)],
            "gaps": self._clock.gaps,
            "feet": list(map(foot_label, self._feet)),
            "thinned": self._envelope.stride,
            "time": json_numbers(time, 5),
            "contact": [json_numbers(each) for each in columns[len(self._curves) :]],
            "compared": json_numbers(compared) if compared.any() else None,
            "level": self._floor is not None,
            "plots": [plot for plot in plots.values() if plot["curves"]],
            "poses": self._pose_data(),
        }

    def _pose_data(self) -> dict[str, Any]:
        """Lengths are whole millimetres, and all but the CoM's own are from the CoM."""
        poses = self._poses.rows
        com = poses["com"]
        names = "soles", "bones", "patches"
        soles, bones, patches = (1000 * (poses[name] - com[:, None, None]) for name in names)
        joints = 1000 * (poses["joints"] - com[:, None])
        moments, axes = np.linalg.eigh(np.nan_to_num(poses["inertia"]))  # unknown: a mere point
        ellipsoids = axes.swapaxes(1, 2) * semi_axes(moments, self._mass)[..., None]
        outlines = [json_numbers(sole[:, _outline(sole)]) for sole in soles.swapaxes(0, 1)]
        bearing = np.isfinite(patches[..., 0, 0])
        corners = np.hstack([each.reshape(len(com), -1, 3) for each in (soles, patches)])
        lying = (bearing & ~poses["grips"]).repeat(4, axis=1)
        active = np.hstack((poses["touching"].reshape(len(com), -1), lying))
        data = {
            "time": json_numbers(poses["time"], 5),
            "com": json_numbers(1000 * com),
            "ground": json_numbers(1000 * (poses["ground"] - com[:, 2])),
            "load": json_numbers(poses["load"], 3),
            "bones": json_numbers(bones),
            "joints": dict(zip(self._joints, json_numbers(joints.swapaxes(0, 1)), strict=True)),
            "soles": [[outline[row] for outline in outlines] for row in range(len(com))],
            "contact": poses["touching"].any(axis=-1).astype(int).tolist(),
            "ellipsoid": json_numbers(1000 * ellipsoids),
            "support": [
                convex_hull([(round(x), round(y)) for x, y, _ in own[touching].tolist()])
                for own, touching in zip(corners, active, strict=True)
            ],
        }
        if bearing.any():  # each site that bears: its place, and its force in body weights
            sites = np.concatenate((patches.mean(axis=2).round(), poses["loads"]), axis=-1)
            data["others"] = [json_numbers(a[b], 2) for a, b in zip(sites, bearing, strict=True)]
        if np.isfinite(poses["push"]).any():
            data["push"] = json_numbers(poses["push"], 3)
        for name in _GROUND_POINTS:
            if np.isfinite(poses[name]).any():
                data[name] = json_numbers(1000 * (poses[name] - com[:, :2]))
        return data


def _outline(sole: Array) -> list[int]:
    """The corners of a sole (N, P, 3) that outline it, in order. A model's order may cross."""
    flattest = sole[np.ptp(sole[..., 2], axis=1).argmin()]
    corners = [(x, y) for x, y, _ in flattest.tolist()]
    return [corners.index(corner) for corner in convex_hull(corners)]
