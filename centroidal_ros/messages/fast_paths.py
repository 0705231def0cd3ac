"""The busiest input messages, read from their bytes into what the intakes take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample
from centroidal_ros.messages import low_state
from centroidal_ros.messages.fields import ADD, SPHERE, MarkerPoints, PosePoints
from centroidal_ros.messages.inputs.robot import imu_of
from centroidal_ros.messages.wire import Layout, Reader, Schema

Numbers = tuple[Any, ...]

_IMU_FIELDS = [
    name + part
    for name in ("orientation", "angular_velocity", "linear_acceleration")
    for part in ("", "_covariance")
]


def _floats(numbers: Numbers) -> Array:
    return np.fromiter(numbers, float, len(numbers))  # np.array would first inspect each one


def _joints(layout: Layout, numbers: Numbers) -> JointSample:
    values, split = _floats(numbers), 2 + layout.lengths["position"][0]
    stamp_ns, end = numbers[0] * NS_PER_S + numbers[1], split + layout.lengths["velocity"][0]
    names, effort = layout.texts.get("name", ()), values[end:] if end < len(values) else None
    return JointSample(stamp_ns, names, values[2:split], values[split:end], effort)


def _imu(layout: Layout, numbers: Numbers) -> ImuSample:
    stamp_ns, (frame,) = numbers[0] * NS_PER_S + numbers[1], layout.texts["header.frame_id"]
    return imu_of(stamp_ns, frame, numbers[2:7], numbers[15:19], numbers[27:31])


def _odometry(layout: Layout, numbers: Numbers) -> BaseSample:
    values = _floats(numbers)
    (link,), (frame,) = layout.texts["child_frame_id"], layout.texts["header.frame_id"]
    stamp_ns = numbers[0] * NS_PER_S + numbers[1]
    return BaseSample(stamp_ns, values[2:5], values[5:9], values[9:], link, frame)


def _markers(layout: Layout, numbers: Numbers) -> MarkerPoints | None:
    """Only for one sphere per joint, as Azure Kinect sends."""
    frames = set(layout.texts.get("markers.header.frame_id", ()))
    ids, kinds, actions = numbers[2::8], numbers[3::8], numbers[4::8]
    if len(frames) != 1 or set(kinds) != {SPHERE} or set(actions) != {ADD}:
        return None
    stamp_ns = numbers[0] * NS_PER_S + numbers[1]
    return MarkerPoints(
        stamp_ns, frames.pop(), ids, actions, _floats(numbers).reshape(-1, 8)[:, 5:]
    )


def _poses(layout: Layout, numbers: Numbers) -> PosePoints | None:
    positions, (frame,) = _floats(numbers[2:]).reshape(-1, 3), layout.texts["header.frame_id"]
    stamp_ns = numbers[0] * NS_PER_S + numbers[1]
    return PosePoints(stamp_ns, frame, positions) if len(positions) else None


def _transforms(layout: Layout, numbers: Numbers) -> list[tuple[int, str, str, Numbers]]:
    parents = layout.texts.get("transforms.header.frame_id", ())
    children = layout.texts.get("transforms.child_frame_id", ())
    return [
        (numbers[at] * NS_PER_S + numbers[at + 1], parent, child, numbers[at + 2 : at + 9])
        for at, parent, child in zip(range(0, len(numbers), 9), parents, children, strict=True)
    ]


_FAST_PATHS: dict[str, tuple[Callable[[Layout, Numbers], Any], list[str]]] = {
    "sensor_msgs/msg/JointState": (_joints, ["header.stamp", "position", "velocity", "effort"]),
    "sensor_msgs/msg/Imu": (_imu, ["header.stamp", *_IMU_FIELDS]),
    "nav_msgs/msg/Odometry": (_odometry, ["header.stamp", "pose.pose", "twist.twist"]),
    "geometry_msgs/msg/PoseArray": (_poses, ["header.stamp", "poses.position"]),
    "tf2_msgs/msg/TFMessage": (_transforms, ["transforms.header.stamp", "transforms.transform"]),
    "visualization_msgs/msg/MarkerArray": (
        _markers,
        [f"markers.{path}" for path in ("header.stamp", "id", "type", "action", "pose.position")],
    ),
}


def decoder(
    type_name: str, schema: Schema, ordinary: Callable[[bytes], Any]
) -> Callable[[bytes], Any]:
    """From a message's bytes to a ready sample where possible, else to `ordinary(bytes)`."""
    if type_name in low_state.TYPES:
        return bytes  # its intake reads them
    if type_name not in _FAST_PATHS:
        return ordinary
    convert, wanted = _FAST_PATHS[type_name]
    read = Reader(schema, type_name, wanted).read

    def decode(data: bytes) -> Any:
        found = read(data)
        return (found and convert(*found)) or ordinary(data)

    return decode
