"""The compressions of joblib and rosbag2, as streams, so that a reader can stop at its limit."""

import contextlib
import io
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings import limits

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_METHODS = {  # what such a file starts with, and the module that packs and unpacks it
    "zlib": (b"\x78", "zlib"),
    "gzip": (b"\x1f\x8b", "gzip"),
    "bz2": (b"BZh", "bz2"),
    "xz": (b"\xfd7zXZ", "lzma"),
    "lzma": (b"\x5d\x00", "lzma"),
    "lz4": (b"\x04\x22\x4d\x18", "lz4.frame"),
    "zstd": (ZSTD_MAGIC, "zstandard"),
}


def find_compression(path: Path) -> str:
    """The name of a file's compression; empty if it has none."""
    start = limits.start_of(path, 8)
    return next((name for name, (magic, _) in _METHODS.items() if start.startswith(magic)), "")


def unpacking(packed: IO[bytes], compression: str) -> Any:
    """A buffered binary file that gives the plain content."""
    if compression == "zlib":
        return io.BufferedReader(_Inflater(packed))
    if compression == "zstd":
        unpacker = _module(compression).ZstdDecompressor()
        return io.BufferedReader(unpacker.stream_reader(packed, read_across_frames=True))
    return _module(compression).open(packed) if compression else packed


def decompress(data: bytes, method: str, source: Path) -> bytes:
    """One chunk or message of a bag's file, `source`."""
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


def compressed(data: bytes, compression: str) -> bytes:
    if compression == "lzma":
        return lzma.compress(data, format=lzma.FORMAT_ALONE)
    return _module(compression).compress(data) if compression else data


def _module(compression: str) -> Any:
    _, module = _METHODS[compression]
    package, _, _ = module.partition(".")
    return require(module, f"A file compressed with {compression}", f"pip install {package}")


class _Inflater(io.RawIOBase):
    """A bare zlib stream as a file, which the standard library lacks."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._zlib = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._file.read(2**16)
            data = self._zlib.decompress(packed, len(buffer))
            if data or not packed:
                buffer[: len(data)] = data
                return len(data)
        return 0
