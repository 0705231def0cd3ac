"""Errors against force plates and events."""

import json

import numpy as np
import pytest
from people import estimate, standing, track
from recording_helpers import analyze

from centroidal_ros.analysis.comparison import Comparison, find_missed_weight
from centroidal_ros.analysis.run import Analysis
from centroidal_ros.contacts.distribution import distribute_series
from centroidal_ros.recordings.recording import Event, Plates
from examples.make_c3d import write_trial


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    write_trial(str(path := tmp_path_factory.mktemp("lab") / "walk.c3d"), duration=4.0)
    return path


@pytest.fixture(scope="module")
def walk(trial):
    (series,) = next(Analysis(str(trial), {"body_mass": 70.0}, {}).runs(live=False)).series
    return series


def compared(series, plates=None, events=()):
    comparison = Comparison(plates, events)
    comparison.add(series)
    return comparison


def plate_under(series, forces, points):
    points = np.pad(np.nan_to_num(points), ((0, 0), (0, 1)))[:, None]
    return Plates(series.stamp_ns / 1e9, forces[:, None], points, 0 * points, np.eye(4))


def test_errors_are_those_put_into_the_plate(walk):
    plates = plate_under(
        walk, walk.force + np.array((3, -4, 70)), walk.zmp + np.array((0.006, 0.008))
    )
    figures = compared(walk, plates).figures()["plates"]
    assert figures["vertical_force_rms"] == pytest.approx(70)
    assert figures["horizontal_force_rms"] == pytest.approx(5)
    assert figures["zmp_rms"] == pytest.approx(0.01)
    assert figures["mass"] == pytest.approx(70 * (1 + 70 / walk.force[:, 2].mean()), abs=0.5)


def test_only_instants_at_which_the_plates_carry_the_whole_body_count(walk):
    """A plate under the left foot alone, which bears half the force in double support."""
    left, right = walk.support.touching.T
    forces = walk.force * (left / (1 + right))[:, None]
    plates = plate_under(walk, forces, walk.support.contact_points[:, 0, :2])
    figures = compared(walk, plates).figures()["plates"]
    assert figures["instants"] == (left & ~right).sum() > 50
    assert figures["vertical_force_rms"] == pytest.approx(0, abs=1e-6)
    (sentence,) = compared(walk, plate_under(walk, 0 * forces, walk.zmp)).sentences()
    assert "never carry" in sentence


def test_events_are_matched_by_side_and_kind(walk):
    row = np.flatnonzero(np.diff(walk.support.touching[:, 0].astype(int)) > 0)[0] + 1
    time = walk.stamp_ns[row] / 1e9
    events = [Event(time - 0.03, "left", "contact"), Event(time, "right", "contact")]
    events.append(Event(99.0, "left", "toe_off"))  # after the end
    error = pytest.approx(0.03)
    assert compared(walk, events=events).figures() == {
        "plates": None,
        "events": {"contact": {"marked": 2, "found": 1, "mean_error": error, "worst_error": error}},
    }


def test_the_command_reports_a_c3ds_plates_and_events(trial, tmp_path, capsys):
    assert analyze(trial, "--mass", 63, "--json", tmp_path / "summary.json") == 0
    (summary,) = json.loads((tmp_path / "summary.json").read_text())["recordings"]
    assert summary["plates"]["mass"] == pytest.approx(70, abs=0.3)
    assert summary["events"]["contact"]["found"] == summary["events"]["contact"]["marked"] == 5
    assert "RMS errors against the plates" in capsys.readouterr().out
    assert analyze(trial, "--mass", 70, "--plates", tmp_path / "absent.mot") == 1


@pytest.mark.parametrize("first", [1.0, 0.8], ids=["a rail", "a wrong mass"])
def test_weight_that_the_plates_miss_is_on_something_else(first):
    (series,) = estimate(track(standing(90)), live=False).states
    shares = np.repeat((first, 0.8), 45)
    plates = plate_under(
        series, series.force * shares[:, None], series.support.contact_points[:, 0, :2]
    )
    del series.margins  # `estimate` has asked for them already
    series.support.touching[:, 1] = False  # the one plate is under the left foot
    find_missed_weight(series, plates.at(series.stamp_ns))
    split, rail = distribute_series(series), first == 1.0
    assert not series.support.other[:44].any() and (series.support.other[46:-1] == rail).all()
    assert split.other[60, 2] == pytest.approx(0.2 * series.weight * rail, abs=1.0)
    assert split.measured[60] == rail == np.isnan(series.margins[60]).all()
