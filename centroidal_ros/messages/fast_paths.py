"""The standard input messages, read from their bytes into what the intakes take.

A function for each type is given a message's layout. It returns the function that converts the
numbers which `_READERS` asks for: the integers, from the stamp's s and ns on, and the doubles.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample, JointSample
from centroidal_ros.messages import low_state
from centroidal_ros.messages.fields import NOT_MEASURED, TF_TYPE
from centroidal_ros.messages.wire import Convert, MessageLayout, Schema, reader


class MarkerColumns(NamedTuple):
    """The M markers of a MarkerArray, field by field."""

    stamps_ns: list[int]
    frames: tuple[str, ...]
    namespaces: tuple[str, ...]
    ids: tuple[int, ...]
    kinds: tuple[int, ...]
    actions: tuple[int, ...]
    poses: Array  # (M, 7): x, y, z and a quaternion xyzw
    points: dict[int, Array]  # (K, 3) by row, for the markers that have any


def _joints(layout: MessageLayout) -> Convert:
    names, (split,) = layout.texts["name"], layout.lengths["position"]
    end, (efforts,) = split + layout.lengths["velocity"][0], layout.lengths["effort"]

    def convert(stamp: tuple[int, ...], values: Array) -> JointSample:
        stamp_ns, effort = stamp[0] * NS_PER_S + stamp[1], values[end:] if efforts else None
        return JointSample(stamp_ns, names, values[:split], values[split:end], effort)

    return convert


def _imu(layout: MessageLayout) -> Convert:
    """Each of its three signals is followed by nine covariances."""
    (frame,) = layout.texts["header.frame_id"]

    def convert(stamp: tuple[int, ...], values: Array) -> ImuSample:
        oriented = values.item(4) != NOT_MEASURED and any(values[:4].tolist())  # zeros: left unset
        rate = np.full(3, np.nan) if values.item(16) == NOT_MEASURED else values[13:16]
        force = None if values.item(28) == NOT_MEASURED else values[25:28]
        stamp_ns = stamp[0] * NS_PER_S + stamp[1]
        return ImuSample(stamp_ns, values[:4] if oriented else None, rate, frame, force)

    return convert


def _odometry(layout: MessageLayout) -> Convert:
    (link,), (frame,) = layout.texts["child_frame_id"], layout.texts["header.frame_id"]
    return lambda stamp, values: BaseSample(
        stamp[0] * NS_PER_S + stamp[1], values[:3], values[3:7], values[7:], link, frame
    )


def _wrench(layout: MessageLayout) -> Convert:
    """The intake names the foot."""
    (frame,) = layout.texts["header.frame_id"]
    return lambda stamp, values: FootWrenchSample(stamp[0] * NS_PER_S + stamp[1], "", values, frame)


def _poses(layout: MessageLayout) -> Convert:
    """The stamp [ns], the frame, and the positions (K, 3)."""
    (frame,) = layout.texts["header.frame_id"]
    return lambda stamp, values: (stamp[0] * NS_PER_S + stamp[1], frame, values.reshape(-1, 3))


def _transforms(layout: MessageLayout) -> Convert:
    """A list of `Transform`."""
    frames = layout.texts["transforms.header.frame_id"], layout.texts["transforms.child_frame_id"]
    return lambda stamps, values: list(
        zip(_stamps_ns(stamps, 2), *frames, values.reshape(-1, 7).tolist(), strict=True)
    )


def _markers(layout: MessageLayout) -> Convert:
    """Each has five integers, and its pose is followed by its points."""
    names = layout.texts["markers.header.frame_id"], layout.texts["markers.ns"]
    counts = layout.lengths["markers.points"]
    starts = np.cumsum([0, *(7 + 3 * count for count in counts)])
    poses = starts[:-1, None] + np.arange(7)
    lists = {row: slice(starts[row] + 7, starts[row + 1]) for row, n in enumerate(counts) if n}

    def convert(integers: tuple[int, ...], values: Array) -> MarkerColumns:
        codes = integers[2::5], integers[3::5], integers[4::5]  # id, type and action
        points = {row: values[span].reshape(-1, 3) for row, span in lists.items()}
        return MarkerColumns(_stamps_ns(integers, 5), *names, *codes, values[poses], points)

    return convert


def _stamps_ns(integers: tuple[int, ...], step: int) -> list[int]:
    return [integers[at] * NS_PER_S + integers[at + 1] for at in range(0, len(integers), step)]


_IMU_SIGNALS = "orientation", "angular_velocity", "linear_acceleration"
_IMU_FIELDS = [name + part for name in _IMU_SIGNALS for part in ("", "_covariance")]
_MARKER_FIELDS = "header.stamp", "id", "type", "action", "pose", "points"
_READERS: dict[str, tuple[list[str], Callable[[MessageLayout], Convert]]] = {
    "sensor_msgs/msg/JointState": (["header.stamp", "position", "velocity", "effort"], _joints),
    "sensor_msgs/msg/Imu": (["header.stamp", *_IMU_FIELDS], _imu),
    "nav_msgs/msg/Odometry": (["header.stamp", "pose.pose", "twist.twist"], _odometry),
    "geometry_msgs/msg/WrenchStamped": (["header.stamp", "wrench"], _wrench),
    "geometry_msgs/msg/PoseArray": (["header.stamp", "poses.position"], _poses),
    TF_TYPE: (["transforms.header.stamp", "transforms.transform"], _transforms),
    "visualization_msgs/msg/MarkerArray": ([f"markers.{e}" for e in _MARKER_FIELDS], _markers),
}


def decoder(
    type_name: str, schema: Schema, ordinary: Callable[[bytes], Any]
) -> Callable[[bytes], Any]:
    """From a message's bytes to what its intake takes: for other types, `ordinary`'s object."""
    if type_name in low_state.TYPES:
        return bytes  # its intake reads them
    return reader(schema, type_name, *_READERS[type_name]) if type_name in _READERS else ordinary
