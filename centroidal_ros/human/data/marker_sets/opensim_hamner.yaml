# The runs of Hamner et al. (2010) and Rajagopal et al. (2016). The knees and ankles are marked
# only in the standing trial.
title: OpenSim Hamner
landmarks:
  asis: <side>ASI
  psis: <side>PSI
  knee_lateral: <side>LFC
  knee_medial: <side>MFC
  ankle_lateral: <side>LMAL
  ankle_medial: <side>MMAL
  heel: <side>CAL
  toe: <side>TOE
  acromion: <side>ACR
  elbow_lateral: <side>LEL
  elbow_medial: <side>MEL
  wrist_lateral: <side>FAradius
  wrist_medial: <side>FAulna
clusters:
  trunk: [C7, CLAV]
  thigh: [<side>TH1, <side>TH2, <side>TH3]
  shank: [<side>TB1, <side>TB2, <side>TB3]
  foot: <side>MT5
  upper_arm: [<side>UA1, <side>UA2, <side>UA3]
  forearm: <side>FAsuperior
