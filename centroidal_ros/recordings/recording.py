"""What every file format offers to `analyze` and `play`."""

import pickle
import re
import tempfile
import weakref
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotTrack, Sample, SkeletonTrack
from centroidal_ros.delimited import DelimitedFile, Row
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.human.inputs.layouts import Layout, load_layout
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.messages.playback import DEFAULT_FRAME, Publication, to_message
from centroidal_ros.settings import Settings

if TYPE_CHECKING:
    from centroidal_ros.robot.model.robot_model import RobotModel

Track = SkeletonTrack | RobotTrack
QUAT_ORDERS = ("xyzw", "wxyz")
JOINT_ORDERS = ("urdf", "breadth-first", "depth-first")
# For each axis that may be up, the rotation vector [quarter turns] that takes it to z.
UP_TURNS = {
    "z": (0, 0, 0), "y": (1, 0, 0), "x": (0, -1, 0),
    "-z": (2, 0, 0), "-y": (-1, 0, 0), "-x": (0, 1, 0),
}  # fmt: skip
MIN_FPS, MAX_FPS = 1.0, 100_000.0
LOADED = 20.0  # [N] of vertical force, below which a plate's centre of pressure is noise


@dataclass(frozen=True, kw_only=True)
class ClipOptions:
    """Each overrides what a file states. Empty leaves it to the file, or to its format."""

    fps: float | None = None
    quat_order: str = ""
    joint_order: str | tuple[str, ...] = ""  # one of JOINT_ORDERS, or the joints' names
    up: str | None = None  # one of UP_TURNS

    def __post_init__(self) -> None:
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise SettingsError(f"--fps is {self.fps:g}; it has to be {MIN_FPS:g} to {MAX_FPS:g}.")
        for flag, value, choices in (
            ("--quat-order", self.quat_order, QUAT_ORDERS),
            ("--joint-order", self.joint_order, JOINT_ORDERS),
            ("--up", self.up, UP_TURNS),
        ):
            if value and isinstance(value, str) and value not in choices:
                raise SettingsError(f"{flag} cannot be '{value}'. {closest(value, choices)}")


@dataclass(frozen=True)
class ReadOptions(ClipOptions):
    """What a file may leave unsaid, and the node parameters that the user gave.

    `fps` and `up` are for keypoints too. `fps` overrides a file's own times.
    """

    parameters: Mapping[str, Any] = field(default_factory=dict)
    unit: str | None = None  # of keypoints
    static: str | None = None  # path of a standing trial, for markers
    marker_set: str | None = None  # name or path
    plates: str | None = None  # path of OpenSim external loads
    time_unit: str | None = None
    imu_link: str | None = None
    topics: Sequence[tuple[str, str]] = ()  # an input of the node, and a bag's topic for it
    clip: str | None = None  # which one, in a file of several

    def overriding(self, parameters: Mapping[str, Any]) -> "ReadOptions":
        return replace(self, parameters={**self.parameters, **parameters})


@dataclass
class Source:
    """A file for a reader. What that assumes goes into `options`, and is told to `health`."""

    path: Path
    options: ReadOptions
    health: Health

    @cached_property
    def text(self) -> DelimitedFile:
        return DelimitedFile(self.path)

    def header(self, fits: Callable[[Row], object]) -> Row | None:
        """The first row of words that `fits`, near the top of a text file."""
        # Rows of numbers are passed over unparsed: they have no letter after the exponent's e.
        worded = (row for row in self.text.head if re.search("[f-zF-Z]", "".join(row.cells)))
        return next(filter(fits, worded), None)


class Event(NamedTuple):
    time: float  # [s] on the recording's clock
    side: str  # left or right
    kind: str  # contact or toe_off


class PlateReading(NamedTuple):
    """P plates at N instants, in the world. NaN where nothing was measured."""

    forces: Array  # (N, P, 3) [N] on the body
    points: Array  # (N, P, 3) [m]: each plate's centre of pressure, while it is loaded

    @property
    def force(self) -> Array:
        """(N, 3) [N]: the sum of the plates."""
        return np.asarray(self.forces.sum(axis=1))

    @property
    def cop(self) -> Array:
        """(N, 2) [m]: the loaded plates' centres of pressure, weighted by their vertical forces."""
        loads = np.where(np.isfinite(self.points[..., 2:]), self.forces[..., 2:], 0.0)
        total = loads.sum(axis=1)
        return np.nansum(loads * self.points[..., :2], axis=1) / np.where(total, total, np.nan)


class Plates:
    """Force plates over time."""

    def __init__(
        self, times: Array, forces: Array, points: Array, torques: Array, to_world: Array
    ) -> None:
        """From rising times (S,) [s], and each plate's wrench on the body, each (S, P, 3).

        The torques are about the points, which are anywhere on the plates' surfaces. All are SI,
        in the frame whose pose (4, 4) is `to_world`.
        """
        turn = to_world[:3, :3].T
        self._times = times
        self._forces = forces @ turn
        points = np.broadcast_to(points, forces.shape) @ turn + to_world[:3, 3]
        # The first moment of the load stays continuous where the centre of pressure is undefined.
        loads = self._forces[..., 2:]
        moments = points * loads + np.cross((0.0, 0.0, 1.0), torques @ turn)
        self._moments = np.where(loads > LOADED, np.concatenate((moments, loads), axis=2), 0.0)

    def at(self, stamps_ns: Stamps) -> PlateReading:
        """Interpolated, and neither filtered nor zeroed."""
        times, last = stamps_ns / NS_PER_S, len(self._times) - 1
        places = np.interp(times, self._times, np.arange(last + 1))
        before = np.floor(places).astype(int)
        after, share = np.ceil(places).astype(int), (places - before)[:, None, None]
        slack = (self._times[-1] - self._times[0]) / max(last, 1) / 2
        share[(times < self._times[0] - slack) | (times > self._times[-1] + slack)] = np.nan
        forces, moments = (
            values[before] * (1 - share) + values[after] * share
            for values in (self._forces, self._moments)
        )
        loads = np.where(moments[..., 3:] > LOADED, moments[..., 3:], np.nan)
        return PlateReading(forces, moments[..., :3] / loads)


class Recording(ABC):
    """A file, and the person or robot that it shows. It can be read any number of times.

    Assumptions about the file go to `health.inform`.
    """

    takes: ClassVar[tuple[str, ...]] = ()  # the options that mean something for this format
    people: tuple[str, ...] = ()  # the subjects that the file names
    events: tuple[Event, ...] = ()  # the gait events that it marks

    def __init__(
        self, name: str, implied: Mapping[str, Any], options: ReadOptions, health: Health
    ) -> None:
        """`implied` are the node parameters that suit the file. The user's override them."""
        for option, value in vars(options).items():
            if value and option not in ("parameters", *self.takes):
                flag = "topic" if option == "topics" else option.replace("_", "-")
                raise SettingsError(f"--{flag} does not apply to a recording such as {name}.")
        self.name, self.options, self.health = name, options, health
        # The empty texts of a `ros2 param dump` must not hide what the file says.
        given = {k: v for k, v in options.parameters.items() if not (isinstance(v, str) and not v)}
        self.parameters = {**implied, **given, "input": implied["input"]}
        self.settings = Settings.from_parameters(self.parameters)

    @abstractmethod
    def tracks(self) -> Iterator[Any]:
        """The motion in order, as `SkeletonTrack`s or else `RobotTrack`s of bounded length."""

    def samples(self) -> Iterator[Sample]:
        """The motion as the live estimator takes it."""
        for track in self.tracks():
            yield from track.samples()

    def publications(self) -> Iterator[Publication]:
        """The motion as messages on the node's input topics."""
        settings = self.settings
        if settings.is_robot and settings.base == "tf" and not settings.base_frame:
            settings = replace(settings, base_frame=self.model.root_link)
        for sample in self.samples():
            yield Publication(sample.stamp_ns, *to_message(sample, settings))

    def everyone(self) -> Sequence[str]:
        """The ids of the people in it, for `skeleton.person_id: all`. It may read all of it."""
        return self.people

    def of_person(self, name: str, health: Health) -> "Recording":
        """One of `everyone`, who shares what has been read."""
        raise NotImplementedError  # only some formats hold several people

    @property
    def world_frame(self) -> str:
        """The frame of the outputs. Sure only once reading has begun."""
        default = "world" if self.settings.camera_pose else DEFAULT_FRAME[self.settings.is_robot]
        return self.settings.world_frame or default

    @cached_property
    def file_to_world(self) -> Array:
        """(4, 4): the pose of the file's own axes."""
        return np.eye(4)

    @cached_property
    def plates(self) -> Plates | None:
        """The force plates, if there are any."""
        return None

    @cached_property
    def layout(self) -> Layout:
        return load_layout(self.settings)

    @cached_property
    def urdf_xml(self) -> str:
        """The robot's description; empty if there is none."""
        return configured_urdf(self.settings)

    @cached_property
    def model(self) -> "RobotModel":
        if not self.urdf_xml:
            raise SettingsError(f"{self.name} shows a robot, but not its URDF. Give --urdf FILE.")
        from centroidal_ros.robot.model.robot_model import RobotModel

        return RobotModel(self.urdf_xml, self.settings)


class Spool:
    """Sorts one pass over a recording by person, in a temporary file, to save reading it again."""

    def __init__(self, items: Iterable[tuple[str, Any]]) -> None:
        """From pairs of a person's name and a piece of their motion."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as we do)
        weakref.finalize(self, self._file.close)
        self.offsets: dict[str, array[int]] = {}
        for person, item in items:
            self.offsets.setdefault(person, array("q")).append(self._file.tell())
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def of(self, person: str) -> Iterator[Any]:
        for offset in self.offsets.get(person, ()):
            self._file.seek(offset)
            yield pickle.load(self._file)


def stamps_at(fps: float, first: int, count: int) -> Stamps:
    """The stamps of `count` frames, from frame `first`."""
    return stamps_of(np.arange(first, first + count), fps)


def stamps_of(frames: np.ndarray, fps: float) -> Stamps:
    """The stamps of frames that are counted from 0."""
    return np.rint(frames * (NS_PER_S / fps)).astype(np.int64)
