"""The first stage for people: which skeletons count, when they were taken, and their noise."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.frame_clock import FrameClock
from centroidal_ros.filters.timeline import RESTART_NS, Step, StrayStamps, Timeline
from centroidal_ros.human.inputs.layouts import ESSENTIAL
from centroidal_ros.human.noise import MIN_NOISE, NOISE_FRAMES, keypoint_noise
from centroidal_ros.human.root_relative import ANCHORED, StanceAnchor, is_root_relative
from centroidal_ros.settings import Settings

_SLOWEST_STEP = 2.5  # [s]; frames further apart than this are not a stream
_NOISE_FALL = 0.9  # share of the last estimate that is kept at least: trackers err in bursts
_VOTES = 15  # frames that it takes at most to change our mind about a skeleton's origin
_MOVING = 0.2  # [m/s]
_HARDEST_STOP = 6.0  # [m/s²] of a body that comes to rest in every joint at once
_RIGID = 1e-4  # [m]; a figure whose points all move alike is scripted, and may stop dead

_Skeleton = tuple[int, Array, Array, Array]  # the arguments of `Intake.admit`


class Frame(NamedTuple):
    """A skeleton that is fit to be tracked. In a series, each field has a leading axis."""

    stamp_ns: int
    step: float  # [s] since the last frame; 0 at a fresh start
    period: float  # [s] between the last few frames; 0 when unknown
    noise: float  # [m], standard deviation of a coordinate
    points: Array  # (P, 3) [m] in the world frame; NaN where not seen
    picked: Array  # the same in the tracker's frame and unit
    root_relative: bool  # so `points` have been anchored to the stance feet


class Intake:
    """The frames of one person."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings = settings
        self._health = health
        self._stale = _StaleFrames(settings.scale, health)
        self._strays: StrayStamps[_Skeleton] = StrayStamps("skeleton", health)
        self._timeline = Timeline("skeleton", health)
        self._anchor: StanceAnchor | None = None
        self._count = 0  # frames since the fresh start
        self._agreed = 0  # the lead of the frames that agree with `_anchor`
        self._noise = MIN_NOISE
        self._told = False

    def admit(self, stamp_ns: int, keypoints: Array, picked: Array, points: Array) -> list[Frame]:
        """The frames that a skeleton gives: usually one. `Health` is told why there is none."""
        if not self._stale.admits(stamp_ns, picked):
            return []
        skeletons = self._strays.screen(stamp_ns, (stamp_ns, keypoints, picked, points))
        return [frame for each in skeletons if (frame := self._frame(*each))]

    def _frame(self, stamp_ns: int, keypoints: Array, picked: Array, points: Array) -> Frame | None:
        stamped = (stamp_ns - (self._timeline.latest_ns or 0)) / NS_PER_S
        order = self._timeline.advance(stamp_ns)
        if order is Step.SKIP:
            return None
        if self._changes_origin(keypoints, picked) or order is Step.RESTART:
            # Frames so far apart that each is a fresh start are still a stream, and a slow one.
            slow = order is Step.RESTART and self._count == 1 and 0 < stamped < _SLOWEST_STEP
            step, period = 0.0, stamped if slow else 0.0
            self._clock, self._recent = FrameClock(points), deque([points], NOISE_FRAMES)
            self._count, self._noise = 1, MIN_NOISE
            self._anchor = self._anchor and StanceAnchor(self._settings)
        else:
            step, period = self._clock.advance(stamped, points), self._clock.typical_step
            self._count += 1
            self._follow_noise(points, period)
        if self._anchor:
            points = self._anchor.place(points, step, self._noise)
            if self._count == _VOTES and not self._told:
                self._told = True
                self._health.inform(ANCHORED)
        noise = self._settings.accuracy or self._noise
        return Frame(stamp_ns, step, period, noise, points, picked, bool(self._anchor))

    def _follow_noise(self, points: Array, period: float) -> None:
        """Estimate it at each of the first frames, and later twice in each window."""
        self._recent.append(points)
        if self._count <= 8 or self._count == 16 or self._count % (NOISE_FRAMES // 2) == 0:
            least = _NOISE_FALL * self._noise if self._count >= NOISE_FRAMES else 0.0
            self._noise = max(keypoint_noise(np.array(self._recent), period), least)

    def _changes_origin(self, keypoints: Array, picked: Array) -> bool:
        """Whether the frames have voted that the skeleton is now root-relative, or no longer is."""
        if self._agreed == _VOTES and self._count % 8:  # once sure, check only now and then
            return False
        if (relative := is_root_relative(keypoints, picked)) is None:
            return False
        self._agreed = min(self._agreed + (1 if relative == bool(self._anchor) else -1), _VOTES)
        if self._agreed >= 0:
            return False
        self._anchor, self._agreed = StanceAnchor(self._settings) if relative else None, 1
        return True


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
