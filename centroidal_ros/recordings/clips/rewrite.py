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
from centroidal_ros.recordings.clips.clip import MATCHED_FRAMES, Clip
from centroidal_ros.recordings.clips.fields import Fields, as_array, find_key, pose_columns, texts
from centroidal_ros.robot.model.kinematics import continuous

Values = Iterator[tuple[tuple[str, ...], np.ndarray]]  # each with the keys that it may have
_ROOT_VELOCITY = ("root_lin_vel", "root_vel", "root_linear_velocity")
_ROOT_SPIN = ("root_ang_vel", "root_angular_velocity")
_BODY_VELOCITY = ("body_lin_vel_w", "body_linear_velocities")
_BODY_SPIN = ("body_ang_vel_w", "body_angular_velocities")


def rewritten(clip: Clip, pose: Array, joints: Array, contact: Mask) -> tuple[Fields, list[str]]:
    """The fields for the root's `pose` (N, 7), the model's `joints` (N, J) and `contact` (N, F).

    Each key keeps its shape, type and conventions. Also gives the arrays that have a row for each
    frame and were left alone.
    """
    back, columns = clip.to_z_up.inv(), clip.joints.astype(float)
    columns[:, list(clip.columns.values())] = joints[:, list(clip.columns)]
    quaternion = _quaternions(back * Rotation.from_quat(pose[:, 3:]), clip, clip.quaternion)
    old = replace(clip, up="z")  # in the file's own axes
    new = replace(old, position=back.apply(pose[:, :3]), quaternion=quaternion, joints=columns)
    fields, done = dict(clip.fields), {keys.TIMES, *keys.JOINT_NAMES, *keys.BODY_NAMES, "dof_axes"}
    for source in (_poses, _velocities, _axis_angles, _bodies):
        with contextlib.suppress(InputError):  # the cross-checks have named a key that is unusable
            for names, values in source(old, new):
                done.update(key for key in names if _put(fields, key, values))
    done.update(key for key in keys.CONTACTS if _put(fields, key, contact))
    shapes = {k: v.shape for k, v in fields.items() if isinstance(v, np.ndarray) and k not in done}
    return fields, [keys.printable(str(k)) for k in shapes if shapes[k][:1] == (clip.frames,)]


def is_repair(original: Fields, repaired: Fields, other: Fields) -> bool:
    """Whether `other` is an earlier repair: far nearer to this one than to the original."""
    to_repaired = to_original = 0.0
    for key in (*keys.POSITION, *keys.JOINTS, *keys.BODY_POSITIONS, "pose_aa"):
        if find_key(original, key):
            old, new, there = (as_array(each[key], key) for each in (original, repaired, other))
            to_repaired += float(np.square(there - new).sum())
            to_original += float(np.square(there - old).sum())
    return to_repaired <= to_original / 4


def _put(fields: dict[Any, Any], key: str, values: np.ndarray) -> bool:
    """Store `values` under a key if it holds as many, in the form that it has."""
    with contextlib.suppress(InputError):
        if (stored := as_array(fields.get(key), key)).size == values.size:
            exact = stored.dtype.kind == "f" or values.dtype == bool
            array = values.reshape(stored.shape).astype(stored.dtype if exact else float)
            fields[key] = array if isinstance(fields[key], np.ndarray) else array.tolist()
            return True
    return False


def _quaternions(turns: Rotation, clip: Clip, like: np.ndarray) -> Array:
    """In the clip's order, and on the side of `like`, since readers interpolate them."""
    values = np.roll(turns.as_quat(), int(clip.quat_order == "wxyz"), axis=-1).reshape(like.shape)
    return values * np.where((values * like).sum(axis=-1, keepdims=True) < 0.0, -1, 1)


def _root_turns(clip: Clip) -> Rotation:
    return Rotation.from_quat(clip.base_pose()[:, 3:])


def _spin(turns: Array, fps: float) -> Array:
    """(N, ..., 3) [rad/s] in the world's axes, of rotation matrices (N, ..., 3, 3)."""
    steps = Rotation.from_matrix((turns[1:] @ turns[:-1].swapaxes(-1, -2)).reshape(-1, 3, 3))
    spins = steps.as_rotvec().reshape(-1, *turns.shape[1:-1]) * fps
    return np.concatenate((spins[:1], (spins[1:] + spins[:-1]) / 2, spins[-1:]))


def _poses(old: Clip, new: Clip) -> Values:
    yield keys.POSITION, new.position
    yield keys.QUATERNION, new.quaternion
    yield keys.JOINTS, new.joints
    if old.find("com_pos"):
        yield ("com_pos",), (com := new.com())
        yield ("com_vel",), np.gradient(com, axis=0) * new.fps
    for key in filter(old.find, ("qpos", old.find(*keys.JOINTS) * bool(old.first_joint))):
        qpos, end = old.rows(key, None).astype(float), 7 + new.joints.shape[1]
        if qpos.shape[1] >= end:
            place, turn = pose_columns(qpos)
            qpos[:, place], qpos[:, 7:end] = new.position, new.joints
            qpos[:, turn] = _quaternions(_root_turns(new), old, qpos[:, turn])
            yield (key,), qpos


def _velocities(old: Clip, new: Clip) -> Values:
    def in_both_axes(clip: Clip, angular: bool) -> Array:
        """(2, N, 3): the root's velocity in the world's axes, and in its own."""
        turns, linear = _root_turns(clip), np.gradient(clip.position.astype(float), axis=0)
        values = _spin(turns.as_matrix(), clip.fps) if angular else linear * clip.fps
        return np.array((values, turns.inv().apply(values)))

    def like(stored: np.ndarray, angular: bool) -> Array:
        """No format states the axes, so they are those that the old values fit."""
        errors = np.square(in_both_axes(old, angular) - stored).sum(axis=(1, 2))
        return in_both_axes(new, angular)[errors.argmin()]

    joints = np.gradient(np.unwrap(new.joints, axis=0), axis=0) * new.fps
    yield keys.JOINT_VELOCITY, joints
    for names in (_ROOT_VELOCITY, _ROOT_SPIN):
        if key := old.find(*names):
            yield (key,), like(old.rows(key, 3), names is _ROOT_SPIN)
    key, end = old.find(*keys.JOINT_VELOCITY), 6 + joints.shape[1]
    if key and (qvel := old.rows(key, None)).shape[1] >= end:  # MuJoCo's, with the root's twist
        root = like(qvel[:, :3], False), like(qvel[:, 3:6], True)
        yield (key,), np.hstack((*root, joints, qvel[:, end:]))


def _axis_angles(old: Clip, new: Clip) -> Values:
    if old.find("pose_aa"):
        turns, rows = keys.axis_angles(old.fields, old.frames).astype(float), old.pose_aa_rows()
        for name, turn in new.joint_turns().items():
            turns[:, rows[name]] = turn
        turns[:, 0] = _root_turns(new).as_rotvec()
        yield ("pose_aa",), turns


def _bodies(old: Clip, new: Clip) -> Values:
    if key := old.find(*keys.BODY_POSITIONS):
        places, turned = old.rows(key, None, 3), old.find(*keys.BODY_QUATERNIONS)
        like = old.rows(turned, places.shape[1], 4) if turned else None
        poses = _moved_with_links(places, like, old, new, local=False)
        yield keys.BODY_POSITIONS, poses[..., :3, 3]
        yield _BODY_VELOCITY, np.gradient(poses[..., :3, 3], axis=0) * new.fps
        if like is not None:
            turns = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3))
            yield (turned,), _quaternions(turns, old, like)
            yield _BODY_SPIN, _spin(poses[..., :3, :3], new.fps)
    if key := old.find("local_body_pos"):
        poses = _moved_with_links(old.rows(key, None, 3), None, old, new, local=True)
        yield (key,), poses[..., :3, 3]


def _moved_with_links(
    places: np.ndarray, quaternions: np.ndarray | None, old: Clip, new: Clip, local: bool
) -> Array:
    """New poses (N, B, 4, 4) of bodies, from `places` (N, B, 3) and `quaternions` (N, B, 4)."""
    poses = np.tile(np.eye(4), (*places.shape[:2], 1, 1))
    poses[..., :3, 3] = places
    if quaternions is not None:
        given = quaternions.any(axis=-1)
        poses[given, :3, :3] = Rotation.from_quat(old.as_xyzw(quaternions[given])).as_matrix()
    links, few = list(old.model.frames), old.sample(MATCHED_FRAMES)
    before, after = (clip.link_poses(links, local=local) for clip in (old, new))
    gaps = (poses[few, :, None] - before[few, None])[..., :3, 3 if quaternions is None else 0 :]
    costs = np.linalg.norm(gaps, axis=(3, 4)).mean(axis=0)  # (B, L)
    is_world = (np.abs(places).max(axis=(0, 2)) == 0) & (not local)  # as MuJoCo's first body is
    # Links may coincide while a joint is at zero. Then names decide, or else the joints' order.
    child = {joint.name: link for link, joint in old.model.description.joints.items()}
    likely = [old.model.root_link, *map(child.get, old.joint_order.names)]
    stated = texts(old.fields, *keys.BODY_NAMES)
    for body, name in enumerate(stated or likely, 0 if stated else int(is_world[0])):
        if body < len(costs) and name in links:
            costs[body, links.index(name)] -= np.inf if stated else 1e-3
    chosen, named = costs.argmin(axis=1), np.isinf(costs).any(axis=1)
    moved = after[:, chosen] @ np.linalg.inv(before[:, chosen]) @ poses
    moved[:, named] = after[:, chosen[named]]  # even if the file had it elsewhere
    return np.where(is_world[:, None, None], poses, moved)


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
    if (frames := int((clip.frames - 1) / factor) + 1) < 3:
        speed = f"{factor:g} times the speed"
        raise InputError(f"{clip.name} would have only {frames} frames at {speed}.")
    limits.checked_count((frames, len(clip.model.joint_names)), 8)
    at, end = np.arange(frames) * factor, clip.first_joint + clip.joints.shape[1]
    for key, value in fields.items():
        if isinstance(value, np.ndarray) and value.shape[:1] == (clip.frames,):
            fields[key] = value if value.dtype.kind in "OSU" else _resampled(key, value, at)
            if key in keys.JOINTS and clip.first_joint:  # the root's pose, and maybe an object's
                for first in (0, end)[: 1 + (value.shape[1] > end)]:
                    for kind, columns in zip(("pos", "quat"), pose_columns(value), strict=True):
                        pose = value[:, first:][:, columns]
                        fields[key][:, first:][:, columns] = _resampled(kind, pose, at)
    if "fps" in fields and not np.array_equal(np.ravel(fields["fps"]), [clip.fps]):
        fields["fps"] = np.full(np.shape(fields["fps"]), clip.fps)  # the rate came from --fps
    return fields


def is_retiming(original: Fields, _: Fields, other: Fields) -> bool:
    """Whether `other` is the `original` at any speed: with the same first and mean poses."""
    key = find_key(original, *keys.JOINTS, "pose_aa")
    one, two = as_array(original[key], key), as_array(other[key], key)
    means = one.mean(axis=0), two.mean(axis=0)
    return np.allclose(one[0], two[0], atol=1e-5) and np.allclose(*means, atol=0.02)


def _rescaled(key: Any, value: Any, factor: float) -> Any:
    power = next((power for words, power in _POWERS if words.search(str(key).lower())), 0)
    if power and isinstance(value, list):
        with contextlib.suppress(InputError):  # names, say
            return (as_array(value, "") * factor**power).tolist()
    is_real = isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f"
    return value * factor**power if power and is_real else value


def _resampled(key: str, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """`values` (N, ...) at fractional frames. A cubic keeps a flight's parabola exact."""
    frames, nearest = np.arange(len(values)), np.rint(at).astype(int)
    if values.dtype.kind != "f" or key in keys.CONTACTS or not np.isfinite(values).all():
        return values[nearest]
    if values.shape[-1] == 4 and re.search("quat|rot", key):
        result = CubicSpline(frames, continuous(values))(at)
        result /= np.maximum(np.linalg.norm(result, axis=-1, keepdims=True), 1e-12)
    elif key in keys.JOINTS:
        unwrapped = np.unwrap(values, axis=0)
        result = CubicSpline(frames, unwrapped)(at) + (values - unwrapped)[nearest]
        result = result.clip(values.min(axis=0), values.max(axis=0))  # no overshoot of a limit
    else:
        result = CubicSpline(frames, values)(at)
    return result.astype(values.dtype)
