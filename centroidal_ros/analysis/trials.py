"""Which recordings some files and folders stand for, and where the results of each go."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from centroidal_ros.analysis.table import TABLE_START
from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.recordings.atomic import starts_like
from centroidal_ros.recordings.bags.storage import METADATA, parts_in
from centroidal_ros.recordings.formats import SUFFIXES

PLACEHOLDER = "{name}"
_OUR_TABLES = TABLE_START + rb"|file,(person,)?side,"  # of instants, or of steps


def is_folder_of_trials(path: Path) -> bool:
    """A folder that is not itself one bag."""
    if not path.is_dir() or (path / METADATA).exists():
        return False
    return len({part.bag for part in parts_in(path)}) != 1


def find_trials(given: Sequence[str]) -> dict[str, str]:
    """Each recording, with a name of its own: its path below the folder that holds them all.

    The name has no suffix, unless that is all that tells two apart.
    """
    found: dict[Path, str] = {}
    folders = []
    for each in given:
        path = Path(os.path.abspath(each))
        if is_folder_of_trials(path):
            inside = {Path(os.path.abspath(file)): str(file) for file in _trials_in(Path(each))}
            if not inside:
                raise InputError(f"{each} holds no bag, and no {', '.join(SUFFIXES)} file.")
            found |= inside
            folders.append(path)
        else:
            found.setdefault(path, each)
            folders.append(path.parent)
    root = os.path.commonpath(folders)
    names = {file: str(path.relative_to(root)) for path, file in found.items()}
    by_stem: dict[str, list[str]] = {}
    for file, name in names.items():  # some file systems ignore the case
        by_stem.setdefault(os.path.splitext(name)[0].casefold(), []).append(file)
    for file, *others in by_stem.values():
        if not others:
            names[file] = os.path.splitext(names[file])[0]
    return names


def plan_outputs(outputs: Sequence[Path], trials: dict[str, str]) -> dict[str, list[Path]]:
    """By recording: a CSV in each output folder, or an output with {name} filled in."""
    patterns = []
    for output in outputs:
        if PLACEHOLDER in str(output):
            patterns.append(str(output))
        elif output.is_dir() or not (output.suffix or output.exists() or str(output) == "-"):
            patterns.append(str(output / f"{PLACEHOLDER}.csv"))
        else:
            raise CentroidalError(
                f"With several recordings, -o is a folder or a pattern such as "
                f"out/{PLACEHOLDER}{output.suffix or '.csv'}, and not {output}."
            )
    return {
        file: [Path(pattern.replace(PLACEHOLDER, name)) for pattern in patterns]
        for file, name in trials.items()
    }


def _trials_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):  # hidden, or a spreadsheet's lock
            continue
        if not path.is_dir():
            if path.name.lower().endswith(SUFFIXES) and not _is_our_table(path):
                yield path
        elif not is_folder_of_trials(path):
            yield path
        elif not path.is_symlink():  # a link may lead in a circle
            yield from _trials_in(path)


def _is_our_table(path: Path) -> bool:
    """The result of an earlier run, which may lie among the trials."""
    return path.is_file() and os.access(path, os.R_OK) and starts_like(path, _OUR_TABLES)
