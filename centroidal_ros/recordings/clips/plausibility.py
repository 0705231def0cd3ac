"""Signs that a clip is in other units or axes than it is read in, or is for another robot."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip, JointOrder, usual_orders
from centroidal_ros.recordings.clips.cross_checks import JOINT_CHECKS
from centroidal_ros.recordings.clips.fields import JOINT_VELOCITY, find_key, numbers
from centroidal_ros.recordings.recording import JOINT_ORDERS, QUAT_ORDERS, UP_TURNS
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

FEW_FRAMES = 200
UPRIGHT = 0.8  # cosine between the root's z and the vertical
_NEAR_FLOOR = 0.25  # share of the leg's length; retargeted feet float by up to 0.2
_ON_FLOOR = 0.05

NORM_TOLERANCE, NORMALISED = 1e-3, "they were normalised."
MASS_TOLERANCE = 0.01  # share
VELOCITY_TOLERANCE = 0.1  # share; stored velocities are often low-passed
_MAX_HEIGHT = 20.0  # [m]
_SLIDING = 0.1  # [m/s] of the stiller foot
_STEP = 0.07  # [s] over which a foot's speed is taken, so that jitter does not count
_FAR_BEYOND = 0.05  # [rad] past a joint's limit


def settle_up_axis(clip: Clip, model: RobotModel) -> None:
    """Take another axis for up if the robot stands along it, and cannot be lying with z up.

    No format states it, and animation tools have y up.
    """
    if not model.feet or _uprightness(clip) > 0.5:
        return
    readings = (replace(clip, up=up) for up in UP_TURNS)
    standing = next((each for each in readings if _stands(each, model)), None)
    if not standing or any(_stands(replace(clip, quat_order=o), model) for o in QUAT_ORDERS):
        return
    above = np.median(clip.base_pose(clip.sample())[:, 2]) > 0.0
    if above and (np.abs(_feet_heights(clip, model)) < _ON_FLOOR).mean() > 0.5:
        clip.problems.append(
            f"The robot lies on the floor with z up, and stands on it with {standing.up} up. "
            f"Say which: --up=z or --up={standing.up}."
        )
    else:
        clip.up = standing.up
        clip.assumptions.append(f"{clip.up} is up, as the robot stands along it (--up).")


def _uprightness(clip: Clip) -> float:
    """The median cosine between the root's z and the world's."""
    return float(np.median(1 - 2 * (clip.base_pose(clip.sample())[:, 3:5] ** 2).sum(axis=1)))


def _sole_corners(clip: Clip, model: RobotModel, frames: slice) -> Array:
    """(n, corners of all feet, 3) [m], world frame."""
    corners = []
    for q in clip.configurations(model, frames):
        pin.framesForwardKinematics(model.pinocchio, model.scratch, q)
        placed = [(model.scratch.oMf[model.frames[foot.link]], foot.sole) for foot in model.feet]
        corners.append([frame.act(corner) for frame, sole in placed for corner in sole])
    return np.array(corners)


def _stands(clip: Clip, model: RobotModel) -> bool:
    upright = _uprightness(clip) > UPRIGHT
    return upright and abs(float(np.median(_feet_heights(clip, model)))) < _NEAR_FLOOR


def _feet_heights(clip: Clip, model: RobotModel) -> Array:
    """(n,): the height of the lowest corner, as a share of the soles' distance from the root."""
    frames = clip.sample(FEW_FRAMES)
    corners, root = _sole_corners(clip, model, frames), clip.base_pose(frames)[:, None, :3]
    return np.asarray(corners[..., 2].min(axis=1) / np.linalg.norm(corners - root, axis=2).max())


def implausibilities(clip: Clip, model: RobotModel) -> Iterator[str]:
    """Sentences about what looks wrong. The figures go to `clip.checks`."""
    position, quaternion = clip.base_pose(clip.sample()), clip.stored.quaternion[clip.sample()]
    error = float(np.abs(np.linalg.norm(quaternion.astype(float), axis=1) - 1.0).max())
    clip.checks["quaternion_norm"] = error
    if error > NORM_TOLERANCE:
        yield f"Quaternion norms are up to {error:.3f} from 1; {NORMALISED}"
    if (height := float(np.median(np.abs(position[:, 2])))) > _MAX_HEIGHT:
        yield f"The root is {height:.0f} m from the floor. Are its positions in metres, with z up?"
    limited = clip.joint_position(clip.sample())[:, np.isfinite(model.upper_limits)]
    if (angle := np.abs(limited).max(initial=0.0)) > 4 * np.pi:
        yield f"Joint positions reach {angle:.0f}. Are they in degrees? They have to be radians."

    for check in (_check_quat_order, _check_joint_order, _check_mass, _check_velocities):
        try:
            yield from check(clip, model)
        except InputError as error:
            yield f"Not checked: {error}"


def _check_quat_order(clip: Clip, model: RobotModel) -> Iterator[str]:
    """Suggest the other order if it turns the body upright, or keeps a foot still."""
    if "pose_aa_root" in clip.checks:
        return
    other = replace(clip, quat_order="wxyz" if clip.quat_order == "xyzw" else "xyzw")
    gains = []
    if _uprightness(clip) < 0.5 and _uprightness(other) > UPRIGHT:
        gains.append("the root would be upright, not mostly sideways or upside down")
    if (ours := _stillest_foot_speed(clip, model)) > _SLIDING and (
        theirs := _stillest_foot_speed(other, model)
    ) < ours / 2:
        gains.append(
            f"the stiller foot would move at {100 * theirs:.0f} cm/s, not {100 * ours:.0f}"
        )
    if gains:
        yield (
            f"With quaternions read as {other.quat_order}, {', and '.join(gains)}. "
            f"Try --quat-order {other.quat_order}."
        )


def _check_joint_order(clip: Clip, model: RobotModel) -> Iterator[str]:
    """Suggest another usual order if it keeps within the limits that this one breaks."""
    if not clip.joint_order.kind or clip.checks.keys() & set(JOINT_CHECKS):
        return

    def beyond(order: JointOrder) -> float:
        position = order.arrange(clip.stored.joints[clip.sample(FEW_FRAMES)], clip.joint_names)
        excess = np.maximum(model.lower_limits - position, position - model.upper_limits)
        return float((excess > _FAR_BEYOND).any(axis=1).mean())

    ours, orders = beyond(clip.joint_order), usual_orders(model, {})
    for kind in JOINT_ORDERS:
        theirs = beyond(next(order for order in orders if order.kind == kind))
        if ours > 0.1 and theirs < ours / 10:
            yield (
                f"Joints are well beyond their limits in {ours:.0%} of frames, but would be in "
                f"{theirs:.0%} in another order. Try --joint-order {kind}."
            )
            return


def _stillest_foot_speed(clip: Clip, model: RobotModel) -> float:
    """The mean speed [m/s] of the stillest corner of any sole; zero without feet."""
    if not model.feet:
        return 0.0
    step = min(max(round(_STEP * clip.fps), 1), clip.frames - 1)
    stride = clip.sample(FEW_FRAMES).step
    before = _sole_corners(clip, model, slice(0, -step, stride))
    after = _sole_corners(clip, model, slice(step, None, stride))
    moves = np.linalg.norm(after - before, axis=-1)
    return float(moves.min(axis=1).mean()) * clip.fps / step


def _check_mass(clip: Clip, model: RobotModel) -> Iterator[str]:
    if key := find_key(clip.fields, ["total_mass"]):
        stated = float(numbers(clip.fields, key))
        clip.checks[key] = abs(stated - model.mass)
        if clip.checks[key] > MASS_TOLERANCE * model.mass:
            yield f"total_mass is {stated:.2f} kg, but the URDF has {model.mass:.2f} kg."


def _check_velocities(clip: Clip, model: RobotModel) -> Iterator[str]:
    """Stored joint velocities that are a multiple of the true ones betray a wrong rate."""
    if not (key := find_key(clip.fields, JOINT_VELOCITY)):
        return
    positions, sample = clip.stored.joints, clip.sample()
    stored = numbers(clip.fields, key, clip.frames, None)
    if stored.shape[1] == 6 + positions.shape[1]:  # MuJoCo's qvel starts with the root's twist
        stored = stored[:, 6:]
    stored = numbers({key: stored}, key, *positions.shape)[1:-1][sample].astype(float)
    ours = (positions[2:][sample].astype(float) - positions[:-2][sample]) * clip.fps / 2
    # Regressing on the stored ones, which are the smoother, keeps jitter out of the slope.
    if (overlap := float((stored * ours).sum())) > 1e-3 * ours.size:
        clip.checks[f"{key}_scale"] = scale = float((stored**2).sum()) / overlap
        if abs(scale - 1.0) > VELOCITY_TOLERANCE:
            yield (
                f"{key} is {scale:.2f} times the change of the joint positions at "
                f"{clip.fps:g} fps; it would fit {scale * clip.fps:.0f} fps."
            )
