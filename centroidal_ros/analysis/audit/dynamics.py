"""What only the centroidal dynamics can tell: whether any contact forces could cause a motion."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from centroidal_ros.analysis.audit.geometry import Geometry
from centroidal_ros.contacts.contact import UP, Contact
from centroidal_ros.contacts.distribution import distribute
from centroidal_ros.contacts.support import Support
from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import MIN_LOAD, CentroidalState
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.offline import smooth_robot
from centroidal_ros.settings import Settings

FORCE_SLACK = MIN_LOAD  # share of body weight that may be missing
LEVER_SLACK = 0.03  # share of the body's size: body weight on this lever may be missing
MAX_TESTED_FRAMES = 5000  # longer clips are sampled evenly
_CONTACT_SLACK = 0.025  # [s]: differentiating smears the wrench over a change of contact


class Dynamics(NamedTuple):
    """By frame, in world axes and about the CoM; NaN where the estimator gives nothing."""

    angular_momentum: Array  # (N, 3) [kg m²/s]
    wrench: Array  # (N, 6): force [N], then torque [N m]
    inertia: float  # [kg m²]: the mean principal moment


def estimate_dynamics(clip: Clip, model: RobotModel, settings: Settings) -> Dynamics:
    values, moments = np.full((clip.frames, 9), np.nan), np.zeros(clip.frames)
    for rows, series in _series(clip, model, settings):
        values[rows] = np.hstack((series.angular_momentum, series.force, series.torque))
        moments[rows] = np.trace(series.inertia, axis1=1, axis2=2) / 3
    return Dynamics(values[:, :3], values[:, 3:], float(moments.mean()))


def states_with_contacts(
    clip: Clip, model: RobotModel, settings: Settings, contact: Mask
) -> Iterator[CentroidalState]:
    """The clip's series, standing on the feet in `contact` (N, F)."""
    for rows, series in _series(clip, model, settings):
        found = series.support.contacts
        active = np.repeat(contact[rows].T[..., None], series.support.active.shape[-1], axis=-1)
        stated = [foot._replace(active=down) for foot, down in zip(found, active, strict=True)]
        series.support, series.airborne = Support(stated), ~contact[rows].any(axis=1)
        yield series


def infeasible_frames(
    geometry: Geometry, dynamics: Dynamics, contact: Mask, mass: float, friction: float
) -> Mask:
    """(N,): no forces at the soles in `contact` (N, F), within their cones, give the wrench."""
    reach = 2 * max(geometry.frames_in(_CONTACT_SLACK), 1) + 1
    touching = maximum_filter1d(contact, reach, axis=0)
    weight, frames = mass * geometry.gravity, len(contact)
    stride = -(-frames // MAX_TESTED_FRAMES)
    verdicts = []
    for row in range(0, frames, stride):
        soles, wrench = geometry.soles[row], dynamics.wrench[row]
        feet = [
            Contact("", sole, UP, friction, np.full(len(sole), down))
            for sole, down in zip(soles, touching[row], strict=True)
        ]
        shares = distribute(wrench, geometry.com[row], Support(feet), weight).wrenches
        missing = (wrench - shares.sum(axis=0)) / weight
        verdicts.append(
            np.linalg.norm(missing[:3]) > FORCE_SLACK
            or np.linalg.norm(missing[3:]) > LEVER_SLACK * geometry.size
        )
    return np.repeat(verdicts, stride)[:frames]


def _series(
    clip: Clip, model: RobotModel, settings: Settings
) -> Iterator[tuple[np.ndarray, CentroidalState]]:
    """The offline estimator's series, each with the frames that it describes."""
    for series in smooth_robot(settings, model, clip.tracks(), Health()):
        yield np.rint(series.stamp_ns * (clip.fps / NS_PER_S)).astype(int), series
