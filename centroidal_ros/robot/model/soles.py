"""The shape of a foot's sole. "Down" is the root's −z with every joint at zero."""

import itertools

import numpy as np

from centroidal_ros.contacts.support import convex_hull
from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.description import MOVABLE, Description, Link, Shape

LEVEL = 0.004  # [m]: shapes that end this close to the lowest are part of the sole
# The most that a default sole's length and width can be, as shares of the leg's length.
DEFAULT_SIZE = (0.28, 0.11)
MIN_FLAT_FOOT_JOINTS = 5  # a leg with fewer cannot hold a sole flat
_PARALLEL = 0.95  # cosine
_SQUARE = np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)])


def find_sole(
    tree: Description, link: str, corners_xy: tuple[float, ...] = ()
) -> tuple[Array, float, bool]:
    """Corners (P, 3) [m] in the link's frame, a ball foot's radius [m], and whether it is a guess.

    `corners_xy` replaces the outline, at the depth of the sole that was found.
    """
    to_link = np.linalg.inv(tree.rest_pose(link))
    body = [name for name in tree.links if tree.moving_joints(name) == tree.moving_joints(link)]
    shapes = _sole_shapes(tree, link, body)
    radius = 0.0
    if not shapes:
        points, radius = _default_sole(tree, link, body)
    elif len(shapes) == 1 and _rolls(tree, link, *shapes[0]) and not corners_xy:
        points, radius = shapes[0][1][None, :3, 3], shapes[0][0].size[0]
    else:
        points = _outline(np.concatenate([_underside(*each) for each in shapes]))
    if corners_xy:
        points, radius = points - (0.0, 0.0, radius), 0.0
    sole = points @ to_link[:3, :3].T + to_link[:3, 3]
    if corners_xy:
        given = np.reshape(corners_xy, (-1, 2))
        sole = _outline(np.column_stack((given, np.full(len(given), sole[:, 2].mean()))))
    return sole, radius, not shapes and not corners_xy


def _rolls(tree: Description, link: str, shape: Shape, pose: Array) -> bool:
    """Whether this is a ball or a roller, which touches below its centre however it has turned."""
    if shape.kind != "cylinder":
        return shape.kind == "sphere"
    axis, endless = last_axis(tree, link)
    lies_along_knee = abs(pose[:3, 2] @ axis) > _PARALLEL and abs(axis[2]) < 1 - _PARALLEL
    return endless or bool(lies_along_knee and not _has_ankle(tree, link))


def last_axis(tree: Description, link: str) -> tuple[Array, bool]:
    """The axis (3,) of the joint that moves a link, in the root's frame, and if it is endless."""
    for joint in reversed(tree.chain(link)):
        if joint.kind in MOVABLE:
            return tree.rest_pose(joint.child)[:3, :3] @ joint.axis, joint.kind == "continuous"
    return np.zeros(3), False


def _has_ankle(tree: Description, link: str) -> bool:
    return len(tree.moving_joints(link)) >= MIN_FLAT_FOOT_JOINTS or "ankle" in link.lower()


def _sole_shapes(tree: Description, link: str, body: list[str]) -> list[tuple[Shape, Array]]:
    """The lowest primitives of the foot's rigid body, each with its pose in the root's frame."""
    ceiling = tree.rest_pose(link)[2, 3] + 5 * LEVEL  # a shape above this is a shin or a motor
    placed = [
        (shape, tree.rest_pose(name) @ shape.to_link)
        for name in body
        for shape in tree.links[name].shapes
        if shape.size
    ]
    depths = [_underside(*each)[:, 2].min() for each in placed]
    limit = min(min(depths, default=0.0) + LEVEL, ceiling)
    return [each for each, depth in zip(placed, depths, strict=True) if depth <= limit]


def _underside(shape: Shape, pose: Array) -> Array:
    """The points (P, 3) on which a primitive would rest."""
    down = -pose[2, :3]
    if shape.kind == "sphere":
        points = shape.size[0] * down[None]
    elif shape.kind == "box":
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
        normal = np.abs(down).argmax()
        points = corners[corners[:, normal] * down[normal] > 0.0] * shape.size
    else:
        radius, length = shape.size
        ends = np.array([(0.0, 0.0, length / 2), (0.0, 0.0, -length / 2)])
        lower_end = ends[int(down[2] < 0.0)]
        if abs(down[2]) < 0.7:
            points = ends + radius * np.append(down[:2] / np.hypot(*down[:2]), 0.0)
        elif shape.kind == "capsule":
            points = lower_end + radius * down[None]
        else:
            angles = np.arange(8) * np.pi / 4
            points = lower_end + radius * np.column_stack(
                (np.cos(angles), np.sin(angles), 0 * angles)
            )
    return points @ pose[:3, :3].T + pose[:3, 3]


def _outline(points: Array) -> Array:
    heights = {(round(x, 9), round(y, 9)): z for x, y, z in points.tolist()}
    return np.array([(*corner, heights[corner]) for corner in convex_hull(list(heights))])


def _default_sole(tree: Description, link: str, body: list[str]) -> tuple[Array, float]:
    """Corners in the root's frame and a radius, from the foot's inertia.

    That is a rectangle under the foot's CoM, a wheel, or a point for a leg without an ankle.
    """
    origin = tree.rest_pose(link)[:3, 3]
    heaviest = tree.links[max(body, key=lambda name: tree.links[name].mass)]
    pose = tree.rest_pose(heaviest.name)
    centre = pose[:3, :3] @ heaviest.com + pose[:3, 3]
    box = _uniform_box(heaviest, pose)
    if not _has_ankle(tree, link):
        axis, endless = last_axis(tree, link)
        offset = centre - origin
        # A disc of diameter d has the inertia of a box of √3 d / 2. A shank is not centred.
        radius = box[2] / np.sqrt(3)
        centred = np.linalg.norm(np.cross(offset, axis)) < radius / 10
        if endless and centred and radius < np.linalg.norm(origin):
            return (origin + axis * (offset @ axis))[None], float(radius)
        return origin[None], 0.0
    leg_length = float(np.linalg.norm(origin))
    if heaviest.name != link and origin[2] < centre[2]:
        centre[2] = origin[2]  # a frame that was put under the foot marks the sole
    else:
        centre[2] -= min(box[2] / 2, 0.06 * leg_length)
    most = np.multiply(DEFAULT_SIZE, leg_length)
    size = np.clip(box[:2], most / 2, most)  # an inertia may be a placeholder
    return centre + np.column_stack((_SQUARE * size / 2, np.zeros(4))), 0.0


def _uniform_box(link: Link, pose: Array) -> Array:
    """The sides (3,) [m], along the root's axes, of the uniform box with the link's inertia."""
    inertia = pose[:3, :3] @ link.inertia @ pose[:3, :3].T
    spread = np.maximum(inertia.trace() / 2 - inertia.diagonal(), 0.0)
    return np.sqrt(12 * spread / link.mass) if link.mass else np.zeros(3)
