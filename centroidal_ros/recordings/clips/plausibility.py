"""Signs that a clip is in other units or axes than it is read in, or is for another robot."""

from collections.abc import Iterator

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import JOINT_VELOCITY, JOINTS, find_key, numbers
from centroidal_ros.robot.model import RobotModel

NORM_TOLERANCE = 1e-3
MASS_TOLERANCE = 0.01  # share
VELOCITY_TOLERANCE = 0.1  # share; stored velocities are often low-passed
_MAX_HEIGHT = 20.0  # [m]


def implausibilities(clip: Clip, stored_quat: Array, model: RobotModel) -> Iterator[str]:
    """Sentences about what looks wrong. The figures go to `clip.checks`."""
    error = float(np.abs(np.linalg.norm(stored_quat, axis=1) - 1.0).max())
    clip.checks["quaternion_norm"] = error
    if error > NORM_TOLERANCE:
        yield f"Quaternion norms are up to {error:.3f} from 1; they were normalised."

    if "pose_aa_root" not in clip.checks and _uprightness(clip.base_quat_xyzw) < 0.5:
        other, shift = ("wxyz", -1) if clip.quat_order == "xyzw" else ("xyzw", 1)
        if _uprightness(np.roll(clip.base_quat_xyzw, shift, axis=1)) > 0.8:
            yield (
                f"Read as {clip.quat_order}, the root is mostly sideways or upside down; as "
                f"{other} it is upright. Try --quat-order {other}."
            )
    if (height := float(np.median(np.abs(clip.base_position[:, 2])))) > _MAX_HEIGHT:
        yield f"The root is {height:.0f} m from the floor. Are its positions in metres, with z up?"
    limited = np.isfinite(model.upper_limits)
    if (angle := np.abs(clip.joint_position[:, limited]).max(initial=0.0)) > 4 * np.pi:
        yield f"Joint positions reach {angle:.0f}. Are they in degrees? They have to be radians."

    for check in (_check_mass, _check_velocities):
        try:
            yield from check(clip, model)
        except InputError as error:
            yield f"Not checked: {error}"


def _uprightness(quat_xyzw: Array) -> float:
    """The median cosine between the root's z and the world's."""
    return float(np.median(1 - 2 * (quat_xyzw[:, :2] ** 2).sum(axis=1)))


def _check_mass(clip: Clip, model: RobotModel) -> Iterator[str]:
    if key := find_key(clip.fields, ["total_mass"]):
        stated = float(numbers(clip.fields, key))
        clip.checks[key] = abs(stated - model.mass)
        if clip.checks[key] > MASS_TOLERANCE * model.mass:
            yield f"total_mass is {stated:.2f} kg, but the URDF has {model.mass:.2f} kg."


def _check_velocities(clip: Clip, model: RobotModel) -> Iterator[str]:
    """Stored joint velocities that are a multiple of the true ones betray a wrong rate."""
    key, joints_key = find_key(clip.fields, JOINT_VELOCITY), find_key(clip.fields, JOINTS)
    if not (key and joints_key):
        return
    positions = numbers(clip.fields, joints_key, clip.frames, None)
    stored = numbers(clip.fields, key, *positions.shape)
    ours = np.gradient(positions, axis=0) * clip.fps
    # Regressing on the stored ones, which are the smoother, keeps jitter out of the slope.
    if (overlap := float((stored * ours).sum())) > 1e-3 * ours.size:
        clip.checks[f"{key}_scale"] = scale = float((stored**2).sum()) / overlap
        if abs(scale - 1.0) > VELOCITY_TOLERANCE:
            yield (
                f"{key} is {scale:.2f} times the change of {joints_key} at {clip.fps:g} fps; "
                f"it would fit {scale * clip.fps:.0f} fps."
            )
