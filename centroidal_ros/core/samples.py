"""What the estimators take: one message's worth of input, free of ROS types.

Values are as they came, so any of them may be NaN or infinite. Quaternions are xyzw.
"""

from typing import NamedTuple

from centroidal_ros.core.arrays import Array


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
