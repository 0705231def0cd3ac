"""Finds a standing posture from a robot's geometry alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.library import pin

CROUCH = 0.06  # share of the CoM's height, which keeps the knees from their singularity
POINT_FOOT_CROUCH = 0.3  # a quadruped's, which leaves its legs room to reach
CLEARANCE = 0.1  # share of a joint's range kept from its limits
_TOLERANCE = 2e-3  # [m or rad]


def standing_posture(
    model: Any, joint_range: Array, frames: Sequence[int], soles: Sequence[Array]
) -> Array:
    """q with the base upright, the soles flat on z = 0, and the CoM over their middle.

    The feet stay as they are with every joint at zero, which is how URDFs draw legs.
    """
    data, q = model.createData(), pin.neutral(model)
    pin.framesForwardKinematics(model, data, q)
    q[2] = -sole_corners(data, frames, soles)[:, 2].min()
    pin.framesForwardKinematics(model, data, q)
    corners = sole_corners(data, frames, soles)
    footholds = [data.oMf[frame].copy() for frame in frames]
    com = (corners.min(axis=0) + corners.max(axis=0)) / 2
    height = pin.centerOfMass(model, data, q)[2]
    room = CLEARANCE * np.minimum(np.ptp(joint_range, axis=0), np.pi)
    q[7:] = np.clip(0.0, joint_range[0] + room, joint_range[1] - room)
    axes = 3 if len(soles[0]) == 1 else 6  # a point foot may turn
    q[2] -= (CROUCH if axes == 6 else POINT_FOOT_CROUCH) * height
    # The base only slides horizontally, and only the legs bend.
    legs = {j for frame in frames for j in model.supports[model.frames[frame].parentJoint]}
    free = [0, 1, *(model.idx_vs[joint] for joint in sorted(legs - {0, 1}))]
    bent = np.array(free[2:]) - 6
    q[7 + bent] = joint_range[:, bent].mean(axis=0) / 4  # a knee bends towards most of its range
    for _ in range(100):
        pin.framesForwardKinematics(model, data, q)
        rows = [pin.jacobianCenterOfMass(model, data, q)[:2]]
        errors = [com[:2] - data.com[0][:2]]
        for frame, sole, home in zip(frames, soles, footholds, strict=True):
            at_sole = pin.SE3(np.eye(3), np.zeros(3) if axes == 6 else sole[0]).actionInverse
            rows.append((at_sole @ pin.computeFrameJacobian(model, data, q, frame))[:axes])
            gap = data.oMf[frame].actInv(home)
            errors.append(pin.log6(gap).vector if axes == 6 else gap.act(sole[0]) - sole[0])
        jacobian, error = np.vstack(rows)[:, free], np.concatenate(errors)
        step = np.zeros(model.nv)
        damped = jacobian.T @ jacobian + 1e-4 * np.eye(len(free))
        step[free] = np.linalg.solve(damped, jacobian.T @ error)
        q = pin.integrate(model, q, step / max(1.0, 5 * np.abs(step).max()))
        q[7:] = np.clip(q[7:], *joint_range)
    if np.abs(error).max() > _TOLERANCE or corners[:, 2].max() > _TOLERANCE or height <= 0.0:
        raise SettingsError(
            "No standing posture was found. With every joint at zero the soles have to be level "
            "with each other, below the body, and the knees have to be able to bend from there."
        )
    return q


def sole_corners(data: Any, frames: Sequence[int], soles: Sequence[Array]) -> Array:
    """(C, 3) [m] in the world, for the frame placements in `data`."""
    poses = (data.oMf[frame] for frame in frames)
    return np.concatenate(
        [sole @ pose.rotation.T + pose.translation for pose, sole in zip(poses, soles, strict=True)]
    )
