"""What a launch gives RViz, live and from a bag, as a subscriber to its topics gets it."""

import contextlib
import subprocess
import tempfile
import time
from collections import defaultdict
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import rclpy
import robot_drivers as drivers
import yaml
from input_messages import edge, tf_message, type_name_of
from launch_plans import planned
from rclpy.qos import DurabilityPolicy, QoSProfile
from recording_helpers import messages_of, opened, write_bag
from running_node import node_in_this_process, running_node, watching

from centroidal_ros.cli.main import main
from centroidal_ros.control.plant import Plant
from centroidal_ros.core.poses import IDENTITY, compose
from centroidal_ros.demo import node_parameters
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import InputError
from centroidal_ros.launching.aim_rviz import displays
from centroidal_ros.messages.fields import stamp_ns_of, xyz, xyzw
from centroidal_ros.messages.model_view import visible_urdf
from centroidal_ros.processes import python_process
from centroidal_ros.recordings.bags.bag import Bag
from centroidal_ros.recordings.bags.types import serialize
from centroidal_ros.robot.model.description import parse_urdf
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.ros import runtime
from centroidal_ros.ros.conversion import message_class

TF, MARKERS = "tf2_msgs/msg/TFMessage", "visualization_msgs/msg/MarkerArray"
JOINTS, CLOCK = "sensor_msgs/msg/JointState", "rosgraph_msgs/msg/Clock"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def config_of(programs):
    with open(programs["rviz"].arguments[1]) as file:
        return yaml.safe_load(file)


@contextlib.contextmanager
def running(program, folder):
    """One of a launch's programs, watched."""
    words = [program.executable.removeprefix("centroidal_"), *program.arguments]
    if words[0] == "player":
        words[:1] = "centroidal_ros", "play"
    else:
        words.insert(0, "centroidal_ros.executables")
        words += "--ros-args", "--params-file", program.write_parameters(folder)
    with tempfile.NamedTemporaryFile() as log:
        output = {"stdout": log, "stderr": subprocess.STDOUT}
        with python_process(*words, **output) as process, watching(process, log) as watcher:
            yield watcher


class View:
    """Subscribes as the RobotModel display and the node's markers are set to."""

    def __init__(self, watcher, config):
        self.watcher, self.urdfs = watcher, []
        self.fixed = config["Visualization Manager"]["Global Options"]["Fixed Frame"]
        (self.model,) = displays(config, "RobotModel")
        self.markers = next(displays(config, "MarkerArray"))["Topic"]["Value"]
        topic, text = self.model["Description Topic"]["Value"], message_class("std_msgs/String")
        watcher.peer.create_subscription(text, topic, self.urdfs.append, LATCHED)
        watcher.listen({self.markers: MARKERS, "/tf": TF})
        watcher.wait(lambda: self.urdfs)

    def check(self):
        """At a drawn instant every link is in the fixed frame, and has its joint on the figure."""
        parents, by_stamp = defaultdict(set), defaultdict(dict)
        for each in (t for message in self.watcher.messages("/tf") for t in message.transforms):
            parents[each.child_frame_id].add(each.header.frame_id)
            by_stamp[stamp_ns_of(each.header)][each.child_frame_id] = each
        assert max(map(len, parents.values())) == 1
        drawn = self.watcher.messages(self.markers)[1].markers
        (figure,) = (each for each in drawn if each.ns == "skeleton")
        assert figure.header.frame_id == self.fixed
        edges, places = by_stamp[stamp_ns_of(figure.header)], []
        for link in parse_urdf(self.urdfs[0].data).links:
            frame, pose = f"{self.model['TF Prefix']}/{link}", IDENTITY
            while frame != self.fixed:
                step, frame = edges[frame].transform, edges[frame].header.frame_id
                pose = compose(xyz(step.translation) + xyzw(step.rotation), pose)
            places.append(pose[:3])
        starts = np.array([xyz(point) for point in figure.points[::2]])
        assert len(places) == len(fromstring(URDF_PATH.read_text()).findall("link"))
        assert np.linalg.norm(starts[:, None] - places, axis=2).min(axis=1).max() < 1e-6


@pytest.mark.parametrize("base", ["imu", "odometry", "tf", "fixed"])
def test_the_whole_robot_is_under_its_markers_beside_frames_of_its_own(base, tmp_path):
    _, programs = planned("robot", tmp_path, urdf=URDF_PATH, base=base)
    assert programs.keys() == {"centroidal", "rviz"}
    drive = {"imu": drivers.with_imu, "tf": drivers.with_tf}.get(base, drivers.with_odometry)
    parameters = programs["centroidal"].write_parameters(tmp_path)
    with running_node({}, "--params-file", parameters) as node:
        view = View(node, config_of(programs))
        own = edge(0, "odom", "pelvis", drivers.pelvis(0)), edge(0, "pelvis", "torso", (0, 0, 0.1))
        node.publish(node.publisher("/tf", TF), tf_message(*own))
        for topic, message in drive(range(2000)):
            if topic == "odom" and base == "fixed":
                continue
            kind = type_name_of(message)
            node.publish(
                node.publisher(topic, kind, LATCHED if "static" in topic else None), message
            )
            node.pause(0.002)
            if node.count(view.markers) > 3:
                break
        view.check()


def test_a_model_without_its_meshes_is_drawn_in_its_collision_shapes(data):
    for name in ("urdf/go2_description.urdf", "mjcf/unitree_go2/go2.xml"):
        robot = fromstring(visible_urdf(read_urdf(data / name)))
        assert len(robot.findall("link/visual")) > 15 and robot.find(".//mesh") is None


def test_a_world_link_that_has_no_frame_is_left_out_of_the_model():
    world = '<link name="world"/><joint name="free" type="floating"><parent link="world"/>'
    floating = URDF_PATH.read_text().replace(
        "</robot>", f'{world}<child link="pelvis"/></joint></robot>'
    )
    assert visible_urdf(floating).split() == visible_urdf(URDF_PATH.read_text()).split()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """What `analyze -o` makes of 0.5 s of the biped in the frame `lab`."""
    folder = tmp_path_factory.mktemp("written")
    inputs = messages_of("demo:robot", parameters={"world_frame": "lab"})[:200]
    words = write_bag(folder / "in", inputs), "--urdf", URDF_PATH, "-o", folder / "out"
    assert main(["analyze", *map(str, words)]) == 0
    return folder


def test_a_written_bag_loops_with_its_model_and_plans_but_no_commands(written, tmp_path):
    bag = Bag(written / "out", opened("demo:robot").health)
    messages = [
        (t, topic, bag.topics[topic].name, data) for t, topic, data in bag.messages(bag.topics)
    ]
    for topic, kind in ("/controller/markers", MARKERS), ("/joint_commands", JOINTS):
        messages.append((messages[-1][0], topic, kind, serialize(kind, {})))
    _, programs = planned("replay", tmp_path, bag=write_bag(tmp_path / "bag", messages))
    assert programs["rviz"].parameters["use_sim_time"] and not programs["rviz"].prefix
    with running(programs["player"], tmp_path) as player:
        view = View(player, config_of(programs))
        player.listen({"/controller/markers": MARKERS, "/clock": CLOCK})
        player.wait(lambda: player.count("/controller/markers") > 2)
        assert view.fixed == "lab" and not player.peer.count_publishers("/joint_commands")
        view.check()
        assert (np.diff([each.clock.nanosec for each in player.messages("/clock")]) < 0).any()


def test_a_bag_of_inputs_is_told_how_to_get_outputs(written, tmp_path):
    with pytest.raises(InputError, match=r"centroidal analyze .* -o"):
        planned("replay", tmp_path, bag=written / "in")


def test_play_keeps_a_bag_s_own_transforms_but_not_the_node_s(tmp_path):
    messages = messages_of("demo:robot")[:20]
    for child in ("camera", "centroidal"):
        transform = {"header": {"frame_id": "odom"}, "child_frame_id": child}
        messages.append((messages[-1][0], "/tf", TF, serialize(TF, {"transforms": [transform]})))
    recording = opened(write_bag(tmp_path / "bag", messages), parameters={"urdf": str(URDF_PATH)})
    played = [each.content for each in recording.publications() if each.topic == "/tf"]
    assert played == [messages[-2][3]]


def test_rviz_is_aimed_at_the_frame_and_the_people_that_the_input_turns_out_to_have(tmp_path):
    mine = tmp_path / "mine.yaml"
    given = node_parameters("human") | {"skeleton.person_id": "all"}
    mine.write_text(yaml.safe_dump({"/**": {"ros__parameters": given}}))
    _, programs = planned("human", tmp_path, params_file=mine)
    parameters = programs["centroidal"].write_parameters(tmp_path)
    play = "centroidal_ros", "play", "demo:human", "--loop", "-p", "world_frame:=lab"
    with running_node({}, "--params-file", parameters) as node, python_process(*play):
        node.listen({"/centroidal/markers": MARKERS})
        node.wait(lambda: node.count("/centroidal/markers"))
        said = subprocess.check_output([*programs["rviz"].prefix, "echo", "opened"], text=True)
    manager = config_of(programs)["Visualization Manager"]
    assert "opened" in said and manager["Global Options"]["Fixed Frame"] == "lab"
    assert manager["Views"]["Current"]["Target Frame"] == "<Fixed Frame>"
    assert manager["Views"]["Current"]["Focal Point"]["Z"] == pytest.approx(0.9, abs=0.15)


def record_on_simulated_time(watcher, topic, kind):
    """As rosbag2 does: under its name, and only once there is a clock."""
    watcher.subscribe({"/clock": CLOCK})
    watcher.wait(lambda: watcher.count("/clock") and "rosbag2_recorder" in watcher.log())
    watcher.listen({topic: kind})
    assert not watcher.count(topic)
    recorder = rclpy.create_node("rosbag2_recorder", context=watcher.peer.context)
    recorder.create_subscription(message_class(kind), topic, lambda _: None, 1)
    return recorder


def test_the_demo_gives_a_recorder_the_clock_that_it_waits_for(tmp_path):
    _, programs = planned("demo", tmp_path, record=True, use_sim_time=True, loop=False)
    with running_node(node_parameters("human")), running(programs["player"], tmp_path) as player:
        recorder = record_on_simulated_time(player, "/skeleton", "geometry_msgs/PoseArray")
        player.wait(lambda: player.count("/skeleton"))
        assert "Going on" not in player.log()
        recorder.destroy_node()


def test_a_simulation_s_recording_is_its_run_and_has_the_terrain(tmp_path):
    _, programs = planned("walk", tmp_path, record=True, duration=0.5, terrain="rough")
    parameters = programs["centroidal"].write_parameters(tmp_path)
    with (
        running_node({}, "--params-file", parameters) as node,
        running(programs["controller"], tmp_path),
        running(programs["simulator"], tmp_path) as simulator,
    ):
        node.log = simulator.log
        node.subscribe({"/simulator/markers": MARKERS})
        recorder = record_on_simulated_time(node, "/joint_states", JOINTS)
        node.wait(lambda: simulator.process.poll() is not None)
        node.pause(0.3)
        del node.log
        recorder.destroy_node()
    stamps = [stamp_ns_of(each.header) / 1e9 for each in node.messages("/joint_states")]
    assert stamps == pytest.approx(100 + 0.005 * np.arange(101))
    assert {each.clock.sec for each in node.messages("/clock")} == {100}
    (tiles,) = node.messages("/simulator/markers")[-1].markers
    tops = [tiles.pose.position.z + point.z + tiles.scale.z / 2 for point in tiles.points]
    assert len(tops) > 20 and tops == pytest.approx([0.03] * len(tops), abs=0.002)


def test_a_wait_names_whom_it_is_for_and_ends(monkeypatch):
    monkeypatch.setattr(runtime, "PATIENCE", 0.2)
    with node_in_this_process(node_parameters("human")) as node:
        said = []
        listeners = runtime.Listeners(node, "/skeleton", ["centroidal", "dead"], said.append)
        assert not listeners.ready()
        time.sleep(runtime.PATIENCE)
        assert listeners.ready()
    assert "for dead to subscribe to /skeleton" in said[0]
    assert said[1:] == ["Going on without dead."]


def test_the_go2_stands_alike_from_mjcf_and_urdf(data):
    files = "mjcf/unitree_go2/go2.xml", "urdf/go2_description.urdf"
    mjcf, urdf = (Plant.load(str(data / name)) for name in files)
    assert mjcf.rest == pytest.approx(urdf.rest, abs=0.05)
