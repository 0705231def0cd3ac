"""Animation skeletons, whose joints are worked out from their poses: BVH and Xsens's MVNX."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import rotate, unit_quaternion
from centroidal_ros.delimited import Row, is_number, open_text, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.human.inputs.marker_sets import HUGE
from centroidal_ros.recordings.lab.keypoints import Chunks, PointFile, is_rate
from centroidal_ros.recordings.lab.point_names import SKELETON
from centroidal_ros.recordings.limits import CHUNK_ROWS, MAX_KEYPOINTS
from centroidal_ros.recordings.number_table import NumberTable
from centroidal_ros.recordings.recording import Source, stamps_of

_CHANNELS = re.compile(r"channels\s+\d{1,3}(\s+[xyz](position|rotation))*", re.IGNORECASE)
# Each joint is the origin of the segment below it. The others are points that the file places.
_XSENS_JOINTS = {
    "hip": "UpperLeg", "knee": "LowerLeg", "ankle": "Foot", "toe": "Toe",
    "shoulder": "UpperArm", "elbow": "ForeArm", "wrist": "Hand",
}  # fmt: skip
_XSENS_POINTS = {"heel": "HeelFoot", "toe": "Toe", "ear": "Auricularis"}


class BvhJoint(NamedTuple):
    name: str
    parent: int  # -1 for a root
    offset: list[float]  # from the parent, in its axes
    channels: list[str]  # such as "xrotation", in the order of the row


def read_bvh(source: Source) -> PointFile:
    """A tree of joints, and a row of their angles for each frame. It states no unit."""
    path, file = source.path, source.text
    file.delimiter = None  # any white space, whatever the hierarchy is indented with
    lines = file.lines()
    joints = _read_hierarchy(path, lines)
    frames, _ = _read_number(path, lines, "Frames")
    step, row = _read_number(path, lines, "Frame Time")
    if not is_rate(rate := source.options.fps or (step and 1 / step)):
        raise InputError(f"{path} has a Frame Time of {step:g} s. Give --fps.")
    if not (columns := [f"{joint.name} {each}" for joint in joints for each in joint.channels]):
        raise InputError(f"{path} has no CHANNELS.")
    table = NumberTable(file, Row(row, columns))

    def chunks() -> Chunks:
        for block in table.blocks(range(len(columns)), source.health):
            values = np.where(np.abs(block.values) < HUGE, block.values, np.nan)
            yield stamps_of(block.places, rate), _positions(joints, values)
        if (count := block.places[-1] + 1) < frames:
            text = f"{path} is cut short: it has {count} of {frames:.0f} frames."
            source.health.warn("truncated file", text)

    names = [joint.name for joint in joints]
    return PointFile(names, chunks, None, usual_up="y", marker_set=SKELETON)


def _positions(joints: list[BvhJoint], values: Array) -> Array:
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


def _read_hierarchy(path: Path, lines: Iterator[tuple[int, str]]) -> list[BvhJoint]:
    joints: list[BvhJoint] = []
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
                joints.append(BvhJoint(name, parent, [0.0] * 3, []))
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
            elif _CHANNELS.fullmatch(statement) and int(rest[0]) == len(rest) - 1:
                joints[-1].channels[:] = map(str.lower, rest[1:])
            else:
                raise InputError(f"{place}: {statement!r:.60} is not part of a BVH hierarchy.")
    raise InputError(f"{path} is cut short or is not BVH: it has no MOTION.")


def _read_number(path: Path, lines: Iterator[tuple[int, str]], name: str) -> tuple[float, int]:
    """The value of the next line, which has to be `name: value`, and its row."""
    number, line = next(lines, (0, ""))
    key, _, value = (part.strip() for part in line.partition(":"))
    if key.lower().split() != name.lower().split() or not is_number(value):
        raise InputError(f"{path} lacks '{name}:' and its number after MOTION.")
    return parse_number(value), number


def read_mvnx(source: Source) -> PointFile:
    """XML with the pose of each segment in each frame, in metres with z up."""
    subject, first = next(_mvnx_frames(source), (None, None))
    if subject is None or first is None:
        raise InputError(f"{source.path} is no MVNX, or has no frames of motion.")
    stated = subject.get("frameRate", "")
    rate = source.options.fps or (parse_number(stated) if is_number(stated) else 0.0)
    if not is_rate(rate) or first.find("{*}position") is None:
        raise InputError(f"{source.path} lacks a frameRate or positions. Export it with Position.")
    if (suit := subject.get("configuration", "FullBody")) != "FullBody":
        text = f"The suit was worn as {suit:.40}, so the rest of the body is not measured."
        source.health.warn("partial suit", text)
    segments = subject.findall("{*}segments/{*}segment")
    # By label: the number of a segment, and an offset [m] in its axes.
    found = {each.get("label"): (number, np.zeros(3)) for number, each in enumerate(segments)}
    for number, segment in enumerate(segments if first.find("{*}orientation") is not None else ()):
        for point in segment.iterfind("{*}points/{*}point"):
            found[point.get("label")] = number, _vectors(point.findtext("*"), 1, 3)[0]
    points = {
        f"{side.lower()}_{part}": found[label]
        for prefix, names in (("", _XSENS_JOINTS), ("p", _XSENS_POINTS))
        for (part, name), side in itertools.product(names.items(), ("Left", "Right"))
        if (label := prefix + side + name) in found
    }
    off_origin = [(at, n, own.tolist()) for at, (n, own) in enumerate(points.values()) if own.any()]

    def row(count: int, frame: Element) -> tuple[int, Array]:
        origins = _vectors(frame.findtext("{*}position"), len(segments), 3)
        quats_wxyz = _vectors(frame.findtext("{*}orientation"), len(segments), 4)
        positions = origins[[number for number, _ in points.values()]]
        for place, number, offset in off_origin:
            w, *xyz = quats_wxyz[number].tolist()
            positions[place] += rotate(unit_quaternion([*xyz, w]), offset)
        index = frame.get("index", "")  # and not its time, which is rounded to 1 ms
        return int(index[:9]) if index.isdecimal() else count, positions

    def chunks() -> Chunks:
        rows = (row(count, frame) for count, (_, frame) in enumerate(_mvnx_frames(source)))
        while chunk := list(itertools.islice(rows, CHUNK_ROWS)):
            frames, positions = map(np.array, zip(*chunk, strict=True))
            yield stamps_of(frames, rate), positions

    return PointFile(list(points), chunks, "m")


def _mvnx_frames(source: Source) -> Iterator[tuple[Element, Element]]:
    """The first subject, with each of its frames but those of calibration poses."""
    subject = None
    try:
        with open_text(source.path) as file:
            for event, element in iterparse(file, ("start", "end")):
                tag = element.tag.rpartition("}")[2]
                if tag == "subject" and subject is not None:
                    return
                if tag == "subject":
                    subject = element
                elif (event, tag) == ("end", "frame") and subject is not None:
                    if element.get("type", "normal") == "normal":
                        yield subject, element
                    element.clear()
    except ParseError as error:
        source.health.warn("truncated file", f"{source.path} breaks off: {error}.")


def _vectors(text: str | None, count: int, size: int) -> Array:
    """(count, size), or NaN for all if any is lacking. Props come after the body."""
    try:
        return np.array((text or "").split()[: count * size], float).reshape(count, size)
    except ValueError:
        return np.full((count, size), np.nan)
