"""What the keypoint formats share: units, the up axis, and the order of the points."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.errors import InputError, SettingsError, closest
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.layouts import ESSENTIAL, SIDES, Layout, load_layout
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
_TILTED = 8.0  # [°]; a person who stands or walks leans less


class KeypointRecording(Recording):
    """Named points over time."""

    takes = ("fps", "time_unit", "unit", "up")
    usual_up: str | None = None  # for a format that leaves it open; None: z, by definition
    may_be_tilted = False  # the format's axes are often a camera's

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
        span = self._stance(positions)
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
        up = along or self.usual_up
        if self.may_be_tilted and span.any():
            self._check_tilt(span / np.linalg.norm(span), up)
        return up

    def _stance(self, positions: Array) -> Array:
        """(3,): the usual way from the ankles to the trunk's middle; zero if it is never seen."""
        shoulders, hips, ankles = (
            np.mean([point_of(self.layout, f"{side}_{part}", positions) for side in SIDES], axis=0)
            for part in ("shoulder", "hip", "ankle")
        )
        spans = (shoulders + hips) / 2 - ankles
        spans = spans[np.isfinite(spans).all(axis=1) & shoulders.any(axis=1)]
        return np.asarray(np.median(spans, axis=0)) if len(spans) else np.zeros(3)

    def _check_tilt(self, stance: Array, up: str) -> None:
        axes, signs = UP_AXES[up]
        tilt = np.degrees(np.arccos(np.clip(stance[axes[2]] * signs[2], -1.0, 1.0)))
        if tilt > _TILTED:
            quat_xyzw = np.array((stance[1], -stance[0], 0.0, 1.0 + stance[2]))  # onto z
            pose = np.append(np.zeros(3), quat_xyzw / np.linalg.norm(quat_xyzw))
            self.health.warn(
                "tilted axes",
                f"The body usually leans {tilt:.0f}° from {up}. If the axes are a tilted camera's, "
                "contacts, ground points and margins are wrong: give that camera's pose. This "
                f"one stands the body upright: -p skeleton.camera_pose:=[{_listed(pose)}]",
            )


def _listed(values: Array) -> str:
    return ",".join(str(round(value, 3) + 0.0) for value in values.tolist())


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
        moved = any(place not in (-1, i) for i, place in enumerate(order))
        if moved or len(keypoints) != len(layout.names):
            own = (i for point in absent if point in ESSENTIAL for i in layout.sources[point])
            lacking = list(dict.fromkeys(layout.names[i] for i in own if order[i] < 0))
            raise InputError(
                f"The file lacks the layout's {', '.join(lacking)}. "
                f"{closest(lacking[0], keypoints)}"
            ) from None
        health.inform("Assumed that the file's points are in the layout's order.")
        return list(range(len(keypoints)))
    health.inform("Using the file's own keypoint names, as they are not the layout's.")
    return None
