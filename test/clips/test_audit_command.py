import json
import pickle
import re

import joblib
import numpy as np
import pytest
from clip_making import (
    FPS,
    MODEL,
    beyond_mimic,
    from_mujoco,
    gmr,
    phc,
    rows,
    save,
    save_as,
    standing,
)
from scipy.interpolate import CubicSpline

from centroidal_ros.cli.main import main
from centroidal_ros.demo.biped import URDF_PATH


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words, urdf=URDF_PATH):
    return main(["audit", *map(str, words), "--urdf", str(urdf)])


def audited(*words, **options):
    assert run(*words, "--json", "out.json", "--jobs", 1, **options) == 0
    with open("out.json") as file:
        return json.load(file)["clips"]


def slow(fields):
    return {**fields, "fps": 80}


def test_json_has_the_promised_keys(tmp_path):
    (clip,) = audited(save(tmp_path / "x.pkl", {"hop": phc()}))
    assert (clip["name"], clip["frames"], clip["fps"], clip["mass"]) == (
        "hop",
        250,
        FPS,
        MODEL.mass,
    )
    assert {"start", "frames", "vertical_acceleration"} <= set(clip["flights"][0])
    assert list(clip["duty_factor"]) == [foot.name for foot in MODEL.feet]
    assert clip["double_support"] + clip["airborne"] == pytest.approx(1.0)
    assert {"gravity_ratio", "retime_factor", "cadence", "ground_penetration"} <= set(clip)
    assert all(text.endswith(".") for text in clip["findings"])


def test_a_folder_is_ranked_in_parallel_past_a_broken_file(tmp_path, capsys):
    (tmp_path / "clips/more").mkdir(parents=True)
    floating = {**gmr(), "root_pos": gmr()["root_pos"] + np.array([0.0, 0.0, 0.1])}
    save(tmp_path / "clips/a_floating.pkl", floating)
    save(tmp_path / "clips/more/set.pkl", {"odd": {**gmr(), "fps": 0}, "sound": gmr()})
    (tmp_path / "clips/broken.pkl").write_bytes(pickle.dumps(gmr())[:500])
    assert run("clips", "--json", "out.json", "--jobs", 2) == 1
    written, printed = json.loads((tmp_path / "out.json").read_text()), capsys.readouterr()
    assert [clip["name"] for clip in written["clips"]] == ["sound", "a_floating"]
    assert len(written["failed"]) == 2
    assert all(words in printed.err for words in ("4/4", "broken.pkl", "clip 'odd'"))
    best, worst = printed.out.splitlines()[-2:]
    assert best.endswith(" sound (set.pkl)") and worst.endswith(" a_floating")


def test_retiming_a_pickle_changes_only_time(tmp_path, capsys):
    source = {"hop": {**slow(phc()), "note": ["kept"]}, "still": standing(), "version": 3}
    joblib.dump(source, "x.pkl", compress=3)
    assert run("x.pkl", "--retime", "y.pkl", "--jobs", 1) == 0
    assert "breaks no velocity limit" in capsys.readouterr().out
    result = joblib.load("y.pkl")
    factor = result["hop"]["fps"] / 80
    assert factor == pytest.approx(1.25, rel=0.005)
    source["hop"].update(fps=80 * factor, dof_vel=source["hop"]["dof_vel"] * factor)
    np.testing.assert_allclose(result["hop"].pop("dof_vel"), source["hop"].pop("dof_vel"))
    assert result["hop"].pop("fps") == pytest.approx(source["hop"].pop("fps"))
    np.testing.assert_equal(result, source)


def test_retiming_an_npz_keeps_its_rate(tmp_path):
    source = beyond_mimic(MODEL.joint_names)
    source.update(fps=np.array([80]), joint_vel=0.8 * source["joint_vel"], tag=np.array("kept"))
    source["body_quat_w"][::2] *= -1
    np.savez("x.npz", **source)
    assert run("x.npz", "--retime", "y.npz") == 0
    result = dict(np.load("y.npz"))
    assert {k: v.dtype for k, v in result.items()} == {k: v.dtype for k, v in source.items()}
    assert (result["fps"], result["tag"]) == ([80], "kept")
    (clip,) = audited("y.npz")
    assert clip["frames"] == pytest.approx(200, abs=1)
    assert clip["gravity_ratio"] == pytest.approx(1.0, abs=0.01)
    assert clip["faults"] == []


def test_retiming_a_qpos_keeps_its_quaternion_whole():
    source = {**from_mujoco(), "fps": np.array([80])}
    source["joint_pos"][1::2, 3:7] *= -1
    np.savez("x.npz", **source)
    assert run("x.npz", "--retime", "y.npz") == 0
    with np.load("y.npz") as result:
        root = np.hstack((result["body_pos_w"][:, 1], result["body_quat_w"][:, 1]))
        np.testing.assert_allclose(result["joint_pos"][:, :7], root, atol=1e-6)


@pytest.mark.parametrize("form", ["omniretarget_with_object.npz", "amp.npz", "phuma.npy"])
def test_retiming_other_writers_forms(tmp_path, form):
    assert run(save_as(tmp_path, form, slow(gmr())), "--retime", "y" + form) == 0
    (clip,) = audited("y" + form)
    assert clip["gravity_ratio"] == pytest.approx(1.0, abs=0.01) and clip["verdict"] == "keep"


def test_retiming_a_csv_keeps_its_header(tmp_path):
    header = ",".join(["x", "y", "z", "qx", "qy", "qz", "qw", *MODEL.joint_names])
    np.savetxt("x.csv", rows(gmr()), delimiter=",", header=header, comments="")
    assert run("x.csv", "--fps", 80, "--retime", "y.csv") == 0
    assert (tmp_path / "y.csv").read_text().startswith(header + "\n")
    assert audited("y.csv", "--fps", 80)[0]["gravity_ratio"] == pytest.approx(1.0, abs=0.01)


def test_retiming_says_which_velocity_limits_break(tmp_path, capsys):
    fields, elbow = slow(gmr()), MODEL.joint_names.index("left_elbow")
    fields["dof_pos"][1:, elbow] -= 0.9 * MODEL.velocity_limits[elbow] / 80
    (clip,) = audited(save(tmp_path / "x.pkl", fields), "--retime", "y.pkl")
    assert clip["velocity_limits"] == {}
    assert "breaks velocity limits: left_elbow 11" in capsys.readouterr().out
    assert audited("y.pkl")[0]["velocity_limits"] == pytest.approx(clip["retimed_velocity_limits"])


def test_retiming_a_folder_mirrors_it(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    save(tmp_path / "in/deep/x.pkl", slow(gmr()))
    assert run("in", "--retime", "out") == 0
    assert joblib.load("out/deep/x.pkl")["fps"] == pytest.approx(FPS, rel=0.005)


def two_hops(stretch):
    """The second takes `stretch` times as long as the first."""
    hop, at = gmr(), np.arange(0, 249, 1 / stretch)
    return {
        key: value if key == "fps" else np.vstack((value, CubicSpline(range(250), value)(at)))
        for key, value in hop.items()
    }


def test_flights_that_agree_are_retimed(tmp_path):
    assert run(save(tmp_path / "x.pkl", slow(two_hops(1.005))), "--retime", "y.pkl") == 0
    assert joblib.load("y.pkl")["fps"] == pytest.approx(FPS, rel=0.01)


@pytest.mark.parametrize("stretch", [1.05, 1.4])
def test_flights_that_disagree_are_retimed_only_by_the_users_factor(tmp_path, capsys, stretch):
    save(tmp_path / "x.pkl", slow(two_hops(stretch)))
    assert run("x.pkl", "--retime", "y.pkl") == 1
    assert re.search("2 flights disagree.* to 6.28 m/s².*--retime-factor", capsys.readouterr().err)
    assert not (tmp_path / "y.pkl").exists()
    (clip,) = audited("x.pkl", "--retime", "y.pkl", "--retime-factor", 1.5)
    assert clip["retime_factor"] is None and "--retime" not in " ".join(clip["findings"])
    assert joblib.load("y.pkl")["fps"] == 120


@pytest.mark.parametrize("name", ["x.pkl", "x.csv"])
def test_a_second_run_replaces_the_results_of_the_first(tmp_path, name):
    save(tmp_path / "x.pkl", gmr())
    np.savetxt("x.csv", rows(gmr()), delimiter=",")
    results = "--retime", "y" + name, "--report", "page", "--fps", FPS
    for factor in (2, 0.5):
        audited(name, *results, "--retime-factor", factor)
    (clip,) = audited("y" + name, *["--fps", FPS] * (name == "x.csv"))
    assert clip["frames"] / clip["fps"] == pytest.approx(5.0, abs=0.02)


def test_retiming_a_csv_keeps_its_index_times_and_units(tmp_path):
    names = ["", "time", "x", "y", "z", "qx", "qy", "qz", "qw", *MODEL.joint_names]
    units = ["", "ms", *["m"] * 3, *"----", *["deg"] * len(MODEL.joint_names)]
    head = f"{','.join(names)}\n{','.join(units)}"
    values = np.column_stack((range(250), 12.5 * np.arange(250), rows(gmr())))
    values[:, 9:] = np.degrees(values[:, 9:])
    np.savetxt("x.csv", values, delimiter=",", header=head, comments="")
    assert run("x.csv", "--retime", "y.csv") == 0
    assert (tmp_path / "y.csv").read_text().startswith(head + "\n0,0,")
    (clip,) = audited("y.csv")
    assert (clip["fps"], clip["faults"]) == (80, [])
    assert clip["gravity_ratio"] == pytest.approx(1.0, abs=0.01)


def test_json_has_the_places_of_each_finding(tmp_path):
    fields = standing()
    fields["dof_pos"][40:60, MODEL.joint_names.index("left_elbow")] = 9.0
    (clip,) = audited(save(tmp_path / "x.pkl", fields))
    places = dict(zip(clip["findings"], clip["places"], strict=True))
    (found,) = (each for text, each in places.items() if text.startswith("Position limits"))
    assert found == [{"first": 40, "last": 59, "part": "left_elbow"}]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("still.pkl --retime old.pkl --json old.json", "Nothing to retime"),
        ("hop.pkl --retime hop.pkl", "would overwrite"),
        ("hop.pkl --json hop.pkl", "would overwrite"),
        ("hop.pkl --retime x.csv", "format"),
        ("hop.pkl still.pkl --retime old.pkl", "needs a folder"),
        ("hop.pkl --json nowhere/x.json", "existing folder"),
        ("hop.pkl -p fricton:=1 --json old.json", "Closest: 'friction'"),
        ("hop.pkl -p feet:=[none]", "No feet"),
        ("absent.pkl --json old.json", "no file"),
        ("old.pkl --json old.json", "it is text, not a clip. It starts 'old'"),
        ("--report hop.pkl still.pkl", "Will not write hop.pkl"),
        ("--json hop.pkl still.pkl", "Will not write hop.pkl"),
        ("--retime still.pkl hop.pkl --json old.json", "Will not write still.pkl"),
        ("hop.pkl --retime-factor 2", "needs --retime"),
        ("hop.pkl --retime x.pkl --retime-factor nan", "0.1 to 10"),
    ],
)
def test_a_failure_is_one_line_and_touches_nothing(tmp_path, capsys, words, cause):
    save(tmp_path / "still.pkl", standing())
    save(tmp_path / "hop.pkl", gmr())
    (tmp_path / "old.pkl").write_text("old")
    (tmp_path / "old.json").write_text('{"clips": [], "failed": []}')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(*words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
