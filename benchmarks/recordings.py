"""Time and memory of `centroidal analyze` on a robot's long recording, in each kind of file."""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import feeds
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.recordings.bags.writer import writing_bag

RATE = 500  # [Hz]
_BASE_COLUMNS = {"position": "xyz", "orientation": "xyzw", "linear_velocity": "xyz"}
_BASE_COLUMNS |= {"angular_velocity": "xyz"}


def write_csv(track: RobotTrack, frames: int, path: Path) -> None:
    names = [f"base.{name}.{axis}" for name, axes in _BASE_COLUMNS.items() for axis in axes]
    names += [f"{joint}.{kind}" for kind in ("position", "velocity") for joint in track.joint_names]
    signals = track.base_position, track.base_quat_xyzw, track.base_twist
    table = np.hstack((*signals, track.joint_position, track.joint_velocity))
    rows = [",".join(f"{value:.8g}" for value in row) for row in table.tolist()]
    with path.open("w") as file:
        file.write(",".join(["time", *names]) + "\n")
        file.writelines(
            f"{frame / RATE:.3f},{rows[frame % len(rows)]}\n" for frame in range(frames)
        )


def write_bag(storage: str, track: RobotTrack, frames: int, path: Path) -> None:
    feed = feeds.serialised(track, RATE)
    with writing_bag(path, storage) as bag:
        for frame in range(frames):
            stamp_ns, messages = feed.frame(frame)
            for (topic, kind), data in zip(feed.types.items(), messages, strict=True):
                bag.write(stamp_ns, f"/{topic}", kind, data)


def write_clip(track: RobotTrack, frames: int, path: Path) -> None:
    """As GMR stores one."""
    signals = track.base_position, track.base_quat_xyzw, track.joint_position
    arrays = (np.resize(each, (frames, each.shape[1])) for each in signals)
    clip = dict(zip(("root_pos", "root_rot", "dof_pos"), arrays, strict=True))
    with path.open("wb") as file:
        pickle.dump(clip | {"fps": RATE, "dof_names": list(track.joint_names)}, file)


WRITERS: dict[str, Callable[[RobotTrack, int, Path], None]] = {
    "csv": write_csv,
    "mcap": partial(write_bag, "mcap"),
    "db3": partial(write_bag, "sqlite3"),
    "pkl": write_clip,
}


def start_analysis(source: Path, urdf: Path, checkout: Path) -> subprocess.Popen:
    """With `checkout`'s code, into a table and a report beside the source."""
    result = tempfile.mkdtemp(dir=source.parent)
    command = [sys.executable, "-m", "centroidal_ros", "analyze", source, "--urdf", urdf]
    command += ["-o", f"{result}/out.csv", "--report", f"{result}/out.html"]
    return subprocess.Popen(
        command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def cost(process: subprocess.Popen) -> tuple[float, float]:
    """CPU time [s] and peak resident memory [MB], once it has ended."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, process.args)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60.0)
    parser.add_argument("--only", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--against", type=Path, help="another checkout, to run beside this one")
    arguments = parser.parse_args()
    name, urdf, tracks = feeds.robot()
    track = feeds.resampled(tracks, np.arange(0.0, feeds.duration(tracks), 1 / RATE))
    checkouts = [Path(__file__).parents[1], *filter(None, [arguments.against])]
    frames = round(arguments.minutes * 60 * RATE)
    print(f"{name}, {arguments.minutes:g} minutes at {RATE} Hz")
    for suffix in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, f"recording.{suffix}")
            with ProcessPoolExecutor(1) as writer:  # our own peak memory would count as a child's
                writer.submit(WRITERS[suffix], track, frames, source).result()
            processes = [start_analysis(source, urdf.resolve(), each) for each in checkouts]
            (seconds, memory), *others = map(cost, processes)
            text = (
                f"{suffix}, {source.stat().st_size / 1e9:.2f} GB: {seconds:.1f} s, {memory:.0f} MB"
            )
        for other_seconds, other_memory in others:
            text += f"; ours / other checkout: CPU {seconds / other_seconds:.2f}"
            text += f", memory {memory / other_memory:.2f}"
        print(text, flush=True)


if __name__ == "__main__":
    main()
