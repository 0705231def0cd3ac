# ROS4HRI (REP-155): TF frames body_<id>, l_knee_<id> and so on, under the camera's frame (y down).
# Its detectors hold the pelvis at the camera's height, so vertical force means little.
/**:
  ros__parameters:
    input: tf
    skeleton:
      layout: ros4hri
      frame_format: "{name}_{id}"
      # person_id: "abcde"  # an id from /humans/bodies/tracked; by default the first seen
    # A camera's pose is seldom known to a centimetre, so the floor is taken from the feet.
    ground_from_feet: true
