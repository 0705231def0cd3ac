"""One motion of one robot, at a fixed rate."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.errors import InputError, closest, first_few
from centroidal_ros.recordings.clips.fields import (
    BODY_NAMES,
    CONTACTS,
    Fields,
    find_key,
    printable,
    texts,
)
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import UP_TURNS, stamps_at
from centroidal_ros.robot.model.description import Joint
from centroidal_ros.robot.model.robot_model import RobotModel


class JointOrder(NamedTuple):
    kind: str  # one of options.JOINT_ORDERS, or "" for names
    description: str
    names: tuple[str, ...]  # by column; a name that the URDF lacks is ignored

    def arrange(self, values: np.ndarray, joint_names: tuple[str, ...]) -> Array:
        """(N, J) for `joint_names`, from the clip's columns. A joint without one is zero."""
        arranged = np.zeros((len(values), len(joint_names)))
        for column, name in enumerate(self.names):
            if name in joint_names:
                arranged[:, joint_names.index(name)] = values[:, column]
        return arranged


def usual_orders(model: RobotModel, fields: Fields) -> list[JointOrder]:
    """The orders in which simulators list a URDF's joints; within a kind, the likeliest first."""
    tree = model.description
    joints = [joint for joint in tree.joints.values() if joint.name in model.joint_names]
    links = list(tree.links)

    def path(joint: Joint, label: Callable[[Joint], Any]) -> list[Any]:
        return [label(each) for each in tree.chain(joint.child) if each.kind != "fixed"]

    labels: dict[str, Callable[[Joint], Any]] = {
        "siblings by joint name": lambda joint: joint.name,
        "siblings by link name": lambda joint: joint.child,
        "siblings in file order": lambda joint: links.index(joint.child),
    }
    orders = [JointOrder("urdf", "in the URDF's file order", model.joint_names)]
    for siblings, label in labels.items():
        paths = {joint.name: path(joint, label) for joint in joints}
        deep = sorted(paths, key=paths.__getitem__)
        broad = tuple(sorted(deep, key=lambda name: len(paths[name])))
        orders.append(JointOrder("breadth-first", f"breadth-first, {siblings}", broad))
        orders.insert(1, JointOrder("depth-first", f"depth-first, {siblings}", tuple(deep)))
    if key := find_key(fields, BODY_NAMES):
        moved_by = {joint.child: joint.name for joint in joints}
        names = tuple(moved_by[link] for link in texts(fields, key) if link in moved_by)
        orders.append(JointOrder("", f"in the order of {key}", names))
    return orders


def named_order(names: Sequence[str], source: str, model: RobotModel) -> JointOrder:
    """Match names to the URDF's, which may differ in case or by `_joint`, or name the links."""
    joints = [j for j in model.description.joints.values() if j.name in model.joint_names]
    known = {_plain(joint.child): joint.name for joint in joints}
    known |= {_plain(joint.name): joint.name for joint in joints}
    matched = tuple(
        name if name in model.joint_names else known.get(_plain(name), printable(name))
        for name in names
    )
    if repeated := [name for name, count in Counter(matched).items() if count > 1]:
        raise InputError(f"{source} names the joint '{repeated[0]}' twice.")
    unknown = [name for name in matched if name not in model.joint_names]
    if 2 * len(unknown) > len(matched):
        raise InputError(
            f"{len(unknown)} of the {len(matched)} joints in {source} are not among the URDF's "
            f"{len(model.joint_names)}, such as '{unknown[0]}'. "
            f"{closest(unknown[0], model.joint_names)} Check --urdf, or give --joint-order."
        )
    return JointOrder("", f"as {source} names them", matched)


def unmatched_joints(order: JointOrder, model: RobotModel) -> list[str]:
    """A sentence about the joints that only the clip or only the URDF has, if there are any."""
    parts = []
    if unknown := [name for name in order.names if name not in model.joint_names]:
        parts.append(f"Ignored, as the URDF cannot drive them: {first_few(unknown, 6)}.")
    if absent := [name for name in model.joint_names if name not in order.names]:
        parts.append(f"Held at zero, as the clip lacks them: {first_few(absent, 6)}.")
    counts = f"The clip has {len(order.names)} joints and the URDF {len(model.joint_names)}."
    return [" ".join([counts, *parts])] if parts else []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]|(joint|link)$", "", name.lower())


CHECKED_FRAMES = 20_000


class Stored(NamedTuple):
    """N poses in the file's own order and precision. They are not copied: they may fill memory."""

    position: np.ndarray  # (N, 3) [m] of the root link, world frame
    quaternion: np.ndarray  # (N, 4)
    joints: np.ndarray  # (N, columns)
    first_joint: int = 0  # the column of `joints` in its key, which may start with the root's pose


@dataclass
class Clip:
    """A file's poses, and the way to read them."""

    name: str
    fps: float
    fields: Fields  # everything that the file holds
    stored: Stored
    quat_order: str
    joint_order: JointOrder
    joint_names: tuple[str, ...]  # as `RobotModel.joint_names` has them
    assumptions: list[str] = field(default_factory=list)  # what the file left unsaid
    problems: list[str] = field(default_factory=list)  # where it contradicts itself or the URDF
    checks: dict[str, float] = field(default_factory=dict)  # the figures behind those
    up: str = "z"  # the stored axis that points up

    @property
    def frames(self) -> int:
        return len(self.stored.position)

    @property
    def times(self) -> Array:
        """(N,) [s] from the first frame."""
        return np.arange(self.frames) / self.fps

    def sample(self, most: int = CHECKED_FRAMES) -> slice:
        """All frames, or up to `most` at even steps."""
        return slice(None, None, -(-self.frames // most))

    def base_pose(self, frames: slice = slice(None)) -> Array:
        """(n, 7): the root's position [m] and unit quaternion, xyzw, in the world frame."""
        quaternion = self.stored.quaternion[frames].astype(float)
        quaternion /= np.linalg.norm(quaternion, axis=1, keepdims=True)
        xyzw = quaternion if self.quat_order == "xyzw" else np.roll(quaternion, -1, axis=1)
        if self.up == "z":
            return np.hstack((self.stored.position[frames], xyzw))
        turn = Rotation.from_rotvec(np.multiply(UP_TURNS[self.up], np.pi / 2))
        position = self.stored.position[frames] @ turn.as_matrix().T
        return np.hstack((position, (turn * Rotation.from_quat(xyzw)).as_quat()))

    def joint_position(self, frames: slice = slice(None)) -> Array:
        """(n, J) [rad or m], in the order of `joint_names`."""
        return self.joint_order.arrange(self.stored.joints[frames], self.joint_names)

    def configurations(self, model: RobotModel, frames: slice) -> Array:
        """(n, nq): Pinocchio's q."""
        return model.configuration(self.base_pose(frames), self.joint_position(frames))

    def plain_fields(self) -> Fields:
        """The motion and its contact labels, in a form that states every convention."""
        position, quaternion = np.hsplit(self.base_pose(), [3])
        root = {"root_pos": position, "root_rot": quaternion, "quat_order": "xyzw"}
        joints = {"dof_pos": self.joint_position(), "dof_names": list(self.joint_names)}
        labels = {key: self.fields[key] for key in CONTACTS if key in self.fields}
        return {"fps": self.fps, **root, **joints, **labels}

    def tracks(self) -> Iterator[RobotTrack]:
        """The poses alone: stored velocities are in axes that no format states."""
        for first in range(0, self.frames, CHUNK_ROWS):
            frames = slice(first, first + CHUNK_ROWS)
            pose = self.base_pose(frames)
            yield RobotTrack(
                stamps_ns=stamps_at(self.fps, first, len(pose)),
                joint_names=self.joint_names,
                joint_position=self.joint_position(frames),
                base_position=pose[:, :3],
                base_quat_xyzw=pose[:, 3:],
            )
