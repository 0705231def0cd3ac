"""Samples as the messages that a tracker or a robot would publish."""

import re
from typing import NamedTuple

from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample, Sample, SkeletonSample
from centroidal_ros.messages import fields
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
    if isinstance(sample, SkeletonSample):
        header = fields.header(sample.stamp_ns, "camera" if settings.camera_pose else world)
        poses = [{"position": fields.vector(point)} for point in sample.positions.tolist()]
        return "skeleton", "geometry_msgs/msg/PoseArray", {"header": header, "poses": poses}
    if isinstance(sample, JointSample):
        return "joint_states", "sensor_msgs/msg/JointState", _joint_state(sample)
    if isinstance(sample, BaseSample) and settings.base == "tf":
        return "/tf", "tf2_msgs/msg/TFMessage", _transforms(sample, world, settings.base_frame)
    if isinstance(sample, BaseSample):
        return "odom", "nav_msgs/msg/Odometry", _odometry(sample, world)
    if isinstance(sample, ImuSample):
        return "imu", "sensor_msgs/msg/Imu", _imu(sample)
    foot = settings.foot.get(sample.foot)
    header = fields.header(sample.stamp_ns, world if sample.link is None else sample.link)
    return (
        (foot and foot.wrench_topic) or foot_topic(sample.foot),
        "geometry_msgs/msg/WrenchStamped",
        {"header": header, "wrench": fields.wrench(sample.wrench)},
    )


def _joint_state(sample: JointSample) -> Fields:
    return {
        "header": fields.header(sample.stamp_ns, ""),
        "name": list(sample.names),
        "position": sample.position.tolist(),
        "velocity": sample.velocity.tolist(),
        "effort": [] if sample.effort is None else sample.effort.tolist(),
    }


def _odometry(sample: BaseSample, world: str) -> Fields:
    # NaN says "not measured"; zeros would say that the base stands still.
    twist = [float("nan")] * 6 if sample.twist is None else sample.twist
    return {
        "header": fields.header(sample.stamp_ns, sample.frame or world),
        "child_frame_id": sample.link,
        "pose": {"pose": fields.pose([*sample.position, *sample.quat_xyzw])},
        "twist": {"twist": fields.twist(twist)},
    }


def _transforms(sample: BaseSample, world: str, base_frame: str) -> Fields:
    transform = {
        "header": fields.header(sample.stamp_ns, sample.frame or world),
        "child_frame_id": sample.link or base_frame,
        "transform": fields.transform([*sample.position, *sample.quat_xyzw]),
    }
    return {"transforms": [transform]}


def _imu(sample: ImuSample) -> Fields:
    content: Fields = {
        "header": fields.header(sample.stamp_ns, sample.link),
        "angular_velocity": fields.vector(sample.angular_velocity),
    }
    optional = {"orientation": sample.quat_xyzw, "linear_acceleration": sample.linear_acceleration}
    for name, value in optional.items():
        if value is None:
            content[f"{name}_covariance"] = [-1.0] + [0.0] * 8  # not measured
        else:
            content[name] = fields.vector(value)
    return content
