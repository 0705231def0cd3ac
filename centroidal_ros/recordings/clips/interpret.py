"""From a clip's stored arrays to poses of a robot.

The options come first, then what the file states, then its format's convention. That gives way
when the file's other contents, such as `pose_aa` or `body_pos_w`, fit another reading.
"""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips import fields as keys
from centroidal_ros.recordings.clips.clip import (
    Clip,
    JointOrder,
    Stored,
    named_order,
    unmatched_joints,
    usual_orders,
)
from centroidal_ros.recordings.clips.cross_checks import (
    JOINT_CHECKS,
    Mismatch,
    axis_angles,
    cross_check,
)
from centroidal_ros.recordings.clips.fields import Fields, find_key, numbers, texts
from centroidal_ros.recordings.clips.files import Entry
from centroidal_ros.recordings.clips.plausibility import implausibilities, settle_up_axis
from centroidal_ros.recordings.recording import MAX_FPS, MIN_FPS, QUAT_ORDERS, ClipOptions
from centroidal_ros.robot.model.robot_model import RobotModel

DEFAULT_FPS = 30.0  # of PHC's retargeting, and of BeyondMimic's CSV input
MIN_FRAMES = 3


class _Reading(NamedTuple):
    clip: Clip
    mismatches: list[Mismatch]

    @property
    def excess(self) -> float:
        return max((each.excess for each in self.mismatches if each.error < np.inf), default=0.0)


def read_clip(path: Path, entry: Entry, model: RobotModel, options: ClipOptions) -> Clip:
    """One entry of the file at `path`."""
    try:
        return _interpret(entry, model, options)
    except InputError as error:
        where = path if entry.key is None else f"{path}, clip '{entry.name}'"
        raise InputError(f"{where}: {error}") from None


def _interpret(entry: Entry, model: RobotModel, options: ClipOptions) -> Clip:
    fields = entry.fields
    position, quaternion, quat_key = _root(fields, model)
    fps, assumptions = _rate(fields, options)
    joints, first_joint = _joints(fields, position, model)
    if first_joint and joints.shape[1] == len(model.joint_names) + 7:
        joints = joints[:, :-7]
        assumptions.append(
            "The last 7 columns are taken for an object's pose. It has no mass here."
        )
    stored = Stored(position, quaternion, joints, first_joint)
    quat_orders, quat_stated = _quat_orders(fields, quat_key, options)
    joint_orders, joints_stated = _joint_orders(fields, joints.shape[1], model, options)

    def read(quat_order: str, order: JointOrder) -> _Reading:
        clip = Clip(entry.name, fps, fields, stored, quat_order, order, model.joint_names)
        return _Reading(clip, cross_check(clip, model))

    chosen = usual = read(quat_orders[0], joint_orders[0])
    hint = ""
    if usual.excess > 1.0:
        others = itertools.starmap(read, itertools.product(quat_orders, joint_orders))
        best = min(others, key=lambda reading: reading.excess)
        if best.excess < usual.excess / 3:
            if quat_stated and best.clip.quat_order != quat_orders[0]:
                hint = f" It fits {best.clip.quat_order}, not the stated {quat_orders[0]}: "
                hint += f"try --quat-order {best.clip.quat_order}."
            else:
                chosen = best

    clip = chosen.clip
    clip.assumptions = assumptions
    if not quat_stated and quat_key != "pose_aa":
        proof = _confirmation(chosen, "pose_aa_root", "com_pos", *keys.BODY_POSITIONS)
        assumptions.append(f"Quaternions are taken as {clip.quat_order}{proof} (--quat-order).")
    if not joints_stated:
        order = clip.joint_order.description
        proof = _confirmation(chosen, *JOINT_CHECKS)
        assumptions.append(f"Joints are taken {order}{proof} (--joint-order).")
    if clip.quat_order != quat_orders[0]:
        clip.problems.append(
            f"{quat_key} is {clip.quat_order}, to judge by the rest of the file. "
            f"Other readers of this format will take it for {quat_orders[0]}."
        )
    clip.checks = {each.key: each.error for each in chosen.mismatches if each.error < np.inf}
    clip.problems += unmatched_joints(clip.joint_order, model)
    clip.problems += [each.sentence + hint for each in chosen.mismatches if each.excess > 1.0]
    clip.up = options.up or "z"  # only now, as the cross-checks are in the file's own axes
    if not options.up:
        settle_up_axis(clip, model)
    clip.problems += implausibilities(clip, model)
    return clip


def _confirmation(reading: _Reading, *checks: str) -> str:
    passed = [each.key for each in reading.mismatches if each.excess <= 1.0]
    key = next((key for key in checks if key in passed), "")
    return key and f", which fits {key.removesuffix('_root').removesuffix('_joints')}"


def _root(fields: Fields, model: RobotModel) -> tuple[np.ndarray, np.ndarray, str]:
    """Positions (N, 3), quaternions (N, 4) as stored, and the key that those came from."""
    if key := find_key(fields, keys.POSITION):
        position = numbers(fields, key, None, 3)
        quat_key = _required(fields, (*keys.QUATERNION, "pose_aa"), "root rotation")
        if quat_key == "pose_aa":
            turn = axis_angles(fields, len(position))[:, 0].astype(float)
            quaternion = Rotation.from_rotvec(turn).as_quat()
        else:
            quaternion = numbers(fields, quat_key, len(position), 4)
    elif find_key(fields, ["qpos"]):
        qpos, quat_key = numbers(fields, "qpos", None, None), "qpos"
        if qpos.shape[1] < 7 or not len(qpos):
            raise InputError(f"qpos has shape {qpos.shape}; its rows start with the root's pose.")
        position, quaternion = (qpos[:, columns] for columns in keys.pose_columns(qpos))
    else:
        key = _required(fields, (*keys.POSITION, *keys.BODY_POSITIONS), "root position")
        quat_key = _required(fields, keys.BODY_QUATERNIONS, "root rotation")
        bodies = numbers(fields, key, None, None, 3)
        names_key = find_key(fields, keys.BODY_NAMES)
        names = texts(fields, names_key) if names_key else ()
        has_world = bodies.shape[1] > 1 and not bodies[:, 0].any()  # as MuJoCo's first body is
        root = names.index(model.root_link) if model.root_link in names else int(has_world)
        if root >= bodies.shape[1]:
            raise InputError(f"{key} has shape {bodies.shape}: it lacks the root.")
        position = bodies[:, root]
        quaternion = numbers(fields, quat_key, *bodies.shape[:2], 4)[:, root]
    if len(position) < MIN_FRAMES:
        raise InputError(f"it has {len(position)} frames; a motion needs {MIN_FRAMES}.")
    norms = np.sqrt(np.einsum("ij,ij->i", quaternion, quaternion, dtype=float, casting="unsafe"))
    for frame in np.flatnonzero(np.abs(norms - 1.0) > 0.5)[:1]:
        raise InputError(
            f"the root's quaternion has norm {norms[frame]:.3g} in frame {frame}; it has to be 1."
        )
    return position, quaternion, quat_key


def _joints(fields: Fields, position: np.ndarray, model: RobotModel) -> tuple[np.ndarray, int]:
    """(N, columns) as stored, and the first of them. PHC's own loader does without `dof`."""
    key = _required(fields, (*keys.JOINTS, "pose_aa"), "joint positions")
    if key != "pose_aa":
        joints = numbers(fields, key, len(position), None)
        is_qpos = joints.shape[1] > 7 and position.any() and _is_near(joints[:, :3], position)
        first = 7 if is_qpos or key == "qpos" else 0  # MuJoCo's starts with the root's pose
        return joints[:, first:], first
    turns = axis_angles(fields, len(position))[:, 1 : 1 + len(model.joint_names)]
    axes = {joint.name: joint.axis for joint in model.description.joints.values()}
    in_order = np.reshape([axes[name] for name in model.joint_names[: turns.shape[1]]], (-1, 3))
    return np.asarray(np.einsum("njk,jk->nj", turns, in_order)), 0


def _is_near(one: np.ndarray, other: np.ndarray) -> bool:
    sample = slice(None, None, 1 + len(one) // 100)
    return np.allclose(one[sample], other[sample], rtol=0.0, atol=1e-4)


def _rate(fields: Fields, options: ClipOptions) -> tuple[float, list[str]]:
    key = find_key(fields, keys.RATE)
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
    stated = options.quat_order
    if not stated and find_key(fields, ["quat_order"]):
        stated = "".join(texts(fields, "quat_order")).lower()
        if stated not in QUAT_ORDERS:
            raise InputError(f"quat_order is {stated!r:.40}, not xyzw or wxyz. Give --quat-order.")
    first = stated or ("wxyz" if quat_key in (*keys.BODY_QUATERNIONS, "qpos") else "xyzw")
    return sorted(QUAT_ORDERS, key=first.__ne__), bool(stated)


def _joint_orders(
    fields: Fields, columns: int, model: RobotModel, options: ClipOptions
) -> tuple[list[JointOrder], bool]:
    """The candidates, likeliest first, and whether anyone stated the order."""
    wanted, key = options.joint_order, find_key(fields, keys.JOINT_NAMES)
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
    usual_kind = "urdf" if find_key(fields, (*keys.POSITION, "qpos")) else "breadth-first"
    distinct: dict[tuple[str, ...], JointOrder] = {}
    for order in sorted(orders, key=lambda order: order.kind != usual_kind):
        distinct.setdefault(order.names, order)
    return list(distinct.values()), bool(wanted)


def _required(fields: Fields, names: tuple[str, ...] | list[str], what: str) -> str:
    if key := find_key(fields, names):
        return key
    raise InputError(f"it has no {what}: none of {', '.join(names)}.")
