"""Audits or repairs many clips on every core, and carries on past those that are broken."""

import contextlib
import multiprocessing
import os
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.findings import DROP, FAULT, KEEP, Finding, findings, verdict
from centroidal_ros.clips.repair import Repair
from centroidal_ros.errors import CentroidalError, InputError, SettingsError
from centroidal_ros.recordings.clips.fields import Fields
from centroidal_ros.recordings.clips.files import Entry, is_clip, kind_by_name, open_clip_file
from centroidal_ros.recordings.clips.interpret import read_clip
from centroidal_ros.recordings.recording import ClipOptions
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.settings import Settings


class Result(NamedTuple):
    path: Path
    key: Any  # of the clip in its file
    figures: dict[str, Any]
    findings: list[Finding]
    speed_shares: dict[str, float]  # each joint's peak over its limit
    original: "Result | None" = None  # of a repaired clip
    fields: Fields | None = None  # the repaired clip, until it is written

    @classmethod
    def of(cls, path: Path, key: Any, audit: Audit) -> "Result":
        found = findings(audit)
        figures = audit.figures() | {"verdict": verdict(audit, found)}
        return cls(path, key, figures, found, audit.peaks(audit.speed_shares))

    @property
    def faults(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.level == FAULT]


class Failure(NamedTuple):
    path: Path
    error: str


Job = tuple[Path, Entry | None]  # one clip of a file, or all of them
Outcomes = list[Result | Failure]


@dataclass
class Auditor:
    """All that a worker process needs."""

    urdf_xml: str
    settings: Settings
    options: ClipOptions
    repairs: bool = False

    @classmethod
    def of(
        cls, urdf: str, parameters: Mapping[str, Any], options: ClipOptions, repairs: bool = False
    ) -> "Auditor":
        # A clip carries its own base and stands on a known floor, whatever the live robot does.
        fixed = {"input": "joint_states", "base": "odometry", "ground_from_feet": False}
        auditor = cls(
            read_urdf(urdf), Settings.from_parameters({**parameters, **fixed}), options, repairs
        )
        if not auditor.model.feet:
            raise SettingsError("No feet were found in the URDF. Name their links: -p feet:=[a,b]")
        return auditor

    @cached_property
    def model(self) -> RobotModel:
        return RobotModel(self.urdf_xml, self.settings)

    def run(self, job: Job) -> Outcomes:
        path, entry = job
        try:
            if entry is None:
                return [o for e in open_clip_file(path).entries() for o in self.run((path, e))]
            result = Result.of(path, entry.key, audit := self.audit(path, entry))
            return [self._repaired(result, entry, audit) if self.repairs else result]
        except (CentroidalError, OSError) as error:
            return [Failure(path, str(error))]
        except (ArithmeticError, ValueError, RuntimeError, MemoryError) as error:  # absurd numbers
            return [Failure(path, f"{path} cannot be judged ({type(error).__name__}: {error}).")]

    def audit(self, path: Path, entry: Entry) -> Audit:
        return Audit(read_clip(path, entry, self.model, self.options), self.model, self.settings)

    def _repaired(self, original: Result, entry: Entry, audit: Audit) -> Result:
        """What is judged is the clip as it will be read from its new file."""
        path = original.path
        repair = Repair(audit, lambda fields: self.audit(path, entry._replace(fields=fields)))
        result = Result.of(path, entry.key, repair.after)
        result.findings[:0] = repair.findings()
        result.figures.update(verdict=DROP if result.faults else KEEP, changes=repair.changes)
        return result._replace(original=original, fields=repair.after.clip.fields)


def find_clip_files(paths: Sequence[Path]) -> dict[Path, Path]:
    """The files named and those in the folders named, each with its path inside its folder."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            files.setdefault(path, Path(path.name))
            continue
        inside = {file: file.relative_to(path) for file in sorted(path.rglob("*"))}
        clips = {
            file: name
            for file, name in inside.items()
            if kind_by_name(file) and not file.is_dir() and not _is_hidden(name)
            if kind_by_name(file) != "npy" or is_clip(file)
        }
        if not clips:
            raise InputError(f"{path} holds no .pkl, .npz, .npy or .csv clips.")
        files |= clips
    return files


def by_file(files: Sequence[Path], auditor: Auditor, workers: int, bar: bool) -> Iterator[Outcomes]:
    """The outcomes of each file, as soon as they are all in."""
    jobs: list[Job] = []
    for path in files:
        try:  # with few files, a job for each clip: one file may hold a whole data set
            entries = open_clip_file(path).entries() if len(files) < 2 * workers else [None]
            jobs += [(path, entry) for entry in entries]
        except (CentroidalError, OSError) as error:
            yield [Failure(path, str(error))]
    counts = Counter(path for path, _ in jobs)
    finished: dict[Path, dict[int, Outcomes]] = defaultdict(dict)
    done = _run_all(jobs, auditor, min(workers, len(jobs)))
    interval = 0.1 if sys.stderr.isatty() else 30.0  # [s]: a log needs few lines
    title, quiet = "Repairing" if auditor.repairs else "Auditing", not bar or len(jobs) < 2
    for index, outcomes in tqdm(done, title, len(jobs), mininterval=interval, disable=quiet):
        path = jobs[index][0]
        finished[path][index] = outcomes
        if len(finished[path]) == counts[path]:
            yield [outcome for _, each in sorted(finished.pop(path).items()) for outcome in each]


def ranked(outcomes: Outcomes, files: Sequence[Path]) -> tuple[list[Result], list[Failure]]:
    """The clips, best first, and what could not be read. Equals stay in the order of `files`."""
    order = {path: index for index, path in enumerate(files)}
    outcomes = sorted(outcomes, key=lambda outcome: order[outcome.path])
    results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
    results.sort(key=lambda result: (result.figures["faults_per_frame"], len(result.faults)))
    return results, [outcome for outcome in outcomes if isinstance(outcome, Failure)]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_hidden(name: Path) -> bool:
    return any(part.startswith(".") for part in name.parts)


def _run_all(jobs: list[Job], auditor: Auditor, workers: int) -> Iterator[tuple[int, Outcomes]]:
    if workers <= 1:
        yield from enumerate(map(auditor.run, jobs))
        return
    setup = auditor.urdf_xml, auditor.settings, auditor.options, auditor.repairs
    context = multiprocessing.get_context("spawn")  # forking would copy BLAS's threads' locks
    pool = ProcessPoolExecutor(workers, context, _start_worker, setup)
    try:
        with _quiet_children():
            futures = {pool.submit(_work, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except BrokenProcessPool:
        raise CentroidalError("A worker died, probably out of memory. Try --jobs 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _quiet_children() -> Iterator[None]:
    """Processes started here leave Ctrl-C to us, and keep to one thread each."""
    added = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"} - set(os.environ)
    os.environ.update(dict.fromkeys(added, "1"))
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


_worker: list[Auditor] = []


def _start_worker(*setup: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker.append(Auditor(*setup))


def _work(job: Job) -> Outcomes:
    return _worker[0].run(job)
