"""The node's output topics: which numbers of a state each carries, and where in its message.

docs/topics.md describes each.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.contacts.distribution import Distribution, distribute_wrench
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import TF_TYPE, Fields, Serialize
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.model_view import LinkFrames, transforms_fields
from centroidal_ros.messages.status import DIAGNOSTICS, status_fields, status_of
from centroidal_ros.messages.wire import Content, templates
from centroidal_ros.settings import Settings

BASE_COLUMNS = tuple(f"base/{axis}" for axis in ("vx", "vy", "vz", "wx", "wy", "wz"))
_MAX_TOKEN = 128  # characters; a whole topic name may have about 240
# From a state to a message's numbers. The state is Any, since some need its body to be a robot's.
Pick = Callable[[Any], Sequence[float]]


class Form(NamedTuple):
    """A message type, and where a topic's numbers go in it."""

    type_name: str
    fields: Callable[[Content], Fields]
    at_com: bool = False  # whether it is in the centroidal frame, and not the world's
    shape: Callable[[Any], Hashable] | None = None  # from a state to `Content.shape`


class InstantTopic:
    """A message for every instant at which all its numbers are defined."""

    def __init__(
        self, name: str, form: Form, numbers: Pick, serialize: Serialize, centroidal_frame: str
    ) -> None:
        self.name, self.type_name = name, form.type_name
        self._numbers, self._shape = numbers, form.shape
        self._frame = centroidal_frame if form.at_com else ""
        self._template = templates(form.type_name, serialize, form.fields)
        self._key: tuple[str, int, Hashable] | None = None  # of the template behind `_write`

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        numbers = self._numbers(state)
        if not isfinite(sum(numbers)):
            return None
        key = self._frame or world_frame, len(numbers), self._shape and self._shape(state)
        if key != self._key:
            self._write, self._key = self._template(*key), key
        return self._write(state.stamp_ns, numbers)


Topic = InstantTopic | MarkerTopic | LinkFrames


class Outputs:
    """Makes the topics for one node. Names are as the node gives them: "~/com", "/tf"."""

    def __init__(
        self,
        settings: Settings,
        serialize: Serialize,
        namespace: str = "/centroidal",
        marker_time_share: float = inf,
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
        self.infeasible_splits = 0  # counts up; the reader may reset it
        self._split: tuple[CentroidalState, Distribution] | None = None
        self._all: list[tuple[str, Topic]] = []  # with their full names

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
        settings, serialize, frame = self._settings, self._serialize, self.centroidal_frame
        markers = MarkerTopic(settings, serialize, self._marker_time_share, self._person)
        instant = [
            InstantTopic(name.replace("~/", self.prefix), form, numbers, serialize, frame)
            for name, form, numbers in self._table(feet)
        ]
        if settings.publish_tf and settings.is_robot:
            return [*instant, markers, LinkFrames(markers, frame, serialize)]
        return [*instant, markers]

    def encode_all(
        self, state: CentroidalState, world: str, split: Distribution | None = None
    ) -> Iterator[tuple[str, str, bytes]]:
        """Full topic name, type name and bytes of every message of one instant."""
        own = self.of_person(state.person) if state.person else self
        own._split = split and (state, split)  # if the caller has it already
        if not own._all:
            topics = own.topics(state.support.names)
            own._all = [(each.name.replace("~", self._node), each) for each in topics]
        for name, topic in own._all:
            if data := topic.encode(state, world):
                yield name, topic.type_name, data

    def distribution(self, state: CentroidalState) -> Distribution:
        """The wrench's split over the contacts, worked out once however many ask."""
        if self._split is None or self._split[0] is not state:
            self._split = state, (split := distribute_wrench(state))
            excused = state.withheld or state.support.unknown
            self.infeasible_splits += not (split.feasible or excused)
        return self._split[1]

    def _table(self, feet: Sequence[str]) -> Iterator[tuple[str, Form, Pick]]:
        settings = self._settings
        yield "~/wrench", _WRENCH, lambda s: s.force.tolist() + s.torque.tolist()
        yield "~/momentum", _TWIST, _momentum
        yield "~/com", _POINT, lambda s: s.com.tolist()
        yield "~/xcom", _POINT, lambda s: (*s.ground_points[0], s.ground.height)
        yield "~/zmp", _POINT, lambda s: (*s.ground_points[2], s.ground.height)
        if settings.gait_prior and not settings.is_robot:
            yield "~/cop_estimate", _POINT, lambda s: (*s.cop_estimate.tolist(), s.ground.height)
        yield "~/cmp", _POINT, lambda s: (*s.ground_points[1], s.ground.height)
        yield "~/com_projection", _POINT, lambda s: (*s.com.tolist()[:2], s.ground.height)
        yield (
            "~/momentum_rate",
            _TWIST,
            lambda s: s.linear_momentum_rate.tolist() + s.torque.tolist(),
        )
        yield "~/inertia", _INERTIA, _inertia
        yield "~/state", Form("nav_msgs/msg/Odometry", self._state_fields), _state
        if settings.is_robot:
            yield "~/base", _BASE, lambda s: _base_pose(s) + s.body.base_twist.tolist()
            yield "~/joint_states", _JOINTS, _joints
            yield "~/momentum_matrix", _MATRIX, lambda s: s.body.momentum_matrix.T.ravel().tolist()
            if settings.may_feel_pushes:
                yield "~/cop", _POINT, lambda s: (*s.cop.tolist(), s.ground.height)
                yield "~/external_wrench", _WRENCH, lambda s: s.external_wrench.tolist()
        with_com, with_base = settings.publish_tf, settings.publish_base_tf and settings.is_robot
        if with_com or with_base:
            yield "/tf", *self._frames(with_com, with_base)
        yield "~/support", _POLYGON, _support
        yield "~/margins", _VECTOR, lambda s: s.margins.tolist()
        for index, name in enumerate(topic_tokens(feet)):
            yield f"~/contacts/{name}", _WRENCH, self._share_of(index)
        if feet:
            yield "~/contacts/other", _WRENCH, self._other_share
        status = Form(DIAGNOSTICS, self._status_fields, shape=lambda s: status_of(s, settings))
        yield "~/status", status, lambda s: ()

    def _frames(self, with_com: bool, with_base: bool) -> tuple[Form, Pick]:
        def children(state: Any) -> tuple[str, ...]:
            com = (self.centroidal_frame,) if with_com else ()
            return (*com, state.body.base_link) if with_base else com

        def poses(state: CentroidalState) -> list[float]:
            com = [*state.com.tolist(), *_UNTURNED] if with_com else []
            return com + _base_pose(state) if with_base else com

        return Form(TF_TYPE, transforms_fields, shape=children), poses

    def _share_of(self, foot: int) -> Pick:
        return lambda state: self.distribution(state).wrenches[foot].tolist()

    def _other_share(self, state: CentroidalState) -> Sequence[float]:
        return self.distribution(state).other.tolist() if state.support.patches.any else (0.0,) * 6

    def _status_fields(self, content: Content) -> Fields:
        return status_fields(content.stamp_ns, self.namespace, content.shape)

    def _state_fields(self, content: Content) -> Fields:
        covariances = np.zeros((2, 6, 6))  # of the pose and the twist
        blocks = np.reshape(content.numbers[9:], (3, 3, 3))
        covariances[0, :3, :3], covariances[1, :3, :3], covariances[1, 3:, 3:] = blocks
        of_pose, of_twist = covariances.reshape(2, 36).tolist()
        return content.stamped(
            child_frame_id=self.centroidal_frame,
            pose={"pose": make.pose([*content.numbers[:3], *_UNTURNED]), "covariance": of_pose},
            twist={"twist": make.twist(content.numbers[3:9]), "covariance": of_twist},
        )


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


def _momentum(state: CentroidalState) -> Sequence[float]:
    x, y, z = state.com_velocity.tolist()  # on floats, since this runs at the control rate
    return state.mass * x, state.mass * y, state.mass * z, *state.angular_momentum.tolist()


def _inertia(state: CentroidalState) -> Sequence[float]:
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = state.inertia.tolist()
    return state.mass, xx, xy, xz, yy, yz, zz


def _state(state: CentroidalState) -> Sequence[float]:
    motion = state.com.tolist() + state.com_velocity.tolist() + state.angular_velocity.tolist()
    return [*motion, *state.body.covariances.ravel().tolist()]


def _support(state: CentroidalState) -> Sequence[float]:
    return [number for x, y in state.support.polygon for number in (x, y, state.ground.height)]


def _base_pose(state: Any) -> list[float]:
    return [*state.body.base_position.tolist(), *state.body.base_quat_xyzw.tolist()]


def _joints(state: Any) -> Sequence[float]:
    return [*state.body.joint_position.tolist(), *state.body.joint_velocity.tolist()]


def _inertia_fields(content: Content) -> Fields:
    names = "m", "ixx", "ixy", "ixz", "iyy", "iyz", "izz"
    return content.stamped(inertia=dict(zip(names, content.numbers, strict=True)))


def _polygon_fields(content: Content) -> Fields:
    corners = np.reshape(content.numbers, (-1, 3))
    return content.stamped(polygon={"points": [make.vector(each) for each in corners]})


def _base_fields(content: Content) -> Fields:
    return content.stamped(**make.odometry(content.shape, content.numbers[:7], content.numbers[7:]))


def _joints_fields(content: Content) -> Fields:
    position, velocity = np.reshape(content.numbers, (2, -1)).tolist()
    return content.stamped(name=list(content.shape), position=position, velocity=velocity)


def _matrix_fields(content: Content) -> Fields:
    columns = [make.twist(each) for each in np.reshape(content.numbers, (-1, 6))]
    return content.stamped(joint_names=[*BASE_COLUMNS, *content.shape], twist=columns)


def _geometry(kind: str, field: str, place: Callable[..., Fields], at_com: bool = False) -> Form:
    """A type of geometry_msgs that has a header and one field."""
    type_name = f"geometry_msgs/msg/{kind}"
    return Form(type_name, lambda c: c.stamped(**{field: place(c.numbers)}), at_com)


_UNTURNED = 0.0, 0.0, 0.0, 1.0  # the centroidal frame has the world's axes
_POINT = _geometry("PointStamped", "point", make.vector)
_VECTOR = _geometry("Vector3Stamped", "vector", make.vector)
_WRENCH = _geometry("WrenchStamped", "wrench", make.wrench, at_com=True)
_TWIST = _geometry("TwistStamped", "twist", make.twist, at_com=True)
_INERTIA = Form("geometry_msgs/msg/InertiaStamped", _inertia_fields, at_com=True)
_POLYGON = Form("geometry_msgs/msg/PolygonStamped", _polygon_fields)
_BASE = Form("nav_msgs/msg/Odometry", _base_fields, shape=lambda s: s.body.base_link)
_JOINTS = Form("sensor_msgs/msg/JointState", _joints_fields, shape=lambda s: s.body.joint_names)
_MATRIX = Form("sensor_msgs/msg/MultiDOFJointState", _matrix_fields, True, _JOINTS.shape)
