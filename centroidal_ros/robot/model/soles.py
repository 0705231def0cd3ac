"""The shape of a foot's sole. "Down" is the root's −z with every joint at zero."""

import html
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import convex_hull
from centroidal_ros.packages import find_mesh
from centroidal_ros.robot.model.description import MOVABLE, Description, Link, Shape
from centroidal_ros.robot.model.library import pin
from centroidal_ros.settings import FootSettings

MAX_BYTES = 64 << 20
# Pinocchio's importer is the way to that library which is the same in all its versions.
_ONE_MESH = """<robot name="mesh"><link name="mesh"><collision><geometry>
<mesh filename="{}"/></geometry></collision></link></robot>"""


def mesh_vertices(address: str, scale: str) -> Array | None:
    """(V, 3) [m] for a URDF's `filename` and `scale`. None if they cannot be had."""
    file = find_mesh(address)
    if not file or file.stat().st_size > MAX_BYTES:
        return None
    try:
        vertices = _read(file) * np.array(scale.split(), float)
    except (ValueError, RuntimeError, AttributeError):  # the last: built without that library
        return None
    return vertices if len(vertices) and np.isfinite(vertices).all() else None


def _read(file: Path) -> Array:
    urdf = _ONE_MESH.format(html.escape(str(file)))
    solids = pin.buildGeomFromUrdfString(pin.buildModelFromXML(urdf), urdf, pin.COLLISION)
    # The library drops a Collada file's unit, which RViz and Gazebo apply.
    unit = re.search(rb"""<unit\s[^>]*?meter=["']([^"']+)""", file.read_bytes())
    return np.array(solids.geometryObjects[0].geometry.vertices()) * float(unit[1] if unit else 1)


LEVEL = 0.004  # [m]: points this close to the lowest are part of the sole
# The most that a default sole's length and width can be, as shares of the leg's length.
DEFAULT_SIZE = (0.28, 0.11)
MIN_FLAT_FOOT_JOINTS = 5  # a leg with fewer cannot hold a sole flat
MESH_CORNERS = 8  # at most, since every instant pays for each
_NEGLIGIBLE = 0.01  # share of a sole's area
_PARALLEL = 0.95  # cosine
_SQUARE = np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)])


class Sole(NamedTuple):
    corners: Array  # (P, 3) [m], in order around it
    radius: float = 0.0  # [m]: a ball or wheel touches this far below its one point


class _Solid(NamedTuple):
    shape: Shape
    pose: Array  # (4, 4) in the root's frame
    points: Array  # (P, 3) [m] there: a mesh's vertices, or those on which a primitive would rest


def find_sole(tree: Description, link: str, given: FootSettings) -> tuple[Array, float, bool]:
    """Corners (P, 3) [m] in the link's frame, a ball's radius [m], and whether it is a guess.

    What is `given` replaces the outline, the depth, or both.
    """
    body = [name for name in tree.links if tree.moving_joints(name) == tree.moving_joints(link)]
    modelled = _modelled_sole(tree, link, body)
    corners, radius = modelled or _default_sole(tree, link, body)
    if given.sole or given.sole_z is not None:
        corners, radius = corners - (0.0, 0.0, radius), 0.0
    to_link = np.linalg.inv(tree.rest_pose(link))
    corners = corners @ to_link[:3, :3].T + to_link[:3, 3]
    if given.sole_z is not None:
        corners[:, 2] = given.sole_z
    if not given.sole:
        return corners, radius, not modelled
    depth, outline = corners[:, 2].mean(), np.reshape(given.sole, (-1, 2))
    marked = given.sole_z is not None or ("sole" in link.lower() and abs(depth) < LEVEL)
    return _outline(np.insert(outline, 2, depth, axis=1)), 0.0, not (modelled or marked)


def last_axis(tree: Description, link: str) -> tuple[Array, bool]:
    """The axis (3,) of the joint that moves a link, in the root's frame, and if it is a wheel's."""
    for joint in reversed(tree.chain(link)):
        if joint.kind in MOVABLE:
            endless = joint.kind == "continuous" or "wheel" in (joint.name + joint.child).lower()
            return tree.rest_pose(joint.child)[:3, :3] @ joint.axis, endless
    return np.zeros(3), False


def _has_ankle(tree: Description, link: str) -> bool:
    long_enough = len(tree.moving_joints(link)) >= MIN_FLAT_FOOT_JOINTS
    return (long_enough or "ankle" in link.lower()) and "wheel" not in link.lower()


def _modelled_sole(tree: Description, link: str, body: list[str]) -> Sole | None:
    """From the lowest collision primitives, else from the meshes. In the root's frame."""
    links = [tree.links[name] for name in body]
    solids = _lowest(tree, link, [(each, shape) for each in links for shape in each.shapes])
    primitives = [solid for solid in solids if solid.shape.size]
    if primitives and (sole := _primitive_sole(tree, link, primitives)):
        return sole
    # The visual ones too, since a collision mesh may be absent or lack a toe.
    meshes = [(x, shape) for x in links for shape in x.shapes + x.visuals if shape.kind == "mesh"]
    solids = _lowest(tree, link, meshes)
    return _mesh_sole(tree, link, np.concatenate([x.points for x in solids])) if solids else None


def _lowest(tree: Description, link: str, shapes: list[tuple[Link, Shape]]) -> list[_Solid]:
    solids = []
    for owner, shape in shapes:
        pose = tree.rest_pose(owner.name) @ shape.to_link
        points = _underside(shape, -pose[2, :3]) if shape.size else mesh_vertices(*shape.mesh)
        if points is not None:
            solids.append(_Solid(shape, pose, points @ pose[:3, :3].T + pose[:3, 3]))
    depths = [solid.points[:, 2].min() for solid in solids]
    ceiling = tree.rest_pose(link)[2, 3] + 5 * LEVEL  # a shape above this is a shin or a motor
    limit = min(min(depths, default=0.0) + LEVEL, ceiling)
    return [solid for solid, depth in zip(solids, depths, strict=True) if depth <= limit]


def _primitive_sole(tree: Description, link: str, solids: list[_Solid]) -> Sole | None:
    shape, pose, _ = solids[0]
    if len(solids) == 1 and _rolls(tree, link, shape, pose):
        return Sole(pose[None, :3, 3], shape.size[0])
    corners = _outline(np.concatenate([solid.points for solid in solids]))
    # An ankle could not steer a line along its own axis: that rod only bounds the real foot.
    edge = corners[-1] - corners[0]
    along_axis = abs(edge @ last_axis(tree, link)[0]) > _PARALLEL * np.linalg.norm(edge)
    return None if len(corners) == 2 and along_axis and _has_ankle(tree, link) else Sole(corners)


def _rolls(tree: Description, link: str, shape: Shape, pose: Array) -> bool:
    """Whether this is a ball or a roller, which touches below its centre however it has turned."""
    if shape.kind != "cylinder":
        return shape.kind == "sphere"
    axis, endless = last_axis(tree, link)
    lies_along_knee = abs(pose[:3, 2] @ axis) > _PARALLEL and abs(axis[2]) < 1 - _PARALLEL
    return endless or bool(lies_along_knee and not _has_ankle(tree, link))


def _underside(shape: Shape, down: Array) -> Array:
    """The points (P, 3) on which a primitive would rest, in its own frame as `down` (3,) is."""
    if shape.kind == "sphere":
        return shape.size[0] * down[None]
    if shape.kind == "box":
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
        normal = np.abs(down).argmax()
        return np.asarray(corners[corners[:, normal] * down[normal] > 0.0] * shape.size)
    radius, length = shape.size
    ends = np.array([(0.0, 0.0, length / 2), (0.0, 0.0, -length / 2)])
    if abs(down[2]) < 0.7:
        return np.asarray(ends + radius * np.append(down[:2] / np.hypot(*down[:2]), 0.0))
    angles = np.arange(8) * np.pi / 4
    rim = np.column_stack((np.cos(angles), np.sin(angles), 0 * angles))
    return np.asarray(
        ends[int(down[2] < 0.0)] + radius * (down[None] if shape.kind == "capsule" else rim)
    )


def _mesh_sole(tree: Description, link: str, vertices: Array) -> Sole | None:
    """A wheel, a ball or point on a leg without an ankle, or else the flat underside, if any."""
    floor = vertices[:, 2].min()
    underside = vertices[vertices[:, 2] <= floor + LEVEL]
    middle = (underside.min(axis=0) + underside.max(axis=0)) / 2
    axis, endless = last_axis(tree, link)
    hub = tree.rest_pose(link)[:3, 3]
    hub += axis * ((middle - hub) @ axis)
    # Of a round foot about its link's origin, the lower half is all equally far from that axis.
    lower = vertices[vertices[:, 2] <= hub[2]] - hub
    reach = np.linalg.norm(np.cross(lower, axis), axis=1).max(initial=0.0)
    width = np.ptp(lower @ np.cross(axis, (0, 0, 1))) if len(lower) else 0.0
    if (endless or not _has_ankle(tree, link)) and 0.8 * reach < hub[2] - floor < 0.7 * width:
        return Sole(hub[None], float(hub[2] - floor))
    if not _has_ankle(tree, link):
        return Sole(np.array([(*middle[:2], floor)]))
    size, whole = np.ptp(underside[:, :2], axis=0), np.ptp(vertices[:, :2], axis=0)
    if size.prod() < whole.prod() / 4 or size[1] > 2 * size[0]:
        return None  # the mesh is tilted, or lies across the robot
    corners = _simplified(np.array(convex_hull([(x, y) for x, y, _ in underside.tolist()])))
    return Sole(np.insert(corners, 2, floor, axis=1))


def _simplified(polygon: Array) -> Array:
    """A convex polygon (P, 2) less the corners that add least to its area (after Visvalingam)."""
    ring = polygon @ (1, 1j)
    area = (ring.conj() * np.roll(ring, -1)).imag.sum()
    while len(ring) > 4:
        losses = ((np.roll(ring, -1) - ring).conj() * (np.roll(ring, 1) - ring)).imag
        if len(ring) <= MESH_CORNERS and losses.min() > _NEGLIGIBLE * area:
            break
        ring = np.delete(ring, losses.argmin())
    return np.column_stack((ring.real, ring.imag))


def _outline(points: Array) -> Array:
    heights = {(round(x, 9), round(y, 9)): z for x, y, z in points.tolist()}
    return np.array([(*corner, heights[corner]) for corner in convex_hull(list(heights))])


def _default_sole(tree: Description, link: str, body: list[str]) -> Sole:
    """In the root's frame, from the foot's inertia.

    That is a rectangle under the foot's CoM, a wheel, or a point for a leg without an ankle.
    """
    origin = tree.rest_pose(link)[:3, 3]
    heaviest = tree.links[max(body, key=lambda name: tree.links[name].mass)]
    pose = tree.rest_pose(heaviest.name)
    centre = pose[:3, :3] @ heaviest.com + pose[:3, 3]
    box = _uniform_box(heaviest, pose)
    axis, endless = last_axis(tree, link)
    offset = centre - origin
    # A disc of diameter d has the inertia of a box of √3 d / 2. A shank is not centred.
    radius = box[2] / np.sqrt(3)
    centred = np.linalg.norm(np.cross(offset, axis)) < radius / 10
    if endless and centred and radius < np.linalg.norm(origin):
        return Sole((origin + axis * (offset @ axis))[None], float(radius))
    if not _has_ankle(tree, link):
        return Sole(origin[None])
    leg_length = float(np.linalg.norm(origin))
    if heaviest.name != link and origin[2] < centre[2]:
        centre[2] = origin[2]  # a frame that was put under the foot marks the sole
    else:
        centre[2] -= min(box[2] / 2, 0.06 * leg_length)
    most = np.multiply(DEFAULT_SIZE, leg_length)
    size = np.clip(box[:2], most / 2, most)  # an inertia may be a placeholder
    return Sole(centre + np.column_stack((_SQUARE * size / 2, np.zeros(4))))


def _uniform_box(link: Link, pose: Array) -> Array:
    """The sides (3,) [m], along the root's axes, of the uniform box with the link's inertia."""
    inertia = pose[:3, :3] @ link.inertia @ pose[:3, :3].T
    spread = np.maximum(inertia.trace() / 2 - inertia.diagonal(), 0.0)
    return np.sqrt(12 * spread / link.mass) if link.mass else np.zeros(3)
