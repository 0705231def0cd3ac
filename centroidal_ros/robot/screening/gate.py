"""Takes stray stamps and outliers out of one stream."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, JointSample, RobotSample
from centroidal_ros.filters.timeline import RESTART_NS, StrayStamps
from centroidal_ros.robot.inputs.history import LARGEST
from centroidal_ros.robot.screening.outliers import MEMORY, Course, Signal, Vector

_MOST_LATE = 3  # samples in a row, after which it is the stream that has stepped back
_CONFLICT, _CONFLICT_TIME = 2.5, 1.0  # gross jumps and returns, fading over this time [s]


class Gate:
    """An outlier is replaced by the parabola through its neighbours."""

    def __init__(self, name: str, signals: Sequence[Signal], health: Health) -> None:
        self.held: RobotSample | None = None  # the oldest sample that waits for the next
        self.last_ns = -(2**63)  # of the last sample that was believed
        self._name, self._signals, self._health = name, signals, health
        self._stamps: StrayStamps[RobotSample] = StrayStamps(name, health)
        self._courses: list[Course] = []
        self._suspect: RobotSample | None = None
        self.step = 0.0  # [s] up to the last sample that was believed
        self._late = 0

    def add(self, sample: RobotSample) -> list[RobotSample]:
        """The samples to go on with, in order: usually just this one."""
        passed: list[RobotSample] = []
        timely = self._stamps.screen(sample[0], sample)
        for each in timely:
            self._admit(each, passed)
        self.held = self._suspect or (None if timely else sample)
        return passed

    def flush(self) -> list[RobotSample]:
        """What waits for the next sample, believed without it."""
        passed: list[RobotSample] = []
        for stray in (None, *self._stamps.release()):
            if stray is not None:
                self._admit(stray, passed)
            if (suspect := self._suspect) is not None:
                self._take_back()
                self._weigh(suspect, passed, judged=True)
        self.held = None
        return passed

    def finish(self) -> list[RobotSample]:
        """What still waits when the input ends."""
        passed: list[RobotSample] = []
        if self.held and not self._suspect and 0 < self.held.stamp_ns - self.last_ns <= RESTART_NS:
            self._weigh(self.held, passed)
        return passed + self._release()

    def _read(self, sample: Any) -> list[Vector]:
        arrays = [getattr(sample, signal.field) for signal in self._signals]
        return [[] if each is None else each.tolist() for each in arrays]

    def _write(self, sample: Any, field: str, value: Vector) -> Any:
        return sample._replace(**{field: _merged(getattr(sample, field), value)})

    def _pass(self, sample: RobotSample, passed: list[RobotSample]) -> None:
        passed.append(sample)

    def _admit(self, sample: RobotSample, passed: list[RobotSample]) -> None:
        step_ns = sample[0] - self.last_ns
        if not 0 < step_ns <= RESTART_NS:
            self._take_untimely(sample, step_ns, passed)
            return
        if self._suspect is not None:
            self._judge(self._suspect, sample, passed)
        self._weigh(sample, passed)

    def _weigh(self, sample: RobotSample, passed: list[RobotSample], judged: bool = False) -> None:
        step = (sample[0] - self.last_ns) / NS_PER_S
        ratio, surprise = step / (self.step or step), False
        fade = math.exp(-step / MEMORY)
        values = self._read(sample)
        for course in self._courses:
            if course.surprises(values.pop(0), step, ratio, fade):
                surprise = True
        if surprise and not judged:
            self._suspect = sample
            return
        self.last_ns, self.step, self._late = sample[0], step, 0
        self._pass(sample, passed)

    def _take_untimely(self, sample: RobotSample, step_ns: int, passed: list[RobotSample]) -> None:
        """A late sample is left for its stream to skip. Any other starts the courses afresh."""
        self._late += step_ns < 0
        if abs(step_ns) <= RESTART_NS and self._late < _MOST_LATE:
            passed.append(sample)
            return
        passed += self._release()
        self._courses = [Course(signal) for signal in self._signals]
        self.last_ns = sample.stamp_ns - 1
        self._weigh(sample, passed)
        self.step = 0.0

    def _judge(self, sample: RobotSample, after: RobotSample, passed: list[RobotSample]) -> None:
        stamp_ns, next_ns = sample.stamp_ns, after.stamp_ns
        if next_ns <= stamp_ns:
            cause = "repeated stamp" if next_ns == stamp_ns else "stray stamp"
            text = f"Skipped {self._name}: its stamp, {stamp_ns / NS_PER_S:.3f} s, does not fit."
            self._health.drop(cause, text)
            self._take_back()
            return
        steps = self.step, (stamp_ns - self.last_ns) / NS_PER_S, (next_ns - stamp_ns) / NS_PER_S
        faults = []
        for course, own, value in zip(
            self._courses, self._read(sample), self._read(after), strict=False
        ):
            if own and (mended := course.mended(value, steps)):
                sample = self._write(sample, course.signal.field, mended)
                faults += [course.signal] * (
                    math.dist(mended, course.newest[1]) > course.signal.gross
                )
        if faults:
            self._report(faults[0], sample)
        self._take_back()
        self._weigh(sample, passed, judged=True)

    def _take_back(self) -> None:
        self._suspect = None
        for course in self._courses:
            course.take_back()

    def _release(self) -> list[RobotSample]:
        """The suspect at the end of a stream, unless it is grossly off."""
        sample, self._suspect = self._suspect, None
        if sample is None:
            return []
        faults = [course.signal for course in self._courses if course.is_gross]
        if faults:
            self._report(faults[0], sample)
        return [] if faults else [sample]

    def _report(self, signal: Signal, sample: RobotSample) -> None:
        self._health.drop(
            "outlier",
            f"Skipped the {signal.field.replace('_', ' ')} in {self._name} at "
            f"{sample.stamp_ns / NS_PER_S:.3f} s: it jumps away from the samples around it.",
        )


class BaseGate(Gate):
    """Its signals are the pose, as one, and the twist."""

    def _read(self, sample: BaseSample) -> list[Vector]:
        _, position, quat_xyzw, twist, _, _ = sample
        return [position.tolist() + quat_xyzw.tolist(), [] if twist is None else twist.tolist()]

    def _write(self, sample: BaseSample, field: str, value: Vector) -> Any:
        if field == "twist":
            return super()._write(sample, field, value)
        pose = _merged(np.append(sample.position, sample.quat_xyzw), value)
        return sample._replace(position=pose[:3], quat_xyzw=pose[3:])


class JointGate(Gate):
    """One set of joints, in whatever order. Outliers that recur show a second publisher."""

    def __init__(
        self, signals: Sequence[Signal], health: Health,
        places: Callable[[tuple[str, ...]], np.ndarray | None],
    ) -> None:  # fmt: skip
        """`places` gives where the set's joints are among some names; None: all, in order."""
        super().__init__("joint_states", signals, health)
        self._places = places
        self._names: tuple[str, ...] | None = None
        self._take: np.ndarray | None = None
        self._jumps, self._jump_ns = 0.0, 0

    def _read(self, sample: JointSample) -> list[Vector]:
        _, names, position, velocity, effort = sample
        if names != self._names:
            self._names, self._take = names, self._places(names)
        take, count = self._take, len(names)
        values: list[Vector] = []
        for each in position, velocity, effort:
            if each is None or len(each) != count:
                values.append([])
            else:
                values.append((each if take is None else each.take(take)).tolist())
        return values

    def _write(self, sample: JointSample, field: str, value: Vector) -> JointSample:
        array, take = getattr(sample, field).copy(), self._places(sample.names)
        rows = slice(None) if take is None else take
        array[rows] = _merged(array[rows], value)
        return sample._replace(**{field: array})

    def _report(self, signal: Signal, sample: RobotSample) -> None:
        super()._report(signal, sample)
        self._count_jump(sample.stamp_ns, signal.field == "position")

    def _pass(self, sample: RobotSample, passed: list[RobotSample]) -> None:
        course = self._courses[0]
        _, limit, near, far = course.found
        returns = near > 2.0 * (limit + far + course.signal.gross)
        conflict = (returns or self._jumps) and self._count_jump(sample.stamp_ns, returns)
        # Neither jumping back nor standing dead still between outliers is the robot's doing.
        if conflict and (returns or not near):
            self._health.drop("two publishers", self._health.warnings["two publishers"])
            return
        passed.append(sample)

    def _count_jump(self, stamp_ns: int, jumped: bool) -> bool:
        fade = math.exp(-abs(stamp_ns - self._jump_ns) / NS_PER_S / _CONFLICT_TIME)
        jumps = min(self._jumps * fade + jumped, 2.0 * _CONFLICT)
        if jumps > _CONFLICT:
            self._health.warn(
                "two publishers",
                "Joint positions jump back and forth, as when two publishers send the same "
                "joints. Stop one, such as a leftover joint_state_publisher.",
            )
        elif self._jumps > _CONFLICT:
            self._health.clear("two publishers")
        self._jumps, self._jump_ns = jumps if jumps > 0.1 else 0.0, stamp_ns
        return jumps > _CONFLICT


def _merged(stated: Array, mended: Vector) -> Array:
    """The mended values, where the sample has any of its own."""
    return np.where(np.abs(stated) < LARGEST, mended, stated)
