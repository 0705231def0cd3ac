"""What is guessed, ignored or impossible in a robot's model."""

from collections.abc import Sequence

import numpy as np

from centroidal_ros.errors import SettingsError, first_few
from centroidal_ros.robot.model.description import FREE, Description, Link, Shape
from centroidal_ros.robot.model.feet import Foot
from centroidal_ros.robot.model.meshes import mesh_vertices
from centroidal_ros.settings import Settings

_ROUNDING = 1e-5  # a moment under this share of the robot's mass × size² does not matter
_LEAST_SIZE = 1.0  # [m]: a hull may reach far beyond its few joints
_NEGLIGIBLE = 0.01  # share of the robot's mass, within any model's error
_LIGHT = 10.0  # [kg/m³], which no part of a robot falls below


def model_warnings(tree: Description, feet: Sequence[Foot]) -> dict[str, str]:
    """Sentences by topic."""
    warnings = {}
    if guessed := [foot for foot in feet if foot.guessed]:
        warnings["default sole"] = (
            "Neither collision shapes nor readable meshes give the sole of "
            f"{', '.join(foot.name for foot in guessed)}, so it is guessed, at "
            f"z = {guessed[0].sole[:, 2].mean() - guessed[0].radius:.3f} m in {guessed[0].link}. "
            "For true contacts and margins, both foot.<name>.sole and .sole_z have to be set."
        )
    if free := [joint.name for joint in tree.joints.values() if joint.kind in FREE]:
        warnings["free joints"] = (
            f"joint_states cannot carry the floating, planar or ball joints {', '.join(free)}; "
            "they stay at their origins."
        )
    if tree.left_out:
        warnings["left out"] = f"The robot is taken without {first_few(tree.left_out)}."
    return warnings


def check_masses(tree: Description, settings: Settings) -> tuple[dict[str, str], str]:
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
