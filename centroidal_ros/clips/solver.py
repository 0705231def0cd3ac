"""The least change to a motion that brings its residuals to zero, for given contacts.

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
from centroidal_ros.clips.contacts import ClipContacts
from centroidal_ros.clips.motion import ClipMotion
from centroidal_ros.clips.residuals import BestForces, ForceProblem, beyond
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import require
from centroidal_ros.robot.model.kinematics import continuous

# Scales: errors of these sizes cost the same. Lengths are shares of the robot's size, and times are
# in units of √(size / g), so that one set serves large and small robots. They were chosen on the
# 16 retargeted clips of a Unitree G1 that `benchmarks/clips.py` has a controller perform.
# Of the change:
ROOT_SHIFT, ROOT_LIFT, POSE = 0.1, 0.14, 0.021  # the last of the sites about the root, RMS
ROOT_TURN, JOINT_TURN, ANKLE_TURN = 0.1, 0.12, 0.3  # [rad]
FAR, FAR_SHIFT = 0.12, 0.02  # a horizontal shift beyond the first has the second for its scale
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

# What is kept in reserve for a controller:
SWING_HEIGHT, ANGLE_MARGIN = 0.018, 5e-3  # of a foot in the air; [rad] from a joint's limits
USABLE_FRICTION, USABLE_TORQUE, USABLE_SPEED, USABLE_SOLE = 0.8, 0.9, 0.95, 0.65  # shares

STIFFNESS = np.geomspace(0.01, 2.5, 13)  # of the physical residuals, in the first steps
MAX_STEPS, MAX_STEP = 24, 1.0  # the second [rad or m], beyond which linearising fails
CONVERGED = 0.005  # share by which a step still lowers the cost
WINDOW, MAX_WINDOW, OVERLAP = 10.0, 1000, 0.2  # [s]; frames; share. Windows bound the memory
_JITTER, _FLOOR_SMOOTHING = 0.025, 0.07  # [s]: widths of the Gaussian filters


class Term(NamedTuple):
    """R residuals at each of M instants, which depend on K frames in a row."""

    values: Array  # (M, R)
    jacobian: Array  # (M, K, R, n)


def solve(original: ClipMotion, contacts: ClipContacts, movable: Mask) -> tuple[Array, Array]:
    """The nearest root poses and joints that the robot could perform. `movable` (J,) may change."""
    reference = grounded(original if contacts.exact else _steadied(original, movable), contacts)
    change = np.zeros((len(original), 6 + movable.sum()))
    length = min(original.frames_in(WINDOW), MAX_WINDOW)
    overlap = max(round(OVERLAP * length), 3)
    threads = require("threadpoolctl", "A repair", "pip install threadpoolctl")
    with threads.threadpool_limits(1):  # several make the banded Cholesky ten times slower
        for first in range(0, max(len(original) - overlap, 1), length):
            window = slice(first, first + length + overlap)
            problem = _Problem(reference, contacts, window, movable)
            change[window] = problem.minimise(change[window], held=2 if first else 0)
    solved = _changed(reference, change, movable)
    # A penalty leaves the joints a little beyond their limits.
    return solved.pose, solved.joints - residuals.position_excess(solved) * movable


def grounded(motion: ClipMotion, contacts: ClipContacts) -> ClipMotion:
    """The same poses, each lowered by the height at which the robot stands around then."""
    stands, pose = np.flatnonzero(~contacts.in_air), motion.pose.copy()
    if len(stands):
        floor = np.interp(range(len(motion)), stands, motion.lowest[stands])
        pose[:, 2] -= gaussian_filter1d(floor, _FLOOR_SMOOTHING * motion.fps, mode="nearest")
    return ClipMotion.of(motion.robot, motion.fps, pose, motion.joints)


def _steadied(motion: ClipMotion, movable: Mask) -> ClipMotion:
    """Without the jitter from frame to frame, which would cost the repair dearly to cancel."""
    joints = np.unwrap(motion.joints, axis=0)
    values = np.hstack((motion.pose[:, :3], continuous(motion.pose[:, 3:]), joints))
    padding = min(len(values) - 1, motion.frames_in(4 * _JITTER) + 1)
    values = np.pad(values, ((padding, padding), (0, 0)), "reflect", reflect_type="odd")
    values = gaussian_filter1d(values, _JITTER * motion.fps, axis=0)[padding:-padding]
    values[:, 3:7] /= np.linalg.norm(values[:, 3:7], axis=1, keepdims=True)
    joints = motion.joints + (values[:, 7:] - joints) * movable
    return ClipMotion.of(motion.robot, motion.fps, values[:, :7], joints)


def _changed(reference: ClipMotion, change: Array, movable: Mask) -> ClipMotion:
    """`change` (N, n): the root's shift in the world, its turn in its own axes, and the joints'."""
    turned = Rotation.from_quat(reference.pose[:, 3:]) * Rotation.from_rotvec(change[:, 3:6])
    joints = reference.joints.copy()
    joints[:, movable] += change[:, 6:]
    pose = np.hstack((reference.pose[:, :3] + change[:, :3], turned.as_quat()))
    return ClipMotion.of(reference.robot, reference.fps, pose, joints)


class _Problem:
    """One window of a clip, with the bounds and scales that stay the same in every step."""

    def __init__(
        self, whole: ClipMotion, contacts: ClipContacts, window: slice, movable: Mask
    ) -> None:
        self.reference, self.movable, robot = whole[window], movable, whole.robot
        self.touching = contacts.points[window]
        # A foot that is off the floor in the next frame cannot push until halfway there.
        self.pushing = self.touching & ~np.append(contacts.in_air[window][1:], False)[:, None]
        self.load, self.sole = (EXACT_LOAD, 1.0) if contacts.exact else (LOAD, USABLE_SOLE)
        self.to_velocity = robot.model.velocity_map[:, np.r_[[True] * 6, movable]]

        # The range of each point's height [m], for the points that come near enough to matter.
        on_floor = self.touching & ~contacts.propped[window, robot.site_of]
        swings = ~contacts.sites[window, robot.site_of]
        lower = np.where(robot.on_foot, SWING_HEIGHT * robot.size * swings, robot.thinnest)
        upper = np.where(on_floor, robot.thickest, np.inf)
        near = (self.reference.points[..., 2] < robot.size / 3) | self.touching | robot.on_foot
        self.points = np.flatnonzero(near.any(axis=0))
        self.lower, self.upper = lower[:, self.points], upper[:, self.points]
        self.slip = np.where(robot.on_foot, SLIP, LIMB_SLIP)[self.points] * robot.natural_speed
        self._weigh_change()

    def _weigh_change(self) -> None:
        reference, robot, size = self.reference, self.reference.robot, self.reference.robot.size
        # An ankle moves little but its foot, and retargeting gets it wrong most.
        tree, ankles = robot.tree, np.zeros(robot.tree.nv)
        for foot, joint in zip(robot.model.feet, robot.joints, strict=False):
            ankles[[tree.idx_vs[joint], tree.idx_vs[tree.parents[joint]]]] += len(foot.sole) > 1
        joints = np.where((ankles @ self.to_velocity)[6:], ANKLE_TURN, JOINT_TURN)
        scales = np.r_[[ROOT_SHIFT * size] * 2, ROOT_LIFT * size, [ROOT_TURN] * 3, joints]
        self.far = np.where(np.arange(len(scales)) < 2, FAR * size, np.inf)

        moved = reference.jacobians(robot.first_points)
        moved[..., :3] = 0.0
        moved = moved.reshape(len(moved), -1, tree.nv) @ self.to_velocity / (POSE * size)
        metric = moved.swapaxes(1, 2) @ moved / len(robot.names) + np.diag(scales**-2.0)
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
        motion = _changed(self.reference, change, self.movable)
        for step in range(MAX_STEPS):
            if step < len(STIFFNESS):
                state = _Residuals(self, change, motion, STIFFNESS[step])
            direction, before = _newton_step(state.terms(), change.shape, held), state.cost
            direction /= max(np.abs(direction).max() / MAX_STEP, 1.0)
            for length in (1.0, 0.3, 0.1, 0.03):  # the last anyway: it shows which bounds are met
                tried = change + length * direction
                motion = _changed(self.reference, tried, self.movable)
                if (state := _Residuals(self, tried, motion, state.stiffness)).cost < before:
                    break
            change = tried
            if step >= len(STIFFNESS) and 0.0 <= before - state.cost <= CONVERGED * length * before:
                break
        return change


class _Residuals:
    """Those of a problem at one `change`, which gives `motion`. Each is over its scale."""

    def __init__(self, problem: _Problem, change: Array, motion: ClipMotion, stiffness: float):
        self.problem, self.change, self.motion, self.stiffness = problem, change, motion, stiffness
        robot, points, movable = motion.robot, problem.points, problem.movable
        friction, scales = USABLE_FRICTION * robot.friction, np.divide(DYNAMICS, stiffness)
        forces = ForceProblem(friction, 4, USABLE_TORQUE, scales, problem.load, problem.sole)
        self.dynamics = BestForces(motion, problem.pushing, forces)
        heights = beyond(motion.points[:, points, 2], problem.lower, problem.upper)
        self.heights = heights * stiffness / (HEIGHT * robot.size)
        slip = residuals.slip(motion, problem.touching)[:, points]
        self.slip = slip * stiffness / problem.slip[:, None]
        self.size = (problem.metric @ change[..., None])[..., 0]

        angles = residuals.position_excess(motion, ANGLE_MARGIN)[:, movable]
        speeds = beyond(residuals.speed_shares(motion), -USABLE_SPEED, USABLE_SPEED)[:, movable]
        per_step = np.maximum(motion.fps / robot.model.velocity_limits[movable], 1e-9)
        far, bend = beyond(change, -problem.far, problem.far), np.diff(change, 2, axis=0)
        peaks = beyond(bend[:, 6:], -problem.peak_bend, problem.peak_bend)
        # Differences of single coordinates: the values, their gains, and each frame's weight.
        self.differences = [
            (angles, (angles != 0.0) * stiffness / ANGLE, [1]),
            (speeds / per_step, (speeds != 0.0) * stiffness / SPEED * per_step, [-1, 1]),
            (far, (far != 0.0) / (FAR_SHIFT * robot.size), [1]),
            (np.diff(change, axis=0), problem.end_gains, [-1, 1]),
            (bend, 1 / problem.bends, [1, -2, 1]),
            (peaks, (peaks != 0.0) * PEAK_ROUGHNESS / problem.peak_bend, [1, -2, 1]),
        ]
        parts = [self.size, self.heights, self.slip, *(v * gain for v, gain, _ in self.differences)]
        self.cost = self.dynamics.cost + sum(float((part**2).sum()) for part in parts)

    def terms(self) -> Iterator[Term]:
        problem, motion, (frames, n) = self.problem, self.motion, self.change.shape
        # (N, nv, n): from a step of the change to Pinocchio's tangent.
        tangent = np.tile(problem.to_velocity, (frames, 1, 1))
        tangent[:, :3, :3] = Rotation.from_quat(motion.pose[:, 3:]).inv().as_matrix()
        tangent[:, 3:6, 3:6] -= np.cross(np.eye(3), self.change[:, None, 3:6]) / 2

        values, jacobian = self.dynamics.linearised()
        yield Term(values, jacobian @ np.stack((tangent[:-2], tangent[1:-1], tangent[2:]), axis=1))

        moved = motion.jacobians(problem.points) @ tangent[:, None] * self.stiffness
        bound = (self.heights != 0.0) | (problem.lower == problem.upper)
        gain = bound / (HEIGHT * motion.robot.size)
        yield Term(self.heights, (moved[:, :, 2] * gain[..., None])[:, None])

        touching = problem.touching[:, problem.points]
        gain = (touching[1:] & touching[:-1]) * motion.fps / problem.slip
        jacobian = np.stack((-moved[:-1], moved[1:]), axis=1) * gain[:, None, :, None, None]
        yield Term(self.slip.reshape(frames - 1, -1), jacobian.reshape(frames - 1, 2, -1, n))

        yield Term(self.size, problem.metric[:, None])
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
