"""Skeletons that come in one message: a PoseArray, a MarkerArray, or a ZED camera's bodies."""

import functools
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import IDENTITY, as_matrix, is_valid, make_pose
from centroidal_ros.core.samples import Sample
from centroidal_ros.errors import InputError
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fast_paths import MarkerColumns
from centroidal_ros.messages.fields import ADD, SPHERE, stamp_ns_of
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake, person_name
from centroidal_ros.settings import EVERYONE, Settings

_POINT_LISTS = make.CUBE_LIST, make.SPHERE_LIST, make.POINTS
_DECORATIONS = make.LINE_STRIP, make.LINE_LIST, make.TEXT, make.TRIANGLE_LIST
_ZED_KEYPOINTS = {0: 18, 1: 34, 2: 38}  # by body_format
_ZED_SEEN = (0, 1)  # tracking off, and OK. A body that is "searching" or "terminated" is a guess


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

    def _read_skeletons(self, message: tuple[int, str, Array]) -> list[Sample]:
        stamp_ns, frame, positions = message
        if len(positions) not in (0, len(self._names)):
            raise self._wrong_count(f"The PoseArray has {len(positions)} poses")
        return [self._sample(stamp_ns, frame, positions, "")] if len(positions) else []


class MarkerArrayIntake(SkeletonIntake):
    """Takes a list of points for each person, or else a marker for each joint."""

    message_type = "visualization_msgs/msg/MarkerArray"

    def _read_skeletons(self, markers: MarkerColumns) -> list[Sample]:
        count, kinds, actions = len(self._names), markers.kinds, markers.actions
        lists = [e for e in markers.points if actions[e] == ADD and kinds[e] in _POINT_LISTS]
        # Lists of other lengths are hands, faces or trails.
        if bodies := [row for row in lists if len(markers.points[row]) == count]:
            return self._read_lists(markers, bodies)
        rows = _joint_rows(kinds, actions)
        if lists and len(rows) < (longest := max(len(markers.points[row]) for row in lists)):
            raise self._wrong_count(f"The marker lists {longest} points")
        return self._read_joints(markers, rows) if rows else []

    def _read_joints(self, markers: MarkerColumns, rows: tuple[int, ...]) -> list[Sample]:
        stamp_ns, frame = markers.stamps_ns[rows[0]], markers.frames[rows[0]]
        ids_per_person = 100 if len(self._names) <= 100 else 1000
        people = _group_by_person(rows, markers.ids, markers.frames, ids_per_person)
        return [
            self._sample(stamp_ns, frame, self._keypoints(markers, *people[person]), person)
            for person in self._follower.choose(people, stamp_ns)
        ]

    def _keypoints(self, markers: MarkerColumns, joints: np.ndarray, rows: np.ndarray) -> Array:
        if joints[-1] >= len(self._names):
            raise self._wrong_count(f"Marker {markers.ids[rows[-1]]} stands for joint {joints[-1]}")
        positions = np.full((len(self._names), 3), np.nan)
        positions[joints] = markers.poses[rows, :3]
        return positions

    def _read_lists(self, markers: MarkerColumns, rows: list[int]) -> list[Sample]:
        spaces, ids = markers.namespaces, markers.ids
        people = {f"{spaces[e]}/{ids[e]}" if spaces[e] else str(ids[e]): e for e in rows}
        chosen = self._follower.choose(people, markers.stamps_ns[rows[0]])
        return [
            self._sample(markers.stamps_ns[row], markers.frames[row], _placed(markers, row), person)
            for person, row in people.items()
            if person in chosen
        ]


@functools.lru_cache(maxsize=16)
def _joint_rows(kinds: tuple[int, ...], actions: tuple[int, ...]) -> tuple[int, ...]:
    """The markers that stand for joints: the spheres, or else any other single shapes."""
    shown = [row for row, action in enumerate(actions) if action == ADD]
    shapes = [row for row in shown if kinds[row] not in _POINT_LISTS + _DECORATIONS]
    return tuple([row for row in shapes if kinds[row] == SPHERE] or shapes)


@functools.lru_cache(maxsize=16)
def _group_by_person(
    rows: tuple[int, ...], ids: tuple[int, ...], frames: tuple[str, ...], ids_per_person: int
) -> dict[str, np.ndarray]:
    """For each person (2, J): their joints' indices, which ascend, and those markers' rows."""
    if len(used := sorted({frames[row] for row in rows})) > 1:
        raise InputError(f"The markers are in '{used[0]}' and '{used[1]}'; they need one frame.")
    people: dict[str, dict[int, int]] = {}
    for row in rows:
        person, joint = divmod(ids[row], ids_per_person)
        if people.setdefault(str(person), {}).setdefault(joint, row) != row:
            raise InputError(
                f"Two markers have the id {ids[row]}; "
                f"each needs {ids_per_person} × its person's number + its keypoint's index."
            )
    return {person: np.transpose(sorted(joints.items())) for person, joints in people.items()}


def _placed(markers: MarkerColumns, row: int) -> Array:
    """A list's points in the header's frame, (K, 3). Missing ones stay missing."""
    points, given = markers.points[row].copy(), markers.poses[row].tolist()
    points[~(points.any(axis=1) & np.isfinite(points).all(axis=1))] = np.nan
    # RViz reads a quaternion left at zero as no rotation, and publishers rely on it.
    pose = make_pose(given[:3], given[3:] if any(given[3:]) else IDENTITY[3:])
    if not is_valid(pose):
        raise InputError("The point list's pose is not finite or has no unit quaternion.")
    matrix = as_matrix(pose)
    return points @ matrix[:3, :3].T + matrix[:3, 3]


class ZedIntake(SkeletonIntake):
    message_type = "zed_msgs/msg/ObjectsStamped"

    def _read_skeletons(self, message: Any) -> list[Sample]:
        bodies = {
            str(body.label_id): body
            for body in message.objects
            if body.tracking_state in _ZED_SEEN and _has_skeleton(body)
        }
        stamp_ns, frame = stamp_ns_of(message.header), message.header.frame_id
        return [
            self._sample(stamp_ns, frame, self._keypoints(bodies[person]), person)
            for person in self._follower.choose(bodies, stamp_ns)
        ]

    def _keypoints(self, body: Any) -> Array:
        count = _ZED_KEYPOINTS.get(body.body_format)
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
