"""What the page draws of a motion, gathered chunk by chunk in bounded memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from centroidal_ros.analysis.clock import Clock
from centroidal_ros.analysis.comparison import compared_instants
from centroidal_ros.analysis.gait.stances import FeetTrack, feet_of, with_shares
from centroidal_ros.analysis.report.page import json_numbers
from centroidal_ros.analysis.report.plots import PLOTS, Curve, Measured, curves, foot_label
from centroidal_ros.contacts.distribution import site_forces
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.ellipsoid import semi_axes
from centroidal_ros.core.support import convex_hull
from centroidal_ros.core.trajectory import Trajectory, instants
from centroidal_ros.recordings.recording import Plates


class EveryNth:
    """Evenly spaced rows of named arrays. The spacing doubles whenever there are too many."""

    def __init__(self, capacity: int) -> None:
        self.stride = 1
        self.rows: dict[str, np.ndarray] = {}
        self._capacity = capacity
        self._seen = 0

    @property
    def next_rows(self) -> slice:
        """Those that will be kept of the next chunk."""
        return slice(-self._seen % self.stride, None, self.stride)

    def add(self, chunk: dict[str, np.ndarray], **thinned: np.ndarray) -> None:
        """Arrays that are costly may come `thinned` to `next_rows`."""
        rows = self.next_rows
        self._seen += len(next(iter(chunk.values())))
        for name, values in ({name: each[rows] for name, each in chunk.items()} | thinned).items():
            self.rows[name] = np.concatenate((self.rows.get(name, values[:0]), values))
        while len(next(iter(self.rows.values()))) > self._capacity:
            self.stride *= 2
            self.rows = {name: values[::2].copy() for name, values in self.rows.items()}


class Envelope:
    """The least and greatest value of each column in equal buckets, so that no peak is lost."""

    def __init__(self, capacity: int) -> None:
        self.stride = 1
        self._capacity = capacity
        self._seen = 0
        self._starts = np.empty(0, dtype=np.int64)  # the first row of each bucket
        self._least = self._most = np.empty((0, 0))

    def add(self, rows: Array) -> None:
        """Take the next (N, C) values. NaN counts only in a bucket that has nothing else."""
        if not self._seen:
            self._least = self._most = rows[:0]
        starts = np.append(self._starts, self._seen + np.arange(len(rows)))
        self._seen += len(rows)
        self.stride = self.stride_at(self._seen)
        firsts = np.flatnonzero(starts % self.stride == 0)
        self._starts = starts[firsts]
        self._least = np.fmin.reduceat(np.concatenate((self._least, rows)), firsts)
        self._most = np.fmax.reduceat(np.concatenate((self._most, rows)), firsts)

    def stride_at(self, count: int) -> int:
        """The rows in a bucket once there are `count`. A bucket is drawn as two points."""
        stride = self.stride
        while count > max(stride, 2) * self._capacity:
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


MAX_POSES = 4000
MAX_BUCKETS = 4000
POSE_RATE = 125.0  # [Hz]: more is of no use even in slow motion
_GROUND_POINTS = ("xcom", "zmp", "cmp", "cop_estimate", "cop")
_FULL_SIZE = 3  # a page with more motions than this thins each of them further
_MIN_SHARE = 0.02


def share_of_page(motions: int) -> float:
    """The share of its usual limits that each motion gets."""
    return min(max(_FULL_SIZE / motions, _MIN_SHARE), 1.0)


class Motion:
    """Poses for the animation and curves for the plots."""

    def __init__(
        self,
        share: float = 1.0,
        plates: Plates | None = None,
        pose_rate: float = POSE_RATE,
        floor: float | None = None,
    ) -> None:
        """`share` scales the limits down, for a page of several motions.

        `floor` [m] is the z of a level floor, which then replaces the surface that the feet show.
        """
        self.instants = 0
        self._plates, self._pose_rate, self._floor = plates, pose_rate, floor
        self._mass = 0.0  # [kg]
        self._clock = Clock()
        self._poses = EveryNth(int(share * MAX_POSES))
        self._envelope = Envelope(int(share * MAX_BUCKETS))
        self._curves: list[Curve] = []
        self._feet: tuple[str, ...] = ()
        self._joints: tuple[str, ...] = ()

    def add(self, series: Trajectory, joints: Mapping[str, Array] | None = None) -> FeetTrack:
        """`joints` (N, 3) [m] are points that the view can mark by name.

        Returns the feet with their shares of the force, which are costly to work out again.
        """
        if self._floor is not None:
            support = series.support
            series = replace(series, ground=series.ground._replace(height=self._floor))
            series.support = support
        times, _ = self._clock.advance(series.stamp_ns)
        if not self.instants and len(times) > 1:
            rate = 1 / float(np.median(np.diff(times)))
            self._poses.stride = max(1, round(rate / self._pose_rate))
        self.instants += len(times)
        feet = with_shares(series, feet_of(series), self._envelope.stride_at(self.instants))
        joints = joints or {}
        if self._plates:
            reading = self._plates.at(series.stamp_ns)
            compared = compared_instants(series, reading)
            # With a foot beside the plates, their sum is not the body's force. In flight it is.
            whole = (compared | ~(feet.contact.any(axis=1) | feet.resting))[:, None]
            measured = Measured(*(np.where(whole, x, np.nan) for x in (reading.force, reading.cop)))
        else:
            compared = np.zeros(len(times), dtype=bool)
            sensed = series.measured.wrench[:, :3] if series.measured else np.nan * series.force
            measured = Measured(sensed, series.cop)
        values = dict(curves(series, feet, measured))
        self._mass, self._feet, self._joints = series.mass, feet.names, tuple(joints)
        self._curves = list(values)
        self._envelope.add(np.column_stack((times, *values.values(), feet.contact, compared)))
        body: Any = series.body
        rows = self._poses.next_rows
        bones = body.bones_at(rows) if hasattr(body, "bones_at") else body.bones[rows]
        patches, shown = series.support.patches, range(len(times))[rows]
        shape = len(times), len(patches.sites)
        loads = np.zeros((len(shown), shape[1], 3))
        if patches.any:
            loads[:] = [site_forces(state) / series.weight for state in instants(series, shown)]
        self._poses.add({
            "time": times,
            "ground": np.broadcast_to(series.ground.height, times.shape),
            "load": series.force / series.weight,
            "push": series.external_wrench[:, :3] / series.weight,
            "joints": np.reshape(list(joints.values()), (-1, len(times), 3)).swapaxes(0, 1),
            "soles": feet.soles,
            "touching": feet.touching,
            "patches": np.broadcast_to(patches.corners, (*shape, 4, 3)),
            "grips": np.broadcast_to(patches.grips, shape),
            "cop": measured.cop,
            "cop_estimate": series.cop_estimate,
            **{name: getattr(series, name) for name in ("com", "inertia", "xcom", "cmp", "zmp")},
        }, bones=bones, site_loads=loads)  # fmt: skip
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
                plot = plots[curve.plot]
                plot["curves"].append(
                    {**curve._asdict(), "values": json_numbers(values, plot["digits"] + 1)}
                )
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
        soles, bones = (1000 * (poses[name] - com[:, None, None]) for name in ("soles", "bones"))
        joints = 1000 * (poses["joints"] - com[:, None])
        moments, axes = np.linalg.eigh(np.nan_to_num(poses["inertia"]))  # unknown: a mere point
        ellipsoids = axes.swapaxes(1, 2) * semi_axes(moments, self._mass)[..., None]
        outlines = [json_numbers(sole[:, _outline(sole)]) for sole in soles.swapaxes(0, 1)]
        patches = 1000 * (poses["patches"] - com[:, None, None])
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
            sites = np.concatenate((patches.mean(axis=2).round(), poses["site_loads"]), axis=-1)
            data["others"] = [json_numbers(a[b], 2) for a, b in zip(sites, bearing, strict=True)]
        if np.isfinite(poses["push"]).any():
            data["push"] = json_numbers(poses["push"], 3)
        for name in _GROUND_POINTS:
            if np.isfinite(poses[name]).any():
                data[name] = json_numbers(1000 * (poses[name] - com[:, :2]))
        return data


def _outline(sole: Array) -> list[int]:
    """The corners of a sole (N, P, 3) that outline it, in order. A model may list them in any."""
    flattest = sole[np.ptp(sole[..., 2], axis=1).argmin()]
    corners = [(x, y) for x, y, _ in flattest.tolist()]
    return [corners.index(corner) for corner in convex_hull(corners)]
