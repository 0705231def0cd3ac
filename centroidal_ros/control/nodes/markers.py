"""A simulation's MarkerArrays: its terrain, and the controller's footholds and contact forces."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import ADD, DELETE, LINE_LIST, Fields

_STEP_RGBA, _FORCE_RGBA = (0.3, 0.9, 0.5, 1.0), (0.3, 0.9, 0.5, 0.6)
_TERRAIN_RGBA = 0.32, 0.27, 0.21, 0.8
_CUBE_LIST = 6
_LINE_WIDTH = 0.008  # [m]


def terrain_fields(header: Fields, pose: Array, centres: Array, size: Sequence[float]) -> Fields:
    """Boxes of one `size` (3,) [m] at `centres` (N, 3), in the frame at `pose` (7,)."""
    boxes = {
        "header": header,
        "ns": "terrain",
        "type": _CUBE_LIST,
        "pose": make.pose(pose),
        "scale": make.vector(size),
        "color": dict(zip("rgba", _TERRAIN_RGBA, strict=True)),
        "points": [make.vector(centre) for centre in centres],
    }
    return {"markers": [boxes]}


def plan_fields(
    header: Fields, footholds: Array, half_sole: Array, corners: Array, arrows: Array
) -> Fields:
    """A rectangle of `half_sole` (2,) [m] at each foothold (N, 4): x, y, z [m] and yaw [rad].

    The forces are lines from `corners` (C, 3) along `arrows` (C, 3) [m].
    """
    outline = (half_sole * ((1, 1), (-1, 1), (-1, -1), (1, -1))) @ (1, 1j)
    edges = np.column_stack((outline, np.roll(outline, 1))).ravel()
    steps = [
        (x + at.real, y + at.imag, z)
        for x, y, z, yaw in footholds.tolist()
        for at in (edges * complex(math.cos(yaw), math.sin(yaw))).tolist()
    ]
    forces = np.hstack((corners, corners + arrows)).reshape(-1, 3).tolist()
    drawn = ("planned steps", steps, _STEP_RGBA), ("planned forces", forces, _FORCE_RGBA)
    markers = [
        {
            "header": header,
            "ns": name,
            "type": LINE_LIST,
            "action": ADD if points else DELETE,
            "scale": {"x": _LINE_WIDTH},
            "color": dict(zip("rgba", rgba, strict=True)),
            "lifetime": {"sec": 1},
            "points": [make.vector(point) for point in points],
        }
        for name, points, rgba in drawn
    ]
    return {"markers": markers}
