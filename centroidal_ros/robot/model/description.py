"""A URDF loaded by Pinocchio, with what its model forgets: links, mimics and the file's order.

Pinocchio's parser prints its errors from C++, and drops the mass of a link that it cannot read.
So the tree is checked first, and the masses are added afterwards.
"""

import contextlib
import copy
import math
from collections import Counter
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.robot.model.library import pin

MOVABLE = ("revolute", "continuous", "prismatic")
FREE = ("floating", "planar")
MOUNT = "world:mount"  # the joint by which an MJCF model without a free joint is bolted down
_DEFAULTS = {  # for each tag that holds numbers
    "origin": {"xyz": "0 0 0", "rpy": "0 0 0"},
    "quaternion": {"quat_xyzw": "0 0 0 1"},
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
    axis: Array  # (3,) unit vector, child frame
    limits: tuple[float, ...]  # lower, upper, velocity, effort; infinite where there is none
    mimic: Mimic | None


class Description:
    """A tree. `links` is depth first from the root; `joints` is in file order, by child link."""

    def __init__(self, original: Element) -> None:
        robot = Element("robot", name="robot")
        robot.extend(copy.deepcopy(original.findall("link") + original.findall("joint")))
        links = [_link(element) for element in robot.findall("link")]
        joints = [_joint(element, place) for place, element in enumerate(robot.findall("joint"))]
        _check_tree([link.name for link in links], joints)
        self.massless = model = pin.buildModelFromXML(
            tostring(robot, encoding="unicode"), pin.JointModelFreeFlyer()
        )
        for index in range(2, model.njoints):
            joint, row = joints[int(model.names[index])], model.idx_vs[index]
            model.names[index] = joint.name
            model.lowerPositionLimit[row + 1], model.upperPositionLimit[row + 1] = joint.limits[:2]
            model.velocityLimit[row], model.effortLimit[row] = joint.limits[2:]
        self.frames = {f.name: i for i, f in enumerate(model.frames) if f.type == pin.BODY}
        self.links = {link.name: link for link in sorted(links, key=lambda x: self.frames[x.name])}
        self.joints = {joint.child: joint for joint in joints}
        self.left_out = [each.get("name", "") for each in original.findall("left_out")]
        self.root = next(iter(self.links))
        pin.framesForwardKinematics(model, data := model.createData(), pin.neutral(model))
        self._at_rest = np.array([pose.homogeneous for pose in data.oMf])

    def chain(self, link: str) -> list[Joint]:
        """The joints from the root down to a link."""
        joint = self.joints.get(link)
        return [*self.chain(joint.parent), joint] if joint else []

    def moving_joints(self, link: str) -> tuple[str, ...]:
        """The movable joints of `chain`. Links that have the same ones are one rigid body."""
        return tuple(joint.name for joint in self.chain(link) if joint.kind in MOVABLE)

    def rest_pose(self, link: str) -> Array:
        """(4, 4) from a link to the root, with every joint at zero."""
        return np.array(self._at_rest[self.frames[link]])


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
    return _without_world(robot, bolted)


def _without_world(robot: Element, bolted: bool) -> Description:
    tree = Description(robot)
    for joint in tree.joints.values():
        loose = joint.kind in FREE or (joint.name == MOUNT and not bolted)
        if loose and not tree.moving_joints(joint.parent):
            outside = {name for name in tree.links if joint not in tree.chain(name)}
            if not any(tree.links[name].mass for name in outside - {"world"}):
                gone = {("joint", j.name) for j in tree.joints.values() if j.parent in outside}
                gone |= {("link", name) for name in outside}
                robot[:] = [each for each in robot if (each.tag, each.get("name")) not in gone]
                return _without_world(robot, bolted)
    return tree


def _check_tree(links: list[str], joints: list[Joint]) -> None:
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
    if len(reached := [name for name in links if name not in children]) > 1:
        raise SettingsError(f"The URDF has more than one root link: {', '.join(reached[:5])}.")
    for name in reached:
        reached += [joint.child for joint in joints if joint.parent == name]
    if len(reached) < len(links):
        raise SettingsError("The URDF's joints form a loop; they have to form a tree.")


def _link(element: Element) -> Link:
    """Reads a link, and leaves Pinocchio only its name."""
    owner = f"link '{(name := _name(element))}'"
    shapes, visuals = _shapes(element, "collision", owner), []
    with contextlib.suppress(SettingsError):  # they are only a last resort for a sole
        visuals = _shapes(element, "visual", owner)
    inertial, element[:] = _child(element, "inertial"), []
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


def _joint(element: Element, place: int) -> Joint:
    """Reads a joint, and leaves Pinocchio one with at most one coordinate.

    It is named by its place in the file, since Pinocchio orders joints by name.
    """
    name, kind = _name(element), element.get("type", "").strip()
    owner = f"joint '{name}'"
    if kind not in (kinds := (*MOVABLE, *FREE, "fixed")):
        raise SettingsError(f"URDF {owner} has the type '{kind}'. {closest(kind, kinds)}")
    parent, child, origin = (_child(element, tag) for tag in ("parent", "child", "origin"))
    _numbers(origin, owner)
    direction, mimic = _child(element, "axis") if kind in MOVABLE else Element("axis"), None
    if not (axis := np.array(_numbers(direction, owner))).any():
        raise SettingsError(f"URDF {owner} has an axis of zero length.")
    if kind in MOVABLE and (tag := element.find("mimic")) is not None:
        mimic = Mimic(tag.get("joint", ""), *_numbers(tag, owner))
    lower, upper, *maxima = _numbers(_child(element, "limit"), owner)
    if kind == "continuous" or lower == upper == 0.0:  # CAD writes zeros for limits left empty
        lower, upper = -math.inf, math.inf
    limits = lower, upper, *(value if value > 0.0 else math.inf for value in maxima)
    element[:] = parent, child, origin, direction, Element("limit", effort="1", velocity="1")
    loaded_as = "fixed" if kind in FREE else kind.replace("continuous", "revolute")
    element.attrib = {"name": f"{place:06}", "type": loaded_as}
    ends = parent.get("link", ""), child.get("link", "")
    return Joint(name, kind, *ends, axis / math.hypot(*axis), limits, mimic)


def _name(element: Element) -> str:
    if not (name := element.get("name")):
        raise SettingsError(f"The URDF has a <{element.tag}> without a name.")
    return name


def _child(parent: Element, tag: str) -> Element:
    return SubElement(parent, tag) if (found := parent.find(tag)) is None else found


def _origin(parent: Element, owner: str) -> Array:
    xyz, rpy = np.reshape(_numbers(_child(parent, "origin"), owner), (2, 3))
    return np.array(pin.SE3(pin.rpy.rpyToMatrix(rpy), xyz).homogeneous)


def _numbers(element: Element, owner: str) -> list[float]:
    """All numbers of a tag, which is rewritten to hold them and nothing else."""
    written, element.attrib, numbers = element.attrib, {}, []
    if element.tag == "origin" and (text := written.get("quat_xyzw")):  # URDF 1.1
        quat = np.array(_numbers(Element("quaternion", quat_xyzw=text), owner))
        if "rpy" in written or not quat.any():
            raise SettingsError(f"URDF {owner}: <origin> needs either rpy or a unit quat_xyzw.")
        turn = pin.Quaternion(quat).normalized().matrix()
        written["rpy"] = " ".join(map(str, pin.rpy.matrixToRpy(turn)))
    for key, default in _DEFAULTS.get(element.tag, {}).items():
        text, count = written.get(key, default), len(default.split())
        try:
            values = [float(word) for word in text.split()]
        except ValueError:
            values = []
        if len(values) != count or not (element.tag == "limit" or np.isfinite(values).all()):
            wanted = "a number" if count == 1 else f"{count} numbers"
            raise SettingsError(f"URDF {owner}: <{element.tag} {key}={text!r:.60}> needs {wanted}.")
        element.set(key, " ".join(map(repr, values)))
        numbers += values
    return numbers
