# Xsens MVN segments. Each has its origin at its proximal joint.
keypoints: [
  pelvis, l5, l3, t12, t8, neck, head, right_shoulder, right_upper_arm, right_forearm,
  right_hand, left_shoulder, left_upper_arm, left_forearm, left_hand, right_upper_leg,
  right_lower_leg, right_foot, right_toe, left_upper_leg, left_lower_leg, left_foot, left_toe
]
points:
  head: head
  left_shoulder: left_upper_arm
  left_elbow: left_forearm
  left_wrist: left_hand
  left_hip: left_upper_leg
  left_knee: left_lower_leg
  left_ankle: left_foot
  left_toe: left_toe
  right_shoulder: right_upper_arm
  right_elbow: right_forearm
  right_wrist: right_hand
  right_hip: right_upper_leg
  right_knee: right_lower_leg
  right_ankle: right_foot
  right_toe: right_toe
