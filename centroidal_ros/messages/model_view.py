"""A robot's model for RViz: its description, and a frame for each of its links.

The frames are our own, `centroidal/<link>`. So they show the instant that the markers show, and
neither need nor disturb whatever the robot publishes on TF.
"""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages.fields import TF_TYPE, Fields, Serialize, transform
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.wire import Content, templates
from centroidal_ros.packages import find_mesh

DESCRIPTION = "~/robot_description"
_GREY = "0.75 0.78 0.82 1"


def transforms_fields(content: Content) -> Fields:
    """A TFMessage from seven numbers for each of the child frames in `content.shape`."""
    transforms = [
        content.stamped(child_frame_id=child, transform=transform(content.numbers[7 * row :]))
        for row, child in enumerate(content.shape)
        if child != content.frame  # a fixed base can be the world itself
    ]
    return {"transforms": transforms}


class LinkFrames:
    """The links' poses in the centroidal frame, sent after each array of `markers`."""

    name, type_name = "/tf", TF_TYPE

    def __init__(self, markers: MarkerTopic, centroidal_frame: str, serialize: Serialize) -> None:
        self._markers, self._parent = markers, centroidal_frame
        self._template = templates(TF_TYPE, serialize, transforms_fields)

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        drawn: Any = self._markers.drawn  # a robot's state
        if drawn is None:
            return None
        from centroidal_ros.robot.model.library import pin

        self._markers.drawn = None
        model, q = drawn.body.model, drawn.body.q.copy()
        q[:3] -= drawn.com
        pin.framesForwardKinematics(model.pinocchio, model.scratch, q)
        poses, links = model.scratch.oMf, model.link_names
        numbers = [n for link in links for n in pin.SE3ToXYZQUATtuple(poses[model.frames[link]])]
        children = tuple(f"{self._parent}/{link}" for link in links)
        return self._template(self._parent, len(numbers), children)(drawn.stamp_ns, numbers)


def visible_urdf(urdf_xml: str) -> str:
    """The URDF less links that have no frame, in its collision shapes if no visual is found."""
    from centroidal_ros.robot.model.description import parse_urdf

    tree, robot = parse_urdf(urdf_xml), fromstring(urdf_xml.lstrip("\ufeff \t\r\n"))
    for element in robot.iter():
        element.tag = element.tag.rpartition("}")[2]
    for kind, kept in (("link", tree.links), ("joint", [j.name for j in tree.joints.values()])):
        robot[:] = [each for each in robot if each.tag != kind or each.get("name") in kept]
    if not any(map(_can_be_drawn, robot.iterfind("link/visual"))):
        for link in robot.iterfind("link"):
            shapes = list(filter(_can_be_drawn, link.iterfind("collision")))
            link[:] = [*link.iterfind("inertial"), *shapes]
            for shape in shapes:
                shape.tag = "visual"
                SubElement(SubElement(shape, "material", name="collision"), "color", rgba=_GREY)
    return tostring(robot, encoding="unicode")


def _can_be_drawn(shape: Element) -> bool:
    mesh = shape.find("geometry/mesh")
    return mesh is None or bool(find_mesh(mesh.get("filename", "")))
