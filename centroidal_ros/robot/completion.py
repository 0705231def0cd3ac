"""Completes a window of a recording to the root's pose and twist and every joint's motion."""

import itertools
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.errors import InputError
from centroidal_ros.robot.inputs.base import (
    QUATERNION_TOLERANCE,
    TWIST_CHECK_NS,
    BaseStream,
    check_twist,
    is_relocalised,
)
from centroidal_ros.robot.inputs.history import LARGEST
from centroidal_ros.robot.inputs.joints import warn_unknown, warn_unseen
from centroidal_ros.robot.inputs.motion import Motion
from centroidal_ros.robot.model.kinematics import AT_ORIGIN, cross, root_from_link
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.wrench.smoothing import interpolated, velocity_of
from centroidal_ros.settings import Settings


class Completed(NamedTuple):
    """N rows. With `base: imu` the translation is still to be found."""

    pose: Array  # (N, 7)
    twist: Array  # (N, 6)
    joint_position: Array  # (N, J), the model's order
    joint_velocity: Array
    measured: Mask  # (N,): the base was measured there, not interpolated
    usable: Mask  # (N,): near enough to a measurement to be reported


def complete(
    settings: Settings, model: RobotModel, track: RobotTrack, health: Health
) -> Completed | None:
    """Fill holes and differentiate what was not measured. None if there is no base at all."""
    time = (track.stamps_ns - track.stamps_ns[0]) / NS_PER_S
    position, velocity, usable = _joints(model, track, time, health)
    count = len(time)
    if settings.base == "fixed":
        still = np.tile(AT_ORIGIN, (count, 1)), np.zeros((count, 6))
        return Completed(*still, position, velocity, usable, usable)
    pose, twist, frame = _recorded_base(settings, track)
    link = frame or model.root_link
    if fault := model.link_fault(link):
        raise InputError(f"Cannot use the recording's base: {fault}")
    pose = np.where(np.abs(pose) < LARGEST, pose, np.nan)
    norms = np.linalg.norm(pose[:, 3:], axis=1)
    known = (np.abs(norms - 1.0) < QUATERNION_TOLERANCE) & np.isfinite(pose[:, :3]).all(axis=1)
    if not known.any():
        return None
    has_twist = np.isfinite(twist).any()
    pose, twist = _base(time, known, pose[known], twist[known])
    if has_twist:
        _check_twists(track.stamps_ns[known], pose[known], twist[known], health)
    if link != model.root_link:
        rows = zip(pose, twist, position, velocity, strict=True)
        roots = [root_from_link(model, link, *row) for row in rows]
        pose, twist = np.array([root[0] for root in roots]), np.array([root[1] for root in roots])
    near = is_bridged(time, known, settings.max_input_age)
    return Completed(pose, twist, position, velocity, known & usable, near & usable)


def is_bridged(time: Array, known: Mask, max_age: float) -> Mask:
    """(N,): rows that are known, or within `max_age` [s] of a known one."""
    last = np.maximum.accumulate(np.where(known, time, -np.inf))
    following = np.minimum.accumulate(np.where(known, time, np.inf)[::-1])[::-1]
    return np.asarray(np.minimum(time - last, following - time) <= max_age + 1e-9)


def _check_twists(stamps_ns: Stamps, pose: Array, twist: Array, health: Health) -> None:
    starts_ns = np.arange(stamps_ns[0], stamps_ns[-1], TWIST_CHECK_NS)
    for first, last in itertools.pairwise(np.unique(np.searchsorted(stamps_ns, starts_ns))):
        if "twist against pose" not in health.warnings:  # in a recording it stands to the end
            rows = slice(first, last + 1)
            check_twist(stamps_ns[rows], pose[first], pose[last], twist[rows], health)


def _recorded_base(settings: Settings, track: RobotTrack) -> tuple[Array, Array, str]:
    count = len(track.stamps_ns)
    if settings.base == "imu":
        if track.imu_quat_xyzw is None:
            raise InputError("base is imu, but the recording has no IMU orientation.")
        zeros, spin = np.zeros((count, 3)), track.imu_angular_velocity
        twist = np.hstack((zeros, zeros + np.nan if spin is None else spin))
        return np.hstack((zeros, track.imu_quat_xyzw)), twist, track.imu_link
    if track.base_position is None or track.base_quat_xyzw is None:
        raise InputError(
            f"base is {settings.base}, but the recording has no base pose. Try base imu or fixed."
        )
    twist = np.full((count, 6), np.nan) if track.base_twist is None else track.base_twist
    return np.hstack((track.base_position, track.base_quat_xyzw)), twist, track.base_link


def _base(time: Array, known: Mask, pose: Array, twist: Array) -> tuple[Array, Array]:
    """Pose (N, 7) and twist (N, 6) from those of the known rows."""
    quats = pose[:, 3:]
    flips = np.where((quats[1:] * quats[:-1]).sum(axis=1) < 0.0, -1.0, 1.0)
    quats *= (np.append(1.0, np.cumprod(flips)) / np.linalg.norm(quats, axis=1))[:, None]
    missing = ~(np.abs(twist) < LARGEST)
    if missing.any():
        # Half a turn's angle is in its quaternion, so doubling puts it on the scale of radians.
        rates = _pose_rates(time[known], pose * (1, 1, 1, 2, 2, 2, 2))
        axis, scalar = quats[:, :3], quats[:, 3:]
        spin = scalar * rates[:, 3:6] - rates[:, 6:] * axis - cross(axis, rates[:, 3:6])
        turned = 2 * cross(axis, rates[:, :3])
        linear = rates[:, :3] - scalar * turned + cross(axis, turned)
        twist = _filled(time[known], twist, missing, np.hstack((linear, spin)))
    if not known.all():
        pose, twist = interpolated(time, known, pose), interpolated(time, known, twist)
        pose[:, 3:] /= np.linalg.norm(pose[:, 3:], axis=1, keepdims=True)
    return pose, twist


def _pose_rates(time: Array, pose: Array) -> Array:
    """Rates (N, 7) of poses, taken between relocalisations and never across one."""
    if len(time) < 3:
        return velocity_of(time, pose, BaseStream.JERK)
    steps = np.diff(time)
    changes = np.linalg.norm(np.diff(np.diff(pose, axis=0) / steps[:, None], axis=0), axis=1)
    # A jump departs from the course before it and from the one after it.
    departures = np.minimum(np.append(np.inf, changes), np.append(changes, np.inf))
    jumps = np.flatnonzero(is_relocalised(departures * steps, steps)) + 1
    pieces = zip(np.split(time, jumps), np.split(pose, jumps), strict=True)
    rates = np.concatenate([velocity_of(*piece, BaseStream.JERK) for piece in pieces])
    known = ~np.isnan(rates[:, 0])  # a lone pose between two jumps has no rate
    return interpolated(time, known, rates[known]) if known.any() else rates


def _filled(time: Array, measured: Array, missing: Mask, derived: Array) -> Array:
    """Measured rates, with derived ones in their holes. A lone hole is bridged instead."""
    filled = np.where(missing, derived, measured)
    rows, columns = np.nonzero(missing[1:-1] & ~missing[:-2] & ~missing[2:])
    share = (time[rows + 1] - time[rows]) / (time[rows + 2] - time[rows])
    before, after = measured[rows, columns], measured[rows + 2, columns]
    filled[rows + 1, columns] = before + share * (after - before)
    return filled


def _joints(
    model: RobotModel, track: RobotTrack, time: Array, health: Health
) -> tuple[Array, Array, Mask]:
    """Positions and velocities (N, J) in the model's order, and the rows that held any joint."""
    places = {name: place for place, name in enumerate(track.joint_names)}
    warn_unknown(model, list(places), health)
    columns = [column for column, name in enumerate(model.joint_names) if name in places]
    if model.joint_names and not columns:
        raise InputError("The recording names no joint of the URDF. Is it of another robot?")
    take = [places[model.joint_names[column]] for column in columns]
    recorded = track.joint_position.take(take, axis=1)
    rates = (
        recorded * np.nan
        if track.joint_velocity is None
        else track.joint_velocity.take(take, axis=1)
    )
    holes = ~(np.abs(recorded) < LARGEST)
    for column in np.flatnonzero(holes.any(axis=0)):
        known = ~holes[:, column]
        values = np.unwrap(recorded[known, column])
        recorded[:, column] = np.interp(time, time[known], values) if known.any() else 0.0
    missing = ~(np.abs(rates) < LARGEST)
    if missing.any():
        steps = np.abs(np.diff(recorded, axis=0))
        unwrapped = np.unwrap(recorded, axis=0) if (steps > np.pi).any() else recorded
        rates = _filled(time, rates, missing, velocity_of(time, unwrapped, Motion.JERK))
    seen = {
        column
        for column, hole in zip(columns, np.ravel(holes.all(axis=0)), strict=True)
        if not hole
    }
    if unseen := [name for column, name in enumerate(model.joint_names) if column not in seen]:
        warn_unseen(unseen, health)
    usable = np.ravel(~holes.all(axis=1)) if columns else np.ones(len(time), bool)
    if len(columns) == len(model.joint_names):
        return recorded, rates, usable
    position, velocity = np.zeros((2, len(time), len(model.joint_names)))
    position[:, columns], velocity[:, columns] = recorded, rates
    return position, velocity, usable
