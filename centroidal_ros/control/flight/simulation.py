"""The drone in MuJoCo: sensors out, rotor thrusts and joint torques in."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from centroidal_ros.control.flight import airframe
from centroidal_ros.control.simulation import TIMESTEP_NS, Simulation, mujoco
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import GRAVITY, Command
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import JointSample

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


class FlightSimulation(Simulation):
    """It starts in a steady hover."""

    root_link, actuators, success = airframe.ROOT_LINK, airframe.ACTUATORS, "Still flying."

    def __init__(self, trial: Trial) -> None:
        model = _build_model()
        hover = np.zeros(model.nu)
        hover[:4] = model.body_mass.sum() * GRAVITY / 4
        super().__init__(model, trial, Command(hover))
        self.data.act[:] = hover[:4]
        mujoco.mj_forward(model, self.data)
        self._start = self._points()
        self._farthest, self._max_tilt = np.zeros(3), 0.0

    @property
    def tilt(self) -> float:
        """[rad] of the base from upright."""
        return math.acos(np.clip(self.data.xmat[1, 8], -1, 1))

    @property
    def finished(self) -> bool:
        return 0.0 < self.trial.duration <= self.time or bool(self._fault())

    def step(self, command: Command) -> None:
        super().step(command)
        mujoco.mj_forward(self.model, self.data)  # a step leaves the bodies' poses one step old
        distances = np.linalg.norm(self._points() - self._start, axis=1)
        self._farthest = np.maximum(self._farthest, distances)
        self._max_tilt = max(self._max_tilt, self.tilt)

    def outcome(self) -> FlightOutcome:
        reason, (base, com, arm) = self._fault(), self._farthest.tolist()
        return FlightOutcome(bool(reason), reason, self.time, base, com, self._max_tilt, arm)

    def _read_joints(self, stamp_ns: int, exact: bool) -> JointSample:
        return JointSample(stamp_ns, airframe.JOINTS, *self._read_encoders(exact))

    def _apply(self, command: Command) -> None:
        self.data.ctrl = command.effort  # MuJoCo holds each actuator to its limits

    def _points(self) -> Array:
        """(3, 3) [m]: base and CoM in the world, and the gripper in the base's frame."""
        base = self.data.body(airframe.ROOT_LINK)
        gripper = (self.data.body("gripper").xpos - base.xpos) @ base.xmat.reshape(3, 3)
        return np.array((base.xpos, self.com, gripper))

    def _fault(self) -> str:
        if not self.data.qpos[2] > MIN_HEIGHT:
            return "it hit the ground"
        return "it tipped over" if self.tilt > MAX_TILT else ""


def _build_model() -> Any:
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
