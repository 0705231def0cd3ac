# The node's parameters for a robot. robot.launch.py starts from this file; pass a copy of it as
# params_file:=. Commented lines show defaults or examples. docs/parameters.md lists them all.
# Write every number of a list with a decimal point: ROS refuses a mix of integers and floats.
/**:
  ros__parameters:
    input: joint_states  # or unitree, for a Go2's, H1's or G1's LowState
    # urdf: /path/to/robot.urdf.xacro  # Default: what is published on robot_description.

    # Where the floating base comes from:
    #   odometry  nav_msgs/Odometry on odom, with the twist in the child frame
    #   tf        the transform from the world frame to the URDF's root link
    #   imu       sensor_msgs/Imu on imu, with the legs' kinematics
    #   fixed     the root link does not move
    base: odometry
    # publish_base_tf: true  # broadcast the base, if nothing else does

    # world_frame: map  # z up. Input in another frame goes through TF. Default: the input's own.
    # ground_height: 0.0  # [m] of a level floor; unset, the surface is learnt from the feet

    # wrench_cutoff: 10.0  # [Hz] of the momentum rate's filter. Default: matched to the noise.
    max_input_age: 0.1  # [s] for which a missing input is bridged

    friction: 0.7  # for the split of the wrench over the feet
    # Feet and soles are found from the URDF. To set them, or to add force sensors:
    # feet: [left, right]
    # foot:
    #   left:
    #     link: left_foot
    #     sole: [0.12, 0.03, -0.05, 0.03, -0.05, -0.03, 0.12, -0.03]  # [m] corners x, y
    #     wrench_topic: left_foot/wrench
    #   right: {link: right_foot, wrench_topic: right_foot/wrench}

    # Roll, pitch and yaw [rad] of the IMU in its link, where the URDF does not say so.
    # imu_mount: [3.1416, 0.0, 0.0]

    # This may be changed while the node runs.
    # payloads:
    #   box: {mass: 2.0, at: torso}

    markers:
      rate: 15.0  # [Hz] at most
      trail: 1.5  # [s]
