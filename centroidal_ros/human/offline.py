"""The whole-recording estimator for people, over overlapping chunks so that memory stays flat."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.filters.frame_clock import FrameClock
from centroidal_ros.filters.smoother import Estimate, smooth_run
from centroidal_ros.filters.timeline import RESTART_NS, Step, Timeline
from centroidal_ros.human.footing import Footing, check_belt, find_footing
from centroidal_ros.human.freshness import Freshness
from centroidal_ros.human.inputs.layouts import ESSENTIAL, Layout
from centroidal_ros.human.noise import keypoint_noise
from centroidal_ros.human.observation import check_posture, report_missing
from centroidal_ros.human.person import SLOWEST_STEP, Person, mark_flight, withhold
from centroidal_ros.human.repair import drop_strays, leaps, repair, too_long_missing
from centroidal_ros.human.root_relative import is_root_relative
from centroidal_ros.settings import Settings

CHUNK = 4000  # frames
OVERLAP = 4.0  # [s] on either side of a chunk; even the slowest model has forgotten by then
_BLOCK = 4.0  # [s] over which the noise and the footing count as constant
_SHORTEST_RUN = 0.095  # [s] that tell a velocity


class _Frames(NamedTuple):
    stamps_ns: Stamps  # (N,)
    points: Array  # (N, P, 3)
    pinned: Mask  # (N,)

    def cut(self, rows: slice | Mask) -> "_Frames":
        return _Frames(self.stamps_ns[rows], self.points[rows], self.pinned[rows])

    def join(self, later: "_Frames") -> "_Frames":
        return _Frames(
            np.concatenate((self.stamps_ns, later.stamps_ns)),
            np.concatenate((self.points, later.points)),
            np.concatenate((self.pinned, later.pinned)),
        )

    @property
    def times(self) -> Array:
        return (self.stamps_ns - self.stamps_ns[0]) / NS_PER_S


def smooth_person(
    settings: Settings, layout: Layout, tracks: Iterable[SkeletonTrack], health: Health
) -> Iterator[CentroidalState]:
    """Series of states, in which each instant has seen the frames on both sides of it."""
    person = Person(settings, layout, health)
    lone_ns: int | None = None
    for frames, wanted in _chunks(_stretches(person, tracks, health)):
        # Frames so far apart that each is a fresh start are still a stream, and a slow one.
        if lone_ns is not None:
            step = (frames.stamps_ns[0] - lone_ns) / NS_PER_S
            if 0 < step < SLOWEST_STEP and person.is_too_slow(step):
                person.warn_of(step, pinned=False)
        lone_ns = frames.stamps_ns[0] if len(frames.stamps_ns) == 1 else None
        for run in _runs(frames, wanted, settings.max_input_age, health):
            start, stop = max(run.start, wanted.start), min(run.stop, wanted.stop)
            if start < stop:
                rows = slice(start - run.start, stop - run.start)
                yield _smooth(person, frames.cut(run), rows, health)


def _stretches(
    person: Person, tracks: Iterable[SkeletonTrack], health: Health
) -> Iterator[_Frames | None]:
    """Frames with rising stamps, and None before each fresh start."""
    observer, timeline, person_id = person.observer, Timeline("skeleton", health), ""
    freshness = Freshness(person.settings.scale, health)
    for track in tracks:
        if not observer.fits(track.positions.shape[1:], health, len(track.stamps_ns)):
            continue
        if track.person_id != person_id:
            timeline, person_id = Timeline("skeleton", health), track.person_id
        picked = observer.pick(track.positions)
        steps = [
            timeline.advance(stamp_ns) if freshness.admits(stamp_ns, frame) else Step.SKIP
            for stamp_ns, frame in zip(track.stamps_ns.tolist(), picked, strict=True)
        ]
        points = observer.to_world(picked, track.frame_to_world)
        drop_strays(points)
        # A stray or two are faults of those points. More of them mean a wrong unit.
        gone = np.isnan(points[..., 0])
        picked[gone & (gone[:, : len(ESSENTIAL)].sum(axis=1, keepdims=True) <= 2)] = np.nan
        frames = _Frames(track.stamps_ns, points, is_root_relative(track.positions, picked))
        kept = np.array([step is not Step.SKIP for step in steps], dtype=bool)
        kept &= ~observer.refuse_sizes(picked, health)
        restarts = {row for row, step in enumerate(steps) if step is Step.RESTART}
        for start, stop in pairwise(sorted({*restarts, *range(0, len(steps), CHUNK), len(steps)})):
            if start in restarts:
                yield None
            if kept[start:stop].any():
                yield frames.cut(slice(start, stop)).cut(kept[start:stop])


def _chunks(stretches: Iterable[_Frames | None]) -> Iterator[tuple[_Frames, slice]]:
    """Frames, and the rows of them that are not just overlap. The input's cuts do not matter."""
    held: _Frames | None = None
    done = 0
    for more in stretches:
        if more is None:
            if held:
                yield held, slice(done, len(held.stamps_ns))
            held, done = None, 0
            continue
        held = held.join(more) if held else more
        while (stop := done + CHUNK) < len(held.stamps_ns):
            times = held.times
            start, end = np.searchsorted(times, (times[stop] - OVERLAP, times[stop] + OVERLAP))
            start, end = max(start, stop - CHUNK), min(end, stop + CHUNK)
            if end == len(times):
                break
            yield held.cut(slice(end)), slice(done, stop)
            held, done = held.cut(slice(start, None)), stop - start
    if held:
        yield held, slice(done, len(held.stamps_ns))


def _runs(frames: _Frames, wanted: slice, max_age: float, health: Health) -> Iterator[slice]:
    """The stretches in which the body can be followed."""
    times, missing = frames.times, np.isnan(frames.points[:, : len(ESSENTIAL), 0])
    lost = too_long_missing(times, missing, max_age)
    if count := int(lost[wanted].any(axis=1).sum()):
        report_missing(np.asarray(lost[wanted].any(axis=0)), health, count)
    gone = np.asarray(lost.any(axis=1))
    breaks = gone[1:] | gone[:-1] | (np.diff(frames.stamps_ns) > RESTART_NS)
    if len(times) > 1:
        noise = keypoint_noise(frames.points, float(np.median(np.diff(times))))
        jumps = leaps(times, frames.points, noise)
        if count := int(jumps[wanted].sum()):
            health.drop("lost the body", "Starting afresh: the body jumped in one frame.", count)
        breaks |= jumps
    for start, stop in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(times)]):
        whole = np.flatnonzero(~missing[start:stop].any(axis=1))
        if len(whole):
            yield slice(start + whole[0], start + whole[-1] + 1)


def _smooth(person: Person, frames: _Frames, rows: slice, health: Health) -> CentroidalState:
    settings, signals = person.settings, person.signals
    steps, typical = _steps(frames)
    times = np.concatenate(((0.0,), steps.cumsum()))
    edges = np.linspace(0, len(times), max(round(times[-1] / _BLOCK), 1) + 1).astype(int)
    blocks, sizes = [slice(*ends) for ends in pairwise(edges)], np.diff(edges)
    noises = [keypoint_noise(frames.points[block], typical[block].max()) for block in blocks]

    repaired = repair(times, frames.points, settings.max_input_age)
    if repaired.outliers:
        health.drop("outlier keypoint", "Ignored a keypoint's jump.", repaired.outliers)
    measured = signals.from_points(repaired.continuous)
    estimate = smooth_run(signals.bank, steps, measured, np.repeat(noises, sizes))
    motions = signals.to_motion(estimate.mean)
    motions[..., :3] += repaired.displaced

    footings = [
        find_footing(motions[block], noise, repaired.absent[block].mean(axis=0) > 0.5, settings)
        for block, noise in zip(blocks, noises, strict=True)
    ]
    footing = Footing(
        *(np.repeat(each, sizes, axis=0)[rows] for each in zip(*footings, strict=True))
    )
    kept = Estimate(estimate.mean[rows], estimate.variance[rows])
    state = person.state(frames.stamps_ns[rows], motions[rows], kept, footing)

    pinned, slow = bool(frames.pinned.all()), person.is_too_slow(typical[rows])
    person.report(float(np.median(noises)), np.isfinite(frames.points[..., 0]))
    if pinned or slow.any():
        person.warn_of(float(typical[rows].max()) * slow.any(), pinned)
    if not pinned and times[-1] > 1.0:
        check_posture(motions[..., :3], float(np.median(footing.floor)), health)
        check_belt(footings[len(footings) // 2], settings, health)
    brief = times[-1] < _SHORTEST_RUN
    withhold(state, brief, brief or pinned, slow | brief | pinned)
    mark_flight(state)
    return state


def _steps(frames: _Frames) -> tuple[Array, Array]:
    """The N − 1 steps [s] between the frames, and the typical step around each of the N."""
    clock = FrameClock(frames.points[0])
    stamped = (np.diff(frames.stamps_ns) / NS_PER_S).tolist()
    steps, typical = np.zeros(len(stamped)), np.zeros(len(stamped) + 1)
    for row, step in enumerate(stamped):
        steps[row] = clock.advance(step, frames.points[row + 1])
        typical[row + 1] = clock.typical_step
    typical[:9] = typical[:9][-1]
    return steps, typical
