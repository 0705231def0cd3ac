"""Clips that others made, against values that were found independently."""

import dataclasses

import numpy as np
import pytest
from clip_making import SETTINGS, model_of, read_clips

import centroidal_ros as cr
from centroidal_ros.cli.main import main
from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.findings import findings
from centroidal_ros.recordings.recording import ClipOptions

G1, ASAP = "robot/g1_simulated/robot.urdf", "clips/asap/robot.urdf"
PI = "clips/beyondmimic/pi_plus_20dof.urdf"
SLOW_JUMPS = "slow_jumps/slow_jumps.pkl"


def audit(data, name, urdf, **changes):
    model = model_of(data / urdf)
    (clip,) = read_clips(data / "clips" / name, model)
    return Audit(dataclasses.replace(clip, **changes), model, SETTINGS)


def test_slow_jumps(data):
    audited = audit(data, SLOW_JUMPS, G1)
    assert [flight.frames for flight in audited.flights] == [21] * 5
    for flight in audited.flights:
        assert flight.vertical_acceleration == pytest.approx(-7.095, abs=5e-4)
    assert audited.gravity_ratio == pytest.approx(0.723, abs=5e-4)
    assert audited.retime_factor == pytest.approx(1.176, abs=5e-4)
    assert np.abs(audited.motion.com - audited.clip.fields["com_pos"]).max() < 1e-6
    assert audited.problems == []


def test_geometry_finds_the_simulators_contacts(data):
    stated, found = audit(data, SLOW_JUMPS, G1), audit(data, SLOW_JUMPS, G1, fields={})
    assert (found.labels, len(found.flights)) == (None, 5)
    assert (found.contact == stated.contact).mean() > 0.99


def test_retimed_slow_jumps_obey_gravity(data, tmp_path):
    out = tmp_path / "retimed.pkl"
    source = data / "clips" / SLOW_JUMPS
    assert main(["audit", str(source), "--urdf", str(data / G1), "--retime", str(out)]) == 0
    audited = audit(data, out, G1)
    falls = [flight.vertical_acceleration for flight in audited.flights]
    assert falls == pytest.approx([-9.81] * 5, abs=0.1)
    assert audited.share("infeasible wrench") < 0.02  # it is a simulation again
    assert audited.problems == []


@pytest.mark.parametrize(
    ("name", "start", "fall"), [("jump_degree_level2", 51, -9.84), ("CR7_level1", 46, -9.70)]
)
def test_asap_jumps(data, name, start, fall):
    (flight,) = audit(data, f"asap/{name}.pkl", ASAP).flights
    assert flight.start == pytest.approx(start, abs=2)
    assert flight.vertical_acceleration == pytest.approx(fall, abs=0.15)


def test_asap_mass_and_com(data):
    figures = audit(data, "asap/jump_degree_level2.pkl", ASAP).figures()
    assert figures["mass"] == pytest.approx(35.115, abs=5e-4)
    assert figures["first_com"] == pytest.approx((0.003136, -0.216213, 0.873857), abs=1e-6)


@pytest.mark.parametrize("name", ["asap/walk_level2.pkl", "gmt/walk_stand.pkl"])
def test_walks_have_no_flight(data, name):
    audited = audit(data, name, ASAP)
    assert (audited.flights, audited.gait.kind) == ([], "walk")


def test_apt_hovers(data):
    audited = audit(data, "asap/APT_level1.pkl", ASAP)
    assert (audited.gravity_ratio, audited.retime_factor) == (None, None)
    assert any(text.startswith("Hovering") for _, text, *_ in findings(audited))


def test_beyond_mimics_npz_and_csv_are_one_motion(data):
    npz = audit(data, "beyondmimic/pi_plus_right_big_kick.npz", PI)
    csv = audit(data, "beyondmimic/pi_plus_right_big_kick_cut.csv", PI)
    assert npz.robot.model.mass == pytest.approx(11.0, abs=0.005)
    assert (npz.clip.fps, csv.clip.fps, npz.problems, csv.problems) == (50, 30, [], [])
    for name in ("joint_position", "base_pose"):
        at_50, at_30 = getattr(npz.clip, name)()[::5], getattr(csv.clip, name)()[::3]
        np.testing.assert_allclose(at_50, at_30, atol=1e-3)


def test_sliding_betrays_quaternions_that_nothing_else_can(data):
    path, model = data / "clips/gmt/walk_stand.pkl", model_of(data / ASAP)
    (misread,) = read_clips(path, model, ClipOptions(quat_order="wxyz"))
    assert any("stiller foot" in text and "--quat-order xyzw" in text for text in misread.problems)
    assert "--quat-order" not in " ".join(read_clips(path, model)[0].problems)


@pytest.mark.parametrize("lag", [None, 0.0])
def test_analyze_keeps_every_frame_of_a_clip_whose_root_disagrees_with_its_legs(data, lag):
    clip = data / "clips/asap/CR7_level1.pkl"
    assert len(cr.analyze(clip, urdf=data / ASAP, lag=lag)) == 119
    assert len(cr.analyze(clip, urdf=data / ASAP, parameters={"compare_signals": True})) < 119
