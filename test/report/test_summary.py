import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from recording_helpers import analyze, read_columns
from report_inputs import GAP, PUSH_IMPULSE, PUSH_TIME, START, person, pushed_robot, sections
from sensed_g1 import write_sensed_g1

import centroidal_ros
from centroidal_ros.analysis.episodes import find_pushes
from centroidal_ros.analysis.gait.steps import COLUMNS
from centroidal_ros.analysis.history import Clock
from centroidal_ros.analysis.summary import DOUBTED_BY

DEMO_CADENCE = 60 / 0.58


def summary_of(folder, *arguments):
    assert analyze(*arguments, "--json", folder / "x.json") == 0
    (recording,) = json.loads((folder / "x.json").read_text())["recordings"]
    return recording


def test_the_terminal_the_json_and_the_page_agree(tmp_path, capsys):
    outputs = "--report", tmp_path / "x.html", "-o", tmp_path / "x.csv", "--foot-forces"
    recording = summary_of(tmp_path, *person(tmp_path / "in.csv", START, GAP), *outputs)
    printed, (section,) = capsys.readouterr().out.splitlines(), sections(tmp_path / "x.html")
    bouts = recording["bouts"]
    assert [bout["gait"] for bout in bouts] == ["stand", "walk", "stand", "jump", "stand"]
    assert 0.6 < bouts[1]["duty_factor"] < 0.75
    sentences = [each["text"] for each in section["findings"] if each["level"] in ("gap", "bout")]
    assert len(sentences) == 6 and all(each in printed for each in sentences)
    tiles = {tile["label"]: tile for tile in section["tiles"]}
    assert tiles["Cadence"]["value"] == bouts[1]["cadence"]
    assert tiles["Cadence"]["text"] in sentences[2]
    least = recording["quantities"]["xcom_margin"]["min"]
    assert tiles["Least XCoM margin"]["value"] == least
    assert f"{1000 * least:.1f}" in next(line for line in printed if line.startswith("XCoM"))

    table = read_columns(tmp_path / "x.csv")
    assert section["motion"]["time"] == pytest.approx(table["time"], abs=1e-5)
    (feet,) = (plot["curves"] for plot in section["motion"]["plots"] if plot["key"] == "feet")
    shown = np.array(feet[0]["values"], float) / 100 * 70 * 9.81
    assert shown == pytest.approx(table["foot_force.left.z"], abs=15, nan_ok=True)
    row = np.nanargmin(table["margin.xcom"])
    assert table["margin.xcom"][row] == pytest.approx(least)
    assert tiles["Least XCoM margin"]["place"]["start"] == pytest.approx(
        table["time"][row], abs=1e-6
    )


@pytest.mark.parametrize("start", [1.4, 2.0, 2.6, 3.2])
def test_a_person_s_cadence_survives_a_gap_of_a_second(start, tmp_path):
    recording = summary_of(
        tmp_path, *person(tmp_path / "in.csv", without=(start, start + 1), until=6)
    )
    assert recording["gaps"] == [pytest.approx([start, start + 1], abs=0.02)]
    (walk,) = [bout for bout in recording["bouts"] if bout["steps"]]
    assert (walk["gait"], walk["cadence"]) == ("walk", pytest.approx(DEMO_CADENCE, abs=3))


def test_a_treadmill_s_margin_is_marked_until_the_belt_is_given(tmp_path, capsys):
    treadmill = *person(tmp_path / "in.csv", belt=0.5, until=6), "--steps", tmp_path / "steps.csv"
    recording = summary_of(tmp_path, *treadmill)
    assert "ground_velocity" in recording["doubts"]["xcom_margin"]
    assert "vertical_load" not in recording["doubts"]
    assert re.search(r"XCoM margin.*\?\n", capsys.readouterr().out)
    assert "ground_velocity" in (tmp_path / "steps.csv").read_text()
    assert summary_of(tmp_path, *treadmill, "-p", "ground_velocity:=[-0.5,0.0]")["doubts"] == {}


@pytest.mark.parametrize("start", [0.4, 0.7, 1.3])
def test_a_real_treadmill_s_cadence_survives_a_gap_without_the_belt(start, data, tmp_path):
    header, *rows = (data / "human/walk_treadmill_gait2354/keypoints.csv").read_text().splitlines()
    kept = [row for row in rows if not 0 < float(row.partition(",")[0]) - start < 1]
    (tmp_path / "in.csv").write_text("\n".join((header, *kept, "")))
    (walk,) = [
        b for b in summary_of(tmp_path, tmp_path / "in.csv", "--mass", 72.6)["bouts"] if b["steps"]
    ]
    assert (walk["gait"], walk["cadence"]) == ("walk", pytest.approx(97.2, abs=3))  # the plates'


def test_every_warning_that_casts_doubt_is_raised_somewhere():
    files = Path(centroidal_ros.__file__).parent.rglob("*.py")
    source = "".join(file.read_text("utf-8") for file in files)
    assert [key for keys in DOUBTED_BY for key in keys if source.count(f'"{key}"') < 2] == []


@pytest.mark.parametrize("faults", [{}, {"offset": 25.0, "noise": 5.0}], ids=["clean", "noisy"])
def test_a_push_is_listed_and_a_sensor_s_faults_are_not(faults, tmp_path):
    (push,) = summary_of(tmp_path, *pushed_robot(tmp_path / "in.csv", **faults))["pushes"]
    assert push["time"] == pytest.approx(PUSH_TIME, abs=0.05)
    assert push["impulse"] == pytest.approx(PUSH_IMPULSE, rel=0.05)
    assert push["direction"] == pytest.approx([0, -1, 0], abs=0.05)
    assert not summary_of(tmp_path, *pushed_robot(tmp_path / "in.csv", impulse=0, **faults))[
        "pushes"
    ]


def test_the_roughness_of_a_trot_is_no_push_and_hides_no_push_in_standing():
    times = np.arange(2000) / 100
    stepping = times > 14
    force = np.outer(stepping * (25 * np.sin(28 * times) - 5), (0.3, 0.0, 1.0))
    force[500:520, 1] = 20.0
    (push,) = find_pushes(times, force, stepping, 16.0, 9.81)
    assert (push.time, push.impulse) == pytest.approx((5.0, 4.0))


def test_the_g1_s_two_pushes_are_listed_and_its_landing_is_not(data, tmp_path):
    folder = data / "robot/g1_simulated"
    times, force = write_sensed_g1(folder, tmp_path / "g1.csv")
    pushes = summary_of(tmp_path, tmp_path / "g1.csv", "--urdf", folder / "robot.urdf")["pushes"]
    assert len(pushes) == 2
    for push, along in zip(pushes, force.T, strict=False):
        assert push["time"] == pytest.approx(times[along > 0][0], abs=0.05)
        assert push["impulse"] == pytest.approx(along.sum() * np.diff(times).mean(), rel=0.05)


def test_several_recordings_give_one_file_of_each_kind(tmp_path):
    trials = tmp_path / "trials"
    trials.mkdir()
    for name in ("a, first.csv", "b.csv"):
        person(trials / name, until=4)
    (trials / "c.trc").write_text("nothing")
    outputs = {"--steps": "steps.csv", "--json": "x.json", "--report": "x.html"}
    flags = [word for flag, name in outputs.items() for word in (flag, tmp_path / name)]
    assert analyze(trials, "--mass", 70, *flags) == 1
    content = json.loads((tmp_path / "x.json").read_text())
    files = [str(trials / "a, first.csv"), str(trials / "b.csv")]
    assert [each["file"] for each in content["recordings"]] == files
    assert [each["file"] for each in content["failed"]] == [str(trials / "c.trc")]
    with open(tmp_path / "steps.csv", newline="") as file:
        assert [row["file"] for row in csv.DictReader(file)] == [files[0]] * 5 + [files[1]] * 5
    assert [each["name"] for each in sections(tmp_path / "x.html")] == [
        "a, first.csv",
        "b.csv",
        "c.trc",
    ]


@pytest.mark.parametrize("flag", ["--steps", "--json", "--report"])
def test_no_summary_replaces_an_input_or_is_refused_after_the_work(flag, tmp_path):
    walk = person(tmp_path / "in.csv", until=1)
    before = walk[0].read_bytes()
    assert analyze(*walk, flag, walk[0]) == 1
    assert analyze(*walk, "-o", tmp_path / "out.csv", flag, tmp_path / "nowhere/x") == 1
    assert (walk[0].read_bytes(), list(tmp_path.iterdir())) == (before, [walk[0]])


def test_the_clock_runs_on_where_a_bag_loops():
    clock, stamps = Clock(), 5_000_000_000 + np.arange(100) * 10_000_000
    clock.advance(stamps)
    times, breaks = clock.advance(np.delete(stamps, slice(50, 70)))
    assert (times[0], times[-1]) == pytest.approx((6.0, 6.99))
    assert np.flatnonzero(breaks).tolist() == [0, 50]
    assert (clock.resets, clock.gaps) == ([5.99], [(6.49, 6.7)])


def test_the_manual_explains_every_column_and_key(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text("utf-8")
    recording = summary_of(tmp_path, *pushed_robot(tmp_path / "in.csv"))
    names = {
        *COLUMNS,
        *recording,
        *recording["bouts"][0],
        *recording["pushes"][0],
        *recording["quantities"],
    }
    assert [name for name in names if f"`{name}`" not in manual] == []
