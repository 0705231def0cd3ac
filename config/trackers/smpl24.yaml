# SMPL-24: 3D keypoints in that order, as a PoseArray on `skeleton`.
# A missing point is NaN or (0, 0, 0). For a point list in a MarkerArray, set input to marker_array.
/**:
  ros__parameters:
    input: pose_array
    skeleton:
      layout: smpl24
      scale: 1.0  # metres per unit: 0.001 for millimetres
    # If true, the floor is learnt from the feet even where ground_height is set.
    ground_from_feet: false
