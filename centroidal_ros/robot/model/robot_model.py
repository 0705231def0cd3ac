"""A URDF as a Pinocchio model with one free flyer."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.lazy import lazy
from centroidal_ros.core.poses import Pose, invert
from centroidal_ros.errors import SettingsError, closest, first_few
from centroidal_ros.robot.model.description import (
    FREE,
    MOVABLE,
    Description,
    Joint,
    Link,
    Shape,
    parse_urdf,
)
from centroidal_ros.robot.model.feet import find_feet, mesh_vertices
from centroidal_ros.robot.model.library import pin
from centroidal_ros.settings import Payload, Settings

_ROUNDING = 1e-5  # a moment under this share of the robot's mass × size² does not matter
_LEAST_SIZE = 1.0  # [m]: a hull may reach far beyond its few joints
_NEGLIGIBLE = 0.01  # share of the robot's mass, within any model's error
_LIGHT = 10.0  # [kg/m³], which no part of a robot falls below
_NEARLY_MASSLESS = 1e-14  # Pinocchio divides by the mass to find a CoM


class RobotModel:
    """A robot's masses, joints and feet. It never changes; `with_payloads` makes another.

    Joint arrays and limits follow `joint_names`: the movable joints that mimic no other, in the
    file's order. In `pinocchio` every movable joint has one coordinate, mimics and continuous
    joints too, and every link has a frame of its name.
    """

    def __init__(self, urdf_xml: str, settings: Settings) -> None:
        self.description = tree = parse_urdf(urdf_xml, bolted=settings.base == "fixed")
        movable = {joint.name: joint for joint in tree.joints.values() if joint.kind in MOVABLE}
        driven = [joint for joint in movable.values() if joint.mimic is None]
        self.root_link, self.link_names = tree.root, tuple(tree.links)
        self.frames = {link: index for index, link in enumerate(tree.links, 1)}  # Pinocchio's
        self.joint_names = tuple(joint.name for joint in driven)
        limits = np.array([joint.limits for joint in driven]).reshape(-1, 4)
        self.lower_limits, self.upper_limits, self.velocity_limits, self.effort_limits = limits.T
        self.feet = find_feet(tree, settings)
        # `unknown_inertia` is empty, or else says why I_G and H_G cannot be given.
        self._mass_warnings, self.unknown_inertia = _check_masses(tree, settings)
        self._load(settings.payloads)
        sources = [_source(movable[name], movable) for name in list(self.pinocchio.names)[2:]]
        self._columns = np.array([self.joint_names.index(name) for name, _, _ in sources], int)
        self._multipliers = np.array([multiplier for _, multiplier, _ in sources])
        self._offsets = np.array([offset for _, _, offset in sources])
        self._has_mimics = len(driven) < len(movable)
        # True when Pinocchio's joint coordinates are simply the joint arrays.
        self.in_file_order = self._columns.tolist() == list(range(len(driven)))

    def with_payloads(self, payloads: Mapping[str, Payload]) -> "RobotModel":
        """The same robot carrying these point masses, each at the origin of its link."""
        model = copy.copy(self)
        model._load(payloads)
        return model

    def link_fault(self, frame: str) -> str:
        """Empty for a link's name; else the end of a sentence that says that it is none."""
        if frame in self.frames:
            return ""
        return f"its frame '{frame[:60]}' is not a link of the URDF. {closest(frame, self.frames)}"

    def on_joint(self, link: str, point: Array) -> tuple[int, Array]:
        """Pinocchio's joint that carries a link, and the link's point (3,) [m] in its frame."""
        frame = self.pinocchio.frames[self.frames[link]]
        return frame.parentJoint, frame.placement.act(point)

    def require_link(self, parameter: str, link: str) -> None:
        if link not in self.frames:
            text = f"{parameter} is '{link}', which is not a link of the URDF."
            raise SettingsError(f"{text} {closest(link, self.frames)}")

    def configuration(self, base_pose: Array, joint_position: Array) -> Array:
        """Pinocchio's q (..., nq) from the root's x, y, z, quaternion xyzw (..., 7), and joints."""
        if not self.in_file_order:
            joint_position = joint_position.take(self._columns, axis=-1)
            if self._has_mimics:
                joint_position = joint_position * self._multipliers + self._offsets
        return np.concatenate((base_pose, joint_position), axis=-1)

    def velocity(self, base_twist: Array, joint_velocity: Array) -> Array:
        """Pinocchio's v (..., nv) from the root's twist (..., 6) in its own axes, and joints."""
        if not self.in_file_order:
            joint_velocity = joint_velocity.take(self._columns, axis=-1)
            if self._has_mimics:
                joint_velocity = joint_velocity * self._multipliers
        return np.concatenate((base_twist, joint_velocity), axis=-1)

    def centroidal_terms(self, q: Array, v: Array) -> tuple[Array, Array, Array]:
        """CoM (3,), I_G (3, 3) and momentum (6,) of one instant, in world axes."""
        data = self.scratch
        pin.ccrba(self.pinocchio, data, q, v)
        return data.com[0].copy(), data.Ig.inertia, data.hg.vector.copy()

    def __getstate__(self) -> dict[str, Any]:
        """For copies and pickles, without Pinocchio's workspaces: they take megabytes."""
        return {name: vars(self)[name] for name in vars(self).keys() - {"scratch", "spin_model"}}

    @lazy
    def scratch(self) -> Any:
        """Pinocchio's data. Every call overwrites it: copy what you keep."""
        return self.pinocchio.createData()

    @lazy
    def velocity_map(self) -> Array:
        """(nv, 6 + J): Pinocchio's v is this times [base twist, joint velocities]."""
        unit = np.eye(6 + len(self.joint_names))
        return self.velocity(unit[:, :6], unit[:, 6:]).T

    @lazy
    def rigid_mounts(self) -> dict[str, tuple[Pose, Pose]]:
        """By link fixed to the root: its pose in the root, and the root's pose in it."""
        tree = self.description
        fixed = [link for link in tree.links if not tree.moving_joints(link)]
        poses = {link: pin.SE3ToXYZQUATtuple(pin.SE3(tree.rest_pose(link))) for link in fixed}
        return {link: (pose, invert(pose)) for link, pose in poses.items()}

    @lazy
    def spin_model(self) -> tuple[Any, Any]:
        """Pinocchio's model and data with the links' own inertias alone: their H_G is the spin."""
        model = self._build({}, mass_scale=_NEARLY_MASSLESS)
        return model, model.createData()

    @lazy
    def sole_corners(self) -> tuple[Array, Array]:
        """All soles as one array (F, P, 3), short ones repeating their last corner; radii (F,)."""
        count = max((len(foot.sole) for foot in self.feet), default=1)
        soles = [foot.sole.take(range(count), axis=0, mode="clip") for foot in self.feet]
        return np.reshape(soles, (-1, count, 3)), np.array([foot.radius for foot in self.feet])

    @lazy
    def sole_centres(self) -> list[tuple[int, Array]]:
        """The middle of each sole, ball or wheel, as `on_joint` gives it."""
        return [self.on_joint(foot.link, foot.sole.mean(axis=0)) for foot in self.feet]

    @lazy
    def stick_figure(self) -> tuple[np.ndarray, Array, np.ndarray]:
        """K points, each a Pinocchio joint (K,) and x, y, z, 1 on it (K, 4); bones (B, 2) of them.

        Bones join the joints. A limb ends on its sole, or as far beyond its last CoM as before it.
        """
        robot = self.pinocchio
        apart = [j for j in range(2, robot.njoints) if robot.jointPlacements[j].translation.any()]
        bones = [(robot.parents[joint], joint) for joint in apart]
        tips = [joint for joint in range(1, robot.njoints) if joint not in robot.parents]
        ends = {joint: 2 * robot.inertias[joint].lever for joint in tips} | dict(self.sole_centres)
        bones += [(joint, point) for point, joint in enumerate(ends, robot.njoints)]
        offsets = np.vstack((np.zeros((robot.njoints, 3)), *ends.values()))
        joints = np.array([*range(robot.njoints), *ends])
        return joints, np.insert(offsets, 3, 1.0, axis=1), np.array(bones)

    @property
    def warnings(self) -> dict[str, str]:
        """What the user should know about this model, by topic."""
        tree, warnings = self.description, {}
        if guessed := [foot for foot in self.feet if foot.guessed]:
            warnings["default sole"] = (
                "Neither collision shapes nor readable meshes give the sole of "
                f"{', '.join(foot.name for foot in guessed)}, so it is guessed, at z = "
                f"{guessed[0].sole[:, 2].mean() - guessed[0].radius:.3f} m in {guessed[0].link}. "
                "For true contacts and margins, both foot.<name>.sole and .sole_z have to be set."
            )
        if free := [joint.name for joint in tree.joints.values() if joint.kind in FREE]:
            warnings["free joints"] = (
                "joint_states cannot carry the floating, planar or ball joints "
                f"{', '.join(free)}; they stay at their origins."
            )
        if tree.left_out:
            warnings["left out"] = f"The robot is taken without {first_few(tree.left_out)}."
        return warnings | self._mass_warnings

    def _load(self, payloads: Mapping[str, Payload]) -> None:
        for name, payload in payloads.items():
            self.require_link(f"payloads.{name}.at", payload.at or self.root_link)
        self.pinocchio = self._build(payloads)
        self.mass = float(pin.computeTotalMass(self.pinocchio))

    def _build(self, payloads: Mapping[str, Payload], mass_scale: float = 1.0) -> Any:
        tree, model, placement = self.description, pin.Model(), pin.SE3.Identity()
        carrier = model.addJoint(0, pin.JointModelFreeFlyer(), placement, "root_joint")
        for name, mass, com, inertia, _, _ in tree.links.values():
            if joint := tree.joints.get(name):
                parent = model.frames[self.frames[joint.parent]]
                carrier, placement = parent.parentJoint, parent.placement * pin.SE3(joint.to_parent)
                if joint.kind in MOVABLE:
                    carrier = _add_joint(model, carrier, placement, joint)
                    placement = pin.SE3.Identity()
            model.addBodyFrame(name, carrier, placement, 0)
            # Pinocchio refuses a negative diagonal, even the -1e-20 of a point mass from CAD.
            inertia = inertia - np.diag(inertia.diagonal().clip(max=0.0))
            load = sum(each.mass for each in payloads.values() if each.at == name)
            body = pin.Inertia(mass * mass_scale, com, inertia) + pin.Inertia.FromSphere(load, 0.0)
            model.appendBodyToJoint(carrier, body, placement)
        return model


def _add_joint(model: Any, parent: int, placement: Any, joint: Joint) -> int:
    """A joint along one of its frame's axes is quicker than one along any other."""
    kind = "Prismatic" if joint.kind == "prismatic" else "Revolute"
    if joint.axis.max() == 1.0:
        motion = getattr(pin, f"JointModel{kind[0]}{'XYZ'[joint.axis.argmax()]}")()
    else:
        motion = getattr(pin, f"JointModel{kind}Unaligned")(*joint.axis)
    lower, upper, velocity, effort = np.reshape(joint.limits, (4, 1))
    return model.addJoint(parent, motion, placement, joint.name, effort, velocity, lower, upper)


def _source(joint: Joint, movable: dict[str, Joint]) -> tuple[str, float, float]:
    """The joint that drives this one, through any chain of mimics, with multiplier and offset."""
    multiplier, offset = 1.0, 0.0
    for _ in movable:
        if joint.mimic is None:
            return joint.name, multiplier, offset
        source, factor, shift = joint.mimic
        if source not in movable:
            raise SettingsError(
                f"URDF joint '{joint.name}' mimics '{source}', which is not a movable joint. "
                + closest(source, movable)
            )
        offset += multiplier * shift
        joint, multiplier = movable[source], multiplier * factor
    raise SettingsError(f"URDF joint '{joint.name}' mimics itself.")


def _check_masses(tree: Description, settings: Settings) -> tuple[dict[str, str], str]:
    """Warnings by topic, and why I_G is unknown, if it is. Raises if the CoM would be wrong.

    A link with an impossible inertia becomes a point mass.
    """
    links = list(tree.links.values())
    if not (mass := sum(link.mass for link in links)):
        raise SettingsError(
            "The URDF has a total mass of 0 kg: no link has an <inertial>. "
            "For a person, use a skeleton input such as input:=tf with body_mass."
        )
    origins = [tree.rest_pose(link.name)[:3, 3] for link in links]
    size = max(float(np.linalg.norm(np.ptp(origins, axis=0))), _LEAST_SIZE)
    faults = {link.name: _fault(link, size, _ROUNDING * mass * size**2) for link in links}
    warnings, unknown = _massless_bodies(tree, settings, mass), ""
    if named := [f"link '{name}' ({fault})" for name, fault in faults.items() if fault]:
        wrong = [link for link in links if faults[link.name]]
        tree.links |= {link.name: link._replace(inertia=np.zeros((3, 3))) for link in wrong}
        text = f"No rigid body has the inertia of {first_few(named, 3)}. "
        if sum(link.mass for link in wrong) > _NEGLIGIBLE * mass:
            text = unknown = text + "I_G, H_G and the ZMP are withheld until the model is mended."
        warnings["impossible inertia"] = unknown or text + "It is light, and taken as a point mass."
    return warnings, unknown


def _massless_bodies(tree: Description, settings: Settings, mass: float) -> dict[str, str]:
    """Of rigid bodies that have a shape. A root that is bolted down needs no mass."""
    loaded = {tree.moving_joints(p.at) for p in settings.payloads.values() if p.mass}
    loaded |= {tree.moving_joints(name) for name, link in tree.links.items() if link.mass}
    loaded |= {()} if settings.base == "fixed" or tree.root == "world" else set()
    hollow = [x for x in tree.links.values() if tree.moving_joints(x.name) not in loaded]
    for link in hollow:
        volume = max(map(_volume, link.shapes or link.visuals), default=0.0)
        if _LIGHT * volume > _NEGLIGIBLE * mass:
            raise SettingsError(
                f"URDF link '{link.name}' is large but has no mass, so the CoM would be wrong. "
                "Give it an <inertial>."
            )
    names = first_few([link.name for link in hollow if link.shapes or link.visuals])
    return {"no mass": f"Left out {names}: a shape, but no mass."} if names else {}


def _volume(shape: Shape) -> float:
    """[m³] of its bounding box; zero for a mesh that cannot be read."""
    if not shape.size:
        vertices = mesh_vertices(*shape.mesh)
        return 0.0 if vertices is None else float(np.ptp(vertices, axis=0).prod())
    first, last = shape.size[0], shape.size[-1] * (2 if shape.kind == "sphere" else 1)
    return float(np.prod(shape.size if shape.kind == "box" else (2 * first, 2 * first, last)))


def _fault(link: Link, size: float, rounding: float) -> str:
    """`size` [m] is the robot's, and `rounding` [kg m²] a moment too small to matter."""
    size = max([size, *(length for shape in link.shapes for length in shape.size)])
    if link.mass and (offset := np.linalg.norm(link.com)) > 2 * size:
        raise SettingsError(f"URDF link '{link.name}': its CoM is {offset:.3g} m from its origin.")
    least, middle, most = np.linalg.eigvalsh(link.inertia)
    rounding += 1e-3 * abs(most)  # a flat plate's moments, as printed, need not add up
    if least < -rounding:
        return f"a principal moment of {least:.2g} kg m² is negative"
    if most - middle - least > rounding:
        return f"a principal moment of {most:.2g} kg m² exceeds the sum of the other two"
    if link.mass and most - rounding > link.mass * size**2:
        return f"{most:.2g} kg m² puts its {link.mass:.2g} kg farther out than the robot is large"
    return ""
