import functools
import os
import re
from pathlib import Path

import pytest

from centroidal_ros.processes import private_network

os.environ.update(private_network(), ROS_PYTHON_CHECK_FIELDS="1")

STARTS_PROCESSES = re.compile(r"^(import|from) (subprocess|running_node|released_interface)", re.M)
LONG_RUNS = re.compile(  # in the path of a test's file
    r"control/|clips/|faults|corruption|contradictions|trackers_agree|legged_filter|browser"
)


def pytest_itemcollected(item):
    """What `make quick` leaves out, besides the tests that are marked by hand."""
    if "data" in item.fixturenames or _is_slow(Path(item.module.__file__)):
        item.add_marker(pytest.mark.slow)


@functools.cache
def _is_slow(file):
    name = file.relative_to(Path(__file__).parent).as_posix()
    return bool(LONG_RUNS.search(name) or STARTS_PROCESSES.search(file.read_text()))


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings, which are not ours to ship. CI has to have it."""
    folder = os.environ.get("CENTROIDAL_TEST_DATA", "")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    if os.environ.get("CENTROIDAL_REQUIRE_DATA"):
        pytest.fail(f"CENTROIDAL_TEST_DATA ('{folder}') is not a folder")
    pytest.skip("set CENTROIDAL_TEST_DATA to the folder of public recordings")
