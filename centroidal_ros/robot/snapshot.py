"""A robot's configuration and momentum at any recent stamp, from its aligned streams."""

import math
from typing import NamedTuple

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.inputs.base import BaseStream
from centroidal_ros.robot.inputs.history import StreamRules
from centroidal_ros.robot.inputs.sensors import foot_forces
from centroidal_ros.robot.inputs.streams import RobotStreams
from centroidal_ros.robot.model.kinematics import AT_ORIGIN, AT_REST, root_from_link
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.leg_odometry import LegOdometry
from centroidal_ros.settings import Settings


class Snapshot(NamedTuple):
    stamp_ns: int
    q: Array
    v: Array
    joint_position: Array
    joint_velocity: Array
    com: Array  # (3,)
    inertia: Array  # (3, 3)
    momentum: Array  # (6,) linear, then H_G; NaN while a velocity is unknown
    moving: bool  # every velocity is known
    sources: object  # differs between two snapshots if the second does not follow from the first


class Snapshots:
    """Reads the streams at a stamp. `model` may be replaced by one with other payloads."""

    def __init__(
        self, settings: Settings, model: RobotModel, streams: RobotStreams, rules: StreamRules
    ) -> None:
        self.model = model
        self._streams = streams
        self._base = streams.base
        self._last: Snapshot | None = None
        self.legs = None
        if settings.base == "imu":
            self.legs = LegOdometry(settings, model)
            self._base = BaseStream("imu", model, rules)  # what the legs make of it

    def measured_stamp(self, stamp_ns: int) -> int | None:
        """The newest stamp, up to this one, at which the base was measured and not carried."""
        source = self._streams.base
        if source is None:
            return stamp_ns
        if (index := source.index(stamp_ns)) < 0:
            return None
        if self.legs is not None:
            self._walk(self.legs, source, index)
        return source.stamps[index]

    def at(self, stamp_ns: int) -> Snapshot | None:
        """None if the joints or the base are missing there."""
        if self._last is not None and self._last.stamp_ns == stamp_ns:
            return self._last
        base, model = self._base, self.model
        joints = self._streams.joints.at(stamp_ns)
        placed = (AT_ORIGIN, AT_REST) if base is None else base.at(stamp_ns)
        if joints is None or placed is None:
            return None
        position, velocity, sources = joints
        pose, twist = placed
        if base is not None and base.link != model.root_link:
            pose, twist = root_from_link(model, base.link, pose, twist, position, velocity)
        q, v = model.configuration(pose, position), model.velocity(twist, velocity)
        sources = sources, model, base and base.jumps
        com, inertia, momentum = model.centroidal_terms(q, v)
        moving = not math.isnan(momentum.item(3))
        self._last = Snapshot(
            stamp_ns, q, v, position, velocity, com, inertia, momentum, moving, sources
        )
        return self._last

    def _walk(self, legs: LegOdometry, imu: BaseStream, index: int) -> None:
        stamp_ns, base = imu.stamps[index], self._base
        joints = self._streams.joints.at(stamp_ns)
        if base is None or joints is None or (base.stamps and stamp_ns <= base.stamps[-1]):
            return
        turned = imu.values[index]
        if imu.link != self.model.root_link:
            turned = root_from_link(self.model, imu.link, *turned, joints[0], joints[1])
        loads = foot_forces(self.model, self._streams.sensors.at(stamp_ns))
        base.append(stamp_ns, legs.update(stamp_ns, *turned, joints[0], joints[1], loads))
