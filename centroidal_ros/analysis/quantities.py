"""The quantities that a summary gives statistics of, and the warnings that cast doubt on them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.trajectory import Trajectory


class Quantity(NamedTuple):
    label: str
    unit: str  # as shown
    scale: float  # from SI, or from a share of body weight, to that unit
    digits: int
    of: Callable[[Trajectory], Array]


def _size(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=1))


QUANTITIES = {
    "com_height": Quantity("CoM height", "m", 1, 3, lambda s: s.com[:, 2] - s.ground.height),
    "speed": Quantity(
        "Speed over the ground", "m/s", 1, 3,
        lambda s: _size(s.com_velocity[:, :2] - np.transpose(s.ground.velocity)),
    ),
    "vertical_load": Quantity(
        "Vertical force", "% weight", 100, 1, lambda s: s.force[:, 2] / s.weight
    ),
    "horizontal_load": Quantity(
        "Horizontal force", "% weight", 100, 1, lambda s: _size(s.force[:, :2]) / s.weight
    ),
    "angular_momentum": Quantity(
        "Angular momentum", "kg m^2/s", 1, 3, lambda s: _size(s.angular_momentum)
    ),
    "xcom_margin": Quantity("XCoM margin", "mm", 1000, 1, lambda s: s.margins[:, 0]),
    "zmp_margin": Quantity("ZMP margin", "mm", 1000, 1, lambda s: s.margins[:, 1]),
    "external_force": Quantity(
        "External force", "N", 1, 1, lambda s: _size(s.external_wrench[:, :3])
    ),
}  # fmt: skip

# Besides the quantities, "gait" is the timing of the contacts and "steps" is their geometry.
_BELT = ("speed", "xcom_margin", "steps")
_FLOOR = ("com_height", "xcom_margin", "zmp_margin", "gait", "steps")
_ALL = (*QUANTITIES, "gait", "steps")
DOUBTED_BY = {  # the key of a warning
    "feet slide": _BELT,
    "unsupported": _FLOOR,
    "floor": _FLOOR,
    "body off the floor": _FLOOR,
    "drift": ("com_height",),
    "implausible mass": ("angular_momentum",),
    "trunk not seen": ("angular_momentum", "zmp_margin"),
    "default sole": ("xcom_margin", "zmp_margin"),
    "two publishers": _ALL,
    "two clocks": _ALL,
    "upside down": _ALL,
    "feet without sensors": ("external_force",),
    "sensor sign": ("external_force",),
    "joint units": _ALL,
    "time unit": _ALL,
    "unknown unit": _ALL,
    "up axis": _ALL,
    "body sideways": _ALL,
    "tilted axes": _ALL,
}


def doubts(warnings: Mapping[str, str]) -> dict[str, str]:
    """For each figure in doubt, the first of the `warnings`, by key, that makes it so."""
    found: dict[str, str] = {}
    for key, text in warnings.items():
        for figure in DOUBTED_BY.get(key, ()):
            found.setdefault(figure, text)
    return found


class RunningStatistics:
    """Running statistics of the defined values of one quantity."""

    def __init__(self) -> None:
        self.count = 0
        self._sum = self._squares = 0.0
        self._least, self._most = (math.inf, 0.0), (-math.inf, 0.0)  # value, time

    def add(self, values: Array, times: Array) -> None:
        defined = np.isfinite(values)
        if len(values := values[defined]):
            self.count += len(values)
            self._sum += float(values.sum())
            self._squares += float(values @ values)
            least, most = (
                (float(values[row]), float(times[defined][row]))
                for row in (values.argmin(), values.argmax())
            )
            self._least, self._most = min(self._least, least), max(self._most, most)

    def figures(self, instants: int) -> dict[str, Any]:
        mean = self._sum / self.count
        return {
            "mean": mean,
            "sd": max(self._squares / self.count - mean**2, 0.0) ** 0.5,
            **dict(zip(("min", "min_time"), self._least, strict=True)),
            **dict(zip(("max", "max_time"), self._most, strict=True)),
            "defined": self.count / instants,
        }
