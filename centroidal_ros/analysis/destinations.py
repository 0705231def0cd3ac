"""Where the states of a recording go: a table, a bag or a report. Each appears only when whole."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from centroidal_ros.analysis.series import instants
from centroidal_ros.analysis.table import TableWriter
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.atomic import starts_like, writing_text
from centroidal_ros.recordings.recording import Recording

STANDARD_OUTPUT = Path("-"), Path("/dev/stdout")
TABLE_START = rb"[^\n]*time,(person,)?com\.x,[^\n]*,ellipsoid\.a,"
AddSeries = Callable[[CentroidalState], None]


def is_table(path: Path) -> bool:
    """Whether an output of this name is CSV; otherwise it is a bag."""
    if path in STANDARD_OUTPUT or path.suffix.lower() in (".csv", ".txt") or path.is_char_device():
        return True
    if path.suffix in (".mcap", ".db3") or path.is_dir() or not (path.suffix or path.exists()):
        return False
    raise CentroidalError(
        f"Cannot tell what to write to {path}. End it in .csv, .mot, .mcap or .db3, "
        "or name a new folder, without a suffix, for a rosbag2."
    )


def is_page(path: Path) -> bool:
    """Whether a report may replace this file."""
    named = path.suffix.lower() in (".html", ".htm")
    return path.is_file() and (named or starts_like(path, rb"<!doctype html>"))


@contextlib.contextmanager
def table_at(path: Path, recording: Recording, foot_forces: bool) -> Iterator[AddSeries]:
    if path in STANDARD_OUTPUT:
        yield TableWriter(sys.stdout, recording.settings, foot_forces, recording.plates).add
        return
    with writing_text(path, TABLE_START) as file:
        yield TableWriter(file, recording.settings, foot_forces, recording.plates).add


@contextlib.contextmanager
def bag_at(path: Path, recording: Recording, storage: str) -> Iterator[AddSeries]:
    from centroidal_ros.messages.outputs import Outputs
    from centroidal_ros.recordings.bags.types import serialize
    from centroidal_ros.recordings.bags.writer import writing_bag

    outputs = Outputs(recording.settings, serialize)
    with writing_bag(path, storage) as bag:

        def add(series: CentroidalState) -> None:
            for state in instants(series):
                for message in outputs.encode_all(state, recording.world_frame):
                    bag.write(state.stamp_ns, *message)

        yield add
