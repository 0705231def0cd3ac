"""What a simulated run consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from centroidal_ros.parameter import Parameter

PUSH_DURATION = 0.1  # [s]
RECOVERY_TIME = 3.0  # [s] from the end of the push to the verdict
# Patterns that identify an earlier run's JSON file and log, which may be overwritten.
OUTCOME_START, LOG_START = rb'{.*"fell": ', rb"time,true_com\.x,"
TASKS = "stand", "step", "walk"
SENSED_BASES = "odometry", "imu"
TERRAINS = "flat", "rough"

CLIP = Parameter("clip", "text", "A file whose first motion clip is to be performed")
FLIGHT_PARAMETERS = (
    Parameter("duration", "number", "Simulated time; 0 has no end", "s", least=0.0),
    Parameter("noise", "flag", "Add sensor noise"),
    Parameter("delay", "number", "From a measurement to its torque", "s", least=0.0, most=1.0),
    Parameter("seed", "number", "Of the noise and the rough ground", least=0.0),
)
TRIAL_PARAMETERS = (
    *FLIGHT_PARAMETERS,
    Parameter("push", "numbers", "x, y of the impulse", "N s", length=2, least=-1e4, most=1e4),
    Parameter("push_time", "number", "When the push starts", "s", least=0.0, most=1e6),
    Parameter("task", "text", "To end at rest in place, at rest, or upright", choices=TASKS),
    Parameter("base", "text", "What senses the base", choices=SENSED_BASES),
    Parameter("terrain", "text", "The ground", choices=TERRAINS),
)


@dataclass(frozen=True)
class Trial:
    """See `TRIAL_PARAMETERS`."""

    push: tuple[float, ...] = (0.0, 0.0)
    push_time: float = 1.0
    duration: float = 0.0
    noise: bool = False
    delay: float = 0.0
    seed: float = 0
    task: str = "stand"
    base: str = "odometry"
    terrain: str = "flat"

    @classmethod
    def from_parameters(cls, values: Mapping[str, Any]) -> "Trial":
        """Checks the values that belong to a trial, and ignores the others."""
        given = (each for each in TRIAL_PARAMETERS if each.name in values)
        return cls(**{each.name: each.check(each.name, values[each.name]) for each in given})

    @property
    def verdict_time(self) -> float:
        """[s] by which the robot has to have recovered."""
        return round(self.push_time + PUSH_DURATION + RECOVERY_TIME, 9)
