"""Soles from meshes, and finding the files that a description names."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robot_data import robot
from robot_urdfs import joint, link, urdf, write_box_mesh, write_mesh

from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.urdf import read_urdf

LOW, HIGH = (-0.08, -0.06, -0.07), (0.13, 0.06, 0.0)
SOLE = [LOW, (0.13, 0.06, -0.07)]
OUTLINE = [0.1, 0.0, -0.1, 0.05, -0.1, -0.05]
TURN = np.linspace(0, 2 * np.pi, 40, endpoint=False)
COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="centimeter" meter="0.01"/><up_axis>Z_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh><source id="p">
<float_array id="a" count="9">-8 -6 -7 13 0 -7 -8 6 -7</float_array><technique_common>
<accessor source="#a" count="3" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices><triangles count="1">
<input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2</p></triangles></mesh></geometry>
</library_geometries><library_visual_scenes><visual_scene id="s"><node>
<instance_geometry url="#g"/></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def mesh(address, tag="collision", scale="1 1 1", rpy="0 0 0"):
    solid = f'<geometry><mesh filename="{address}" scale="{scale}"/></geometry>'
    return f'<{tag}><origin rpy="{rpy}"/>{solid}</{tag}>'


def leg(shapes, joints=6, end="foot", axis=(1, 0, 0)):
    """1 m long. Its last joint, about `axis`, turns the link `end`, which has the shapes."""
    parts = [link("l0", 50.0), link(end, 1.0, moments=(0.002, 0.004, 0.005), extra=shapes)]
    for n in range(1, joints):
        parts += [link(f"l{n}", 1.0), joint(f"j{n}", "revolute", f"l{n - 1}", f"l{n}")]
    return urdf(*parts, joint("last", "revolute", f"l{joints - 1}", end, (0, 0, -1), axis))


def foot_in(path, text, **parameters):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    model = robot(read_urdf(path), **parameters)[1]
    assert ("default sole" in model.warnings) == model.feet[0].guessed
    return model.feet[0]


def bounds(foot):
    return foot.sole.min(axis=0), foot.sole.max(axis=0)


@pytest.mark.parametrize(
    "address, place",
    [
        ("../meshes/foot.obj", "src/bot/meshes"),
        ("file://{}/R&amp;D/foot.obj", "R&D"),
        ("package://bot/meshes/foot.obj", "src/bot/meshes"),
        ("package://renamed/meshes/foot.obj", "src/bot/meshes"),
        ("package://beside/foot.obj", "src/beside"),
        ("package://parts/foot.obj", "src/vendor/parts-main"),
        ("package://sourced/foot.obj", "install/share/sourced"),
    ],
)
def test_a_mesh_is_found_where_its_address_points(tmp_path, monkeypatch, address, place):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    write_box_mesh(tmp_path / place / "foot.obj", LOW, HIGH)
    (tmp_path / place / "package.xml").write_text("<package><name>parts</name></package>")
    foot = foot_in(tmp_path / "src/bot/urdf/bot.urdf", leg(mesh(address.format(tmp_path))))
    assert not foot.guessed and len(foot.sole) == 4
    assert_allclose(bounds(foot), SOLE, atol=1e-6)


def test_a_mesh_s_scale_and_a_collada_file_s_unit_apply(tmp_path):
    write_box_mesh(tmp_path / "mm.obj", np.multiply(LOW, 1000), np.multiply(HIGH, 1000))
    (tmp_path / "cm.dae").write_text(COLLADA)
    for shape in mesh("mm.obj", scale="0.001 -0.001 0.001"), mesh("cm.dae", "visual"):
        assert_allclose(bounds(foot_in(tmp_path / "a.urdf", leg(shape))), SOLE, atol=1e-6)


def test_a_rounded_sole_keeps_its_size_in_a_few_corners(tmp_path):
    rim = [(0.12 * np.cos(a), 0.05 * np.sin(a), z) for a in TURN for z in (-0.07, -0.02)]
    write_mesh(tmp_path / "foot.obj", rim)
    foot = foot_in(tmp_path / "a.urdf", leg(mesh("foot.obj")))
    assert len(foot.sole) == 8
    assert_allclose(np.ptp(foot.sole, axis=0), (0.24, 0.1, 0), rtol=0.1)


@pytest.mark.parametrize("joints, end", [(3, "foot"), (6, "wheel")])
def test_a_round_mesh_rolls(tmp_path, joints, end):
    tyre = [(0.1 * np.cos(a), y, 0.1 * np.sin(a)) for a in TURN for y in (0.01, 0.05)]
    write_mesh(tmp_path / "tyre.obj", tyre)
    text = leg(mesh("tyre.obj"), joints, end, (0, 1, 0)).replace('"l5"', '"ankle"')
    foot = foot_in(tmp_path / "a.urdf", text)
    assert (foot.link, foot.radius) == (end, pytest.approx(0.1))
    assert_allclose(foot.sole, [(0, 0.03, 0)], atol=1e-6)


def test_a_rod_along_the_ankle_s_axis_is_no_sole_of_zero_width(tmp_path):
    rod = '<collision><origin rpy="0 1.5708 0"/><geometry><cylinder radius="0.05" length="0.29"/>'
    text = leg(rod + "</geometry></collision>" + mesh("foot.obj", "visual"))
    assert foot_in(tmp_path / "a.urdf", text).guessed
    write_box_mesh(tmp_path / "foot.obj", LOW, HIGH)
    assert_allclose(bounds(foot_in(tmp_path / "a.urdf", text)), SOLE, atol=1e-6)


@pytest.mark.parametrize(
    "shape",
    [mesh("absent.stl"), mesh("junk.stl"), mesh("."), mesh("foot.obj", scale="big"),
     mesh("foot.obj", rpy="0 0.3 0"), mesh("foot.obj", rpy="0 0 1.57"),
     mesh("foot.obj", "visual", rpy="level")],
)  # fmt: skip
def test_an_unusable_mesh_leaves_a_guess_and_a_warning(tmp_path, capfd, shape):
    write_box_mesh(tmp_path / "foot.obj", (-0.08, -0.04, -0.07), (0.13, 0.04, 0.0))
    (tmp_path / "junk.stl").write_text("version https://git-lfs.github.com/spec/v1")
    assert foot_in(tmp_path / "a.urdf", leg(shape)).guessed
    assert capfd.readouterr().err == ""


def test_a_given_outline_does_not_hide_a_guessed_depth(tmp_path):
    path, text = tmp_path / "a.urdf", leg(mesh("foot.obj"))
    assert foot_in(path, text, foot__foot__sole=OUTLINE).guessed
    foot = foot_in(path, text, foot__foot__sole=OUTLINE, foot__foot__sole_z=-0.09)
    assert not foot.guessed and set(foot.sole[:, 2]) == {-0.09}
    write_box_mesh(tmp_path / "foot.obj", LOW, HIGH)
    foot = foot_in(path, text, foot__foot__sole=OUTLINE)
    assert not foot.guessed
    assert_allclose(bounds(foot), [(-0.1, -0.05, -0.07), (0.1, 0.05, -0.07)], atol=1e-6)


@pytest.mark.parametrize("folder", ["bot", "vendor/parts-main"])
def test_xacro_finds_a_package_that_is_not_sourced(tmp_path, monkeypatch, folder):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    (top := tmp_path / "src/bot/urdf/bot.xacro").parent.mkdir(parents=True)
    include = '<xacro:include filename="$(find parts)/body.xacro"/>'
    top.write_text(f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{include}</robot>')
    with pytest.raises(SettingsError, match=r"\$\(find parts\) finds no such package"):
        read_urdf(top)
    (package := tmp_path / "src" / folder).mkdir(parents=True, exist_ok=True)
    (package / "package.xml").write_text("<package><name>parts</name></package>")
    (package / "body.xacro").write_text(urdf(link("a", 3.0)))
    assert robot(read_urdf(top))[1].mass == 3.0
