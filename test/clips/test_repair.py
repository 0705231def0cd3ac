"""Faults are put into sound motions, and the repair has to take them out and little else."""

import json
import re

import joblib
import numpy as np
import pinocchio as pin
import pytest
from clip_making import (
    FORMS,
    FPS,
    MODEL,
    STEPS,
    audit,
    gmr,
    read,
    read_clips,
    save,
    save_as,
    standing,
)

import centroidal_ros as cr
from centroidal_ros.cli.main import main
from centroidal_ros.clips.motion import ClipMotion
from centroidal_ros.clips.residuals import BestForces, ForceProblem
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.recordings.clips.files import open_clip_file


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repaired(tmp_path):
    def repair(fields, urdf=URDF_PATH, **options):
        (entry,) = cr.repair(save(tmp_path / "x.pkl", fields), urdf, **options)
        return entry

    return repair


def run(*words):
    return main(["repair", *map(str, words), "--urdf", str(URDF_PATH), "--jobs", "1"])


def thinned(fields, step=3):
    return {key: value / step if key == "fps" else value[::step] for key, value in fields.items()}


def drifting(fields):
    """Floats by 4 to 8 cm, and slides at 12 cm/s for a second."""
    times = np.arange(len(fields["root_pos"])) / fields["fps"]
    drift = np.column_stack((0.12 * times.clip(max=1.0), 0 * times, 0.06 + 0.02 * np.sin(times)))
    return {**fields, "root_pos": fields["root_pos"] + drift}


def test_the_gradient_of_the_dynamics_is_that_of_their_cost():
    audited, random = audit(thinned(gmr(STEPS))), np.random.default_rng(0)
    robot, touching = audited.robot, audited.contacts.points[20:40]
    problem = ForceProblem(0.1, 4, 0.1, np.array([0.01, 0.003, 0.01]), load=0.3)
    direction = random.normal(size=(20, robot.tree.nv))

    def dynamics(length):
        rows = zip(audited.motion.q[20:40], length * direction, strict=True)
        q = np.array([pin.integrate(robot.tree, *row) for row in rows])
        return BestForces(ClipMotion.of(robot, FPS / 3, q[:, :7], q[:, 7:]), touching, problem)

    assert MODEL.in_file_order and np.abs(dynamics(0).torque_shares).max() > 0.1
    residual, jacobian = dynamics(0).linearised()
    steps = np.stack((direction[:-2], direction[1:-1], direction[2:]), axis=1)
    slope = 2 * np.einsum("tr,tkrv,tkv->", residual, jacobian, steps)
    assert (residual**2).sum() == pytest.approx(dynamics(0).cost)
    assert slope == pytest.approx((dynamics(1e-8).cost - dynamics(-1e-8).cost) / 2e-8, rel=1e-3)


def test_a_sound_clip_is_left_as_it_is(repaired):
    entry = repaired(gmr())
    np.testing.assert_equal(entry["arrays"], gmr())
    assert (entry["verdict"], entry["changes"]["pose"]) == ("keep", 0.0)


@pytest.mark.parametrize("wait", [0, 900])  # frames; the second puts a window's seam in the walk
def test_a_drifting_walk_comes_back_to_the_floor(repaired, wait):
    walk = gmr(STEPS)
    rows = np.arange(-wait, len(walk["dof_pos"])).clip(0)
    sound = thinned({key: value if key == "fps" else value[rows] for key, value in walk.items()})
    entry = repaired(drifting(sound))
    assert (entry["original"]["verdict"], entry["verdict"]) == ("repair", "keep")
    assert (entry["gait"], entry["faults_per_frame"]) == ("walk", 0.0)
    assert entry["foot_sliding"] < 0.005 and entry["changes"]["pose"] < 0.015
    assert np.abs(entry["arrays"]["root_pos"] - sound["root_pos"])[:, 2].max() < 0.02
    assert "hovering, sliding." in entry["findings"][0]


def test_a_slow_jump_stays_a_jump_and_obeys_gravity(repaired):
    entry = repaired({**thinned(gmr(), 2), "fps": 40})
    assert entry["original"]["gravity_ratio"] == pytest.approx(0.64, abs=0.01)
    assert entry["gravity_ratio"] == pytest.approx(1.0, abs=0.02)
    assert entry["flight_times"] == pytest.approx(entry["original"]["flight_times"], abs=0.03)
    assert entry["verdict"] == "keep"


def test_joints_come_within_their_range_and_speed(repaired):
    fields, elbow = thinned(standing()), MODEL.joint_names.index("left_elbow")
    fields["dof_pos"][15:, elbow] = MODEL.upper_limits[elbow] + 0.2
    entry = repaired(fields)
    assert entry["original"]["position_limits"] and entry["original"]["velocity_limits"]
    assert entry["verdict"] == "keep" and entry["peak_velocity_share"] <= 1.0
    assert entry["arrays"]["dof_pos"][:, elbow].max() <= MODEL.upper_limits[elbow]


def test_labels_are_followed_and_the_weight_moves_over_the_foot(repaired):
    contacts = np.ones((50, 2), np.float32)
    contacts[25:, 0] = 0.0
    entry = repaired({**thinned(standing(150)), "contacts": contacts})
    assert entry["original"]["infeasible"] > 0.4 and entry["infeasible"] == 0.0
    np.testing.assert_array_equal(entry["arrays"]["contacts"], contacts)
    motion = audit(entry["arrays"]).motion
    assert motion.points[30:, :4, 2].min() > 0.005
    right = motion.points[40, 4:8, :2].mean(axis=0)
    assert np.linalg.norm(motion.com[40, :2] - right) < 0.05


def test_a_treadmill_and_a_raised_floor_stay_where_they_are(repaired):
    fields = thinned(standing())
    sound = fields["root_pos"] + np.outer(np.arange(34) / fields["fps"], (0.3, 0, 0)) + (0, 0, 0.5)
    parameters = {"ground_velocity": [0.3, 0.0], "ground_height": 0.5}
    entry = repaired({**fields, "root_pos": np.add(sound, (0, 0, 0.05))}, parameters=parameters)
    assert entry["verdict"] == "keep"
    np.testing.assert_allclose(entry["arrays"]["root_pos"], sound, atol=0.01)


def test_a_climb_is_not_passed_off_as_level(repaired):
    fields = thinned(gmr(STEPS))
    fields["root_pos"] = fields["root_pos"] + np.outer(np.linspace(0, 0.6, 117), (0, 0, 1))
    entry = repaired(fields)
    assert entry["verdict"] == "drop" and "one flat floor" in entry["faults"][0]


def test_millimetres_are_not_repaired_away_but_unnormalised_quaternions_are(repaired):
    fields = thinned(standing())
    entry = repaired({**fields, "root_pos": 1000 * fields["root_pos"]})
    assert entry["verdict"] == entry["original"]["verdict"] == "drop"
    assert "in metres" in entry["faults"][0]
    entry = repaired({**fields, "root_rot": 1.1 * fields["root_rot"]})
    assert (entry["original"]["verdict"], entry["verdict"]) == ("repair", "keep")


def test_what_cannot_be_mended_is_named(repaired, tmp_path):
    weak = tmp_path / "weak.urdf"
    weak.write_text(URDF_PATH.read_text().replace('effort="', 'effort="0.0'))
    entry = repaired(thinned(gmr(), 5), weak)
    assert entry["verdict"] == entry["original"]["verdict"] == "drop" and entry["faults"]


@pytest.mark.parametrize("frames", [3, 4])
def test_the_shortest_clips(repaired, frames):
    entry = repaired(drifting(standing(frames)))
    assert abs(audit(entry["arrays"]).motion.lowest).max() < 0.002


@pytest.mark.parametrize("form", FORMS)
def test_every_format_keeps_its_keys_and_they_agree_with_the_new_poses(tmp_path, form):
    source = save_as(tmp_path, form, drifting(thinned(gmr(), 4)))
    out = tmp_path / f"out{source.suffix}"
    assert run(source, "-o", out, "--fps", 25, "--json", "out.json") == 0
    (entry,) = json.loads((tmp_path / "out.json").read_text())["clips"]
    assert (entry["verdict"], entry["file"]) == ("keep", str(out))
    assert entry["changes"]["height"] < -0.04 and "Not updated" not in entry["findings"][0]

    (clip,) = read_clips(out, MODEL)
    pose = clip.base_pose()
    flat = {"fps": 25, "root_pos": pose[:, :3], "root_rot": pose[:, 3:]}
    (tmp_path / "again").mkdir()
    again = save_as(tmp_path / "again", form, flat | {"dof_pos": clip.joint_position()})
    before, expected = (open_clip_file(each).entries()[0].fields for each in (source, again))
    assert list(clip.fields) == list(before)
    for key, value in clip.fields.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "f":
            assert (value.shape, value.dtype) == (before[key].shape, before[key].dtype)
            np.testing.assert_allclose(value, expected[key], atol=2e-4, err_msg=key)


def test_other_axes_lists_and_unknown_keys(repaired):
    fields = drifting(thinned(standing()))
    turned = read(fields)
    turned.up = "-y"  # turns z to y
    pose = turned.base_pose()
    fields.update(root_pos=pose[:, :3].tolist(), root_rot=pose[:, 3:], human=np.ones((34, 3)))
    entry = repaired(fields, up="y")
    assert entry["verdict"] == "keep" and "Not updated: human." in entry["findings"][0]
    lowered = np.subtract(entry["arrays"]["root_pos"], fields["root_pos"]).mean(axis=0)
    assert isinstance(entry["arrays"]["root_pos"], list) and lowered[1] < -0.05


def test_a_folder_is_mirrored_past_a_broken_file_and_listed(tmp_path, capsys):
    (tmp_path / "in/deep").mkdir(parents=True)
    still = thinned(standing())
    save(
        tmp_path / "in/deep/set.pkl", {"high": drifting(still), "slow": {**still, "fps": 5}, "v": 3}
    )
    (tmp_path / "in/broken.pkl").write_bytes(b"\x80\x04")
    for _ in range(2):
        assert run("in", "-o", "out", "--write-keep", "keep.txt", "--report", "page.html") == 1
        assert "Will not" not in capsys.readouterr().err
    assert list(joblib.load("out/deep/set.pkl")) == ["high", "slow", "v"]
    assert (tmp_path / "keep.txt").read_text() == "out/deep/set.pkl\thigh\n"
    assert '"ghost":' in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    "words", ["a.pkl -o a.pkl", "a.pkl -o b.pkl", "b.pkl -o a.pkl", "r.pkl -o a.pkl"]
)
def test_only_an_earlier_repair_is_replaced(tmp_path, capsys, words):
    save(tmp_path / "a.pkl", drifting(thinned(standing())))
    save(tmp_path / "b.pkl", drifting(drifting(thinned(standing()))))
    assert run("a.pkl", "-o", "r.pkl") == run("a.pkl", "-o", "r.pkl", "-p", "friction:=0.5") == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(*words.split()) == 1
    assert "Will not write" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_quadruped_with_ball_feet(repaired, data):
    urdf = data / "urdf/go2_description.urdf"
    joints = np.tile([0.0, 0.8, -1.5], (30, 4)) + np.linspace(0, 0.1, 30)[:, None]
    root = {"root_pos": np.tile([0, 0, 0.4], (30, 1)), "root_rot": np.tile([0, 0, 0, 1.0], (30, 1))}
    entry = repaired({"fps": 30, "dof_pos": joints, **root}, urdf)
    assert (entry["original"]["verdict"], entry["verdict"]) == ("repair", "keep")
    assert list(entry["duty_factor"].values()) == [1.0] * 4


@pytest.mark.parametrize(
    "name", ["12dof_walk_31fps", "12dof_walk_50fps", "29dof_kneel", "29dof_table"]
)
def test_simulated_motions_are_kept_unchanged(data, name):
    urdf = data / f"support/models/g1_{name[:5]}.urdf"
    (entry,) = cr.repair(data / f"repair/physical/g1_{name}.pkl", urdf)
    assert (entry["original"]["verdict"], entry["changes"]["pose"]) == ("keep", 0.0)
    assert len(entry["other_contacts"]) == 2 * ("29" in name)


def test_a_kneeling_robot_is_lowered_onto_its_knees(repaired, data):
    urdf, sound = (
        data / "support/models/g1_29dof.urdf",
        joblib.load(data / "repair/physical/g1_29dof_kneel.pkl"),
    )
    sound |= thinned({key: sound[key] for key in ("fps", "root_pos", "root_rot", "dof_pos")})
    entry = repaired({**sound, "root_pos": sound["root_pos"] + (0, 0, 0.1)}, urdf)
    assert (entry["original"]["verdict"], entry["verdict"]) == ("repair", "keep")
    assert entry["other_contacts"] == {"left_knee_link": 1.0, "right_knee_link": 1.0}
    assert np.abs(entry["arrays"]["root_pos"] - sound["root_pos"]).max() < 0.03


def test_a_shaken_crawl_is_not_kept(data):
    urdf = data / "support/models/g1_29dof.urdf"
    (entry,) = cr.audit(data / "repair/physical/g1_29dof_crawl_impossible.pkl", urdf)
    assert entry["verdict"] != "keep" and entry["infeasible"] > 0.4


def test_weak_motors_are_named(data, tmp_path):
    urdf, weak = data / "support/models/g1_12dof.urdf", tmp_path / "weak.urdf"
    weak.write_text(re.sub(r'effort="\d+"', 'effort="8"', urdf.read_text()))
    (entry,) = cr.audit(data / "repair/physical/g1_12dof_walk_31fps.pkl", weak)
    assert (entry["verdict"], entry["infeasible"]) == ("drop", 0.0)
    assert entry["torque_limits"]["left_knee_joint"] > 3.0
    assert "Torque limits are broken" in entry["faults"][0]
