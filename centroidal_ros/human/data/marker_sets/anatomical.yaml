# Usual names of the landmarks, for laboratories with a set of their own. Abbreviations that could
# mean two places, such as SH for shoulder or shank, are left out.
title: anatomical
landmarks:
  asis: [<side>ASIS, ASIS<side>, ASI<side>, <side>EIAS, <side>EAS, <side>SIAS]
  psis: [<side>PSIS, PSIS<side>, PSI<side>, <side>EIPS, <side>EPS, <side>SIPS]
  trochanter: [<side>GT, <side>GTRO, <side>TRO, <side>TROC, <side>Trochanter]
  knee_lateral: [<side>LateralKnee, <side>LatKnee, <side>LKnee, <side>KneeL, <side>KNEL, <side>LKN,
                 <side>LKNE, <side>KL, <side>LEK, <side>LFE, <side>CL, KneeLat<side>]
  knee_medial: [<side>MedKnee, <side>KneeM, <side>KNEM, <side>KM, <side>MEK, <side>MFE, <side>CM,
                KneeMed<side>]
  ankle_lateral: [<side>LateralAnkle, <side>LatAnkle, <side>LAnkle, <side>AnkleL, <side>LAK,
                  <side>LANK, <side>AL, <side>LM, <side>ML, <side>LatMal, <side>LateralMalleolus,
                  AnkleLat<side>]
  ankle_medial: [<side>MedAnkle, <side>AnkleM, <side>MAK, <side>AM, <side>MM, <side>MALM,
                 <side>MedMal, <side>MedialMalleolus, AnkleMed<side>]
  heel: [<side>Calca, <side>Calcaneus, Heel<side>]
  toe: [<side>Hallux, <side>HAL, <side>MTP2, <side>MTP1, Toe<side>]
  acromion: [<side>AC, <side>ACRO, <side>SHLD, Acromion<side>]
  elbow_lateral: [<side>ElbowLat, <side>ElbowLateral, <side>LatElbow, <side>LELB, <side>CUBL]
  elbow_medial: [<side>ElbowMed, <side>ElbowMedial, <side>MedElbow, <side>MELB, <side>CUBM]
  wrist_lateral: [<side>WristRad, <side>RadialStyloid, RadialStyloid<side>, <side>WRR, <side>WR]
  wrist_medial: [<side>WristUlna, <side>WristUln, <side>UlnarStyloid, UlnarStyloid<side>, <side>WRU]
