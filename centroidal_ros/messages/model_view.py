"""A robot's model for RViz: its description, and a frame for each of its links.

The frames are our own, `centroidal/<link>`. So they show the instant that the markers show, and
neither need nor disturb whatever the robot publishes on TF.
"""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import Fields, Serialize
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.topic import Content, templates

DESCRIPTION = "~/robot_description"
_GREY = "0.75 0.78 0.82 1"


class LinkFrames:
    """The links' poses in the centroidal frame, sent after each array of `markers`."""

    name = "/tf"
    type_name = "tf2_msgs/msg/TFMessage"

    def __init__(self, markers: MarkerTopic, centroidal_frame: str, serialize: Serialize) -> None:
        self._markers, self._parent = markers, centroidal_frame
        self._template = templates(self.type_name, serialize, self._fields)

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        if (drawn := self._markers.drawn) is None:
            return None
        from centroidal_ros.robot.model.library import pin

        self._markers.drawn = None
        body: Any = drawn.body
        model, q = body.model, body.q.copy()
        q[:3] -= drawn.com
        pin.framesForwardKinematics(model.pinocchio, model.scratch, q)
        poses = model.scratch.oMf
        numbers = [
            number
            for link in model.link_names
            for number in pin.SE3ToXYZQUATtuple(poses[model.frames[link]])
        ]
        return self._template("", len(numbers), model.link_names).write(drawn.stamp_ns, numbers)

    def _fields(self, content: Content) -> Fields:
        transforms = [
            {
                "header": make.header(content.stamp_ns, self._parent),
                "child_frame_id": f"{self._parent}/{link}",
                "transform": make.transform(content.numbers[7 * index : 7 * index + 7]),
            }
            for index, link in enumerate(content.shape)
        ]
        return {"transforms": transforms}


def visible_urdf(urdf_xml: str) -> str:
    """The links that have frames, in their collision shapes if no visual can be found."""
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
    from centroidal_ros.packages import find_mesh

    mesh = shape.find("geometry/mesh")
    return mesh is None or bool(find_mesh(mesh.get("filename", "")))
