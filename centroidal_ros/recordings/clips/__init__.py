"""Robot motion clips: PHC and GMR pickles, BeyondMimic npz, and pose-and-joints CSV."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.files import Entry, is_clip, open_clip_file
from centroidal_ros.recordings.clips.options import ClipOptions

if TYPE_CHECKING:
    from centroidal_ros.robot.model import RobotModel

__all__ = ["Clip", "ClipOptions", "is_clip", "read_clip", "read_clips"]


def read_clips(
    path: str | os.PathLike[str], model: RobotModel, options: ClipOptions | None = None
) -> list[Clip]:
    """Every clip in a file, as a motion of `model`."""
    file = open_clip_file(Path(path))
    return [read_clip(file.path, each, model, options or ClipOptions()) for each in file.entries()]


def read_clip(path: Path, entry: Entry, model: RobotModel, options: ClipOptions) -> Clip:
    """One entry of the file at `path`."""
    from centroidal_ros.recordings.clips.interpret import interpret  # it needs Pinocchio

    try:
        return interpret(entry, model, options)
    except InputError as error:
        where = path if entry.key is None else f"{path}, clip '{entry.name}'"
        raise InputError(f"{where}: {error}") from None
