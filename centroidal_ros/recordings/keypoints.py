"""What the keypoint formats share: units, the up axis, and the order of the points."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.limits import MAX_KEYPOINTS
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.recordings.timed_table import column_key
from centroidal_ros.settings import Settings

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# The file's axes that become x, y, z, and their signs. Each is a rotation, never a mirror.
UP_AXES = {
    "z": ((0, 1, 2), (1, 1, 1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "x": ((2, 1, 0), (-1, 1, 1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "-x": ((2, 1, 0), (1, 1, -1)),
}
_UPRIGHT = 0.85  # cosine between the body and an axis, above which that axis counts as up


def layout_of_size(size: int, source: str, health: Health) -> str:
    """The built-in layout to assume for unnamed points."""
    from centroidal_ros.human.layouts import layout_names, load_layout

    fitting = [
        name for name in layout_names() if len(load_layout(Settings(layout=name)).names) == size
    ]
    if len(fitting) != 1:
        raise InputError(
            f"{source} has {size} unnamed points, and no one layout has as many. "
            "Set skeleton.layout or skeleton.keypoints with -p."
        )
    health.inform(f"Assumed that the {size} points are {fitting[0]} (-p skeleton.layout:=NAME).")
    return fitting[0]


class KeypointRecording(Recording):
    """Named points over time."""

    usual_up: str | None = None  # for a format that leaves it open; None: z, by definition

    def __init__(
        self,
        name: str,
        keypoints: Sequence[str],
        unit: str,
        options: ReadOptions,
        health: Health,
        implied: Mapping[str, Any] | None = None,
    ) -> None:
        if len(keypoints) > MAX_KEYPOINTS:
            raise InputError(f"{name} has {len(keypoints)} points; the limit is {MAX_KEYPOINTS}.")
        implied = {"input": "pose_array", "skeleton.keypoints": list(keypoints), **(implied or {})}
        super().__init__(name, implied, options, health)
        self._keypoints = keypoints
        self._metres = METRES_PER_UNIT[options.unit or unit]

    @abstractmethod
    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        """Stamps (N,) and positions (N, K, 3), in the file's own unit, axes and order."""

    def tracks(self) -> Iterator[SkeletonTrack]:
        order = self._layout_order()
        chunks = self._chunks()
        first = next(chunks)
        axes, signs = UP_AXES[self.options.up or self._find_up(first[1])]
        scale = np.where(order[:, None] < 0, np.nan, np.multiply(signs, self._metres))
        for stamps_ns, positions in itertools.chain([first], chunks):
            yield SkeletonTrack(stamps_ns, positions[:, order[:, None], axes] * scale)

    def _layout_order(self) -> np.ndarray:
        """For each point of the layout, its place in the file or -1."""
        names = self.layout.names
        if tuple(names) == tuple(self._keypoints):
            return np.arange(len(names))
        places = {column_key(name): place for place, name in enumerate(self._keypoints)}
        order = np.array([places.get(column_key(name), -1) for name in names])
        if (order < 0).all() and len(names) == len(self._keypoints):
            self.health.inform("Assumed that the file's points are in the layout's order.")
            return np.arange(len(names))
        if (order < 0).any():
            absent = [name for name, place in zip(names, order, strict=True) if place < 0]
            text = f"{self.name} lacks {len(absent)} of the layout's {len(names)} points"
            hint = "Without skeleton.layout and skeleton.keypoints, its own names are used."
            if 2 * len(absent) > len(names):
                raise InputError(f"{text}, such as '{absent[0]}'. {hint}")
            self.health.warn("points not in file", f"{text}: {', '.join(absent)}. {hint}")
        return order

    def _find_up(self, positions: Array) -> str:
        if self.usual_up is None or self.settings.camera_pose is not None:
            return "z"
        top, bottom = (self._mean_of(part, positions) for part in ("shoulder", "ankle"))
        spans = (top - bottom)[np.isfinite(top - bottom).all(axis=1)]
        span = np.median(spans, axis=0) if len(spans) else np.zeros(3)
        axis = int(np.abs(span).argmax())
        if abs(span[axis]) > _UPRIGHT * np.linalg.norm(span):
            up, reason = "-" * int(span[axis] < 0) + "xyz"[axis], "as the body stands along it"
        else:
            up, reason = self.usual_up, "as is usual in this format"
        self.health.inform(f"Assumed that {up} is up, {reason} (--up).")
        return up

    def _mean_of(self, part: str, positions: Array) -> Array:
        places = [place for place, name in enumerate(self._keypoints) if part in name.lower()]
        return positions[:, places].mean(axis=1) if places else np.full((1, 3), np.nan)
