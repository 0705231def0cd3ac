"""A few figures about a whole recording, gathered a series at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from centroidal_ros.analysis.gait import measure_gait
from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.pendulum import leg_stiffness
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.timeline import RESTART_NS

_CARRIED = 0.75  # share of body weight that the smearing of a flight's edges does not explain
_MAX_UNSUPPORTED = 0.04  # share of instants that are carried with no foot down
_MIN_JUDGED = 0.5  # share of instants that have a force to check the contacts against


class _Spread:
    """Running statistics of the defined values of one quantity."""

    def __init__(self) -> None:
        self.count = 0
        self._sum = self._squares = 0.0
        self._least, self._most = math.inf, -math.inf

    def add(self, values: Array) -> None:
        if len(values := values[np.isfinite(values)]):
            self.count += len(values)
            self._sum += values.sum()
            self._squares += float(values @ values)
            self._least, self._most = min(self._least, values.min()), max(self._most, values.max())

    def figures(self) -> tuple[float, ...]:
        """Mean, standard deviation, least and greatest."""
        mean = self._sum / self.count
        return mean, max(self._squares / self.count - mean**2, 0.0) ** 0.5, self._least, self._most


class Summary:
    def __init__(self) -> None:
        self.count = 0
        self._mass = 0.0
        self._spreads: dict[str, _Spread] = defaultdict(_Spread)
        self._feet: tuple[str, ...] = ()
        self._stamps_ns: list[Stamps] = []
        self._contacts: list[Mask] = []
        self._stiffnesses: list[float] = []
        self._judged = self._unsupported = 0

    def add(self, series: CentroidalState) -> None:
        self.count += len(series.stamp_ns)
        self._mass, self._feet = series.mass, series.support.names
        for label, values in _quantities(series):
            self._spreads[label].add(values)
        self._stamps_ns.append(series.stamp_ns)
        self._contacts.append(series.support.touching)
        self._stiffnesses += leg_stiffness(series).tolist()
        load = series.force[:, 2] / series.weight
        self._judged += int(np.isfinite(load).sum())
        self._unsupported += int((load[~self._contacts[-1].any(axis=1)] > _CARRIED).sum())

    def table(self) -> list[str]:
        """Lines of text. There has to have been a series."""
        lines = [
            f"{self.count} instants over {self._times()[-1]:.2f} s, mass {self._mass:.2f} kg",
            f"{'':30}{'mean':>9}{'SD':>9}{'min':>9}{'max':>9}{'defined':>9}",
        ]
        for label, spread in self._spreads.items():
            if spread.count:
                digits = 1 if "%" in label or "mm" in label else 3
                cells = "".join(f" {figure:8.{digits}f}" for figure in spread.figures())
                lines.append(f"{label:30}{cells}{spread.count / self.count:9.0%}")
        return lines

    def findings(self) -> list[str]:
        """Sentences about the gait, as far as the forces bear the contacts out."""
        if not self._feet or self._judged < _MIN_JUDGED * self.count:
            return []
        if (share := self._unsupported / self.count) > _MAX_UNSUPPORTED:
            return [
                f"The gait is not judged: in {share:.0%} of instants no foot touches the floor, "
                "yet something carries the body. Contacts and margins are in doubt too. Check "
                "ground_height; for a motion clip whose feet float, use centroidal audit."
            ]
        contact = np.concatenate(self._contacts)
        findings = [measure_gait(self._times(), contact, self._feet).describe()]
        if count := len(self._stiffnesses):
            findings.append(
                f"Leg stiffness is {np.median(self._stiffnesses) / 1000:.1f} kN/m "
                f"(median of {count} stance{'s' * (count > 1)} between flights)."
            )
        return findings

    def _times(self) -> Array:
        """[s] from the start, less the jumps of a clock that loops or pauses."""
        stamps_ns = np.concatenate(self._stamps_ns)
        steps_ns = np.diff(stamps_ns, prepend=stamps_ns[0])
        return np.cumsum(steps_ns * ((steps_ns > 0) & (steps_ns <= RESTART_NS))) / NS_PER_S


def _quantities(series: CentroidalState) -> Iterator[tuple[str, Array]]:
    def size(vectors: Array) -> Array:
        return np.asarray(np.linalg.norm(vectors, axis=1))

    percent = 100 / series.weight
    yield "CoM height [m]", series.com[:, 2] - series.ground.height
    yield "Speed over the ground [m/s]", size(series.com_velocity[:, :2] - series.ground.velocity)
    yield "Vertical force [% weight]", series.force[:, 2] * percent
    yield "Horizontal force [% weight]", size(series.force[:, :2]) * percent
    yield "Angular momentum [kg m^2/s]", size(series.angular_momentum)
    yield "XCoM margin [mm]", series.margins[:, 0] * 1000
    yield "ZMP margin [mm]", series.margins[:, 1] * 1000
    yield "External force [N]", size(series.external_wrench[:, :3])
