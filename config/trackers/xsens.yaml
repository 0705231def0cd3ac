# Xsens MVN: a TF tree, skeleton_pelvis and its segments, under `world` (z up).
/**:
  ros__parameters:
    input: tf
    skeleton:
      layout: xsens23
      frame_format: "{id}_{name}"
      # person_id: "skeleton"  # the driver's model_name; by default the first seen
    # If true, the floor is learnt from the feet even where ground_height is set.
    ground_from_feet: false
