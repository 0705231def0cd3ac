"""Recordings and clips that give a summary or a page something to say."""

import json
import re

import numpy as np
from clip_making import MODEL, STEPS, gmr, save, standing
from recording_helpers import write_robot_csv

from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.demo.biped import URDF_PATH, biped_track
from centroidal_ros.demo.person import KEYPOINTS, person_track

MARKUP = "</script><b id=injected>{{data}}&amp;+"
START, GAP = 1000.0, (2.2, 2.9)  # [s]
PUSH_TIME, PUSH_IMPULSE = 1.0, 9.0  # [s], [N s] along −y
LIFTS = {"raised": 0.15, "sunk": -0.1}  # [m]
BENT_JOINT, BENT_FRAMES = "left_knee", (40, 59)


def person(path, start=0.0, without=(0, 0), belt=0.0, until=np.inf):
    """The demo person as a CSV: the arguments for `analyze`."""
    track = person_track()
    times = track.stamps_ns / 1e9
    positions = track.positions - np.outer(times, (belt, 0, 0))[:, None]
    rows = np.column_stack((start + times, positions.reshape(len(times), -1)))
    header = ",".join(["time", *(f"{name}_{axis}" for name in KEYPOINTS for axis in "xyz")])
    kept = ((times <= without[0]) | (times >= without[1])) & (times < until)
    np.savetxt(path, rows[kept], "%.6f", ",", header=header, comments="")
    return path, "--mass", 70


def pushed_robot(path, offset=0.0, noise=0.0, impulse=PUSH_IMPULSE):
    """A biped that holds still against a push of 0.2 s, so its feet take all of it."""
    whole, count = biped_track(), 600
    names = ("joint_position", "joint_velocity", "base_position", "base_quat_xyzw", "base_twist")
    signals = {name: np.repeat(getattr(whole, name)[:1], count, axis=0) for name in names}
    write_robot_csv(path, RobotTrack(np.arange(count) * 5_000_000, whole.joint_names, **signals))
    wrench = np.zeros((count, 6))
    wrench[:, :3] = np.random.default_rng(0).normal(
        (0, 0, MODEL.mass * 9.81 + offset), noise, (count, 3)
    )
    wrench[200:240, 1] += impulse / 0.2
    header = [f"{foot.name}.{kind}{a}" for foot in MODEL.feet for kind in "ft" for a in "xyz"]
    more = [header, *(map(str, row) for row in np.tile(wrench / 2, 2))]
    lines = zip(path.read_text().splitlines(), more, strict=True)
    path.write_text("".join(f"{line},{','.join(cells)}\n" for line, cells in lines))
    return path, "--urdf", URDF_PATH


def clips(folder):
    """A folder of a sound clip, three with faults, and a damaged file."""
    folder.mkdir()
    bent, sliding = standing(), gmr(STEPS)
    bent["dof_pos"][BENT_FRAMES[0] : BENT_FRAMES[1] + 1, MODEL.joint_names.index(BENT_JOINT)] = 3.1
    sliding["root_pos"][:, 0] += 0.5 * np.arange(len(sliding["root_pos"])) / sliding["fps"]
    save(folder / "set.pkl", {MARKUP: gmr(), "bent": bent, "slow": {**gmr(), "fps": 80}})
    save(folder / "sliding.pkl", sliding)
    (folder / "damaged.pkl").write_bytes(b"\x80\x04j" + (174812789).to_bytes(4, "little") + b".")
    return folder, "--urdf", URDF_PATH, "--jobs", 1


def off_the_floor(path):
    """A standing clip raised by 15 cm, and the same sunk by 10 cm."""
    moved = {name: standing(30) for name in LIFTS}
    for name, lift in LIFTS.items():
        moved[name]["root_pos"][:, 2] += lift
    return save(path, moved), "--urdf", URDF_PATH, "--jobs", 1


def sections(page):
    """What a page's script is given."""
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text("utf-8"))[1])[
        "sections"
    ]
