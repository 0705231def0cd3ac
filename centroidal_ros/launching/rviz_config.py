"""A shipped RViz configuration, made to fit a launch's names and frames."""

import copy
from collections.abc import Iterator
from typing import Any

from centroidal_ros.launching.plan import Wiring
from centroidal_ros.messages.inputs.intake import DEFAULT_WORLD
from centroidal_ros.settings import Settings

Config = dict[str, Any]


def adapted(config: Config, settings: Settings, wiring: Wiring) -> Config:
    """The shipped files are for a node without namespace or remappings."""
    config = copy.deepcopy(config)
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
    return config


def topic_properties(config: Config) -> Iterator[Config]:
    """The name ("Value") and QoS of each topic that the displays subscribe to."""
    for display in config["Visualization Manager"]["Displays"]:
        yield from (value for key, value in display.items() if key.endswith("Topic"))


def _expected_world_frame(settings: Settings) -> str:
    """Without `world_frame` the input decides, and this is its usual choice."""
    has_odometry = settings.is_robot and settings.base in ("odometry", "tf")
    return settings.world_frame.lstrip("/") or ("odom" if has_odometry else DEFAULT_WORLD)
