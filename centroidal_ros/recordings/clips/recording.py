"""From a clip's stored arrays to poses of a robot.

The options come first, then what the file states, then its format's convention. That gives way
when the file's other contents, such as `pose_aa` or `body_pos_w`, fit another reading.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.clips import checks
from centroidal_ros.recordings.clips import fields as keys
from centroidal_ros.recordings.clips.checks import Mismatch, cross_check
from centroidal_ros.recordings.clips.clip import Clip, JointOrder, named_order, usual_orders
from centroidal_ros.recordings.clips.fields import Fields, axis_angles, find_key, numbers, texts
from centroidal_ros.recordings.clips.files import Entry, open_clip_file
from centroidal_ros.recordings.recording import (
    MAX_FPS,
    MIN_FPS,
    QUAT_ORDERS,
    ClipOptions,
    ReadOptions,
    Recording,
)
from centroidal_ros.robot.model.robot_model import RobotModel

DEFAULT_FPS = 30.0  # of PHC's retargeting, and of BeyondMimic's CSV input
MIN_FRAMES = 3  # for one acceleration


class ClipRecording(Recording):
    takes = ("fps", "quat_order", "joint_order", "clip", "up")

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        # Its poses are the motion itself. A retargeted root often disagrees with the legs.
        implied = {"input": "joint_states", "compare_signals": False}
        super().__init__(str(path), implied, options, health)
        self._clip, count = named_clip(path, options.clip, self.model, options)
        if count > 1 and not options.clip:
            health.inform(f"Assumed '{self._clip.name}', the first of {count} clips (--clip).")
        for assumption in self._clip.assumptions:
            health.inform(assumption)
        for number, problem in enumerate(self._clip.problems):
            health.warn(f"clip problem {number}", problem)

    def tracks(self) -> Iterator[RobotTrack]:
        return self._clip.tracks()


def named_clip(
    path: Path, name: str | None, model: RobotModel, options: ClipOptions
) -> tuple[Clip, int]:
    """That clip of a file, or without a name the first; and how many the file holds."""
    entries = {entry.name: entry for entry in open_clip_file(path).entries()}
    if name and name not in entries:
        raise InputError(f"{path} has no clip '{name}'. {closest(name, entries)}")
    return read_clip(path, entries[name or next(iter(entries))], model, options), len(entries)


def read_clip(path: Path, entry: Entry, model: RobotModel, options: ClipOptions) -> Clip:
    """One entry of the file at `path`."""
    try:
        return _interpret(entry.name, entry.fields, model, options)
    except InputError as error:
        where = path if entry.key is None else f"{path}, clip '{entry.name}'"
        raise InputError(f"{where}: {error}") from None


def _interpret(name: str, fields: Fields, model: RobotModel, options: ClipOptions) -> Clip:
    position, quaternion, quat_key = _root(fields, model)
    fps, assumed = _rate(fields, options)
    joints, first_joint = _joints(fields, position, model)
    if first_joint and joints.shape[1] == len(model.joint_names) + 7:
        joints = joints[:, :-7]
        assumed.append("The last 7 columns are taken for an object's pose. It has no mass here.")
    quat_orders, quat_stated = _quat_orders(fields, quat_key, options)
    joint_orders, joints_stated = _joint_orders(fields, joints.shape[1], model, options)
    usual, stored = quat_orders[0], (position, quaternion, joints, first_joint)
    clip = Clip(name, fps, fields, model, *stored, usual, joint_orders[0], assumptions=assumed)

    mismatches, hint = cross_check(clip), ""
    if _misfit(mismatches) > 1.0:
        orders = product(quat_orders, joint_orders)
        others = (replace(clip, quat_order=quats, joint_order=order) for quats, order in orders)
        best, fewer = min(((c, cross_check(c)) for c in others), key=lambda pair: _misfit(pair[1]))
        if _misfit(fewer) < _misfit(mismatches) / 3:
            if quat_stated and (order := best.quat_order) != usual:
                hint = f" It fits {order}, not the stated {usual}: try --quat-order {order}."
            else:
                clip, mismatches = best, fewer

    if not quat_stated and quat_key != "pose_aa":
        proof = _confirmation(mismatches, checks.ROOT_CHECKS)
        assumed.append(f"Quaternions are taken as {clip.quat_order}{proof} (--quat-order).")
    if not joints_stated:
        proof = _confirmation(mismatches, checks.JOINT_CHECKS)
        assumed.append(f"Joints are taken {clip.joint_order.description}{proof} (--joint-order).")
    if clip.quat_order != usual:
        text = f"{quat_key} is {clip.quat_order}, to judge by the rest of the file."
        clip.problems.append(f"{text} Other readers of this format will take it for {usual}.")
    clip.checks = {each.key: each.error for each in mismatches if each.error < np.inf}
    clip.problems += checks.unmatched_joints(clip)
    clip.problems += [each.sentence + hint for each in mismatches if each.error > each.tolerance]
    clip.up = options.up or "z"  # only now, as the cross-checks are in the file's own axes
    if not options.up:  # no format states it, and animation tools have y up
        checks.settle_up_axis(clip)
    clip.problems += checks.implausibilities(clip)
    return clip


def _misfit(mismatches: list[Mismatch]) -> float:
    """The largest error over its tolerance."""
    return max((m.error / m.tolerance for m in mismatches if m.error < np.inf), default=0.0)


def _confirmation(mismatches: list[Mismatch], telling: tuple[str, ...]) -> str:
    key = next((m.key for m in mismatches if m.key in telling and m.error <= m.tolerance), "")
    return key and f", which fits {key.removesuffix('_root').removesuffix('_joints')}"


def _root(fields: Fields, model: RobotModel) -> tuple[np.ndarray, np.ndarray, str]:
    """Positions (N, 3), quaternions (N, 4) as stored, and the key that those came from."""
    if key := find_key(fields, *keys.POSITION):
        position = numbers(fields, key, None, 3)
        quat_key = _required(fields, "root rotation", *keys.QUATERNION, "pose_aa")
        if quat_key == "pose_aa":
            turn = axis_angles(fields, len(position))[:, 0].astype(float)
            quaternion = Rotation.from_rotvec(turn).as_quat()
        else:
            quaternion = numbers(fields, quat_key, len(position), 4)
    elif quat_key := find_key(fields, "qpos"):
        if (qpos := numbers(fields, "qpos", None, None)).shape[1] < 7 or not len(qpos):
            raise InputError(f"qpos has shape {qpos.shape}; its rows start with the root's pose.")
        position, quaternion = (qpos[:, columns] for columns in keys.pose_columns(qpos))
    else:
        key = _required(fields, "root position", *keys.POSITION, *keys.BODY_POSITIONS)
        quat_key = _required(fields, "root rotation", *keys.BODY_QUATERNIONS)
        bodies, names = numbers(fields, key, None, None, 3), texts(fields, *keys.BODY_NAMES)
        has_world = bodies.shape[1] > 1 and not bodies[:, 0].any()  # as MuJoCo's first body is
        root = names.index(model.root_link) if model.root_link in names else int(has_world)
        if root >= bodies.shape[1]:
            raise InputError(f"{key} has shape {bodies.shape}: it lacks the root.")
        position = bodies[:, root]
        quaternion = numbers(fields, quat_key, *bodies.shape[:2], 4)[:, root]
    if len(position) < MIN_FRAMES:
        raise InputError(f"it has {len(position)} frames; a motion needs {MIN_FRAMES}.")
    norms = np.sqrt(np.einsum("ij,ij->i", quaternion, quaternion, dtype=float, casting="unsafe"))
    if (wrong := np.abs(norms - 1.0) > 0.5).any():
        norm = f"norm {norms[wrong][0]:.3g} in frame {wrong.argmax()}"
        raise InputError(f"the root's quaternion has {norm}; it has to be 1.")
    return position, quaternion, quat_key


def _joints(fields: Fields, position: np.ndarray, model: RobotModel) -> tuple[np.ndarray, int]:
    """(N, columns) as stored, and the first of them. PHC's own loader does without `dof`."""
    if (key := _required(fields, "joint positions", *keys.JOINTS, "pose_aa")) != "pose_aa":
        joints = numbers(fields, key, len(position), None)
        few, roomy = slice(None, None, 1 + len(joints) // 100), joints.shape[1] > 7
        is_qpos = roomy and position.any() and np.abs(joints[few, :3] - position[few]).max() < 1e-4
        first = 7 if is_qpos or key == "qpos" else 0  # MuJoCo's starts with the root's pose
        return joints[:, first:], first
    turns = axis_angles(fields, len(position))[:, 1 : 1 + len(model.joint_names)]
    axes = {joint.name: joint.axis for joint in model.description.joints.values()}
    in_order = np.reshape([axes[name] for name in model.joint_names[: turns.shape[1]]], (-1, 3))
    return np.einsum("njk,jk->nj", turns, in_order), 0


def _rate(fields: Fields, options: ClipOptions) -> tuple[float, list[str]]:
    """The frames a second, and what was assumed."""
    key = find_key(fields, "fps")
    if options.fps is not None:
        return options.fps, [f"--fps {options.fps:g} replaces the file's rate."] if key else []
    if keys.TIMES in fields:
        return _rate_of(fields[keys.TIMES]), ["The rate is that of the time column (--fps)."]
    if not key:
        return DEFAULT_FPS, [f"The file states no rate; {DEFAULT_FPS:g} fps is assumed (--fps)."]
    try:
        fps = float(numbers(fields, key))
    except InputError:
        raise InputError(f"{key} is not one finite number. Give --fps.") from None
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"{key} is {fps:g}; it has to be {MIN_FPS:g} to {MAX_FPS:g}. Give --fps.")
    return fps, []


def _rate_of(times: np.ndarray) -> float:
    """From a time column [s]. A whole rate is preferred where rounded times allow it."""
    step = float(times[-1] - times[0]) / (len(times) - 1)
    if not 1 / MAX_FPS <= step <= 1 / MIN_FPS:
        raise InputError(f"its times are {step:g} s apart. State their unit, or give --fps.")
    misses = np.abs(times - np.linspace(times[0], times[-1], len(times)))
    if misses.max() > step / 4:
        frame = np.abs(np.diff(times) - step).argmax() + 1
        raise InputError(f"its times are uneven at frame {frame}. Resample it, or give --fps.")
    whole = round(1 / step)
    return whole if abs(step - 1 / whole) * len(times) <= 2 * misses.max() + 1e-6 else 1 / step


def _quat_orders(fields: Fields, quat_key: str, options: ClipOptions) -> tuple[list[str], bool]:
    """The candidates, likeliest first, and whether anyone stated the first."""
    if quat_key == "pose_aa":
        return ["xyzw"], False
    stated = options.quat_order or "".join(texts(fields, "quat_order")).lower()
    if find_key(fields, "quat_order") and stated not in QUAT_ORDERS:
        raise InputError(f"quat_order is {stated!r:.40}, not xyzw or wxyz. Give --quat-order.")
    first = stated or ("wxyz" if quat_key in (*keys.BODY_QUATERNIONS, "qpos") else "xyzw")
    return sorted(QUAT_ORDERS, key=first.__ne__), bool(stated)


def _joint_orders(
    fields: Fields, columns: int, model: RobotModel, options: ClipOptions
) -> tuple[list[JointOrder], bool]:
    """The candidates, likeliest first, and whether anyone stated the order."""
    wanted, key = options.joint_order, find_key(fields, *keys.JOINT_NAMES)
    if not isinstance(wanted, str) or (key and not wanted):
        source, names = ("--joint-order", wanted) if wanted else (key, texts(fields, key))
        source = "the header" if source == key and keys.TABLE in fields else source
        if len(names) != columns:
            raise InputError(f"{source} has {len(names)} names for {columns} columns of joints.")
        return [named_order(names, source, model)], True
    orders = [order for order in usual_orders(model, fields) if len(order.names) == columns]
    orders = [order for order in orders if wanted in ("", order.kind)]
    if not orders:
        raise InputError(
            f"the clip has {columns} joints and the URDF {len(model.joint_names)}. Check --urdf, "
            "or name the clip's joints with --joint-order."
        )
    usual_kind = "urdf" if find_key(fields, *keys.POSITION, "qpos") else "breadth-first"
    orders.sort(key=lambda order: order.kind != usual_kind)
    listed = [order.names for order in orders]
    return [orders[listed.index(each)] for each in dict.fromkeys(listed)], bool(wanted)


def _required(fields: Fields, what: str, *names: str) -> str:
    if key := find_key(fields, *names):
        return key
    raise InputError(f"it has no {what}: none of {', '.join(names)}.")
