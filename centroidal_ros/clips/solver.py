"""The least change to a trajectory that brings its residuals to zero, for given contacts.

Gauss-Newton with penalties that stiffen step by step. A residual ties at most three frames in a
row, so the normal equations are banded. A long clip is solved in overlapping windows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from centroidal_ros.clips import residuals
from centroidal_ros.clips.contacts import Contacts
from centroidal_ros.clips.residuals import Dynamics, ForceProblem, beyond
from centroidal_ros.clips.sites import LIMB_RADIUS
from centroidal_ros.clips.trajectory import Trajectory
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import require

# Scales: errors of these sizes cost the same. Lengths are shares of the robot's size, and times
# are in units of √(size / g), so that one set serves large and small robots.
# Of the change:
ROOT_SHIFT, ROOT_LIFT = 0.1, 0.14
POSE = 0.021  # of the body's parts about the root, RMS
ROOT_TURN, JOINT_TURN, ANKLE_TURN = 0.1, 0.12, 0.3  # [rad]
LEASH, STRAY = 0.12, 0.02  # a level shift beyond the first has the second for its scale
# A change that comes and goes this quickly costs double: a shift or turn of the root, a joint's.
SHIFT_TIME, TURN_TIME, JOINT_TIME = 0.3, 0.64, 0.45
END_TIME = 3.0  # for which a change of velocity at either end is taken to last
# Of the change's accelerations, over the RMS of the clip's own: a smooth clip stays smooth.
ROUGHNESS, PEAK_ROUGHNESS = 2.0, 4.0
# Of the physical residuals:
HEIGHT, SLIP, LIMB_SLIP = 6e-4, 3.5e-3, 0.02  # a knee or hand may roll
ANGLE, SPEED = 2e-3, 0.01  # beyond a limit: [rad]; share of the limit
DYNAMICS = 0.01, 3e-3, 0.01  # force, moment and torque, as in `ForceProblem`
LOAD, EXACT_LOAD = 0.3, 3.0  # a rough clip is drawn towards the middle of its support

# What is kept in reserve:
SWING_HEIGHT = 0.018
ANGLE_MARGIN = 5e-3  # [rad]
USABLE_FRICTION, USABLE_TORQUE, USABLE_SPEED, USABLE_SOLE = 0.8, 0.9, 0.95, 0.65  # shares

STIFFNESS = np.geomspace(0.01, 2.5, 13)  # of the physical residuals, in the first steps
MAX_STEPS, MAX_STEP = 24, 1.0  # the second [rad or m]
CONVERGED = 0.005  # share by which a step still lowers the cost
WINDOW, MAX_WINDOW, OVERLAP = 10.0, 1000, 0.2  # [s]; frames; share
_JITTER, _FLOOR_SMOOTHING = 0.025, 0.07  # [s]


class Term(NamedTuple):
    """R residuals at each of M instants, which depend on K frames in a row."""

    values: Array  # (M, R)
    jacobian: Array  # (M, K, R, n)


def solve(original: Trajectory, contacts: Contacts, movable: Mask) -> Trajectory:
    """The nearest trajectory that the robot could perform. Only `movable` (J,) joints change."""
    reference = grounded(original if contacts.exact else _steadied(original, movable), contacts)
    change = np.zeros((len(original), 6 + movable.sum()))
    length = min(original.frames_in(WINDOW), MAX_WINDOW)
    overlap = max(round(OVERLAP * length), 3)
    threads = require("threadpoolctl", "A repair", "pip install threadpoolctl")
    with threads.threadpool_limits(1):  # on blocks this small, more only wait for each other
        for first in range(0, max(len(original) - overlap, 1), length):
            window = slice(first, first + length + overlap)
            problem = _Window(reference[window], contacts.during(window), movable)
            change[window] = problem.minimise(change[window], held=2 if first else 0)
    solved = _changed(reference, change, movable)
    joints = solved.joints - residuals.position_excess(solved) * movable  # a penalty leaves a trace
    return Trajectory.of(original.robot, original.fps, solved.pose, joints)


def grounded(trajectory: Trajectory, contacts: Contacts) -> Trajectory:
    """The same poses, each lowered by the height at which the robot stands around then."""
    frames, stands, pose = np.arange(len(trajectory)), ~contacts.in_air, trajectory.pose.copy()
    if stands.any():
        floor = np.interp(frames, frames[stands], trajectory.lowest[stands])
        pose[:, 2] -= gaussian_filter1d(floor, _FLOOR_SMOOTHING * trajectory.fps, mode="nearest")
    return Trajectory.of(trajectory.robot, trajectory.fps, pose, trajectory.joints)


def _steadied(trajectory: Trajectory, movable: Mask) -> Trajectory:
    """Without the jitter from frame to frame, which would cost the repair dearly to cancel."""
    quaternions = trajectory.pose[:, 3:]
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0.0, -1, 1).cumprod()
    joints = np.unwrap(trajectory.joints, axis=0)
    values = np.hstack((trajectory.pose[:, :3], quaternions * np.append(1, flips)[:, None], joints))
    padding = min(len(values) - 1, trajectory.frames_in(4 * _JITTER) + 1)
    values = np.pad(values, ((padding, padding), (0, 0)), "reflect", reflect_type="odd")
    values = gaussian_filter1d(values, _JITTER * trajectory.fps, axis=0)[padding:-padding]
    values[:, 3:7] /= np.linalg.norm(values[:, 3:7], axis=1, keepdims=True)
    joints = trajectory.joints + (values[:, 7:] - joints) * movable
    return Trajectory.of(trajectory.robot, trajectory.fps, values[:, :7], joints)


def _changed(reference: Trajectory, change: Array, movable: Mask) -> Trajectory:
    """`change` (N, n): the root's shift in the world, its turn in its own axes, and the joints'."""
    turned = Rotation.from_quat(reference.pose[:, 3:]) * Rotation.from_rotvec(change[:, 3:6])
    joints = reference.joints.copy()
    joints[:, movable] += change[:, 6:]
    pose = np.hstack((reference.pose[:, :3] + change[:, :3], turned.as_quat()))
    return Trajectory.of(reference.robot, reference.fps, pose, joints)


class _Window:
    """Some frames of a clip, with the bounds and scales that stay the same in every step."""

    def __init__(self, reference: Trajectory, contacts: Contacts, movable: Mask) -> None:
        self.reference, self.movable, self.touching = reference, movable, contacts.points
        # A foot that is off the floor in the next frame cannot push until halfway there.
        self.pushing = contacts.points & ~np.append(contacts.in_air[1:], False)[:, None]
        self.load, self.sole = (EXACT_LOAD, 1.0) if contacts.exact else (LOAD, USABLE_SOLE)
        robot, size = reference.robot, reference.robot.size
        self.to_velocity = robot.model.velocity_map[:, np.r_[[True] * 6, movable]]

        # The range of each point's height, for the points that come near enough to matter.
        on_floor = self.touching & ~contacts.propped[:, robot.site_of]
        swings = ~contacts.sites[:, robot.site_of]
        lower = np.where(robot.on_foot, SWING_HEIGHT * swings, LIMB_RADIUS[0])
        upper = np.where(on_floor, LIMB_RADIUS[1] * ~robot.on_foot, np.inf)
        near = (reference.points[..., 2] < size / 3) | self.touching | robot.on_foot
        self.points = np.flatnonzero(near.any(axis=0))
        self.heights = lower[:, self.points] * size, upper[:, self.points] * size
        self.slip = np.where(robot.on_foot, SLIP, LIMB_SLIP)[self.points] * robot.natural_speed

        self._weigh_change()

    def _weigh_change(self) -> None:
        reference, robot, size = self.reference, self.reference.robot, self.reference.robot.size
        # An ankle moves little but its foot, and retargeting gets it wrong most.
        tree, ankles = robot.tree, np.zeros(robot.tree.nv)
        for foot in robot.sites[: robot.feet]:
            if len(foot.points) > 1:
                ankles[[tree.idx_vs[j] for j in (foot.joint, tree.parents[foot.joint])]] = 1.0
        joints = np.where((ankles @ self.to_velocity)[6:], ANKLE_TURN, JOINT_TURN)
        scales = np.r_[[ROOT_SHIFT * size] * 2, ROOT_LIFT * size, [ROOT_TURN] * 3, joints]
        self.leash = np.where(np.arange(len(scales)) < 2, LEASH * size, np.inf)

        moved = reference.jacobians(np.unique(robot.site_of, return_index=True)[1])
        moved[..., :3] = 0.0
        moved = moved.reshape(len(moved), -1, tree.nv) @ self.to_velocity / (POSE * size)
        metric = moved.swapaxes(1, 2) @ moved / len(robot.sites) + np.diag(scales**-2.0)
        self.metric = np.linalg.cholesky(metric).swapaxes(1, 2)  # (N, n, n)

        frames = reference.fps * size / robot.natural_speed  # in a unit of time
        times = np.repeat((SHIFT_TIME, TURN_TIME, JOINT_TIME), (3, 3, len(joints)))
        self.bends = scales / (times * frames) ** 2  # of second differences
        own = np.diff(reference.joints, 2, axis=0).std() / self.bends[6:].min(initial=np.inf)
        self.bends[6:] *= np.clip(ROUGHNESS * own, 0.3, 1.0)
        self.peak_bend = PEAK_ROUGHNESS * max(own, 1.0) * self.bends[6:].min(initial=np.inf)
        self.end_gains = np.zeros((len(reference) - 1, len(scales)))
        self.end_gains[[0, -1]] = END_TIME * frames**1.5 / scales

    def minimise(self, change: Array, held: int) -> Array:
        """Improve `change` (N, n), but for its first `held` frames."""
        for step in range(MAX_STEPS):
            if step < len(STIFFNESS):
                state = _Residuals(self, change, STIFFNESS[step])
            direction, before = _newton_step(state.terms(), change.shape, held), state.cost
            direction /= max(np.abs(direction).max() / MAX_STEP, 1.0)
            for length in (1.0, 0.3, 0.1, 0.03):  # the last anyway: it shows which bounds are met
                state = _Residuals(self, change + length * direction, state.stiffness)
                if state.cost < before:
                    break
            change = state.change
            if step >= len(STIFFNESS) and 0.0 <= before - state.cost <= CONVERGED * length * before:
                break
        return change


class _Residuals:
    """Those of a window at one `change`, each over its scale."""

    def __init__(self, window: _Window, change: Array, stiffness: float) -> None:
        self.window, self.change, self.stiffness = window, change, stiffness
        self.trajectory = trajectory = _changed(window.reference, change, window.movable)
        robot, points, movable = trajectory.robot, window.points, window.movable
        friction, scales = USABLE_FRICTION * robot.friction, np.divide(DYNAMICS, stiffness)
        problem = ForceProblem(friction, 4, USABLE_TORQUE, scales, window.load, window.sole)
        self.dynamics = Dynamics(trajectory, window.pushing, problem)
        heights = beyond(trajectory.points[:, points, 2], *window.heights)
        self.heights = heights * stiffness / (HEIGHT * robot.size)
        slip = residuals.slip(trajectory, window.touching)[:, points]
        self.slip = slip * stiffness / window.slip[:, None]

        angles = residuals.position_excess(trajectory, ANGLE_MARGIN)[:, movable]
        speeds = beyond(residuals.speed_shares(trajectory), -USABLE_SPEED, USABLE_SPEED)[:, movable]
        per_step = trajectory.fps / robot.model.velocity_limits[movable]
        stray = beyond(change, -window.leash, window.leash)
        bend = np.diff(change, 2, axis=0)
        peaks = beyond(bend[:, 6:], -window.peak_bend, window.peak_bend)
        # Differences of single coordinates: the values, their gains, and each frame's weight.
        self.differences = [
            (angles, (angles != 0.0) * stiffness / ANGLE, [1]),
            (
                speeds / np.maximum(per_step, 1e-9),
                (speeds != 0.0) * stiffness / SPEED * per_step,
                [-1, 1],
            ),
            (stray, (stray != 0.0) / (STRAY * robot.size), [1]),
            (np.diff(change, axis=0), window.end_gains, [-1, 1]),
            (bend, 1 / window.bends, [1, -2, 1]),
            (peaks, (peaks != 0.0) * PEAK_ROUGHNESS / window.peak_bend, [1, -2, 1]),
        ]
        self.size = (window.metric @ change[..., None])[..., 0]
        parts = (
            self.size,
            self.heights,
            self.slip,
            *(values * gain for values, gain, _ in self.differences),
        )
        self.cost = self.dynamics.cost + sum(float((part**2).sum()) for part in parts)

    def terms(self) -> Iterator[Term]:
        window, trajectory, (frames, n) = self.window, self.trajectory, self.change.shape
        # (N, nv, n): from a step of the change to Pinocchio's tangent.
        tangent = np.tile(window.to_velocity, (frames, 1, 1))
        tangent[:, :3, :3] = Rotation.from_quat(trajectory.pose[:, 3:]).inv().as_matrix()
        tangent[:, 3:6, 3:6] -= np.cross(np.eye(3), self.change[:, None, 3:6]) / 2

        values, jacobian = self.dynamics.linearised()
        yield Term(values, jacobian @ np.stack((tangent[:-2], tangent[1:-1], tangent[2:]), axis=1))

        moved = trajectory.jacobians(window.points) @ tangent[:, None] * self.stiffness
        bound = (self.heights != 0.0) | (window.heights[0] == window.heights[1])
        gain = bound / (HEIGHT * trajectory.robot.size)
        yield Term(self.heights, (moved[:, :, 2] * gain[..., None])[:, None])

        touching = window.touching[:, window.points]
        gain = (touching[1:] & touching[:-1]) * trajectory.fps / window.slip
        jacobian = np.stack((-moved[:-1], moved[1:]), axis=1) * gain[:, None, :, None, None]
        yield Term(self.slip.reshape(frames - 1, -1), jacobian.reshape(frames - 1, 2, -1, n))

        yield Term(self.size, window.metric[:, None])
        for values, gain, weights in self.differences:
            rows = np.broadcast_to(gain, values.shape)[..., None] * np.eye(n)[n - values.shape[1] :]
            yield Term(values * gain, rows[:, None] * np.reshape(weights, (-1, 1, 1)))


def _newton_step(terms: Iterator[Term], shape: tuple[int, ...], held: int) -> Array:
    """(N, n): the step that minimises the linearised residuals."""
    frames, n = shape
    gradient = np.zeros(shape)
    blocks = np.zeros((frames, n, 4 * n))  # each frame's rows of JᵀJ, from its own columns on
    for values, jacobian in terms:
        count, width = jacobian.shape[:2]
        for one in range(width):
            transposed = jacobian[:, one].swapaxes(1, 2)
            gradient[one : one + count] += (transposed @ values[..., None])[..., 0]
            for other in range(one, width):
                columns = slice((other - one) * n, (other - one + 1) * n)
                blocks[one : one + count, :, columns] += transposed @ jacobian[:, other]
    rows = np.arange(n)[:, None]
    bands = blocks[held:, rows, rows + np.arange(3 * n)].reshape(-1, 3 * n).T
    bands[0] *= 1.0 + 1e-12  # or rounding could make it indefinite
    step = solveh_banded(bands, -gradient[held:].ravel(), lower=True)
    return np.vstack((np.zeros((held, n)), step.reshape(-1, n)))
