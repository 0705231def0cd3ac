"""Reads numpy's npz and npy files under the limits, and their pickled objects as data alone."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from centroidal_ros.recordings import limits
from centroidal_ros.recordings.clips.allow_list import make_array, plain_dtype
from centroidal_ros.recordings.clips.pickles import LimitedStream, dump_pickle, load_pickle


def load_npz(path: Path) -> tuple[dict[str, Any], bool]:
    """The arrays by name, and whether the archive is compressed."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        size = sum(member.file_size for member in members)
        limits.check_bytes(size, limits.MAX_CLIP_CONTENT_BYTES, "its decompressed content")
        arrays = {}
        for member in members:
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = load_npy(file)
    return arrays, any(member.compress_type != zipfile.ZIP_STORED for member in members)


def dump_npz(path: Path, arrays: dict[str, Any], compress: bool) -> None:
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array))


def dump_npy(path: Path, content: Any) -> None:
    """As `numpy.save` writes a dictionary, for numpy 1 and 2 alike."""
    array = np.array(content, dtype=object)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(dump_pickle(array))


def holds_objects(path: Path) -> bool:
    """Whether a .npy holds a pickle, and not numbers such as keypoints."""
    with path.open("rb") as file:
        return read_npy_header(file)[2].hasobject


def load_npy(file: IO[bytes]) -> Any:
    stream = LimitedStream(file, limits.MAX_CLIP_CONTENT_BYTES)
    shape, fortran, stated = read_npy_header(stream)
    dtype = plain_dtype(stated.str)
    count = limits.checked_count(shape, dtype.itemsize)
    if dtype.hasobject:
        return load_pickle(stream)
    return make_array(stream.read_array(count * dtype.itemsize), dtype, shape, "CF"[fortran])


def read_npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Shape, whether in Fortran order, and dtype. Leaves `file` at the data."""
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
