"""The filter stage for people: each frame goes through an innovation gate into the smoother.

The gate's rows are each point's innovation less the whole body's, and then the body's own, level
and vertical. So a jump of the camera's pose is one fault, and an impact is none.
"""

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant
from centroidal_ros.core.health import Health
from centroidal_ros.filters.gating import GATE, Gate, squared_norm
from centroidal_ros.filters.smoother import Smoother
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS
from centroidal_ros.human.intake import Frame
from centroidal_ros.human.model.proportions import PARENTS, fill_absent
from centroidal_ros.human.signals import signals_for

_POINT_RADIUS, _BODY_RADIUS = 0.05, 0.03  # [m]; a smaller innovation is never improbable
_REACH = 2.5  # [m]; no point is further than this from the rest of its body
_LONGEST_STEP = 0.2  # [m]; a body that has jumped further may be another
_CORE = 6  # the first points, hips, shoulders and knees, tell where the whole body is
_BLIND_FRAMES = 2  # after the first; until then the velocity is unknown
_ANY_SPEED = 5.0  # [m/s], allowed meanwhile
_JOLT = 30.0  # [m/s²] that a hip, shoulder or knee reaches in running
_TRACTION = 10.0  # [m/s²] that friction allows the whole body
_LIVELY = 12.0  # [1/s]: any point's acceleration, over the speed of the fastest
_JITTER = 0.025  # [s] by which a stamp may be off
_BATCHES = (8, 256)  # frames, the fewest and the most
_BODY_AXES = np.array([(1.0, 1.0, 0.0), (0.0, 0.0, 1.0)])


class Lost(Exception):
    """The body cannot be followed from the frames before."""


class Tracker:
    """Follows an unbroken run of frames. The first has every essential point."""

    def __init__(self, first: Frame, kind: type[Smoother], max_age: float, health: Health) -> None:
        points = first.points.copy()
        # The points that come from proportions. The array is replaced, never changed.
        self.absent: Mask = ~(squared_norm(points - points[0]) < _REACH**2)
        fill_absent(points, self.absent)
        self._signals = signals_for(len(points))
        self.smoother = kind(self._signals.bank, self._signals.from_points(points))
        self.false_start = False  # one of the first frames had an outlier; which is not known
        self._max_age = max_age
        self._health = health
        self._gate = Gate(np.repeat((_POINT_RADIUS, _BODY_RADIUS), (len(points), 2)))
        self._unseen = np.zeros(len(points))  # [s] for which each point has been missing
        self._frames = self._clean_frames = 0

    def advance(self, frame: Frame) -> None:
        """Take one frame, with stand-ins for what is missing or improbable. Raises `Lost`."""
        self._frames += 1
        self._clean_frames += 1
        predicted = self._signals.to_motion(self.smoother.predict(frame.step))
        points = frame.points.copy()
        innovations = _innovations(points, predicted)
        missing = ~(squared_norm(innovations[:-2]) < _REACH**2)
        changed = (missing != self.absent).nonzero()[0].tolist()
        innovations[:-2][self.absent] = 0.0
        if changed:
            innovations[changed] = np.nan
        if self._frames == _BLIND_FRAMES:
            self.false_start = _has_jolt(innovations, frame.step)
        verdict = self._gate.test(innovations, lambda: self._manoeuvre(predicted, frame.step))
        if verdict.outliers:
            self._health.drop("outlier keypoint", "Ignored a keypoint's jump.", verdict.outliers)
        if changed or verdict.rejected or verdict.stepped:
            self._clean_frames = 0
            stepped = verdict.stepped + self._note_missing(missing, frame.step)
            self._mend(points, predicted[:, :3], innovations, verdict.rejected, stepped)
        else:
            self._unseen[:] = 0.0
            fill_absent(points, self.absent)
        self.smoother.update(self._signals.from_points(points), frame.noise)

    def advance_batch(self, frames: list[Frame], start: int) -> int:
        """Take the frames from `start` on in which `advance` would mend nothing: how many."""
        # Work past a fault is wasted, so a batch is as long as the clean stretch before it.
        batch = frames[start : start + min(self._clean_frames, _BATCHES[1])]
        if len(batch) < _BATCHES[0]:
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
        return count

    def _manoeuvre(self, predicted: Array, step: PerInstant) -> Array:
        """(..., P + 2): the square of how far [m] true motion can leave the prediction."""
        if self._frames <= _BLIND_FRAMES:
            return np.full(len(predicted) + 2, (_ANY_SPEED * step + _POINT_RADIUS) ** 2)
        speeds = squared_norm(predicted[..., 3:])
        fastest, ahead = speeds.max(axis=-1, keepdims=True), (step + self._unseen) ** 2
        # A point may stop dead, and a lively body may start any limb.
        points = (0.5 * speeds + _LIVELY**2 * fastest * ahead) * ahead
        level = (0.5 * _TRACTION * step**2) ** 2 + _JITTER**2 * speeds[..., :1]
        vertical = predicted[..., 0, 5:] ** 2 + np.minimum((_JOLT * step) ** 2, 0.25 + fastest)
        return np.concatenate((points, level, vertical * step**2), axis=-1)

    def _note_missing(self, missing: Mask, step: float) -> list[int]:
        """Count how long points have been `missing`. Gives those that change their source."""
        absent = missing & (self.absent | (self._unseen >= self._max_age))
        if absent[: len(ESSENTIAL)].any():
            raise Lost(f"{POINTS[absent.argmax()]} has been missing for max_input_age")
        changed, self.absent = (absent != self.absent).nonzero()[0].tolist(), absent
        self._unseen = (self._unseen + step) * (missing & ~absent)
        return changed

    def _mend(
        self, points: Array, predicted: Array, rows: Array, rejected: list[int], stepped: list[int]
    ) -> None:
        """Fill `points` in place, and move the smoother by the steps, which are not motion."""
        kept, moved = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        kept[rejected], moved[stepped] = False, True
        body = rows[-2:]
        body_step = moved[-2:] @ body
        if (distance := np.linalg.norm(body_step)) > _LONGEST_STEP:
            raise Lost(f"the body jumped {distance:.2g} m in one frame")
        points -= ~kept[-2:] @ body
        predicted = predicted + kept[-2:] @ body
        sound = kept[:-2] & (self._unseen == 0.0)
        for point in (~sound).nonzero()[0].tolist():
            parent = PARENTS[point] if point < len(PARENTS) else 0
            carried = 0.5 * rows[parent] if sound[parent] and not moved[parent] else 0.0
            points[point] = predicted[point] + carried
        fill_absent(points, self.absent)
        if stepped:
            # What comes from proportions jumps with the points that it hangs on.
            jumped = moved[:-2] | (self.absent & moved[:-2].any())
            steps = (points - predicted) * jumped[:, None] + body_step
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


def _has_jolt(innovations: Array, step: float) -> bool:
    """Whether the body or a heavy point is off by more than motion and the others explain."""
    squares = np.nan_to_num(squared_norm(innovations))
    limit = _POINT_RADIUS**2 + (_JOLT * step**2) ** 2 + GATE * np.median(squares[: len(ESSENTIAL)])
    return bool(max(*squares[:_CORE], *squares[-2:]) > limit)
