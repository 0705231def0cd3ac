"""Audits or repairs many clips on every core, past those that are broken, and saves the results."""

import contextlib
import json
import multiprocessing
import os
import signal
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.findings import DROP, KEEP, Finding, faults, findings, verdict
from centroidal_ros.clips.repair import changes, repair
from centroidal_ros.errors import CentroidalError, InputError, SettingsError
from centroidal_ros.recordings.atomic import is_json_like, writing_text
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import Fields
from centroidal_ros.recordings.clips.files import ClipFile, Entry, open_clip_file
from centroidal_ros.recordings.clips.recording import read_clip
from centroidal_ros.recordings.clips.rewrite import is_repair, is_retiming, retimed
from centroidal_ros.recordings.recording import ClipOptions
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.settings import Settings

# How an earlier output starts, which a new one may replace.
JSON_START = rb'{\s*"clips": \[\s*(]|{\s*"name": .*"faults_per_frame")'
KEEP_LIST = rb"(?i)([^\n]*\.(pkl|pickle|joblib|np[yz]|csv)[^\n,]*\n)+[^\n]*\Z"
_OPTIONAL_KEYS = "retimed_velocity_limits", "changes", "original"
_MAX_REASONS = 5  # that are printed for not retiming


class ClipResult(NamedTuple):
    path: Path
    key: Any  # of the clip in its file
    figures: dict[str, Any]
    findings: list[Finding]
    speed_shares: dict[str, float]  # each joint's peak over its limit
    original: "ClipResult | None" = None  # of a repaired clip
    fields: Fields | None = None  # the repaired clip, until it is written

    @classmethod
    def of(cls, path: Path, key: Any, audit: Audit) -> "ClipResult":
        found = findings(audit)
        figures = audit.figures() | {"verdict": verdict(audit, found)}
        return cls(path, key, figures, found, audit.peaks(audit.speed_shares))

    def entry(self) -> dict[str, Any]:
        """As in the JSON, less its rank."""
        return {
            **self.figures,
            "file": str(self.path),
            "findings": [finding.text for finding in self.findings],
            "places": [[each._asdict() for each in finding.places] for finding in self.findings],
            "faults": [finding.text for finding in faults(self.findings)],
            **({"original": self.original.entry()} if self.original else {}),
        }


class Failure(NamedTuple):
    path: Path
    error: str


Job = tuple[Path, Entry | None]  # one clip of a file, or all of them
Outcome = ClipResult | Failure


@dataclass
class Auditor:
    """All that a worker process needs."""

    urdf_xml: str
    settings: Settings
    options: ClipOptions
    repairs: bool

    @classmethod
    def of(cls, urdf: str, parameters: Mapping, options: ClipOptions, repairs: bool) -> "Auditor":
        # A clip carries its own base and stands on a known floor, whatever the live robot does.
        fixed = {"input": "joint_states", "base": "odometry", "ground_from_feet": False}
        urdf_xml, settings = read_urdf(urdf), Settings.from_parameters({**parameters, **fixed})
        if not (auditor := cls(urdf_xml, settings, options, repairs)).model.feet:
            raise SettingsError("No feet were found in the URDF. Name their links: -p feet:=[a,b]")
        return auditor

    @cached_property
    def model(self) -> RobotModel:
        return RobotModel(self.urdf_xml, self.settings)

    def run_all(self, files: Collection[Path], workers: int, bar: bool) -> Iterator[Outcome]:
        """Each clip's outcome, in the order of the files."""
        jobs: list[Job] = []
        for path in files:
            entries: Sequence[Entry | None] = [None]
            if len(files) < 2 * workers:  # then a job for each clip: a file may hold a data set
                with contextlib.suppress(CentroidalError, OSError):  # its job will report that
                    entries = open_clip_file(path).entries()
            jobs += [(path, entry) for entry in entries]
        workers = min(workers, len(jobs))
        done = _in_parallel(self, jobs, workers) if workers > 1 else map(self.run, jobs)
        interval = 0.1 if sys.stderr.isatty() else 30.0  # [s]: a log needs few lines
        title, quiet = "Repairing" if self.repairs else "Auditing", not bar or len(jobs) < 2
        for outcomes in tqdm(done, title, len(jobs), mininterval=interval, disable=quiet):
            yield from outcomes

    def run(self, job: Job) -> list[Outcome]:
        path, entry = job
        try:
            if entry is None:
                return [o for e in open_clip_file(path).entries() for o in self.run((path, e))]
            return [self._judge(path, entry)]
        except (CentroidalError, OSError) as error:
            return [Failure(path, str(error))]
        except (ArithmeticError, ValueError, RuntimeError, MemoryError) as error:  # absurd numbers
            return [Failure(path, f"{path} cannot be judged ({type(error).__name__}: {error}).")]

    def _judge(self, path: Path, entry: Entry) -> ClipResult:
        def audit(fields: Fields) -> Audit:
            clip = read_clip(path, entry._replace(fields=fields), self.model, self.options)
            return Audit(clip, self.model, self.settings)

        original = ClipResult.of(path, entry.key, before := audit(entry.fields))
        if not self.repairs:
            return original
        after, done = repair(before, audit)  # judged as it will be read from its new file
        result = ClipResult.of(path, entry.key, after)
        result.findings[:0] = done
        result.figures["verdict"] = DROP if faults(result.findings) else KEEP
        result.figures["changes"] = changes(before, after)
        return result._replace(original=original, fields=after.clip.fields)

    def reread(
        self, results: Sequence[ClipResult]
    ) -> Iterator[tuple[ClipFile, list[tuple[ClipResult, Clip]]]]:
        """The clips behind some results, a file at a time."""
        for path, group in groupby(sorted(results, key=attrgetter("path")), attrgetter("path")):
            file, model, options = open_clip_file(path), self.model, self.options
            entries = {entry.key: entry for entry in file.entries()}
            yield file, [(r, read_clip(path, entries[r.key], model, options)) for r in group]


def _in_parallel(auditor: Auditor, jobs: list[Job], workers: int) -> Iterator[list[Outcome]]:
    context = multiprocessing.get_context("spawn")  # forking would copy BLAS's threads' locks
    light = replace(auditor)  # without the cached model, which each worker builds for itself
    pool = ProcessPoolExecutor(workers, context, _start_worker, (light,))
    try:
        # Workers start here. They keep to one thread each, and leave Ctrl-C to this process.
        with contextlib.ExitStack() as restore:
            for name in {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"} - set(os.environ):
                os.environ[name] = "1"
                restore.callback(os.environ.pop, name)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            restore.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, {signal.SIGINT})
            done = pool.map(_work, jobs)
        yield from done
    except BrokenProcessPool:
        raise CentroidalError("A worker died, probably out of memory. Try --jobs 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


_worker: list[Auditor] = []  # that of this process


def _start_worker(auditor: Auditor) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker.append(auditor)


def _work(job: Job) -> list[Outcome]:
    return _worker[0].run(job)


def ranked(outcomes: Iterable[Outcome]) -> tuple[list[ClipResult], list[Failure]]:
    """The clips, best first, and what could not be read."""
    outcomes = list(outcomes)
    results = [each for each in outcomes if isinstance(each, ClipResult)]
    results.sort(key=lambda each: (each.figures["faults_per_frame"], len(faults(each.findings))))
    return results, [each for each in outcomes if isinstance(each, Failure)]


def json_entries(results: Sequence[ClipResult]) -> list[dict[str, Any]]:
    """Of clips that are best first."""
    return [result.entry() | {"rank": rank} for rank, result in enumerate(results, start=1)]


def write_json(path: Path, results: Sequence[ClipResult], failures: Sequence[Failure]) -> None:
    failed = [{"file": str(failure.path), "error": failure.error} for failure in failures]
    content = {"clips": json_entries(results), "failed": failed}
    known = {**content, "clips": [content["clips"][0] | dict.fromkeys(_OPTIONAL_KEYS)]}
    with writing_text(path, lambda old: is_json_like(old, known)) as file:
        print(json.dumps(content, indent=1), file=file)


def write_keep_list(path: Path, results: Sequence[ClipResult]) -> None:
    """A line for each clip to keep: its file and, if that holds others too, a tab and its name."""
    counts = Counter(result.path for result in results)
    with writing_text(path, KEEP_LIST) as file:
        for result in results:
            if result.figures["verdict"] == KEEP:
                name = [result.figures["name"]] * (counts[result.path] > 1)
                print(result.path, *name, sep="\t", file=file)


def write_retimed(
    targets: Mapping[Path, Path], results: list[ClipResult], auditor: Auditor, given: float | None
) -> Iterator[str]:
    """Write each file with a clip whose factor is known or `given`, and say what that does."""
    known = [result for result in results if given or result.figures["retime_factor"]]
    left = [r.figures for r in results if r.figures["why_not_retime"] and not given]
    reasons = [f"{each['name']}: {each['why_not_retime']}" for each in left[:_MAX_REASONS]]
    reasons += [f"and {len(left) - len(reasons)} more"] * (len(left) > len(reasons))
    why = f"{'; '.join(reasons)}. --retime-factor X sets a speed of your own."
    if not known:
        raise InputError(f"Nothing to retime. {why} Audit without --retime for the findings.")
    for file, clips in auditor.reread(known):
        resample, target, changed = file.kind != "pickle", targets[file.path], {}
        for result, clip in clips:
            factor = given or result.figures["retime_factor"]
            changed[result.key] = retimed(clip, factor, resample)
            rate = f"resampled at {clip.fps:g}" if resample else f"now {clip.fps * factor:.2f}"
            broken = {j: s * factor for j, s in result.speed_shares.items() if s * factor > 1}
            result.figures["retimed_velocity_limits"] = broken
            peaks = ", ".join(f"{name} {share:.0%}" for name, share in broken.items())
            breaks = f"It breaks {f'velocity limits: {peaks}' if broken else 'no velocity limit'}"
            yield f"Retimed {clip.name} by {factor:.3f} ({rate} fps) to {target}. {breaks}."
        file.write(target, changed, is_retiming)
    if left:
        yield f"Not retimed: {len(left)} of {len(results)} clips. {why}"


def write_repaired(targets: Mapping[Path, Path], outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Write each file's repaired clips as they come in. Their results then name the new file."""
    for path, group in groupby(outcomes, attrgetter("path")):
        results, failures = ranked(group)
        yield from failures
        try:
            if changed := {result.key: result.fields for result in results if result.fields}:
                open_clip_file(path).write(targets[path], changed, is_repair)
            yield from (result._replace(path=targets[path], fields=None) for result in results)
        except (CentroidalError, OSError) as error:
            yield Failure(path, str(error))
