"""Which format a recording is in.

To add a format, write one reader and give it one row in `FORMATS`. A reader takes a `Source`, and
returns None for a file of another format. For a person's keypoints or markers it returns a
`PointFile`, as `read_trc` in lab/point_tables.py does; joint centres, unit and up axis are then
worked out for it. It gives stamps in nanoseconds, at the options' `fps` if that is set. For
anything else it returns a `Recording` of its own, as `read_robot_csv` does.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from centroidal_ros.core.health import Health
from centroidal_ros.demo import node_parameters
from centroidal_ros.errors import CentroidalError, InputError, closest
from centroidal_ros.recordings.bags.storage import BAG_SUFFIXES, METADATA
from centroidal_ros.recordings.clips.files import is_clip
from centroidal_ros.recordings.lab import point_tables
from centroidal_ros.recordings.lab.keypoints import KeypointRecording, PointFile
from centroidal_ros.recordings.lab.skeletons import read_bvh, read_mvnx
from centroidal_ros.recordings.limits import check_file
from centroidal_ros.recordings.recording import ReadOptions, Recording, Source, Track
from centroidal_ros.recordings.robot_csv import read_robot_csv


# These three import their reader late, as it needs a library that may not be installed.
def _read_c3d(source: Source) -> PointFile:
    from centroidal_ros.recordings.lab.c3d import read_c3d

    return read_c3d(source)


def _read_clip(source: Source) -> Recording | None:
    if not is_clip(source.path):
        return None
    from centroidal_ros.recordings.clips.recording import ClipRecording

    return ClipRecording(source.path, source.options, source.health)


def _read_bag(source: Source) -> Recording:
    from centroidal_ros.recordings.bags.recording import BagRecording

    return BagRecording(source)


_TEXT = (".csv", ".tsv", ".trc")
# Each reader, with the suffixes of the files that it is offered. The first to take a file has it.
FORMATS: tuple[tuple[Callable[[Source], PointFile | Recording | None], tuple[str, ...]], ...] = (
    (_read_c3d, (".c3d",)),
    (read_bvh, (".bvh",)),
    (read_mvnx, (".mvnx",)),
    (point_tables.read_trc, _TEXT),
    (point_tables.read_vicon_csv, _TEXT),
    (read_robot_csv, _TEXT),
    (point_tables.read_kinect_csv, _TEXT),
    (_read_clip, (*_TEXT, ".npy", ".npz", ".pkl")),  # its "root pos x" would pass for a keypoint
    (point_tables.read_keypoint_csv, _TEXT),
    (point_tables.read_npy, (".npy",)),
    (_read_bag, BAG_SUFFIXES),
)
# What counts as a trial in a folder. A .txt may be one too, but is more often a note.
SUFFIXES = tuple(dict.fromkeys(suffix for _, suffixes in FORMATS for suffix in suffixes))
_ADVICE = {
    (".mvn",): "Xsens's own format. Export it as MVNX",
    (".mot",): "an OpenSim table, which goes with --plates. Name the markers' file",
    (".xlsx", ".xls", ".ods"): "a workbook. Save it as CSV",
    (".gz", ".zip"): "compressed. Unpack it",
}
_DEMOS = ("demo:human", "demo:robot")


def open_recording(name: str, options: ReadOptions, health: Health) -> Recording:
    """Open a file, a bag's folder, or an embedded motion."""
    if name.startswith("demo:"):
        return DemoRecording(name, options, health)
    source = Source(Path(name), options, health)
    suffix = _usual_suffix(source.path)
    for read, suffixes in FORMATS:
        if suffix in suffixes and (found := read(source)):
            if isinstance(found, Recording):
                return found
            return KeypointRecording(found, source, _open_standing(source.options))
    raise InputError(
        f"{source.path} has no header that names keypoints (left_hip_x, ...), joints "
        "(knee.position, ...) or TRC markers (Frame#, Time, ...)."
    )


def _usual_suffix(path: Path) -> str:
    """The one of SUFFIXES that a path counts as. An unknown one is taken for text."""
    if path.is_dir() or path.name == METADATA:
        return ".mcap"
    check_file(path)
    if (suffix := path.suffix.lower()) in SUFFIXES:
        return suffix
    if is_clip(path):  # such as walk.joblib or walk.pkl.gz
        return ".pkl"
    for suffixes, advice in _ADVICE.items():
        if suffix in suffixes:
            raise InputError(f"{path} is {advice} first.")
    return ".csv"


def _open_standing(options: ReadOptions) -> KeypointRecording | None:
    if not options.static:
        return None
    parameters = {"skeleton.scale": options.parameters.get("skeleton.scale")}
    own = ReadOptions(parameters, options.unit, marker_set=options.marker_set, fps=options.fps)
    try:
        standing = open_recording(str(options.static), own, Health())
    except CentroidalError as error:
        raise InputError(f"The standing trial {options.static} is unusable: {error}") from None
    if not isinstance(standing, KeypointRecording):
        raise InputError(f"The standing trial {options.static} is not a file of markers.")
    return standing


class DemoRecording(Recording):
    """One of the embedded synthetic motions."""

    def __init__(self, name: str, options: ReadOptions, health: Health) -> None:
        if name not in _DEMOS:
            raise InputError(f"There is no motion '{name}'. {closest(name, _DEMOS)}")
        implied = node_parameters(name.removeprefix("demo:"))
        self._track: Track
        if name == "demo:human":
            from centroidal_ros.demo.person import KEYPOINTS, person_track

            self._track = person_track()
            options = options.overriding({"skeleton.layout": None, "skeleton.keypoints": KEYPOINTS})
        else:
            from centroidal_ros.demo.biped import biped_track

            self._track = biped_track()
        super().__init__(name, implied, options, health)

    def tracks(self) -> Iterator[Track]:
        yield self._track
