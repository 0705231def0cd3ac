"""Cuts a recording into overlapping windows, whatever the size of the tracks that it came in."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.filters.timeline import RESTART_NS, Step, Timeline

ROWS = 8192
OVERLAP_NS = NS_PER_S  # the narrowest smoother forgets all but 0.1% in this time
_MOST_OVERLAP = ROWS // 2


def _arrays(track: RobotTrack) -> dict[str, np.ndarray]:
    return {name: value for name, value in vars(track).items() if isinstance(value, np.ndarray)}


def select_rows(track: RobotTrack, rows: slice | np.ndarray) -> RobotTrack:
    changes: dict = {name: array[rows] for name, array in _arrays(track).items()}
    wrenches = {foot: wrench[rows] for foot, wrench in track.foot_wrenches.items()}
    return replace(track, foot_wrenches=wrenches, **changes)


def _joined(tracks: list[RobotTrack]) -> RobotTrack:
    first = tracks[0]
    changes: dict = {n: np.concatenate([getattr(t, n) for t in tracks]) for n in _arrays(first)}
    wrenches = {
        f: np.concatenate([t.foot_wrenches[f] for t in tracks]) for f in first.foot_wrenches
    }
    return replace(first, foot_wrenches=wrenches, **changes)


def _signals(track: RobotTrack) -> object:
    links = track.base_link, track.imu_link, track.foot_links
    return track.joint_names, links, set(_arrays(track)), set(track.foot_wrenches)


def _stretches(tracks: Iterable[RobotTrack], health: Health) -> Iterator[tuple[RobotTrack, bool]]:
    """Pieces with rising stamps, and whether each starts afresh."""
    timeline, signals = Timeline("joint_states", health), None
    for track in tracks:
        stamps_ns, latest_ns = track.stamps_ns, timeline.latest_ns
        if not len(stamps_ns):
            continue
        changed, signals = _signals(track) != signals, _signals(track)
        steps_ns = np.diff(stamps_ns, prepend=stamps_ns[0] - 1 if latest_ns is None else latest_ns)
        if steps_ns.min() > 0 and steps_ns.max() <= RESTART_NS:
            timeline.latest_ns = int(stamps_ns[-1])
            yield track, changed
            continue
        steps = np.array([timeline.advance(stamp_ns) for stamp_ns in stamps_ns.tolist()], object)
        kept = np.flatnonzero(steps != Step.SKIP)
        for rows in np.split(kept, np.flatnonzero(steps[kept] == Step.RESTART)):
            if len(rows):
                yield select_rows(track, rows), changed or steps[rows[0]] is Step.RESTART
                changed = False


def windows(tracks: Iterable[RobotTrack], health: Health) -> Iterator[tuple[RobotTrack, slice]]:
    """Windows, each with the rows that it answers for. Those begin at 0 after a loop or a gap."""
    held: list[RobotTrack] = []
    start = count = 0
    for piece, fresh in _stretches(tracks, health):
        if fresh and held:
            yield _joined(held), slice(start, count)
            held, start, count = [], 0, 0
        held.append(piece)
        count += len(piece.stamps_ns)
        if count <= start + ROWS + _MOST_OVERLAP:
            continue
        track = _joined(held)
        while count > start + ROWS + _MOST_OVERLAP:
            stamps_ns, stop = track.stamps_ns, start + ROWS
            first, last = np.searchsorted(
                stamps_ns, stamps_ns[stop] + np.array((-1, 1)) * OVERLAP_NS
            )
            first, last = max(first, stop - _MOST_OVERLAP), min(last, stop + _MOST_OVERLAP)
            yield select_rows(track, slice(last)), slice(start, stop)
            track = select_rows(track, slice(first, None))
            start, count = stop - first, count - first
        held = [track]
    if held:
        yield _joined(held), slice(start, count)
