"""What the simulator, the node and the controller have to agree on."""

from centroidal_ros.parameter import Parameter

COMMAND_TOPIC = "joint_commands"  # JointState: `effort` answers the joint states of that stamp
PERIOD_NS = 5_000_000  # of control: 200 Hz
PERIOD = PERIOD_NS / 1e9  # [s]
START_NS = 100_000_000_000  # the stamp at which a run begins
VELOCITY_TOPIC = "cmd_vel"  # Twist
PLAN_TOPIC = "controller/markers"  # MarkerArray
CONTROLLERS = ("mpc", "hold", "step")
FLIGHT_CONTROLLERS = ("centroidal", "rigid")
COURSE_PARAMETERS = (
    Parameter(
        "velocity", "numbers", "Forwards and leftwards, until cmd_vel comes", "m/s", length=2
    ),
    Parameter("yaw_rate", "number", "Turning left, until cmd_vel comes", "rad/s"),
)

# In lock-step a lost message is a lost step, so the node's inputs are reliable too.
NODE_PARAMETERS: dict[str, str | float | bool] = {
    "input": "joint_states",
    "qos_overrides./joint_states.subscription.reliability": "reliable",
    "qos_overrides./odom.subscription.reliability": "reliable",
    "qos_overrides./imu.subscription.reliability": "reliable",
}
