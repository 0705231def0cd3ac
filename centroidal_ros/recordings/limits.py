"""How large a recording may be. Each limit is checked before the work that it guards."""

from pathlib import Path

from centroidal_ros.errors import InputError

GIB = 2**30
MAX_FILE_BYTES = 64 * GIB
MAX_LINE_LENGTH = 100_000  # characters in a row of text
MAX_KEYPOINTS = 1000
MAX_FRAMES = 100_000_000  # of an array
MAX_DECOMPRESSED_BYTES = 16 * GIB  # of a bag file that is compressed as a whole
MAX_COMPRESSION_RATIO = 500  # of such a file, beyond its first MAX_RECORD_BYTES
MAX_RECORD_BYTES = GIB // 8  # of one chunk or message of a bag, decompressed

CHUNK_ROWS = 4096  # rows in memory at a time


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
