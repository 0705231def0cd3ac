"""The first filter for people: one robust update takes each frame into the smoother.

A frame is read as it is, with left and right swapped, or with the whole body shifted, whichever is
nearest to the prediction. A point that its bone cannot reach is missing. What is still improbable
goes through the gate, whose rows are the points about the body, and the body, level and vertical.

The smoother's signals are the mass centre, and each point relative to it. The centre moves far more
gently than any limb and is less noisy, so it gets its own bandwidth.
"""

import math
from functools import cache

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.filters.gating import Gate, squared_norm
from centroidal_ros.filters.smoother import Bank, Smoother
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS
from centroidal_ros.human.intake import NOISE_FRAMES, Frame
from centroidal_ros.human.model.mechanics import average_body
from centroidal_ros.human.model.proportions import HEAD, KNEES, PARENTS, fill_absent, out_of_reach

# The smoother's models. The two rhythms are the bounce of walking and of running; each is a broad
# peak, from about half to twice its frequency.
_AGILITY = np.array((2.3, 3.6, 4.8, 5.2, 5.7, 6.4, 6.5, 7.3, 8.2))  # log₁₀ of [1/s⁵]
_DECAY = np.array((0.2, 0.2, 0.2, 0.4, 0.15, 0.15, 0.4, 0.2, 0.2))  # [s]
_RHYTHM = np.array((0.0, 0.0, 0.0, 11.0, 0.0, 0.0, 17.0, 0.0, 0.0))  # [rad/s]
# Parts: the centre; hips, shoulders and head; knees and arms; feet. By signal, the centre first.
_PARTS = (0, 1, 1, 1, 1, 2, 2, 3, 3, 2, 2, 2, 2, 3, 3, 3, 3, 1)
# The most agile model for each part's level and vertical motion. What is quicker than that is
# mostly skin and clothing, which a tracker sees and a force plate does not.
_MOST_AGILE = np.array([(7.3, 8.2), (5.7, 7.3), (6.4, 7.3), (7.3, 7.3)])
_RELUCTANCE = 140.0  # log-likelihood that it takes to go beyond, as in a pirouette or a somersault
_POINT_VOTE = 0.25  # a point's weight in choosing a model: those of one part are not independent
_CAUTION = 1.3  # times the noise's variance: too little smoothing costs more than too much

_POINT_RADIUS, _BODY_RADIUS = 0.05, 0.03  # [m]; a smaller innovation is never improbable
_LONGEST_STEP = 0.2  # [m]; a body that has jumped further may be another
_CORE = KNEES.stop  # the first points, hips, shoulders and knees, tell where the whole body is
_ANY_SPEED = 8.0  # [m/s], allowed until the velocity is known
_JOLT = 30.0  # [m/s²] that a hip, shoulder or knee reaches in running
_TRACTION = 10.0  # [m/s²] that friction allows the whole body
_START_SPEED = 0.5  # [m/s] that a body at rest gains within a gap
_LIVELY = 12.0  # [1/s]: a point may accelerate by this times the fastest point's speed
_JITTER = 0.025  # [s] by which a stamp may be off
_SWAP_FIT = 0.4  # a pair is swapped back if that cuts its squared innovations to this share
_LONGEST_SWAP = 1.0  # [s], after which the tracker is taken to have corrected itself
_LONGEST_REBUILD = 0.5  # [s] for which a lost hip, shoulder or knee is placed from its neighbours
_STRAIGHT = 0.05  # [m] of a knee's bulge, under which the leg's length hardly tells it
_OUTLIER = "outlier keypoint", "Ignored a keypoint's jump."
_BODY_AXES = np.array([(1.0, 1.0, 0.0), (0.0, 0.0, 1.0)])


class Lost(Exception):
    """The body cannot be followed from the frames before."""


class FalseStart(Lost):
    """Those were the first of their run, and may be the wrong ones."""


class Tracker:
    """Follows an unbroken run of frames. The first has every essential point."""

    def __init__(self, first: Frame, kind: type[Smoother], max_age: float, health: Health) -> None:
        points = first.points.copy()
        # The points that come from proportions. The array is replaced, never changed.
        self.absent: Mask = np.isnan(points[:, 0]) | out_of_reach(points)
        fill_absent(points, self.absent)
        bank, self._to_signals, self._to_points = _signals(len(points))
        self._smoother = kind(bank, (self._to_signals @ points).ravel(), NOISE_FRAMES)
        self.frames = 0  # taken since the first
        self._max_age, self._health = min(max_age, _LONGEST_REBUILD), health
        self._gate = Gate(np.repeat((_POINT_RADIUS, _BODY_RADIUS), (len(points), 2)))
        self._unseen = np.zeros(len(points))  # [s] for which each point has been missing
        # By rebuilt point: its neighbours' weights, and the whole body (P, 3) when it was lost.
        self._rebuilt: dict[int, tuple[dict[int, float], Array]] = {}
        self._swapped_for = 0.0  # [s]

    def advance(self, frame: Frame, wary: bool, again: bool) -> bool:
        """Take one frame, with stand-ins for what is missing or improbable. Raises `Lost`.

        A frame in which the whole body is far away is skipped, which gives False, unless that
        happens `again`. If `wary`, the run is given up when its first three frames disagree.
        """
        step, points = frame.step, frame.points.copy()
        expected, velocity = self._to_points @ self._smoother.predict(step).reshape(2, -1, 3)
        rows, limits = _innovations(points, expected), self._gate.limits()
        if any((squared_norm(rows) > limits).tolist()):
            limits = limits + self._manoeuvre(velocity, step)
            if (squared_norm(rows) > limits).any() and self._unswap(points, expected, step):
                rows = _innovations(points, expected)
            else:
                self._swapped_for = 0.0
            if (torn := out_of_reach(points, expected + rows[-2:].sum(axis=0))).any():
                self._health.drop(*_OUTLIER, int(torn.sum()))
                points[torn] = np.nan
                rows = _innovations(points, expected)
        missing = np.isnan(points[:, 0])
        rows[:-2][self.absent] = 0.0
        squares = squared_norm(rows)
        jump = math.sqrt(squares[-2] + squares[-1])
        if jump > _LONGEST_STEP and (squares[-2:] > limits[-2:]).any():
            if not again:
                return False
            kind = Lost if self.frames else FalseStart
            raise kind(f"the body jumped {jump:.2g} m in one frame")
        if wary and self.frames == 1 and _has_jolt(squares, step):
            raise FalseStart("a keypoint jumped in the first frames")

        self.frames += 1
        rejected, stepped, outliers = self._gate.judge(rows, squares, limits, step)
        if outliers := outliers + again:
            self._health.drop(*_OUTLIER, outliers)
        if faulty := any(self._unseen.tolist()) or missing.tolist() != self.absent.tolist():
            stepped += self._note_missing(missing, expected, step)
        if faulty or stepped or rejected:
            self._mend(points, expected, rows, rejected, stepped)
        else:
            fill_absent(points, self.absent)
        self._smoother.update((self._to_signals @ points).ravel(), frame.signs.noise)
        return True

    def take(self, noises: Array) -> tuple[Array, Array]:
        """`Smoother.take`, as the points' motions (N, P, 9) and the signals' variances."""
        mean, variance = self._smoother.take(noises)
        points = self._to_points @ mean.reshape(len(mean), 3, -1, 3)
        return points.swapaxes(1, 2).reshape(len(mean), -1, 9), variance

    def _manoeuvre(self, velocity: Array, step: float) -> Array:
        """(P + 2,): the square of how far [m] true motion can leave the prediction."""
        if self.frames < 2:
            return np.full(len(velocity) + 2, (_ANY_SPEED * step + _POINT_RADIUS) ** 2)
        speeds = squared_norm(velocity)
        fastest, ahead = speeds.max(), (step + self._unseen) ** 2
        # Over a gap, a body that was still is not expected to have got far.
        start = _START_SPEED**2 + fastest
        jolt = min((_JOLT * step) ** 2, start) * step**2
        # A point may stop dead, and a lively body may start any limb.
        points = (0.5 * speeds + _LIVELY**2 * fastest * ahead) * ahead + jolt / 2
        level = min((0.5 * _TRACTION * step) ** 2, start) * step**2 + _JITTER**2 * speeds[0]
        return np.append(points, (level, (velocity[0, 2] * step) ** 2 + jolt))

    def _unswap(self, points: Array, expected: Array, step: float) -> bool:
        """Swap back, in place, the left and right points that are each where the other belongs."""
        pairs, wanted = (each[:HEAD].reshape(-1, 2, 3) for each in (points, expected))
        given, swapped = np.nansum(squared_norm(np.array((pairs, pairs[:, ::-1])) - wanted), axis=2)
        wrong = (swapped < _SWAP_FIT * given) & ~self.absent[:HEAD].reshape(-1, 2).any(axis=1)
        if not wrong.any():
            return False
        self._swapped_for += step
        if self._swapped_for > _LONGEST_SWAP:
            raise Lost("left and right have stayed swapped")
        self._health.drop("left and right swapped", "Swapped the tracker's left and right back.")
        pairs[wrong] = pairs[wrong, ::-1]
        return True

    def _note_missing(self, missing: Mask, expected: Array, step: float) -> list[int]:
        """Count how long points have been `missing`. Gives those that change their source."""
        absent = missing & (self.absent | (self._unseen >= self._max_age))
        before, self._rebuilt = self._rebuilt, {}
        # For a single frame, predicting is better than rebuilding.
        for point in (missing & (self._unseen > 0.0)).nonzero()[0].tolist():
            if weights := _neighbours(point, missing):
                same = point in before and before[point][0] == weights
                self._rebuilt[point] = before[point] if same else (weights, expected)
                absent[point] &= self._unseen[point] + step / 2 > _LONGEST_REBUILD
        if absent[: len(ESSENTIAL)].any():
            raise Lost(f"{POINTS[absent.argmax()]} has been missing for too long")
        back = ~missing & (self._unseen > self._max_age + step / 2)
        changed, self.absent = ((absent != self.absent) | back).nonzero()[0].tolist(), absent
        self._unseen = (self._unseen + step) * (missing & ~absent)
        return changed

    def _mend(
        self, points: Array, expected: Array, rows: Array, rejected: list[int], stepped: list[int]
    ) -> None:
        """Fill `points` in place, and move the smoother by the steps, which are not motion.

        A rejected or missing point takes its prediction, moved by half of its parent's innovation.
        """
        kept, moved, body = np.ones(len(rows), bool), np.zeros(len(rows), bool), rows[-2:]
        kept[rejected], kept[stepped], moved[stepped] = False, True, True
        points -= ~kept[-2:] @ body
        expected = expected + kept[-2:] @ body
        sound = kept[:-2] & (self._unseen == 0.0)
        for point in (~sound).nonzero()[0].tolist():
            parent = PARENTS[point] if point < len(PARENTS) else 0
            carried = 0.5 * rows[parent] if sound[parent] and not moved[parent] else 0.0
            points[point] = expected[point] + carried
        for point, (weights, before) in self._rebuilt.items():
            points[point] = before[point] + [*weights.values()] @ (points - before)[[*weights]]
            if point >= KNEES.start:
                points[point] += _knee_travel(before, expected, point, *weights)
        fill_absent(points, self.absent)
        if stepped:
            # What comes from proportions jumps with the points that it hangs on.
            jumped = moved[:-2] | (self.absent & moved[:-2].any())
            steps = (points - expected) * jumped[:, None] + moved[-2:] @ body
            self._smoother.shift((self._to_signals @ steps).ravel())


@cache
def _signals(point_count: int) -> tuple[Bank, Array, Array]:
    """The bank for 3 (P + 1) signals, and the matrices that give them from P points and back."""
    # An average body's shares, so that changing the mass parameters never disturbs the filter.
    shares = average_body(1.0, point_count).shares
    relative = np.eye(point_count) - shares
    to_signals, to_points = np.vstack((shares, relative)), np.c_[np.ones(point_count), relative]

    parts = np.array(_PARTS + (2,) * (point_count + 1 - len(_PARTS)))
    votes = np.eye(_MOST_AGILE.size)[(2 * parts[:, None] + (0, 0, 1)).ravel()]  # level, vertical
    votes[3:] *= _POINT_VOTE
    bias = np.where(_AGILITY[:, None] <= _MOST_AGILE.ravel(), 0.0, -_RELUCTANCE)
    bias[bias[:, 0] < 0.0, 0] = -np.inf  # friction limits how quickly the centre can swerve
    bias[_RHYTHM > 0.0, 0] = bias[_RHYTHM > 0.0, 2:] = -np.inf  # only the centre's height bounces
    noise_share = _CAUTION * np.repeat((to_signals**2).sum(axis=1), 3)
    models = np.column_stack((10.0**_AGILITY, _DECAY, _RHYTHM))
    return Bank(models, votes, noise_share, bias), to_signals, to_points


def _innovations(points: Array, expected: Array) -> Array:
    """The gate's rows (P + 2, 3). The body's is the median over its core."""
    errors = points - expected
    core = np.sort(errors[:_CORE], axis=0)  # NaN goes last
    seen = _CORE - sum(map(math.isnan, core[:, 0].tolist()))
    body = 0.5 * (core[(seen - 1) // 2] + core[seen // 2]) if seen >= 3 else np.zeros(3)
    return np.concatenate((errors - body, body * _BODY_AXES))


def _has_jolt(squares: Array, step: float) -> bool:
    """Whether the body or a heavy point is off by more than motion and the others explain."""
    squares = np.nan_to_num(squares)
    jolt, noisy = (_JOLT * step**2) ** 2, 7.0 * np.median(squares[: len(ESSENTIAL)])
    point_jumps = squares[:_CORE].max() > _POINT_RADIUS**2 + jolt + noisy
    return bool(point_jumps or squares[-2:].max() > max(_BODY_RADIUS**2, jolt) + noisy / 2)


def _neighbours(point: int, missing: Mask) -> dict[int, float]:
    """Weights of seen points, from whose sum a lost one keeps its offset; empty if there are none.

    The trunk is a trapezium, with hips half as far apart as shoulders.
    """
    hip, shoulder, knee, ankle = range(point % 2, len(ESSENTIAL), 2)  # `^ 1` is the other side's
    choices = {
        hip: [{hip ^ 1: 1.0, shoulder: 0.25, shoulder ^ 1: -0.25}, {shoulder: 0.7, knee: 0.3}],
        shoulder: [{shoulder ^ 1: 1.0, hip: 1.0, hip ^ 1: -1.0}, {HEAD: 0.7, hip: 0.3}],
        knee: [{hip: 0.5, ankle: 0.5}],
    }
    return next((each for each in choices.get(point, []) if not missing[[*each]].any()), {})


def _knee_travel(before: Array, now: Array, knee: int, hip: int, ankle: int) -> Array:
    """(3,) [m]: a knee bulges forward as its hip and ankle come closer, and turns with the leg.

    Both poses are filtered, since near a straight leg the bulge magnifies the noise.
    """
    poses = np.array((before, now))
    legs = poses[:, ankle] - poses[:, hip]
    forwards = np.cross(legs, poses[:, 0] - poses[:, 1])
    then, forward = forwards / (np.linalg.norm(forwards, axis=1, keepdims=True) + 1e-9)
    bulge = (before[knee] - before[hip]) @ then
    closer, softened = (legs[0] @ legs[0] - legs[1] @ legs[1]) / 4, bulge**2 + _STRAIGHT**2
    growth = math.sqrt(max(softened + closer, _STRAIGHT**2)) - math.sqrt(softened)
    return (bulge + growth) * forward - bulge * then
