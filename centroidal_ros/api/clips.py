"""Audits and repairs motion clips from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from centroidal_ros.api.live import LOGGER
from centroidal_ros.clips.batch import Auditor, Result, by_file, find_clip_files, ranked
from centroidal_ros.clips.outputs import entries
from centroidal_ros.errors import InputError, SettingsError, closest
from centroidal_ros.recordings.clips.fields import TABLE
from centroidal_ros.recordings.recording import ClipOptions

File = str | os.PathLike[str]


def audit(
    clips: File | Sequence[File],
    urdf: File,
    *,
    parameters: Mapping[str, Any] | None = None,
    jobs: int = 1,
    **options: Any,
) -> list[dict[str, Any]]:
    """The entry of `centroidal audit --json` for each clip, best first.

    Args:
        clips: Files or folders. One that cannot be read is logged, and raises only if none can.
        urdf: The path of the robot's.
        parameters: The node's, by name.
        jobs: Processes. With several, a script needs `if __name__ == "__main__"`.
        options: What a clip may not state: `fps`, `quat_order`, `joint_order` and `up`.
    """
    return entries(_results(clips, urdf, parameters, jobs, options, repairs=False))


def repair(
    clips: File | Sequence[File],
    urdf: File,
    *,
    parameters: Mapping[str, Any] | None = None,
    jobs: int = 1,
    **options: Any,
) -> list[dict[str, Any]]:
    """As `audit`, of the repaired clips. `arrays` has each one's fields, under its file's keys."""
    results = _results(clips, urdf, parameters, jobs, options, repairs=True)
    return [
        entry | {"arrays": {k: v for k, v in (result.fields or {}).items() if k != TABLE}}
        for entry, result in zip(entries(results), results, strict=True)
    ]


def _results(
    clips: File | Sequence[File],
    urdf: File,
    parameters: Mapping[str, Any] | None,
    jobs: int,
    options: dict[str, Any],
    repairs: bool,
) -> list[Result]:
    for name in options.keys() - (known := vars(ClipOptions())):
        raise SettingsError(f"There is no option '{name}'. {closest(name, known)}")
    auditor = Auditor.of(os.fspath(urdf), parameters or {}, ClipOptions(**options), repairs)
    named = [clips] if isinstance(clips, str | os.PathLike) else clips
    files = list(find_clip_files([Path(each) for each in named]))
    done = by_file(files, auditor, jobs, bar=False)
    results, failures = ranked([outcome for outcomes in done for outcome in outcomes], files)
    if failures and not results:
        raise InputError(failures[0].error)
    for failure in failures:
        LOGGER.warning(failure.error)
    return results
