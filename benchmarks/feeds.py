"""Endless input for the benchmarks, serialised beforehand."""

import os
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import interp1d

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.demo.biped import URDF_PATH, biped_track
from centroidal_ros.demo.person import KEYPOINTS, person_track
from centroidal_ros.human.inputs.layouts import Layout, load_layout
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.playback import to_message
from centroidal_ros.recordings.formats import open_recording
from centroidal_ros.recordings.recording import ReadOptions
from centroidal_ros.ros.conversion import serialize
from centroidal_ros.settings import Settings

CAMERA_NOISE = 0.01  # [m]
_ROBOT_SPAN = 1.0, 3.0  # [s] of the recording, played there and back
_STRIDES = 2.2, 3.96  # [s]: four strides of the Go2's straight trot, which follow from each other
_START_NS = 100 * NS_PER_S
_STAMP = struct.Struct("<iI")
_BLANK_NS = 0x5EC07A31 * NS_PER_S + 0x2B3C4D5E  # stands in for the stamp until a frame is sent
_BLANK = _STAMP.pack(*divmod(_BLANK_NS, NS_PER_S))


@dataclass
class Feed:
    """A cycle of frames, each one message per topic, with stamps that run on."""

    rate: float  # [Hz]
    types: dict[str, str]  # by topic, in the order of sending
    cycle: list[list[bytes]]

    def frame(self, index: int) -> tuple[int, list[bytes]]:
        stamp_ns = _START_NS + round(index * NS_PER_S / self.rate)
        stamp = _STAMP.pack(*divmod(stamp_ns, NS_PER_S))
        messages = self.cycle[index % len(self.cycle)]
        return stamp_ns, [data.replace(_BLANK, stamp) for data in messages]


def leading_stamp_ns(data: bytes) -> int:
    """The stamp of a serialised message that starts with a header."""
    sec, nanosec = _STAMP.unpack_from(data.ljust(12), 4)
    return sec * NS_PER_S + nanosec


def robot() -> tuple[str, Path, list[RobotTrack]]:
    """Name, URDF and motion: the G1's where the test data is at hand, else the demo biped's."""
    folder = Path(os.environ.get("CENTROIDAL_TEST_DATA", "")) / "robot/g1_simulated"
    if not folder.is_dir():
        return "demo biped (set CENTROIDAL_TEST_DATA for the G1)", URDF_PATH, [biped_track()]
    options = ReadOptions({"urdf": str(folder / "robot.urdf")})
    recording = open_recording(str(folder / "state.csv"), options, Health())
    return "Unitree G1", folder / "robot.urdf", list(recording.tracks())


def duration(tracks: list[RobotTrack]) -> float:
    """[s]"""
    return (tracks[-1].stamps_ns[-1] - tracks[0].stamps_ns[0]) / NS_PER_S


def resampled(tracks: list[RobotTrack], times: Array) -> RobotTrack:
    """At times [s] from their start, without foot sensors, and with its stamps left blank."""
    stamps_ns = np.concatenate([track.stamps_ns for track in tracks])
    seconds = (stamps_ns - stamps_ns[0]) / NS_PER_S
    signals: dict[str, Any] = {
        name: interp1d(seconds, np.concatenate([vars(t)[name] for t in tracks]), axis=0)(times)
        for name, value in vars(tracks[0]).items()
        if np.ndim(value) == 2
    }
    if (quats := signals.get("base_quat_xyzw")) is not None:
        quats /= np.linalg.norm(quats, axis=1, keepdims=True)
    return replace(tracks[0], stamps_ns=np.full(len(times), _BLANK_NS), foot_wrenches={}, **signals)


def robot_feed(tracks: list[RobotTrack], rate: float) -> Feed:
    there = np.arange(*_ROBOT_SPAN, 1 / rate)
    track = resampled(tracks, np.concatenate((there, there[::-1])))
    track.joint_velocity[len(there) :] *= -1
    track.base_twist[len(there) :] *= -1
    return serialised(track, rate)


def go2() -> tuple[Path, list[RobotTrack]] | None:
    """The simulated Go2's URDF, and what its sensors read in a trot. None without the test data."""
    data = Path(os.environ.get("CENTROIDAL_TEST_DATA", ""))
    path, urdf = data / "legged/go2_trot_simulated/sensors.csv", data / "urdf/go2_description.urdf"
    if not path.is_file():
        return None
    return urdf, list(
        open_recording(str(path), ReadOptions({"urdf": str(urdf)}), Health()).tracks()
    )


def trot_feed(tracks: list[RobotTrack], rate: float) -> Feed:
    """The Go2's IMU, and its joints with efforts."""
    return serialised(resampled(tracks, np.arange(*_STRIDES, 1 / rate)), rate)


def serialised(track: RobotTrack, rate: float) -> Feed:
    """For a track with two messages an instant."""
    messages = [to_message(sample) for sample in track.samples()]
    data = [serialize(kind, fields) for _, kind, fields in messages]
    cycle = [data[start : start + 2] for start in range(0, len(data), 2)]
    return Feed(rate, {topic: kind for topic, kind, _ in messages[:2]}, cycle)


def tracked_person(layout_name: str, rate: float) -> tuple[Layout, Array]:
    """The demo person there and back, (N, K, 3) [m], as a noisy tracker with that layout sees it.

    Keypoints that our model does not use sit at the hip.
    """
    track, own = person_track(), Layout.from_names(KEYPOINTS)
    layout = load_layout(Settings(layout=layout_name))
    times = (track.stamps_ns - track.stamps_ns[0]) / NS_PER_S
    motion = interp1d(times, track.positions, "cubic", axis=0)(np.arange(0, times[-1], 1 / rate))
    motion = np.concatenate((motion, motion[::-1]))
    points = np.repeat(motion[:, own.sources["left_hip"]], len(layout.names), axis=1)
    for point in layout.sources.keys() & own.sources.keys():
        points[:, layout.sources[point]] = motion[:, own.sources[point]].mean(axis=1, keepdims=True)
    return layout, points + np.random.default_rng(0).normal(0, CAMERA_NOISE, points.shape)


def kinect_feed(rate: float, people: int = 1) -> Feed:
    """Several people walk side by side, each at another stage of the motion."""
    kind, header = "visualization_msgs/msg/MarkerArray", make.header(_BLANK_NS, "world")
    joint = {"header": header, "type": make.SPHERE, "scale": make.vector([0.05] * 3)}
    motion, cycle = tracked_person("kinect32", rate)[1], []
    crowd = [
        np.roll(motion, round(3 * rate * n), axis=0) + np.array((0, n, 0)) for n in range(people)
    ]
    for bodies in np.stack(crowd, axis=1).tolist():
        markers = [
            joint | {"id": 100 * person + index, "pose": make.pose([*point, 0, 0, 0, 1])}
            for person, points in enumerate(bodies, 1)
            for index, point in enumerate(points)
        ]
        cycle.append([serialize(kind, {"markers": markers})])
    return Feed(rate, {"skeleton": kind}, cycle)
