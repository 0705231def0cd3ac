"""`centroidal play` as a process, watched over DDS."""

import contextlib
import shlex
import signal
import subprocess
import tempfile
import time
from types import SimpleNamespace

import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from recording_helpers import NAMES, as_text, keypoint_rows, messages_of, opened, swaying, write_bag
from running_node import watching

from centroidal_ros.cli.play import node_command
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.processes import python_process
from centroidal_ros.recordings.parameter_file import parse_override
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.settings import Settings

SKELETON = {"/played": "geometry_msgs/PoseArray"}
REMAP = "--ros-args", "-r", "skeleton:=played"
FRAMES = len(swaying()[0])


@pytest.fixture
def walk(tmp_path):
    (tmp_path / "walk.csv").write_text(as_text(keypoint_rows()))
    return tmp_path / "walk.csv"


@contextlib.contextmanager
def playing(*arguments):
    """A listener, which outlives the player. On leaving, Ctrl-C has to end the player cleanly."""
    with tempfile.NamedTemporaryFile() as log:
        output = {"stdout": log, "stderr": subprocess.STDOUT}
        with (
            python_process("centroidal_ros", "play", *arguments, **output) as player,
            watching(player, log) as listener,
        ):
            yield listener
        assert player.returncode == 0, listener.log()
        assert "Traceback" not in listener.log()


def stamps_ns(messages):
    return np.array([stamp_ns_of(message.header) for message in messages])


def test_a_late_subscriber_gets_all_of_the_file_and_the_player_ends(walk):
    with playing(walk, "--speed", 0.5, *REMAP) as listener:
        listener.wait(lambda: "Waiting for a subscriber to /played" in listener.log())
        listener.pause(1.0)
        player = listener.process
        listener.process = SimpleNamespace(poll=lambda: None)  # it may end before we have read all
        listener.listen(SKELETON)
        listener.wait(lambda: listener.count("/played") == FRAMES)
        assert player.wait(60) == 0
    messages = listener.messages("/played")
    assert stamps_ns(messages).tolist() == [20_000_000 * frame for frame in range(FRAMES)]
    heights = [[pose.position.z for pose in message.poses] for message in messages]
    np.testing.assert_array_equal(heights, swaying()[1][..., 2])


def test_a_looping_bag_can_be_stamped_from_now_with_a_clock(walk, tmp_path):
    bag = write_bag(tmp_path / "bag", messages_of(walk, "/camera/"))
    names, started_ns = f"skeleton.keypoints:={NAMES}", time.time_ns()
    with playing(
        bag, "-p", names, "--loop", "--restamp", "--clock", "--speed", 4, *REMAP
    ) as listener:
        listener.listen(SKELETON | {"/clock": "rosgraph_msgs/Clock"})
        listener.wait(lambda: min(map(listener.count, ("/played", "/clock"))) > FRAMES)
    stamps = stamps_ns(listener.messages("/played"))
    assert started_ns < stamps[0] < time.time_ns()
    assert set(np.diff(stamps[:FRAMES])) == {20_000_000}
    assert stamps[FRAMES] - stamps[FRAMES - 1] > RESTART_NS
    clocks = [each.clock.sec * 10**9 + each.clock.nanosec for each in listener.messages("/clock")]
    assert stamps[FRAMES] in clocks


def test_the_description_is_latched_and_waiting_ends_on_a_signal():
    with playing("demo:robot", "--ros-args", "-r", "__ns:=/latched") as listener:
        listener.wait(lambda: "Waiting" in listener.log())
        texts = []
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        kind = message_class("std_msgs/String")
        listener.peer.create_subscription(kind, "/latched/robot_description", texts.append, latched)
        listener.wait(lambda: texts)
        listener.process.send_signal(signal.SIGTERM)
        listener.process.wait(60)
    assert texts[0].data == URDF_PATH.read_text()


def test_the_base_comes_before_the_joints_of_its_instant():
    publications = opened("demo:robot").publications()
    first = [next(publications) for _ in range(4)]
    assert [each.topic for each in first] == ["odom", "joint_states"] * 2
    assert first[0].time_ns == first[1].time_ns < first[2].time_ns


@pytest.mark.parametrize("name", ["demo:human", "demo:robot"])
def test_the_printed_command_gives_the_node_the_recordings_settings(name):
    recording = opened(name, parameters={"ground_velocity": [-1.0, 0.0]})
    overrides = shlex.split(node_command(recording))[3::2]
    assert Settings.from_parameters(dict(map(parse_override, overrides))) == recording.settings


@pytest.mark.parametrize(("base", "topic"), [("odometry", "odom"), ("tf", "/tf"), ("imu", "imu")])
def test_rclpy_accepts_the_messages_of_each_source_of_the_base(data, base, topic):
    folder = data / "robot/icub_walking"
    parameters = {"urdf": str(folder / "robot.urdf"), "base": base}
    publications = opened(folder / "state.csv", parameters=parameters).publications()
    topics = list(dict.fromkeys((topic, "imu", "joint_states")))  # the IMU serves the wrench too
    first = [next(publications) for _ in topics]
    assert [each.topic for each in first] == topics
    *_, joints = (to_message(each.type_name, each.content) for each in first)
    assert joints.position[joints.name.index("l_knee")] == -0.577928673


def test_quiet_silences_notes_but_not_errors(walk):
    def printed(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with python_process("centroidal_ros", "play", "--quiet", *arguments, **pipes) as player:
            return player.communicate(timeout=60)[0].decode()

    assert printed(walk, "--subscribers", 0, "--speed", 10, *REMAP) == ""
    assert "There is no file" in printed(walk.with_name("absent.csv"))
