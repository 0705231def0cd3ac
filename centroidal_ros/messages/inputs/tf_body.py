"""Finding a person's keypoints among the frames of a TF tree."""

import re
from collections import Counter

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import Pose, compose
from centroidal_ros.errors import SettingsError
from centroidal_ros.messages.inputs.transforms import TransformBuffer

_PLAIN = "{name}"
_USUAL_FORMATS = (_PLAIN, "{id}_{name}", "{id}/{name}", "{name}_{id}")
_ENOUGH_FRAMES = 10  # a robot's `head_link` and `torso_link` do not make a person called `link`


class FrameNames:
    """How a tracker names its frames. The plain format also takes any prefix or suffix."""

    def __init__(self, frame_format: str, names: tuple[str, ...]) -> None:
        rest = frame_format.replace("{name}", "", 1).replace("{id}", "", 1)
        if "{name}" not in frame_format or "{" in rest or "}" in rest:
            raise SettingsError(
                f"skeleton.frame_format is '{frame_format}'; it needs {{name}} once, "
                "and may have {id} once, as in '{name}_{id}'."
            )
        self._names = [name.lstrip("/") for name in names]
        formats = _USUAL_FORMATS if frame_format == _PLAIN else (frame_format.lstrip("/"),)
        any_name = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._patterns = {
            each: re.compile(
                re.escape(each)
                .replace(r"\{name\}", f"(?:{any_name})")
                .replace(r"\{id\}", "(?P<id>.+?)")
            )
            for each in formats
        }
        self.example = formats[0].format(name=self._names[0], id="<id>")

    def owner(self, frame: str, transforms: TransformBuffer) -> tuple[str, tuple[str, ...]] | None:
        """The id and keypoint frames of the person to whom a frame belongs, if there is one."""
        for frame_format, pattern in self._patterns.items():
            if match := pattern.fullmatch(frame):
                person = match.groupdict().get("id", "")
                frames = tuple(frame_format.format(name=name, id=person) for name in self._names)
                known = sum(each in transforms.edges for each in frames)
                if known >= min(len(frames) / 2, _ENOUGH_FRAMES):
                    return person, frames
        return None


class TfBody:
    """One person's part of the tree, valid while the tree keeps its shape.

    Attributes:
        hub: The lowest frame above all keypoints: a pelvis, or the camera itself.
        limbs: The edges from the hub down to the keypoints, parents first.
        frame: The tracker's own frame, from which the body hangs.
        moving: The edges between `frame` and the keypoints that are not static.
        whole: Whether the tree has every keypoint.
    """

    def __init__(self, person: str, frames: tuple[str, ...], transforms: TransformBuffer) -> None:
        self.person = person
        self.frames = frames
        edges = transforms.edges
        lineages = [transforms.lineage(frame) for frame in frames if frame in edges] or [[""]]
        # A segment that has never been sent cuts its children off from the rest.
        root = Counter(lineage[-1] for lineage in lineages).most_common(1)[0][0]
        lineages = [lineage for lineage in lineages if lineage[-1] == root]
        self.whole = len(lineages) == len(frames)
        self.hub = next(frame for frame in lineages[0] if all(frame in each for each in lineages))
        self.limbs = {
            frame: edges[frame]
            for lineage in lineages
            for frame in reversed(lineage[: lineage.index(self.hub)])
        }
        above = transforms.lineage(self.hub)
        own = [
            height + 1
            for height, frame in enumerate(above[:-1])
            if frame in frames or (person and person in frame and not edges[frame].static)
        ]
        height = max(own, default=0)
        carriers = [edges[frame] for frame in above[:height]]
        self.moving = [edge for edge in (*self.limbs.values(), *carriers) if not edge.static][::-1]
        self.frame = above[height]

    def positions(self, hub_pose: Pose, first_ns: int, last_ns: int) -> Array:
        """Keypoints in `frame`, (K, 3); NaN unless their whole chain was sent within the span."""
        placed = {self.hub: hub_pose}
        for frame, edge in self.limbs.items():
            parent, pose = placed.get(edge.parent), edge.within(first_ns, last_ns)
            if parent and pose:
                placed[frame] = compose(parent, pose)
        missing = (np.nan,) * 3
        return np.array([placed.get(frame, missing)[:3] for frame in self.frames], dtype=float)
