"""Real ROS messages for the intakes' tests, and scipy's transforms to check ours against."""

import functools
from types import SimpleNamespace

import numpy as np
from rclpy.serialization import serialize_message
from scipy.spatial.transform import Rotation

from centroidal_ros.core.health import Health
from centroidal_ros.human.inputs.layouts import load_layout
from centroidal_ros.messages import fields
from centroidal_ros.messages.fast_paths import decoder
from centroidal_ros.messages.inputs import skeleton_intake
from centroidal_ros.ros.conversion import schema, to_message
from centroidal_ros.settings import Settings

SPHERE_LIST, POINTS = 7, 8


def ns(seconds):
    return round(seconds * 1e9)


def placement(xyz=(0, 0, 0), rpy=(0, 0, 0)):
    """A homogeneous matrix."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", rpy).as_matrix(), xyz
    return matrix


def seven(matrix):
    return [*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()]


def matrix_of(pose):
    return placement(pose[:3], Rotation.from_quat(pose[3:]).as_euler("xyz"))


def apply(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def type_name_of(message):
    return f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"


@functools.cache
def _decoder(type_name):
    return decoder(type_name, schema, None)


def received(message):
    """What an intake is given for a ROS message, by way of its bytes. Others are passed on."""
    if not hasattr(message, "get_fields_and_field_types"):
        return message
    return _decoder(type_name_of(message))(serialize_message(message))


def subscribed(intake):
    """The intake, made to read ROS messages as they come to the node."""
    read = intake.read
    intake.read = lambda topic, message: read(topic, received(message))
    return intake


def intake_for(health=None, **parameters):
    """`skeleton__layout` stands for `skeleton.layout`."""
    settings = Settings.from_parameters({k.replace("__", "."): v for k, v in parameters.items()})
    return subscribed(skeleton_intake(settings, load_layout(settings), health or Health()))


def edge(stamp_ns, parent, child, pose):
    """The fields of a TransformStamped, from a matrix, a position or seven numbers."""
    pose = seven(pose) if np.ndim(pose) == 2 else [*pose, 0, 0, 0, 1][:7]
    return {
        "header": fields.header(stamp_ns, parent),
        "child_frame_id": child,
        "transform": fields.transform(pose),
    }


def tf_message(*edges):
    return to_message("tf2_msgs/msg/TFMessage", {"transforms": list(edges)})


def pose_array(stamp_ns, frame, points):
    poses = [{"position": fields.vector(point)} for point in points]
    return to_message(
        "geometry_msgs/msg/PoseArray", {"header": fields.header(stamp_ns, frame), "poses": poses}
    )


def marker(stamp_ns, frame, marker_id, kind=fields.SPHERE, at=(0, 0, 0), points=(), **others):
    return {
        "header": fields.header(stamp_ns, frame),
        "id": marker_id,
        "type": kind,
        "pose": fields.pose([*at, 0, 0, 0, 1][:7]),
        "points": [fields.vector(point) for point in points],
        **others,
    }


def spheres(stamp_ns, frame, body, points):
    """One person as the Kinect driver sends them. NaN rows are omitted."""
    seen = [(joint, point) for joint, point in enumerate(points) if np.isfinite(point).all()]
    return [marker(stamp_ns, frame, 100 * body + joint, at=point) for joint, point in seen]


def marker_array(markers):
    return to_message("visualization_msgs/msg/MarkerArray", {"markers": list(markers)})


def zed_body(label_id, points, tracking_state=1, body_format=None):
    """zed_msgs cannot be installed without ROS, so this has the shape of its Object."""
    slots = np.zeros((70, 3), np.float32)
    slots[: len(points)] = points
    return SimpleNamespace(
        label_id=label_id,
        tracking_state=tracking_state,
        body_format={18: 0, 34: 1, 38: 2}.get(len(points), 0)
        if body_format is None
        else body_format,
        skeleton_3d=SimpleNamespace(keypoints=[SimpleNamespace(kp=slot) for slot in slots]),
    )


def zed_objects(stamp_ns, frame, bodies):
    header = to_message("std_msgs/msg/Header", fields.header(stamp_ns, frame))
    return SimpleNamespace(header=header, objects=bodies)


def joint_state(stamp_ns, names, position, velocity=(), effort=()):
    values = {"position": position, "velocity": velocity, "effort": effort}
    return to_message(
        "sensor_msgs/msg/JointState",
        {"header": fields.header(stamp_ns, ""), "name": list(names)}
        | {key: [float(each) for each in value] for key, value in values.items()},
    )


def odometry(stamp_ns, frame, child, pose, twist=(0,) * 6):
    return to_message(
        "nav_msgs/msg/Odometry",
        {
            "header": fields.header(stamp_ns, frame),
            "child_frame_id": child,
            "pose": {"pose": fields.pose(seven(pose))},
            "twist": {"twist": fields.twist(twist)},
        },
    )


def imu(stamp_ns, frame, pose, rate=(0, 0, 0)):
    return to_message(
        "sensor_msgs/msg/Imu",
        {
            "header": fields.header(stamp_ns, frame),
            "orientation": fields.vector(seven(pose)[3:]),
            "angular_velocity": fields.vector(rate),
        },
    )


def wrench(stamp_ns, frame, values):
    return to_message(
        "geometry_msgs/msg/WrenchStamped",
        {"header": fields.header(stamp_ns, frame), "wrench": fields.wrench(values)},
    )
