"""What the formats of named points share: the subject, markers, the unit and the up axis."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import IDENTITY, as_matrix, make_pose
from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.errors import InputError
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs import layouts, marker_sets
from centroidal_ros.human.inputs.joint_centres import JointCentres
from centroidal_ros.human.inputs.layouts import ESSENTIAL, HEAD_CENTRE, POINTS
from centroidal_ros.human.inputs.marker_sets import Markers, is_seen, without_lost
from centroidal_ros.recordings.lab import axes, point_names
from centroidal_ros.recordings.lab.mot import read_plates
from centroidal_ros.recordings.lab.point_names import Subject, body_points, load_marker_sets
from centroidal_ros.recordings.limits import MAX_KEYPOINTS
from centroidal_ros.recordings.recording import Event, Plates, Recording, Source, Spool
from centroidal_ros.settings import Settings

Chunks = Iterator[tuple[Stamps, Array]]  # stamps (N,), and positions (N, K, 3) or (N, 3 K)
_SKIN_MOTION = 0.015  # [m]: the most that skin changes the distance between a segment's markers


class PointFile(NamedTuple):
    """What a reader finds in a file of keypoints or markers."""

    labels: Sequence[str]  # each may have a subject's name in front
    chunks: Callable[[], Chunks]  # reads the file anew, in its own unit and axes
    unit: str | None  # of METRES_PER_UNIT; None: whichever fits the body
    usual_up: str | None = None  # for a format that leaves it open; None: z, by definition
    marker_set: str = ""  # for a format that has one; empty: any that is built in
    body_mass: float | None = None  # [kg]
    events: Sequence[tuple[str, Event]] = ()  # each with its subject's name
    # Reads them, given the file's unit [m] and the pose (4, 4) of its axes in the world.
    plates: Callable[[float, Array], Plates | None] | None = None


def is_rate(fps: float) -> bool:
    """Whether a file's frame rate [Hz] is credible."""
    return 0.1 < fps < 1e5


class KeypointRecording(Recording):
    """One person of a `PointFile`, as a layout's keypoints in metres with z up."""

    takes = ("fps", "time_unit", "unit", "up", "static", "marker_set", "plates")

    def __init__(
        self,
        file: PointFile,
        source: Source,
        standing: "KeypointRecording | None",
        subjects: dict[str, Subject] | None = None,
    ) -> None:
        """`standing` is the trial of --static. `subjects` are given if they are known already."""
        name, options, health = str(source.path), source.options, source.health
        if len(file.labels) > MAX_KEYPOINTS:
            raise InputError(f"{name} has {len(file.labels)} points; the limit is {MAX_KEYPOINTS}.")
        self._file, self._source, self._standing = file, source, standing
        self._spool: Spool | None = None
        given = Settings.from_parameters(options.parameters)
        self._unit = options.unit or file.unit or ("m" if given.scale != 1.0 else None)
        naming = replace(given, layout="", keypoints=()) if options.marker_set else given
        sets = load_marker_sets(str(options.marker_set or file.marker_set))

        spare = standing.names if standing else []
        subjects = subjects or point_names.find_subjects(file.labels, spare, sets, naming, health)
        self._subjects, self.people = subjects, tuple(filter(None, subjects))
        self._person = person = point_names.choose_subject(list(subjects), given, name, health)
        self.names: list[str] = list(subjects[person].values())
        events = {event for who, event in file.events if len(self.people) < 2 or who == person}
        self.events = tuple(sorted(events))
        if standing and person in standing.people[1:]:
            standing = standing.of_person(person, Health())
            spare = standing.names
        if standing and not marker_sets.is_same_set(self.names, spare):
            raise InputError(f"The standing trial {standing.name} has other markers than {name}.")

        meaning = point_names.interpret(self.names, spare, sets, naming, health)
        self._trial, keypoints = None, self.names
        self._order = np.array(meaning if isinstance(meaning, list) else range(len(self.names)))
        if isinstance(meaning, Markers):
            pose = standing.pose() if standing else np.empty((0, 3))
            self._trial = MarkerTrial(meaning, [*self.names, *spare], pose, given, health)
            keypoints = self._trial.keypoints
            if not file.marker_set:
                health.inform(f"Found the joint centres from the {meaning.title} names.")
        elif standing:
            health.warn("unused standing trial", f"{name} has no markers, so --static is not used.")
        if not isinstance(meaning, list):
            options = options.overriding({"skeleton.layout": None, "skeleton.keypoints": keypoints})
        mass = {"body_mass": file.body_mass} if file.body_mass else {}
        super().__init__(name, {"input": "pose_array", **mass}, options, health)

    def everyone(self) -> Sequence[str]:
        if self.people:
            self._spool = Spool(
                (person, (stamps_ns, stored[:, list(places)]))
                for stamps_ns, stored in self._all_points()
                for person, places in self._subjects.items()
            )
        return self.people

    def of_person(self, name: str, health: Health) -> "KeypointRecording":
        options = self._source.options.overriding({"skeleton.person_id": name})
        source = Source(self._source.path, options, health)
        own = KeypointRecording(self._file, source, self._standing, self._subjects)
        own._spool = self._spool
        return own

    def tracks(self) -> Iterator[SkeletonTrack]:
        seen: set[str] = set()
        if self._first_whole_body is not None:
            axes.check_handedness(self._first_whole_body, self.health)
        turn = axes.UP_AXES[self._up]  # not applied as a product, which would spread a NaN
        columns, signs = np.abs(turn).argmax(axis=1), turn.sum(axis=1)
        for stamps_ns, positions in self._keypoints(self._metres, self.file_to_world[2, :3]):
            found = np.flatnonzero(is_seen(body_points(self.layout, positions)).any(axis=0))
            seen.update(POINTS[index] for index in found)
            yield SkeletonTrack(stamps_ns, positions.take(columns, axis=2) * signs)
        if seen and (note := layouts.unseen_segments(seen)):
            self.health.inform(note)

    def pose(self) -> Array:
        """(len(names), 3) [m]: the frame of the file's start that shows the most points."""
        stored = next(self._own_points())[1]
        return marker_sets.fullest_frame(without_lost(stored * self._metres * self.settings.scale))

    @cached_property
    def file_to_world(self) -> Array:
        camera = self.settings.camera_pose or IDENTITY
        pose = as_matrix(make_pose(camera[:3], camera[3:]))
        pose[:3, :3] = pose[:3, :3] @ axes.UP_AXES[self._up]
        return pose

    @cached_property
    def plates(self) -> Plates | None:
        if self.options.plates:
            return read_plates(Path(self.options.plates), self.file_to_world, self.health)
        if not self._file.plates:
            return None
        try:
            return self._file.plates(self._metres * self.settings.scale, self.file_to_world)
        except InputError as error:
            self.health.warn("unusable plates", f"The plates of {self.name} are left out: {error}")
            return None

    def _all_points(self) -> Chunks:
        return ((stamps, rows.reshape(len(rows), -1, 3)) for stamps, rows in self._file.chunks())

    def _own_points(self) -> Chunks:
        if self._spool:
            return self._spool.of(self._person)
        places = list(self._subjects[self._person])
        return ((stamps_ns, stored[:, places]) for stamps_ns, stored in self._all_points())

    def _keypoints(self, metres: float, up: Array | None) -> Chunks:
        """The layout's keypoints in the file's axes, `metres` to its unit."""
        chunks = ((stamps, stored * metres) for stamps, stored in self._own_points())
        if self._trial:
            return self._trial.follow(chunks, up)
        absent = np.where(self._order < 0, np.nan, 1.0)[:, None]
        return ((stamps, positions[:, self._order] * absent) for stamps, positions in chunks)

    @cached_property
    def _first_whole_body(self) -> Array | None:
        """The body's points in the first chunk that shows it whole, in no certain unit."""
        for _, positions in self._keypoints(axes.METRES_PER_UNIT[self._unit or "m"], None):
            points = body_points(self.layout, positions)
            whole = np.isfinite(points[:, : len(ESSENTIAL)]).all(axis=(1, 2))
            if whole.any():
                return np.asarray(points[whole])
        return None

    @cached_property
    def _metres(self) -> float:
        if self._unit or self._first_whole_body is None:
            return axes.METRES_PER_UNIT[self._unit or "m"]
        return axes.find_scale(self._first_whole_body, self.health)

    @cached_property
    def _up(self) -> str:
        if self.settings.camera_pose is not None:
            return self.options.up or "z"
        points, given, usual = self._first_whole_body, self.options.up, self._file.usual_up
        legs_only = bool(self._trial and not self._trial.trunk_seen)  # known once points are read
        return axes.find_up(points, given, usual, legs_only, self.health)


class MarkerTrial:
    """Turns the markers of a trial into `keypoints`: joint centres, heels, toes and the head."""

    def __init__(
        self, markers: Markers, names: Sequence[str], pose: Array, given: Settings, health: Health
    ) -> None:
        """`names` are the trial's, then those of the standing trial, whose `pose` is (S, 3) [m]."""
        self._markers, self._scale, self._health = markers, given.scale, health
        self.trunk_seen = True  # in the chunks that `follow` has given so far
        self._count = len(names) - len(pose)
        stood = dict(zip(map(squeeze, names[self._count :]), pose, strict=True))
        self._standing = np.array([stood.get(squeeze(name), (np.nan,) * 3) for name in names])
        points = [point for point in POINTS if point in ESSENTIAL or markers.has(point)]
        self._rows = [POINTS.index(point) for point in points]
        self.keypoints = [HEAD_CENTRE if point == "head" else point for point in points]
        # A payload or a site may be at a marker. One with a joint's name means that joint.
        self._carriers: list[int] = []
        places = {squeeze(name): place for place, name in enumerate(names[: self._count])}
        wanted = [each.at for group in (given.payloads, given.sites) for each in group.values()]
        for at in dict.fromkeys(map(squeeze, wanted)):
            joints = [p for p in points if p != "head" and at in layouts.spellings(*p.split("_"))]
            if joints and at in places:
                self.keypoints[points.index(joints[0])] = names[places[at]]
            elif at in places:
                self.keypoints.append(names[places[at]])
                self._carriers.append(places[at])

    def follow(self, chunks: Chunks, up: Array | None) -> Chunks:
        """Positions of `keypoints`, from those of the trial's markers."""
        centres = JointCentres(self._markers, self._standing, up)
        for number, (stamps_ns, stored) in enumerate(chunks):
            positions = np.full((len(stored), *self._standing.shape), np.nan)
            positions[:, : self._count] = without_lost(stored * self._scale)
            if not number:
                self._check_standing(positions)
            points = centres.follow(positions)[:, self._rows]
            self.trunk_seen = centres.trunk_seen is not False
            if not self.trunk_seen:
                self._health.warn(
                    "trunk not seen",
                    "The shoulders have no markers, so the trunk is taken to stand upright on the "
                    "hips. Any lean is missed, and so is the upper body's own angular momentum.",
                )
            yield stamps_ns, np.hstack((points, positions[:, self._carriers])) / self._scale

    def _check_standing(self, positions: Array) -> None:
        """The markers of a segment keep their distances, if both trials are of one session."""
        changes, clusters = [], self._markers.clusters.values()
        for a, b in (pair for own in clusters for pair in itertools.combinations(own, 2)):
            span, stood = positions[:, a] - positions[:, b], self._standing[a] - self._standing[b]
            if is_seen(span).any() and is_seen(stood):
                length = np.nanmedian(np.linalg.norm(span, axis=1))
                changes.append(abs(length - np.linalg.norm(stood)))
        if changes and (change := np.quantile(changes, 0.75)) > _SKIN_MOTION:
            self._health.warn(
                "other standing trial",
                f"Distances between markers differ from the standing trial's by {1000 * change:.0f}"
                " mm. If it is of another person or session, the joint centres are wrong.",
            )
