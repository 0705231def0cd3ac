"""Against force plates. Each limit is on the RMS of vertical and horizontal force, and ZMP."""

from collections import namedtuple

import numpy as np
import pytest

from benchmarks.accuracy_camera import Recording
from benchmarks.accuracy_fit import held_out
from benchmarks.accuracy_trials import (
    as_camera,
    load_trials,
    markerless_scatter,
    noisy_errors,
    velocity_coverage,
)
from centroidal_ros.human.com_filter import FITTED

WALKS = ("walk_overground_opencap4", "walk_overground_rajagopal", "walk_treadmill_gait2354")
TRIALS = (*WALKS, "run_treadmill_hamner", "dropjump_opencap4", "squat_opencap4", "stand_opencap4")
LIMITS = {  # % of weight, % of weight and mm: on marker data, then at 30 Hz with 10 mm of noise
    "walk": ((4.0, 5.0, 60), (9.0, 9.0, 95)),
    "run": ((17, 12, 90), (36, 19, 165)),
    "jump": ((23, 17, 125), (44, 22, 125)),
    "squat": ((2.0, 2.5, 55), (7.0, 5.0, 72)),
    "stand": ((0.6, 1.0, 22), (1.0, 4.6, 25)),
}


@pytest.fixture(scope="module")
def trials(data):
    return {trial.name: trial for trial in load_trials(data, "human/*/truth.csv")}


@pytest.mark.parametrize("name", TRIALS)
def test_force_zmp_and_contacts_from_markers(trials, name, live):
    trial = trials[name]
    series = trial.estimate(trial.track, live)
    assert (trial.errors(series) <= LIMITS[trial.activity][0]).all()
    shares = trial.contacts(series)
    assert shares["CoP within 3 cm"] >= 0.95
    if trial.activity == "walk":
        assert 0.55 <= shares["one foot"] <= 0.85
    if trial.activity == "run":
        assert shares["one foot"] >= 0.9
    if trial.activity in ("run", "jump"):
        assert shares["flight found"] >= 0.85
    if trial.activity in ("stand", "squat"):
        assert shares["both feet"] >= 0.98


@pytest.mark.parametrize("name", TRIALS)
def test_force_and_zmp_from_a_noisy_camera(trials, name, live):
    trial = trials[name]
    assert (noisy_errors(trial, live, range(3)) <= LIMITS[trial.activity][1]).all()


@pytest.mark.parametrize("name", WALKS)
def test_dropouts_outliers_and_jitter_cost_under_a_quarter(trials, name, live):
    sound, faulty = (noisy_errors(trials[name], live, range(10), each) for each in (False, True))
    assert (faulty < 1.25 * sound).all()


@pytest.mark.parametrize("name", WALKS)
def test_the_velocity_interval_is_honest(trials, name):
    assert 0.90 <= velocity_coverage(trials[name], range(10)) <= 0.99


def test_real_markerless_balancing_gives_a_steady_force(data, live):
    assert markerless_scatter(data, live)[2] < (7.0 if live else 5.0)


def test_noisy_jumps_show_no_belt(data, live):
    jumps = load_trials(data, "gait/jump_*/plates.csv")
    assert jumps
    for trial in jumps:
        for seed in range(4):
            assert not np.any(trial.estimate(as_camera(trial.track, seed), live).ground.velocity)


@pytest.mark.parametrize("name", ["kinect1_s4_walk", "opencap_walk_cameras", "wham_walk"])
def test_a_real_tracker_beats_assuming_body_weight_in_a_walk(data, name):
    up, level, _, trivial_up, trivial_level, inside = Recording(data / "camera" / name).figures(
        FITTED
    )
    assert up < 0.85 * trivial_up and level < 0.6 * trivial_level and inside > 75


def test_a_subject_who_is_left_out_has_no_say_in_the_fit():
    Line, Run = namedtuple("Line", "slope"), namedtuple("Run", "subject slope")
    runs = [Run("a", 1.2), Run("b", 1.4), Run("c", 2.0)]
    found = held_out(runs, lambda run, line: np.full(100, line.slope - run.slope), Line(1.0), [1.0])
    assert [found[name].slope for name in "abc"] == pytest.approx((1.7, 1.6, 1.3), abs=0.01)
