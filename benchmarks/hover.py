"""How far the swinging arm moves the drone, for the table in docs/hover.md.

    python -m benchmarks.hover

It runs the loop in one process, which gives what `centroidal demo hover` gives in three.
"""

import itertools
import time
from collections.abc import Callable

import numpy as np

from centroidal_ros.control.closed_loop import fly
from centroidal_ros.control.flight.controller import FlightController
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import PERIOD, Feedback

DURATION = 10.0  # [s]
SEEDS = 0, 1, 2

FAULTS: dict[str, Callable[[Feedback], Feedback]] = {
    "`~/com` 2 cm off": lambda f: f._replace(com=np.add(f.com, (0.02, 0.0, 0.0))),
    "`~/momentum` with the wrong sign": lambda f: f._replace(momentum=-f.momentum),
    "`~/momentum` five times too large": lambda f: f._replace(momentum=5 * f.momentum),
    "`~/inertia` with 10% too little mass": lambda f: f._replace(mass=0.9 * f.mass),
    "`~/inertia` with a tensor five times too large": lambda f: f._replace(inertia=5 * f.inertia),
}


def print_row(controller: str, case: str, delay: float = 0.0) -> float:
    """The worst over the seeds, of which a fault gets the first. Returns the simulated time [s]."""
    fault = [FAULTS[case]] if case in FAULTS else []
    seeds = SEEDS[:1] if fault else SEEDS
    trials = (Trial(duration=DURATION, noise=True, delay=delay, seed=seed) for seed in seeds)
    runs = [fly(t, FlightController(controller == "rigid"), *fault).outcome() for t in trials]
    base, com, tilt = np.max([(r.base_excursion, r.com_excursion, r.max_tilt) for r in runs], 0)
    print(
        f"| `{controller}` | {case} | {100 * base:.1f} | {100 * com:.1f} | {np.degrees(tilt):.1f} "
        f"| {'yes' if any(run.fell for run in runs) else 'no'} |",
        flush=True,
    )
    return sum(run.time for run in runs)


def main() -> None:
    print("| Controller | Case | Base [cm] | CoM [cm] | Tilt [°] | Fell |")
    print("|---" * 6 + "|")
    start = time.process_time()
    steps = print_row("centroidal", "no delay") / PERIOD
    cpu = (time.process_time() - start) / steps
    print_row("rigid", "no delay")
    for delay, controller in itertools.product((20, 40), ("centroidal", "rigid")):
        print_row(controller, f"{delay} ms of delay", delay / 1e3)
    for case in FAULTS:
        print_row("centroidal", case)
    print(f"\nOne step of simulator, estimator and controller: {1e3 * cpu:.1f} ms of CPU")


if __name__ == "__main__":
    main()
