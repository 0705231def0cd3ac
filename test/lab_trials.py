"""The embedded person's walk with markers on, and files of it."""

import functools

import numpy as np
from recording_helpers import opened

from centroidal_ros.demo.person import KEYPOINTS, person_track
from centroidal_ros.human.inputs.layouts import POINTS
from examples.make_c3d import c3d_of, markers_on

RATE = 60
Y_UP = np.array([(1.0, 0, 0), (0, 0, -1), (0, 1, 0)])  # world @ Y_UP is in a y-up file's axes


@functools.cache
def walk():
    """Two seconds of keypoints (N, K, 3)."""
    return person_track().positions[90:210]


def true_points():
    return np.concatenate((walk()[:, :-2], walk()[:, -2:].mean(axis=1, keepdims=True)), axis=1)


def markers(without=()):
    """By name, less those whose names end in any of `without`."""
    return {n: p.copy() for n, p in markers_on(walk()).items() if not n.endswith(tuple(without))}


def joints():
    return dict(zip(KEYPOINTS, walk().swapaxes(0, 1), strict=True))


def write_c3d(path, points, rate=RATE, parameters=None, **more):
    file = c3d_of(points, rate, **more)
    for name, value in (parameters or {}).items():
        file.add_parameter(*name.split(":"), value)
    file.write(str(path))
    return path


def write_trc(path, points, axes=Y_UP):
    values = np.hstack([1000 * track @ axes for track in points.values()])
    names = "\t\t\t".join(points)
    head = f"PathFileType\t4\nDataRate\tUnits\n{RATE}\tmm\nFrame#\tTime\t{names}\t\t"
    frames = np.arange(len(values))
    np.savetxt(
        path, np.c_[frames + 1, frames / RATE, values], "%.9g", "\t", header=head, comments=""
    )
    return path


def points_of(path, health=None, **options):
    """The body's points (N, 17, 3) that a file gives; NaN for those that it lacks."""
    recording = opened(path, health, **options)
    positions = np.concatenate([track.positions for track in recording.tracks()])
    points = np.full((len(positions), len(POINTS), 3), np.nan)
    for point, sources in recording.layout.sources.items():
        points[:, POINTS.index(point)] = positions[:, list(sources)].mean(axis=1)
    return points


def worst(points, rows=slice(None)):
    """The greatest distance [m] from the true points."""
    return np.linalg.norm(points - true_points(), axis=2)[:, rows].max()
