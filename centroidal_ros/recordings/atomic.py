"""Outputs that appear whole and together or not at all, and never in place of the user's data."""

import contextlib
import csv
import errno
import io
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.limits import start_of

# How to tell an earlier output of the same kind: a pattern for the file's start, or a test.
Earlier = bytes | Callable[[Path], bool]

_NUMBERS = re.compile(r"[\d.e+-]*")  # a row's cells, joined
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".yaml")
_FATAL_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
# What removes the scratch folders, and the (result, target) of each finished output.
_batch: ContextVar[tuple[contextlib.ExitStack, list[tuple[Path, Path]]]] = ContextVar("outputs")


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Hold back the outputs written inside until all are whole. SIGTERM discards them."""
    if _batch.get(None):
        yield
        return
    finished: list[tuple[Path, Path]] = []
    fatal = [each for each in _FATAL_SIGNALS if signal.getsignal(each) == signal.SIG_DFL]
    with contextlib.ExitStack() as stack:
        stack.enter_context(_handling(fatal, lambda number, _: sys.exit(128 + number)))
        stack.callback(_batch.reset, _batch.set((stack, finished)))
        yield
        with _handling([*fatal, signal.SIGINT], signal.SIG_IGN):
            for result, target in finished:
                _move(result, target)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], earlier: Earlier) -> Iterator[Path]:
    """Give a path of the same name to write a file or folder to, which then moves to `path`.

    Outputs that are open at the same time move `together`. A device or pipe is given as it is.
    """
    path = Path(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        yield path
        return
    check_replaceable(path, earlier)
    target = Path(os.path.realpath(path))  # write through a link, as open() would
    with together():
        stack, finished = _batch.get()
        with naming_errors(path):
            scratch = tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent)
            result = Path(stack.enter_context(scratch), target.name)
        try:
            yield result
        except OSError as error:  # any other kind is about an input that the caller reads
            raise write_error(path, error) if error.errno in _WRITE_ERRORS else error from None
        if target.exists() and target.is_dir() != result.is_dir():
            raise _in_the_way(path)
        finished.append((result, target))


@contextlib.contextmanager
def writing_text(path: Path, earlier: Earlier) -> Iterator[TextIO]:
    """`replacing` as a UTF-8 file, whose errors name it even while other outputs are open."""

    class Named(io.FileIO):
        def write(self, data: Any) -> Any:
            with naming_errors(path):
                return super().write(data)

    with replacing(path, earlier) as result:
        with naming_errors(path):
            raw = Named(result, "w")
        with io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", newline="") as file:
            yield file


@contextlib.contextmanager
def naming_errors(path: Path, kind: type[Exception] = OSError) -> Iterator[None]:
    """Turn an error of this `kind` into one line that names the output."""
    try:
        yield
    except (BrokenPipeError, CentroidalError):
        raise
    except kind as error:
        raise write_error(path, error) from None


def check_outputs(outputs: Sequence[tuple[Path | None, Earlier]], inputs: Sequence[Path]) -> None:
    """Refuse bad files before the work that they are written after. None is one not asked for."""
    given = [(path, earlier) for path, earlier in outputs if path]
    check_distinct([path for path, _ in given], inputs)
    for path, earlier in given:
        if path.is_dir() or not path.parent.is_dir():
            raise write_error(path, "it has to be a file in an existing folder")
        check_replaceable(path, earlier)


def check_replaceable(path: Path, earlier: Earlier) -> None:
    """Refuse a file or folder that holds data, unless it is an earlier output of this kind."""
    if path.is_dir() and not callable(earlier):
        raise _in_the_way(path)
    if not (any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size):
        return
    if not os.access(path, os.W_OK):
        raise CentroidalError(f"Will not write {path}: it is read-only.")
    if not (earlier(path) if callable(earlier) else starts_like(path, earlier)):
        raise CentroidalError(
            f"Will not write {path}: it exists, and is no unchanged result of this kind. "
            "Choose another name, or delete it."
        )


def check_distinct(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse an output that is, holds or lies in an input or another output."""
    taken: dict[object, Path] = {}  # each path so far, by its identity
    holding: dict[object, Path] = {}  # and by that of each folder above it
    for place, path in enumerate((*inputs, *outputs)):
        ours, *above = map(_identity, (path.resolve(), *path.resolve().parents))
        if place >= len(inputs):
            # A table or a report may stand in an input bag's folder, but not in place of a part.
            around = [taken[each] for each in above if each in taken]
            around = [each for each in around if path.suffix in _BAG_SUFFIXES or each in outputs]
            if other := taken.get(ours) or holding.get(ours) or next(iter(around), None):
                raise CentroidalError(f"Will not write {path}: it would overwrite {other}.")
        taken[ours] = path
        holding |= dict.fromkeys(above, path)


def _identity(path: Path) -> object:
    """The same for all names of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path


def _move(result: Path, target: Path) -> None:
    with naming_errors(target):
        if target.is_dir():
            target.rename(f"{result}.old")
        elif target.exists():
            shutil.copymode(target, result)
        result.replace(target)


def write_error(path: Path, cause: Exception | str) -> CentroidalError:
    return CentroidalError(f"Cannot write {path}: {getattr(cause, 'strerror', None) or cause}.")


def _in_the_way(path: Path) -> CentroidalError:
    kind = "folder" if path.is_dir() else "file"
    return write_error(path, f"a {kind} of that name is in the way")


@contextlib.contextmanager
def _handling(signals: Sequence[signal.Signals], handler: Any) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()  # no other may set handlers
    before = {each: signal.signal(each, handler) for each in signals if is_main}
    try:
        yield
    finally:
        for each, old in before.items():
            signal.signal(each, old)


def starts_like(path: Path, pattern: bytes) -> bool:
    return bool(re.match(pattern, start_of(path, 2**16), re.DOTALL))


def is_table(path: Path, names: Collection[str], others: str, texts: Collection[str]) -> bool:
    """Whether a CSV has no column but `names` and the pattern `others`, and no remarks.

    Every row is as wide as the header, and only the columns in `texts` hold words.
    """
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        try:
            header = next(rows := csv.reader(file))
            numeric = [place for place, name in enumerate(header) if name not in texts]
            return all(name in names or re.fullmatch(others, name) for name in header) and all(
                len(row) == len(header) and _NUMBERS.fullmatch("".join([row[n] for n in numeric]))
                for row in rows
            )
        except csv.Error:
            return False


def is_json_like(path: Path, content: dict[str, Any]) -> bool:
    """Whether a JSON file has no key that `content` lacks, nor have the entries of its lists."""
    try:
        old = json.loads(path.read_bytes())
        return bool(old.keys() == content.keys()) and all(
            entry.keys() <= content[key][0].keys()
            for key, entries in old.items()
            if content[key]
            for entry in entries
        )
    except (ValueError, AttributeError, TypeError, RecursionError):
        return False
