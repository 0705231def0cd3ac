# The Helen Hayes, Cleveland Clinic and animation sets, as Motion Analysis's Cortex names them.
title: Motion Analysis
landmarks:
  asis: <side>.ASIS
  psis: <side>.PSIS
  sacrum: [V.Sacral, Sacrum, Sacral]
  trochanter: <side>.Hip
  knee_lateral: [<side>.Knee.Lateral, <side>.Knee]
  knee_medial: [<side>.Knee.Medial, <side>.MedialKnee]
  ankle_lateral: [<side>.Ankle.Lateral, <side>.Ankle]
  ankle_medial: [<side>.Ankle.Medial, <side>.MedialAnkle]
  heel: <side>.Heel
  toe: <side>.Toe
  acromion: <side>.Shoulder
  elbow_lateral: <side>.Elbow
  wrist_lateral: [<side>.Wrist, <side>.Radius]
  wrist_medial: <side>.Ulna
clusters:
  head: [Front.Head, Rear.Head, Back.Head]
  trunk: [Sternum, Neck, Offset, <side>.Offset, <side>.BackOffset]
  thigh: [<side>.Thigh, <side>.Thigh.Upper, <side>.Thigh.Front, <side>.Thigh.Rear]
  shank: [<side>.Shank, <side>.Shank.Upper, <side>.Shank.Front, <side>.Shank.Rear,
          <side>.TibTubercle, <side>.MidShank, <side>.DistalShank]
  foot: [<side>.Foot, <side>.Foot.Lateral, <side>.Foot.Medial, <side>.LateralFoot,
         <side>.PosteriorFoot]
  upper_arm: <side>.Bicep
  forearm: <side>.Forearm
