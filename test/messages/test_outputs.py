import numpy as np
import pytest
from made_states import MASS, WEIGHT, standing, two_feet
from numpy.testing import assert_allclose
from rclpy.serialization import deserialize_message
from scipy.spatial.transform import Rotation
from visualization_msgs.msg import Marker

from centroidal_ros.core.state import Ground
from centroidal_ros.core.support import BODY, Site, SitePatches
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.outputs import Outputs, topic_tokens
from centroidal_ros.ros.conversion import message_class, serialize
from centroidal_ros.settings import Settings

NAN = [np.nan] * 3
MOVING = dict(
    com=[0.02, 0.01, 1.1],
    com_velocity=[0.1, -0.2, 0.3],
    inertia=np.array([[11.0, 0.1, 0.2], [0.1, 10.0, 0.3], [0.2, 0.3, 1.5]]),
    angular_momentum=[1.0, 2.0, 0.5],
    force=[10.0, -20.0, WEIGHT + 30],
    torque=[3.0, -4.0, 1.0],
    ground=Ground(height=0.0),
)
FLYING = dict(force=[0.0, 0.0, 0.0], feet=two_feet(False, False))
WITHHELD = dict(com_velocity=NAN, angular_momentum=NAN, force=NAN, torque=NAN, withheld="5 Hz")


def new_outputs(namespace="/centroidal", **settings):
    return Outputs(Settings(input="pose_array", **settings), serialize, namespace)


def published(state, outputs=None):
    return {
        name.removeprefix("/centroidal/"): deserialize_message(data, message_class(kind))
        for name, kind, data in (outputs or new_outputs()).encode_all(state, "map")
    }


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def wrench_of(message):
    return xyz(message.wrench.force) + xyz(message.wrench.torque)


def status_of(messages):
    return {pair.key: pair.value for pair in messages["status"].status[0].values}


def test_each_number_lands_in_its_field():
    state = standing(**MOVING)
    out = published(state)
    assert wrench_of(out["wrench"]) == [10, -20, WEIGHT + 30, 3, -4, 1]
    assert_allclose(xyz(out["momentum"].twist.linear), [6, -12, 18])
    assert xyz(out["momentum"].twist.angular) == [1, 2, 0.5]
    assert_allclose(xyz(out["momentum_rate"].twist.linear), [10, -20, 30])
    assert xyz(out["com"].point) == xyz(out["state"].pose.pose.position) == [0.02, 0.01, 1.1]
    assert xyz(out["/tf"].transforms[0].transform.translation) == [0.02, 0.01, 1.1]
    assert xyz(out["com_projection"].point) == [0.02, 0.01, 0.0]
    for name in ("xcom", "cmp", "zmp"):
        assert xyz(out[name].point) == [*getattr(state, name), 0.0]
    i = out["inertia"].inertia
    assert [i.m, i.ixx, i.ixy, i.ixz, i.iyy, i.iyz, i.izz] == [MASS, 11, 0.1, 0.2, 10, 0.3, 1.5]
    assert_allclose(state.inertia @ xyz(out["state"].twist.twist.angular), [1, 2, 0.5])
    twist_covariance = out["state"].twist.covariance.reshape(6, 6)
    assert_allclose(twist_covariance[:3, :3], state.body.covariances[1])
    assert_allclose(twist_covariance[3:, 3:], state.body.covariances[2])
    assert xyz(out["margins"].vector) == state.margins.tolist()
    assert len(out["support"].polygon.points) == 4
    shares = np.add(wrench_of(out["contacts/left"]), wrench_of(out["contacts/right"]))
    assert_allclose(shares, wrench_of(out["wrench"]), atol=0.1)


def test_frames_and_one_stamp():
    out = published(standing(**MOVING))
    out["/tf"], out["markers"] = out["/tf"].transforms[0], out["markers"].markers[0]
    at_com = {"wrench", "momentum", "momentum_rate", "inertia"}
    at_com |= {"contacts/left", "contacts/right", "contacts/other"}
    for name, message in out.items():
        assert stamp_ns_of(message.header) == 5_000_000_123
        if name != "status":
            assert message.header.frame_id == ("centroidal" if name in at_com else "map")
    assert out["/tf"].child_frame_id == out["state"].child_frame_id == "centroidal"
    assert new_outputs("/g1/centroidal").centroidal_frame == "g1/centroidal"
    assert "/tf" not in published(standing(), new_outputs(publish_tf=False))


@pytest.mark.parametrize(
    "changes",
    [MOVING, FLYING, WITHHELD, {"ground": Ground(height=2.0)}, WITHHELD | {"inertia": [NAN] * 3}],
)
def test_status_names_exactly_what_is_missing_and_no_nan_is_sent(changes):
    out = published(standing(**changes))
    assert "nan" not in repr(out).replace("nanosec", "")
    for name, verdict in status_of(out).items():
        if not name.startswith(("contact/", "support")):
            topic = name.replace("contacts", "contacts/left")
            assert (topic in out) == (verdict == "valid"), name


def test_flight_has_a_wrench_an_empty_support_and_no_contact_forces():
    out = published(standing(**FLYING))
    assert wrench_of(out["wrench"]) == wrench_of(out["contacts/left"]) == [0] * 6
    assert not out["support"].polygon.points
    assert status_of(out)["contact/left"] == "false"
    assert "10% of body weight" in status_of(out)["zmp"]


def test_foot_names_become_distinct_legal_topic_names():
    assert topic_tokens(["left foot", "left-foot", "1", "FL__foot_"]) == [
        "left_foot",
        "left_foot_2",
        "foot_1",
        "FL_foot",
    ]


def assert_rviz_accepts(array):
    """RViz 2 drops NaN, rejects repeated ids and malformed point lists, and warns on zero scale."""
    assert len({(marker.ns, marker.id) for marker in array.markers}) == len(array.markers)
    assert "nan" not in repr(array).replace("nanosec", "")
    for marker in array.markers:
        if marker.action != Marker.ADD:
            continue
        turn, count = marker.pose.orientation, len(marker.points)
        assert np.linalg.norm([*xyz(turn), turn.w]) == pytest.approx(1)
        assert min(xyz(marker.scale)) > 0
        assert marker.color.a > 0
        assert bool(marker.text) == (marker.type == Marker.TEXT_VIEW_FACING)
        assert {
            Marker.ARROW: count == 2,
            Marker.LINE_LIST: count > 0 and count % 2 == 0,
            Marker.LINE_STRIP: count > 1,
        }.get(marker.type, count == 0)


def shown(messages, namespace):
    return [m for m in messages["markers"].markers if m.ns == namespace and m.action == Marker.ADD]


def test_markers_keep_to_rviz_rules_through_every_phase():
    outputs = new_outputs()
    for second, changes in enumerate([WITHHELD, {}, MOVING, FLYING, MOVING]):
        out = published(standing(stamp_ns=second * 10**8, **changes), outputs)
        assert_rviz_accepts(out["markers"])
        for name in ("com", "xcom", "cmp", "zmp"):
            drawn = [xyz(marker.pose.position) for marker in shown(out, name)]
            assert drawn == ([xyz(out[name].point)] if name in out else [])
    assert "ZMP\n(estimated)" in [marker.text for marker in shown(out, "labels")]


def test_labels_stand_beside_the_body_and_apart():
    out = published(standing(**MOVING))
    texts = [each for each in shown(out, "labels") if each.text]
    com, across = np.array(xyz(out["com"].point)), np.array((1, 1, 0)) / np.sqrt(2)
    bones = [xyz(point) for each in shown(out, "skeleton") for point in each.points]
    places = np.array([xyz(each.pose.position) for each in texts]) - com
    assert len(texts) >= 7
    assert np.abs(places @ across).min() > np.abs((bones - com) @ across).max()
    for side in (places @ across < 0, places @ across > 0):
        assert np.diff(np.sort(places[side, 2])).min() > 1.2 * texts[0].scale.z


def test_a_body_in_the_air_has_its_force_drawn_from_the_com():
    out = published(standing(airborne=True))
    (arrow,) = shown(out, "force")
    assert xyz(arrow.points[0]) == xyz(out["com"].point) and arrow.points[1].z > arrow.points[0].z
    assert [each.text for each in shown(out, "labels")].count("force") == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_drawn_ellipsoid_has_the_inertia_of_the_body(seed):
    turn = Rotation.random(random_state=seed).as_matrix()
    inertia = turn @ np.diag([11.0, 10.0, 1.5]) @ turn.T
    (marker,) = shown(published(standing(inertia=inertia)), "ellipsoid")
    squares = (np.array(xyz(marker.scale)) / 2) ** 2
    quat = marker.pose.orientation
    axes = Rotation.from_quat([*xyz(quat), quat.w]).as_matrix()
    assert_allclose(axes @ np.diag(MASS / 5 * (squares.sum() - squares)) @ axes.T, inertia)


def test_the_support_turns_from_green_to_red_as_the_margin_runs_out():
    (safe,) = shown(published(standing()), "support")
    (lost,) = shown(published(standing(com_velocity=[1.0, 0, 0])), "support")
    assert safe.color.g > 2 * safe.color.r
    assert lost.color.r > 2 * lost.color.g


@pytest.mark.parametrize(("rate", "expected"), [(1000, 61), (30, 60), (5, 10)])
def test_markers_are_capped_but_not_thinned_by_jitter(rate, expected):
    topic = MarkerTopic(Settings(marker_rate=30.0), serialize, time_share=np.inf)
    jitter = np.random.default_rng(0).uniform(-0.1, 0.1, 2 * rate)
    stamps = [round((index + shift) / rate * 1e9) for index, shift in enumerate(jitter)]
    drawn = [topic.encode(standing(stamp_ns=stamp), "map") for stamp in stamps]
    assert sum(map(bool, drawn)) == expected
    assert topic.encode(standing(stamp_ns=0), "map"), "a bag that loops draws at once"


def test_markers_drawn_over_several_instants_describe_the_first():
    topic = MarkerTopic(Settings(marker_rate=30.0), serialize, time_share=1e-9)
    sent = {}
    for ms in range(100):
        if data := topic.encode(standing(stamp_ns=ms * 10**6, com=[ms, 0, 1]), "map"):
            sent[ms] = deserialize_message(data, message_class(topic.type_name)).markers[0]
    assert [stamp_ns_of(com.header) // 10**6 for com in sent.values()] == [0, 25, 59]
    assert [com.pose.position.x for com in sent.values()] == [0, 25, 59]
    assert list(sent)[1] > 25 + 5


def test_a_knee_that_bears_is_drawn_named_and_given_its_share():
    state = standing()
    corners = np.array([[(0.4 + x, y, 0.0) for x in (0.0, 0.04) for y in (-0.02, 0.02)]])
    knee = SitePatches((Site("knee", BODY, 0.03, 0.1),), corners, np.zeros(1, bool), False, True)
    state.com = state.com + np.array((0.25, 0.0, 0.0))
    state.support.patches = knee
    out = published(state)
    loads = [out[f"contacts/{name}"].wrench.force.z for name in ("left", "right", "other")]
    assert sum(loads) == pytest.approx(state.weight, rel=1e-3) and loads[2] > 0.3 * state.weight
    assert out["margins"].vector.z > 0.0
    status = status_of(out)
    assert (status["contact/other"], status["other contacts"]) == ("true", "knee")
    assert status["other force"] == "least-effort share"
    ball, force = shown(out, "other_contacts")
    assert ball.points[0].x == pytest.approx(0.42) and force.points[1].z > 0.1
