"""A skeleton as TF frames, which may arrive one by one, and among any others."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import Pose, compose
from centroidal_ros.core.samples import Sample, SkeletonSample
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.filters.timeline import RESTART_NS, Arrival, Timeline
from centroidal_ros.messages.fields import TF_TYPE
from centroidal_ros.messages.inputs.intake import TF, TF_STATIC
from centroidal_ros.messages.inputs.skeleton import NEW_WORLD, SkeletonIntake
from centroidal_ros.messages.inputs.transforms import Transform, TransformBuffer
from centroidal_ros.settings import Settings

_PLAIN = "{name}"
_USUAL_FORMATS = (_PLAIN, "{id}_{name}", "{id}/{name}", "{name}_{id}")
_ENOUGH_FRAMES = 10  # a robot's `head_link` and `torso_link` do not make a person called `link`
# Some publishers read the clock anew for each frame. Suits at 240 Hz are 4.2 ms apart.
_SAME_INSTANT_NS = 2_000_000
_EXPECTED_NS = NS_PER_S  # a frame is waited for if it was sent this recently
_SEARCH_NS = 2 * NS_PER_S  # of TF without a skeleton, before we say so
_CROWD = 8  # people; with as many, those who have left are forgotten when a new one comes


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
        self._patterns = {}
        for each in formats:
            pattern = re.escape(each).replace(r"\{id\}", "(?P<id>.+?)")
            self._patterns[each] = re.compile(pattern.replace(r"\{name\}", f"(?:{any_name})"))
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
        self.person, self.frames = person, frames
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
        # The body's own frames above the hub, such as ROS4HRI's `body_<id>`.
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


@dataclass
class _Instant:
    """The transforms of one skeleton, as far as they have come."""

    stamp_ns: int
    first_ns: int  # earlier transforms belong to another instant
    last_ns: int
    frames: set[str] = field(default_factory=set)
    done: bool = False

    def takes(self, frame: str, stamp_ns: int) -> bool:
        in_span = self.first_ns <= stamp_ns <= self.last_ns + _SAME_INSTANT_NS
        return in_span and frame not in self.frames


class _Collector:
    """Gathers one person's transforms into instants.

    An instant ends when every frame in use has come, or else when the next one begins.
    """

    def __init__(self, body: TfBody, transforms: TransformBuffer, health: Health) -> None:
        self.body, self._transforms = body, transforms
        self._timeline = Timeline("a transform of the skeleton", health)
        self._instant: _Instant | None = None
        self._sent_ns: dict[str, int] = {}  # the last stamp of each limb
        self._knows_frames = False  # until a second instant begins, more may be on their way

    def is_away(self, stamp_ns: int) -> bool:
        latest_ns = self._timeline.latest_ns
        return latest_ns is not None and abs(stamp_ns - latest_ns) > RESTART_NS

    def is_echo(self, frame: str, stamp_ns: int) -> bool:
        """Whether a lost frame is being sent again with its old stamp, which is no jump in time."""
        instant = self._instant
        return bool(instant and self._sent_ns.get(frame) == stamp_ns < instant.first_ns)

    def collect(self, frame: str, stamp_ns: int) -> _Instant | None:
        """File a limb's transform. Returns the unfinished instant that it ends, if any."""
        previous = self._instant
        self._sent_ns[frame] = stamp_ns
        if previous and previous.takes(frame, stamp_ns):
            previous.frames.add(frame)
            previous.last_ns = max(previous.last_ns, stamp_ns)
            return None
        step = self._timeline.advance(stamp_ns)
        if step is Arrival.SKIP:
            return None
        self._instant = _Instant(stamp_ns, stamp_ns - _SAME_INSTANT_NS, stamp_ns, {frame})
        self._knows_frames = previous is not None and step is Arrival.NEXT
        if step is Arrival.RESTART:  # what a looping bag left behind must not pass for fresh
            future_ns = stamp_ns + RESTART_NS // 2
            self._transforms.forget(e for e in self.body.moving if e.stamps_ns[-1] > future_ns)
        if previous is None or step is Arrival.RESTART:
            return None
        self._instant.first_ns = min(max(self._instant.first_ns, previous.last_ns + 1), stamp_ns)
        return None if previous.done else previous

    def take_complete(self) -> _Instant | None:
        """The current instant, once, when every frame in use has come."""
        instant, body = self._instant, self.body
        if instant is None or instant.done or not (self._knows_frames or body.whole):
            return None
        # After a pause, or with a new person, every frame counts as being in use.
        in_use_ns = instant.first_ns - _EXPECTED_NS if self._knows_frames else -math.inf
        if any(in_use_ns < edge.stamps_ns[-1] < instant.first_ns for edge in body.moving):
            return None
        instant.done = True
        return instant


class TfSkeletonIntake(SkeletonIntake):
    """Reads /tf itself, and has no skeleton topic."""

    def __init__(self, settings: Settings, names: tuple[str, ...], health: Health) -> None:
        super().__init__(settings, names, health)
        self._frame_names = FrameNames(settings.frame_format, names)
        self._everyone = settings.follows_everyone
        self._world_is_given = bool(self.world_frame)
        self._world_changes = 0
        self._shape = -1
        self._owners: dict[str, tuple[str, tuple[str, ...]] | None] = {}
        self._followed: dict[str, _Collector] = {}  # by person
        self._searching_since_ns: int | None = None

    def _subscribe(self) -> None:
        self._listen(TF_STATIC, TF_TYPE, self._read_tf_static)
        self._listen(TF, TF_TYPE, self._read_skeletons)

    def _read_skeletons(self, message: list[Transform]) -> list[Sample]:
        ended: list[tuple[TfBody, _Instant]] = []
        for transform in message:
            frame, stamp_ns = self._transforms.add(transform, static=False)
            if any(each.is_echo(frame, stamp_ns) for each in self._followed.values()):
                continue
            self._follow(frame, stamp_ns)
            for each in self._followed.values():
                if frame in each.body.limbs and (previous := each.collect(frame, stamp_ns)):
                    ended.append((each.body, previous))
        self._keep_up_with_tree()
        for each in self._followed.values():
            if instant := each.take_complete():
                ended.append((each.body, instant))
        return [self._skeleton(body, instant) for body, instant in ended]

    def _keep_up_with_tree(self) -> None:
        if self._shape != self._transforms.shape:
            self._shape = self._transforms.shape
            self._owners.clear()
            for each in self._followed.values():
                each.body = TfBody(each.body.person, each.body.frames, self._transforms)

    def _follow(self, frame: str, stamp_ns: int) -> None:
        """Decide whom to follow, given that this frame has just moved."""
        transforms, followed = self._transforms, self._followed
        self._keep_up_with_tree()
        if frame in transforms.edges and frame not in self._owners:
            self._owners[frame] = self._frame_names.owner(frame, transforms)
        if (owner := self._owners.get(frame)) is None:
            if not followed:
                self._keep_searching(stamp_ns)
            return
        self._searching_since_ns = None
        self._health.clear("skeleton frames")
        if not self._follower.choose(owner[:1], stamp_ns):
            self.absent |= all(each.is_away(stamp_ns) for each in followed.values())
        elif owner[0] not in followed:
            for person, each in list(followed.items()):
                if not self._everyone or (len(followed) >= _CROWD and each.is_away(stamp_ns)):
                    del followed[person]
            followed[owner[0]] = _Collector(TfBody(*owner, transforms), transforms, self._health)

    def _keep_searching(self, stamp_ns: int) -> None:
        if self._searching_since_ns is None:
            self._searching_since_ns = stamp_ns
        elif abs(stamp_ns - self._searching_since_ns) > _SEARCH_NS:
            self._health.warn(
                "skeleton frames",
                f"/tf has no skeleton with frames like '{self._frame_names.example}'. If someone "
                "is in view, check skeleton.layout and skeleton.frame_format.",
            )

    def _skeleton(self, body: TfBody, instant: _Instant) -> SkeletonSample:
        if body.frame in body.frames:
            raise InputError(f"'{body.frame}' has no parent on /tf, so the skeleton is nowhere.")
        hub_pose = self._transforms.lookup(body.hub, body.frame, instant.stamp_ns)
        positions = body.positions(hub_pose, instant.first_ns, instant.last_ns)
        if not self._world_is_given:
            world = self._transforms.world_above(body.frame)
            self._world_changes += self.world_frame not in ("", world)
            self.world_frame = world
        # When /tf_static comes late and puts a new root on top, the estimator has to start anew.
        person = body.person + NEW_WORLD * (self._world_changes % 2)
        self.absent = False
        return self._sample(instant.stamp_ns, body.frame, positions, person)
