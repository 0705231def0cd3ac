"""Turns the node's topics into the state vectors of OCS2 and of convex MPC, once per instant."""

from functools import partial

import numpy as np
import rclpy
from geometry_msgs.msg import InertiaStamped, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import JointState

from centroidal_ros.core.pendulum import rigid_body_state

TOPICS = {
    "state": Odometry,
    "momentum": TwistStamped,
    "inertia": InertiaStamped,
    "base": Odometry,
    "joint_states": JointState,
}


def xyz(vector):
    return np.array((vector.x, vector.y, vector.z))


class Subscriber(Node):
    def __init__(self):
        super().__init__("minimal_subscriber")
        self.instants = {}
        for name, kind in TOPICS.items():
            self.create_subscription(kind, f"centroidal/{name}", partial(self.collect, name), 100)

    def collect(self, name, message):
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        self.instants.setdefault(stamp, {})[name] = message
        if len(self.instants[stamp]) == len(TOPICS):
            self.control(stamp, **self.instants.pop(stamp))
        if len(self.instants) > 100:  # an instant with a withheld value never completes
            del self.instants[next(iter(self.instants))]

    def control(self, stamp, state, momentum, inertia, base, joint_states):
        pose, motion = base.pose.pose, state.twist.twist
        quat_xyzw = [*xyz(pose.orientation), pose.orientation.w]
        convex_mpc = rigid_body_state(
            quat_xyzw, xyz(state.pose.pose.position), xyz(motion.angular), xyz(motion.linear)
        )
        roll, pitch, yaw = convex_mpc[:3]
        ocs2 = np.concatenate(
            (
                xyz(momentum.twist.linear) / inertia.inertia.m,
                xyz(momentum.twist.angular) / inertia.inertia.m,
                xyz(pose.position),
                (yaw, pitch, roll),
                joint_states.position,  # in the order of joint_states.name: sort them into yours
            )
        )
        print(f"{stamp[0]}.{stamp[1]:09d} ocs2 {ocs2.tolist()} convex_mpc {convex_mpc.tolist()}")


if __name__ == "__main__":
    rclpy.init()
    try:
        rclpy.spin(Subscriber())
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except RuntimeError:
        if rclpy.ok():  # else Ctrl-C has shut rclpy down in the middle of a call
            raise
