"""What programs rely on, found by running the product: names, types and defaults.

Run on a release, this file prints the record that test/compatibility holds later versions to:

    PYTHONPATH=. python test/released_interface.py > test/compatibility/VERSION.json
"""

import contextlib
import inspect
import io
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import clip_making
import numpy as np
import report_inputs
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from recording_helpers import analyze, analyzed, write_robot_csv
from rosbags.rosbag2 import Reader
from running_node import PATIENCE, lossless, running_node

import centroidal_ros
from centroidal_ros.cli.main import main
from centroidal_ros.core.pendulum import rigid_body_state
from centroidal_ros.demo import node_parameters
from centroidal_ros.demo.biped import URDF_PATH, biped_track
from centroidal_ros.demo.person import person_track
from centroidal_ros.launching.arguments import ARGUMENTS
from centroidal_ros.messages.playback import to_message
from centroidal_ros.processes import private_network
from centroidal_ros.settings import Settings
from examples.make_c3d import write_trial

ROOT = Path(centroidal_ros.__file__).parents[1]
COMMANDS = ("", "analyze", "audit", "play", "demo", "demo human", "demo robot", "demo balance")
COMMANDS += ("demo walk", "demo hover")
STATUS = "/centroidal/status"
STATE = """time stamp_ns mass com com_velocity linear_momentum angular_momentum angular_velocity
    force torque inertia xcom cmp zmp cop margins external_wrench withheld"""
GROUPED = {
    "segments.head.mass_fraction": 0.1,
    "segments.head.com_fraction": 0.5,
    "segments.head.gyration_radii": [0.3, 0.3, 0.3],
    "payloads.bag.mass": 1.0,
    "payloads.bag.at": "left_wrist",
    "foot.left.link": "left_foot",
    "foot.left.sole": [0.0, 0.0],
    "foot.left.sole_z": 0.0,
    "foot.left.wrench_topic": "left_sensor",
    "people.ann.body_mass": 60.0,
    "people.ann.segment_table": "winter",
}


def flags(folder):
    """By command: the flags in its --help, and each choice as "--flag choice"."""
    found = {}
    for command in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            main([*command.split(), "--help"])
        usage = text.getvalue().partition("\n\n")[0]
        listed = re.findall(r"^  (-.+?)(?:  |$)", text.getvalue(), re.MULTILINE)
        words = [each.split()[0] for line in listed for each in line.split(", ")]
        for flag, choices in re.findall(r"(--[a-z-]+)\s+{(.+?)}", usage):
            words += [f"{flag} {choice}" for choice in choices.split(",")]
        found[command or "centroidal"] = sorted(set(words))
    return found


def installed(folder):
    """The executables, and the files that go to share/."""
    before = Path.cwd()
    os.chdir(ROOT)
    try:
        setuptools = mock.Mock()
        with mock.patch.dict(sys.modules, setuptools=setuptools):
            runpy.run_path("setup.py")
    finally:
        os.chdir(before)
    declared = setuptools.setup.call_args.kwargs
    return {
        "executables": [each.split()[0] for each in declared["entry_points"]["console_scripts"]],
        "files": [name for _, names in declared["data_files"] for name in names],
    }


def launch_arguments(folder):
    return {file: {each.name: each.default for each in ARGUMENTS[file]} for file in ARGUMENTS}


def person_node(folder):
    return _node(node_parameters("human"), person_track(), ["/skeleton"])


def robot_node(folder):
    own = {"foot.left_foot.wrench_topic": "left_sensor", "publish_base_tf": True}
    return _node(node_parameters("robot") | own, biped_track(), ["/joint_states", "/odom"])


def _node(parameters, track, inputs):
    """Its parameters' defaults, its topics' types, and the keys of its status."""
    with running_node(parameters | lossless(inputs)) as node:
        node.listen({STATUS: "diagnostic_msgs/DiagnosticArray"})
        for sample in list(track.samples())[:40]:
            node.send(*to_message(sample))
        node.wait(lambda: node.count(STATUS))
        request = ListParameters.Request()
        names = node.call(ListParameters, "/centroidal/list_parameters", request).result.names
        names = [name for name in names if not name.startswith("qos_overrides")]
        request = GetParameters.Request(names=names)
        values = node.call(GetParameters, "/centroidal/get_parameters", request).values
        graph = {
            "publishes": node.peer.get_publisher_names_and_types_by_node("centroidal", "/"),
            "subscribes": node.peer.get_subscriber_names_and_types_by_node("centroidal", "/"),
        }
        keys = [pair.key for pair in node.messages(STATUS)[-1].status[0].values]
    defaults = {
        name: None if name in parameters else _plain(parameter_value_to_python(value))
        for name, value in zip(names, values, strict=True)
        if name != "start_type_description_service"  # rclpy's own, and not Humble's
    }
    topics = {role: {name: kinds[0] for name, kinds in found} for role, found in graph.items()}
    return {"parameters": defaults, **topics, "status": keys}


def _plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def grouped_parameters(folder):
    """Those with a name of the user's in them, which a node does not list."""
    Settings.from_parameters(GROUPED | {"skeleton.person_id": "all"})  # it raises on a lost one
    return list(GROUPED)


def several_people(folder):
    """The columns and topics with `skeleton.person_id: all`."""
    words = "demo:human", "-p", "skeleton.person_id:=all", "-o", folder / "bag"
    assert analyze(*words, "-o", folder / "people.csv") == 0
    with Reader(folder / "bag") as bag:
        topics = {each.topic: each.msgtype for each in bag.connections}
    return {"columns": _header(folder / "people.csv"), "topics": topics}


def summaries(folder):
    """The keys of `analyze --json`, and the columns of --steps and of a trial with plates."""
    write_trial(str(trial := folder / "walk.c3d"), duration=4.0)
    steps, table, summary = folder / "steps.csv", folder / "table.csv", folder / "summary.json"
    person = trial, folder / "absent.trc", "--mass", 70, "--steps", steps
    keys = set()
    for words in (person, report_inputs.pushed_robot(folder / "push.csv")):
        analyze(*words, "--json", summary)
        keys |= _keys(json.loads(summary.read_text()))
        summary.unlink()
    assert analyze(trial, "--mass", 70, "-o", table) == 0
    return {"json": sorted(keys), "steps": _header(steps), "plates": _header(table)}


def _header(table):
    return table.read_text().partition("\n")[0].split(",")


def columns(folder):
    """Of the tables that `analyze` writes."""
    robot = write_robot_csv(folder / "robot.csv", biped_track())
    header, *rows = robot.read_text().splitlines()[:60]
    header += "".join(f",left_foot.{part}" for part in ("fx", "fy", "fz", "tx", "ty", "tz"))
    robot.write_text("\n".join([header, *(f"{row},0,0,100,0,0,0" for row in rows)]))
    return {
        "person": list(analyzed(folder, "demo:human", "--foot-forces")),
        "robot": list(analyzed(folder, robot, "--urdf", URDF_PATH, "--foot-forces")),
    }


def audit_json(folder):
    clip = clip_making.save(folder / "clip.pkl", clip_making.gmr())
    (folder / "broken.pkl").write_text("no pickle")
    words = "audit", clip, folder / "broken.pkl", "--urdf", URDF_PATH, "--jobs", 1, "--json"
    main([*map(str, words), str(folder / "audit.json")])
    return sorted(_keys(json.loads((folder / "audit.json").read_text())))


def balance_json(folder):
    command = [sys.executable, "-m", "centroidal_ros", "demo", "balance", "--push", "0", "0"]
    command += ["--duration", "0.1", "--json", folder / "balance.json"]
    subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE)
    return sorted(_keys(json.loads((folder / "balance.json").read_text())))


def _keys(tree):
    """The dotted path of every key."""
    if isinstance(tree, list):
        return {key for each in tree for key in _keys(each)}
    if isinstance(tree, dict):
        return {*tree, *(f"{key}.{rest}" for key in tree for rest in _keys(tree[key]))}
    return set()


def python_function(folder):
    state = rigid_body_state((0.1, -0.5, 0.5, 0.7), (1, 2, 3), (4, 5, 6), (7, 8, 9))
    return {
        "arguments": " ".join(list(inspect.signature(rigid_body_state).parameters)[:5]),
        "result": " ".join(f"{number:.9f}" for number in state),
    }


def python_api(folder):
    """Its names, each argument's place and default, and the attributes of what it returns."""
    cr = centroidal_ros
    person, robot = cr.PersonEstimator, cr.RobotEstimator
    calls = cr.analyze, person, person.update, person.reset
    calls += robot, robot.update, robot.flush, robot.reset
    biped = robot(URDF_PATH)
    (state,) = biped.update(0.0, dict.fromkeys(biped.joint_names, 0.0), base_pose=np.eye(7)[6])
    result = cr.analyze("demo:human", foot_forces=True)
    return {
        "names": cr.__all__,
        "arguments": {call.__qualname__: _arguments(call) for call in calls},
        "state": {name: str(np.shape(getattr(state, name))) for name in STATE.split()},
        "result": [name for name in dir(result) if not name.startswith("_")],
    }


def _arguments(call):
    return {
        each.name: ("by name" if each.kind > each.POSITIONAL_OR_KEYWORD else f"number {place}")
        + ("" if each.default is each.empty else f", default {each.default!r}")
        for place, each in enumerate(inspect.signature(call).parameters.values())
    }


PARTS = (
    *(flags, installed, launch_arguments, person_node, robot_node),
    *(columns, audit_json, balance_json, python_function),
    *(grouped_parameters, several_people, summaries, python_api),
)

if __name__ == "__main__":
    os.environ.update(private_network())
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        record = {part.__name__: part(Path(tempfile.mkdtemp(dir=scratch))) for part in PARTS}
    print("{\n" + ",\n".join(f' "{k}": {json.dumps(v)}' for k, v in record.items()) + "\n}")
