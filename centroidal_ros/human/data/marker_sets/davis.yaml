# The protocol of Davis et al. (1991), as BTS systems name it.
title: Davis
landmarks:
  asis: <side> asis
  sacrum: sacrum
  knee_lateral: <side> knee 1
  knee_medial: <side> knee m
  ankle_lateral: <side> mall
  ankle_medial: <side> mall m
  heel: <side> heel
  toe: <side> met
  acromion: <side> should
clusters:
  trunk: c7
  thigh: [<side> thigh, <side> bar 1]
  shank: [<side> knee 2, <side> bar 2]
