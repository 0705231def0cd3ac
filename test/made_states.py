"""States put together by hand, for testing what is derived from them."""

from dataclasses import dataclass, field

import numpy as np

from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.core.support import UP, SitePatches, Support

MASS, GRAVITY = 60.0, 9.81
WEIGHT = MASS * GRAVITY
SOLE = np.array([[0.15, 0.04, 0], [-0.1, 0.04, 0], [-0.1, -0.04, 0], [0.15, -0.04, 0]])


def support_of(soles, active, names="abcdef", friction=0.7, normal=UP):
    """From soles (F, P, 3) and their active corners (F, P)."""
    active, feet = np.broadcast_to(active, soles.shape[:-1]), len(soles)
    return Support(
        tuple(names[:feet]), soles, active, np.zeros(feet), normal, friction, SitePatches()
    )


def two_feet(left=True, right=True):
    soles = np.array([SOLE + np.array((0, side, 0)) for side in (0.1, -0.1)])
    return support_of(soles, [[left], [right]], ("left", "right"))


@dataclass
class PlainBody:
    spin_momentum: np.ndarray = field(default_factory=lambda: np.zeros(3))
    bones: np.ndarray = field(default_factory=lambda: np.array([[[0, 0, 0], [0, 0, 1.0]]]))
    covariances: np.ndarray = field(default_factory=lambda: np.arange(27.0).reshape(3, 3, 3))


def standing(feet=None, **changes):
    """60 kg at rest, 0.9 m above the origin, unless told otherwise."""
    values = dict(
        stamp_ns=5_000_000_123,
        mass=MASS,
        com=[0.0, 0.0, 0.9],
        com_velocity=[0.0, 0.0, 0.0],
        inertia=np.diag([11.0, 10.0, 1.5]),
        angular_momentum=[0.0, 0.0, 0.0],
        force=[0.0, 0.0, WEIGHT],
        torque=[0.0, 0.0, 0.0],
        ground=Ground(),
        body=PlainBody(),
        find_support=lambda _: feet or two_feet(),
    )
    values |= changes
    return CentroidalState(
        **{k: np.array(v, float) if isinstance(v, list) else v for k, v in values.items()}
    )
