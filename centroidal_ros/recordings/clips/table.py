"""Pose-and-joints CSV: root position, root quaternion, then one column for each joint."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.delimited import DelimitedFile, Row, is_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.clips.fields import Fields
from centroidal_ros.recordings.number_table import NumberTable

POSE_COLUMNS = 7
_AXIS = re.compile(r"(?:^q?|[\W_]q?|pos|rot|quat)([xyzw])$")


def looks_like_table(path: Path) -> bool:
    """Whether rows start with a pose: no time column, and no keypoints."""
    header = _header(DelimitedFile(path)).cells
    return bool(_quat_order(header)) or (header[0] == "1" and len(header) >= POSE_COLUMNS)


def load_table(path: Path) -> dict[str, Any]:
    """The table under the keys that a pickle would have."""
    file = DelimitedFile(path)
    table = NumberTable(file, _header(file))
    names, width = table.names, len(table.names)
    header = [] if names[0] == "1" else [names[0].lstrip("# "), *names[1:]]
    if not POSE_COLUMNS <= width <= limits.MAX_COLUMNS:
        raise InputError(
            f"it has {width} columns; a clip has {POSE_COLUMNS} for the root's position and "
            f"quaternion, then the joints, and at most {limits.MAX_COLUMNS}."
        )
    if header and not _quat_order(header):
        raise InputError(
            f"its columns start with {', '.join(header[:4]):.80}; a clip's start with the root's "
            "x, y, z and quaternion."
        )
    content = bytearray()  # it grows in place, where joining blocks would need them twice
    frames = 0
    for block in table.blocks(range(width)):
        for row, column in np.argwhere(~np.isfinite(block.values))[:1]:
            raise file.error(block.lines[row][0], names[column], "a clip needs a finite number.")
        content += block.values.tobytes()
        frames += len(block.values)
        if frames > limits.MAX_CLIP_FRAMES:
            raise InputError(f"it is over the limit of {limits.MAX_CLIP_FRAMES} frames.")
        limits.checked_count((frames, width), block.values.itemsize)
    values = np.frombuffer(content).reshape(frames, width)
    position, quaternion, joints = np.hsplit(values, (3, POSE_COLUMNS))
    fields = {"root_pos": position, "root_rot": quaternion, "dof_pos": joints}
    if not header:
        return fields
    stated = {"quat_order": _quat_order(header), "dof_names": header[POSE_COLUMNS:]}
    return {**fields, **stated, "header": header}


def dump_table(path: Path, fields: Fields) -> None:
    values = np.hstack([fields[key] for key in ("root_pos", "root_rot", "dof_pos")])
    with path.open("w", newline="", encoding="utf-8") as file:
        if "header" in fields:
            # A spreadsheet would take a cell that starts like this for a formula.
            names = [re.sub(r"^(?=[=+@-])", "'", name) for name in fields["header"]]
            csv.writer(file, lineterminator="\n").writerow(names)
        np.savetxt(file, values, fmt="%.9g", delimiter=",")


def _header(file: DelimitedFile) -> Row:
    """The row of names above the numbers, or else one that counts the columns from 1."""
    header = None
    for number, cells in file.head:
        cells = cells[: max(i for i, cell in enumerate(["-", *cells]) if cell)]
        if cells == [str(column) for column in range(len(cells))]:
            continue  # pandas numbers the columns that have no names
        if 2 * sum(map(is_number, cells)) > len(cells):
            return header or Row(number - 1, [str(column + 1) for column in range(len(cells))])
        if len(cells) >= POSE_COLUMNS:  # anything shorter is a title
            header = Row(number, cells)
    raise InputError("it has no rows of numbers.")


def _quat_order(header: list[str]) -> str:
    """The order that the column names state; empty unless they start with a pose."""
    axes = [_AXIS.search(name.lower()) for name in header[:POSE_COLUMNS]]
    letters = "".join(axis[1] for axis in axes if axis)
    return letters[3:] if letters in ("xyzxyzw", "xyzwxyz") else ""
