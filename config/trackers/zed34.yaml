# Stereolabs ZED: /zed/zed_node/body_trk/skeletons, in the left camera's frame (x forward, z up).
# Needs zed_msgs. In the wrapper, set body_tracking.bt_enabled to true and
# body_tracking.body_format to BODY_34.
/**:
  ros__parameters:
    input: zed
    skeleton:
      layout: zed34
      # person_id: "0"  # a body's label_id; by default the first seen
    # A camera's pose is seldom known to a centimetre, so the floor is taken from the feet.
    ground_from_feet: true
