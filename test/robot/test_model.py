import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import BIPED, live, robot
from robot_urdfs import DRONE, joint, link, urdf

from centroidal_ros.core.samples import JointSample
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.urdf import read_urdf

BODY = link("a", 1.0), link("b", 2.0)
ANKLES = "left_ankle_roll_link right_ankle_roll_link"


def at_rest(urdf_xml, positions, **parameters):
    values = np.array(list(positions.values()), float)
    sample = JointSample(1, tuple(positions), values, np.zeros_like(values))
    return live([sample], urdf_xml, base="fixed", **parameters).states[0]


@pytest.mark.parametrize(
    "path, mass, joints, feet, corners",
    [
        ("robot/g1_simulated/robot.urdf", 33.341, 29, ANKLES, 4),
        ("robot/icub_walking/robot.urdf", 33.077, 32, "r_sole l_sole", 4),
        ("urdf/go2_description.urdf", 16.087, 12, "FL_foot FR_foot RL_foot RR_foot", 1),
        ("urdf/h1.urdf", 59.338, 19, "left_ankle_link right_ankle_link", 4),
        ("urdf/x2_ultra.urdf", 41.967, 31, ANKLES, 4),
        (
            "clips/beyondmimic/pi_plus_20dof.urdf",
            11.0,
            22,
            "l_ankle_roll_link r_ankle_roll_link",
            4,
        ),
    ],
)
def test_public_robots(data, path, mass, joints, feet, corners):
    _, model, _ = robot(read_urdf(data / path))
    assert model.mass == pytest.approx(mass, abs=1e-3)
    assert len(model.joint_names) == joints
    assert [foot.name for foot in model.feet] == feet.split()
    assert {len(foot.sole) for foot in model.feet} == {corners}
    assert ("default sole" in model.warnings) == any(name in path for name in ("icub", "x2", "pi_"))


def test_soles_are_the_undersides_of_spheres_and_boxes(data):
    g1, h1 = (robot(read_urdf(data / p))[1] for p in ("clips/asap/robot.urdf", "urdf/h1.urdf"))
    assert_allclose(g1.feet[0].sole.max(axis=0), (0.12, 0.03, -0.035))
    assert_allclose(h1.feet[0].sole.min(axis=0), (-0.09, -0.015, -0.062))


def test_a_lying_cylinder_is_a_line_and_legs_need_not_be_called_feet():
    rod = '<collision><origin rpy="0 1.5707963267949 0"/><geometry><cylinder radius="0.02" '
    rod += 'length="0.2"/></geometry></collision>'
    parts = [link("trunk", 5.0)]
    for side in "lr":
        parts += [link(f"{side}1", 1.0), link(f"{side}2", 1.0, extra=rod)]
        parts += [joint(f"{side}_hip", "revolute", "trunk", f"{side}1")]
        parts += [joint(f"{side}_knee", "revolute", f"{side}1", f"{side}2", (0, 0, -0.3))]
    _, model, _ = robot(urdf(*parts))
    assert [foot.link for foot in model.feet] == ["l2", "r2"]
    assert_allclose(model.feet[0].sole, [(-0.1, 0, -0.02), (0.1, 0, -0.02)], atol=1e-9)
    wheel = robot(urdf(*parts).replace("revolute", "continuous"))[1].feet[0]
    assert (wheel.sole.tolist(), wheel.radius) == ([[0, 0, 0]], 0.02)


def leg_ending_in(foot, kind="fixed", joints=3):
    """A leg of 1 m whose joints all pitch."""
    parts = [link("l0", 50.0), foot]
    for n in range(joints):
        parts += [link(f"l{n + 1}", 1.0), joint(f"j{n}", "revolute", f"l{n}", f"l{n + 1}")]
    return robot(urdf(*parts, joint("end", kind, f"l{joints}", "foot", (0, 0, -1))))[1].feet[0]


def test_a_cylinder_along_the_knee_rolls_like_a_ball():
    """As the Unitree B2's. Taken as a line, its contact would swing with the shank."""
    roller = '<collision><origin rpy="1.57 0 0"/><geometry><cylinder radius="0.03" '
    foot = leg_ending_in(link("foot", 0.1, extra=roller + 'length="0.05"/></geometry></collision>'))
    assert (foot.sole.tolist(), foot.radius) == ([[0, 0, 0]], 0.03)


def test_a_wheel_without_a_shape_gets_the_radius_of_its_inertia():
    disc = np.array((1, 2, 1)) * 0.1**2 / 4
    wheel = leg_ending_in(link("foot", 1.0, (0, 0.05, 0), disc), "continuous")
    assert wheel.guessed and wheel.radius == pytest.approx(0.1)
    assert_allclose(wheel.sole, [(0, 0.05, 0)])
    assert not leg_ending_in(link("foot", 1.0, (0, 0, -0.1), disc), "continuous").radius


@pytest.mark.parametrize(
    "box, sole",
    [((0.2, 0.09), (0.2, 0.09)), ((3, 3), (0.28, 0.11)), ((0, 0), (0.14, 0.055))],
)
def test_a_default_sole_is_no_larger_than_the_foot_s_inertia_shows(box, sole):
    squares = np.square((*box, 0.04))
    foot = leg_ending_in(link("foot", 2.0, moments=(squares.sum() - squares) / 6), joints=6)
    assert_allclose(np.ptp(foot.sole, axis=0), (*sole, 0), atol=1e-9)


@pytest.mark.parametrize(
    "name, is_foot",
    [("TorsoLeftIMULink", False), ("SingleGripper", False), ("solenoid", False),
     ("BaseFootPrint", False), ("LeftFoot", True), ("lsole", True), ("RF_FOOT", True)],
)  # fmt: skip
def test_words_that_only_contain_a_foot_s_letters_make_no_foot(name, is_foot):
    joints = joint("j", "revolute", "a", "b"), joint("k", "revolute", "b", name)
    assert bool(robot(urdf(*BODY, link(name, 1.0), *joints))[1].feet) == is_foot


@pytest.mark.parametrize("moment, warned", [(-5e-20, False), (-0.01, True)])
def test_a_negative_moment_of_inertia_is_no_crash(moment, warned):
    parts = link("a", 1.0), link("b", 1.0, moments=(moment, 1e-20, 0), rpy=(0.3, 1, 2))
    text = urdf(*parts, joint("j", "revolute", "a", "b"))
    assert np.isfinite(at_rest(text, {"j": 0.0}).inertia).all() != warned
    assert ("impossible inertia" in robot(text)[1].warnings) == warned


@pytest.mark.parametrize(
    "thigh, fault",
    [
        ({"moments": (0.02, 0.02, 2)}, "exceeds the sum"),
        ({"moments": (20, 20, 2)}, "farther out"),
        ({"moments": (0.01, 0.02, 0.03001)}, ""),
        ({"moments": (0, 0, 0)}, ""),
    ],
)
def test_a_link_that_no_body_can_be_is_named(thigh, fault):
    parts = link("a", 9.0), link("thigh", 2.0, rpy=(0.3, 1, 2), **thigh)
    model = robot(urdf(*parts, joint("j", "revolute", "a", "thigh", (0, 0, -0.1))))[1]
    warning = model.warnings.get("impossible inertia", "")
    assert fault in warning and ("'thigh'" in warning) == bool(fault)
    assert model.unknown_inertia == warning


def test_a_light_link_with_an_impossible_inertia_is_a_point_mass():
    def with_camera(moments):
        return urdf(link("a", 9.0), link("b", 0.01, moments=moments), joint("j", "fixed", "a", "b"))

    wrong = with_camera((5, 5, 5))
    assert not robot(wrong)[1].unknown_inertia
    assert_allclose(at_rest(wrong, {}).inertia, at_rest(with_camera((0, 0, 0)), {}).inertia)


def shaped(name, geometry):
    return link(name, extra=f"<collision><geometry><{geometry}/></geometry></collision>")


@pytest.mark.parametrize(
    "trunk, cause",
    [
        (link("trunk", 2.0, com=(0, 0, -150)), "'trunk': its CoM is 150 m"),
        (shaped("trunk", 'box size=".2 .25 .4"'), "'trunk' is large but has no mass"),
        (shaped("trunk", 'cylinder radius=".15" length=".4"'), "'trunk' is large but has no mass"),
    ],
)
def test_a_model_whose_com_cannot_be_true_is_refused(trunk, cause):
    with pytest.raises(SettingsError, match=cause):
        robot(urdf(trunk, link("leg", 9.0), joint("j", "revolute", "trunk", "leg")))


def test_a_small_shape_without_mass_is_named_and_a_pedestal_needs_none():
    parts = (
        shaped("stand", 'box size="1 1 1"'),
        link("arm", 9.0),
        shaped("tip", 'sphere radius=".01"'),
    )
    joints = joint("j", "revolute", "stand", "arm"), joint("k", "revolute", "arm", "tip")
    warning = robot(urdf(*parts, *joints), base="fixed")[1].warnings["no mass"]
    assert "tip" in warning and "stand" not in warning


def test_an_origin_may_be_turned_by_a_quaternion():
    text = urdf(*BODY, joint("j", "fixed", "a", "b", rpy=(7, 7, 7)))
    text = re.sub('rpy="7[^"]*"', 'quat_xyzw="0.5 0.5 0.5 0.5"', text)
    pose = robot(text)[1].description.rest_pose("b")
    assert_allclose(pose[:3, :3], np.roll(np.eye(3), 1, axis=0), atol=1e-12)


def test_a_drone_has_no_feet_and_a_footprint_is_not_one():
    assert not robot(DRONE)[1].feet
    wheeled = link("base_footprint"), joint("f", "fixed", "base_footprint", "a")
    assert not robot(urdf(*BODY, *wheeled, joint("wheel", "continuous", "a", "b")))[1].feet


def test_feet_from_parameters():
    sole = [0.1, 0.0, -0.1, 0.05, -0.1, -0.05]
    _, model, _ = robot(feet=["L", "right"], foot__L__link="left_foot", foot__L__sole=sole)
    assert [foot[:2] for foot in model.feet] == [("L", "left_foot"), ("right", "right_foot")]
    assert_allclose(
        model.feet[0].sole, [(-0.1, -0.05, -0.05), (0.1, 0, -0.05), (-0.1, 0.05, -0.05)]
    )
    _, model, _ = robot(foot__left_foot__sole=sole)
    assert [len(foot.sole) for foot in model.feet] == [3, 4]
    assert not robot(feet=["none"])[1].feet


@pytest.mark.parametrize("kind", ["floating", "planar"])
def test_a_world_link_with_a_free_joint_gives_one_free_flyer(kind):
    parts = (
        link("world"),
        *BODY,
        joint("free", kind, "world", "a"),
        joint("j", "revolute", "a", "b"),
    )
    _, model, _ = robot(urdf(*parts))
    assert (model.root_link, model.joint_names, model.mass) == ("a", ("j",), 3.0)
    assert model.pinocchio.nv == 7


def test_a_body_fixed_to_the_world_keeps_its_mass_and_place():
    parts = link("world"), *BODY, link("frame"), joint("weld", "fixed", "world", "a", (0, 0, 1))
    parts += joint("turn", "continuous", "a", "frame"), joint("j", "prismatic", "frame", "b")
    state = at_rest(urdf(*parts), {"turn": 7.0, "j": 0.3})
    assert state.mass == 3.0
    assert_allclose(state.com, (0, 0.2, 1), atol=1e-12)


def test_mimic_joints_follow_their_source_through_a_chain():
    parts = *BODY, link("c", 1.0), link("d", 4.0), joint("j", "prismatic", "a", "b")
    parts += (joint("m", "prismatic", "a", "d", extra='<mimic joint="k" multiplier="2"/>'),)
    parts += (
        joint("k", "prismatic", "a", "c", extra='<mimic joint="j" multiplier="-1" offset="1"/>'),
    )
    state = at_rest(urdf(*parts), {"j": 0.25})
    assert state.com[1] == pytest.approx((2 * 0.25 + 1 * 0.75 + 4 * 1.5) / 8)
    assert state.body.momentum_matrix[1, 6:] == pytest.approx([2 - 1 - 4 * 2])


def test_payloads_add_a_point_mass_at_their_link():
    parts = *BODY, joint("j", "revolute", "a", "b", (1, 0, 0))
    state = at_rest(urdf(*parts), {"j": 0.0}, payloads__box__mass=1, payloads__box__at="b")
    assert (state.mass, state.com[0]) == (4.0, 0.75)
    assert state.inertia[2, 2] == pytest.approx(0.05 + 0.75**2 + 3 * 0.25**2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_padded_numbers_are_read_in_any_usual_encoding(tmp_path, encoding):
    path = tmp_path / "robot.urdf"
    path.write_text('\n<?xml version="1.0"?>' + urdf(link("tête", " 1.2 ")), encoding)
    model = robot(read_urdf(path))[1]
    assert (model.root_link, model.mass) == ("tête", 1.2)


def test_xacro_is_expanded_and_its_errors_are_one_line(tmp_path):
    path = tmp_path / "robot.urdf.xacro"
    head = '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    path.write_text(f'{head}<xacro:property name="m" value="2"/>{link("a", "${3 * m}")}</robot>')
    assert robot(read_urdf(path))[1].mass == 6.0
    path.write_text(f"{head}{link('a', '${weight}')}</robot>")
    with pytest.raises(SettingsError, match=r"^[^\n]*weight[^\n]*$"):
        read_urdf(path)
    with pytest.raises(SettingsError, match="Cannot read"):
        read_urdf(tmp_path / "absent.urdf")


@pytest.mark.parametrize(
    "text, parameters, message",
    [
        ("<robot", {}, "not valid XML"),
        ("<sdf/>", {}, "<robot>"),
        ("<mujoco/>", {}, "MJCF.*path"),
        (urdf(link("a")), {}, "mass of 0.*skeleton"),
        (urdf(link("a", "heavy")), {}, "link 'a'.*heavy"),
        (urdf(link("a", "nan")), {}, "link 'a'.*nan"),
        (urdf(link("a", -1)), {}, "negative"),
        (urdf(*BODY), {}, "more than one root"),
        (urdf(*BODY, link("a")), {}, "two links named 'a'"),
        (urdf(*BODY, joint("j", "revolut", "a", "b")), {}, "Closest: 'revolute'"),
        (urdf(*BODY, joint("j", "fixed", "a", "c")), {}, "no link 'c'"),
        (urdf(*BODY, joint("j", "revolute", "a", "b", axis=(0, 0, 0))), {}, "zero length"),
        (urdf(*BODY, joint("j", "fixed", "a", "b"), joint("k", "fixed", "b", "a")), {}, "loop"),
        (urdf(*BODY, joint("j", "revolute", "a", "b", extra='<mimic joint="j"/>')), {}, "itself"),
        (BIPED, {"feet": ["left_fot"]}, "Closest: 'left_foot'"),
        (BIPED, {"payloads__p__at": "torzo", "payloads__p__mass": 1}, "Closest: 'torso'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_bad_models_are_refused_without_noise(text, parameters, message, capfd):
    with pytest.raises(SettingsError, match=message):
        robot(text, **parameters)
    assert capfd.readouterr().err == ""
