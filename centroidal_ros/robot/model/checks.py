"""What is guessed, ignored or impossible in a robot's model."""

from collections.abc import Sequence

import numpy as np

from centroidal_ros.robot.model.description import FREE, Description, Link
from centroidal_ros.robot.model.feet import Foot

_ROUNDING = 1e-5  # a moment under this share of the robot's mass × size² does not matter
_LEAST_SIZE = 1.0  # [m]: a hull may reach far beyond its few joints
_NAMED = 3  # links in a warning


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
    if faults := _impossible_links(tree):
        more = f"; and {len(faults) - _NAMED} more" * (len(faults) > _NAMED)
        warnings["impossible inertia"] = (
            f"No rigid body has the inertia of {'; '.join(faults[:_NAMED])}{more}. It is used as "
            "written, so I_G and H_G are off. Check the model's numbers and units."
        )
    return warnings


def _impossible_links(tree: Description) -> list[str]:
    """Each with its fault, the largest moment first."""
    origins = [tree.rest_pose(name)[:3, 3] for name in tree.links]
    size = max(float(np.linalg.norm(np.ptp(origins, axis=0))), _LEAST_SIZE)
    links = sorted(tree.links.values(), key=lambda link: -np.abs(link.inertia).max())
    rounding = _ROUNDING * sum(link.mass for link in links) * size**2
    faults = ((link.name, _fault(link, size, rounding)) for link in links)
    return [f"link '{name}' ({fault})" for name, fault in faults if fault]


def _fault(link: Link, size: float, rounding: float) -> str:
    """`size` [m] is the robot's, and `rounding` [kg m²] a moment too small to matter."""
    least, middle, most = np.linalg.eigvalsh(link.inertia)
    rounding += 1e-3 * abs(most)  # a flat plate's moments, as printed, need not add up
    if least < -rounding:
        return f"a principal moment of {least:.2g} kg m² is negative"
    if most - middle - least > rounding:
        return f"a principal moment of {most:.2g} kg m² exceeds the sum of the other two"
    size = max([size, *(length for shape in link.shapes for length in shape.size)])
    if link.mass and most - rounding > link.mass * size**2:
        return f"{most:.2g} kg m² puts its {link.mass:.2g} kg farther out than the robot is large"
    if link.mass and (offset := np.linalg.norm(link.com)) > 2 * size:
        return f"its CoM is {offset:.3g} m from its origin"
    return ""
