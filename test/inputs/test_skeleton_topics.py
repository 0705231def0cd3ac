"""PoseArray, MarkerArray and ZED input."""

import numpy as np
import pytest
from input_messages import (
    POINTS,
    SPHERE_LIST,
    apply,
    edge,
    intake_for,
    marker,
    marker_array,
    ns,
    placement,
    pose_array,
    seven,
    spheres,
    tf_message,
    zed_body,
    zed_objects,
)
from numpy.testing import assert_allclose, assert_array_equal

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import ARROW, DELETE, DELETE_ALL, LINE_LIST, TEXT
from centroidal_ros.messages.inputs import SKELETON_INTAKES
from centroidal_ros.settings import SKELETON_INPUTS

ANNA, BORIS = np.random.default_rng(0).uniform(0.5, 2, (2, 18, 3)).astype(np.float32).astype(float)
KINDS = ("pose_array", "marker_array", "zed")
CAMERA = placement((0, 0, 1), (-1.7, 0, -1.6))


def intake(kind, health=None, **parameters):
    return intake_for(health, input=kind, skeleton__layout="zed18", **parameters)


def message(kind, seconds, people, frame="camera"):
    """`people` holds keypoints by id."""
    if kind == "pose_array":
        return pose_array(ns(seconds), frame, next(iter(people.values()), ()))
    if kind == "zed":
        return zed_objects(ns(seconds), frame, [zed_body(*each) for each in people.items()])
    if kind == "lists":
        return marker_array(
            marker(ns(seconds), frame, body, SPHERE_LIST, points=points)
            for body, points in people.items()
        )
    return marker_array(
        each for one in people.items() for each in spheres(ns(seconds), frame, *one)
    )


def read_markers(*markers):
    (sample,) = intake("marker_array").read("skeleton", marker_array(markers))
    return sample


@pytest.mark.parametrize("kind", KINDS)
class TestFrames:
    @pytest.mark.parametrize(("frame", "world"), [("/lab", "lab"), ("", "world")])
    def test_the_world_is_the_inputs_own_frame(self, kind, frame, world):
        reader = intake(kind)
        (sample,) = reader.read("skeleton", message(kind, 1.5, {1: ANNA}, frame))
        assert (sample.stamp_ns, sample.frame_to_world, reader.world_frame) == (
            ns(1.5),
            None,
            world,
        )
        assert_array_equal(sample.positions, ANNA)
        assert list(reader.topics) == ["skeleton"]
        with pytest.raises(InputError, match=f"'other' to '{world}'"):
            reader.read("skeleton", message(kind, 1.6, {1: ANNA}, "other"))

    def test_a_camera_pose_needs_no_tf(self, kind):
        reader = intake(kind, skeleton__camera_pose=seven(CAMERA))
        (sample,) = reader.read("skeleton", message(kind, 1, {1: ANNA}))
        assert (sample.frame_to_world, reader.world_frame) == (None, "world")
        assert list(reader.topics) == ["skeleton"]

    def test_another_frame_is_refused_until_tf_connects_it(self, kind):
        reader = intake(kind, world_frame="map")
        assert list(reader.topics) == ["/tf_static", "/tf", "skeleton"]
        with pytest.raises(InputError, match=r"'camera' to 'map'.*skeleton\.camera_pose"):
            reader.read("skeleton", message(kind, 1, {1: ANNA}))
        reader.read("/tf_static", tf_message(edge(0, "cart", "camera", CAMERA)))
        for seconds in (1.0, 1.1, 1.2, 1.3):
            reader.read("/tf", tf_message(edge(ns(seconds), "map", "cart", (seconds, 0, 0))))
        (sample,) = reader.read("skeleton", message(kind, 1.05, {1: ANNA}))
        assert sample.frame_to_world == pytest.approx(placement((1.05, 0, 0)) @ CAMERA)

    def test_an_empty_message_means_nobody(self, kind):
        reader = intake(kind)
        for seconds, people in ((1.0, {1: ANNA}), (1.1, {}), (1.2, {1: ANNA})):
            assert len(reader.read("skeleton", message(kind, seconds, people))) == len(people)
            assert reader.absent == (not people)


@pytest.mark.parametrize("kind", ["marker_array", "lists", "zed"])
class TestPeople:
    def follow(self, kind, script, health=None, **parameters):
        reader = intake(kind.replace("lists", "marker_array"), health, **parameters)
        followed = []
        for seconds, ids in script:
            people = {body: (ANNA, BORIS)[body == 2] for body in ids}
            samples = reader.read("skeleton", message(kind, seconds, people))
            assert reader.absent == (not samples)
            for sample in samples:
                assert_array_equal(sample.positions, people[int(sample.person_id)])
            followed.append(samples[0].person_id if samples else "-")
        return "".join(followed)

    def test_a_bystander_takes_over_only_when_the_followed_one_has_left(self, kind):
        script = (0, [7]), (0.1, [2, 7]), (0.2, [2]), (0.3, [2, 7]), (0.7, [2]), (0.9, [2])
        assert self.follow(kind, (*script, (1, [7, 2]))) == "77-7-22"

    def test_a_looping_bag_follows_the_same_person_again(self, kind):
        script = (0, [7, 2]), (1, [2]), (0, [7, 2]), (1, [2])
        assert self.follow(kind, script) == "7272"

    def test_person_id_waits_for_that_person_and_says_who_is_there(self, kind):
        health = Health()
        script = (0, [7]), (1, [7, 2]), (2, [7])
        assert self.follow(kind, script, health, skeleton__person_id=2) == "-2-"
        assert "In view: '7'" in health.warnings["person"]


@pytest.mark.parametrize(
    ("kind", "words"),
    [("pose_array", "34 poses"), ("marker_array", "joint 33"), ("lists", "34"), ("zed", "zed34")],
)
def test_a_wrong_count_names_both(kind, words):
    reader = intake(kind.replace("lists", "marker_array"))
    with pytest.raises(InputError, match=f"{words}.*18 keypoints"):
        reader.read("skeleton", message(kind, 1, {1: np.ones((34, 3))}))


def test_the_parameter_input_offers_exactly_the_intakes():
    assert set(SKELETON_INPUTS) == SKELETON_INTAKES.keys()


def test_markers_are_matched_by_id_and_omitted_ones_are_missing():
    points = ANNA.copy()
    points[[0, 5]] = np.nan
    shuffled = marker_array(spheres(1, "camera", 3, points)[::-1])
    (sample,) = intake("marker_array").read("skeleton", shuffled)
    assert_array_equal(sample.positions, points)


def test_deletions_labels_and_bones_are_no_joints():
    sample = read_markers(
        marker(0, "", 0, action=DELETE_ALL),
        marker(0, "", 100, action=DELETE),
        marker(5, "camera", 201, TEXT, ns="label"),
        marker(5, "camera", 202, ARROW, ns="heading"),
        marker(5, "camera", 203, LINE_LIST, points=BORIS),
        *spheres(5, "camera", 2, ANNA),
    )
    assert (sample.stamp_ns, sample.person_id) == (5, "2")
    assert_array_equal(sample.positions, ANNA)


def test_an_array_of_deletions_means_nobody():
    deletions = marker_array([marker(1, "camera", 100, action=DELETE)])
    reader = intake("marker_array")
    assert reader.read("skeleton", deletions) == []
    assert reader.absent


def test_ambiguous_markers_are_refused():
    with pytest.raises(InputError, match="Two markers have the id 100"):
        read_markers(*spheres(1, "camera", 1, ANNA), *spheres(1, "camera", 1, BORIS))
    with pytest.raises(InputError, match="'a' and 'b'"):
        read_markers(marker(1, "a", 0), marker(1, "b", 1))


@pytest.mark.parametrize("kind", [SPHERE_LIST, POINTS])
def test_a_point_list_is_placed_by_its_pose_and_its_holes_stay_holes(kind):
    points, expected = ANNA.copy(), apply(CAMERA, ANNA)
    points[3], points[4], expected[3:5] = 0.0, np.inf, np.nan
    sample = read_markers(
        marker(1, "camera", 1, LINE_LIST, points=BORIS, ns="pose_skeleton"),
        marker(1, "camera", 0, kind, points=BORIS[:5], ns="hand"),
        marker(1, "camera", 0, kind, seven(CAMERA), points, ns="pose_landmarks"),
    )
    assert_allclose(sample.positions, expected)


def test_a_point_list_may_leave_its_quaternion_at_zero_but_not_at_nan():
    sample = read_markers(marker(1, "camera", 0, SPHERE_LIST, (1, 0, 0, 0, 0, 0, 0), ANNA))
    assert_allclose(sample.positions, ANNA + np.array((1, 0, 0)))
    with pytest.raises(InputError, match="pose is not finite"):
        read_markers(marker(1, "camera", 0, SPHERE_LIST, (0, 0, 0, np.nan, 0, 0, 1), ANNA))


def test_zed_skips_guessed_bodies_and_marks_lost_joints():
    points, expected = ANNA.copy(), ANNA.copy()
    points[2, 0], points[3], expected[2:4] = np.inf, np.nan, np.nan
    others = zed_body(1, BORIS, tracking_state=2), zed_body(2, BORIS, 3), zed_body(3, 0 * BORIS)
    objects = zed_objects(1, "camera", [*others, zed_body(4, points, tracking_state=0)])
    (sample,) = intake("zed").read("skeleton", objects)
    assert sample.person_id == "4"
    assert_array_equal(sample.positions, expected)


def test_an_unknown_zed_format_is_named():
    with pytest.raises(InputError, match="body_format is 3"):
        intake("zed").read("skeleton", zed_objects(1, "camera", [zed_body(1, ANNA, body_format=3)]))
