import numpy as np
import pytest
from people import KEYPOINTS, LAYOUT, MASS, at, estimate, performing, settings, standing, track

from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.human.estimator import HumanPipeline
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.human.model.tables import TABLES, load_segments

CSV = """segment,mass_fraction,com_fraction,r_sagittal,r_transverse,r_longitudinal
head,0.0694,0.5976,0.362,0.376,0.312
trunk,0.4346,0.431,0.384,0.358,0.197
upper_arm,0.0271,0.5772,0.285,0.269,0.158
forearm,0.0162,0.4574,0.276,0.265,0.121
hand,0.0061,0.79,0.628,0.513,0.401
thigh,0.1416,0.4095,0.329,0.329,0.149
shank,0.0433,0.4395,0.251,0.246,0.102
foot,0.0137,0.4415,0.257,0.245,0.124
"""
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")


def segments(health=None, **parameters):
    return load_segments(settings(**parameters), health or Health())


def from_file(tmp_path, text, name="table.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return segments(segment_table=str(tmp_path / name))


@pytest.mark.parametrize("table", TABLES)
def test_built_in_tables_add_up_and_roughly_agree(table):
    health = Health()
    assert sum(
        s.mass_fraction for s in segments(health, segment_table=table).values()
    ) == pytest.approx(1)
    assert not health.warnings
    state, usual = (estimate(track(standing(8)), segment_table=t) for t in (table, "de_leva"))
    assert 0.54 < state.com[0, 2] / 1.75 < 0.59
    assert np.allclose(np.diag(state.inertia[0]), np.diag(usual.inertia[0]), rtol=0.12)


def test_a_column_that_is_not_used_is_named(tmp_path):
    (tmp_path / "table.csv").write_text(CSV.replace("\n", ",form\n", 1))
    segments(health := Health(), segment_table=str(tmp_path / "table.csv"))
    assert "'form' is not used" in health.warnings["table columns"]


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("above_knee", [False, True])
def test_a_limb_without_mass_needs_no_keypoints(live, above_knee):
    parts = ["shank", "foot", *["thigh"] * above_knee]
    amputee = {f"segments__left_{part}__mass_fraction": 0.0 for part in parts}
    positions = standing(90)
    true = estimate(track(positions), live, **amputee)
    for part in ["ankle", "heel", "toe", *["knee"] * above_knee]:
        positions[:, at(f"left_{part}")] = np.nan
    found = estimate(track(positions), live, **amputee)
    assert np.allclose(found.com, true.com) and np.allclose(found.inertia, true.inertia)
    assert found.touching[-1].any(axis=-1)[:2].tolist() == [False, True]


def test_de_leva_is_the_mean_of_the_sexes():
    thigh = segments()["left_thigh"]
    assert thigh.mass_fraction == pytest.approx((0.1478 + 0.1416) / 2, rel=1e-4)
    assert thigh.com_fraction == pytest.approx((0.3612 + 0.4095) / 2)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CSV, "utf-8"),
        (CSV.replace("\n", "\r\n"), "utf-8-sig"),
        ("Körpersegmente\n\n" + SEMICOLONS.replace("\n", ";;\n;;;\n"), "cp1252"),
        (CSV.replace("\nhead", "\n,[-],[-],[-],[-],[-]\nhead"), "utf-8"),
        ("sep=;\n" + SEMICOLONS, "utf-16"),
        (CSV.replace("mass_fraction", '"Mass\n[-]"'), "utf-8"),
        (CSV.replace(",", "\t").replace("upper_arm", " Upper Arm "), "utf-8"),
        (CSV.replace("0.4346", '"43,46 %"') + "Total,1,,,,\n", "utf-8"),
        (CSV.replace("mass_fraction", "Mass (-)").replace("r_sagittal", "R sag"), "utf-8"),
    ],
)
def test_spreadsheet_forms_give_the_same_table(tmp_path, text, encoding):
    found = from_file(tmp_path, text, encoding=encoding)
    for name, wanted in segments(segment_table="de_leva_male").items():
        assert found[name].mass_fraction == pytest.approx(wanted.mass_fraction)
        assert found[name].com_fraction == wanted.com_fraction
        assert found[name].gyration_radii == wanted.gyration_radii


def test_yaml_tables_and_single_sides(tmp_path):
    rows = [line.split(",") for line in [*CSV.splitlines()[1:], "LShank,0.0433,0.3,0,0,0"]]
    text = "".join(
        f"{name}: {{mass_fraction: {mass}, com_fraction: {com}, gyration_radii: [{a}, {b}, {c}]}}\n"
        for name, mass, com, a, b, c in rows
    )
    found = from_file(tmp_path, text, "table.yaml")
    assert (found["left_shank"].com_fraction, found["right_shank"].com_fraction) == (0.3, 0.4395)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV.replace("0.431", "n/a"), "row 3: com_fraction is 'n/a'"),
        (CSV.replace("0.4346", "43.46"), "row 3: mass_fraction is 43.46.*% sign"),
        (CSV.replace("0.4346", "0,4346"), "row 3 has 7 cells.*decimal commas"),
        (CSV.replace("thigh", "tigh"), "row 7: .*Closest: 'thigh'"),
        (CSV.replace("thigh", "left_thigh"), "lacks right_thigh"),
        (CSV + CSV.splitlines()[1], "'head' is there twice"),
        (CSV.replace("r_sagittal", "other"), "0 columns for 'r_sagittal'"),
        ("", "is empty"),
        ("name,age\n", "no header row"),
    ],
)
def test_bad_tables_name_the_place(tmp_path, text, words):
    with pytest.raises(SettingsError, match=words):
        from_file(tmp_path, text)


def test_an_override_is_renormalised_with_a_warning():
    health = Health()
    found = segments(
        health, segments__left_shank__mass_fraction=0.02, segments__shank__com_fraction=0.3
    )
    assert found["left_shank"].mass_fraction == pytest.approx(0.02 / (1 - 0.0457 + 0.02), rel=1e-3)
    assert found["right_shank"].com_fraction == 0.3
    assert "0.974" in health.warnings["mass fractions"]


@pytest.mark.parametrize("place", ["RWrist", "pole"])
def test_a_payload_is_a_point_mass_at_its_keypoint(place, live):
    pose = standing(8)
    pose = np.concatenate((pose, pose[:, :1] + (0.6, 0.2, 0.3)), axis=1)
    names = [name.replace("right_wrist", "RWrist") for name in KEYPOINTS] + ["pole"]
    layout, point = Layout.from_names(names), pose[0, names.index(place)]
    bare = estimate(track(pose), live, layout)
    laden = estimate(track(pose), live, layout, payloads__bag__mass=10, payloads__bag__at=place)
    lever = point - bare.com[0]
    added = MASS * 10 / (MASS + 10) * (lever @ lever * np.eye(3) - np.outer(lever, lever))
    assert np.allclose(laden.com[0], bare.com[0] + lever * 10 / (MASS + 10), atol=1e-9)
    assert np.allclose(laden.inertia[0], bare.inertia[0] + added, atol=1e-9)
    assert laden.force[0, 2] == pytest.approx((MASS + 10) * 9.81)


def test_new_mass_parameters_act_at_once_and_make_no_spike():
    changes = {"body_mass": 90, "segment_table": "winter"}
    changes |= {"payloads__box__mass": 5, "payloads__box__at": "left_wrist"}
    walk = track(performing(1.0, 4.0))
    estimator, forces = HumanPipeline(settings(), LAYOUT, Health()), []
    for row, sample in enumerate(walk.samples()):
        if row == 43:
            estimator.reconfigure(settings(**changes))
        if row == 60:
            with pytest.raises(SettingsError, match="Closest: 'left_wrist'"):
                estimator.reconfigure(settings(**changes | {"payloads__box__at": "left_wirst"}))
        forces += [state.force for state in estimator.update(sample)]
    assert np.allclose(forces[:40], estimate(walk).force[:40])
    misses = np.abs(forces[40:] - estimate(walk, **changes).force[40:]) / (95 * 9.81)
    assert misses.max() < 0.02 and misses[10:].max() < 0.005


def test_a_payload_can_move_to_a_keypoint_that_was_not_followed():
    layout = Layout.from_names([*KEYPOINTS, "nose"])
    pose = standing(40)
    pose = np.concatenate((pose, pose[:, [at("left_ear")]] + 0.1), axis=1)
    estimator, loads = HumanPipeline(settings(), layout, Health()), []
    for row, sample in enumerate(track(pose).samples()):
        if row == 20:
            estimator.reconfigure(settings(payloads__hat__mass=2, payloads__hat__at="nose"))
        loads += [state.force[2] / 9.81 for state in estimator.update(sample)]
    assert set(np.round(loads, 6)) == {MASS, MASS + 2}
