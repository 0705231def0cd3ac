"""What the two storage formats of rosbag2 have in common.

They are read here, and not by the `rosbags` library, which refuses a file that is cut short and
sets no limit to what it decompresses. The messages in them are decoded by `rosbags`.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

# The time at which it was recorded [ns], its topic, and its CDR bytes.
RawMessage = tuple[int, str, bytes]


class MessageType(NamedTuple):
    name: str  # "package/msg/Name"
    definition: str = ""  # in .msg syntax, with its dependencies; empty if the bag has none


class Storage(Protocol):
    """One file of a bag."""

    topics: dict[str, MessageType]  # those that have messages

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """In order of time; those of one time in the order in which they were written."""
