"""A synthetic motion of the demo biped: it sways, squats, swings its arms, steps and hops.

The CoM and the feet follow a script, and the legs are solved to fit. Sideways and forwards the
CoM moves as an inverted pendulum over a scripted ZMP, so the feet could supply the forces.
"""

from functools import cache
from pathlib import Path

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import RobotTrack

URDF_PATH = Path(__file__).with_name("biped.urdf")
RATE = 200  # [Hz]
DURATION = 12.0  # [s]; the motion ends at rest where it began, so it loops

_PASSES = 18  # of fitting the pelvis to the script
_GRAVITY = 9.81  # [m/s²]
_COM_HEIGHT, _ANKLE_HEIGHT = 0.61, 0.05  # [m]
_HIPS = np.array([(0.0, 0.085, -0.08), (0.0, -0.085, -0.08)])  # [m] from the pelvis, left first
_SHANK = 0.28  # [m], and the thigh
_SOLE_CENTRE = 0.025  # [m] ahead of the ankle
_STEP_TIME, _SWING_TIME, _STEP_LENGTH = 0.65, 0.45, 0.14  # [s], [s], [m]
_STEPS = ((6.0, 0, 1), (6.65, 1, 1), (7.3, 0, -1), (7.95, 1, -1))  # lift-off, leg, direction
_TAKE_OFF, _FLIGHT_TIME, _THRUST_TIME = 10.0, 0.24, 0.7  # [s]
_LEG = ("hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle_pitch", "ankle_roll")
_ARM = ("shoulder_pitch", "shoulder_roll", "elbow")
_JOINTS = (
    *(f"{side}_{joint}" for side in ("left", "right") for joint in _LEG),
    "waist_yaw",
    *(f"{side}_{joint}" for side in ("left", "right") for joint in _ARM),
)


@cache
def biped_track() -> RobotTrack:
    """The whole motion, with joint velocities and the pelvis's pose and twist."""
    from centroidal_ros.robot.model.robot_model import RobotModel
    from centroidal_ros.settings import Settings

    model = RobotModel(URDF_PATH.read_text(), Settings())
    stamps_ns = np.arange(round(DURATION * RATE) + 1) * (NS_PER_S // RATE)
    time = stamps_ns / NS_PER_S
    ankles, upper_body, pitch = _ankles(time), _upper_body(time), np.zeros_like(time)
    pelvis = com = _com(time, ankles)
    for _ in range(_PASSES):
        quats = np.column_stack((0 * pitch, np.sin(pitch / 2), 0 * pitch, np.cos(pitch / 2)))
        joints = np.hstack((_legs(pelvis, pitch, ankles), upper_body))
        velocity, spin, rates = (np.gradient(x, time, axis=0) for x in (pelvis, pitch, joints))
        twist = np.hstack((_in_pelvis_axes(velocity, pitch), np.outer(spin, (0, 1, 0))))
        track = RobotTrack(stamps_ns, _JOINTS, joints, rates, pelvis, quats, twist)
        q, v = model.configuration(np.hstack((pelvis, quats)), joints), model.velocity(twist, rates)
        terms = [model.centroidal_terms(*row) for row in zip(q, v, strict=True)]
        reached, inertia, momentum = (np.array(each) for each in zip(*terms, strict=True))
        pelvis = pelvis + (com - reached)
        # With the feet held to their script, pitching turns about half of the inertia.
        pitch = pitch - _turn_in_flight(time, momentum[:, 4] / (0.5 * inertia[:, 1, 1]))
    return track


def _turn_in_flight(time: Array, rate: Array) -> Array:
    """The angle that has this rate in the air, and fades out on the ground either side.

    Nothing can change H_G in flight, so the pelvis has to pitch against the legs.
    """
    beyond = np.maximum(np.abs(time - _TAKE_OFF - _FLIGHT_TIME / 2) - _FLIGHT_TIME / 2, 0.0)
    flight = np.flatnonzero(beyond < 1e-9)
    rate = rate[np.clip(np.arange(len(time)), flight[0], flight[-1])]
    angle = (np.cumsum(rate) - rate / 2) / RATE
    return (angle - angle[flight[0]]) * (1.0 - ease(beyond, 0.0, 0.3))


def _in_pelvis_axes(vectors: Array, pitch: Array) -> Array:
    (x, y, z), cos, sin = vectors.T, np.cos(pitch), np.sin(pitch)
    return np.array((x * cos - z * sin, y, x * sin + z * cos)).T


def ease(time: Array, start: float, end: float) -> Array:
    """From 0 to 1 with the least jerk."""
    phase = np.clip((time - start) / (end - start), 0.0, 1.0)
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


def _bump(time: Array, start: float, duration: float) -> Array:
    """From 0 to 1 and back."""
    return np.sin(np.pi * np.clip((time - start) / duration, 0.0, 1.0)) ** 4


def _hop(time: Array) -> Array:
    """Height [m] over standing: a dip, a thrust, a parabola, and the same in reverse."""
    from_apex = np.abs(time - _TAKE_OFF - _FLIGHT_TIME / 2)
    speed = _GRAVITY * _FLIGHT_TIME / 2
    since = np.clip(from_apex - _FLIGHT_TIME / 2, 0.0, _THRUST_TIME)
    # Meets the parabola in position, velocity and acceleration, and fades out to rest.
    shape = -speed * since - (_GRAVITY / 2 + 4 * speed / _THRUST_TIME) * since**2
    stance = shape * (1 - since / _THRUST_TIME) ** 4
    return np.where(since > 0.0, stance, _GRAVITY / 2 * (_FLIGHT_TIME**2 / 4 - from_apex**2))


def _ankles(time: Array) -> Array:
    """(N, 2, 3) [m], left then right."""
    ankles = np.tile(_HIPS * (1, 1, 0) + (0, 0, _ANKLE_HEIGHT), (len(time), 1, 1))
    for start, leg, direction in _STEPS:
        ankles[:, leg, 0] += direction * _STEP_LENGTH * ease(time, start, start + _SWING_TIME)
        ankles[:, leg, 2] += 0.05 * _bump(time, start, _SWING_TIME) ** 0.75
    flight = np.clip((time - _TAKE_OFF) / _FLIGHT_TIME, 0.0, 1.0)
    ankles[:, :, 2] += 0.07 * np.sin(np.pi * flight)[:, None] ** 3
    return ankles


def _com(time: Array, ankles: Array) -> Array:
    """(N, 3) [m], for a ZMP that moves to the other foot before each step, and at last back."""
    zmp, shift = np.zeros((len(time), 2)), _STEP_TIME - _SWING_TIME
    moves = [(start, ankles[round(start * RATE), 1 - leg, :2]) for start, leg, _ in _STEPS]
    for end, target in [*moves, (_STEPS[-1][0] + _STEP_TIME, np.zeros(2))]:
        zmp += ease(time, end - shift, end)[:, None] * (target - zmp)
    # The pendulum's bounded solution is its ZMP smoothed by a two-sided exponential.
    kernel = np.exp(-np.sqrt(_GRAVITY / _COM_HEIGHT) * np.abs(np.arange(-3, 3.001, 1 / RATE)))
    x, y = (np.convolve(axis, kernel / kernel.sum(), "same") for axis in zmp.T)
    sway = 0.045 * (_bump(time, 0.2, 1.5) - _bump(time, 1.0, 1.5))
    height = _COM_HEIGHT - 0.12 * _bump(time, 2.2, 1.9) + _hop(time)
    return np.column_stack((x + _SOLE_CENTRE, y + sway, height))


def _upper_body(time: Array) -> Array:
    """(N, 7) [rad]: the waist, then each arm."""
    swing = (ease(time, 3.7, 4.3) - ease(time, 5.3, 5.9)) * np.sin(2 * np.pi * (time - 3.7))
    reach = 1.1 * _bump(time, 2.2, 1.9)
    spread = 0.15 + 0.6 * _bump(time, _TAKE_OFF - 0.7, 1.4 + _FLIGHT_TIME)
    elbow = -0.5 - 0.3 * swing**2
    left, right = (0.7 * swing - reach, spread, elbow), (-0.7 * swing - reach, -spread, elbow)
    return np.column_stack((0.12 * swing, *left, *right))


def _legs(pelvis: Array, pitch: Array, ankles: Array) -> Array:
    """(N, 12) [rad] that put level feet at `ankles`. The pelvis may pitch or sway, not both."""
    x, y, z = np.moveaxis(_in_pelvis_axes(ankles - pelvis[:, None], pitch) - _HIPS, -1, 0)
    roll = np.arctan2(y, -z)
    lean = np.arctan2(-x, np.hypot(y, z))
    bend = np.arccos(np.minimum(np.sqrt(x**2 + y**2 + z**2) / (2 * _SHANK), 1.0))
    angles = (0 * roll, roll, lean - bend, 2 * bend, -lean - bend - pitch[:, None], -roll)
    return np.stack(angles, axis=-1).reshape(len(pelvis), 12)
