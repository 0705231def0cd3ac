"""A URDF as a checked tree of links and joints.

Pinocchio's own parser prints its errors from C++, drops the mass of a link that it cannot read,
and forgets the mimics and the file's order of the joints.
"""

import contextlib
import functools
import math
from collections import Counter
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.robot.model.library import pin

MOVABLE = ("revolute", "continuous", "prismatic")
FREE = ("floating", "planar")
MOUNT = "world:mount"  # the joint by which an MJCF model without a free joint is bolted down
_DEFAULTS = {  # for each tag that holds numbers
    "origin": {"xyz": "0 0 0", "rpy": "0 0 0", "quat_xyzw": "0 0 0 1"},
    "mass": {"value": "0"},
    "inertia": dict.fromkeys(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), "0"),
    "axis": {"xyz": "1 0 0"},
    "limit": dict.fromkeys(("lower", "upper", "velocity", "effort"), "0"),
    "mimic": {"multiplier": "1", "offset": "0"},
    "box": {"size": "0 0 0"},
    "sphere": {"radius": "0"},
    **{rod: {"radius": "0", "length": "0"} for rod in ("cylinder", "capsule")},
}


class Shape(NamedTuple):
    kind: str
    size: list[float]  # [m] box: x, y, z; sphere: radius; cylinder: radius, length; mesh: none
    to_link: Array  # (4, 4)
    mesh: tuple[str, str]  # its filename and scale, as written


class Link(NamedTuple):
    name: str
    mass: float  # [kg]
    com: Array  # (3,) [m], link frame
    inertia: Array  # (3, 3) [kg m²] about the link's CoM, link axes
    shapes: list[Shape]  # for collision
    visuals: list[Shape]


class Mimic(NamedTuple):
    joint: str
    multiplier: float
    offset: float


class Joint(NamedTuple):
    name: str
    kind: str
    parent: str
    child: str
    to_parent: Array  # (4, 4) from the child link, with the joint at zero
    axis: Array  # (3,) unit vector, child frame
    limits: tuple[float, ...]  # lower, upper, velocity, effort; infinite where there is none
    mimic: Mimic | None


class Description:
    """A tree. `links` is depth first from the root; `joints` is in file order, by child link."""

    def __init__(self, root: str, links: list[Link], joints: list[Joint]) -> None:
        """Takes those of the links and joints that hang from `root`."""
        self.root, self._chains = root, _chains(root, joints)
        by_name = {link.name: link for link in links}
        self.links = {name: by_name[name] for name in self._chains}
        self.joints = {joint.child: joint for joint in joints if joint.parent in self.links}
        self.left_out: list[str] = []  # what an MJCF model has beyond this tree

    def chain(self, link: str) -> list[Joint]:
        """The joints from the root down to a link."""
        return self._chains.get(link, [])

    def moving_joints(self, link: str) -> tuple[str, ...]:
        """The movable joints of `chain`. Links that have the same ones are one rigid body."""
        return tuple(joint.name for joint in self.chain(link) if joint.kind in MOVABLE)

    def rest_pose(self, link: str) -> Array:
        """(4, 4) from a link to the root, with every joint at zero."""
        return functools.reduce(np.dot, [each.to_parent for each in self._chains[link]], np.eye(4))


def parse_urdf(urdf_xml: str, bolted: bool = False) -> Description:
    """The robot, less a `world` that holds it by a floating joint or, unless `bolted`, by MOUNT."""
    try:
        robot = fromstring(urdf_xml.lstrip("\ufeff \t\r\n"))
    except (ParseError, ValueError) as error:
        raise SettingsError(f"The URDF is not valid XML: {error}.") from None
    for element in robot.iter():
        namespace, _, element.tag = element.tag.rpartition("}")
        if "xacro" in namespace:
            raise SettingsError("The URDF holds unexpanded xacro. Give its path as urdf instead.")
    if robot.tag == "mujoco":
        raise SettingsError("The robot's description is MJCF. Give its path as urdf instead.")
    if robot.tag != "robot" or robot.find("link") is None:
        raise SettingsError(f"A URDF is a <robot> with <link>s; this <{robot.tag}> is not one.")
    links = [_link(element) for element in robot.findall("link")]
    joints = [_joint(element) for element in robot.findall("joint")]
    tree = Description(_root([link.name for link in links], joints), links, joints)
    while root := _freed_link(tree, bolted):
        tree = Description(root, links, joints)
    tree.left_out = [each.get("name", "") for each in robot.findall("left_out")]
    return tree


def _chains(
    root: str, joints: list[Joint], above: tuple[Joint, ...] = ()
) -> dict[str, list[Joint]]:
    """The joints down to each link, depth first."""
    chains = {root: list(above)}
    for joint in joints:
        if joint.parent == root:
            chains |= _chains(joint.child, joints, (*above, joint))
    return chains


def _freed_link(tree: Description, bolted: bool) -> str | None:
    """The child of a joint that only holds the robot in a massless world."""
    heavy = [name for name, link in tree.links.items() if link.mass and name != "world"]
    for joint in tree.joints.values():
        loose = joint.kind in FREE or (joint.name == MOUNT and not bolted)
        carries_all = all(joint in tree.chain(name) for name in heavy)
        if loose and carries_all and not tree.moving_joints(joint.parent):
            return joint.child
    return None


def _root(links: list[str], joints: list[Joint]) -> str:
    """Raises unless they form one tree."""
    children = [joint.child for joint in joints]
    for fault, names in (
        ("two links named", links),
        ("two joints named", [joint.name for joint in joints]),
        ("two parents for link", children),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise SettingsError(f"The URDF has {fault} '{repeated[0]}'.")
    for joint in joints:
        for end in {joint.parent, joint.child}.difference(links):
            hint = closest(end, links)
            raise SettingsError(f"URDF joint '{joint.name}' names no link '{end}'. {hint}")
    if len(roots := [name for name in links if name not in children]) > 1:
        raise SettingsError(f"The URDF has more than one root link: {', '.join(roots[:5])}.")
    if not roots or len(_chains(roots[0], joints)) < len(links):
        raise SettingsError("The URDF's joints form a loop; they have to form a tree.")
    return roots[0]


def _link(element: Element) -> Link:
    owner = f"link '{(name := _name(element))}'"
    shapes, visuals = _shapes(element, "collision", owner), []
    with contextlib.suppress(SettingsError):  # they are only a last resort for a sole
        visuals = _shapes(element, "visual", owner)
    inertial = _child(element, "inertial")
    (mass,) = _numbers(_child(inertial, "mass"), owner)
    if mass < 0.0:
        raise SettingsError(f"URDF {owner} has a mass of {mass} kg; it cannot be negative.")
    xx, xy, xz, yy, yz, zz = _numbers(_child(inertial, "inertia"), owner)
    frame = _origin(inertial, owner)
    inertia = frame[:3, :3] @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ frame[:3, :3].T
    return Link(name, mass, frame[:3, 3], (inertia + inertia.T) / 2, shapes, visuals)


def _shapes(link: Element, tag: str, owner: str) -> list[Shape]:
    shapes = []
    for element in link.findall(tag):
        for solid in element.findall("geometry/*"):
            mesh = solid.get("filename", ""), solid.get("scale", "1")
            shapes.append(Shape(solid.tag, _numbers(solid, owner), _origin(element, owner), mesh))
    return shapes


def _joint(element: Element) -> Joint:
    name, kind = _name(element), element.get("type", "").strip()
    owner = f"joint '{name}'"
    if kind not in (kinds := (*MOVABLE, *FREE, "fixed")):
        raise SettingsError(f"URDF {owner} has the type '{kind}'. {closest(kind, kinds)}")
    parent, child = (_child(element, tag).get("link", "") for tag in ("parent", "child"))
    axis, mimic = np.eye(3)[0], None
    if kind in MOVABLE and not (axis := np.array(_numbers(_child(element, "axis"), owner))).any():
        raise SettingsError(f"URDF {owner} has an axis of zero length.")
    if kind in MOVABLE and (tag := element.find("mimic")) is not None:
        mimic = Mimic(tag.get("joint", ""), *_numbers(tag, owner))
    lower, upper, *maxima = _numbers(_child(element, "limit"), owner)
    if kind == "continuous" or lower == upper == 0.0:  # CAD writes zeros for limits left empty
        lower, upper = -math.inf, math.inf
    limits = lower, upper, *(value if value > 0.0 else math.inf for value in maxima)
    to_parent = _origin(element, owner)
    return Joint(name, kind, parent, child, to_parent, axis / math.hypot(*axis), limits, mimic)


def _name(element: Element) -> str:
    if not (name := element.get("name")):
        raise SettingsError(f"The URDF has a <{element.tag}> without a name.")
    return name


def _child(parent: Element, tag: str) -> Element:
    return Element(tag) if (found := parent.find(tag)) is None else found


def _origin(parent: Element, owner: str) -> Array:
    """(4, 4) of an element's <origin>, which in URDF 1.1 may hold a quaternion."""
    origin = _child(parent, "origin")
    xyz, rpy, quat = np.split(_numbers(origin, owner), (3, 6))
    if ("quat_xyzw" in origin.attrib and "rpy" in origin.attrib) or not quat.any():
        raise SettingsError(f"URDF {owner}: <origin> needs either rpy or a unit quat_xyzw.")
    rotation = pin.rpy.rpyToMatrix(rpy) @ pin.Quaternion(quat).normalized().matrix()
    return np.array(pin.SE3(rotation, xyz).homogeneous)


def _numbers(element: Element, owner: str) -> list[float]:
    """All numbers of a tag, in the order of `_DEFAULTS`."""
    numbers = []
    for key, default in _DEFAULTS.get(element.tag, {}).items():
        text, count = element.get(key, default), len(default.split())
        try:
            values = [float(word) for word in text.split()]
        except ValueError:
            values = []
        if len(values) != count or not (element.tag == "limit" or all(map(math.isfinite, values))):
            wanted = "a number" if count == 1 else f"{count} numbers"
            raise SettingsError(f"URDF {owner}: <{element.tag} {key}={text!r:.60}> needs {wanted}.")
        numbers += values
    return numbers
