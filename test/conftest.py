import os
from pathlib import Path

import pytest

from centroidal_ros.processes import private_network

os.environ.update(private_network(), ROS_PYTHON_CHECK_FIELDS="1")


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings, which are not ours to ship. CI has to have it."""
    folder = os.environ.get("CENTROIDAL_TEST_DATA", "")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    if os.environ.get("CENTROIDAL_REQUIRE_DATA"):
        pytest.fail(f"CENTROIDAL_TEST_DATA ('{folder}') is not a folder")
    pytest.skip("set CENTROIDAL_TEST_DATA to the folder of public recordings")
