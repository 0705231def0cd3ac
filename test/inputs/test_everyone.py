"""`skeleton.person_id: all` gives each person what following them alone does."""

import numpy as np
import pandas as pd
import pytest
from input_messages import (
    SPHERE_LIST,
    edge,
    marker,
    marker_array,
    ns,
    pose_array,
    received,
    spheres,
    tf_message,
    zed_body,
    zed_objects,
)
from rclpy.serialization import serialize_message
from recording_helpers import NAMES, analyze, as_text, keypoint_rows, swaying, write_bag
from rosbags.rosbag2 import Reader
from tracker_drivers import motion_of, seen, states_of

import centroidal_ros as cr
from centroidal_ros.core.health import Health
from centroidal_ros.messages.pipeline import MAX_PEOPLE, Pipeline
from centroidal_ros.settings import Settings

EVERYONE = {"body_mass": 70.0, "skeleton.keypoints": NAMES, "skeleton.person_id": "all"}
TIMES, MOTION = swaying(60)
PRESENT = {3: range(40), 7: range(15, 60)}  # frames; one leaves, and the other comes late


def in_view(frame, present=PRESENT, motion=MOTION):
    """Each sways at another phase, in another place."""
    return {
        person: motion[(frame, -frame - 1)[place % 2]] + (0, place, 0)
        for place, (person, frames) in enumerate(present.items())
        if frame in frames
    }


def messages(kind):
    motion = MOTION
    if kind == "zed":
        instants = motion_of(TIMES, NAMES, MOTION)
        motion = np.array([seen("zed18", points, np.eye(4)) for _, points in instants])
    for frame, stamp_ns in enumerate(map(ns, TIMES)):
        people = in_view(frame, motion=motion).items()
        if kind == "zed":
            yield "skeleton", zed_objects(stamp_ns, "world", [zed_body(*each) for each in people])
        elif kind == "marker_array":
            joints = [each for body in people for each in spheres(stamp_ns, "world", *body)]
            yield "skeleton", marker_array(joints)
        else:  # one transform at a time, the people interleaved
            for joint, name in enumerate(NAMES):
                for person, points in people:
                    pose = points[joint].tolist()
                    yield "/tf", tf_message(edge(stamp_ns, "world", f"{name}_{person}", pose))


def figures(states):
    return np.array([(each.time, *each.com, *each.force, *each.zmp) for each in states])


@pytest.mark.parametrize("kind", ["marker_array", "zed", "tf"])
def test_live_each_gets_the_states_of_a_node_of_their_own(kind):
    parameters = EVERYONE | {"input": kind, "people.7.body_mass": 50.0}
    if kind == "zed":
        parameters |= {"skeleton.keypoints": None, "skeleton.layout": "zed18"}
    together, _ = states_of(parameters, messages(kind))
    for person, mass in ("3", 70), ("7", 50):
        alone, _ = states_of(parameters | {"skeleton.person_id": person}, messages(kind))
        own = [state for state in together if state.person == person]
        assert len(own) > 25
        assert own[-1].force[2] == pytest.approx(mass * 9.81, rel=0.02)
        np.testing.assert_array_equal(figures(own), figures(alone))


def test_a_flood_of_ids_is_bounded_and_makes_room_again():
    health = Health()
    pipeline = Pipeline(Settings.from_parameters(EVERYONE | {"input": "marker_array"}), health)

    def show(person):
        markers = marker_array(spheres(ns(1), "world", person, MOTION[0]))
        pipeline.receive("skeleton", received(markers))

    for person in range(MAX_PEOPLE + 2):
        show(person)
    assert (len(pipeline.estimator.healths), health.drops["too many people"]) == (MAX_PEOPLE, 2)
    assert pipeline.estimator.forget_unseen() == []
    show(5)
    assert len(pipeline.estimator.forget_unseen()) == MAX_PEOPLE - 1
    show(99)
    assert list(pipeline.estimator.healths) == ["5", "99"]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"body_mass": None}, "body_mass"),
        ({"people.7.segment_table": "wintr"}, "winter"),
        ({"people.7.body_mass": 50, "skeleton.person_id": ""}, "no effect"),
    ],
)
def test_bad_parameters_are_refused_before_anyone_comes(parameters, words):
    with pytest.raises(cr.CentroidalError, match=words):
        states_of(EVERYONE | {"input": "marker_array"} | parameters, [])


@pytest.fixture
def bag(tmp_path):
    """Names that are no good in a CSV or a topic, and a passer-by who has no hips."""
    present = {"Hernan": PRESENT[3], '=a,"b"': PRESENT[7], "passer-by": range(5)}
    records = []
    for frame, stamp_ns in enumerate(map(ns, TIMES)):
        people = in_view(frame, present)
        people.get("passer-by", np.empty(0))[:2] = 0.0
        lists = [marker(stamp_ns, "w", 0, SPHERE_LIST, points=p, ns=n) for n, p in people.items()]
        data = serialize_message(marker_array(lists))
        records.append((stamp_ns, "/skeleton", "visualization_msgs/msg/MarkerArray", data))
    return write_bag(tmp_path / "bag", records)


@pytest.mark.parametrize("lag", [None, 0.1])
def test_a_recording_gives_each_the_rows_that_they_get_alone(bag, tmp_path, lag):
    parameters = EVERYONE | {"people.Hernan/0.body_mass": 50, "people.Herman.body_mass": 1}
    result = cr.analyze(bag, lag=lag, parameters=parameters)
    table = result.to_pandas()
    assert list(table.person.unique()) == ["Hernan/0", '=a,"b"/0']
    for person, rows in table.groupby("person"):
        alone = cr.analyze(bag, lag=lag, parameters=parameters | {"skeleton.person_id": person})
        own = rows.drop(columns="person").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone.to_pandas())
    assert "Left out person 'passer-by/0'" in result.warnings[-2]
    assert "people.Herman is nobody here" in result.warnings[-1]

    flags = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    outputs = "-o", tmp_path / "out.csv", "-o", tmp_path / "out"
    assert analyze(bag, *flags, *outputs, *(["--lag", lag] if lag else [])) == 0
    table["person"] = table.person.str.replace("=", "'=")  # not a formula
    written = pd.read_csv(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(written, table, check_dtype=False, atol=1e-9)
    with Reader(tmp_path / "out") as reader:
        counts = {name: each.msgcount for name, each in reader.topics.items()}
    assert counts["/centroidal/people/Hernan_0/com"] == (table.person == "Hernan/0").sum()
    assert counts["/centroidal/people/a_b_0/com"] == (table.person != "Hernan/0").sum()
    assert counts["/tf"] == len(table)


def test_an_id_is_never_silently_ignored(bag, tmp_path):
    (tmp_path / "one.csv").write_text(as_text(keypoint_rows()))
    anna = EVERYONE | {"skeleton.person_id": "Anna"}
    assert "names nobody" in cr.analyze(tmp_path / "one.csv", parameters=anna).warnings[0]
    assert set(cr.analyze(tmp_path / "one.csv", parameters=EVERYONE).person) == {"0"}
    with pytest.raises(cr.CentroidalError, match="'Anna', who is not in view"):
        cr.analyze(bag, parameters=anna)
    with pytest.raises(cr.CentroidalError, match="for each person"):
        cr.PersonEstimator(parameters=anna)
    poses = [("skeleton", pose_array(ns(1), "world", MOTION[0]))]
    assert "names nobody" in states_of(anna | {"input": "pose_array"}, poses)[1].warnings["person"]
