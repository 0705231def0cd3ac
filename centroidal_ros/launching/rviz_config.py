"""A shipped RViz configuration, made to fit a launch's names and frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.launching.plan import Wiring
from centroidal_ros.messages.inputs.intake import DEFAULT_WORLD
from centroidal_ros.settings import Settings

Config = dict[str, Any]


def write_rviz_config(settings: Settings, wiring: Wiring, share: Path, scratch: Path) -> Path:
    """The shipped files are for a node without namespace or remappings."""
    name = "robot.rviz" if settings.is_robot else "human.rviz"
    config = yaml.safe_load((share / "rviz" / name).read_text())
    for topic in topic_properties(config):
        topic["Value"] = wiring.resolve(topic["Value"].lstrip("/"))
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = _expected_world_frame(settings)
    view = manager["Views"]["Current"]
    if settings.publish_tf:
        view["Target Frame"] = (settings.centroidal_frame or wiring.resolve("~")).lstrip("/")
    else:
        view["Target Frame"], view["Focal Point"]["Z"] = "<Fixed Frame>", 0.5
    for display in manager["Displays"]:
        if display["Class"].endswith("/Grid"):
            display["Offset"]["Z"] = settings.floor
    (scratch / name).write_text(yaml.safe_dump(config))
    return scratch / name


def topic_properties(config: Config) -> Iterator[Config]:
    """The name ("Value") and QoS of each topic that the displays subscribe to."""
    for display in config["Visualization Manager"]["Displays"]:
        yield from (value for key, value in display.items() if key.endswith("Topic"))


def _expected_world_frame(settings: Settings) -> str:
    """Without `world_frame` the input decides, and this is its usual choice."""
    has_odometry = settings.is_robot and settings.base in ("odometry", "tf")
    return settings.world_frame.lstrip("/") or ("odom" if has_odometry else DEFAULT_WORLD)
