import csv
import re
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from recording_helpers import (
    analyze,
    analyzed,
    as_text,
    assert_same_rows,
    keypoint_rows,
    opened,
    read_columns,
    write_robot_csv,
)
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.demo.biped import URDF_PATH, biped_track
from centroidal_ros.errors import InputError
from centroidal_ros.human.estimator import HumanPipeline
from centroidal_ros.recordings.limits import CHUNK_ROWS

ROWS = keypoint_rows()
BUNDLE = "com com_velocity force torque angular_momentum angular_velocity"
COLUMNS = [
    "time",
    *(f"{name}.{axis}" for name in BUNDLE.split() for axis in "xyz"),
    *(f"{name}.{axis}" for name in ("xcom", "cmp", "zmp") for axis in "xy"),
    *(f"inertia.{axes}" for axes in ("xx", "xy", "xz", "yy", "yz", "zz")),
]


@pytest.fixture
def walk(tmp_path):
    (tmp_path / "walk.csv").write_text(as_text(ROWS))
    return tmp_path / "walk.csv"


def vectors(columns, name, parts="xyz"):
    return np.column_stack([columns[f"{name}.{part}"] for part in parts])


def still_biped(path, rows):
    whole = biped_track()
    names = ("joint_position", "joint_velocity", "base_position", "base_quat_xyzw", "base_twist")
    signals = {name: np.repeat(getattr(whole, name)[:1], rows, axis=0) for name in names}
    return write_robot_csv(
        path, RobotTrack(np.arange(rows) * 2_000_000, whole.joint_names, **signals)
    )


def test_the_columns_are_in_order_and_agree_with_each_other(tmp_path, capsys):
    rows = analyzed(tmp_path, "demo:human", "--foot-forces")
    assert list(rows)[: len(COLUMNS)] == COLUMNS
    parts = vectors(rows, "orbital_momentum") + vectors(rows, "spin_momentum")
    np.testing.assert_allclose(parts, vectors(rows, "angular_momentum"), atol=1e-9)

    squares = vectors(rows, "ellipsoid", "abc") ** 2
    mass = opened("demo:human").settings.body_mass
    moments = mass / 5 * (squares.sum(axis=1, keepdims=True) - squares)
    axes = Rotation.from_quat(vectors(rows, "ellipsoid.orientation", "xyzw")).as_matrix()
    inertia = np.einsum("nij,nj,nkj->nik", axes, moments, axes)
    np.testing.assert_allclose(inertia[:, 0, 2], rows["inertia.xz"], atol=1e-8)

    shares = vectors(rows, "foot_force.left") + vectors(rows, "foot_force.right")
    feasible = (rows["foot_forces.feasible"] == 1) & (rows["force.z"] > 300)
    assert feasible.mean() > 0.5
    np.testing.assert_allclose(shares[feasible], vectors(rows, "force")[feasible], atol=1.0)

    flying = rows["force.z"] < 0.05 * mass * 9.81
    assert flying.any() and np.isnan(rows["zmp.x"][flying]).all()
    assert "nan" not in (tmp_path / "analyzed.csv").read_text()
    assert "Vertical force [% weight]" in capsys.readouterr().out


def test_with_a_lag_the_rows_are_the_live_estimators(walk, tmp_path):
    recording = opened(walk, parameters={"body_mass": 70.0, "lag": 0.06})
    estimator = HumanPipeline(recording.settings, recording.layout, Health())
    states = [state for sample in recording.samples() for state in estimator.update(sample)]
    rows = analyzed(tmp_path, walk, "--mass", 70, "--lag", 0.06)
    np.testing.assert_allclose(rows["time"], [state.stamp_ns / 1e9 for state in states])
    np.testing.assert_allclose(vectors(rows, "zmp", "xy"), [s.zmp for s in states], 1e-10)
    margins = [state.margins[2] for state in states]
    np.testing.assert_allclose(rows["margin.com"], margins, atol=1e-6)  # a series snaps to 1 µm


@pytest.mark.parametrize("start", ["1766667788.000000001", "-0.3"])
def test_time_comes_out_on_the_inputs_own_clock(walk, tmp_path, start):
    times = [Decimal(start) + Decimal(row[0]) for row in ROWS[1:]]
    shifted = [[str(time), *row[1:]] for time, row in zip(times, ROWS[1:], strict=True)]
    (tmp_path / "late.csv").write_text(as_text([ROWS[0], *shifted]))
    expected = analyzed(tmp_path, walk, "--mass", 70)
    actual = analyzed(tmp_path, tmp_path / "late.csv", "--mass", 70)
    lines = (tmp_path / "analyzed.csv").read_text().splitlines()[1:]
    assert [Decimal(line.partition(",")[0]) for line in lines] == times
    assert_same_rows(actual | {"time": expected["time"]}, expected)


def test_flags_override_overrides_which_override_files(walk, tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text("/**: {ros__parameters: {body_mass: 50, gravity: 5.0, input: zed}}")
    for extra, weight in (
        ((), 250),
        (("-p", "body_mass:=60"), 300),
        (("-p", "body_mass:=60", "--mass", 80), 400),
    ):
        force = analyzed(tmp_path, walk, "--params", params, *extra)["force.z"]
        assert force.mean() == pytest.approx(weight, rel=0.01)


def test_real_markerless_data_gives_a_steady_vertical_force(data, tmp_path):
    rows = analyzed(tmp_path, data / "human/markerless_pose2sim/balancing.trc", "--mass", 70)
    share = rows["force.z"] / (70 * 9.81)
    assert len(share) == 100
    assert share.std() < 0.10
    assert share.mean() == pytest.approx(1.0, abs=0.03)
    assert 0.9 < rows["com.z"].mean() < 1.1


@pytest.mark.parametrize(
    ("clip", "urdf"),
    [
        ("asap/jump_degree_level2.pkl", "asap/robot.urdf"),
        ("gmt/walk_stand.pkl", "asap/robot.urdf"),
        ("beyondmimic/pi_plus_right_big_kick.npz", "beyondmimic/pi_plus_20dof.urdf"),
        ("beyondmimic/pi_plus_right_big_kick_cut.csv", "beyondmimic/pi_plus_20dof.urdf"),
    ],
)
def test_robot_clips_are_recordings_too(data, tmp_path, clip, urdf):
    rows = analyzed(tmp_path, data / "clips" / clip, "--urdf", data / "clips" / urdf)
    assert np.isfinite(vectors(rows, "force")).all()
    if "jump" in clip:
        np.testing.assert_allclose(
            vectors(rows, "com")[0], (0.003136, -0.216213, 0.873857), atol=1e-6
        )


def test_the_icubs_gyro_is_taken_in_the_imus_own_axes(data):
    folder = data / "robot/icub_walking"
    parameters = {"urdf": str(folder / "robot.urdf"), "base": "imu"}
    (track,) = opened(folder / "state.csv", parameters=parameters).tracks()
    assert track.base_position is None
    turn = Rotation.from_quat(track.imu_quat_xyzw)
    seen = (turn[:-20].inv() * turn[20:]).as_rotvec()
    gyro = np.cumsum(
        track.imu_angular_velocity * np.gradient(track.stamps_ns / 1e9)[:, None], axis=0
    )
    measured = gyro[20:] - gyro[:-20]
    assert np.linalg.norm(seen - measured) < 0.5 * np.linalg.norm(seen)


def test_foot_sensors_in_a_csv_give_the_cop_and_the_push(tmp_path):
    path = still_biped(tmp_path / "state.csv", 200)
    model = opened(path, parameters={"urdf": str(URDF_PATH)}).model
    header, *lines = path.read_text().splitlines()
    for foot in model.feet:
        header += "".join(f",{foot.link}.{part}" for part in ("fx", "fy", "fz", "tx", "ty", "tz"))
    path.write_text("\n".join([header, *(line + ",0,0,60,0,0,0" * 2 for line in lines)]))
    rows = analyzed(tmp_path, path, "--urdf", URDF_PATH)
    np.testing.assert_allclose(rows["external_force.z"], model.mass * 9.81 - 120, atol=1e-3)
    np.testing.assert_allclose(rows["cop.y"], rows["com.y"], atol=1e-3)


def test_joint_names_are_matched_whatever_their_case(tmp_path):
    path = write_robot_csv(tmp_path / "state.csv", biped_track())
    expected = analyzed(tmp_path, path, "--urdf", URDF_PATH)
    header, rest = path.read_text().split("\n", 1)
    path.write_text(header.title().replace("_", " ").replace(".", " ") + "\n" + rest)
    assert_same_rows(analyzed(tmp_path, path, "--urdf", URDF_PATH), expected)


@pytest.mark.parametrize("in_names", [True, False])
def test_a_robots_columns_may_state_their_units(tmp_path, in_names):
    path = write_robot_csv(tmp_path / "state.csv", biped_track())
    names = path.read_text().partition("\n")[0].split(",")
    values = np.loadtxt(path, delimiter=",", skiprows=1)[2000:2200]
    np.savetxt(path, values, delimiter=",", header=",".join(names), comments="")
    expected = analyzed(tmp_path, path, "--urdf", URDF_PATH)
    joints = (len(names) - 14) // 2
    units = ["ms", *["mm"] * 3, *"----", *["cm/s"] * 3, *["°/s"] * 3, *["deg"] * joints]
    units += ["rpm"] * joints
    values *= [{"m": 1e3, "c": 100, "-": 1, "r": 30 / np.pi}.get(u[0], 180 / np.pi) for u in units]
    rows = [list(map("{} ({})".format, names, units))] if in_names else [names, units]
    path.write_text(as_text([*rows, *(map(repr, row) for row in values.tolist())]), "utf-8")
    assert_same_rows(analyzed(tmp_path, path, "--urdf", URDF_PATH), expected, 1e-7)
    path.write_text(path.read_text("utf-8").replace("rpm", "ticks", 1), "utf-8")
    with pytest.raises(InputError, match="velocity: the unit 'ticks' is not known"):
        list(opened(path).tracks())


def test_names_from_a_urdf_stay_text_in_the_table(tmp_path):
    path = still_biped(tmp_path / "state.csv", 20)
    link = opened(path, parameters={"urdf": str(URDF_PATH)}).model.feet[0].link
    name = '=HYPERLINK("a"),nan_foot'
    urdf = URDF_PATH.read_text().replace(f'"{link}"', f"'{name}'")
    (tmp_path / "robot.urdf").write_text(urdf)
    analyzed(tmp_path, path, "--urdf", tmp_path / "robot.urdf", "--foot-forces")
    with (tmp_path / "analyzed.csv").open(newline="") as file:
        header = next(csv.reader(file))
    assert f"contact.{name}" in header
    assert all(cell[0].isalpha() for cell in header)


def test_warnings_and_drops_are_shown(tmp_path, capsys):
    slow = [[repr(n * 0.2), *row[1:]] for n, row in enumerate(ROWS[1:])]
    (tmp_path / "slow.csv").write_text(as_text([ROWS[0], *slow[:9], slow[8], slow[8], *slow[9:]]))
    rows = analyzed(tmp_path, tmp_path / "slow.csv", "--mass", 70)
    assert np.isnan(rows["force.z"]).all() and np.isfinite(rows["com.z"]).all()
    said = capsys.readouterr().err
    assert "withheld" in said
    assert "(repeated stamp: 2 in all)" in said


def test_times_in_milliseconds_are_suspected_and_can_be_declared(walk, tmp_path, capsys):
    in_ms = [[str(n * 20), *row[1:]] for n, row in enumerate(ROWS[1:])]
    (tmp_path / "ms.csv").write_text(as_text([ROWS[0], *in_ms]))
    analyze(tmp_path / "ms.csv", "--mass", 70)
    assert "--time-unit" in capsys.readouterr().err
    declared = analyzed(tmp_path, tmp_path / "ms.csv", "--mass", 70, "--time-unit", "ms")
    assert_same_rows(declared, analyzed(tmp_path, walk, "--mass", 70))


IN_MM = [ROWS[0], *([row[0], *(repr(1000 * float(c)) for c in row[1:])] for row in ROWS[1:])]
BAD_AT_THE_END = [*keypoint_rows(CHUNK_ROWS + 400), *[["x", *ROWS[1][1:]]] * 1000]


@pytest.mark.parametrize(
    ("rows", "arguments", "words"),
    [
        (ROWS, (), "--mass"),
        (ROWS, ("--mass", -3), "body_mass is -3.0 kg"),
        (ROWS, ("--mass", 70, "--lag", -1), "lag is -1.0 s"),
        (ROWS, ("--urdf", URDF_PATH), "shows a person"),
        (ROWS, ("--mass", 70, "-p", "body_mas:=70"), "Closest: 'body_mass'"),
        (ROWS, ("--mass", 70, "-p", "segment_table:=wintr"), "winter"),
        (ROWS, ("--mass", 70, "--topic", "odom:=/ekf"), "--topic does not apply"),
        (ROWS, ("--mass", 70, "--params", "nowhere.yaml"), "nowhere.yaml"),
        (ROWS, ("--mass", 70, "-o", "out.xlsx"), "End it in .csv"),
        (ROWS, ("--mass", 70, "--report", "nowhere/out.html"), "Cannot write"),
        (ROWS[:3], ("--mass", 70, "--lag", 0.1), "too short"),
        (IN_MM, ("--mass", 70), "skeleton.scale"),
        (IN_MM, ("--mass", 70, "--lag", 0.1), "skeleton.scale"),
        (BAD_AT_THE_END, ("--mass", 70), f"row {CHUNK_ROWS + 402}, column time"),
        (None, ("--mass", 70), "no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_one_line_and_changes_nothing(tmp_path, capsys, rows, arguments, words):
    if rows:
        (tmp_path / "in.csv").write_text(as_text(rows))
    earlier = "time,com.x,com.y,ellipsoid.a,ellipsoid.b\n0,1,2,3,4\n"
    (tmp_path / "out.csv").write_text(earlier)
    before = set(tmp_path.iterdir())
    outputs = "-o", tmp_path / "out.csv", "-o", tmp_path / "bag"
    assert (
        analyze(tmp_path / "in.csv", *outputs[: 2 if len(rows or "") > 99 else 4], *arguments) == 1
    )
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert words in err
    assert (tmp_path / "out.csv").read_text() == earlier
    assert set(tmp_path.iterdir()) == before


def test_an_array_in_place_of_a_file_is_explained():
    with pytest.raises(cr.CentroidalError, match="a file's path, not a ndarray"):
        cr.analyze(np.zeros((10, 17, 3)), mass=70)


def test_a_joints_name_in_a_windows_file_matches_the_urdf(tmp_path):
    path, urdf = tmp_path / "run.csv", tmp_path / "robot.urdf"
    write_robot_csv(path, next(opened("demo:robot").tracks()))
    urdf.write_text(URDF_PATH.read_text().replace('"left_knee"', '"knöchel"'), "utf-8")
    path.write_text(path.read_text().replace("left_knee.", "knöchel."), "cp1252")
    recording = opened(path, parameters={"urdf": str(urdf)})
    assert "knöchel" in set(next(recording.tracks()).joint_names) & set(recording.model.joint_names)


@pytest.mark.parametrize("words", [(), ("--lag", 0)])
def test_an_impossible_inertia_costs_only_what_rests_on_it(tmp_path, words):
    path, urdf = tmp_path / "run.csv", tmp_path / "robot.urdf"
    write_robot_csv(path, next(opened("demo:robot").tracks()))
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:100]))
    urdf.write_text(re.sub(r'izz="[^"]*"', 'izz="20"', URDF_PATH.read_text(), count=1))
    outputs = "-o", tmp_path / "out.mcap", "--report", tmp_path / "out.html"
    true = analyzed(tmp_path, path, "--urdf", URDF_PATH, *words)
    found = analyzed(tmp_path, path, "--urdf", urdf, *words, *outputs)
    for name in ("com.z", "xcom.x", "force.z"):
        np.testing.assert_allclose(found[name], true[name], rtol=1e-3, atol=1e-6)
    for name in ("inertia.zz", "angular_momentum.y", "torque.y", "zmp.x"):
        assert np.isnan(found[name]).all()
    robot = cr.Robot(urdf)
    assert np.isnan(robot.evaluate(np.eye(7)[6], np.zeros(len(robot.joint_names))).inertia).all()


def test_the_input_is_never_overwritten(walk, tmp_path, capsys):
    (tmp_path / "link.csv").symlink_to(walk)
    for flag, path in (
        ("-o", walk),
        ("-o", tmp_path / "link.csv"),
        ("-o", tmp_path),
        ("--report", walk),
    ):
        assert analyze(walk, "--mass", 70, flag, path) == 1
        assert "would overwrite" in capsys.readouterr().err
    assert walk.read_text() == as_text(ROWS)


def test_a_report_holds_the_findings(tmp_path):
    assert analyze("demo:human", "--lag", 0.1, "--report", tmp_path / "report.html") == 0
    assert "duty factor" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_person_needs_neither_ros_nor_the_optional_libraries(walk, tmp_path):
    barred = ("rclpy", "pinocchio", "rosbags", "mujoco", "proxsuite")
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({barred}));"
        "from centroidal_ros.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "analyze", walk, "--mass", "70", "-o", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    (tmp_path / "piped.csv").write_text(done.stdout)
    assert len(read_columns(tmp_path / "piped.csv")["time"]) == len(ROWS) - 1


def test_reading_takes_the_same_memory_however_long_the_file(tmp_path):
    peaks = []
    for chunks in (3, 6):
        recording = opened(still_biped(tmp_path / "state.csv", chunks * CHUNK_ROWS))
        tracemalloc.start()
        assert sum(1 for _ in recording.tracks()) == chunks
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_no_gait_is_named_when_the_body_is_carried_above_the_floor(capsys):
    assert analyze("demo:robot") == 0
    assert "duty factor" in capsys.readouterr().out
    assert analyze("demo:robot", "-p", "ground_height:=-0.08") == 0
    printed, said = capsys.readouterr()
    assert "The feet hang 0.08 m above the floor" in said
    assert "No regular gait from 0.00 to 12.00 s. ?" in printed and "duty factor" not in printed


def test_a_csv_with_another_axis_up_gets_a_warning_that_names_the_option(tmp_path, capsys):
    header, *rows = keypoint_rows()
    turned = [name.translate(str.maketrans("xyz", "zxy")) for name in header]
    (tmp_path / "y.csv").write_text(as_text([turned, *rows]))
    assert analyze(tmp_path / "y.csv", "--mass", 70) == 0
    assert "give --up=y" in capsys.readouterr().err
    assert analyze(tmp_path / "y.csv", "--mass", 70, "--up=y") == 0
    assert "Warning" not in capsys.readouterr().err


def test_a_recording_without_a_state_names_the_most_frequent_cause(tmp_path, capsys):
    rows = [list(row) for row in ROWS]
    rows[1][1:] = [""] * (len(rows[0]) - 1)  # nobody yet
    for row in rows[2:]:
        row[1:] = ["" if "ankle" in n else c for n, c in zip(rows[0][1:], row[1:], strict=True)]
    (tmp_path / "x.csv").write_text(as_text(rows))
    assert analyze(tmp_path / "x.csv", "--mass", 70) == 1
    assert "does not see left_ankle, right_ankle" in capsys.readouterr().err
