"""Merges joint messages by name, from any number of publishers."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import JointSample
from centroidal_ros.errors import closest
from centroidal_ros.filters.timeline import RESTART_NS, Step
from centroidal_ros.robot.inputs.history import LARGEST, StreamRules
from centroidal_ros.robot.inputs.motion import Motion
from centroidal_ros.robot.model.robot_model import RobotModel

_MOST_ORDERS = 256  # of names, remembered
_PATIENCE = 3  # messages of one publisher, after which joints still unseen are reported


class JointStream(Motion):
    """The messages that hold one set of joints, which is how publishers are told apart."""

    def __init__(self, columns: tuple[int, ...], rules: StreamRules) -> None:
        super().__init__("joint_states", rules)
        self.columns = np.array(columns, int)  # in the model's `joint_names`, rising
        self.unusable: tuple[int, ...] = ()  # of those, the ones last seen with a bad value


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
        # Where joints without a stream stay. Offline that is left open, for the smoother to fill.
        self._held = np.full(len(self._names), 0.0 if rules.live else np.nan)
        self._stray_since: tuple[int | None, int] = None, 0  # our stamp then, and the stray one
        self._unseen = set(range(len(self._names)))
        self._orders: dict[tuple[str, ...], _Order] = {}

    def add(self, sample: JointSample) -> bool:
        """Take a message. True if its stamp is a new instant."""
        stamp_ns, names, position, velocity = sample
        if len(position) != len(names) or len(velocity) not in (0, len(names)):
            self._rules.health.drop(
                "joint lengths",
                f"Skipped joint_states with {len(names)} names, {len(position)} positions and "
                f"{len(velocity)} velocities.",
            )
            return False
        stream, take = self._orders.get(names) or self._learn(names)
        if stream is None:
            return False
        if not len(velocity):
            velocity = np.full(len(names), np.nan)
        if take is not None:
            position, velocity = position.take(take), velocity.take(take)
        clean = math.hypot(*position.tolist(), *velocity.tolist()) < LARGEST
        if clean and not stream.unusable:
            if not self._admit(stream, stamp_ns):
                return False
            stream.append(stamp_ns, (position, velocity))
        elif not self._add_incomplete(stream, stamp_ns, position, velocity):
            return False
        if self._unseen:
            self._report_unseen(stream)
        if self.latest_ns is not None and stamp_ns <= self.latest_ns:
            return False
        self.latest_ns = stamp_ns
        return True

    def at(self, stamp_ns: int) -> tuple[Array, Array, object] | None:
        """Positions (J,), velocities (J,), and a value that changes when they are not smooth."""
        if len(self.streams) == 1 and len((only := self.streams[0]).columns) == len(self._names):
            state = only.at(stamp_ns)
            return None if state is None else (state[0], state[1], only.unusable)
        position, velocity = self._held.copy(), np.zeros_like(self._held)
        sources: dict[int, object] = {}
        stale = []
        # Where publishers overlap, the one that spoke last wins.
        for stream in sorted(self.streams, key=lambda each: each.stamps[-1:]):
            if (state := stream.at(stamp_ns)) is not None:
                position[stream.columns], velocity[stream.columns] = state
                unknown = len(stream.stamps) == 1 and self._rules.live and self._is_running()
                if unknown:
                    velocity = np.nan_to_num(velocity)  # a newcomer must not blank the rest
                sources[id(stream)] = stream.unusable, unknown or _is_overdue(stream, stamp_ns)
            elif stream.stamps:
                position[stream.columns] = stream.values[max(stream.index(stamp_ns), 0)][0]
                stale.append(stream)
        self._report_stale(stale)
        return (position, velocity, sources) if sources else None

    @property
    def complete(self) -> bool:
        """Whether every joint has been published since the last restart."""
        columns = {c for stream in self.streams if stream.stamps for c in stream.columns.tolist()}
        return len(columns) == len(self._names)

    def _learn(self, names: tuple[str, ...]) -> _Order:
        places = {name: place for place, name in enumerate(names)}
        warn_unknown(self._model, names, self._rules.health)
        columns = tuple(column for column, name in enumerate(self._names) if name in places)
        stream = next((s for s in self.streams if tuple(s.columns.tolist()) == columns), None)
        if stream is None and (columns or not self._names):
            if len(self.streams) > len(self._names) + 8:
                self._retire(min(self.streams, key=lambda each: each.stamps[-1:]))
            self.streams.append(stream := JointStream(columns, self._rules))
        if len(self._orders) >= _MOST_ORDERS:
            self._orders.clear()
        take = np.array([places[self._names[column]] for column in columns], int)
        self._orders[names] = stream, None if names == self._names else take
        return self._orders[names]

    def _admit(self, stream: JointStream, stamp_ns: int) -> bool:
        known = bool(stream.stamps)
        step = stream.admit(stamp_ns)
        if step is Step.SKIP:
            return False
        if self.latest_ns is None or abs(stamp_ns - self.latest_ns) <= RESTART_NS:
            return True
        if not (known and step is Step.RESTART) and self._is_stray(stream, stamp_ns):
            self._rules.health.drop(
                "other clock",
                f"Skipped joint_states of {self._listed(stream.columns.tolist())}: their stamp is "
                f"{(stamp_ns - self.latest_ns) / NS_PER_S:+.3f} s from that of the other joints.",
            )
            return False
        self._rules.before_restart(self.latest_ns)
        for other in [each for each in self.streams if each is not stream]:
            self._retire(other)
        stream.clear()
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

    def _add_incomplete(
        self, stream: JointStream, stamp_ns: int, position: Array, velocity: Array
    ) -> bool:
        """Take a message that lacks velocities or holds bad values.

        One bad value costs its message. A joint that stays bad is held, so that the rest go on.
        """
        health = self._rules.health
        bad = ~(np.abs(position) < LARGEST) | (np.abs(velocity) >= LARGEST)
        columns = tuple(stream.columns[bad].tolist())
        persists = set(columns) <= set(stream.unusable) and not (columns and bad.all())
        if not persists:
            stream.unusable = columns
            health.drop(
                "bad joint value",
                f"Skipped joint_states: {self._listed(columns)} had a NaN or infinite value.",
            )
            return False
        if stream.unusable and not columns and "bad joints" not in health.warnings:
            stream.unusable = ()
        last = stream.values[-1][0] if stream.values else self._held[stream.columns]
        if not self._admit(stream, stamp_ns):
            return False
        if columns:
            health.warn("bad joints", f"Holding {self._listed(columns)}: values stay unusable.")
            position, velocity = np.where(bad, last, position), np.where(bad, 0.0, velocity)
        elif stream.unusable:
            health.clear("bad joints")
            stream.clear()  # held positions must not be differentiated
        stream.unusable = columns
        stream.append_differentiated(stamp_ns, position, velocity)
        return True

    def _is_running(self) -> bool:
        return any(len(stream.stamps) > 2 for stream in self.streams)

    def _retire(self, stream: JointStream) -> None:
        if stream.values:
            self._held[stream.columns] = stream.values[-1][0]
        self.streams.remove(stream)
        self._orders.clear()

    def _report_unseen(self, stream: JointStream) -> None:
        if len(stream.stamps) <= _PATIENCE:
            self._unseen.difference_update(stream.columns.tolist())
            health = self._rules.health
            if not self._unseen:
                health.clear("unseen joints")
            elif len(stream.stamps) == _PATIENCE:
                warn_unseen([self._names[column] for column in sorted(self._unseen)], health)

    def _report_stale(self, stale: list[JointStream]) -> None:
        silent: set[int] = set()
        if stale:
            fresh = {
                c for s in self.streams if s not in stale and s.stamps for c in s.columns.tolist()
            }
            for stream in stale:
                if own := set(stream.columns.tolist()) - fresh:
                    silent |= own
                else:
                    self._retire(stream)
        if silent:
            text = f"Holding joints that are no longer published: {self._listed(sorted(silent))}."
            self._rules.health.warn("stale joints", text)
        else:
            self._rules.health.clear("stale joints")

    def _listed(self, columns: Sequence[int]) -> str:
        return _listed([self._names[column] for column in columns])


def warn_unknown(model: RobotModel, names: Sequence[str], health: Health) -> None:
    """Warn of names that are not in the URDF. Fixed and mimic joints are passed over quietly."""
    known = {joint.name for joint in model.description.joints.values()}
    if unknown := [name for name in names if name not in known]:
        hint = closest(unknown[0], model.joint_names) if model.joint_names else ""
        health.warn(
            "unknown joints", f"Ignoring joints not in the URDF: {_listed(unknown)}. {hint}"
        )


def warn_unseen(names: list[str], health: Health) -> None:
    health.warn("unseen joints", f"Joints never seen, which stay at zero: {_listed(names)}.")


def _is_overdue(stream: JointStream, stamp_ns: int) -> bool:
    """Whether the stream has been carried so far that its next message will be a jump."""
    stamps = stream.stamps
    return stamp_ns - stamps[-1] > 3 * (stamps[-1] - stamps[0]) / len(stamps)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 40} more" if len(names) > 40 else ""
    return ", ".join(name[:60] for name in names[:40]) + more
