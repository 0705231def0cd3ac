"""A synthetic person, 1.75 m tall. No recording went into it.

The script fixes the feet, the arms, the CoM's height and the ZMP. The CoM's level path is solved
from those, and the pelvis goes wherever that puts the CoM, so the motion obeys Newton's laws.
"""

import numpy as np
from scipy.linalg import solve_banded

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.demo.person_script import DURATION, FOOT_Y, GRAVITY, Script, script
from centroidal_ros.human.inputs.layouts import POINTS
from centroidal_ros.human.model.mechanics import MassModel
from centroidal_ros.human.model.tables import load_segments
from centroidal_ros.settings import Settings

KEYPOINTS = (*POINTS[:-1], "left_ear", "right_ear")
MASS = 70.0  # [kg]
RATE = 60  # [Hz]

_LEG_BONE = 0.425  # [m], thigh and shank alike
_TRUNK, _NECK, _UPPER_ARM, _FOREARM = 0.51, 0.225, 0.28, 0.265  # [m]
_STANDING_HIP = 0.925  # [m], knees slightly bent
# Forward + 1j * up [m] from the floor under the ankle.
_ANKLE, _HEEL, _TOE = 0.085j, -0.065 + 0.035j, 0.165 + 0.035j
_LEFT_RIGHT = np.array([[0.0, 1.0, 0.0], [0.0, -1.0, 0.0]])


def person_track() -> SkeletonTrack:
    """The keypoints [m] of the whole performance, in a world with z up and the floor at 0."""
    time = np.arange(round(DURATION * RATE) + 1) / RATE
    plan = script(time)
    model = MassModel(MASS, load_segments(Settings(), Health()).values(), (), len(POINTS))
    pelvis = np.column_stack((plan.zmp, _STANDING_HIP + plan.com_rise))
    height = _points(_pose(plan, pelvis))[0, :, 2] @ model.shares + plan.com_rise

    torque = np.zeros_like(pelvis)
    for _ in range(4):  # the torque depends a little on the path that it shapes
        com = np.column_stack((_level_path(plan.zmp, height, torque), height))
        for _ in range(12):
            pelvis += com - model.shares @ _points(_pose(plan, pelvis))
        points = _points(_pose(plan, pelvis))
        motion = np.concatenate((points, _rate(points), _rate(_rate(points))), axis=-1)
        torque = np.array([model.dynamics(each).torque for each in motion])
    return SkeletonTrack(np.round(time * NS_PER_S).astype(np.int64), _pose(plan, pelvis))


def _level_path(zmp: Array, height: Array, torque: Array) -> Array:
    """The CoM's x and y that give this ZMP, at rest at both ends and ballistic in flight."""
    load = np.maximum(GRAVITY + np.pad(np.diff(height, 2), 1) * RATE**2, 0.0)
    turning = torque[:, 1::-1] * (1.0, -1.0) / MASS * np.minimum(load / GRAVITY, 1.0)[:, None]
    # load (c − zmp) − height c̈ = turning, divided through so that c̈ is a second difference.
    scale = height * RATE**2
    bands = np.array((-np.ones_like(load), 2 + load / scale, -np.ones_like(load)))
    bands[1, [0, -1]] -= 1.0
    return solve_banded((1, 1), bands, (load[:, None] * zmp + turning) / scale[:, None])


def _pose(plan: Script, pelvis: Array) -> Array:
    """(N, K, 3) in the order of KEYPOINTS, for mid-hip at `pelvis` (N, 3)."""
    hips = pelvis[:, None] + 0.088 * _LEFT_RIGHT
    neck = pelvis[:, None] - _TRUNK * _down(-plan.lean[:, None])
    across = np.column_stack((-np.sin(plan.twist), np.cos(plan.twist), 0 * plan.twist))
    shoulders = neck + 0.18 * np.stack((across, -across), axis=1)
    ears = neck - _NECK * _down(-0.5 * plan.lean[:, None]) + 0.075 * _LEFT_RIGHT
    elbows = shoulders + _UPPER_ARM * (0.99 * _down(plan.shoulder) + 0.141 * _LEFT_RIGHT)
    wrists = elbows + _FOREARM * _down(plan.shoulder + plan.elbow)
    ankles, heels, toes = (_on_foot(plan, point) for point in (_ANKLE, _HEEL, _TOE))
    parts = hips, shoulders, _knees(hips, ankles), ankles, elbows, wrists, heels, toes, ears
    return np.concatenate(parts, axis=1)


def _down(angle: Array) -> Array:
    """Unit vectors that are swung forwards from straight down."""
    return np.stack((np.sin(angle), 0 * angle, -np.cos(angle)), axis=-1)


def _on_foot(plan: Script, point: complex) -> Array:
    """The foot rolls over its toe when the heel is up, and over its heel when the toe is."""
    on_toe = 0.5 + 0.5 * np.tanh(plan.foot_pitch / 0.08)
    pivot = _HEEL + on_toe * (_TOE - _HEEL)
    place = pivot + (point - pivot) * np.exp(-1j * plan.foot_pitch)
    y = np.broadcast_to(FOOT_Y, place.shape)
    return np.stack((plan.foot_x + place.real, y, plan.foot_lift + place.imag), axis=-1)


def _knees(hips: Array, ankles: Array) -> Array:
    leg = ankles - hips
    reach = np.linalg.norm(leg, axis=-1, keepdims=True)
    forward = np.cross(leg, (0.0, 1.0, 0.0))
    forward /= np.linalg.norm(forward, axis=-1, keepdims=True)
    return hips + leg / 2 + forward * np.sqrt(np.maximum(_LEG_BONE**2 - reach**2 / 4, 0.0))


def _points(keypoints: Array) -> Array:
    return np.concatenate((keypoints[:, :-2], keypoints[:, -2:].mean(1, keepdims=True)), axis=1)


def _rate(values: Array) -> Array:
    return np.gradient(values, 1 / RATE, axis=0)
