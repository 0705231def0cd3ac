"""The byte paths against rclpy's own serialiser, on seeded random messages."""

import functools
import string

import numpy as np
import pytest
from numpy.testing import assert_equal
from rclpy.serialization import deserialize_message

from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fast_paths import decoder
from centroidal_ros.messages.inputs import (
    base_sample,
    joint_sample,
    marker_points,
    pose_points,
    transforms_of,
)
from centroidal_ros.messages.inputs.robot import imu_sample
from centroidal_ros.messages.wire import Template
from centroidal_ros.ros.conversion import message_class, schema, serialize, to_message

JOINTS = "sensor_msgs/msg/JointState"
ODOMETRY = "nav_msgs/msg/Odometry"
MARKERS = "visualization_msgs/msg/MarkerArray"
UNRECOGNISED = "left to the ordinary path"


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


def poses(shape, random):
    listed = [make.pose(floats(random, 7)) for _ in range(shape.integers(1, 5))]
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
    frame = text(shape)
    return {
        "markers": [
            {
                "header": header(random, frame),
                "ns": text(shape),
                "id": int(random.integers(-5, 999)),
                "type": make.SPHERE,
                "pose": make.pose(floats(random, 7)),
                "text": text(shape),
            }
            for _ in range(shape.integers(1, 5))
        ]
    }


@pytest.mark.parametrize(
    ("kind", "create", "convert"),
    [
        (JOINTS, joints, joint_sample),
        (ODOMETRY, odometry, base_sample),
        ("sensor_msgs/msg/Imu", imu, imu_sample),
        (MARKERS, markers, marker_points),
        ("geometry_msgs/msg/PoseArray", poses, pose_points),
        ("tf2_msgs/msg/TFMessage", transforms, transforms_of),
    ],
)
def test_reading_bytes_equals_reading_objects(kind, create, convert):
    """Forty shapes take turns, so layouts are learnt and reused, and some share a size."""
    random = np.random.default_rng(0)
    decode = decoder(kind, schema, lambda data: UNRECOGNISED)
    for _ in range(300):
        data = serialize(kind, create(np.random.default_rng(random.integers(40)), random))
        expected = convert(deserialize_message(data, message_class(kind)))
        assert_equal(tuple(decode(data)), tuple(expected))


def test_names_of_equal_length_are_not_mistaken_for_each_other():
    decode = decoder(JOINTS, schema, lambda data: UNRECOGNISED)
    for names in (["a", "b"], ["b", "a"], ["a", "b"]):
        data = serialize(JOINTS, {"name": names, "position": [1.0, 2.0]})
        assert decode(data).names == tuple(names)


def test_what_is_not_recognised_takes_the_ordinary_path():
    def read(kind, data, schema=schema):
        return decoder(kind, schema, lambda data: UNRECOGNISED)(data)

    data = serialize(JOINTS, {"name": ["a"], "position": [1.0], "effort": [1.0]})
    assert read(JOINTS, data) != UNRECOGNISED
    assert read(JOINTS, b"\x00\x00" + data[2:]) == UNRECOGNISED  # big-endian
    assert read(JOINTS, data, lambda kind: {"name": "wstring"}) == UNRECOGNISED
    assert all(read(JOINTS, data[:size]) == UNRECOGNISED for size in range(52))
    joint = {"type": make.SPHERE}
    others = {"header": make.header(0, "b")}, {"type": make.TEXT}, {"action": make.DELETE}
    for content in ([], *([joint, joint | other] for other in others)):
        assert read(MARKERS, serialize(MARKERS, {"markers": content})) == UNRECOGNISED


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
    template = Template(lambda *values: serialize(MARKERS, fields(*values)), 5)
    values = int(random.integers(2**60)), [int(random.integers(99)), 0.25, *random.normal(size=3)]
    assert template.is_fast
    written = deserialize_message(template.write(*values), message_class(MARKERS))
    assert written == to_message(MARKERS, fields(*values))


def test_a_template_that_cannot_find_a_number_uses_the_serialiser():
    kind = "geometry_msgs/msg/PointStamped"

    def doubled(stamp_ns, numbers):
        return serialize(
            kind, {"header": make.header(stamp_ns, ""), "point": {"x": 2 * numbers[0]}}
        )

    template = Template(doubled, 1)
    assert not template.is_fast
    assert deserialize_message(template.write(7, [1.5]), message_class(kind)).point.x == 3.0


def test_stale_bytes_in_the_padding_are_not_taken_for_numbers():
    fields, sent = functools.partial(marker_fields, "map", ""), [b""]

    def padded_with_the_last(*values):
        data = serialize(MARKERS, fields(*values))
        data += bytes(-len(data) % 4)
        sent.append(data)
        return data + sent[-2]

    for _ in range(3):
        template = Template(padded_with_the_last, 5)
    first, second = (template.write(7, [number, 0.5, 1.0, 2.0, 3.0]) for number in (1, 2))
    assert sum(a != b for a, b in zip(first, second, strict=True)) == 2, "only the two ids differ"
