# Also gait2392. The knees and ankles are marked only in the standing trial.
title: OpenSim gait2354
landmarks:
  asis: <side>.ASIS
  sacrum: [V.Sacral, Sacral, Sacrum]
  knee_lateral: <side>.Knee.Lat
  knee_medial: <side>.Knee.Med
  ankle_lateral: <side>.Ankle.Lat
  ankle_medial: <side>.Ankle.Med
  heel: <side>.Heel
  toe: <side>.Toe.Tip
  acromion: [<side>.Acromium, <side>.Acromion]
  elbow_lateral: <side>.Elbow
  wrist_lateral: <side>.Wrist.Lat
  wrist_medial: <side>.Wrist.Med
clusters:
  head: <side>.Temple
  trunk: Sternum
  thigh: [<side>.Thigh.Upper, <side>.Thigh.Front, <side>.Thigh.Rear]
  shank: [<side>.Shank.Upper, <side>.Shank.Front, <side>.Shank.Rear]
  foot: [<side>.Midfoot.Sup, <side>.Midfoot.Lat]
  upper_arm: <side>.Bicep
