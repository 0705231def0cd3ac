"""The bags that `analyze` writes, as ROS's own code and the `mcap` library see them."""

import contextlib
import itertools
import json
import sqlite3
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rclpy.serialization import deserialize_message
from recording_helpers import analyze, as_text, keypoint_rows, opened, read_columns
from rosbags.rosbag2 import Reader

from centroidal_ros.analysis.run import estimate
from centroidal_ros.core.trajectory import instants
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.recordings.bags.types import serialize, standard_types
from centroidal_ros.ros import conversion
from centroidal_ros.ros.conversion import message_class


@pytest.fixture(scope="module", params=["demo:human", "demo:robot"])
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    assert analyze(request.param, "-o", folder / "bag", "-o", folder / "rows.csv") == 0
    return folder


@pytest.fixture
def person(tmp_path):
    (tmp_path / "walk.csv").write_text(as_text(keypoint_rows()))
    return tmp_path / "walk.csv", "--mass", 70


def test_the_mcap_reader_and_rclpy_find_the_tables_values(written):
    messages = defaultdict(list)
    with (written / "bag/bag.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        for schema, channel, message in reader.iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("ros2msg", "cdr")
            if channel.topic == "/centroidal/wrench" or len(messages[channel.topic]) < 3:
                kind = message_class(schema.name)
                messages[channel.topic].append(deserialize_message(message.data, kind))
    rows, wrenches = read_columns(written / "rows.csv"), messages["/centroidal/wrench"]
    np.testing.assert_allclose([stamp_ns_of(each.header) / 1e9 for each in wrenches], rows["time"])
    np.testing.assert_allclose([each.wrench.force.z for each in wrenches], rows["force.z"], 1e-9)
    assert messages["/centroidal/com"][2].point.x == pytest.approx(rows["com.x"][2])
    for state in messages["/centroidal/state"]:  # zeros would read as certainty
        assert (state.pose.covariance[:15:7] > 0).all()
        assert (state.twist.covariance[::7] > 0).all()
    (centroidal,) = messages["/tf"][0].transforms
    assert centroidal.child_frame_id == wrenches[0].header.frame_id
    markers = messages["/centroidal/markers"][0].markers
    assert {each.header.frame_id for each in markers} == {centroidal.header.frame_id}
    assert {each.ns for each in markers} >= {"com", "xcom", "zmp", "ellipsoid"}


def test_type_hashes_are_those_of_the_installed_ros(written):
    metadata = yaml.safe_load((written / "bag/metadata.yaml").read_text())
    topics = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    assert len(topics) > 15
    for topic in (each["topic_metadata"] for each in topics):
        module = pytest.importorskip(topic["type"].partition("/")[0])
        places = (
            parent / "share" / f"{topic['type']}.json" for parent in Path(module.__file__).parents
        )
        if not (description := next(filter(Path.exists, places), None)):
            pytest.skip("this ROS has no type hashes")
        hashes = json.loads(description.read_text())["type_hashes"]
        assert {"type_name": topic["type"], "hash_string": topic["type_description_hash"]} in hashes


@pytest.mark.parametrize("name", ["demo:human", "demo:robot"])
def test_our_serialiser_agrees_with_rclpy_on_every_topic(name):
    recording = opened(name)
    state = next(instants(next(estimate(recording, live=False))))
    ours, theirs = (
        [
            deserialize_message(data, message_class(kind))
            for _, kind, data in Outputs(recording.settings, each).encode_all(state, "world")
        ]
        for each in (serialize, conversion.serialize)
    )
    assert len(ours) > 15
    assert ours == theirs


@pytest.mark.parametrize("name", ["demo:human", "demo:robot"])
def test_rosbags_reads_the_bytes_of_every_topic_that_the_node_sends(name):
    """It is stricter than rclpy: no bytes may follow a message's last field."""
    recording = opened(name)
    settings = replace(recording.settings, publish_base_tf=True)
    outputs, store, seen = Outputs(settings, conversion.serialize), standard_types(), set()
    for state in itertools.islice(instants(next(estimate(recording, live=False))), 0, None, 97):
        for topic, kind, data in outputs.encode_all(state, "world"):
            again = bytes(store.serialize_cdr(store.deserialize_cdr(data, kind), kind))
            assert len(again) == len(data), topic
            first, second = (
                deserialize_message(each, message_class(kind)) for each in (data, again)
            )
            assert repr(first) == repr(second), topic
            seen.add(topic)
    assert len(seen) > 15 and ("/centroidal/joint_states" in seen) == settings.is_robot


def test_single_files_and_sqlite_folders_hold_the_same(person, tmp_path):
    paths = [tmp_path / name for name in ("one.mcap", "one.db3", "folder")]
    outputs = [word for path in paths for word in ("-o", path)]
    assert analyze(*person, "--lag", 0.1, "--storage", "sqlite3", *outputs) == 0
    contents = []
    for path in paths:
        with Reader(path) as reader:
            contents.append(sorted((c.topic, t, bytes(data)) for c, t, data in reader.messages()))
    assert contents[0] == contents[1] == contents[2] != []
    with contextlib.closing(sqlite3.connect(paths[2] / "folder.db3")) as database:
        assert database.execute("SELECT count(*) FROM messages").fetchone() == (len(contents[0]),)


def test_an_earlier_bag_is_replaced_but_no_other_folder(person, tmp_path, capsys):
    for _ in range(2):
        assert analyze(*person, "-o", tmp_path / "bag") == 0
    (tmp_path / "bag/notes.txt").write_text("mine")
    assert analyze(*person, "-o", tmp_path / "bag") == 1
    assert "it holds notes.txt" in capsys.readouterr().err
    assert len(list((tmp_path / "bag").iterdir())) == 3
