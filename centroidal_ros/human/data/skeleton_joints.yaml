# What animation skeletons call their joints, in the form of a marker set. A bone is named for the
# joint that it starts at, and "<joint> tip" is an End Site. The first name that a file has counts.
title: skeleton
landmarks:
  hip: [<side>UpLeg, <side>UpperLeg, <side>Thigh, <side>ThighBend, <side>Femur, <side>Hip,
        UpperLeg_<side>, Thigh_<side>, Hip_<side>]
  knee: [<side>Knee, <side>LowLeg, <side>LowerLeg, <side>Shin, <side>Calf, <side>Tibia, <side>Leg,
         Knee_<side>, LowerLeg_<side>, Shin_<side>, Calf_<side>]
  ankle: [<side>Ankle, <side>Foot, Ankle_<side>, Foot_<side>]
  heel: [<side>Heel, Heel_<side>]
  toe: [<side>ToeBase, <side>Toe, <side>Toes, <side>Toe0, <side>Foot, Toe_<side>, Toes_<side>,
        Ball_<side>, Foot_<side>, <side>Foot tip, <side>Ankle tip, Foot_<side> tip]
  shoulder: [<side>Arm, <side>UpArm, <side>UpperArm, <side>Shldr, <side>ShldrBend, <side>Humerus,
             UpperArm_<side>, <side>Shoulder, Shoulder_<side>]
  elbow: [<side>Elbow, <side>ForeArm, <side>ForearmBend, <side>LowArm, <side>LowerArm,
          <side>Radius, Elbow_<side>, Forearm_<side>, LowerArm_<side>]
  wrist: [<side>Wrist, <side>Hand, Wrist_<side>, Hand_<side>]
clusters:
  head: [Head, Head tip, HeadTop_End, HeadEnd]
