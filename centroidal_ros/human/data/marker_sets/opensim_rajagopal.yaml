# The walk of Rajagopal et al. (2016). The Helen Hayes set has the same names.
title: OpenSim Rajagopal
landmarks:
  asis: <side>.ASIS
  psis: <side>.PSIS
  sacrum: S2
  knee_lateral: <side>.Knee
  knee_medial: [<side>.MKnee, <side>.Knee.Medial]
  ankle_lateral: <side>.Ankle
  ankle_medial: [<side>.MAnkle, <side>.Ankle.Medial]
  heel: <side>.Heel
  toe: [<side>.Toe, <side>.MT2, <side>.MT1]
  acromion: <side>.Shoulder
  elbow_lateral: <side>.Elbow
  elbow_medial: <side>.MElbow
  wrist_lateral: <side>.Wrist
clusters:
  head: [Front.Head, Rear.Head]
  trunk: <side>.Clavicle
  thigh: [<side>.TH1, <side>.TH2, <side>.TH3, <side>.TH4, <side>.Thigh, <side>.GTR]
  shank: [<side>.SH1, <side>.SH2, <side>.SH3, <side>.SH4, <side>.Shank, <side>.HF, <side>.TT]
  foot: <side>.MT5
  upper_arm: <side>.Biceps
  forearm: <side>.Forearm
