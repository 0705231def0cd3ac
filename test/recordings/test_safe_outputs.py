"""No output costs the user a file, whatever goes wrong."""

import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from clip_making import MODEL, gmr, rows
from recording_helpers import analyze, as_text, keypoint_rows, messages_of, write_bag

from centroidal_ros.cli.main import main
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.atomic import replacing, writing_text

WALK = "walk.csv", "--mass", 70


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "walk.csv").write_text(as_text(keypoint_rows()))
    return tmp_path


@pytest.fixture
def room():
    """Gives a call that limits the size of any file, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size=before[0]: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "words",
    [
        "-o other.csv",
        "-o other.mot",
        "--steps other.csv",
        "--json other.csv",
        "--report other.csv",
        "-o truth.csv",
        "-o note.csv",
        "--json note.csv",
        "-o bag",
        "-o bag/bag.mcap",
        "-o sql",
    ],
)
def test_data_that_is_no_earlier_result_is_kept(folder, capsys, words):
    (folder / "other.csv").write_text(as_text(keypoint_rows()))
    (folder / "other.mot").write_text("grf\nversion=1\nendheader\ntime\tforce\n0\t700\n")
    (folder / "truth.csv").write_text("time,com.x,com.y,com.z\n0,0,0,1\n")
    (folder / "note.csv").write_text("Do not delete\n")
    write_bag(folder / "bag", messages_of(folder / "walk.csv"))
    write_bag(folder / "sql", messages_of(folder / "walk.csv"), "SQLITE3")
    before = contents(folder)
    assert analyze(*WALK, *words.split()) == 1
    assert f"Will not write {words.split()[1]}" in capsys.readouterr().err
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("flag", "name", "old", "new"),
    [
        ("-o", "out.csv", "\n", ",speed.x\n"),
        ("-o", "out.csv", "\n0.1,", "\nstumbles here\n0.1,"),
        ("-o", "out.csv", "\n0.1,", "\nstumble,"),
        ("-o", "out.mot", "_z\n", "_z\trating\n"),
        ("--steps", "steps.csv", "\n", ",rating\n"),
        ("--json", "out.json", '"mass":', '"rating": 3, "mass":'),
    ],
)
def test_an_earlier_result_that_was_added_to_is_kept(folder, capsys, flag, name, old, new):
    assert analyze(*WALK, flag, name) == 0
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))
    before = contents(folder)
    assert analyze(*WALK, flag, name) == 1
    assert f"Will not write {name}" in capsys.readouterr().err
    assert contents(folder) == before


def test_a_table_replaces_that_of_another_body_or_other_options():
    for words in ["demo:robot", "--foot-forces"], [*WALK, "-p", "skeleton.person_id:=all"], WALK:
        assert analyze(*words, "-o", "out.csv", "--steps", "steps.csv", "--json", "out.json") == 0
    assert analyze("demo:robot", "-o", "out.csv") == 0


def test_a_joint_order_that_was_read_is_kept(folder):
    np.savetxt("clip.csv", rows(gmr()), delimiter=",")
    (folder / "order.txt").write_text(names := "\n".join(MODEL.joint_names))
    clip = "clip.csv", "--urdf", URDF_PATH, "--joint-order", "order.txt"
    assert (analyze(*clip, "-o", "order.txt"), analyze(*clip, "-o", "out.txt")) == (1, 0)
    assert (folder / "order.txt").read_text() == names


def test_the_balance_demo_keeps_a_file_that_is_no_outcome(folder, capsys):
    pytest.importorskip("mujoco")
    (folder / "meta.json").write_text('{"mass": 70}')
    assert main(["demo", "balance", "--json", "meta.json"]) == 1
    assert "Will not write meta.json" in capsys.readouterr().err


def test_earlier_results_and_empty_files_are_replaced(folder):
    names = "out.csv", "out.mcap", "out.db3", "out/out.mcap", "out.html", "out.json"
    results = "-o out.csv -o out.mcap -o out.db3 -o out --report out.html --json out.json"
    results += " -o out.mot --steps steps.csv"
    (folder / "out.csv").touch()
    assert analyze(*WALK, *results.split()) == 0
    first = contents(folder)
    assert analyze("walk.csv", "--mass", 80, *results.split()) == 0
    assert all(contents(folder)[folder / name] != first[folder / name] for name in names)


@pytest.mark.parametrize("name", ["out.db3", "out.mcap", "out"])
def test_a_full_disk_is_one_line_and_keeps_every_earlier_result(folder, capsys, room, name):
    results = "-o", name, "-o", "out.csv", "--report", "out.html", "--json", "out.json"
    assert analyze(*WALK, *results) == 0
    before = contents(folder)
    capsys.readouterr()
    room(int(1.2 * max((folder / each).stat().st_size for each in ("out.csv", "out.html"))))
    code = analyze("walk.csv", "--mass", 80, *results)
    room()
    (line,) = capsys.readouterr().err.splitlines()
    assert code == 1 and f"Cannot write {name}: " in line
    assert contents(folder) == before


def test_of_two_open_outputs_the_one_that_failed_is_named(folder, room):
    room(1000)
    with (
        pytest.raises(CentroidalError, match=r"large\.csv: File too large"),
        writing_text(folder / "large.csv", b"") as large,
        replacing(folder / "small.csv", b""),
    ):
        large.write("x" * 100_000)
    room()
    assert [path.name for path in folder.iterdir()] == ["walk.csv"]


def test_sigterm_leaves_nothing_behind(folder):
    (folder / "walk.csv").write_text(as_text(keypoint_rows(20_000)))
    words = "-m centroidal_ros analyze walk.csv --mass 70 -o out.mcap -o out.csv"
    with subprocess.Popen([sys.executable, *words.split()]) as process:
        while process.poll() is None and not any(folder.glob(".partial-*/out.csv")):
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [path.name for path in folder.iterdir()] == ["walk.csv"]
