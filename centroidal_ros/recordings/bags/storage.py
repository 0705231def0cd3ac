"""What the storage formats of bags share: the names of their files, and their raw messages."""

import re
from pathlib import Path
from typing import NamedTuple

METADATA = "metadata.yaml"
BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")
_NAMINGS = (  # from Lyrical on, and before
    r"(?P<number>\d+)_(?P<bag>.*)_\d{4}(_\d\d){2}-\d\d(_\d\d){2}",
    r"(?P<bag>.*?)(_(?P<number>\d+))?",
)
# The time at which it was recorded [ns], its topic, and its CDR bytes.
RawMessage = tuple[int, str, bytes]


class MessageType(NamedTuple):
    name: str  # "package/msg/Name"
    definition: str = ""  # in .msg syntax, with its dependencies; empty if the bag has none


class Part(NamedTuple):
    """One file of a rosbag2."""

    bag: str
    number: int
    path: Path


def parts_in(folder: Path) -> list[Part]:
    """In order. A file comes just before its own compressed copy."""
    parts = []
    for path in folder.iterdir():
        found = (re.fullmatch(rf"{naming}\.(mcap|db3)(\.zstd)?", path.name) for naming in _NAMINGS)
        if match := next(filter(None, found), None):
            parts.append(Part(match["bag"], int(match["number"] or 0), path))
    return sorted(parts)
