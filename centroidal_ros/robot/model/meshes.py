"""A mesh file's vertices, read by Pinocchio's collision library in any format of Assimp's."""

import html
import re
from pathlib import Path

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.packages import find_mesh
from centroidal_ros.robot.model.library import pin

MAX_BYTES = 64 << 20
# Pinocchio's importer is the way to that library which is the same in all its versions.
_ONE_MESH = """<robot name="mesh"><link name="mesh"><collision><geometry>
<mesh filename="{}"/></geometry></collision></link></robot>"""


def mesh_vertices(address: str, scale: str) -> Array | None:
    """(V, 3) [m] for a URDF's `filename` and `scale`. None if they cannot be had."""
    file = find_mesh(address)
    if not file or file.stat().st_size > MAX_BYTES:
        return None
    try:
        vertices = _read(file) * np.array(scale.split(), float)
    except (ValueError, RuntimeError, AttributeError):  # the last: built without that library
        return None
    return vertices if len(vertices) and np.isfinite(vertices).all() else None


def _read(file: Path) -> Array:
    urdf = _ONE_MESH.format(html.escape(str(file)))
    solids = pin.buildGeomFromUrdfString(pin.buildModelFromXML(urdf), urdf, pin.COLLISION)
    # The library drops a Collada file's unit, which RViz and Gazebo apply.
    unit = re.search(rb"""<unit\s[^>]*?meter=["']([^"']+)""", file.read_bytes())
    return np.array(solids.geometryObjects[0].geometry.vertices()) * float(unit[1] if unit else 1)
