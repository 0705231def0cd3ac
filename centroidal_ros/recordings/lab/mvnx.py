"""Xsens MVNX: XML with the pose of each segment in each frame, in metres with z up."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import is_number, open_text, parse_number
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import ReadOptions, stamps_of

# Each joint is the origin of the segment below it. The others are points that the file places.
_JOINTS = {
    "hip": "UpperLeg", "knee": "LowerLeg", "ankle": "Foot", "toe": "Toe",
    "shoulder": "UpperArm", "elbow": "ForeArm", "wrist": "Hand",
}  # fmt: skip
_POINTS = {"heel": "HeelFoot", "toe": "Toe", "ear": "Auricularis"}


class MvnxRecording(KeypointRecording):
    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        self._path, self.health = path, health
        subject, first = next(self._frames(), (None, None))
        if subject is None or first is None:
            raise InputError(f"{path} is no MVNX, or has no frames of motion.")
        rate = subject.get("frameRate", "")
        self._rate = options.fps or (parse_number(rate) if is_number(rate) else 0.0)
        if not 0.1 < self._rate < 1e5 or first.find("{*}position") is None:
            raise InputError(f"{path} has no frameRate or no positions. Export it with Position.")
        if (suit := subject.get("configuration", "FullBody")) != "FullBody":
            text = f"The suit was worn as {suit:.40}, so the rest of the body is not measured."
            health.warn("partial suit", text)
        segments = subject.findall("{*}segments/{*}segment")
        self._count, turns = len(segments), first.find("{*}orientation") is not None
        found = {each.get("label"): (n, np.zeros(3)) for n, each in enumerate(segments)}
        for number, segment in enumerate(segments if turns else ()):
            for point in segment.iterfind("{*}points/{*}point"):
                found[point.get("label")] = number, _numbers(point.find("*"), 3)
        points = {
            f"{side.lower()}_{part}": found[label]
            for prefix, names in (("", _JOINTS), ("p", _POINTS))
            for (part, name), side in itertools.product(names.items(), ("Left", "Right"))
            if (label := prefix + side + name) in found
        }
        self._segments = [number for number, _ in points.values()]
        self._offsets = np.reshape([offset for _, offset in points.values()], (-1, 3))
        super().__init__(str(path), list(points), "m", options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        rows = itertools.starmap(self._row, enumerate(frame for _, frame in self._frames()))
        while chunk := list(itertools.islice(rows, CHUNK_ROWS)):
            frames, origins, quats = (np.array(each) for each in zip(*chunk, strict=True))
            known = np.abs(np.linalg.norm(quats, axis=2) - 1) < 0.1
            offsets = np.where(self._offsets.any(axis=1, keepdims=True), np.nan, origins * 0)
            if known.any():
                turns = Rotation.from_quat(np.roll(quats[known], -1, axis=1))
                offsets[known] = turns.apply(self._offsets[np.argwhere(known)[:, 1]])
            yield stamps_of(frames, self._rate), origins + offsets

    def _row(self, count: int, frame: Element) -> tuple[int, Array, Array]:
        """The frame's number, and each point's segment: its origin and its quaternion wxyz."""
        index = frame.get("index", "")
        origins, quats = (
            _numbers(frame.find("{*}" + tag), self._count * width).reshape(-1, width)
            for tag, width in (("position", 3), ("orientation", 4))
        )
        number = int(index[:9]) if index.isdecimal() else count  # its time is rounded to 1 ms
        return number, origins[self._segments], quats[self._segments]

    def _frames(self) -> Iterator[tuple[Element, Element]]:
        """The first subject, with each of its frames but those of calibration poses."""
        subject = None
        try:
            with open_text(self._path) as file:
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
            self.health.warn("truncated file", f"{self._path} breaks off: {error}.")


def _numbers(element: Element | None, count: int) -> Array:
    """The first `count`, or NaN for all if any is lacking. Props come after the body."""
    try:
        return np.array(element.text.split()[:count], float).reshape(count)  # type: ignore[union-attr]
    except (AttributeError, ValueError):
        return np.full(count, np.nan)
