"""A MuJoCo model of a plant on the ground.

It is written from the Pinocchio model and not from the URDF, so that it needs no mesh files and
any URDF that the node takes will do. Only the soles' corners collide, and only with the ground.
"""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from centroidal_ros.control.plant import GRAVITY, Plant
from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import require
from centroidal_ros.robot.model.library import pin

mujoco = require("mujoco", "The simulator", "pip install mujoco")

TIMESTEP_NS = 1_000_000
FLOOR_FRICTION = 0.8
CORNER_RADIUS = 0.005  # [m]

_WORLD = f"""
<mujoco>
  <compiler angle="radian" balanceinertia="true" boundmass="1e-6" boundinertia="1e-10"/>
  <option timestep="{TIMESTEP_NS / 1e9}" gravity="0 0 {-GRAVITY}" integrator="implicitfast"
          cone="elliptic" impratio="10"/>
  <default><geom friction="{FLOOR_FRICTION}" solref="0.005 1" conaffinity="0"/></default>
  <worldbody><geom type="plane" size="0 0 1" contype="0" conaffinity="1"/>{{robot}}</worldbody>
</mujoco>"""

TILE = 0.4  # [m] along each side
STEP = 0.03  # [m]
_SIDE = 8  # tiles, after which the pattern repeats
_BOX = (
    f'<body mocap="true" pos="0 0 -9"><geom type="box" size="{TILE / 2} {TILE / 2} {TILE / 2}" '
    'contype="0" conaffinity="1"/></body>'
)


def build_model(plant: Plant, terrain: str = "") -> Any:
    """An MjModel whose body i is Pinocchio's joint i, and whose joints are in the same order.

    Geom 0 is the floor, and the soles' corners follow. `terrain` is the MJCF of further bodies.
    """
    model = plant.model
    bodies = {1: Element("body")}
    SubElement(bodies[1], "freejoint")
    for index in range(2, model.njoints):
        placement = pin.SE3ToXYZQUAT(model.jointPlacements[index])
        bodies[index] = SubElement(
            bodies[model.parents[index]],
            "body",
            pos=_text(placement[:3]),
            quat=_text(np.roll(placement[3:], 1)),
        )
        _add_joint(bodies[index], plant, index)
    for index, body in bodies.items():
        _add_inertia(body, model.inertias[index])
    radius = plant.radius or CORNER_RADIUS
    for frame, sole in zip(plant.foot_frames, plant.soles, strict=True):
        link = model.frames[frame]
        up = plant.standing_data.oMf[frame].rotation[2]
        for corner in sole:
            centre = link.placement.act(corner + (radius - plant.radius) * up)
            SubElement(bodies[link.parentJoint], "geom", size=str(radius), pos=_text(centre))
    robot = tostring(bodies[1], encoding="unicode")
    return mujoco.MjModel.from_xml_string(_WORLD.format(robot=robot + terrain))


def _add_joint(body: Element, plant: Plant, index: int) -> None:
    model = plant.model
    column = model.idx_vs[index]
    motion = pin.getJointJacobian(model, plant.standing_data, index, pin.LOCAL)[:, column]
    turns = np.linalg.norm(motion[3:]) > 0.5
    SubElement(
        body,
        "joint",
        type="hinge" if turns else "slide",
        axis=_text(motion[3:] if turns else motion[:3]),
        armature=_text(model.armature[column]),
        limited="true",
        range=_text(plant.range[:, column - 6]),
    )


def _add_inertia(body: Element, inertia: Any) -> None:
    moments, axes = np.linalg.eigh(inertia.inertia)
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    SubElement(
        body,
        "inertial",
        mass=_text(inertia.mass),
        pos=_text(inertia.lever),
        quat=_text(np.roll(pin.Quaternion(axes).coeffs(), 1)),
        diaginertia=_text(np.maximum(moments, 0.0)),
    )


def _text(values: Any) -> str:
    return " ".join(map(repr, np.ravel(values).tolist()))


class RoughGround:
    """Square tiles, each on the floor's level or a step above it.

    It has no end: the raised tiles that a robot leaves behind are laid again ahead of it.
    """

    def __init__(self, seed: int) -> None:
        raised = np.random.default_rng(seed).permutation(_SIDE**2)[: _SIDE**2 // 2]
        self._centres = TILE * (np.column_stack(np.divmod(raised, _SIDE)) + 0.5)
        self.xml = _BOX * len(raised)

    def lay(self, data: Any, around: Array) -> None:
        """Move the tiles in an MjData to the robot at `around` (2,) [m]. The start stays level."""
        span = _SIDE * TILE
        centres = self._centres + span * np.round((around - self._centres) / span)
        tops = np.where(np.abs(centres).max(axis=1) < TILE, -STEP, STEP)
        data.mocap_pos = np.column_stack((centres, tops - TILE / 2))
