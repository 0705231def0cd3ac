"""What a pickle may name, and our own stand-in for each name.

Not even numpy's constructors are handed to the file: given the chance they would allocate any
size, or take raw bytes for object pointers.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from centroidal_ros.errors import InputError
from centroidal_ros.recordings.limits import checked_count

_PLAIN_DTYPE = re.compile(r"[<>|=]?[biufcSUO]\d{0,6}")
_ATOMS = (str, bytes, int, float, type(None))


@dataclass
class Unfinished:
    """A dtype or array whose content follows later in the pickle."""

    kind: str  # "dtype", "array" or "joblib"
    value: Any = None


def plain_dtype(code: object) -> np.dtype:
    """The dtype for a code such as '<f4'. Records and other exotic types are refused."""
    if not isinstance(code, str) or not _PLAIN_DTYPE.fullmatch(code):
        raise InputError("it has an array of something other than numbers, text or plain objects.")
    return np.dtype("O" if "O" in code else code)


def make_array(content: Any, dtype: np.dtype, shape: Any, order: str = "C") -> np.ndarray:
    """An array from its bytes, or from a list if it holds objects."""
    count = checked_count(shape, dtype.itemsize)
    if dtype.hasobject:
        if not isinstance(content, list) or len(content) != count:
            raise ValueError("an array of objects does not match its shape")
        items = np.empty(count, dtype=object)
        for index, item in enumerate(content):
            items[index] = item
        return items.reshape(shape)
    if isinstance(content, str):  # as Python 2 wrote bytes
        content = content.encode("latin1")
    if not isinstance(content, bytes | bytearray):
        raise ValueError("an array has no content")
    return np.frombuffer(content, dtype).reshape(shape, order="F" if order == "F" else "C")


def checked_keys(keys: Iterable[Any]) -> list[Any]:
    """Keys or set members that are safe to hash: nested tuples could take for ever."""
    listed = list(keys)
    for key in listed:
        if not all(isinstance(part, _ATOMS) for part in (key if type(key) is tuple else (key,))):
            raise InputError("it has a dictionary key that is neither text nor a number.")
    return listed


def _scalar(dtype: np.dtype, content: Any = b"") -> Any:
    return make_array(content, dtype, ()).item() if dtype.itemsize else ""


def _from_buffer(content: Any, dtype: np.dtype, shape: Any, order: str, axes: Any = None) -> Any:
    array = make_array(content, dtype, shape, order)
    return array if axes is None else array.transpose(axes)


def _bytes(content: Any = b"", encoding: str = "latin1") -> bytes:
    if not isinstance(content, str | bytes) or encoding not in ("latin1", "latin-1"):
        raise ValueError("bytes are stored in an unknown way")
    return content.encode("latin1") if isinstance(content, str) else content


def _dictionary(pairs: Any = ()) -> dict:
    return dict(zip(checked_keys(k for k, _ in pairs), (v for _, v in pairs), strict=True))


_BUILTINS: dict[str, Callable[..., Any]] = {
    "dict": _dictionary,
    "list": lambda: [],
    "set": lambda items=(): set(checked_keys(items)),
    "frozenset": lambda items=(): frozenset(checked_keys(items)),
    "bytes": _bytes,
    "bytearray": _bytes,
}
_NUMPY_CORE: dict[str, Callable[..., Any]] = {
    "multiarray._reconstruct": lambda *_: Unfinished("array"),
    "multiarray.scalar": _scalar,
    "numeric._frombuffer": _from_buffer,
}
ALLOWED: dict[str, Callable[..., Any]] = {
    "numpy.dtype": lambda code, *_: Unfinished("dtype", plain_dtype(code)),
    "numpy.ndarray": lambda *_: Unfinished("array"),
    "joblib.numpy_pickle.NumpyArrayWrapper": lambda: Unfinished("joblib"),
    "collections.OrderedDict": _dictionary,
    "collections.defaultdict": lambda *_: {},
    "_codecs.encode": _bytes,
    **{f"{module}.{name}": make for name, make in _BUILTINS.items()
       for module in ("builtins", "__builtin__")},
    **{f"numpy.{core}.{name}": make for name, make in _NUMPY_CORE.items()
       for core in ("core", "_core")},
}  # fmt: skip


@dataclass(frozen=True)
class Name:
    """An entry of the allow-list, as it lies on the pickle's stack."""

    text: str


def look_up(module: str, name: str) -> Name:
    text = f"{module}.{name}"
    if text not in ALLOWED:
        advice = " Save tensors with .numpy()." if module.startswith("torch") else ""
        raise InputError(
            f"refused, because the pickle names {text!r:.80}. Only numpy arrays and plain "
            f"containers are allowed, so that a file cannot run code.{advice}"
        )
    return Name(text)
