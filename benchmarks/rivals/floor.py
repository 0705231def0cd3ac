"""Transport alone: takes bytes, and answers the last input topic with bytes on every output.

Its arguments are two JSON objects of types by topic: the inputs and the outputs.
"""

import json
import sys

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from centroidal_ros.ros.conversion import message_class, schema, serialize
from centroidal_ros.ros.runtime import run_node

_STAMP_END = 12  # bytes of encoding and stamp, in a message that starts with a header


def create() -> Node:
    node = Node("centroidal")
    inputs, outputs = map(json.loads, sys.argv[1:3])
    *others, trigger = inputs
    echo = "header" in schema(inputs[trigger])
    replies = [
        (node.create_publisher(message_class(kind), topic, 10).publish, serialize(kind, {}))
        for topic, kind in outputs.items()
    ]

    def answer(data: bytes) -> None:
        for publish, reply in replies:
            publish(data[:_STAMP_END] + reply[_STAMP_END:] if echo else reply)

    for topic, kind in inputs.items():
        callback = (lambda data: None) if topic in others else answer
        node.create_subscription(
            message_class(kind), topic, callback, qos_profile_sensor_data, raw=True
        )
    return node


if __name__ == "__main__":
    sys.exit(run_node(create))
