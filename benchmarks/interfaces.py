"""CPU time of each interface but the node, on a short and a long input, as a Markdown table."""

import argparse
import contextlib
import io
import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pinocchio as pin

import centroidal_ros as cr
from benchmarks import feeds, recordings
from centroidal_ros.cli.main import main as centroidal
from centroidal_ros.recordings.bags.writer import writing_bag
from examples.make_c3d import write_trial

SHORT, LONG = 600, 15_000  # frames; skeletons, where there are several people
CROWD = 30
OUTPUTS = {
    "to a table": "-o out.csv",
    "`--lag`": "--lag 0.1 -o out.csv",
    "`--foot-forces`": "--foot-forces -o out.csv",
    "to OpenSim's loads": "-o out.mot",
    "to a bag": "-o out.mcap",
    "`--report --steps --json`": "--report out.html --steps steps.csv --json out.json",
}
Case = tuple[str, Callable[[], object]]


def command(folder: Path, *words: object) -> None:
    """In this process, so without start-up. Outputs go to a new folder."""
    place = Path(tempfile.mkdtemp(dir=folder))
    words = tuple(place / w if str(w).startswith(("out.", "steps.")) else w for w in words)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        if centroidal(list(map(str, words))):
            raise RuntimeError(f"centroidal {words} failed")


def robot_cases(folder: Path, frames: int) -> Iterator[Case]:
    _, urdf, tracks = feeds.robot()
    track = feeds.resampled(tracks, np.arange(0.0, feeds.duration(tracks), 1 / recordings.RATE))
    for suffix, write in recordings.WRITERS.items():
        write(track, frames, folder / f"robot.{suffix}")
    robot, names = cr.Robot(urdf), list(track.joint_names)
    order, rows = [names.index(name) for name in robot.joint_names], np.arange(frames)
    pose, twist, q, v = (
        each.take(rows, axis=0, mode="wrap")
        for each in (
            np.hstack((track.base_position, track.base_quat_xyzw)),
            track.base_twist,
            track.joint_position[:, order],
            track.joint_velocity[:, order],
        )
    )
    joints = np.stack((q, v), axis=1).tolist()
    named = [[dict(zip(robot.joint_names, each, strict=True)) for each in row] for row in joints]

    def live() -> None:
        estimator = cr.RobotEstimator(urdf)
        for row, (positions, velocities) in enumerate(named):
            now = row / recordings.RATE
            for state in estimator.update(now, positions, velocities, pose[row], twist[row]):
                _ = state.xcom

    yield "`Robot.evaluate`", lambda: robot.evaluate(pose, q, twist, v).xcom
    yield "`RobotEstimator.update`", live
    yield "`cr.analyze`", partial(cr.analyze, folder / "robot.csv", urdf=urdf)
    analyze = partial(command, folder, "analyze", "--urdf", urdf)
    for name, words in OUTPUTS.items():
        yield f"`analyze` {name}", partial(analyze, folder / "robot.csv", *words.split())
    for name, suffix in ("MCAP", "mcap"), ("SQLite", "db3"), ("a clip", "pkl"):
        yield (
            f"`analyze` from {name}",
            partial(analyze, folder / f"robot.{suffix}", "-o", "out.csv"),
        )


def write_keypoints(path: Path, names: list[str], points: np.ndarray, frames: int) -> None:
    rows = np.resize(points.reshape(len(points), -1), (frames, points[0].size))
    heading = ",".join(["time", *(f"{name}_{axis}" for name in names for axis in "xyz")])
    np.savetxt(path, np.c_[np.arange(frames) / 60, rows], "%.6f", ",", header=heading, comments="")


def person_cases(folder: Path, frames: int) -> Iterator[Case]:
    layout, points = feeds.tracked_person("mediapipe33", 60)
    write_keypoints(folder / "one.csv", list(layout.names), points, frames)
    crowd = [f"p{number}:{name}" for number in range(CROWD) for name in layout.names]
    write_keypoints(folder / "crowd.csv", crowd, np.tile(points, (1, CROWD, 1)), frames // CROWD)
    write_trial(str(folder / "trial.c3d"), rate=100, duration=frames / 100)
    feed = feeds.kinect_feed(30, people=4)
    with writing_bag(folder / "four.mcap", "mcap") as bag:
        for stamp_ns, (data,) in map(feed.frame, range(frames // 4)):
            bag.write(stamp_ns, "/skeleton", *feed.types.values(), data)

    def live() -> None:
        estimator = cr.PersonEstimator(70, "mediapipe33")
        for row in range(frames):
            for state in estimator.update(row / 60, points[row % len(points)]):
                _ = state.xcom

    yield "`PersonEstimator.update`", live
    yield "`cr.analyze`", partial(cr.analyze, folder / "one.csv", mass=70)
    analyze = partial(command, folder, "analyze", "--mass", 70)
    for name, words in OUTPUTS.items():
        yield f"`analyze` {name}", partial(analyze, folder / "one.csv", *words.split())
    everyone = "-p", "skeleton.person_id:=all", "-o", "out.csv"
    yield (
        "`analyze` from C3D, with a plate",
        partial(analyze, folder / "trial.c3d", "-o", "out.csv"),
    )
    yield f"`analyze`, {CROWD} people in a CSV", partial(analyze, folder / "crowd.csv", *everyone)
    layout_of_bag = "-p", "skeleton.layout:=kinect32"
    four = partial(analyze, folder / "four.mcap", *everyone, *layout_of_bag)
    yield "`analyze`, 4 people in a bag", four


def cpu(work: Callable[[], object]) -> float:
    """[s], the least of two runs."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def bare_call() -> float:
    """[s] of one `ccrba` on the robot."""
    model = pin.buildModelFromUrdf(str(feeds.robot()[1]), pin.JointModelFreeFlyer())
    data, q, v = model.createData(), pin.neutral(model), np.ones(model.nv)
    return cpu(lambda: [pin.ccrba(model, data, q, v) is None for _ in range(20_000)]) / 20_000


def start_up(*words: object) -> float:
    """[s] of CPU for a whole process."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    program = sys.executable, "-m", "centroidal_ros", "analyze", *map(str, words), "-o", "-"
    subprocess.run(program, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="rows that hold this text")
    wanted = parser.parse_args().only
    logging.disable()
    unit = bare_call()
    print(f"One ccrba call takes {1e6 * unit:.1f} µs.\n")
    print(f"| Body | Interface | {SHORT} frames [ms] | {LONG:,} frames [µs each] | In calls |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        for body, cases in ("Robot", robot_cases), ("Person", person_cases):
            pairs = zip(cases(Path(one), SHORT), cases(Path(other), LONG), strict=True)
            for (name, short), (_, long) in pairs:
                if wanted in f"{body} {name}":
                    brief, each = cpu(short), cpu(long) / LONG
                    figures = f"{1e3 * brief:.0f} | {1e6 * each:.0f} | {each / unit:.0f}"
                    print(f"| {body} | {name} | {figures} |", flush=True)
        robot = start_up(Path(one, "robot.csv"), "--urdf", feeds.robot()[1])
        person = start_up(Path(one, "one.csv"), "--mass", 70)
    print(f"\nThe whole command on the short table: robot {robot:.1f} s, person {person:.1f} s.")


if __name__ == "__main__":
    main()
