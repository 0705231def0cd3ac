import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from clip_making import (
    FORMS,
    FPS,
    HEADING,
    MODEL,
    STEPS,
    beyond_mimic,
    from_mujoco,
    gmr,
    phc,
    read,
    read_clips,
    rows,
    save,
    save_as,
)
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.recordings.clips.files import is_clip
from centroidal_ros.recordings.recording import ClipOptions

NAMES = MODEL.joint_names
# Isaac Lab's order for the demo biped: level by level, and siblings by name.
BREADTH_FIRST = """
    left_hip_yaw right_hip_yaw waist_yaw
    left_hip_roll right_hip_roll left_shoulder_pitch right_shoulder_pitch
    left_hip_pitch right_hip_pitch left_shoulder_roll right_shoulder_roll
    left_knee right_knee left_elbow right_elbow
    left_ankle_pitch right_ankle_pitch left_ankle_roll right_ankle_roll
""".split()  # noqa: SIM905


def assert_is_the_motion(clip):
    ours = np.hstack((clip.base_pose(), clip.joint_position()))
    np.testing.assert_allclose(ours, rows(gmr()), atol=1e-6)


def as_wxyz(fields):
    return {**fields, "root_rot": np.roll(fields["root_rot"], 1, axis=1)}


def without(fields, *keys):
    return {key: value for key, value in fields.items() if key not in keys}


@pytest.mark.parametrize(
    "variant",
    [
        lambda clip: clip,
        lambda clip: without(clip, "root_rot"),
        lambda clip: without(clip, "dof"),
        lambda clip: {**clip, "dof": clip["dof"][..., None], "fps": np.array([FPS])},
        lambda clip: {**clip, "pose_aa": clip["pose_aa"].reshape(len(clip["dof"]), -1)},
        lambda clip: {**clip, "pose_aa": np.insert(clip["pose_aa"], [7, 20], 0.0, axis=1)},
        lambda clip: {**clip, "dof": clip["dof"].tolist(), "body_names": None},
        lambda clip: {**clip, "root_rot": list(clip["root_rot"])},
    ],
)
def test_the_phc_family(tmp_path, variant):
    (clip,) = read_clips(save(tmp_path / "x.pkl", {"hop": variant(phc())}), MODEL)
    assert_is_the_motion(clip)
    assert (clip.name, clip.fps, clip.problems) == ("hop", FPS, [])
    assert clip.checks["com_pos"] < 1e-9


def test_clips_are_named_by_key_file_or_place(tmp_path):
    for content, names in (
        ({"a": phc(), "note": "no clip", "b\x1b[2J": gmr()}, ["a", "b\ufffd[2J"]),
        (gmr(), ["walk"]),
        ([gmr(), gmr()], ["walk[0]", "walk[1]"]),
    ):
        assert [c.name for c in read_clips(save(tmp_path / "walk.pkl", content), MODEL)] == names


def test_what_a_file_leaves_unsaid_is_stated_and_has_an_option():
    said = " ".join(read(without(gmr(), "fps")).assumptions)
    assert all(word in said for word in ("30 fps", "--fps", "xyzw", "URDF's file order"))
    fields = {**as_wxyz(without(gmr(), "fps")), "dof_pos": gmr()["dof_pos"][:, ::-1]}
    clip = read(fields, fps=60.0, quat_order="wxyz", joint_order=NAMES[::-1])
    assert_is_the_motion(clip)
    assert (clip.fps, clip.assumptions) == (60.0, [])
    assert next(clip.tracks()).stamps_ns[60] == 10**9


def test_quat_order_is_honoured():
    clip = read({**as_wxyz(phc()), "quat_order": "wxyz"})
    assert_is_the_motion(clip)
    assert not clip.problems


@pytest.mark.parametrize("witness", ["pose_aa", "com_pos"])
def test_a_wrong_quat_order_is_named_by_either_witness(witness):
    fields = without(as_wxyz(phc()), *{"pose_aa", "com_pos"} - {witness})
    stated = read({**fields, "quat_order": "xyzw"})
    assert any(witness in text and "--quat-order wxyz" in text for text in stated.problems)
    unstated = read(fields)
    assert_is_the_motion(unstated)
    assert "root_rot is wxyz" in unstated.problems[0]


def test_without_a_witness_an_upside_down_root_is_pointed_out():
    assert "--quat-order wxyz" in read(as_wxyz(gmr())).problems[0]


def test_without_a_witness_restless_feet_are_pointed_out():
    fields = gmr(STEPS)
    turn = HEADING.inv()  # facing x, where the other order is upright too, but faces backwards
    fields["root_pos"] = turn.apply(fields["root_pos"])
    fields["root_rot"] = (turn * Rotation.from_quat(fields["root_rot"])).as_quat()
    assert not read(fields).problems
    (problem,) = read(fields, quat_order="wxyz").problems
    assert "stiller foot" in problem and "upright" not in problem and "--quat-order xyzw" in problem


def test_without_a_witness_the_limits_betray_the_joint_order():
    columns = [NAMES.index(name) for name in BREADTH_FIRST]
    fields = {**gmr(), "dof_pos": gmr()["dof_pos"][:, columns]}
    assert "Try --joint-order breadth-first" in " ".join(read(fields).problems)
    assert not read(fields, joint_order="breadth-first").problems
    overbent = {**gmr(), "dof_pos": 3 * gmr()["dof_pos"]}
    assert "--joint-order" not in " ".join(read(overbent).problems)


def test_joints_are_matched_by_name():
    names = np.array([f"{name.upper()}_joint".encode() for name in NAMES[::-1]])
    assert_is_the_motion(read({**gmr(), "dof_pos": gmr()["dof_pos"][:, ::-1], "dof_names": names}))


def test_named_joints_that_differ_from_the_urdf_are_listed():
    names = [*NAMES[:-2], "tail"]
    clip = read({**gmr(), "dof_pos": gmr()["dof_pos"][:, :-1], "dof_names": names})
    assert all(word in clip.problems[0] for word in ("18 joints", "URDF 19", "tail", NAMES[-1]))
    assert not clip.joint_position()[:, -2:].any()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"dof_pos": np.zeros((250, 23))}, "23 joints and the URDF 19"),
        ({"dof_names": NAMES[:5]}, "5 names for 19 columns"),
        ({"dof_names": [f"j{n}" for n in range(19)]}, "19 of the 19 joints"),
        ({"dof_names": [NAMES[0]] * 19}, "twice"),
        ({"root_rot": np.zeros((250, 4))}, "norm 0 in frame 0"),
        ({"root_rot": np.ones((7, 4))}, r"root_rot has shape \(7, 4\); it needs \(250, 4\)"),
        ({"root_rot": None}, "no root rotation"),
        ({"root_pos": np.where(np.arange(750) == 31, np.nan, 1).reshape(-1, 3)}, "nan in frame 10"),
        ({"root_pos": "here"}, "not an array of numbers"),
        ({"fps": 0}, "fps is 0"),
        ({"fps": np.empty(0)}, "Give --fps"),
        ({"quat_order": "zyxw"}, "not xyzw or wxyz"),
    ],
)
def test_an_unusable_clip_names_the_cause(change, words):
    with pytest.raises(InputError, match=words):
        read({**gmr(), **change})


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        ("root_rot", lambda value: 1.05 * value, "norms are up to 0.050"),
        ("com_pos", lambda value: value + np.array([0, 0, 0.05]), "com_pos is up to 5.0 cm"),
        ("com_pos", lambda value: value[:5], "Not checked: com_pos has shape"),
        ("total_mass", lambda value: value + 2, "total_mass is"),
        ("pose_aa", lambda value: value * np.array([1, -1, 1]), "pose_aa is not the joint angles"),
        ("fps", lambda value: 30, "it would fit 100 fps"),
        ("dof", np.degrees, "degrees"),
        ("root_trans_offset", lambda value: 1000 * value, "metres"),
    ],
)
def test_format_checks(key, change, words):
    fields = phc()
    assert words in " ".join(read({**fields, key: change(fields[key])}).problems)


@pytest.mark.parametrize(("order", "said"), [(BREADTH_FIRST, "breadth-first"), (NAMES, "file")])
def test_npz_joint_order_is_settled_by_the_bodies(tmp_path, order, said):
    np.savez(tmp_path / "x.npz", **beyond_mimic(order))
    (clip,) = read_clips(tmp_path / "x.npz", MODEL)
    assert_is_the_motion(clip)
    assert not clip.problems
    assert any(said in text and "fits body_pos_w" in text for text in clip.assumptions)


def test_npz_read_in_a_wrong_order_says_so():
    assert "body_pos_w is" in read(beyond_mimic(BREADTH_FIRST), joint_order="urdf").problems[0]


def test_npz_from_mujoco_starts_with_the_world_and_the_roots_coordinates():
    clip = read(from_mujoco())
    assert_is_the_motion(clip)
    assert not clip.problems
    assert clip.checks["joint_vel_scale"] == pytest.approx(1.0, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.pkl", lambda path, fields: path.write_bytes(pickle.dumps(fields, protocol=4))),
        ("x.pkl", lambda path, fields: path.write_bytes(pickle.dumps(fields, protocol=5))),
        ("x.pkl", lambda path, fields: joblib.dump(fields, path, compress=1)),
        ("x.npz", lambda path, fields: np.savez_compressed(path, **fields)),
    ],
)
def test_a_long_clip_is_in_memory_once(tmp_path, name, write):
    fields = {key: np.tile(value, (1600, 1)) for key, value in without(gmr(), "fps").items()}
    fields = {key: value.astype(np.float32) for key, value in fields.items()}
    write(tmp_path / name, fields)
    tracemalloc.start()
    try:
        (clip,) = read_clips(tmp_path / name, MODEL, ClipOptions(joint_order=NAMES[::-1]))
        ends_ns = [track.stamps_ns[-1] for track in clip.tracks()]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert ends_ns[-1] == round(399_999 / 30 * 1e9)
    assert peak < 1.4 * sum(value.nbytes for value in fields.values())


def csv_text(values, header=()):
    lines = [header] * bool(header) + [map(repr, row) for row in values.tolist()]
    return "".join(",".join(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: (",".join(map(str, range(7 + len(NAMES)))) + "\n" + text).encode(),
        lambda text: text.translate({ord(","): ";", ord("."): ","}).encode("utf-8-sig"),
        lambda text: ("A hop\n\n" + text.replace(",", "\t")).encode("utf-16"),
        lambda text: text.replace("\n", ",\r\n").encode(),
    ],
)
def test_headerless_csv_from_any_locale(tmp_path, saved):
    (tmp_path / "x.csv").write_bytes(saved(csv_text(rows(gmr()))))
    assert is_clip(tmp_path / "x.csv")
    assert_is_the_motion(read_clips(tmp_path / "x.csv", MODEL)[0])


def test_a_csv_header_states_both_orders(tmp_path):
    fields = {**as_wxyz(gmr()), "dof_pos": gmr()["dof_pos"][:, ::-1]}
    header = ["x", "y", "z", "qw", "qx", "qy", "qz", *NAMES[::-1]]
    (tmp_path / "x.csv").write_text(csv_text(rows(fields), header))
    assert_is_the_motion(read_clips(tmp_path / "x.csv", MODEL)[0])


def test_a_bad_cell_is_named_by_row_and_column(tmp_path):
    values = rows(gmr())
    values[11, 8] = np.nan
    (tmp_path / "x.csv").write_text(csv_text(values))
    with pytest.raises(InputError, match="row 12, column 9"):
        read_clips(tmp_path / "x.csv", MODEL)


def test_other_files_are_no_clips(tmp_path):
    (tmp_path / "x.csv").write_text(csv_text(np.ones((3, 8)), ["time", *"abcdefg"]))
    assert not is_clip(tmp_path / "x.csv")
    np.savez(tmp_path / "x.npz", poses=np.ones(3), betas=np.ones(3))
    with pytest.raises(InputError, match="no robot clip, only: poses, betas"):
        read_clips(tmp_path / "x.npz", MODEL)


def test_bad_options_are_refused():
    with pytest.raises(SettingsError, match="--fps"):
        ClipOptions(fps=float("nan"))
    with pytest.raises(SettingsError, match="Closest: 'breadth-first'"):
        ClipOptions(joint_order="breadth_first")


@pytest.mark.parametrize("form", FORMS)
def test_every_writers_form_gives_the_same_motion(tmp_path, form):
    path = save_as(tmp_path, form, gmr())
    (clip,) = read_clips(path, MODEL)
    np.testing.assert_allclose(
        np.hstack((clip.base_pose(), clip.joint_position())), rows(gmr()), atol=1e-6
    )
    assert clip.problems == []
    assert len(cr.analyze(path, urdf=URDF_PATH, fps=100)) > 240
