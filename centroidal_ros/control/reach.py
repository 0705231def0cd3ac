"""Where the drives are strong enough to put the ZMP, which weak ankles keep short of the toes."""

import functools

import numpy as np
from scipy.optimize import linprog

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.contacts.support import convex_hull
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.stance import sole_corners
from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.library import pin

_HEADINGS = (np.arange(16) + 0.5) * np.pi / 8  # off the axes, where whole edges would tie


@functools.lru_cache(maxsize=1)
def zmp_reach(plant: Plant) -> Array:
    """Corners (C, 2) [m], counter-clockwise, in the frame of `plant.standing`.

    The weight is shared among the soles' corners in any way that the torque limits allow in the
    standing posture. A robot that cannot carry its weight there gets its whole soles.
    """
    data, columns = plant.standing_data, []
    corners = sole_corners(data, plant.foot_frames, plant.soles)[:, :2]
    for frame, sole in zip(plant.foot_frames, plant.soles, strict=True):
        jacobian = pin.getFrameJacobian(plant.model, data, frame, pin.LOCAL_WORLD_ALIGNED)
        columns.append(grasp_matrices(sole @ data.oMf[frame].rotation.T)[:, 2] @ jacobian[:, 6:])
    torques, gravity = plant.weight * np.concatenate(columns).T, data.g[6:]
    limits = (
        np.vstack((torques, -torques)),
        np.append(plant.effort + gravity, plant.effort - gravity),
    )
    farthest = []
    for heading in _HEADINGS:
        ahead = corners @ (np.cos(heading), np.sin(heading))
        shares = linprog(-ahead, *limits, np.ones((1, len(corners))), [1.0])
        farthest.append(shares.x @ corners if shares.success else corners[ahead.argmax()])
    return np.array(convex_hull([(x, y) for x, y in np.round(farthest, 5).tolist()]))
