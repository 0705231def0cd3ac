"""CPU, latency and memory of the node beside its rivals. docs/performance.md gives the method."""

import argparse
import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import rclpy

from benchmarks import feeds, legged_filter
from benchmarks.rig import CORE_TOPICS, Tally, memory_mb, rigged
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.human.pressure import FEET
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.processes import private_network, ros_arguments
from centroidal_ros.ros.conversion import serialize
from centroidal_ros.settings import Settings

PARTS = ("robot", "kilohertz", "trot", "kinect", "people", "start", "overload", "soak")
VIEWER_TOPICS = {
    "centroidal/markers": "visualization_msgs/MarkerArray",
    "/tf": "tf2_msgs/TFMessage",
}
KINECT = {"input": "marker_array", "skeleton.layout": "kinect32", "body_mass": 70.0}
OTHER = "other checkout"
COPIES = 3  # of ours and of the other: two processes of one code differ by up to 4%
TURN_FRAMES = 1000  # at most; the rig has to hold all the answers
SOAK_FRAMES, SOAK_BATCH = 1_000_000, 50
HEADING = f"{'[µs]':23} CPU/frame  wrench: median     p99  all 7: median     p99  delivered  memory"

Contender = tuple[Sequence[str], Mapping[str, str]]  # a command, and the topics to subscribe to


def our_node(parameters: Mapping[str, object]) -> list[str]:
    return ["centroidal_ros.ros.node", *ros_arguments(parameters)]


def transport_floor(feed: feeds.Feed, topics: Mapping[str, str]) -> Contender:
    return ["benchmarks.rivals.floor", json.dumps(feed.types), json.dumps(topics)], topics


def every_topic(parameters: Mapping[str, object], feet: Sequence[str]) -> dict[str, str]:
    outputs = Outputs(Settings.from_parameters(parameters), serialize).topics(feet)
    topics = {each.name.replace("~", "centroidal"): each.type_name for each in outputs}
    return topics | {"/diagnostics": "diagnostic_msgs/DiagnosticArray"}


def _print_ratios(name: str, tally: Tally, other: Tally) -> None:
    wrench = np.median(tally.wrench_us) / np.median(other.wrench_us)
    core = np.median(tally.core_us) / np.median(other.core_us)
    print(
        f"{name}: CPU {tally.cpu_us / other.cpu_us:.2f}, "
        f"median latency {wrench:.2f} for the wrench and {core:.2f} for all seven"
    )


class Bench:
    def __init__(
        self, urdf: Path, tracks: list[RobotTrack], rounds: int, against: Path | None
    ) -> None:
        self._against = against
        self._urdf, self._tracks, self._rounds = urdf, tracks, rounds
        self._parameters = {"input": "joint_states", "urdf": str(urdf)}
        self._ours = our_node(self._parameters)

    def _rivals(self, feed: feeds.Feed) -> dict[str, Contender]:
        return {
            "plain node": (["benchmarks.rivals.plain", str(self._urdf)], CORE_TOPICS),
            "transport floor": transport_floor(feed, CORE_TOPICS),
        }

    def robot(self) -> None:
        """Seven topics at 250 Hz"""
        feed = feeds.robot_feed(self._tracks, 250)
        tallies = self._compare(feed, {"ours": (self._ours, CORE_TOPICS), **self._rivals(feed)})
        plain = tallies.pop("plain node")
        for name, tally in tallies.items():
            _print_ratios(f"{name} / plain node", tally, plain)

    def kilohertz(self) -> None:
        """Seven topics at 1 kHz"""
        contenders = {
            "ours": (self._ours, CORE_TOPICS),
            "ours, markers and /tf": (self._ours, CORE_TOPICS | VIEWER_TOPICS),
        }
        feed = feeds.robot_feed(self._tracks, 1000)
        self._compare(feed, contenders | self._rivals(feed))

    def trot(self) -> None:
        """A trotting Go2 on its IMU and joints, seven topics at 1 kHz"""
        if (found := feeds.go2()) is None:
            print("Skipped: set CENTROIDAL_TEST_DATA.")
            return
        urdf, tracks = found
        feed = feeds.trot_feed(tracks, 1000)
        given = {"input": "joint_states", "urdf": str(urdf), "base": "imu"}
        contenders = {
            "ours": (our_node(given), CORE_TOPICS),
            "ours, without efforts": (
                our_node(given | {"forces_from_efforts": False}),
                CORE_TOPICS,
            ),
            "transport floor": transport_floor(feed, CORE_TOPICS),
        }
        self._compare(feed, contenders)
        ours, plain, gap = legged_filter.compare(urdf, tracks)
        print(
            f"the filter alone, in a loop: {ours:.0f} µs a sample, {ours / plain:.2f} of the plain "
            f"filter's {plain:.0f}; their velocities are {1e3 * gap:.0f} mm/s apart"
        )

    def kinect(self) -> None:
        """A 32-joint MarkerArray at 30 Hz, every topic and marker out"""
        feed, topics = feeds.kinect_feed(30), every_topic(KINECT, FEET)
        per_frame = {name: kind for name, kind in topics.items() if name != "/diagnostics"}
        contenders = {
            "ours": (our_node(KINECT), topics),
            "receiving, rclpy.spin": (["benchmarks.rivals.receiver", "spin"], {}),
            "receiving, events": (["benchmarks.rivals.receiver"], {}),
        }
        tallies = self._compare(
            feed, contenders | {"transport floor": transport_floor(feed, per_frame)}
        )
        ours = tallies.pop("ours")
        for name, tally in tallies.items():
            print(f"ours / {name}: CPU {ours.cpu_us / tally.cpu_us:.2f}")

    def people(self) -> None:
        """Four people in a MarkerArray at 60 Hz"""
        feed, ids = feeds.kinect_feed(60, people=4), range(1, 5)
        ours = our_node(KINECT | {"skeleton.person_id": "all"})

        def for_each(topics: Mapping[str, str]) -> dict[str, str]:
            return {
                name if name in VIEWER_TOPICS else
                name.replace("centroidal/", f"centroidal/people/person_{person}/"): kind
                for person in ids
                for name, kind in topics.items()
            }  # fmt: skip

        contenders = {
            "seven topics each": (ours, for_each(CORE_TOPICS)),
            "every topic and marker": (ours, for_each(every_topic(KINECT, FEET))),
        }
        for name, tally in self._compare(feed, contenders).items():
            print(f"{name}: {tally.cpu_us * feed.rate / 1e6:.2f} of a core")

    def start(self) -> None:
        """From starting the process to its first message"""
        for name, command, feed in (
            ("robot", self._ours, feeds.robot_feed(self._tracks, 250)),
            ("person", our_node(KINECT), feeds.kinect_feed(30)),
        ):
            seconds = []
            for _ in range(3):
                with rigged(command, feed, CORE_TOPICS) as rig:
                    seconds.append((rig.await_first_wrench() - rig.created_ns) / 1e9)
            print(f"{name}: {min(seconds):.2f} to {max(seconds):.2f} s")

    def overload(self) -> None:
        """Every robot topic at 10 kHz, more than the node can take"""
        contender = self._ours, every_topic(self._parameters, ())
        self._compare(feeds.robot_feed(self._tracks, 10_000), {"ours": contender})

    def soak(self) -> None:
        """A million frames, as fast as the node answers"""
        queue = {"reliability": "reliable", "depth": 2 * SOAK_BATCH}
        lossless = {
            f"qos_overrides./soak/{topic}.subscription.{policy}": value
            for topic in ("odom", "joint_states")
            for policy, value in queue.items()
        }
        command, feed = our_node(self._parameters | lossless), feeds.robot_feed(self._tracks, 1000)
        with rigged(command, feed, CORE_TOPICS | VIEWER_TOPICS, "soak") as rig:
            rig.await_first_wrench()
            answered, mark = 0, SOAK_FRAMES // 100
            while answered < SOAK_FRAMES:
                answered += rig.exchange(SOAK_BATCH)
                if answered >= mark:
                    print(f"after {answered:9,} frames: {memory_mb(rig.pid):.1f} MB", flush=True)
                    mark = (answered // (SOAK_FRAMES // 4) + 1) * (SOAK_FRAMES // 4)

    def _compare(self, feed: feeds.Feed, contenders: Mapping[str, Contender]) -> dict[str, Tally]:
        """All run side by side and are fed in short turns, so that load affects them alike."""
        names = list(contenders)
        if self._against and "ours" in contenders:
            contenders = {OTHER: contenders["ours"], **contenders}
            names = [OTHER, *names, *["ours", OTHER] * (COPIES - 1)]
        tallies = {name: Tally() for name in contenders}
        with contextlib.ExitStack() as stack:
            rigs = []
            for name in names:
                command, topics = contenders[name]
                checkout = self._against if name == OTHER else None
                rig = stack.enter_context(rigged(command, feed, topics, "", checkout))
                rigs.append((name, rig))
                if topics:
                    rig.await_first_wrench()
                else:
                    rig.await_subscriber()
                rig.measure(1.0, Tally())
            for _ in range(self._rounds):
                for name, rig in rigs:
                    rig.measure(min(1.0, TURN_FRAMES / feed.rate), tallies[name])
                rigs.reverse()
        print(HEADING)
        for name, tally in tallies.items():
            timing = " " * 58
            if tally.delivered:
                wrench, core = np.percentile((tally.wrench_us, tally.core_us), (50, 99), 1).T
                timing = (
                    f"{wrench[0]:16.0f}{wrench[1]:8.0f}{core[0]:15.0f}{core[1]:8.0f}"
                    f"{tally.delivered / tally.frames:11.2%}"
                )
            print(f"{name:23}{tally.cpu_us:10.0f}{timing}{tally.memory_mb:5.0f} MB")
        if other := tallies.pop(OTHER, None):
            _print_ratios(f"ours / {OTHER}", tallies["ours"], other)
        return tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS[:-1], help="soak is slow")
    parser.add_argument("--rounds", type=int, default=12, help="turns of each contender")
    parser.add_argument("--against", type=Path, help="another checkout, to run beside this one")
    arguments = parser.parse_args()
    os.environ.update(private_network())
    rclpy.init(args=[])
    name, urdf, tracks = feeds.robot()
    print(f"Robot: {name}, {len(tracks[0].joint_names)} joints. {os.cpu_count()} cores.")
    bench = Bench(urdf, tracks, arguments.rounds, arguments.against)
    for part in (getattr(bench, name) for name in arguments.only):
        print(f"\n{part.__doc__}", flush=True)
        part()
    rclpy.try_shutdown()


if __name__ == "__main__":
    main()
