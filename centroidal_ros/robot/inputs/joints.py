"""Merges joint messages by name, from any number of publishers."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import JointSample
from centroidal_ros.errors import closest, first_few
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.streams.gate import Signal
from centroidal_ros.streams.history import StreamRules
from centroidal_ros.streams.stream import LARGEST, Stream

_LIGHT = 0.02  # share of the mass: a joint that moves less may be held where it was
_OVERDUE, _SILENT = 1.5, 3.5  # periods of a publisher


class JointStream(Stream):
    """The messages that hold one set of joints and fields, which tells publishers apart."""

    def __init__(
        self, columns: tuple[int, ...], fields: int, weight: float, rules: StreamRules,
        peers: list[Stream],
    ) -> None:  # fmt: skip
        count = len(columns)
        # The least surprise moves a walking robot's force by about a fifth of its weight.
        signals = (
            Signal("position", slice(count), 2, 100.0, 0.02),
            Signal("velocity", slice(count, 2 * count), 1, 50.0, 1.0),
            Signal("effort", slice(2 * count, None), 0, 0.02 * weight, weight),  # on a 1 m lever
        )
        super().__init__("joint_states", signals[:fields], rules, peers)
        self.columns = np.array(columns, int)  # in the model's `joint_names`, rising


class Joints:
    """The state of every joint at any recent stamp."""

    def __init__(
        self, model: RobotModel, gravity: float, rules: StreamRules, peers: list[Stream]
    ) -> None:
        self.streams: list[JointStream] = []
        self.has_efforts = False
        self.fault = ""  # why `at` last gave nothing
        self.heavy = _carried_shares(model) > _LIGHT
        self._model, self._weight, self._rules, self._peers = (
            model,
            model.mass * gravity,
            rules,
            peers,
        )
        self._count = len(model.joint_names)
        self._by_layout: dict[object, JointStream] = {}
        self._layout: tuple[object, ...] = ()  # of the last message
        self._route: tuple[JointStream | None, np.ndarray | None] = None, None

    def route(self, sample: JointSample) -> tuple[JointStream, Array] | None:
        """A message's stream and its row there; None if it is of no use."""
        _, names, position, velocity, effort = sample
        count, health = len(names), self._rules.health
        if len(position) != count or len(velocity) not in (0, count):
            lengths = f"{count} names, {len(position)} positions and {len(velocity)} velocities"
            health.drop("joint lengths", f"Skipped joint_states with {lengths}.")
            return None
        parts = [position, velocity if len(velocity) else np.full(count, np.nan)]
        if effort is not None and len(effort) == count:
            parts.append(effort)
        row = np.concatenate(parts)
        if not math.hypot(*row.tolist()) < LARGEST:
            bad = np.abs(row) >= LARGEST
            row[bad] = np.nan
            lost = np.isnan(row[:count])
            if (bad := lost | bad.reshape(-1, count).any(axis=0)).any():
                which = listed(np.array(names)[bad])
                # A joint without a position is one that this message does not hold.
                names = tuple(np.array(names)[~lost].tolist())
                row = row.reshape(-1, count)[:, ~lost].ravel()
                if not (lost.any() and self._layout[:1] == (names,)):
                    health.drop("bad joint value", f"Skipped NaN or infinite values of {which}.")
        if (layout := (names, len(parts), not len(velocity))) != self._layout:
            self._layout, self._route = layout, self._find(*layout)
        stream, take = self._route
        return None if stream is None else (stream, row if take is None else row.take(take))

    def at(
        self, stamp_ns: int, causal: bool = True, judged: bool = True
    ) -> tuple[Array, Array, object] | None:
        """Positions (J,), velocities (J,), and a value that changes when they are not smooth.

        None if a joint that matters is silent or `judged` at fault. Unless `causal`, gaps stay NaN.
        """
        if len(self.streams) == 1 and len((only := self.streams[0]).columns) == self._count:
            state = only.at(stamp_ns, causal)
            if state and not state[2].fault:
                return state[0], state[1], (state[2].start_ns, state[2].revision)
        position = np.full(self._count, 0.0 if causal else np.nan)
        velocity, sources = np.zeros(self._count), []
        faults = np.full(self._count, "", object)
        running = any(len(each.stamps) > 2 for each in self.streams)  # a newcomer blanks nothing
        for stream in self.ranked(stamp_ns):
            columns = stream.columns
            if state := stream.at(stamp_ns, causal):
                knot = state[2]
                position[columns], faults[columns] = state[0], knot.fault * judged
                new = causal and running and knot.start_ns == stream.stamps[-1]
                velocity[columns] = np.nan_to_num(state[1]) if new else state[1]
                overdue = stream.overdue(stamp_ns, _SILENT)
                sources.append((id(stream), knot.start_ns, knot.revision, overdue, new))
            elif (index := stream.index(stamp_ns)) >= 0:
                position[columns] = stream.values[index].position
                if stream.overdue(stamp_ns, _SILENT):
                    faults[columns] = "Their positions are frozen or no longer published."
        if (wrong := faults.astype(bool) & self.heavy).any():
            self.fault = (
                f"No output without {self.names(np.flatnonzero(wrong))}. {faults[wrong][0]}"
            )
            return None
        return (position, velocity, frozenset(sources)) if sources else None

    def ranked(self, stamp_ns: int) -> list[JointStream]:
        """The publishers, the best last: the fastest of those that are on time."""

        def rank(each: JointStream) -> tuple[bool, bool, int]:
            count = each.index(stamp_ns) - each.index(stamp_ns - 2 * self._rules.max_age_ns)
            return each.locate(stamp_ns) is not None, not each.overdue(stamp_ns, _OVERDUE), count

        return sorted((each for each in self.streams if each.stamps), key=rank)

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
        self._peers.remove(stream)
        self._by_layout = {key: each for key, each in self._by_layout.items() if each is not stream}
        self._layout = ()

    def names(self, columns: Iterable[int]) -> str:
        return listed(self._model.joint_names[column] for column in sorted(columns))

    def _find(
        self, names: tuple[str, ...], fields: int, bare: bool
    ) -> tuple[JointStream | None, np.ndarray | None]:
        """The stream for these names, and where its row is in theirs unless that is in order."""
        model = self._model
        columns, take = _places(model.joint_names, names, fields)
        if len(columns) < len(names):
            known = {joint.name for joint in model.description.joints.values()}
            if unknown := [name for name in names if name not in known]:
                hint = _hint(unknown[0], model.joint_names) if self._count else ""
                text = f"Ignoring joints not in the URDF: {listed(unknown)}. {hint}"
                self._rules.health.warn("unknown joints", text)
        stream = self._by_layout.get(key := (columns, fields, bare))
        if stream is None and (columns or not self._count):
            if len(self.streams) > self._count + 8:
                self.retire(min(self.streams, key=lambda each: each.stamps[-1:]))
            stream = JointStream(columns, fields, self._weight, self._rules, self._peers)
            self._by_layout[key] = stream
            self.streams.append(stream)
            self._peers.append(stream)
            self.has_efforts |= fields > 2
        return stream, None if names == model.joint_names else take


_hint = lru_cache(maxsize=8)(closest)


@lru_cache(maxsize=32)
def _places(
    joints: tuple[str, ...], names: tuple[str, ...], fields: int
) -> tuple[tuple[int, ...], np.ndarray]:
    places = {name: place for place, name in enumerate(names)}
    columns = tuple(column for column, name in enumerate(joints) if name in places)
    take = [
        places[joints[each]] + field * len(names) for field in range(fields) for each in columns
    ]
    return columns, np.array(take, int)


def _carried_shares(model: RobotModel) -> Array:
    """(J,): the share of the mass that each joint moves. All of it, for a joint of a leg."""
    tree = model.pinocchio
    masses = np.array([sum(tree.inertias[j].mass for j in each) for each in tree.subtrees])
    for foot in model.feet:
        masses[list(tree.supports[tree.frames[model.frames[foot.link]].parentJoint])] = model.mass
    return np.asarray(masses[2:] @ (model.velocity_map[6:, 6:] != 0.0) / model.mass)


def listed(names: Iterable[str]) -> str:
    return first_few([name[:60] for name in names], 40)
