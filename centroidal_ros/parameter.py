"""The type and limits of one parameter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from centroidal_ros.errors import SettingsError, closest

_WANTED = {
    "number": "a number",
    "numbers": "a list of numbers",
    "text": "text",
    "texts": "a list of names",
    "label": "text or an integer",
    "flag": "true or false",
}


@dataclass(frozen=True)
class Parameter:
    """A declaration. `live` ones may change while the node runs."""

    name: str
    kind: str  # a key of _WANTED
    meaning: str
    unit: str = ""
    choices: tuple[str, ...] = ()
    length: int | None = None
    above: float = -math.inf
    least: float = -math.inf
    most: float = math.inf
    live: bool = False

    def check(self, name: str, value: Any) -> Any:
        """The value in its proper type, or an error that speaks of it as `name`."""
        if self.kind not in ("numbers", "texts"):
            return self._check_one(name, value, value)
        if isinstance(value, str) or not isinstance(value, Sequence):
            raise self._wrong_type(name, value)
        if self.length is not None and len(value) != self.length:
            raise SettingsError(f"{name} has {len(value)} values; it needs {self.length}.")
        return tuple(self._check_one(name, item, value) for item in value)

    def _check_one(self, name: str, value: Any, whole: Any) -> Any:
        if isinstance(value, bool):
            if self.kind == "flag":
                return value
        elif self.kind.startswith("number") and isinstance(value, Real):
            return self._check_range(name, float(value))
        elif self.kind == "label" and isinstance(value, int | str):
            return str(value)
        elif self.kind.startswith("text") and isinstance(value, str):
            if self.choices and value not in self.choices:
                raise SettingsError(f"{name} cannot be '{value}'. {closest(value, self.choices)}")
            return value
        raise self._wrong_type(name, whole)

    def _check_range(self, name: str, value: float) -> float:
        for holds, rule in (
            (math.isfinite(value), "be finite"),
            (value > self.above, f"exceed {self.above:g}"),
            (value >= self.least, f"be at least {self.least:g}"),
            (value <= self.most, f"be at most {self.most:g}"),
        ):
            if not holds:
                raise SettingsError(
                    f"{name} is {f'{value} {self.unit}'.strip()}; it has to {rule}."
                )
        return value

    def _wrong_type(self, name: str, value: Any) -> SettingsError:
        return SettingsError(f"{name} is {value!r:.60}; it has to be {_WANTED[self.kind]}.")
