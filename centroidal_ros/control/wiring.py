"""What the simulator, the node and the controller have to agree on, free of ROS types."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import Point
from centroidal_ros.errors import InputError
from centroidal_ros.parameter import Parameter

GRAVITY = 9.81  # [m/s²]
PERIOD_NS = 5_000_000  # of control: 200 Hz
PERIOD = PERIOD_NS / 1e9  # [s]
START_NS = 100_000_000_000  # the stamp at which a run begins
COMMAND_TOPIC = "joint_commands"  # JointState: `effort` answers the joint states of that stamp
VELOCITY_TOPIC = "cmd_vel"  # Twist
PLAN_TOPIC = "controller/markers"  # MarkerArray
CONTROLLERS = ("mpc", "hold", "step")
FLIGHT_CONTROLLERS = ("centroidal", "rigid")
COURSE_PARAMETERS = (
    Parameter("velocity", "numbers", "Forwards and leftwards, until cmd_vel", "m/s", length=2),
    Parameter("yaw_rate", "number", "Turning left, until cmd_vel", "rad/s"),
)
# In lock-step a lost message is a lost step, so the node's inputs are reliable too.
NODE_PARAMETERS: dict[str, str | float | bool] = {
    "input": "joint_states",
    "qos_overrides./joint_states.subscription.reliability": "reliable",
    "qos_overrides./odom.subscription.reliability": "reliable",
    "qos_overrides./imu.subscription.reliability": "reliable",
}


class Feedback(NamedTuple):
    """One instant of the node's topics. World axes; moments about the CoM."""

    stamp_ns: int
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


class Command(NamedTuple):
    """A controller's answer, with a value for each of the simulation's `actuators`."""

    effort: Array  # a joint's torque [N m], or a rotor's thrust [N]
    hold_at: Array | None = None  # [rad]: the drives add a stiff, damped servo to these positions


def indices_in(names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Where each of the URDF's `wanted` joints is among a message's names."""
    places = {name: index for index, name in enumerate(names)}
    try:
        return np.array([places[name] for name in wanted])
    except KeyError as missing:
        raise InputError(f"the URDF's joint {missing} is missing.") from None
