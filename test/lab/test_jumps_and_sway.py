"""A jump and a sway whose figures are known in closed form."""

import json

import numpy as np
import pytest
from lab_trials import RATE, write_trc
from recording_helpers import analyze

from centroidal_ros.demo.person import KEYPOINTS, person_track

MASS, GRAVITY, PUSH = 70, 9.81, 0.3
STANDING = dict(zip(KEYPOINTS, person_track().positions[0], strict=True))
FEET = ("ankle", "heel", "toe")


def summary(folder, body, feet):
    """The feet move by `feet` (N, 3), and all else by `body`."""
    points = {n: at + (feet if n.endswith(FEET) else body) for n, at in STANDING.items()}
    path = write_trc(folder / "trial.trc", points)
    exact = "-p", "skeleton.accuracy:=0.002"  # the shanks stretch, as if by a camera's error
    assert analyze(path, "--mass", MASS, *exact, "--json", folder / "out.json") == 0
    return json.loads((folder / "out.json").read_text())["recordings"][0]


@pytest.mark.parametrize("speed", [1.5, 2.5])
def test_a_jump(tmp_path, speed):
    """A crouch, a push whose force ends at zero at 3 s, and the same backwards."""
    fine = np.arange(-3, 0.5, 1e-4)
    phase = np.clip(fine / PUSH + 1, 0, 1)
    arch, fall = np.sin(np.pi * phase), phase**8
    peak = (speed + GRAVITY * PUSH / 9) * np.pi / (2 * PUSH)
    acceleration = peak * arch - GRAVITY * fall
    velocity = np.cumsum(acceleration) * 1e-4
    rise = np.cumsum(velocity) * 1e-4
    crouch = np.interp(0, fine, rise) * (1 - np.cos(np.pi * np.clip(fine + PUSH + 1, 0, 1))) / 2
    times = speed / GRAVITY - np.abs(np.arange(0, 6, 1 / RATE) - 3 - speed / GRAVITY)
    body = np.interp(times, fine, rise - crouch)
    found = summary(tmp_path, np.outer(body, (0, 0, 1)), np.outer(body * (times > 0), (0, 0, 1)))
    (jump,) = found["jumps"]
    assert jump["time"] == pytest.approx(3, abs=0.03)  # smoothing delays so abrupt a take-off
    then = speed - GRAVITY * (jump["time"] - 3)
    assert jump["height"] == pytest.approx(then**2 / 2 / GRAVITY, abs=0.01)
    assert jump["impulse"] == pytest.approx(MASS * then, rel=0.03)
    power = (MASS * (GRAVITY + acceleration) * velocity).max()
    assert jump["peak_power"] == pytest.approx(power, rel=0.15)  # as against plates


@pytest.mark.parametrize("noise", [0.0, 0.0005])
def test_sway_on_a_circle(tmp_path, noise):
    angles, radius = np.pi / 2 * np.arange(0, 12, 1 / RATE), 0.01
    circle = radius * np.column_stack((np.cos(angles), np.sin(angles), 0 * angles))
    jitter = np.random.default_rng(0).normal(0, noise, circle.shape)
    found = summary(tmp_path, circle + jitter, circle)
    (sway,) = found["sway"]
    assert sway["path"] == pytest.approx(3 * 2 * np.pi * radius, rel=0.05)
    assert sway["area"] == pytest.approx(np.pi * 5.991 * radius**2 / 2, rel=0.08)
    assert not found["jumps"]


@pytest.mark.parametrize("trial", ["run_h2", "squat_oc4", "walk_oc4"])
def test_runs_squats_and_walks_have_neither(data, tmp_path, trial):
    words = "--mass", MASS, "--json", tmp_path / "out.json"
    assert analyze(data / "gait" / trial / "keypoints.csv", *words) == 0
    (found,) = json.loads((tmp_path / "out.json").read_text())["recordings"]
    assert (found["jumps"], found["sway"]) == ([], [])
