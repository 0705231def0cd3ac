"""The physics, as functions of arrays. Knows nothing of ROS or files."""
