"""What the controller reads and what it answers, free of ROS types."""

from collections.abc import Sequence
from typing import NamedTuple

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import Point


class Feedback(NamedTuple):
    """One instant of the node's topics. World axes; moments about the CoM."""

    mass: float  # [kg], from ~/inertia
    inertia: Array  # (3, 3) [kg m²]
    com: Array  # (3,) [m]
    momentum: Array  # (6,): linear [kg m/s], then angular [kg m²/s]
    wrench: Array | None  # (6,) [N, N m]; None while the node withholds it
    support: Sequence[Point]  # [m], counter-clockwise, from above; empty in flight
    contacts: Sequence[bool]  # whether each foot touches, from ~/status
    base_pose: Array  # (7,): position [m], then a quaternion xyzw
    base_twist: Array  # (6,), in the base frame
    joint_names: Sequence[str]
    joint_position: Array  # (J,)
    joint_velocity: Array  # (J,)
    momentum_matrix: Array  # (6, 6 + J)
    stamp_ns: int = 0


class Command(NamedTuple):
    """For the drives, in the order of `Plant.joint_names`."""

    torque: Array  # [N m]
    hold_at: Array | None = None  # [rad]: the drives add a stiff, damped servo to these positions
