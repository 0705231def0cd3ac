"""Between a series of states and its instants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import CentroidalState, Ground, MeasuredContact, Pressure
from centroidal_ros.core.support import Support

Trajectory = CentroidalState

_VECTORS = ("com", "com_velocity", "inertia", "angular_momentum", "force", "torque")
_UNMEASURED = MeasuredContact(np.full(6, np.nan), np.full(6, np.nan))
_CHUNK = 2048  # states gathered into one series


def stack(states: Sequence[CentroidalState]) -> CentroidalState:
    """One series from the live estimator's states, which share a mass and a body."""
    measured = None
    if any(state.measured for state in states):
        readings = np.array([state.measured or _UNMEASURED for state in states])
        measured = MeasuredContact(readings[:, 0], readings[:, 1])
    pressures = [state.pressure for state in states if state.pressure]
    arrays: dict[str, Any] = {
        name: np.array([getattr(state, name) for state in states])
        for name in ("stamp_ns", "airborne", *_VECTORS)
    }
    return CentroidalState(
        mass=states[0].mass,
        ground=Ground.series([state.ground for state in states]),
        body=_Stack(states),
        measured=measured,
        pressure=Pressure(*map(np.array, zip(*pressures, strict=True))) if pressures else None,
        find_support=lambda _: Support.series([state.support for state in states]),
        **arrays,
    )


def in_series(states: Iterable[CentroidalState]) -> Iterator[CentroidalState]:
    """Consecutive series, so that a long recording is never held whole."""
    states = iter(states)
    while chunk := list(islice(states, _CHUNK)):
        yield stack(chunk)


def instants(
    series: CentroidalState, rows: Sequence[int] | None = None
) -> Iterator[CentroidalState]:
    """Each state of a series on its own, or only those in `rows`."""
    count = len(series.stamp_ns)
    rows = range(count) if rows is None else rows
    if isinstance(series.body, _Stack):
        for state in map(series.body.states.__getitem__, rows):
            state.person = series.person
            yield state
        return
    stamps_ns = series.stamp_ns.tolist()
    grounds = series.ground.rows(count)
    airborne = np.broadcast_to(series.airborne, count).tolist()
    details: dict[str, Any] = {}
    # These cost far less for a whole series than one instant at a time.
    known = ("margins", "angular_velocity", "zmp", "cop", "external_wrench") * (len(rows) == count)
    for row in rows:
        measured = series.measured and MeasuredContact(*(part[row] for part in series.measured))
        state = CentroidalState(
            stamp_ns=stamps_ns[row],
            mass=series.mass,
            ground=grounds[row],
            body=_Row(series.body, details, row),
            airborne=airborne[row],
            measured=measured,
            pressure=series.pressure and Pressure(*(part[row] for part in series.pressure)),
            find_support=partial(_support_at, series, row),
            person=series.person,
            **{name: getattr(series, name)[row] for name in _VECTORS},
        )
        for name in known:
            setattr(state, name, getattr(series, name)[row])
        yield state


def _support_at(series: CentroidalState, row: int, _: CentroidalState) -> Support:
    return series.support.at(row)


@dataclass
class _Stack:
    """The bodies of many instants as that of a series."""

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


class _Row:
    """One instant of a series' body, with whatever details that kind of body has."""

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
