"""Vicon's CSV: sections under titles, of which `Trajectories` has the markers."""

import re
from collections.abc import Iterator

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.lab.axes import unit_called
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.number_table import NumberTable
from centroidal_ros.recordings.recording import ReadOptions, stamps_of

_TITLE = re.compile(
    r"\W*(trajectories|devices|joints|model outputs|segments|events|analog|force plates)\W*",
    re.IGNORECASE,
)


def is_vicon_table(file: DelimitedFile) -> bool:
    titled = any(_TITLE.fullmatch("".join(row.cells)) for row in file.head)
    return titled and any(_is_header(row) or "Context" in row.cells for row in file.head)


def _is_header(row: Row) -> bool:
    return any(cell.lower() in ("frame", "field #") for cell in row.cells)  # Nexus 2, and before


class ViconCsv(KeypointRecording):
    usual_up = "z"

    def __init__(self, whole: DelimitedFile, options: ReadOptions, health: Health) -> None:
        file = _trajectories(whole, health)
        header = next(filter(_is_header, file.head), Row(0, []))
        above = [row.cells for row in file.head if row < header]
        rates = [parse_number(cells[0]) for cells in above if is_number(cells[0])]
        names = next((cells for cells in above if not cells[0]), [])
        self._rate = options.fps or min(rates, default=0.0)
        if not names or not 0.1 < self._rate < 1e5:
            raise InputError(f"{file.path} lacks the rate, names or axes under 'Trajectories'.")
        axes = [cell.upper() for cell in header.cells]
        # Velocities have columns too, which are called X', Y' and Z'.
        starts = [n for n, name in enumerate(names) if name and axes[n : n + 3] == [*"XYZ"]]
        self._columns = [start + axis for start in starts for axis in range(3)]
        self._table = NumberTable(file, header, ragged=True)
        if not starts or axes[0][:1] != "F":
            raise InputError(f"{file.path} needs a column Frame, then X, Y, Z under each name.")
        if not options.unit and np.ptp(self._table.scales(self._columns, "length")):
            raise InputError(f"{file.path} has markers in different units.")
        unit = unit_called(self._table.units[starts[0]])
        super().__init__(str(file.path), [names[start] for start in starts], unit, options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        block = None
        for block in self._table.blocks([0, *self._columns], self.health, bound=2**31):
            frames, positions = np.hsplit(block.values, [1])
            yield stamps_of(frames[:, 0] - 1, self._rate), positions.reshape(len(frames), -1, 3)
        if not block:
            raise InputError(f"{self.name} has a header but no rows.")


def _trajectories(file: DelimitedFile, health: Health) -> DelimitedFile:
    found = ((number, _TITLE.fullmatch(text)) for number, text in file.lines())
    titles = {number: match[1].title() for number, match in found if match}
    if not (starts := [number for number, title in titles.items() if title == "Trajectories"]):
        raise InputError(
            f"{file.path} has {', '.join(titles.values())}, but no Trajectories. Export those too."
        )
    if others := [title for number, title in titles.items() if number != starts[0]]:
        health.inform(f"Left out the file's {', '.join(others)}. A C3D gives plates and events.")
    return DelimitedFile(
        file.path, starts[0], min((n for n in titles if n > starts[0]), default=None)
    )
