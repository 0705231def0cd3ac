"""Signs that a clip is in other units, axes or orders than it is read in, or for another robot."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError, first_few
from centroidal_ros.recordings.clips import fields as keys
from centroidal_ros.recordings.clips.clip import MATCHED_FRAMES, Clip, usual_orders
from centroidal_ros.recordings.clips.fields import numbers, texts
from centroidal_ros.recordings.recording import JOINT_ORDERS, QUAT_ORDERS, UP_TURNS

# What rounding, and another version of the robot's model, may account for:
ANGLE_TOLERANCE, LENGTH_TOLERANCE = 0.02, 0.01  # [rad], [m]
NORM_TOLERANCE, MASS_TOLERANCE = 1e-3, 0.01  # shares
VELOCITY_TOLERANCE = 0.1  # share; stored velocities are often low-passed
# The checks that bear out a quaternion order, and a joint order.
ROOT_CHECKS = ("pose_aa_root", "com_pos", *keys.BODY_POSITIONS)
JOINT_CHECKS = ("pose_aa_joints", "com_pos", *keys.BODY_POSITIONS, "local_body_pos")
NORMALISED = "they were normalised."

_FEW_FRAMES = 200  # that are enough for a median or a share
_UPRIGHT, _TOPPLED = 0.8, 0.5  # cosines between the root's z and the vertical
_NEAR_FLOOR, _ON_FLOOR = 0.25, 0.05  # shares of a leg's length; retargeted feet float by up to 0.2
_MAX_HEIGHT = 20.0  # [m] of the root; more suggests centimetres or millimetres
_SLIDING, _STEP = 0.1, 0.07  # [m/s] of the stiller foot, over a time [s] that averages out jitter
_FAR_BEYOND = 0.05  # [rad] past a joint's limit, which no retargeter leaves


class Mismatch(NamedTuple):
    key: str  # in the audit's JSON
    error: float  # infinite if the key is unusable
    tolerance: float
    sentence: str


def cross_check(clip: Clip) -> list[Mismatch]:
    """One entry for each stored quantity that can be rebuilt from the poses."""
    mismatches: list[Mismatch] = []
    for key in filter(clip.find, ("pose_aa", "com_pos", *keys.BODY_POSITIONS, "local_body_pos")):
        try:
            check = {"pose_aa": _check_pose_aa, "com_pos": _check_com}.get(key, _check_bodies)
            mismatches += check(clip, key)
        except InputError as error:  # the poses are still of use
            mismatches.append(Mismatch(key, np.inf, 1.0, f"Not checked: {error}"))
    return mismatches


def _check_pose_aa(clip: Clip, key: str) -> Iterator[Mismatch]:
    stored = keys.axis_angles(clip.fields, clip.frames)[clip.sample()].astype(float)
    root = Rotation.from_quat(clip.base_pose(clip.sample())[:, 3:])
    error = float((root.inv() * Rotation.from_rotvec(stored[:, 0])).magnitude().max())
    text = f"The root's rotation in {key} is up to {np.degrees(error):.1f}° from its quaternion."
    yield Mismatch("pose_aa_root", error, ANGLE_TOLERANCE, text)
    turns, rows = clip.joint_turns(clip.sample()), clip.pose_aa_rows()
    if errors := {j: np.linalg.norm(stored[:, rows[j]] - turns[j], axis=1).max() for j in turns}:
        worst = max(errors, key=errors.__getitem__)
        text = f"{key} is not the joint angles about the URDF's axes: "
        text += f"{worst} is up to {np.degrees(errors[worst]):.1f}° off."
        yield Mismatch("pose_aa_joints", float(errors[worst]), ANGLE_TOLERANCE, text)


def _check_com(clip: Clip, key: str) -> Iterator[Mismatch]:
    gaps = clip.rows(key, 3)[clip.sample()] - clip.com(clip.sample())
    error = float(np.linalg.norm(gaps, axis=1).max())
    text = f"{key} is up to {100 * error:.1f} cm from the CoM that the poses and the URDF give."
    yield Mismatch(key, error, LENGTH_TOLERANCE, text)


def _check_bodies(clip: Clip, key: str) -> Iterator[Mismatch]:
    few, links = clip.sample(MATCHED_FRAMES), clip.model.frames
    stored, names = clip.rows(key, None, 3)[few], texts(clip.fields, *keys.BODY_NAMES)
    if len(names) == stored.shape[1]:
        stored = stored[:, [name in links for name in names]]  # less markers that the URDF lacks
    if stored.size:
        # Each body is compared with the nearest link, so their order does not matter.
        ours = clip.link_poses(links, few, local=key == "local_body_pos")[..., :3, 3]
        distances = np.linalg.norm(stored[:, :, None] - ours[:, None], axis=-1).mean(axis=0)
        error = float(distances.min(axis=1).mean())
        text = f"{key} is on average {100 * error:.1f} cm from where the poses put the links."
        yield Mismatch(key, error, LENGTH_TOLERANCE, text)


def unmatched_joints(clip: Clip) -> Iterator[str]:
    """A sentence about the joints that only the clip or only the URDF has, if there are any."""
    stored, ours, text = clip.joint_order.names, clip.model.joint_names, ""
    if unknown := [name for name in stored if name not in ours]:
        text += f" Ignored, as the URDF cannot drive them: {first_few(unknown, 6)}."
    if absent := [name for name in ours if name not in stored]:
        text += f" Held at zero, as the clip lacks them: {first_few(absent, 6)}."
    if text:
        yield f"The clip has {len(stored)} joints and the URDF {len(ours)}.{text}"


def settle_up_axis(clip: Clip) -> None:
    """Take another axis for up if the robot stands along it, and cannot be lying with z up."""
    if not clip.model.feet or _uprightness(clip) > _TOPPLED:
        return
    up = next((up for up in UP_TURNS if _stands(replace(clip, up=up))), None)
    if not up or any(_stands(replace(clip, quat_order=order)) for order in QUAT_ORDERS):
        return
    above = np.median(clip.base_pose(clip.sample())[:, 2]) > 0.0
    if above and (np.abs(_feet_heights(clip)) < _ON_FLOOR).mean() > 0.5:
        text = f"The robot lies on the floor with z up, and stands on it with {up} up."
        clip.problems.append(f"{text} Say which: --up=z or --up={up}.")
    else:
        clip.up = up
        clip.assumptions.append(f"{up} is up, as the robot stands along it (--up).")


def implausibilities(clip: Clip) -> Iterator[str]:
    """Sentences about what looks wrong. The figures go to `clip.checks`."""
    for check in (_check_units, _check_quat_order, _check_joint_order, _check_mass, _check_rate):
        try:
            yield from check(clip)
        except InputError as error:
            yield f"Not checked: {error}"


def _check_units(clip: Clip) -> Iterator[str]:
    norms = np.linalg.norm(clip.quaternion[clip.sample()].astype(float), axis=1)
    clip.checks["quaternion_norm"] = error = float(np.abs(norms - 1.0).max())
    if error > NORM_TOLERANCE:
        yield f"Quaternion norms are up to {error:.3f} from 1; {NORMALISED}"
    if (height := np.median(np.abs(clip.base_pose(clip.sample())[:, 2]))) > _MAX_HEIGHT:
        yield f"The root is {height:.0f} m from the floor. Are its positions in metres, with z up?"
    limited = clip.joint_position(clip.sample())[:, np.isfinite(clip.model.upper_limits)]
    if (angle := np.abs(limited).max(initial=0.0)) > 4 * np.pi:
        yield f"Joint positions reach {angle:.0f}. Are they in degrees? They have to be radians."


def _check_quat_order(clip: Clip) -> Iterator[str]:
    """Suggest the other order if it turns the body upright, or keeps a foot still."""
    if "pose_aa_root" in clip.checks:
        return
    order = "wxyz" if clip.quat_order == "xyzw" else "xyzw"
    other, gains = replace(clip, quat_order=order), []
    if _uprightness(clip) < _TOPPLED and _uprightness(other) > _UPRIGHT:
        gains.append("the root would be upright, not mostly sideways or upside down")
    speed = _foot_speed(clip) if clip.model.feet else 0.0
    if speed > _SLIDING and (less := _foot_speed(other)) < speed / 2:
        gains.append(f"the stiller foot would move at {100 * less:.0f} cm/s, not {100 * speed:.0f}")
    if gains:
        yield f"With quaternions read as {order}, {', and '.join(gains)}. Try --quat-order {order}."


def _check_joint_order(clip: Clip) -> Iterator[str]:
    """Suggest another usual order if it keeps within the limits that this one breaks."""
    unconfirmed = clip.joint_order.kind and not clip.checks.keys() & JOINT_CHECKS
    if not unconfirmed or (ours := _share_beyond_limits(clip)) <= 0.1:
        return
    orders = usual_orders(clip.model, {})
    for kind in JOINT_ORDERS:
        other = replace(clip, joint_order=next(each for each in orders if each.kind == kind))
        if (theirs := _share_beyond_limits(other)) < ours / 10:
            yield (
                f"Joints are well beyond their limits in {ours:.0%} of frames, but would be in "
                f"{theirs:.0%} in another order. Try --joint-order {kind}."
            )
            return


def _check_mass(clip: Clip) -> Iterator[str]:
    if key := clip.find("total_mass"):
        stated, mass = float(numbers(clip.fields, key)), clip.model.mass
        clip.checks[key] = abs(stated - mass)
        if clip.checks[key] > MASS_TOLERANCE * mass:
            yield f"total_mass is {stated:.2f} kg, but the URDF has {mass:.2f} kg."


def _check_rate(clip: Clip) -> Iterator[str]:
    """Stored joint velocities that are a multiple of the true ones betray a wrong rate."""
    if not (key := clip.find(*keys.JOINT_VELOCITY)):
        return
    positions, sample, stored = clip.joints, clip.sample(), clip.rows(key, None)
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


def _share_beyond_limits(clip: Clip) -> float:
    joints, model = clip.joint_position(clip.sample(_FEW_FRAMES)), clip.model
    excess = np.maximum(model.lower_limits - joints, joints - model.upper_limits)
    return float((excess > _FAR_BEYOND).any(axis=1).mean())


def _uprightness(clip: Clip) -> float:
    """The median cosine between the root's z and the world's."""
    return float(np.median(1 - 2 * (clip.base_pose(clip.sample())[:, 3:5] ** 2).sum(axis=1)))


def _stands(clip: Clip) -> bool:
    upright = _uprightness(clip) > _UPRIGHT
    return upright and abs(float(np.median(_feet_heights(clip)))) < _NEAR_FLOOR


def _sole_corners(clip: Clip, frames: slice) -> Array:
    """(n, F, P, 3) [m], world frame."""
    poses = clip.link_poses([foot.link for foot in clip.model.feet], frames)
    return clip.model.sole_corners[0] @ poses[..., :3, :3].swapaxes(2, 3) + poses[..., None, :3, 3]


def _feet_heights(clip: Clip) -> Array:
    """(n,): the height of the lowest corner, as a share of the soles' distance from the root."""
    frames = clip.sample(_FEW_FRAMES)
    corners, root = _sole_corners(clip, frames), clip.base_pose(frames)[:, None, None, :3]
    return corners[..., 2].min(axis=(1, 2)) / np.linalg.norm(corners - root, axis=3).max()


def _foot_speed(clip: Clip) -> float:
    """The mean speed [m/s] of the stillest corner of any sole."""
    step = min(max(round(_STEP * clip.fps), 1), clip.frames - 1)
    stride = clip.sample(_FEW_FRAMES).step
    before = _sole_corners(clip, slice(0, -step, stride))
    after = _sole_corners(clip, slice(step, None, stride))
    return float(np.linalg.norm(after - before, axis=3).min(axis=(1, 2)).mean()) * clip.fps / step
