"""The node's output topics. docs/topics.md describes each."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from centroidal_ros.contacts.distribution import Distribution, distribute_wrench
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import Fields, Serialize, header
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.model_view import LinkFrames
from centroidal_ros.messages.status import status_fields, status_of
from centroidal_ros.messages.topic import Content, InstantTopic, Numbers, Topic
from centroidal_ros.settings import Settings

BASE_COLUMNS = tuple(f"base/{axis}" for axis in ("vx", "vy", "vz", "wx", "wy", "wz"))
_MAX_TOKEN = 128  # characters; a whole topic name may have about 240
# A state, as Any where its body is known to be a robot's, to a message's numbers.
Pick = Callable[[Any], Numbers]


class Outputs:
    """Makes the topics for one node. Names are as the node gives them: "~/com", "/tf"."""

    def __init__(
        self,
        settings: Settings,
        serialize: Serialize,
        namespace: str = "/centroidal",
        marker_time_share: float = math.inf,
        person: str = "",
    ) -> None:
        """`namespace` is what "~" stands for: the node's full name. `person` is a topic token."""
        self._settings, self._serialize, self._node = settings, serialize, namespace
        self._marker_time_share, self._person = marker_time_share, person
        self.prefix = f"~/people/{person}/" if person else "~/"
        self.namespace = self.prefix.replace("~", namespace).rstrip("/")
        frame = settings.centroidal_frame or f"{namespace.rpartition('/')[0]}/centroidal"
        self.centroidal_frame = f"{frame}/{person}".strip("/")
        self.people: dict[str, Outputs] = {}  # by id; the owner may take out those who have left
        self._markers = MarkerTopic(settings, serialize, marker_time_share, person)
        self._split: tuple[CentroidalState, Distribution] | None = None
        self._all: list[Topic] = []
        self.infeasible_splits = 0  # counts up; the reader may reset it

    def of_person(self, name: str) -> "Outputs":
        """The topics of one among several people, under ~/people/<id>/."""
        if name not in self.people:
            token = topic_token(name, "person", [each._person for each in self.people.values()])
            self.people[name] = Outputs(
                self._settings, self._serialize, self._node, self._marker_time_share, token
            )
        return self.people[name]

    def topics(self, feet: Sequence[str]) -> list[Topic]:
        """Every topic, the most urgent first."""
        settings = self._settings
        topics = list(self._centroidal())
        if settings.is_robot:
            topics += self._robot()
        if settings.publish_tf or (settings.publish_base_tf and settings.is_robot):
            topics.append(self._topic("/tf", "tf2_msgs/TFMessage", *self._transforms()))
        topics += self._balance(feet)
        if settings.publish_tf and settings.is_robot:
            topics.append(LinkFrames(self._markers, self.centroidal_frame, self._serialize))
        return topics

    def encode_all(
        self, state: CentroidalState, world: str, split: Distribution | None = None
    ) -> Iterator[tuple[str, str, bytes]]:
        """Full topic name, type name and bytes of every message of one instant."""
        own = self.of_person(state.person) if state.person else self
        own._split = split and (state, split)  # if the caller has it already
        own._all = own._all or own.topics(state.support.names)
        for topic in own._all:
            if data := topic.encode(state, world):
                yield topic.name.replace("~", self._node), topic.type_name, data

    def distribution(self, state: CentroidalState) -> Distribution:
        """The wrench's split over the contacts, worked out once however many ask."""
        if self._split is None or self._split[0] is not state:
            self._split = state, distribute_wrench(state)
            self.infeasible_splits += not (
                self._split[1].feasible or state.withheld or state.support.elsewhere
            )
        return self._split[1]

    def _centroidal(self) -> Iterator[Topic]:
        yield self._wrench("~/wrench", lambda s: s.force.tolist() + s.torque.tolist())
        yield self._twist("~/momentum", _momentum_numbers)
        yield self._point("~/com", lambda s: s.com.tolist())
        yield self._point("~/xcom", lambda s: (*s.ground_points[0], s.ground.height))
        yield self._point("~/zmp", lambda s: (*s.ground_points[2], s.ground.height))
        if self._settings.gait_prior and not self._settings.is_robot:
            yield self._ground_point("~/cop_estimate", lambda s: s.cop_estimate)
        yield self._point("~/cmp", lambda s: (*s.ground_points[1], s.ground.height))
        yield self._ground_point("~/com_projection", lambda s: s.com[:2])
        yield self._twist(
            "~/momentum_rate", lambda s: s.linear_momentum_rate.tolist() + s.torque.tolist()
        )
        yield self._topic(
            "~/inertia",
            "geometry_msgs/InertiaStamped",
            _inertia_numbers,
            lambda c: self._at_com(c, inertia=dict(zip(_INERTIA_FIELDS, c.numbers, strict=True))),
        )
        yield self._topic("~/state", "nav_msgs/Odometry", _state_numbers, self._state_fields)

    def _robot(self) -> Iterator[Topic]:
        yield self._topic(
            "~/base",
            "nav_msgs/Odometry",
            lambda s: _base_pose(s) + s.body.base_twist.tolist(),
            lambda c: _in_world(
                c,
                child_frame_id=c.shape,
                pose={"pose": make.pose(c.numbers[:7])},
                twist={"twist": make.twist(c.numbers[7:])},
            ),
            lambda s: s.body.base_link,
        )
        yield self._topic(
            "~/joint_states",
            "sensor_msgs/JointState",
            lambda s: s.body.joint_position.tolist() + s.body.joint_velocity.tolist(),
            lambda c: _in_world(
                c,
                name=list(c.shape),
                position=list(c.numbers[: len(c.shape)]),
                velocity=list(c.numbers[len(c.shape) :]),
            ),
            lambda s: s.body.joint_names,
        )
        yield self._topic(
            "~/momentum_matrix",
            "sensor_msgs/MultiDOFJointState",
            lambda s: s.body.momentum_matrix.T.ravel().tolist(),
            lambda c: self._at_com(
                c,
                joint_names=[*BASE_COLUMNS, *c.shape],
                twist=[make.twist(column) for column in _groups(c.numbers, 6)],
            ),
            lambda s: s.body.joint_names,
        )
        if self._settings.may_feel_pushes:
            yield self._ground_point("~/cop", lambda s: s.cop)
            yield self._wrench("~/external_wrench", lambda s: s.external_wrench.tolist())

    def _balance(self, feet: Sequence[str]) -> Iterator[Topic]:
        yield self._topic(
            "~/support",
            "geometry_msgs/PolygonStamped",
            lambda s: [n for x, y in s.support.polygon for n in (x, y, s.ground.height)],
            lambda c: _in_world(
                c, polygon={"points": [make.vector(point) for point in _groups(c.numbers, 3)]}
            ),
        )
        yield self._topic(
            "~/margins",
            "geometry_msgs/Vector3Stamped",
            lambda s: s.margins.tolist(),
            lambda c: _in_world(c, vector=make.vector(c.numbers)),
        )
        for index, name in enumerate(topic_tokens(feet)):
            yield self._wrench(f"~/contacts/{name}", self._share_of(index))
        if feet:
            yield self._wrench("~/contacts/other", self._other_share)
        yield self._topic(
            "~/status",
            "diagnostic_msgs/DiagnosticArray",
            lambda s: (),
            lambda c: status_fields(c.stamp_ns, self.namespace, c.shape),
            lambda s: status_of(s, self._settings),
        )
        yield self._markers

    def _share_of(self, foot: int) -> Pick:
        return lambda state: self.distribution(state).wrenches[foot].tolist()

    def _other_share(self, state: CentroidalState) -> Numbers:
        return self.distribution(state).other.tolist() if state.support.patches.any else (0.0,) * 6

    def _transforms(self) -> tuple[Pick, Callable[[Content], Fields], Callable[[Any], str]]:
        with_com = self._settings.publish_tf
        with_base = self._settings.publish_base_tf and self._settings.is_robot

        def numbers(state: Any) -> Numbers:
            com = [*state.com.tolist(), 0.0, 0.0, 0.0, 1.0] if with_com else []
            return com + _base_pose(state) if with_base else com

        def fields(content: Content) -> Fields:
            children = [self.centroidal_frame] * with_com + [content.shape] * with_base
            return {
                "transforms": [
                    _in_world(content, child_frame_id=child, transform=make.transform(pose))
                    for child, pose in zip(children, _groups(content.numbers, 7), strict=True)
                    if child != content.world_frame  # a fixed base can be the world itself
                ]
            }

        return numbers, fields, lambda state: state.body.base_link if with_base else ""

    def _state_fields(self, content: Content) -> Fields:
        com, twist = content.numbers[:3], content.numbers[3:9]
        of_com, of_velocity, of_turning = _groups(content.numbers[9:], 9)
        return _in_world(
            content,
            child_frame_id=self.centroidal_frame,
            pose={
                "pose": make.pose([*com, 0.0, 0.0, 0.0, 1.0]),
                "covariance": _block_diagonal(of_com, [0.0] * 9),
            },
            twist={
                "twist": make.twist(twist),
                "covariance": _block_diagonal(of_velocity, of_turning),
            },
        )

    def _topic(self, name: str, kind: str, numbers: Pick, fields: Any, shape: Any = None) -> Topic:
        name, kind = name.replace("~/", self.prefix), kind.replace("/", "/msg/")
        return InstantTopic(name, kind, self._serialize, numbers, fields, shape)

    def _at_com(self, content: Content, **fields: Any) -> Fields:
        return {"header": header(content.stamp_ns, self.centroidal_frame), **fields}

    def _wrench(self, name: str, numbers: Pick) -> Topic:
        return self._topic(name, "geometry_msgs/WrenchStamped", numbers, self._wrench_fields)

    def _wrench_fields(self, content: Content) -> Fields:
        return self._at_com(content, wrench=make.wrench(content.numbers))

    def _twist(self, name: str, numbers: Pick) -> Topic:
        return self._topic(
            name,
            "geometry_msgs/TwistStamped",
            numbers,
            lambda c: self._at_com(c, twist=make.twist(c.numbers)),
        )

    def _point(self, name: str, numbers: Pick) -> Topic:
        return self._topic(
            name,
            "geometry_msgs/PointStamped",
            numbers,
            lambda c: _in_world(c, point=make.vector(c.numbers)),
        )

    def _ground_point(self, name: str, point: Callable[[CentroidalState], Array]) -> Topic:
        return self._point(name, lambda s: [*point(s).tolist(), s.ground.height])


def topic_tokens(feet: Sequence[str]) -> list[str]:
    tokens: list[str] = []
    for name in feet:
        tokens.append(topic_token("foot_other" if name == "other" else name, "foot", tokens))
    return tokens


def topic_token(name: str, kind: str, taken: Sequence[str]) -> str:
    """A name made legal in a topic, and distinct. `kind` leads one that starts with no letter."""
    token = re.sub(r"[^A-Za-z0-9]+", "_", name)[:_MAX_TOKEN].strip("_")
    if not token[:1].isalpha():
        token = f"{kind}_{token}"
    while token in taken:
        token = f"{token.rstrip('_')}_{len(taken) + 1}"
    return token


_INERTIA_FIELDS = ("m", "ixx", "ixy", "ixz", "iyy", "iyz", "izz")


def _momentum_numbers(state: CentroidalState) -> Numbers:
    x, y, z = state.com_velocity.tolist()  # on floats, since this runs at the control rate
    return state.mass * x, state.mass * y, state.mass * z, *state.angular_momentum.tolist()


def _inertia_numbers(state: CentroidalState) -> Numbers:
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = state.inertia.tolist()
    return state.mass, xx, xy, xz, yy, yz, zz


def _state_numbers(state: CentroidalState) -> Numbers:
    parts = state.com, state.com_velocity, state.angular_velocity, state.body.covariances.ravel()
    return [number for part in parts for number in part.tolist()]


def _base_pose(state: Any) -> list[float]:
    return [*state.body.base_position.tolist(), *state.body.base_quat_xyzw.tolist()]


def _in_world(content: Content, **fields: Any) -> Fields:
    return {"header": header(content.stamp_ns, content.world_frame), **fields}


def _groups(numbers: Numbers, size: int) -> list[Numbers]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def _block_diagonal(upper: Numbers, lower: Numbers) -> list[float]:
    """A row-major 6 × 6 matrix from two row-major 3 × 3 ones."""
    zeros = [0.0] * 3
    rows = [[*row, *zeros] for row in _groups(upper, 3)]
    rows += [[*zeros, *row] for row in _groups(lower, 3)]
    return [number for row in rows for number in row]
