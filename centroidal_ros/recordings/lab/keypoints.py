"""What the formats of named points share: the subject, markers, the unit and the up axis."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.joint_centres import JointCentres
from centroidal_ros.human.inputs.layouts import (
    ESSENTIAL,
    HEAD_CENTRE,
    POINTS,
    spellings,
    unseen_segments,
)
from centroidal_ros.human.inputs.marker_sets import (
    Markers,
    fullest_frame,
    is_same_set,
    is_seen,
    without_lost,
)
from centroidal_ros.recordings.lab import axes
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, UP_AXES
from centroidal_ros.recordings.lab.marker_set_files import load_marker_sets
from centroidal_ros.recordings.lab.point_names import (
    InLayout,
    choose_subject,
    find_subjects,
    interpret,
    without_repeats,
)
from centroidal_ros.recordings.limits import MAX_KEYPOINTS
from centroidal_ros.recordings.recording import Plates, ReadOptions, Recording
from centroidal_ros.recordings.spool import Spool
from centroidal_ros.settings import Settings

_MOVED = 0.015  # [m] by which skin changes the distances on a segment, at most


class MarkerTrial:
    def __init__(
        self, markers: Markers, names: Sequence[str], pose: Array, given: Settings, health: Health
    ) -> None:
        """`names` are the trial's, then those of the standing trial, whose `pose` is (S, 3) [m]."""
        self._markers, self._scale, self._health = markers, given.scale, health
        self.trunk_seen = True  # as far as `follow` has come
        self._count = len(names) - len(pose)
        stood = dict(zip(map(squeeze, names[self._count :]), pose, strict=True))
        self._standing = np.array([stood.get(squeeze(name), (np.nan,) * 3) for name in names])
        points = [point for point in POINTS if point in ESSENTIAL or markers.has(point)]
        self._rows = [POINTS.index(point) for point in points]
        self.keypoints = [HEAD_CENTRE if point == "head" else point for point in points]
        # A payload or a site may be at a marker. One that is named as a joint stands for it.
        self._carriers: list[int] = []
        places = {squeeze(name): place for place, name in enumerate(names[: self._count])}
        wanted = [each.at for group in (given.payloads, given.sites) for each in group.values()]
        for at in dict.fromkeys(map(squeeze, wanted)):
            joints = [p for p in points if p != "head" and at in spellings(*p.split("_"))]
            if joints and at in places:
                self.keypoints[points.index(joints[0])] = names[places[at]]
            elif at in places:
                self.keypoints.append(names[places[at]])
                self._carriers.append(places[at])

    def follow(
        self, chunks: Iterator[tuple[Stamps, Array]], up: Array | None
    ) -> Iterator[tuple[Stamps, Array]]:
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
        changes = []
        for members in self._markers.clusters.values():
            for a, b in itertools.combinations(members, 2):
                span, stood = (
                    positions[:, a] - positions[:, b],
                    self._standing[a] - self._standing[b],
                )
                if is_seen(span).any() and is_seen(stood):
                    length = np.nanmedian(np.linalg.norm(span, axis=1))
                    changes.append(abs(length - np.linalg.norm(stood)))
        if changes and (change := np.quantile(changes, 0.75)) > _MOVED:
            self._health.warn(
                "other standing trial",
                f"Distances between markers differ from the standing trial's by {1000 * change:.0f}"
                " mm. If it is of another person or session, the joint centres are wrong.",
            )


class KeypointRecording(Recording):
    """Named points over time."""

    takes = ("fps", "time_unit", "unit", "up", "static", "marker_set", "plates")
    usual_up: str | None = None  # for a format that leaves it open; None: z, by definition
    usual_marker_set: str | None = None  # None: any that is built in
    names: list[str]  # of the chosen person's points

    def __init__(
        self,
        name: str,
        keypoints: Sequence[str],
        unit: str | None,
        options: ReadOptions,
        health: Health,
        implied: Mapping[str, Any] | None = None,
    ) -> None:
        """`keypoints` may have a subject's name in front. `unit` is None if the file has none."""
        if len(keypoints) > MAX_KEYPOINTS:
            raise InputError(f"{name} has {len(keypoints)} points; the limit is {MAX_KEYPOINTS}.")
        given = Settings.from_parameters(options.parameters)
        naming = replace(given, layout="", keypoints=()) if options.marker_set else given
        sets = load_marker_sets(str(options.marker_set or self.usual_marker_set or ""))
        self._interpret = partial(interpret, sets=sets, given=naming)
        self._standing = _open_standing(options, "")
        spare = self._standing.names if self._standing else []

        @cache  # everyone may wear the same markers
        def is_body(names: tuple[str, ...]) -> bool:
            try:
                self._interpret(names, spare, health=Health())
            except CentroidalError:
                return False
            return True

        self._subjects = find_subjects(without_repeats(keypoints, health), is_body)
        self.people = tuple(filter(None, self._subjects))
        self._unit = options.unit or unit or ("m" if given.scale != 1.0 else None)
        self._implied, self._asked = {"input": "pose_array", **(implied or {})}, options
        self._spool: Spool | None = None
        person = next(iter(self._subjects))
        if not given.follows_everyone:
            person = choose_subject(list(self._subjects), given.person_id, name, health)
        self._follow(name, person, options, health)

    def _follow(self, name: str, person: str, options: ReadOptions, health: Health) -> None:
        """Work out what one person's points are."""
        standing, self.person = self._standing, person
        if standing and person in standing.people[1:]:
            standing = _open_standing(options, person)
        self.names = list(self._subjects[person].values())
        if standing and not is_same_set(self.names, standing.names):
            raise InputError(f"The standing trial {standing.name} has other markers than {name}.")
        spare = standing.names if standing else []
        meaning = self._interpret(self.names, spare, health=health)

        self._trial, self._order = None, np.arange(len(self.names))
        parameters = dict(options.parameters)
        if isinstance(meaning, InLayout):
            self._order = np.array(meaning.order)
        else:
            if isinstance(meaning, Markers):
                pose = standing.pose() if standing else np.empty((0, 3))
                given = Settings.from_parameters(parameters)
                self._trial = MarkerTrial(meaning, [*self.names, *spare], pose, given, health)
                if not self.usual_marker_set:
                    health.inform(f"Found the joint centres from the {meaning.title} names.")
            own = self._trial.keypoints if self._trial else self.names
            parameters |= {"skeleton.layout": None, "skeleton.keypoints": own}
        if standing and not self._trial:
            health.warn("unused standing trial", f"{name} has no markers, so --static is not used.")
        Recording.__init__(
            self, name, self._implied, replace(options, parameters=parameters), health
        )

    def everyone(self) -> Sequence[str]:
        if len(self.people) > 1:
            self._spool = Spool(
                (person, (stamps_ns, stored[:, list(places)]))
                for stamps_ns, stored in self._chunks()
                for person, places in self._subjects.items()
            )
        return self.people

    def of_person(self, name: str, health: Health) -> "KeypointRecording":
        own = cast(KeypointRecording, super().of_person(name, health))
        parameters = {**self._asked.parameters, "skeleton.person_id": name}
        own._follow(self.name, name, replace(self._asked, parameters=parameters), health)
        return own

    @abstractmethod
    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        """Stamps (N,) and positions (N, K, 3), in the file's own unit, axes and order."""

    def tracks(self) -> Iterator[SkeletonTrack]:
        seen: set[str] = set()
        if self._first_whole_body is not None:
            axes.check_handedness(self._first_whole_body, self.health)
        turn = UP_AXES[self._up]
        columns, signs = np.abs(turn).argmax(axis=1), turn.sum(axis=1)
        for stamps_ns, positions in self._keypoints(self._metres, self.file_to_world[2, :3]):
            found = np.flatnonzero(is_seen(self._points(positions)).any(axis=0))
            seen.update(POINTS[index] for index in found)
            yield SkeletonTrack(stamps_ns, positions.take(columns, axis=2) * signs)
        if seen and (note := unseen_segments(seen)):
            self.health.inform(note)

    def pose(self) -> Array:
        """(len(names), 3) [m]: the frame of the file's start that shows the most points."""
        stored = next(self._own_chunks())[1]
        return fullest_frame(without_lost(stored * self._metres * self.settings.scale))

    @cached_property
    def file_to_world(self) -> Array:
        pose = np.eye(4)
        if camera := self.settings.camera_pose:
            from scipy.spatial.transform import Rotation

            pose[:3] = np.column_stack((Rotation.from_quat(camera[3:]).as_matrix(), camera[:3]))
        pose[:3, :3] = pose[:3, :3] @ UP_AXES[self._up]
        return pose

    @cached_property
    def plates(self) -> Plates | None:
        if not self.options.plates:
            return self._own_plates()
        from centroidal_ros.recordings.lab.mot import read_plates

        return read_plates(Path(self.options.plates), self.file_to_world, self.health)

    def _own_plates(self) -> Plates | None:
        return None

    def _own_chunks(self) -> Iterator[tuple[Stamps, Array]]:
        """`_chunks`, with the chosen person's points alone."""
        if self._spool:
            return self._spool.of(self.person)
        places = list(self._subjects[self.person])
        return ((stamps_ns, stored[:, places]) for stamps_ns, stored in self._chunks())

    def _keypoints(self, metres: float, up: Array | None) -> Iterator[tuple[Stamps, Array]]:
        """The layout's keypoints in the file's axes, `metres` to its unit."""
        chunks = ((stamps, stored * metres) for stamps, stored in self._own_chunks())
        if self._trial:
            return self._trial.follow(chunks, up)
        absent = np.where(self._order < 0, np.nan, 1.0)[:, None]
        return ((stamps, positions[:, self._order] * absent) for stamps, positions in chunks)

    def _points(self, positions: Array) -> Array:
        """The body's points (N, 17, 3) from the layout's keypoints. NaN where not seen."""
        positions = without_lost(positions)
        points = np.full((len(positions), len(POINTS), 3), np.nan)
        for point, sources in self.layout.sources.items():
            points[:, POINTS.index(point)] = positions[:, list(sources)].mean(axis=1)
        return points

    @cached_property
    def _first_whole_body(self) -> Array | None:
        """The body's points in the first chunk that shows it whole, in no certain unit."""
        metres = METRES_PER_UNIT[self._unit or "m"]
        for _, positions in self._keypoints(metres, None):
            points = self._points(positions)
            whole = np.isfinite(points[:, : len(ESSENTIAL)]).all(axis=(1, 2))
            if whole.any():
                return np.asarray(points[whole])
        return None

    @cached_property
    def _metres(self) -> float:
        if self._unit or self._first_whole_body is None:
            return METRES_PER_UNIT[self._unit or "m"]
        return axes.find_scale(self._first_whole_body, self.health)

    @cached_property
    def _up(self) -> str:
        given, health = self.options.up, self.health
        if self.settings.camera_pose is not None:
            return given or "z"
        direction, lean = np.zeros(3), 180.0
        if (points := self._first_whole_body) is not None:
            z_is_likely = (given or self.usual_up or "z") == "z"
            direction, lean = axes.body_axis(axes.upright_frames(points) if z_is_likely else points)
            if self._trial and not self._trial.trunk_seen:
                lean *= 2  # legs lean more than the whole body
        along = axes.axis_along(direction)
        if self.usual_up and not along and abs(UP_AXES[self.usual_up][2] @ direction) < 0.2:
            # A crouched start leans far from every axis, but not square to the vertical.
            along = next((x for x in "zy" if UP_AXES[x][2] @ direction > 0.5), "")
        up = given or (along or self.usual_up if self.usual_up else "z")
        if not given and self.usual_up:
            reason = "as the body stands along it" if along else "as is usual in this format"
            health.inform(f"Assumed that {up} is up, {reason} (--up).")
        elif not given and along not in ("", "z"):
            text = f"The body lies along {along}. If that axis is up, give --up={along}."
            health.warn("up axis", text)
            return up
        axes.check_tilt(direction, lean, up, bool(given), health)
        return up


def _open_standing(options: ReadOptions, person: str) -> KeypointRecording | None:
    if not options.static:
        return None
    from centroidal_ros.recordings.formats import open_recording  # which imports every format

    parameters = {
        "skeleton.person_id": person,
        "skeleton.scale": options.parameters.get("skeleton.scale"),
    }
    own = ReadOptions(parameters, options.unit, marker_set=options.marker_set, fps=options.fps)
    try:
        standing = open_recording(str(options.static), own, Health())
    except CentroidalError as error:
        raise InputError(f"The standing trial {options.static} is unusable: {error}") from None
    if not isinstance(standing, KeypointRecording):
        raise InputError(f"The standing trial {options.static} is not a file of markers.")
    return standing
