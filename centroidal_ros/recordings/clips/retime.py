"""Speeds a clip up or slows it down, in its file's own terms."""

import re
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import (
    CONTACTS,
    JOINTS,
    Fields,
    as_array,
    find_key,
    pose_columns,
)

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
