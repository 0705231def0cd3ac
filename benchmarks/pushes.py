"""The largest push survived in each direction, for the table in docs/control.md.

    python -m benchmarks.pushes [URDF ...]

It runs the loop in one process, which gives what `centroidal demo balance` gives in three.
"""

import argparse
import dataclasses
from pathlib import Path

from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.trial import Trial

DIRECTIONS = {"forwards": (1.0, 0.0), "backwards": (-1.0, 0.0), "sideways": (0.0, 1.0)}
# The controller, the sensors, and the share [%] at which the search starts.
CASES = {
    "mpc": ("mpc", Trial(), 90),
    "mpc, noise, 5 ms": ("mpc", Trial(noise=True, delay=0.005), 90),
    "hold": ("hold", Trial(), 40),
}
STEP = 5  # [%] of the capturable impulse


def largest_share(plant: Plant, direction: tuple[float, float], case: str) -> int:
    """[%] of the capturable impulse: the last step before the first fall."""
    controller, sensors, share = CASES[case]

    def survives(share: int) -> bool:
        impulse = share / 100 * plant.capturable_impulse(direction)
        push = tuple(impulse * axis for axis in direction)
        trial = dataclasses.replace(sensors, push=push, duration=sensors.verdict_time)
        return not run_trial(plant, trial, controller).fell

    if survives(share):
        while survives(share + STEP):
            share += STEP
        return share
    return next((lower for lower in range(share - STEP, 0, -STEP) if survives(lower)), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description="The largest push survived in each direction.")
    parser.add_argument("urdf", nargs="*", default=[""], help="default: the embedded biped")
    paths = parser.parse_args().urdf
    print("| Robot | Direction | Capturable [N s] |", " | ".join(CASES), "|")
    print("|---" * (3 + len(CASES)) + "|")
    for path in paths:
        plant = Plant.load(path)
        for name, direction in DIRECTIONS.items():
            capturable = plant.capturable_impulse(direction)
            shares = (largest_share(plant, direction, case) for case in CASES)
            cells = " | ".join(f"{capturable * share / 100:.1f} ({share}%)" for share in shares)
            robot = Path(path).stem or "biped"
            print(f"| {robot} | {name} | {capturable:.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
