"""The real node in a process of its own, and a listener to watch it with."""

import contextlib
import gc
import itertools
import signal
import subprocess
import tempfile
import time
from collections import defaultdict

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message

from centroidal_ros.processes import python_process, ros_arguments
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.ros.node import RECOUNT_AFTER, CentroidalNode
from centroidal_ros.ros.runtime import ros_session

PATIENCE = 120.0  # [s]; only a failing test waits this long
DEEP = 10_000
IN_FLIGHT = 200  # messages; Fast DDS's shared memory has room for 512
_serial = itertools.count()


def lossless(inputs=(), outputs=()):
    """Parameters that make these topics reliable and deep, so a slow machine loses nothing."""
    parameters = {f"qos_overrides.{topic}.publisher.depth": DEEP for topic in outputs}
    for topic in inputs:
        parameters[f"qos_overrides.{topic}.subscription.reliability"] = "reliable"
        parameters[f"qos_overrides.{topic}.subscription.depth"] = DEEP
    return parameters


class RunningNode:
    """Publishes to the node, and keeps what it sends."""

    def __init__(self, process, log, peer, executor):
        self.process, self.peer = process, peer
        self.name = ""  # of the node, if it is one that answers calls
        self._log, self._executor = log, executor
        self._received = defaultdict(list)
        self._types, self._publishers = {}, {}
        self._sent = 0

    def subscribe(self, topics):
        """To {topic: type name}, which need not exist yet."""
        for topic, kind in topics.items():
            self._types[topic] = message_class(kind)
            keep = self._received[topic].append
            self.peer.create_subscription(self._types[topic], topic, keep, DEEP, raw=True)

    def listen(self, topics):
        """Subscribe, and wait until the node knows."""
        self.subscribe(topics)
        self.wait(lambda: all(self.peer.count_publishers(topic) for topic in topics))
        self.catch_up()
        self.pause(2 * RECOUNT_AFTER)

    def offer(self, topic):
        """The type and QoS of a topic's one publisher, whom we may discover late."""
        self.wait(lambda: self.peer.count_publishers(topic))
        (publisher,) = self.peer.get_publishers_info_by_topic(topic)
        return publisher

    def catch_up(self):
        """Wait until the node has our endpoints and messages. That we know it does not mean that
        it knows us; but it learns in order, so its reply to a new client shows that it does.
        """
        if self.name:
            self.call(GetParameters, f"{self.name}/get_parameters", GetParameters.Request())

    def publisher(self, topic, kind, qos=None):
        if topic not in self._publishers:
            qos = qos or QoSProfile(depth=DEEP)
            self._publishers[topic] = self.peer.create_publisher(message_class(kind), topic, qos)
            self.wait(self._publishers[topic].get_subscription_count)
            self.catch_up()
        return self._publishers[topic]

    def send(self, topic, kind, fields):
        self.publish(self.publisher(topic, kind), to_message(kind, fields))

    def publish(self, publisher, message):
        """At the node's pace: what overflows is sent again, but after later topics' messages."""
        publisher.publish(message)
        self._sent += 1
        if self._sent % IN_FLIGHT == 0:
            self.catch_up()

    def count(self, topic):
        return len(self._received[topic])

    def messages(self, topic):
        return [deserialize_message(data, self._types[topic]) for data in self._received[topic]]

    def call(self, service_type, name, request):
        client = self.peer.create_client(service_type, name)
        self.wait(client.service_is_ready)
        reply = None
        while reply is None:  # a server drops its reply to a client that it has yet to discover
            future, again = client.call_async(request), time.monotonic() + 2.0
            self.wait(lambda f=future, t=again: f.done() or time.monotonic() > t)
            reply = future.result()
        self.peer.destroy_client(client)
        return reply

    def log(self):
        with open(self._log.name) as file:
            return file.read()

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.process.poll() is None or condition(), f"the node ended:\n{self.log()}"
            assert time.monotonic() < deadline, f"waited in vain; the node said:\n{self.log()}"
            self._executor.spin_once(timeout_sec=0.05)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)


@contextlib.contextmanager
def watching(process, log):
    """A `RunningNode` for any process whose output goes to the named file `log`."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    peer = rclpy.create_node(f"test_peer_{next(_serial)}", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(peer)
    try:
        yield RunningNode(process, log, peer, executor)
    finally:
        executor.shutdown()
        peer.destroy_node()
        rclpy.shutdown(context=context)


@contextlib.contextmanager
def running_node(parameters, *arguments, module="centroidal_ros.ros.node"):
    """Start the node. On leaving, check that Ctrl-C ends it cleanly and that nothing broke."""
    command = module, *ros_arguments(parameters), *arguments
    with tempfile.NamedTemporaryFile() as log:
        output = {"stdout": log, "stderr": subprocess.STDOUT}
        with python_process(*command, **output) as process, watching(process, log) as node:
            placed = (str(word) for word in arguments if str(word).startswith("__ns:="))
            node.name = next(placed, "").removeprefix("__ns:=").rstrip("/") + "/centroidal"
            yield node
            process.send_signal(signal.SIGINT)
            process.wait(PATIENCE)
        assert process.returncode == 0, node.log()
        assert "Traceback" not in node.log(), node.log()


@contextlib.contextmanager
def node_in_this_process(parameters, *arguments):
    """The node itself, started but not spun. It spares a test of start-up a process's imports."""
    with ros_session([*ros_arguments(parameters), *map(str, arguments)]) as session:
        node = CentroidalNode()
        gc.unfreeze()
        session.executor.add_node(node)
        yield node
