"""Swings the arm. The flight controller is told nothing of this plan."""

import numpy as np

from centroidal_ros.control.feedback import Feedback
from centroidal_ros.control.flight.airframe import JOINTS
from centroidal_ros.core.arrays import Array

# For each of JOINTS. The periods differ, so that the arm goes through all directions.
AMPLITUDE = np.array((0.6, 0.9, 0.7))  # [rad]
PERIOD = np.array((4.1, 3.0, 2.3))  # [s]
STIFFNESS = np.array((5.0, 5.0, 2.0))  # [N m/rad]
DAMPING = np.array((0.5, 0.5, 0.2))  # [N m s/rad]
FADE_IN = 1.0  # [s]


def swing_torque(feedback: Feedback, time: float) -> Array:
    """(3,) [N m] from a joint PD, `time` [s] after the start."""
    order = [feedback.joint_names.index(name) for name in JOINTS]
    fade = np.sin(np.pi / 2 * min(time / FADE_IN, 1.0)) ** 2
    target = fade * AMPLITUDE * np.sin(2 * np.pi * time / PERIOD)
    error = target - feedback.joint_position[order]
    return STIFFNESS * error - DAMPING * feedback.joint_velocity[order]
