# The reflective markers of Uhlrich, Falisse et al. (2023).
title: OpenCap laboratory
landmarks:
  asis: <side>.ASIS
  psis: <side>.PSIS
  knee_lateral: <side>_knee
  knee_medial: <side>_mknee
  ankle_lateral: <side>_ankle
  ankle_medial: <side>_mankle
  heel: <side>_calc
  toe: <side>_toe
  acromion: <side>_shoulder
  elbow_lateral: <side>_elbow_lat
  elbow_medial: <side>_elbow_med
  wrist_lateral: <side>_wrist_radius
  wrist_medial: <side>_wrist_ulna
clusters:
  trunk: [C7, <side>_sternum]
  thigh: [<side>_thigh1, <side>_thigh2, <side>_thigh3, <side>_thigh4, <side>_thigh5]
  shank: [<side>_shank_antsup, <side>_sh2, <side>_sh3, <side>_sh4]
  foot: <side>_5meta
  upper_arm: <side>_humerus
  forearm: <side>_forearm
