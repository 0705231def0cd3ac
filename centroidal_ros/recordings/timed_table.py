"""A delimited table with a header row, whose rows are instants."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, plain_number
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.recordings.number_table import Block, NumberTable, is_time
from centroidal_ros.recordings.recording import ReadOptions, stamps_of

NS_PER_TIME_UNIT = {"s": NS_PER_S, "ms": 1_000_000, "us": 1_000, "100ns": 100, "ns": 1}

_MAX_STAMP_NS = 2**31 * NS_PER_S  # what a ROS header can hold
_EXACT_NS = 10**15  # a float carries smaller times to the nanosecond


class TimedTable(NumberTable):
    """Streams chosen columns with their stamps, which come from a time column or a frame rate."""

    def __init__(
        self,
        file: DelimitedFile,
        header: Row,
        options: ReadOptions,
        health: Health,
        ragged: bool = False,
    ) -> None:
        super().__init__(file, header, ragged)
        self._fps, self._health = options.fps, health
        times = [place for place, label in enumerate(self.labels) if is_time(label)]
        if not times and not self._fps:
            raise InputError(f"{file.path} has no column 'time'. Add one, or give --fps.")
        self._time_column = times[0] if times else 0
        self._ns_per_unit = NS_PER_TIME_UNIT.get(options.time_unit or "", 0)
        if not self._ns_per_unit and not self._fps:
            self._ns_per_unit = round(NS_PER_S * self.scales(times[:1], "time")[0])

    def check_unique(self, keys: Sequence[object]) -> None:
        """Refuse two columns that mean the same. `keys` has one entry a column; None is unused."""
        counts = Counter(keys)
        for name, key in zip(self.names, keys, strict=True):
            if key is not None and counts[key] > 1:
                raise InputError(f"{self.file.path} has the column '{name}' more than once.")

    def read(self, columns: Sequence[int]) -> Iterator[tuple[Stamps, Array]]:
        """Stamps (N,) and values (N, C), a chunk at a time."""
        wanted = list(columns) if self._fps else [self._time_column, *columns]
        bound = None if self._fps else _MAX_STAMP_NS / self._ns_per_unit
        block = None
        for block in self.blocks(wanted, self._health, bound):
            if self._fps:
                yield stamps_of(block.places, self._fps), block.values
            else:
                stamps_ns = self._stamps(block)
                self._check_pace(stamps_ns)
                yield stamps_ns, block.values[:, 1:]
        if not block:
            raise InputError(f"{self.file.path} has a header but no rows.")

    def _check_pace(self, stamps_ns: Stamps) -> None:
        if len(stamps_ns) > 2 and (step_ns := np.median(np.diff(stamps_ns))) > RESTART_NS:
            self._health.warn(
                "time unit",
                f"The rows of {self.file.path} are {step_ns / NS_PER_S:.3g} s apart, too far for "
                "velocities. If its time is not in seconds, give --time-unit or --fps.",
            )

    def _stamps(self, block: Block) -> Stamps:
        stamps = block.values[:, 0] * self._ns_per_unit
        if np.abs(stamps).max() < _EXACT_NS:
            return np.rint(stamps).astype(np.int64)
        cells = (self.file.split(text)[self._time_column] for _, text in block.lines)
        exact = [round(Decimal(plain_number(cell)) * self._ns_per_unit) for cell in cells]
        return np.array(exact, dtype=np.int64)
