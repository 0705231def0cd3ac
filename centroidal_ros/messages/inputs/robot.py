"""A robot's topics: joint states, the source of its base, and foot sensors."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from centroidal_ros.core import poses
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import Pose
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample, JointSample, Sample
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.messages.fields import stamp_ns_of, xyz, xyzw
from centroidal_ros.messages.inputs.intake import DEFAULT_WORLD, TF, TF_STATIC, TF_TYPE, Intake
from centroidal_ros.messages.inputs.robot_frames import Mounts, TfBase
from centroidal_ros.messages.inputs.transforms import transforms_of
from centroidal_ros.settings import Settings

_NOT_MEASURED = -1.0  # in the first covariance of an Imu's field


def joint_sample(message: Any) -> JointSample:
    """A JointState as it came."""
    return JointSample(
        stamp_ns_of(message.header),
        tuple(message.name),
        np.array(message.position, dtype=float),
        np.array(message.velocity, dtype=float),
        np.array(message.effort, dtype=float) if len(message.effort) else None,
    )


def imu_sample(message: Any) -> ImuSample:
    """An Imu as it came, in its own frame."""
    signals = (
        xyzw(message.orientation),
        xyz(message.angular_velocity),
        xyz(message.linear_acceleration),
    )
    variances = (
        message.orientation_covariance[0],
        message.angular_velocity_covariance[0],
        message.linear_acceleration_covariance[0],
    )
    arrays = [np.array(each, dtype=float) for each in signals]
    return imu_of(stamp_ns_of(message.header), message.header.frame_id, arrays, variances)


def imu_of(
    stamp_ns: int, frame: str, signals: Sequence[Array], variances: Sequence[float]
) -> ImuSample:
    """From an Imu's three signals, and the first number of the covariance of each."""
    orientation, rate, force = signals
    oriented = variances[0] != _NOT_MEASURED and any(orientation.tolist())  # zeros: left unset
    return ImuSample(
        stamp_ns,
        orientation if oriented else None,
        np.full(3, np.nan) if variances[1] == _NOT_MEASURED else rate,
        frame,
        None if variances[2] == _NOT_MEASURED else force,
    )


def base_sample(message: Any) -> BaseSample:
    """An Odometry as it came, in its own frames."""
    pose, twist = message.pose.pose, message.twist.twist
    return BaseSample(
        stamp_ns_of(message.header),
        np.array(xyz(pose.position), dtype=float),
        np.array(xyzw(pose.orientation), dtype=float),
        np.array(xyz(twist.linear) + xyz(twist.angular), dtype=float),
        message.child_frame_id,
        message.header.frame_id,
    )


class RobotIntake(Intake):
    """Its samples speak only of the world frame and of the URDF's links."""

    def __init__(
        self, settings: Settings, root_link: str, links: tuple[str, ...], health: Health
    ) -> None:
        super().__init__(settings, health)
        self._mounts = Mounts(root_link, links, self._transforms)
        self._links = {"", *links}  # an empty name means the root
        self._tf_base: TfBase | None = None
        self._last_rate = 0, np.full(3, np.nan)  # a stamp, and the gyro's reading then
        self._readers: dict[str, Callable[[Any], list[Sample]]] = {}
        if settings.base in ("imu", "fixed"):
            self.world_frame = self.world_frame or DEFAULT_WORLD
        sensors = {name: foot.wrench_topic for name, foot in settings.foot.items()}
        if settings.base != "fixed" or any(sensors.values()):
            self._listen(TF_STATIC, TF_TYPE, self._read_tf_static)
        if settings.base == "tf" or (settings.base == "odometry" and self.world_frame):
            self._listen(TF, TF_TYPE, self._read_tf)
        if settings.base == "tf":
            frame = settings.base_frame.lstrip("/") or root_link
            self._tf_base = TfBase(frame, self.world_frame, self._transforms, self._mounts, health)
        elif settings.base == "odometry":
            self._listen("odom", "nav_msgs/msg/Odometry", self._read_odometry)
        elif settings.base == "imu":
            self._listen("imu", "sensor_msgs/msg/Imu", self._read_imu)
        if settings.base in ("odometry", "tf") and settings.wrench_from_imu:
            self._listen("imu", "sensor_msgs/msg/Imu", self._read_optional_imu)
        for foot, topic in sensors.items():
            if topic:
                reader = functools.partial(self._read_wrench, foot)
                self._listen(topic, "geometry_msgs/msg/WrenchStamped", reader)
        self._listen("joint_states", "sensor_msgs/msg/JointState", self._read_joints)

    def read(self, topic: str, message: Any) -> list[Sample]:
        return self._readers[topic](message)

    def _listen(self, topic: str, type_name: str, reader: Callable[[Any], list[Sample]]) -> None:
        if topic in self.topics:
            raise SettingsError(
                f"Two inputs share the topic '{topic}'; each foot needs a wrench_topic of its own."
            )
        self.topics[topic], self._readers[topic] = type_name, reader

    def _read_tf_static(self, message: Any) -> list[Sample]:
        self._transforms.add_message(message, static=True)
        self._mounts.forget()
        return []

    def _read_tf(self, message: Any) -> list[Sample]:
        added = [self._transforms.add(each, static=False) for each in transforms_of(message)]
        return self._bases(self._tf_base.after_transforms(added)) if self._tf_base else []

    def _read_joints(self, message: Any) -> list[Sample]:
        sample = message if isinstance(message, JointSample) else joint_sample(message)
        if self._tf_base:
            return [*self._bases(self._tf_base.before_joints(sample.stamp_ns)), sample]
        return [sample]

    def _read_odometry(self, message: Any) -> list[Sample]:
        sample = message if isinstance(message, BaseSample) else base_sample(message)
        if sample.frame and sample.frame == self.world_frame and sample.link in self._links:
            return [sample]
        return [self._resolved(sample, "The odometry's child_frame_id")]

    def _bases(self, samples: list[BaseSample]) -> list[Sample]:
        if samples:
            self.world_frame = samples[0].frame
        return [self._resolved(sample, "base_frame") for sample in samples]

    def _resolved(self, sample: BaseSample, role: str) -> BaseSample:
        """The same motion, as that of a URDF link in the world frame."""
        frame_to_world = self._to_world(sample.frame, sample.stamp_ns)
        link, mount = self._mounts.find(sample.link, role)
        if frame_to_world or mount:
            sample = _moved(sample, frame_to_world or poses.IDENTITY, mount or poses.IDENTITY)
        if link != sample.link or sample.frame != self.world_frame:
            sample = sample._replace(link=link, frame=self.world_frame)
        return sample

    def _read_imu(self, message: Any) -> list[Sample]:
        sample = message if isinstance(message, ImuSample) else imu_sample(message)
        link, mount = self._mounts.find(sample.link, "The IMU's frame")
        if mount:
            sample = self._mounted(sample, mount)
        return [sample if link == sample.link else sample._replace(link=link)]

    def _read_optional_imu(self, message: Any) -> list[Sample]:
        try:
            return self._read_imu(message)
        except InputError:  # it is not on this robot, which can do without
            return []

    def _mounted(self, sample: ImuSample, imu_to_link: Pose) -> ImuSample:
        """What an IMU at the link's origin would read."""
        stamp_ns, orientation, rate, frame, force = sample
        lever, turn = np.array(imu_to_link[:3]), imu_to_link[3:]
        rate = np.array(poses.rotate(turn, rate.tolist()))
        (last_ns, last_rate), self._last_rate = self._last_rate, (stamp_ns, rate)
        if orientation is not None:
            orientation = np.array(
                poses.multiply(tuple(orientation), poses.invert(imu_to_link)[3:])
            )
        if force is not None:
            spin_up = (rate - last_rate) * (NS_PER_S / (stamp_ns - last_ns or np.inf))
            swung = np.cross(spin_up, lever) + rate * rate.dot(lever) - lever * rate.dot(rate)
            force = poses.rotate(turn, force.tolist()) - np.nan_to_num(swung)
        return ImuSample(stamp_ns, orientation, rate, frame, force)

    def _read_wrench(self, foot: str, message: Any) -> list[Sample]:
        frame = message.header.frame_id.lstrip("/")
        force, torque = xyz(message.wrench.force), xyz(message.wrench.torque)
        stamp_ns = stamp_ns_of(message.header)
        link: str | None = None
        if math.isnan(force[0]):  # a scalar sensor has no frame
            link, mount = "", None
        elif frame and self._is_on_ground(frame):
            mount = self._to_world(frame, stamp_ns)
        else:
            link, mount = self._mounts.find(frame, "The foot sensor's frame")
        if mount:
            force, torque = poses.move_screw(mount, force, torque)
        return [FootWrenchSample(stamp_ns, foot, np.array(force + torque, dtype=float), link)]

    def _is_on_ground(self, frame: str) -> bool:
        """Whether this is the world frame, or that of a force plate which is fixed in it."""
        path = self._transforms.path(frame, self.world_frame)
        return path is not None and all(
            edge.static and not self._mounts.link_named(edge.child) for edge, _ in path
        )


def _moved(sample: BaseSample, frame_to_world: Pose, child_to_link: Pose) -> BaseSample:
    """The twist is kept: a moving odometry frame is a correction of the pose, and no motion."""
    child_to_frame = poses.make_pose(sample.position.tolist(), sample.quat_xyzw.tolist())
    child_to_world = poses.compose(frame_to_world, child_to_frame)
    pose = np.array(poses.compose(child_to_world, poses.invert(child_to_link)))
    twist = sample.twist
    if twist is not None:
        angular, linear = poses.move_screw(child_to_link, twist[3:].tolist(), twist[:3].tolist())
        twist = np.array(linear + angular)
    return sample._replace(position=pose[:3], quat_xyzw=pose[3:], twist=twist)
