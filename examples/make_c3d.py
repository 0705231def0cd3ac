"""Writes the embedded synthetic person as a laboratory would record them.

    pip install ezc3d
    python examples/make_c3d.py walk.c3d

The C3D has Plug-in Gait markers in millimetres, one long force plate, and gait events.
"""

import argparse
from collections.abc import Mapping, Sequence

import ezc3d
import numpy as np
from scipy.interpolate import CubicSpline

from centroidal_ros.core.arrays import Array
from centroidal_ros.demo.person import GRAVITY, KEYPOINTS, MASS, RATE, WALK, Script, person_track
from centroidal_ros.human.model.mechanics import average_body

FORWARD, LEFT, UP = np.eye(3)
CORNERS = np.array([(3.0, -0.5, 0), (-3.0, -0.5, 0), (-3.0, 0.5, 0), (3.0, 0.5, 0)])  # [m]
PLATE_AXES = np.diag((1.0, -1.0, -1.0))  # its z points down


def markers_on(keypoints: Array) -> dict[str, Array]:
    """Plug-in Gait's markers (N, 3) [m] on a body (N, K, 3) whose pelvis faces +x."""
    at = dict(zip(KEYPOINTS, keypoints.swapaxes(0, 1), strict=True))
    pelvis = (at["left_hip"] + at["right_hip"]) / 2
    neck = (at["left_shoulder"] + at["right_shoulder"]) / 2
    trunk = _unit(neck - pelvis)
    markers = {
        "C7": neck + 0.08 * trunk - 0.07 * FORWARD,
        "STRN": neck - 0.2 * trunk + 0.1 * FORWARD,
    }
    for side, outward in (("left", LEFT), ("right", -LEFT)):
        hip, shoulder, knee, ankle, elbow, wrist, heel, toe, ear = (
            at[name] for name in KEYPOINTS if name.startswith(side)
        )
        own = {
            "ASI": pelvis + 0.0507 * FORWARD + 0.1223 * outward + 0.0843 * UP,
            "PSI": pelvis - 0.1193 * FORWARD + 0.045 * outward + 0.0843 * UP,
            "SHO": shoulder + 0.061 * trunk,
            "ELB": elbow,
            "WRA": wrist + 0.03 * outward,
            "WRB": wrist - 0.03 * outward,
            "FHD": ear + 0.07 * FORWARD,
            "BHD": ear - 0.07 * FORWARD,
            "HEE": heel,
            "TOE": toe,
        }
        for (wand, lateral, medial), start, end, width in (
            (("THI", "KNE", "KNM"), hip, knee, 0.06),
            (("TIB", "ANK", "MED"), knee, ankle, 0.043),
        ):
            along = _unit(end - start)
            across = _unit(np.cross(np.cross(along, outward), along))
            own[wand] = (start + end) / 2 + 0.12 * across
            own[lateral], own[medial] = end + width * across, end - width * across
        markers |= {side[0].upper() + name: track for name, track in own.items()}
    return markers


def ground_reaction(keypoints: Array, times: Array) -> tuple[Array, Array]:
    """The force on the body (N, 3) [N] and its moment about the origin [N m], at `times` [s]."""
    shares = average_body(MASS).shares
    com = np.append(shares[:-1], [shares[-1] / 2] * 2) @ keypoints
    force = MASS * (CubicSpline(np.arange(len(com)) / RATE, com)(times, 2) + GRAVITY * UP)
    return force, np.cross(np.pad(Script(times).zmp, ((0, 0), (0, 1))), force)


def gait_events(times: Array) -> list[tuple[float, str, str]]:
    """The time [s], side and label of each event of the walk."""
    lifted = (Script(times).foot_lift > 0) & (times < WALK[1] + 0.5)[:, None]
    return [
        (
            times[row + 1],
            ("Left", "Right")[foot],
            "Foot Strike" if lifted[row, foot] else "Foot Off",
        )
        for row, foot in np.argwhere(np.diff(lifted, axis=0))
    ]


def c3d_of(
    markers: Mapping[str, Array],
    rate: float,
    reaction: tuple[Array, Array] | None = None,
    events: Sequence[tuple[float, str, str]] = (),
) -> ezc3d.c3d:
    """A C3D to `write`. The `reaction` has a whole number of samples to each frame."""
    file = ezc3d.c3d()
    points = 1000 * np.array(list(markers.values())).transpose(2, 0, 1)
    file["data"]["points"] = np.concatenate((points, np.ones_like(points[:1])))
    values = {"POINT:RATE": [rate], "POINT:UNITS": ["mm"], "POINT:LABELS": list(markers)}
    if reaction:
        channels = np.hstack((reaction[0] @ PLATE_AXES, 1000 * reaction[1] @ PLATE_AXES)).T
        file["data"]["analogs"] = channels[None]
        values |= {
            "ANALOG:RATE": [rate * (channels.shape[1] // points.shape[2])],
            "ANALOG:LABELS": ["Fx", "Fy", "Fz", "Mx", "My", "Mz"],
            "FORCE_PLATFORM:USED": [1],
            "FORCE_PLATFORM:TYPE": [2],
            "FORCE_PLATFORM:CORNERS": 1000 * CORNERS.T[..., None],
            "FORCE_PLATFORM:ORIGIN": np.zeros((3, 1)),
            "FORCE_PLATFORM:CHANNEL": np.arange(1, 7)[:, None],
        }
    for name, value in values.items():
        group, parameter = name.split(":")
        file["parameters"][group][parameter]["value"] = value
    for time, side, label in events:
        file.add_event([0, time], side, label)
    return file


def write_trial(path: str, rate: int = 100, duration: float = 6.0) -> None:
    """The performance, which lasts 12.5 s, is played backwards and forwards to fill `duration`."""
    track = person_track()
    known = np.arange(len(track.positions)) / RATE
    times = np.arange(round(duration * rate) * 10) / (10 * rate)  # of the plate's samples
    played = known[-1] - np.abs(times % (2 * known[-1]) - known[-1])
    markers = markers_on(CubicSpline(known, track.positions)(played[::10]))
    events = gait_events(times[times < known[-1]])
    c3d_of(markers, rate, ground_reaction(track.positions, played), events).write(path)


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", metavar="F.c3d")
    write_trial(parser.parse_args().path)
