"""Faults that need no dynamics: joint limits, and feet in, above or sliding along the floor."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.analysis.audit.contacts import smoothed
from centroidal_ros.analysis.audit.geometry import Geometry
from centroidal_ros.analysis.audit.places import Place, find_places
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.robot.model.robot_model import RobotModel

POSITION_SLACK = 1e-3  # [rad or m]: retargeters clamp to limits that were rounded
# Shares of the body's size:
HOVER_HEIGHT = 0.04
PENETRATION = 0.015
HOVER_DURATION = 0.15  # [s]
SLIDING_SPEED = 0.04  # share of the natural speed


@dataclass(frozen=True)
class JointLimits:
    """Joints are named worst first."""

    beyond_position: dict[str, float]  # [rad or m] at the worst frame, for joints that pass a limit
    speed_share: dict[str, float]  # peak speed over its limit, for every joint that has one
    broken: Mask  # (N,): frames that break either kind of limit
    position_places: tuple[Place, ...]
    speed_places: tuple[Place, ...]

    def too_fast(self, speed_up: float = 1.0) -> dict[str, float]:
        """The shares that are above 1 when the clip is played `speed_up` times as fast."""
        shares = {name: share * speed_up for name, share in self.speed_share.items()}
        return {name: share for name, share in shares.items() if share > 1.0}


def check_joint_limits(clip: Clip, model: RobotModel) -> JointLimits:
    position = clip.joint_position()
    beyond = np.maximum(model.lower_limits - position, position - model.upper_limits)
    steps = np.diff(position, axis=0, prepend=position[:1])
    endless = [j.name for j in model.description.joints.values() if j.kind == "continuous"]
    wraps = np.isin(model.joint_names, endless)
    steps[:, wraps] = (steps[:, wraps] + np.pi) % (2 * np.pi) - np.pi
    limited = np.isfinite(model.velocity_limits) & (model.velocity_limits > 0.0)
    share = np.abs(steps) * clip.fps / np.where(limited, model.velocity_limits, np.inf)

    def worst_first(values: Array, wanted: Mask) -> dict[str, float]:
        order = np.argsort(-values, kind="stable")
        return {model.joint_names[joint]: float(values[joint]) for joint in order if wanted[joint]}

    furthest = beyond.max(axis=0)
    return JointLimits(
        beyond_position=worst_first(furthest, furthest > POSITION_SLACK),
        speed_share=worst_first(share.max(axis=0), limited),
        broken=np.asarray(((beyond > POSITION_SLACK) | (share > 1.0)).any(axis=1)),
        position_places=find_places(
            (each - POSITION_SLACK for each in beyond.T), model.joint_names
        ),
        speed_places=find_places((each - 1.0 for each in share.T), model.joint_names),
    )


def hovering(geometry: Geometry, flying: Mask) -> Mask:
    """(N,): the whole body stays clear of the floor without `flying` (N,)."""
    clear = (geometry.lowest > HOVER_HEIGHT * geometry.size + geometry.sole_uncertainty) & ~flying
    for start, stop in runs(clear):
        if stop - start < geometry.frames_in(HOVER_DURATION):
            clear[start:stop] = False
    return clear


def penetration_depth(geometry: Geometry, heights: Array) -> Array:
    """[m] by which `heights` are deeper than is tolerated."""
    return -heights - PENETRATION * geometry.size - geometry.sole_uncertainty


def slip_speeds(geometry: Geometry, contact: Mask) -> Array:
    """(N, F) [m/s] along the floor, of the slowest corner of each foot that stays in contact."""
    steps = np.diff(geometry.soles[..., :2], axis=0, prepend=geometry.soles[:1, ..., :2])
    stays = contact & np.concatenate((contact[:1], contact[:-1]))
    steps = smoothed(steps * stays[..., None, None], geometry)
    return np.where(stays, np.linalg.norm(steps, axis=-1).min(axis=-1) * geometry.fps, 0.0)
