"""Audits many clips on every core, and carries on past those that are broken."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from centroidal_ros.analysis.audit.findings import FAULT, Finding, findings
from centroidal_ros.analysis.audit.kinematics import JointLimits
from centroidal_ros.analysis.audit.measure import Audit
from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.recordings.clips.files import Entry, kind_by_name, open_clip_file
from centroidal_ros.recordings.clips.interpret import read_clip
from centroidal_ros.recordings.clips.options import ClipOptions
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings


class Result(NamedTuple):
    path: Path
    key: Any  # of the clip in its file
    figures: dict[str, Any]
    findings: list[Finding]
    limits: JointLimits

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

    @cached_property
    def model(self) -> RobotModel:
        return RobotModel(self.urdf_xml, self.settings)

    def run(self, job: Job) -> Outcomes:
        path, entry = job
        try:
            if entry is None:
                return [o for e in open_clip_file(path).entries() for o in self.run((path, e))]
            clip = read_clip(path, entry, self.model, self.options)
            audit = Audit(clip, self.model, self.settings)
            return [Result(path, entry.key, audit.figures(), findings(audit), audit.limits)]
        except (CentroidalError, OSError) as error:
            return [Failure(path, str(error))]
        except (ArithmeticError, ValueError, MemoryError) as error:  # absurd numbers, say
            return [Failure(path, f"{path} cannot be audited ({type(error).__name__}: {error}).")]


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
        }
        if not clips:
            raise InputError(f"{path} holds no .pkl, .npz or .csv clips.")
        files |= clips
    return files


def audit_files(
    files: Sequence[Path], auditor: Auditor, workers: int, progress: Callable[[int, int], object]
) -> tuple[list[Result], list[Failure]]:
    """The clips, best first, and what could not be read. `progress` gets jobs done, and all."""
    jobs: list[Job] = []
    unread: Outcomes = []
    for path in files:
        try:  # with few files, a job for each clip: one file may hold a whole data set
            entries = open_clip_file(path).entries() if len(files) < workers else [None]
            jobs += [(path, entry) for entry in entries]
        except (CentroidalError, OSError) as error:
            unread.append(Failure(path, str(error)))
    finished: dict[int, Outcomes] = {}
    for index, outcomes in _run_all(jobs, auditor, min(workers, len(jobs))):
        finished[index] = outcomes
        progress(len(finished), len(jobs))
    ordered = unread + [outcome for index in sorted(finished) for outcome in finished[index]]
    results = [outcome for outcome in ordered if isinstance(outcome, Result)]
    results.sort(key=lambda result: (result.figures["faults_per_frame"], len(result.faults)))
    return results, [outcome for outcome in ordered if isinstance(outcome, Failure)]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_hidden(name: Path) -> bool:
    return any(part.startswith(".") for part in name.parts)


def _run_all(jobs: list[Job], auditor: Auditor, workers: int) -> Iterator[tuple[int, Outcomes]]:
    if workers <= 1:
        yield from enumerate(map(auditor.run, jobs))
        return
    setup = auditor.urdf_xml, auditor.settings, auditor.options
    context = multiprocessing.get_context("spawn")  # forking would copy BLAS's threads' locks
    pool = ProcessPoolExecutor(workers, context, _start_worker, setup)
    try:
        with _quiet_children():
            futures = {pool.submit(_work, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures[future], future.result()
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


def _start_worker(urdf_xml: str, settings: Settings, options: ClipOptions) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker.append(Auditor(urdf_xml, settings, options))


def _work(job: Job) -> Outcomes:
    return _worker[0].run(job)
