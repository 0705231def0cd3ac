"""`functools.cached_property` as Python 3.12 has it: without the lock, which costs more than many
of the values behind it."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """An attribute that is worked out on first use."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        # Touching `__dict__` would slow down the instance's other attributes.
        setattr(instance, self._name, value := self._compute(instance))
        return value
