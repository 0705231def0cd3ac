"""Merges joint messages by name, from any number of publishers."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.samples import JointSample
from centroidal_ros.errors import closest, first_few
from centroidal_ros.filters.timeline import RESTART, RESTART_NS, SKIP
from centroidal_ros.robot.inputs.history import LARGEST, StreamRules
from centroidal_ros.robot.inputs.motion import Motion
from centroidal_ros.robot.model.robot_model import RobotModel

_MOST_ORDERS = 256  # of names, remembered
_SLACK = 0.3  # [rad/s or m/s] between a velocity and its position's rate
_DISAGREEMENT = 0.1  # [rad or m] between two publishers of one joint


class JointStream(Motion):
    """The messages that hold one set of joints, which is how publishers are told apart."""

    def __init__(self, columns: tuple[int, ...], rules: StreamRules, spins: Mask) -> None:
        """A joint that `spins` (J,) without limit may turn too fast for its positions to show."""
        super().__init__("joint_states", rules, np.where(spins[list(columns)], np.inf, _SLACK))
        self.outvoted = False  # a faster publisher has other positions for its joints
        self.columns = np.array(columns, int)  # in the model's `joint_names`, rising
        self.joints = frozenset(columns)  # the same
        self.held: list[int] = []  # of those, the ones whose position stays unusable

    def bridge(self, stamp_ns: int, position: Array, velocity: Array, rest: Array) -> None:
        """Append a sample with NaN in it. A lost position runs on for one sample, then is held."""
        lost = held = np.isnan(position)
        if self.values:
            last = self.values[-1]
            held = lost & np.isnan(last.measured[0])
            rest = np.where(held, last.position, (self.at(stamp_ns) or (last.position,))[0])
        if set(self.held) - set(self.columns[lost].tolist()):
            self.forget()  # held positions must not be differentiated
        self.held = self.columns[held].tolist()
        self.keep(stamp_ns, position, velocity, complete=False)
        knot = self.values[-1]
        knot.position = np.where(lost, rest, position)
        knot.velocity = np.where(held, 0.0, self._read(len(self.values) - 1)[1])


# A message's stream, if it names any joint of ours, and where those are in it, if not in order.
_Order = tuple[JointStream | None, np.ndarray | None]


class JointMerger:
    """The state of every joint at any recent stamp."""

    def __init__(self, model: RobotModel, rules: StreamRules) -> None:
        self.streams: list[JointStream] = []
        self.latest_ns: int | None = None
        self.restarts = 0
        self._names = model.joint_names
        self._model = model
        self._rules = rules
        self._rest = np.zeros(len(self._names))  # where joints without a stream stay
        self.reach = np.maximum(-model.lower_limits, model.upper_limits) + math.pi
        self.fault = ""  # why the joints cannot be believed
        self._stray_since: tuple[int | None, int] = None, 0  # our stamp then, and the stray one
        self._unseen = set(range(len(self._names)))
        self._orders: dict[tuple[str, ...], _Order] = {}
        self._last_names: tuple[str, ...] | None = None
        self._order: _Order = None, None  # of those
        self.has_efforts = False

    def add(self, sample: JointSample) -> bool:
        """Take a message. True if its stamp is a new instant."""
        stamp_ns, names, position, velocity, effort = sample
        if len(position) != len(names) or len(velocity) not in (0, len(names)):
            self._rules.health.drop(
                "joint lengths",
                f"Skipped joint_states with {len(names)} names, {len(position)} positions and "
                f"{len(velocity)} velocities.",
            )
            return False
        if names is not self._last_names:  # hashing them would take longer
            self._order = self._orders.get(names) or self._learn(names)
            self._last_names = names
        stream, take = self._order
        if stream is None:
            return False
        if not len(velocity):
            velocity = np.full(len(names), np.nan)
        if take is not None:
            position, velocity = position.take(take), velocity.take(take)
        complete = math.hypot(*position.tolist(), *velocity.tolist()) < LARGEST
        bad: list[int] = []
        if not complete:
            lost, wild = ~(np.abs(position) < LARGEST), np.abs(velocity) >= LARGEST
            if not set(bad := stream.columns[lost | wild].tolist()) <= set(stream.held):
                text = f"Skipped NaN or infinite values of {self._listed(bad)} in joint_states."
                self._rules.health.drop("bad joint value", text)
            position, velocity = np.where(lost, np.nan, position), np.where(wild, np.nan, velocity)
        if (bad and lost.all()) or not self._admit(stream, stamp_ns):
            return False
        if bad or stream.held:
            stream.bridge(stamp_ns, position, velocity, self._rest[stream.columns])
        else:
            stream.keep(stamp_ns, position, velocity, complete)
        if effort is not None and len(effort) == len(names):
            stream.values[-1].effort = effort if take is None else effort.take(take)
            self.has_efforts = True
        if self.latest_ns is not None and stamp_ns <= self.latest_ns:
            return False
        self.latest_ns = stamp_ns
        return True

    def at(self, stamp_ns: int, causal: bool = True) -> tuple[Array, Array, object] | None:
        """Positions (J,), velocities (J,), and a value that changes when they are not smooth.

        Unless `causal`, gaps stay NaN for the backward pass.
        """
        if len(self.streams) == 1 and len((only := self.streams[0]).columns) == len(self._names):
            state = only.at(stamp_ns, causal)
            return None if state is None else (*state, causal and (only.held, only.jumps))
        position, velocity = self._rest + (0.0 if causal else np.nan), np.zeros_like(self._rest)
        sources: dict[int, object] = {}
        # Where publishers overlap, the one that spoke last wins, unless it is outvoted.
        for stream in sorted(self.streams, key=lambda each: (not each.outvoted, each.stamps[-1:])):
            if (state := stream.at(stamp_ns, causal)) is not None:
                position[stream.columns], velocity[stream.columns] = state
                unknown = len(stream.stamps) == 1 and causal and self._is_running()
                if unknown:
                    velocity = np.nan_to_num(velocity)  # a newcomer must not blank the rest
                rough = unknown or _is_overdue(stream, stamp_ns)
                sources[id(stream)] = causal and (stream.held, stream.jumps), rough
            elif stream.stamps:
                position[stream.columns] = stream.values[max(stream.index(stamp_ns), 0)].position
        return (position, velocity, sources) if sources else None

    def effort_at(self, stamp_ns: int) -> Array | None:
        """The newest efforts (J,) up to this stamp, with NaN for a joint that has none."""
        efforts = None
        for stream in self.streams:
            index = stream.index(stamp_ns)
            if index < 0 or (effort := stream.values[index].effort) is None:
                continue
            if stamp_ns - stream.stamps[index] <= self._rules.max_age_ns:
                if len(effort) == len(self._names):
                    return effort
                efforts = self._rest + np.nan if efforts is None else efforts
                efforts[stream.columns] = effort
        return efforts

    def review(self, since_ns: int) -> None:
        """Check the samples since this stamp against each other and against the URDF."""
        self._report_missing()
        self.check_units()
        self._check_overlaps(since_ns)
        unfilled, wrong = [], []
        for stream in self.streams:
            stream.check_velocities(since_ns)
            if stream.distrusted is not None:
                unfilled += stream.columns[stream.unfilled].tolist()
                wrong += stream.columns[stream.wrong].tolist()
        for key, columns, what in (
            ("zero velocities", unfilled, "read zero while they move"),
            ("velocity against position", wrong, "contradict their positions (sign, unit, order?)"),
        ):
            text = columns and f"The velocities of {self._listed(columns)} {what}."
            self._rules.health.flag(key, text and f"{text} The positions' rates are used.")

    def check_units(self) -> None:
        """Find a joint that is half a turn beyond its limits, as one in degrees is."""
        self.fault, reach = "", self.reach.tolist()
        for stream in self.streams:
            positions = stream.values[-1].position.tolist() if stream.values else ()
            for column, position in zip(stream.columns.tolist(), positions, strict=False):
                if abs(position) > reach[column]:
                    name = self._names[column]
                    self.fault = f"{name} is at {abs(position):.3g}, far beyond its limits"
                    break
        advice = "Joint positions have to be in radians or metres."
        self._rules.health.flag("joint units", self.fault and f"{self.fault}. {advice}")

    def _check_overlaps(self, since_ns: int) -> None:
        recent = [each for each in self.streams if each.stamps and each.stamps[-1] > since_ns]
        recent.sort(key=lambda each: each.index(since_ns) - len(each.stamps))  # fastest first
        disputed: list[int] = []
        for index, stream in enumerate(recent):
            stream.outvoted = False
            for faster in recent[:index]:
                shared, own, other = np.intersect1d(stream.columns, faster.columns, True, True)
                if len(shared) and (seen := faster.at(stream.stamps[-1])) is not None:
                    gaps = stream.difference(stream.values[-1].position[own], seen[0][other])
                    disputed += (apart := shared[np.abs(gaps) > _DISAGREEMENT].tolist())
                    stream.outvoted |= bool(apart)
        text = disputed and f"Two publishers disagree on {self._listed(disputed)}."
        self._rules.health.flag("joints published twice", text and f"{text} The faster is used.")

    @property
    def complete(self) -> bool:
        """Whether every joint has been published since the last restart."""
        columns = {column for stream in self.streams if stream.stamps for column in stream.joints}
        return len(columns) == len(self._names)

    def _learn(self, names: tuple[str, ...]) -> _Order:
        places = {name: place for place, name in enumerate(names)}
        known = {joint.name for joint in self._model.description.joints.values()}
        if unknown := [name for name in names if name not in known]:
            hint = closest(unknown[0], self._names) if self._names else ""
            text = f"Ignoring joints not in the URDF: {_listed(unknown)}. {hint}"
            self._rules.health.warn("unknown joints", text)
        columns = tuple(column for column, name in enumerate(self._names) if name in places)
        stream = next((s for s in self.streams if s.joints == set(columns)), None)
        if stream is None and (columns or not self._names):
            if len(self.streams) > len(self._names) + 8:
                self._retire(min(self.streams, key=lambda each: each.stamps[-1:]))
            self.streams.append(stream := JointStream(columns, self._rules, np.isinf(self.reach)))
        if len(self._orders) >= _MOST_ORDERS:
            self._orders.clear()
        take = np.array([places[self._names[column]] for column in columns], int)
        self._orders[names] = stream, None if names == self._names else take
        return self._orders[names]

    def _admit(self, stream: JointStream, stamp_ns: int) -> bool:
        known = bool(stream.stamps)
        step = stream.admit(stamp_ns)
        if step is SKIP:
            return False
        if self.latest_ns is None or abs(stamp_ns - self.latest_ns) <= RESTART_NS:
            return True
        if not (known and step is RESTART) and self._is_stray(stream, stamp_ns):
            self._rules.health.drop(
                "other clock",
                f"Skipped joint_states of {self._listed(stream.columns.tolist())}: their stamp is "
                f"{(stamp_ns - self.latest_ns) / NS_PER_S:+.3f} s from that of the other joints.",
            )
            return False
        self._rules.before_restart(self.latest_ns)
        for other in [each for each in self.streams if each is not stream]:
            self._retire(other)
        stream.forget()
        self.latest_ns, self.restarts = None, self.restarts + 1
        return True

    def _is_stray(self, stream: JointStream, stamp_ns: int) -> bool:
        """Whether a far-off stamp is a minor publisher's own clock, and not a jump of time."""
        if self._stray_since[0] != self.latest_ns:
            self._stray_since = self.latest_ns, stamp_ns
        others_go_on = abs(stamp_ns - self._stray_since[1]) <= self._rules.max_age_ns
        return others_go_on and any(
            each.stamps and len(each.columns) > len(stream.columns) for each in self.streams
        )

    def _is_running(self) -> bool:
        return any(len(stream.stamps) > 2 for stream in self.streams)

    def _retire(self, stream: JointStream) -> None:
        if stream.values:
            self._rest[stream.columns] = stream.values[-1].position
        self.streams.remove(stream)
        self._orders.clear()
        self._last_names = None

    def _report_missing(self) -> None:
        running = [each for each in self.streams if each.stamps]
        oldest_ns = (self.latest_ns or 0) - self._rules.max_age_ns
        fresh: set[int] = set()
        silent: set[int] = set()
        held: set[int] = set()
        for stream in running:
            (silent if stream.stamps[-1] < oldest_ns else fresh).update(stream.joints)
            held.update(stream.held)
        self._unseen -= fresh | silent
        silent -= fresh
        for stream in running:
            if stream.stamps[-1] < oldest_ns and silent.isdisjoint(stream.joints):
                self._retire(stream)
        for key, columns, text in (
            ("unseen joints", self._unseen, "Joints never seen, which stay at zero"),
            ("stale joints", silent, "Holding joints that are no longer published"),
            ("bad joints", held, "Holding joints whose positions stay NaN or infinite"),
        ):
            self._rules.health.flag(key, columns and f"{text}: {self._listed(sorted(columns))}.")

    def _listed(self, columns: Sequence[int]) -> str:
        return _listed([self._names[column] for column in columns])


def _is_overdue(stream: JointStream, stamp_ns: int) -> bool:
    """Whether the stream has been carried so far that its next message will be a jump."""
    stamps = stream.stamps
    return stamp_ns - stamps[-1] > 3 * (stamps[-1] - stamps[0]) / len(stamps)


def _listed(names: list[str]) -> str:
    return first_few([name[:60] for name in names], 40)
