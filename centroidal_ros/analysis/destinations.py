"""Where the states of a recording go: a table, OpenSim's loads or a bag."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from centroidal_ros.analysis.external_loads import loads_at
from centroidal_ros.analysis.series import instants
from centroidal_ros.analysis.table import STANDARD_OUTPUT, AddSeries, Columns, table_at
from centroidal_ros.contacts.distribution import Distribution, distribute_wrench
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.atomic import check_replaceable
from centroidal_ros.recordings.earlier import is_table
from centroidal_ros.recordings.recording import Recording

# The columns that another body, or other options, may have given an earlier table.
_OTHER_COLUMNS = (
    r"contact\..+|foot_forces\.feasible|other_forces\.measured"
    r"|((contact_point|foot_force|foot_torque)\..+|cop|cop_estimate"
    r"|(external|measured|other)_(force|torque)|base\.(position|orientation|\w+_velocity))\.[xyzw]"
)


def destination(
    path: Path, recording: Recording, foot_forces: bool, storage: str
) -> contextlib.AbstractContextManager[AddSeries]:
    """The writer that the name asks for. Its output appears only when whole."""
    if path.suffix.lower() == ".mot":
        return loads_at(path, recording)
    if path in STANDARD_OUTPUT or path.suffix.lower() in (".csv", ".txt") or path.is_char_device():
        return _table_at(path, Columns(recording, foot_forces))
    if path.suffix in (".mcap", ".db3") or path.is_dir() or not (path.suffix or path.exists()):
        return _bag_at(path, recording, storage)
    raise CentroidalError(
        f"Cannot tell what to write to {path}. End it in .csv, .mot, .mcap or .db3, "
        "or name a new folder, without a suffix, for a rosbag2."
    )


@contextlib.contextmanager
def _table_at(path: Path, columns: Columns) -> Iterator[AddSeries]:
    with table_at(path, columns) as add:
        yield add
        names = "time", "person", *columns.names  # known only now
        if path not in STANDARD_OUTPUT:
            check_replaceable(path, lambda old: is_table(old, names, _OTHER_COLUMNS, ["person"]))


@contextlib.contextmanager
def _bag_at(path: Path, recording: Recording, storage: str) -> Iterator[AddSeries]:
    from centroidal_ros.messages.outputs import Outputs
    from centroidal_ros.recordings.bags.types import serialize
    from centroidal_ros.recordings.bags.writer import writing_bag

    outputs = Outputs(recording.settings, serialize)
    with writing_bag(path, storage, recording.urdf_xml) as bag:

        def add(series: CentroidalState) -> None:
            world, splits = recording.world_frame, map(Distribution, *distribute_wrench(series)[:4])
            for state, split in zip(instants(series), splits, strict=True):
                for topic, type_name, data in outputs.encode_all(state, world, split):
                    bag.write(state.stamp_ns, topic, type_name, data)

        yield add
