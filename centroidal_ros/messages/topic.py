"""An output topic: which numbers of a state it carries, and where they go in its message."""

import functools
from collections.abc import Callable, Hashable, Sequence
from math import hypot, isfinite
from typing import Any, NamedTuple, Protocol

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


class Topic(Protocol):
    """Turns states into serialised messages."""

    name: str
    type_name: str

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        """The message to send at this instant, if any."""


def templates(
    type_name: str, serialize: Serialize, fields: Callable[[Content], Fields]
) -> Callable[[str, int, Hashable], Template]:
    """The template for a world frame, a count of numbers and a shape, each learnt once.

    `fields` only places the numbers; it must not compute with them.
    """

    @functools.lru_cache(maxsize=64)
    def learn(world_frame: str, count: int, shape: Hashable) -> Template:
        def ordinary(stamp_ns: int, numbers: Numbers) -> bytes:
            return serialize(type_name, fields(Content(stamp_ns, world_frame, numbers, shape)))

        return Template(ordinary, count)

    return learn


class InstantTopic:
    """A message for every instant at which all its numbers are defined."""

    def __init__(
        self,
        name: str,
        type_name: str,
        serialize: Serialize,
        numbers: Callable[[CentroidalState], Numbers],
        fields: Callable[[Content], Fields],
        shape: Callable[[CentroidalState], Hashable] | None = None,
    ) -> None:
        self.name, self.type_name = name, type_name
        self._numbers, self._shape = numbers, shape
        self._template = templates(type_name, serialize, fields)
        self._key: tuple[str, int, Hashable] | None = None  # of the template behind `_write`

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        numbers = self._numbers(state)
        if not isfinite(hypot(*numbers)):
            return None
        key = world_frame, len(numbers), self._shape and self._shape(state)
        if key != self._key:
            self._write, self._key = self._template(*key).write, key
        return self._write(state.stamp_ns, numbers)
