"""Stepping, walking and trotting, for the tables in docs/control.md.

    python -m benchmarks.gaits [URDF ...]

It runs the loop in one process, which gives what `centroidal demo` gives in three. The sensors
are noisy throughout.
"""

import argparse
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.pushes import DIRECTIONS
from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.legged.supervisor import Supervisor
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import PERIOD

DURATION = 20.0  # [s]
# Forwards and leftwards [m/s], turning [rad/s], and what differs from a plain trial.
WALKS = (
    ((0.05, 0.0, 0.0), {}),
    ((0.4, 0.0, 0.0), {}),
    ((0.2, 0.1, 0.4), {}),
    ((0.3, 0.0, 0.0), {"terrain": "rough"}),
)
TROTS = (
    ((0.05, 0.0, 0.0), {"base": "imu"}),
    ((0.6, 0.0, 0.0), {"base": "imu", "push": (0.0, 8.0)}),
    ((0.3, 0.1, 0.5), {"base": "imu"}),
    ((0.6, 0.0, 0.0), {"base": "imu", "terrain": "rough"}),
)
# The first push of a biped, and what is added until it falls, in capturable impulses.
LADDERS = {"forwards": (2.2, 0.2), "backwards": (2.2, 0.2), "sideways": (0.95, 0.05)}


def walk_row(plant: Plant, velocity: tuple[float, ...], options: dict) -> str:
    """The cells from the command to the CPU time."""
    balance, spent = Supervisor.balance, []

    def timed(*arguments):
        start = time.process_time()
        command = balance(*arguments)
        spent.append(time.process_time() - start)
        return command

    trial = Trial(task="walk", duration=DURATION, noise=True, push_time=3.0, **options)
    start = time.process_time()
    with patch.object(Supervisor, "balance", timed):
        outcome = run_trial(plant, trial, "step", velocity=velocity)
    loop = (time.process_time() - start) * PERIOD / outcome.time
    cells = (
        ", ".join(f"{value:g}" for value in velocity),
        ", ".join(f"{name} {value}" for name, value in options.items()),
        ", ".join(f"{value:.3f}" for value in (*outcome.velocity, outcome.yaw_rate)),
        f"fell at {outcome.time:g} s" if outcome.fell else f"{outcome.steps} steps",
        f"{outcome.foot_gap:.3f}",
        f"{1e3 * sum(spent) / len(spent):.1f}, {1e3 * loop:.1f}",
    )
    return " | ".join(cells)


def largest_push(plant: Plant, name: str) -> float:
    """[N s] after which it comes to rest: the last rung before the first fall, or 0."""
    direction, (share, rung), largest = DIRECTIONS[name], LADDERS[name], 0.0
    while True:
        impulse = share * plant.capturable_impulse(direction)
        push = tuple(impulse * axis for axis in direction)
        trial = Trial(task="step", noise=True, push=push, duration=Trial().verdict_time)
        if run_trial(plant, trial, "step").fell:
            return largest
        share, largest = share + rung, impulse


def main() -> None:
    parser = argparse.ArgumentParser(description="Stepping, walking and trotting.")
    parser.add_argument("urdf", nargs="*", default=[""], help='"" is the embedded biped')
    plants = {Path(path).stem or "biped": Plant.load(path) for path in parser.parse_args().urdf}
    print("| Robot | Asked | With | Achieved | Result | Gap [m] | CPU [ms] |\n" + "|---" * 7 + "|")
    for name, plant in plants.items():
        for case in TROTS if plant.point_feet else WALKS:
            print(f"| {name} | {walk_row(plant, *case)} |", flush=True)
    print(f"\n| Robot | {' | '.join(LADDERS)} |\n" + "|---" * 4 + "|")
    for name, plant in plants.items():
        if not plant.point_feet:
            cells = " | ".join(f"{largest_push(plant, way):.1f}" for way in LADDERS)
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
