"""Holds the drone's base on a setpoint, whatever its arm does.

The rotors are all that changes the momentum of drone and arm together. So the controller asks for
the momentum rate that the base's motion needs, adds the rate of the arm's share, and finds the
thrusts that give this wrench about the present CoM. It knows where the rotors are, and has no
model of any mass.
"""

from typing import NamedTuple

import numpy as np

from centroidal_ros.control.feedback import Feedback
from centroidal_ros.control.flight.airframe import DRAG, JOINTS, MAX_THRUST, ROTORS, URDF_PATH
from centroidal_ros.control.plant import GRAVITY
from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

# For each of JOINTS. The periods differ, so that the arm goes through all directions.
AMPLITUDE = np.array((0.6, 0.9, 0.7))  # [rad]
SWING_PERIOD = np.array((4.1, 3.0, 2.3))  # [s]
STIFFNESS = np.array((5.0, 5.0, 2.0))  # [N m/rad]
DAMPING = np.array((0.5, 0.5, 0.2))  # [N m s/rad]
FADE_IN = 1.0  # [s]


def swing_torque(feedback: Feedback, time: float) -> Array:
    """(3,) [N m] from a joint PD, `time` [s] after the start."""
    order = [feedback.joint_names.index(name) for name in JOINTS]
    fade = np.sin(np.pi / 2 * min(time / FADE_IN, 1.0)) ** 2
    target = fade * AMPLITUDE * np.sin(2 * np.pi * time / SWING_PERIOD)
    error = target - feedback.joint_position[order]
    return STIFFNESS * error - DAMPING * feedback.joint_velocity[order]


# Along x, y and z, and about z.
MAX_SPEED = np.array((2.0, 2.0, 1.0, 1.0))  # [m/s], [rad/s]
SETPOINT_ACCELERATION = np.array((2.0, 2.0, 2.0, 1.0))  # [m/s²], [rad/s²]
_RESPONSE = 0.3  # [s], the time constant of a change in velocity


class Setpoint:
    """The base's x, y, z [m] and yaw [rad] in the world, (4,), and their rates."""

    def __init__(self, position: Array, yaw: float) -> None:
        self.position = np.append(position, yaw)
        self.velocity, self.acceleration = np.zeros(4), np.zeros(4)

    def advance(self, command: Array) -> None:
        """By one period, towards (4,): forwards, leftwards, upwards [m/s] and turning [rad/s]."""
        wanted = np.clip(command, -MAX_SPEED, MAX_SPEED)
        level = complex(*wanted[:2]) * np.exp(1j * self.position[3])
        wanted[:2] = level.real, level.imag
        change = (wanted - self.velocity) / _RESPONSE
        self.acceleration = np.clip(change, -SETPOINT_ACCELERATION, SETPOINT_ACCELERATION)
        self.velocity += PERIOD * self.acceleration
        self.position += PERIOD * self.velocity


POSITION_FREQUENCY = 2.0  # [rad/s]
ATTITUDE_FREQUENCY = np.array((10.0, 10.0, 4.0))  # [rad/s]; only the rotors' drag turns it
DAMPING_RATIO = 0.85
MAX_ACCELERATION = 0.5 * GRAVITY  # [m/s²], which keeps the tilt asked for within 30°
# Time constants [s] with which the arm's momentum is differentiated, once and twice. The arm
# yields when the base turns, which closes a loop: shorter ones make it oscillate under delay.
RATE_FILTER, JERK_FILTER = 0.08, 0.1

_UP = np.array((0.0, 0.0, 1.0))


class MassDistribution(NamedTuple):
    """In the base's axes."""

    com: Array  # (3,) [m] from the base's origin
    inertia: Array  # (3, 3) [kg m²] about the CoM


class Differentiator:
    """The rate of a low-passed signal that starts from zero and comes once a period."""

    def __init__(self, time_constant: float) -> None:
        self._time_constant = time_constant
        self._smooth: Array | float = 0.0

    def __call__(self, value: Array) -> Array:
        rate = (value - self._smooth) / self._time_constant
        self._smooth = self._smooth + PERIOD * rate
        return rate


class FlightController:
    """Call `command` once a period. `rigid` takes the drone to stay as it was at the first call."""

    def __init__(self, rigid: bool = False) -> None:
        tree = RobotModel(URDF_PATH.read_text(), Settings()).description
        self.rotors = np.array([tree.rest_pose(link)[:3, 3] for link in ROTORS])  # (4, 3) [m]
        self.velocity = np.zeros(4)  # commanded, as `Setpoint.advance` takes it
        self._rigid = rigid
        self.restart()

    def restart(self) -> None:
        """Hover wherever the next feedback finds the drone."""
        self._start: tuple[Setpoint, MassDistribution] | None = None
        self._rate_of, self._jerk_of = Differentiator(RATE_FILTER), Differentiator(JERK_FILTER)
        self._time = 0.0

    def command(self, feedback: Feedback) -> Array:
        """(7,): the rotors' thrusts [N], then the arm's torques [N m]."""
        position, to_world = feedback.base_pose[:3], pin.XYZQUATToSE3(feedback.base_pose).rotation
        body = MassDistribution(
            (feedback.com - position) @ to_world, to_world.T @ feedback.inertia @ to_world
        )
        if self._start is None:
            self._start = Setpoint(position, np.arctan2(to_world[1, 0], to_world[0, 0])), body
        setpoint, first_body = self._start
        setpoint.advance(self.velocity)
        if self._rigid:
            body, arm_rate = first_body, np.zeros(6)
        else:
            arm_rate = self._rate_of(arm_momentum(feedback, to_world))

        # For the base to stay, the CoM has to go along with the arm.
        velocity, spin = to_world @ feedback.base_twist[:3], feedback.base_twist[3:]
        sway = arm_rate[:3] / feedback.mass
        acceleration = setpoint.acceleration[:3] + sway
        acceleration += _spring(
            POSITION_FREQUENCY, setpoint.position[:3] - position, setpoint.velocity[:3] - velocity
        )
        acceleration /= max(1.0, np.linalg.norm(acceleration) / MAX_ACCELERATION)
        force = feedback.mass * (acceleration + GRAVITY * _UP)

        # The thrust points along the force, so the base has to turn as the sway changes.
        turn = pin.log3(to_world.T @ _attitude(force, setpoint.position[3]))
        wanted_spin = np.cross(_UP, self._jerk_of(sway)) / GRAVITY + setpoint.velocity[3] * _UP
        spin_rate = _spring(ATTITUDE_FREQUENCY, turn, wanted_spin @ to_world - spin)
        torque = body.inertia @ spin_rate + np.cross(spin, body.inertia @ spin)
        torque += arm_rate[3:] @ to_world

        thrusts = allocate(self.rotors - body.com, force @ to_world[:, 2], torque)
        self._time += PERIOD
        return np.concatenate((thrusts, swing_torque(feedback, self._time)))


def arm_momentum(feedback: Feedback, to_world: Array) -> Array:
    """(6,), world axes, about the CoM: the momentum beyond what a locked arm would leave."""
    velocity, spin = feedback.base_twist.reshape(2, 3) @ to_world.T
    carried = velocity + np.cross(spin, feedback.com - feedback.base_pose[:3])
    return feedback.momentum - np.concatenate((feedback.mass * carried, feedback.inertia @ spin))


def allocate(levers: Array, thrust: float, torque: Array) -> Array:
    """The rotors' thrusts (4,) [N] for their sum [N] and a torque (3,) [N m] about the CoM.

    `levers` (4, 3) [m] lead from the CoM to the rotors. Base axes. At the limits yaw gives way.
    """
    effect = np.array((np.ones(4), levers[:, 1], -levers[:, 0], DRAG))
    inverse = np.linalg.inv(effect)
    upright = np.clip(inverse[:, :3] @ (thrust, *torque[:2]), 0.0, MAX_THRUST)
    per_yaw = inverse[:, 3]
    bounds = np.sort((-upright / per_yaw, (MAX_THRUST - upright) / per_yaw), axis=0)
    return upright + per_yaw * np.clip(torque[2], bounds[0].max(), bounds[1].min())


def _spring(frequency: float | Array, error: Array, error_rate: Array) -> Array:
    return frequency * (frequency * error + 2 * DAMPING_RATIO * error_rate)


def _attitude(force: Array, yaw: float) -> Array:
    """(3, 3), base to world: z along the force, and x towards the heading."""
    up = force / np.linalg.norm(force)
    ahead = np.cross((-np.sin(yaw), np.cos(yaw), 0.0), up)
    ahead /= np.linalg.norm(ahead)
    return np.column_stack((ahead, np.cross(up, ahead), up))
