"""The links and joints of a URDF, checked.

urdfdom prints its errors from C++ and carries on without the mass of a link that it cannot
parse, and Pinocchio's importer drops the file's joint order. So the few tags needed are read here.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import SettingsError, closest

MOVABLE = ("revolute", "continuous", "prismatic")
FREE = ("floating", "planar")
_DIMENSIONS = {
    "box": (("size", 3),),
    "sphere": (("radius", 1),),
    "cylinder": (("radius", 1), ("length", 1)),
    "capsule": (("radius", 1), ("length", 1)),
}


class Shape(NamedTuple):
    """A collision shape."""

    kind: str
    size: tuple[float, ...]  # [m] box: x, y, z; sphere: radius; cylinder: radius, length; mesh: ()
    to_link: Array  # (4, 4)


class Link(NamedTuple):
    name: str
    mass: float  # [kg]
    com: Array  # (3,) [m], link frame
    inertia: Array  # (3, 3) [kg m²] about the link's CoM, link axes
    shapes: tuple[Shape, ...]


class Mimic(NamedTuple):
    joint: str
    multiplier: float
    offset: float


class Joint(NamedTuple):
    name: str
    kind: str
    parent: str
    child: str
    to_parent: Array  # (4, 4), with the joint at zero
    axis: Array  # (3,) unit vector, child frame
    limits: tuple[float, ...]  # lower, upper, velocity, effort; infinite where there is none
    mimic: Mimic | None


@dataclass(frozen=True)
class Description:
    """A tree. `links` is depth first from the root; `joints` is in file order, by child link."""

    links: dict[str, Link]
    joints: dict[str, Joint]

    @property
    def root(self) -> str:
        return next(iter(self.links))

    def chain(self, link: str) -> list[Joint]:
        """The joints from the root down to a link."""
        joints = []
        while link in self.joints:
            joints.append(self.joints[link])
            link = joints[-1].parent
        return joints[::-1]

    def moving_joints(self, link: str) -> tuple[str, ...]:
        """The movable joints of `chain`. Links that have the same ones are one rigid body."""
        return tuple(joint.name for joint in self.chain(link) if joint.kind in MOVABLE)

    def rest_pose(self, link: str) -> Array:
        """(4, 4) from a link to the root, with every joint at zero."""
        pose = np.eye(4)
        for joint in self.chain(link):
            pose = pose @ joint.to_parent
        return pose


def parse_urdf(urdf_xml: str) -> Description:
    """The robot in a URDF. A `world` link that holds it by a floating joint is left out."""
    try:
        robot = ElementTree.fromstring(urdf_xml.lstrip("\ufeff \t\r\n"))
    except (ElementTree.ParseError, ValueError) as error:
        raise SettingsError(f"The URDF is not valid XML: {error}.") from None
    for element in robot.iter():
        namespace, _, element.tag = element.tag.rpartition("}")
        if "xacro" in namespace:
            raise SettingsError("The URDF holds unexpanded xacro. Give its path as urdf instead.")
    if robot.tag != "robot" or robot.find("link") is None:
        raise SettingsError(f"A URDF is a <robot> with <link>s; this <{robot.tag}> is not one.")
    links = [_link(element) for element in robot.findall("link")]
    joints = [_joint(element) for element in robot.findall("joint")]
    for fault, names in (
        ("two links named", [link.name for link in links]),
        ("two joints named", [joint.name for joint in joints]),
        ("two parents for link", [joint.child for joint in joints]),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise SettingsError(f"The URDF has {fault} '{repeated[0]}'.")
    return _without_world(_whole_tree({link.name: link for link in links}, joints))


def _whole_tree(links: dict[str, Link], joints: list[Joint]) -> Description:
    for joint in joints:
        for name in (joint.parent, joint.child):
            if name not in links:
                raise SettingsError(
                    f"URDF joint '{joint.name}' names no link '{name}'. {closest(name, links)}"
                )
    children = {joint.child for joint in joints}
    roots = [name for name in links if name not in children]
    if len(roots) > 1:
        raise SettingsError(f"The URDF has more than one root link: {', '.join(roots[:5])}.")
    if not roots or len((tree := _subtree(links, joints, roots[0])).links) < len(links):
        raise SettingsError("The URDF's joints form a loop; they have to form a tree.")
    return tree


def _subtree(links: dict[str, Link], joints: list[Joint], root: str) -> Description:
    ordered, waiting = {}, [root]
    while waiting:
        name = waiting.pop()
        ordered[name] = links[name]
        waiting += [joint.child for joint in reversed(joints) if joint.parent == name]
    return Description(ordered, {joint.child: joint for joint in joints if joint.parent in ordered})


def _without_world(tree: Description) -> Description:
    for joint in tree.joints.values():
        if joint.kind in FREE and not tree.moving_joints(joint.parent):
            robot = _subtree(tree.links, list(tree.joints.values()), joint.child)
            outside = set(tree.links) - set(robot.links) - {"world"}
            if not any(tree.links[name].mass for name in outside):
                return _without_world(robot)
    return tree


def _link(element: Element) -> Link:
    name = _name(element)
    owner = f"link '{name}'"
    shapes = []
    for collision in element.findall("collision"):
        for solid in collision.findall("geometry/*"):
            size: list[float] = []
            for attribute, count in _DIMENSIONS.get(solid.tag, ()):
                size += _numbers(solid, attribute, (0.0,) * count, owner)
            shapes.append(Shape(solid.tag, tuple(size), _origin(collision, owner)))
    (mass,) = _numbers(element.find("inertial/mass"), "value", (0.0,), owner)
    xx, xy, xz, yy, yz, zz = (
        _numbers(element.find("inertial/inertia"), f"i{axes}", (0.0,), owner)[0]
        for axes in ("xx", "xy", "xz", "yy", "yz", "zz")
    )
    if mass < 0.0:
        raise SettingsError(f"URDF {owner} has a mass of {mass} kg; it cannot be negative.")
    frame = _origin(element.find("inertial"), owner)
    inertia = frame[:3, :3] @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ frame[:3, :3].T
    return Link(name, mass, frame[:3, 3], (inertia + inertia.T) / 2, tuple(shapes))


def _joint(element: Element) -> Joint:
    name, kind = _name(element), element.get("type", "").strip()
    owner = f"joint '{name}'"
    if kind not in (kinds := (*MOVABLE, *FREE, "fixed")):
        raise SettingsError(f"URDF {owner} has the type '{kind}'. {closest(kind, kinds)}")
    parent, child = element.find("parent"), element.find("child")
    if parent is None or child is None:
        raise SettingsError(f"URDF {owner} needs a <parent> and a <child>.")
    axis, mimic = np.array([1.0, 0.0, 0.0]), None
    if kind in MOVABLE:
        axis = np.array(_numbers(element.find("axis"), "xyz", (1.0, 0.0, 0.0), owner))
        if not axis.any():
            raise SettingsError(f"URDF {owner} has an axis of zero length.")
        if (tag := element.find("mimic")) is not None:
            (multiplier,) = _numbers(tag, "multiplier", (1.0,), owner)
            mimic = Mimic(tag.get("joint", ""), multiplier, *_numbers(tag, "offset", (0.0,), owner))
    ends = parent.get("link", ""), child.get("link", "")
    limits = _limits(element.find("limit"), kind, owner)
    return Joint(
        name, kind, *ends, _origin(element, owner), axis / math.hypot(*axis), limits, mimic
    )


def _limits(limit: Element | None, kind: str, owner: str) -> tuple[float, ...]:
    lower, upper, velocity, effort = (
        _numbers(limit, attribute, (0.0,), owner, finite=False)[0]
        for attribute in ("lower", "upper", "velocity", "effort")
    )
    # CAD exporters write zeros for limits that nobody filled in.
    if kind == "continuous" or lower == upper == 0.0:
        lower, upper = -math.inf, math.inf
    return lower, upper, *(value if value > 0.0 else math.inf for value in (velocity, effort))


def _name(element: Element) -> str:
    if not (name := element.get("name")):
        raise SettingsError(f"The URDF has a <{element.tag}> without a name.")
    return name


def _origin(parent: Element | None, owner: str) -> Array:
    origin = None if parent is None else parent.find("origin")
    angles = _numbers(origin, "rpy", (0.0, 0.0, 0.0), owner)
    (cr, cp, cy), (sr, sp, sy) = np.cos(angles), np.sin(angles)
    pose = np.eye(4)
    pose[:3, :3] = (
        (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
        (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
        (-sp, cp * sr, cp * cr),
    )
    pose[:3, 3] = _numbers(origin, "xyz", (0.0, 0.0, 0.0), owner)
    return pose


def _numbers(
    element: Element | None, key: str, default: tuple[float, ...], owner: str, finite: bool = True
) -> tuple[float, ...]:
    if element is None or (text := element.get(key)) is None:
        return default
    try:
        values = tuple(float(word) for word in text.split())
    except ValueError:
        values = ()
    if len(values) != len(default) or (finite and not all(map(math.isfinite, values))):
        wanted = "a number" if len(default) == 1 else f"{len(default)} numbers"
        raise SettingsError(f"URDF {owner}: <{element.tag} {key}={text!r:.60}> needs {wanted}.")
    return values
