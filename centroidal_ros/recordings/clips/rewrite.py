"""Puts new poses or a new rate into a clip's fields, with everything that was derived from them."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.clips import fields as keys
from centroidal_ros.recordings.clips.clip import Clip, Stored
from centroidal_ros.recordings.clips.cross_checks import axis_angles, link_poses, pose_aa_rows
from centroidal_ros.recordings.clips.fields import (
    CONTACTS,
    JOINTS,
    Fields,
    as_array,
    find_key,
    numbers,
    pose_columns,
    texts,
)
from centroidal_ros.recordings.recording import UP_TURNS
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


# The power of the factor by which a quantity grows, from the words of its key.
_POWERS = (
    (re.compile(r"(^|_)(q?vel|vels|velocity|velocities|gvs|gavs|dvs)(_|$)"), 1),
    (re.compile(r"(^|_)(acc|accel|acceleration|accelerations)(_|$)"), 2),
    (re.compile(r"^(dt|duration|time|times|timestamps)$"), -1),
)


def retimed(clip: Clip, factor: float, keep_rate: bool) -> dict[Any, Any]:
    """The clip's fields for a motion `factor` times as fast, with every key kept.

    Changing `fps` leaves every pose as it is. Where the format has no rate, or its readers step
    one frame for each control step, `keep_rate` resamples the frames instead.
    """
    fields = {key: _rescaled(key, value, factor) for key, value in clip.fields.items()}
    if not keep_rate:
        return {**fields, "fps": clip.fps * factor}
    frames = int((clip.frames - 1) / factor) + 1
    if frames < 3:
        raise InputError(
            f"{clip.name} would have only {frames} frames at {factor:g} times the speed."
        )
    limits.checked_count((frames, len(clip.joint_names)), 8)
    at = np.arange(frames) * factor
    for key, value in fields.items():
        if isinstance(value, np.ndarray) and value.shape[:1] == (clip.frames,):
            fields[key] = value if value.dtype.kind in "OSU" else _resampled(key, value, at)
            if key in JOINTS and clip.stored.first_joint:  # the root's pose, and maybe an object's
                end = clip.stored.first_joint + clip.stored.joints.shape[1]
                for first in (0, end)[: 1 + (value.shape[1] > end)]:
                    for kind, columns in zip(("pos", "quat"), pose_columns(value), strict=True):
                        pose = value[:, first:][:, columns]
                        fields[key][:, first:][:, columns] = _resampled(kind, pose, at)
    if "fps" in fields and not np.array_equal(np.ravel(fields["fps"]), [clip.fps]):
        fields["fps"] = np.full(np.shape(fields["fps"]), clip.fps)  # the rate came from --fps
    return fields


def is_retiming(original: Fields, _: Fields, other: Fields) -> bool:
    """Whether `other` is the `original` at any speed: with the same first and mean poses."""
    key = find_key(original, (*JOINTS, "pose_aa"))
    one, two = as_array(original[key], key), as_array(other[key], key)
    means = one.mean(axis=0), two.mean(axis=0)
    return np.allclose(one[0], two[0], atol=1e-5) and np.allclose(*means, atol=0.02)


def _rescaled(key: Any, value: Any, factor: float) -> Any:
    power = next((power for words, power in _POWERS if words.search(str(key).lower())), 0)
    return _times(value, factor**power) if power else value


def _times(value: Any, scale: float) -> Any:
    if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        return value * scale
    if isinstance(value, list):
        try:
            return (as_array(value, "") * scale).tolist()
        except InputError:  # names, say
            pass
    return value


def _resampled(key: str, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """`values` (N, ...) at fractional frames. A cubic keeps a flight's parabola exact."""
    nearest = values[np.rint(at).astype(int)]
    if values.dtype.kind != "f" or key in CONTACTS or not np.isfinite(values).all():
        return nearest
    is_quaternion = values.shape[-1] == 4 and re.search("quat|rot", key)
    if is_quaternion:  # q and −q are one rotation, and nothing lies between them
        flips = np.where((values[1:] * values[:-1]).sum(axis=-1, keepdims=True) < 0.0, -1, 1)
        values = np.concatenate((values[:1], values[1:] * flips.cumprod(axis=0)))
    elif key in JOINTS:
        stored, values = values, np.unwrap(values, axis=0)
    result = CubicSpline(np.arange(len(values)), values)(at)
    if is_quaternion:
        result /= np.maximum(np.linalg.norm(result, axis=-1, keepdims=True), 1e-12)
    elif key in JOINTS:
        result += (stored - values)[np.rint(at).astype(int)]
        result = result.clip(stored.min(axis=0), stored.max(axis=0))  # no overshoot of a limit
    return np.asarray(result, dtype=nearest.dtype)
