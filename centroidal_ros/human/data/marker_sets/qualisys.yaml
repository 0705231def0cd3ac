# Qualisys's gait sets (IOR and CAST), with the landmark names of Van Sint Jan's atlas.
title: Qualisys gait
landmarks:
  asis: <side>_IAS
  psis: <side>_IPS
  knee_lateral: <side>_FLE
  knee_medial: <side>_FME
  ankle_lateral: <side>_FAL
  ankle_medial: <side>_TAM
  heel: <side>_FCC
  toe: [<side>_FM2, <side>_FM1]
  acromion: [<side>_SAJ, <side>_SAE, <side>_CAJ]
  elbow_lateral: <side>_HLE
  elbow_medial: <side>_HME
  wrist_lateral: <side>_RSP
  wrist_medial: [<side>_USP, <side>_UHE]
clusters:
  head: [<side>_HDF, <side>_HDB, <side>_HEAD, <side>AH, <side>PH]
  trunk: [SNJ, SJN, SXS, CV7, TV2, TV7, TV8, TV10]
  thigh: [<side>_FTC, <side>_WAND1, <side>_PAS, <side>_TH, <side>_TH1, <side>_TH2, <side>_TH3,
          <side>_TH4]
  shank: [<side>_FAX, <side>_TTC, <side>_WAND2, <side>_SK, <side>_SK1, <side>_SK2, <side>_SK3,
          <side>_SK4]
  foot: [<side>_FM1, <side>_FM5]
  upper_arm: [<side>_WAND3, <side>_HUM]
  forearm: <side>_WAND4
