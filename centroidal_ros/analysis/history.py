"""What is kept as a recording goes by: its time axis, statistics, and a few bytes an instant."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.comparison import Comparison
from centroidal_ros.analysis.gait.stances import FeetTrack, feet_of
from centroidal_ros.analysis.gait.steps import StepMeter
from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.pendulum import leg_stiffness
from centroidal_ros.core.trajectory import Trajectory

MIN_GAP = 0.1  # [s] without an instant, in which a whole swing could be lost
_GAP_PERIODS = 2.5  # of a slow stream, so that one dropped sample is no gap


class Clock:
    """Gives the table's own times. Where the stamps step back, as in a looping bag, they run on."""

    def __init__(self) -> None:
        self.gaps: list[tuple[float, float]] = []  # [s]: the instants on either side
        self.resets: list[float] = []  # [s]: the last instant before each step back
        self._latest_ns: int | None = None
        self._shift_ns, self._period_ns = 0, NS_PER_S // 100

    def advance(self, stamps_ns: Stamps) -> tuple[Array, Mask]:
        """The next rising times (N,) [s], and which of them follow a gap or a step back."""
        first = stamps_ns[0] - 1 if self._latest_ns is None else self._latest_ns
        steps_ns = np.diff(stamps_ns, prepend=first)
        if len(ahead := steps_ns[1:][steps_ns[1:] > 0]) > 2:
            self._period_ns = int(np.median(ahead))
        back = steps_ns <= 0
        shifts_ns = self._shift_ns + np.cumsum(back * (self._period_ns - steps_ns))
        times = (stamps_ns + shifts_ns) / NS_PER_S
        earlier = np.append((first + self._shift_ns) / NS_PER_S, times[:-1])
        late = steps_ns > max(MIN_GAP * NS_PER_S, _GAP_PERIODS * self._period_ns)
        self.gaps += zip(earlier[late].tolist(), times[late].tolist(), strict=True)
        self.resets += earlier[back].tolist()
        self._latest_ns, self._shift_ns = int(stamps_ns[-1]), int(shifts_ns[-1])
        return times, late | back


class Instants(NamedTuple):
    """N instants of F feet, in world axes. Vectors are in single precision."""

    times: Array  # (N,) [s]
    breaks: Mask  # (N,): the instant follows a gap, or the velocity comes or goes there
    contact: Mask  # (N, F)
    resting: Mask  # (N,), as in `FeetTrack`
    seated: Mask  # (N,)
    com: Array  # (N, 3) [m], from the first
    velocity: Array  # (N, 3) [m/s]
    vertical_force: Array  # (N,) [N]
    external_force: Array  # (N, 3) [N]; NaN without foot sensors or efforts


class BodyHistory:
    """Of one body. Add every series, then give it to `Summary`."""

    def __init__(self, comparison: Comparison | None = None) -> None:
        self.comparison, self.clock = comparison or Comparison(), Clock()
        self.stiffnesses: list[float] = []  # [N/m] of the leg, in each stance between flights
        self._chunks: list[Instants] = []
        # By quantity, for each chunk: count, sum, sum of squares, and each extreme with its time.
        self._sums: dict[str, list[tuple]] = defaultdict(list)

    def add(self, series: Trajectory, feet: FeetTrack | None = None) -> None:
        """`feet` are the series' own, from a caller that has shared the force between them."""
        times, after_gap = self.clock.advance(series.stamp_ns)
        feet, no_velocity = feet or feet_of(series), np.isnan(series.com_velocity[:, 0])
        if not self._chunks:
            self.mass, self.gravity = series.mass, series.ground.gravity
            self.foot_names, self.foot_places = feet.names, feet.soles[0, ..., :2].mean(axis=1)
            self.meter = StepMeter(self.foot_places, times[0])
            self._origin, self._no_velocity = series.com[0].copy(), no_velocity[0]
        breaks = after_gap | np.diff(no_velocity, prepend=self._no_velocity)
        self._no_velocity = no_velocity[-1]
        # Contacts found without a velocity, as just after a gap, are no evidence of a step.
        contact, resting = feet.contact & ~no_velocity[:, None], feet.resting | no_velocity
        motion = series.com - self._origin, series.com_velocity
        forces = series.force[:, 2], series.external_wrench[:, :3]
        vectors: list[np.ndarray] = [each.astype(np.float32) for each in (*motion, *forces)]
        self._chunks.append(Instants(times, breaks, contact, resting, feet.seated, *vectors))
        self.meter.add(series, feet._replace(contact=contact), times, breaks)
        self.comparison.add(series)
        self.stiffnesses += leg_stiffness(series).tolist()
        for key, values in _quantities(series).items():
            defined = np.isfinite(values)
            values, at = values[defined], times[defined]
            if len(values):
                extremes = ((values[row], at[row]) for row in (values.argmin(), values.argmax()))
                self._sums[key].append((len(values), values.sum(), values @ values, *extremes))

    def instants(self) -> Instants:
        return Instants._make(map(np.concatenate, zip(*self._chunks, strict=True)))

    def statistics(self, key: str) -> dict[str, float]:
        """Of one of QUANTITIES, over the instants at which it is defined. Empty if at none."""
        if not self._sums[key]:
            return {}
        counts, totals, squares, least, most = zip(*self._sums[key], strict=True)
        count, instants = sum(counts), sum(len(chunk.times) for chunk in self._chunks)
        mean = sum(totals) / count
        sd = math.sqrt(max(sum(squares) / count - mean**2, 0.0))
        names = "mean", "sd", "min", "min_time", "max", "max_time", "defined"
        return dict(zip(names, (mean, sd, *min(least), *max(most), count / instants), strict=True))


# As the terminal shows them: label with unit, scale to that unit, and digits after the point.
QUANTITIES = {
    "com_height": ("CoM height [m]", 1, 3),
    "speed": ("Speed over the ground [m/s]", 1, 3),
    "vertical_load": ("Vertical force [% weight]", 100, 1),
    "horizontal_load": ("Horizontal force [% weight]", 100, 1),
    "angular_momentum": ("Angular momentum [kg m^2/s]", 1, 3),
    "xcom_margin": ("XCoM margin [mm]", 1000, 1),
    "zmp_margin": ("ZMP margin [mm]", 1000, 1),
    "external_force": ("External force [N]", 1, 1),
}


def _quantities(series: Trajectory) -> dict[str, Array]:
    """(N,) each, in SI units or body weights."""
    velocity = series.com_velocity[:, :2] - series.ground.velocity
    return {
        "com_height": series.com[:, 2] - series.ground.height,
        "speed": np.linalg.norm(velocity, axis=1),
        "vertical_load": series.force[:, 2] / series.weight,
        "horizontal_load": np.linalg.norm(series.force[:, :2], axis=1) / series.weight,
        "angular_momentum": np.linalg.norm(series.angular_momentum, axis=1),
        "xcom_margin": series.margins[:, 0],
        "zmp_margin": series.margins[:, 1],
        "external_force": np.linalg.norm(series.external_wrench[:, :3], axis=1),
    }
