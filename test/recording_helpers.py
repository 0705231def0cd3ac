"""Small recordings in each format, and a way to run the command on them."""

import csv

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from centroidal_ros.cli.main import main
from centroidal_ros.core.health import Health
from centroidal_ros.recordings.bags.types import serialize, standard_types
from centroidal_ros.recordings.formats import open_recording
from centroidal_ros.recordings.recording import ReadOptions

# A person who stands facing +x: the left side, which is mirrored for the right.
_LEFT = {
    "hip": (0.0, 0.09, 0.92),
    "shoulder": (0.0, 0.19, 1.42),
    "knee": (0.02, 0.09, 0.5),
    "ankle": (0.0, 0.09, 0.08),
    "elbow": (0.0, 0.23, 1.13),
    "wrist": (0.05, 0.24, 0.88),
}
NAMES = [f"{side}_{part}" for part in _LEFT for side in ("left", "right")]
_POSE = np.array([(x, sign * y, z) for x, y, z in _LEFT.values() for sign in (1, -1)])


def swaying(frames=40, rate=50.0):
    """Times (N,) and positions (N, 12, 3), in whole tenths of a millimetre."""
    times = np.arange(frames) / rate
    lean = 0.03 * np.sin(3 * times)[:, None, None] * _POSE[:, 2:] * (1.0, 0.3, 0.0)
    return times, np.round(_POSE + lean + (0.5, 0.25, 0.0), 4)


def keypoint_rows(frames=40):
    """The cells of a keypoint CSV, header first."""
    times, positions = swaying(frames)
    header = ["time", *(f"{name}_{axis}" for name in NAMES for axis in "xyz")]
    values = np.column_stack((times, positions.reshape(frames, -1)))
    return [header, *([repr(value) for value in row] for row in values.tolist())]


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def write_robot_csv(path, track):
    """A `RobotTrack` with a base pose and twist, in the columns of a robot CSV."""
    names = ["time"]
    for part, axes in (
        ("position", "xyz"),
        ("orientation", "xyzw"),
        ("linear_velocity", "xyz"),
        ("angular_velocity", "xyz"),
    ):
        names += [f"base.{part}.{axis}" for axis in axes]
    names += [f"{joint}.{part}" for part in ("position", "velocity") for joint in track.joint_names]
    base = track.base_position, track.base_quat_xyzw, track.base_twist
    columns = (track.stamps_ns / 1e9, *base, track.joint_position, track.joint_velocity)
    np.savetxt(path, np.column_stack(columns), delimiter=",", header=",".join(names), comments="")
    return path


def opened(path, health=None, **options):
    return open_recording(str(path), ReadOptions(**options), health or Health())


def keypoints_of(path, health=None, **options):
    """All stamps and positions of a keypoint recording."""
    tracks = list(opened(path, health, **options).tracks())
    return tuple(
        np.concatenate([getattr(track, name) for track in tracks])
        for name in ("stamps_ns", "positions")
    )


def analyze(*arguments):
    return main(["analyze", *map(str, arguments)])


def read_columns(path):
    """A table that `analyze` wrote, by column; NaN for an empty cell."""
    with open(path, newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    values = np.array([[float(cell or "nan") for cell in row] for row in rows])
    return dict(zip(names, values.T, strict=True))


def analyzed(folder, *arguments):
    """The columns that `analyze` gives with these arguments."""
    assert analyze(*arguments, "-o", folder / "analyzed.csv") == 0
    return read_columns(folder / "analyzed.csv")


def assert_same_rows(actual, expected, tolerance=1e-9):
    assert list(actual) == list(expected)
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], 1e-9, tolerance, err_msg=name)


def messages_of(path, prefix="/", **options):
    """What `play` would send for a recording: time, topic, type name and bytes."""
    return [
        (time_ns, prefix + topic.lstrip("/"), type_name, serialize(type_name, fields))
        for time_ns, topic, type_name, fields in opened(path, **options).publications()
    ]


def write_bag(folder, messages, storage="MCAP", compression="NONE", store=None):
    """A bag made by the `rosbags` library alone."""
    writer = Writer(folder, version=9, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {
            topic: writer.add_connection(topic, type_name, typestore=store or standard_types())
            for topic, type_name in dict.fromkeys(message[1:3] for message in messages)
        }
        for time_ns, topic, _, data in messages:
            writer.write(connections[topic], time_ns, data)
    return folder
