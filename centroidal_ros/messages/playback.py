"""Samples as the messages that a tracker or a robot would publish."""

import re
from typing import Any, NamedTuple

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample, Sample, SkeletonSample
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import Fields
from centroidal_ros.settings import Settings

DEFAULT_FRAME = {False: "world", True: "odom"}  # by whether the body is a robot
FOOT_TOPICS = "foot_wrench"  # the namespace of recorded foot sensors


class Publication(NamedTuple):
    """One message for one of the node's inputs."""

    time_ns: int  # when it is due, on the recording's clock
    topic: str
    type_name: str
    content: Fields | bytes  # bytes are CDR


def foot_topic(foot: str) -> str:
    """Where a recorded foot sensor is played, unless `foot.<name>.wrench_topic` is set."""
    return f"{FOOT_TOPICS}/" + re.sub(r"^(?=\d)|\W", "_", foot, flags=re.ASCII)


def to_message(sample: Sample, settings: Settings | None = None) -> tuple[str, str, Fields]:
    """The input topic, type name and fields of a sample, for a node with these settings."""
    settings = settings or Settings()
    world = settings.world_frame or DEFAULT_FRAME[not isinstance(sample, SkeletonSample)]

    def stamped(frame: str, **content: Any) -> Fields:
        return {"header": make.header(sample.stamp_ns, frame), **content}

    if isinstance(sample, SkeletonSample):
        poses = [{"position": make.vector(point)} for point in sample.positions.tolist()]
        frame = "camera" if settings.camera_pose else world
        return "skeleton", "geometry_msgs/msg/PoseArray", stamped(frame, poses=poses)
    if isinstance(sample, JointSample):
        joints = stamped("", name=list(sample.names), position=sample.position.tolist())
        joints["velocity"] = sample.velocity.tolist()
        joints["effort"] = [] if sample.effort is None else sample.effort.tolist()
        return "joint_states", "sensor_msgs/msg/JointState", joints
    if isinstance(sample, BaseSample):
        frame, pose = sample.frame or world, [*sample.position, *sample.quat_xyzw]
        if settings.base == "tf":
            child = sample.link or settings.base_frame
            transform = stamped(frame, child_frame_id=child, transform=make.transform(pose))
            return "/tf", make.TF_TYPE, {"transforms": [transform]}
        # NaN says "not measured"; zeros would say that the base stands still.
        twist = [float("nan")] * 6 if sample.twist is None else sample.twist
        odometry = stamped(frame, **make.odometry(sample.link, pose, twist))
        return "odom", "nav_msgs/msg/Odometry", odometry
    if isinstance(sample, ImuSample):
        imu = stamped(sample.link, angular_velocity=make.vector(sample.angular_velocity))
        imu |= _imu_signal("orientation", sample.quat_xyzw)
        imu |= _imu_signal("linear_acceleration", sample.linear_acceleration)
        return "imu", "sensor_msgs/msg/Imu", imu
    foot = settings.foot.get(sample.foot)
    topic = (foot and foot.wrench_topic) or foot_topic(sample.foot)
    frame, wrench = world if sample.link is None else sample.link, make.wrench(sample.wrench)
    return topic, "geometry_msgs/msg/WrenchStamped", stamped(frame, wrench=wrench)


def _imu_signal(name: str, value: Array | None) -> Fields:
    if value is None:
        return {f"{name}_covariance": [make.NOT_MEASURED] + [0.0] * 8}
    return {name: make.vector(value)}
