"""The shipped parameter files and RViz configurations, against the real node."""

import importlib.util
import re

import pytest
import yaml
from launch_plans import ROOT, planned
from rclpy.parameter import parameter_value_to_python
from running_node import node_in_this_process, running_node

from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.launching.aim_rviz import topic_properties
from centroidal_ros.processes import python_process
from centroidal_ros.recordings.parameter_file import read_parameter_file
from centroidal_ros.settings import Settings

PARAMETER_FILES = sorted(ROOT.glob("config/**/*.yaml"))
DISPLAYED_TYPES = {
    "rviz_default_plugins/MarkerArray": "visualization_msgs/msg/MarkerArray",
    "rviz_default_plugins/Wrench": "geometry_msgs/msg/WrenchStamped",
    "rviz_default_plugins/RobotModel": "std_msgs/msg/String",
}


@pytest.mark.parametrize("path", PARAMETER_FILES, ids=lambda path: path.stem)
def test_the_node_starts_with_the_values_of_each_parameter_file(path):
    shipped = read_parameter_file(path)
    needed = {"urdf": str(URDF_PATH)} if shipped["input"] == "joint_states" else {"body_mass": 70}
    arguments = ["--params-file", path, "-r", f"__ns:=/{path.stem}"]
    if shipped["input"] == "zed" and not importlib.util.find_spec("zed_msgs"):
        shipped["input"] = "pose_array"  # the rest of the file can be loaded all the same
        arguments += "-p", "input:=pose_array"
    with node_in_this_process(needed, *arguments) as node:
        values = [node.get_parameter(name).get_parameter_value() for name in shipped]
    assert [parameter_value_to_python(each) for each in values] == list(shipped.values())


@pytest.mark.parametrize("name", ["human", "robot"])
def test_the_commented_examples_are_valid_parameters(name, tmp_path):
    text = (ROOT / f"config/{name}.yaml").read_text()
    path = tmp_path / "all.yaml"
    path.write_text(re.sub(r"(?m)^( +)# ( *[a-z_]+:( |$))", r"\1\2", text))
    parameters = read_parameter_file(path)
    assert len(parameters) > len(read_parameter_file(ROOT / f"config/{name}.yaml")) + 5
    if "skeleton.keypoints" in parameters:
        del parameters["skeleton.layout"]  # they are alternatives
    assert Settings.from_parameters(parameters).payloads


@pytest.mark.parametrize(("body", "namespace"), [("human", ""), ("robot", ""), ("robot", "lab/g1")])
def test_rviz_is_set_to_what_the_demo_publishes(body, namespace, tmp_path):
    _, programs = planned("demo", tmp_path, body=body, namespace=namespace, state_publisher=False)
    path = programs["rviz"].arguments[1] if namespace else ROOT / f"rviz/{body}.rviz"
    with open(path) as file:
        config = yaml.safe_load(file)
    manager = config["Visualization Manager"]
    kinds = [DISPLAYED_TYPES.get(display["Class"]) for display in manager["Displays"]]
    displays = list(zip(topic_properties(config), filter(None, kinds), strict=True))
    displays = [each for each in displays if "/centroidal/" in each[0]["Value"]]
    assert len(displays) == (3 if body == "robot" else 2)

    placed = "-r", f"__ns:=/{namespace}"
    parameters = programs["centroidal"].write_parameters(tmp_path)
    play = "centroidal_ros", "play", *programs["player"].arguments, "--ros-args", *placed
    with running_node({}, "--params-file", parameters, *placed) as node, python_process(*play):
        streams = {topic["Value"]: kind for topic, kind in displays if "String" not in kind}
        node.listen(streams | {"/tf": "tf2_msgs/msg/TFMessage"})
        node.wait(lambda: all(node.count(topic) for topic in [*streams, "/tf"]))
        for topic, kind in displays:
            publisher = node.offer(topic["Value"])
            assert publisher.topic_type == kind
            for policy in ("Reliability", "Durability"):
                offered = getattr(publisher.qos_profile, policy.lower()).name
                assert offered == topic[f"{policy} Policy"].upper().replace(" ", "_")
        (transform,) = min((each.transforms for each in node.messages("/tf")), key=len)
    assert transform.header.frame_id == manager["Global Options"]["Fixed Frame"]
    assert transform.child_frame_id == manager["Views"]["Current"]["Target Frame"]
