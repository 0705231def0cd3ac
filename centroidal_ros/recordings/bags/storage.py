"""What the two storage formats of rosbag2 share: file names, messages, and limited unpacking."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.compression import unpacking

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
    is_plain: bool  # not compressed as a whole
    path: Path


def parts_in(folder: Path) -> list[Part]:
    """In order, with a compressed file before its plain twin."""
    parts = []
    for path in folder.iterdir():
        found = (re.fullmatch(rf"{naming}\.(mcap|db3)(\.zstd)?", path.name) for naming in _NAMINGS)
        if match := next(filter(None, found), None):
            parts.append(
                Part(match["bag"], int(match["number"] or 0), path.suffix != ".zstd", path)
            )
    return sorted(parts)


def decompress(data: bytes, method: str, source: Path) -> bytes:
    """One chunk or message of `source`."""
    pieces = unpacked(io.BytesIO(data), method, limits.MAX_RECORD_BYTES, source)
    return b"".join(pieces) if method else data


def unpacked(packed: IO[bytes], method: str, limit: int, source: Path) -> Iterator[bytes]:
    """The plain content in pieces, up to any damage."""
    if method not in ("zstd", "lz4"):
        raise InputError(f"{source} is compressed with {method!r:.20}, not with zstd or lz4.")
    reader, size = unpacking(packed, method), 0
    with contextlib.suppress(Exception):  # the caller finds its records cut short
        while (piece := reader.read1(2**16)) and (size := size + len(piece)) <= limit:
            yield piece
    if size > limit:
        raise InputError(f"{source} unpacks to more than the limit, {limit >> 20} MiB.")
