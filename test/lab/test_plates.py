"""OpenSim's external loads, read as plates and written from the estimate."""

import numpy as np
import pytest
from lab_trials import RATE, Y_UP, markers, write_trc
from numpy.testing import assert_allclose
from recording_helpers import analyze, analyzed, opened

import centroidal_ros as cr
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.recordings.limits import MAX_PLATE_SAMPLES

FORCES = np.array([(10.0, -20.0, 500.0), (-30.0, 5.0, 250.0)])  # [N], z up
POINTS = np.array([(1.0, 0.1, 0.0), (0.4, -0.2, 0.0)])  # [m]
COP = (0.8, 0.0)
NAMINGS = {
    "by side": [
        f"ground_{k}{a}".format(s)
        for s in "rl"
        for k in ("force_{}_v", "force_{}_p", "torque_{}_")
        for a in "xyz"
    ],
    "numbered": [f"ground_force_{n}_{k}{a}" for n in "12" for k in "vpm" for a in "xyz"],
    "prefixed": [
        f"{n}ground_{k}{a}"
        for n in ("", "1_")
        for k in ("force_v", "force_p", "torque_")
        for a in "xyz"
    ],
    "repeated": [f"ground_{k}{a}" for k in ("force_v", "force_p", "torque_") * 2 for a in "xyz"],
    "from a C3D": [f"{k}{n}_{a}" for n in "12" for k in "fpm" for a in "123"],
}


@pytest.fixture
def trial(tmp_path):
    return write_trc(tmp_path / "walk.trc", markers())


def write_mot(path, forces=FORCES, points=POINTS, torques=0 * FORCES, naming="by side", axes=Y_UP):
    """One second of constant loads."""
    row = (np.stack((forces, points, torques), axis=1) @ axes).ravel()
    header = "grf\nversion=1\nendheader\n" + "\t".join(("time", *NAMINGS[naming]))
    table = np.c_[np.linspace(0, 1, 11), np.tile(row, (11, 1))]
    np.savetxt(path, table, "%.9g", "\t", header=header, comments="")
    return path


def reading(trial, log=None, **loads):
    plates = opened(trial, log, plates=write_mot(trial.with_suffix(".mot"), **loads)).plates
    return plates.at(np.array([450_000_000]))


@pytest.mark.parametrize("naming", NAMINGS)
def test_plates_in_each_naming(trial, naming):
    found = reading(trial, naming=naming)
    assert_allclose(found.force, [FORCES.sum(axis=0)])
    assert_allclose(found.cop, [COP], atol=1e-9)


@pytest.mark.parametrize(
    "loads, said",
    [
        ({"points": 1000 * POINTS}, "in mm"),
        ({"forces": -FORCES}, "Reversed"),
        ({"axes": np.eye(3)}, "has z up"),
        ({"points": 0 * POINTS, "torques": np.cross(POINTS, FORCES)}, "up"),
    ],
)
def test_plates_in_other_conventions(trial, loads, said):
    log = RecordingLog()
    assert_allclose(reading(trial, log, **loads).cop, [COP], atol=1e-9)
    assert said in " ".join((*log.information, *log.problems()))


def test_an_unloaded_plates_point_is_ignored(trial):
    found = reading(trial, forces=FORCES * [[1], [0.01]], points=POINTS * [[1], [300]])
    assert_allclose(found.cop, POINTS[:1, :2])


def test_plates_are_columns_and_do_not_change_the_estimate(trial, tmp_path):
    alone = analyzed(tmp_path, trial, "--mass", 70)
    both = analyzed(tmp_path, trial, "--mass", 70, "--plates", write_mot(tmp_path / "grf.mot"))
    for name in alone:
        np.testing.assert_array_equal(both[name], alone[name])
    assert_allclose(both["measured_force.z"], np.where(both["time"] < 1.05 + 1e-9, 750, np.nan))
    assert_allclose(both["cop.x"][:RATE], COP[0])


@pytest.mark.parametrize(
    "old, new, message",
    [("_p", "_angle_", "no force plates"), ("\n0.5\t", "\n0.1\t", "goes back after 0.4")],
)
def test_unusable_plates_are_refused(trial, old, new, message):
    path = write_mot(trial.with_suffix(".mot"))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(cr.CentroidalError, match=message):
        cr.analyze(trial, mass=70, plates=path)


@pytest.mark.parametrize("mass", [38, 76])
def test_plates_that_bear_another_mass_are_pointed_out(trial, tmp_path, capsys, mass):
    loads = write_mot(tmp_path / "grf.mot", points=np.add(POINTS, (10, 0, 0)))
    assert analyze(trial, "--mass", mass, "--plates", loads) == 0
    assert ("Warning: The plates give a mass of 7" in capsys.readouterr().err) == (mass == 38)


def test_plates_over_the_limit_are_refused_before_a_number_is_read(trial):
    path = write_mot(trial.with_suffix(".mot"))
    path.write_text(path.read_text() + "no number\n" * (MAX_PLATE_SAMPLES // 2 + 200))
    with pytest.raises(cr.CentroidalError, match="over the limit"):
        cr.analyze(trial, mass=70, plates=path)


def test_feet_whose_names_differ_in_punctuation_get_their_own_columns(tmp_path):
    links = [foot.link for foot in opened("demo:robot").model.feet]
    words = ["feet:=[foot-1,foot_1]", f"foot.foot-1.link:={links[0]}"]
    words = [w for each in (*words, f"foot.foot_1.link:={links[1]}") for w in ("-p", each)]
    assert analyze("demo:robot", *words, "-o", tmp_path / "loads.mot") == 0
    assert len(set((tmp_path / "loads.mot").read_text().splitlines()[6].split())) == 19


def test_external_loads_add_up_to_the_feets_wrenches_in_the_files_axes(trial, tmp_path):
    path = tmp_path / "loads.mot"
    table = analyzed(tmp_path, trial, "--mass", 70, "--foot-forces", "-o", path)
    lines = path.read_text().splitlines()
    assert lines[2:6] == ["nRows=120", "nColumns=19", "inDegrees=no", "endheader"]
    loads = dict(zip(lines[6].split(), np.loadtxt(lines[7:]).T, strict=True))

    def vector(columns, name):
        return np.column_stack([columns[name + axis] for axis in "xyz"])

    for side in ("left", "right"):
        force, point, torque = (
            vector(loads, f"ground_{name}".format(side[0])) @ Y_UP.T
            for name in ("force_{}_v", "force_{}_p", "torque_{}_")
        )
        assert_allclose(force, vector(table, f"foot_force.{side}."), atol=1e-4)
        about_com = torque + np.cross(point - vector(table, "com."), force)
        assert_allclose(about_com, vector(table, f"foot_torque.{side}."), atol=1e-4)
        loaded = force[:, 2] > 50
        assert np.abs(torque[loaded, :2]).max() < 1e-5 and np.abs(point[loaded, 2]).max() < 0.01
    back = cr.analyze(trial, mass=70, plates=path)
    assert_allclose(
        back.measured_force[:, 2], table["foot_force.left.z"] + table["foot_force.right.z"]
    )


def test_external_loads_replace_only_earlier_ones(trial, tmp_path, capsys):
    measured = write_mot(tmp_path / "grf.mot")
    before = measured.read_text()
    assert analyze(trial, "--mass", 70, "-o", measured) == 1 and measured.read_text() == before
    for _ in range(2):
        assert analyze(trial, "--mass", 70, "-o", tmp_path / "loads.mot") == 0
    assert (
        analyze(
            trial, "--mass", 70, "--plates", tmp_path / "loads.mot", "-o", tmp_path / "loads.mot"
        )
        == 1
    )
    assert "would overwrite" in capsys.readouterr().err


def test_external_loads_are_one_persons(tmp_path, capsys):
    points = {f"{who}:{name}": track for who in "AB" for name, track in markers().items()}
    path, loads = write_trc(tmp_path / "two.trc", points), tmp_path / "loads.mot"
    assert analyze(path, "--mass", 70, "-p", "skeleton.person_id:=all", "-o", loads) == 1
    assert "one person" in capsys.readouterr().err and not loads.exists()
