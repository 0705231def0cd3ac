"""A TF buffer fed with plain messages, so that it also serves bags on a machine without ROS."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from centroidal_ros.core import poses
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.poses import IDENTITY, Pose
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import RESTART_NS

ODOM = "odom"
_HISTORY_NS = 2 * NS_PER_S  # longer than any tracker's latency
_MOST_POSES = 2000  # of one frame: the whole history at 1 kHz
_MOST_FRAMES = 1000  # some trackers make new frames for each person, without end
_STILL_AGE_NS = 2 * NS_PER_S  # a fixed pose may be repeated on /tf as slowly as once a second

Transform = tuple[int, str, str, Sequence[float]]  # stamp [ns], parent, child, pose as it came


class Edge:
    """A frame's recent poses in its parent. A static edge has one, which holds at all times."""

    def __init__(self, child: str, parent: str, static: bool) -> None:
        self.child, self.parent, self.static = child, parent, static
        self.stamps_ns: list[int] = []  # ascending
        self.poses: list[Pose] = []
        self.touched = 0  # the buffer's count of transforms when this was last written or read

    def add(self, stamp_ns: int, pose: Pose) -> None:
        stamps_ns = self.stamps_ns
        if self.static or not stamps_ns or stamp_ns < stamps_ns[-1] - RESTART_NS:
            self.stamps_ns, self.poses = [stamp_ns], [pose]
            return
        place = slice(bisect_left(stamps_ns, stamp_ns), bisect_right(stamps_ns, stamp_ns))
        stamps_ns[place], self.poses[place] = [stamp_ns], [pose]
        oldest_ns = stamp_ns - _HISTORY_NS
        while len(stamps_ns) > _MOST_POSES or (len(stamps_ns) > 2 and stamps_ns[1] < oldest_ns):
            del stamps_ns[0], self.poses[0]

    def within(self, first_ns: int, last_ns: int) -> Pose | None:
        """The pose that was sent for an instant in this span, if any."""
        if self.static:
            return self.poses[0]
        index = bisect_right(self.stamps_ns, last_ns) - 1
        return self.poses[index] if index >= 0 and self.stamps_ns[index] >= first_ns else None

    def at(self, stamp_ns: int, max_age_ns: int) -> Pose:
        """The pose at any instant no further than `max_age_ns` from one that was sent."""
        pose = self.within(stamp_ns, stamp_ns) or self._estimate(stamp_ns, max_age_ns)
        if not poses.is_valid(pose):
            raise InputError(
                f"'{self.child}' in '{self.parent}' is not finite or has no unit quaternion"
            )
        return pose

    def _estimate(self, stamp_ns: int, max_age_ns: int) -> Pose:
        stamps_ns, after = self.stamps_ns, bisect_left(self.stamps_ns, stamp_ns)
        if after == len(stamps_ns):
            # Extrapolate from a span no shorter than the step, so that noise is not amplified.
            after -= 1
            before = max(bisect_right(stamps_ns, 2 * stamps_ns[-1] - stamp_ns) - 1, 0)
        else:
            before = max(after - 1, 0)
        age_ns = min(stamp_ns - stamps_ns[before], stamp_ns - stamps_ns[after], key=abs)
        still = before != after and self.poses[before] == self.poses[after]
        if abs(age_ns) > max(max_age_ns, _STILL_AGE_NS if still else 0):
            raise InputError(
                f"the nearest pose of '{self.child}' in '{self.parent}' is "
                f"{abs(age_ns) / NS_PER_S:.3g} s {'older' if age_ns > 0 else 'newer'} than the "
                "input; check both clocks, or raise max_input_age"
            )
        if still or before == after:
            return self.poses[after]
        share = (stamp_ns - stamps_ns[before]) / (stamps_ns[after] - stamps_ns[before])
        return poses.interpolate(self.poses[before], self.poses[after], min(share, 2.0))


class TransformBuffer:
    """The TF tree over the last seconds, in bounded memory.

    Attributes:
        edges: By child frame. Frame names have no leading slash.
        shape: A number that changes whenever the tree's shape does.
    """

    def __init__(self, max_age_ns: int) -> None:
        self.edges: dict[str, Edge] = {}
        self.shape = 0
        self._max_age_ns, self._count = max_age_ns, 0

    def add_all(self, transforms: Iterable[Transform], static: bool) -> list[tuple[str, int]]:
        return [self.add(each, static) for each in transforms]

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
            edge.add(stamp_ns, poses.make_pose(pose[:3], pose[3:]))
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
                pose = poses.compose(step if rising else poses.invert(step), pose)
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
