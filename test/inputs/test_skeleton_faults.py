"""Faults of real trackers, from ROS messages through to the states that a controller would get."""

import numpy as np
import pytest
from input_messages import marker_array, ns, pose_array, seven, spheres
from tracker_drivers import DRIVERS, OPTICAL, motion_of, parameters_of, seen, states_of

from centroidal_ros.demo.person import KEYPOINTS, person_track

STANDING = person_track().positions[0]
WEIGHT = np.array((0.0, 0.0, 70.0 * 9.81))
LOST = np.full(3, np.nan)
# One for each way to send a skeleton, and to say that a point is missing.
KINDS = ("body25", "zed38", "kinect", "xsens", "mediapipe_tf")


def standing(times, pose=STANDING):
    return motion_of(map(ns, times), KEYPOINTS, [pose] * len(times))


def frames(count, rate=30, start=10.0):
    return [start + index / rate for index in range(count)]


def run(driver, motion, **parameters):
    return states_of(parameters_of(driver) | parameters, DRIVERS[driver](motion))


def said(health):
    return " ".join(health.warnings.values())


def assert_at_rest(states, count):
    """At least `count` states have a wrench, and it is always that of standing."""
    forces = np.array([state.force for state in states if not state.withheld])
    assert len(forces) >= count
    assert np.abs(forces - WEIGHT).max() < 0.01 * WEIGHT[2]
    assert all(state.mass == pytest.approx(70.0) for state in states)


@pytest.mark.parametrize("driver", KINDS)
class TestEveryKind:
    def test_an_ankle_lost_for_three_frames_makes_no_spike(self, driver):
        motion = standing(frames(35))
        for _, points in motion[20:23]:
            points["lankle"] = LOST
        states, _ = run(driver, motion)
        assert_at_rest(states, 20)
        assert len(states) == len(run(driver, standing(frames(35)))[0])
        assert np.ptp([state.com for state in states], axis=0).max() < 0.001

    def test_output_stops_when_it_stays_lost(self, driver):
        motion = standing(frames(35))
        for _, points in motion[20:]:
            points["lankle"] = LOST
        states, _ = run(driver, motion)
        assert motion[15][0] < states[-1].stamp_ns < motion[24][0]

    def test_a_keypoint_that_jumps_for_a_frame_is_rejected(self, driver):
        motion = standing(frames(35))
        motion[25][1]["rhip"] = motion[25][1]["rhip"] + (0.0, 0.06, 0.08)
        states, health = run(driver, motion)
        assert_at_rest(states, 20)
        assert health.drops["outlier keypoint"] == 1

    def test_late_and_repeated_stamps_are_dropped_without_a_reset(self, driver):
        times = frames(30)
        states, health = run(driver, standing([*times[:20], times[17], times[19], *times[20:]]))
        clean, _ = run(driver, standing(times))
        assert [(s.stamp_ns, s.withheld) for s in states] == [
            (s.stamp_ns, s.withheld) for s in clean
        ]
        assert health.drops.keys() == {"late stamp", "repeated stamp"}

    def test_stamps_of_zero_are_named(self, driver):
        states, health = run(driver, standing([0.0] * 5))
        assert not states
        assert list(health.drops) == ["zero stamp"]

    def test_the_second_loop_of_a_bag_equals_the_first(self, driver):
        track = person_track()
        motion = motion_of(track.stamps_ns[60:120:2], KEYPOINTS, track.positions[60:120:2])
        states, _ = states_of(parameters_of(driver), 2 * list(DRIVERS[driver](motion)))
        first, second = np.split(np.array([(*s.com, *s.force) for s in states]), 2)
        assert len(first) > 20
        np.testing.assert_allclose(first, second, atol=1e-6)

    def test_at_5_hz_only_the_wrench_is_withheld(self, driver):
        states, _ = run(driver, standing(frames(8, rate=5)))
        assert len(states) >= 6
        assert all(np.isnan(state.force).all() and np.isfinite(state.com).all() for state in states)
        assert "min_rate" in states[-1].withheld

    def test_millimetres_are_refused_naming_the_scale(self, driver):
        logged = []
        parameters = parameters_of(driver)
        messages = DRIVERS[driver](standing(frames(10), 1000 * STANDING))
        assert not states_of(parameters, messages, log=logged.append)[0]
        assert "skeleton.scale" in logged[0]


def test_a_change_of_person_makes_no_spike():
    def view(seconds):
        (_, anna), (_, boris) = standing([0]) + standing([0], STANDING + np.array((0.05, 0, 0)))
        people = [(1, anna)] * (seconds < 11) + [(2, boris)] * (seconds > 10.5)
        bodies = (spheres(ns(seconds), "world", i, seen("kinect", p, np.eye(4))) for i, p in people)
        return "skeleton", marker_array(each for body in bodies for each in body)

    states, _ = states_of(parameters_of("kinect"), map(view, frames(75)))
    assert_at_rest(states, 30)
    ahead = [round(state.com[0] - states[0].com[0], 3) for state in states]
    assert ahead == [0.05 * (state.stamp_ns > ns(11)) for state in states]
    assert ahead[-1]


@pytest.mark.parametrize("driver", ["kinect", "mediapipe_tf"])
def test_a_camera_pose_does_what_tf_does(driver):
    motion = standing(frames(20))
    messages = [each for each in DRIVERS[driver](motion) if each[0] != "/tf_static"]
    parameters = parameters_of(driver) | {"skeleton.camera_pose": seven(OPTICAL)}
    states, health = states_of(parameters, messages)
    assert states[-1].com == pytest.approx(run(driver, motion)[0][-1].com)
    assert health.warnings.keys() <= {"several people"}


def test_a_second_body_in_view_is_named_unless_one_was_chosen():
    messages = DRIVERS["kinect"](standing(frames(20)))
    _, health = states_of(parameters_of("kinect"), messages)
    assert "'1' is in view too" in health.warnings["several people"]
    _, health = states_of(parameters_of("kinect") | {"skeleton.person_id": "3"}, messages)
    assert not health.warnings


@pytest.mark.parametrize("driver", ["kinect", "mediapipe_tf"])
def test_a_forgotten_camera_pose_is_named(driver):
    messages = [each for each in DRIVERS[driver](standing(frames(150))) if each[0] != "/tf_static"]
    _, health = states_of(parameters_of(driver) | {"world_frame": None}, messages)
    assert "skeleton.camera_pose" in said(health)


def test_landmarks_centred_on_the_hips_stand_on_the_floor():
    hips = STANDING[:2].mean(axis=0)
    camera = OPTICAL.copy()
    camera[:3, 3] = hips
    messages = DRIVERS["mediapipe"](standing(frames(30)), camera=camera)
    states, health = states_of(parameters_of("mediapipe"), messages)
    assert states[-1].force == pytest.approx((0.0, 0.0, states[-1].weight), abs=5.0)
    assert states[-1].support.touching.all() and not health.warnings
    assert states[-1].com[2] == pytest.approx(hips[2], abs=0.1)


def test_normalised_image_points_are_refused():
    motion, logged = standing(frames(10)), []
    keypoints = seen("mediapipe", motion[0][1], OPTICAL)
    in_image = 0.45 * (keypoints - keypoints[23]) + (0.5, 0.5, 0.0)
    messages = [("skeleton", pose_array(stamp_ns, "world", in_image)) for stamp_ns, _ in motion]
    assert not states_of(parameters_of("mediapipe"), messages, log=logged.append)[0]
    assert "skeleton.scale" in logged[0]
