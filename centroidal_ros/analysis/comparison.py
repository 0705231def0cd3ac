"""The estimate's errors against what the laboratory measured: force plates and gait events."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.state import LOAD_FLOOR
from centroidal_ros.core.support import SupportSeries, polygon_margins
from centroidal_ros.core.trajectory import Trajectory
from centroidal_ros.recordings.recording import Event, PlateReading, Plates

_MISSED = 0.08  # share of body weight that plates have to miss, well over the estimate's error
_LASTING = 0.5  # [s] for which they have to miss it, longer than an impact
_UNDER_FOOT = 0.05  # [m] outside a sole, within which a plate's centre of pressure is that foot's
_OTHER_MASS = 0.2  # share of the mass; part of a stride, or a foot half on a plate, gives less
_SAME_EVENT = 0.2  # [s] between a marked event and ours, well under half a stride
_POINTS = {"zmp": "the ZMP", "cop_estimate": "the estimated CoP"}
_KINDS = {"contact": "contacts", "toe_off": "toe-offs"}


class Comparison:
    """Add every series, then read. An error is the estimate less the measurement."""

    def __init__(self, plates: Plates | None = None, events: Sequence[Event] = ()) -> None:
        self._plates, self._events = plates, events
        self._squares: dict[str, Array] = defaultdict(lambda: np.zeros(2))  # sum and count
        self._loads = np.zeros(2)  # [N]: sums of the measured and the estimated vertical force
        self._contacts: list[tuple[Array, Mask]] = []  # times [s], and the feet that touch

    def add(self, series: Trajectory) -> None:
        self._mass, self._weight, self._feet = series.mass, series.weight, series.support.names
        if self._events:
            self._contacts.append((series.time, series.support.touching))
        if self._plates:
            measured = self._plates.at(series.stamp_ns)
            rows = compared_instants(series, measured)
            self._loads += measured.force[rows, 2].sum(), series.force[rows, 2].sum()
            error = series.force - measured.force
            errors = {"vertical_force": error[:, 2:], "horizontal_force": error[:, :2]}
            errors |= {name: getattr(series, name) - measured.cop for name in _POINTS}
            for name, values in errors.items():
                squares = (values[rows] ** 2).sum(axis=1)
                self._squares[name] += np.nansum(squares), np.isfinite(squares).sum()

    def figures(self) -> dict[str, Any]:
        """As `--json` writes them: `plates` and `events`, each None without any. All is SI."""
        return {"plates": self._plate_figures() or None, "events": self._event_figures() or None}

    def doubt(self) -> str:
        """A warning if the plates bear another mass than the body was given; else empty."""
        mass = self._plate_figures().get("mass")
        if not mass or abs(mass / self._mass - 1) < _OTHER_MASS:
            return ""
        return (
            f"The plates give a mass of {mass:.1f} kg, and the estimate has "
            f"{self._mass:.1f} kg. Check --mass, the plates' scale, and the feet's placing."
        )

    def sentences(self) -> list[str]:
        sentences = [self._describe(self._plate_figures())] if self._plates else []
        for kind, each in self._event_figures().items():
            text = f"Of the file's {each['marked']} {_KINDS[kind]}, {each['found']} were found"
            if each["found"]:
                mean, worst = 1000 * each["mean_error"], 1000 * each["worst_error"]
                text += f", off by {mean:+.0f} ms on average and {worst:+.0f} ms at worst"
            sentences.append(text + ".")
        return sentences

    def _plate_figures(self) -> dict[str, Any]:
        if not self._plates:
            return {}
        measured, estimated = self._loads.tolist()
        mass = self._mass * measured / estimated if estimated > 0 else None
        figures = {"instants": int(self._squares["vertical_force"][1]), "mass": mass}
        for name, (total, count) in self._squares.items():
            figures[f"{name}_rms"] = float(np.sqrt(total / count)) if count else None
        return figures

    def _describe(self, plates: dict[str, Any]) -> str:
        if not plates["mass"]:
            return "The plates never carry the whole body, so nothing is compared with them."
        parts = []
        for name in ("vertical", "horizontal"):
            error = plates[f"{name}_force_rms"]
            parts.append(f"{name} force {error:.0f} N ({error / self._weight:.1%} of body weight)")
        for name, label in _POINTS.items():
            if (error := plates[f"{name}_rms"]) is not None:
                parts.append(f"{label} {1000 * error:.0f} mm")
        return (
            f"RMS errors against the plates, in the {plates['instants']} instants when they carry "
            f"the whole body: {', '.join(parts)}. They give a mass of {plates['mass']:.1f} kg."
        )

    def _event_figures(self) -> dict[str, Any]:
        if not self._events:
            return {}
        times, touching = map(np.concatenate, zip(*self._contacts, strict=True))
        changes = np.diff(touching.astype(int), axis=0)
        figures = {}
        for kind, sign in (("contact", 1), ("toe_off", -1)):
            ours = {foot: times[1:][changes[:, n] == sign] for n, foot in enumerate(self._feet)}
            errors = [
                min(ours.get(side, times[:0]) - time, key=abs, default=np.inf)
                for time, side, its_kind in self._events
                if its_kind == kind and times.min() < time <= times.max()
            ]
            close = [error for error in errors if abs(error) <= _SAME_EVENT]
            if errors:
                figures[kind] = {
                    "marked": len(errors),
                    "found": len(close),
                    "mean_error": float(np.mean(close)) if close else None,
                    "worst_error": max(close, key=abs, default=None),
                }
        return figures


def compared_instants(series: Trajectory, measured: PlateReading) -> Mask:
    """(N,): the plates carry the whole body, and there is an estimate to compare with them."""
    rows = _on_plates(series.support, measured) & series.support.on_feet
    rows &= np.isfinite(series.force + measured.force).all(axis=1)
    rows &= measured.force[:, 2] > LOAD_FLOOR * series.weight  # less may be a plate's drift
    return rows


def find_missed_weight(series: Trajectory, measured: PlateReading) -> None:
    """Set `other_wrench` to what the plates under the feet miss, which something else bears.

    An unseen contact is inferred only if they miss much for long, and show the whole weight at
    another time, since the mass may be wrong.
    """
    from scipy.ndimage import binary_opening

    support, loaded = series.support, np.isfinite(measured.points[..., 0])
    under = polygon_margins(support.points, support.active, measured.points[..., :2]) > -_UNDER_FOOT
    rows = _on_plates(support, measured) & loaded.any(axis=1) & (under == loaded).all(axis=1)
    moments = np.nansum(np.cross(measured.points - series.com[:, None], measured.forces), axis=1)
    missed = np.hstack((series.force - measured.force, series.torque - moments))
    missed[~rows] = np.nan
    series.other_wrench = missed
    window = np.ones(max(np.searchsorted(series.time, series.time[0] + _LASTING), 1), bool)
    share = missed[:, 2] / series.weight
    whole, short = (binary_opening(x, window) for x in (abs(share) < _MISSED, share > _MISSED))
    if whole.any() and (short := short & ~support.other).any():
        patches = support.patches._replace(unseen=support.patches.unseen | short, any=True)
        unknown = np.where(short, "the plates miss part of the weight", support.unknown)
        series.support = replace(support, patches=patches, unknown=unknown)
        if series.pressure is not None:
            series.pressure.cop[short] = np.nan


def _on_plates(support: SupportSeries, measured: PlateReading) -> Mask:
    """(N,): no foot beside the plates bears part of the body.

    A centre of pressure that is under neither foot is that of both, on one plate.
    """
    whole, centres = np.ones_like(support.active[:, 0]), measured.points[..., :2]
    margins = [polygon_margins(sole, whole, centres) for sole in support.points.swapaxes(0, 1)]
    on_plate = np.column_stack([(each > -_UNDER_FOOT).any(axis=1) for each in margins])
    astride = on_plate.any(axis=1) & (support.touching & ~on_plate).any(axis=1)
    return np.asarray(~astride)
