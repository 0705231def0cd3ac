"""A robot's topics: joint states, the source of its base, and foot sensors."""

import functools
import math

import numpy as np

from centroidal_ros.core import poses
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import Pose
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample, JointSample, Sample
from centroidal_ros.errors import InputError, closest
from centroidal_ros.messages.fields import TF_TYPE
from centroidal_ros.messages.inputs.intake import TF, TF_STATIC, Intake
from centroidal_ros.messages.inputs.transforms import ODOM, Transform
from centroidal_ros.settings import Settings

_WORLDS = ODOM, "world", "map"
_GRACE_NS = NS_PER_S // 2  # for /tf to be discovered after the joints

Mount = tuple[str, Pose | None]  # a URDF link, and a frame's pose in it (None: they are the same)


class RobotIntake(Intake):
    """Its samples refer only to the world frame and the URDF's links. An empty link is the root."""

    def __init__(
        self, settings: Settings, root_link: str, links: tuple[str, ...], health: Health
    ) -> None:
        super().__init__(settings, health)
        self._root_link, self._links = root_link, links
        self._find_mount = functools.lru_cache(maxsize=64)(self._search_mount)
        self._last_rate = 0, np.full(3, np.nan)  # a stamp, and the gyro's reading then
        sensors = {name: each.wrench_topic for name, each in settings.foot.items()}
        if settings.base != "fixed" or settings.has_foot_sensors:
            self._listen(TF_STATIC, TF_TYPE, self._read_tf_static)
        if settings.base == "tf" or (settings.base == "odometry" and self.world_frame):
            self._listen(TF, TF_TYPE, self._read_tf)
        if settings.base == "odometry":
            self._listen("odom", "nav_msgs/msg/Odometry", self._read_odometry)
        if settings.base == "imu":
            self._listen("imu", "sensor_msgs/msg/Imu", self._read_imu)
        elif settings.base != "fixed" and settings.wrench_from_imu:
            self._listen("imu", "sensor_msgs/msg/Imu", self._read_optional_imu)
        for foot in filter(sensors.get, sensors):
            reader = functools.partial(self._read_wrench, foot)
            self._listen(sensors[foot], "geometry_msgs/msg/WrenchStamped", reader)
        self._listen("joint_states", "sensor_msgs/msg/JointState", self._read_joints)

    def _read_tf_static(self, transforms: list[Transform]) -> list[Sample]:
        self._find_mount.cache_clear()
        return super()._read_tf_static(transforms)

    def _read_joints(self, sample: JointSample) -> list[Sample]:
        return [sample]

    def _read_odometry(self, sample: BaseSample) -> list[Sample]:
        is_link = not sample.link or sample.link in self._links
        if is_link and sample.frame and sample.frame == self.world_frame:
            return [sample]
        return [self._resolved(sample, "The odometry's child_frame_id")]

    def _resolved(self, sample: BaseSample, role: str) -> BaseSample:
        """The same motion, as that of a URDF link in the world frame."""
        frame_to_world = self._to_world(sample.frame, sample.stamp_ns)
        link, mount = self._mount(sample.link, role)
        if frame_to_world or mount:
            sample = _moved(sample, frame_to_world or poses.IDENTITY, mount or poses.IDENTITY)
        return sample._replace(link=link, frame=self.world_frame)

    def _read_imu(self, sample: ImuSample) -> list[Sample]:
        link, mount = self._mount(sample.link, "The IMU's frame")
        if mount:
            sample = self._mounted(sample, mount)
        return [sample if link == sample.link else sample._replace(link=link)]

    def _read_optional_imu(self, sample: ImuSample) -> list[Sample]:
        try:
            return self._read_imu(sample)
        except InputError:  # it is not on this robot, which can do without
            return []

    def _mounted(self, sample: ImuSample, imu_to_link: Pose) -> ImuSample:
        """What an IMU at the link's origin would read."""
        stamp_ns, orientation, rate, frame, force = sample
        lever, turn = np.array(imu_to_link[:3]), imu_to_link[3:]
        rate = np.array(poses.rotate(turn, rate.tolist()))
        (last_ns, last_rate), self._last_rate = self._last_rate, (stamp_ns, rate)
        if orientation is not None:
            back = poses.invert(imu_to_link)[3:]
            orientation = np.array(poses.multiply(tuple(orientation), back))
        if force is not None:
            spin_up = (rate - last_rate) * (NS_PER_S / (stamp_ns - last_ns or np.inf))
            # The tangential and centripetal acceleration of the IMU about the link's origin.
            swung = np.cross(spin_up, lever) + rate * rate.dot(lever) - lever * rate.dot(rate)
            force = poses.rotate(turn, force.tolist()) - np.nan_to_num(swung)
        return ImuSample(stamp_ns, orientation, rate, frame, force)

    def _read_wrench(self, foot: str, sample: FootWrenchSample) -> list[Sample]:
        stamp_ns, wrench, frame = sample.stamp_ns, sample.wrench, (sample.link or "").lstrip("/")
        link: str | None
        if math.isnan(wrench[0]):  # a scalar sensor has no frame
            link, mount = "", None
        elif frame and self._is_on_ground(frame):
            link, mount = None, self._to_world(frame, stamp_ns)
        else:
            link, mount = self._mount(frame, "The foot sensor's frame")
        if mount:
            wrench = np.ravel(poses.move_screw(mount, wrench[:3].tolist(), wrench[3:].tolist()))
        return [FootWrenchSample(stamp_ns, foot, wrench, link)]

    def _is_on_ground(self, frame: str) -> bool:
        """Whether this is the world frame, or that of a force plate which is fixed in it."""
        path = self._transforms.path(frame, self.world_frame)
        return path is not None and all(
            edge.static and not self._link_named(edge.child) for edge, _ in path
        )

    def _mount(self, frame: str, role: str) -> Mount:
        """Where a frame is on the robot. `role` names the frame's field in the error."""
        if mount := self._find_mount(frame.lstrip("/")):
            return mount
        raise InputError(
            f"{role} '{frame}' is no link of the URDF, and /tf_static does not fix it to one, "
            f"such as '{self._root_link}'. {closest(frame, self._links)}"
        )

    def _search_mount(self, frame: str) -> Mount | None:
        """By name, or else through /tf_static."""
        if (link := self._link_named(frame)) or not frame:
            return link, None
        fixed = [edge for edge in self._transforms.edges.values() if edge.static]
        reached = [frame]
        for near in reached:  # breadth first, so the nearest link wins
            if link := self._link_named(near):
                return link, self._transforms.lookup(frame, near, 0)
            neighbours = [edge.parent for edge in fixed if edge.child == near]
            neighbours += [edge.child for edge in fixed if edge.parent == near]
            reached += [each for each in neighbours if each not in reached]
        # Gazebo names a sensor's frame model/link/sensor, or with :: between the parts.
        parts = frame.replace("::", "/").split("/")
        return (parts[-2], None) if len(parts) > 2 and parts[-2] in self._links else None

    def _link_named(self, frame: str) -> str:
        """The link that is this frame, with or without a robot_state_publisher's frame prefix."""
        return next((n for n in (frame, frame.rpartition("/")[2]) if n in self._links), "")


class TfRobotIntake(RobotIntake):
    """For `base: tf`. It gives a pose at each stamp at which TF moves the base."""

    def __init__(
        self, settings: Settings, root_link: str, links: tuple[str, ...], health: Health
    ) -> None:
        super().__init__(settings, root_link, links, health)
        self._frame = settings.base_frame.lstrip("/") or root_link
        self._shape, self._connected = -1, False  # of the tree, and whether it places the base
        self._mover: str | None = None  # the moving frame nearest to the base
        self._waiting_since_ns: int | None = None

    def _read_tf(self, transforms: list[Transform]) -> list[Sample]:
        added = self._transforms.add_all(transforms, static=False)
        self._keep_up_with_tree()
        return [self._base(stamp_ns) for frame, stamp_ns in added if frame == self._mover]

    def _read_joints(self, sample: JointSample) -> list[Sample]:
        self._keep_up_with_tree()
        if self._mover:
            return [sample]
        if self._connected:  # /tf_static holds the base still, and has no stamps of its own
            return [self._base(sample.stamp_ns)._replace(twist=np.zeros(6)), sample]
        if self._waiting_since_ns is None:
            self._waiting_since_ns = sample.stamp_ns
        elif abs(sample.stamp_ns - self._waiting_since_ns) > _GRACE_NS:
            self._health.warn(
                "base transform",
                f"No transform from '{self._frame}' to '{self.world_frame or ODOM}' is on /tf. "
                "Check base_frame and world_frame, or choose another base.",
            )
        return [sample]

    def _base(self, stamp_ns: int) -> BaseSample:
        pose = np.array(self._transforms.lookup(self._frame, self.world_frame, stamp_ns))
        sample = BaseSample(stamp_ns, pose[:3], pose[3:], None, self._frame, self.world_frame)
        return sample if self._frame in self._links else self._resolved(sample, "base_frame")

    def _keep_up_with_tree(self) -> None:
        if self._shape == self._transforms.shape:
            return
        self._shape = self._transforms.shape
        world = self.world_frame = self.world_frame or self._find_world()
        path = self._transforms.path(self._frame, world) if world else None
        self._connected = path is not None
        self._mover = next((edge.child for edge, _ in path or () if not edge.static), None)
        if self._connected:
            self._health.clear("base transform")

    def _find_world(self) -> str:
        """`odom`, or else the tree's root once that is no part of the robot. Empty if neither."""
        if self._transforms.path(self._frame, ODOM):  # some robots hang it under their base
            return ODOM
        top = self._transforms.world_above(self._frame)
        if top != self._frame and top.rpartition("/")[2] in _WORLDS:
            return top
        moves = any(not edge.static for edge, _ in self._transforms.path(self._frame, top) or ())
        on_robot = self._link_named(top) or top.endswith("base_footprint")
        return top if moves and not on_robot else ""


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
