"""A clip in the model's coordinates, and what kinematics and inverse dynamics make of it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import HAND
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.settings import Settings

_THINNEST = 0.43  # least share of its likely radius that a limb has: URDFs seldom come with meshes
_GUESSED_SOLE = 0.06  # share of the robot's size by which a guessed sole's depth may be off


class ContactModel:
    """A robot's S sites: F soles, then the balls of `RobotSites`. They have P points in all."""

    def __init__(self, model: RobotModel, settings: Settings) -> None:
        self.model, self.gravity, self.friction = model, settings.gravity, settings.friction
        self.weight = model.mass * settings.gravity  # [N]
        self.tree = tree = model.pinocchio.copy()
        tree.gravity.linear = np.array([0.0, 0.0, -settings.gravity])
        self.data = tree.createData()
        limbs = RobotSites(model, settings)
        self.size = limbs.size  # [m]; tolerances scale with it
        self.natural_speed = float(np.sqrt(self.gravity * self.size))  # at a Froude number of 1
        self.sole_error = _GUESSED_SOLE * self.size * any(foot.guessed for foot in model.feet)

        self.feet, self.balls = len(model.feet), tuple(limbs.sites)
        self.names = [foot.name for foot in model.feet] + [ball.name for ball in self.balls]
        frames = [tree.frames[model.frames[foot.link]] for foot in model.feet]
        self.joints = [f.parentJoint for f in frames] + [mount.joint for mount in limbs.mounts]
        held = {mount.joint for mount in limbs.mounts if mount.kind == HAND}  # a wrist rests too
        self.hands = [site for site, m in enumerate(limbs.mounts, self.feet) if m.joint in held]
        soles = zip(frames, model.feet, strict=True)
        points = [list(map(frame.placement.act, foot.sole)) for frame, foot in soles]
        points += [[mount.point] for mount in limbs.mounts]
        self.local = np.insert(np.vstack(points), 3, 1.0, axis=1)  # (P, 4), in the joints' frames
        self.site_of = np.repeat(np.arange(len(points)), list(map(len, points)))  # (P,)
        self.first_points = np.searchsorted(self.site_of, range(len(points)))  # (S,)
        self.on_foot = self.site_of < self.feet  # (P,)
        # (P,) [m]: a ball foot's radius, and the least and greatest one that a limb may have.
        radii = [(foot.radius, 0.0, 0.0) for foot in model.feet]
        radii += [(0.0, _THINNEST * ball.radius, ball.reach) for ball in self.balls]
        self.foot_radii, self.thinnest, self.thickest = np.array(radii)[self.site_of].T

        joint_of = np.repeat(np.arange(1, tree.njoints), list(tree.nvs)[1:])
        moves = np.array([np.isin(joint_of, list(chain)) for chain in tree.supports])
        self.moves_point = moves[self.joints][self.site_of]  # (P, nv): whether a coordinate does
        self.moves_axis = moves[joint_of]  # (nv, nv): whether the column's moves the row's
        kinds = {joint.name: joint.kind for joint in model.description.joints.values()}
        self._endless = [kinds[name] == "continuous" for name in model.joint_names]

    def least(self, values: np.ndarray) -> np.ndarray:
        """(N, S): each site's least of `values` (N, P)."""
        return np.minimum.reduceat(values, self.first_points, axis=1)

    def unwrapped(self, joints: Array) -> Array:
        """`joints` (N, J) without the jumps of 2π that a continuous joint may make."""
        return np.where(self._endless, np.unwrap(joints, axis=0), joints)


@dataclass
class ClipMotion:
    """N frames, unfiltered, in a frame that is fixed to the floor or to a treadmill's belt."""

    robot: ContactModel
    fps: float
    pose: Array  # (N, 7) of the root: position [m], quaternion xyzw
    joints: Array  # (N, J) [rad or m]
    q: Array  # (N, nq): both, as Pinocchio has them
    com: Array  # (N, 3) [m]
    points: Array  # (N, P, 3) [m] of the sites

    @classmethod
    def of(cls, robot: ContactModel, fps: float, pose: Array, joints: Array) -> "ClipMotion":
        q, placements = robot.model.configuration(pose, robot.unwrapped(joints)), robot.data.oMi
        com, points = np.empty((len(q), 3)), np.empty((len(q), len(robot.site_of), 3))
        for row, configuration in enumerate(q):
            com[row] = pin.centerOfMass(robot.tree, robot.data, configuration, False)
            to_world = np.array([placements[joint].homogeneous for joint in robot.joints])
            points[row] = (to_world.take(robot.site_of, axis=0) @ robot.local[..., None])[:, :3, 0]
        points[..., 2] -= robot.foot_radii
        return cls(robot, fps, pose, joints, q, com, points)

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, frames: slice) -> "ClipMotion":
        arrays = (each[frames] for each in (self.pose, self.joints, self.q, self.com, self.points))
        return ClipMotion(self.robot, self.fps / (frames.step or 1), *arrays)

    def frames_in(self, seconds: float) -> int:
        return round(seconds * self.fps)

    def clearances(self, radii: Array) -> Array:
        """(N, S) [m] above the floor, if the points are balls of these `radii` (P,) [m]."""
        return self.robot.least(self.points[..., 2] - radii)

    @cached_property
    def lowest(self) -> Array:
        """(N,) [m]: the height of the lowest site. It is zero if a limb may be on the floor."""
        thin, thick = self.robot.thinnest, self.robot.thickest
        most, least, likely = (self.clearances(r).min(1) for r in (thin, thick, (thin + thick) / 2))
        return np.where(least > 0.0, likely, np.minimum(most, 0.0))

    @cached_property
    def rates(self) -> tuple[Array, Array]:
        """Pinocchio's v and a (N − 2, nv) at the inner frames, by central differences."""
        steps = np.array([pin.difference(self.robot.tree, *pair) for pair in pairwise(self.q)])
        return (steps[1:] + steps[:-1]) * self.fps / 2, np.diff(steps, axis=0) * self.fps**2

    def inverse_dynamics(self) -> Array:
        """(N − 2, nv): the root's wrench in its own frame, then torques, without any contact."""
        rows = zip(self.q[1:-1], *self.rates, strict=True)
        return np.array([pin.rnea(self.robot.tree, self.robot.data, *row).copy() for row in rows])

    def inverse_dynamics_derivatives(self) -> Array:
        """(N − 2, 3, nv, nv): by the frame before, the frame itself and the frame after."""
        tree, data, fps = self.robot.tree, self.robot.data, self.fps
        terms = np.empty((len(self) - 2, 3, tree.nv, tree.nv))
        for out, *row in zip(terms, self.q[1:-1], *self.rates, strict=True):
            out[0], out[1], out[2] = pin.computeRNEADerivatives(tree, data, *row)
        by_q, by_v, mass = terms.swapaxes(0, 1)
        mass = np.triu(mass) + np.triu(mass, 1).swapaxes(1, 2)
        by_last_step, by_next_step = by_v * fps / 2 - mass * fps**2, by_v * fps / 2 + mass * fps**2
        start, end = np.swapaxes([pin.dDifference(tree, *pair) for pair in pairwise(self.q)], 0, 1)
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
        return full * self.robot.moves_point[points, None]

    def momentum(self) -> tuple[Array, Array]:
        """H_G (N, 3) [kg m²/s] and I_G (N, 3, 3) [kg m²]. The ends repeat their neighbours."""
        terms = list(map(self.robot.model.centroidal_terms, self.q[1:-1], self.rates[0]))
        _, inertia, momentum = map(np.array, zip(terms[0], *terms, terms[-1], strict=True))
        return momentum[:, 3:], inertia
