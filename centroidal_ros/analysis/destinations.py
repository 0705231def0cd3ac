"""Where the states of a recording go: a table, a bag or a report. Each appears only when whole."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from centroidal_ros.analysis.series import instants
from centroidal_ros.analysis.table import TableWriter
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.atomic import replacing
from centroidal_ros.recordings.recording import Recording

STANDARD_OUTPUT = Path("-"), Path("/dev/stdout")
AddSeries = Callable[[CentroidalState], None]


def is_table(path: Path) -> bool:
    """Whether an output of this name is CSV; otherwise it is a bag."""
    if path in STANDARD_OUTPUT or path.suffix.lower() in (".csv", ".txt") or path.is_char_device():
        return True
    if path.suffix in (".mcap", ".db3") or path.is_dir() or not (path.suffix or path.exists()):
        return False
    raise CentroidalError(
        f"Cannot tell what to write to {path}. End it in .csv, .mcap or .db3, "
        "or name a new folder, without a suffix, for a rosbag2."
    )


def check_distinct(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse an output that is, holds or lies in an input or another output."""
    for place, output in enumerate(outputs):
        for other in (*inputs, *outputs[:place]):
            ours, theirs = output.resolve(), other.resolve()
            same = ours == theirs or (ours.exists() and theirs.exists() and ours.samefile(theirs))
            # A table or a report may stand in an input bag's folder, but not in place of a part.
            inside = theirs in ours.parents and (
                other not in inputs or ours.suffix in (".mcap", ".db3", ".zstd", ".yaml")
            )
            if same or inside or ours in theirs.parents:
                raise CentroidalError(f"Will not write {output}: it would overwrite {other}.")


@contextlib.contextmanager
def table_at(path: Path, recording: Recording, foot_forces: bool) -> Iterator[AddSeries]:
    if path in STANDARD_OUTPUT:
        yield TableWriter(sys.stdout, recording.settings, foot_forces).add
        return
    with replacing(path) as result, result.open("w", encoding="utf-8", newline="") as file:
        yield TableWriter(file, recording.settings, foot_forces).add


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


@contextlib.contextmanager
def report_at(
    path: Path, recording: Recording, findings: Callable[[], Sequence[str]]
) -> Iterator[AddSeries]:
    from centroidal_ros.analysis.report import Report

    report = Report(Path(recording.name).name)
    with replacing(path) as result:
        yield report.add
        report.write(result, findings())
