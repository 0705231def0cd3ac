"""All of a robot's input, and the queue of the instants at which it is ready to be read."""

import math
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample, RobotSample
from centroidal_ros.errors import closest, first_few
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.robot.inputs.sensors import BaseStream, FootStream, ImuStream, JointStream
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings
from centroidal_ros.streams.stream import LARGEST, Stream, StreamGroup

OVERDUE, SILENT = 1.5, 3.5  # periods after which a publisher has missed one message, and three
_LIGHT = 0.02  # share of the mass: a joint that moves less may be held where it was
_MOST_LAYOUTS, _SPARE_STREAMS = 32, 8  # kept, so that ever new joint names cannot fill memory

_Layout = tuple[tuple[str, ...], int, bool]  # a message's names, its fields, whether it has rates
_Route = tuple[JointStream | None, np.ndarray | None]  # its stream, and the order of its values


class Joints:
    """Merges joint messages by name, from any number of publishers."""

    def __init__(self, inputs: "InputQueue") -> None:
        self.streams: list[JointStream] = []
        self.has_efforts = False
        self.fault = ""  # why `at` last gave nothing
        self.heavy = _carried_shares(inputs.model) > _LIGHT
        self._inputs, self._names = inputs, inputs.model.joint_names
        self._count = len(self._names)
        self._routes: dict[_Layout, _Route] = {}
        self._layout: tuple[object, ...] = ()  # of the last message

    def route(self, sample: JointSample) -> tuple[JointStream, Array] | None:
        """A message's stream and its row there; None if it is of no use."""
        _, names, position, velocity, effort = sample
        count, rates = len(names), len(velocity)
        if len(position) != count or (rates and rates != count):
            lengths = f"{count} names, {len(position)} positions and {rates} velocities"
            self._inputs.health.drop("joint lengths", f"Skipped joint_states with {lengths}.")
            return None
        parts = [position, velocity if rates else np.full(count, np.nan)]
        if effort is not None and len(effort) == count:
            parts.append(effort)
        row = np.concatenate(parts)
        if not math.hypot(*row.tolist()) < LARGEST:
            names, row = self._without_bad_values(names, row.reshape(-1, count))
        if (layout := (names, len(parts), rates > 0)) != self._layout:  # quicker than its hash
            self._route = self._routes.get(layout) or self._new_route(layout)
            self._layout = layout
        stream, order = self._route
        return None if stream is None else (stream, row if order is None else row.take(order))

    def at(
        self, stamp_ns: int, causal: bool = True, judged: bool = True
    ) -> tuple[Array, Array, object] | None:
        """Positions (J,), velocities (J,), and a value that changes when they are not smooth.

        None if a joint that matters is silent or `judged` at fault. Unless `causal`, gaps stay NaN.
        """
        if len(self.streams) == 1 and len((only := self.streams[0]).columns) == self._count:
            state = only.at(stamp_ns, causal)
            if state and not (knot := state[2]).fault:
                return state[0], state[1], (knot.start_ns, knot.revision)

        def rank(each: JointStream) -> tuple[bool, bool, int]:
            """The fastest publisher of those that are on time is the best, and is read last."""
            count = each.index(stamp_ns) - each.index(stamp_ns - 2 * self._inputs.max_age_ns)
            return each.locate(stamp_ns) is not None, not each.overdue(stamp_ns, OVERDUE), count

        position = np.full(self._count, 0.0 if causal else np.nan)
        velocity, faults, sources = np.zeros(self._count), np.full(self._count, "", object), []
        running = any(len(each.stamps) > 2 for each in self.streams)
        for stream in sorted((each for each in self.streams if each.stamps), key=rank):
            columns, silent = stream.columns, stream.overdue(stamp_ns, SILENT)
            if state := stream.at(stamp_ns, causal):
                knot = state[2]
                position[columns], faults[columns] = state[0], knot.fault if judged else ""
                # A new publisher's first velocity may be unknown, which must not stop the output.
                new = causal and running and knot.start_ns == stream.stamps[-1]
                velocity[columns] = np.nan_to_num(state[1]) if new else state[1]
                sources.append((id(stream), knot.start_ns, knot.revision, silent, new))
            elif (index := stream.index(stamp_ns)) >= 0:
                position[columns] = stream.values[index].position
                if silent:
                    faults[columns] = "Their positions are frozen or no longer published."
        if len(wrong := np.flatnonzero(faults.astype(bool) & self.heavy)):
            self.fault = f"No output without {self.names(wrong)}. {faults[wrong[0]]}"
            return None
        return (position, velocity, frozenset(sources)) if sources else None

    def effort_at(self, stamp_ns: int) -> Array | None:
        """The newest efforts (J,) up to this stamp, with NaN for a joint that has none."""
        efforts = None
        for stream in self.streams:
            if (place := stream.locate(stamp_ns)) is not None:
                effort = stream.values[place[0]].row[stream.velocities.stop :]
                if len(effort) == self._count:
                    return effort
                if len(effort):
                    efforts = np.full(self._count, np.nan) if efforts is None else efforts
                    efforts[stream.columns] = effort
        return efforts

    def missing(self, since_ns: float = -math.inf) -> set[int]:
        """The joints without a sample since this stamp."""
        recent = (each for each in self.streams if each.stamps and each.stamps[-1] >= since_ns)
        return set(range(self._count)).difference(*(each.columns.tolist() for each in recent))

    def retire(self, stream: JointStream) -> None:
        self.streams.remove(stream)
        self._inputs.streams.remove(stream)
        self._routes, self._layout = {}, ()

    def names(self, columns: Iterable[int]) -> str:
        return _listed(self._names[column] for column in sorted(columns))

    def _without_bad_values(
        self, names: tuple[str, ...], fields: Array
    ) -> tuple[tuple[str, ...], Array]:
        """From a message's fields (2 or 3, J). A joint without a position is left out of it."""
        bad = np.abs(fields) >= LARGEST
        fields[bad] = np.nan
        lost, kept = np.isnan(fields[0]), names
        if (bad := lost | bad.any(axis=0)).any():
            kept = tuple(np.array(names)[~lost].tolist())
            if not (lost.any() and self._layout[:1] == (kept,)):  # a lasting NaN counts once
                text = f"Skipped NaN or infinite values of {_listed(np.array(names)[bad])}."
                self._inputs.health.drop("bad joint value", text)
        return kept, fields[:, ~lost].ravel()

    def _new_route(self, layout: _Layout) -> _Route:
        """The stream for such messages, and where its row is in theirs unless that is in order."""
        (names, fields, has_rates), joints = layout, self._names
        known = {joint.name for joint in self._inputs.model.description.joints.values()}
        if unknown := [name for name in names if name not in known]:
            hint = closest(unknown[0], joints) if joints else ""
            text = f"Ignoring joints not in the URDF: {_listed(unknown)}. {hint}"
            self._inputs.health.warn("unknown joints", text)
        places = {name: place for place, name in enumerate(names)}
        columns = [column for column, name in enumerate(joints) if name in places]
        publisher = columns, fields, has_rates
        stream = next((each for each in self.streams if each.publisher == publisher), None)
        if stream is None and (columns or not joints):
            if len(self.streams) > self._count + _SPARE_STREAMS:
                self.retire(min(self.streams, key=lambda each: each.stamps[-1:]))
            stream = JointStream(publisher, self._inputs.weight, self._inputs)
            self.streams.append(stream)
            self._inputs.streams.append(stream)
            self.has_efforts |= fields > 2
        order = [places[joints[c]] + field * len(names) for field in range(fields) for c in columns]
        if len(self._routes) >= _MOST_LAYOUTS:
            self._routes.clear()
        self._routes[layout] = stream, None if names == joints else np.array(order, int)
        return self._routes[layout]


def _carried_shares(model: RobotModel) -> Array:
    """(J,): the share of the mass that each joint moves. All of it, for a joint of a leg."""
    tree = model.pinocchio
    masses = np.array([sum(tree.inertias[j].mass for j in each) for each in tree.subtrees])
    for joint, _ in model.sole_centres:
        masses[list(tree.supports[joint])] = model.mass
    return np.asarray(masses[2:] @ (model.velocity_map[6:, 6:] != 0.0) / model.mass)


def _listed(names: Iterable[str]) -> str:
    return first_few([name[:60] for name in names], 40)


class InputQueue(StreamGroup):
    """A robot's streams, with its settings and model. Every new joint stamp is an instant.

    It is ready at once, unless another stream holds a sample back, or has been sharing the joints'
    stamps and has yet to send this one. So the order in which messages arrive does not matter.
    """

    def __init__(
        self, settings: Settings, model: RobotModel, health: Health,
        on_instant: Callable[[int], None], on_restart: Callable[[], None],
        before_forgetting: Callable[[], None],
    ) -> None:  # fmt: skip
        max_age, lag = settings.max_input_age * NS_PER_S, settings.lag_seconds * NS_PER_S
        super().__init__([], health, round(max_age), before_forgetting, round(lag))
        self.settings, self.model = settings, model  # the model changes with its payloads
        self._on_instant, self._on_restart = on_instant, on_restart
        self.joints = Joints(self)
        measured = settings.base in ("odometry", "tf")
        inertial = settings.base == "imu" or (measured and settings.wrench_from_imu)
        self.imu = ImuStream(settings.imu_mount, model, self) if inertial else None
        self.base = BaseStream(settings.base, model, self) if measured else None
        self.streams += filter(None, (self.imu, self.base))
        self.feet: dict[str, FootStream] = {}
        for name, foot in settings.foot.items():
            if foot.wrench_topic:
                self._new_foot(name)
        self._waiting_ns: deque[int] = deque()
        self._earlier_ns: list[int] = []  # the last two instants
        self._latest_ns: int | None = None
        self._other_clock_ns: int | None = None  # since when only joints on another have come

    @property
    def weight(self) -> float:
        """[N]"""
        return self.model.mass * self.settings.gravity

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
        elif foot := self.feet.get(sample.foot) or self._new_foot(sample.foot):
            foot.take(sample)
        if self._waiting_ns:
            self.release(wait=True)

    def flush(self, ended: bool) -> None:
        """Go on without what is awaited. If the input has `ended`, gross outliers are skipped."""
        for stream in sorted(self.streams, key=lambda each: isinstance(each, JointStream)):
            before, accepted = stream.stamps[-1:], stream.flush(ended)
            if isinstance(stream, JointStream):
                self._enqueue(stream, before, accepted)
        self.release(wait=False)

    def release(self, wait: bool) -> None:
        """Hand on the instants that are queued: all, or those that need not `wait`."""
        waiting = self._waiting_ns
        while waiting and not (wait and self._expects_more(waiting[0])):
            stamp_ns = waiting.popleft()
            self._earlier_ns = [*self._earlier_ns[-1:], stamp_ns]
            self._on_instant(stamp_ns)

    def _new_foot(self, name: str) -> FootStream | None:
        if name not in (names := [foot.name for foot in self.model.feet]):
            text = f"Skipped a wrench: the robot has no foot '{name[:60]}'. {closest(name, names)}"
            self.health.drop("bad foot wrench", text)
            return None
        self.feet[name] = FootStream(name, self.weight, self.model, self)
        self.streams.append(self.feet[name])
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
            self._latest_ns, self._other_clock_ns, before_ns = stamp_ns, None, [stamp_ns]

    def _has_jumped(self, stream: JointStream, before_ns: list[int], stamp_ns: int) -> bool:
        """Whether time has, rather than one publisher being late or on a clock of its own."""
        latest_ns, max_age_ns = self._latest_ns or 0, self.max_age_ns
        in_step = bool(before_ns) and abs(before_ns[0] - latest_ns) <= max_age_ns
        if abs(stamp_ns - latest_ns) <= RESTART_NS:
            return in_step and stamp_ns <= before_ns[0]
        self._other_clock_ns = self._other_clock_ns or stamp_ns
        larger = (len(each.columns) > len(stream.columns) for each in self.joints.streams)
        if in_step or abs(stamp_ns - self._other_clock_ns) > max_age_ns or not any(larger):
            return True
        self.health.drop(
            "other clock",
            f"Skipped joint_states of {self.joints.names(stream.columns)}: their stamp is "
            f"{(stamp_ns - latest_ns) / NS_PER_S:+.3f} s from that of the other joints.",
        )
        stream.clear()
        return False

    def _restart(self, first: Stream, stamp_ns: int) -> None:
        self.before_forgetting()
        for stream in self.streams:
            stale = stream.stamps and abs(stream.stamps[-1] - stamp_ns) > RESTART_NS
            if stale and stream is not first:
                stream.clear()
        self._earlier_ns, self.answered_ns = [], stamp_ns
        self._on_restart()

    def _expects_more(self, stamp_ns: int) -> bool:
        """A held sample is awaited for two more instants, and one that is due for one."""
        later = len(self._waiting_ns) - 1
        for stream in self.streams:
            if stream.stamps and stream.stamps[-1] >= stamp_ns:
                continue
            held = stream.suspect or stream.timeline.held
            if held and abs(held[0] - stamp_ns) <= self.max_age_ns:
                if later < 2:
                    return True
            elif not later and stream.stamps and stream.is_due(stamp_ns, self._earlier_ns):
                return True
        if later or self._earlier_ns:
            return False
        placing = self.base or self.imu  # the very first instant waits for every joint, and this
        return bool(self.joints.missing(stamp_ns) or (placing and not placing.locate(stamp_ns)))
