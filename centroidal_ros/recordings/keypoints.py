"""What the keypoint formats share: units, the up axis, and the order of the points."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.layouts import ESSENTIAL, SIDES, Layout, load_layout
from centroidal_ros.recordings.limits import MAX_KEYPOINTS
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.recordings.unnamed_points import point_of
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


class KeypointRecording(Recording):
    """Named points over time."""

    takes = ("fps", "time_unit", "unit", "up")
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
        given = Settings.from_parameters(options.parameters)
        order = _order_in_layout(keypoints, given, health)
        parameters = dict(options.parameters)
        if order is None:
            parameters |= {"skeleton.layout": None, "skeleton.keypoints": list(keypoints)}
        implied = {"input": "pose_array", **(implied or {})}
        super().__init__(name, implied, replace(options, parameters=parameters), health)
        self._order = np.array(range(len(keypoints)) if order is None else order)
        self._metres = METRES_PER_UNIT[options.unit or unit]

    @abstractmethod
    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        """Stamps (N,) and positions (N, K, 3), in the file's own unit, axes and order."""

    def tracks(self) -> Iterator[SkeletonTrack]:
        scale = np.where(self._order < 0, np.nan, self._metres)[:, None]
        up = self.options.up
        for stamps_ns, stored in self._chunks():
            positions = stored[:, self._order] * scale
            up = up or self._find_up(positions)
            axes, signs = UP_AXES[up]
            yield SkeletonTrack(stamps_ns, positions.take(axes, axis=2) * signs)

    def _find_up(self, positions: Array) -> str:
        if self.settings.camera_pose is not None:
            return "z"
        top, bottom = (
            np.mean([point_of(self.layout, f"{side}_{part}", positions) for side in SIDES], axis=0)
            for part in ("shoulder", "ankle")
        )
        spans = (top - bottom)[np.isfinite(top - bottom).all(axis=1) & top.any(axis=1)]
        span = np.median(spans, axis=0) if len(spans) else np.zeros(3)
        axis = int(np.abs(span).argmax())
        along = ""
        if abs(span[axis]) > _UPRIGHT * np.linalg.norm(span):
            along = "-" * int(span[axis] < 0) + "xyz"[axis]
        if self.usual_up is None:
            if along not in ("", "z"):
                text = f"The body lies along {along}. If that axis is up, give --up={along}."
                self.health.warn("up axis", text)
            return "z"
        reason = "as the body stands along it" if along else "as is usual in this format"
        self.health.inform(f"Assumed that {along or self.usual_up} is up, {reason} (--up).")
        return along or self.usual_up


def _order_in_layout(keypoints: Sequence[str], given: Settings, health: Health) -> list[int] | None:
    """Each point of the user's layout as a place in the file, or -1. None: use the file's names."""
    if not given.layout and not given.keypoints:
        Layout.from_names(keypoints)  # refuses a file that lacks the essential points
        return None
    layout = load_layout(given)
    places = {squeeze(name): place for place, name in enumerate(keypoints)}
    order = [places.get(squeeze(name), -1) for name in layout.names]
    absent = [point for point, own in layout.sources.items() if any(order[i] < 0 for i in own)]
    if not set(absent) & set(ESSENTIAL):
        if absent:
            health.warn("points not in file", f"The file lacks the layout's {', '.join(absent)}.")
        return order
    try:
        Layout.from_names(keypoints)
    except SettingsError:
        if len(keypoints) != len(layout.names):
            raise
        health.inform("Assumed that the file's points are in the layout's order.")
        return list(range(len(keypoints)))
    health.inform("Using the file's own keypoint names, as they are not the layout's.")
    return None
