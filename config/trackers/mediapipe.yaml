# MediaPipe Pose: 33 landmarks in metres as a PoseArray on `skeleton` (x right, y down, z away).
# Send pose_world_landmarks, or points from a depth image. Normalised image points will not do.
/**:
  ros__parameters:
    input: pose_array
    skeleton:
      layout: mediapipe33
      scale: 1.0  # metres per unit: 0.001 for millimetres
    # A camera's pose is seldom known to a centimetre, so the floor is taken from the feet.
    ground_from_feet: true
