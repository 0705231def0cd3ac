"""Where links are and how they move, from Pinocchio's q and v, for one instant or a series."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Number
from centroidal_ros.core.poses import compose, move_screw, multiply
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

AT_ORIGIN = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0])
AT_REST = np.zeros(6)
_PIVOT_HEIGHT = 0.005  # [m] above a sole's lowest corner at which another's weight is 1 / e
_SKEW = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2).reshape(3, 9)
# The product of quaternions is bilinear, and a rotation matrix is quadratic in its quaternion.
# Unlike SciPy's rotations, these tables let NaN through.
_PRODUCT = np.array([[multiply(a, b) for b in np.eye(4).tolist()] for a in np.eye(4).tolist()])
_INVERSE = np.array((-1.0, -1.0, -1.0, 1.0))
_ROTATION = np.einsum("avm,b,mbw->abwv", _PRODUCT, _INVERSE, _PRODUCT)[..., :3, :3].reshape(16, 9)
_TURN = 2.0 * (_INVERSE[:, None, None] * _PRODUCT)[..., :3].reshape(16, 3)


def cross(a: Array, b: Array) -> Array:
    """`np.cross` for (..., 3), at a fifth of its cost on small arrays."""
    ahead, behind = (1, 2, 0), (2, 0, 1)
    return a.take(ahead, -1) * b.take(behind, -1) - a.take(behind, -1) * b.take(ahead, -1)


def skew(vectors: Array) -> Array:
    """(3 K, 3): the cross-product matrices of vectors (K, 3), stacked."""
    return vectors.dot(_SKEW).reshape(-1, 3)


def rotations(quats: Array) -> Array:
    """The matrices (N, 3, 3) of quaternions (N, 4)."""
    pairs = (quats[:, :, None] * quats[:, None]).reshape(-1, 16)
    return np.asarray(pairs.dot(_ROTATION).reshape(-1, 3, 3))


def continuous(quaternions: np.ndarray) -> np.ndarray:
    """(N, ..., 4), each on the side of the one before: q and −q are one rotation."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=-1, keepdims=True) < 0.0, -1, 1)
    return np.concatenate((quaternions[:1], quaternions[1:] * flips.cumprod(axis=0)))


def turns(starts: Array, ends: Array) -> Array:
    """The small rotations (N, 3) [rad] between quaternions (N, 4), in the body's axes."""
    return np.asarray((starts[:, :, None] * ends[:, None]).reshape(-1, 16).dot(_TURN))


def link_motion(
    model: RobotModel, q: Array, v: Array, links: Sequence[str], axes: object = pin.LOCAL
) -> tuple[Array, Array]:
    """Poses (..., L, 4, 4) of links in the world, and their twists (..., L, 6) in `axes`."""
    robot, data = model.pinocchio, model.scratch
    frames = [model.frames[link] for link in links]
    shape = (*q.shape[:-1], len(links))
    poses, twists = np.empty((math.prod(shape), 4, 4)), np.empty((math.prod(shape), 6))
    done = 0
    for row_q, row_v in zip(q, v, strict=True) if q.ndim > 1 else ((q, v),):
        pin.forwardKinematics(robot, data, row_q, row_v)
        for frame in frames:
            poses[done] = pin.updateFramePlacement(robot, data, frame).homogeneous
            twists[done] = pin.getFrameVelocity(robot, data, frame, axes).vector
            done += 1
    return poses.reshape(*shape, 4, 4), twists.reshape(*shape, 6)


def coordinates(
    model: RobotModel, link: str, pose: Array, twist: Array, position: Array, velocity: Array
) -> tuple[Array, Array]:
    """Pinocchio's q and v from the pose (7,) and twist (6,) of any link, and the joints (J,)."""
    q, v = model.configuration(pose, position), model.velocity(twist, velocity)
    if link == model.root_link:
        return q, v
    if mount := model.rigid_mounts.get(link):
        parts = twist.tolist()
        angular, linear = move_screw(mount[0], parts[3:], parts[:3])
        q[:7], v[:6] = compose(pose.tolist(), mount[1]), linear + angular
        return q, v
    robot, data, frame = model.pinocchio, model.scratch, model.frames[link]
    q[:7], v[:6] = AT_ORIGIN, AT_REST
    pin.forwardKinematics(robot, data, q, v)
    link_to_root = pin.updateFramePlacement(robot, data, frame)
    from_root = pin.Motion(twist) - pin.getFrameVelocity(robot, data, frame)
    q[:7] = pin.SE3ToXYZQUAT(pin.XYZQUATToSE3(pose) * link_to_root.inverse())
    v[:6] = link_to_root.act(from_root).vector
    return q, v


def sole_motion(model: RobotModel, q: Array, v: Array) -> list[list[tuple[float, ...]]]:
    """Each sole's corners in the world: x, y, z [m], then the velocity [m/s] of the foot there.

    That of a ball or wheel is its lowest point.
    """
    (poses, twists), (corners, radii) = _feet(model, q, v), model.sole_corners
    return list(map(_sole, poses.tolist(), twists.tolist(), corners.tolist(), radii.tolist()))


def sole_series(model: RobotModel, q: Array, v: Array) -> Array:
    """The same for N instants, (N, F, P, 6)."""
    poses, twists = (np.moveaxis(each, 0, -1) for each in _feet(model, q, v))
    return np.array(list(map(_sole, poses, twists, *model.sole_corners))).transpose(3, 0, 1, 2)


def _feet(model: RobotModel, q: Array, v: Array) -> tuple[Array, Array]:
    return link_motion(model, q, v, [foot.link for foot in model.feet], pin.LOCAL_WORLD_ALIGNED)


def _sole(
    pose: Sequence[Sequence[Number]],
    twist: Sequence[Number],
    corners: Sequence[Sequence[float]],
    radius: float,
) -> list[tuple[Number, ...]]:
    (xx, xy, xz, x), (yx, yy, yz, y), (zx, zy, zz, z), _ = pose
    vx, vy, vz, wx, wy, wz = twist
    points: list[tuple[Number, ...]] = []
    for a, b, c in corners:
        dx = xx * a + xy * b + xz * c
        dy = yx * a + yy * b + yz * c
        dz = zx * a + zy * b + zz * c - radius
        i, j, k = wy * dz - wz * dy, wz * dx - wx * dz, wx * dy - wy * dx
        points.append((x + dx, y + dy, z + dz, vx + i, vy + j, vz + k))
    return points


class FootKinematics(NamedTuple):
    """F feet at one instant, world frame."""

    centres: Array  # (F, 3) [m] of the soles, balls or wheels
    pivots: Array  # (F, 3) [m]: where each would touch level ground
    slip: Array  # (F, 3) [m/s] there, over the ground; zero for a foot that stands or rolls
    rolling: Array  # (F, 3) [m/s] of the centre, from turning about the pivot


def foot_motion(model: RobotModel, q: Array, v: Array, belt: Array) -> FootKinematics:
    """A ball or wheel turns about the point under its centre, a flat sole about its low edge.

    `belt` (3,) [m/s] is the ground's own velocity.
    """
    rows, (belt_x, belt_y, _) = [], belt.tolist()
    poses, twists = _feet(model, q, v)
    for pose, twist, foot in zip(poses.tolist(), twists.tolist(), model.feet, strict=True):
        corners, (wx, wy, wz) = _sole(pose, twist, foot.sole.tolist(), foot.radius), twist[3:]
        centre = pivot = corners[0]
        if len(corners) > 1:
            table = np.array(corners)
            weights = np.exp((table[:, 2].min() - table[:, 2]) / _PIVOT_HEIGHT)
            centre, pivot = table.mean(axis=0).tolist(), (weights @ table / weights.sum()).tolist()
        x, y, z, vx, vy, vz = pivot
        dx, dy, dz = centre[0] - x, centre[1] - y, centre[2] + foot.radius - z
        rolling = wy * dz - wz * dy, wz * dx - wx * dz, wx * dy - wy * dx
        rows.append(((x + dx, y + dy, z + dz), (x, y, z), (vx - belt_x, vy - belt_y, vz), rolling))
    return FootKinematics(*np.array(rows).swapaxes(0, 1))


def leg_length(model: RobotModel) -> float:
    """[m] from a leg's first joint to its sole along the links, or the root's height if more."""
    robot, data, lengths = model.pinocchio, model.scratch, []
    pin.forwardKinematics(robot, data, pin.neutral(robot))
    for foot, (joint, sole) in zip(model.feet, model.sole_centres, strict=True):
        below_hip = list(robot.supports[joint])[3:]  # after the world, root and hip
        links = [sole, *(robot.jointPlacements[each].translation for each in below_hip)]
        height = -data.oMi[joint].act(sole)[2]
        lengths.append(max(np.linalg.norm(links, axis=1).sum(), height) + foot.radius)
    return max(float(np.mean(lengths or [0.0])), 0.01)


def figure_points(model: RobotModel, q: Array) -> Array:
    """(..., K, 3) [m] in the world: the points of `model.stick_figure`."""
    robot, data = model.pinocchio, model.scratch
    points = []
    for row in np.atleast_2d(q):
        pin.forwardKinematics(robot, data, row)
        points.append([pose.homogeneous for pose in data.oMi])
    joints, offsets, _ = model.stick_figure
    placed = np.reshape(points, (-1, robot.njoints, 4, 4))[:, joints, :3] @ offsets[..., None]
    return placed.reshape(*q.shape[:-1], len(joints), 3)
