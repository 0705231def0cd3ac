"""Public recordings with measured forces, ways to degrade them, and our errors on them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from centroidal_ros.analysis.run import estimate
from centroidal_ros.contacts.distribution import distribute_series
from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotTrack, SkeletonTrack
from centroidal_ros.core.trajectory import Trajectory, stack
from centroidal_ros.estimators import live_estimator, smooth
from centroidal_ros.recordings.formats import open_recording
from centroidal_ros.recordings.recording import ReadOptions, Recording

# Shares of body weight on the plates: over which their CoP is trusted, and under which nothing
# touches them.
LOADED, UNLOADED = 0.3, 0.05


class Truth(NamedTuple):
    """What was measured at N instants. NaN where nothing was."""

    force: Array  # (N, 3) in body weights
    cop: Array  # (N, 2) [m]
    feet: Array  # (N, 2, 3) in body weights
    measured: Mask  # the plates carry the whole body
    scored: Mask  # and the recording's ends are far enough

    @property
    def loaded(self) -> Mask:
        return self.scored & (self.force[:, 2] > LOADED)


@dataclass(eq=False)
class Trial:
    """A recording with the ground's forces. Errors are RMS, in % of body weight or in mm."""

    name: str
    activity: str
    subject: str
    recording: Recording
    track: Any
    _time: Array  # (S,) [s]
    _columns: Array  # (13, S): the fields of `Truth`, with forces in N

    def estimate(self, track: Any, live: bool, **parameters: Any) -> Trajectory:
        """One series, by the node's estimator or the whole-recording one."""
        settings = replace(self.recording.settings, **parameters)
        body: Any = self.recording.model if settings.is_robot else self.recording.layout
        if not live:
            (series,) = smooth(settings, body, [track], Health())
            return series
        estimator = live_estimator(settings, body, Health())
        return stack([state for sample in track.samples() for state in estimator.update(sample)])

    def truth(self, series: Trajectory) -> Truth:
        # Unlike scipy's, this keeps a landing's first CoP, whose neighbour in flight is NaN.
        rows = np.column_stack(
            [np.interp(series.time, self._time, each, np.nan, np.nan) for each in self._columns]
        )
        force, feet = rows[:, :3] / series.weight, rows[:, 5:11].reshape(-1, 2, 3) / series.weight
        return Truth(force, rows[:, 3:5], feet, rows[:, 11] > 0.999, rows[:, 12] > 0.999)

    def errors(self, series: Trajectory) -> Array:
        """Of the vertical force, the horizontal force and the ZMP."""
        return self._errors(series, series.force / series.weight, series.zmp)

    def baseline(self, series: Trajectory) -> Array:
        """The same for assuming body weight, pressing under the CoM."""
        return self._errors(series, np.array((0.0, 0.0, 1.0)), series.com[:, :2])

    def prior_errors(self, series: Trajectory) -> Array:
        """The same with `cop_estimate` in place of the ZMP."""
        return self._errors(series, series.force / series.weight, series.cop_estimate)

    def foot_errors(self, series: Trajectory) -> Array:
        """Of a foot's vertical and horizontal force. NaN if both feet are on one plate."""
        truth = self.truth(series)
        if np.isnan(truth.feet).all():
            return np.full(2, np.nan)
        forces = distribute_series(series).wrenches[..., :3] / series.weight
        miss = 100 * (forces - truth.feet)[truth.scored].reshape(-1, 3)
        return np.array((_rms(miss[:, 2:]), _rms(miss[:, :2])))

    def wrong_flags(self, series: Trajectory) -> float:
        """[%] of the feet's contact flags that their plates contradict."""
        truth = self.truth(series)
        loads, flags = truth.feet[truth.scored, :, 2], series.support.touching[truth.scored]
        return 100 * _share((flags != (loads > UNLOADED))[np.isfinite(loads)])

    def contacts(self, series: Trajectory) -> dict[str, float]:
        """Shares of the loaded frames, and of those in flight, in which our contacts say so."""
        truth, feet = self.truth(series), series.support
        load, touching = truth.force[:, 2], feet.touching.sum(axis=1)
        loaded, flying = truth.measured & (load > LOADED), truth.measured & (load < UNLOADED)
        return {
            "CoP within 3 cm": _share(feet.margins(truth.cop[:, None])[loaded, 0] > -0.03),
            "one foot": _share(touching[loaded] == 1),
            "both feet": _share(touching[loaded] == 2),
            "flight found": _share(touching[flying] == 0),
        }

    def _errors(self, series: Trajectory, force: Array, point: Array) -> Array:
        truth = self.truth(series)
        miss = 100 * (force - truth.force)[truth.scored]
        misses = miss[:, 2:], miss[:, :2], 1000 * (point - truth.cop)[truth.loaded]
        return np.array([_rms(each) for each in misses])


def load_trials(data: Path, pattern: str) -> list[Trial]:
    """One for each table of measured forces that matches, such as `gait/*/plates.csv`."""
    return [_load(path) for path in sorted(data.glob(pattern))]


def read_columns(path: Path) -> dict[str, Array]:
    table = np.genfromtxt(path, delimiter=",", names=True, deletechars="")
    return {name: table[name] for name in table.dtype.names or ()}


def _load(path: Path) -> Trial:
    folder, table = path.parent, read_columns(path)
    meta, time = json.loads((folder / "meta.json").read_text()), table["time"]
    if "mass_kg" in meta:
        file, parameters = "keypoints.csv", {"body_mass": meta["mass_kg"]}
        parameters["ground_velocity"] = meta.get("ground_velocity", [0.0, 0.0])
        names, measured = ["fx", "fy", "fz", "cop_x", "cop_y"], table["valid"] > 0
        scored = measured & (time <= time[-1] - 0.15)
    else:
        file, parameters = "state.csv", {"urdf": str(folder / "robot.urdf")}
        names = [*(f"contact_force.{axis}" for axis in "xyz"), "cop.x", "cop.y"]
        measured = scored = time < meta["phases"]["push"][0]
    feet = [table.get(f"{s}_f{axis}", time * np.nan) for s in ("left", "right") for axis in "xyz"]
    columns = np.array([*(table[name] for name in names), *feet, measured, scored & (time >= 0.3)])
    recording = open_recording(str(folder / file), ReadOptions(parameters), Health())
    activity, subject = meta.get("activity", "robot"), meta.get("subject", folder.name)
    return Trial(folder.name, activity, subject, recording, _whole(recording), time, columns)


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
    trial: Trial, live: bool, seeds: range, faults: bool = False, **parameters: Any
) -> Array:
    """`Trial.errors` on degraded input, averaged over the seeds."""
    degrade: Any = with_sensor_noise if trial.activity == "robot" else as_camera
    tracks = [degrade(trial.track, seed) for seed in seeds]
    if faults:
        tracks = [with_faults(track, seed) for track, seed in zip(tracks, seeds, strict=True)]
    estimates = (trial.estimate(track, live, **parameters) for track in tracks)
    return np.mean([trial.errors(series) for series in estimates], axis=0)


def velocity_coverage(trial: Trial, seeds: range) -> float:
    """How often the live CoM velocity's 95% interval holds the estimate without noise."""
    clean = trial.estimate(as_camera(trial.track, 0, noise=0.0), live=True).com_velocity
    inside = []
    for seed in seeds:
        series = trial.estimate(as_camera(trial.track, seed), live=True)
        inside.append(np.abs(series.com_velocity - clean) < 1.96 * series.com_velocity_sd)
    return float(np.mean(inside))


def _rms(misses: Array) -> float:
    squares = (misses**2).sum(axis=1)
    if np.isfinite(squares).mean() < 0.9:
        raise ValueError("the estimate is undefined at over 10% of the scored instants")
    return float(np.sqrt(np.nanmean(squares)))


def _share(holds: Mask) -> float:
    return float(holds.mean()) if len(holds) else np.nan
