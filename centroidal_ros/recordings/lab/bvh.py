"""BVH: a tree of joints, and a row of their angles for each frame. It states no unit."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.lab.marker_set_files import SKELETON
from centroidal_ros.recordings.limits import MAX_KEYPOINTS
from centroidal_ros.recordings.number_table import NumberTable
from centroidal_ros.recordings.recording import ReadOptions, stamps_of

_CHANNEL = re.compile("[xyz](position|rotation)")


class Joint(NamedTuple):
    name: str
    parent: int  # -1 for a root
    offset: list[float]  # from the parent, in its axes
    channels: list[str]  # such as "xrotation", in the order of the row


class BvhRecording(KeypointRecording):
    usual_up = "y"
    usual_marker_set = SKELETON

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        file = DelimitedFile(path)
        file.delimiter = None  # any white space, whatever the hierarchy is indented with
        lines = file.lines()
        self._joints = _read_hierarchy(path, lines)
        self._frames, _ = _read_number(path, lines, "Frames")
        step, row = _read_number(path, lines, "Frame Time")
        if not options.fps and not 1e-5 < step < 10.0:
            raise InputError(f"{path} has a Frame Time of {step:g} s. Give --fps.")
        self._rate = options.fps or 1 / step
        columns = [f"{joint.name} {each}" for joint in self._joints for each in joint.channels]
        if not columns:
            raise InputError(f"{path} has no CHANNELS.")
        self._table = NumberTable(file, Row(row, columns))
        super().__init__(str(path), [joint.name for joint in self._joints], None, options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        count = 0
        for block in self._table.blocks(range(len(self._table.names)), self.health):
            values = np.where(np.abs(block.values) < 1e9, block.values, np.nan)
            yield stamps_of(block.places, self._rate), _positions(self._joints, values)
            count = block.places[-1] + 1
        if not count:
            raise InputError(f"{self.name} has no frames after its Frame Time.")
        if count < self._frames:
            text = f"{self.name} is cut short: it has {count} of {self._frames:.0f} frames."
            self.health.warn("truncated file", text)


def _positions(joints: list[Joint], values: Array) -> Array:
    """(N, J, 3), by forward kinematics. A position channel replaces that part of the offset."""
    columns = iter(values.T)
    positions = np.zeros((len(values), len(joints) + 1, 3))  # the last is the world's
    turns = {-1: np.broadcast_to(np.eye(3), (len(values), 3, 3))}
    for index, joint in enumerate(joints):
        offset, turn = np.tile(joint.offset, (len(values), 1)), turns[joint.parent].copy()
        for channel, column in zip(joint.channels, columns, strict=False):
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offset[:, axis] = column
                continue
            pair, angle = [(axis + 1) % 3, (axis + 2) % 3], np.radians(column)[:, None]
            a, b = turn[..., pair].transpose(2, 0, 1)
            cos, sin = np.cos(angle), np.sin(angle)
            turn[..., pair] = np.stack((cos * a + sin * b, cos * b - sin * a), axis=-1)
        step = np.einsum("nij,nj->ni", turns[joint.parent], offset)
        positions[:, index], turns[index] = positions[:, joint.parent] + step, turn
    return positions[:, :-1]


def _read_hierarchy(path: Path, lines: Iterator[tuple[int, str]]) -> list[Joint]:
    joints: list[Joint] = []
    open_joints = [-1]
    for number, line in lines:
        place = f"{path}, row {number}"
        for statement in filter(None, map(str.strip, re.split("([{}])", line))):
            word, *rest = statement.split()
            word = word.upper()
            if word == "MOTION":
                if len(open_joints) > 1 or not joints:
                    raise InputError(f"{place}: MOTION begins before the hierarchy is complete.")
                return joints
            if word in ("ROOT", "JOINT", "END"):
                parent = open_joints[-1]
                name = f"{joints[parent].name} tip" if word == "END" and joints else " ".join(rest)
                joints.append(Joint(name, parent, [0.0] * 3, []))
                if len(joints) > MAX_KEYPOINTS:
                    raise InputError(f"{path} is over the limit of {MAX_KEYPOINTS} joints.")
            elif not joints:
                continue  # HIERARCHY, or a title
            elif word == "{":
                open_joints.append(len(joints) - 1)
            elif word == "}" and len(open_joints) > 1:
                open_joints.pop()
            elif word == "OFFSET" and len(rest) == 3 and all(map(is_number, rest)):
                joints[-1].offset[:] = map(parse_number, rest)
            elif word == "CHANNELS" and _are_channels(rest):
                joints[-1].channels[:] = map(str.lower, rest[1:])
            else:
                raise InputError(f"{place}: {statement!r:.60} is not part of a BVH hierarchy.")
    raise InputError(f"{path} is cut short or is not BVH: it has no MOTION.")


def _are_channels(words: list[str]) -> bool:
    named = all(_CHANNEL.fullmatch(word.lower()) for word in words[1:])
    return named and words[:1] == [str(len(words) - 1)]


def _read_number(path: Path, lines: Iterator[tuple[int, str]], name: str) -> tuple[float, int]:
    """The value of the next line, which has to be `name: value`, and its row."""
    number, line = next(lines, (0, ""))
    key, _, value = (part.strip() for part in line.partition(":"))
    if key.lower().split() != name.lower().split() or not is_number(value):
        raise InputError(f"{path} lacks '{name}:' and its number after MOTION.")
    return parse_number(value), number
