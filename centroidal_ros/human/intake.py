"""The first stage for people: which skeletons count, when they were taken, and their noise."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.frame_clock import FrameClock
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.filters.timeline import RESTART_NS, Step, Timeline
from centroidal_ros.human.inputs.layouts import ESSENTIAL
from centroidal_ros.human.noise import ErrorSigns, TrackerWatch
from centroidal_ros.settings import Settings

_SLOWEST_STEP = 2.5  # [s]; frames further apart than this are not a stream
_VOTES = 15  # frames that it takes at most to change our mind about a skeleton's origin
_CENTRED = 0.08  # share of the trunk's length within which mid-hip counts as being at the origin
_ROOT_REACH = 0.3  # SMPL's root joint is about half that from mid-hip
_PINNED = 0.1  # of the fastest point's move, at most, by which a centred pelvis moves
_MOVING = 0.2  # [m/s]
_HARDEST_STOP = 6.0  # [m/s²] of a body that comes to rest in every joint at once
_RIGID = 1e-4  # [m]; a figure whose points all move alike is scripted, and may stop dead

_ANCHORED = (
    "The skeleton's origin travels with the pelvis, as in MediaPipe's world landmarks. Its travel "
    "is taken from the stance feet, which assumes a level floor and a foot on it that keeps still."
)


class Frame(NamedTuple):
    """A skeleton that is fit to be tracked."""

    stamp_ns: int
    step: float  # [s] since the last frame; 0 at a fresh start
    period: float  # [s] between the last few frames; 0 when unknown
    signs: ErrorSigns
    points: Array  # (P, 3) [m] in the world frame; NaN where not seen
    picked: Array  # the same in the tracker's frame and unit


class Intake:
    """The frames of one person."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings = settings
        self._health = health
        self._stale = _StaleFrames(settings.scale, health)
        self._last_ns = 0
        self._timeline = Timeline("skeleton", health)
        self._count = 0  # frames since the fresh start
        self._votes = 0  # the lead of the frames in which the skeleton is root-relative
        self._last_picked: Array | None = None
        self._told = False

    def admit(self, stamp_ns: int, keypoints: Array, picked: Array, points: Array) -> list[Frame]:
        """The frames that a skeleton gives: usually one. `Health` is told why there is none."""
        if not self._stale.admits(stamp_ns, picked):
            return []
        skeletons = self._timeline.screen(stamp_ns, (keypoints, picked, points))
        return [self._frame(time_ns, order, *each) for time_ns, order, each in skeletons]

    def _frame(
        self, stamp_ns: int, order: Step, keypoints: Array, picked: Array, points: Array
    ) -> Frame:
        stamped, self._last_ns = (stamp_ns - self._last_ns) / NS_PER_S, stamp_ns
        if order is Step.RESTART:
            # Frames so far apart that each is a fresh start are still a stream, and a slow one.
            slow = self._count == 1 and 0 < stamped < _SLOWEST_STEP
            step, period = 0.0, stamped if slow else 0.0
            self._clock, self._count = FrameClock(points), 1
            self._watch = TrackerWatch(points, self._settings.accuracy)
        else:
            step, period = self._clock.advance(stamped, points), self._clock.typical_step
            self._count += 1
            self._watch.add(points, period)
        if abs(self._votes) < _VOTES or not self._count % 8:  # once sure, check only now and then
            self._vote(keypoints, picked)
        self._last_picked, signs = picked, self._watch.signs
        if self._votes > 0:
            signs = signs._replace(root_relative=True)
        return Frame(stamp_ns, step, period, signs, points, picked)

    def _vote(self, keypoints: Array, picked: Array) -> None:
        """On whether the origin is pinned to mid-hip, or to one of `keypoints` (K, 3) near it."""
        hips, shoulders = picked[0] + picked[1], picked[2] + picked[3]
        offset, trunk = math.hypot(*hips), math.dist(hips, shoulders)
        if math.isnan(trunk):
            return
        pinned = offset < _CENTRED * trunk
        if pinned and self._last_picked is not None:  # a fixed origin may be there by chance
            moves = (picked - self._last_picked)[: len(ESSENTIAL)]
            fastest = squared_norm(moves).max() ** 0.5
            pinned = not math.hypot(*moves[0] + moves[1]) / 2 > _PINNED * fastest
        pinned |= offset < _ROOT_REACH * trunk and bool((keypoints == 0.0).all(axis=1).any())
        self._votes = min(max(self._votes + (1 if pinned else -1), -_VOTES), _VOTES)
        if self._votes == _VOTES and not self._told:
            self._told = True
            self._health.inform(_ANCHORED)


class _StaleFrames:
    """Blank frames, and old ones sent again with a new stamp, which would read as a jolt."""

    def __init__(self, scale: float, health: Health) -> None:
        self._scale = scale
        self._health = health
        self._bytes = b""
        # The last two frames that differed, with their stamps.
        self._before = self._last = 0, np.full((len(ESSENTIAL), 3), np.nan)

    def admits(self, stamp_ns: int, picked: Array) -> bool:
        """Whether to use the points (P, 3), which are in the tracker's frame and unit."""
        if math.isnan(picked.item(0)) and np.isnan(picked).all():
            self._health.drop("keypoint missing", "No output while the tracker sees no keypoint.")
            return False
        if (content := picked.tobytes()) != self._bytes:
            self._bytes, self._before = content, self._last
            self._last = stamp_ns, picked[: len(ESSENTIAL)]
        elif 0 < stamp_ns - self._last[0] <= RESTART_NS and self._was_moving():
            self._health.drop(
                "repeated skeleton",
                "Skipped a copy of the last skeleton with a new stamp. "
                "Send each skeleton once, stamped with its time of capture.",
            )
            return False
        return True

    def _was_moving(self) -> bool:
        step = (self._last[0] - self._before[0]) / NS_PER_S
        moves = self._scale * (self._last[1] - self._before[1])
        moves = moves[np.isfinite(moves[:, 0])]
        if step <= 0.0 or not len(moves) or np.ptp(moves, axis=0).max() < _RIGID:
            return False
        speed = float(np.median(np.linalg.norm(moves, axis=1))) / step
        return speed > max(_MOVING, _HARDEST_STOP * step)
