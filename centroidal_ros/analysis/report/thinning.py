"""Two ways to keep a bounded picture of a stream whose length is not known beforehand."""

import numpy as np

from centroidal_ros.core.arrays import Array


class EveryNth:
    """Evenly spaced rows of named arrays. The spacing doubles whenever there are too many."""

    def __init__(self, capacity: int) -> None:
        self.stride = 1
        self.rows: dict[str, np.ndarray] = {}
        self._capacity = capacity
        self._seen = 0

    @property
    def next_rows(self) -> slice:
        """Those that will be kept of the next chunk."""
        return slice(-self._seen % self.stride, None, self.stride)

    def add(self, chunk: dict[str, np.ndarray], **thinned: np.ndarray) -> None:
        """Arrays that are costly may come `thinned` to `next_rows`."""
        rows = self.next_rows
        self._seen += len(next(iter(chunk.values())))
        for name, values in ({name: each[rows] for name, each in chunk.items()} | thinned).items():
            self.rows[name] = np.concatenate((self.rows.get(name, values[:0]), values))
        while len(next(iter(self.rows.values()))) > self._capacity:
            self.stride *= 2
            self.rows = {name: values[::2].copy() for name, values in self.rows.items()}


class Envelope:
    """The least and greatest value of each column in equal buckets, so that no peak is lost."""

    def __init__(self, capacity: int) -> None:
        self.stride = 1
        self._capacity = capacity
        self._seen = 0
        self._starts = np.empty(0, dtype=np.int64)  # the first row of each bucket
        self._least = self._most = np.empty((0, 0))

    def add(self, rows: Array) -> None:
        """Take the next (N, C) values. NaN counts only in a bucket that has nothing else."""
        if not self._seen:
            self._least = self._most = rows[:0]
        starts = np.append(self._starts, self._seen + np.arange(len(rows)))
        self._seen += len(rows)
        self.stride = self.stride_at(self._seen)
        firsts = np.flatnonzero(starts % self.stride == 0)
        self._starts = starts[firsts]
        self._least = np.fmin.reduceat(np.concatenate((self._least, rows)), firsts)
        self._most = np.fmax.reduceat(np.concatenate((self._most, rows)), firsts)

    def stride_at(self, count: int) -> int:
        """The rows in a bucket once there are `count`. A bucket is drawn as two points."""
        stride = self.stride
        while count > max(stride, 2) * self._capacity:
            stride *= 2
        return stride

    def curves(self) -> Array:
        """(M, C) to draw: the rows as they came, or both extremes of each bucket."""
        if self.stride == 1:
            return self._least
        falling = np.gradient(self._least + self._most, axis=0) < 0.0
        first = np.where(falling, self._most, self._least)
        second = np.where(falling, self._least, self._most)
        return np.stack((first, second), axis=1).reshape(-1, first.shape[1])
