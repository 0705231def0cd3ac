"""Feeds a node in another process over DDS, and measures it from outside."""

import contextlib
import itertools
import math
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rclpy

from benchmarks.feeds import Feed, leading_stamp_ns
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.processes import python_process
from centroidal_ros.ros.conversion import message_class

CORE_TOPICS = {
    f"centroidal/{name}": f"geometry_msgs/{kind}Stamped"
    for name, kind in {
        "wrench": "Wrench",
        "momentum": "Twist",
        "com": "Point",
        "xcom": "Point",
        "zmp": "Point",
        "cmp": "Point",
        "inertia": "Inertia",
    }.items()
}
_CORE_NAMES = tuple(topic.removeprefix("centroidal") for topic in CORE_TOPICS)
_DEPTH = 5000  # Fast DDS's default limit
_TIMEOUT = 60.0  # [s]
_MARGIN = 0.15  # [s] of input before and after a turn: it warms the node up, and flushes its lag
_serial = itertools.count()


@dataclass
class Tally:
    """What one node did, summed over rounds."""

    frames: int = 0
    delivered: int = 0
    cpu_s: float = 0.0
    memory_mb: float = 0.0
    wrench_us: list[float] = field(default_factory=list)  # latencies
    core_us: list[float] = field(default_factory=list)  # until the last of the core topics

    @property
    def cpu_us(self) -> float:
        """Per frame answered, so that a node gains nothing by dropping frames."""
        return 1e6 * self.cpu_s / (self.delivered or self.frames)


class Rig:
    """Takes outputs only between runs, dated by DDS, so that it competes little for the CPU."""

    def __init__(self, peer: Any, feed: Feed, topics: Mapping[str, str]) -> None:
        self._feed = feed
        self._frame = self.pid = 0
        self._core = [topic for topic in topics if topic.endswith(_CORE_NAMES)]
        # Of several people's, the last one's.
        self._wrench = next((each for each in self._core[::-1] if each.endswith("/wrench")), "")
        self._subscriptions: dict[str, Any] = {}
        self.publishers = [
            peer.create_publisher(message_class(kind), topic, 100)
            for topic, kind in feed.types.items()
        ]
        for topic, kind in topics.items():
            self._subscriptions[topic] = peer.create_subscription(
                message_class(kind), topic, lambda data: None, _DEPTH, raw=True
            )
        self.created_ns = time.time_ns()

    def send(self, frames: int, rate: float) -> dict[int, int]:
        """Returns, by stamp, when each frame's last message was sent [ns]."""
        sent, due = {}, time.perf_counter()
        for _ in range(frames):
            stamp_ns, messages = self._feed.frame(self._frame)
            self._frame += 1
            # After a stall of our own, a burst would measure the rig and not the node.
            due = max(due + 1 / rate, time.perf_counter() - 1 / rate)
            time.sleep(max(0.0, due - time.perf_counter()))
            for publisher, data in zip(self.publishers, messages, strict=True):
                sent[stamp_ns] = time.time_ns()
                publisher.publish(data)
        return sent

    def collect(self) -> dict[str, dict[int, int]]:
        """By topic and stamp, when each waiting message arrived [ns]."""
        arrivals: dict[str, dict[int, int]] = defaultdict(dict)
        for topic, each in self._subscriptions.items():
            with each.handle:
                while taken := each.handle.take_message(each.msg_type, True):
                    arrivals[topic][leading_stamp_ns(taken[0])] = taken[1]["received_timestamp"]
        return arrivals

    def await_first_wrench(self) -> int:
        """Feed until the node answers. Returns when anything first arrived [ns]."""
        first_ns, deadline = [], time.monotonic() + _TIMEOUT
        while time.monotonic() < deadline:
            self.send(5, self._feed.rate)
            arrivals = self.collect()
            first_ns += [min(times.values()) for times in arrivals.values()]
            if self._wrench in arrivals:
                return min(first_ns)
        raise TimeoutError("the node never published a wrench")

    def await_subscriber(self) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while not self.publishers[-1].get_subscription_count():
            if time.monotonic() > deadline:
                raise TimeoutError("the node never subscribed")
            time.sleep(0.05)

    def exchange(self, frames: int) -> int:
        """Send a burst and wait for its last wrench. Returns how many wrenches came."""
        last_ns, deadline = max(self.send(frames, math.inf)), time.monotonic() + _TIMEOUT
        answered: dict[int, int] = {}
        while last_ns not in answered:
            if time.monotonic() > deadline:
                raise TimeoutError("the node stopped answering")
            time.sleep(0.001)
            answered |= self.collect()[self._wrench]
        return len(answered)

    def measure(self, seconds: float, tally: Tally) -> None:
        rate = self._feed.rate
        margin = round(_MARGIN * rate)
        self.send(margin, rate)
        cpu_s = cpu_seconds(self.pid)
        sent = self.send(round(seconds * rate), rate)
        tally.cpu_s += cpu_seconds(self.pid) - cpu_s
        self.send(margin, rate)
        time.sleep(0.02)
        arrivals = self.collect()
        tally.frames += len(sent)
        tally.memory_mb = max(tally.memory_mb, memory_mb(self.pid))
        for stamp_ns in sent.keys() & arrivals[self._wrench].keys():
            last_ns = max(arrivals[topic].get(stamp_ns, 0) for topic in self._core)
            tally.delivered += 1
            tally.wrench_us.append((arrivals[self._wrench][stamp_ns] - sent[stamp_ns]) / 1e3)
            tally.core_us.append((last_ns - sent[stamp_ns]) / 1e3)


@contextlib.contextmanager
def rigged(
    command: Sequence[str],
    feed: Feed,
    topics: Mapping[str, str],
    namespace: str = "",
    checkout: Path | None = None,
) -> Iterator[Rig]:
    """`python -m command` and its rig, in a namespace of their own. It runs `checkout`'s code."""
    namespace = namespace or f"bench_{next(_serial)}"
    remaps = ["--ros-args", "-r", f"__ns:=/{namespace}", "-r", "/tf:=tf"]
    remaps += "-r", "/diagnostics:=diagnostics"
    peer = rclpy.create_node("rig", cli_args=remaps)
    try:
        rig = Rig(peer, feed, topics)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with python_process(*command, *remaps, cwd=checkout, **quiet) as process:
            rig.pid = process.pid
            yield rig
    finally:
        peer.destroy_node()


def cpu_seconds(pid: int) -> float:
    """Of all a process's threads, DDS's included."""
    return time.clock_gettime_ns(~pid << 3 | 2) / NS_PER_S  # Linux's clock_getcpuclockid


def memory_mb(pid: int) -> float:
    resident_pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6
