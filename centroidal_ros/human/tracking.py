"""The filter stage for people: each frame goes through an innovation gate into the smoother.

The gate's rows are each point's innovation less the whole body's, and then the body's own, level
and vertical. So a jump of the camera's pose is one fault, and an impact is none.
"""

from functools import partial

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant
from centroidal_ros.core.health import Health
from centroidal_ros.filters.gating import GATE, Comparison, Gate, squared_norm
from centroidal_ros.filters.smoother import Filtered, Smoother
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS
from centroidal_ros.human.intake import Frame
from centroidal_ros.human.model.proportions import PARENTS, fill_absent
from centroidal_ros.human.noise import NOISE_FRAMES
from centroidal_ros.human.rebuilding import LONGEST_REBUILD, Rebuilder
from centroidal_ros.human.signals import signals_for

_POINT_RADIUS, _BODY_RADIUS = 0.05, 0.03  # [m]; a smaller innovation is never improbable
_REACH = 2.5  # [m]; no point is further than this from the rest of its body
_LONGEST_STEP = 0.2  # [m]; a body that has jumped further may be another
_CORE = 6  # the first points, hips, shoulders and knees, tell where the whole body is
_TORN = 0.3  # [m]; one of those that jumps further is treated as missing
_BLIND_FRAMES = 2  # after the first; until then the velocity is unknown
_ANY_SPEED = 8.0  # [m/s], allowed meanwhile
_JOLT = 30.0  # [m/s²] that a hip, shoulder or knee reaches in running
_TRACTION = 10.0  # [m/s²] that friction allows the whole body
_START_SPEED = 0.5  # [m/s] that a body at rest gains within a gap
_LIVELY = 12.0  # [1/s]: any point's acceleration, over the speed of the fastest
_JITTER = 0.025  # [s] by which a stamp may be off
_PAIRED = POINTS.index("head")  # the points before it are left, right, left, ...
_SWAP_FIT = 0.4  # of a pair's squared innovations at most, once it is swapped back
_LONGEST_SWAP = 1.0  # [s], after which the tracker is taken to have corrected itself
_BATCHES = (12, 64)  # frames, the fewest and the most
_OUTLIER = "outlier keypoint", "Ignored a keypoint's jump."
_BODY_AXES = np.array([(1.0, 1.0, 0.0), (0.0, 0.0, 1.0)])


class Lost(Exception):
    """The body cannot be followed from the frames before."""

    def __init__(self, reason: str, false_start: bool = False) -> None:
        super().__init__(reason)
        self.false_start = false_start  # those frames may be the wrong ones


class Tracker:
    """Follows an unbroken run of frames. The first has every essential point."""

    def __init__(self, first: Frame, kind: type[Smoother], max_age: float, health: Health) -> None:
        points = first.points.copy()
        # The points that come from proportions. The array is replaced, never changed.
        self.absent: Mask = ~(squared_norm(points - points[0]) < _REACH**2)
        fill_absent(points, self.absent)
        self._signals = signals_for(len(points), first.root_relative)
        self.smoother = kind(self._signals.bank, self._signals.from_points(points))
        self._max_age = min(max_age, LONGEST_REBUILD)
        self._health = health
        self._gate = Gate(np.repeat((_POINT_RADIUS, _BODY_RADIUS), (len(points), 2)))
        self._unseen = np.zeros(len(points))  # [s] for which each point has been missing
        self._bridging = False  # some of those are not zero
        self._rebuilder = Rebuilder()
        self._swapped_for = self._skipped = 0.0  # [s]
        self._frames = self._clean_frames = 0
        self._fault_is_next = False  # the last batch stopped at it
        self._early: list[Filtered] | None = []  # the instants before the noise is well known
        self._early_noise = first.noise

    @property
    def is_young(self) -> bool:
        """Whether the frames are still too few to tell which of them is wrong, if one is."""
        return self._frames <= _BLIND_FRAMES

    def advance(self, frame: Frame, wary: bool) -> bool:
        """Take one frame, with stand-ins for what is missing or improbable. Raises `Lost`.

        A frame in which the whole body is far away is skipped, which gives False. If `wary`, the
        run is given up when its first frames disagree.
        """
        step, skipped, self._skipped = frame.step + self._skipped, self._skipped, 0.0
        self._frames += 0 if skipped else 1
        self._clean_frames += 1
        self._fault_is_next = False
        predicted = self._signals.to_motion(self.smoother.predict(step))
        points = frame.points.copy()
        compared, missing = self._compare(points, predicted, step)
        if compared.outside and self._unswap(points, predicted, step):
            compared, missing = self._compare(points, predicted, step)
        if (compared.outside or self._bridging) and self._drop_torn(points, compared):
            compared, missing = self._compare(points, predicted, step)
        body_outside = compared.outside and compared.outside[-1] >= len(points)
        if body_outside and (distance := compared.squares[-2:].sum() ** 0.5) > _LONGEST_STEP:
            if skipped:
                raise Lost(f"the body jumped {distance:.2g} m in one frame", self._frames == 1)
            self._skipped, self._clean_frames = step, 0
            return False
        if wary and self._frames == _BLIND_FRAMES and _has_jolt(compared.squares, step):
            raise Lost("a keypoint jumped in the first frames", false_start=True)
        verdict = self._gate.judge(compared)
        if outliers := verdict.outliers + bool(skipped):
            self._health.drop(*_OUTLIER, outliers)
        stepped = verdict.stepped
        if faulty := self._bridging or (missing != self.absent).any():
            stepped = stepped + self._note_missing(missing, predicted[:, :3], step)
        if faulty or stepped or verdict.rejected:
            self._clean_frames = 0
            self._mend(points, predicted[:, :3], compared.innovations, verdict.rejected, stepped)
        else:
            fill_absent(points, self.absent)
        self._update(points, frame.noise)
        return True

    def advance_batch(self, frames: list[Frame], start: int) -> int:
        """Take the frames from `start` on in which `advance` would mend nothing: how many."""
        # Work past a fault is wasted, so batches grow with the clean stretch before them.
        batch = frames[start : start + min(4 * self._clean_frames, _BATCHES[1])]
        ready = self._early is None and self._gate.is_clear and not self._fault_is_next
        if len(batch) < _BATCHES[0] or not ready:
            return 0
        _, steps, _, noise, seen, *_ = zip(*batch, strict=True)
        points = np.array(seen)
        usual = (np.isnan(points[..., 0]) == self.absent).all(axis=1) & (np.array(steps) > 0.0)
        count = int(np.append(usual, False).argmin())
        if not count:
            return 0
        points, steps = points[:count], steps[:count]
        fill_absent(points, self.absent)
        expected, instants = self.smoother.try_batch(
            steps, self._signals.from_points(points), np.array(noise[:count])
        )
        predicted = self._signals.to_motion(expected)
        innovations = _innovations(points, predicted)
        innovations[:, :-2][:, self.absent] = 0.0
        manoeuvre = self._manoeuvre(predicted, np.array(steps)[:, None])
        count = self._gate.accept_batch(innovations, manoeuvre)
        self.smoother.accept(instants[:count])
        self._clean_frames += count
        self._fault_is_next = count < len(batch)
        return count

    def _update(self, points: Array, noise: float) -> None:
        """The first frames show too little of a noise that persists, and would pass it for motion.

        So they are weighed again with each new estimate, until that has its full window.
        """
        instant = self.smoother.update(self._signals.from_points(points), noise)
        if self._early is None:
            return
        self._early.append(instant)
        if noise != self._early_noise:
            self._early_noise = noise
            self.smoother.reweigh(self._early, noise)
        if len(self._early) == NOISE_FRAMES:
            self._early = None

    def _manoeuvre(self, predicted: Array, step: PerInstant) -> Array:
        """(..., P + 2): the square of how far [m] true motion can leave the prediction."""
        if self.is_young:
            return np.full(len(predicted) + 2, (_ANY_SPEED * step + _POINT_RADIUS) ** 2)
        speeds = squared_norm(predicted[..., 3:])
        fastest, ahead = speeds.max(axis=-1, keepdims=True), (step + self._unseen) ** 2
        # A point may stop dead, and a lively body may start any limb.
        points = (0.5 * speeds + _LIVELY**2 * fastest * ahead) * ahead
        # Over a gap, a body that was still is not expected to have got far.
        start = _START_SPEED**2 + fastest
        level = np.minimum((0.5 * _TRACTION * step) ** 2, start) * step**2
        level += _JITTER**2 * speeds[..., :1]
        vertical = predicted[..., 0, 5:] ** 2 + np.minimum((_JOLT * step) ** 2, start)
        return np.concatenate((points, level, vertical * step**2), axis=-1)

    def _compare(self, points: Array, predicted: Array, step: float) -> tuple[Comparison, Mask]:
        """What the gate finds, and the points (P,) that are missing or out of reach."""
        rows = _innovations(points, predicted)
        missing = ~(squared_norm(rows[:-2]) < _REACH**2)
        rows[:-2][missing] = np.nan
        rows[:-2][self.absent] = 0.0
        return self._gate.compare(rows, partial(self._manoeuvre, predicted, step)), missing

    def _unswap(self, points: Array, predicted: Array, step: float) -> bool:
        """Swap back, in place, the left and right points that are each where the other belongs."""
        pairs = points[:_PAIRED].reshape(-1, 2, 3)
        expected = predicted[:_PAIRED, :3].reshape(-1, 2, 3)
        given, swapped = (
            np.nansum(squared_norm(each - expected), axis=1) for each in (pairs, pairs[:, ::-1])
        )
        wrong = (swapped < _SWAP_FIT * given) & ~self.absent[:_PAIRED].reshape(-1, 2).any(axis=1)
        if not wrong.any():
            return False
        self._swapped_for = self._swapped_for + step if self._clean_frames == 1 else step
        if self._swapped_for > _LONGEST_SWAP:
            raise Lost("left and right have stayed swapped")
        self._health.drop("left and right swapped", "Swapped the tracker's left and right back.")
        pairs[wrong], self._clean_frames = pairs[wrong, ::-1], 0
        return True

    def _drop_torn(self, points: Array, compared: Comparison) -> bool:
        """Make NaN, in place, the points of the core that are too far off to belong to it."""
        torn = [
            point
            for point, square in enumerate(compared.squares[:_CORE].tolist())
            if square > _TORN**2 and (point in compared.outside or self._unseen[point])
        ]
        if torn:
            points[torn] = np.nan
            self._health.drop(*_OUTLIER, len(torn))
        return bool(torn)

    def _note_missing(self, missing: Mask, predicted: Array, step: float) -> list[int]:
        """Count how long points have been `missing`. Gives those that change their source."""
        overdue = self._unseen >= self._max_age
        absent = missing & (self.absent | overdue)
        rebuilt = self._rebuilder.choose(missing, self._unseen > 0.0, predicted)
        absent[rebuilt] &= self._unseen[rebuilt] + step / 2 > LONGEST_REBUILD
        if absent[: len(ESSENTIAL)].any():
            raise Lost(f"{POINTS[absent.argmax()]} has been missing for too long")
        back = ~missing & (self._unseen > self._max_age + step / 2)
        changed, self.absent = ((absent != self.absent) | back).nonzero()[0].tolist(), absent
        self._unseen = (self._unseen + step) * (missing & ~absent)
        self._bridging = bool(self._unseen.any())
        return changed

    def _mend(
        self, points: Array, predicted: Array, rows: Array, rejected: list[int], stepped: list[int]
    ) -> None:
        """Fill `points` in place, and move the smoother by the steps, which are not motion.

        A rejected or missing point takes its prediction, moved by half of its parent's innovation.
        """
        kept, moved = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        kept[rejected], kept[stepped], moved[stepped] = False, True, True
        body = rows[-2:]
        points -= ~kept[-2:] @ body
        predicted = predicted + kept[-2:] @ body
        sound = kept[:-2] & (self._unseen == 0.0)
        for point in (~sound).nonzero()[0].tolist():
            parent = PARENTS[point] if point < len(PARENTS) else 0
            carried = 0.5 * rows[parent] if sound[parent] and not moved[parent] else 0.0
            points[point] = predicted[point] + carried
        self._rebuilder.place(points, predicted)
        fill_absent(points, self.absent)
        if stepped:
            # What comes from proportions jumps with the points that it hangs on.
            jumped = moved[:-2] | (self.absent & moved[:-2].any())
            steps = (points - predicted) * jumped[:, None] + moved[-2:] @ body
            self.smoother.shift(self._signals.from_points(steps))


def _innovations(points: Array, predicted: Array) -> Array:
    """The gate's rows (..., P + 2, 3). The body's is the median over its core."""
    errors = points - predicted[..., :3]
    core = np.sort(errors[..., :_CORE, :], axis=-2)  # NaN goes last
    seen = _CORE if core.ndim > 2 else sum(x == x for x in core[:, 0].tolist())
    if seen < 3:
        return np.vstack((errors, 0.0 * _BODY_AXES))
    body = 0.5 * (core[..., (seen - 1) // 2, None, :] + core[..., seen // 2, None, :])
    return np.concatenate((errors - body, body * _BODY_AXES), axis=-2)


def _has_jolt(squares: Array, step: float) -> bool:
    """Whether the body or a heavy point is off by more than motion and the others explain."""
    squares = np.nan_to_num(squares)
    jolt, noisy = (_JOLT * step**2) ** 2, GATE * np.median(squares[: len(ESSENTIAL)])
    point_jumps = squares[:_CORE].max() > _POINT_RADIUS**2 + jolt + noisy
    return bool(point_jumps or squares[-2:].max() > max(_BODY_RADIUS**2, jolt) + noisy / 2)
