"""The byte paths against rclpy's own serialiser, on seeded random messages."""

import functools
import string

import numpy as np
import pytest
from numpy.testing import assert_equal
from rclpy.serialization import deserialize_message
from rosbags.typesys import Stores, get_typestore

from centroidal_ros.errors import InputError
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fast_paths import decoder
from centroidal_ros.messages.fields import stamp_ns_of, xyz, xyzw
from centroidal_ros.messages.wire import template
from centroidal_ros.ros.conversion import message_class, schema, serialize, to_message

JOINTS = "sensor_msgs/msg/JointState"
ODOMETRY = "nav_msgs/msg/Odometry"
MARKERS = "visualization_msgs/msg/MarkerArray"


def text(random):
    return "".join(random.choice(list(string.ascii_letters + "_/é"), random.integers(0, 10)))


def floats(random, count):
    values = random.normal(size=count)
    return np.where(random.random(count) < 0.05, np.nan, values).tolist()


def header(random, frame=None):
    return make.header(int(random.integers(2**60)), text(random) if frame is None else frame)


def joints(shape, random):
    sizes = shape.integers(0, 4, 4)
    arrays = zip(("position", "velocity", "effort"), sizes[1:], strict=True)
    names = [text(shape) for _ in range(sizes[0])]
    fields = {"header": header(random, text(shape)), "name": names}
    return fields | {name: floats(random, size) for name, size in arrays}


def odometry(shape, random):
    return {
        "header": header(random, text(shape)),
        "child_frame_id": text(shape),
        "pose": {"pose": make.pose(floats(random, 7)), "covariance": floats(random, 36)},
        "twist": {"twist": make.twist(floats(random, 6))},
    }


def imu(shape, random):
    """Any signal may be marked as not measured, and the orientation may be left at zero."""
    fields = {
        "header": header(random, text(shape)),
        "orientation": dict(
            zip("xyzw", floats(random, 4) if random.random() < 0.8 else [0.0] * 4, strict=True)
        ),
        "angular_velocity": make.vector(floats(random, 3)),
        "linear_acceleration": make.vector(floats(random, 3)),
    }
    for signal in list(fields)[1:]:
        fields[f"{signal}_covariance"] = [random.choice((-1.0, 0.0, 0.1)), *floats(random, 8)]
    return fields


def wrench(shape, random):
    return {"header": header(random, text(shape)), "wrench": make.wrench(floats(random, 6))}


def poses(shape, random):
    listed = [make.pose(floats(random, 7)) for _ in range(shape.integers(0, 5))]
    return {"header": header(random, text(shape)), "poses": listed}


def transforms(shape, random):
    return {
        "transforms": [
            {
                "header": header(random, text(shape)),
                "child_frame_id": text(shape),
                "transform": make.transform(floats(random, 7)),
            }
            for _ in range(shape.integers(1, 4))
        ]
    }


def markers(shape, random):
    return {
        "markers": [
            {
                "header": header(random, text(shape)),
                "ns": text(shape),
                "id": int(random.integers(-5, 999)),
                "type": int(random.integers(12)),
                "action": int(random.integers(4)),
                "points": [make.vector(floats(random, 3)) for _ in range(shape.integers(3))],
                "pose": make.pose(floats(random, 7)),
                "text": text(shape),
            }
            for _ in range(shape.integers(1, 5))
        ]
    }


def pose_of(pose):
    return xyz(pose.position) + xyzw(pose.orientation)


def in_joints(m):
    return stamp_ns_of(m.header), m.name, list(m.position), list(m.velocity), list(m.effort) or None


def in_odometry(m):
    pose, twist = pose_of(m.pose.pose), xyz(m.twist.twist.linear) + xyz(m.twist.twist.angular)
    return stamp_ns_of(m.header), pose[:3], pose[3:], twist, m.child_frame_id, m.header.frame_id


def in_imu(m):
    oriented = m.orientation_covariance[0] != -1 and any(xyzw(m.orientation))
    return (
        stamp_ns_of(m.header),
        xyzw(m.orientation) if oriented else None,
        [np.nan] * 3 if m.angular_velocity_covariance[0] == -1 else xyz(m.angular_velocity),
        m.header.frame_id,
        None if m.linear_acceleration_covariance[0] == -1 else xyz(m.linear_acceleration),
    )


def in_wrench(m):
    return stamp_ns_of(m.header), "", xyz(m.wrench.force) + xyz(m.wrench.torque), m.header.frame_id


def in_poses(m):
    positions = np.reshape([xyz(each.position) for each in m.poses], (-1, 3))
    return stamp_ns_of(m.header), m.header.frame_id, positions


def in_transforms(m):
    poses = (xyz(e.transform.translation) + xyzw(e.transform.rotation) for e in m.transforms)
    return [
        (stamp_ns_of(e.header), e.header.frame_id, e.child_frame_id, pose)
        for e, pose in zip(m.transforms, poses, strict=True)
    ]


def in_markers(m):
    rows = [
        (stamp_ns_of(e.header), e.header.frame_id, e.ns, e.id, e.type, e.action, pose_of(e.pose))
        for e in m.markers
    ]
    points = {row: list(map(xyz, e.points)) for row, e in enumerate(m.markers) if e.points}
    return *zip(*rows, strict=True), points


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize(
    ("kind", "create", "content"),
    [
        (JOINTS, joints, in_joints),
        (ODOMETRY, odometry, in_odometry),
        ("sensor_msgs/msg/Imu", imu, in_imu),
        ("geometry_msgs/msg/WrenchStamped", wrench, in_wrench),
        (MARKERS, markers, in_markers),
        ("geometry_msgs/msg/PoseArray", poses, in_poses),
        ("tf2_msgs/msg/TFMessage", transforms, in_transforms),
    ],
)
def test_reading_bytes_equals_reading_objects(kind, create, content, big_endian):
    """Forty shapes take turns, so layouts are learnt and reused, and some share a size."""
    random, store = np.random.default_rng(0), get_typestore(Stores.ROS2_JAZZY)
    decode = decoder(kind, schema, None)
    for _ in range(150):
        data = serialize(kind, create(np.random.default_rng(random.integers(40)), random))
        if big_endian:
            message = store.deserialize_cdr(data, kind)
            data = bytes(store.serialize_cdr(message, kind, little_endian=False))
        expected = content(deserialize_message(data, message_class(kind)))
        assert_equal(tuple(decode(data)), tuple(expected))


def test_names_of_equal_length_are_not_mistaken_for_each_other():
    decode = decoder(JOINTS, schema, None)
    for names in (["a", "b"], ["b", "a"], ["a", "b"]):
        data = serialize(JOINTS, {"name": names, "position": [1.0, 2.0]})
        assert decode(data).names == tuple(names)


def test_bytes_that_are_no_such_message_are_refused():
    data = serialize(JOINTS, {"name": ["a"], "position": [1.0], "effort": [1.0]})
    decode = decoder(JOINTS, schema, None)
    assert decode(data).effort == [1.0]
    for damaged in (b"\x00\x07" + data[2:], *(data[:size] for size in range(52))):
        with pytest.raises(InputError, match="not a sensor_msgs/msg/JointState"):
            decode(damaged)
    with pytest.raises(InputError, match="wstring"):
        decoder(JOINTS, lambda kind: {"name": "wstring"}, None)(data)


def marker_fields(frame, label, stamp_ns, numbers):
    marker = {
        "header": make.header(stamp_ns, frame),
        "text": label,
        "id": int(numbers[0]),
        "color": {"a": float(numbers[1])},
        "points": [make.vector(numbers[2:5])],
    }
    return {"markers": [marker, marker]}


@pytest.mark.parametrize("seed", range(30))
def test_a_template_writes_what_the_serialiser_writes(seed):
    random = np.random.default_rng(seed)
    fields = functools.partial(marker_fields, text(random), text(random))

    def ordinary(*values):
        return serialize(MARKERS, fields(*values))

    write = template(ordinary, 5)
    values = int(random.integers(2**60)), [int(random.integers(99)), 0.25, *random.normal(size=3)]
    assert write is not ordinary
    written = deserialize_message(write(*values), message_class(MARKERS))
    assert written == to_message(MARKERS, fields(*values))


def test_a_template_that_cannot_find_a_number_uses_the_serialiser():
    kind = "geometry_msgs/msg/PointStamped"

    def doubled(stamp_ns, numbers):
        return serialize(
            kind, {"header": make.header(stamp_ns, ""), "point": {"x": 2 * numbers[0]}}
        )

    assert deserialize_message(template(doubled, 1)(7, [1.5]), message_class(kind)).point.x == 3.0


def test_stale_bytes_in_the_padding_are_not_taken_for_numbers():
    fields, sent = functools.partial(marker_fields, "map", ""), [b""]

    def padded_with_the_last(*values):
        data = serialize(MARKERS, fields(*values))
        data += bytes(-len(data) % 4)
        sent.append(data)
        return data + sent[-2]

    for _ in range(3):
        write = template(padded_with_the_last, 5)
    first, second = (write(7, [number, 0.5, 1.0, 2.0, 3.0]) for number in (1, 2))
    assert sum(a != b for a, b in zip(first, second, strict=True)) == 2, "only the two ids differ"
