"""A legged robot as the simulator and the controller both know it, and a clip for it to perform."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.wiring import GRAVITY, Command, Feedback, indices_in
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.support import convex_hull
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.description import MOVABLE
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.settings import Settings

ARMATURE = 0.002  # rotor inertia at each joint, which URDFs omit, as a share of m h²
CROUCH = 0.06  # share of the CoM's height, which keeps the knees from their singularity
POINT_FOOT_CROUCH = 0.3  # a quadruped's, which leaves its legs room to reach
CLEARANCE = 0.1  # share of a joint's range that the standing posture keeps from its limits
FINAL_HOLD = 1.0  # [s] for which a clip's last pose has to be kept
_TOLERANCE = 2e-3  # [m or rad] by which the standing posture may miss
_NO_LIMIT = 1e4  # in place of an infinite one, which the solvers cannot take


class Plant:
    """A biped with flat feet or a quadruped with point feet, and how it stands.

    The F feet and the C corners of their soles are the estimator's. Joint arrays follow
    `joint_names`, which is Pinocchio's order. Joints that mimic or are mimicked, such as fingers,
    are `locked` at zero. `data` is always Pinocchio's, with its frame placements up to date.
    """

    def __init__(self, urdf_xml: str) -> None:
        self.robot = robot = RobotModel(urdf_xml, Settings())
        self.soles = [foot.sole for foot in robot.feet]
        counts = [len(sole) for sole in self.soles]
        self.point_feet = counts == [1] * 4
        if not (self.point_feet or (len(counts) >= 2 and min(counts) >= 3)):
            raise SettingsError(
                "Balancing needs two feet with flat soles, or four point feet. "
                f"Feet found: {', '.join(foot.name for foot in robot.feet) or 'none'}."
            )
        simplified = RobotModel(_lock_mimics(urdf_xml, robot), Settings())
        self.model = model = simplified.pinocchio
        self.joint_names: tuple[str, ...] = tuple(model.names)[2:]
        self.locked = tuple(name for name in robot.joint_names if name not in self.joint_names)
        limits = model.lowerPositionLimit[7:], model.upperPositionLimit[7:]
        self.range: Array = np.clip(limits, -_NO_LIMIT, _NO_LIMIT)  # (2, J) [rad]
        self.effort: Array = np.minimum(model.effortLimit[6:], _NO_LIMIT)  # [N m]
        self.speed: Array = np.minimum(model.velocityLimit[6:], _NO_LIMIT)  # [rad/s]
        self.foot_frames = [simplified.frames[foot.link] for foot in robot.feet]
        chains = (model.supports[model.frames[frame].parentJoint] for frame in self.foot_frames)
        self.legs = [np.array(list(chain)[2:]) - 2 for chain in chains]  # joints, from the hip down
        self.foot_of = np.repeat(np.arange(len(counts)), counts)  # (C,)
        self.sole_middles = [sole.mean(axis=0) for sole in self.soles]
        self.radius = robot.feet[0].radius  # [m] of a ball foot, whose sole is its centre

        self.standing = self._standing_posture()
        self.rest: Array = self.standing[7:]
        self.standing_data = data = model.createData()
        pin.computeAllTerms(model, data, self.standing, np.zeros(model.nv))
        pin.updateFramePlacements(model, data)
        # In that posture, as `contacts` gives them.
        self.corners, self.corner_jacobians = corners, jacobians = self.contacts(data)
        self.half_sole: Array = np.ptp(corners[: counts[0], :2], axis=0) / 2  # [m]: length, width
        self.com: Array = data.com[0].copy()
        self.mass, self.height = robot.mass, float(self.com[2])
        self.weight = self.mass * GRAVITY
        self.frequency = math.sqrt(GRAVITY / self.height)  # ω [1/s]
        rotors = np.full(len(self.rest), ARMATURE * self.mass * self.height**2)
        model.armature = np.concatenate((np.zeros(6), rotors))
        # Gravity's torque, less that of the smallest contact forces that carry the weight.
        by_force = np.concatenate(jacobians).T
        forces = np.linalg.lstsq(by_force[:6], data.g[:6], rcond=None)[0]
        self.hold = Command(data.g[6:] - by_force[6:] @ forces, self.rest)

        link = max(robot.description.links.values(), key=lambda each: each.mass)
        frame = model.frames[simplified.frames[link.name]]
        # The heaviest link's joint, and its CoM (3,) [m] in that joint's frame.
        self.heaviest: tuple[int, Array] = frame.parentJoint, frame.placement.act(link.com)

    @classmethod
    def load(cls, urdf_path: str = "") -> "Plant":
        """From a URDF or xacro file; the embedded biped without one."""
        return cls(read_urdf(urdf_path or URDF_PATH))

    def motion_in(self, feedback: Feedback) -> tuple[Array, Array, Array]:
        """Pinocchio's q and v, and the momentum matrix (6, nv) for that v."""
        joints = indices_in(feedback.joint_names, self.joint_names)
        q = np.concatenate((feedback.base_pose, feedback.joint_position[joints]))
        v = np.concatenate((feedback.base_twist, feedback.joint_velocity[joints]))
        return q, v, feedback.momentum_matrix[:, np.concatenate((np.arange(6), 6 + joints))]

    def contacts(self, data: Any) -> tuple[Array, Array]:
        """World frame: corners (C, 3) [m], or a ball's lowest point, and Jacobians (C, 3, nv)."""
        corners, jacobians = [], []
        for frame, sole in zip(self.foot_frames, self.soles, strict=True):
            pose = data.oMf[frame]
            levers = sole @ pose.rotation.T - (0.0, 0.0, self.radius)
            corners.append(levers + pose.translation)
            jacobian = pin.getFrameJacobian(self.model, data, frame, pin.LOCAL_WORLD_ALIGNED)
            jacobians.append(grasp_matrices(levers) @ jacobian)
        return np.concatenate(corners), np.concatenate(jacobians)

    def foot_poses(self, data: Any) -> Array:
        """(F, 4): x, y, z [m] under the middle of each sole, and its yaw [rad] from standing."""
        poses = []
        for frame, middle in zip(self.foot_frames, self.sole_middles, strict=True):
            pose = data.oMf[frame]
            x, y, z = pose.act(middle)
            ahead = pose.rotation @ self.standing_data.oMf[frame].rotation[0]
            poses.append((x, y, z - self.radius, math.atan2(ahead[1], ahead[0])))
        return np.array(poses)

    def capturable_impulse(self, direction: Sequence[float]) -> float:
        """[N s] that take the standing XCoM to the support's edge along a horizontal direction."""
        normals, offsets = half_planes(outline(self.corners - self.com), 0.0)
        closing = normals @ direction / math.hypot(*direction)
        return self.mass * self.frequency * float(min(offsets[closing > 0] / closing[closing > 0]))

    def _standing_posture(self) -> Array:
        """q with the base upright, the soles flat on z = 0, and the CoM over their middle.

        The feet stay as they are with every joint at zero, which is how URDFs draw legs.
        """
        model, data, q = self.model, self.model.createData(), pin.neutral(self.model)
        pin.framesForwardKinematics(model, data, q)
        corners = self.contacts(data)[0]
        q[2] = -corners[:, 2].min()
        pin.framesForwardKinematics(model, data, q)
        footholds = [data.oMf[frame].copy() for frame in self.foot_frames]
        com = (corners.min(axis=0) + corners.max(axis=0)) / 2
        height = pin.centerOfMass(model, data, q)[2] - self.radius
        room = CLEARANCE * np.minimum(np.ptp(self.range, axis=0), np.pi)
        q[7:] = np.clip(0.0, self.range[0] + room, self.range[1] - room)
        q[2] -= (POINT_FOOT_CROUCH if self.point_feet else CROUCH) * height
        bent = np.unique(np.concatenate(self.legs))
        q[7 + bent] = self.range[:, bent].mean(axis=0) / 4  # a knee bends towards most of its range
        free = [0, 1, *6 + bent]  # the base only slides horizontally, and only the legs bend
        for _ in range(100):  # damped least squares
            pin.framesForwardKinematics(model, data, q)
            rows = [pin.jacobianCenterOfMass(model, data, q)[:2]]
            errors = [com[:2] - data.com[0][:2]]
            for frame, sole, home in zip(self.foot_frames, self.soles, footholds, strict=True):
                foot = pin.computeFrameJacobian(model, data, q, frame)
                gap = data.oMf[frame].actInv(home)
                # A point foot may turn.
                rows.append(grasp_matrices(sole[0]) @ foot if self.point_feet else foot)
                errors.append(gap.act(sole[0]) - sole[0] if self.point_feet else pin.log6(gap).np)
            jacobian, error = np.vstack(rows)[:, free], np.concatenate(errors)
            step = np.zeros(model.nv)
            damped = jacobian.T @ jacobian + 1e-4 * np.eye(len(free))
            step[free] = np.linalg.solve(damped, jacobian.T @ error)
            q = pin.integrate(model, q, step / max(1.0, 5 * np.abs(step).max()))
            q[7:] = np.clip(q[7:], *self.range)
        if max(np.abs(error).max(), np.ptp(corners[:, 2])) > _TOLERANCE or height <= 0.0:
            raise SettingsError(
                "No standing posture was found. With every joint at zero the soles have to be "
                "level with each other, below the body, and the knees have to be able to bend "
                "from there."
            )
        return q


def _lock_mimics(urdf_xml: str, robot: RobotModel) -> str:
    """The URDF with fixed joints for those that mimic, are mimicked or have no range."""
    joints = robot.description.joints.values()
    locked = {name for j in joints if j.mimic for name in (j.name, j.mimic.joint)}
    locked |= {j.name for j in joints if j.kind in MOVABLE and j.limits[0] >= j.limits[1]}
    if not locked:
        return urdf_xml
    root = ElementTree.fromstring(urdf_xml.lstrip())
    for joint in root.findall("joint"):
        if joint.get("name") in locked:
            joint.set("type", "fixed")
            joint[:] = [child for child in joint if child.tag != "mimic"]
    return ElementTree.tostring(root, encoding="unicode")


# From a clip's path and the robot to the arrays that a `Reference` takes.
ClipReader = Callable[[str, RobotModel], tuple[float, Array, Array, Mask]]


class Reference:
    """A motion clip as a smooth function of time."""

    def __init__(self, plant: Plant, fps: float, pose: Array, joints: Array, touch: Mask) -> None:
        """By frame: the root's pose (N, 7), `plant.robot`'s joints, and which corners touch."""
        self._model, self._fps, self._touching = plant.model, fps, touch
        self.duration = (len(pose) - 1) / fps + FINAL_HOLD  # [s]
        order = indices_in(plant.robot.joint_names, plant.joint_names)
        self._q = np.hstack((pose, joints[:, order]))

    def at(self, time: float) -> tuple[Array, Array, Array, Mask]:
        """Pinocchio's q, v and a, and which corners (C,) touch, `time` [s] after the start.

        The motion is a quadratic spline, so its acceleration in each frame is the audited one.
        """
        model, last = self._model, len(self._q) - 1
        frame = math.floor(time * self._fps + 0.5)
        share, rows = time * self._fps - frame, np.clip([frame - 1, frame, frame + 1], 0, last)
        before, now, after = self._q[rows]
        onward = pin.difference(model, now, after)
        back = pin.difference(model, before, now) if frame else onward
        slope, bend = (back + onward) / 2, onward - back
        q = pin.integrate(model, now, slope * share + bend * (share**2 / 2 + 1 / 8))
        return q, (slope + bend * share) * self._fps, bend * self._fps**2, self._touching[rows[1]]


def rotation(yaw: float) -> Array:
    """(2, 2), from the axes of that heading to the world's."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array(((cos, -sin), (sin, cos)))


def outline(points: Array) -> Array:
    """(K, 2): the counter-clockwise hull of points (N, 2 or 3), from above."""
    return np.array(convex_hull([(x, y) for x, y in points[:, :2].tolist()]))


def half_planes(corners: Array, margin: float) -> tuple[Array, Array]:
    """The shrunk polygon as normals (E, 2) @ x ≤ offsets (E,). A line or a point stays itself."""
    edges = np.roll(corners, -1, axis=0) - corners
    if len(corners) < 3:
        along = edges[0] if edges[0].any() else np.array((1.0, 0.0))
        across = np.array((-along[1], along[0]))
        edges = np.array((along, across, -along, -across))
    normals = edges[:, ::-1] * (1.0, -1.0) / np.linalg.norm(edges, axis=1, keepdims=True)
    offsets = (corners @ normals.T).max(axis=0)
    return normals, np.maximum(offsets - margin, normals @ corners.mean(axis=0) + 1e-6)
