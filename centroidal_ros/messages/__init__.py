"""ROS messages to samples, and states to messages. Needs no ROS, so it also serves bags."""
