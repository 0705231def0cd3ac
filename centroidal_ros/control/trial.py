"""What a simulated run consists of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from centroidal_ros.parameter import Parameter

PUSH_DURATION = 0.1  # [s]
RECOVERY_TIME = 3.0  # [s] from the end of the push to the verdict
OUTCOME_START = rb'{.*"fell": '  # tells a run's JSON file, which the next run may replace

TRIAL_PARAMETERS = (
    Parameter("push", "numbers", "x, y of the impulse", "N s", length=2, least=-1e4, most=1e4),
    Parameter("push_time", "number", "When the push starts", "s", least=0.0, most=1e6),
    Parameter("duration", "number", "Simulated time; 0 has no end", "s", least=0.0),
    Parameter("noise", "flag", "Add sensor noise"),
    Parameter("delay", "number", "From a measurement to its torque", "s", least=0.0, most=1.0),
    Parameter("seed", "number", "Of the noise", least=0.0),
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

    @classmethod
    def from_parameters(cls, values: Mapping[str, Any]) -> "Trial":
        """Checks the values that are a trial's own, and passes over the others."""
        given = (each for each in TRIAL_PARAMETERS if each.name in values)
        return cls(**{each.name: each.check(each.name, values[each.name]) for each in given})

    @property
    def verdict_time(self) -> float:
        """[s] by which the robot has to have recovered."""
        return round(self.push_time + PUSH_DURATION + RECOVERY_TIME, 9)
