"""One motion through every driver's conventions, shipped parameter file and the estimator."""

import functools

import numpy as np
import pytest
from tracker_drivers import CONFIG, DRIVERS, motion_of, parameters_of, states_of

from centroidal_ros.demo.person import KEYPOINTS, person_track

SAME_KEYPOINTS = ("mediapipe_list", "mediapipe_tf", "halpe26", "body25", "zed34", "zed38")
FEWER_FOOT_POINTS = ("coco17", "zed18", "kinect")


@functools.cache
def motion(source):
    """The embedded person at 15 Hz, or two seconds of a public trial at 25 Hz or so."""
    if source is None:
        track = person_track()
        step = round(1e9 / 15 / np.diff(track.stamps_ns).mean())
        return motion_of(track.stamps_ns[::step], KEYPOINTS, track.positions[::step])
    table = np.genfromtxt(source / "keypoints.csv", delimiter=",", names=True)[:200:4]
    names = [column[:-2] for column in table.dtype.names[1::3]]
    positions = np.array(table.tolist())[:, 1:].reshape(len(table), -1, 3)
    return motion_of(np.round((table["time"] + 10) * 1e9), names, positions)


@functools.cache
def com(source, driver):
    states, health = states_of(parameters_of(driver), DRIVERS[driver](motion(source)))
    assert health.drops.keys() <= {"outlier keypoint"}
    assert len(states) >= len(motion(source)) - 5
    return np.array([state.com for state in states])


def apart(source, first, second):
    """The largest distance [m] over the motion."""
    return np.linalg.norm(com(source, first) - com(source, second), axis=1).max()


@pytest.fixture(params=["embedded", "walk_overground_rajagopal"])
def source(request):
    if request.param == "embedded":
        return None
    return request.getfixturevalue("data") / "human" / request.param


def test_every_shipped_file_has_a_driver_here():
    assert {path.stem for path in CONFIG.glob("*.yaml")} == DRIVERS.keys() - {"mediapipe_list"}


@pytest.mark.parametrize("driver", DRIVERS)
def test_any_two_layouts_agree_to_2_cm(source, driver):
    assert max(apart(source, driver, other) for other in DRIVERS) < 0.02


@pytest.mark.parametrize("driver", FEWER_FOOT_POINTS)
def test_absent_heels_and_toes_cost_under_5_mm(source, driver):
    assert apart(source, driver, "mediapipe") < 0.005


@pytest.mark.parametrize(
    "pair", [*((each, "mediapipe") for each in SAME_KEYPOINTS), ("coco17", "zed18")], ids="-".join
)
def test_the_same_keypoints_agree_to_1_mm(source, pair):
    assert apart(source, *pair) < 0.001
