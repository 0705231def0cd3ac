"""The drone in MuJoCo: sensors out, rotor thrusts and joint torques in."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from centroidal_ros.control.flight import airframe
from centroidal_ros.control.mujoco_model import TIMESTEP_NS, mujoco
from centroidal_ros.control.plant import GRAVITY
from centroidal_ros.control.sensors import (
    JOINT_POSITION_NOISE,
    JOINT_VELOCITY_NOISE,
    read_base,
    reader,
)
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import PERIOD_NS
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, JointSample

START_HEIGHT = 1.5  # [m] of the base
ARMATURE = 0.01  # [kg m²] of each of the arm's geared drives

# Beyond either, the flight is over.
MIN_HEIGHT = 0.45  # [m] of the base, where the hanging arm would meet the ground
MAX_TILT = 1.0  # [rad]


@dataclass(frozen=True)
class FlightOutcome:
    """The simulator's own truth about a flight."""

    fell: bool
    reason: str
    time: float  # [s] simulated
    base_excursion: float  # [m], the farthest that the base got from its start
    com_excursion: float  # [m], the same for the CoM
    max_tilt: float  # [rad]
    arm_travel: float  # [m], the farthest that the gripper got, as seen from the base


class FlightSimulation:
    """Call `sense` and `step` in turn until `finished`. It starts in a steady hover."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.model = build_model()
        self.data = data = mujoco.MjData(self.model)
        hover = np.zeros(self.model.nu)
        hover[:4] = data.act[:] = self.model.body_mass.sum() * GRAVITY / 4
        mujoco.mj_forward(self.model, data)
        self.time_ns = 0
        self._random = np.random.default_rng(int(trial.seed))
        self._commands = deque([hover] * round(trial.delay * NS_PER_S / TIMESTEP_NS))
        self._start = self._points()
        self._farthest, self._max_tilt = np.zeros(3), 0.0

    @property
    def com(self) -> Array:
        return np.array(self.data.subtree_com[1])

    @property
    def com_speed(self) -> float:
        """[m/s]"""
        mujoco.mj_subtreeVel(self.model, self.data)
        return math.hypot(*self.data.subtree_linvel[1])

    @property
    def tilt(self) -> float:
        """[rad] of the base from upright."""
        return math.acos(np.clip(self.data.xmat[1, 8], -1, 1))

    @property
    def finished(self) -> bool:
        return 0.0 < self._trial.duration <= self.time_ns / NS_PER_S or bool(self._fault())

    def sense(self, stamp_ns: int, exact: bool = False) -> tuple[BaseSample, JointSample]:
        data, read = self.data, reader(self._random, self._trial.noise and not exact)
        return read_base(data, stamp_ns, read), JointSample(
            stamp_ns,
            airframe.JOINTS,
            read(data.qpos[7:], JOINT_POSITION_NOISE),
            read(data.qvel[6:], JOINT_VELOCITY_NOISE),
        )

    def step(self, command: Array) -> None:
        """Advance by one control period. MuJoCo holds each actuator to its limits."""
        for _ in range(PERIOD_NS // TIMESTEP_NS):
            self._commands.append(command)
            self.data.ctrl = self._commands.popleft()
            mujoco.mj_step(self.model, self.data)
            self.time_ns += TIMESTEP_NS
        mujoco.mj_forward(self.model, self.data)  # a step leaves the bodies' poses one step old
        distances = np.linalg.norm(self._points() - self._start, axis=1)
        self._farthest = np.maximum(self._farthest, distances)
        self._max_tilt = max(self._max_tilt, self.tilt)

    def outcome(self) -> FlightOutcome:
        reason, (base, com, arm) = self._fault(), self._farthest.tolist()
        time = self.time_ns / NS_PER_S
        return FlightOutcome(bool(reason), reason, time, base, com, self._max_tilt, arm)

    def _points(self) -> Array:
        """(3, 3) [m]: base and CoM in the world, and the gripper in the base's frame."""
        base = self.data.body(airframe.ROOT_LINK)
        gripper = (self.data.body("gripper").xpos - base.xpos) @ base.xmat.reshape(3, 3)
        return np.array((base.xpos, self.com, gripper))

    def _fault(self) -> str:
        if not self.data.qpos[2] > MIN_HEIGHT:
            return "it hit the ground"
        return "it tipped over" if self.tilt > MAX_TILT else ""


def build_model() -> Any:
    """An MjModel from MuJoCo's own reading of the URDF, with `airframe.ACTUATORS` in order."""
    spec = mujoco.MjSpec.from_file(str(airframe.URDF_PATH))
    spec.compiler.fusestatic = False
    spec.option.timestep, spec.option.gravity = TIMESTEP_NS / NS_PER_S, (0.0, 0.0, -GRAVITY)
    base = spec.body(airframe.ROOT_LINK)
    base.pos = 0.0, 0.0, START_HEIGHT
    base.add_freejoint()
    for name, drag in zip(airframe.ROTORS, airframe.DRAG, strict=True):
        spec.body(name).add_site(name=name)
        rotor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_SITE)
        rotor.gear, rotor.ctrlrange = (0, 0, 1, 0, 0, drag), (0.0, airframe.MAX_THRUST)
        rotor.dyntype, rotor.dynprm[0] = mujoco.mjtDyn.mjDYN_FILTEREXACT, airframe.ROTOR_LAG
    for name in airframe.JOINTS:  # the URDF's effort limits come with the joints
        spec.joint(name).armature = ARMATURE
        spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    return spec.compile()
