"""Reads the signals of a sample as plain floats, and puts a mended one back."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample, JointSample
from centroidal_ros.robot.inputs.history import LARGEST
from centroidal_ros.robot.screening.outliers import Vector


class Fields(Protocol):
    """Of one kind of sample."""

    def read(self, sample: Any) -> list[Vector]:
        """A vector for each of the stream's signals; an empty one if it was not measured."""

    def write(self, sample: Any, field: str, value: Vector) -> Any:
        """The sample with the signal of that name mended."""
        return sample._replace(**{field: _merged(getattr(sample, field), value)})


class WrenchFields(Fields):
    def read(self, sample: FootWrenchSample) -> list[Vector]:
        return [tuple(sample.wrench.tolist())]


class ImuFields(Fields):
    def read(self, sample: ImuSample) -> list[Vector]:
        _, quat_xyzw, rate, _, force = sample
        return [
            () if quat_xyzw is None else tuple(quat_xyzw.tolist()),
            tuple(rate.tolist()),
            () if force is None else tuple(force.tolist()),
        ]


class BaseFields(Fields):
    """The pose, as one, and the twist."""

    def read(self, sample: BaseSample) -> list[Vector]:
        _, position, quat_xyzw, twist, _, _ = sample
        pose = *position.tolist(), *quat_xyzw.tolist()
        return [pose, () if twist is None else tuple(twist.tolist())]

    def write(self, sample: BaseSample, field: str, value: Vector) -> Any:
        if field == "twist":
            return super().write(sample, field, value)
        pose = _merged(np.append(sample.position, sample.quat_xyzw), value)
        return sample._replace(position=pose[:3], quat_xyzw=pose[3:])


class JointFields(Fields):
    """Of one set of joints, in whatever order they come."""

    def __init__(self, places: Callable[[tuple[str, ...]], np.ndarray | None]) -> None:
        """`places` gives where the set's joints are among some names; None: all, in order."""
        self._places = places
        self._names: tuple[str, ...] | None = None
        self._take: np.ndarray | None = None

    def read(self, sample: JointSample) -> list[Vector]:
        _, names, position, velocity, effort = sample
        if names is not self._names:
            self._names, self._take = names, self._places(names)
        take, count = self._take, len(names)
        values: list[Vector] = []
        for each in position, velocity, effort:
            if each is None or len(each) != count:
                values.append(())
            else:
                values.append(tuple((each if take is None else each.take(take)).tolist()))
        return values

    def write(self, sample: JointSample, field: str, value: Vector) -> JointSample:
        array, take = getattr(sample, field).copy(), self._places(sample.names)
        rows = slice(None) if take is None else take
        array[rows] = _merged(array[rows], value)
        return sample._replace(**{field: array})


def _merged(stated: Array, mended: Vector) -> Array:
    """The mended values, where the sample has any of its own."""
    return np.where(np.abs(stated) < LARGEST, mended, stated)
