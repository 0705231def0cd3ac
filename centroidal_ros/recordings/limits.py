"""How large a recording may be. Each limit is checked before the work that it guards."""

import math
from collections.abc import Sequence
from pathlib import Path

from centroidal_ros.errors import InputError

MIB, GIB = 2**20, 2**30

# Recordings that are streamed.
CHUNK_ROWS = 4096  # rows in memory at a time
MAX_FILE_BYTES = 64 * GIB
MAX_KEYPOINTS = 1000
MAX_PLATE_SAMPLES = 5_000_000  # instants times plates, which are held in memory
MAX_FRAMES = 100_000_000  # of an array
MAX_DECOMPRESSED_BYTES = 16 * GIB  # of a bag file that is compressed as a whole
MAX_COMPRESSION_RATIO = 500  # of such a file, beyond its first MAX_RECORD_BYTES
MAX_RECORD_BYTES = 128 * MIB  # of one chunk or message of a bag, decompressed

# Clips, which are held in memory.
MAX_CLIP_FILE_BYTES = 4 * GIB
MAX_CLIP_CONTENT_BYTES = 2 * GIB  # decompressed
MAX_CLIP_FRAMES = 2_000_000
MAX_ARRAY_BYTES = 512 * MIB
MAX_DIMENSIONS = 6
MAX_COLUMNS = 1000
MAX_LOOSE_VALUES = 1_000_000  # items of lists and tuples, which are slow to read
MAX_PICKLE_STEPS = 5_000_000  # an array takes about 30, however large it is


def check_file(path: Path) -> None:
    """Refuse what is missing, too large, or cannot be read twice, as a pipe cannot."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} has {size / GIB:.0f} GiB; the limit is {MAX_FILE_BYTES // GIB} GiB."
        )


def start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def check_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"{what} takes {-(-size // MIB)} MiB; the limit is {limit // MIB} MiB.")


def checked_count(shape: Sequence[int], itemsize: int) -> int:
    """The number of items in an array of a shape that a file claims, if it may be allocated."""
    if len(shape) > MAX_DIMENSIONS:
        raise InputError(f"an array has {len(shape)} dimensions; the limit is {MAX_DIMENSIONS}.")
    if not all(isinstance(size, int) and 0 <= size < 2**63 for size in shape):
        raise InputError("an array has an impossible shape.")
    # An axis of length zero must not hide a huge one, which a loop would run over.
    extent = math.prod(max(size, 1) for size in shape) * max(itemsize, 1)
    check_bytes(extent, MAX_ARRAY_BYTES, f"an array of shape {tuple(shape)}")
    return math.prod(shape)


def check_list_items(count: int) -> None:
    if count > MAX_LOOSE_VALUES:
        raise InputError(
            f"it is over the limit of {MAX_LOOSE_VALUES} values in lists. "
            "Save numbers as numpy arrays."
        )
