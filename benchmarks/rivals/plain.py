"""A centroidal node as one would write it in an afternoon: rclpy.spin, fresh messages, ccrba."""

import contextlib
import sys

import numpy as np
import pinocchio as pin
import rclpy
from geometry_msgs.msg import InertiaStamped, PointStamped, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

GRAVITY = 9.81
CUTOFF = 10.0  # [Hz]
OUTPUTS = {
    "wrench": WrenchStamped,
    "momentum": TwistStamped,
    "com": PointStamped,
    "xcom": PointStamped,
    "zmp": PointStamped,
    "cmp": PointStamped,
    "inertia": InertiaStamped,
}


def fill(vector, values) -> None:
    vector.x, vector.y, vector.z = map(float, values)


class PlainNode(Node):
    def __init__(self, urdf: str) -> None:
        super().__init__("centroidal")
        self.model = model = pin.buildModelFromUrdf(urdf, pin.JointModelFreeFlyer())
        self.data = model.createData()
        self.q, self.v = pin.neutral(model), np.zeros(model.nv)
        joints = zip(model.names[2:], model.joints[2:], strict=True)
        self.index = {name: (joint.idx_q, joint.idx_v) for name, joint in joints}
        self.before: tuple[float, np.ndarray] | None = None
        self.rate = np.zeros(6)
        self.out = {n: self.create_publisher(kind, f"~/{n}", 10) for n, kind in OUTPUTS.items()}
        self.create_subscription(Odometry, "odom", self.on_odom, qos_profile_sensor_data)
        self.create_subscription(
            JointState, "joint_states", self.on_joints, qos_profile_sensor_data
        )

    def on_odom(self, message: Odometry) -> None:
        p, r = message.pose.pose.position, message.pose.pose.orientation
        v, w = message.twist.twist.linear, message.twist.twist.angular
        self.q[:7] = p.x, p.y, p.z, r.x, r.y, r.z, r.w
        self.v[:6] = v.x, v.y, v.z, w.x, w.y, w.z

    def on_joints(self, message: JointState) -> None:
        for name, q, v in zip(message.name, message.position, message.velocity, strict=True):
            at_q, at_v = self.index[name]
            self.q[at_q], self.v[at_v] = q, v
        pin.ccrba(self.model, self.data, self.q, self.v)
        momentum, com, mass = self.data.hg.vector.copy(), self.data.com[0], self.data.Ig.mass
        time = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
        if self.before and (step := time - self.before[0]) > 0:
            blend = 1 - np.exp(-2 * np.pi * CUTOFF * step)
            self.rate += blend * ((momentum - self.before[1]) / step - self.rate)
        self.before = time, momentum

        force, torque = self.rate[:3] + np.array([0, 0, mass * GRAVITY]), self.rate[3:]
        xcom = com[:2] + momentum[:2] / mass * np.sqrt(abs(com[2]) / GRAVITY)
        cmp = com[:2] - com[2] * force[:2] / force[2]
        zmp = cmp + np.array([-torque[1], torque[0]]) / force[2]

        out = {name: kind() for name, kind in OUTPUTS.items()}
        fill(out["wrench"].wrench.force, force)
        fill(out["wrench"].wrench.torque, torque)
        fill(out["momentum"].twist.linear, momentum[:3])
        fill(out["momentum"].twist.angular, momentum[3:])
        fill(out["com"].point, com)
        for name, point in (("xcom", xcom), ("zmp", zmp), ("cmp", cmp)):
            fill(out[name].point, (*point, 0.0))
        inertia, tensor = out["inertia"].inertia, self.data.Ig.inertia.tolist()
        inertia.m, (inertia.ixx, inertia.ixy, inertia.ixz) = mass, tensor[0]
        inertia.iyy, inertia.iyz, inertia.izz = *tensor[1][1:], tensor[2][2]
        for name, each in out.items():
            each.header.stamp = message.header.stamp
            each.header.frame_id = "odom" if OUTPUTS[name] is PointStamped else "centroidal"
            self.out[name].publish(each)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PlainNode(sys.argv[1]))
