import contextlib
import itertools

import numpy as np
import pytest
from input_messages import apply, edge, intake_for, ns, received, seven, tf_message
from numpy.testing import assert_allclose
from tracker_drivers import (
    OPTICAL,
    ROS4HRI,
    XSENS,
    as_landmark_frames,
    as_ros4hri,
    as_xsens,
    motion_of,
    seen,
)

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS, load_layout
from centroidal_ros.settings import Settings

POSTURE = np.random.default_rng(0).uniform(0.5, 1.5, (len(POINTS), 3))
TREES = {"xsens23": XSENS, "ros4hri": ROS4HRI}


def gliding(times, offset=0.0):
    """A rigid body at 1 m/s along each axis, so that a mix of two instants shows."""
    return motion_of(map(ns, times), POINTS, [POSTURE + offset + each for each in times])


def every(period, count, start=10.0):
    return [start + period * index for index in range(count)]


def intake(layout, health=None, **parameters):
    return intake_for(health, input="tf", skeleton__layout=layout, **parameters)


def read_all(reader, messages):
    return [sample for each in messages for sample in reader.read(*each)]


def in_world(sample):
    pose = sample.frame_to_world
    return sample.positions if pose is None else apply(pose, sample.positions)


def truth(layout, points):
    if layout not in TREES:
        return seen("mediapipe", points, np.eye(4))
    names = load_layout(Settings(layout=layout)).names
    return np.array([points[TREES[layout][name][1]] for name in names])


def assert_motion(layout, samples, motion):
    assert [each.stamp_ns for each in samples] == [stamp_ns for stamp_ns, _ in motion]
    for sample, (_, points) in zip(samples, motion, strict=True):
        assert_allclose(in_world(sample), truth(layout, points), atol=1e-9)


DRIVERS = [("xsens23", as_xsens), ("ros4hri", as_ros4hri), ("mediapipe33", as_landmark_frames)]


@pytest.mark.parametrize(("layout", "driver"), DRIVERS)
@pytest.mark.parametrize("period", [1 / 30, 1 / 240, 1 / 1000])
def test_each_instant_comes_once_and_with_its_last_transform(layout, driver, period):
    motion, reader = gliding(every(period, 5)), intake(layout)
    assert_motion(layout, read_all(reader, driver(motion)), motion)
    assert (reader.world_frame, list(reader.topics)) == ("world", ["/tf_static", "/tf"])


@pytest.mark.parametrize(("layout", "driver"), DRIVERS)
def test_a_looping_bag_and_a_pause_lose_nothing(layout, driver):
    motion = gliding([*every(0.1, 8), *every(0.1, 8), *every(0.1, 3, start=20.0)])
    assert_motion(layout, read_all(intake(layout), driver(motion)), motion)


@pytest.mark.parametrize(("layout", "driver"), DRIVERS)
def test_other_traffic_on_tf_changes_nothing(layout, driver):
    frames = "centroidal", "head_link", "torso_link", "camera_pelvis", "r_head_kqzvb2"
    noise = "/tf", tf_message(*(edge(ns(99), "world", frame, (1, 2, 3)) for frame in frames))
    motion = gliding(every(0.03, 4))
    messages = [each for message in driver(motion) for each in (noise, message)]
    assert_motion(layout, read_all(intake(layout), messages), motion)


@pytest.mark.parametrize(("layout", "driver"), DRIVERS[::2])
@pytest.mark.parametrize("lost", [range(0, 3), range(2, 5), range(2, 14)])
def test_a_frame_that_is_not_sent_is_missing_and_never_stale(layout, driver, lost):
    motion = gliding(every(0.1, 18))
    for index in lost:
        motion[index][1]["ltoe"] = np.full(3, np.nan)
    samples = read_all(intake(layout), driver(motion))
    if len(lost) > 10:  # it is no longer waited for, so its return may be seen one instant late
        del samples[lost.stop], motion[lost.stop]
    assert_motion(layout, samples, motion)


def test_a_lost_frame_that_is_sent_again_with_its_old_stamp_is_missing():
    motion = gliding(every(0.1, 15))
    messages = list(as_landmark_frames(motion))
    messages[33::33] = [messages[33]] * len(motion)  # the right toe comes last
    for _, points in motion[1:]:
        points["rtoe"] = np.full(3, np.nan)
    assert_motion("mediapipe33", read_all(intake("mediapipe33"), messages), motion)


def test_an_omitted_segment_takes_its_children_with_it():
    motion = gliding(every(0.01, 4))
    for index in (0, 2):
        motion[index][1]["lknee"] = np.full(3, np.nan)
    samples = read_all(intake("xsens23"), as_xsens(motion))
    for index, point in itertools.product((0, 2), ("lankle", "ltoe")):
        motion[index][1][point] = np.full(3, np.nan)
    assert_motion("xsens23", samples, motion)


def test_a_skeleton_without_its_root_is_refused():
    messages = as_xsens(gliding(every(0.01, 2)))
    rootless = (each for each in messages if each[1].transforms[0].header.frame_id != "world")
    with pytest.raises(InputError, match="'skeleton_pelvis' has no parent"):
        read_all(intake("xsens23"), rootless)


def test_joints_slower_and_later_than_the_root_set_the_instants():
    motion = gliding(every(1 / 30, 8))
    static, *messages = as_ros4hri(motion)
    roots, joints = messages[::2], messages[1::2]
    late = [each for i in (0, 2, 4, 6) for each in (roots[i], roots[i + 1], joints[i])]
    assert_motion("ros4hri", read_all(intake("ros4hri"), [static, *late]), motion[::2])


def test_a_root_that_comes_after_its_joints_is_waited_for():
    motion = gliding(every(1 / 30, 4))
    static, *messages = as_ros4hri(motion)
    swapped = [messages[index ^ 1] for index in range(len(messages))]
    assert_motion("ros4hri", read_all(intake("ros4hri"), [static, *swapped]), motion)


def named_frames(times, spread=0.0):
    for seconds in times:
        for index, name in enumerate(ESSENTIAL):
            stamp_ns = ns(seconds + spread * index)
            yield "/tf", tf_message(edge(stamp_ns, "/lab", f"/{name}", POSTURE[index] + seconds))


def test_frames_that_are_stamped_one_by_one_make_one_instant():
    times = every(0.02, 4)
    reader = intake_for(input="tf", skeleton__keypoints=ESSENTIAL)
    samples = read_all(reader, named_frames(times, spread=0.0005))
    assert_allclose([each.positions for each in samples], [POSTURE[:8] + each for each in times])
    assert reader.world_frame == "lab"


@pytest.mark.parametrize(
    ("times", "kept", "cause"),
    [
        ((10, 10.06, 10.03, 10.09), (10, 10.06, 10.09), "late stamp"),
        ((10, 10, 10.03), (10, 10.03), "repeated stamp"),
        ((0, 0, 0), (0,), "zero stamp"),
    ],
)
def test_bad_stamps_are_skipped_with_their_cause(times, kept, cause):
    health = Health()
    reader = intake_for(health, input="tf", skeleton__keypoints=ESSENTIAL)
    samples = read_all(reader, named_frames(times))
    assert_allclose([each.positions for each in samples], [POSTURE[:8] + each for each in kept])
    assert list(health.drops) == [cause]


def two_people():
    """Anna is there for 0.3 s; Boris comes a little later and stays."""
    anna, boris = gliding(every(0.1, 4)), gliding(every(0.1, 12, start=10.1), offset=5.0)
    messages = [*as_xsens(anna, "anna"), *as_xsens(boris, "boris_2")]
    stamp = lambda each: each[1].transforms[0].header.stamp  # noqa: E731
    return anna, boris, sorted(messages, key=lambda each: (stamp(each).sec, stamp(each).nanosec))


def test_the_first_person_is_followed_until_they_have_left():
    anna, boris, messages = two_people()
    samples = read_all(intake("xsens23"), messages)
    assert_motion("xsens23", samples, anna + boris[8:])
    assert [each.person_id for each in samples] == ["anna"] * 4 + ["boris_2"] * 4


def test_person_id_picks_a_prefix():
    _, boris, messages = two_people()
    reader = intake("xsens23", skeleton__frame_format="{id}_{name}", skeleton__person_id="boris_2")
    assert_motion("xsens23", read_all(reader, messages), boris)


@pytest.mark.parametrize(("layout", "driver"), DRIVERS[1:])
def test_a_camera_pose_is_that_of_the_frame_from_which_the_body_hangs(layout, driver):
    motion, reader = gliding([10.0]), intake(layout, skeleton__camera_pose=seven(OPTICAL))
    (sample,) = read_all(reader, driver(motion))
    assert (sample.frame_to_world, reader.world_frame) == (None, "world")
    assert_allclose(apply(OPTICAL, sample.positions), truth(layout, motion[0][1]))


def test_a_world_that_tf_does_not_reach_is_refused_naming_both():
    with pytest.raises(InputError, match="'world' to 'map'"):
        read_all(intake("xsens23", world_frame="map"), as_xsens(gliding([10.0])))


def test_a_late_static_transform_moves_the_world_and_restarts_the_estimator():
    motion, reader = gliding(every(0.03, 2)), intake("mediapipe33")
    static, *messages = as_landmark_frames(motion)
    before, after = read_all(reader, [*messages[:33], static, *messages[33:]])
    assert before.person_id != after.person_id
    assert reader.world_frame == "world"
    assert_motion("mediapipe33", [after], motion[1:])


def test_frames_of_another_name_are_reported():
    health = Health()
    reader = intake("xsens23", health, skeleton__frame_format="suit/{name}")
    assert read_all(reader, as_xsens(gliding(every(1.0, 4)))) == []
    assert "'suit/pelvis'" in health.warnings["skeleton frames"]


@pytest.mark.parametrize("text", ["pelvis", "{name}_{person}", "{name}{name}", "{name}_{"])
def test_a_bad_frame_format_stops_start_up(text):
    with pytest.raises(SettingsError, match=r"skeleton\.frame_format"):
        intake("xsens23", skeleton__frame_format=text)


@pytest.mark.parametrize("seed", range(3))
def test_a_scrambled_tree_is_refused_or_read_but_never_breaks_the_intake(seed):
    rng, reader, count = np.random.default_rng(seed), intake("xsens23"), 0
    good = [received(each)[0] for _, each in as_xsens(gliding(every(0.01, 20)))]
    for stamp_ns, parent, child, pose in good * 10:
        other = good[rng.integers(len(good))]
        faults = (
            (stamp_ns + ns(rng.normal()), parent, child, pose),
            (stamp_ns, other[2], child, pose),
            (stamp_ns, parent, "", pose),
            (stamp_ns, parent, child, tuple(rng.choice((0.0, 1.0, np.nan, np.inf), 7).tolist())),
        )
        bad = rng.random() < 0.02
        topic = "/tf_static" if rng.random() < 0.005 else "/tf"
        with contextlib.suppress(InputError):
            transform = faults[rng.integers(4)] if bad else (stamp_ns, parent, child, pose)
            count += len(reader.read(topic, [transform]))
    assert count > 20
    motion = gliding(every(0.01, 5, start=50.0))
    assert_motion("xsens23", read_all(reader, as_xsens(motion))[-3:], motion[-3:])
