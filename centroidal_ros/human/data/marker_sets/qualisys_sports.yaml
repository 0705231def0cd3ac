# Qualisys's sports and animation sets. OptiTrack's baseline set has the same names.
title: Qualisys sports
landmarks:
  asis: Waist<side>Front
  psis: Waist<side>Back
  sacrum: WaistBack
  knee_lateral: <side>KneeOut
  knee_medial: <side>KneeIn
  ankle_lateral: <side>AnkleOut
  ankle_medial: <side>AnkleIn
  heel: <side>HeelBack
  toe: [<side>Forefoot2, <side>ToeTip, <side>ForefootIn, <side>ToeIn]
  acromion: <side>ShoulderTop
  elbow_lateral: <side>ElbowOut
  elbow_medial: <side>ElbowIn
  wrist_lateral: <side>WristIn
  wrist_medial: <side>WristOut
clusters:
  head: Head<side>
  pelvis: Waist<side>
  trunk: [Chest, ChestTop, SpineTop, BackTop, Back<side>, SpineThoracic2, SpineThoracic12]
  thigh: [<side>Thigh, <side>ThighFrontLow, <side>ThighFront, <side>ThighSide]
  shank: [<side>Shin, <side>ShinFrontHigh]
  foot: [<side>Forefoot5, <side>ForefootOut, <side>ToeOut]
  upper_arm: [<side>Arm, <side>UArmHigh]
