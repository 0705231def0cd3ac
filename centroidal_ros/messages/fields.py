"""Messages as plain data, so that the node and the bag writer share one description."""

from collections.abc import Callable, Sequence
from typing import Any

from centroidal_ros.core.arrays import NS_PER_S, Array

# Nested dicts and lists named like the message's fields. A field left out keeps its default.
Fields = dict[str, Any]
# From a type name, such as "geometry_msgs/msg/PointStamped", and fields to CDR bytes.
Serialize = Callable[[str, Fields], bytes]

TF_TYPE, STRING = "tf2_msgs/msg/TFMessage", "std_msgs/msg/String"
NOT_MEASURED = -1.0  # in the first covariance of an Imu's field
# A Marker's actions and types.
ADD, DELETE, DELETE_ALL = 0, 2, 3
ARROW, SPHERE, CYLINDER, LINE_STRIP, LINE_LIST = 0, 2, 3, 4, 5
CUBE_LIST, SPHERE_LIST, POINTS, TEXT, TRIANGLE_LIST = 6, 7, 8, 9, 11


def xyz(vector: Any) -> tuple[float, float, float]:
    """The fields of a Point or Vector3."""
    return vector.x, vector.y, vector.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    """The fields of a Quaternion."""
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def stamp_ns_of(header: Any) -> int:
    return int(header.stamp.sec) * NS_PER_S + int(header.stamp.nanosec)


def header(stamp_ns: int, frame: str) -> Fields:
    sec, nanosec = divmod(stamp_ns, NS_PER_S)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def vector(values: Sequence[float] | Array) -> Fields:
    """A Point or Vector3 from three values, or a Quaternion from xyzw."""
    return dict(zip("xyzw", map(float, values), strict=False))


def pose(values: Sequence[float] | Array) -> Fields:
    """A Pose from x, y, z and a quaternion xyzw."""
    return {"position": vector(values[:3]), "orientation": vector(values[3:7])}


def transform(values: Sequence[float] | Array) -> Fields:
    """A Transform from x, y, z and a quaternion xyzw."""
    return {"translation": vector(values[:3]), "rotation": vector(values[3:7])}


def twist(values: Sequence[float] | Array) -> Fields:
    return {"linear": vector(values[:3]), "angular": vector(values[3:6])}


def wrench(values: Sequence[float] | Array) -> Fields:
    return {"force": vector(values[:3]), "torque": vector(values[3:6])}


def odometry(child: str, at: Sequence[float], moving: Sequence[float] | Array) -> Fields:
    """An Odometry but for its header, from a pose and a twist."""
    return {"child_frame_id": child, "pose": {"pose": pose(at)}, "twist": {"twist": twist(moving)}}
