"""How far a motion is from one that the robot could perform.

The audit compares these residuals with tolerances, and the repair minimises them. Each is zero
where its condition holds.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.optimize import nnls

from centroidal_ros.clips.motion import ClipMotion
from centroidal_ros.core.arrays import Array, Mask

FORCE_SLACK = 0.1  # share of body weight that may be missing
LEVER_SLACK = 0.03  # share of the robot's size: body weight on this lever may be missing
TORQUE_SLACK = 0.05  # share of the limit: differences only approximate a saturated motor
_DYNAMICS_RATE = 30.0  # [Hz]: differences at a higher rate would mostly show a clip's jitter
_CHUNK = 500  # frames whose forces are found at once
_TORQUE_PASSES = 4  # relieving one joint may overload another, whose limit the next pass adds
_FREE_LOAD = 30.0  # a `ForceProblem.load` so large that forces cost next to nothing
_ROUNDING = 1e-13  # added to a diagonal as a share of it, to keep the matrix definite
# `ForceProblem.scales` that put the wrench before the torques, and that trade one for the other.
_WRENCH_FIRST, _BALANCED = np.array([(2e-4, 5e-4, 0.03), (0.02, 0.006, 0.01)])


def beyond(values: Array, lower: Array | float, upper: Array | float) -> Array:
    """By how much values leave a range; negative below it."""
    return values - np.clip(values, lower, upper)


def position_excess(motion: ClipMotion, margin: float = 0.0) -> Array:
    """(N, J) [rad or m] beyond the joints' limits."""
    model = motion.robot.model
    return beyond(motion.joints, model.lower_limits + margin, model.upper_limits - margin)


def speed_shares(motion: ClipMotion) -> Array:
    """(N − 1, J): the joints' velocities from frame to frame, over their limits."""
    steps = np.diff(motion.robot.unwrapped(motion.joints), axis=0)
    return steps * motion.fps / motion.robot.model.velocity_limits


def slip(motion: ClipMotion, touching: Mask) -> Array:
    """(N − 1, P, 3) [m/s] of the points that are `touching` (N, P) in two frames in a row."""
    stays = touching[1:] & touching[:-1]
    return np.asarray(np.diff(motion.points, axis=0) * motion.fps * stays[..., None])


class ForceProblem(NamedTuple):
    """What contact forces may be, and the size of each error that costs as much as the others."""

    friction: float
    edges: int  # of the pyramid inside each friction cone
    usable_torque: float  # share of the limits
    # A missing force over body weight, a missing moment over that weight times the robot's size,
    # and an excess torque over its limit.
    scales: Array
    load: float  # along one edge, as a share of body weight. It spreads the forces over the soles.
    usable_sole: float = 1.0  # share of the way from the middle of its touching corners to each


class BestForces:
    """The contact forces that come closest to causing the inner frames of a motion.

    They push at the points that are `touching` (N, P), within the friction cones. So a torque
    exceeds its limit only if no such forces could relieve it.
    """

    def __init__(self, motion: ClipMotion, touching: Mask, problem: ForceProblem) -> None:
        self._motion, robot, model = motion, motion.robot, motion.robot.model
        points = np.flatnonzero(touching[1:-1].any(axis=0))
        jacobians, sites = motion.jacobians(points)[1:-1], robot.site_of[points]
        together = touching[1:-1, None, points] & (sites[:, None] == sites)
        weights = together / together.sum(axis=2, keepdims=True).clip(1)
        middles = np.einsum("tpq,tqij->tpij", weights, jacobians, optimize=True)
        self._jacobians = middles + problem.usable_sole * (jacobians - middles)
        angles = 2 * np.pi * np.arange(problem.edges) / problem.edges
        around = problem.friction * np.array([np.cos(angles), np.sin(angles)]).T
        self._edges = np.insert(around, 2, 1.0, axis=1) * robot.weight * problem.load

        # Rows: the root's wrench over body weight, then the driven joints' torques over the limits.
        units = np.r_[np.repeat([robot.weight, robot.weight * robot.size], 3), model.effort_limits]
        self._scales = np.repeat(problem.scales, (3, 3, len(model.joint_names)))
        self._to_rows = model.velocity_map.T / (units * self._scales)[:, None]
        needed = motion.inverse_dynamics() @ self._to_rows.T
        given = self._edges @ (self._jacobians @ self._to_rows.T)
        self._given = given.reshape(len(needed), len(points) * problem.edges, len(units))
        self._room = np.r_[np.zeros(6), problem.usable_torque / self._scales[6:]]

        self.loads = np.zeros(self._given.shape[:2])  # along the edges, in `problem.load`
        allowed = touching[1:-1, points].repeat(problem.edges, axis=1)
        for frame in np.flatnonzero(allowed.any(axis=1)):
            edges = allowed[frame]
            self.loads[frame, edges] = self._distribute(self._given[frame, edges].T, needed[frame])
        left = needed - (self.loads[:, None] @ self._given)[:, 0]
        self._errors = beyond(left, -self._room, self._room)
        # (N − 2, 6): the wrench that no contact supplies, in the units of `problem`.
        self.missing, self.torque_shares = np.hsplit(left * self._scales, [6])
        self.cost = float((self._errors**2).sum() + (self.loads**2).sum())

    def _distribute(self, given: Array, needed: Array) -> Array:
        """One frame's loads, by non-negative least squares. A broken limit adds a row."""
        edges = given.shape[1]
        spread = np.eye(edges * np.isfinite(self._room[-1]), edges)  # only torques depend on it
        matrix, target = np.vstack((given[:6], spread)), np.append(needed[:6], [0.0] * len(spread))
        free = self._room > 0.0
        for _ in range(_TORQUE_PASSES):
            loads = nnls(matrix, target, maxiter=20 * matrix.shape[1])[0][:edges]
            left = needed - given @ loads
            if not (broken := free & (np.abs(left) > self._room)).any():
                break
            free, sign, slacks = free & ~broken, np.sign(left[broken]), np.eye(broken.sum())
            matrix = np.pad(matrix, (0, len(slacks)))
            matrix[-len(slacks) :, :edges] = sign[:, None] * given[broken]
            matrix[-len(slacks) :, -len(slacks) :] = -slacks
            target = np.append(target, sign * needed[broken] - self._room[broken])
        return np.asarray(loads)

    def linearised(self) -> tuple[Array, Array]:
        """A residual (N − 2, R) whose squares sum to `cost`, and its Jacobian (N − 2, 3, R, nv).

        The forces follow the poses, so they are eliminated (variable projection).
        """
        active = (self._errors != 0.0) | (self._room == 0.0)
        rows = active.any(axis=0)
        given = self._given[..., rows] * active[:, None, rows] * (self.loads > 0.0)[..., None]
        gram = given.swapaxes(1, 2) @ given
        root = np.linalg.cholesky(gram + np.eye(rows.sum()) * (1.0 + _ROUNDING * gram))
        residual = (self._errors[:, None, rows] @ root)[:, 0]
        by_poses = self._motion.inverse_dynamics_derivatives()
        by_poses[:, 1] -= self._contact_derivative()
        weights = np.linalg.solve(root, self._to_rows[rows] * active[:, rows, None])
        return residual, weights[:, None] @ by_poses

    def _contact_derivative(self) -> Array:
        """(N − 2, nv, nv): of Jᵀf by the pose, with the forces fixed in the world."""
        forces = self.loads.reshape(*self._jacobians.shape[:2], len(self._edges)) @ self._edges
        moments = (np.cross(forces[:, :, None], np.eye(3)) @ self._jacobians).sum(axis=1)
        turned = moments.swapaxes(1, 2) @ self._motion.axes[1:-1, 3:]
        moves = self._motion.robot.moves_axis
        return np.asarray(turned * moves + turned.swapaxes(1, 2) * (moves.T & ~moves))


def difference_step(motion: ClipMotion) -> int:
    """The frames over which the audit takes differences."""
    return min(max(int(motion.fps / _DYNAMICS_RATE + 0.01), 1), (len(motion) - 1) // 2)


def least_faults(motion: ClipMotion, touching: Mask, limited: bool) -> tuple[Array, Array]:
    """The missing wrench (N,) over its slack, and the torques (N, J) over their limits.

    Both are the least that forces at the points `touching` (N, P) leave, the wrench first. Unless
    `limited`, the forces take no account of the torques.
    """
    step = difference_step(motion)
    # A difference spans its neighbouring frames, and so the forces that act there.
    touching = maximum_filter1d(touching, 2 * step + 1, axis=0)[::step]
    usable = 1.0 if limited else np.inf
    sampled, missing, torques = motion[::step], [], []

    def least(frames: slice, scales: Array, wanted: Mask) -> tuple[Array, Array]:
        problem = ForceProblem(motion.robot.friction, 8, usable, scales, _FREE_LOAD)
        dynamics = BestForces(sampled[frames], touching[frames] & wanted[..., None], problem)
        force, moment = np.linalg.norm(dynamics.missing.reshape(-1, 2, 3), axis=2).T
        return np.maximum(force / FORCE_SLACK, moment / LEVER_SLACK), np.abs(dynamics.torque_shares)

    for first in range(0, len(sampled) - 2, _CHUNK):
        frames = slice(first, first + _CHUNK + 2)
        miss, shares = least(frames, _WRENCH_FIRST, np.array(True))
        if (over := shares.max(axis=1) > usable).any():
            # Meeting the wrench exactly can take any torque, so allow it half of its slack.
            other_miss, other_shares = least(frames, _BALANCED, np.pad(over, 1))
            over &= (other_miss < 0.5) & (other_shares.max(axis=1) < 1.0 + TORQUE_SLACK)
            shares[over] = other_shares[over]
        missing.append(miss)
        torques.append(shares)
    nearest = (np.rint(np.arange(len(motion)) / step).astype(int) - 1).clip(0, len(sampled) - 3)
    return np.hstack(missing)[nearest], np.vstack(torques)[nearest]
