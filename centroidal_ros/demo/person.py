"""A synthetic person, 1.75 m tall. No recording went into it.

The script fixes the feet, the arms, the CoM's height and the ZMP. The CoM's level path is solved
from those, and the pelvis goes wherever that puts the CoM, so the motion obeys Newton's laws.
"""

import numpy as np
from scipy.interpolate import BPoly
from scipy.linalg import solve_banded

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.demo.biped import ease
from centroidal_ros.human.inputs.layouts import POINTS
from centroidal_ros.human.model.mechanics import average_body

KEYPOINTS = (*POINTS[:-1], "left_ear", "right_ear")
MASS = 70.0  # [kg]
RATE = 60  # [Hz]
DURATION = 12.5  # [s]
GRAVITY = 9.81  # [m/s²]
FOOT_Y = np.array([0.085, -0.085])  # [m], left and right
WALK = (0.9, 4.96)  # [s]
FLIGHT = (10.75, 11.1)  # [s]

_START_X = -2.4  # [m]
_STEPS = 7
_STEP_LENGTH = 0.5  # [m]
_STEP_TIME = (WALK[1] - WALK[0]) / _STEPS
_SWING_TIME = 0.44  # [s]
_MID_FOOT = 0.05  # [m] ahead of the ankle
_LEG_BONE = 0.425  # [m], thigh and shank alike
_TRUNK, _NECK, _UPPER_ARM, _FOREARM = 0.51, 0.225, 0.28, 0.265  # [m]
_STANDING_HIP = 0.925  # [m], knees slightly bent
# Forward + 1j * up [m] from the floor under the ankle.
_ANKLE, _HEEL, _TOE = 0.085j, -0.065 + 0.035j, 0.165 + 0.035j
_LEFT_RIGHT = np.array([[0.0, 1.0, 0.0], [0.0, -1.0, 0.0]])


class Script:
    """The whole performance at N times [s]. Pairs are left, then right."""

    def __init__(self, time: Array) -> None:
        self.foot_x = np.full((len(time), 2), _START_X)  # [m], of the ankle if the foot were flat
        self.foot_lift = np.zeros((len(time), 2))  # [m]
        self.foot_pitch = np.zeros((len(time), 2))  # [rad], positive with the heel up
        self.shoulder = np.zeros((len(time), 2))  # [rad], positive forwards
        self.elbow = np.full((len(time), 2), 0.2)  # [rad]
        self.lean = np.zeros(len(time))  # [rad], of the trunk, forwards
        self.twist = np.zeros(len(time))  # [rad], of the shoulders to the left
        self.com_rise = np.zeros(len(time))  # [m], from standing
        self.zmp = np.full((len(time), 2), (_START_X + _MID_FOOT, 0.0))  # [m], x and y
        for act in _walk, _squat, _swing_arms, _jump:
            act(time, self)


def _pulse(time: Array, start: float, top: float, end: float, hold: float = 0.0) -> Array:
    return ease(time, start, top) - ease(time, top + hold, end)


def _walk(time: Array, plan: Script) -> None:
    feet = [_START_X, _START_X]

    def press(target: tuple[float, float], start: float, end: float) -> None:
        """Move the ZMP there, and keep it there."""
        plan.zmp += ease(time, start, end)[:, None] * (target - plan.zmp)

    for step in range(_STEPS):
        side, first, last = step % 2, step == 0, step == _STEPS - 1
        lift_off = WALK[0] + step * _STEP_TIME
        strike, stance_x = lift_off + _SWING_TIME, feet[1 - side]
        shift = 0.35 if first else _STEP_TIME - _SWING_TIME
        press((stance_x + 0.01, 0.85 * FOOT_Y[1 - side]), lift_off - shift, lift_off)
        press((stance_x + 0.1, 0.85 * FOOT_Y[1 - side]), lift_off, strike)

        target = stance_x + (0.0 if last else _STEP_LENGTH)
        plan.foot_x[:, side] += (target - feet[side]) * ease(time, lift_off - 0.03, strike + 0.03)
        feet[side] = target
        plan.foot_lift[:, side] += 0.05 * _pulse(time, lift_off - 0.03, lift_off + 0.18, strike)
        push_off = _pulse(time, lift_off - 0.3, lift_off + 0.04, strike - 0.05)
        toes_up = _pulse(time, strike - 0.25, strike - 0.02, strike + 0.14)
        plan.foot_pitch[:, side] += (0.15 if first else 0.7) * push_off - 0.22 * toes_up
    press((feet[0] + _MID_FOOT, 0.0), strike, strike + 0.35)

    walking = _pulse(time, WALK[0] - 0.3, WALK[0] + 0.4, WALK[1] + 0.2, hold=3.0)
    phase = np.pi * (time - WALK[0] - _SWING_TIME - 0.05) / _STEP_TIME
    plan.com_rise -= walking * (0.022 + 0.013 * np.cos(2 * phase))
    swing = np.outer(walking * np.cos(phase), (-1.0, 1.0))
    plan.shoulder += 0.33 * swing
    plan.elbow += 0.15 * (swing + walking[:, None])
    plan.twist += 0.08 * swing[:, 1]
    plan.lean += 0.05 * walking


def _squat(time: Array, plan: Script) -> None:
    depth = _pulse(time, 5.4, 6.4, 7.5, hold=0.1)
    plan.com_rise -= 0.3 * depth
    plan.lean += 0.6 * depth
    plan.shoulder += 1.4 * depth[:, None]


def _swing_arms(time: Array, plan: Script) -> None:
    wave = _pulse(time, 7.4, 8.0, 9.8, hold=1.2) * np.sin(2 * np.pi * (time - 7.5) / 1.1)
    plan.shoulder += 0.95 * wave[:, None]
    plan.elbow += 0.3 * (wave * (1 + wave))[:, None]
    plan.lean -= 0.04 * wave


def _jump(time: Array, plan: Script) -> None:
    up, down = FLIGHT
    speed = GRAVITY * (down - up) / 2
    knots = {  # the CoM's height, velocity and acceleration
        up - 0.9: (0.0, 0.0, 0.0),
        up - 0.28: (-0.21, 0.0, 5.5),
        up: (0.035, speed, -GRAVITY),
        down: (0.035, -speed, -GRAVITY),
        down + 0.24: (-0.17, 0.0, 5.0),
        down + 1.0: (0.0, 0.0, 0.0),
    }
    rise = BPoly.from_derivatives(list(knots), list(knots.values()))
    plan.com_rise += rise(np.clip(time, min(knots), max(knots)))
    airborne = np.clip((time - up) / (down - up), 0.0, 1.0)
    ballistic = speed * (down - up) * airborne * (1 - airborne)
    plan.foot_lift += (ballistic - 0.03 * np.tanh(ballistic / 0.03))[:, None]
    plan.foot_pitch += 0.55 * _pulse(time, up - 0.16, up + 0.03, down + 0.14, hold=0.28)[:, None]
    plan.zmp[:, 0] += 0.09 * _pulse(time, up - 0.4, up - 0.12, down + 0.4, hold=0.55)
    plan.lean += 0.42 * _pulse(time, up - 0.9, up - 0.35, up + 0.04)
    plan.lean += 0.33 * _pulse(time, down - 0.04, down + 0.32, down + 1.0)
    plan.shoulder -= 0.6 * _pulse(time, up - 0.95, up - 0.45, up)[:, None]
    plan.shoulder += 1.1 * _pulse(time, up - 0.45, up + 0.02, down + 1.0, hold=0.45)[:, None]


def person_track() -> SkeletonTrack:
    """The keypoints [m] of the whole performance, in a world with z up and the floor at 0."""
    time = np.arange(round(DURATION * RATE) + 1) / RATE
    plan, model = Script(time), average_body(MASS)
    pelvis = np.column_stack((plan.zmp, _STANDING_HIP + plan.com_rise))
    height = _pose(plan, pelvis)[0, :, 2] @ model.shares + plan.com_rise

    torque = np.zeros_like(pelvis)
    for _ in range(4):  # the torque depends a little on the path that it shapes
        com = np.column_stack((_level_path(plan.zmp, height, torque), height))
        for _ in range(12):
            pelvis += com - model.shares @ _pose(plan, pelvis)
        points = _pose(plan, pelvis)
        velocity = np.gradient(points, 1 / RATE, axis=0)
        motion = np.dstack((points, velocity, np.gradient(velocity, 1 / RATE, axis=0)))
        torque = np.array([each.torque for each in model.dynamics(motion)])
    keypoints = np.hstack((points[:, :-1], points[:, -1:] + 0.075 * _LEFT_RIGHT))  # with the ears
    return SkeletonTrack(np.round(time * NS_PER_S).astype(np.int64), keypoints)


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
    """(N, 17, 3) [m] in the order of POINTS, for mid-hip at `pelvis` (N, 3)."""
    hips = pelvis[:, None] + 0.088 * _LEFT_RIGHT
    neck = pelvis[:, None] - _TRUNK * _down(-plan.lean[:, None])
    across = np.column_stack((-np.sin(plan.twist), np.cos(plan.twist), 0 * plan.twist))
    shoulders = neck + 0.18 * np.stack((across, -across), axis=1)
    head = neck - _NECK * _down(-0.5 * plan.lean[:, None])
    elbows = shoulders + _UPPER_ARM * (0.99 * _down(plan.shoulder) + 0.141 * _LEFT_RIGHT)
    wrists = elbows + _FOREARM * _down(plan.shoulder + plan.elbow)
    ankles, heels, toes = (_on_foot(plan, point) for point in (_ANKLE, _HEEL, _TOE))
    parts = hips, shoulders, _knees(hips, ankles), ankles, elbows, wrists, heels, toes, head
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
