"""One robot motion clip, as a recording."""

from collections.abc import Iterator
from pathlib import Path

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.files import open_clip_file
from centroidal_ros.recordings.clips.interpret import read_clip
from centroidal_ros.recordings.recording import ClipOptions, ReadOptions, Recording
from centroidal_ros.robot.model.robot_model import RobotModel


def named_clip(
    path: Path, name: str | None, model: RobotModel, options: ClipOptions
) -> tuple[Clip, int]:
    """That clip of a file, or without a name the first; and how many the file holds."""
    entries = {entry.name: entry for entry in open_clip_file(path).entries()}
    if name and name not in entries:
        raise InputError(f"{path} has no clip '{name}'. {closest(name, entries)}")
    return read_clip(path, entries[name or next(iter(entries))], model, options), len(entries)


class ClipRecording(Recording):
    takes = ("fps", "quat_order", "joint_order", "clip", "up")

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        super().__init__(str(path), {"input": "joint_states"}, options, health)
        self._clip, count = named_clip(path, options.clip, self.model, options)
        if count > 1 and not options.clip:
            health.inform(f"Assumed '{self._clip.name}', the first of {count} clips (--clip).")
        for assumption in self._clip.assumptions:
            health.inform(assumption)
        for number, problem in enumerate(self._clip.problems):
            health.warn(f"clip problem {number}", problem)

    def tracks(self) -> Iterator[RobotTrack]:
        return self._clip.tracks()
