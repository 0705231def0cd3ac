"""Public recordings with measured forces, ways to degrade them, and our errors on them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from centroidal_ros.analysis.run import estimate
from centroidal_ros.analysis.series import instants, stack
from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import RobotTrack, SkeletonTrack
from centroidal_ros.human.estimator import HumanEstimator
from centroidal_ros.human.offline import smooth_person
from centroidal_ros.recordings.formats import open_recording
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.robot.estimator import RobotEstimator
from centroidal_ros.robot.offline import smooth_robot

LOADED = 0.3  # share of body weight above which the measured CoP is trusted


@dataclass
class Trial:
    """A recording, with the ground's force and centre of pressure at each of its frames."""

    name: str
    activity: str
    recording: Recording
    track: Any
    truth: Any  # time [s] -> force (3) [N], CoP (2) [m], measured (0 or 1), scored (0 or 1)

    def estimate(self, track: Any, live: bool, lag: float | None = None) -> CentroidalState:
        """One series, by the node's estimator or the whole-recording one, with default settings."""
        settings = replace(self.recording.settings, lag=lag)
        body: Any = self.recording.model if settings.is_robot else self.recording.layout
        if not live:
            smooth: Any = smooth_robot if settings.is_robot else smooth_person
            (series,) = smooth(settings, body, [track], Health())
            return series
        kind = RobotEstimator if settings.is_robot else HumanEstimator
        estimator = kind(settings, body, Health())
        return stack([state for sample in track.samples() for state in estimator.update(sample)])

    def errors(self, series: CentroidalState) -> Array:
        """RMS of vertical and horizontal force [% of weight] and of the ZMP [mm]."""
        return self._errors(series, series.force, series.zmp)

    def baseline(self, series: CentroidalState) -> Array:
        """The same for assuming body weight, pressing under the CoM."""
        still = np.tile((0.0, 0.0, series.weight), (len(series.com), 1))
        return self._errors(series, still, series.com[:, :2])

    def contacts(self, series: CentroidalState) -> dict[str, float]:
        """Shares of the loaded frames, and of those in flight, in which our contacts say so."""
        truth, feet = self.truth(series.stamp_ns / NS_PER_S), series.support
        load, measured = truth[:, 2] / series.weight, truth[:, 5] > 0.999
        loaded, flying = measured & (load > LOADED), measured & (load < 0.05)
        touching = feet.touching.sum(axis=1)
        return {
            "CoP within 3 cm": _share(feet.margins(truth[:, None, 3:5])[loaded, 0] > -0.03),
            "one foot": _share(touching[loaded] == 1),
            "both feet": _share(touching[loaded] == 2),
            "flight found": _share(touching[flying] == 0),
        }

    def _errors(self, series: CentroidalState, force: Array, point: Array) -> Array:
        truth = self.truth(series.stamp_ns / NS_PER_S)
        scored = truth[:, 6] > 0.999
        loaded = scored & (truth[:, 2] > LOADED * series.weight)
        miss = 100 * (force - truth[:, :3])[scored] / series.weight
        misses = miss[:, 2:], miss[:, :2], 1000 * (point - truth[:, 3:5])[loaded]
        return np.array([_rms(each) for each in misses])


def load_trials(data: Path, pattern: str = "*/*") -> list[Trial]:
    """Every trial under `data` that has a `truth.csv` with forces."""
    return [_load(path.parent) for path in sorted(data.glob(f"{pattern}/truth.csv"))]


def _load(folder: Path) -> Trial:
    meta = json.loads((folder / "meta.json").read_text())
    table = np.genfromtxt(folder / "truth.csv", delimiter=",", names=True, deletechars="")
    time = table["time"]
    if "mass_kg" in meta:
        file, parameters = "keypoints.csv", {"body_mass": meta["mass_kg"]}
        names, measured = ["fx", "fy", "fz", "cop_x", "cop_y"], table["valid"] > 0
        scored = measured & (time <= time[-1] - 0.15)
    else:
        file, parameters = "state.csv", {"urdf": str(folder / "robot.urdf")}
        names = [*(f"contact_force.{axis}" for axis in "xyz"), "cop.x", "cop.y"]
        measured = scored = time < meta["phases"]["push"][0]
    columns = np.column_stack([*(table[name] for name in names), measured, scored & (time >= 0.3)])
    recording = open_recording(str(folder / file), ReadOptions(parameters), Health())

    def truth(at: Array) -> Array:
        # Unlike scipy's, this keeps a landing's first CoP, whose neighbour in flight is NaN.
        return np.column_stack([np.interp(at, time, each, np.nan, np.nan) for each in columns.T])

    return Trial(folder.name, meta.get("activity", "robot"), recording, _whole(recording), truth)


def _whole(recording: Recording) -> Any:
    tracks = list(recording.tracks())
    arrays = [name for name, value in vars(tracks[0]).items() if isinstance(value, np.ndarray)]
    joined = {name: np.concatenate([getattr(each, name) for each in tracks]) for name in arrays}
    return replace(tracks[0], **joined)


def markerless_scatter(data: Path, live: bool) -> Array:
    """SD (3,) [% of weight] of the force on a person who balances in front of real cameras."""
    path = data / "human/markerless_pose2sim/balancing.trc"
    recording = open_recording(str(path), ReadOptions({"body_mass": 70.0}), Health())
    (series,) = estimate(recording, live)
    return 100 * series.force.std(axis=0) / series.weight


def as_camera(track: SkeletonTrack, seed: int, noise: float = 0.01) -> SkeletonTrack:
    """At 30 Hz, with `noise` [m] on every coordinate."""
    stamps_ns = np.arange(0, track.stamps_ns[-1] + 1, NS_PER_S / 30).round().astype(np.int64)
    positions = CubicSpline(track.stamps_ns, track.positions)(stamps_ns)
    shake = np.random.default_rng(seed).normal(0.0, noise, positions.shape)
    return SkeletonTrack(stamps_ns, positions + shake)


def with_faults(track: SkeletonTrack, seed: int) -> SkeletonTrack:
    """5% of the keypoints dropped, 1% thrown 10 cm, and 4 ms of jitter on the stamps."""
    random = np.random.default_rng([seed, 1])
    throws = random.normal(size=track.positions.shape)
    throws *= 0.1 / np.linalg.norm(throws, axis=-1, keepdims=True)
    lots = random.random((*throws.shape[:2], 1))
    positions = np.where(lots < 0.05, np.nan, track.positions + throws * (lots > 0.99))
    jitter_ns = random.normal(0.0, 4e6, len(positions)).astype(np.int64)
    return SkeletonTrack(track.stamps_ns + jitter_ns, positions)


def with_sensor_noise(track: RobotTrack, seed: int) -> RobotTrack:
    """With the noise of good encoders and a good base estimator."""
    random = np.random.default_rng(seed)

    def shaken(values: Any, noise: Any) -> Array:
        return values + random.normal(size=values.shape) * noise

    wobble = Rotation.from_rotvec(shaken(np.zeros((len(track.stamps_ns), 3)), 1e-3))
    return replace(
        track,
        joint_position=shaken(track.joint_position, 1e-4),
        joint_velocity=shaken(track.joint_velocity, 0.02),
        base_position=shaken(track.base_position, 1e-3),
        base_quat_xyzw=(Rotation.from_quat(track.base_quat_xyzw) * wobble).as_quat(),
        base_twist=shaken(track.base_twist, np.repeat((0.01, 0.003), 3)),
    )


def noisy_errors(
    trial: Trial, live: bool, seeds: range, faults: bool = False, lag: float | None = None
) -> Array:
    """`Trial.errors` on degraded input, averaged over the seeds."""
    degrade: Any = with_sensor_noise if trial.activity == "robot" else as_camera
    tracks = [degrade(trial.track, seed) for seed in seeds]
    if faults:
        tracks = [with_faults(track, seed) for track, seed in zip(tracks, seeds, strict=True)]
    return np.mean([trial.errors(trial.estimate(track, live, lag)) for track in tracks], axis=0)


def velocity_coverage(trial: Trial, seeds: range) -> float:
    """How often the live CoM velocity's 95% interval holds the estimate without noise."""
    clean = trial.estimate(as_camera(trial.track, 0, noise=0.0), live=True).com_velocity
    inside = []
    for seed in seeds:
        series = trial.estimate(as_camera(trial.track, seed), live=True)
        variances = [state.body.covariances[1].diagonal() for state in instants(series)]
        inside.append(np.abs(series.com_velocity - clean) < 1.96 * np.sqrt(variances))
    return float(np.mean(inside))


def _rms(misses: Array) -> float:
    squares = (misses**2).sum(axis=1)
    if np.isfinite(squares).mean() < 0.9:
        raise ValueError("the estimate is undefined at over 10% of the scored instants")
    return float(np.sqrt(np.nanmean(squares)))


def _share(holds: Mask) -> float:
    return float(holds.mean()) if len(holds) else np.nan
