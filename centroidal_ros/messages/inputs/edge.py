"""One edge of the TF tree: the recent poses of a frame in its parent."""

from bisect import bisect_left, bisect_right

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.poses import Pose, interpolate, is_valid
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import RESTART_NS

_HISTORY_NS = 2 * NS_PER_S  # longer than any tracker's latency
_MOST_POSES = 2000
_STILL_AGE_NS = 2 * NS_PER_S  # a fixed pose may be repeated on /tf as slowly as once a second


class Edge:
    """A static edge has one pose, which holds at all times."""

    def __init__(self, child: str, parent: str, static: bool) -> None:
        self.child = child
        self.parent = parent
        self.static = static
        self.stamps_ns: list[int] = []  # ascending
        self.poses: list[Pose] = []
        self.touched = 0  # the buffer's count of transforms when this was last written or read

    def add(self, stamp_ns: int, pose: Pose) -> None:
        stamps_ns, poses = self.stamps_ns, self.poses
        if self.static or not stamps_ns or stamp_ns < stamps_ns[-1] - RESTART_NS:
            self.stamps_ns, self.poses = [stamp_ns], [pose]
            return
        index = bisect_left(stamps_ns, stamp_ns)
        end = bisect_right(stamps_ns, stamp_ns, index)
        stamps_ns[index:end], poses[index:end] = [stamp_ns], [pose]
        while len(poses) > _MOST_POSES or (
            len(poses) > 2 and stamps_ns[1] < stamp_ns - _HISTORY_NS
        ):
            del stamps_ns[0], poses[0]

    def within(self, first_ns: int, last_ns: int) -> Pose | None:
        """The pose that was sent for an instant in this span, if any."""
        if self.static:
            return self.poses[0]
        index = bisect_right(self.stamps_ns, last_ns) - 1
        return self.poses[index] if index >= 0 and self.stamps_ns[index] >= first_ns else None

    def at(self, stamp_ns: int, max_age_ns: int) -> Pose:
        """The pose at any instant no further than `max_age_ns` from one that was sent."""
        pose = self.within(stamp_ns, stamp_ns) or self._estimate(stamp_ns, max_age_ns)
        if not is_valid(pose):
            raise InputError(
                f"'{self.child}' in '{self.parent}' is not finite or has no unit quaternion"
            )
        return pose

    def _estimate(self, stamp_ns: int, max_age_ns: int) -> Pose:
        stamps_ns, poses = self.stamps_ns, self.poses
        after = bisect_left(stamps_ns, stamp_ns)
        if after == len(stamps_ns):
            # Carry the motion on, from a span no shorter than the step, so noise is not amplified.
            after -= 1
            before = max(bisect_right(stamps_ns, 2 * stamps_ns[-1] - stamp_ns) - 1, 0)
        else:
            before = max(after - 1, 0)
        age_ns = min(stamp_ns - stamps_ns[before], stamp_ns - stamps_ns[after], key=abs)
        still = before != after and poses[before] == poses[after]
        if abs(age_ns) > max(max_age_ns, _STILL_AGE_NS if still else 0):
            raise InputError(
                f"the nearest pose of '{self.child}' in '{self.parent}' is "
                f"{abs(age_ns) / NS_PER_S:.3g} s {'older' if age_ns > 0 else 'newer'} than the "
                "input; check both clocks, or raise max_input_age"
            )
        if still or before == after:
            return poses[after]
        share = (stamp_ns - stamps_ns[before]) / (stamps_ns[after] - stamps_ns[before])
        return interpolate(poses[before], poses[after], min(share, 2.0))
