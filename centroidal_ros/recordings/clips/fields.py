"""The keys under which the writers of clips store things, and checked access to their values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits

Fields = Mapping[Any, Any]  # one clip, as its file has it

POSITION = ("root_trans_offset", "root_pos", "root_trans")
QUATERNION = ("root_rot", "root_quat", "root_ori")
JOINTS = ("dof", "dof_pos", "joint_pos", "dof_positions", "qpos")
JOINT_VELOCITY = ("dof_vel", "joint_vel", "dof_velocities", "qvel")
JOINT_NAMES = ("dof_names", "joint_names")
BODY_NAMES = ("link_body_list", "body_names")
CONTACTS = ("contacts", "contact_mask")
TIMES, TABLE = "time column", "table form"  # of a CSV
# Isaac Lab's layouts: every body's pose in the world, the root first.
BODY_POSITIONS = ("body_pos_w", "body_positions")
BODY_QUATERNIONS = ("body_quat_w", "body_rotations")

_LARGEST = 1e9  # beyond this a value is garbage, and its square would soon overflow


def find_key(fields: Fields, *keys: str) -> str:
    """The first of `keys` that has a value; empty if none has."""
    return next((key for key in keys if fields.get(key) is not None), "")


def holds_motion(fields: object) -> bool:
    return isinstance(fields, dict) and bool(find_key(fields, *POSITION, *JOINTS, *BODY_POSITIONS))


def pose_columns(qpos: np.ndarray) -> tuple[slice, slice]:
    """Of the position and the quaternion in `qpos`: MuJoCo has them in that order, Drake not."""
    rows = qpos[:: 1 + len(qpos) // 100].astype(float)
    layouts = (slice(0, 3), slice(3, 7)), (slice(4, 7), slice(0, 4))
    return min(layouts, key=lambda at: np.abs(np.linalg.norm(rows[:, at[1]], axis=1) - 1).mean())


def numbers(fields: Fields, key: str, *shape: int | None) -> np.ndarray:
    """A finite array of `shape`, in which None is any length, less any spare axes of length 1."""
    array = as_array(fields[key], key)
    while array.ndim > len(shape) and 1 in array.shape:
        array = array[..., 0] if array.shape[-1] == 1 else array.squeeze(array.shape.index(1))
    sizes = zip(shape, array.shape, strict=True)
    if array.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in sizes):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{key} has shape {array.shape}; it needs ({wanted}).")
    if shape and len(array) > limits.MAX_CLIP_FRAMES:
        raise InputError(f"{key} has {len(array)} frames; the limit is {limits.MAX_CLIP_FRAMES}.")
    if max(array.shape[1:], default=0) > limits.MAX_COLUMNS:
        raise InputError(f"{key} has shape {array.shape}; the limit is {limits.MAX_COLUMNS} wide.")
    for value in (array.min(), array.max()) if array.size else ():  # either is NaN if any is
        if not abs(float(value)) < _LARGEST:
            wrong = np.isnan(array) | (array == value)
            frame = f" in frame {np.unravel_index(wrong.argmax(), wrong.shape)[0]}" if shape else ""
            raise InputError(f"{key} is {value:g}{frame}.")
    return array


def axis_angles(fields: Fields, frames: int) -> np.ndarray:
    """`pose_aa` (N, B, 3), which some writers flatten."""
    value = fields["pose_aa"]
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.size and not value.shape[1] % 3:
        fields = {"pose_aa": value.reshape(len(value), -1, 3)}
    if not (rotations := numbers(fields, "pose_aa", frames, None, 3)).size:
        raise InputError("pose_aa is empty.")
    return rotations


def texts(fields: Fields, *keys: str) -> tuple[str, ...]:
    """The list of names, or the one word, under the first of `keys` that has any."""
    value = fields[key] if (key := find_key(fields, *keys)) else ()
    items = value.ravel() if isinstance(value, np.ndarray) else value
    items = [items] if isinstance(items, str | bytes) else items
    if (
        not isinstance(items, list | tuple | np.ndarray)
        or len(items) > limits.MAX_COLUMNS
        or not all(isinstance(item, str | bytes) for item in items)
    ):
        raise InputError(f"{key} has to be text, or a list of up to {limits.MAX_COLUMNS} names.")
    return tuple(i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in items)


def printable(text: str) -> str:
    """A name from a file, short and free of what would steer a terminal."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text[:200])


def as_array(value: Any, key: str) -> np.ndarray:
    """A stored value as an array of numbers."""
    if isinstance(value, list | tuple):
        value = _from_lists(value, key)
    elif isinstance(value, int | float):
        value = np.asarray(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise InputError(f"{key} is not an array of numbers.")
    return value


def _from_lists(value: Sequence[Any], key: str) -> Any:
    """Unpack level by level: a few bytes of pickle can nest lists to any size, or in a circle."""
    shape: list[int] = []
    level: list[Any] = [value]
    while level and all(isinstance(item, list | tuple) for item in level):
        shape.append(len(level[0]))
        limits.check_list_items(limits.checked_count(shape, np.dtype(float).itemsize))
        if any(len(item) != shape[-1] for item in level):
            raise InputError(f"{key} has rows of different lengths.")
        level = [part for item in level for part in item]
    if all(isinstance(item, int | float) for item in level):
        return np.array(level).reshape(shape)
    if all(isinstance(item, np.ndarray) and item.shape == level[0].shape for item in level):
        shape += level[0].shape
        limits.checked_count(shape, max(item.itemsize for item in level))
        return np.array(level).reshape(shape)
    return None
