"""Clips as people save them give the poses of the clean one."""

import numpy as np
import pytest
from clip_making import FPS, MODEL, STEPS, gmr, read, read_clips, rows, standing
from scipy.spatial.transform import Rotation

from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.files import is_clip
from centroidal_ros.recordings.recording import ClipOptions

ROWS = rows(gmr(STEPS))[:60]
JOINTS = len(MODEL.joint_names)
NAMES = ["x", "y", "z", "qx", "qy", "qz", "qw", *MODEL.joint_names]
UNITS = ["mm"] * 3 + ["1"] * 4 + ["deg"] * JOINTS
SCALED = ROWS * ([1000] * 3 + [1] * 4 + [180 / np.pi] * JOINTS)
INDEX, TIME = np.arange(60), 7 + np.arange(60) / FPS
NUMBERED = list(map(str, range(len(NAMES))))
TABLES = {  # the rows above the numbers, the columns, and the rate
    "pandas": ([["", *NUMBERED]], (INDEX, ROWS), 30),
    "pandas, read and saved again": ([["", "Unnamed: 0", *NUMBERED]], (INDEX, INDEX, ROWS), 30),
    "pandas with names": ([["", *NAMES]], (INDEX, ROWS), 30),
    "pandas without a header": ([], (INDEX, ROWS), 30),
    "frame and time": ([["Frame", "Time (s)", *NAMES]], (INDEX + 1, TIME, ROWS), FPS),
    "time without a header": ([], (TIME, ROWS), FPS),
    "rounded time": ([["t", *NAMES]], (np.round(INDEX / 30, 3), ROWS), 30),
    "any order": ([NAMES[::-1]], (ROWS[:, ::-1],), 30),
    "quaternion first": ([NAMES[3:] + NAMES[:3]], (ROWS[:, 3:], ROWS[:, :3]), 30),
    "time last": ([[*NAMES, "time_ms"]], (ROWS, 1000 * TIME), FPS),
    "row of units": ([["Walk"], ["time", *NAMES], ["ms", *UNITS]], (1000 * TIME, SCALED), FPS),
    "units by the names": ([list(map("{} [{}]".format, NAMES, UNITS))], (SCALED,), 30),
}


def write(path, head, columns):
    header = "\n".join(map(",".join, head))
    np.savetxt(path, np.column_stack(columns), "%.12g", ",", header=header, comments="")
    return path


@pytest.mark.parametrize("form", TABLES)
def test_a_table_gives_its_poses_and_rate(tmp_path, form):
    *content, fps = TABLES[form]
    assert is_clip(write(tmp_path / "x.csv", *content))
    (clip,) = read_clips(tmp_path / "x.csv", MODEL)
    np.testing.assert_allclose(
        np.hstack((clip.base_pose(), clip.joint_position())), ROWS, atol=1e-9
    )
    assert (clip.fps, clip.problems) == (fps, [])


def test_a_column_of_remarks_is_passed_over(tmp_path):
    header, *lines = write(tmp_path / "x.csv", [NAMES], [ROWS]).read_text().splitlines()
    (tmp_path / "x.csv").write_text("\n".join([header + ",Remarks", *(f"{e},ok" for e in lines)]))
    (clip,) = read_clips(tmp_path / "x.csv", MODEL)
    np.testing.assert_allclose(clip.joint_position(), ROWS[:, 7:], atol=1e-9)


def test_a_root_that_moves_evenly_along_x_is_no_time_column(tmp_path):
    values = rows({**standing(), "root_rot": np.tile([0.0, 0.0, 0.0, 1.0], (100, 1))})
    values[:, 0], values[:, 7] = np.arange(100) / 100, 0.0
    (clip,) = read_clips(write(tmp_path / "x.csv", [], [values]), MODEL)
    np.testing.assert_allclose(clip.base_pose(), values[:, :7])


def test_uneven_times_are_refused_unless_a_rate_is_given(tmp_path):
    path = write(tmp_path / "x.csv", [["time", *NAMES]], (TIME + 0.05 * (INDEX >= 20), ROWS))
    with pytest.raises(InputError, match="uneven at frame 20"):
        read_clips(path, MODEL)
    assert read_clips(path, MODEL, ClipOptions(fps=50))[0].fps == 50


def test_keypoints_with_an_orientation_are_no_clip(tmp_path):
    names = ["time", *NAMES[:7], *(f"{name}_{axis}" for name in "ab" for axis in "xyz")]
    assert not is_clip(write(tmp_path / "x.csv", [names], (TIME, ROWS[:, :13])))


def turned(fields, axis, degrees):
    turn = Rotation.from_euler(axis, degrees, degrees=True)
    rotation = (turn * Rotation.from_quat(fields["root_rot"])).as_quat()
    return {**fields, "root_pos": turn.apply(fields["root_pos"]), "root_rot": rotation}


@pytest.mark.parametrize(("up", "turn"), [("y", ("x", -90)), ("x", ("y", 90)), ("-z", ("x", 180))])
def test_the_up_axis_is_found_or_given(up, turn):
    clean = read(gmr(STEPS))
    found, given = (read(turned(gmr(STEPS), *turn), up=each) for each in (None, up))
    for clip in (found, given):
        np.testing.assert_allclose(np.abs(clip.base_pose()), np.abs(clean.base_pose()), atol=1e-9)
        assert (clip.up, clip.problems) == (up, [])
    assert f"{up} is up" in found.assumptions[-1]


def test_a_robot_that_lies_on_its_side_keeps_z_up():
    fields = turned(standing(), "x", -90)
    fields["root_pos"][:, 2] += 0.16
    fields["root_pos"][:, 1] += 0.01
    clip = read(fields)
    assert clip.up == "z" and "--up=y" in clip.problems[0]
    fields["root_pos"][:, 1] += 2.0
    assert read(fields).up == "z" and "--up" not in " ".join(read(fields).problems)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.pkl", b"junk\n", "it is text, not a clip"),
        ("x.pkl", b"\x80\x04junk\n", "near byte 7: it refers to a value that it never stored"),
        ("x.pkl", b"\x80\x04\x8c\x01\xff.", "a value is garbled"),
        ("x.pkl", b"\x1f\x8b\x08\x00\x00", "download may be incomplete"),
        ("x.npz", b"PK\x03\x04\x00\x00", "the list at the end of a zip file is missing"),
    ],
)
def test_damage_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_clips(tmp_path / name, MODEL)
