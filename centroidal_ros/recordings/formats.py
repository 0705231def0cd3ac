"""Tells which format a recording is in. Readers with heavy imports are loaded only when needed."""

import re
from pathlib import Path

from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.bags.storage import BAG_SUFFIXES, METADATA
from centroidal_ros.recordings.clips.files import is_clip
from centroidal_ros.recordings.demo import DemoRecording
from centroidal_ros.recordings.lab.bvh import BvhRecording
from centroidal_ros.recordings.lab.csv_files import (
    FreeMoCapCsv,
    KeypointCsv,
    KinectCsv,
    ViconCsv,
    is_freemocap_header,
    is_keypoint_header,
    is_kinect_table,
    is_vicon_table,
)
from centroidal_ros.recordings.lab.npy import NpyRecording
from centroidal_ros.recordings.lab.trc import TrcRecording, is_trc_header
from centroidal_ros.recordings.limits import check_file
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.recordings.robot_csv import RobotCsv, is_robot_header

# What counts as a trial in a folder. A .txt may be one too, but is more often a note.
SUFFIXES = (".c3d", ".trc", ".bvh", ".mvnx", ".csv", ".tsv", ".npy", ".npz", ".pkl", *BAG_SUFFIXES)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".trc")
_WORD = re.compile("[f-z]", re.IGNORECASE)  # which a row of plain numbers lacks
_ADVICE = {
    ".mvn": "Xsens's own format. Export it as MVNX",
    ".mot": "an OpenSim table, which goes with --plates. Name the markers' file",
    ".xlsx": "a workbook. Save it as CSV",
    ".xls": "a workbook. Save it as CSV",
    ".ods": "a workbook. Save it as CSV",
    ".gz": "compressed. Unpack it",
    ".zip": "compressed. Unpack it",
}


def open_recording(name: str, options: ReadOptions, health: Health) -> Recording:
    """Open a file, a bag's folder, or an embedded motion."""
    if name.startswith("demo:"):
        return DemoRecording(name, options, health)
    path = Path(name)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in BAG_SUFFIXES or path.name == METADATA:
        from centroidal_ros.recordings.bags.recording import BagRecording

        return BagRecording(path, options, health)
    check_file(path)
    if suffix == ".npy" and not is_clip(path):
        return NpyRecording(path, options, health)
    if suffix == ".c3d":
        from centroidal_ros.recordings.lab.c3d import C3dRecording

        return C3dRecording(path, options, health)
    if suffix == ".mvnx":
        from centroidal_ros.recordings.lab.mvnx import MvnxRecording

        return MvnxRecording(path, options, health)
    if suffix == ".bvh":
        return BvhRecording(path, options, health)
    if suffix not in _TEXT_SUFFIXES and is_clip(path):
        return _open_clip(path, options, health)
    if suffix in _ADVICE:
        raise InputError(f"{path} is {_ADVICE[suffix]} first.")
    return _open_text(path, options, health)


def _open_text(path: Path, options: ReadOptions, health: Health) -> Recording:
    file = DelimitedFile(path)
    worded = [row for row in file.head if _WORD.search("".join(row.cells))]
    if header := next(filter(is_trc_header, worded), None):
        return TrcRecording(file, header, options, health)
    if is_vicon_table(file):
        return ViconCsv(file, options, health)
    if header := next(filter(is_robot_header, worded), None):
        return RobotCsv(file, header, options, health)
    if is_kinect_table(file):
        return KinectCsv(file, options, health)
    if is_clip(path):  # before keypoints, as "root pos x" could be one
        return _open_clip(path, options, health)
    if header := next(filter(is_keypoint_header, worded), None):
        reader = FreeMoCapCsv if is_freemocap_header(header) else KeypointCsv
        return reader(file, header, options, health)
    raise InputError(
        f"{path} has no header that names keypoints (left_hip_x, ...), joints "
        "(knee.position, ...) or TRC markers (Frame#, Time, ...)."
    )


def _open_clip(path: Path, options: ReadOptions, health: Health) -> Recording:
    from centroidal_ros.recordings.clips.recording import ClipRecording  # it needs Pinocchio

    return ClipRecording(path, options, health)
