"""A Unitree robot's LowState, which holds its joints, IMU and foot sensors in one message."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import FootWrenchSample, ImuSample, JointSample, Sample
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.messages.inputs.intake import Intake
from centroidal_ros.messages.low_state import EITHER, GO, HG, TickClock, read_low_state
from centroidal_ros.settings import Settings

if TYPE_CHECKING:
    from centroidal_ros.robot.model.robot_model import RobotModel


class Unitree(NamedTuple):
    """One kind of robot. Joints are named without `_joint`."""

    name: str
    type_name: str
    motors: tuple[str, ...]  # by index in motor_state
    leg: tuple[str, ...]  # the joints of one, from the root down, by which its model is known
    waist: tuple[str, ...] = ()  # likewise, though a model may end it early
    imu_joints: tuple[str, ...] = ()  # between the root and the IMU
    foot_sensors: tuple[str, ...] = ()  # each one's last joint, by index in foot_force


def _named(sides: str, parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for side in sides.split() for part in parts.split())


_ARM = "shoulder_pitch shoulder_roll shoulder_yaw elbow"
_G1_LEG = "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"
ROBOTS = (
    Unitree(
        "Go2",
        GO,
        motors=_named("FR FL RR RL", "hip thigh calf") + _named("FR FL RR RL", "wheel"),
        leg=_named("FR", "hip thigh calf"),
        foot_sensors=_named("FR FL RR RL", "calf"),
    ),
    Unitree(
        "H1",
        EITHER,  # Unitree's documents disagree
        motors=(
            *_named("right left", "hip_roll hip_pitch knee"),
            *("torso", "left_hip_yaw", "right_hip_yaw", "", "left_ankle", "right_ankle"),
            *_named("right left", _ARM),
        ),
        leg=_named("left", "hip_yaw hip_roll hip_pitch knee ankle"),
        imu_joints=("torso",),
    ),
    Unitree(
        "G1",
        HG,
        motors=(
            *_named("left right", _G1_LEG),
            *_named("waist", "yaw roll pitch"),
            *_named("left right", f"{_ARM} wrist_roll wrist_pitch wrist_yaw"),
        ),
        leg=_named("left", _G1_LEG),
        waist=_named("waist", "yaw roll pitch"),  # the R1 has the same leg, and another waist
    ),
)


class UnitreeIntake(Intake):
    """Takes each message as its bytes."""

    def __init__(self, settings: Settings, model: "RobotModel", health: Health) -> None:
        super().__init__(settings, health)
        joints_to = model.description.moving_joints
        chains = {link: tuple(map(_short, joints_to(link))) for link in model.link_names}
        self._robot = robot = _recognise(set(chains.values()))
        self._listen("lowstate", robot.type_name, self._read_low_state)
        self._names = tuple(name for name in model.joint_names if _short(name) in robot.motors)
        self._motors = np.array([robot.motors.index(_short(name)) for name in self._names])
        self._feet = {
            foot.name: robot.foot_sensors.index(joint)
            for foot in model.feet
            for joint in set(chains[foot.link]).intersection(robot.foot_sensors)
        }
        self._has_foot_sensors = False
        # A model may have fixed the joints that lead to the IMU.
        to_imu = robot.imu_joints if robot.imu_joints in chains.values() else ()
        body = [link for link, chain in chains.items() if chain == to_imu]
        imus = [link for link in body if "imu" in link.lower()]
        self._imu_link = ([link for link in imus if "pelvis" in link] or imus or body)[0]
        self._clock = TickClock()
        health.inform(
            f"Reading LowState as a Unitree {robot.name}'s, with its IMU at {self._imu_link}."
        )

    def _read_low_state(self, message: bytes) -> list[Sample]:
        state = read_low_state(message)
        if len(state.motors) < len(self._robot.motors):
            raise InputError(
                f"It has {len(state.motors)} motors, too few for the model's {self._robot.name}."
            )
        if (stamp_ns := self._clock.stamp_ns(state.tick, self.arrival_ns())) is None:
            return []
        if self._clock.stuck:
            self._health.warn(
                "tick",
                "LowState's tick does not run, so the stamps are arrival times, with their jitter.",
            )
        imu = state.quat_xyzw, state.angular_velocity, self._imu_link, state.linear_acceleration
        samples: list[Sample] = [ImuSample(stamp_ns, *imu)]
        self._has_foot_sensors |= any(state.foot_force)  # a Go2 without them sends zeros
        if self._has_foot_sensors and state.foot_force:
            for foot, index in self._feet.items():
                wrench = np.full(6, np.nan)
                wrench[2] = state.foot_force[index]
                samples.append(FootWrenchSample(stamp_ns, foot, wrench))
        return [*samples, JointSample(stamp_ns, self._names, *state.motors[self._motors].T)]


def _short(joint: str) -> str:
    """A wheel's joint is named after the foot in some models."""
    return joint.removesuffix("_joint").replace("_foot", "_wheel")


def _recognise(chains: set[tuple[str, ...]]) -> Unitree:
    waist = max((tuple(x for x in chain if x.startswith("waist")) for chain in chains), key=len)
    for robot in ROBOTS:
        if robot.leg in chains and waist == robot.waist[: len(waist)]:
            return robot
    legs = "; ".join(f"{robot.name}: {', '.join(robot.leg)}" for robot in ROBOTS)
    raise SettingsError(
        "LowState does not name its motors, and the model's legs and waist fit no robot that we "
        f"know ({legs}). Give Unitree's own model, or publish joint_states."
    )
