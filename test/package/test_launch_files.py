"""The launch files under the real `ros2 launch`. They need a colcon build, sourced."""

import contextlib
import os
import signal
import subprocess

import pytest

pytest.importorskip("launch_ros")

from running_node import PATIENCE, watching

from centroidal_ros.cli.main import main
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.processes import python_process

WRENCH = "geometry_msgs/msg/WrenchStamped"


def command(launch_file, *arguments):
    return [
        "ros2",
        "launch",
        "centroidal_ros",
        f"{launch_file}.launch.py",
        "rviz:=false",
        *arguments,
    ]


@contextlib.contextmanager
def launched(tmp_path, *words):
    """On leaving, press Ctrl-C as a terminal does, and check that every process ends cleanly."""
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(
            command(*words), stdout=log, stderr=subprocess.STDOUT, start_new_session=True
        )
        try:
            with watching(process, log) as watcher:
                yield watcher
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
            process.wait(PATIENCE)
    said = watcher.log()
    assert process.returncode == 0, said
    assert said.count("process started") == said.count("finished cleanly") > 0, said
    assert "Traceback" not in said, said


def first_wrench(watcher, node):
    watcher.listen({f"{node}/wrench": WRENCH})
    watcher.wait(lambda: watcher.count(f"{node}/wrench"))
    return watcher.messages(f"{node}/wrench")[0]


@pytest.mark.parametrize(
    "words",
    [
        ("demo", "skeleton_topic:=bodies", "use_sim_time:=true"),
        ("demo", "body:=robot", "state_publisher:=false", "world_frame:=map"),
        ("balance", "state_publisher:=false", "joint_states_topic:=joints"),
        ("walk", "state_publisher:=false", "base:=imu", "velocity:=0.2,0"),
        ("hover", "state_publisher:=false", "odom_topic:=base"),
    ],
)
def test_self_contained_launches_publish_in_their_namespace(tmp_path, words):
    with launched(tmp_path, *words, "namespace:=lab") as watcher:
        assert first_wrench(watcher, "/lab/centroidal").header.frame_id == "lab/centroidal"


def test_human_takes_a_trackers_topic_and_an_integer_mass(tmp_path):
    from centroidal_ros.demo.person import KEYPOINTS

    mine = tmp_path / "mine.yaml"
    mine.write_text(f"/**: {{ros__parameters: {{skeleton.keypoints: {list(KEYPOINTS)}}}}}")
    arguments = "body_mass:=62", f"params_file:={mine}", "skeleton_topic:=/bodies"
    play = "play", "demo:human", "--loop", "--ros-args", "-r", "skeleton:=/bodies"
    with (
        launched(tmp_path, "human", *arguments) as watcher,
        python_process("centroidal_ros", *play),
    ):
        watcher.listen({"/centroidal/inertia": "geometry_msgs/msg/InertiaStamped"})
        watcher.wait(lambda: watcher.count("/centroidal/inertia"))
        assert watcher.messages("/centroidal/inertia")[0].inertia.m == pytest.approx(62)


@pytest.mark.parametrize("urdf", ["", URDF_PATH])
def test_robot_takes_its_urdf_from_a_file_or_the_topic(tmp_path, urdf):
    play = "centroidal_ros", "play", "demo:robot", "--loop"
    arguments = [f"urdf:={urdf}"] if urdf else []
    with launched(tmp_path, "robot", *arguments) as watcher, python_process(*play):
        assert first_wrench(watcher, "/centroidal").header.frame_id == "centroidal"


def finished(*words):
    done = subprocess.run(command(*words), capture_output=True, text=True, timeout=PATIENCE)
    assert "Traceback" not in done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


def test_a_launch_ends_with_its_motion():
    assert finished("demo", "loop:=false", "speed:=4")[0] == 0


def test_a_replay_ends_with_its_bag(tmp_path):
    assert main(["analyze", "demo:human", "-o", str(tmp_path / "bag")]) == 0
    assert finished("replay", f"bag:={tmp_path / 'bag'}", "loop:=false", "speed:=4")[0] == 0


def test_a_bad_argument_starts_nothing():
    code, said = finished("human", "body_mass:=70", "tracker:=kinekt")
    assert code == 1
    assert "Closest: 'kinect'" in said
    assert "process started" not in said


def test_a_node_that_fails_ends_the_launch(tmp_path):
    mine = tmp_path / "mine.yaml"
    mine.write_text("/**: {ros__parameters: {segment_table: wintre}}")
    code, said = finished("demo", f"params_file:={mine}")
    assert code == 1
    assert "Closest: 'winter'" in said
    assert said.count("finished cleanly") == 1  # the player
