"""Reads pickles, plain or joblib's, as data alone.

`pickle.load` imports and calls whatever a file names. This reader follows the opcodes itself and
imports nothing; `_ALLOWED` has the names that it knows.
"""

import copy
import io
import pickle
import pickletools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits

# Not even numpy's constructors are handed to the file: given the chance they would allocate any
# size, or take raw bytes for object pointers.
_PLAIN_DTYPE = re.compile(r"[<>|=]?[biufcSUO]\d{0,6}")
_ATOMS = (str, bytes, int, float, type(None))


@dataclass
class _Unfinished:
    """A dtype or array whose content follows later in the pickle."""

    kind: str  # "dtype", "array" or "joblib"
    value: Any = None


def _plain_dtype(code: object) -> np.dtype:
    """The dtype for a code such as '<f4'. Records and other exotic types are refused."""
    if not isinstance(code, str) or not _PLAIN_DTYPE.fullmatch(code):
        raise InputError("it has an array of something other than numbers, text or plain objects.")
    return np.dtype("O" if "O" in code else code)


def _make_array(content: Any, dtype: np.dtype, shape: Any, order: str = "C") -> np.ndarray:
    """An array from its bytes, or from a list if it holds objects."""
    count = limits.checked_count(shape, dtype.itemsize)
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


def _checked_keys(keys: Iterable[Any]) -> list[Any]:
    """Keys or set members that are safe to hash: nested tuples could take for ever."""
    listed = list(keys)
    for key in listed:
        if not all(isinstance(part, _ATOMS) for part in (key if type(key) is tuple else (key,))):
            raise InputError("it has a dictionary key that is neither text nor a number.")
    return listed


def _scalar(dtype: np.dtype, content: Any = b"") -> Any:
    return _make_array(content, dtype, ()).item() if dtype.itemsize else ""


def _from_buffer(content: Any, dtype: np.dtype, shape: Any, order: str, axes: Any = None) -> Any:
    array = _make_array(content, dtype, shape, order)
    return array if axes is None else array.transpose(axes)


def _bytes(content: Any = b"", encoding: str = "latin1") -> bytes:
    if not isinstance(content, str | bytes) or encoding not in ("latin1", "latin-1"):
        raise ValueError("bytes are stored in an unknown way")
    return content.encode("latin1") if isinstance(content, str) else content


def _dictionary(pairs: Any = ()) -> dict:
    return dict(zip(_checked_keys(k for k, _ in pairs), (v for _, v in pairs), strict=True))


_ALLOWED: dict[str, Callable[..., Any]] = {
    "builtins.dict": _dictionary,
    "builtins.list": lambda: [],
    "builtins.set": lambda items=(): set(_checked_keys(items)),
    "builtins.frozenset": lambda items=(): frozenset(_checked_keys(items)),
    "builtins.bytes": _bytes,
    "builtins.bytearray": _bytes,
    "_codecs.encode": _bytes,
    "collections.OrderedDict": _dictionary,
    "collections.defaultdict": lambda *_: {},
    "numpy.dtype": lambda code, *_: _Unfinished("dtype", _plain_dtype(code)),
    "numpy.ndarray": lambda *_: _Unfinished("array"),
    "numpy.core.multiarray._reconstruct": lambda *_: _Unfinished("array"),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "joblib.numpy_pickle.NumpyArrayWrapper": lambda: _Unfinished("joblib"),
}


@dataclass(frozen=True)
class _Name:
    """An entry of the allow-list, as it lies on the pickle's stack."""

    text: str


def _look_up(module: str, name: str) -> _Name:
    text = f"{module}.{name}"
    # Python 2 and numpy 2 have other names for the same modules.
    usual = text.replace("__builtin__.", "builtins.").replace("numpy._core.", "numpy.core.")
    if usual not in _ALLOWED:
        advice = " Save tensors with .numpy()." if module.startswith("torch") else ""
        raise InputError(
            f"refused, because the pickle names {text!r:.80}. Only numpy arrays and plain "
            f"containers are allowed, so that a file cannot run code.{advice}"
        )
    return _Name(usual)


_OPCODES = {opcode.code.encode("latin1"): opcode for opcode in pickletools.opcodes}
# Opcodes that only push their argument, and those that push a value of their own.
_LITERAL = re.compile(r".*(INT|LONG|FLOAT|STRING|UNICODE|BYTES|BYTEARRAY)\d?")
_LITERALS = {each.name for each in pickletools.opcodes if _LITERAL.fullmatch(each.name)}
_VALUES: dict[str, Any] = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_VALUES |= {"EMPTY_LIST": [], "EMPTY_DICT": {}, "EMPTY_SET": set()}
# Opcodes that gather the values since a MARK, and short forms of some for a fixed count.
_GATHERING = {"TUPLE", "LIST", "DICT", "FROZENSET", "APPENDS", "SETITEMS", "ADDITEMS"}
_SHORT = {"APPEND": ("APPENDS", 1), "SETITEM": ("SETITEMS", 2)}
_SHORT |= {f"TUPLE{count}": ("TUPLE", count) for count in (1, 2, 3)}
_MAX_LINE = 16 * limits.MIB  # only the text protocol has lines


class LimitedStream:
    """Reads exactly what is asked for, and refuses before reading what would pass a limit."""

    def __init__(self, file: IO[bytes], limit: int) -> None:
        self._file, self._limit = file, limit
        self.used = 0  # bytes
        self.steps = self.list_items = 0  # of all the pickles in it, which joblib nests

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
        return _follow(stream)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = "it refers to a value that it never stored"
        if not isinstance(error, LookupError):
            cause = "a value is garbled, or does not fit its place"
        raise InputError(f"it is damaged near byte {stream.used}: {cause}.") from None


def load_array(stream: LimitedStream, shape: Any, fortran: bool, dtype: np.dtype) -> Any:
    """What follows the header of an npy or of joblib: an array's bytes, or a pickle of objects."""
    dtype = _plain_dtype(dtype.str)
    size = limits.checked_count(shape, dtype.itemsize) * dtype.itemsize
    if dtype.hasobject:
        return load_pickle(stream)
    return _make_array(stream.read_array(size), dtype, shape, "CF"[fortran])


def dump_pickle(content: Any) -> bytes:
    """A pickle that `pickle.load` and `joblib.load` read, under numpy 1 and 2 alike."""
    pickler = pickle.Pickler(buffer := io.BytesIO(), protocol=4)
    # This avoids the name `numpy._core`, which the numpy 1 of many training set-ups lacks.
    pickler.dispatch_table = {np.ndarray: lambda a: (np.ndarray, ((0,),), a.__reduce__()[2])}
    pickler.dump(content)
    return buffer.getvalue()


def _opcodes(stream: LimitedStream) -> Iterator[tuple[str, Any]]:
    """Each one's name and argument, up to the end of one pickle."""
    while (code := stream.read(1)) != pickle.STOP:
        stream.steps += 1
        if stream.steps > limits.MAX_PICKLE_STEPS:
            limit = f"limit of {limits.MAX_PICKLE_STEPS} pickled values"
            raise InputError(f"it is over the {limit}. Split it into several files.")
        if not (opcode := _OPCODES.get(code)):
            raise ValueError(f"{code!r} is no pickle opcode")
        if opcode.name == "BYTEARRAY8":  # an array in protocol 5, which pickletools would copy
            yield opcode.name, stream.read_array(int.from_bytes(stream.read(8), "little"))
        else:
            yield opcode.name, opcode.arg and opcode.arg.reader(stream)  # type: ignore[arg-type]


def _follow(stream: LimitedStream) -> Any:
    stack: list[Any] = []
    marked: list[list[Any]] = []  # the stacks below each MARK
    memo: dict[int, Any] = {}
    for opcode, argument in _opcodes(stream):
        if len(stack) > limits.MAX_LOOSE_VALUES:  # a tuple's items wait here
            limits.check_list_items(len(stack))
        if opcode in _LITERALS:
            stack.append(argument)
        elif opcode in _VALUES:
            stack.append(copy.copy(_VALUES[opcode]))
        elif opcode in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif opcode in ("GET", "BINGET", "LONG_BINGET"):
            kept = memo[argument]
            stack.append(kept.value if isinstance(kept, _Unfinished) else kept)
        elif opcode == "MARK":
            marked.append(stack)
            stack = []
        elif opcode in _GATHERING:
            items, stack = stack, marked.pop()
            _gather(opcode, items, stack, stream)
        elif opcode in _SHORT:
            opcode, count = _SHORT[opcode]
            _gather(opcode, _pop(stack, count), stack, stream)
        elif opcode in ("GLOBAL", "STACK_GLOBAL"):
            module, name = argument.split(" ", 1) if argument else _pop(stack, 2)
            stack.append(_look_up(str.strip(module), str.strip(name)))
        elif opcode in ("REDUCE", "NEWOBJ"):
            name, arguments = _pop(stack, 2)
            if not isinstance(name, _Name) or not isinstance(arguments, tuple):
                raise ValueError("it calls something that is not a function")
            stack.append(_ALLOWED[name.text](*arguments))
        elif opcode == "BUILD":
            stack.append(_finish(stream, *_pop(stack, 2)))
        elif opcode not in ("PROTO", "FRAME"):
            raise InputError(f"refused: it is damaged, or not plain data (opcode {opcode}).")
    return stack.pop()


def _pop(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]


def _gather(opcode: str, items: list[Any], stack: list[Any], stream: LimitedStream) -> None:
    """Put `items` into a new container on the stack, or into the one that is on top."""
    if opcode in ("APPENDS", "LIST"):
        stream.list_items += len(items)
        limits.check_list_items(stream.list_items)
    if opcode == "DICT":
        stack.append({})
    if opcode in ("DICT", "SETITEMS"):
        dict.update(stack[-1], zip(_checked_keys(items[::2]), items[1::2], strict=True))
    elif opcode == "APPENDS":
        list.extend(stack[-1], items)
    elif opcode == "ADDITEMS":
        set.update(stack[-1], _checked_keys(items))
    elif opcode == "FROZENSET":
        stack.append(frozenset(_checked_keys(items)))
    else:
        stack.append(tuple(items) if opcode == "TUPLE" else items)


def _finish(stream: LimitedStream, target: Any, state: Any) -> Any:
    if not isinstance(target, _Unfinished):
        raise ValueError("it sets the state of something that is not an array")
    if target.kind == "dtype":
        target.value = target.value.newbyteorder(state[1] if state[1] in ("<", ">") else "=")
    elif target.kind == "array":
        shape, dtype, fortran, content = state[-4:]
        target.value = _make_array(content, _plain_dtype(dtype.str), shape, "CF"[bool(fortran)])
    else:  # joblib puts the content between two opcodes, and pads numbers to align them
        if state.get("numpy_array_alignment_bytes") is not None and not state["dtype"].hasobject:
            stream.read(stream.read(1)[0])
        target.value = load_array(stream, state["shape"], state["order"] == "F", state["dtype"])
    return target.value
