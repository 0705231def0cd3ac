"""The header of a .npy array, which says how much would have to be read."""

from typing import Any

import numpy as np


def read_npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Shape, whether in Fortran order, and dtype. Leaves `file` at the data."""
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
