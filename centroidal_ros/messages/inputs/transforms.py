"""A TF buffer fed with plain messages, so that it also serves bags on a machine without ROS."""

from collections.abc import Iterable
from typing import Any

from centroidal_ros.core.poses import IDENTITY, Pose, compose, invert, make_pose
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import stamp_ns_of, xyz, xyzw
from centroidal_ros.messages.inputs.edge import Edge

ODOM = "odom"
# Some trackers coin new frames for each person, for ever.
_MOST_FRAMES = 1000

Transform = tuple[int, str, str, Pose]  # stamp [ns], parent, child, and the pose as it came


def transforms_of(message: Any) -> list[Transform]:
    """The content of a TFMessage. A list that is ready is passed on."""
    if isinstance(message, list):
        return message
    return [
        (
            stamp_ns_of(each.header),
            each.header.frame_id,
            each.child_frame_id,
            xyz(each.transform.translation) + xyzw(each.transform.rotation),
        )
        for each in message.transforms
    ]


class TransformBuffer:
    """The TF tree over the last seconds, in bounded memory.

    Attributes:
        edges: By child frame. Frame names have no leading slash.
        shape: A number that changes whenever the tree's shape does.
    """

    def __init__(self, max_age_ns: int) -> None:
        self.edges: dict[str, Edge] = {}
        self.shape = 0
        self._max_age_ns = max_age_ns
        self._count = 0

    def add_message(self, message: Any, static: bool) -> None:
        for transform in transforms_of(message):
            self.add(transform, static)

    def add(self, transform: Transform, static: bool) -> tuple[str, int]:
        """Store one transform. Returns its child frame and stamp [ns]."""
        stamp_ns, parent, child, pose = transform
        child, parent = child.lstrip("/"), parent.lstrip("/")
        if child and parent and child != parent:
            edge = self.edges.get(child)
            if edge is None or edge.parent != parent or edge.static != static:
                self._make_room()
                edge = self.edges[child] = Edge(child, parent, static)
                self.shape += 1
            edge.touched = self._count = self._count + 1
            edge.add(stamp_ns, make_pose(pose[:3], pose[3:]))
        return child, stamp_ns

    def forget(self, edges: Iterable[Edge]) -> None:
        for edge in edges:
            del self.edges[edge.child]
        self.shape += 1

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent and so on up to the root, or once round a cycle."""
        frames = [frame]
        while (edge := self.edges.get(frames[-1])) and edge.parent not in frames:
            edge.touched = self._count
            frames.append(edge.parent)
        return frames

    def world_above(self, frame: str) -> str:
        """The nearest `odom` at or above a frame, since `map` jumps (REP 105), or else the root."""
        lineage = self.lineage(frame)
        return next((each for each in lineage if each.rpartition("/")[2] == ODOM), lineage[-1])

    def path(self, source: str, target: str) -> list[tuple[Edge, bool]] | None:
        """The edges from source to target, each with whether it leads up; None if there is none."""
        up, down = self.lineage(source), self.lineage(target)
        for height, frame in enumerate(up):
            if frame in down:
                rising = [(self.edges[each], True) for each in up[:height]]
                falling = [(self.edges[each], False) for each in down[: down.index(frame)]]
                return rising + falling[::-1]
        return None

    def lookup(self, source: str, target: str, stamp_ns: int) -> Pose:
        """The pose of `source` in `target`. Raises `InputError`, naming both."""
        try:
            path = self.path(source, target)
            if path is None:
                raise InputError(self._why_apart(source, target))
            pose = IDENTITY
            for edge, rising in path:
                step = edge.at(stamp_ns, self._max_age_ns)
                pose = compose(step if rising else invert(step), pose)
        except InputError as cause:
            raise InputError(f"No transform from '{source}' to '{target}': {cause}.") from None
        return pose

    def _why_apart(self, *frames: str) -> str:
        for frame in frames:
            if (top := self.lineage(frame)[-1]) in self.edges:
                return f"the TF tree has a cycle through '{top}'"
        return "nothing on /tf or /tf_static connects them"

    def _make_room(self) -> None:
        """Forget the frames that have been idle longest; static ones get half of the room."""
        if len(self.edges) < _MOST_FRAMES:
            return
        static = [edge for edge in self.edges.values() if edge.static]
        moving = [edge for edge in self.edges.values() if not edge.static]
        crowd = static if len(static) > len(moving) else moving
        self.forget(sorted(crowd, key=lambda edge: edge.touched)[: _MOST_FRAMES // 10])
