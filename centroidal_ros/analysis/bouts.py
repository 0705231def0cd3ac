"""A stretch of one gait, with its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field

_NAMES = {"other": "No regular gait", "stand": "Standing", "sit": "Sitting"}
STEPPING = ("walk", "run", "trot", "pace", "bound")


@dataclass
class Bout:
    """A stretch of one gait. Its figures are over whole steps and strides, and None without any."""

    start: float  # [s]
    end: float  # [s]
    gait: str  # one of STEPPING, or "jump", "stand", "sit" or "other"
    steps: int = 0  # feet that land together make one step
    cadence: float | None = None  # [steps/min]
    duty_factor: float | None = None  # share of a stride in which a foot is down
    duty_factor_by_foot: dict[str, float] = field(default_factory=dict)
    double_support: float | None = None  # share of a step with two or more feet down
    flight_time: float | None = None  # [s], the median

    @property
    def name(self) -> str:
        return _NAMES.get(self.gait, self.gait.title())

    def title(self) -> str:
        return f"{self.name} from {self.start:.2f} to {self.end:.2f} s"

    def describe(self) -> str:
        """A sentence."""
        figures = []
        if self.gait in STEPPING:
            figures.append(f"{self.steps} steps")
            figures[0] += f" at {self.cadence:.0f} steps/min" if self.cadence else ""
        elif self.steps > (self.gait == "jump"):
            word = "jump" if self.gait == "jump" else "step"
            figures.append(f"{self.steps} {word}{'s' * (self.steps > 1)}")
        if self.duty_factor is not None:
            figures.append(f"duty factor {self.duty_factor:.0%}")
        if self.double_support and self.gait == "walk" and len(self.duty_factor_by_foot) <= 2:
            figures.append(f"double support {self.double_support:.0%}")
        if self.flight_time and self.gait != "walk":
            figures.append(f"{1000 * self.flight_time:.0f} ms of flight")
        return f"{self.title()}: {', '.join(figures)}." if figures else f"{self.title()}."


def main_bout(bouts: Sequence[Bout]) -> Bout:
    """The longest of the steadiest kind: stepping, then jumping, then stray steps, then rest."""
    return max(
        bouts, key=lambda b: (b.gait in STEPPING, b.gait == "jump", b.steps > 0, b.end - b.start)
    )
