# SMPL-24: 3D keypoints in that order, as a PoseArray on `skeleton`.
# A missing point is NaN or (0, 0, 0). For a point list in a MarkerArray, set input to marker_array.
/**:
  ros__parameters:
    input: pose_array
    skeleton:
      layout: smpl24
      scale: 1.0  # metres per unit: 0.001 for millimetres
    # Set this if the floor is not at z = 0 in the world frame.
    ground_from_feet: false
