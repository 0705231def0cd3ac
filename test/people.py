"""Skeletons to test with, and both estimators behind one call."""

from functools import cache
from types import SimpleNamespace

import numpy as np

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.demo.person import KEYPOINTS, MASS, person_track
from centroidal_ros.human.estimator import HumanPipeline, smooth_person
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.settings import Settings

WEIGHT = MASS * 9.81
LAYOUT = Layout.from_names(KEYPOINTS)
FIELDS = (
    *("stamp_ns", "com", "com_velocity", "inertia", "angular_momentum", "force", "torque"),
    *("angular_velocity", "xcom", "cmp", "zmp", "margins"),
)

_demo = cache(person_track)


def at(name):
    return KEYPOINTS.index(name)


def settings(**parameters):
    """Double underscores stand for the dots in a parameter's name."""
    named = {name.replace("__", "."): value for name, value in parameters.items()}
    return Settings.from_parameters({"body_mass": MASS} | named)


def track(positions, rate=30.0, start=10.0):
    times = start + np.arange(len(positions)) / rate
    return SkeletonTrack(np.round(times * 1e9).astype(np.int64), positions)


def standing(frames=60, noise=0.0, seed=0):
    """(frames, K, 3) of the demo's person at rest."""
    pose = _demo().positions[0]
    return pose + np.random.default_rng(seed).normal(0.0, noise, (frames, *pose.shape))


def performing(start=0.0, end=12.5, every=2):
    """(N, K, 3) of the demo's motion between two times, at 60 / `every` Hz."""
    return _demo().positions[round(start * 60) : round(end * 60) : every].copy()


def estimate(tracks, live=True, layout=LAYOUT, **parameters):
    """Every field as an (N, ...) array, with `.states` and `.health`."""
    tracks = tracks if isinstance(tracks, list) else [tracks]
    health = Health()
    if live:
        estimator = HumanPipeline(settings(**parameters), layout, health)
        states = [s for each in tracks for one in each.samples() for s in estimator.update(one)]
    else:
        states = list(smooth_person(settings(**parameters), layout, tracks, health))
    join = np.concatenate if states and not live else np.array
    return SimpleNamespace(
        **{name: join([getattr(state, name) for state in states]) for name in FIELDS},
        touching=join([state.support.active for state in states]),
        soles=join([state.support.points for state in states]),
        states=states,
        health=health,
    )


def largest_surge(result, weight=WEIGHT):
    """The force's furthest departure from standing still, as a share of the weight."""
    assert np.isfinite(result.force).mean() > 0.8
    return np.nanmax(np.linalg.norm(result.force / weight - (0.0, 0.0, 1.0), axis=1))
