"""Robots in MuJoCo: sensors out, efforts in. A legged one stands on the ground and gets a push."""

import math
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from centroidal_ros.control.plant import Plant, Reference, rotation
from centroidal_ros.control.trial import PUSH_DURATION, Trial
from centroidal_ros.control.wiring import GRAVITY, PERIOD, PERIOD_NS, Command
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample
from centroidal_ros.errors import require
from centroidal_ros.robot.model.library import pin

mujoco = require("mujoco", "The simulator", "pip install mujoco")

TIMESTEP_NS = 1_000_000  # of the physics
# Standard deviations of the sensors' white noise.
BASE_POSITION_NOISE, BASE_ORIENTATION_NOISE = 1e-3, 1e-3  # [m], [rad]
BASE_TWIST_NOISE = (0.01, 0.01, 0.01, 0.003, 0.003, 0.003)  # [m/s], then [rad/s]
JOINT_POSITION_NOISE, JOINT_VELOCITY_NOISE = 1e-4, 0.02  # [rad], [rad/s]
EFFORT_NOISE = 0.002  # share of the joint's limit
ACCELEROMETER_NOISE = 0.05  # [m/s²]


class Simulation(ABC):
    """An MjModel whose first joint is free. Call `sense` and `step` in turn until `finished`."""

    root_link: str
    actuators: tuple[str, ...]  # the order of a `Command`
    success: str  # what to say at the end of a run without a fall

    def __init__(self, model: Any, trial: Trial, idle: Command) -> None:
        """It obeys `idle` until the trial's delay has passed."""
        self.model, self.data, self.trial = model, mujoco.MjData(model), trial
        self.time_ns = 0
        self._random = np.random.default_rng(int(trial.seed))
        self._in_transit = deque([idle] * round(trial.delay * NS_PER_S / TIMESTEP_NS))
        self._acceleration = np.zeros(3)  # [m/s²] of the base, over the last period

    @property
    def time(self) -> float:
        """[s] simulated."""
        return self.time_ns / NS_PER_S

    @property
    def com(self) -> Array:
        return np.array(self.data.subtree_com[1])

    @property
    def com_speed(self) -> float:
        mujoco.mj_subtreeVel(self.model, self.data)
        return math.hypot(*self.data.subtree_linvel[1])

    def sense(self, stamp_ns: int, exact: bool = False) -> tuple[BaseSample, JointSample]:
        """What the sensors read now: the URDF's root link, and all its joints."""
        qpos, qvel = self.data.qpos, self.data.qvel
        to_world = pin.Quaternion(np.roll(qpos[3:7], -1))
        # MuJoCo's linear velocity is in the world's axes, and its angular one in the base's.
        twist = np.concatenate((qvel[:3] @ to_world.matrix(), qvel[3:6]))
        error = pin.Quaternion(pin.exp3(self._read(np.zeros(3), BASE_ORIENTATION_NOISE, exact)))
        position = self._read(qpos[:3], BASE_POSITION_NOISE, exact)
        twist = self._read(twist, BASE_TWIST_NOISE, exact)
        base = BaseSample(stamp_ns, position, (to_world * error).coeffs().copy(), twist)
        return base, self._read_joints(stamp_ns, exact)

    def imu(self, base: BaseSample, exact: bool = False) -> ImuSample:
        """An IMU at the root link's origin, with the gyro that `sense` gave, and no orientation."""
        to_world = self.data.xmat[1].reshape(3, 3)
        specific_force = np.add(self._acceleration, (0.0, 0.0, GRAVITY)) @ to_world
        specific_force = self._read(specific_force, ACCELEROMETER_NOISE, exact)
        return ImuSample(base.stamp_ns, None, np.asarray(base.twist)[3:], "", specific_force)

    def step(self, command: Command) -> None:
        """Advance by one control period."""
        velocity = self.data.qvel[:3].copy()
        for _ in range(PERIOD_NS // TIMESTEP_NS):
            self._in_transit.append(command)
            self._apply(self._in_transit.popleft())
            mujoco.mj_step(self.model, self.data)
            self.time_ns += TIMESTEP_NS
        self._acceleration = (self.data.qvel[:3] - velocity) / PERIOD

    def _read(self, values: Array, noise: Any, exact: bool) -> Array:
        noisy = self.trial.noise and not exact
        return self._random.normal(values, noise) if noisy else values.copy()

    def _read_encoders(self, exact: bool) -> tuple[Array, Array]:
        """The joints' positions and velocities, each (J,)."""
        position = self._read(self.data.qpos[7:], JOINT_POSITION_NOISE, exact)
        return position, self._read(self.data.qvel[6:], JOINT_VELOCITY_NOISE, exact)

    @abstractmethod
    def _read_joints(self, stamp_ns: int, exact: bool) -> JointSample: ...

    @abstractmethod
    def _apply(self, command: Command) -> None:
        """Set the forces for one step of the physics."""


CORNER_RADIUS = 0.005  # [m] of the ball that stands for a sole's corner
TILE, STEP = 0.4, 0.03  # [m]: the side and the height of rough ground's square tiles
_PATTERN = 8  # tiles along each axis, after which rough ground repeats
_WORLD = f"""
<mujoco>
  <compiler angle="radian" balanceinertia="true" boundmass="1e-6" boundinertia="1e-10"/>
  <option timestep="{TIMESTEP_NS / 1e9}" gravity="0 0 {-GRAVITY}" integrator="implicitfast"
          cone="elliptic" impratio="10"/>
  <default><geom friction="0.8" solref="0.005 1" conaffinity="0"/></default>
  <worldbody><geom type="plane" size="0 0 1" contype="0" conaffinity="1"/></worldbody>
</mujoco>"""


def build_model(plant: Plant, tiles: int = 0) -> Any:
    """An MjModel whose body i is Pinocchio's joint i. Built from that model, it needs no meshes.

    Geom 0 is the floor. The soles' corners follow, which alone collide, and then the movable tiles.
    """
    spec, model = mujoco.MjSpec.from_string(_WORLD), plant.model
    bodies = [spec.worldbody]
    for index in range(1, model.njoints):
        pose, inertia = pin.SE3ToXYZQUAT(model.jointPlacements[index]), model.inertias[index]
        body = bodies[model.parents[index]].add_body(pos=pose[:3], quat=np.roll(pose[3:], 1))
        moments, axes = np.linalg.eigh(inertia.inertia)
        axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
        body.mass, body.ipos, body.inertia = inertia.mass, inertia.lever, moments.clip(min=0.0)
        body.iquat, body.explicitinertial = np.roll(pin.Quaternion(axes).coeffs(), 1), True
        bodies.append(body)
    bodies[1].add_freejoint()
    for row, body in enumerate(bodies[2:]):
        motion = pin.getJointJacobian(model, plant.standing_data, row + 2, pin.LOCAL)[:, 6 + row]
        turns = np.linalg.norm(motion[3:]) > 0.5
        joint = body.add_joint(axis=motion[3:] if turns else motion[:3], range=plant.range[:, row])
        joint.type = mujoco.mjtJoint.mjJNT_HINGE if turns else mujoco.mjtJoint.mjJNT_SLIDE
        joint.armature = model.armature[6 + row]
    radius = plant.radius or CORNER_RADIUS
    for frame, sole in zip(plant.foot_frames, plant.soles, strict=True):
        link, up = model.frames[frame], plant.standing_data.oMf[frame].rotation[2]
        for centre in sole + (radius - plant.radius) * up:
            bodies[link.parentJoint].add_geom(size=(radius, 0, 0), pos=link.placement.act(centre))
    for _ in range(tiles):
        tile = spec.worldbody.add_body(mocap=True, pos=(0.0, 0.0, -9.0))
        tile.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[TILE / 2] * 3, contype=0, conaffinity=1)
    return spec.compile()


RUN_UP = 2.0  # [s] that the mean velocity leaves out; half of a shorter run
LEAST_LIFT = 0.02  # [m] by which a whole sole has to rise, to count as a step


class WalkMeter:
    """Measures the motion of the CoM and of the soles' corners, in MuJoCo's `data`."""

    def __init__(self, plant: Plant, data: Any) -> None:
        self._data, self._foot_of = data, plant.foot_of
        self._corners = data.geom_xpos[1 : 1 + len(plant.foot_of)]  # a live view
        self._start = corners, com = self._corners.copy(), data.subtree_com[1].copy()
        self._left = corners[:, 1] > com[1]
        self._firsts = np.flatnonzero(np.diff(plant.foot_of, prepend=-1))  # corner of each foot
        self._floors = np.minimum.reduceat(corners[:, 2], self._firsts)  # [m] where each last stood
        self._lifted = np.zeros(len(plant.soles), bool)
        # Weights of the corners that give the feet's own heading, however the trunk twists.
        self._ahead = corners[:, 0] - corners[:, 0].mean()
        self._com, self._yaw = com, 0.0
        self._moves: list[tuple[float, ...]] = []  # in each period: forwards, leftwards, and turned
        self.steps, self.foot_travel, self.com_excursion = 0, 0.0, 0.0  # as in `Outcome`
        self.foot_gap = float(corners[self._left, 1].min() - corners[~self._left, 1].max())

    def update(self) -> None:
        """Call after each control period."""
        data, corners, left = self._data, self._corners, self._left
        geoms, down = data.contact.geom, np.zeros(len(self._lifted), bool)
        down[self._foot_of[geoms[(geoms > 0) & (geoms <= len(corners))] - 1]] = True
        heights = np.minimum.reduceat(corners[:, 2], self._firsts)
        self.steps += int((self._lifted & down).sum())
        self._lifted = ~down & (self._lifted | (heights > self._floors + LEAST_LIFT))
        self._floors[down] = heights[down]
        x, y, _ = self._ahead @ corners
        across = corners[:, :2] @ rotation(math.atan2(y, x))[:, 1]
        self.foot_gap = min(self.foot_gap, float(across[left].min() - across[~left].max()))
        travel = np.linalg.norm((corners - self._start[0])[:, :2], axis=1).max()
        self.foot_travel = max(self.foot_travel, float(travel))
        com, yaw = data.subtree_com[1].copy(), math.atan2(data.xmat[1, 3], data.xmat[1, 0])
        self.com_excursion = max(self.com_excursion, math.dist(com, self._start[1]))
        turned = math.remainder(yaw - self._yaw, math.tau)
        self._moves.append((*(com - self._com)[:2] @ rotation(yaw), turned))
        self._com, self._yaw = com, yaw

    def mean_twist(self) -> list[float]:
        """Forwards and leftwards [m/s], and the turn rate [rad/s]."""
        moves = self._moves[min(round(RUN_UP / PERIOD), len(self._moves) // 2) :]
        return list(map(float, np.mean(moves or [(0, 0, 0)], axis=0) / PERIOD))


SERVO_STIFFNESS, SERVO_DAMPING = 2.0, 0.3  # of a drive that holds: [m g h / rad], [stiffness / ω]
# What it takes not to have fallen. Heights are shares of the standing CoM's.
MAX_FOOT_TRAVEL = 0.02  # [m]
MAX_TILT, MAX_WALKING_TILT = 0.1, 0.3  # [rad] of the base and of the pushed link
MAX_COM_SPEED, MAX_RMS_SPEED = 0.02, 0.05  # [m/s]; the RMS of all mass, from the kinetic energy
MIN_HEIGHT, MIN_WALKING_HEIGHT = 0.9, 0.8
MAX_SAG, MAX_LEAN = 0.25, 0.5  # of the base from a clip's: a height, and an angle [rad]
_FALLEN_HEIGHT = 0.6  # below which the run is cut short


@dataclass(frozen=True)
class Outcome:
    """The simulator's own truth about a legged robot's run."""

    fell: bool  # unless upright at the end, and at rest and in place if the task asks for that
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
    joint_error: float | None  # [rad] RMS from a clip, on average


class LeggedSimulation(Simulation):
    """It starts in the plant's standing posture, or in the first frame of the `clip`."""

    def __init__(self, plant: Plant, trial: Trial, clip: Reference | None = None) -> None:
        count = _PATTERN**2 // 2 if trial.terrain == "rough" else 0
        raised = np.random.default_rng(int(trial.seed)).permutation(_PATTERN**2)[:count]
        self._tiles = TILE * (np.column_stack(np.divmod(raised, _PATTERN)) + 0.5)  # centres [m]
        super().__init__(build_model(plant, count), trial, plant.hold)
        self._plant = plant
        self.root_link, self.actuators = plant.robot.root_link, plant.joint_names
        self.success = "Upright." if trial.task == "walk" or clip else "Standing at rest."
        self.reference = clip
        q, v = clip.at(0.0)[:2] if clip else (plant.standing, np.zeros(plant.model.nv))
        self.data.qpos = np.concatenate((q[:3], np.roll(q[3:7], 1), q[7:]))
        self.data.qvel = np.append(pin.Quaternion(q[3:7]).matrix() @ v[:3], v[3:])
        mujoco.mj_forward(self.model, self.data)
        self._upright, self._meter = self._verticals(), WalkMeter(plant, self.data)
        self._torques = [plant.hold.effort]  # at each physics step of the last period
        self._held_ns = 0
        self._joint_errors: list[float] = []  # [rad], the RMS from the clip in each period
        self._clip_fault = ""  # how the robot has left its clip

    @property
    def tilt(self) -> float:
        """[rad] from upright, of the base or of the pushed link, whichever leans more."""
        return math.acos(np.clip((self._verticals() * self._upright).sum(axis=1).min(), -1, 1))

    @property
    def finished(self) -> bool:
        duration = self.trial.duration
        if self.reference:
            return bool(self._clip_fault) or self.time >= (duration or self.reference.duration)
        return 0.0 < duration <= self.time or not self.com[2] > _FALLEN_HEIGHT * self._plant.height

    def step(self, command: Command) -> None:
        if len(self._tiles):  # those that the robot leaves behind are laid again ahead of it
            span = _PATTERN * TILE
            centres = self._tiles + span * np.round((self.data.qpos[:2] - self._tiles) / span)
            tops = np.where(np.abs(centres).max(axis=1) < TILE, -STEP, STEP)  # the start is level
            self.data.mocap_pos = np.column_stack((centres, tops - TILE / 2))
        self._torques = []
        super().step(command)
        self._meter.update()
        self._held_ns += PERIOD_NS * (command.hold_at is not None)
        if self.reference:
            qpos, wanted = self.data.qpos, self.reference.at(self.time)[0]
            self._joint_errors.append(math.sqrt(np.square(qpos[7:] - wanted[7:]).mean()))
            wanted_up = pin.Quaternion(wanted[3:7]).matrix()[2]
            if not wanted[2] - qpos[2] < MAX_SAG * self._plant.height:
                self._clip_fault = "it is down"
            elif self._verticals()[0] @ wanted_up < math.cos(MAX_LEAN):
                self._clip_fault = "it has tipped over"

    def outcome(self) -> Outcome:
        plant, meter, speed = self._plant, self._meter, self.com_speed
        mujoco.mj_energyVel(self.model, self.data)
        rms_speed = math.sqrt(2 * self.data.energy[1] / plant.mass)
        stands, walks = self.trial.task == "stand", self.trial.task == "walk"
        least_height = plant.height * (MIN_WALKING_HEIGHT if walks else MIN_HEIGHT)
        faults = {
            "it is down": not self.com[2] > least_height,
            "a foot moved": stands and meter.foot_travel > MAX_FOOT_TRAVEL,
            "it is not upright": self.tilt > (MAX_WALKING_TILT if walks else MAX_TILT),
            "it is not at rest": not walks and (speed > MAX_COM_SPEED or rms_speed > MAX_RMS_SPEED),
        }
        reason = self._clip_fault if self.reference else next(filter(faults.get, faults), "")
        push, (*velocity, yaw_rate) = self.trial.push, meter.mean_twist()
        return Outcome(
            fell=bool(reason),
            reason=reason,
            time=self.time,
            impulse=math.hypot(*push),
            capturable_impulse=plant.capturable_impulse(push if any(push) else (1.0, 0.0)),
            foot_travel=meter.foot_travel,
            tilt=self.tilt,
            com_speed=speed,
            com_excursion=meter.com_excursion,
            hold_time=self._held_ns / NS_PER_S,
            velocity=tuple(velocity),
            yaw_rate=yaw_rate,
            steps=meter.steps,
            foot_gap=meter.foot_gap,
            joint_error=float(np.mean(self._joint_errors)) if self._joint_errors else None,
        )

    def _verticals(self) -> Array:
        """(2, 3): the world's z in the axes of the base and of the pushed body."""
        return np.asarray(self.data.xmat[[1, self._plant.heaviest[0]], 6:])

    def _read_joints(self, stamp_ns: int, exact: bool) -> JointSample:
        plant, effort, locked = self._plant, None, np.zeros(len(self._plant.locked))
        if self.trial.task != "stand":  # the efforts give the node each foot's load
            noise = EFFORT_NOISE * np.minimum(plant.effort, plant.weight * plant.height)
            effort = np.append(self._read(np.mean(self._torques, axis=0), noise, exact), locked)
        position, velocity = (np.append(each, locked) for each in self._read_encoders(exact))
        return JointSample(stamp_ns, plant.joint_names + plant.locked, position, velocity, effort)

    def _apply(self, command: Command) -> None:
        plant, data, torque = self._plant, self.data, command.effort
        if command.hold_at is not None:
            stiffness = SERVO_STIFFNESS * plant.weight * plant.height
            stable = 1.5 * plant.model.armature[6:] * NS_PER_S / TIMESTEP_NS  # more would diverge
            damping = np.minimum(SERVO_DAMPING * stiffness / plant.frequency, stable)
            torque = torque + stiffness * (command.hold_at - data.qpos[7:])
            torque -= damping * data.qvel[6:]
        self._torques.append(np.clip(torque, -plant.effort, plant.effort))
        data.qfrc_applied = np.append(np.zeros(6), self._torques[-1])
        if 0 <= self.time_ns - round(self.trial.push_time * NS_PER_S) < PUSH_DURATION * NS_PER_S:
            body, lever = plant.heaviest
            point = data.xpos[body] + data.xmat[body].reshape(3, 3) @ lever
            force = np.array((*self.trial.push, 0.0)) / PUSH_DURATION
            mujoco.mj_applyFT(self.model, data, force, np.zeros(3), point, body, data.qfrc_applied)
