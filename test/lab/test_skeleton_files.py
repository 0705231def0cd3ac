"""BVH, Kinect v2 CSV and FreeMoCap's CSV."""

import numpy as np
import pytest
from lab_trials import Y_UP, joints, points_of, true_points, worst
from numpy.testing import assert_allclose
from recording_helpers import keypoints_of, opened
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.human.inputs.layouts import POINTS, load_layout
from centroidal_ros.settings import Settings

MOTIONBUILDER = "UpLeg Leg Foot Arm ForeArm Hand"
ANGLES = np.random.default_rng(0).uniform(-20, 20, (5, 13, 3))  # [°] of each joint


def bvh_text(bones=MOTIONBUILDER, order="ZXY", size=1.0, prefix=""):
    """A skeleton in cm with y up, that faces +z."""
    channels = " ".join(f"{axis}rotation" for axis in order)

    def chain(names, offsets):
        offset = "OFFSET " + " ".join(str(size * value) for value in offsets[0])
        if not names:
            return f"End Site\n{{\n{offset}\n}}\n"
        below = chain(names[1:], offsets[1:])
        return f"JOINT {prefix}{names[0]}\n{{\n\t{offset}\nCHANNELS 3 {channels}\n{below}}}\n"

    text = f"HIERARCHY\nROOT {prefix}Hips\n{{\nOFFSET 5 5 5\n"
    text += f"CHANNELS 6 Xposition Yposition Zposition {channels}\n"
    for side, x in (("Left", 1), ("Right", -1)):
        names = [side + bone for bone in bones.split()]
        text += chain(names[:3], [(9 * x, 0, 0), (0, -42, 0), (0, -43, 0), (0, -6, 15)])
        text += chain(names[3:], [(18 * x, 52, 0), (0, -28, 0), (0, -26, 0), (0, -8, 0)])
    rows = (" ".join(map(str, [10 * size, 93 * size, 0.0, *row.ravel()])) for row in ANGLES)
    return text + "}\nMOTION\nFrames: 5\nFrame Time: 0.01\n" + "\n".join(rows) + "\n"


def left_toe(order):
    """(N, 3) [m] with z up, by scipy's rotations."""
    root, hip, knee, ankle = (Rotation.from_euler(order, ANGLES[:, n], True) for n in range(4))
    shank = knee.apply(ankle.apply((0, -6, 15)) + np.array((0, -43, 0)))
    leg = hip.apply(shank + np.array((0, -42, 0))) + np.array((9, 0, 0))
    return (root.apply(leg) + np.array((10, 93, 0))) @ Y_UP.T / 100


@pytest.mark.parametrize(
    "bones, order, size, prefix",
    [
        (MOTIONBUILDER, "ZXY", 1.0, ""),
        (MOTIONBUILDER, "XYZ", 1 / 2.54, "mixamorig:"),
        ("Hip Knee Ankle Shoulder Elbow Wrist", "YXZ", 0.01, ""),
        ("Thigh Calf Foot UpperArm Forearm Hand", "ZYX", 10.0, "Bip01 "),
    ],
)
def test_bvh_in_any_naming_order_and_unit(tmp_path, bones, order, size, prefix):
    path = tmp_path / "walk.bvh"
    path.write_text(bvh_text(bones, order, size, prefix))
    points = points_of(path)
    assert_allclose(points[:, POINTS.index("left_toe")], left_toe(order), atol=1e-9)
    assert_allclose(np.linalg.norm(points[:, 2] - points[:, 8], axis=1), 0.28)
    assert_allclose(keypoints_of(path)[0], np.arange(5) * 1e7)


def test_bvh_in_no_usual_unit_is_given_a_usual_size(tmp_path):
    path, log = tmp_path / "walk.bvh", RecordingLog()
    path.write_text(bvh_text(size=0.177))
    assert_allclose(points_of(path, log)[:, 14], left_toe("ZXY"), atol=0.03)
    assert "skeleton.scale" in log.warnings["unknown unit"]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("OFFSET 5 5 5", "OFFSET 5 five 5", "row 4.*five"),
        ("CHANNELS 6", "CHANNELS 5", "row 5"),
        ("}\nMOTION", "MOTION", "before the hierarchy is complete"),
        ("Frames: 5\n", "", "lacks 'Frames:'"),
        ("Time: 0.01", "Time: 0", "--fps"),
        ("LeftLeg", "Bone7", "do not place left_knee"),
    ],
)
def test_a_damaged_bvh_is_refused_with_the_cause(tmp_path, old, new, message):
    path = tmp_path / "walk.bvh"
    path.write_text(bvh_text().replace(old, new))
    with pytest.raises(cr.CentroidalError, match=message):
        points_of(path)


def test_a_bvh_that_is_cut_short(tmp_path):
    path, log = tmp_path / "walk.bvh", RecordingLog()
    path.write_text(bvh_text()[:-200])
    assert len(points_of(path, log)) == 4 and "4 of 5 frames" in log.warnings["truncated file"]
    path.write_text(bvh_text()[:300])
    with pytest.raises(cr.CentroidalError, match=r"cut short|row \d+"):
        opened(path)


@pytest.mark.parametrize("per_second", [1e7, 1e3, 1.0, None])
def test_kinect_rows_with_stamps_in_any_unit_or_none(tmp_path, per_second):
    rows = np.full((60, 25, 4), 2.0)
    for point, (index,) in load_layout(Settings(layout="kinect25")).sources.items():
        rows[:, index, :3] = true_points()[::2, POINTS.index(point)] @ Y_UP
    rows[7, 5, 3], rows[8, 5, 3] = 0, 1  # the left elbow is not tracked, then inferred
    times = np.arange(60) / 30 + (9000 if per_second else 0)
    table = np.c_[times * (per_second or 1), rows.reshape(60, -1)][:, per_second is None :]
    np.savetxt(path := tmp_path / "kinect.csv", table, "%.15g", ",", newline=",\n")
    expected = true_points()[::2]
    expected[7, 8] = expected[:, 12:14] = np.nan
    assert_allclose(points_of(path), expected, atol=1e-9)
    assert_allclose(keypoints_of(path)[0] / 1e9, times, atol=1e-6)


@pytest.mark.parametrize("prefix, empty", [("body_", ""), ("", ""), ("body_", "timestamp,")])
def test_freemocaps_body_table_needs_no_options(tmp_path, prefix, empty):
    points = {name.replace("toe", "foot_index"): track for name, track in joints().items()}
    header = empty + ",".join(f"{prefix}{name}_{axis}" for name in points for axis in "xyz")
    rows = (
        "," * bool(empty) + ",".join(map(str, row)) for row in 1000 * np.hstack([*points.values()])
    )
    (path := tmp_path / "body_3d_xyz.csv").write_text("\n".join((header, *rows)))
    log = RecordingLog()
    assert worst(points_of(path, log)) < 1e-9
    assert_allclose(np.diff(keypoints_of(path)[0]), 1e9 / 30, atol=1)
    assert "30 frames" in (said := " ".join(log.information)) and "'mm'" in said
