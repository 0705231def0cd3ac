"""Named points in CSV: our own columns, a Kinect v2's rows, and Vicon Nexus's export."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.human.inputs.layouts import load_layout
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, unit_called
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.number_table import (
    NS_PER_TIME_UNIT,
    NumberTable,
    TimedTable,
    column_key,
    is_time,
    split_unit,
)
from centroidal_ros.recordings.recording import USUAL_FPS, ReadOptions, stamps_of, with_usual_fps
from centroidal_ros.settings import Settings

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


_VALUES = 4 * 25
_NOT_TRACKED, _STATES = 0, {0, 1, 2}  # then inferred, and tracked


def is_kinect_table(file: DelimitedFile) -> bool:
    """Whether every fourth column is a tracking state."""
    rows = _frames(file)
    if (width := _width(rows)) not in (_VALUES, _VALUES + 1):
        return False
    cells = (cell for row in rows for cell in row.cells[width - _VALUES + 3 :: 4])
    states = set(map(parse_number, filter(is_number, cells)))
    return states <= _STATES and any(states)


def _frames(file: DelimitedFile) -> list[Row]:
    """The first rows of numbers, if nothing but a title is above them."""
    long = [row for row in file.head if len(row.cells) >= _VALUES and any(row.cells[1:])]
    return long if long and sum(map(is_number, long[0].cells)) > _VALUES / 4 else []


def _width(rows: list[Row]) -> int:
    """Rows often end in a comma."""
    return max((n for row in rows for n, cell in enumerate(row.cells, 1) if cell), default=0)


class KinectCsv(KeypointRecording):
    usual_up = "y"

    def __init__(self, file: DelimitedFile, options: ReadOptions, health: Health) -> None:
        rows = _frames(file)
        joints = load_layout(Settings(layout="kinect25")).names
        columns = [f"{joint} {part}" for joint in joints for part in ("x", "y", "z", "state")]
        timing = options
        if _width(rows) > _VALUES:
            columns.insert(0, "time")
            if not options.time_unit and not options.fps:
                timing = replace(options, time_unit=_find_time_unit(rows, health))
        else:
            timing = with_usual_fps(options, health)
        self._table = TimedTable(file, Row(rows[0].number - 1, columns), timing, health)
        super().__init__(str(file.path), joints, "m", options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        for stamps_ns, values in self._table.read(range(len(self._table.names))[-_VALUES:]):
            joints = values.reshape(len(values), -1, 4)
            yield stamps_ns, np.where(joints[..., 3:] == _NOT_TRACKED, np.nan, joints[..., :3])


def _find_time_unit(rows: list[Row], health: Health) -> str:
    """The unit in which the frames come closest to the sensor's one rate."""
    steps = np.diff([parse_number(row.cells[0]) for row in rows if is_number(row.cells[0])])
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1e7 / USUAL_FPS
    misfits = {
        name: abs(np.log(step * ns * USUAL_FPS / 1e9)) for name, ns in NS_PER_TIME_UNIT.items()
    }
    unit = min(misfits, key=misfits.__getitem__)
    health.inform(f"Assumed that the stamps are in {unit}, from their steps (--time-unit).")
    return unit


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
