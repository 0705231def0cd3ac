"""What the estimators take, free of ROS types: one message's sample, or a stretch of a recording.

Values are as they came, so any of them may be NaN or infinite. Quaternions are xyzw.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps


class SkeletonSample(NamedTuple):
    """One person's keypoints, in the tracker's own frame and unit."""

    stamp_ns: int
    positions: Array  # (K, 3) in the layout's order; NaN or exactly zero where missing
    person_id: str = ""
    frame_to_world: Array | None = None  # (4, 4) [m]; None: `skeleton.camera_pose`, or identity


class JointSample(NamedTuple):
    """Some or all of a robot's joints."""

    stamp_ns: int
    names: tuple[str, ...]
    position: Array  # (J,) [rad or m]
    velocity: Array  # (J,) [rad/s or m/s], or (0,) when not measured
    effort: Array | None = None  # (J,) [N m or N]


class BaseSample(NamedTuple):
    """Pose and twist of one link. The pose is in `frame`, the twist in the link's own axes."""

    stamp_ns: int
    position: Array  # (3,) [m]
    quat_xyzw: Array  # (4,)
    twist: Array | None = None  # (6,) linear [m/s], then angular [rad/s]; None when not measured
    link: str = ""  # empty: the URDF's root
    frame: str = ""  # estimators are given samples in the world frame only


class ImuSample(NamedTuple):
    """Orientation in a gravity-aligned frame, and angular velocity in the link's own axes."""

    stamp_ns: int
    quat_xyzw: Array | None  # (4,); None when not measured
    angular_velocity: Array  # (3,) [rad/s]
    link: str = ""  # empty: the URDF's root
    linear_acceleration: Array | None = None  # (3,) [m/s²], +g upward at rest; None: not measured


class FootWrenchSample(NamedTuple):
    """The ground's wrench on a foot, about the origin of `link` and in its axes."""

    stamp_ns: int
    foot: str
    wrench: Array  # (6,) force [N], then torque [N m]
    link: str | None = ""  # empty: the foot's own link; None: the world frame


RobotSample = JointSample | BaseSample | ImuSample | FootWrenchSample
Sample = SkeletonSample | RobotSample


@dataclass
class SkeletonTrack:
    """N skeletons. Fields mean what they mean in `SkeletonSample`."""

    stamps_ns: Stamps  # (N,)
    positions: Array  # (N, K, 3)
    person_id: str = ""
    frame_to_world: Array | None = None  # (N, 4, 4)

    def samples(self) -> Iterator[SkeletonSample]:
        """The same input as the live estimator takes it."""
        for row, stamp_ns in enumerate(self.stamps_ns.tolist()):
            pose = None if self.frame_to_world is None else self.frame_to_world[row]
            yield SkeletonSample(stamp_ns, self.positions[row], self.person_id, pose)


@dataclass
class RobotTrack:
    """N robot states. None is a signal that was not recorded; NaN is a hole in one that was."""

    stamps_ns: Stamps  # (N,)
    joint_names: tuple[str, ...]
    joint_position: Array  # (N, J)
    joint_velocity: Array | None = None  # (N, J)
    base_position: Array | None = None  # (N, 3) world frame
    base_quat_xyzw: Array | None = None  # (N, 4)
    base_twist: Array | None = None  # (N, 6) linear, then angular, in the axes of `base_link`
    base_link: str = ""
    imu_quat_xyzw: Array | None = None  # (N, 4)
    imu_angular_velocity: Array | None = None  # (N, 3)
    imu_link: str = ""
    foot_wrenches: dict[str, Array] = field(default_factory=dict)  # by foot, (N, 6)
    foot_links: dict[str, str | None] = field(default_factory=dict)  # as `FootWrenchSample.link`
    imu_linear_acceleration: Array | None = None  # (N, 3)
    joint_effort: Array | None = None  # (N, J)

    def samples(self) -> Iterator[RobotSample]:
        """The same input as the live estimator takes it. Joints come last, as they trigger it."""
        no_velocity = np.empty(0)
        placed = _recorded(self.base_quat_xyzw)
        imu = self.imu_quat_xyzw, self.imu_linear_acceleration
        inertial = [_recorded(signal) for signal in imu if signal is not None]
        sensed = {foot: _recorded(wrenches) for foot, wrenches in self.foot_wrenches.items()}
        for row, stamp_ns in enumerate(self.stamps_ns.tolist()):
            if self.base_position is not None and self.base_quat_xyzw is not None and placed[row]:
                twist = None if self.base_twist is None else self.base_twist[row]
                pose = self.base_position[row], self.base_quat_xyzw[row]
                yield BaseSample(stamp_ns, *pose, twist, self.base_link)
            if inertial and (inertial[0][row] or inertial[-1][row]):
                quat, force = (None if signal is None else signal[row] for signal in imu)
                spins = self.imu_angular_velocity
                spin = np.full(3, np.nan) if spins is None else spins[row]
                yield ImuSample(stamp_ns, quat, spin, self.imu_link, force)
            for foot, wrenches in self.foot_wrenches.items():
                if sensed[foot][row]:
                    link = self.foot_links.get(foot, "")
                    yield FootWrenchSample(stamp_ns, foot, wrenches[row], link)
            velocity = no_velocity if self.joint_velocity is None else self.joint_velocity[row]
            effort = None if self.joint_effort is None else self.joint_effort[row]
            yield JointSample(
                stamp_ns, self.joint_names, self.joint_position[row], velocity, effort
            )


def _recorded(signal: Array | None) -> list[bool]:
    """The rows of a signal (N, C) that are not empty, as those of a slower sensor are."""
    return [] if signal is None else np.ravel(~np.isnan(signal).all(axis=1)).tolist()
