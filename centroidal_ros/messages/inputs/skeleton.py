"""What all skeleton inputs share: the camera's pose, and whom to follow."""

from collections.abc import Collection
from typing import Any, ClassVar

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import as_matrix
from centroidal_ros.core.samples import Sample, SkeletonSample
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages.fields import TF_TYPE
from centroidal_ros.messages.inputs.intake import TF, TF_STATIC, Intake
from centroidal_ros.settings import Settings

_TIMEOUT = 0.5  # [s] that a person may be hidden before a bystander takes their place
NEW_WORLD = "'"  # added to a person's id, or taken off it, to make the estimator start afresh


def person_name(person_id: str) -> str:
    """What a sample's person is called in topics and tables. One without an id is 0."""
    return person_id.removesuffix(NEW_WORLD) or "0"


class Follower:
    """Follows everyone, the person asked for, or else the first seen until they have left."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._wanted, self._everyone = settings.person_id, settings.follows_everyone
        self._timeout_ns = round(max(_TIMEOUT, settings.max_input_age) * NS_PER_S)
        self._health = health
        self._person: str | None = None
        self._seen_ns = 0

    def choose(self, people: Collection[str], stamp_ns: int) -> Collection[str]:
        """Whom to follow among the people seen at this instant."""
        if self._everyone:
            return people
        unseen_ns = stamp_ns - self._seen_ns
        if self._person not in people or unseen_ns < -RESTART_NS:
            if self._person is not None and -RESTART_NS <= unseen_ns <= self._timeout_ns:
                return ()
            person = next(filter(self._is_wanted, people), None)
            if person is None:
                if people:
                    missed = f"skeleton.person_id is '{self._wanted}', who is not in view."
                    in_view = ", ".join(map(repr, people))
                    self._health.warn("person", f"{missed} In view: {in_view:.200}.")
                return ()
            if person and person != self._person:
                self._health.figures["person"] = person
                self._health.inform(f"Following person '{person}'.")
            self._person = person
        self._health.clear("person")
        if len(people) == 1:
            self._health.clear("several people")
        elif not self._wanted and "several people" not in self._health.warnings:
            others = ", ".join(repr(each) for each in people if each != self._person)
            self._health.warn(
                "several people",
                f"Following '{self._person}', the first seen, while {others:.200} is in view too. "
                "A tracker can take a thing for a person: choose with skeleton.person_id.",
            )
        self._seen_ns = stamp_ns
        return [person for person in people if person == self._person]

    def _is_wanted(self, person: str) -> bool:
        return not self._wanted or self._wanted in (person_name(person), *person.rsplit("/", 1))


class SkeletonIntake(Intake):
    """Keypoints stay in the tracker's frame and unit; a sample says where that frame is."""

    message_type: ClassVar[str]

    def __init__(self, settings: Settings, names: tuple[str, ...], health: Health) -> None:
        super().__init__(settings, health)
        self._names = names
        self._follower = Follower(settings, health)
        self._has_camera_pose = settings.camera_pose is not None
        self._subscribe()

    def _subscribe(self) -> None:
        if self.world_frame and not self._has_camera_pose:
            self._listen(TF_STATIC, TF_TYPE, self._read_tf_static)
            self._listen(TF, TF_TYPE, self._read_tf)
        self._listen("skeleton", self.message_type, self._read_tracker)

    def _read_tracker(self, message: Any) -> list[Sample]:
        samples = self._read_skeletons(message)
        self.absent = not samples
        return samples

    def _read_skeletons(self, message: Any) -> list[Sample]:
        """A `_sample` for each person in the message whom `_follower` chooses."""
        raise NotImplementedError

    def _sample(self, stamp_ns: int, frame: str, positions: Array, person: str) -> SkeletonSample:
        try:
            pose = None if self._has_camera_pose else self._to_world(frame, stamp_ns)
        except InputError as error:
            raise InputError(f"{error} Check world_frame, or set skeleton.camera_pose.") from None
        matrix = None if pose is None else as_matrix(pose)
        return SkeletonSample(stamp_ns, positions, person, matrix)

    def _wrong_count(self, what_came: str) -> InputError:
        return InputError(
            f"{what_came}, but the layout has {len(self._names)} keypoints. "
            "Check skeleton.layout or skeleton.keypoints."
        )
