"""TRC, the marker format of OpenSim and Pose2Sim. It states its unit, but not its up axis."""

import itertools
import re
from collections.abc import Iterator

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, unit_called
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.number_table import TimedTable, column_key
from centroidal_ros.recordings.recording import ReadOptions

_HEADER = re.compile(r"frame ?#\s+\S+(?: ?[\[(]\w+[\])])?\s(.*)", re.IGNORECASE)
_AXIS = re.compile(r"[XYZ]\d*", re.IGNORECASE)


def is_trc_header(row: Row) -> bool:
    """Whether this is the row with the markers' names."""
    return bool(_HEADER.match("\t".join(row.cells)))


class TrcRecording(KeypointRecording):
    usual_up = "y"

    def __init__(
        self, file: DelimitedFile, header: Row, options: ReadOptions, health: Health
    ) -> None:
        markers = _marker_names(file, header)
        if not any(markers):
            raise InputError(f"{file.path} names no markers in row {header.number}.")
        below = next((row.cells for row in file.head if row > header), [])
        axes = "".join(cell[0].upper() for cell in below if _AXIS.fullmatch(cell))
        if not ("XYZ" * len(axes)).startswith(axes):
            raise InputError(f"{file.path} has its columns in the order {axes[:3]}, not XYZ.")
        markers = [name or f"*{place}" for place, name in enumerate(markers)]
        columns = ["Frame#", "Time", *(f"{name} {axis}" for name in markers for axis in "XYZ")]
        self._table = TimedTable(file, Row(header.number, columns), options, health, ragged=True)
        self._count = len(markers)
        unit = options.unit or _stated_unit(file, header)
        super().__init__(str(file.path), markers, unit, options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        for stamps_ns, values in self._table.read(range(2, 2 + 3 * self._count)):
            yield stamps_ns, values.reshape(len(values), -1, 3)


def _marker_names(file: DelimitedFile, header: Row) -> list[str]:
    """Each stands above its X, and may be missing or hold spaces. Or else spaces divide them."""
    text = _HEADER.sub(r"\1", "\t".join(header.cells)).rstrip()
    cells = text.split("\t")
    names = cells[::3] if not any(cells[1::3] + cells[2::3]) else list(filter(None, cells))
    width = max(sum(map(bool, row.cells)) for row in file.head if row >= header)
    counted = _stated(file, header, "nummarkers")[:1] == [str(len(names))]
    return text.split() if width > 2 + 3 * len(names) and " " in text and not counted else names


def _stated(file: DelimitedFile, header: Row, key: str) -> list[str]:
    """The words under a key in the rows above the header."""
    above = [[cell for cell in row.cells if cell] for row in file.head if row < header]
    above += [" ".join(cells).split() for cells in above]  # where spaces stand for tabs
    rows = (zip(*pair, strict=False) for pair in itertools.pairwise(above))
    return [word for row in rows for name, word in row if column_key(name) == key]


def _stated_unit(file: DelimitedFile, header: Row) -> str:
    for word in _stated(file, header, "units"):
        if unit := unit_called(word):
            return unit
        if " " not in word and not is_number(word):
            hint = closest(word.lower(), METRES_PER_UNIT)
            raise InputError(f"{file.path} has the unit {word!r:.20}. Give --unit. {hint}")
    raise InputError(f"{file.path} does not state its Units. Give --unit.")
