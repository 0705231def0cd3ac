"""What TF says about a robot: where its sensors are mounted, and its floating base."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import Pose
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.errors import InputError, closest
from centroidal_ros.messages.inputs.transforms import ODOM, TransformBuffer

_MOST_REMEMBERED = 64


class Mounts:
    """Resolves frames to URDF links, by name or else through /tf_static."""

    def __init__(self, root_link: str, links: tuple[str, ...], transforms: TransformBuffer) -> None:
        self._root_link = root_link
        self._links = links
        self._transforms = transforms
        self._found: dict[str, tuple[str, Pose | None] | None] = {}

    def forget(self) -> None:
        """Call when /tf_static has spoken."""
        self._found.clear()

    def find(self, frame: str, role: str) -> tuple[str, Pose | None]:
        """The link that carries `frame`, and the frame's pose in it (None: they are the same).

        An empty frame gives an empty link. `role` names the frame's field in the error.
        """
        if frame not in self._found:
            if len(self._found) >= _MOST_REMEMBERED:
                self.forget()
            self._found[frame] = self._search(frame.lstrip("/"))
        mount = self._found[frame]
        if mount is None:
            raise InputError(
                f"{role} '{frame}' is no link of the URDF, and /tf_static does not fix it to one, "
                f"such as '{self._root_link}'. {closest(frame, self._links)}"
            )
        return mount

    def link_named(self, frame: str) -> str | None:
        """The link that is this frame, with or without a robot_state_publisher's frame prefix."""
        return next((n for n in (frame, frame.rpartition("/")[2]) if n in self._links), None)

    def _search(self, frame: str) -> tuple[str, Pose | None] | None:
        if not frame:
            return "", None
        if link := self.link_named(frame):
            return link, None
        fixed = [edge for edge in self._transforms.edges.values() if edge.static]
        reached = [frame]
        for near in reached:  # breadth first, so the nearest link wins
            if link := self.link_named(near):
                return link, self._transforms.lookup(frame, near, 0)
            neighbours = [edge.parent for edge in fixed if edge.child == near]
            neighbours += [edge.child for edge in fixed if edge.parent == near]
            reached += [each for each in neighbours if each not in reached]
        # Gazebo names a sensor's frame model/link/sensor, or with :: between the parts.
        parts = frame.replace("::", "/").split("/")
        return (parts[-2], None) if len(parts) > 2 and parts[-2] in self._links else None


_FIXED_WORLDS = ("world", "map")
_GRACE_NS = NS_PER_S // 2  # for /tf to be discovered after the joints


class TfBase:
    """Gives a pose at each stamp at which TF moves the base, and none in between."""

    def __init__(
        self, frame: str, world: str, transforms: TransformBuffer, mounts: Mounts, health: Health
    ) -> None:
        self._frame = frame
        self._world = world
        self._transforms = transforms
        self._mounts = mounts
        self._health = health
        self._shape = -1
        self._connected = False
        self._mover: str | None = None  # the moving frame nearest to the base
        self._waiting_since_ns: int | None = None

    def after_transforms(self, added: list[tuple[str, int]]) -> list[BaseSample]:
        """The poses that follow from the frames and stamps that /tf has just brought."""
        self._survey()
        return [self._sample(stamp_ns) for frame, stamp_ns in added if frame == self._mover]

    def before_joints(self, stamp_ns: int) -> list[BaseSample]:
        """The pose of a base that /tf_static holds still, which has no stamps of its own."""
        self._survey()
        if self._connected:
            return [] if self._mover else [self._sample(stamp_ns)._replace(twist=np.zeros(6))]
        if self._waiting_since_ns is None:
            self._waiting_since_ns = stamp_ns
        elif abs(stamp_ns - self._waiting_since_ns) > _GRACE_NS:
            self._health.warn(
                "base transform",
                f"No transform from '{self._frame}' to '{self._world or ODOM}' is on /tf. "
                "Check base_frame and world_frame, or choose another base.",
            )
        return []

    def _sample(self, stamp_ns: int) -> BaseSample:
        pose = np.array(self._transforms.lookup(self._frame, self._world, stamp_ns))
        return BaseSample(stamp_ns, pose[:3], pose[3:], None, self._frame, self._world)

    def _survey(self) -> None:
        if self._shape == self._transforms.shape:
            return
        self._shape = self._transforms.shape
        self._world = self._world or self._find_world()
        path = self._transforms.path(self._frame, self._world) if self._world else None
        self._connected = path is not None
        self._mover = next((edge.child for edge, _ in path or () if not edge.static), None)
        if self._connected:
            self._health.clear("base transform")

    def _find_world(self) -> str:
        """`odom`, or else the tree's root once that is no part of the robot. Empty if neither."""
        if self._transforms.path(self._frame, ODOM):  # some robots hang it under their base
            return ODOM
        top = self._transforms.world_above(self._frame)
        if top != self._frame and top.rpartition("/")[2] in (ODOM, *_FIXED_WORLDS):
            return top
        moves = any(not edge.static for edge, _ in self._transforms.path(self._frame, top) or ())
        on_robot = self._mounts.link_named(top) or top.endswith("base_footprint")
        return top if moves and not on_robot else ""
