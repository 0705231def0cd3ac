"""The rotors' thrusts as arrows for RViz."""

from centroidal_ros.core.arrays import Array
from centroidal_ros.messages import fields as make
from centroidal_ros.robot.model.library import pin

ARROW_SCALE = 0.05  # [m/N]


def thrust_markers(
    header: make.Fields, base_pose: Array, rotors: Array, thrusts: Array
) -> make.Fields:
    """A MarkerArray in the world, from the rotors' places (4, 3) [m] on the base."""
    base = pin.XYZQUATToSE3(base_pose)
    hubs = base.translation + rotors @ base.rotation.T
    tips = hubs + ARROW_SCALE * thrusts[:, None] * base.rotation[:, 2]
    style = {
        "header": header,
        "ns": "thrust",
        "type": make.ARROW,
        "scale": make.vector((0.012, 0.03, 0.0)),  # the shaft's and the head's diameter
        "color": {"r": 0.3, "g": 0.85, "b": 0.45, "a": 1.0},
        "lifetime": {"sec": 1},
    }
    arrows = enumerate(zip(hubs, tips, strict=True))
    return {"markers": [style | {"id": i, "points": list(map(make.vector, e))} for i, e in arrows]}
