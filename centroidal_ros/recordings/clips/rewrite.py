"""Puts new poses into a clip's fields, along with everything that was derived from the old ones."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips import fields as keys
from centroidal_ros.recordings.clips.clip import Clip, Stored
from centroidal_ros.recordings.clips.cross_checks import axis_angles, link_poses, pose_aa_rows
from centroidal_ros.recordings.clips.fields import Fields, as_array, find_key, numbers, texts
from centroidal_ros.recordings.clips.options import UP_TURNS
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

Values = Iterator[tuple[tuple[str, ...], np.ndarray]]  # each with the keys that it may have
_ROOT_VELOCITY = ("root_lin_vel", "root_vel", "root_linear_velocity")
_ROOT_SPIN = ("root_ang_vel", "root_angular_velocity")
_BODY_VELOCITY = ("body_lin_vel_w", "body_linear_velocities")
_BODY_SPIN = ("body_ang_vel_w", "body_angular_velocities")
_MATCHED_FRAMES = 32


def rewritten(
    clip: Clip, model: RobotModel, pose: Array, joints: Array, contact: Mask
) -> tuple[dict[Any, Any], list[str]]:
    """The fields for the root's `pose` (N, 7), the model's `joints` (N, J) and `contact` (N, F).

    Each key keeps its shape, type and conventions. Also gives the arrays that have a row for each
    frame and were left alone.
    """
    old = replace(clip, up="z")  # in the file's own axes
    new = replace(old, stored=_stored(clip, pose, joints))
    fields, done = dict(clip.fields), {keys.TIMES, *keys.JOINT_NAMES, *keys.BODY_NAMES, "dof_axes"}
    for source in (_poses, _velocities, _axis_angles, _centre_of_mass, _bodies):
        with contextlib.suppress(InputError):  # the cross-checks have named a key that is unusable
            for names, values in source(old, new, model):
                done |= _put(fields, names, values)
    done |= _put(fields, keys.CONTACTS, contact)
    shapes = {k: v.shape for k, v in fields.items() if isinstance(v, np.ndarray) and k not in done}
    return fields, [keys.printable(str(k)) for k in shapes if shapes[k][:1] == (clip.frames,)]


def is_repair(original: Fields, repaired: Fields, other: Fields) -> bool:
    """Whether `other` is an earlier repair: far nearer to this one than to the original."""
    to_repaired = to_original = 0.0
    for key in (*keys.POSITION, *keys.JOINTS, *keys.BODY_POSITIONS, "pose_aa"):
        if find_key(original, [key]):
            old, new, there = (as_array(each[key], key) for each in (original, repaired, other))
            to_repaired += float(np.square(there - new).sum())
            to_original += float(np.square(there - old).sum())
    return to_repaired <= to_original / 4


def _put(fields: dict[Any, Any], names: tuple[str, ...], values: np.ndarray) -> set[str]:
    """Store `values` under those of `names` that hold as many, in the form that they have."""
    found = set()
    for key in names:
        with contextlib.suppress(InputError):
            if (stored := as_array(fields.get(key), key)).size == values.size:
                exact = stored.dtype.kind == "f" or values.dtype == bool
                array = values.reshape(stored.shape).astype(stored.dtype if exact else float)
                fields[key] = array if isinstance(fields[key], np.ndarray) else array.tolist()
                found.add(key)
    return found


def _stored(clip: Clip, pose: Array, joints: Array) -> Stored:
    back = Rotation.from_rotvec(np.multiply(UP_TURNS[clip.up], -np.pi / 2))
    turns = back * Rotation.from_quat(pose[:, 3:])
    columns = clip.stored.joints.astype(float)
    for column, name in enumerate(clip.joint_order.names):
        if name in clip.joint_names:
            columns[:, column] = joints[:, clip.joint_names.index(name)]
    quaternion = _quaternions(turns, clip.quat_order, clip.stored.quaternion)
    return Stored(back.apply(pose[:, :3]), quaternion, columns, clip.stored.first_joint)


def _quaternions(turns: Rotation, order: str, like: np.ndarray) -> Array:
    """In that order, and on the side of `like`, since readers interpolate them."""
    values = np.roll(turns.as_quat(), int(order == "wxyz"), axis=-1).reshape(like.shape)
    return np.asarray(values * np.where((values * like).sum(axis=-1, keepdims=True) < 0.0, -1, 1))


def _poses(old: Clip, new: Clip, model: RobotModel) -> Values:
    position, quaternion, joints, first = new.stored
    yield keys.POSITION, position
    yield keys.QUATERNION, quaternion
    yield keys.JOINTS, joints
    for key in ("qpos", find_key(old.fields, keys.JOINTS) * bool(first)):
        if find_key(old.fields, [key]):
            qpos = numbers(old.fields, key, old.frames, None).astype(float)
            if qpos.shape[1] >= 7 + joints.shape[1]:
                place, turn = keys.pose_columns(qpos)
                qpos[:, place], qpos[:, 7 : 7 + joints.shape[1]] = position, joints
                qpos[:, turn] = _quaternions(_root_turns(new), old.quat_order, qpos[:, turn])
                yield (key,), qpos


def _root_turns(clip: Clip) -> Rotation:
    return Rotation.from_quat(clip.base_pose()[:, 3:])


def _spin(turns: Array, fps: float) -> Array:
    """(N, ..., 3) [rad/s] in the world's axes, of rotation matrices (N, ..., 3, 3)."""
    steps = Rotation.from_matrix((turns[1:] @ turns[:-1].swapaxes(-1, -2)).reshape(-1, 3, 3))
    spins = steps.as_rotvec().reshape(-1, *turns.shape[1:-1]) * fps
    return np.concatenate((spins[:1], (spins[1:] + spins[:-1]) / 2, spins[-1:]))


def _velocities(old: Clip, new: Clip, model: RobotModel) -> Values:
    def twists(clip: Clip) -> Array:
        """(2, 2, N, 3): linear and angular, each in the world's axes and in the root's."""
        turns = _root_turns(clip)
        linear = np.gradient(clip.stored.position.astype(float), axis=0) * clip.fps
        both = linear, _spin(turns.as_matrix(), clip.fps)
        return np.array([(each, turns.inv().apply(each)) for each in both])

    before, after = twists(old), twists(new)

    def like(stored: np.ndarray, kind: int) -> Array:
        """No format states the axes, so they are those that the old values fit."""
        return np.asarray(after[kind, np.square(before[kind] - stored).sum(axis=(1, 2)).argmin()])

    joints = np.gradient(np.unwrap(new.stored.joints, axis=0), axis=0) * new.fps
    yield keys.JOINT_VELOCITY, joints
    for kind, names in enumerate((_ROOT_VELOCITY, _ROOT_SPIN)):
        if key := find_key(old.fields, names):
            yield (key,), like(numbers(old.fields, key, old.frames, 3), kind)
    if key := find_key(old.fields, keys.JOINT_VELOCITY):
        qvel = numbers(old.fields, key, old.frames, None)
        if qvel.shape[1] >= 6 + joints.shape[1]:  # MuJoCo's starts with the root's twist
            root = like(qvel[:, :3], 0), like(qvel[:, 3:6], 1)
            yield (key,), np.hstack((*root, joints, qvel[:, 6 + joints.shape[1] :]))


def _axis_angles(old: Clip, new: Clip, model: RobotModel) -> Values:
    if find_key(old.fields, ["pose_aa"]):
        turns, positions = axis_angles(old.fields, old.frames).astype(float), new.joint_position()
        for joint, row in pose_aa_rows(old, model):
            turns[:, row] = np.outer(positions[:, model.joint_names.index(joint.name)], joint.axis)
        turns[:, 0] = _root_turns(new).as_rotvec()
        yield ("pose_aa",), turns


def _centre_of_mass(old: Clip, new: Clip, model: RobotModel) -> Values:
    if find_key(old.fields, ["com_pos"]):
        tree, data, poses = model.pinocchio, model.scratch, new.configurations(model, slice(None))
        com = np.array([pin.centerOfMass(tree, data, q, False).copy() for q in poses])
        yield ("com_pos",), com
        yield ("com_vel",), np.gradient(com, axis=0) * new.fps


def _bodies(old: Clip, new: Clip, model: RobotModel) -> Values:
    if key := find_key(old.fields, keys.BODY_POSITIONS):
        stored = numbers(old.fields, key, old.frames, None, 3)
        poses = np.tile(np.eye(4), (*stored.shape[:2], 1, 1))
        poses[..., :3, 3] = stored
        if turned := find_key(old.fields, keys.BODY_QUATERNIONS):
            like = numbers(old.fields, turned, *stored.shape[:2], 4)
            xyzw = np.roll(like, -int(old.quat_order == "wxyz"), axis=-1).reshape(-1, 4)
            xyzw = np.where(xyzw.any(axis=1, keepdims=True), xyzw, (0, 0, 0, 1))
            poses[..., :3, :3] = (
                Rotation.from_quat(xyzw).as_matrix().reshape(-1, len(like[0]), 3, 3)
            )
        poses = _carried(poses, old, new, model, local=False, turned=bool(turned))
        yield keys.BODY_POSITIONS, poses[..., :3, 3]
        yield _BODY_VELOCITY, np.gradient(poses[..., :3, 3], axis=0) * new.fps
        if turned:
            turns = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3))
            yield (turned,), _quaternions(turns, old.quat_order, like)
            yield _BODY_SPIN, _spin(poses[..., :3, :3], new.fps)
    if find_key(old.fields, ["local_body_pos"]):
        stored = numbers(old.fields, "local_body_pos", old.frames, None, 3)
        poses = np.tile(np.eye(4), (*stored.shape[:2], 1, 1))
        poses[..., :3, 3] = stored
        poses = _carried(poses, old, new, model, local=True, turned=False)
        yield ("local_body_pos",), poses[..., :3, 3]


def _carried(
    poses: Array, old: Clip, new: Clip, model: RobotModel, local: bool, turned: bool
) -> Array:
    """Bodies' `poses` (N, B, 4, 4), moved along with their links. `local`: in the root's frame."""
    configurations = [clip.configurations(model, slice(None)) for clip in (old, new)]
    for each in configurations if local else ():
        each[:, :7] = (0, 0, 0, 0, 0, 0, 1)
    before, after = (link_poses(model, each) for each in configurations)
    few, columns = old.sample(_MATCHED_FRAMES), slice(0 if turned else 3, 4)
    gaps = (poses[few, :, None] - before[few, None])[..., :3, columns]
    costs, links = np.sqrt(np.square(gaps).sum(axis=(3, 4))).mean(axis=0), list(model.frames)
    # Links may coincide while a joint is at zero. Then names decide, or else the joints' order.
    children = {joint.name: link for link, joint in model.description.joints.items()}
    names = [model.root_link, *map(children.get, old.joint_order.names)]
    still = (np.abs(poses[..., :3, 3]).max(axis=(0, 2)) == 0.0) & (
        not local
    )  # as MuJoCo's world is
    names, preference = [None] * int(still[0]) + names, 1e-3
    if key := find_key(old.fields, keys.BODY_NAMES):
        names, preference = list(texts(old.fields, key)), np.inf
    for body, name in enumerate(names[: len(costs)]):
        if name in links:
            costs[body, links.index(name)] -= preference
    chosen = costs.argmin(axis=1)
    moved = after[:, chosen] @ np.linalg.inv(before[:, chosen]) @ poses
    named = np.isinf(costs).any(axis=1)
    moved[:, named] = after[:, chosen[named]]  # even if the file had it elsewhere
    return np.where(still[:, None, None], poses, moved)
