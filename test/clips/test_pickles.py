"""The allow-list and the limits. The worst that any file here would do is to make a folder."""

import collections
import datetime
import gzip
import io
import os
import pickle
import pickletools
import struct
import zipfile

import joblib
import numpy as np
import pytest
from clip_making import MODEL, gmr, read_clips, save

from centroidal_ros.errors import InputError
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.clips.files import open_clip_file
from centroidal_ros.recordings.clips.pickles import dump_pickle


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


class Calls:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def assorted():
    grid = np.arange(24.0).reshape(2, 3, 4)
    return {
        "c": grid,
        "again": grid,
        "fortran": np.asfortranarray(grid),
        "turned": grid.transpose(1, 2, 0),
        "big endian": grid.astype(">f4"),
        "flags": grid > 5,
        "empty": np.empty((0, 3)),
        "no axes": np.array(30),
        "names": np.array(["left", "rïght"]),
        "objects": np.array([["a", None], [1, 2.5]], dtype=object),
        "scalars": [np.float32(0.5), np.int64(7), np.bool_(True), np.str_("x")],
        "plain": (None, True, 2**70, -1.5, "é", b"\xff", [[], {}], {1, 2}, frozenset("a")),
        "ordered": collections.OrderedDict(b=1, a=2),
        "default": collections.defaultdict(list, a=[1]),
        (1, "key"): 3,
    }


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_reads_as_pickle_itself_would(tmp_path, protocol):
    path = tmp_path / "x.pkl"
    path.write_bytes(pickle.dumps(assorted(), protocol))
    np.testing.assert_equal(open_clip_file(path).content, assorted())


@pytest.mark.parametrize("compress", [0, "zlib", "gzip", "bz2", "xz", "lzma", "lz4"])
def test_joblib_files_are_read_and_written_back(tmp_path, compress):
    path, copy = tmp_path / "x.pkl", tmp_path / "copy.pkl"
    joblib.dump(assorted(), path, compress=compress)
    file = open_clip_file(path)
    np.testing.assert_equal(file.content, assorted())
    file.write(copy, {}, lambda *_: False)
    np.testing.assert_equal(joblib.load(copy), assorted())
    assert open_clip_file(copy).compression == (compress or "")


@pytest.mark.parametrize("core", [b"numpy.core", b"numpy._core"])
def test_the_module_names_of_numpy_1_and_2(tmp_path, core):
    text = pickle.dumps(assorted(), 2).replace(b"numpy._core", b"numpy.core")
    (tmp_path / "x.pkl").write_bytes(text.replace(b"numpy.core", core))
    np.testing.assert_equal(open_clip_file(tmp_path / "x.pkl").content, assorted())


def test_what_we_write_names_nothing_that_numpy_1_lacks():
    texts = [argument for _, argument, _ in pickletools.genops(dump_pickle(gmr()))]
    assert "numpy" in texts
    assert not [text for text in texts if isinstance(text, str) and "core" in text]


def in_array(thing):
    return np.array([thing], dtype=object)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.pkl", lambda path, thing: path.write_bytes(pickle.dumps(thing, 0))),
        ("x.pkl", lambda path, thing: save(path, {**gmr(), "extra": [thing]})),
        ("x.pkl", lambda path, thing: save(path, in_array(thing))),
        ("x.pkl", lambda path, thing: joblib.dump({"a": in_array(thing)}, path)),
        ("x.pkl", lambda path, thing: joblib.dump({"a": in_array(thing)}, path, compress=3)),
        ("x.npz", lambda path, thing: np.savez(path, **gmr(), extra=in_array(thing))),
    ],
)
def test_a_call_is_refused_and_never_made(tmp_path, name, write):
    write(tmp_path / name, MakesFolder(tmp_path / "ran"))
    with pytest.raises(InputError, match=r"refused.*mkdir"):
        read_clips(tmp_path / name, MODEL)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "thing",
    [
        datetime.date(2020, 1, 1),
        Calls(np.zeros, (3,)),
        Calls(getattr, ("", "upper")),
        np.ma.masked_array([1.0]),
        np.zeros(2, dtype=[("a", "O")]),
    ],
)
def test_even_harmless_names_are_refused(tmp_path, thing):
    with pytest.raises(InputError, match=r"refused|other than numbers"):
        open_clip_file(save(tmp_path / "x.pkl", thing))


@pytest.mark.parametrize("text", [b"(idatetime\ndate\n.", b"Pname\n.", b"\x80\x02\x82\x01."])
def test_other_ways_to_name_code_are_refused(tmp_path, text):
    (tmp_path / "x.pkl").write_bytes(text)
    with pytest.raises(InputError, match="refused"):
        open_clip_file(tmp_path / "x.pkl")


def test_bytes_are_never_taken_for_objects(tmp_path):
    thing = Calls(np.ndarray, ((0,),), (1, (1,), np.dtype(object), False, bytes(8)))
    with pytest.raises(InputError, match="damaged"):
        open_clip_file(save(tmp_path / "x.pkl", thing))


def test_a_claimed_shape_is_refused_before_it_is_allocated(tmp_path):
    thing = Calls(np.ndarray, ((0,),), (1, (10**6, 10**6), np.dtype(float), False, b""))
    with pytest.raises(InputError, match=r"shape.*limit is 512 MiB"):
        open_clip_file(save(tmp_path / "x.pkl", thing))

    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("joint_pos.npy", header.getvalue())
    with pytest.raises(InputError, match=r"shape.*limit is 512 MiB"):
        open_clip_file(tmp_path / "x.npz")


def test_a_claimed_length_is_refused_before_it_is_decompressed(tmp_path):
    (tmp_path / "x.pkl").write_bytes(gzip.compress(b"\x80\x04\x8e" + struct.pack("<Q", 2**40)))
    with pytest.raises(InputError, match="limit is 512 MiB"):
        open_clip_file(tmp_path / "x.pkl")


def test_the_limit_on_file_size(tmp_path):
    with (tmp_path / "x.pkl").open("wb") as file:
        file.truncate(limits.MAX_CLIP_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit is 4096 MiB"):
        open_clip_file(tmp_path / "x.pkl")


def test_the_limit_on_decompressed_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIP_CONTENT_BYTES", limits.MIB)
    arrays = {name: np.zeros(100_000) for name in "abc"}
    joblib.dump(arrays, tmp_path / "x.pkl", compress=3)
    np.savez_compressed(tmp_path / "x.npz", **arrays)
    for name in ("x.pkl", "x.npz"):
        with pytest.raises(InputError, match=r"decompressed.*limit is 1 MiB"):
            open_clip_file(tmp_path / name)


def test_the_limits_on_frames_and_values(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIP_FRAMES", 100)
    with pytest.raises(InputError, match="250 frames; the limit is 100"):
        read_clips(save(tmp_path / "x.pkl", gmr()), MODEL)
    monkeypatch.setattr(limits, "MAX_PICKLE_STEPS", 100)
    with pytest.raises(InputError, match="limit of 100 pickled values"):
        open_clip_file(save(tmp_path / "x.pkl", list(range(200))))


@pytest.mark.parametrize(
    "value", [[0.5] * 3000, (0.5,) * 3000, [[row, 0.5] for row in range(900)], [[0.5] * 60] * 60]
)
def test_loose_numbers_have_a_limit_of_their_own(tmp_path, monkeypatch, value):
    monkeypatch.setattr(limits, "MAX_LOOSE_VALUES", 2000)
    assert read_clips(save(tmp_path / "x.pkl", gmr()), MODEL)
    with pytest.raises(InputError, match="limit of 2000 values in lists"):
        read_clips(save(tmp_path / "x.pkl", {**gmr(), "root_pos": value}), MODEL)


def test_lists_that_stand_for_a_vast_or_endless_array(tmp_path):
    circle = []
    circle.append(circle)
    for value in ([[[0.0] * 1000] * 1000] * 1000, circle):
        with pytest.raises(InputError, match="limit"):
            read_clips(save(tmp_path / "x.pkl", {**gmr(), "root_pos": value}), MODEL)


@pytest.mark.parametrize("compress", [0, ("gzip", 3)])
def test_damage_anywhere_gives_a_clip_or_one_line(tmp_path, compress):
    path = tmp_path / "x.pkl"
    joblib.dump({"clip": gmr((0.0, 0.04))}, path, compress=compress)
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(400):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        path.write_bytes(damaged[: random.integers(len(whole))] if trial % 4 == 0 else damaged)
        try:
            joints = read_clips(path, MODEL)[0].joint_position()
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
        else:  # without a checksum, one byte can alter one number unnoticed
            assert np.sum(joints != gmr((0.0, 0.04))["dof_pos"]) <= (0 if compress else 1)
    assert refused > 100


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "x.pkl").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        open_clip_file(tmp_path / "x.pkl")
