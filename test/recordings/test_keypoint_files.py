import json
import re

import numpy as np
import pytest
from recording_helpers import NAMES, as_text, keypoint_rows, keypoints_of, opened, swaying
from scipy.spatial.transform import Rotation

from centroidal_ros.core.health import Health
from centroidal_ros.delimited import MAX_LINE_LENGTH
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.human.inputs.layouts import load_layout
from centroidal_ros.recordings import limits
from centroidal_ros.settings import Settings

ROWS = keypoint_rows()
CLEAN = as_text(ROWS)
GERMAN = as_text(ROWS, ";").replace(".", ",")
TIMES, POSITIONS = swaying()
WITHOUT_A_MARK = "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"


def saved(tmp_path, content, name="walk.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def with_cell(row, column, cell):
    rows = [list(each) for each in ROWS]
    rows[row - 1][ROWS[0].index(column)] = cell
    return rows


def with_header(rename):
    return as_text([[rename(name) for name in ROWS[0]], *ROWS[1:]])


def assert_is_the_motion(path, **options):
    stamps_ns, positions = keypoints_of(path, **options)
    np.testing.assert_array_equal(stamps_ns, np.arange(len(TIMES)) * 20_000_000)
    np.testing.assert_allclose(positions, POSITIONS, atol=1e-12)


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "semicolons and decimal points": as_text(ROWS, ";"),
    "tabs": as_text(ROWS, "\t"),
    "spaces": as_text(ROWS, "  "),
    "padding": as_text(ROWS, " , "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": GERMAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-16, cut within its last character": CLEAN.encode("utf-16") + b"\n",
    "line break in a cell": CLEAN.replace("time", '"time\n[s]"'),
    "inches in a title": "Height 5'10\"\n" + CLEAN,
    "stray quote in a title": '"Walk, trial 3\n' + CLEAN,
    "axes in brackets": with_header(lambda name: re.sub("_(.)$", r" (\1)", name)),
    "dashes for units": as_text([ROWS[0], ["-"] * 37, *ROWS[1:]]),
    "full-width digits": CLEAN.replace("0.0,", "\uff10\uff0e\uff10,"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title rows": "sep=;\nWalk, trial 3;;\nMass;72,5\n\n" + GERMAN,
    "Windows title": "Größe 1,8 m\n".encode("cp1252") + CLEAN.encode(),
    "blank rows": CLEAN.replace("\n", "\n\n" + "," * 36 + "\n"),
    "units row in mm and ms": as_text(
        [ROWS[0], ["[ms]"] + ["[mm]"] * 36, *([repr(1e3 * float(c)) for c in r] for r in ROWS[1:])]
    ),
    "units row": as_text([ROWS[0], ["s"] + ["m"] * 36, *ROWS[1:]]),
    "quoted decimal commas": as_text([[f'"{c}"'.replace(".", ",") for c in r] for r in ROWS]),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "no last line end": CLEAN.rstrip(),
    "numpy header": "# " + CLEAN,
    "index and text columns": as_text(
        [["", *ROWS[0], "note"], *([str(i), *row, "a.b"] for i, row in enumerate(ROWS[1:]))]
    ),
    "time last": as_text([[*row[1:], row[0]] for row in ROWS]),
    "spaced names": with_header(lambda name: name.replace("_", " ").title()),
    "short names": with_header(
        lambda n: re.sub(r"^(l|r)[a-z]+_(.)", lambda m: (m[1] + m[2]).upper(), n)
    ),
    "units in names": with_header(lambda name: f"{name} [{'s' if name == 'time' else 'm'}]"),
}


@pytest.mark.parametrize("form", FORMS)
def test_csv_reads_the_same_however_it_was_saved(tmp_path, form):
    path = saved(tmp_path, FORMS[form])
    assert_is_the_motion(path)
    assert opened(path).layout.sources["right_knee"] == (NAMES.index("right_knee"),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            as_text([ROWS[0], *([r[0], "oops", *r[2:]] for r in ROWS[1:])]),
            "row 2, column left_hip_x",
        ),
        (as_text([ROWS[0], *(["1.7e12", *r[1:]] for r in ROWS[1:])]), "row 2, .*--time-unit"),
        (as_text([*ROWS[:20], *(row[:-2] for row in ROWS[20:])]), "row 21 has 35 cells where 37"),
        (CLEAN.replace("time", "time [fortnight]"), "'fortnight' is not known"),
        (CLEAN.replace("time", "time [mm]"), "'mm' is not known for a time"),
        (with_header(lambda name: name + " [ft]" * (name != "time")), "'ft' is not known"),
        (as_text([row[:-1] for row in ROWS]), "no column right_wrist_z"),
        (as_text([[*row, row[1]] for row in ROWS]), "'left_hip_x' more than once"),
        (as_text([row[1:] for row in ROWS]), "no column 'time'.*--fps"),
        (as_text(ROWS[:1]), "no rows"),
        ("", "empty"),
        ("name,age\nAda,36\n", "no header"),
        (b"\1\2\0" * 50, "not text"),
        ("x" * 2 * MAX_LINE_LENGTH, "row 1 is over the limit"),
    ],
    ids=lambda value: value[:30] if len(value) < 60 else "",
)
def test_bad_csv_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        keypoints_of(saved(tmp_path, content))


@pytest.mark.parametrize("fps", [None, 50.0])
@pytest.mark.parametrize(
    ("rows", "row", "message"),
    [
        (with_cell(12, "left_ankle_y", "oops"), 12, "row 12, column left_ankle_y: 'oops'"),
        (with_cell(2, "left_hip_x", "#DIV/0!"), 2, "row 2, column left_hip_x: '#DIV/0!'"),
        (with_cell(9, "left_hip_z", '"1,234"'), 9, "row 9, column left_hip_z: '1,234' is ambig"),
        (with_cell(9, "left_hip_z", "0,92"), 9, "row 9 has 38 cells where 37"),
        ([*ROWS[:5], ROWS[5][:-2], *ROWS[6:]], 6, "row 6 has 35 cells where 37"),
        ([*ROWS[:9], ROWS[0], *ROWS[9:]], None, "row 10, column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_costs_that_row(tmp_path, rows, row, message, fps):
    health = Health()
    stamps_ns, positions = keypoints_of(saved(tmp_path, as_text(rows)), health, fps=fps)
    kept = [frame for frame in range(len(TIMES)) if frame + 2 != row]
    np.testing.assert_array_equal(stamps_ns, np.array(kept) * 20_000_000)
    np.testing.assert_allclose(positions, POSITIONS[kept], atol=1e-12)
    assert message in health.warnings["bad rows"]


@pytest.mark.parametrize("cell", ["", "1.7e12"])
def test_a_row_without_a_usable_time_costs_that_row(tmp_path, cell):
    _, positions = keypoints_of(saved(tmp_path, as_text(with_cell(7, "time", cell))))
    np.testing.assert_allclose(positions, np.delete(POSITIONS, 5, axis=0), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("time [min]", 60), ("Time (usec)", 1e-6), ("time [µs]", 1e-6), ("time_msec", 1e-3)],
)
def test_a_time_is_in_the_unit_that_it_states(tmp_path, name, seconds):
    rows = [[name, *ROWS[0][1:]], *([repr(float(r[0]) / seconds), *r[1:]] for r in ROWS[1:])]
    assert_is_the_motion(saved(tmp_path, as_text(rows).encode("cp1252")))


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", *WITHOUT_A_MARK]
)
def test_names_are_spelt_the_same_in_every_encoding(tmp_path, encoding):
    text = with_header(lambda name: name if name == "time" else f"Zoë’s:{name}")
    assert opened(saved(tmp_path, text.encode(encoding))).people == ("Zoë’s",)


@pytest.mark.parametrize("cell", ["", "nan", "NA", "#N/A"])
def test_an_empty_cell_is_a_missing_value(tmp_path, cell):
    _, positions = keypoints_of(saved(tmp_path, as_text(with_cell(4, "right_hip_y", cell))))
    assert np.argwhere(np.isnan(positions)).tolist() == [[2, 1, 1]]


def test_a_last_row_that_is_cut_short_is_skipped_with_a_warning(tmp_path):
    health = Health()
    stamps_ns, _ = keypoints_of(saved(tmp_path, CLEAN[:-50]), health)
    assert len(stamps_ns) == len(TIMES) - 1
    assert "row 41" in health.warnings["bad rows"]


def test_a_long_file_comes_in_bounded_chunks(tmp_path):
    frames = limits.CHUNK_ROWS + 7
    tracks = list(opened(saved(tmp_path, as_text(keypoint_rows(frames)))).tracks())
    assert [len(track.stamps_ns) for track in tracks] == [limits.CHUNK_ROWS, 7]
    np.testing.assert_array_equal(tracks[1].positions, swaying(frames)[1][-7:])


@pytest.mark.parametrize(
    ("name", "cell"), [("time", "1766667788.123456789"), ("stamp_ns", "1766667788123456789")]
)
def test_epoch_times_keep_every_nanosecond(tmp_path, name, cell):
    rows = [[name, *ROWS[0][1:]], [cell, *ROWS[1][1:]]]
    assert keypoints_of(saved(tmp_path, as_text(rows)))[0].tolist() == [1766667788123456789]


def test_options_supply_what_a_csv_leaves_unsaid(tmp_path):
    y_up_cm = POSITIONS[..., [0, 2, 1]] * (100, 100, -100)
    rows = [ROWS[0][1:], *(map(repr, row.ravel().tolist()) for row in y_up_cm)]
    path = saved(tmp_path, as_text(rows))
    assert_is_the_motion(path, unit="cm", up="y", fps=50.0)


def test_columns_are_matched_to_a_given_layout_by_name(tmp_path):
    parameters = {"skeleton.layout": "coco17"}
    health = Health()
    _, positions = keypoints_of(saved(tmp_path, CLEAN), health, parameters=parameters)
    names = load_layout(Settings(layout="coco17")).names
    np.testing.assert_array_equal(positions[:, [names.index(name) for name in NAMES]], POSITIONS)
    assert np.isnan(positions[:, names.index("nose")]).all()
    assert "head" in health.warnings["points not in file"]


def test_a_layout_with_other_names_gives_way_to_names_that_we_know(tmp_path):
    path = saved(tmp_path, FORMS["short names"])
    assert_is_the_motion(path, parameters={"skeleton.keypoints": NAMES[::-1]})


def test_names_that_say_nothing_are_taken_in_the_layouts_order(tmp_path):
    path = saved(
        tmp_path, with_header(lambda n: f"p{NAMES.index(n[:-2])}{n[-2:]}" if "_" in n else n)
    )
    assert_is_the_motion(path, parameters={"skeleton.keypoints": NAMES})


def trc(positions, unit):
    """As OpenSim writes it, with a blank row before the data and a tab after each row."""
    rows = [
        ["PathFileType", "4", "(X/Y/Z)", "walk.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
        ["50.00", "50.00", str(len(positions)), str(len(NAMES)), unit],
        ["Frame#", "Time", *(cell for name in NAMES for cell in (name, "", ""))],
        ["", "", *(f"{axis}{n + 1}" for n in range(len(NAMES)) for axis in "XYZ")],
        [],
    ]
    for frame, (time, points) in enumerate(zip(TIMES, positions, strict=True), 1):
        rows.append([str(frame), f"{time:.3f}", *(f"{value:.5f}" for value in points.flat), ""])
    return as_text(rows, "\t")


Y_UP = POSITIONS[..., [0, 2, 1]] * (1, 1, -1)


@pytest.mark.parametrize(
    ("content", "up"),
    [
        (trc(Y_UP, "m"), "y"),
        (trc(Y_UP * 1000, "mm"), "y"),
        (trc(Y_UP * 1000, "mm").replace(".", ",").replace("\n", "\r\n").encode("utf-16"), "y"),
        (trc(POSITIONS * 100, "cm"), "z"),
        (trc(POSITIONS[..., [0, 2, 1]] * (1, -1, 1), "Meters"), "-y"),
    ],
    ids=["m", "mm", "spreadsheet", "z up", "y down"],
)
def test_trc_is_converted_to_metres_with_z_up(tmp_path, content, up):
    said = []
    assert_is_the_motion(saved(tmp_path, content, "walk.trc"), health=Health(log_info=said.append))
    assert f"Assumed that {up} is up" in said[0]


@pytest.mark.parametrize("spaced", [[3], [1, 2], [1], [0, 1, 2, 3, 4]])
@pytest.mark.parametrize("tabs", [2, 1000])
def test_trc_may_have_spaces_for_some_of_its_tabs(tmp_path, spaced, tabs):
    lines = trc(Y_UP * 1000, "mm").splitlines()
    lines = [line.replace("\t", "  ", tabs * (n in spaced)) for n, line in enumerate(lines)]
    assert_is_the_motion(saved(tmp_path, "\n".join(lines), "walk.trc"))


def test_trc_rows_may_leave_out_lost_markers_at_their_end(tmp_path):
    lines = trc(Y_UP, "m").splitlines()
    lines[8] = lines[8].rsplit("\t", 4)[0]
    _, positions = keypoints_of(saved(tmp_path, "\n".join(lines), "walk.trc"))
    assert np.argwhere(np.isnan(positions).any(axis=2)).tolist() == [[2, 11]]


def test_trc_may_have_markers_without_names(tmp_path):
    lines = trc(Y_UP, "m").replace("left_", "left ").splitlines()
    lines[7:] = [line + "0.8\t0.4\t-0.7\t" * (n % 3) for n, line in enumerate(lines[7:])]
    assert_is_the_motion(saved(tmp_path, "\n".join(lines), "walk.trc"))
    text = trc(Y_UP, "m").replace("left_elbow", "")
    recording = opened(saved(tmp_path, text, "walk.trc"))
    assert recording.layout.sources["left_wrist"] == (NAMES.index("left_wrist"),)


def test_trc_with_its_axes_in_another_order_is_refused(tmp_path):
    with pytest.raises(InputError, match="order ZYX"):
        opened(saved(tmp_path, trc(Y_UP, "m").replace("X1\tY1\tZ1", "Z1\tY1\tX1"), "walk.trc"))


def test_trc_of_skin_markers_is_read_through_a_layout_of_ones_own(tmp_path):
    text = trc(POSITIONS, "m").replace("_hip", ".GTR").replace("_shoulder", ".Acromion")
    path = saved(tmp_path, text, "walk.trc")
    with pytest.raises(SettingsError, match=r"lack left_hip.*skeleton\.layout"):
        opened(path)
    markers = ["left.GTR", "right.GTR", "left.Acromion", "right.Acromion"]
    layout = {"keypoints": markers + NAMES[4:], "points": dict(zip(NAMES, markers, strict=False))}
    parameters = {"skeleton.layout": str(saved(tmp_path, json.dumps(layout), "markers.yaml"))}
    assert_is_the_motion(path, parameters=parameters)
    # As many points as the layout has, but those that it knows are in other places.
    reordered = text.replace("right.GTR", "right.GT").replace("left_knee", "?")
    reordered = reordered.replace("right_knee", "left_knee").replace("?", "right_knee")
    other = saved(tmp_path, reordered, "other.trc")
    with pytest.raises(InputError, match=r"lacks the layout's right\.GTR\. Closest: 'right\.GT'"):
        opened(other, parameters=parameters)


def test_trc_with_an_unknown_unit_asks_for_one(tmp_path):
    path = saved(tmp_path, trc(Y_UP * 100, "furlong"), "walk.trc")
    with pytest.raises(InputError, match=r"furlong.*--unit"):
        opened(path)
    assert_is_the_motion(path, unit="cm")


@pytest.mark.parametrize(("size", "per_metre"), [(33, 1000), (543, 1000), (33, 1)])
def test_freemocap_array_is_read_with_its_assumptions_said(tmp_path, size, per_metre):
    places = [load_layout(Settings(layout="mediapipe33")).names.index(name) for name in NAMES]
    array = np.full((len(TIMES), size, 3), np.nan)
    array[:, places] = POSITIONS * per_metre
    np.save(tmp_path / "body.npy", array)
    said = []
    stamps_ns, positions = keypoints_of(tmp_path / "body.npy", Health(log_info=said.append))
    np.testing.assert_allclose(positions[:, places], POSITIONS, atol=1e-12)
    assert stamps_ns[30] == 1_000_000_000
    for assumption in (
        "mediapipe33",
        "30 frames",
        "z is up",
        "in mm" if per_metre > 1 else "in m ",
    ):
        assert assumption in " ".join(said)


@pytest.mark.parametrize("degrees", [-15, 20, 45])
def test_an_array_in_a_tilted_cameras_axes_is_pointed_out_with_a_cure(tmp_path, degrees):
    path, health, parameters = tmp_path / "body.npy", Health(), {"skeleton.keypoints": NAMES}
    np.save(path, POSITIONS @ Rotation.from_euler("x", 90, degrees=True).as_matrix().T)
    keypoints_of(path, health, parameters=parameters)
    assert not health.warnings
    tilt = Rotation.from_euler("x", 90 + degrees, degrees=True)
    np.save(path, POSITIONS @ tilt.as_matrix().T)
    keypoints_of(path, health, parameters=parameters)
    pose = json.loads(health.warnings["tilted axes"].partition("camera_pose:=")[2])
    assert (Rotation.from_quat(pose[3:]) * tilt).apply((0, 0, 1))[2] > np.cos(np.radians(2))


def test_an_array_of_ones_own_points_needs_their_names(tmp_path):
    np.save(tmp_path / "body.npy", POSITIONS)
    with pytest.raises(InputError, match=r"12 unnamed points.*skeleton\.keypoints"):
        opened(tmp_path / "body.npy")
    parameters = {"skeleton.keypoints": NAMES}
    assert_is_the_motion(tmp_path / "body.npy", parameters=parameters, fps=50.0)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((10**10, 33, 3), "<f8", "limits are"),
        ((5, 10**6, 3), "<f8", "limits are"),
        ((1000, 33, 3), "<f8", "truncated"),
        ((40, 99), "<f8", "frames × keypoints × 3"),
        ((0, 33, 3), "<f8", "frames × keypoints × 3"),
        ((4, 33, 3), "<U4", "not numbers"),
    ],
)
def test_an_array_is_refused_from_its_header_alone(tmp_path, shape, dtype, message):
    with (tmp_path / "body.npy").open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=message):
        opened(tmp_path / "body.npy")


def test_a_file_over_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)  # sparse, so it takes no space
    with pytest.raises(InputError, match="limit is 64 GiB"):
        opened(tmp_path / "huge.csv")


def test_missing_essential_keypoints_are_named(tmp_path):
    path = saved(tmp_path, as_text([[row[0], *row[4:]] for row in ROWS]))
    with pytest.raises(SettingsError, match="lack left_hip"):
        opened(path)
