"""Audits and repairs motion clips from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from centroidal_ros.api.live import LOGGER
from centroidal_ros.clips.batch import Auditor, ClipResult, json_entries, ranked
from centroidal_ros.errors import InputError, SettingsError, closest
from centroidal_ros.recordings.clips.fields import TABLE
from centroidal_ros.recordings.clips.files import find_clip_files
from centroidal_ros.recordings.recording import ClipOptions

File = str | os.PathLike[str]
Files = File | Sequence[File]
Parameters = Mapping[str, Any] | None


def audit(
    clips: Files, urdf: File, *, parameters: Parameters = None, jobs: int = 1, **options: Any
) -> list[dict[str, Any]]:
    """The entry of `centroidal audit --json` for each clip, best first.

    Args:
        clips: Files or folders. One that cannot be read is logged, and raises only if none can.
        urdf: The path of the robot's URDF, xacro or MJCF.
        parameters: The node's, by name.
        jobs: Processes. With several, a script needs `if __name__ == "__main__"`.
        options: What a clip may not state: `fps`, `quat_order`, `joint_order` and `up`.
    """
    return json_entries(_results(clips, urdf, parameters, jobs, options, repairs=False))


def repair(
    clips: Files, urdf: File, *, parameters: Parameters = None, jobs: int = 1, **options: Any
) -> list[dict[str, Any]]:
    """As `audit`, of the repaired clips. `arrays` has each one's fields, under its file's keys."""
    results = _results(clips, urdf, parameters, jobs, options, repairs=True)
    return [
        entry | {"arrays": {k: v for k, v in (result.fields or {}).items() if k != TABLE}}
        for entry, result in zip(json_entries(results), results, strict=True)
    ]


def _results(
    clips: Files, urdf: File, parameters: Parameters, jobs: int, options: dict, repairs: bool
) -> list[ClipResult]:
    for name in options.keys() - (known := vars(ClipOptions())):
        raise SettingsError(f"There is no option '{name}'. {closest(name, known)}")
    auditor = Auditor.of(os.fspath(urdf), parameters or {}, ClipOptions(**options), repairs)
    named = [clips] if isinstance(clips, str | os.PathLike) else clips
    files = find_clip_files(map(Path, named))
    results, failures = ranked(auditor.run_all(files, jobs, bar=False))
    if failures and not results:
        raise InputError(failures[0].error)
    for failure in failures:
        LOGGER.warning(failure.error)
    return results
