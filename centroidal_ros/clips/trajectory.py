"""A clip in the model's coordinates, and what kinematics and inverse dynamics make of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from centroidal_ros.clips.sites import LIMB_RADIUS, ContactModel
from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.library import pin

_CHUNK = 2000  # frames whose joint placements are held at once


@dataclass
class Trajectory:
    """N frames, unfiltered, in a frame that is fixed to the floor or to a treadmill's belt."""

    robot: ContactModel
    fps: float
    pose: Array  # (N, 7) of the root: position [m], quaternion xyzw
    joints: Array  # (N, J) [rad or m]
    q: Array  # (N, nq): both, as Pinocchio has them
    com: Array  # (N, 3) [m]
    points: Array  # (N, P, 3) [m] of the sites

    @classmethod
    def of(cls, robot: ContactModel, fps: float, pose: Array, joints: Array) -> "Trajectory":
        tree, data, q = robot.tree, robot.data, robot.model.configuration(pose, joints)
        com, points = np.empty((len(q), 3)), np.empty((len(q), len(robot.site_of), 3))
        local = np.vstack([site.points for site in robot.sites])
        local = np.insert(local, 3, 1.0, axis=1)[..., None]
        placements, carriers = data.oMi, [site.joint for site in robot.sites]
        for first in range(0, len(q), _CHUNK):
            frames = []
            for row in range(first, min(first + _CHUNK, len(q))):
                com[row] = pin.centerOfMass(tree, data, q[row], False)
                frames.append([placements[joint].homogeneous for joint in carriers])
            placed = np.array(frames)[:, robot.site_of, :3] @ local
            points[first : first + _CHUNK] = placed[..., 0]
        points[..., 2] -= np.array([site.radius for site in robot.sites])[robot.site_of]
        return cls(robot, fps, pose, joints, q, com, points)

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, frames: slice) -> "Trajectory":
        arrays = {
            key: getattr(self, key)[frames] for key in ("pose", "joints", "q", "com", "points")
        }
        return replace(self, fps=self.fps / (frames.step or 1), **arrays)

    def frames_in(self, seconds: float) -> int:
        return round(seconds * self.fps)

    def clearances(self, limb_radius: float = LIMB_RADIUS[0]) -> Array:
        """(N, P) [m] above the floor, if limbs are as thick as this share of the robot's size."""
        return np.asarray(self.points[..., 2] - limb_radius * self.robot.size * ~self.robot.on_foot)

    @cached_property
    def lowest(self) -> Array:
        """(N,) [m]: the height of the lowest site. It is zero if a limb may be on the floor."""
        thin, thick = (self.clearances(radius).min(axis=1) for radius in LIMB_RADIUS)
        usual = self.clearances(sum(LIMB_RADIUS) / 2).min(axis=1)
        return np.where(thick > 0.0, usual, np.minimum(thin, 0.0))

    @cached_property
    def rates(self) -> tuple[Array, Array]:
        """Pinocchio's v and a (N − 2, nv) at the inner frames, by central differences."""
        pairs = zip(self.q, self.q[1:], strict=False)
        steps = np.array([pin.difference(self.robot.tree, *pair) for pair in pairs])
        turning = self.robot.endless
        steps[:, turning] = (steps[:, turning] + np.pi) % (2 * np.pi) - np.pi
        return (steps[1:] + steps[:-1]) * self.fps / 2, np.diff(steps, axis=0) * self.fps**2

    def inverse_dynamics(self) -> Array:
        """(N − 2, nv): the root's wrench in its own frame, then torques, without any contact."""
        tree, data = self.robot.tree, self.robot.data
        rows = zip(self.q[1:-1], *self.rates, strict=True)
        return np.array([pin.rnea(tree, data, *row).copy() for row in rows])

    def inverse_dynamics_derivatives(self) -> Array:
        """(N − 2, 3, nv, nv): by the frame before, the frame itself and the frame after."""
        tree, data, fps = self.robot.tree, self.robot.data, self.fps
        terms = np.empty((len(self) - 2, 3, tree.nv, tree.nv))
        for out, *row in zip(terms, self.q[1:-1], *self.rates, strict=True):
            out[0], out[1], out[2] = pin.computeRNEADerivatives(tree, data, *row)
        by_q, by_v, mass = terms.swapaxes(0, 1)
        mass = np.triu(mass) + np.triu(mass, 1).swapaxes(1, 2)
        by_last_step, by_next_step = by_v * fps / 2 - mass * fps**2, by_v * fps / 2 + mass * fps**2
        pairs = zip(self.q, self.q[1:], strict=False)
        start, end = np.array([pin.dDifference(tree, *pair) for pair in pairs]).swapaxes(0, 1)
        now = by_q + by_last_step @ end[:-1] + by_next_step @ start[1:]
        return np.stack((by_last_step @ start[:-1], now, by_next_step @ end[1:]), axis=1)

    @cached_property
    def axes(self) -> Array:
        """(N, 6, nv): each coordinate's twist, at the world's origin and in its axes."""
        tree, data = self.robot.tree, self.robot.data
        return np.array([pin.computeJointJacobians(tree, data, q).copy() for q in self.q])

    def jacobians(self, points: np.ndarray) -> Array:
        """(N, K, 3, nv) of the points with these indices (K,), in the world's axes."""
        skews = np.cross(np.eye(3), self.points[:, points, None])
        full = self.axes[:, None, :3] - skews @ self.axes[:, None, 3:]
        return np.asarray(full * self.robot.moves_point[points, None])

    @cached_property
    def momentum(self) -> tuple[Array, Array]:
        """H_G (N, 3) [kg m²/s] and I_G (N, 3, 3) [kg m²]. The ends repeat their neighbours."""
        tree, data, values = self.robot.tree, self.robot.data, np.empty((len(self) - 2, 4, 3))
        for out, q, v in zip(values, self.q[1:-1], self.rates[0], strict=True):
            pin.ccrba(tree, data, q, v)
            out[0], out[1:] = data.hg.angular, data.Ig.inertia
        values = np.concatenate((values[:1], values, values[-1:]))
        return values[:, 0], values[:, 1:]
