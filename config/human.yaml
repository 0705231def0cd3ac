# The node's parameters for a person. human.launch.py starts from this file; pass a copy of it as
# params_file:=. Commented lines show defaults or examples. docs/parameters.md lists them all.
# Write every number of a list with a decimal point: ROS refuses a mix of integers and floats.
/**:
  ros__parameters:
    input: pose_array  # or marker_array, tf, zed. tracker:= sets this and the layout.
    # body_mass: 70.0  # [kg] Required, here or as body_mass:=. Forces scale with it.

    skeleton:
      layout: mediapipe33  # a name from docs/trackers.md, or the path of your own YAML file
      # In place of a layout, your tracker's names in its order:
      # keypoints: [left_shoulder, right_shoulder, left_hip, right_hip, ...]
      # scale: 1.0  # metres per input unit: 0.001 for millimetres
      # The input frame's pose in the world: xyz, then xyzw. This one is an optical frame 1 m up,
      # looking along x. camera_xyz:= and camera_rpy:= work it out for you.
      # camera_pose: [0.0, 0.0, 1.0, -0.5, 0.5, -0.5, 0.5]

    # world_frame: map  # z up. Input in another frame goes through TF. Default: the input's own.
    # ground_height: 0.0  # [m] of a level floor; unset, the surface is learnt from the feet
    # ground_velocity: [-1.2, 0.0]  # [m/s] a treadmill's belt

    lag: 0.1  # [s] by which the outputs trail the input. Less makes the force noisier.

    # These may be changed while the node runs, as may body_mass.
    segment_table: de_leva  # or de_leva_female, de_leva_male, winter, or a YAML or CSV file
    # segments:
    #   left_shank: {mass_fraction: 0.02}  # a prosthesis
    # payloads:
    #   bag: {mass: 5.0, at: right_wrist}

    markers:
      rate: 15.0  # [Hz] at most
      trail: 1.5  # [s]
