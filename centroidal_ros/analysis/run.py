"""Finding recordings, opening one and running an estimator over it, for the command and the API."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from centroidal_ros.analysis.comparison import find_missed_weight
from centroidal_ros.analysis.destinations import TABLE_START
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.trajectory import Trajectory, in_series
from centroidal_ros.errors import CentroidalError, InputError, SettingsError, closest
from centroidal_ros.estimators import live_estimator, smooth
from centroidal_ros.messages.inputs.skeleton import person_name
from centroidal_ros.messages.inputs.trackers import warn_of_unused_id
from centroidal_ros.recordings.atomic import starts_like
from centroidal_ros.recordings.bags.storage import METADATA, parts_in
from centroidal_ros.recordings.formats import SUFFIXES, open_recording
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, UP_AXES
from centroidal_ros.recordings.number_table import NS_PER_TIME_UNIT
from centroidal_ros.recordings.recording import ReadOptions, Recording

OPTIONS = [each.name for each in fields(ReadOptions) if each.name != "parameters"]
CHOICES: dict[str, Any] = {"unit": METRES_PER_UNIT, "up": UP_AXES, "time_unit": NS_PER_TIME_UNIT}
_OUR_TABLES = TABLE_START + rb"|file,(person,)?side,"  # of instants, or of steps
_MAX_DETAILS = 100  # texts kept for one cause of drops, as they may differ in every message


def is_folder_of_trials(path: Path) -> bool:
    """A folder that is not itself one bag."""
    if not path.is_dir() or (path / METADATA).exists():
        return False
    return len({part.bag for part in parts_in(path)}) != 1


def find_trials(given: Sequence[str]) -> dict[str, str]:
    """Each recording, with a name of its own: its path below the folder that holds them all.

    The name has no suffix, unless that is all that tells two apart.
    """
    found: dict[str, str] = {}  # by absolute path, the path as given
    folders = []
    for each in given:
        if not is_folder_of_trials(Path(each)):
            found.setdefault(os.path.abspath(each), each)
            folders.append(os.path.dirname(os.path.abspath(each)))
        elif inside := {os.path.abspath(file): str(file) for file in _trials_in(Path(each))}:
            found |= inside
            folders.append(os.path.abspath(each))
        else:
            raise InputError(f"{each} holds no bag, and no {', '.join(SUFFIXES)} file.")
    root = os.path.commonpath(folders)
    names = {file: os.path.splitext(os.path.relpath(path, root)) for path, file in found.items()}
    uses = Counter(stem.casefold() for stem, _ in names.values())  # some file systems ignore case
    return {file: stem + end * (uses[stem.casefold()] > 1) for file, (stem, end) in names.items()}


def _trials_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")):  # hidden, or a spreadsheet's lock
            continue
        if is_folder_of_trials(path):
            yield from () if path.is_symlink() else _trials_in(path)  # a link may lead in a circle
        elif path.is_dir() or (path.name.lower().endswith(SUFFIXES) and not _is_our_table(path)):
            yield path


def _is_our_table(path: Path) -> bool:
    """The result of an earlier run, which may lie among the trials."""
    return path.is_file() and os.access(path, os.R_OK) and starts_like(path, _OUR_TABLES)


class RecordingLog(Health):
    """Remembers warnings that were later withdrawn, and the commonest text of each kind of drop."""

    def __init__(self) -> None:
        self.information: dict[str, None] = {}  # in order, each once
        super().__init__(log_info=self._remember)
        self.raised: dict[str, str] = {}  # every warning, by key
        self._details: dict[str, Counter[str]] = defaultdict(Counter)

    def _remember(self, text: str) -> None:
        self.information[text] = None

    def drop(self, cause: str, detail: str, count: int = 1) -> None:
        super().drop(cause, detail, count)
        details = self._details[cause]
        if detail in details or len(details) < _MAX_DETAILS:
            details[detail] += count

    def warn(self, key: str, text: str) -> None:
        super().warn(key, text)
        self.raised[key] = text

    def problems(self) -> list[str]:
        """Sentences: the warnings, then the drops, the most frequent first."""
        drops = (+self.drops).most_common()  # "+" leaves out counts of zero
        counted = (f"{self._example(cause)} ({cause}: {count} in all)" for cause, count in drops)
        return [*self.raised.values(), *counted]

    def no_state(self, name: str) -> InputError:
        """The error for a recording that gave no state, with its likeliest cause."""
        causes = [self._example(cause) for cause, _ in self.drops.most_common(1)]
        causes += [text for text in self.warnings.values() if text not in causes][-2:]
        cause = " ".join(causes) or "It is too short, or nobody is in it."
        return InputError(f"{name} gave no state. {cause}")

    def _example(self, cause: str) -> str:
        return self._details[cause].most_common(1)[0][0]


def open_file(
    name: str,
    body: Mapping[str, Any],
    parameters: Mapping[str, Any],
    health: Health,
    **options: Any,
) -> Recording:
    """`body` has `body_mass` or `urdf` where the user gave it, and so must suit the file."""
    for option, value in options.items():
        if option not in OPTIONS:
            raise SettingsError(f"There is no option '{option}'. {closest(option, OPTIONS)}")
        if option in CHOICES and value is not None and value not in (choices := CHOICES[option]):
            raise SettingsError(f"{option} cannot be {value!r}. {closest(str(value), choices)}")
    given = {option: value for option, value in options.items() if value is not None}
    topics = given.get("topics", ())
    given["topics"] = [
        ("/" + role if role in ("tf", "tf_static") else role, topic)
        for role, topic in (topics.items() if isinstance(topics, Mapping) else topics)
    ]
    recording = open_recording(name, ReadOptions({**parameters, **body}, **given), health)
    if recording.settings.is_robot and "body_mass" in body:
        raise SettingsError(f"{name} shows a robot, so give --urdf and not --mass.")
    if not recording.settings.is_robot and "urdf" in body:
        raise SettingsError(f"{name} shows a person, so give --mass and not --urdf.")
    if recording.settings.input in ("pose_array", "joint_states") and not recording.people:
        warn_of_unused_id(recording.settings, name, health)
    return recording


def estimate(recording: Recording, live: bool) -> Iterator[Trajectory]:
    """Consecutive series: smoothed over all of the recording, or just as the node gives them."""
    settings, health = recording.settings, recording.health
    if not settings.is_robot and settings.body_mass is None:
        raise SettingsError(f"{recording.name} shows a person, whose mass is needed: --mass KG.")
    body = recording.model if settings.is_robot else recording.layout
    if not live:
        return smooth(settings, body, recording.tracks(), health)
    estimator = live_estimator(settings, body, health)

    def answers() -> Iterator[CentroidalState]:
        for sample in recording.samples():
            yield from estimator.update(sample)
        if hasattr(estimator, "flush"):  # a robot's last sample may wait for another
            yield from estimator.flush(ended=True)

    return in_series(answers())


class Run(NamedTuple):
    """The estimate for one body of a recording."""

    person: str  # empty unless everyone is followed
    recording: Recording
    log: RecordingLog  # complete once the series have been taken
    series: Iterator[Trajectory]  # at least one


class Analysis:
    """A file, opened as by `open_file`. `recording` is what its outputs are set up for."""

    def __init__(
        self, name: str, body: Mapping[str, Any], parameters: Mapping[str, Any], **options: Any
    ) -> None:
        self._log = RecordingLog()
        self.recording = open_file(name, body, parameters, self._log, **options)
        self.warnings: list[str] = []  # about the choice of people

    def runs(self, live: bool) -> Iterator[Run]:
        """One run, or with `skeleton.person_id: all` one for each person who gives a state."""
        settings = self.recording.settings
        people = self.recording.everyone() if settings.follows_everyone else ()
        if not people:
            person = person_name("") if settings.follows_everyone else ""
            yield _start(person, self.recording, self._log, live)
            return
        failures: list[CentroidalError] = []
        for person in people:
            log = deepcopy(self._log)  # what was said of the file holds for everyone in it
            try:
                run = _start(person, self.recording.of_person(person, log), log, live)
            except CentroidalError as error:  # a passer-by, or a racket that counts as a subject
                failures.append(error)
                self.warnings.append(f"Left out person '{person}'. {error}")
            else:
                yield run
        if len(failures) == len(people):
            raise failures[0]
        known = {*people, *(f"person_{person}" for person in people)}
        for absent in sorted(settings.people.keys() - known):
            self.warnings.append(f"people.{absent} is nobody here. {closest(absent, people)}")


def _start(person: str, recording: Recording, log: RecordingLog, live: bool) -> Run:
    def completed(series: Trajectory) -> Trajectory:
        series.person = person
        if recording.plates:
            find_missed_weight(series, recording.plates.at(series.stamp_ns))
        return series

    chunks = map(completed, estimate(recording, live))
    if (first := next(chunks, None)) is None:
        raise log.no_state(recording.name)
    return Run(person, recording, log, itertools.chain([first], chunks))
