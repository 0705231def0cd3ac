<?xml version="1.0"?>
<package format="3">
  <name>centroidal_ros</name>
  <version>0.2.0</version>
  <description>The centroidal state of people and robots: CoM, momentum, inertia, ZMP and wrench.</description>
  <maintainer email="maintainers@users.noreply.centroidalros.example">Centroidalros maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>rclpy</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <exec_depend>python3-bs4</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>pinocchio</exec_depend>
  <exec_depend>xacro</exec_depend>

  <!-- For the launch files -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>ros2bag</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosbag2_storage_default_plugins</exec_depend>
  <exec_depend>rosbag2_storage_mcap</exec_depend>  <!-- no default plugin on Humble -->
  <exec_depend>rviz2</exec_depend>

  <!-- What is optional and only on PyPI is listed in docs/install.md, since rosdep cannot use pip
       unaided on Ubuntu 24.04. rosdep's proxsuite is built without its Python module. -->

  <test_depend>python3-joblib</test_depend>
  <test_depend>python3-matplotlib</test_depend>
  <test_depend>python3-pandas</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
