"""Tells which format a recording is in."""

from pathlib import Path

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.delimited import DelimitedFile
from centroidal_ros.recordings.demo import DemoRecording
from centroidal_ros.recordings.keypoint_csv import KeypointCsv, is_keypoint_header
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.recordings.robot_csv import RobotCsv, is_robot_header


def open_recording(name: str, options: ReadOptions, health: Health) -> Recording:
    """Open a file, a bag's folder, or an embedded motion."""
    if name.startswith("demo:"):
        return DemoRecording(name, options, health)
    file = DelimitedFile(Path(name))
    for row in file.head:
        if is_robot_header(row):
            return RobotCsv(file, row, options, health)
        if is_keypoint_header(row):
            return KeypointCsv(file, row, options, health)
    raise InputError(f"{name} has no header.")
