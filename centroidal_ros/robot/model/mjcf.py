"""An MJCF model as a URDF. MuJoCo compiles it, so defaults, includes and frames mean the same."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from centroidal_ros.errors import SettingsError, require
from centroidal_ros.robot.model.description import MOUNT
from centroidal_ros.robot.model.library import pin

mujoco = require("mujoco", "An MJCF model", "pip install mujoco")

_JOINT, _GEOM = mujoco.mjtJoint, mujoco.mjtGeom
_STAND_IN = (0.01 * np.eye(4, 3)).ravel()  # a tetrahedron's vertices [m], for a missing mesh


def mjcf_as_urdf(file: Path) -> str:
    """The robot in a file: of the bodies in its world, the one that carries most joints."""
    try:
        name = str(file.absolute().with_suffix(".xml"))  # the only suffix that MuJoCo takes
        spec = mujoco.MjSpec.from_file(name, include={name: file.read_bytes()})
        spec.compiler.fusestatic = False
        model, missing = _compile(spec)
    except ValueError as error:
        raise SettingsError(f"MuJoCo cannot read {file}: {' '.join(str(error).split())}") from None
    if model.nbody < 2:
        raise SettingsError(f"{file} has no <body> in its <worldbody>.")
    roots = model.body_rootid
    root = max(
        roots[1:], key=lambda r: (model.body_jntnum @ (roots == r), model.body_subtreemass[r])
    )
    meshes = {
        mesh.name: Path(model.paths[model.mesh_pathadr[mesh.id] :].partition(b"\0")[0].decode())
        for mesh in spec.meshes
        if mesh.file and not np.any([*mesh.refpos, *mesh.refquat[1:]])
    }
    robot = Element("robot", name=spec.modelname)
    for index in np.flatnonzero(roots == root).tolist():
        body = spec.bodies[index]
        _check_mass(spec, body, missing)
        link = _add_body(robot, model, index)
        for geom in body.geoms:
            if geom.meshname not in missing:
                _add_geom(link, model, geom.id, meshes)
    _add_sites(robot, model, root)
    others = [f"the body {_link_name(model, each)}" for each in sorted(set(roots[1:]) - {root})]
    others += ["flexes"] * bool(model.nflex) + ["equality constraints"] * bool(model.neq)
    robot.extend(Element("left_out", name=name) for name in others)
    return tostring(robot, encoding="unicode")


def _compile(spec: Any) -> tuple[Any, dict[str, str]]:
    """The model, and its missing meshes' files by name. Stand-ins keep references to them valid."""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for unused in (*spec.textures, *spec.skins):
        spec.delete(unused)
    for terrain in spec.hfields:
        terrain.name = terrain.name or Path(terrain.file).stem
        terrain.file, terrain.nrow, terrain.ncol, terrain.userdata = "", 2, 2, np.zeros(4)
    missing: dict[str, str] = {}
    while True:  # only MuJoCo knows where it looks for a file
        try:
            return spec.compile(), missing
        except ValueError as error:
            file = "".join(re.findall("opening file '(.*)'", str(error))[:1])
            alike = [m for m in spec.meshes if file and Path(m.file).name == Path(file).name]
            if not alike:
                raise
        mesh = max(alike, key=lambda each: file.endswith(each.file))
        mesh.name, mesh.file, mesh.uservert = mesh.name or Path(file).stem, "", _STAND_IN
        mesh.scale, missing[mesh.name] = np.ones(3), file


def _check_mass(spec: Any, body: Any, missing: dict[str, str]) -> None:
    from_geoms = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    first, last = spec.compiler.inertiagrouprange
    for geom in body.geoms if from_geoms or not body.explicitinertial else ():
        weighs = geom.density if np.isnan(geom.mass) else geom.mass
        if geom.meshname in missing and weighs and first <= geom.group <= last:
            raise SettingsError(
                f"MJCF body '{body.name}' takes its inertia from the mesh "
                f"{missing[geom.meshname]}, which is missing. Add that file, or an <inertial>."
            )


def _link_name(model: Any, body: int) -> str:
    return str(model.body(body).name or f"body_{body}")


def _add_body(robot: Element, model: Any, index: int) -> Element:
    """A body's link, after a massless one for each joint that a URDF cannot put at its origin."""
    body, name = model.body(index), _link_name(model, index)
    joints = [model.joint(each) for each in np.flatnonzero(model.jnt_bodyid == index)]
    is_free = any(joint.type == _JOINT.mjJNT_FREE for joint in joints)
    joints = [] if is_free else joints
    parent, to_parent = _link_name(model, body.parentid[0]), _pose(body.pos, body.quat)
    is_root = not body.parentid[0] and not joints and (is_free or to_parent.isIdentity())
    if not body.parentid[0] and not is_root:
        _add(robot, "link", name=parent)
    for joint in joints:
        label, anchor = joint.name or f"joint_{joint.id}", pin.SE3(np.eye(3), joint.pos)
        child = name if joint is joints[-1] and not joint.pos.any() else f"{name}:{label}"
        _add_moving_joint(robot, model, joint, (label, parent, child), to_parent * anchor)
        if child != name:
            _add(robot, "link", name=child)
        parent, to_parent = child, anchor.inverse()
    if parent != name and not is_root:
        label = f"{name}:fixed" if joints or body.parentid[0] else MOUNT
        _add_joint(robot, (label, parent, name), "fixed", to_parent)
    link = _add(robot, "link", name=name)
    inertial, (ixx, iyy, izz) = _add(link, "inertial", _pose(body.ipos, body.iquat)), body.inertia
    _add(inertial, "mass", value=body.mass)
    _add(inertial, "inertia", ixx=ixx, iyy=iyy, izz=izz, ixy=0, ixz=0, iyz=0)
    return link


def _add_moving_joint(
    robot: Element, model: Any, joint: Any, names: tuple[str, str, str], to_parent: Any
) -> None:
    if joint.type == _JOINT.mjJNT_BALL:
        _add_joint(robot, names, "floating", to_parent)
        return
    slides, limited = joint.type == _JOINT.mjJNT_SLIDE, joint.limited[0]
    kind = "prismatic" if slides else "revolute" if limited else "continuous"
    # The model is drawn with the joint at `ref`, and a URDF with it at zero.
    to_zero = -joint.qpos0 * np.roll([*joint.axis, 0.0, 0.0, 0.0], 0 if slides else 3)
    element = _add_joint(robot, names, kind, to_parent * pin.exp6(to_zero))
    (lower, upper), effort = joint.range * limited, _effort_limit(model, joint.id)
    _add(element, "axis", xyz=joint.axis)
    _add(element, "limit", lower=lower, upper=upper, effort=effort, velocity=0)


def _effort_limit(model: Any, joint: int) -> float:
    """[N m or N]: the least of the joint's own limit and its actuator's; zero if there is none."""
    ranges = [model.jnt_actfrcrange[joint] * model.jnt_actfrclimited[joint]]
    drives = model.actuator_trnid[:, 0] == joint
    drives &= model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    if drives.sum() == 1:
        motor = model.actuator(drives.argmax())
        ranges.append(motor.forcerange * motor.forcelimited * motor.gear[0])
        if motor.biastype == mujoco.mjtBias.mjBIAS_NONE:  # else the command is no force
            ranges.append(motor.ctrlrange * motor.ctrllimited * motor.gainprm[0] * motor.gear[0])
    return float(min(filter(None, np.abs(ranges).max(axis=1)), default=0.0))


def _add_geom(link: Element, model: Any, index: int, meshes: dict[str, Path]) -> None:
    geom, mesh = model.geom(index), model.geom_dataid[index]
    pose, (radius, half_length, _) = _pose(geom.pos, geom.quat), geom.size
    rod, ball = {"radius": radius, "length": 2 * half_length}, {"radius": radius}
    ends = (pose * pin.SE3(np.eye(3), np.array((0, 0, z))) for z in (half_length, -half_length))
    solids = {  # most readers of URDF refuse a capsule, so it is a cylinder and two balls
        _GEOM.mjGEOM_BOX: [("box", {"size": 2 * geom.size}, pose)],
        _GEOM.mjGEOM_SPHERE: [("sphere", ball, pose)],
        _GEOM.mjGEOM_CYLINDER: [("cylinder", rod, pose)],
        _GEOM.mjGEOM_CAPSULE: [("cylinder", rod, pose), *(("sphere", ball, end) for end in ends)],
    }.get(_GEOM(geom.type[0]), [])
    if geom.type == _GEOM.mjGEOM_MESH and (name := model.mesh(mesh).name) in meshes:
        file = {"filename": f"file://{meshes[name]}", "scale": model.mesh_scale[mesh]}
        centring = _pose(model.mesh_pos[mesh], model.mesh_quat[mesh])
        solids = [("mesh", file, pose * centring.inverse())]
    collides = geom.contype or geom.conaffinity or index in (*model.pair_geom1, *model.pair_geom2)
    for tag, attributes, to_link in solids:
        element = _add(link, "collision" if collides else "visual", to_link)
        _add(_add(element, "geometry"), tag, **attributes)


def _add_sites(robot: Element, model: Any, root: int) -> None:
    """As massless links, since they are where MJCF puts IMUs and feet."""
    taken = {"", *(link.get("name") for link in robot.findall("link"))}
    for site in map(model.site, np.flatnonzero(model.body_rootid[model.site_bodyid] == root)):
        if site.name not in taken:
            _add(robot, "link", name=site.name)
            names = f"{site.name}:fixed", _link_name(model, site.bodyid[0]), site.name
            _add_joint(robot, names, "fixed", _pose(site.pos, site.quat))


def _add_joint(robot: Element, names: tuple[str, str, str], kind: str, to_parent: Any) -> Element:
    """`names` are those of the joint, its parent link and its child link."""
    joint = _add(robot, "joint", to_parent, name=names[0], type=kind)
    joint.extend((Element("parent", link=names[1]), Element("child", link=names[2])))
    return joint


def _add(parent: Element, tag: str, pose: Any = None, **values: Any) -> Element:
    """A child with these texts and numbers as its attributes, and any `pose` as its <origin>."""
    texts = {key: " ".join(map(str, np.ravel(value).tolist())) for key, value in values.items()}
    element = SubElement(parent, tag, texts)
    if pose is not None:
        _add(element, "origin", xyz=pose.translation, rpy=pin.rpy.matrixToRpy(pose.rotation))
    return element


def _pose(position: Any, quat_wxyz: Any) -> Any:
    return pin.XYZQUATToSE3(np.concatenate((position, np.roll(quat_wxyz, -1))))
