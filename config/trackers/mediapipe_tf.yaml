# MediaPipe Pose with a depth camera: TF frames landmark/<name>, under the camera's frame (y down).
/**:
  ros__parameters:
    input: tf
    skeleton:
      layout: mediapipe33
      frame_format: "landmark/{name}"
    # A camera's pose is seldom known to a centimetre, so the floor is taken from the feet.
    ground_from_feet: true
