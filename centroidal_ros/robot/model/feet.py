"""Which links are a robot's feet, and their soles. "Down" is the root's −z, joints at zero."""

import html
import itertools
import re
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import convex_hull
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.packages import find_mesh
from centroidal_ros.robot.model.description import MOVABLE, Description, Link, Shape
from centroidal_ros.robot.model.library import pin
from centroidal_ros.settings import FootSettings, Settings

# Best first: of several such links on one leg, the best is the foot.
_FOOT_WORDS = ("(?<!con)sole(?!ft|noid)", "foot(?!_?print)|paw(?!l)|hoof", "ankle", "(?<!pho)toe")
_LEG_WORDS = "leg|knee|shin(?!g)|shank|calf|tibia|thigh|(?<![sc])hip"
_LEVEL = 0.004  # [m]: points this close to the lowest are part of the sole
_GUESSED_SIZE = (0.28, 0.11)  # [leg lengths]: the most that a sole's length and width can be
_FLAT_FOOT_JOINTS = 5  # a leg with fewer cannot hold a sole flat
_MESH_CORNERS = 8  # at most, since every instant pays for each
_NEGLIGIBLE = 0.01  # share of a sole's area
_PARALLEL = 0.95  # cosine
_LARGEST_MESH = 64 << 20  # [bytes]
# Pinocchio's importer is the only way to its mesh reader that is the same in all its versions.
_ONE_MESH = """<robot name="mesh"><link name="mesh"><collision><geometry>
<mesh filename="{}"/></geometry></collision></link></robot>"""

_Sole = tuple[Array, float]  # as a foot's `sole` and `radius`, but in the root's frame


class RobotFoot(NamedTuple):
    name: str
    link: str
    sole: Array  # (P, 3) [m] in the link's frame, in order around the sole
    radius: float = 0.0  # [m]: a ball foot touches this far below its one point, however it turns
    guessed: bool = False  # neither the model nor the parameters give its outline and depth


def find_feet(tree: Description, settings: Settings) -> tuple[RobotFoot, ...]:
    """The feet that the parameters name, else those of the URDF. `feet: [none]` gives none."""
    if settings.feet == ("none",):
        return ()
    found = _foot_links(tree)
    given = {
        name: settings.foot.get(name, FootSettings()) for name in settings.feet
    } or settings.foot
    named = {name: _link_of(name, foot, tree, found) for name, foot in given.items()}
    for name in settings.foot:
        if name not in named:
            raise SettingsError(f"foot.{name} is set, but is not in feet. {closest(name, named)}")
    links: dict[str, str] = {}
    for link in () if settings.feet else found:  # one foot's parameters take no other foot away
        links |= {name: x for name, x in named.items() if _one_leg(tree, x, link)} or {link: link}
    return tuple(
        _Leg(tree, link).foot(name, given.get(name, FootSettings()))
        for name, link in (links | named).items()
    )


def _link_of(name: str, foot: FootSettings, tree: Description, found: list[str]) -> str:
    link = foot.link or name
    if link in tree.links:
        return link
    alike = [each for each in found if name.lower() in each.lower()]
    if not foot.link and len(alike) == 1:
        return alike[0]
    raise SettingsError(
        f"Foot '{name}': the URDF has no link '{link}'. {closest(link, found or tree.links)} "
        f"Set foot.{name}.link."
    )


def _one_leg(tree: Description, first: str, second: str) -> bool:
    """Whether one link's body carries the other's, or the two hang from one ankle."""
    joints, others = tree.moving_joints(first), tree.moving_joints(second)
    shared = sum(a == b for a, b in zip(joints, others, strict=False))
    return shared == min(len(joints), len(others)) or shared > 3


def _says(words: str, name: str) -> bool:
    """A word may not run across a capital: there is no leg in SingleGripper."""
    return bool(re.search(words, re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _foot_links(tree: Description) -> list[str]:
    """The links called a foot or, failing that, the lowest of each limb that is called a leg."""
    joints = {link: set(tree.moving_joints(link)) for link in tree.links}
    # The last body of a leg first, and on it the plainest name: l_sole before l_sole_skin_3.
    limbs = sorted(filter(joints.get, joints), key=lambda link: (-len(joints[link]), len(link)))
    candidates = [link for word in _FOOT_WORDS for link in limbs if _says(word, link)]
    if not candidates:
        names = {link: " ".join(f"{j.name} {j.child}" for j in tree.chain(link)) for link in limbs}
        candidates = [x for x in limbs if len(joints[x]) > 1 and _says(_LEG_WORDS, names[x])]
        candidates.sort(key=lambda link: (-len(joints[link]), tree.rest_pose(link)[2, 3]))
    feet: list[str] = []
    for link in candidates:
        if not any(_one_leg(tree, link, foot) for foot in feet):
            feet.append(link)
    # A wheel beyond an ankle is what touches the ground.
    wheels = [link for link in limbs if _says("wheel", link)]
    feet = [next((each for each in wheels if joints[foot] < joints[each]), foot) for foot in feet]
    return [link for link in tree.links if link in feet]


class _Leg:
    """Finds the sole of the rigid body that a link is part of. It works in the root's frame."""

    def __init__(self, tree: Description, link: str) -> None:
        self._tree, self._link, self._pose = tree, link, tree.rest_pose(link)
        joints = tree.moving_joints(link)
        self._body = [x for x in tree.links.values() if tree.moving_joints(x.name) == joints]
        has_joints = len(joints) >= _FLAT_FOOT_JOINTS or "ankle" in link.lower()
        self._has_ankle = has_joints and "wheel" not in link.lower()
        self._axis, self._is_wheel = np.zeros(3), False  # of the last joint
        if joints:
            last = [joint for joint in tree.chain(link) if joint.kind in MOVABLE][-1]
            self._axis = tree.rest_pose(last.child)[:3, :3] @ last.axis
            self._is_wheel = (
                last.kind == "continuous" or "wheel" in (last.name + last.child).lower()
            )

    def foot(self, name: str, given: FootSettings) -> RobotFoot:
        """What is `given` replaces the sole's outline, its depth, or both."""
        modelled = self._from_primitives() or self._from_meshes()
        corners, radius = modelled or self._from_inertia()
        if given.sole or given.sole_z is not None:
            corners, radius = corners - (0.0, 0.0, radius), 0.0
        corners = (corners - self._pose[:3, 3]) @ self._pose[:3, :3]
        if given.sole_z is not None:
            corners[:, 2] = given.sole_z
        if not given.sole:
            return RobotFoot(name, self._link, corners, radius, not modelled)
        depth = corners[:, 2].mean()
        corners = _outline(np.insert(np.reshape(given.sole, (-1, 2)), 2, depth, axis=1))
        marked = given.sole_z is not None or ("sole" in self._link.lower() and abs(depth) < _LEVEL)
        return RobotFoot(name, self._link, corners, 0.0, not (modelled or marked))

    def _lowest(self, shapes: list[tuple[Link, Shape]]) -> list[tuple[Shape, Array, Array]]:
        """The shapes that would touch, each with its pose (4, 4) and its points (P, 3) [m]."""
        solids = []
        for owner, shape in shapes:
            pose = self._tree.rest_pose(owner.name) @ shape.to_link
            points = _underside(shape, -pose[2, :3]) if shape.size else mesh_vertices(*shape.mesh)
            if points is not None:
                solids.append((shape, pose, points @ pose[:3, :3].T + pose[:3, 3]))
        depths = [points[:, 2].min() for _, _, points in solids]
        ceiling = self._pose[2, 3] + 5 * _LEVEL  # a shape above this is a shin or a motor
        limit = min(min(depths, default=0.0) + _LEVEL, ceiling)
        return [solid for solid, depth in zip(solids, depths, strict=True) if depth <= limit]

    def _from_primitives(self) -> _Sole | None:
        """A ball or roller, which touches below its centre however it has turned, or an outline."""
        solids = self._lowest([(link, shape) for link in self._body for shape in link.shapes])
        if not (solids := [solid for solid in solids if solid[0].size]):
            return None
        (shape, pose, _), axis = solids[0], self._axis
        along_knee = abs(pose[:3, 2] @ axis) > _PARALLEL and abs(axis[2]) < 1 - _PARALLEL
        rolls = self._is_wheel or (along_knee and not self._has_ankle)
        if len(solids) == 1 and (shape.kind == "sphere" or (shape.kind == "cylinder" and rolls)):
            return pose[None, :3, 3], shape.size[0]
        corners = _outline(np.concatenate([points for _, _, points in solids]))
        # An ankle could not steer a line along its own axis: that rod only bounds the real foot.
        edge = corners[-1] - corners[0]
        along_axis = abs(edge @ axis) > _PARALLEL * np.linalg.norm(edge)
        return None if len(corners) == 2 and along_axis and self._has_ankle else (corners, 0.0)

    def _from_meshes(self) -> _Sole | None:
        """A wheel, a ball or point on a leg without an ankle, or the flat underside, if any."""
        # The visual ones too, since a collision mesh may be absent or lack a toe.
        shapes = [(link, shape) for link in self._body for shape in link.shapes + link.visuals]
        if not (solids := self._lowest([each for each in shapes if each[1].kind == "mesh"])):
            return None
        vertices, axis = np.concatenate([points for _, _, points in solids]), self._axis
        floor = vertices[:, 2].min()
        underside = vertices[vertices[:, 2] <= floor + _LEVEL]
        middle = (underside.min(axis=0) + underside.max(axis=0)) / 2
        hub = self._pose[:3, 3] + axis * ((middle - self._pose[:3, 3]) @ axis)
        # A round foot's lower half is all about as far from its axis as the floor is.
        lower, radius = vertices[vertices[:, 2] <= hub[2]] - hub, float(hub[2] - floor)
        reach = np.linalg.norm(np.cross(lower, axis), axis=1).max(initial=0.0)
        width = np.ptp(lower @ np.cross(axis, (0, 0, 1))) if len(lower) else 0.0
        if (self._is_wheel or not self._has_ankle) and 0.8 * reach < radius < 0.7 * width:
            return hub[None], radius
        if not self._has_ankle:
            return np.array([(*middle[:2], floor)]), 0.0
        size, whole = np.ptp(underside[:, :2], axis=0), np.ptp(vertices[:, :2], axis=0)
        if size.prod() < whole.prod() / 4 or size[1] > 2 * size[0]:
            return None  # the mesh is tilted, or lies across the robot
        underside[:, 2] = floor
        return _simplified(_outline(underside)), 0.0

    def _from_inertia(self) -> _Sole:
        """A guess: a wheel, a point on a leg without an ankle, or a rectangle under the CoM."""
        origin, axis, link = self._pose[:3, 3], self._axis, max(self._body, key=lambda x: x.mass)
        pose, leg_length = self._tree.rest_pose(link.name), np.linalg.norm(origin)
        centre = pose[:3, :3] @ link.com + pose[:3, 3]
        inertia = pose[:3, :3] @ link.inertia @ pose[:3, :3].T
        spread = np.maximum(inertia.trace() / 2 - inertia.diagonal(), 0.0)
        box = np.sqrt(12 * spread / (link.mass or np.inf))  # [m]: a uniform one of that inertia
        # A disc of diameter d has the inertia of a box of √3 d / 2. A shank is not centred.
        radius, offset = float(box[2] / np.sqrt(3)), centre - origin
        if self._is_wheel and 10 * np.linalg.norm(np.cross(offset, axis)) < radius < leg_length:
            return (origin + axis * (offset @ axis))[None], radius
        if not self._has_ankle:
            return origin[None], 0.0
        if link.name != self._link and origin[2] < centre[2]:
            centre[2] = origin[2]  # a frame that was put under the foot marks the sole
        else:
            centre[2] -= min(box[2] / 2, 0.06 * leg_length)
        most = np.multiply(_GUESSED_SIZE, leg_length)
        x, y = np.clip(box[:2], most / 2, most) / 2  # an inertia may be a placeholder
        return centre + np.array([(x, y, 0), (-x, y, 0), (-x, -y, 0), (x, -y, 0)]), 0.0


def _underside(shape: Shape, down: Array) -> Array:
    """The points (P, 3) on which a primitive would rest, in its own frame as `down` (3,) is."""
    if shape.kind == "sphere":
        return shape.size[0] * down[None]
    if shape.kind == "box":
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
        normal = np.abs(down).argmax()
        return corners[corners[:, normal] * down[normal] > 0.0] * shape.size
    radius, length = shape.size
    ends = np.array([(0.0, 0.0, length / 2), (0.0, 0.0, -length / 2)])
    if abs(down[2]) < 0.7:  # it lies on its side
        return ends + radius * np.append(down[:2] / np.hypot(*down[:2]), 0.0)
    rim = np.array([(np.cos(angle), np.sin(angle), 0.0) for angle in np.arange(8) * np.pi / 4])
    return ends[int(down[2] < 0.0)] + radius * (down[None] if shape.kind == "capsule" else rim)


def _outline(points: Array) -> Array:
    """Of points (P, 3), those of their convex hull as seen from above."""
    heights = {(round(x, 9), round(y, 9)): z for x, y, z in points.tolist()}
    return np.array([(*corner, heights[corner]) for corner in convex_hull(list(heights))])


def _simplified(ring: Array) -> Array:
    """A level outline (P, 3) less the corners that add least to its area (after Visvalingam)."""
    area = np.cross(ring, np.roll(ring, -1, axis=0))[:, 2].sum()
    while len(ring) > 4:
        losses = np.cross(np.roll(ring, -1, axis=0) - ring, np.roll(ring, 1, axis=0) - ring)[:, 2]
        if len(ring) <= _MESH_CORNERS and losses.min() > _NEGLIGIBLE * area:
            break
        ring = np.delete(ring, losses.argmin(), axis=0)
    return ring


def mesh_vertices(address: str, scale: str) -> Array | None:
    """(V, 3) [m] for a URDF's `filename` and `scale`. None if they cannot be read."""
    if not (file := find_mesh(address)) or file.stat().st_size > _LARGEST_MESH:
        return None
    urdf = _ONE_MESH.format(html.escape(str(file)))
    try:
        solids = pin.buildGeomFromUrdfString(pin.buildModelFromXML(urdf), urdf, pin.COLLISION)
        vertices = solids.geometryObjects[0].geometry.vertices() * np.array(scale.split(), float)
        # The reader drops a Collada file's unit, which RViz and Gazebo apply.
        if unit := re.search(rb"""<unit\s[^>]*?meter=["']([^"']+)""", file.read_bytes()):
            vertices *= float(unit[1])
    except (ValueError, RuntimeError, AttributeError):  # the last: built without that reader
        return None
    return vertices if len(vertices) and np.isfinite(vertices).all() else None
