"""The nodes' executables, which fail and stop cleanly also in the second that imports take.

`python -m centroidal_ros.ros.executables NAME ...` runs any module beside this one in that way.
"""

import importlib
import os
import signal
import sys

from centroidal_ros.errors import CentroidalError, print_failure


def node() -> int:
    return _run("node")


def player() -> int:
    sys.argv.insert(1, "play")
    return _run("main", "cli")


def simulator() -> int:
    return _run("simulator")


def controller() -> int:
    return _run("controller")


def flight_simulator() -> int:
    return _run("flight_simulator")


def flight_controller() -> int:
    return _run("flight_controller")


def _run(name: str, folder: str = "ros") -> int:
    # Nothing needs closing until `ros_session` takes these over. An exception would not do:
    # compiled modules turn it into an ImportError.
    for each in signal.SIGINT, signal.SIGTERM:
        signal.signal(each, lambda *_: os._exit(0))
    try:
        module = importlib.import_module(f"centroidal_ros.{folder}.{name}")
    except CentroidalError as error:
        print_failure(error)
        return 1
    return int(module.main())


if __name__ == "__main__":
    sys.exit(_run(sys.argv.pop(1)))
