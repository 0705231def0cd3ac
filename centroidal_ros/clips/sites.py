"""The parts of a robot that may touch the ground."""

from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.sites import RobotSites
from centroidal_ros.settings import Settings

# Shares of the robot's size:
LIMB_RADIUS = (0.03, 0.17)  # least and most. URDFs seldom come with the meshes that would tell.
_GUESSED_SOLE = 0.06  # by which the depth of a sole may be off, if the model does not give it


class Site(NamedTuple):
    """A sole, or a ball around a joint or at the end of a limb: a knee, a hand, the pelvis."""

    name: str
    joint: int  # Pinocchio's
    points: Array  # (K, 3) [m] in that joint's frame
    radius: float = 0.0  # [m]: a ball foot touches this far below its point


class ContactModel:
    """A robot with S sites, its F feet first. Their P points are numbered site by site."""

    def __init__(self, model: RobotModel, settings: Settings) -> None:
        self.model, self.gravity, self.friction = model, settings.gravity, settings.friction
        self.weight = model.mass * settings.gravity  # [N]
        self.tree = tree = model.pinocchio.copy()
        tree.gravity.linear = np.array([0.0, 0.0, -settings.gravity])
        self.data = tree.createData()

        soles = []
        for foot in model.feet:
            frame = tree.frames[model.frames[foot.link]]
            corners = np.array([frame.placement.act(corner) for corner in foot.sole])
            soles.append(Site(foot.name, frame.parentJoint, corners, foot.radius))
        parts = RobotSites(model, settings)
        self.size = parts.size  # [m]; tolerances scale with it
        self.balls = tuple(parts.sites)  # the sites after the feet, as the estimators know them
        self.natural_speed = float(np.sqrt(self.gravity * self.size))  # at a Froude number of 1
        self.sole_error = _GUESSED_SOLE * self.size * any(foot.guessed for foot in model.feet)

        limbs = [Site(name, joint, point[None]) for name, joint, point, _ in parts.mounts]
        self.feet, self.sites = len(soles), [*soles, *limbs]
        self.names = [site.name for site in self.sites]
        counts = [len(site.points) for site in self.sites]
        self.site_of = np.repeat(np.arange(len(counts)), counts)  # (P,)
        self.on_foot = self.site_of < self.feet  # (P,)
        self.ends = np.array([site.joint not in tree.parents for site in self.sites])  # of limbs
        self._starts = np.cumsum([0, *counts[:-1]])

        # (joints, nv): whether a coordinate moves a joint.
        joint_of = np.repeat(np.arange(1, tree.njoints), list(tree.nvs)[1:])
        moves = np.array([np.isin(joint_of, list(chain)) for chain in tree.supports])
        self.moves_point = moves[[self.sites[site].joint for site in self.site_of]]  # (P, nv)
        self.moves_axis = moves[joint_of]  # (nv, nv): whether the column's moves the row's
        endless = [j.name for j in model.description.joints.values() if j.kind == "continuous"]
        self.endless = np.isin(np.array(list(tree.names))[joint_of], endless)  # (nv,): these wrap

    def least(self, values: np.ndarray) -> np.ndarray:
        """(N, S): each site's least of `values` (N, P)."""
        return np.minimum.reduceat(values, self._starts, axis=1)
