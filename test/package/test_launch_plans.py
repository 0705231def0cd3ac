import re

import numpy as np
import pytest
import yaml
from launch_plans import ROOT, planned
from scipy.spatial.transform import Rotation

from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import SettingsError
from centroidal_ros.launching.aim_rviz import topic_properties
from centroidal_ros.launching.arguments import ARGUMENTS, Wiring, parse_arguments, suspect_names


@pytest.fixture
def plan(tmp_path):
    return lambda launch_file, **given: planned(launch_file, tmp_path, **given)[1]


@pytest.fixture
def params_file(tmp_path):
    def write(parameters):
        path = tmp_path / "mine.yaml"
        path.write_text(yaml.safe_dump({"centroidal": {"ros__parameters": parameters}}))
        return path

    return write


def rviz_manager(programs):
    with open(programs["rviz"].arguments[1]) as file:
        return yaml.safe_load(file)["Visualization Manager"]


def test_each_launch_file_has_the_promised_arguments_and_the_manual_names_them():
    common = {"rviz", "record", "params_file", "namespace", "use_sim_time", "world_frame"}
    own = {
        "demo": {"skeleton_topic", "joint_states_topic", "odom_topic"},
        "human": {"tracker", "body_mass", "camera_xyz", "camera_rpy", "skeleton_topic"},
        "robot": {"urdf", "base", "state_publisher", "joint_states_topic", "imu_topic"},
        "walk": {"urdf", "velocity", "yaw_rate", "base", "terrain", "imu_topic"},
        "balance": {"urdf", "state_publisher", "joint_states_topic", "odom_topic"},
        "hover": {"controller", "state_publisher", "joint_states_topic", "odom_topic"},
    }
    assert {path.name for path in ROOT.glob("launch/*.py")} == {
        f"{name}.launch.py" for name in (*own, "replay")
    }
    manual = (ROOT / "docs/launch.md").read_text()
    for launch_file, arguments in ARGUMENTS.items():
        names = {each.name for each in arguments}
        assert names >= (common | own[launch_file] if launch_file in own else {"bag", "loop"})
        assert not [name for name in names if f"`{name}`" not in manual]


def test_unset_arguments_leave_the_params_file_alone(plan, params_file):
    mine = {"body_mass": 61.5, "world_frame": "map", "use_sim_time": True, "lag": 0.05}
    programs = plan("human", params_file=params_file(mine))
    assert programs["centroidal"].parameters.items() >= mine.items()
    assert programs["rviz"].parameters["use_sim_time"] is True

    mine = {"base": "imu", "urdf": str(URDF_PATH), "publish_base_tf": False}
    programs = plan("robot", params_file=params_file(mine), state_publisher=True)
    assert programs["centroidal"].parameters.items() >= mine.items()


def test_set_arguments_override_the_params_file(plan, params_file):
    path = params_file({"body_mass": 61.5, "use_sim_time": True})
    node = plan("human", params_file=path, body_mass=70, use_sim_time="False")["centroidal"]
    assert (node.parameters["body_mass"], node.parameters["use_sim_time"]) == (70.0, False)


def test_a_tracker_fixes_input_and_layout_and_leaves_the_rest_to_the_params_file(plan, params_file):
    path = params_file(
        {"input": "pose_array", "skeleton.keypoints": ["nose"], "ground_from_feet": False}
    )
    parameters = plan("human", tracker="kinect", params_file=path, body_mass=70)[
        "centroidal"
    ].parameters
    assert (parameters["input"], parameters["skeleton.layout"]) == ("marker_array", "kinect32")
    assert "skeleton.keypoints" not in parameters
    assert parameters["ground_from_feet"] is False


def test_own_keypoints_replace_the_shipped_layout(plan, params_file):
    path = params_file({"skeleton": {"keypoints": ["left_hip"]}})
    node = plan("human", params_file=path, body_mass=70)["centroidal"]
    assert "skeleton.layout" not in node.parameters


@pytest.mark.parametrize(
    ("given", "topic"),
    [
        ({}, "/skeleton"),
        ({"namespace": "/lab/ann/"}, "/lab/ann/skeleton"),
        ({"tracker": "kinect", "namespace": "ann"}, "/body_tracking_data"),
        ({"tracker": "zed38", "skeleton_topic": "bodies", "namespace": "ann"}, "/ann/bodies"),
    ],
)
def test_the_skeleton_topic_follows_tracker_namespace_and_argument(tmp_path, given, topic):
    wiring, _ = planned("human", tmp_path, body_mass=70, **given)
    assert wiring.resolve("skeleton") == topic


def test_a_pushed_namespace_comes_first():
    wiring = Wiring.from_arguments(parse_arguments("robot", {"namespace": "g1"}), "/lab")
    assert wiring.resolve("~/com") == "/lab/g1/centroidal/com"


@pytest.mark.parametrize("text", ["1 -2 0.5", "1,-2,.5", "[1.0, -2, 5e-1]"])
def test_lists_are_read_however_they_are_written(text):
    assert parse_arguments("human", {"camera_xyz": text})["camera_xyz"] == (1.0, -2.0, 0.5)


@pytest.mark.parametrize(
    ("given", "right", "ahead"),
    [
        ({"tracker": "kinect"}, [1, 0, 0], [0, 0, 1]),
        ({"tracker": "zed38"}, [0, -1, 0], [1, 0, 0]),
        ({"tracker": "coco17", "camera_optical": False}, [0, -1, 0], [1, 0, 0]),
    ],
)
def test_a_camera_that_looks_along_y_and_down(plan, given, right, ahead):
    camera = {"camera_xyz": "0 -3 1", "camera_rpy": f"0 0.1 {np.pi / 2}"}
    node = plan("human", body_mass=70, **camera, **given)["centroidal"]
    pose = node.parameters["skeleton.camera_pose"]
    assert pose[:3] == [0, -3, 1]
    in_world = Rotation.from_quat(pose[3:]).apply([right, ahead])
    np.testing.assert_allclose(in_world, [[1, 0, 0], [0, np.cos(0.1), -np.sin(0.1)]], atol=1e-12)


@pytest.mark.parametrize(
    ("launch_file", "given", "words"),
    [
        ("human", {}, "body_mass:=70"),
        ("human", {"body_mass": "70kg"}, "body_mass is '70kg'.*number"),
        ("human", {"body_mass": "nan"}, "body_mass.*finite"),
        ("human", {"body_mass": 70, "tracker": "kinekt"}, "Closest: 'kinect'"),
        ("human", {"body_mass": 70, "camera_xyz": "0 1"}, "camera_xyz has 2 values"),
        ("human", {"body_mass": 70, "camera_rpy": "0 0 90"}, "camera_rpy is 90.0 rad"),
        ("human", {"params_file": ROOT / "config/robot.yaml"}, "robot.launch.py"),
        ("robot", {"params_file": ROOT / "config/human.yaml"}, "human.launch.py"),
        ("robot", {"params_file": "absent.yaml"}, "parameter file absent.yaml"),
        ("robot", {"urdf": "absent.urdf"}, "absent.urdf"),
        ("robot", {"base": "odom"}, "Closest: 'odometry'"),
        ("robot", {"state_publisher": "true"}, "urdf:="),
        ("robot", {"odom_topic": "base-pose"}, "odom_topic is 'base-pose'"),
        ("demo", {"namespace": "1st"}, "namespace is '1st'"),
        ("demo", {"rviz": "maybe"}, "true or false"),
        ("demo", {"rviz_config": "absent.rviz"}, "absent.rviz"),
        ("demo", {"record": "true", "bag": ROOT}, "exists already"),
        ("replay", {}, "bag:=FOLDER"),
        ("balance", {"push": "3"}, "push has 1 values"),
    ],
)
def test_bad_arguments_get_one_line(plan, launch_file, given, words):
    with pytest.raises(SettingsError, match=words) as refusal:
        plan(launch_file, **given)
    assert "\n" not in str(refusal.value)


def test_a_misspelt_parameter_is_refused_before_anything_starts(plan, params_file):
    with pytest.raises(SettingsError, match="Closest: 'friction'"):
        plan("robot", params_file=params_file({"fiction": 0.5}))


def test_only_near_misses_of_our_arguments_are_warned_of():
    warnings = list(suspect_names("human", ["mass", "camera_xzy", "rviz", "gui"]))
    assert len(warnings) == 2
    assert "'body_mass'" in warnings[0]
    assert "'camera_xyz'" in warnings[1]


def test_xacro_is_expanded_for_the_state_publisher(plan, tmp_path):
    path = tmp_path / "box.urdf.xacro"
    path.write_text(
        '<robot name="box" xmlns:xacro="http://www.ros.org/wiki/xacro">'
        '<link name="part_${1 + 1}"/></robot>'
    )
    programs = plan("robot", urdf=path, state_publisher=True)
    assert 'name="part_2"' in programs["robot_state_publisher"].parameters["robot_description"]
    assert programs["centroidal"].parameters["publish_base_tf"] is True


def test_the_state_publisher_gets_a_low_state_s_joints_from_the_node(tmp_path):
    given = {"urdf": URDF_PATH, "input": "unitree", "state_publisher": True, "namespace": "go2"}
    wiring, programs = planned("robot", tmp_path, **given)
    topic = programs["robot_state_publisher"].remappings["joint_states"]
    assert wiring.resolve(topic) == wiring.resolve("~/joint_states")
    assert programs["centroidal"].parameters["publish_base_tf"] is True


def test_the_base_is_not_broadcast_over_the_transform_that_it_came_from(plan):
    node = plan("robot", urdf=URDF_PATH, state_publisher=True, base="tf")["centroidal"]
    assert node.parameters["publish_base_tf"] is False


def test_the_recorder_takes_this_nodes_inputs_and_outputs_only(plan, params_file):
    path = params_file({"foot": {"left": {"wrench_topic": "ft/left"}}})
    given = {"namespace": "g1", "odom_topic": "/ekf/odom", "params_file": path}
    recorder = plan("robot", record=True, use_sim_time=True, bag="run", **given)["recorder"]
    bag, record, option, pattern, *rest = recorder.arguments
    assert [recorder.executable, bag, record, option] == ["ros2", "bag", "record", "--regex"]
    assert rest == ["--output", "run", "--use-sim-time"]
    wanted = "/g1/joint_states /ekf/odom /g1/imu /g1/ft/left /g1/robot_description /tf /tf_static"
    wanted += " /g1/controller/markers /g1/simulator/markers /g1/centroidal/robot_description"
    wanted += " /diagnostics /g1/centroidal/wrench /g1/centroidal/contacts/left"
    others = "/joint_states /g1/odom /g2/centroidal/wrench /g1/joint_states_raw /camera/tf"
    recorded = [name for name in f"{wanted} {others}".split() if re.search(pattern, name)]
    assert recorded == wanted.split()


def test_rviz_follows_namespace_and_world_frame(plan):
    programs = plan("robot", namespace="g1", world_frame="map")
    manager = rviz_manager(programs)
    topics = {each["Value"] for each in topic_properties({"Visualization Manager": manager})}
    own = {f"/g1/centroidal/{name}" for name in ("markers", "wrench", "robot_description")}
    assert topics == {*own, "/g1/controller/markers", "/g1/simulator/markers"}
    assert manager["Global Options"]["Fixed Frame"] == "map"
    assert manager["Views"]["Current"]["Target Frame"] == "g1/centroidal"
    assert not programs["rviz"].prefix


def test_the_view_fits_the_robot(plan, data):
    def distance(urdf):
        return rviz_manager(plan("robot", urdf=urdf))["Views"]["Current"]["Distance"]

    go2, h1 = (distance(data / f"urdf/{name}.urdf") for name in ("go2_description", "h1"))
    assert 1.3 < go2 < 1.9 < distance(URDF_PATH) < 3 < h1 < 4.5


def test_a_walk_tells_node_simulator_and_controller_the_same(plan):
    programs = plan("walk", base="imu", terrain="rough", velocity="0.3,0")
    node, simulator = programs["centroidal"].parameters, programs["simulator"].parameters
    assert (node["base"], simulator["base"], simulator["terrain"]) == ("imu", "imu", "rough")
    assert node["qos_overrides./imu.subscription.reliability"] == "reliable"
    controller = programs["controller"].parameters
    assert (controller["controller"], controller["velocity"]) == ("step", (0.3, 0.0))


def test_the_balance_loop_stays_reliable_and_on_its_own_clock_in_a_namespace(plan):
    programs = plan("balance", namespace="sim", odom_topic="base", world_frame="map", push="3,0")
    node, simulator = programs["centroidal"].parameters, programs["simulator"].parameters
    for topic in ("/sim/joint_states", "/sim/base"):
        assert node[f"qos_overrides.{topic}.subscription.reliability"] == "reliable"
    assert (simulator["world_frame"], simulator["push"]) == ("map", (3.0, 0.0))
    assert "use_sim_time" not in simulator
    assert programs["rviz"].parameters["use_sim_time"] is True


def test_the_hover_launch_gives_the_node_the_drone_whatever_the_params_file_says(plan, params_file):
    mine = params_file({"urdf": str(URDF_PATH)})
    programs = plan("hover", controller="rigid", duration=3, namespace="sim", params_file=mine)
    node = programs["centroidal"].parameters
    assert node["urdf"].endswith("drone.urdf")
    assert node["qos_overrides./sim/odom.subscription.reliability"] == "reliable"
    assert "rotor_front_left" in programs["robot_state_publisher"].parameters["robot_description"]
    assert programs["controller"].parameters == {"controller": "rigid"}
    assert programs["simulator"].parameters["duration"] == 3.0


def test_only_the_loops_own_nodes_end_the_launch(plan):
    programs = plan("balance", record=True)
    essential = {name for name, program in programs.items() if not program.switch}
    assert essential == {"centroidal", "simulator", "controller"}
    assert programs.keys() - essential == {"rviz", "recorder", "robot_state_publisher"}


def test_each_namespace_gets_its_own_section_of_a_params_file(plan, tmp_path):
    path = tmp_path / "two.yaml"
    masses = {"ann": 55.0, "bob": 80.0}
    sections = {
        f"/{n}/centroidal": {"ros__parameters": {"body_mass": m}} for n, m in masses.items()
    }
    path.write_text(yaml.safe_dump(sections))
    for name, mass in masses.items():
        node = plan("human", params_file=path, namespace=name)["centroidal"]
        assert node.parameters["body_mass"] == mass
