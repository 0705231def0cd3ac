"""Reads pickles, plain or joblib's, as data alone.

`pickle.load` imports and calls whatever a file names. This reader follows the opcodes itself and
imports nothing; see `allow_list` for the names that it knows.
"""

import io
import pickle
import pickletools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.limits import checked_count

# Not even numpy's constructors are handed to the file: given the chance they would allocate any
# size, or take raw bytes for object pointers.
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


_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}
_LITERALS = {  # opcodes that only push their argument
    opcode.name
    for opcode in pickletools.opcodes
    if opcode.arg
    and opcode.name.rstrip("1248").endswith(
        ("INT", "LONG", "FLOAT", "STRING", "UNICODE", "BYTES", "BYTEARRAY")
    )
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_MAX_LINE = 16 * limits.MIB  # only the text protocol has lines


class LimitedStream:
    """Reads exactly what is asked for, and refuses before reading what would pass a limit."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file = file
        self._limit = limit
        self.used = 0

    def read(self, size: int) -> bytes:
        self._check(size)
        self.used += size
        data = self._file.read(size)
        if len(data) < size:
            raise InputError("it ends too early; the copy or download may be incomplete.")
        return data

    def read_array(self, size: int) -> bytearray:
        """As `read`, but in pieces, since a decompressor would hold so much several times over."""
        self._check(size)
        data = bytearray()
        while len(data) < size:
            data += self.read(min(size - len(data), limits.MIB))
        return data

    def readline(self) -> bytes:
        line = self._file.readline(_MAX_LINE)
        self._check(len(line))
        self.used += len(line)
        return line

    def _check(self, size: int) -> None:
        if size > limits.MAX_ARRAY_BYTES or self.used + size > self._limit:
            limits.check_bytes(size, limits.MAX_ARRAY_BYTES, "one of its values")
            limits.check_bytes(self.used + size, self._limit, "its decompressed content")


def load_pickle(stream: LimitedStream) -> Any:
    """The containers, numbers, text and arrays in a pickle. Arrays may be read-only."""
    try:
        return _Reader(stream).load()
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = "it refers to a value that it never stored"
        if not isinstance(error, LookupError):
            cause = "a value is garbled, or does not fit its place"
        raise InputError(f"it is damaged near byte {stream.used}: {cause}.") from None


def dump_pickle(content: Any) -> bytes:
    """A pickle that `pickle.load` and `joblib.load` read, under numpy 1 and 2 alike."""
    buffer = io.BytesIO()
    _PortablePickler(buffer, protocol=4).dump(content)
    return buffer.getvalue()


class _PortablePickler(pickle.Pickler):
    """Avoids the name `numpy._core`, which the numpy 1 of many training set-ups lacks."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, ((0,),), value.__reduce__()[2]
        return NotImplemented


class _Reader:
    def __init__(self, stream: LimitedStream) -> None:
        self._stream = stream
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []  # the stacks below each MARK
        self._memo: dict[int, Any] = {}
        self._steps = self._list_items = 0

    def load(self) -> Any:
        while (opcode := self._next_opcode()).name != "STOP":
            argument = self._argument(opcode)
            self._steps += 1
            if self._steps > limits.MAX_PICKLE_STEPS:
                raise InputError(
                    f"it is over the limit of {limits.MAX_PICKLE_STEPS} pickled values. "
                    "Split it into several files."
                )
            if len(self._stack) > limits.MAX_LOOSE_VALUES:  # a tuple's items wait here
                limits.check_list_items(len(self._stack))
            if opcode.name in _LITERALS:
                self._stack.append(argument)
            elif opcode.name in _CONSTANTS:
                self._stack.append(_CONSTANTS[opcode.name])
            else:
                self._step(opcode.name, argument)
        return self._stack.pop()

    def _next_opcode(self) -> pickletools.OpcodeInfo:
        if (code := self._stream.read(1)) not in _OPCODES:
            raise ValueError(f"{code!r} is no pickle opcode")
        return _OPCODES[code]

    def _argument(self, opcode: pickletools.OpcodeInfo) -> Any:
        if opcode.name == "BYTEARRAY8":  # an array in protocol 5, which pickletools would copy
            return self._stream.read_array(int.from_bytes(self._stream.read(8), "little"))
        return opcode.arg and opcode.arg.reader(self._stream)  # type: ignore[arg-type]

    def _step(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                kept = self._memo[argument]
                stack.append(kept.value if isinstance(kept, Unfinished) else kept)
            case "MARK":
                self._marked.append(stack)
                self._stack = []
            case "TUPLE" | "LIST" | "DICT" | "FROZENSET" | "APPENDS" | "SETITEMS" | "ADDITEMS":
                self._stack = self._marked.pop()
                self._collect(opcode, stack)
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                self._collect("TUPLE", self._pop(int(opcode[-1])))
            case "APPEND":
                self._collect("APPENDS", self._pop(1))
            case "SETITEM":
                self._collect("SETITEMS", self._pop(2))
            case "GLOBAL":
                stack.append(look_up(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                module, name = self._pop(2)
                stack.append(look_up(str.strip(module), str.strip(name)))
            case "REDUCE" | "NEWOBJ":
                name, arguments = self._pop(2)
                if not isinstance(name, Name) or not isinstance(arguments, tuple):
                    raise ValueError("it calls something that is not a function")
                stack.append(ALLOWED[name.text](*arguments))
            case "BUILD":
                stack.append(self._finish(*self._pop(2)))
            case "PROTO" | "FRAME":
                pass
            case _ if opcode in _EMPTY:
                stack.append(_EMPTY[opcode]())
            case _:
                raise InputError(f"refused: it is damaged, or not plain data (opcode {opcode}).")

    def _pop(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _collect(self, opcode: str, items: list[Any]) -> None:
        stack = self._stack
        if opcode in ("APPENDS", "LIST"):
            self._list_items += len(items)
            limits.check_list_items(self._list_items)
        if opcode == "DICT":
            stack.append({})
        if opcode in ("DICT", "SETITEMS"):
            dict.update(stack[-1], zip(checked_keys(items[::2]), items[1::2], strict=True))
        elif opcode == "APPENDS":
            list.extend(stack[-1], items)
        elif opcode == "ADDITEMS":
            set.update(stack[-1], checked_keys(items))
        elif opcode == "FROZENSET":
            stack.append(frozenset(checked_keys(items)))
        else:
            stack.append(tuple(items) if opcode == "TUPLE" else items)

    def _finish(self, target: Any, state: Any) -> Any:
        if not isinstance(target, Unfinished):
            raise ValueError("it sets the state of something that is not an array")
        if target.kind == "dtype":
            byte_order = state[1] if state[1] in ("<", ">") else "="
            target.value = target.value.newbyteorder(byte_order)
        elif target.kind == "array":
            shape, dtype, fortran, content = state[-4:]
            target.value = make_array(content, plain_dtype(dtype.str), shape, "CF"[bool(fortran)])
        else:
            target.value = self._read_joblib_array(state)
        return target.value

    def _read_joblib_array(self, header: dict[str, Any]) -> Any:
        """joblib puts an array's bytes, or a whole pickle of its objects, between two opcodes."""
        dtype, shape = plain_dtype(header["dtype"].str), header["shape"]
        count = limits.checked_count(shape, dtype.itemsize)
        if dtype.hasobject:
            inner = _Reader(self._stream)
            inner._steps, inner._list_items = self._steps, self._list_items
            array = inner.load()
            self._steps, self._list_items = inner._steps, inner._list_items
            return array
        if header.get("numpy_array_alignment_bytes") is not None:
            self._stream.read(self._stream.read(1)[0])
        content = self._stream.read_array(count * dtype.itemsize)
        return make_array(content, dtype, shape, header["order"])
