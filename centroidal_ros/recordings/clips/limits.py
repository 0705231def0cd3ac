"""How large a clip file may be. Clips are held in memory, so these are tighter than for logs."""

import math
from collections.abc import Sequence

from centroidal_ros.errors import InputError

MIB = 2**20
MAX_FILE_BYTES = 4096 * MIB
MAX_DECOMPRESSED_BYTES = 2048 * MIB
MAX_ARRAY_BYTES = 512 * MIB
MAX_DIMENSIONS = 6
MAX_FRAMES = 2_000_000
MAX_COLUMNS = 1000
MAX_PICKLE_STEPS = 5_000_000  # an array takes about 30, however large it is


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
