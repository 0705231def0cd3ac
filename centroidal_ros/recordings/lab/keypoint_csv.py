"""Keypoint CSV: `time`, then `<keypoint>_x`, `_y` and `_z`, in metres with z up."""

import re
from collections.abc import Iterator

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, unit_called
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.number_table import column_key, is_time, split_unit
from centroidal_ros.recordings.recording import ReadOptions, with_usual_fps
from centroidal_ros.recordings.timed_table import TimedTable

_COLUMN = re.compile(
    r"[#\s]*(?P<name>.*?[^\W_])(?:[\W_]+|(?<=[a-z0-9])(?=[XYZ]))(?P<axis>[xyzXYZ])"
    rf"(?:[\W_]+(?P<unit>{'|'.join(METRES_PER_UNIT)}))?[\])]?"
)


def is_keypoint_header(row: Row) -> bool:
    return sum(map(bool, map(_match, row.cells))) >= 6


def _match(cell: str) -> re.Match[str] | None:
    return _COLUMN.fullmatch(split_unit(cell)[0]) if len(cell) < 200 else None


class KeypointCsv(KeypointRecording):
    usual_unit: str | None = "m"  # None: whichever fits the body

    def __init__(
        self, file: DelimitedFile, header: Row, options: ReadOptions, health: Health
    ) -> None:
        self._table = TimedTable(file, header, options, health)
        matches = [_match(name) for name in self._table.names]
        keys = [match and (column_key(match["name"]), match["axis"].lower()) for match in matches]
        self._table.check_unique(keys)
        names = {column_key(match["name"]): match["name"] for match in matches if match}
        places = {key: place for place, key in enumerate(keys)}
        self._columns = []
        for key, name in names.items():
            for axis in "xyz":
                if (key, axis) not in places:
                    raise InputError(
                        f"{file.path} has no column {name}_{axis}; a keypoint needs x, y and z."
                    )
                self._columns.append(places[key, axis])
        if not options.unit:
            self._table.scales(self._columns, "length")  # refuses a unit that is not known
        stated = zip(matches, self._table.units, strict=True)
        units = {
            each["unit"] or unit_called(unit) or self.usual_unit for each, unit in stated if each
        }
        if len(units) > 1:
            raise InputError(
                f"{file.path} mixes the units {' and '.join(sorted(map(str, units)))}."
            )
        super().__init__(str(file.path), list(names.values()), units.pop(), options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        for stamps_ns, values in self._table.read(self._columns):
            yield stamps_ns, values.reshape(len(values), -1, 3)


def is_freemocap_header(row: Row) -> bool:
    """Early versions leave out `body_`, and are told by MediaPipe's names without a time."""
    keys = set(map(column_key, row.cells))
    timed = any(map(is_time, keys))
    return "body_left_hip_x" in keys or ("left_foot_index_x" in keys and not timed)


class FreeMoCapCsv(KeypointCsv):
    """FreeMoCap's body CSV: MediaPipe's landmarks as `body_nose_x`, with no unit and no time."""

    usual_up = "z"
    usual_unit = None

    def __init__(
        self, file: DelimitedFile, header: Row, options: ReadOptions, health: Health
    ) -> None:
        times = [place for place, name in enumerate(header.cells) if is_time(column_key(name))]
        last = file.head[-1].cells  # one export has a column for stamps, which it may leave empty
        if not (times and is_number("".join(last[times[0] :][:1]))):
            options = with_usual_fps(options, health)
        cells = [re.sub(r"(?i)^body[\W_]+", "", cell) for cell in header.cells]
        super().__init__(file, Row(header.number, cells), options, health)
