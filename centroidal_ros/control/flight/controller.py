"""Holds the drone's base on a setpoint, whatever its arm does.

The rotors are all that changes the momentum of drone and arm together. So the controller asks for
the momentum rate that the base's motion needs, adds the rate of the arm's share, and finds the
thrusts that give this wrench about the present CoM. It knows where the rotors are, and has no
model of any mass.
"""

import numpy as np

from centroidal_ros.control.flight.airframe import DRAG, JOINTS, MAX_THRUST, ROTORS, URDF_PATH
from centroidal_ros.control.wiring import GRAVITY, PERIOD, Command, Feedback, indices_in
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import UP
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

# The arm's swing, for each of JOINTS. The periods differ, so that it goes through all directions.
AMPLITUDE = np.array((0.6, 0.9, 0.7))  # [rad]
SWING_PERIOD = np.array((4.1, 3.0, 2.3))  # [s]
STIFFNESS = np.array((5.0, 5.0, 2.0))  # [N m/rad]
DAMPING = np.array((0.5, 0.5, 0.2))  # [N m s/rad]
FADE_IN = 1.0  # [s]

# The setpoint's limits along x, y and z, and about z.
MAX_SPEED = np.array((2.0, 2.0, 1.0, 1.0))  # [m/s], [rad/s]
SETPOINT_ACCELERATION = np.array((2.0, 2.0, 2.0, 1.0))  # [m/s²], [rad/s²]
RESPONSE = 0.3  # [s], the time constant with which it follows a change in the command

POSITION_FREQUENCY = 2.0  # [rad/s], well below the attitude's, through which it acts
ATTITUDE_FREQUENCY = np.array((10.0, 10.0, 4.0))  # [rad/s]; only the rotors' drag gives yaw
DAMPING_RATIO = 0.85
MAX_ACCELERATION = 0.5 * GRAVITY  # [m/s²], which keeps the tilt asked for within 30°
# Time constants [s] with which the arm's momentum is differentiated, once and twice. The arm
# yields when the base turns, which closes a loop: shorter ones make it oscillate under delay.
RATE_FILTER, JERK_FILTER = 0.08, 0.1


class FlightController:
    """Call `command` once a period. `rigid` takes the drone to stay as it was at the first call."""

    def __init__(self, rigid: bool = False) -> None:
        self.robot = RobotModel(URDF_PATH.read_text(), Settings())
        poses = map(self.robot.description.rest_pose, ROTORS)
        self.rotors = np.array([pose[:3, 3] for pose in poses])  # (4, 3) [m] on the base
        self.velocity = np.zeros(4)  # commanded: forwards, left, up [m/s], and turning [rad/s]
        self._rigid = rigid
        self.restart()

    def restart(self) -> None:
        """Hover wherever the next feedback finds the drone."""
        self._time = 0.0  # [s]
        # The base's x, y, z [m] and yaw [rad] in the world, and their rates.
        self._setpoint, self._setpoint_rate = np.zeros((2, 4))
        self._smooth_momentum, self._smooth_sway = np.zeros(6), np.zeros(3)

    def command(self, feedback: Feedback) -> Command:
        """The rotors' thrusts [N], then the arm's torques [N m]."""
        position, to_world = feedback.base_pose[:3], pin.XYZQUATToSE3(feedback.base_pose).rotation
        if not self._time:
            self._setpoint[:] = *position, np.arctan2(to_world[1, 0], to_world[0, 0])
        if not (self._time and self._rigid):  # in the base's axes, and from its origin
            self._com = (feedback.com - position) @ to_world
            self._inertia = to_world.T @ feedback.inertia @ to_world
        momentum = np.zeros(6) if self._rigid else arm_momentum(feedback, to_world)
        arm_rate = _differentiate(momentum, self._smooth_momentum, RATE_FILTER)

        # For the base to stay, the CoM has to go along with the arm.
        velocity, spin = to_world @ feedback.base_twist[:3], feedback.base_twist[3:]
        sway = arm_rate[:3] / feedback.mass
        acceleration = self._advance_setpoint()[:3] + sway
        errors = self._setpoint[:3] - position, self._setpoint_rate[:3] - velocity
        acceleration += _spring(POSITION_FREQUENCY, *errors)
        acceleration /= max(1.0, np.linalg.norm(acceleration) / MAX_ACCELERATION)
        force = feedback.mass * (acceleration + GRAVITY * UP)

        # The thrust points along the force, so the base has to turn as the sway changes.
        turn = pin.log3(to_world.T @ _attitude(force, self._setpoint[3]))
        jerk = _differentiate(sway, self._smooth_sway, JERK_FILTER)
        wanted_spin = np.cross(UP, jerk) / GRAVITY + self._setpoint_rate[3] * UP
        spin_rate = _spring(ATTITUDE_FREQUENCY, turn, wanted_spin @ to_world - spin)
        torque = self._inertia @ spin_rate + np.cross(spin, self._inertia @ spin)
        torque += arm_rate[3:] @ to_world

        thrusts = allocate(self.rotors - self._com, force @ to_world[:, 2], torque)
        self._time += PERIOD
        return Command(np.concatenate((thrusts, swing_torque(feedback, self._time))))

    def _advance_setpoint(self) -> Array:
        """Move it on by one period, towards the commanded velocity. Returns its acceleration."""
        wanted = np.clip(self.velocity, -MAX_SPEED, MAX_SPEED)
        wanted[:3] = pin.exp3(self._setpoint[3] * UP) @ wanted[:3]
        change = (wanted - self._setpoint_rate) / RESPONSE
        acceleration = np.clip(change, -SETPOINT_ACCELERATION, SETPOINT_ACCELERATION)
        self._setpoint_rate += PERIOD * acceleration
        self._setpoint += PERIOD * self._setpoint_rate
        return acceleration


def swing_torque(feedback: Feedback, time: float) -> Array:
    """(3,) [N m] from a joint PD that swings the arm, `time` [s] after the start."""
    order = indices_in(feedback.joint_names, JOINTS)
    fade = np.sin(np.pi / 2 * min(time / FADE_IN, 1.0)) ** 2
    target = fade * AMPLITUDE * np.sin(2 * np.pi * time / SWING_PERIOD)
    error = target - feedback.joint_position[order]
    return STIFFNESS * error - DAMPING * feedback.joint_velocity[order]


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


def _differentiate(value: Array, smooth: Array, time_constant: float) -> Array:
    """The rate of a low-passed signal. Its state, `smooth`, is advanced in place by a period."""
    rate = (value - smooth) / time_constant
    smooth += PERIOD * rate
    return rate


def _spring(frequency: float | Array, error: Array, error_rate: Array) -> Array:
    return frequency * (frequency * error + 2 * DAMPING_RATIO * error_rate)


def _attitude(force: Array, yaw: float) -> Array:
    """(3, 3), base to world: z along the force, and x towards the heading."""
    up = force / np.linalg.norm(force)
    ahead = np.cross((-np.sin(yaw), np.cos(yaw), 0.0), up)
    ahead /= np.linalg.norm(ahead)
    return np.column_stack((ahead, np.cross(up, ahead), up))
