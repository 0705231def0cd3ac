"""One robot motion clip, as a recording."""

from collections.abc import Iterator
from pathlib import Path

from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.clips.files import open_clip_file
from centroidal_ros.recordings.clips.interpret import read_clip
from centroidal_ros.recordings.recording import ReadOptions, Recording


class ClipRecording(Recording):
    takes = ("fps", "quat_order", "joint_order", "clip", "up")

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        super().__init__(str(path), {"input": "joint_states"}, options, health)
        entries = {entry.name: entry for entry in open_clip_file(path).entries()}
        name = options.clip or next(iter(entries))
        if name not in entries:
            raise InputError(f"{path} has no clip '{name}'. {closest(name, entries)}")
        if len(entries) > 1 and not options.clip:
            health.inform(f"Assumed '{name}', the first of {len(entries)} clips (--clip).")
        self._clip = read_clip(path, entries[name], self.model, options)
        for assumption in self._clip.assumptions:
            health.inform(assumption)
        for number, problem in enumerate(self._clip.problems):
            health.warn(f"clip problem {number}", problem)

    def tracks(self) -> Iterator[RobotTrack]:
        return self._clip.tracks()
