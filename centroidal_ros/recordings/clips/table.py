"""Pose-and-joints CSV: root position, root quaternion, then one column for each joint.

pandas and loggers add an index or a time. With a header, the columns may be in any order.
"""

import csv
import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.delimited import DelimitedFile, Row, is_number, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.clips.fields import TABLE, TIMES, Fields
from centroidal_ros.recordings.number_table import NumberTable, is_time, split_unit, trimmed

POSE_COLUMNS = 7
_MAX_LEADING = 3  # columns before the pose
_KEYS = ("root_pos", "root_rot", "dof_pos")
_POSES = ("xyzxyzw", "xyzwxyz")
_INDEX = re.compile(
    r"|unnamed.*|index|frame[\W_]*(id|idx|index|number|no)?|step|row", re.IGNORECASE
)
_AXIS = re.compile(r"(?:^q?|[\W_]q?|pos|rot|quat)([xyzw])$")


class TableForm(NamedTuple):
    """What it takes to write other poses in the form of a file."""

    head: list[list[str]]  # its rows of names and units
    columns: list[int]  # those of the pose, then the joints, then the indices and times
    scales: Array  # from each one's unit to SI
    first: Array  # of the indices and times
    step: Array


def looks_like_table(path: Path) -> bool:
    """Whether the rows are poses with joints, and not keypoints."""
    file = DelimitedFile(path)
    header, first = _find_start(file)
    return bool(_named_pose(header.cells)) if header else len(first.cells) >= POSE_COLUMNS


def load_table(path: Path) -> dict[str, Any]:
    """The table under the keys that a pickle would have."""
    file = DelimitedFile(path)
    if file.has_more_rows(limits.MAX_CLIP_FRAMES + len(file.head)):
        raise InputError(f"it is over the limit of {limits.MAX_CLIP_FRAMES} frames.")
    header, first = _find_start(file)
    numbered = Row(first.number - 1, [str(place + 1) for place in range(len(first.cells))])
    table = NumberTable(file, header or numbered)
    labels, width = table.labels, len(table.names)
    if not POSE_COLUMNS <= width <= limits.MAX_COLUMNS:
        raise InputError(
            f"it has {width} columns; a clip has {POSE_COLUMNS} for the root's position and "
            f"quaternion, then the joints, and at most {limits.MAX_COLUMNS}."
        )
    below = [row.cells for row in file.head if row.number >= first.number]
    if not (pose := _named_pose(table.names) if header else _unnamed_pose(below)):
        raise InputError(
            f"its columns start with {', '.join(table.names[:4]):.80}; a clip's start with the "
            "root's x, y, z and quaternion."
        )
    numeric = {place for row in below for place, cell in enumerate(row) if is_number(cell)}
    times = [place for place in range(width) if is_time(labels[place])]
    indices = [place for place in range(width) if _INDEX.fullmatch(labels[place])]
    counters = sorted({*times, *indices} & numeric) if header else list(range(pose[0]))
    joints = sorted((numeric & set(range(width))) - {*pose, *counters})
    columns = [*pose, *joints, *counters]  # the others hold remarks
    values, motion = _finite_values(table, columns), len(pose) + len(joints)
    step = (values[-1] - values[0]) / max(len(values) - 1, 1)
    head = [row.cells for row in file.head if row.number < first.number]
    head = head[head.index(header.cells) :] if header else list(filter(_counts_columns, head))
    form = TableForm(head, columns, table.scales(columns), values[0, motion:].copy(), step[motion:])
    values *= form.scales
    fields: dict[str, Any] = dict(zip(_KEYS, np.hsplit(values, (3, 7, motion)), strict=False))
    for place, column in zip(counters, values.T[motion:], strict=True):
        if place in times or (not header and (column % 1).any()):  # an index is whole
            fields.setdefault(TIMES, column)
    if header:
        fields["quat_order"] = "".join(_axis(labels[place]) for place in pose[3:])
        fields["dof_names"] = [labels[place] for place in joints]
    return {**fields, TABLE: form}


def dump_table(path: Path, fields: Fields) -> None:
    """Indices and times go on as they did, since a retimed table keeps its rate."""
    form: TableForm = fields[TABLE]
    motion = np.hstack([fields[key] for key in _KEYS])
    counters = form.first + np.arange(len(motion))[:, None] * form.step
    values = np.hstack((motion / form.scales[: motion.shape[1]], counters))
    digits = np.array(["%.9g"] * motion.shape[1] + ["%.16g"] * counters.shape[1])
    order = np.argsort(form.columns)
    head = [[cell for place, cell in enumerate(row) if place in form.columns] for row in form.head]
    with path.open("w", newline="", encoding="utf-8") as file:
        # A spreadsheet would take a cell that starts like this for a formula.
        head = [[re.sub(r"^(?=[=+@]|-.)", "'", cell) for cell in row] for row in head]
        csv.writer(file, lineterminator="\n").writerows(head)
        np.savetxt(file, values[:, order], fmt=list(digits[order]), delimiter=",")


def _finite_values(table: NumberTable, columns: list[int]) -> Array:
    content = bytearray()  # it grows in place, where joining blocks would need them twice
    for block in table.blocks(columns):
        for row, column in np.argwhere(~np.isfinite(block.values))[:1]:
            problem = "a clip needs a finite number."
            raise table.file.error(block.lines[row][0], table.names[columns[column]], problem)
        content += block.values.tobytes()
        limits.checked_count((len(content) // (8 * len(columns)), len(columns)), 8)
    return np.frombuffer(content).reshape(-1, len(columns))


def _find_start(file: DelimitedFile) -> tuple[Row | None, Row]:
    """The row of names, if there is one, and the first row of numbers."""
    header = None
    for row in file.head:
        cells = trimmed(row.cells)
        if _counts_columns(cells):
            continue
        if 2 * sum(map(is_number, cells)) > len(cells):
            return header, Row(row.number, cells)
        # Anything shorter is a title, and what follows the names are their units.
        if len(cells) >= POSE_COLUMNS and not (header and _named_pose(header.cells)):
            header = row
    raise InputError("it has no rows of numbers.")


def _counts_columns(cells: list[str]) -> bool:
    """pandas numbers the columns that have no names, and leaves the index's blank."""
    numbers = list(itertools.dropwhile(lambda cell: not is_number(cell), cells[:_MAX_LEADING]))
    numbers += cells[_MAX_LEADING:]
    return len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))]


def _named_pose(names: list[str]) -> list[int]:
    """The columns of the root's x, y, z and quaternion; none if the names are not a clip's."""
    labels = [split_unit(name)[0].lstrip("# ").lower() for name in names]
    axes = list(map(_axis, labels))
    places = [place for place, axis in enumerate(axes) if axis]
    if all(axes[:POSE_COLUMNS]):
        places = places[:POSE_COLUMNS]
    if "w" not in axes or len(places) != POSE_COLUMNS:  # more would be keypoints
        return []
    quaternion = [place for place in places if labels[place][:-1] == labels[axes.index("w")][:-1]]
    if len(quaternion) == 4:  # else the names do not tell it from the position
        if [axes[place] for place in quaternion] != list("wxyz"):
            quaternion.sort(key=lambda place: "xyzw".index(axes[place]))
        places = sorted(set(places) - set(quaternion), key=axes.__getitem__) + quaternion
    return places if "".join(axes[place] for place in places) in _POSES else []


def _unnamed_pose(rows: list[list[str]]) -> list[int]:
    """The same, from where the unit quaternion is, behind any columns that only rise."""
    rows = [row[: _MAX_LEADING + POSE_COLUMNS] for row in rows]
    rows = [row for row in rows if len(row) == len(rows[0]) and all(map(is_number, row))]
    start = 0
    if len(rows) > 1:
        values = np.array([list(map(parse_number, row)) for row in rows])
        rising = (np.diff(values[:, :-POSE_COLUMNS], axis=0) > 0).all(axis=0)
        quaternions = (values[:, at + 3 : at + 7] for at in range(1 + rising.cumprod().sum()))
        errors = np.array([np.abs(np.linalg.norm(each, axis=1) - 1).max() for each in quaternions])
        start = int(np.argmax(errors < min(errors.min() + 1e-4, 0.01)))
    return list(range(start, start + POSE_COLUMNS))


def _axis(label: str) -> str:
    return match[1] if (match := _AXIS.search(label.lower())) else ""
