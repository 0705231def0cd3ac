"""The estimator for whole recordings of robots: it looks both ways, so the wrench has no delay."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState, Ground, MeasuredContact
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.errors import InputError
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.completion import Completed, complete, is_bridged
from centroidal_ros.robot.contacts import RobotContacts
from centroidal_ros.robot.estimator import introduce
from centroidal_ros.robot.inputs.alignment import tracks_from_samples
from centroidal_ros.robot.inputs.history import LARGEST
from centroidal_ros.robot.inputs.plausibility import (
    check_joint_units,
    check_joint_velocities,
    check_sensor_signs,
)
from centroidal_ros.robot.inputs.sensors import Readings, contact_wrench, foot_forces, sensor_link
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.doubt import near_doubt, warn_of_doubt
from centroidal_ros.robot.odometry.leg_odometry import LegOdometry, least_noise
from centroidal_ros.robot.windows import windows
from centroidal_ros.robot.wrench.estimator import RATE_TOLERANCE
from centroidal_ros.robot.wrench.noise import (
    MIN_SAMPLES,
    gyration_radius,
    momentum_bandwidth,
    momentum_noise,
    speed_noises,
)
from centroidal_ros.robot.wrench.push import push_bandwidth
from centroidal_ros.robot.wrench.smoothing import interpolated, smoothed_rate, typical_step
from centroidal_ros.settings import Settings

__all__ = ["smooth_robot", "tracks_from_samples"]


def smooth_robot(
    settings: Settings, model: RobotModel, tracks: Iterable[RobotTrack], health: Health
) -> Iterator[CentroidalState]:
    """Series of states, a few thousand rows each, in flat memory."""
    introduce(settings, model, health)
    stretch = _Stretch(settings, model, health)
    for window, own in windows(tracks, health):
        if own.start == 0:
            stretch = _Stretch(settings, model, health)
        if (state := stretch.smooth(window, own)) is not None:
            yield state


class _Stretch:
    """The windows between two loops or gaps, and what one hands on to the next."""

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self._settings, self._model, self._health = settings, model, health
        self._contacts = RobotContacts(settings, model, health)
        self._legs = LegOdometry(settings, model) if settings.base == "imu" else None
        self._walked: dict[int, tuple[Array, Array, Array, bool]] = {}

    def smooth(self, window: RobotTrack, own: slice) -> CentroidalState | None:
        settings, model = self._settings, self._model
        motion = complete(settings, model, window, self._health)
        rows = np.arange(own.start, own.stop)
        rows = rows[:0] if motion is None else rows[motion.usable[own]]
        if skipped := own.stop - own.start - len(rows):
            text = "Skipped rows that have no usable base pose or joint positions."
            self._health.drop("no base or joints", text, skipped)
        if motion is None or not len(rows):
            return None
        time = (window.stamps_ns - window.stamps_ns[0]) / NS_PER_S
        readings = self._readings(window, time)
        corrections = unsure = None
        if self._legs is not None:
            forces = foot_forces(model, readings)
            corrections, unsure = self._walk(self._legs, window, motion, forces)
        q = model.configuration(motion.pose, motion.joint_position)
        v = model.velocity(motion.twist, motion.joint_velocity)
        com, inertia, momentum = (np.empty((len(q), *shape)) for shape in ((3,), (3, 3), (6,)))
        for row, (row_q, row_v) in enumerate(zip(q, v, strict=True)):
            com[row], inertia[row], momentum[row] = model.centroidal_terms(row_q, row_v)
        com_velocity = momentum[rows, :3] / model.mass
        if corrections is not None:
            momentum[:, :3] -= model.mass * corrections
        bandwidths = self._bandwidths(time[motion.measured], momentum[motion.measured], inertia[0])
        weight = np.array((0.0, 0.0, model.mass * settings.gravity, 0.0, 0.0, 0.0))
        vertical, tipping = bandwidths or (None, None)
        wrench = _rate(time, motion.measured, momentum, tipping)
        wrench[:, 2:3] = _rate(time, motion.measured, momentum[:, 2:3], vertical) + weight[2]
        if unsure is not None and unsure.any():
            wrench[unsure] = np.nan
            warn_of_doubt(self._health)

        stamps_ns, force = window.stamps_ns[rows], wrench[rows, :3]
        ground = Ground(settings.gravity, settings.floor, settings.ground_velocity)
        joints = motion.joint_position[rows], motion.joint_velocity[rows]
        body = RobotBody(model, q[rows], v[rows], *joints, ground, force[:, 2])
        state = CentroidalState(
            stamps_ns, model.mass, com[rows], com_velocity, inertia[rows],
            momentum[rows, 3:], force, wrench[rows, 3:], ground, body,
        )  # fmt: skip
        if readings:
            contact, loads = contact_wrench(model, q, com, readings)
            push = self._push(time, motion.measured, momentum, contact - weight, bandwidths)
            state.measured = MeasuredContact(contact[rows], (wrench - push)[rows])
            body.foot_loads = loads[rows]
        self._contacts.follow(state)
        if own.start == 0:
            check_joint_units(body, self._health)
            check_sensor_signs(body, self._health)
            check_joint_velocities([(np.ptp(joints[0], axis=0), joints[1])], self._health)
        return state

    def _walk(
        self, legs: LegOdometry, window: RobotTrack, motion: Completed, forces: Array | None
    ) -> tuple[Array, Mask]:
        """Fill in the base's translation. Rows shared with the last window are not walked twice.

        Gives the corrections (N, 3) of its velocity, and the rows (N,) whose wrench is unsure.
        """
        walked, corrections = {}, np.zeros((len(window.stamps_ns), 3))
        doubted = np.zeros(len(corrections), bool)
        for row, stamp_ns in enumerate(window.stamps_ns.tolist()):
            loads = None if forces is None or np.isnan(forces[row]).any() else forces[row]
            pose, twist, position, velocity = (each[row] for each in motion[:4])
            walked[stamp_ns] = self._walked.get(stamp_ns) or (
                *legs.update(stamp_ns, pose, twist, position, velocity, loads),
                legs.corrections.total,
                legs.doubt.last_ns == stamp_ns,
            )
            pose[:], twist[:], corrections[row], doubted[row] = walked[stamp_ns]
        self._walked = walked
        return corrections, near_doubt(window.stamps_ns, doubted)

    def _bandwidths(self, time: Array, momentum: Array, inertia: Array) -> list[float] | None:
        """[rad/s] for the vertical force and for the rest; None if the wrench is withheld."""
        settings, mass = self._settings, self._model.mass
        if len(time) < 2:
            return None
        step = typical_step(time)
        if step * settings.min_rate > RATE_TOLERANCE:
            self._health.warn(
                "slow input",
                f"Force, CMP and ZMP are withheld: input at {1 / step:.1f} Hz is below min_rate, "
                f"{settings.min_rate:g} Hz.",
            )
            return None
        noise = momentum_noise(time, momentum, mass) if len(time) >= MIN_SAMPLES else np.zeros(6)
        vertical, tipping = speed_noises(noise, mass, gyration_radius(inertia, mass))
        speeds = vertical, max(tipping, least_noise(settings))
        bandwidths = [momentum_bandwidth(speed, step) for speed in speeds]
        if settings.wrench_cutoff is not None:
            bandwidths = [math.tau * settings.wrench_cutoff] * 2
        self._health.figures["wrench cutoff [Hz]"] = min(min(bandwidths) / math.tau, 0.5 / step)
        return bandwidths

    def _readings(self, window: RobotTrack, time: Array) -> Readings:
        readings = {}
        for foot, wrenches in window.foot_wrenches.items():
            link, fault = sensor_link(self._model, foot, window.foot_links.get(foot, ""))
            if fault:
                raise InputError(f"Cannot use a foot's wrench: {fault}")
            known = np.abs(wrenches).max(axis=1) < LARGEST
            near = is_bridged(time, known, self._settings.max_input_age)
            filled = interpolated(time, known, wrenches[known]) if known.any() else wrenches
            readings[foot] = link, np.where(near[:, None], filled, np.nan)
        return readings

    def _push(
        self,
        time: Array,
        measured: Mask,
        momentum: Array,
        known: Array,
        bandwidths: list[float] | None,
    ) -> Array:
        """The rate (N, 6) of the momentum that a `known` wrench (N, 6) does not explain."""
        cutoff = self._settings.wrench_cutoff
        bandwidth = push_bandwidth(min(bandwidths), cutoff) if bandwidths else None
        gains = np.diff(momentum, axis=0) - (known[1:] + known[:-1]) / 2 * np.diff(time)[:, None]
        unexplained = np.cumsum(np.vstack((np.zeros(6), np.nan_to_num(gains))), axis=0)
        return np.where(np.isnan(known), np.nan, _rate(time, measured, unexplained, bandwidth))


def _rate(time: Array, measured: Mask, values: Array, bandwidth: float | None) -> Array:
    if bandwidth is None:
        return np.full_like(values, np.nan)
    return interpolated(time, measured, smoothed_rate(time[measured], values[measured], bandwidth))
