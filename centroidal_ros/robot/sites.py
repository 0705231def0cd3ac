"""The parts of a robot that may touch, besides its soles. They need no meshes."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.touch import Corner
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import BODY, HAND, SEAT, Site
from centroidal_ros.robot.model.kinematics import cross, skew
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

# Shares of the robot's size:
_RADIUS, _REACH = 0.07, 0.16  # of a limb: the likely one, and the largest
_HIGHEST_SEAT = 0.85  # of the root over the floor
_APART = 0.08  # joints that are closer, such as a hip's three, are one site
_SAME_LIMB = 1 / 3  # points this close to a sole, or to a hand, belong to it
_SHORTEST_LEVER = 0.05  # a joint does not feel a force that passes closer
_MIN_SIZE = 0.05  # [m]


class Mount(NamedTuple):
    """Where a site is on the robot."""

    name: str  # a limb's last link may have two
    joint: int  # Pinocchio's
    point: Array  # (3,) [m] in that joint's frame
    kind: str


class RobotSites:
    """A ball at each joint and at the end of each limb, and those that the parameters declare."""

    def __init__(self, model: RobotModel, settings: Settings) -> None:
        self.model, self._gravity = model, settings.gravity
        tree, data = model.pinocchio, model.scratch
        com = pin.centerOfMass(tree, data, pin.neutral(tree))
        soles = [data.oMi[joint].act(point) for joint, point in model.sole_centres]
        # [m] from the CoM to the soles, with the joints at zero.
        self.size = size = max(math.dist(com, np.mean(soles or [com], axis=0)), _MIN_SIZE)
        feet = {joint for joint, _ in model.sole_centres}
        self.mounts: list[Mount] = []
        for name, site in settings.sites.items():
            model.require_link(f"sites.{name}.at", site.at)
            self.mounts.append(Mount(name, *model.on_joint(site.at, np.array(site.offset)), HAND))
        radii = [site.radius for site in settings.sites.values()]
        self.mounts += self._found(feet, soles) if feet else []
        radii += [_RADIUS * size] * (len(self.mounts) - len(radii))
        self.sites = [
            Site(name, kind, radius, radius + (_REACH - _RADIUS) * size, _HIGHEST_SEAT * size)
            for (name, _, _, kind), radius in zip(self.mounts, radii, strict=True)
        ]
        self._points = np.reshape([mount.point for mount in self.mounts], (-1, 3, 1))
        self._arms = self._find_arms(feet)

    def motion(self, q: Array, v: Array) -> tuple[Array, Array, Array]:
        """Each site's position [m], velocity [m/s] and angular velocity [rad/s]: (S, 3), world."""
        tree, data = self.model.pinocchio, self.model.scratch
        pin.forwardKinematics(tree, data, q, v)
        placements, velocities = data.oMi, data.v
        poses = np.reshape([placements[m.joint].homogeneous for m in self.mounts], (-1, 4, 4))
        twists = np.reshape([velocities[m.joint].vector for m in self.mounts], (-1, 2, 3))
        turned = twists @ poses[:, :3, :3].swapaxes(1, 2)
        levers = (poses[:, :3, :3] @ self._points)[..., 0]
        return poses[:, :3, 3] + levers, turned[:, 0] + cross(turned[:, 1], levers), turned[:, 1]

    def felt(self, q: Array, effort: Array, places: list[Corner]) -> Array:
        """(S, 3) [N]: the force on each hand at rest, from the efforts (J,) of its arm, or NaN."""
        model, forces = self.model, np.full((len(self.sites), 3), np.nan)
        tree, data = model.pinocchio, model.scratch
        holding = pin.computeGeneralizedGravity(tree, data, q) * self._gravity
        unexplained = (holding / -tree.gravity.linear[2] @ model.velocity_map)[6:] - effort
        motions = (pin.computeJointJacobians(tree, data, q) @ model.velocity_map)[:, 6:]
        ridge = (_SHORTEST_LEVER * self.size) ** 2 * np.eye(3)
        for index, arm in self._arms.items():
            jacobian = motions[:3, arm] - skew(np.array([places[index][:3]])) @ motions[3:, arm]
            felt = jacobian @ unexplained[arm]
            forces[index] = np.linalg.solve(jacobian @ jacobian.T + ridge, felt)
        return forces

    def _found(self, feet: set[int], soles: list[Array]) -> list[Mount]:
        model, tree, placements = self.model, self.model.pinocchio, self.model.scratch.oMi
        links = {joint.name: link for link, joint in model.description.joints.items()}
        joints = [joint for joint in range(1, tree.njoints) if joint not in feet]
        # A limb's end is a little beyond its last CoM.
        found = [(j, 1.5 * tree.inertias[j].lever, HAND) for j in joints if j not in tree.parents]
        found += [(joint, np.zeros(3), BODY if joint > 1 else SEAT) for joint in joints]
        taken = [(place, _SAME_LIMB) for place in soles]
        taken += [(placements[m.joint].act(m.point), _APART) for m in self.mounts]
        mounts, names = [], {each[0] for each in (*self.mounts, *model.feet)}
        for joint, point, kind in found:
            place = placements[joint].act(point)
            name = links.get(tree.names[joint], model.root_link)
            if name not in names and all(math.dist(place, at) > r * self.size for at, r in taken):
                mounts.append(Mount(name, joint, point, kind))
                taken.append((place, _APART))
        return mounts

    def _find_arms(self, feet: set[int]) -> dict[int, np.ndarray]:
        """By hand: the joints, among `joint_names`, that carry it and no other limb."""
        model, tree, placements = self.model, self.model.pinocchio, self.model.scratch.oMi
        hands = {index: m for index, m in enumerate(self.mounts) if m.kind == HAND}
        at_rest = {index: placements[m.joint].act(m.point) for index, m in hands.items()}
        arms = {}
        for index, hand in hands.items():
            own = set(tree.supports[hand.joint])
            far = [
                other.joint
                for place, other in zip(at_rest.values(), hands.values(), strict=True)
                if math.dist(place, at_rest[index]) > _SAME_LIMB * self.size
                and other.joint not in own
            ]
            own = own.difference(*(tree.supports[joint] for joint in (*feet, *far)))
            if len(own) >= 3:
                rows = model.velocity_map[[tree.idx_vs[joint] for joint in own], 6:]
                arms[index] = np.flatnonzero(rows.any(axis=0))
        return arms
