# The markers that OpenCap infers from its video keypoints.
title: OpenCap video
landmarks:
  asis: <side>.ASIS_study
  psis: <side>.PSIS_study
  knee_lateral: <side>_knee_study
  knee_medial: <side>_mknee_study
  ankle_lateral: <side>_ankle_study
  ankle_medial: <side>_mankle_study
  heel: <side>_calc_study
  toe: <side>_toe_study
  acromion: <side>_shoulder_study
  elbow_lateral: <side>_lelbow_study
  elbow_medial: <side>_melbow_study
  wrist_lateral: <side>_lwrist_study
  wrist_medial: <side>_mwrist_study
