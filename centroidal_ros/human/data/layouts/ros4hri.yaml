# ROS4HRI (REP-155) frames, less their _<id> suffix.
keypoints: [
  body, waist, torso, head, l_shoulder, l_elbow, l_wrist, l_hip, l_knee, l_ankle, r_shoulder,
  r_elbow, r_wrist, r_hip, r_knee, r_ankle
]
