"""Marker sets, joint centres, standing trials and subjects."""

import numpy as np
import pytest
from lab_trials import Y_UP, joints, markers, points_of, walk, worst, write_trc
from numpy.testing import assert_allclose
from recording_helpers import opened
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.human.inputs.layouts import POINTS
from centroidal_ros.human.inputs.marker_sets import find_markers
from centroidal_ros.recordings.lab.point_names import load_marker_sets, marker_set_names
from centroidal_ros.recordings.limits import CHUNK_ROWS

MEDIAL, LEGS = ("KNM", "MED"), [0, 1, 4, 5, 6, 7]


@pytest.fixture
def trc(tmp_path):
    return lambda points, name="trial", **more: write_trc(tmp_path / f"{name}.trc", points, **more)


def with_clusters(points):
    """Two more markers on each thigh and shank."""
    for side in "LR":
        for wand, lateral, medial in (("THI", "KNE", "KNM"), ("TIB", "ANK", "MED")):
            a, b, c = (points[side + name] for name in (wand, lateral, medial))
            normal = np.cross(b - a, c - b)
            normal *= 0.07 / np.linalg.norm(normal, axis=1, keepdims=True)
            points[f"{side}{wand[:2]}AP"] = a + normal
            points[f"{side}{wand[:2]}AD"] = (a + c) / 2 + normal
    return points


def test_markers_give_the_joints_under_them(trc):
    log = RecordingLog()
    assert worst(points_of(trc(markers()), log)) < 0.001
    assert "Plug-in Gait" in " ".join(log.information) and not log.problems()


def test_hips_and_shoulders_follow_the_published_regressions(trc):
    points = markers()
    for name, place in {
        "LASI": (0, 0.15, 1), "RASI": (0, -0.15, 1), "LPSI": (-0.2, 0.04, 1),
        "RPSI": (-0.2, -0.04, 1), "LSHO": (-0.0579, 0.2, 1.5), "RSHO": (-0.0579, -0.2, 1.5),
    }.items():  # fmt: skip
        points[name][:] = place
    found = points_of(trc(points), up="y")[0]
    assert_allclose(found[1], (-0.0579, -0.1063, 1 - 0.1009), atol=1e-6)
    assert_allclose(found[2], (-0.0579, 0.2, 1.5 - 0.068), atol=1e-6)


def test_without_medial_markers_the_joints_are_inside_the_lateral_ones(trc):
    assert worst(points_of(trc(markers(MEDIAL)))) < 0.003


def test_clusters_carry_what_only_the_standing_trial_has(trc):
    full = with_clusters(markers())
    turn = Rotation.from_euler("z", 100, degrees=True)
    standing = trc({n: turn.apply(p[40:41].repeat(3, axis=0)) for n, p in full.items()}, "static")
    trial = trc({n: p for n, p in full.items() if not n.endswith((*MEDIAL, "KNE", "ANK"))})
    log = RecordingLog()
    assert worst(points_of(trial, log, static=standing)) < 0.001
    assert not log.problems()
    with pytest.raises(cr.CentroidalError, match=r"left_knee.*--static"):
        opened(trial)


def test_a_standing_trial_of_someone_else_is_pointed_out(trc):
    full, log = with_clusters(markers()), RecordingLog()
    points_of(trc(full), log, static=trc({n: 1.25 * p for n, p in full.items()}, "static"))
    assert "another person" in log.warnings["other standing trial"]
    with pytest.raises(cr.CentroidalError, match="has other markers"):
        opened(trc(full), static=trc(joints(), "static"))


@pytest.mark.parametrize("lost", ["LASI", "RPSI", "LKNE", "RMED", "LSHO", "LFHD", "RWRA"])
def test_a_hidden_marker_is_carried_by_its_segment(trc, lost):
    points = markers()
    points[lost][20:80] = 0.0 if lost == "LASI" else np.nan
    assert worst(points_of(trc(points))) < (0.02 if lost == "LSHO" else 0.002)


@pytest.mark.parametrize("lost", [("LASI", "RMED", "LFHD"), ("RPSI", "LKNE", "RWRA")])
def test_a_marker_may_stay_hidden_to_the_end_of_a_long_trial(trc, lost):
    passes = CHUNK_ROWS // len(walk()) + 2
    points = {name: np.tile(track, (passes, 1)) for name, track in markers().items()}
    for name in lost:
        points[name][CHUNK_ROWS - 50 :] = np.nan
    assert worst(points_of(trc(points))[-len(walk()) :]) < 0.002


@pytest.mark.parametrize("labelled", [False, True])
def test_a_set_of_the_legs_alone_gives_an_upright_trunk_and_says_so(trc, labelled):
    log = RecordingLog()
    empty = {name: track * np.nan for name, track in markers().items() if labelled}
    path = trc(empty | markers(("SHO", "ELB", "WRA", "WRB", "HD", "C7", "STRN")))
    points = points_of(path, log)
    assert worst(points, LEGS) < 0.001 and worst(points, [2, 3]) < 0.06
    assert "upright" in log.warnings["trunk not seen"]
    whole = cr.analyze(trc(markers(), "whole"), mass=70)
    assert np.abs(cr.analyze(path, mass=70).com - whole.com).max() < 0.03


@pytest.mark.parametrize("unnamed", [True, False])
def test_segments_that_are_not_seen_are_named(trc, unnamed):
    points, log = joints(), RecordingLog()
    for name in ("left_elbow", "left_wrist", "right_wrist"):
        points[name] = points[name] * np.nan
    points_of(trc({n: p for n, p in points.items() if not unnamed or np.isfinite(p).all()}), log)
    assert list(log.information)[-1].endswith("left upper arm, left and right forearm.")


def test_a_live_estimator_names_them_too(caplog):
    with caplog.at_level("INFO"):
        cr.PersonEstimator(mass=70, keypoints=[name for name in joints() if "wrist" not in name])
    assert "proportions: left and right forearm." in caplog.text


@pytest.mark.parametrize("name", marker_set_names())
def test_each_built_in_set_is_told_by_its_names(name):
    (own,) = load_marker_sets(name)
    names = [choices[0] for choices in own.landmarks.values()]
    names += [member for members in own.clusters.values() for member in members]
    found = find_markers(names, [], load_marker_sets(None))
    assert found.title == own.title and all(map(found.has, POINTS[:8]))
    assert {key: found.landmarks[key] for key in own.landmarks} == {
        key: place for place, key in enumerate(own.landmarks)
    }


def test_named_joints_are_not_taken_for_markers(trc):
    pelvis = {name: track for name, track in markers().items() if name.endswith("SI")}
    assert worst(points_of(trc(joints() | pelvis))) < 1e-6


def renamed(points, **names):
    return {name[0] + names.get(name[1:], name[1:]): track for name, track in points.items()}


CORTEX = {"KNE": ".Knee", "KNM": ".MedialKnee", "ANK": ".Ankle", "MED": ".MedialAnkle"}


@pytest.mark.parametrize("pelvis", [True, False])
def test_a_marker_called_hip_is_on_the_skin_beside_it(trc, pelvis):
    points = renamed(markers(() if pelvis else ("SI",)), SHO=".Shoulder", **CORTEX)
    left, right = joints()["left_hip"], joints()["right_hip"]
    points |= {"L.Hip": left + (left - right) / 2, "R.Hip": right + (right - left) / 2}
    assert worst(points_of(trc(points))) < 0.001


def test_cmu_names_behind_a_subjects(trc):
    points = renamed(markers(MEDIAL), ASI="FWT", PSI="BWT", TIB="SHN")
    assert worst(points_of(trc({f"Justin:{n}": p for n, p in points.items()}))) < 0.003


def test_a_skeleton_exported_as_points(trc):
    bones = {"hip": "Thigh", "knee": "Leg", "ankle": "Foot", "shoulder": "Arm", "wrist": "Hand"}
    parts = ((*name.split("_"), track) for name, track in joints().items())
    points = {side.title() + bones.get(part, part.title()): track for side, part, track in parts}
    assert worst(points_of(trc(points)), slice(16)) < 1e-6


def test_of_a_repeated_name_the_first_point_is_taken(trc):
    path = trc(markers() | {"again": markers()["C7"]})
    path.write_text(path.read_text().replace("again", "LKNE"))
    assert worst(points_of(path, static=path)) < 0.001


@pytest.mark.parametrize("without", [(), MEDIAL])
def test_left_handed_axes_give_the_mirror_image(trc, without):
    mirrored = {name: track * (1, -1, 1) for name, track in markers(without).items()}
    true, found = (cr.analyze(trc(points), mass=70) for points in (markers(without), mirrored))
    assert_allclose(found.com, true.com * (1, -1, 1), atol=1e-3)
    assert_allclose(found["margin.xcom"], true["margin.xcom"], atol=1e-3)
    assert "left-handed" in " ".join(found.warnings) and not true.warnings


def test_unknown_names_are_listed_with_a_set_to_fill_in(trc, tmp_path):
    path = trc(renamed(markers(), KNE="genou"))
    with pytest.raises(cr.CentroidalError, match=r"The file has C7, .*Lgenou") as refusal:
        opened(path)
    form = str(refusal.value).partition("--marker-set: ")[2]
    (tmp_path / "own.yaml").write_text(form.replace("NAME", "Lgenou", 1).replace("NAME", "Rgenou"))
    assert worst(points_of(path, marker_set=tmp_path / "own.yaml"), slice(16)) < 0.001


OWN_SET = """
landmarks:
  asis: m<side>ASI
  psis: [other_<side>, m<side>PSI]
  acromion: m<side>SHO
  knee_lateral: m<side>KNE
  left_ankle: centre
  right_ankle_lateral: mRANK
  right_ankle_medial: mRMED
"""


def test_a_users_own_set(trc, tmp_path):
    (tmp_path / "own.yaml").write_text(OWN_SET)
    path = trc({f"m{n}": p for n, p in markers().items()} | {"centre": joints()["left_ankle"]})
    assert worst(points_of(path, marker_set=tmp_path / "own.yaml"), slice(8)) < 0.003
    with pytest.raises(cr.CentroidalError, match="--marker-set"):
        opened(path)


@pytest.mark.parametrize(
    "text, message",
    [
        ("- LASI", "needs 'landmarks:'"),
        ("landmarks: {assis: <side>ASI}", "Closest: 'asis'"),
        ("landmarks: {asis: LASI}", "left_asis and right_asis"),
        ("landmarks: {sacrum: {a: b}}", "a marker's name"),
        ("landmarks: {sacrum: S}\ncluster: {}", "Closest: 'clusters'"),
        ("landmarks: {sacrum: S}", "do not place left_hip"),
    ],
)
def test_a_faulty_set_is_refused(trc, tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(cr.CentroidalError, match=message):
        opened(trc(markers()), marker_set=tmp_path / "own.yaml")


def test_a_payload_may_be_at_a_marker(trc):
    path = trc(markers())
    bare = cr.analyze(path, mass=70)
    laden = cr.analyze(path, mass=70, parameters={"payloads.p.mass": 70.0, "payloads.p.at": "C7"})
    assert_allclose(2 * laden.com - bare.com, markers()["C7"], atol=0.003)


@pytest.mark.parametrize("mark", [":", "_"])
def test_a_subject_is_chosen_by_name(trc, mark):
    shifts = {"Anna": 0.0, "Bo": 2.0}
    points = {f"{who}{mark}{n}": p + d for who, d in shifts.items() for n, p in markers().items()}
    path, log = trc(points | {f"Ball{mark}top": walk()[:, 0]}), RecordingLog()
    assert opened(path).people == ("Anna", "Bo")
    assert worst(points_of(path, parameters={"skeleton.person_id": "bo"}) - 2.0) < 0.001
    assert worst(points_of(path, log)) < 0.001
    assert "the first of Anna, Bo" in " ".join(log.information)
    with pytest.raises(cr.CentroidalError, match=r"nobody called 'Cy'.*Anna, Bo"):
        opened(path, parameters={"skeleton.person_id": "Cy"})


@pytest.mark.parametrize("up", [None, "y"])
def test_tilted_axes_are_pointed_out_with_a_pose_that_cures_them(trc, up):
    path = trc(markers(), axes=Rotation.from_euler("x", 20, degrees=True).as_matrix() @ Y_UP)
    log, cured = RecordingLog(), RecordingLog()
    points_of(path, log, up=up)
    pose = [float(x) for x in log.warnings["tilted axes"].partition(":=[")[2][:-1].split(",")]
    recording = opened(path, cured, up=up, parameters={"skeleton.camera_pose": pose})
    vertical = recording.file_to_world[2, :3] @ Y_UP.T
    assert_allclose(vertical, (0, np.sin(np.radians(20)), np.cos(np.radians(20))), atol=0.04)


def test_sitting_is_not_a_tilt(trc):
    points, log = {name: track.copy() for name, track in joints().items()}, RecordingLog()
    for name, track in points.items():
        if not name.endswith(("knee", "ankle", "heel", "toe")):
            track -= (0.4, 0.0, 0.4)
    points_of(trc(points), log)
    assert not log.problems()
