"""ROS 1 bags, made from ROS 2 ones by the `rosbags` library's converter."""

import subprocess
import sys

import pytest
from input_messages import spheres
from recording_helpers import NAMES, analyzed, assert_same_rows, messages_of, swaying, write_bag

import centroidal_ros as cr
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.recordings.bags.types import serialize


def converted(bag):
    words = "--src", bag, "--dst", bag.with_suffix(".bag"), "--dst-typestore", "ros1_noetic"
    subprocess.run([sys.executable, "-m", "rosbags.convert", *words], check=True)
    return bag.with_suffix(".bag")


def test_a_robot_gives_the_same_rows_as_in_ros_2(tmp_path):
    bag = write_bag(tmp_path / "run", messages_of("demo:robot")[:400])
    old, new = (analyzed(tmp_path, each, "--urdf", URDF_PATH) for each in (converted(bag), bag))
    assert_same_rows(old, new)
    (cut := tmp_path / "cut.bag").write_bytes((tmp_path / "run.bag").read_bytes()[:9000])
    with pytest.raises(cr.CentroidalError, match="rosbag reindex"):
        cr.analyze(cut, urdf=URDF_PATH)


def test_markers_have_other_fields_in_ros_1(tmp_path):
    kind, messages = "visualization_msgs/msg/MarkerArray", []
    for frame, points in enumerate(swaying()[1], 1):
        fields = {"markers": spheres(stamp_ns := frame * 20_000_000, "world", 1, points)}
        messages.append((stamp_ns, "/skeleton", kind, serialize(kind, fields)))
    bag = write_bag(tmp_path / "run", messages)
    words = "--mass", 70, "-p", f"skeleton.keypoints:=[{','.join(NAMES)}]"
    assert_same_rows(*(analyzed(tmp_path, each, *words) for each in (converted(bag), bag)))
