"""CPU, latency and memory of the node beside its rivals. docs/performance.md gives the method."""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import rclpy

from benchmarks import feeds, offline
from benchmarks.rig import CORE_TOPICS, WRENCH, Tally, memory_mb, rigged
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.human.feet import FEET
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.processes import private_network, ros_arguments
from centroidal_ros.ros.conversion import serialize
from centroidal_ros.settings import Settings

PARTS = ("robot", "kilohertz", "kinect", "offline", "start", "overload", "soak")
VIEWER_TOPICS = {
    "/centroidal/markers": "visualization_msgs/MarkerArray",
    "/tf": "tf2_msgs/TFMessage",
}
KINECT = {"input": "marker_array", "skeleton.layout": "kinect32", "body_mass": 70.0}
SOAK_FRAMES, SOAK_BATCH = 1_000_000, 50

Contender = tuple[Sequence[str], Mapping[str, str]]  # a command, and the topics to subscribe to


def our_node(parameters: Mapping[str, object]) -> list[str]:
    return ["centroidal_ros.ros.node", *ros_arguments(parameters)]


class Bench:
    def __init__(self, urdf: Path, tracks: list[RobotTrack], rounds: int, seconds: float) -> None:
        self._urdf, self._tracks, self._rounds, self._seconds = urdf, tracks, rounds, seconds
        self._parameters = {"input": "joint_states", "urdf": str(urdf)}
        self._ours = our_node(self._parameters)
        self._rivals = {
            "plain node": (["benchmarks.rivals.plain", str(urdf)], CORE_TOPICS),
            "transport floor": (["benchmarks.rivals.floor"], CORE_TOPICS),
        }

    def robot(self) -> None:
        """Seven topics at 250 Hz"""
        feed = feeds.robot_feed(self._tracks, 250)
        tallies = self._compare(feed, {"ours": (self._ours, CORE_TOPICS), **self._rivals})
        plain = tallies.pop("plain node")
        for name, tally in tallies.items():
            cpu, latency = tally.cpu_us / plain.cpu_us, tally.latency_us(50) / plain.latency_us(50)
            print(f"{name} / plain node: CPU {cpu:.2f}, median latency {latency:.2f}")

    def kilohertz(self) -> None:
        """Seven topics at 1 kHz"""
        contenders = {
            "ours": (self._ours, CORE_TOPICS),
            "ours, markers and /tf": (self._ours, CORE_TOPICS | VIEWER_TOPICS),
        }
        self._compare(feeds.robot_feed(self._tracks, 1000), contenders | self._rivals)

    def kinect(self) -> None:
        """A 32-joint MarkerArray at 30 Hz, every topic and marker out"""
        outputs = Outputs(Settings.from_parameters(KINECT), serialize).topics(FEET)
        topics = {each.name.replace("~", "/centroidal"): each.type_name for each in outputs}
        topics["/diagnostics"] = "diagnostic_msgs/DiagnosticArray"
        contenders = {
            "ours": (our_node(KINECT), topics),
            "only receiving objects": (["benchmarks.rivals.receiver"], {}),
        }
        ours, receiver = self._compare(feeds.kinect_feed(30), contenders).values()
        print(f"ours / only receiving objects: CPU {ours.cpu_us / receiver.cpu_us:.2f}")

    def offline(self) -> None:
        """Recordings"""
        frame, ccrba = offline.robot_frame(self._urdf, self._tracks)
        print(f"robot frame with contacts and margins: {frame:.1f} µs, {frame / ccrba:.1f} × ccrba")
        for options in ((), ("--lag", "0.1")):
            command = " ".join(("analyze", *options))
            speed = offline.analyze_speed(*options)
            print(f"{command}, 10 min of 33 keypoints at 60 Hz: {speed:.0f} × real time")

    def start(self) -> None:
        """From starting the process to its first message"""
        for name, command, feed in (
            ("robot", self._ours, feeds.robot_feed(self._tracks, 250)),
            ("person", our_node(KINECT), feeds.kinect_feed(30)),
        ):
            seconds = []
            for _ in range(self._rounds):
                with rigged(command, feed, CORE_TOPICS) as (rig, _, start_ns):
                    seconds.append((rig.await_first_wrench() - start_ns) / 1e9)
            print(f"{name}: {min(seconds):.2f} to {max(seconds):.2f} s")

    def overload(self) -> None:
        """Every robot topic at 10 kHz, more than the node can take"""
        settings = Settings.from_parameters(self._parameters)
        outputs = Outputs(settings, serialize).topics(())
        topics = {each.name.replace("~", "/centroidal"): each.type_name for each in outputs}
        self._compare(feeds.robot_feed(self._tracks, 10_000), {"ours": (self._ours, topics)}, 0.3)

    def soak(self) -> None:
        """A million frames, as fast as the node answers"""
        queue = {"reliability": "reliable", "depth": 2 * SOAK_BATCH}
        lossless = {
            f"qos_overrides./{topic}.subscription.{policy}": value
            for topic in ("odom", "joint_states")
            for policy, value in queue.items()
        }
        command, feed = our_node(self._parameters | lossless), feeds.robot_feed(self._tracks, 1000)
        with rigged(command, feed, CORE_TOPICS | VIEWER_TOPICS) as (rig, pid, _):
            rig.await_first_wrench()
            answered, mark = 0, SOAK_FRAMES // 100
            while answered < SOAK_FRAMES:
                answered += rig.exchange(SOAK_BATCH)
                if answered >= mark:
                    print(f"after {answered:9,} frames: {memory_mb(pid):.1f} MB", flush=True)
                    mark = (answered // (SOAK_FRAMES // 4) + 1) * (SOAK_FRAMES // 4)

    def _compare(
        self, feed: feeds.Feed, contenders: Mapping[str, Contender], seconds: float = 0.0
    ) -> dict[str, Tally]:
        """The contenders take turns, so that each meets the machine's moods alike."""
        tallies = {name: Tally() for name in contenders}
        for _ in range(self._rounds):
            for name, (command, topics) in contenders.items():
                with rigged(command, feed, topics) as (rig, pid, _):
                    if WRENCH in topics:
                        rig.await_first_wrench()
                    else:
                        rig.await_subscriber()
                    rig.measure(pid, seconds or self._seconds, tallies[name])
        print(f"{'':24}{'CPU/frame':>11}{'median':>10}{'p99':>10}{'delivered':>11}{'memory':>9}")
        for name, tally in tallies.items():
            timing = (
                f"{tally.latency_us(50):7.0f} µs{tally.latency_us(99):7.0f} µs"
                f"{tally.delivered / tally.frames:11.2%}"
            )
            timing = timing if tally.delivered else " " * len(timing)
            print(f"{name:24}{tally.cpu_us:8.0f} µs{timing}{tally.memory_mb:6.0f} MB")
        return tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS[:-1], help="soak is slow")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4.0, help="per contender and round")
    arguments = parser.parse_args()
    os.environ.update(private_network())
    rclpy.init(args=[])
    name, urdf, tracks = feeds.robot()
    print(f"Robot: {name}, {len(tracks[0].joint_names)} joints. {os.cpu_count()} cores.")
    bench = Bench(urdf, tracks, arguments.rounds, arguments.seconds)
    for part in (getattr(bench, name) for name in arguments.only):
        print(f"\n{part.__doc__}", flush=True)
        part()
    rclpy.try_shutdown()


if __name__ == "__main__":
    main()
