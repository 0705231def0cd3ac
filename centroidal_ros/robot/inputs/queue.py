"""All of a robot's input, and the queue of the instants at which it is ready to be read."""

from collections import deque
from collections.abc import Callable

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample, RobotSample
from centroidal_ros.errors import closest
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.robot.inputs.conventions import mounted
from centroidal_ros.robot.inputs.joints import Joints, JointStream
from centroidal_ros.robot.inputs.review import Review
from centroidal_ros.robot.inputs.sensors import BaseStream, FootStream, ImuStream
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import StreamRules
from centroidal_ros.streams.stream import Stream

_PATIENCE, _LEAST_PATIENCE = 3.0, 0.01  # periods of a stream; [s]


class InputQueue:
    """Every new joint stamp is an instant.

    It is ready at once, unless another stream holds a sample back, or has been sharing the joints'
    stamps and has yet to send this one. So the order in which messages arrive does not matter.
    """

    def __init__(
        self, settings: Settings, model: RobotModel, rules: StreamRules,
        on_instant: Callable[[int], None], on_restart: Callable[[], None],
    ) -> None:  # fmt: skip
        self._model, self._rules, self._weight = model, rules, model.mass * settings.gravity
        self._on_instant, self._on_restart = on_instant, on_restart
        self._streams: list[Stream] = []
        self.joints = Joints(model, settings.gravity, rules, self._streams)
        measured = settings.base in ("odometry", "tf")
        self.imu = self.base = None
        if settings.base == "imu" or (measured and settings.wrench_from_imu):
            self.imu = ImuStream(model, rules, self._streams)
            if settings.imu_mount is not None:
                self.imu.conventions = {"rotation": mounted(settings.imu_mount)}
        if measured:
            self.base = BaseStream(settings.base, model, rules, self._streams)
        self.feet: dict[str, FootStream] = {}
        for name, foot in settings.foot.items():
            if foot.wrench_topic:
                self._foot(name)
        self._review = Review(settings, model, rules, self.joints, self.base, self.imu)
        self._waiting_ns: deque[int] = deque()
        self._earlier_ns: list[int] = []  # the last two instants
        self._latest_ns: int | None = None
        self._elsewhere_ns: int | None = None  # since when only joints on another clock have come

    def add(self, sample: RobotSample) -> None:
        if isinstance(sample, JointSample):
            if routed := self.joints.route(sample):
                stream, row = routed
                self._enqueue(stream, stream.stamps[-1:], stream.add(sample[0], row))
        elif isinstance(sample, BaseSample):
            if self.base:
                self.base.take(sample)
        elif isinstance(sample, ImuSample):
            if self.imu and (self.base is None or sample.linear_acceleration is not None):
                self.imu.take(sample)
        elif foot := self.feet.get(sample.foot) or self._foot(sample.foot):
            foot.take(sample)
        while self._waiting_ns and not self._expects_more(self._waiting_ns[0]):
            self._release()

    @property
    def patience(self) -> float:
        """[s] after which what a held sample waits for is overdue; 0 if none is held."""
        for each in self._streams:
            if each.suspect or each.timeline.held:
                return max(_PATIENCE * each.timeline.period_ns / NS_PER_S, _LEAST_PATIENCE)
        return 0.0

    def flush(self, ended: bool) -> None:
        """Go on without what is awaited. If the input has `ended`, gross outliers are skipped."""
        for stream in sorted(self._streams, key=lambda each: isinstance(each, JointStream)):
            before, accepted = stream.stamps[-1:], stream.flush(ended)
            if isinstance(stream, JointStream):
                self._enqueue(stream, before, accepted)
        self.drain()

    def reweigh(self, model: RobotModel) -> None:
        """Take the same robot with other payloads."""
        self._review.by.model = model

    def drain(self) -> None:
        while self._waiting_ns:
            self._release()

    def _foot(self, name: str) -> FootStream | None:
        if name not in (names := [foot.name for foot in self._model.feet]):
            text = f"Skipped a wrench: the robot has no foot '{name[:60]}'. {closest(name, names)}"
            self._rules.health.drop("bad foot wrench", text)
            return None
        self.feet[name] = FootStream(name, self._weight, self._model, self._rules, self._streams)
        return self.feet[name]

    def _enqueue(self, stream: JointStream, before_ns: list[int], accepted_ns: list[int]) -> None:
        """Make instants of a publisher's new stamps. `before_ns` holds its last, if it had one."""
        for stamp_ns in accepted_ns:
            latest_ns = self._latest_ns
            if latest_ns is None or not 0 < stamp_ns - latest_ns <= RESTART_NS:
                if latest_ns is not None and not self._has_jumped(stream, before_ns, stamp_ns):
                    continue
                self._restart(stream, stamp_ns)
            self._waiting_ns.append(stamp_ns)
            self._latest_ns, self._elsewhere_ns, before_ns = stamp_ns, None, [stamp_ns]

    def _has_jumped(self, stream: JointStream, before_ns: list[int], stamp_ns: int) -> bool:
        """Whether time has, rather than one publisher being late or on a clock of its own."""
        latest_ns, max_age_ns = self._latest_ns or 0, self._rules.max_age_ns
        in_step = bool(before_ns) and abs(before_ns[0] - latest_ns) <= max_age_ns
        if abs(stamp_ns - latest_ns) <= RESTART_NS:
            return in_step and stamp_ns <= before_ns[0]
        self._elsewhere_ns = self._elsewhere_ns or stamp_ns
        larger = (len(each.columns) > len(stream.columns) for each in self.joints.streams)
        if in_step or abs(stamp_ns - self._elsewhere_ns) > max_age_ns or not any(larger):
            return True
        self._rules.health.drop(
            "other clock",
            f"Skipped joint_states of {self.joints.names(stream.columns)}: their stamp is "
            f"{(stamp_ns - latest_ns) / NS_PER_S:+.3f} s from that of the other joints.",
        )
        stream.clear()
        return False

    def _restart(self, first: Stream, stamp_ns: int) -> None:
        self._rules.before_forgetting()
        for stream in self._streams:
            stale = stream.stamps and abs(stream.stamps[-1] - stamp_ns) > RESTART_NS
            if stale and stream is not first:
                stream.clear()
        self._earlier_ns, self._rules.answered_ns = [], stamp_ns
        self._review.restart()
        self._on_restart()

    def _expects_more(self, stamp_ns: int) -> bool:
        later, max_age_ns = len(self._waiting_ns) - 1, self._rules.max_age_ns
        for stream in self._streams:
            if stream.stamps and stream.stamps[-1] == stamp_ns:
                continue
            if (held_ns := stream.held_ns) is not None and abs(held_ns - stamp_ns) <= max_age_ns:
                if later < 2 and not (stream.stamps and stream.stamps[-1] > stamp_ns):
                    return True
            elif not later and stream.is_due(stamp_ns, self._earlier_ns):
                return True
        if later or self._earlier_ns:
            return False
        placing = self.base or self.imu
        return bool(self.joints.missing(stamp_ns) or (placing and not placing.locate(stamp_ns)))

    def _release(self) -> None:
        stamp_ns = self._waiting_ns.popleft()
        self._earlier_ns = [*self._earlier_ns[-1:], stamp_ns]
        self._review.advance(stamp_ns, self._streams)
        self._on_instant(stamp_ns)
