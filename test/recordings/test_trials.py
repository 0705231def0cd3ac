"""Several recordings in one command."""

import io
import sys

import pytest
from recording_helpers import analyze, as_text, keypoint_rows, messages_of, read_columns, write_bag

from centroidal_ros.analysis.history import BodyHistory
from centroidal_ros.analysis.run import find_trials


@pytest.fixture
def trials(tmp_path, monkeypatch):
    """A folder whose trials can be told apart by their lengths."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trials/day 2").mkdir(parents=True)
    for name, frames in ("a.csv", 30), ("b.v2.CSV", 35), ("day 2/a.csv", 40):
        (tmp_path / "trials" / name).write_text(as_text(keypoint_rows(frames)))
    for name in "notes.txt", "._a.csv", "a_grf.mot":
        (tmp_path / "trials" / name).write_text("no trial")
    return tmp_path / "trials"


def lengths(folder):
    tables = folder.rglob("*.csv")
    return {str(each.relative_to(folder)): len(read_columns(each)["time"]) for each in tables}


def test_a_folder_gives_the_tables_that_its_files_give_alone(trials, tmp_path, capsys):
    assert analyze("trials", "--mass", 70, "-o", "out/tables") == 0
    assert lengths(tmp_path / "out/tables") == {"a.csv": 30, "b.v2.csv": 35, "day 2/a.csv": 40}
    assert "3 of 3" in capsys.readouterr().out
    assert analyze("trials/day 2/a.csv", "--mass", 70, "-o", "alone.csv") == 0
    assert (tmp_path / "alone.csv").read_text() == (tmp_path / "out/tables/day 2/a.csv").read_text()


def test_a_bad_file_costs_only_itself(trials, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    assert analyze("trials/a.csv", "--mass", 70, "-o", "out/a.csv") == 0
    rows = keypoint_rows()
    for row in rows[20:]:
        row[3] = "oops"
    (trials / "a.csv").write_text(as_text(rows))
    assert analyze("trials", "trials/absent.csv", "--mass", 70, "-o", "out") == 1
    assert lengths(tmp_path / "out") == {"a.csv": 30, "b.v2.csv": 35, "day 2/a.csv": 40}
    said = capsys.readouterr()
    first, second = (line for line in said.err.splitlines() if line.startswith("centroidal:"))
    assert ("trials/a.csv" in first, "oops" in first, "absent.csv" in second) == (True,) * 3
    assert "2 of 4" in said.out


def test_a_fault_of_ours_costs_only_its_file(trials, tmp_path, capsys, monkeypatch):
    add = BodyHistory.add
    monkeypatch.setattr(
        BodyHistory, "add", lambda me, s, *a: (1 / (len(s.com) - 35), add(me, s, *a))
    )
    assert analyze("trials", "--mass", 70, "-o", "out") == 1
    assert lengths(tmp_path / "out") == {"a.csv": 30, "day 2/a.csv": 40}
    assert "b.v2.CSV: unexpected ZeroDivisionError" in capsys.readouterr().err


def test_results_among_the_trials_are_not_taken_for_trials(trials):
    for _ in range(2):
        assert analyze("trials", "--mass", 70, "-o", "trials/results") == 0
    assert lengths(trials / "results") == {"a.csv": 30, "b.v2.csv": 35, "day 2/a.csv": 40}


@pytest.mark.parametrize("output", ["trials", "trials/day 2"])
def test_no_trial_is_overwritten_by_its_own_result_or_anothers(trials, capsys, output):
    before = {path: path.read_bytes() for path in trials.rglob("a.csv")}
    assert analyze("trials", "--mass", 70, "-o", output) == 1
    assert {path: path.read_bytes() for path in before} == before
    assert "would overwrite" in capsys.readouterr().err


def test_names_are_distinct_and_a_bag_is_one_trial(trials):
    write_bag(trials / "bag", messages_of(trials / "a.csv"))
    (trials / "A.trc").touch()
    (trials / "loop").symlink_to(trials)
    found = find_trials(["trials", "./trials/a.csv"])
    assert sorted(found.values()) == ["A.trc", "a.csv", "b.v2", "bag", "day 2/a"]


def test_each_trial_is_given_its_own_plates(trials, capsys):
    assert analyze("trials", "--mass", 70, "--plates", "absent/{name}_grf.mot", "-o", "out") == 1
    said = capsys.readouterr().err
    assert all(f"absent/{name}_grf.mot" in said for name in ("a", "b.v2", "day 2/a"))


def test_a_pattern_gives_other_kinds_of_output(trials, tmp_path):
    assert analyze("trials/a.csv", "trials/b.v2.CSV", "--mass", 70, "-o", "out/{name}.mcap") == 0
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["a.mcap", "b.v2.mcap"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["trials", "-o", "all.csv"], "-o is a folder"),
        (["trials", "-o", "-"], "-o is a folder"),
        (["trials", "-p", "fricton:=1"], "Closest: 'friction'"),
        (["trials", "--plates", "trials/a_grf.mot"], "its own plates"),
        (["trials", "empty"], "empty holds no"),
    ],
)
def test_a_mistake_in_the_command_is_said_once(trials, tmp_path, capsys, words, cause):
    (tmp_path / "empty").mkdir()
    assert analyze(*words, "--mass", 70) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(trials, monkeypatch, terminal):
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: terminal
    assert analyze("trials", "--mass", 70) == 0
    assert ("0/3" in screen.getvalue()) == terminal
