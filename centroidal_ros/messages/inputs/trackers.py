"""Skeletons that come in one message: a PoseArray, a MarkerArray, or a ZED camera's bodies."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import IDENTITY, as_matrix, is_valid, make_pose
from centroidal_ros.core.samples import Sample
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import (
    ADD,
    SPHERE,
    MarkerPoints,
    PosePoints,
    stamp_ns_of,
    xyz,
    xyzw,
)
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake, person_name
from centroidal_ros.settings import EVERYONE, Settings


def pose_points(message: Any) -> PosePoints:
    """The positions in a PoseArray. Orientations play no part."""
    positions = np.array([xyz(pose.position) for pose in message.poses], dtype=float)
    return PosePoints(stamp_ns_of(message.header), message.header.frame_id, positions)


def warn_of_unused_id(settings: Settings, source: str, health: Health) -> None:
    """For a source that has one body, and no name for it."""
    if settings.person_id not in ("", EVERYONE, person_name("")):
        health.warn(
            "person",
            f"skeleton.person_id is '{settings.person_id}', but {source} names nobody: "
            "using the one body that it has.",
        )


class PoseArrayIntake(SkeletonIntake):
    message_type = "geometry_msgs/msg/PoseArray"

    def __init__(self, settings: Settings, names: tuple[str, ...], health: Health) -> None:
        super().__init__(settings, names, health)
        warn_of_unused_id(settings, "a PoseArray", health)

    def _read_skeletons(self, message: Any) -> list[Sample]:
        points = message if isinstance(message, PosePoints) else pose_points(message)
        count = len(points.positions)
        if count == 0:
            return []
        if count != len(self._names):
            raise self._wrong_count(f"The PoseArray has {count} poses")
        return [self._sample(points.stamp_ns, points.frame, points.positions, "")]


_POINT_LISTS = (6, 7, 8)  # CUBE_LIST, SPHERE_LIST, POINTS
_DECORATIONS = (4, 5, 9, 11)  # LINE_STRIP, LINE_LIST, TEXT_VIEW_FACING, TRIANGLE_LIST


def marker_points(message: Any) -> MarkerPoints:
    """The ids and positions in a MarkerArray that has one marker per joint, and at least one."""
    return _points_of(message.markers)


class MarkerArrayIntake(SkeletonIntake):
    message_type = "visualization_msgs/msg/MarkerArray"

    def _read_skeletons(self, message: Any) -> list[Sample]:
        if isinstance(message, MarkerPoints):
            return self._read_joints(message)
        shown = [each for each in message.markers if each.action == ADD]
        lists = [each for each in shown if each.type in _POINT_LISTS and len(each.points)]
        # Lists of other lengths are hands, faces or trails.
        if bodies := [each for each in lists if len(each.points) == len(self._names)]:
            return self._read_lists(bodies)
        joints = [each for each in shown if each.type == SPHERE] or [
            each for each in shown if each.type not in _POINT_LISTS + _DECORATIONS
        ]
        if lists and len(joints) < (longest := max(len(each.points) for each in lists)):
            raise self._wrong_count(f"The marker lists {longest} points")
        return self._read_joints(_points_of(joints)) if joints else []

    def _read_joints(self, points: MarkerPoints) -> list[Sample]:
        stamp_ns, count = points.stamp_ns, len(self._names)
        bodies = _group_by_body(points.ids, points.actions, 100 if count <= 100 else 1000)
        return [
            self._sample(stamp_ns, points.frame, self._keypoints(points, *bodies[person]), person)
            for person in self._follower.choose(bodies, stamp_ns)
        ]

    def _keypoints(self, points: MarkerPoints, rows: Sequence[int], joints: list[int]) -> Array:
        count = len(self._names)
        if joints[-1] >= count:
            raise self._wrong_count(f"Marker {points.ids[rows[-1]]} stands for joint {joints[-1]}")
        if len(rows) == count and isinstance(rows, range):
            return points.positions[rows.start : rows.stop]
        positions = np.full((count, 3), np.nan)
        positions[joints] = points.positions[rows]
        return positions

    def _read_lists(self, markers: Sequence[Any]) -> list[Sample]:
        bodies = {f"{each.ns}/{each.id}" if each.ns else str(each.id): each for each in markers}
        chosen = self._follower.choose(bodies, stamp_ns_of(markers[0].header))
        return [
            self._sample(stamp_ns_of(body.header), body.header.frame_id, _placed(body), person)
            for person, body in bodies.items()
            if person in chosen
        ]


def _points_of(markers: Sequence[Any]) -> MarkerPoints:
    shown = [each for each in markers if each.action == ADD] or markers
    frames = sorted({each.header.frame_id for each in shown})
    if len(frames) > 1:
        raise InputError(
            f"The markers are in '{frames[0]}' and '{frames[1]}'; they need one frame."
        )
    return MarkerPoints(
        stamp_ns_of(shown[0].header),
        frames[0],
        tuple(each.id for each in markers),
        tuple(each.action for each in markers),
        np.array([xyz(each.pose.position) for each in markers], dtype=float),
    )


@functools.lru_cache(maxsize=16)
def _group_by_body(
    ids: tuple[int, ...], actions: tuple[int, ...], ids_per_body: int
) -> dict[str, tuple[Sequence[int], list[int]]]:
    """For each body, its markers' rows in the array and their joint indices, which ascend."""
    bodies: dict[str, dict[int, int]] = {}
    for row, (marker_id, action) in enumerate(zip(ids, actions, strict=True)):
        if action == ADD:
            body, joint = divmod(marker_id, ids_per_body)
            if bodies.setdefault(str(body), {}).setdefault(joint, row) != row:
                raise InputError(
                    f"Two markers have the id {marker_id}; "
                    f"each needs {ids_per_body} × its person's number + its keypoint's index."
                )
    return {
        person: (_as_range([rows[joint] for joint in sorted(rows)]), sorted(rows))
        for person, rows in bodies.items()
    }


def _as_range(rows: list[int]) -> Sequence[int]:
    """A range if the rows are consecutive, so that a whole body can be handed on as a slice."""
    run = range(rows[0], rows[0] + len(rows))
    return run if rows == list(run) else rows


def _placed(marker: Any) -> Array:
    """A list's points in the header's frame, (K, 3). Missing ones stay missing."""
    points = np.array([xyz(point) for point in marker.points], dtype=float)
    points[~(points.any(axis=1) & np.isfinite(points).all(axis=1))] = np.nan
    quaternion = xyzw(marker.pose.orientation)
    # RViz reads a quaternion left at zero as no rotation, and publishers rely on it.
    pose = make_pose(xyz(marker.pose.position), quaternion if any(quaternion) else IDENTITY[3:])
    if not is_valid(pose):
        raise InputError("The point list's pose is not finite or has no unit quaternion.")
    matrix = as_matrix(pose)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


_KEYPOINTS_BY_FORMAT = {0: 18, 1: 34, 2: 38}
# Tracking off, and OK. A body that is "searching" or "terminated" is a guess.
_SEEN_STATES = (0, 1)


class ZedIntake(SkeletonIntake):
    message_type = "zed_msgs/msg/ObjectsStamped"

    def _read_skeletons(self, message: Any) -> list[Sample]:
        bodies = {
            str(body.label_id): body
            for body in message.objects
            if body.tracking_state in _SEEN_STATES and _has_skeleton(body)
        }
        stamp_ns, frame = stamp_ns_of(message.header), message.header.frame_id
        return [
            self._sample(stamp_ns, frame, self._keypoints(bodies[person]), person)
            for person in self._follower.choose(bodies, stamp_ns)
        ]

    def _keypoints(self, body: Any) -> Array:
        count = _KEYPOINTS_BY_FORMAT.get(body.body_format)
        if count is None:
            raise InputError(
                f"The ZED's body_format is {body.body_format}; "
                "set body_tracking.body_format to BODY_18, BODY_34 or BODY_38."
            )
        if count != len(self._names):
            raise self._wrong_count(f"The ZED sends BODY_{count} (layout zed{count})")
        slots = body.skeleton_3d.keypoints[:count]  # there are always 70
        if len(slots) != count:
            raise self._wrong_count(f"The ZED's skeleton has {len(slots)} slots")
        positions = np.array([slot.kp for slot in slots], dtype=float)
        positions[~np.isfinite(positions).all(axis=1)] = np.nan
        return positions


def _has_skeleton(body: Any) -> bool:
    """Objects of the same type that are no bodies leave every slot at zero."""
    return any(np.isfinite(slot.kp).all() and any(slot.kp) for slot in body.skeleton_3d.keypoints)
