"""The centroidal state of people and robots. docs/python.md describes the names below."""

import importlib
from typing import TYPE_CHECKING, Any

from centroidal_ros.errors import VERSION, CentroidalError

if TYPE_CHECKING:
    from centroidal_ros.api.clips import audit, repair
    from centroidal_ros.api.live import PersonEstimator, Robot, RobotEstimator
    from centroidal_ros.api.result import Result, analyze
    from centroidal_ros.contacts.distribution import distribute_wrench
    from centroidal_ros.core.state import CentroidalState

__version__ = VERSION
__all__ = [
    "CentroidalError",
    "CentroidalState",
    "PersonEstimator",
    "Result",
    "Robot",
    "RobotEstimator",
    "analyze",
    "audit",
    "distribute_wrench",
    "repair",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that commands and nodes load only what they need."""
    if name in __all__:
        for module in (
            "core.state",
            "contacts.distribution",
            "api.live",
            "api.result",
            "api.clips",
        ):
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
