"""The busiest input messages, read from their bytes into what the intakes take."""

from collections.abc import Callable
from typing import Any

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample
from centroidal_ros.messages import low_state
from centroidal_ros.messages.fields import ADD, SPHERE, MarkerPoints, PosePoints
from centroidal_ros.messages.inputs.robot import imu_of
from centroidal_ros.messages.wire import Convert, Layout, Schema, reader

Integers = tuple[int, ...]  # each message begins with its stamp, in s and ns

_IMU_FIELDS = [
    name + part
    for name in ("orientation", "angular_velocity", "linear_acceleration")
    for part in ("", "_covariance")
]


def _joints(layout: Layout) -> Convert:
    names, (split,) = layout.texts.get("name", ()), layout.lengths["position"]
    end, (efforts,) = split + layout.lengths["velocity"][0], layout.lengths["effort"]

    def convert(stamp: Integers, values: Array) -> JointSample:
        stamp_ns, effort = stamp[0] * NS_PER_S + stamp[1], values[end:] if efforts else None
        return JointSample(stamp_ns, names, values[:split], values[split:end], effort)

    return convert


def _imu(layout: Layout) -> Convert:
    (frame,) = layout.texts["header.frame_id"]

    def convert(stamp: Integers, values: Array) -> ImuSample:
        signals = values[:4], values[13:16], values[25:28]
        variances = values.item(4), values.item(16), values.item(28)
        return imu_of(stamp[0] * NS_PER_S + stamp[1], frame, signals, variances)

    return convert


def _odometry(layout: Layout) -> Convert:
    (link,), (frame,) = layout.texts["child_frame_id"], layout.texts["header.frame_id"]
    return lambda stamp, values: BaseSample(
        stamp[0] * NS_PER_S + stamp[1], values[:3], values[3:7], values[7:], link, frame
    )


def _markers(layout: Layout) -> Convert:
    """Only for one sphere per joint, as Azure Kinect sends."""
    frames = list(set(layout.texts.get("markers.header.frame_id", ())))

    def convert(integers: Integers, values: Array) -> MarkerPoints | None:
        ids, kinds, actions = integers[2::5], integers[3::5], integers[4::5]
        if len(frames) != 1 or set(kinds) != {SPHERE} or set(actions) != {ADD}:
            return None
        stamp_ns = integers[0] * NS_PER_S + integers[1]
        return MarkerPoints(stamp_ns, frames[0], ids, actions, values.reshape(-1, 3))

    return convert


def _poses(layout: Layout) -> Convert:
    (frame,), (count,) = layout.texts["header.frame_id"], layout.lengths["poses"]
    return lambda stamp, values: (
        PosePoints(stamp[0] * NS_PER_S + stamp[1], frame, values.reshape(-1, 3)) if count else None
    )


def _transforms(layout: Layout) -> Convert:
    parents = layout.texts.get("transforms.header.frame_id", ())
    children = layout.texts.get("transforms.child_frame_id", ())
    return lambda stamps, values: [
        (sec * NS_PER_S + nanosec, parent, child, tuple(pose))
        for sec, nanosec, parent, child, pose in zip(
            stamps[::2],
            stamps[1::2],
            parents,
            children,
            values.reshape(-1, 7).tolist(),
            strict=True,
        )
    ]


_FAST_PATHS: dict[str, tuple[Callable[[Layout], Convert], list[str]]] = {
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
    prepare, wanted = _FAST_PATHS[type_name]
    return reader(schema, type_name, wanted, prepare, ordinary)
