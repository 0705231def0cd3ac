"""Time for recordings that have only a frame rate."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Stamps


def stamps_at(fps: float, first: int, count: int) -> Stamps:
    """The stamps of `count` frames, from frame `first`."""
    return np.rint(np.arange(first, first + count) * (NS_PER_S / fps)).astype(np.int64)
