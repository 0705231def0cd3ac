"""Compares a clip's poses with what else its file stores about the same motion."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import (
    BODY_NAMES,
    BODY_POSITIONS,
    Fields,
    find_key,
    numbers,
    texts,
)
from centroidal_ros.robot.model.description import Joint
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

ANGLE_TOLERANCE = 0.02  # [rad]
LENGTH_TOLERANCE = 0.01  # [m]
JOINT_CHECKS = ("pose_aa_joints", "com_pos", *BODY_POSITIONS, "local_body_pos")
_FEW_FRAMES = 32


class Mismatch(NamedTuple):
    key: str  # in the audit's JSON
    error: float
    tolerance: float
    sentence: str

    @property
    def excess(self) -> float:
        """Above 1, the check fails."""
        return self.error / self.tolerance


def cross_check(clip: Clip, model: RobotModel) -> list[Mismatch]:
    """One entry for each stored quantity that can be rebuilt from the poses."""
    mismatches: list[Mismatch] = []
    for key, check in (
        ("pose_aa", _check_pose_aa),
        ("com_pos", _check_com),
        *((key, _check_bodies) for key in (*BODY_POSITIONS, "local_body_pos")),
    ):
        if find_key(clip.fields, [key]):
            try:
                mismatches += check(clip, key, model)
            except InputError as error:  # the poses are still of use
                mismatches.append(Mismatch(key, np.inf, 1.0, f"Not checked: {error}"))
    return mismatches


def axis_angles(fields: Fields, frames: int) -> np.ndarray:
    """`pose_aa` (N, B, 3), which some writers flatten."""
    value = fields["pose_aa"]
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.size and not value.shape[1] % 3:
        fields = {"pose_aa": value.reshape(len(value), -1, 3)}
    rotations = numbers(fields, "pose_aa", frames, None, 3)
    if not rotations.size:
        raise InputError("pose_aa is empty.")
    return rotations


def pose_aa_rows(clip: Clip, model: RobotModel) -> Iterator[tuple[Joint, int]]:
    """Each turning joint with its row in `pose_aa`. Fixed bodies may have rows too."""
    few, names = clip.sample(_FEW_FRAMES), clip.joint_order.names
    stored, positions = axis_angles(clip.fields, clip.frames)[few], clip.joint_position(few)
    joints, row = {joint.name: joint for joint in model.description.joints.values()}, 0
    for name in names:
        row += 1
        if name in model.joint_names and joints[name].kind != "prismatic":
            turn = np.outer(positions[:, model.joint_names.index(name)], joints[name].axis)
            if stored.shape[1] != 1 + len(names):  # the row that fits, and of several the next
                gaps = np.abs(stored - turn[:, None]).mean(axis=(0, 2))
                row = int((gaps + 1e-5 * ((np.arange(len(gaps)) - row) % len(gaps))).argmin())
            yield joints[name], row


def link_poses(model: RobotModel, configurations: Array) -> Array:
    """(N, L, 4, 4) in the world, in the order of `model.frames`."""
    poses = np.empty((len(configurations), len(model.frames), 4, 4))
    for row, q in zip(poses, configurations, strict=True):
        pin.framesForwardKinematics(model.pinocchio, model.scratch, q)
        row[:] = [model.scratch.oMf[frame].homogeneous for frame in model.frames.values()]
    return poses


def _check_pose_aa(clip: Clip, key: str, model: RobotModel) -> Iterator[Mismatch]:
    stored = axis_angles(clip.fields, clip.frames)[clip.sample()].astype(float)
    root, positions = clip.base_pose(clip.sample())[:, 3:], clip.joint_position(clip.sample())
    between = Rotation.from_quat(root).inv() * Rotation.from_rotvec(stored[:, 0])
    error = float(between.magnitude().max())
    text = f"The root's rotation in pose_aa is up to {np.degrees(error):.1f}° from its quaternion."
    yield Mismatch("pose_aa_root", error, ANGLE_TOLERANCE, text)

    errors = {}
    for joint, row in pose_aa_rows(clip, model):
        turn = np.outer(positions[:, model.joint_names.index(joint.name)], joint.axis)
        errors[joint.name] = float(np.linalg.norm(stored[:, row] - turn, axis=1).max())
    if errors:
        worst = max(errors, key=errors.__getitem__)
        text = (
            "pose_aa is not the joint angles about the URDF's axes: "
            f"{worst} is up to {np.degrees(errors[worst]):.1f}° off."
        )
        yield Mismatch("pose_aa_joints", errors[worst], ANGLE_TOLERANCE, text)


def _check_com(clip: Clip, key: str, model: RobotModel) -> Iterator[Mismatch]:
    stored = numbers(clip.fields, key, clip.frames, 3)[clip.sample()]
    ours = [
        pin.centerOfMass(model.pinocchio, model.scratch, q, False).copy()
        for q in clip.configurations(model, clip.sample())
    ]
    error = float(np.linalg.norm(stored - ours, axis=1).max())
    text = f"com_pos is up to {100 * error:.1f} cm from the CoM that the poses and the URDF give."
    yield Mismatch(key, error, LENGTH_TOLERANCE, text)


def _check_bodies(clip: Clip, key: str, model: RobotModel) -> Iterator[Mismatch]:
    sampled = clip.sample(_FEW_FRAMES)
    stored = numbers(clip.fields, key, clip.frames, None, 3)[sampled]
    configurations = clip.configurations(model, sampled)
    if key not in BODY_POSITIONS:
        configurations[:, :7] = (0, 0, 0, 0, 0, 0, 1)
    links = link_poses(model, configurations)[..., :3, 3]
    if names_key := find_key(clip.fields, BODY_NAMES):
        names = texts(clip.fields, names_key)
        if len(names) == stored.shape[1]:  # leave out markers that the URDF does not have
            stored = stored[:, [name in model.frames for name in names]]
    if stored.size:
        # Each body is compared with the nearest link, so their order does not matter.
        distances = np.linalg.norm(stored[:, :, None] - links[:, None], axis=-1).mean(axis=0)
        error = float(distances.min(axis=1).mean())
        text = f"{key} is on average {100 * error:.1f} cm from where the poses put the links."
        yield Mismatch(key, error, LENGTH_TOLERANCE, text)
