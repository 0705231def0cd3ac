"""A clip file's content as it is stored, whatever its format, and writing it back."""

import contextlib
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.atomic import naming_errors, replacing
from centroidal_ros.recordings.clips import pickles
from centroidal_ros.recordings.clips.fields import Fields, holds_motion, printable
from centroidal_ros.recordings.clips.pickles import LimitedStream, dump_pickle, load_pickle
from centroidal_ros.recordings.clips.table import dump_table, load_table, looks_like_table
from centroidal_ros.recordings.compression import compressed, find_compression, unpacking

_PICKLES = (".pkl", ".pickle", ".joblib")
_KINDS = {**dict.fromkeys(_PICKLES, "pickle"), ".npz": "npz", ".npy": "npy", ".csv": "csv"}
_PACKED = (".z", ".gz", ".bz2", ".xz", ".lzma", ".lz4")
Derived = Callable[[Fields, Fields, Fields], bool]  # of an original, its result and a file's clip


class Entry(NamedTuple):
    """One clip of a file, not yet interpreted."""

    name: str
    fields: Fields
    key: Any  # where it stands in the file; None if it is the whole file


@dataclass
class ClipFile:
    path: Path
    kind: str  # "pickle", "npz", "npy" or "csv"
    content: Any
    compression: str = ""

    def entries(self) -> list[Entry]:
        """The file itself if it is one clip, else the clips in its dictionary or list."""
        content, stem = self.content, printable(self.path.stem)
        if holds_motion(content):
            return [Entry(stem, content, None)]
        found = []
        if isinstance(content, dict):
            found = [Entry(printable(str(key)), each, key) for key, each in content.items()]
        elif isinstance(content, list | tuple):
            found = [Entry(f"{stem}[{key}]", each, key) for key, each in enumerate(content)]
        if clips := [entry for entry in found if holds_motion(entry.fields)]:
            return clips
        keys = ", ".join(entry.name for entry in found[:8]) or type(content).__name__
        raise InputError(
            f"{self.path} holds no robot clip, only: {keys:.200}. A clip has root_trans_offset "
            "and dof, root_pos and dof_pos, body_pos_w and joint_pos, or qpos."
        )

    def write(self, path: Path, changed: Mapping[Any, Fields], earlier: Derived) -> None:
        """Save a copy in the same format, with the clips at some `Entry.key`s replaced.

        It replaces a file only if each clip there is an `earlier` result for the same clip.
        """
        content = self.content
        if None in changed and holds_motion(content):
            content = changed[None]
        elif isinstance(content, dict):
            content = {**content, **changed}
        else:
            content = type(content)(changed.get(key, each) for key, each in enumerate(content))

        def is_earlier(there: Path) -> bool:
            try:
                pairs = zip(self.entries(), open_clip_file(there).entries(), strict=True)
                return all(
                    ours.key == old.key
                    and old.fields.keys() <= (new := changed.get(ours.key, ours.fields)).keys()
                    and earlier(ours.fields, new, old.fields)
                    for ours, old in pairs
                )
            except (InputError, ValueError, LookupError):
                return False

        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, is_earlier) as partial, naming_errors(path, Exception):
            if self.kind == "csv":
                dump_table(partial, content)
            elif self.kind == "npz":
                method = zipfile.ZIP_DEFLATED if self.compression else zipfile.ZIP_STORED
                with zipfile.ZipFile(partial, "w", method) as archive:
                    for name, array in content.items():
                        archive.writestr(f"{name}.npy", _dump_npy(np.asarray(array)))
            elif self.kind == "npy":
                partial.write_bytes(_dump_npy(np.array(content, dtype=object)))
            else:
                partial.write_bytes(compressed(dump_pickle(content), self.compression))


def kind_by_name(path: Path) -> str:
    """The format that a file's name suggests; empty if none."""
    name = Path(path.name.lower())
    if name.suffix in _PACKED and Path(name.stem).suffix in _PICKLES:
        return "pickle"
    return _KINDS.get(name.suffix, "")


def is_clip(path: Path) -> bool:
    """Whether this is a pickle, an npz, an npy of objects or a CSV whose rows start with a pose."""
    if (kind := kind_by_name(path)) not in ("csv", "npy"):
        return bool(kind)
    with contextlib.suppress(InputError, OSError, ValueError):
        limits.check_file(path)
        with path.open("rb") as file:
            return looks_like_table(path) if kind == "csv" else read_npy_header(file)[2].hasobject
    return False


def find_clip_files(paths: Iterable[Path]) -> dict[Path, Path]:
    """The files named and those in the folders named, each with its path inside its folder."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            files.setdefault(path, Path(path.name))
            continue
        clips = {
            file: file.relative_to(path)
            for file in sorted(path.rglob("*"))
            if not any(part.startswith(".") for part in file.relative_to(path).parts)
            if not file.is_dir() and (kind_by_name(file) == "csv" or is_clip(file))
        }
        if not clips:
            raise InputError(f"{path} holds no .pkl, .npz, .npy or .csv clips.")
        files |= clips
    return files


def open_clip_file(path: Path) -> ClipFile:
    """Any failure is one line that names the file."""
    limits.check_file(path)
    try:
        limits.check_bytes(path.stat().st_size, limits.MAX_CLIP_FILE_BYTES, "it")
        if (kind := kind_by_name(path)) == "csv":
            return ClipFile(path, kind, load_table(path))
        _refuse_lookalikes(path, kind)
        return _open_npz(path) if kind == "npz" else _open_pickle(path, kind)
    except InputError as error:
        text = str(error)
        raise InputError(text if text.startswith(str(path)) else f"{path}: {text}") from None
    except CentroidalError:
        raise
    except Exception as error:  # decoders meet damage with exceptions of every type
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{path}: {error.strerror}.") from None
        cause = "the copy or download may be incomplete"
        if not isinstance(error, EOFError):
            cause = f"it cannot be unpacked ({printable(str(error)):.80})"
        raise InputError(f"{path} is damaged: {cause}.") from None


def _refuse_lookalikes(path: Path, kind: str) -> None:
    if not kind:
        raise InputError(f"a clip's name has to end in {', '.join(_KINDS)}.")
    if not (start := limits.start_of(path, 64)):
        raise InputError("it is empty.")
    if start.startswith(b"version ") and b"git-lfs" in start:
        raise InputError("it is a Git LFS pointer, not the clip. Run: git lfs pull")
    # Pickles of the oldest protocol are text too, and open a container or name a class.
    if re.fullmatch(rb"(?!\([dl]|c[\w.]+\n)[\s -~]+", start):
        raise InputError(f"refused: it is text, not a clip. It starts {start.decode()[:30]!r}.")
    if kind == "npz" and not zipfile.is_zipfile(path):
        raise InputError("it is damaged, or no npz: the list at the end of a zip file is missing.")
    if kind == "pickle" and start.startswith(b"PK\x03\x04"):
        raise InputError("it is a zip archive, as from torch.save or numpy.savez, not a pickle.")


def _open_pickle(path: Path, kind: str) -> ClipFile:
    """A pickle on its own, or in an npy."""
    compression = find_compression(path)
    limit = limits.MAX_CLIP_CONTENT_BYTES if compression else limits.MAX_CLIP_FILE_BYTES
    with path.open("rb") as file, unpacking(file, compression) as stream:
        content = _load_npy(stream) if kind == "npy" else load_pickle(LimitedStream(stream, limit))
        with contextlib.suppress(EOFError):
            stream.read(1)  # a checksum is tested only at the end
    if isinstance(content, np.ndarray) and content.shape == ():
        content = content.item()
    return ClipFile(path, kind, content, compression)


def _open_npz(path: Path) -> ClipFile:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        size = sum(member.file_size for member in members)
        limits.check_bytes(size, limits.MAX_CLIP_CONTENT_BYTES, "its decompressed content")
        arrays = {m.filename.removesuffix(".npy"): _load_npy(archive.open(m)) for m in members}
    packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
    return ClipFile(path, "npz", arrays, "zip" if packed else "")


def _load_npy(file: IO[bytes]) -> Any:
    stream = LimitedStream(file, limits.MAX_CLIP_CONTENT_BYTES)
    return pickles.load_array(stream, *read_npy_header(stream))


def read_npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Shape, whether in Fortran order, and dtype. Leaves `file` at the data."""
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)


def _dump_npy(array: np.ndarray) -> bytes:
    """As `numpy.save` writes it, but objects too are for numpy 1 and 2 alike."""
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    return header.getvalue() + (dump_pickle(array) if array.dtype.hasobject else array.tobytes("A"))
