import csv
import dataclasses
import json

import numpy as np
import pytest
from recording_helpers import analyze
from walker import HEIGHT, OMEGA, SOLE, Walker

from centroidal_ros.analysis.history import BodyHistory
from centroidal_ros.analysis.run import Analysis, RecordingLog
from centroidal_ros.analysis.summary import Summary
from centroidal_ros.core.trajectory import instants, stack


def steps_of(folder, *arguments):
    """The rows of --steps, and the recording in --json."""
    assert analyze(*arguments, "--steps", folder / "steps.csv", "--json", folder / "x.json") == 0
    with open(folder / "steps.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    return rows, json.loads((folder / "x.json").read_text())["recordings"][0]


def column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


@pytest.mark.parametrize(
    "walker",
    [Walker(), Walker(0.45, 0.25, 0.7, heading=2.4), Walker(belt=0.6 / 0.55)],
    ids=["straight", "askew", "treadmill"],
)
def test_the_margins_are_those_of_the_closed_form(walker, tmp_path):
    belt = f"ground_velocity:=[{-walker.belt:.9f},0.0]"
    rows, _ = steps_of(tmp_path, *walker.write(tmp_path), "-p", belt)
    numbers = np.arange(1, 6.2 // walker.time + 1)
    times, outward = column(rows, "contact_time"), 1 - 2 * (numbers % 2)
    assert [row["side"] for row in rows] == [
        ("left_foot", "right_foot")[int(n % 2)] for n in numbers
    ]
    assert times == pytest.approx(numbers * walker.time, abs=0.03)
    toe_offs = (numbers + 2 * walker.duty) * walker.time
    assert column(rows, "toe_off_time")[:-2] == pytest.approx(toe_offs[:-2], abs=0.03)

    behind = walker.footprint(numbers) - walker.xcom(times)
    assert column(rows, "margin.ap") == pytest.approx(behind[:, 0] + SOLE[0] / 2, abs=0.005)
    assert column(rows, "margin.ml") == pytest.approx(
        outward * behind[:, 1] + SOLE[1] / 2, abs=0.005
    )
    least = SOLE[1] / 2 + walker.width / (np.exp(OMEGA * walker.time) + 1)
    assert column(rows, "margin.ml_min")[:-1] == pytest.approx(least, abs=0.005)
    for name, expected, whole in (
        ("step_length", walker.length, slice(1, None)),
        ("step_width", walker.width, slice(1, None)),
        ("step_time", walker.time, slice(1, None)),
        ("stride_length", 2 * walker.length, slice(-2)),
        ("speed", walker.length / walker.time, slice(-2)),
    ):
        assert column(rows, name)[whole] == pytest.approx(expected, abs=0.006), name
    assert np.isnan(column(rows, "stride_time")[-2:]).all()


@pytest.mark.parametrize("lag", [(), ("--lag", 0.02)], ids=["smoothed", "live"])
@pytest.mark.parametrize("start", [2.1, 2.75])
def test_a_gap_changes_no_cadence_and_makes_no_step(start, lag, tmp_path):
    walker = Walker()
    files = walker.write(tmp_path, rate=100, start=1000.0, without=(start, start + 1))
    rows, recording = steps_of(tmp_path, *files, *lag)
    assert recording["gaps"] == [pytest.approx([1000 + start, 1001 + start], abs=0.05)]
    (bout,) = recording["bouts"]
    assert (bout["gait"], bout["cadence"]) == ("walk", pytest.approx(60 / walker.time, abs=1))
    assert bout["duty_factor"] == pytest.approx(walker.duty, abs=0.05)
    steps = (column(rows, "contact_time") - 1000) / walker.time
    assert steps == pytest.approx(np.round(steps), abs=0.08)
    assert np.nanmax(column(rows, "stride_time")) < 2 * walker.time + 0.02
    assert np.nanmax(column(rows, "stance_time")) < 2 * walker.time * walker.duty + 0.06


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    walker = Walker(heading=2.0)
    table, _, urdf = walker.write(tmp_path_factory.mktemp("walk"), duration=12.0, rate=100)
    (body,) = Analysis(str(table), {"urdf": str(urdf)}, {}).runs(live=False)
    return walker, stack([state for series in body.series for state in instants(series)])


def summarised(*chunks):
    history = BodyHistory()
    for chunk in chunks:
        history.add(chunk)
    return Summary("walk", history, RecordingLog())


def test_steps_do_not_depend_on_the_chunks(walk):
    states = list(instants(walk[1]))
    whole = summarised(walk[1]).steps
    pieces = summarised(*(stack(states[at : at + 37]) for at in range(0, len(states), 37))).steps
    assert len(whole) == 22
    assert [step.row for step in pieces] == [step.row for step in whole]


def test_angular_momentum_is_normalised_and_taken_in_the_axes_of_travel(walk):
    walker, series = walk
    ahead = np.array((np.cos(walker.heading), np.sin(walker.heading), 0.0))
    axes = np.array((ahead, np.cross((0, 0, 1), ahead), (0, 0, 1)))
    wave = np.sin(np.pi * series.stamp_ns / 1e9 / walker.time)
    spinning = dataclasses.replace(series, angular_momentum=np.outer(wave, (1.0, 2.0, 0.5)) @ axes)
    scale = series.mass * walker.length / walker.time * HEIGHT
    for row, _ in summarised(spinning).steps[:-2]:
        ranges = [row[f"angular_momentum_range.{p}"] for p in ("frontal", "sagittal", "transverse")]
        assert ranges == pytest.approx(np.array((2.0, 4.0, 1.0)) / scale, rel=0.01)
