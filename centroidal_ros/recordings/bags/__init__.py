"""rosbag2 in MCAP and SQLite, read and written without ROS."""
