"""Where a sensor's frame sits on the robot."""

from centroidal_ros.core.poses import Pose
from centroidal_ros.errors import InputError, closest
from centroidal_ros.messages.inputs.transforms import TransformBuffer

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
