"""The ROS nodes of the reference controllers and their simulators."""
