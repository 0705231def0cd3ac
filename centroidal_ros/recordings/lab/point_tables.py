"""Tables of keypoints or markers: our CSV, FreeMoCap's, a Kinect v2's, Vicon's, TRC and .npy."""

import itertools
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.delimited import DelimitedFile, Row, is_number, parse_number
from centroidal_ros.errors import InputError, closest
from centroidal_ros.human.inputs.layouts import load_layout
from centroidal_ros.recordings.clips.files import read_npy_header
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, unit_called
from centroidal_ros.recordings.lab.keypoints import Chunks, PointFile, is_rate
from centroidal_ros.recordings.lab.point_names import assume_layout
from centroidal_ros.recordings.limits import CHUNK_ROWS, MAX_FRAMES, MAX_KEYPOINTS
from centroidal_ros.recordings.number_table import (
    NS_PER_TIME_UNIT,
    NumberTable,
    TimedTable,
    column_key,
    is_time,
    split_unit,
    trimmed,
)
from centroidal_ros.recordings.recording import Source, stamps_at, stamps_of
from centroidal_ros.settings import Settings

_CAMERA_FPS = 30.0  # the usual rate of cameras, and a Kinect's only one
# left_hip_x, "Left Hip (X)", LHipX or left_hip_x_mm
_COLUMN = re.compile(
    r"[#\s]*(?P<name>.*?[^\W_])(?:[\W_]+|(?<=[a-z0-9])(?=[XYZ]))(?P<axis>[xyzXYZ])"
    rf"(?:[\W_]+(?P<unit>{'|'.join(METRES_PER_UNIT)}))?[\])]?"
)
_KINECT_VALUES = 4 * 25  # for each joint x, y, z and a state: 0 not tracked, 1 inferred, 2 tracked
_VICON_TITLE = re.compile(
    r"\W*(trajectories|devices|joints|model outputs|segments|events|analog|force plates)\W*",
    re.IGNORECASE,
)
_TRC_HEADER = re.compile(r"frame ?#\s+\S+(?: ?[\[(]\w+[\])])?\s(.*)", re.IGNORECASE)
_HOLISTIC_SIZES = (75, 543, 553)  # MediaPipe's 33 body points, then hands, then the face
_METRES_BELOW = 10.0  # a body that spans less than this is not in millimetres


def read_keypoint_csv(source: Source) -> PointFile | None:
    """`time` and `<keypoint>_x`, `_y`, `_z`; or FreeMoCap's `body_nose_x`, with no time or unit."""
    if not (header := source.header(lambda row: sum(map(bool, map(_match, row.cells))) >= 6)):
        return None
    keys = list(map(column_key, header.cells))
    times = [place for place, key in enumerate(keys) if is_time(key)]
    # Early FreeMoCap leaves out `body_`, and is told by MediaPipe's names without a time.
    if "body_left_hip_x" not in keys and ("left_foot_index_x" not in keys or times):
        return _named_columns(source, header, "m")
    last = source.text.head[-1].cells  # one export has a column for stamps, but leaves it empty
    if not (times and is_number("".join(last[times[0] :][:1]))):
        _assume_fps(source)
    cells = [re.sub(r"(?i)^body[\W_]+", "", cell) for cell in header.cells]
    return _named_columns(source, Row(header.number, cells), None)._replace(usual_up="z")


def _match(cell: str) -> re.Match[str] | None:
    return _COLUMN.fullmatch(split_unit(cell)[0]) if len(cell) < 200 else None


def _named_columns(source: Source, header: Row, usual_unit: str | None) -> PointFile:
    path, table = source.path, TimedTable(source, header)
    matches = [_match(name) for name in table.names]
    keys = [match and (column_key(match["name"]), match["axis"].lower()) for match in matches]
    table.check_unique(keys)
    names = {column_key(match["name"]): match["name"] for match in matches if match}
    places = {key: place for place, key in enumerate(keys)}
    wanted = list(itertools.product(names, "xyz"))
    if absent := [f"{names[key]}_{axis}" for key, axis in wanted if (key, axis) not in places]:
        raise InputError(f"{path} has no column {absent[0]}; a keypoint needs x, y and z.")
    columns = [places[key] for key in wanted]
    if not source.options.unit:
        table.scales(columns, "length")  # refuses a unit that is not known
    stated = zip(matches, table.units, strict=True)
    units = {match["unit"] or unit_called(unit) or usual_unit for match, unit in stated if match}
    if len(units) > 1:
        raise InputError(f"{path} mixes the units {' and '.join(sorted(map(str, units)))}.")
    return PointFile(list(names.values()), lambda: table.read(columns), units.pop())


def _assume_fps(source: Source) -> float:
    """The rate [Hz] of a camera's file that has no times."""
    fps = source.options.fps or _CAMERA_FPS
    if not source.options.fps:
        source.health.inform(f"Assumed {fps:g} frames a second (--fps); forces depend on it.")
        source.options = replace(source.options, fps=fps)
    return fps


def read_kinect_csv(source: Source) -> PointFile | None:
    """It has no header, and is told by the tracking state in every fourth column."""
    head, health = source.text.head, source.health
    rows = [row for row in head if len(row.cells) >= _KINECT_VALUES and any(row.cells[1:])]
    stamped = max((len(trimmed(row.cells)) for row in rows), default=0) - _KINECT_VALUES
    if stamped not in (0, 1) or sum(map(is_number, rows[0].cells)) <= _KINECT_VALUES / 4:
        return None
    cells = (cell for row in rows for cell in row.cells[stamped + 3 :: 4])
    states = set(map(parse_number, filter(is_number, cells)))
    if not (any(states) and states <= {0, 1, 2}):
        return None
    if not stamped:
        _assume_fps(source)
    elif not source.options.time_unit and not source.options.fps:
        unit = _kinect_time_unit([row.cells[0] for row in rows])
        health.inform(f"Assumed that the stamps are in {unit}, from their steps (--time-unit).")
        source.options = replace(source.options, time_unit=unit)
    joints = load_layout(Settings(layout="kinect25")).names
    columns = [f"{joint} {part}" for joint in joints for part in ("x", "y", "z", "state")]
    table = TimedTable(source, Row(rows[0].number - 1, ["time"] * stamped + columns))

    def chunks() -> Chunks:
        for stamps_ns, values in table.read(range(stamped, len(table.names))):
            points = values.reshape(len(values), -1, 4)
            yield stamps_ns, np.where(points[..., 3:] == 0, np.nan, points[..., :3])

    return PointFile(joints, chunks, "m", usual_up="y")


def _kinect_time_unit(stamps: list[str]) -> str:
    """The unit in which the frames come closest to the sensor's rate; or else the SDK's own."""
    steps = np.diff([parse_number(cell) for cell in stamps if is_number(cell)])
    if not (steps > 0).any():
        return "100ns"
    unit_ns = NS_PER_S / _CAMERA_FPS / np.median(steps[steps > 0])
    return min(NS_PER_TIME_UNIT, key=lambda unit: abs(np.log(NS_PER_TIME_UNIT[unit] / unit_ns)))


def read_vicon_csv(source: Source) -> PointFile | None:
    """The section `Trajectories` of Nexus's export: its rate, then names, axes and units."""
    path, options, head = source.path, source.options, source.text.head
    titled = any(_VICON_TITLE.fullmatch("".join(row.cells)) for row in head)
    if not (titled and any(_is_vicon_header(row) or "Context" in row.cells for row in head)):
        return None
    section = _trajectories(source)
    header = next(filter(_is_vicon_header, section.head), Row(0, []))
    above = [row.cells for row in section.head if row < header]
    rates = [parse_number(cells[0]) for cells in above if is_number(cells[0])]
    names = next((cells for cells in above if not cells[0]), [])
    if not names or not is_rate(rate := options.fps or min(rates, default=0.0)):
        raise InputError(f"{path} lacks the rate, names or axes under 'Trajectories'.")
    axes = [cell.upper() for cell in header.cells]
    # Velocities have columns too, which are called X', Y' and Z'.
    starts = [n for n, name in enumerate(names) if name and axes[n : n + 3] == [*"XYZ"]]
    if not starts or axes[0][:1] != "F":
        raise InputError(f"{path} needs a column Frame, then X, Y, Z under each name.")
    columns = [start + axis for start in starts for axis in range(3)]
    table = NumberTable(section, header, ragged=True)
    if not options.unit and np.ptp(table.scales(columns, "length")):
        raise InputError(f"{path} has markers in different units.")

    def chunks() -> Chunks:
        for block in table.blocks([0, *columns], source.health, bound=2**31):
            yield stamps_of(block.values[:, 0] - 1, rate), block.values[:, 1:]

    unit = unit_called(table.units[starts[0]])
    return PointFile([names[start] for start in starts], chunks, unit, usual_up="z")


def _is_vicon_header(row: Row) -> bool:
    return any(cell.lower() in ("frame", "field #") for cell in row.cells)  # Nexus 2, and before


def _trajectories(source: Source) -> DelimitedFile:
    found = ((number, _VICON_TITLE.fullmatch(text)) for number, text in source.text.lines())
    titles = {number: match[1].title() for number, match in found if match}
    start = next((number for number, title in titles.items() if title == "Trajectories"), 0)
    others = ", ".join(title for number, title in titles.items() if number != start)
    if not start:
        raise InputError(f"{source.path} has {others}, but no Trajectories. Export those too.")
    if others:
        source.health.inform(f"Left out the file's {others}. A C3D gives plates and events.")
    return DelimitedFile(source.path, start, min((n for n in titles if n > start), default=None))


def read_trc(source: Source) -> PointFile | None:
    """The marker format of OpenSim and Pose2Sim. It states its unit, but not its up axis."""
    if not (header := source.header(lambda row: _TRC_HEADER.match("\t".join(row.cells)))):
        return None
    file = source.text
    if not any(markers := _trc_names(file, header)):
        raise InputError(f"{file.path} names no markers in row {header.number}.")
    below = next((row.cells for row in file.head if row > header), [])
    axes = "".join(cell[0].upper() for cell in below if re.fullmatch(r"[XYZxyz]\d*", cell))
    if not ("XYZ" * len(axes)).startswith(axes):
        raise InputError(f"{file.path} has its columns in the order {axes[:3]}, not XYZ.")
    markers = [name or f"*{place}" for place, name in enumerate(markers)]
    columns = ["Frame#", "Time", *(f"{name} {axis}" for name in markers for axis in "XYZ")]
    table = TimedTable(source, Row(header.number, columns), ragged=True)
    unit = source.options.unit or _trc_unit(file, header)
    return PointFile(markers, lambda: table.read(range(2, len(columns))), unit, usual_up="y")


def _trc_names(file: DelimitedFile, header: Row) -> list[str]:
    """Each stands above its X, and may be missing or hold spaces. Or else spaces divide them."""
    text = _TRC_HEADER.sub(r"\1", "\t".join(header.cells)).rstrip()
    cells = text.split("\t")
    names = cells[::3] if not any(cells[1::3] + cells[2::3]) else list(filter(None, cells))
    width = max(sum(map(bool, row.cells)) for row in file.head if row >= header)
    counted = _trc_values(file, header, "nummarkers")[:1] == [str(len(names))]
    return text.split() if width > 2 + 3 * len(names) and " " in text and not counted else names


def _trc_values(file: DelimitedFile, header: Row, key: str) -> list[str]:
    """The words under a key in the rows above the header."""
    above = [[cell for cell in row.cells if cell] for row in file.head if row < header]
    above += [" ".join(cells).split() for cells in above]  # where spaces stand for tabs
    rows = (zip(*pair, strict=False) for pair in itertools.pairwise(above))
    return [word for row in rows for name, word in row if column_key(name) == key]


def _trc_unit(file: DelimitedFile, header: Row) -> str:
    for word in _trc_values(file, header, "units"):
        if unit := unit_called(word):
            return unit
        if " " not in word and not is_number(word):
            hint = closest(word.lower(), METRES_PER_UNIT)
            raise InputError(f"{file.path} has the unit {word!r:.20}. Give --unit. {hint}")
    raise InputError(f"{file.path} does not state its Units. Give --unit.")


def read_npy(source: Source) -> PointFile:
    """An array of frames × keypoints × 3, as FreeMoCap saves it. It states nothing else."""
    path, health = source.path, source.health
    frames, size = _checked_shape(path)
    body_size = 33 if size in _HOLISTIC_SIZES else size
    given = named = Settings.from_parameters(source.options.parameters)

    def read(first: int, points: int) -> np.ndarray:
        # Mapped anew each time, so that the pages already read are let go.
        return np.array(np.load(path, mmap_mode="r")[first : first + CHUNK_ROWS, :points], float)

    if not given.layout and not given.keypoints:
        assumed = assume_layout(body_size, lambda _: read(0, body_size), str(path), health)
        named = Settings.from_parameters(assumed)
    names = load_layout(named).names
    if len(names) not in (size, body_size):
        raise InputError(f"{path} has {size} points a frame, but the layout has {len(names)}.")
    fps = _assume_fps(source)

    def chunks() -> Chunks:
        for first in range(0, frames, CHUNK_ROWS):
            positions = read(first, len(names))
            yield stamps_at(fps, first, len(positions)), positions

    unit = None
    if not source.options.unit and given.scale == 1.0:
        unit = "m" if _body_span(chunks()) < _METRES_BELOW else "mm"
        health.inform(f"Assumed that positions are in {unit} (--unit).")
    return PointFile(names, chunks, unit, usual_up="z")


def _body_span(chunks: Chunks) -> float:
    """The usual extent of the points, in the first chunk that shows any."""
    for _, positions in chunks:
        spans = (np.fmax.reduce(positions, axis=1) - np.fmin.reduce(positions, axis=1)).max(axis=1)
        if (spans > 0).any():
            return float(np.median(spans[spans > 0]))
    return math.inf


def _checked_shape(path: Path) -> tuple[int, int]:
    """Frames and points, from the array's header alone."""
    with path.open("rb") as file:
        try:
            shape, _, dtype = read_npy_header(file)
        except Exception:  # the header is Python text, whose parser has no one kind of error
            raise InputError(f"{path} is not a .npy array.") from None
        stored = path.stat().st_size - file.tell()
    if dtype.kind not in "fiu":
        raise InputError(f"{path} holds {dtype!s:.40}, not numbers.")
    if len(shape) != 3 or shape[2] != 3 or min(shape) < 1:
        raise InputError(f"{path} has the shape {shape}; it has to be frames × keypoints × 3.")
    if shape[0] > MAX_FRAMES or shape[1] > MAX_KEYPOINTS:
        limits = f"{MAX_FRAMES} frames and {MAX_KEYPOINTS} keypoints"
        raise InputError(f"{path} has the shape {shape}; the limits are {limits}.")
    if stored < (needed := math.prod(shape) * dtype.itemsize):
        raise InputError(f"{path} is truncated: it has {stored} of {needed} bytes.")
    return shape[0], shape[1]
