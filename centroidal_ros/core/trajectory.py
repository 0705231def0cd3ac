"""The centroidal states of N instants, as columns. Frames and units are those of `state.py`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.ground_points import capture_point, moment_pivot, zero_moment_point
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.state import (
    LOAD_FLOOR,
    MIN_LOAD,
    Centroidal,
    CentroidalState,
    Ground,
    MeasuredContact,
    Pressure,
)
from centroidal_ros.core.support import Support, SupportSeries

_VECTORS = ("com", "com_velocity", "inertia", "angular_momentum", "force", "torque")
_UNMEASURED = MeasuredContact(np.full(6, np.nan), np.full(6, np.nan))
_CHUNK = 2048  # states gathered into one trajectory


class GroundSeries(NamedTuple):
    """`Ground`, as columns."""

    gravity: float
    height: Array  # (N,)
    velocity: Array  # (N, 2)

    @classmethod
    def stack(cls, instants: Sequence[Ground]) -> "GroundSeries":
        _, heights, velocities = zip(*instants, strict=True)
        return cls(instants[0].gravity, np.array(heights), np.array(velocities))


def _without_feet(series: "Trajectory") -> SupportSeries:
    return SupportSeries.stack([Support.without_feet()] * len(series.com))


@dataclass
class Trajectory(Centroidal):
    """A stretch of a recording. Each attribute is that of `CentroidalState`, with a time axis."""

    stamp_ns: Stamps
    ground: GroundSeries
    airborne: Mask
    find_support: Callable[["Trajectory"], SupportSeries] = _without_feet

    @property
    def time(self) -> Array:
        return np.asarray(self.stamp_ns / NS_PER_S)

    @property
    def weight(self) -> float:
        return self.mass * self.ground.gravity

    @lazy
    def support(self) -> SupportSeries:
        return self.find_support(self)

    @lazy
    def height(self) -> Array:
        height = self.com[:, 2] - self.ground.height
        return np.where(height > 0.0, height, np.nan)

    @lazy
    def xcom(self) -> Array:
        velocity = self.com_velocity[:, :2] - self.ground.velocity
        point = capture_point([*self.com.T], [*velocity.T], self.height, self.ground.gravity)
        return np.column_stack(point)

    @lazy
    def cmp(self) -> Array:
        return np.column_stack(
            moment_pivot([*self.com.T], [*self.force.T], self.height, self._load)
        )

    @lazy
    def zmp(self) -> Array:
        return np.column_stack(zero_moment_point([*self.cmp.T], [*self.torque.T], self._load))

    @lazy
    def cop(self) -> Array:
        if self.measured is None:
            return np.full((len(self.com), 2), np.nan)
        wrench = [*self.measured.wrench.T]
        load = np.where(wrench[2] >= MIN_LOAD * self.weight, wrench[2], np.nan)
        pivot = moment_pivot([*self.com.T], wrench, self.height, load)
        return np.column_stack(zero_moment_point(pivot, wrench[3:], load))

    @lazy
    def margins(self) -> Array:
        return self.support.margins(np.stack((self.xcom, self.zmp, self.com[:, :2]), axis=1))

    @property
    def _load(self) -> Array:
        """[N] by which the CMP and the ZMP divide."""
        vertical = self.force[:, 2]
        loaded = (vertical >= MIN_LOAD * self.weight) & ~self.airborne
        return np.where(loaded, np.maximum(vertical, LOAD_FLOOR * self.weight), np.nan)


def stack(states: Sequence[CentroidalState]) -> Trajectory:
    """One trajectory from the live estimator's states, which share a mass and a body."""
    measured = None
    if any(state.measured for state in states):
        readings = np.array([state.measured or _UNMEASURED for state in states])
        measured = MeasuredContact(readings[:, 0], readings[:, 1])
    pressures = [state.pressure for state in states if state.pressure]
    arrays: dict[str, Any] = {
        name: np.array([getattr(state, name) for state in states])
        for name in ("stamp_ns", "airborne", *_VECTORS)
    }
    return Trajectory(
        mass=states[0].mass,
        ground=GroundSeries.stack([state.ground for state in states]),
        body=_StackedBody(states),
        measured=measured,
        pressure=Pressure(*map(np.array, zip(*pressures, strict=True))) if pressures else None,
        find_support=lambda _: SupportSeries.stack([state.support for state in states]),
        **arrays,
    )


def in_series(states: Iterable[CentroidalState]) -> Iterator[Trajectory]:
    """Consecutive trajectories, so that a long recording is never held whole."""
    states = iter(states)
    while chunk := list(islice(states, _CHUNK)):
        yield stack(chunk)


def instants(series: Trajectory, rows: Iterable[int] | None = None) -> Iterator[CentroidalState]:
    """Each state of a trajectory on its own, or only those in `rows`."""
    gravity, heights, velocities = series.ground
    details: dict[str, Any] = {}
    for row in range(len(series.com)) if rows is None else rows:
        if isinstance(series.body, _StackedBody):
            state = series.body.states[row]
        else:
            state = CentroidalState(
                stamp_ns=series.stamp_ns.item(row),
                mass=series.mass,
                ground=Ground(gravity, heights.item(row), velocities[row].tolist()),
                body=_BodyRow(series.body, details, row),
                airborne=series.airborne.item(row),
                measured=series.measured and MeasuredContact(*(at[row] for at in series.measured)),
                pressure=series.pressure and Pressure(*(at[row] for at in series.pressure)),
                **{name: getattr(series, name)[row] for name in _VECTORS},
            )
            state.margins = series.margins[row]
        state.person, state.support = series.person, series.support.at(row)
        if series.other_wrench is not None:
            state.other_wrench = series.other_wrench[row]
        yield state


@dataclass
class _StackedBody:
    """The bodies of many instants as that of a trajectory."""

    states: Sequence[CentroidalState]

    def bones_at(self, rows: slice) -> Array:
        bones = [state.body.bones for state in self.states[rows]]
        return np.reshape(bones, (len(bones), *self.states[0].body.bones.shape))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "states":  # as copy and pickle ask
            raise AttributeError(name)
        each = [getattr(state.body, name) for state in self.states]
        known = next((value for value in each if value is not None), None)
        values = None
        if known is not None:
            values = np.array([known * np.nan if value is None else value for value in each])
        setattr(self, name, values)
        return values


class _BodyRow:
    """One instant of a trajectory's body, with whatever details that kind of body has."""

    def __init__(self, body: Any, details: dict[str, Any], row: int) -> None:
        self._body, self._details, self._row = body, details, row

    @property
    def bones(self) -> Array:
        """Few of a robot's instants are drawn, and each takes a pass of kinematics."""
        if some := getattr(self._body, "bones_at", None):
            return np.asarray(some(slice(self._row, self._row + 1))[0])
        return np.asarray(self.__getattr__("bones"))

    def __getattr__(self, name: str) -> Any:
        if name not in self._details:
            self._details[name] = getattr(self._body, name)
        value = self._details[name]
        if name == "covariances" and value.ndim == 3:
            pass  # one for the whole series
        elif isinstance(value, np.ndarray):
            value = value[self._row]
        vars(self)[name] = value
        return value
