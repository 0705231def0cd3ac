"""The compressions that joblib offers, read under a limit on the decompressed size."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings.clips import limits

_MAGIC = {
    b"\x78": "zlib",
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ": "xz",
    b"\x5d\x00": "lzma",
    b"\x04\x22\x4d\x18": "lz4",
}
_MAX_LINE = 16 * limits.MIB  # only the text protocol of pickle has lines


class LimitedStream:
    """Reads exactly what is asked for, and refuses before reading what would pass a limit."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file = file
        self._limit = limit
        self._used = 0

    def read(self, size: int) -> bytes:
        self._count(size)
        data = self._file.read(size)
        if len(data) < size:
            raise InputError("it ends too early; the copy or download may be incomplete.")
        return data

    def readline(self) -> bytes:
        line = self._file.readline(_MAX_LINE)
        self._count(len(line))
        return line

    def _count(self, size: int) -> None:
        self._used += size
        if size > limits.MAX_ARRAY_BYTES or self._used > self._limit:
            limits.check_bytes(size, limits.MAX_ARRAY_BYTES, "one of its values")
            limits.check_bytes(self._used, self._limit, "its decompressed content")


def find_compression(path: Path) -> str:
    """The name of a file's compression; empty if it has none."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), "")


@contextlib.contextmanager
def decompressed(path: Path, compression: str) -> Iterator[LimitedStream]:
    with path.open("rb") as file:
        if not compression:
            yield LimitedStream(file, limits.MAX_FILE_BYTES)
            return
        stream: Any
        if compression == "zlib":
            stream = io.BufferedReader(_Inflater(file))
        else:
            stream = _module(compression).open(file)
        with stream:
            yield LimitedStream(stream, limits.MAX_DECOMPRESSED_BYTES)


def compressed(data: bytes, compression: str) -> bytes:
    if compression == "lzma":
        return lzma.compress(data, format=lzma.FORMAT_ALONE)
    return _module(compression).compress(data) if compression else data


@functools.cache
def _module(compression: str) -> Any:
    if compression == "lz4":
        return require("lz4.frame", "A clip compressed with LZ4", "pip install lz4")
    return {"zlib": zlib, "gzip": gzip, "bz2": bz2, "xz": lzma, "lzma": lzma}[compression]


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
