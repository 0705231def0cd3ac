"""A bag of inputs gives what the node would have made of them."""

import contextlib
import sqlite3

import numpy as np
import pytest
import yaml
from rclpy.serialization import serialize_message
from recording_helpers import (
    analyze,
    analyzed,
    assert_same_rows,
    messages_of,
    opened,
    write_bag,
    write_robot_csv,
)
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from tracker_drivers import DRIVERS, motion_of, parameters_of, states_of

from centroidal_ros.demo.biped import URDF_PATH, biped_track
from centroidal_ros.demo.person import KEYPOINTS, person_track
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import header
from centroidal_ros.recordings.bags.types import serialize

STRING = "std_msgs/msg/String"
DESCRIPTION = 0, "/robot_description", STRING, serialize(STRING, {"data": URDF_PATH.read_text()})
# The fields of zed_msgs that we read; the real messages have more.
ZED = {
    "Keypoint3D": "float32[3] kp",
    "Skeleton3D": "Keypoint3D[70] keypoints",
    "Object": "int16 label_id\nint8 tracking_state\nint8 body_format\nSkeleton3D skeleton_3d",
    "ObjectsStamped": "std_msgs/Header header\nObject[] objects",
}


@pytest.fixture(scope="module")
def robot_csv(tmp_path_factory):
    path = write_robot_csv(tmp_path_factory.mktemp("robot") / "state.csv", biped_track())
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:400]))
    return path


@pytest.fixture(scope="module")
def robot_messages(robot_csv):
    return messages_of(robot_csv)


@pytest.fixture(scope="module")
def motion():
    track = person_track()
    return motion_of(track.stamps_ns[:45] + 10**18, KEYPOINTS, track.positions[:45])


@pytest.mark.parametrize("lag", [(), ("--lag", 0.1)], ids=["smoothed", "live"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_persons_bag_gives_the_rows_of_its_csv(data, tmp_path, storage, lag):
    csv = data / "human/walk_treadmill_gait2354/keypoints.csv"
    bag = write_bag(tmp_path / "bag", messages_of(csv), storage)
    names = "-p", f"skeleton.keypoints:={list(opened(csv).layout.names)}"
    expected = analyzed(tmp_path, csv, "--mass", 72.6, *lag)
    assert_same_rows(analyzed(tmp_path, bag, "--mass", 72.6, *names, *lag), expected)


@pytest.mark.parametrize("lag", [(), ("--lag", 0)], ids=["smoothed", "live"])
@pytest.mark.parametrize("robot", ["g1_simulated", "icub_walking"])
def test_a_robots_bag_gives_the_rows_of_its_csv(data, tmp_path, robot, lag):
    csv, urdf = data / "robot" / robot / "state.csv", data / "robot" / robot / "robot.urdf"
    description = *DESCRIPTION[:3], serialize(STRING, {"data": urdf.read_text()})
    bag = write_bag(
        tmp_path / "bag", [description, *messages_of(csv, parameters={"urdf": str(urdf)})]
    )
    assert_same_rows(analyzed(tmp_path, bag, *lag), analyzed(tmp_path, csv, "--urdf", urdf, *lag))


def test_topics_are_found_in_a_namespace_and_in_any_order_within_an_instant(robot_csv, tmp_path):
    messages = sorted(messages_of(robot_csv, "/r1/"), key=lambda each: (each[0], each[1]))
    commands = [(t, "/r1/commands", kind, data) for t, _, kind, data in messages[:1]]
    bag = write_bag(tmp_path / "bag", [DESCRIPTION, *commands, *messages], "SQLITE3")
    expected = analyzed(tmp_path, robot_csv, "--urdf", URDF_PATH, "--lag", 0)
    assert_same_rows(analyzed(tmp_path, bag, "--lag", 0), expected)


@pytest.mark.parametrize("base", ["tf", "imu", "fixed"])
def test_the_source_of_the_base_is_found(robot_csv, tmp_path, base, capsys):
    messages = messages_of(robot_csv, parameters={"base": base, "urdf": str(URDF_PATH)})
    bag = write_bag(tmp_path / "bag", [DESCRIPTION, *messages])
    actual = analyzed(tmp_path, bag)
    assert f"Assumed base:={base}" in capsys.readouterr().err
    expected = analyzed(tmp_path, robot_csv, "--urdf", URDF_PATH, "-p", f"base:={base}")
    for axis in "xyz":
        np.testing.assert_allclose(actual[f"com.{axis}"], expected[f"com.{axis}"], atol=1e-9)


def test_the_nodes_own_outputs_are_not_mistaken_for_inputs(robot_messages, tmp_path):
    echo = [(t, f"/centroidal{topic}", kind, data) for t, topic, kind, data in robot_messages[:2]]
    marks = [(0, f"/centroidal/{name}", *DESCRIPTION[2:]) for name in ("status", "com")]
    inputs = [(t, f"/r1{topic}", kind, data) for t, topic, kind, data in robot_messages]
    bag = write_bag(tmp_path / "bag", [*echo, *marks, *inputs])
    assert len(list(opened(bag).publications())) == len(inputs)


def recorded(folder, inputs, *arguments, node="/centroidal"):
    """A bag as `record:=true` makes it: the inputs, and all that the node made of them."""
    assert analyze(*arguments, "-o", folder / "outputs") == 0
    with Reader(folder / "outputs") as reader:
        outputs = [
            (t, each.topic.replace("/centroidal", node), each.msgtype, bytes(data))
            for each, t, data in reader.messages()
        ]
    return write_bag(folder / "recorded", sorted([*inputs, *outputs], key=lambda each: each[0]))


@pytest.mark.parametrize("node", ["/r1/centroidal", "/r1/renamed"])
def test_a_recorded_robot_is_analysed_from_its_inputs(robot_csv, tmp_path, node):
    expected = analyzed(tmp_path, robot_csv, "--urdf", URDF_PATH)
    inputs = [DESCRIPTION, *messages_of(robot_csv, "/r1/")]
    heavier = "-p", "payloads.box.mass:=5", "-p", "payloads.box.at:=pelvis"
    bag = recorded(tmp_path, inputs, robot_csv, "--urdf", URDF_PATH, *heavier, node=node)
    assert_same_rows(analyzed(tmp_path, bag), expected)
    with pytest.raises(InputError, match="holds the node's outputs"):
        opened(tmp_path / "outputs")


def test_the_base_that_the_node_broadcast_is_no_input(robot_csv, robot_messages, tmp_path):
    joints = [each for each in robot_messages if each[1] == "/joint_states"]
    arguments = robot_csv, "--urdf", URDF_PATH, "-p", "publish_base_tf:=true"
    assert opened(recorded(tmp_path, [DESCRIPTION, *joints], *arguments)).settings.base == "fixed"


def test_an_arm_that_is_joined_to_the_world_has_a_fixed_base(tmp_path):
    urdf = """<robot name="arm"><link name="world"/>
      <link name="arm"><inertial><origin xyz="0.2 0 0"/><mass value="2"/>
        <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
      <joint name="turn" type="continuous"><origin xyz="0 0 1"/><axis xyz="0 0 1"/>
        <parent link="world"/><child link="arm"/></joint></robot>"""
    sent = [(0, "/robot_description", STRING, {"data": urdf})]
    for step in range(1, 30):
        stamp_ns, angle = step * 10**7, step / 100
        joints = {"header": header(stamp_ns, ""), "name": ["turn"], "position": [angle]}
        link = {"header": header(stamp_ns, "world"), "child_frame_id": "arm"}
        sent.append((stamp_ns, "/joint_states", "sensor_msgs/msg/JointState", joints))
        sent.append((stamp_ns, "/tf", "tf2_msgs/msg/TFMessage", {"transforms": [link]}))
    bag = write_bag(tmp_path / "bag", [(*each[:3], serialize(*each[2:])) for each in sent])
    rows = analyzed(tmp_path, bag)
    np.testing.assert_allclose(rows["com.y"], 0.2 * np.sin(rows["time"]), atol=1e-9)


def test_the_recorded_demo_is_not_taken_for_another_layout_of_its_size(tmp_path):
    bag = recorded(tmp_path, messages_of("demo:human"), "demo:human")
    assert_same_rows(analyzed(tmp_path, bag, "--mass", 70), analyzed(tmp_path, "demo:human"))


def test_unnamed_points_in_an_unknown_order_are_refused(tmp_path):
    shuffled = np.random.default_rng(1).permutation(len(KEYPOINTS))
    np.save(tmp_path / "x.npy", person_track().positions[:50, shuffled])
    with pytest.raises(InputError, match="18 unnamed points, which fit no"):
        opened(tmp_path / "x.npy")


def test_a_choice_of_topics_is_the_users(robot_messages, tmp_path):
    messages = [
        (t, f"/{robot}{topic}", kind, data)
        for robot, count in (("a", 10), ("b", 20))
        for t, topic, kind, data in robot_messages[:count]
    ]
    bag = write_bag(tmp_path / "bag", messages)
    with pytest.raises(InputError, match=r"/a/joint_states, /b/joint_states.*--topic"):
        opened(bag)
    with pytest.raises(InputError, match="Closest: '/b/odom'"):
        opened(bag, topics=[("joint_states", "/b/joint_states"), ("odom", "/b/odo")])
    chosen = opened(bag, topics=[("joint_states", "/b/joint_states"), ("odom", "b/odom")])
    assert [each.topic for each in chosen.publications()] == ["odom", "joint_states"] * 10


def test_a_message_that_cannot_be_decoded_is_counted(robot_messages, tmp_path, capsys):
    messages = list(robot_messages)
    messages[101] = *messages[101][:3], messages[101][3][:40]
    rows = analyzed(tmp_path, write_bag(tmp_path / "bag", [DESCRIPTION, *messages]))
    assert len(rows["time"]) == len(messages) // 2 - 1
    assert "(bad joint_states message: 1 in all)" in capsys.readouterr().err


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_truncated_bag_gives_the_first_rows(robot_messages, tmp_path, storage, capsys):
    bag = write_bag(tmp_path / "bag", [DESCRIPTION, *robot_messages], storage)
    whole = analyzed(tmp_path, bag, "--lag", 0)
    file = next(bag.glob("bag*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    part = analyzed(tmp_path, bag, "--lag", 0)
    assert 200 < len(part["time"]) < 300
    assert_same_rows(part, {name: rows[: len(part["time"])] for name, rows in whole.items()})
    assert "is truncated or damaged" in capsys.readouterr().err


def test_a_bag_without_what_is_needed_says_what_it_lacks(robot_messages, tmp_path, capsys):
    assert analyze(write_bag(tmp_path / "text", [DESCRIPTION])) == 1
    assert "no joint states or skeleton. Its topics are /robot_d" in capsys.readouterr().err
    assert analyze(write_bag(tmp_path / "robot", robot_messages)) == 1
    assert "--urdf" in capsys.readouterr().err


def tracker_bag(folder, driver, motion, storage="MCAP"):
    """A driver's messages in a bag, serialised by rclpy where it has their type."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in ZED.items():
        store.register(get_types_from_msg(text, f"zed_msgs/msg/{name}"))
    messages = []
    for order, (topic, message) in enumerate(DRIVERS[driver](motion)):
        if hasattr(message, "objects"):
            kind = "zed_msgs/msg/ObjectsStamped"
            data = store.serialize_cdr(message, kind)
        else:
            kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
            data = serialize_message(message)
        messages.append((order, {"skeleton": "/camera/people"}.get(topic, topic), kind, data))
    return write_bag(folder, messages, storage, store=store)


@pytest.mark.parametrize("driver", ["body25", "mediapipe_list", "kinect", "zed34", "xsens"])
def test_every_kind_of_skeleton_gives_what_the_node_gives(tmp_path, motion, driver):
    parameters = parameters_of(driver)
    states, _ = states_of(parameters, DRIVERS[driver](motion))
    (tmp_path / "params.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    arguments = tracker_bag(tmp_path / "bag", driver, motion), "--params", tmp_path / "params.yaml"
    live, smoothed = analyzed(tmp_path, *arguments, "--lag", 0.1), analyzed(tmp_path, *arguments)
    com = [state.com[2] for state in states]
    assert len(com) > 30
    np.testing.assert_allclose(live["com.z"], com, atol=1e-9)
    np.testing.assert_allclose(smoothed["com.z"][: len(com)], com, atol=5e-3)


@pytest.mark.parametrize(
    ("driver", "kind", "layout"),
    [
        ("coco17", "pose_array", "coco17"),
        ("mediapipe_list", "marker_array", "mediapipe33"),
        ("kinect", "marker_array", "kinect32"),
        ("zed38", "zed", "zed38"),
    ],
)
def test_the_kind_of_input_and_its_layout_are_found(tmp_path, motion, driver, kind, layout):
    settings = opened(tracker_bag(tmp_path / "bag", driver, motion[:3])).settings
    assert (settings.input, settings.layout) == (kind, layout)


def test_types_that_a_humble_bag_leaves_undefined_come_from_the_workspace(
    tmp_path, motion, monkeypatch
):
    bag = tracker_bag(tmp_path / "bag", "zed18", motion[:3], "SQLITE3")
    with contextlib.closing(sqlite3.connect(bag / "bag.db3")) as database:
        database.execute("DROP TABLE message_definitions")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    with pytest.raises(InputError, match="Source a workspace that has the package zed_msgs"):
        opened(bag)
    (tmp_path / "share/zed_msgs/msg").mkdir(parents=True)
    for name, text in ZED.items():
        (tmp_path / f"share/zed_msgs/msg/{name}.msg").write_text(text)
    stamps_ns = [sample.stamp_ns for sample in opened(bag).samples()]
    assert stamps_ns == [stamp_ns for stamp_ns, _ in motion[:3]]
