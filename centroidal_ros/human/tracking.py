"""The first filter for people: one robust update takes each frame into the smoother.

A frame is read as it is, with left and right swapped, or with the whole body shifted, whichever is
nearest to the prediction. A point that its bone cannot reach is missing. What is still improbable
goes through the gate, whose rows are the points about the body, and the body, level and vertical.
"""

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.filters.gating import Gate, squared_norm
from centroidal_ros.filters.smoother import Filtered, Smoother
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS
from centroidal_ros.human.intake import Frame
from centroidal_ros.human.model.proportions import PARENTS, fill_absent, out_of_reach
from centroidal_ros.human.noise import NOISE_FRAMES
from centroidal_ros.human.rebuilding import LONGEST_REBUILD, Rebuilder
from centroidal_ros.human.signals import signals_for

_POINT_RADIUS, _BODY_RADIUS = 0.05, 0.03  # [m]; a smaller innovation is never improbable
_LONGEST_STEP = 0.2  # [m]; a body that has jumped further may be another
_CORE = 6  # the first points, hips, shoulders and knees, tell where the whole body is
_ANY_SPEED = 8.0  # [m/s], allowed until the velocity is known
_JOLT = 30.0  # [m/s²] that a hip, shoulder or knee reaches in running
_TRACTION = 10.0  # [m/s²] that friction allows the whole body
_START_SPEED = 0.5  # [m/s] that a body at rest gains within a gap
_LIVELY = 12.0  # [1/s]: any point's acceleration, over the speed of the fastest
_JITTER = 0.025  # [s] by which a stamp may be off
_PAIRED = POINTS.index("head")  # the points before it are left, right, left, ...
_SWAP_FIT = 0.4  # of a pair's squared innovations at most, once it is swapped back
_LONGEST_SWAP = 1.0  # [s], after which the tracker is taken to have corrected itself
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
        self.absent: Mask = np.isnan(points[:, 0]) | out_of_reach(points)
        fill_absent(points, self.absent)
        self._signals = signals_for(len(points))
        self.smoother = kind(self._signals.bank, self._signals.from_points(points))
        self.frames = 0  # taken since the first
        self._max_age = min(max_age, LONGEST_REBUILD)
        self._health = health
        self._gate = Gate(np.repeat((_POINT_RADIUS, _BODY_RADIUS), (len(points), 2)))
        self._unseen = np.zeros(len(points))  # [s] for which each point has been missing
        self._rebuilder = Rebuilder()
        self._swapped_for = 0.0  # [s]
        self._early: list[Filtered] | None = []  # the instants before the noise is well known
        self._early_noise = first.signs.noise

    def advance(self, frame: Frame, wary: bool, again: bool) -> bool:
        """Take one frame, with stand-ins for what is missing or improbable. Raises `Lost`.

        A frame in which the whole body is far away is skipped, which gives False, unless that
        happens `again`. If `wary`, the run is given up when its first three frames disagree.
        """
        step, points = frame.step, frame.points.copy()
        predicted = self._signals.to_motion(self.smoother.predict(step))
        expected, rows = predicted[:, :3], _innovations(points, predicted)
        limits = self._gate.limits()
        if surprised := (squared_norm(rows) > limits).any():
            limits = limits + self._manoeuvre(predicted, step)
            if (squared_norm(rows) > limits).any() and self._unswap(points, expected, step):
                rows = _innovations(points, predicted)
            else:
                self._swapped_for = 0.0
        if surprised and (torn := out_of_reach(points, expected + rows[-2:].sum(axis=0))).any():
            self._health.drop(*_OUTLIER, int(torn.sum()))
            points[torn] = np.nan
            rows = _innovations(points, predicted)
        missing = np.isnan(points[:, 0])
        rows[:-2][self.absent] = 0.0
        squares = squared_norm(rows)
        if (squares[-2:] > limits[-2:]).any() and (jump := squares[-2:].sum()) > _LONGEST_STEP**2:
            if again:
                raise Lost(f"the body jumped {jump**0.5:.2g} m in one frame", not self.frames)
            return False
        if wary and self.frames == 1 and _has_jolt(squares, step):
            raise Lost("a keypoint jumped in the first frames", false_start=True)

        self.frames += 1
        rejected, stepped, outliers = self._gate.judge(rows, limits, step)
        if outliers := outliers + again:
            self._health.drop(*_OUTLIER, outliers)
        if faulty := self._unseen.any() or (missing != self.absent).any():
            stepped += self._note_missing(missing, expected, step)
        if faulty or stepped or rejected:
            self._mend(points, expected, rows, rejected, stepped)
        else:
            fill_absent(points, self.absent)
        self._update(points, frame.signs.noise)
        return True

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

    def _manoeuvre(self, predicted: Array, step: float) -> Array:
        """(P + 2,): the square of how far [m] true motion can leave the prediction."""
        if self.frames < 2:
            return np.full(len(predicted) + 2, (_ANY_SPEED * step + _POINT_RADIUS) ** 2)
        speeds = squared_norm(predicted[:, 3:])
        fastest, ahead = speeds.max(), (step + self._unseen) ** 2
        # Over a gap, a body that was still is not expected to have got far.
        start = _START_SPEED**2 + fastest
        jolt = min((_JOLT * step) ** 2, start) * step**2
        # A point may stop dead, and a lively body may start any limb.
        points = (0.5 * speeds + _LIVELY**2 * fastest * ahead) * ahead + jolt / 2
        level = min((0.5 * _TRACTION * step) ** 2, start) * step**2 + _JITTER**2 * speeds[0]
        return np.append(points, (level, (predicted[0, 5] * step) ** 2 + jolt))

    def _unswap(self, points: Array, expected: Array, step: float) -> bool:
        """Swap back, in place, the left and right points that are each where the other belongs."""
        pairs, wanted = (each[:_PAIRED].reshape(-1, 2, 3) for each in (points, expected))
        given, swapped = (
            np.nansum(squared_norm(each - wanted), axis=1) for each in (pairs, pairs[:, ::-1])
        )
        wrong = (swapped < _SWAP_FIT * given) & ~self.absent[:_PAIRED].reshape(-1, 2).any(axis=1)
        if not wrong.any():
            return False
        self._swapped_for += step
        if self._swapped_for > _LONGEST_SWAP:
            raise Lost("left and right have stayed swapped")
        self._health.drop("left and right swapped", "Swapped the tracker's left and right back.")
        pairs[wrong] = pairs[wrong, ::-1]
        return True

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
    """The gate's rows (P + 2, 3). The body's is the median over its core."""
    errors = points - predicted[:, :3]
    core = np.sort(errors[:_CORE], axis=0)  # NaN goes last
    seen = sum(x == x for x in core[:, 0].tolist())
    body = 0.5 * (core[(seen - 1) // 2] + core[seen // 2]) if seen >= 3 else np.zeros(3)
    return np.concatenate((errors - body, body * _BODY_AXES))


def _has_jolt(squares: Array, step: float) -> bool:
    """Whether the body or a heavy point is off by more than motion and the others explain."""
    squares = np.nan_to_num(squares)
    jolt, noisy = (_JOLT * step**2) ** 2, 7.0 * np.median(squares[: len(ESSENTIAL)])
    point_jumps = squares[:_CORE].max() > _POINT_RADIUS**2 + jolt + noisy
    return bool(point_jumps or squares[-2:].max() > max(_BODY_RADIUS**2, jolt) + noisy / 2)
