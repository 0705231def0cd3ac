"""One motion of one robot at a fixed rate, and the order of its joints."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import IDENTITY
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.clips import fields as keys
from centroidal_ros.recordings.clips.fields import Fields, find_key, numbers, printable, texts
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import UP_TURNS, stamps_at
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

# Frames that are sampled, so that a long clip opens quickly: to check it, and to match its parts.
CHECKED_FRAMES, MATCHED_FRAMES = 20_000, 32
ALL = slice(None)


class JointOrder(NamedTuple):
    kind: str  # one of JOINT_ORDERS, or "" for names
    description: str
    names: tuple[str, ...]  # by column; a name that the URDF lacks is ignored


def usual_orders(model: RobotModel, fields: Fields) -> list[JointOrder]:
    """The orders in which simulators list a URDF's joints; within a kind, the likeliest first."""
    tree, moving = model.description, _moving_joints(model)
    chains = [[j for j in tree.chain(link) if j.kind != "fixed"] for link in moving]
    orders = [JointOrder("urdf", "in the URDF's file order", model.joint_names)]
    sort_keys: dict[str, list[list]] = {
        "by joint name": [[j.name for j in chain] for chain in chains],
        "by link name": [[j.child for j in chain] for chain in chains],
        "in file order": [[list(tree.links).index(j.child) for j in chain] for chain in chains],
    }
    for siblings, paths in sort_keys.items():
        path_to = dict(zip(moving.values(), paths, strict=True))
        deep = tuple(sorted(path_to, key=path_to.__getitem__))
        broad = tuple(sorted(deep, key=lambda name: len(path_to[name])))
        orders.append(JointOrder("breadth-first", f"breadth-first, siblings {siblings}", broad))
        orders.insert(1, JointOrder("depth-first", f"depth-first, siblings {siblings}", deep))
    if key := find_key(fields, *keys.BODY_NAMES):
        names = tuple(moving[link] for link in texts(fields, key) if link in moving)
        orders.append(JointOrder("", f"in the order of {key}", names))
    return orders


def named_order(names: Sequence[str], source: str, model: RobotModel) -> JointOrder:
    """Match names to the URDF's, which may differ in case or by `_joint`, or name the links."""
    known = {_plain(link): joint for link, joint in _moving_joints(model).items()}
    known |= {_plain(joint): joint for joint in model.joint_names}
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


def _moving_joints(model: RobotModel) -> dict[str, str]:
    """The model's `joint_names`, by the link that each moves."""
    return {k: j.name for k, j in model.description.joints.items() if j.name in model.joint_names}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]|(joint|link)$", "", name.lower())


@dataclass
class Clip:
    """A file's N poses in its own order and precision, uncopied, and the way to read them."""

    name: str
    fps: float
    fields: Fields  # everything that the file holds
    model: RobotModel
    position: np.ndarray  # (N, 3) [m] of the root link, world frame
    quaternion: np.ndarray  # (N, 4)
    joints: np.ndarray  # (N, columns)
    first_joint: int  # the column of `joints` in its key, which may start with the root's pose
    quat_order: str
    joint_order: JointOrder
    up: str = "z"  # the stored axis that points up
    assumptions: list[str] = field(default_factory=list)  # what the file left unsaid
    problems: list[str] = field(default_factory=list)  # where it contradicts itself or the URDF
    checks: dict[str, float] = field(default_factory=dict)  # the figures behind those

    @property
    def frames(self) -> int:
        return len(self.position)

    @property
    def columns(self) -> dict[int, int]:
        """For each of the model's joints that the clip has, its column in `joints`."""
        ours, stored = self.model.joint_names, self.joint_order.names
        return {ours.index(name): column for column, name in enumerate(stored) if name in ours}

    @property
    def to_z_up(self) -> Rotation:
        return Rotation.from_rotvec(np.multiply(UP_TURNS[self.up], np.pi / 2))

    def find(self, *names: str) -> str:
        return find_key(self.fields, *names)

    def rows(self, key: str, *shape: int | None) -> np.ndarray:
        """The `numbers` under a key that has one array of this shape for each frame."""
        return numbers(self.fields, key, self.frames, *shape)

    def sample(self, most: int = CHECKED_FRAMES) -> slice:
        """All frames, or up to `most` at even steps."""
        return slice(None, None, -(-self.frames // most))

    def base_pose(self, frames: slice = ALL) -> Array:
        """(n, 7): the root's position [m] and unit quaternion, xyzw, in the world frame."""
        position, xyzw = self.position[frames], self.as_xyzw(self.quaternion[frames].astype(float))
        xyzw /= np.linalg.norm(xyzw, axis=1, keepdims=True)
        if self.up != "z":
            position = position @ self.to_z_up.as_matrix().T
            xyzw = (self.to_z_up * Rotation.from_quat(xyzw)).as_quat()
        return np.hstack((position, xyzw))

    def as_xyzw(self, quaternions: np.ndarray) -> np.ndarray:
        return np.roll(quaternions, -1, axis=-1) if self.quat_order == "wxyz" else quaternions

    def joint_position(self, frames: slice = ALL) -> Array:
        """(n, J) [rad or m], in the model's order. A joint that the clip lacks is zero."""
        stored, columns = self.joints[frames], self.columns
        arranged = np.zeros((len(stored), len(self.model.joint_names)))
        arranged[:, list(columns)] = stored[:, list(columns.values())]
        return arranged

    def com(self, frames: slice = ALL) -> Array:
        """(n, 3) [m], world frame."""
        tree, data = self.model.pinocchio, self.model.scratch
        rows = self.model.configuration(self.base_pose(frames), self.joint_position(frames))
        return np.array([pin.centerOfMass(tree, data, q, False).copy() for q in rows])

    def link_poses(self, links: Collection[str], frames: slice = ALL, local: bool = False) -> Array:
        """(n, L, 4, 4) in the world, or if `local` in the root's frame."""
        model, joints = self.model, self.joint_position(frames)
        root = np.tile(IDENTITY, (len(joints), 1)) if local else self.base_pose(frames)
        poses, placed = np.empty((len(joints), len(links), 4, 4)), model.scratch.oMf
        for row, q in zip(poses, model.configuration(root, joints), strict=True):
            pin.framesForwardKinematics(model.pinocchio, model.scratch, q)
            row[:] = [placed[model.frames[link]].homogeneous for link in links]
        return poses

    def joint_turns(self, frames: slice = ALL) -> dict[str, Array]:
        """The rotation vector (n, 3) [rad] of each joint that turns, as `pose_aa` has them."""
        joints = {joint.name: joint for joint in self.model.description.joints.values()}
        return {
            name: np.outer(angles.astype(float), joints[name].axis)
            for name, angles in zip(self.joint_order.names, self.joints[frames].T, strict=True)
            if name in self.model.joint_names and joints[name].kind != "prismatic"
        }

    def pose_aa_rows(self) -> dict[str, int]:
        """The row in `pose_aa` of each joint that turns. Fixed bodies may have rows too."""
        few, names = self.sample(MATCHED_FRAMES), self.joint_order.names
        stored, turns = keys.axis_angles(self.fields, self.frames)[few], self.joint_turns(few)
        rows, row = {}, 0
        for name in names:
            row += 1
            if name in turns and stored.shape[1] != 1 + len(names):
                # The row that fits best, and of several the next.
                gaps = np.abs(stored - turns[name][:, None]).mean(axis=(0, 2))
                row = int((gaps + 1e-5 * ((np.arange(len(gaps)) - row) % len(gaps))).argmin())
            rows[name] = row
        return {name: rows[name] for name in turns}

    def plain_fields(self) -> Fields:
        """The motion and its contact labels, in a form that states every convention."""
        position, quaternion = np.hsplit(self.base_pose(), [3])
        root = {"root_pos": position, "root_rot": quaternion, "quat_order": "xyzw"}
        joints = {"dof_pos": self.joint_position(), "dof_names": list(self.model.joint_names)}
        labels = {key: self.fields[key] for key in keys.CONTACTS if key in self.fields}
        return {"fps": self.fps, **root, **joints, **labels}

    def tracks(self) -> Iterator[RobotTrack]:
        """The poses alone: stored velocities are in axes that no format states."""
        for first in range(0, self.frames, CHUNK_ROWS):
            frames = slice(first, first + CHUNK_ROWS)
            pose, joints = self.base_pose(frames), self.joint_position(frames)
            stamps_ns, names = stamps_at(self.fps, first, len(pose)), self.model.joint_names
            yield RobotTrack(
                stamps_ns, names, joints, base_position=pose[:, :3], base_quat_xyzw=pose[:, 3:]
            )
