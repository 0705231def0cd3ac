"""A legged robot in MuJoCo: sensors out, torques in, and one push."""

import math
from dataclasses import dataclass

import numpy as np

from centroidal_ros.control.feedback import Command
from centroidal_ros.control.legged.gait import rotation
from centroidal_ros.control.mujoco_model import TIMESTEP_NS, RoughGround, build_model, mujoco
from centroidal_ros.control.plant import GRAVITY, Plant
from centroidal_ros.control.reference import Reference
from centroidal_ros.control.simulation_base import SimulationBase
from centroidal_ros.control.trial import PUSH_DURATION, Trial
from centroidal_ros.control.wiring import PERIOD, PERIOD_NS
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample
from centroidal_ros.robot.model.library import pin

RUN_UP = 2.0  # [s] that the mean velocity leaves out; half of a shorter run
LEAST_LIFT = 0.02  # [m] of a whole sole, that makes a step


class WalkMeter:
    """`corners` (C, 3) [m] are those of all soles, which are MuJoCo's geoms 1 to C."""

    def __init__(self, plant: Plant, corners: Array, com: Array) -> None:
        self._feet = np.repeat(np.arange(len(plant.soles)), list(map(len, plant.soles)))
        self._left = corners[:, 1] > com[1]
        self._firsts = np.flatnonzero(np.diff(self._feet, prepend=-1))
        self._floors = np.minimum.reduceat(corners[:, 2], self._firsts)  # [m] where each last stood
        self._lifted = np.zeros(len(plant.soles), bool)
        # Weights of the corners that give the feet's own heading, however the trunk twists.
        self._ahead = corners[:, 0] - corners[:, 0].mean()
        self._com, self._yaw = com, 0.0
        self._moves: list[tuple[float, ...]] = []  # in each period: forwards, leftwards, and turned
        self.steps = 0
        self.gap = float(corners[self._left, 1].min() - corners[~self._left, 1].max())

    def add(self, corners: Array, touching: np.ndarray, com: Array, yaw: float) -> None:
        """After each period. `touching` holds the numbers of the geoms that are in contact."""
        down = np.zeros(len(self._lifted), bool)
        down[self._feet[touching[(touching > 0) & (touching <= len(corners))] - 1]] = True
        heights = np.minimum.reduceat(corners[:, 2], self._firsts)
        self.steps += int((self._lifted & down).sum())
        self._lifted = ~down & (self._lifted | (heights > self._floors + LEAST_LIFT))
        self._floors[down] = heights[down]
        x, y, _ = self._ahead @ corners
        across = corners[:, :2] @ rotation(math.atan2(y, x))[:, 1]
        self.gap = min(self.gap, float(across[self._left].min() - across[~self._left].max()))
        turned = math.remainder(yaw - self._yaw, math.tau)
        self._moves.append((*(com - self._com)[:2] @ rotation(yaw), turned))
        self._com, self._yaw = com, yaw

    def mean_twist(self) -> list[float]:
        """Forwards and leftwards [m/s], and the turn rate [rad/s]."""
        moves = self._moves[min(round(RUN_UP / PERIOD), len(self._moves) // 2) :]
        return list(map(float, np.mean(moves or [(0, 0, 0)], axis=0) / PERIOD))


# Standard deviations of white noise, besides those of `simulation_base`.
EFFORT_NOISE = 0.002  # share of the joint's limit
ACCELEROMETER_NOISE = 0.05  # [m/s²]

SERVO_STIFFNESS = 2.0  # of a drive that holds, in m g h per radian
SERVO_DAMPING = 0.3  # in stiffness / ω

# What it takes to have survived.
MAX_FOOT_TRAVEL = 0.02  # [m]
MAX_TILT = 0.1  # [rad] of the base and of the pushed link
MAX_WALKING_TILT = 0.3  # [rad]
MAX_COM_SPEED = 0.02  # [m/s]
MAX_RMS_SPEED = 0.05  # [m/s] of all the mass, from the kinetic energy
MIN_HEIGHT = 0.9  # share of the standing CoM's
MIN_WALKING_HEIGHT = 0.8
MAX_SAG, MAX_LEAN = 0.25, 0.5  # of the base from a clip's: share of the CoM's height; [rad]
_FALLEN_HEIGHT = 0.6  # share below which the run is cut short


@dataclass(frozen=True)
class Outcome:
    """The simulator's own truth about a run."""

    fell: bool  # unless upright at the end, and as the task has it at rest and in place
    reason: str
    time: float  # [s] simulated
    impulse: float  # [N s]
    capturable_impulse: float  # [N s] in the push's direction; forwards without a push
    foot_travel: float  # [m], the farthest that a corner of a sole ever got
    tilt: float  # [rad] at the end
    com_speed: float  # [m/s] at the end
    com_excursion: float  # [m], the farthest that the CoM got
    hold_time: float  # [s] spent in the damped hold
    velocity: tuple[float, ...]  # [m/s] of the CoM, forwards and leftwards: mean after the run-up
    yaw_rate: float  # [rad/s], likewise
    steps: int  # times that a foot was set down in a new place
    foot_gap: float  # [m], the least sideways distance of left from right feet; crossed if negative
    joint_error: float | None = None  # [rad] RMS from a clip, on average


class Simulation(SimulationBase):
    """Call `sense` and `step` in turn until `finished`."""

    def __init__(self, plant: Plant, trial: Trial) -> None:
        self._plant = plant
        self._rough = RoughGround(int(trial.seed)) if trial.terrain == "rough" else None
        model = build_model(plant, self._rough.xml if self._rough else "")
        super().__init__(model, trial, plant.hold)
        self.reference = Reference(plant, trial.clip) if trial.clip else None
        q, v = (
            self.reference.at(0.0)[:2] if self.reference else (plant.standing, np.zeros(model.nv))
        )
        self.data.qpos = np.concatenate((q[:3], np.roll(q[3:7], 1), q[7:]))
        self.data.qvel = np.append(pin.Quaternion(q[3:7]).matrix() @ v[:3], v[3:])
        self._joint_errors: list[float] = []  # [rad], the RMS from the clip at each step
        self._astray = ""  # how the robot has left its clip
        mujoco.mj_forward(self.model, self.data)
        self._held_ns = 0
        self._corners = self.data.geom_xpos[1 : 1 + sum(map(len, plant.soles))]  # a live view
        self._start = self._corners.copy(), self.com
        self._upright = self._verticals().copy()
        self._foot_travel = self._com_excursion = 0.0
        self._effort, self._acceleration = plant.hold.torque, np.zeros(3)  # over the last period
        self._meter = WalkMeter(plant, self._corners, self.com)

    @property
    def tilt(self) -> float:
        """[rad] from upright, of the base or of the pushed link, whichever leans more."""
        return math.acos(np.clip((self._verticals() * self._upright).sum(axis=1).min(), -1, 1))

    @property
    def finished(self) -> bool:
        if self.reference:
            return bool(self._astray) or self.time >= (
                self._trial.duration or self.reference.duration
            )
        return 0.0 < self._trial.duration <= self.time or not self._height > _FALLEN_HEIGHT

    def sense(self, stamp_ns: int, exact: bool = False) -> tuple[BaseSample, JointSample]:
        """What the sensors read now: all the URDF's joints, and its root link."""
        plant, base, effort = self._plant, self._read_base(stamp_ns, exact), None
        locked = np.zeros(len(plant.locked))
        if self._trial.task != "stand":  # the efforts give the node each foot's load
            noise = EFFORT_NOISE * np.minimum(plant.effort, plant.weight * plant.height)
            effort = np.append(self._read(self._effort, noise, exact), locked)
        position, velocity = (np.append(each, locked) for each in self._read_encoders(exact))
        names = *plant.joint_names, *plant.locked
        return base, JointSample(stamp_ns, names, position, velocity, effort)

    def imu(self, base: BaseSample, exact: bool = False) -> ImuSample:
        """An IMU at the root link's origin, with the gyro that `sense` gave, and no orientation."""
        to_world = self.data.xmat[1].reshape(3, 3)
        specific_force = np.add(self._acceleration, (0.0, 0.0, GRAVITY)) @ to_world
        specific_force = self._read(specific_force, ACCELEROMETER_NOISE, exact)
        return ImuSample(base.stamp_ns, None, np.asarray(base.twist)[3:], "", specific_force)

    def step(self, command: Command) -> None:
        """Advance by one control period."""
        if self._rough:
            self._rough.lay(self.data, self.data.qpos[:2])
        velocity, torques = self.data.qvel[:3].copy(), []
        for delayed in self._physics_steps(command):
            torques.append(self._drive(delayed))
            self.data.qfrc_applied = np.append(np.zeros(6), torques[-1])
            self._push()
        self._effort = np.mean(torques, axis=0)
        self._acceleration = (self.data.qvel[:3] - velocity) / PERIOD
        ahead = self.data.xmat[1, [0, 3]]
        self._meter.add(
            self._corners, self.data.contact.geom, self.com, math.atan2(ahead[1], ahead[0])
        )
        self._held_ns += PERIOD_NS * (command.hold_at is not None)
        corners, com = self._start
        travel = np.linalg.norm(self._corners[:, :2] - corners[:, :2], axis=1).max()
        self._foot_travel = max(self._foot_travel, float(travel))
        self._com_excursion = max(self._com_excursion, math.dist(self.com, com))
        if self.reference:
            self._compare(self.reference.at(self.time).q)

    def _compare(self, wanted: Array) -> None:
        """With the clip's q (nq,)."""
        qpos = self.data.qpos
        self._joint_errors.append(math.sqrt(np.square(qpos[7:] - wanted[7:]).mean()))
        if not wanted[2] - qpos[2] < MAX_SAG * self._plant.height:
            self._astray = "it is down"
        elif self._verticals()[0] @ pin.Quaternion(wanted[3:7]).matrix()[2] < math.cos(MAX_LEAN):
            self._astray = "it has tipped over"

    def outcome(self) -> Outcome:
        speed, tilt = self.com_speed, self.tilt
        mujoco.mj_energyVel(self.model, self.data)
        rms_speed = math.sqrt(2 * self.data.energy[1] / self._plant.mass)
        stands, walks = self._trial.task == "stand", self._trial.task == "walk"
        faults = {
            "it is down": not self._height > (MIN_WALKING_HEIGHT if walks else MIN_HEIGHT),
            "a foot moved": stands and self._foot_travel > MAX_FOOT_TRAVEL,
            "it is not upright": tilt > (MAX_WALKING_TILT if walks else MAX_TILT),
            "it is not at rest": not walks and (speed > MAX_COM_SPEED or rms_speed > MAX_RMS_SPEED),
        }
        reason = next((text for text, holds in faults.items() if holds), "")
        reason = self._astray if self.reference else reason
        push, (*velocity, yaw_rate) = self._trial.push, self._meter.mean_twist()
        return Outcome(
            fell=bool(reason),
            reason=reason,
            time=self.time,
            impulse=math.hypot(*push),
            capturable_impulse=self._plant.capturable_impulse(push if any(push) else (1.0, 0.0)),
            foot_travel=self._foot_travel,
            tilt=tilt,
            com_speed=speed,
            com_excursion=self._com_excursion,
            hold_time=self._held_ns / NS_PER_S,
            velocity=tuple(velocity),
            yaw_rate=yaw_rate,
            steps=self._meter.steps,
            foot_gap=self._meter.gap,
            joint_error=float(np.mean(self._joint_errors)) if self._joint_errors else None,
        )

    @property
    def _height(self) -> float:
        """Of the CoM, as a share of the standing one."""
        return float(self.com[2] / self._plant.height)

    def _verticals(self) -> Array:
        """(2, 3): the world's z in the axes of the base and of the pushed body."""
        return np.asarray(self.data.xmat[[1, self._plant.heaviest[0]], 6:])

    def _drive(self, command: Command) -> Array:
        plant, torque = self._plant, command.torque
        if command.hold_at is not None:
            stiffness = SERVO_STIFFNESS * plant.weight * plant.height
            stable = 1.5 * plant.model.armature[6:] * NS_PER_S / TIMESTEP_NS
            damping = np.minimum(SERVO_DAMPING * stiffness / plant.frequency, stable)
            torque = torque + stiffness * (command.hold_at - self.data.qpos[7:])
            torque -= damping * self.data.qvel[6:]
        return np.clip(torque, -plant.effort, plant.effort)

    def _push(self) -> None:
        since_ns = self.time_ns - round(self._trial.push_time * NS_PER_S)
        if 0 <= since_ns < round(PUSH_DURATION * NS_PER_S):
            body, lever = self._plant.heaviest
            point = self.data.xpos[body] + self.data.xmat[body].reshape(3, 3) @ lever
            force = np.array((*self._trial.push, 0.0)) / PUSH_DURATION
            mujoco.mj_applyFT(
                self.model, self.data, force, np.zeros(3), point, body, self.data.qfrc_applied
            )
