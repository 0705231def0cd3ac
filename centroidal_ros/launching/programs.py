"""A launch's processes: the node and its companions, robot_state_publisher, recorder and RViz."""

import sys
from pathlib import Path

import yaml

from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.launching.arguments import Values
from centroidal_ros.launching.plan import PACKAGE, Plan, Program, Wiring
from centroidal_ros.launching.plans import PLANS
from centroidal_ros.launching.rviz_config import (
    Config,
    aim_view,
    displays,
    known_world_frame,
    rviz_config,
)
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.settings import EVERYONE, Settings


def launched(
    launch_file: str, values: Values, share: Path, scratch: Path, outer_namespace: str = ""
) -> tuple[Wiring, list[Program]]:
    """Everything to start. Refuses bad parameters first. Generated files go to `scratch`."""
    if launch_file == "replay":
        return Wiring(), _replay(values, share, scratch)
    wiring = Wiring.from_arguments(values, outer_namespace)
    plan = PLANS[launch_file](values, wiring, share / "config")
    return plan.wiring, _around_node(plan, values, share, scratch)


def _around_node(plan: Plan, values: Values, share: Path, scratch: Path) -> list[Program]:
    parameters = dict(plan.parameters)
    settings = Settings.from_parameters(parameters)
    urdf_xml = configured_urdf(settings)
    sim_time = bool(parameters.get("use_sim_time"))
    # These only watch. A controller must not lose its estimate because a window was closed.
    extras = []
    if settings.is_robot and values["state_publisher"]:
        extras.append(_state_publisher(settings, urdf_xml, sim_time))
        parameters.setdefault("publish_base_tf", settings.base != "tf")  # ties it to the world
    if values["record"]:
        extras.append(_recorder(settings, plan.wiring, values["bag"], sim_time))
    if values["rviz"]:
        config = rviz_config(settings, urdf_xml, plan.wiring, share)
        # Our own players and simulators use the usual frames.
        aimed = (plan.companions or known_world_frame(settings)) and not settings.follows_everyone
        markers = "" if aimed else plan.wiring.resolve("~/markers")
        extras.append(_rviz(values, config, scratch, sim_time, markers))
    node = Program(PACKAGE, "centroidal_node", "centroidal", parameters=parameters)
    return [node, *plan.companions, *extras]


def _replay(values: Values, share: Path, scratch: Path) -> list[Program]:
    """The player and RViz, which is set to the names, frames and body that are in the bag."""
    from centroidal_ros.recordings.bags.replay import Replay

    if not values["bag"]:
        raise SettingsError("The bag is missing. Give it as bag:=FOLDER.")
    bag = Replay(Path(values["bag"]).expanduser(), Health())
    arguments = [bag.name, "--outputs", "--clock", "--speed", str(values["speed"])]
    arguments += ["--loop"] * values["loop"]
    # A single pass waits for RViz. A loop comes round again.
    waits = values["rviz"] and not values["loop"]
    arguments += ("--wait-for", "rviz") if waits else ("--subscribers", "0")
    player = Program(PACKAGE, "centroidal_player", "player", arguments)
    if not values["rviz"]:
        return [player]
    if not (markers := next(bag.messages(bag.markers), None)):
        raise SettingsError(f"{bag.name} has no messages on {bag.markers}.")
    inertia = next(bag.messages(f"{bag.node}/inertia"), None)  # several people have no such topic
    frame = inertia.header.frame_id if inertia else ""
    placed = (each.child_frame_id for m in bag.messages("/tf") for each in m.transforms)
    settings = Settings(
        input="joint_states" if f"{bag.node}/joint_states" in bag.topics else "pose_array",
        person_id="" if frame else EVERYONE,
        centroidal_frame=frame,
        publish_tf=bool(frame) and frame in placed,
    )
    urdf_xml = next((each.data for each in bag.messages(bag.description)), "")
    config = rviz_config(settings, urdf_xml, Wiring(bag.node.rpartition("/")[0][1:]), share)
    aim_view(config, markers)
    if not bag.description.startswith(bag.node):  # the robot's own model and frames, if any
        for model in displays(config, "RobotModel"):
            model |= {"TF Prefix": "", "Enabled": bool(urdf_xml), "Value": bool(urdf_xml)}
            model["Description Topic"]["Value"] = bag.description
    return [player, _rviz(values, config, scratch, sim_time=True)]


def _rviz(
    values: Values, config: Config, scratch: Path, sim_time: bool, markers: str = ""
) -> Program:
    """With a topic of `markers`, it first waits for them to tell it where to look."""
    prefix = []
    if values["rviz_config"]:
        if not (path := Path(values["rviz_config"]).expanduser()).is_file():
            raise SettingsError(f"The rviz_config {path} is not a file.")
    else:
        (path := scratch / "centroidal.rviz").write_text(yaml.safe_dump(config))
        if markers:
            aim = "centroidal_ros.executables", "aim_rviz"
            prefix = [sys.executable, "-m", *aim, markers, str(path)]
    clock = {"use_sim_time": sim_time}
    return Program("rviz2", "rviz2", "rviz", ["-d", str(path)], clock, False, prefix)


def _state_publisher(settings: Settings, urdf_xml: str, sim_time: bool) -> Program:
    if not urdf_xml:
        raise SettingsError("state_publisher:=true needs the robot's file. Give it as urdf:=FILE.")
    parameters = {
        "robot_description": urdf_xml,
        "publish_frequency": 60.0,
        "use_sim_time": sim_time,
    }
    # A LowState is no JointState, but the node passes its joints on as one.
    joints = {"joint_states": "centroidal/joint_states"} if settings.input == "unitree" else {}
    name = "robot_state_publisher"
    return Program(name, name, name, parameters=parameters, essential=False, remappings=joints)


def _recorder(settings: Settings, wiring: Wiring, bag: str | None, sim_time: bool) -> Program:
    topics = ["~/.*", "/diagnostics", "/tf", "/tf_static"]
    if settings.is_robot:
        topics += ["robot_description", "joint_states", "odom", "imu", "joint_commands"]
        topics += ["controller/markers", "simulator/markers"]
        topics += ["lowstate"] * (settings.input == "unitree")
        topics += [foot.wrench_topic for foot in settings.foot.values() if foot.wrench_topic]
    else:
        topics.append("skeleton")
    # A regular expression is the one way to name topics that Humble, Jazzy and Kilted share.
    arguments = ["bag", "record", "--regex", f"^({'|'.join(map(wiring.resolve, topics))})$"]
    if bag:
        folder = Path(bag).expanduser()
        if folder.exists():
            raise SettingsError(f"The bag {folder} exists already; name a new folder.")
        arguments += ["--output", str(folder)]
    arguments += ["--use-sim-time"] * sim_time
    return Program(None, "ros2", "recorder", arguments, essential=False)
