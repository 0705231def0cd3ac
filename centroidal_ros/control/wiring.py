"""What the simulator, the node and the controller have to agree on."""

COMMAND_TOPIC = "joint_commands"  # JointState: `effort` answers the joint states of that stamp
PERIOD_NS = 5_000_000  # of control: 200 Hz
CONTROLLERS = ("mpc", "hold")

# In lock-step a lost message is a lost step, so the node's inputs are reliable too.
NODE_PARAMETERS: dict[str, str | float | bool] = {
    "input": "joint_states",
    "qos_overrides./joint_states.subscription.reliability": "reliable",
    "qos_overrides./odom.subscription.reliability": "reliable",
}
