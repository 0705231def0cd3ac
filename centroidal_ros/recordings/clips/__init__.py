"""Robot motion clips: PHC and GMR pickles, BeyondMimic npz, and pose-and-joints CSV."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.files import Entry, is_clip
from centroidal_ros.recordings.clips.options import ClipOptions

if TYPE_CHECKING:
    from centroidal_ros.robot.model.robot_model import RobotModel

__all__ = ["Clip", "ClipOptions", "is_clip", "read_clip"]


def read_clip(path: Path, entry: Entry, model: RobotModel, options: ClipOptions) -> Clip:
    """One entry of the file at `path`."""
    from centroidal_ros.recordings.clips.interpret import interpret  # it needs Pinocchio

    try:
        return interpret(entry, model, options)
    except InputError as error:
        where = path if entry.key is None else f"{path}, clip '{entry.name}'"
        raise InputError(f"{where}: {error}") from None
