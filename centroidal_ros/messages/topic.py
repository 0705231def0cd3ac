"""An output topic: which numbers of a state it carries, and where they go in its message."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages.fields import Fields, Serialize
from centroidal_ros.messages.wire import Template

Numbers = Sequence[float]


class Content(NamedTuple):
    """What a message is made from."""

    stamp_ns: int
    world_frame: str
    numbers: Numbers
    shape: Any  # what else the message depends on, such as names


class Topic:
    """Turns states into serialised messages."""

    def __init__(
        self,
        name: str,
        type_name: str,
        serialize: Serialize,
        numbers: Callable[[CentroidalState], Numbers | None],
        fields: Callable[[Content], Fields],
        shape: Callable[[CentroidalState], Hashable] | None = None,
    ) -> None:
        """`numbers` may give None for "nothing to say". `fields` only places the numbers."""
        self.name = name
        self.type_name = type_name
        self.numbers, self.fields, self.shape = numbers, fields, shape
        self._serialize = serialize
        self._template = functools.lru_cache(maxsize=64)(self._learn)

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        """The message for one instant, or None when a value in it is undefined."""
        numbers = self.numbers(state)
        if numbers is None or not math.isfinite(sum(numbers)):
            return None
        shape = self.shape and self.shape(state)
        return self._template(world_frame, len(numbers), shape).write(state.stamp_ns, numbers)

    def _learn(self, world_frame: str, count: int, shape: Hashable) -> Template:
        def ordinary(stamp_ns: int, numbers: Numbers) -> bytes:
            content = Content(stamp_ns, world_frame, numbers, shape)
            return self._serialize(self.type_name, self.fields(content))

        return Template(ordinary, count)
