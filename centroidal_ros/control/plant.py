"""The robot as the simulator and the controller both know it."""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.feedback import Command, Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import convex_hull
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.robot.model.description import MOVABLE
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.settings import Settings

CROUCH = 0.06  # share of the CoM's height, which keeps the knees from their singularity
POINT_FOOT_CROUCH = 0.3  # a quadruped's, which leaves its legs room to reach
CLEARANCE = 0.1  # share of a joint's range kept from its limits
_TOLERANCE = 2e-3  # [m or rad]


def standing_posture(
    model: Any, joint_range: Array, frames: Sequence[int], soles: Sequence[Array]
) -> Array:
    """q with the base upright, the soles flat on z = 0, and the CoM over their middle.

    The feet stay as they are with every joint at zero, which is how URDFs draw legs.
    """
    data, q = model.createData(), pin.neutral(model)
    pin.framesForwardKinematics(model, data, q)
    q[2] = -sole_corners(data, frames, soles)[:, 2].min()
    pin.framesForwardKinematics(model, data, q)
    corners = sole_corners(data, frames, soles)
    footholds = [data.oMf[frame].copy() for frame in frames]
    com = (corners.min(axis=0) + corners.max(axis=0)) / 2
    height = pin.centerOfMass(model, data, q)[2]
    room = CLEARANCE * np.minimum(np.ptp(joint_range, axis=0), np.pi)
    q[7:] = np.clip(0.0, joint_range[0] + room, joint_range[1] - room)
    axes = 3 if len(soles[0]) == 1 else 6  # a point foot may turn
    q[2] -= (CROUCH if axes == 6 else POINT_FOOT_CROUCH) * height
    # The base only slides horizontally, and only the legs bend.
    legs = {j for frame in frames for j in model.supports[model.frames[frame].parentJoint]}
    free = [0, 1, *(model.idx_vs[joint] for joint in sorted(legs - {0, 1}))]
    bent = np.array(free[2:]) - 6
    q[7 + bent] = joint_range[:, bent].mean(axis=0) / 4  # a knee bends towards most of its range
    for _ in range(100):
        pin.framesForwardKinematics(model, data, q)
        rows = [pin.jacobianCenterOfMass(model, data, q)[:2]]
        errors = [com[:2] - data.com[0][:2]]
        for frame, sole, home in zip(frames, soles, footholds, strict=True):
            at_sole = pin.SE3(np.eye(3), np.zeros(3) if axes == 6 else sole[0]).actionInverse
            rows.append((at_sole @ pin.computeFrameJacobian(model, data, q, frame))[:axes])
            gap = data.oMf[frame].actInv(home)
            errors.append(pin.log6(gap).vector if axes == 6 else gap.act(sole[0]) - sole[0])
        jacobian, error = np.vstack(rows)[:, free], np.concatenate(errors)
        step = np.zeros(model.nv)
        damped = jacobian.T @ jacobian + 1e-4 * np.eye(len(free))
        step[free] = np.linalg.solve(damped, jacobian.T @ error)
        q = pin.integrate(model, q, step / max(1.0, 5 * np.abs(step).max()))
        q[7:] = np.clip(q[7:], *joint_range)
    if np.abs(error).max() > _TOLERANCE or corners[:, 2].max() > _TOLERANCE or height <= 0.0:
        raise SettingsError(
            "No standing posture was found. With every joint at zero the soles have to be level "
            "with each other, below the body, and the knees have to be able to bend from there."
        )
    return q


def sole_corners(data: Any, frames: Sequence[int], soles: Sequence[Array]) -> Array:
    """(C, 3) [m] in the world, for the frame placements in `data`."""
    poses = (data.oMf[frame] for frame in frames)
    return np.concatenate(
        [sole @ pose.rotation.T + pose.translation for pose, sole in zip(poses, soles, strict=True)]
    )


GRAVITY = 9.81  # [m/s²]
ARMATURE = 0.002  # rotor inertia at each joint, which URDFs omit, as a share of m h²
_NO_LIMIT = 1e4


class Plant:
    """A biped with flat feet or a quadruped with point feet, and how it stands.

    Joint arrays follow `joint_names`, which is Pinocchio's order. Joints that mimic or are
    mimicked, such as fingers, are `locked` at zero.
    """

    def __init__(self, urdf_xml: str) -> None:
        robot = RobotModel(urdf_xml, Settings())
        self.point_feet = [len(foot.sole) for foot in robot.feet] == [1] * 4
        flat = len(robot.feet) >= 2 and all(len(foot.sole) >= 3 for foot in robot.feet)
        if not (flat or self.point_feet):
            found = ", ".join(foot.name for foot in robot.feet) or "none"
            raise SettingsError(
                "Balancing needs two feet with flat soles, or four point feet. "
                f"Feet found: {found}."
            )
        self.robot, self.root_link = robot, robot.root_link
        self.model = model = RobotModel(_lock_mimics(urdf_xml, robot), Settings()).pinocchio
        self.joint_names: tuple[str, ...] = tuple(model.names)[2:]
        self.locked = tuple(name for name in robot.joint_names if name not in self.joint_names)
        limits = model.lowerPositionLimit[7:], model.upperPositionLimit[7:]
        self.range: Array = np.clip(limits, -_NO_LIMIT, _NO_LIMIT)  # (2, J) [rad]
        self.effort: Array = np.minimum(model.effortLimit[6:], _NO_LIMIT)  # [N m]
        self.speed: Array = np.minimum(model.velocityLimit[6:], _NO_LIMIT)  # [rad/s]
        self.foot_frames = [self._frame(foot.link) for foot in robot.feet]
        self.soles = [foot.sole for foot in robot.feet]
        self.radius = robot.feet[0].radius  # [m] of a ball foot, whose sole is its centre

        self.standing = standing_posture(model, self.range, self.foot_frames, self.soles)
        self.standing[2] += self.radius
        self.rest: Array = self.standing[7:]
        self.standing_data = data = model.createData()
        pin.computeAllTerms(model, data, self.standing, np.zeros(model.nv))
        pin.updateFramePlacements(model, data)
        sole = sole_corners(data, self.foot_frames[:1], self.soles[:1])
        self.half_sole: Array = np.ptp(sole[:, :2], axis=0) / 2  # [m] in length and width
        self.sole_middles = [each.mean(axis=0) for each in self.soles]
        self._forwards = [data.oMf[frame].rotation[0].copy() for frame in self.foot_frames]
        self.com: Array = data.com[0].copy()
        self.mass, self.height = robot.mass, float(self.com[2])
        self.weight = self.mass * GRAVITY
        self.frequency = math.sqrt(GRAVITY / self.height)  # ω [1/s]
        rotors = np.full(len(self.rest), ARMATURE * self.mass * self.height**2)
        model.armature = np.concatenate((np.zeros(6), rotors))
        self.hold = Command(self._standing_torque(), self.rest)

        link = max(robot.description.links.values(), key=lambda each: each.mass)
        frame = model.frames[self._frame(link.name)]
        # The heaviest link's joint, and its CoM (3,) [m] in that joint's frame.
        self.heaviest: tuple[int, Array] = frame.parentJoint, frame.placement.act(link.com)

    @classmethod
    def load(cls, urdf_path: str = "") -> "Plant":
        """From a URDF or xacro file; the embedded biped without one."""
        return cls(read_urdf(urdf_path or URDF_PATH))

    def indices_in(self, names: Sequence[str]) -> np.ndarray:
        """Where each of our joints is among a message's names."""
        places = {name: index for index, name in enumerate(names)}
        try:
            return np.array([places[name] for name in self.joint_names])
        except KeyError as missing:
            raise InputError(f"the URDF's joint {missing} is missing.") from None

    def motion_in(self, feedback: Feedback) -> tuple[Array, Array, Array]:
        """Pinocchio's q and v, and the momentum matrix (6, nv) for that v."""
        joints = self.indices_in(feedback.joint_names)
        q = np.concatenate((feedback.base_pose, feedback.joint_position[joints]))
        v = np.concatenate((feedback.base_twist, feedback.joint_velocity[joints]))
        return q, v, feedback.momentum_matrix[:, np.concatenate((np.arange(6), 6 + joints))]

    def foot_poses(self, data: Any) -> Array:
        """(F, 4): x, y, z [m] under the middle of each sole, and its yaw [rad] from standing."""
        poses = []
        for frame, middle, forwards in zip(
            self.foot_frames, self.sole_middles, self._forwards, strict=True
        ):
            pose = data.oMf[frame]
            x, y, z = pose.act(middle)
            ahead = pose.rotation @ forwards
            poses.append((x, y, z - self.radius, math.atan2(ahead[1], ahead[0])))
        return np.array(poses)

    def capturable_impulse(self, direction: Sequence[float]) -> float:
        """[N s] that take the standing XCoM to the support's edge along a horizontal direction."""
        corners = sole_corners(self.standing_data, self.foot_frames, self.soles) - self.com
        hull = np.array(convex_hull([(x, y) for x, y, _ in corners])) @ (1, 1j)
        heading = complex(*direction) / math.hypot(*direction)
        normals = -1j * (np.roll(hull, -1) - hull)
        closing = (normals / heading).real
        reaches = (normals * hull.conj()).real[closing > 0] / closing[closing > 0]
        return self.mass * self.frequency * float(reaches.min())

    def _frame(self, link: str) -> int:
        return int(self.model.getFrameId(link, pin.FrameType.BODY))

    def _standing_torque(self) -> Array:
        """Gravity's torque, less that of the smallest contact forces that carry the weight."""
        data, columns = self.standing_data, []
        for frame, sole in zip(self.foot_frames, self.soles, strict=True):
            jacobian = pin.getFrameJacobian(self.model, data, frame, pin.LOCAL)
            columns.append(grasp_matrices(sole).reshape(-1, 6) @ jacobian)
        contact_map = np.concatenate(columns).T
        forces = np.linalg.lstsq(contact_map[:6], data.g[:6], rcond=None)[0]
        return data.g[6:] - contact_map[6:] @ forces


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
