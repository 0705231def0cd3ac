# Also the Conventional Gait Model 2, which adds medial markers and clusters, and the Helen Hayes
# set with its names cut to four letters.
title: Plug-in Gait
landmarks:
  asis: <side>ASI
  psis: <side>PSI
  sacrum: [SACR, VSAC]
  knee_lateral: <side>KNE
  knee_medial: [<side>KNM, <side>MKN, <side>MKNE, <side>KNEin]
  ankle_lateral: <side>ANK
  ankle_medial: [<side>MED, <side>MMA, <side>MANK, <side>ANKin]
  heel: <side>HEE
  toe: [<side>TOE, <side>SMH]
  acromion: <side>SHO
  elbow_lateral: <side>ELB
  elbow_medial: <side>MEP
  wrist_lateral: [<side>WRA, <side>WRI]
  wrist_medial: <side>WRB
clusters:
  head: [<side>FHD, <side>BHD]
  trunk: [C7, T2, T10, CLAV, STRN, RBAK]
  thigh: [<side>THI, <side>THAP, <side>THAD]
  shank: [<side>TIB, <side>TIAP, <side>TIAD, <side>SHA]
  foot: [<side>FMH, <side>VMH, <side>MT5]
  upper_arm: <side>UPA
  forearm: [<side>FRM, <side>FRA]
