"""Each fault is put into a sound motion, in a known amount, and has to come out."""

import dataclasses

import numpy as np
import pytest
from clip_making import FPS, MODEL, SETTINGS, STEPS, audit, gmr, save, standing
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.clips.findings import FAULT, findings, verdict
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.settings import SiteSettings

TIMES = np.arange(100) / FPS
FLIGHT = slice(101, 124)  # the frames of the hop


def faults(audited):
    return " ".join(text for level, text, *_ in findings(audited) if level == FAULT)


def fault(audited, words):
    (found,) = (each for each in findings(audited) if each.level == FAULT and words in each.text)
    return found


def moved(fields, axis, offset):
    position = fields["root_pos"].copy()
    position[:, axis] += offset
    return {**fields, "root_pos": position}


def labels(frames=250, off=FLIGHT):
    contact = np.ones((frames, 2))
    contact[off] = 0.0
    return contact


@pytest.mark.parametrize("make", [gmr, standing, lambda: gmr(STEPS)])
def test_a_sound_motion_has_no_fault(make):
    assert faults(audit(make())) == ""


def test_steps_are_found_from_geometry():
    figures = audit(gmr(STEPS)).figures()
    assert (figures["gait"], figures["airborne"], figures["gravity_ratio"]) == ("walk", 0.0, None)
    assert figures["cadence"] == pytest.approx(60 / 0.65, rel=0.03)


@pytest.mark.parametrize("speed", [0.6, 0.85, 1.0, 1.3])
def test_gravity_goes_with_the_square_of_the_speed(speed):
    audited = audit({**gmr(), "fps": FPS * speed})
    assert audited.gravity_ratio == pytest.approx(speed**2, rel=0.005)
    assert audited.retime_factor == pytest.approx(1 / speed, rel=0.005)
    assert ("--retime" in faults(audited)) == (speed != 1.0)


def test_a_jump_at_a_quarter_of_its_rate_is_not_taken_for_hovering():
    audited = audit({**gmr(), "fps": FPS / 4, "contacts": labels()})
    assert audited.retime_factor == pytest.approx(4.0, rel=0.005)
    assert not audited.share("hovering")


def test_a_flight_is_found_on_a_floor_that_drifts_and_shakes():
    jitter = np.random.default_rng(0).normal(0.0, 3e-4, 250)
    (flight,) = audit(moved(gmr(), 2, np.linspace(0.14, 0.05, 250) + jitter)).flights
    assert flight.start == pytest.approx(FLIGHT.start, abs=2)
    assert flight.vertical_acceleration == pytest.approx(-9.81, abs=3 * flight.uncertainty)


@pytest.mark.parametrize("stated", [{}, {"contacts": labels(100, slice(15, 85))}])
def test_hovering_is_no_reason_to_retime(stated):
    audited = audit({**moved(standing(), 2, 0.1 * np.sin(np.pi * TIMES)), **stated})
    assert audited.retime_factor is None
    assert audited.figures()["hover_height"] == pytest.approx(0.1, abs=1e-3)
    assert "Hovering" in faults(audited)


def test_penetration_is_measured_from_the_given_floor():
    sunk = moved(standing(), 2, -0.03)
    assert audit(sunk).figures()["ground_penetration"] == pytest.approx(0.03, abs=1e-4)
    assert "penetration" in faults(audit(sunk))
    assert faults(audit(sunk, dataclasses.replace(SETTINGS, ground_height=-0.03))) == ""


def test_sliding():
    audited = audit(moved(standing(), 0, 0.3 * TIMES))
    assert audited.sliding_speed == pytest.approx(0.3, rel=0.03)
    assert "sliding" in faults(audited)
    belt = dataclasses.replace(SETTINGS, ground_velocity=(0.3, 0.0))
    assert faults(audit(moved(standing(), 0, 0.3 * TIMES), belt)) == ""


def test_joint_limits_name_the_joint():
    fields, elbow = standing(), MODEL.joint_names.index("left_elbow")
    fields["dof_pos"][50:, elbow] = MODEL.upper_limits[elbow] + 0.2
    step = abs(fields["dof_pos"][50, elbow] - fields["dof_pos"][49, elbow])
    figures = audit(fields).figures()
    assert figures["position_limits"] == pytest.approx({"left_elbow": 0.2})
    share = step * FPS / MODEL.velocity_limits[elbow]
    assert figures["velocity_limits"] == pytest.approx({"left_elbow": share})


def test_limits_name_each_joints_frames_worst_first():
    fields, (left, right) = standing(), map(MODEL.joint_names.index, ("left_elbow", "right_elbow"))
    for frames, joint, excess in (
        (slice(10, 30), left, 0.1),
        (slice(50, 56), left, 0.3),
        (80, right, 0.2),
    ):
        fields["dof_pos"][frames, joint] = MODEL.upper_limits[joint] + excess
    found = fault(audit(fields), "Position limits")
    assert found.places == ((50, 55, "left_elbow"), (80, 80, "right_elbow"), (10, 29, "left_elbow"))
    assert "left_elbow by 0.300 (frames 50 to 55), right_elbow by 0.200 (frame 80)" in found.text


def test_the_foot_that_sinks_is_named_with_its_frames():
    fields = standing()
    fields["dof_pos"][30:45, MODEL.joint_names.index("right_ankle_pitch")] += 0.4
    found, foot = fault(audit(fields), "penetration"), MODEL.feet[1].name
    assert "right" in foot and found.places == ((30, 44, foot),)
    assert f"({foot}, frames 30 to 44)" in found.text


def test_the_foot_that_slides_is_named_with_its_frames():
    fields = {**standing(), "contacts": labels(100, slice(0))}
    fields["dof_pos"][:, MODEL.joint_names.index("left_hip_pitch")] -= (
        np.clip(TIMES - 0.4, 0, 0.3) / 2
    )
    ((first, last, foot),) = fault(audit(fields), "sliding").places
    assert "left" in foot and (first, last) == pytest.approx((41, 70), abs=2)


def test_a_flight_and_a_hover_are_named_by_their_frames():
    slow = fault(audit({**gmr(), "fps": 80, "contacts": labels()}), "too slow")
    assert slow.places == ((101, 123, ""),) and "frames 101 to 123" in slow.text
    lifted = moved(standing(), 2, 0.1 * ((TIMES >= 0.2) & (TIMES < 0.7)))
    lifted["contacts"] = labels(100, slice(0))
    assert fault(audit(lifted), "Hovering").places == ((20, 69, ""),)


def test_a_spin_that_starts_in_mid_air():
    fields = {**gmr(), "contacts": labels()}
    angle = 0.5 * 30.0 * (np.clip(np.arange(250) - 101, 0, 23) / FPS) ** 2
    turn = Rotation.from_rotvec(np.outer(angle, (0.0, 0.0, 1.0)))
    audited = audit(
        {**fields, "root_rot": (turn * Rotation.from_quat(fields["root_rot"])).as_quat()}
    )
    assert audited.flights[0].momentum_drift > 10 * audit(fields).flights[0].momentum_drift
    assert "Angular momentum drifts" in faults(audited)


def test_standing_on_one_foot_without_shifting_the_weight_is_infeasible():
    contact = labels(100, slice(0))
    contact[50:, 0] = 0.0
    audited = audit({**standing(), "contacts": contact})
    assert audited.figures()["contact_source"] == "clip"
    assert audited.share("infeasible wrench") == pytest.approx(0.47)  # a difference spans 3 frames


def test_friction_decides_whether_a_sideways_push_is_feasible():
    fields = moved(standing(), 1, 0.5 * 1.5 * TIMES**2)  # needs μ = 0.15
    icy = dataclasses.replace(SETTINGS, friction=0.01)
    assert audit(fields).share("infeasible wrench") < 0.05
    assert audit(fields, icy).share("infeasible wrench") > 0.9


def test_swapped_contact_columns_are_put_right():
    truth = audit(gmr(STEPS)).contact
    np.testing.assert_array_equal(audit({**gmr(STEPS), "contacts": truth[:, ::-1]}).contact, truth)


def test_contacts_that_do_not_fit_give_way_to_geometry():
    audited = audit({**gmr(), "contacts": np.ones((250, 4))})
    assert (audited.figures()["contact_source"], len(audited.flights)) == ("geometry", 1)
    assert "contacts has shape (250, 4)" in faults(audited)


def test_a_body_on_its_back_is_judged_too():
    fields = standing()
    fields["root_pos"][:, 2] = 0.08
    fields["root_rot"][:] = Rotation.from_euler("y", -90, degrees=True).as_quat()
    audited = audit(fields)
    assert audited.gait.airborne == audited.share("infeasible wrench") == 0.0
    assert not audited.share("hovering") and MODEL.root_link in audited.figures()["other_contacts"]
    assert "sliding" in faults(audit(moved(fields, 0, 0.3 * TIMES)))
    assert audit(moved(fields, 0, 6.0 * TIMES**2)).share("infeasible wrench") > 0.9


def test_a_declared_cane_touches_with_its_own_radius():
    tip = np.array([0.0, 0.3, -standing()["root_pos"][0, 2]])
    cane = SiteSettings(at=MODEL.root_link, offset=tuple(tip))
    audited = audit(standing(), dataclasses.replace(SETTINGS, sites={"cane": cane}))
    assert (audited.figures()["other_contacts"], faults(audited)) == ({"cane": 1.0}, "")


def test_a_continuous_joint_may_wrap(tmp_path):
    urdf, fields = tmp_path / "x.urdf", standing()
    endless = URDF_PATH.read_text().replace(
        'waist_yaw" type="revolute', 'waist_yaw" type="continuous'
    )
    urdf.write_text(endless)
    fields["dof_pos"][:, MODEL.joint_names.index("waist_yaw")] = (TIMES - 0.5) % (2 * np.pi) - np.pi
    (entry,) = cr.audit(save(tmp_path / "x.pkl", fields), urdf)
    assert entry["faults"] == [] and entry["peak_velocity_share"] == pytest.approx(1 / 15)


def test_still_hands_do_not_excuse_a_lean():
    fields = standing()
    fields["root_rot"][:] = Rotation.from_euler("y", 20, degrees=True).as_quat()
    assert audit(fields).share("infeasible wrench") == 1.0


def test_a_clip_that_is_not_judged_is_not_clean():
    audited = audit({**standing(), "fps": 10})
    assert (verdict(audited, findings(audited)), audited.faults_per_frame) == ("drop", 1.0)
    assert audited.figures()["infeasible"] is None


@pytest.mark.parametrize("change", [{}, {"fps": 1}, {"fps": 100_000}])
def test_the_shortest_clip_at_any_rate(change):
    assert audit({**standing(3), **change}).figures()["frames"] == 3
