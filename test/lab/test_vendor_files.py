"""Vicon's CSV and Xsens's MVNX."""

import numpy as np
import pytest
from lab_trials import RATE, joints, markers, points_of, worst
from numpy.testing import assert_allclose
from recording_helpers import as_text, keypoints_of

import centroidal_ros as cr
from centroidal_ros.analysis.run import RecordingLog

DEVICES = [["Devices"], ["1000"], ["", "", "Plate - Force"], ["Frame", "Sub Frame", "Fx"]]
DEVICES += [["", "", "N"], *([str(1 + n // 10), str(n % 10), "0.5"] for n in range(300)), []]


def trajectories(first=61):
    names = [cell for name in markers() for cell in (f"Sam:{name}", "", "")]
    rows = [["Trajectories"], [str(RATE)], ["", "", *names, "Sam:LASI", "", ""]]
    rows += [["Frame", "Sub Frame", *"XYZ" * len(markers()), "X'", "Y'", "Z'"]]
    rows += [["", "", *["mm"] * len(names), *["mm/s"] * 3]]
    for frame, row in enumerate(1000 * np.hstack(list(markers().values())), first):
        rows.append([str(frame), "0", *map("{:.3f}".format, row), "1", "2", "3"])
    return [*rows, []]


@pytest.mark.parametrize(
    "text",
    [
        as_text(trajectories()),
        as_text(DEVICES + trajectories()),
        as_text(trajectories() + DEVICES, ";").replace(".", ","),
    ],
    ids=["alone", "after the devices", "before them, from a spreadsheet"],
)
def test_vicon_csv(tmp_path, text):
    (path := tmp_path / "walk.csv").write_text(text, "utf-8-sig")
    log = RecordingLog()
    assert worst(points_of(path, log)) < 0.001 and not log.problems()
    assert_allclose(keypoints_of(path)[0] / 1e9, 1 + np.arange(120) / RATE)


def test_vicon_csv_without_markers_says_what_to_export(tmp_path):
    (path := tmp_path / "walk.csv").write_text(as_text(DEVICES))
    with pytest.raises(cr.CentroidalError, match="Devices, but no Trajectories"):
        points_of(path)


def mvnx():
    """Every segment is turned by 90° about z."""
    parts = {"UpperLeg": "hip", "LowerLeg": "knee", "Foot": "ankle", "Toe": "toe"}
    parts |= {"UpperArm": "shoulder", "ForeArm": "elbow", "Hand": "wrist"}
    sides = "Right", "Left"
    origins = {s + name: joints()[f"{s.lower()}_{x}"] for s in sides for name, x in parts.items()}
    heel = '<points><point label="pLeftHeelFoot"><pos_b>-.04 0 -.08</pos_b></point></points>'
    text = f'<mvnx xmlns="http://www.xsens.com/mvn/mvnx"><subject frameRate="{RATE}"><segments>'
    text += "".join(f'<segment label="{n}">{heel * (n == "LeftFoot")}</segment>' for n in origins)
    text += f'</segments><frames><frame type="tpose"><position>{"1 " * 42}</position></frame>'
    for index, row in enumerate(np.hstack(list(origins.values()))):
        text += f'<frame index="{index}" type="normal"><position>{" ".join(map(str, row))}'
        text += f"</position><orientation>{'0.7071 0 0 0.7071 ' * 14}</orientation></frame>"
    return text + "</frames></subject></mvnx>"


def test_mvnx(tmp_path):
    (path := tmp_path / "walk.mvnx").write_text(mvnx())
    points = points_of(path)
    assert worst(points, slice(12)) < 1e-9
    assert_allclose(points[:, 12] - points[:, 6], [(0, -0.04, -0.08)] * 120, atol=1e-9)
    assert_allclose(keypoints_of(path)[0] / 1e9, np.arange(120) / RATE)


def test_an_mvnx_that_is_cut_short_gives_what_it_has(tmp_path):
    (path := tmp_path / "walk.mvnx").write_text(mvnx()[:-100])
    log = RecordingLog()
    assert len(points_of(path, log)) == 119 and "truncated file" in log.warnings
    path.write_text(mvnx()[:300])
    with pytest.raises(cr.CentroidalError, match="no frames"):
        points_of(path)
