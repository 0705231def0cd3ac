# Vicon's sets for animation: that of the CMU database, and the later one of Blade and Shogun.
title: CMU
landmarks:
  asis: <side>FWT
  psis: <side>BWT
  knee_lateral: <side>KNE
  knee_medial: <side>KNI
  ankle_lateral: <side>ANK
  heel: [<side>HEE, <side>HEL]
  toe: <side>TOE
  acromion: <side>SHO
  shoulder_front: <side>FSH
  shoulder_back: <side>BSH
  elbow_lateral: <side>ELB
  elbow_medial: [<side>IEL, <side>BEL]
  wrist_lateral: [<side>WRA, <side>IWR]
  wrist_medial: [<side>WRB, <side>OWR]
clusters:
  head: [<side>FHD, <side>BHD]
  pelvis: <side>MWT
  trunk: [C7, T10, CLAV, STRN, RBAC]
  thigh: <side>THI
  shank: <side>SHN
  foot: [<side>MT1, <side>MT5]
  upper_arm: <side>UPA
  forearm: [<side>FRM, <side>WRE]
