"""What a legged controller plans, as a MarkerArray: its next footholds, and the contact forces."""

import math

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import ADD, DELETE, LINE_LIST, Fields

_STEP_RGBA, _FORCE_RGBA = (0.3, 0.9, 0.5, 1.0), (1.0, 0.35, 0.3, 1.0)
_LINE_WIDTH = 0.008  # [m]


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
