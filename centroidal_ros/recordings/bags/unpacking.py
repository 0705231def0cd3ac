"""Unpacks a bag's data up to a limit, and gives what there is of data that is cut short."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.compression import damage_errors, unpacking

_PIECE = 2**16


def decompress(data: bytes, method: str, source: Path) -> bytes:
    """One chunk or message of `source`."""
    if not method:
        return data
    return b"".join(_pieces(io.BytesIO(data), method, limits.MAX_RECORD_BYTES, source))


def decompress_file(source: Path, target: Path) -> None:
    """Unpack a whole zstd file."""
    plausible = limits.MAX_RECORD_BYTES + limits.MAX_COMPRESSION_RATIO * source.stat().st_size
    with source.open("rb") as packed, target.open("wb") as plain:
        limit = min(plausible, limits.MAX_DECOMPRESSED_BYTES)
        plain.writelines(_pieces(packed, "zstd", limit, source))


def too_large(source: Path, limit: int) -> InputError:
    return InputError(
        f"{source} holds data that unpacks to more than the limit, {limit >> 20} MiB."
    )


def _pieces(packed: IO[bytes], method: str, limit: int, source: Path) -> Iterator[bytes]:
    if method not in ("zstd", "lz4"):
        raise InputError(f"{source} is compressed with {method!r:.20}, not with zstd or lz4.")
    reader = unpacking(packed, method)
    size = 0
    with contextlib.suppress(*damage_errors(method)):  # the caller finds its records cut short
        while piece := reader.read1(_PIECE):
            size += len(piece)
            if size > limit:
                raise too_large(source, limit)
            yield piece
