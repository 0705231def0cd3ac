"""The nodes' executables, which fail and stop cleanly also in the second that imports take.

`python -m centroidal_ros.executables NAME ...` runs any of them in that way.
"""

import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Any

from centroidal_ros.errors import CentroidalError, print_failure

_MODULES = {
    "node": "ros.node",
    "aim_rviz": "launching.aim_rviz",
    "player": "cli.main",
    "simulator": "control.nodes.simulator",
    "controller": "control.nodes.controller",
    "flight_simulator": "control.nodes.flight_simulator",
    "flight_controller": "control.nodes.flight_controller",
}


def main() -> int:
    """`centroidal_<name>` runs the module of that name."""
    return _run(Path(sys.argv[0]).stem.removeprefix("centroidal_"))


def _run(name: str) -> int:
    # Nothing needs closing until `ros_session` takes these over. An exception would not do:
    # compiled modules turn it into an ImportError.
    for each in signal.SIGINT, signal.SIGTERM:
        signal.signal(each, lambda *_: os._exit(0))
    if name == "player":
        sys.argv.insert(1, "play")
    try:
        module = importlib.import_module(f"centroidal_ros.{_MODULES[name]}")
    except CentroidalError as error:
        print_failure(error)
        return 1
    return int(module.main(_read_clip) if name in ("simulator", "controller") else module.main())


def _read_clip(path: str, robot: Any) -> Any:
    """For the `clip` parameter. Only such a run pays for importing the audit."""
    from centroidal_ros.clips.repair import performable

    return performable(path, robot)


if __name__ == "__main__":
    sys.exit(_run(sys.argv.pop(1)))
