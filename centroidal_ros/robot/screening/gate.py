"""Takes stray stamps and outliers out of one stream."""

import math
from collections.abc import Sequence

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.filters.timeline import RESTART_NS, StrayStamps
from centroidal_ros.robot.screening.fields import Fields
from centroidal_ros.robot.screening.outliers import MEMORY, Course, Signal
from centroidal_ros.robot.screening.publishers import SecondPublisher

_MOST_LATE = 3  # samples in a row, after which it is the stream that has stepped back


class Gate:
    """An outlier is replaced by the parabola through its neighbours."""

    def __init__(
        self, name: str, signals: Sequence[Signal], fields: Fields, health: Health,
        rival: SecondPublisher | None = None,
    ) -> None:  # fmt: skip
        self.held: RobotSample | None = None  # the oldest sample that waits for the next
        self.last_ns = -(2**63)  # of the last sample that was believed
        self._name, self._signals, self._health = name, signals, health
        self._read, self._write, self._rival = fields.read, fields.write, rival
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
        powers, fade = (1.0, step, step * step), MEMORY / (MEMORY + step)
        values = self._read(sample)
        for course in self._courses:
            if course.surprises(values.pop(0), powers, ratio, fade):
                surprise = True
        if surprise and not judged:
            self._suspect = sample
            return
        self.last_ns, self.step, self._late = sample[0], step, 0
        rival = self._rival
        if not (rival and (surprise or rival.jumps) and rival.sent(sample[0], self._courses[0])):
            passed.append(sample)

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
        if self._rival is not None:
            self._rival.count(sample.stamp_ns, signal.field == "position")
