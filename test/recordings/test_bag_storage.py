"""Bags as other programs write them, whole and damaged, down to their raw messages."""

import contextlib
import random
import sqlite3

import pytest
import zstandard
from mcap.writer import CompressionType, Writer
from recording_helpers import write_bag

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.bags.bag import Bag
from centroidal_ros.recordings.bags.types import serialize

STRING = "std_msgs/msg/String"
_random = random.Random(0)
MESSAGES = [
    (n * 1000, f"/{'ab'[n % 2]}", STRING, serialize(STRING, {"data": _random.randbytes(300).hex()}))
    for n in range(1000)
]
EXPECTED = [(time_ns, topic, data) for time_ns, topic, _, data in MESSAGES]


def write_mcap(path, messages=MESSAGES, **options):
    """With the `mcap` library, and no message definitions."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start(profile="ros2")
        schema = writer.register_schema(STRING, "", b"")
        channels = {topic: writer.register_channel(topic, "cdr", schema) for topic in ("/a", "/b")}
        for time_ns, topic, _, data in messages:
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return path


def rosbag(storage, compression="NONE"):
    def write(folder):
        bag = write_bag(folder / "bag", MESSAGES, storage, compression)
        return next(file for file in bag.iterdir() if file.suffix != ".yaml")

    return write


def mcap(**options):
    return lambda folder: write_mcap(folder / "bag.mcap", **options)


WRITERS = {
    "mcap": rosbag("MCAP"),
    "mcap, zstd chunks": rosbag("MCAP", "STORAGE"),
    "mcap, zstd messages": rosbag("MCAP", "MESSAGE"),
    "mcap, zstd file": rosbag("MCAP", "FILE"),
    "mcap, small lz4 chunks": mcap(compression=CompressionType.LZ4, chunk_size=50_000),
    "mcap, no chunks": mcap(use_chunking=False),
    "mcap, no summary": mcap(use_statistics=False, repeat_channels=False, repeat_schemas=False),
    "sqlite": rosbag("SQLITE3"),
    "sqlite, zstd messages": rosbag("SQLITE3", "MESSAGE"),
    "sqlite, zstd file": rosbag("SQLITE3", "FILE"),
}


def read(path):
    health = Health()
    return list(Bag(path, health).messages({"/a", "/b"})), health.warnings


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_of_bag_gives_its_messages(tmp_path, form):
    assert read(WRITERS[form](tmp_path)) == (EXPECTED, {})


@pytest.mark.parametrize("form", WRITERS)
def test_a_truncated_bag_gives_what_can_be_read_with_a_warning(tmp_path, form):
    path = WRITERS[form](tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    messages, warnings = read(path)
    assert len(EXPECTED) // 2 < len(messages) < len(EXPECTED)
    assert messages == EXPECTED[: len(messages)]
    assert "truncated" in warnings["damaged bag"]


@pytest.mark.parametrize("form", WRITERS)
def test_a_bag_cut_anywhere_gives_its_first_messages_and_says_so(tmp_path, form):
    path = WRITERS[form](tmp_path)
    whole, chance = path.read_bytes(), random.Random(1)
    for size in [0, 5, 100, 400, len(whole) - 1, *chance.sample(range(len(whole)), 6)]:
        path.write_bytes(whole[:size])
        try:
            messages, warnings = read(path)
        except InputError as error:
            assert "damaged" in str(error)
            assert size < len(whole) // 2
        else:
            assert messages == EXPECTED[: len(messages)]
            assert "damaged bag" in warnings or messages == EXPECTED


@pytest.mark.parametrize(
    ("form", "altered"),  # without a checksum, eight bytes can alter two messages unnoticed
    [("mcap, small lz4 chunks", 0), ("mcap, no chunks", 2), ("mcap", 2),
     ("mcap, zstd messages", 2), ("sqlite", 2), ("sqlite, zstd messages", 2)],
)  # fmt: skip
def test_overwritten_bytes_cost_only_their_own_messages_unless_it_is_said(tmp_path, form, altered):
    path = WRITERS[form](tmp_path)
    whole, chance = path.read_bytes(), random.Random(1)
    for place in chance.sample(range(len(whole) // 5, len(whole) * 9 // 10), 12):
        path.write_bytes(whole[:place] + chance.randbytes(8) + whole[place + 8 :])
        messages, warnings = read(path)
        assert messages[:50] == EXPECTED[:50]
        assert len(set(messages) - set(EXPECTED)) <= altered
        assert len(set(EXPECTED) - set(messages)) <= altered or "damaged bag" in warnings


def test_a_chunk_that_fails_its_checksum_is_left_out(tmp_path):
    path = write_mcap(tmp_path / "bag.mcap", compression=CompressionType.NONE, chunk_size=50_000)
    path.write_bytes(path.read_bytes().replace(EXPECTED[500][2], EXPECTED[501][2]))
    messages, warnings = read(path)
    assert 900 < len(messages) < 1000
    assert set(messages) < set(EXPECTED)
    assert "damaged bag" in warnings


def test_topics_that_were_written_one_after_the_other_are_merged_by_time(tmp_path):
    by_topic = sorted(MESSAGES, key=lambda message: message[1])
    assert read(write_mcap(tmp_path / "bag.mcap", by_topic, chunk_size=50_000))[0] == EXPECTED
    assert read(write_bag(tmp_path / "bag", by_topic, "SQLITE3"))[0] == EXPECTED


def test_a_split_bag_without_metadata_is_read_in_order(tmp_path):
    for part in range(20):
        write_mcap(tmp_path / f"run_{part}.mcap", MESSAGES[50 * part : 50 * part + 50])
    messages, warnings = read(tmp_path)
    assert messages == EXPECTED
    assert list(warnings) == ["bag metadata"]
    (tmp_path / "run_7.mcap").unlink()
    assert "bag files" in read(tmp_path)[1]


def test_a_humble_bag_without_definitions_is_decoded(tmp_path):
    path = rosbag("SQLITE3")(tmp_path)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE message_definitions")
    first = next(Bag(path.parent, Health()).decoded("/a"))
    assert serialize(STRING, {"data": first.data}) == EXPECTED[0][2]


def test_data_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 2**20)
    bomb = zstandard.compress(bytes(2**23))
    (tmp_path / "file.db3.zstd").write_bytes(bomb)
    write_mcap(tmp_path / "message.mcap", [(0, "/a", STRING, bomb)])
    write_mcap(tmp_path / "chunk.mcap", [(0, "/a", STRING, bytes(2**23))])
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="more than the limit"):
            read(path)


def test_what_is_no_bag_is_refused(tmp_path):
    with pytest.raises(InputError, match="no bag"):
        read(tmp_path)
    (tmp_path / "text.mcap").write_text("This is no recording.")
    with pytest.raises(InputError, match="neither"):
        read(tmp_path / "text.mcap")


def test_the_parts_of_a_split_bag_as_lyrical_names_them(tmp_path):
    for part, start in enumerate(range(0, 1000, 80)):
        name = f"{part}_my_run_2026_05_23-10_{part:02}_00.mcap"
        write_mcap(tmp_path / name, MESSAGES[start : start + 80])
    assert list(Bag(tmp_path, Health()).messages(["/a", "/b"])) == EXPECTED
