import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import robot
from robot_urdfs import write_box_mesh

from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.urdf import read_urdf

mujoco = pytest.importorskip("mujoco")

# Degrees, defaults, frames, masses from geoms, several joints to a body, anchors and references.
WALKER = """<!-- a comment first --><mujoco>
<compiler meshdir="assets"/><default><geom density="700"/><joint range="-90 90"/></default>
<asset><mesh file="shoe.obj" scale="2 1 1"/></asset>
<worldbody><body name="trunk" pos="0 0 1" euler="0 0 40"><freejoint/>
  <geom type="box" size=".1 .15 .2"/><site name="imu" pos=".05 0 .1" euler="90 0 0"/>
  <frame pos="0 .1 -.2" euler="0 0 90"><body name="thigh">
    <joint name="hip_roll" axis="1 0 0" pos="0 0 .03"/><joint name="hip_pitch" axis="0 1 0"/>
    <geom type="capsule" fromto="0 0 0 0 0 -.4" size=".04"/>
    <body pos="0 0 -.4"><joint name="knee" axis="1 1 0" ref="20" pos=".01 0 .02"/>
      <joint name="spring" type="slide" axis="0 0 1" ref=".1"/><geom size=".05" pos=".1 0 0"/>
  </body></body></frame>
  <body name="ankle" pos="0 -.1 -.8"><joint name="ankle" axis="0 1 0"/>{inertial}
    <geom type="mesh" mesh="shoe" pos=".03 0 0"/></body>
</body></worldbody>
<actuator><motor joint="knee" gear="40" ctrlrange="-1 1"/><position joint="ankle" ctrlrange="-1 1"/>
</actuator></mujoco>"""
INERTIAL = '<inertial mass="1" pos="0 0 -.03" diaginertia=".001 .003 .003"/>'
SCENE = """<mujoco><asset><texture name="wood" type="2d" file="absent.png"/>
<material name="wood" texture="wood"/><hfield name="hills" file="absent.png" size="1 1 1 1"/>
</asset><worldbody><geom type="hfield" hfield="hills" material="wood"/>
<body name="crate"><freejoint/><geom size="1"/></body></worldbody>
<include file="walker.xml"/></mujoco>"""


@pytest.fixture
def walker(tmp_path):
    write_box_mesh(tmp_path / "assets/shoe.obj", (-0.05, -0.04, -0.06), (0.07, 0.04, 0.0))
    (tmp_path / "walker.xml").write_text(WALKER.format(inertial=""))
    return tmp_path / "walker.xml"


def test_a_model_has_mujoco_s_momentum_in_any_motion(walker):
    model, theirs = robot(read_urdf(walker))[1], mujoco.MjModel.from_xml_path(str(walker))
    assert model.joint_names == ("hip_roll", "hip_pitch", "knee", "spring", "ankle")
    state, random = mujoco.MjData(theirs), np.random.default_rng(0)
    state.qpos[7:], state.qvel[6:] = random.normal(size=(2, 5))
    mujoco.mj_forward(theirs, state)
    mujoco.mj_subtreeVel(theirs, state)
    q = model.configuration(state.qpos[[0, 1, 2, 4, 5, 6, 3]], state.qpos[7:])
    com, _, momentum = model.centroidal_terms(q, model.velocity(np.zeros(6), state.qvel[6:]))
    assert model.mass == pytest.approx(theirs.body_mass.sum())
    assert_allclose(com, state.subtree_com[1], atol=1e-9)
    assert_allclose(momentum[:3], model.mass * state.subtree_linvel[1], atol=1e-9)
    assert_allclose(momentum[3:], state.subtree_angmom[1], atol=1e-9)


def test_limits_sites_and_meshes_carry_over(walker):
    model = robot(read_urdf(walker))[1]
    assert model.upper_limits[0] == pytest.approx(np.pi / 2)
    assert model.effort_limits.tolist() == [np.inf, np.inf, 40.0, np.inf, np.inf]
    assert_allclose(model.description.rest_pose("imu")[1], (0, 0, -1, 0), atol=1e-12)
    (foot,) = model.feet
    bounds = foot.sole.min(axis=0), foot.sole.max(axis=0)
    assert_allclose(bounds, [(-0.07, -0.04, -0.06), (0.17, 0.04, -0.06)], atol=1e-6)


def test_a_scene_gives_its_robot_without_its_textures_and_terrain(walker):
    (scene := walker.with_name("scene.xml")).write_text(SCENE)
    alone, placed = (robot(read_urdf(path))[1] for path in (walker, scene))
    assert (placed.root_link, placed.mass) == ("trunk", alone.mass)
    assert "crate" in placed.warnings["left out"] and "left out" not in alone.warnings


@pytest.mark.parametrize(
    "text",
    [
        '<mujoco><asset><model name="m" file="parts/walker.xml"/></asset><worldbody>'
        '<attach model="m" body="trunk" prefix="a_"/></worldbody></mujoco>',
        '<mujoco><include file="parts/flat.xml"/></mujoco>',
        "<!DOCTYPE mujoco>"
        + WALKER.replace('meshdir="assets"', 'meshdir="parts/assets" strippath="true"')
        .replace('"shoe.obj"', '"C:/cad/shoe.obj"')
        .format(inertial=""),
    ],
    ids=["attach", "include", "strippath"],
)
def test_meshes_are_where_mujoco_looks_for_them(tmp_path, monkeypatch, text):
    write_box_mesh(tmp_path / "m/parts/assets/shoe.obj", (-0.05, -0.04, -0.06), (0.07, 0.04, 0.0))
    (tmp_path / "m/parts/walker.xml").write_text(plain := WALKER.format(inertial=""))
    flat = plain.replace(' meshdir="assets"', "").replace("shoe.obj", "assets/shoe.obj")
    (tmp_path / "m/parts/flat.xml").write_text(flat)
    (tmp_path / "m/top.xml").write_text(text)
    monkeypatch.chdir(tmp_path)
    ours, alone = (robot(read_urdf(path))[1] for path in ("m/top.xml", "m/parts/walker.xml"))
    assert ours.mass == pytest.approx(alone.mass)
    assert_allclose(ours.feet[0].sole, alone.feet[0].sole)


def test_a_root_that_is_bolted_down_keeps_its_pose(tmp_path):
    (path := tmp_path / "arm.mjcf").write_text(
        '<mujoco><worldbody><body name="mount" pos=".3 0 .8" euler="90 0 0">'
        '<geom size=".1" pos="0 0 .1"/></body></worldbody></mujoco>'
    )
    model = robot(read_urdf(path), base="fixed")[1]
    com = model.centroidal_terms(np.eye(7)[6], np.zeros(6))[0]
    assert_allclose(com, (0.3, -0.1, 0.8), atol=1e-12)
    assert robot(read_urdf(path), base="odometry")[1].root_link == "mount"


def test_a_missing_mesh_matters_only_where_it_gives_the_mass(walker):
    (walker.parent / "assets/shoe.obj").unlink()
    with pytest.raises(SettingsError, match=r"'ankle'.*shoe\.obj.*missing"):
        read_urdf(walker)
    walker.write_text(WALKER.format(inertial=INERTIAL))
    assert "default sole" in robot(read_urdf(walker))[1].warnings


def test_a_root_on_a_hinge_hangs_from_the_world_and_a_ball_joint_is_held(tmp_path):
    (path := tmp_path / "arm.xml").write_text(
        '<mujoco><worldbody><body pos="0 0 1"><joint name="turn"/><geom size=".1"/><body>'
        '<joint name="wrist" type="ball"/><geom size=".1"/></body></body></worldbody></mujoco>'
    )
    model = robot(read_urdf(path))[1]
    assert (model.root_link, model.joint_names) == ("world", ("turn",))
    assert "wrist" in model.warnings["free joints"]


@pytest.mark.parametrize(
    "text, message",
    [("<mujoco><worldbody>", "MuJoCo cannot read"), ("<mujoco><leg/></mujoco>", "leg"),
     ("<mujoco/>", "no <body>"), ('<mujoco><include file="gone.xml"/></mujoco>', "gone.xml")],
)  # fmt: skip
def test_a_bad_model_is_refused_in_one_line(tmp_path, text, message):
    (path := tmp_path / "bad.xml").write_text(text)
    with pytest.raises(SettingsError, match=rf"^[^\n]*{message}[^\n]*$"):
        read_urdf(path)


@pytest.mark.parametrize(
    "name, corners", [("unitree_g1/g1.xml", [4] * 2), ("unitree_go2/go2.xml", [1] * 4)]
)
def test_the_menagerie_s_models_without_their_meshes(data, name, corners):
    expected = json.loads((data / "mjcf/expected.json").read_text())["robots"][name]
    model = robot(read_urdf(data / "mjcf" / name))[1]
    assert model.joint_names == tuple(expected["joints"])
    pose = expected["base_position"] + expected["base_orientation_xyzw"]
    q = model.configuration(np.array(pose), np.array(list(expected["joints"].values())))
    com, inertia, _ = model.centroidal_terms(q, np.zeros(len(q) - 1))
    assert_allclose([model.mass, *com], [expected["mass"], *expected["com"]], atol=1e-6)
    assert_allclose(inertia[np.triu_indices(3)], list(expected["inertia"].values()), atol=1e-6)
    assert [len(foot.sole) for foot in model.feet] == corners
    assert not model.warnings
