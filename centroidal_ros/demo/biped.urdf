<?xml version="1.0"?>
<!-- An invented biped for the demos: 1.19 m, 29 kg, 19 joints. x is forward and z is up.
     Each link has the inertia of a uniform box of about its size. -->
<robot name="biped">
  <material name="shell"><color rgba="0.88 0.9 0.93 1"/></material>
  <material name="grey"><color rgba="0.56 0.6 0.68 1"/></material>
  <material name="accent"><color rgba="0.25 0.66 0.88 1"/></material>

  <link name="pelvis">
    <inertial><origin xyz="0 0 0"/><mass value="3.5"/>
      <inertia ixx="0.0146" iyy="0.00712" izz="0.0159" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><box size="0.11 0.18 0.08"/></geometry><material name="grey"/></visual>
  </link>

  <!-- Left leg -->
  <joint name="left_hip_yaw" type="revolute">
    <parent link="pelvis"/><child link="left_hip_yaw_link"/><origin xyz="0 0.085 -0.04"/><axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="60" velocity="20"/>
  </joint>
  <link name="left_hip_yaw_link">
    <inertial><origin xyz="0 0 -0.01"/><mass value="0.7"/>
      <inertia ixx="0.000432" iyy="0.000432" izz="0.000572" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.005"/><geometry><cylinder radius="0.035" length="0.03"/></geometry><material name="accent"/></visual>
  </link>
  <joint name="left_hip_roll" type="revolute">
    <parent link="left_hip_yaw_link"/><child link="left_hip_roll_link"/><origin xyz="0 0 -0.04"/><axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="0.9" effort="90" velocity="20"/>
  </joint>
  <link name="left_hip_roll_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.8"/>
      <inertia ixx="0.000653" iyy="0.000753" izz="0.000753" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.047"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="left_hip_pitch" type="revolute">
    <parent link="left_hip_roll_link"/><child link="left_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="1.0" effort="90" velocity="20"/>
  </joint>
  <link name="left_thigh">
    <inertial><origin xyz="0 0 -0.13"/><mass value="2.2"/>
      <inertia ixx="0.0155" iyy="0.0155" izz="0.00235" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.14"/><geometry><cylinder radius="0.042" length="0.22"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="left_knee" type="revolute">
    <parent link="left_thigh"/><child link="left_shin"/><origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="0.0" upper="2.4" effort="130" velocity="20"/>
  </joint>
  <link name="left_shin">
    <inertial><origin xyz="0 0 -0.12"/><mass value="1.5"/>
      <inertia ixx="0.0103" iyy="0.0103" izz="0.0009" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.04" length="0.09"/></geometry><material name="accent"/></visual>
    <visual><origin xyz="0 0 -0.14"/><geometry><cylinder radius="0.032" length="0.23"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="left_ankle_pitch" type="revolute">
    <parent link="left_shin"/><child link="left_ankle_link"/><origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="0.8" effort="60" velocity="20"/>
  </joint>
  <link name="left_ankle_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.3"/>
      <inertia ixx="0.000125" iyy="0.000125" izz="0.000125" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.032"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="left_ankle_roll" type="revolute">
    <parent link="left_ankle_link"/><child link="left_foot"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="0.5" effort="40" velocity="20"/>
  </joint>
  <link name="left_foot">
    <inertial><origin xyz="0.025 0 -0.03"/><mass value="0.6"/>
      <inertia ixx="0.000485" iyy="0.00208" izz="0.00241" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.03 0 -0.038"/><geometry><box size="0.2 0.09 0.024"/></geometry><material name="grey"/></visual>
    <visual><origin xyz="0.025 0 -0.018"/><geometry><box size="0.11 0.07 0.016"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.03 0 -0.038"/><geometry><box size="0.2 0.09 0.024"/></geometry></collision>
  </link>

  <!-- Right leg -->
  <joint name="right_hip_yaw" type="revolute">
    <parent link="pelvis"/><child link="right_hip_yaw_link"/><origin xyz="0 -0.085 -0.04"/><axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="60" velocity="20"/>
  </joint>
  <link name="right_hip_yaw_link">
    <inertial><origin xyz="0 0 -0.01"/><mass value="0.7"/>
      <inertia ixx="0.000432" iyy="0.000432" izz="0.000572" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.005"/><geometry><cylinder radius="0.035" length="0.03"/></geometry><material name="accent"/></visual>
  </link>
  <joint name="right_hip_roll" type="revolute">
    <parent link="right_hip_yaw_link"/><child link="right_hip_roll_link"/><origin xyz="0 0 -0.04"/><axis xyz="1 0 0"/>
    <limit lower="-0.9" upper="0.5" effort="90" velocity="20"/>
  </joint>
  <link name="right_hip_roll_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.8"/>
      <inertia ixx="0.000653" iyy="0.000753" izz="0.000753" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.047"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="right_hip_pitch" type="revolute">
    <parent link="right_hip_roll_link"/><child link="right_thigh"/><origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="1.0" effort="90" velocity="20"/>
  </joint>
  <link name="right_thigh">
    <inertial><origin xyz="0 0 -0.13"/><mass value="2.2"/>
      <inertia ixx="0.0155" iyy="0.0155" izz="0.00235" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.14"/><geometry><cylinder radius="0.042" length="0.22"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="right_knee" type="revolute">
    <parent link="right_thigh"/><child link="right_shin"/><origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="0.0" upper="2.4" effort="130" velocity="20"/>
  </joint>
  <link name="right_shin">
    <inertial><origin xyz="0 0 -0.12"/><mass value="1.5"/>
      <inertia ixx="0.0103" iyy="0.0103" izz="0.0009" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.04" length="0.09"/></geometry><material name="accent"/></visual>
    <visual><origin xyz="0 0 -0.14"/><geometry><cylinder radius="0.032" length="0.23"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="right_ankle_pitch" type="revolute">
    <parent link="right_shin"/><child link="right_ankle_link"/><origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="0.8" effort="60" velocity="20"/>
  </joint>
  <link name="right_ankle_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.3"/>
      <inertia ixx="0.000125" iyy="0.000125" izz="0.000125" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.032"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="right_ankle_roll" type="revolute">
    <parent link="right_ankle_link"/><child link="right_foot"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.5" upper="0.5" effort="40" velocity="20"/>
  </joint>
  <link name="right_foot">
    <inertial><origin xyz="0.025 0 -0.03"/><mass value="0.6"/>
      <inertia ixx="0.000485" iyy="0.00208" izz="0.00241" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0.03 0 -0.038"/><geometry><box size="0.2 0.09 0.024"/></geometry><material name="grey"/></visual>
    <visual><origin xyz="0.025 0 -0.018"/><geometry><box size="0.11 0.07 0.016"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.03 0 -0.038"/><geometry><box size="0.2 0.09 0.024"/></geometry></collision>
  </link>

  <!-- Torso and head -->
  <joint name="waist_yaw" type="revolute">
    <parent link="pelvis"/><child link="torso"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
    <limit lower="-1.2" upper="1.2" effort="60" velocity="15"/>
  </joint>
  <link name="torso">
    <inertial><origin xyz="0 0 0.17"/><mass value="8.0"/>
      <inertia ixx="0.0845" iyy="0.0653" izz="0.0453" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.035"/><geometry><cylinder radius="0.055" length="0.07"/></geometry><material name="accent"/></visual>
    <visual><origin xyz="0 0 0.185"/><geometry><box size="0.13 0.22 0.23"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="neck" type="fixed">
    <parent link="torso"/><child link="head"/><origin xyz="0 0 0.39"/>
  </joint>
  <link name="head">
    <inertial><origin xyz="0 0 0"/><mass value="1.1"/>
      <inertia ixx="0.00222" iyy="0.00222" izz="0.00222" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.072"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 -0.075"/><geometry><cylinder radius="0.025" length="0.05"/></geometry><material name="grey"/></visual>
    <visual><origin xyz="0.052 0 0.01"/><geometry><box size="0.04 0.095 0.03"/></geometry><material name="grey"/></visual>
  </link>

  <!-- Left arm -->
  <joint name="left_shoulder_pitch" type="revolute">
    <parent link="torso"/><child link="left_shoulder_link"/><origin xyz="0 0.155 0.26"/><axis xyz="0 1 0"/>
    <limit lower="-3.0" upper="1.5" effort="25" velocity="20"/>
  </joint>
  <link name="left_shoulder_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.5"/>
      <inertia ixx="0.0003" iyy="0.0003" izz="0.0003" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.044"/></geometry><material name="accent"/></visual>
  </link>
  <joint name="left_shoulder_roll" type="revolute">
    <parent link="left_shoulder_link"/><child link="left_upper_arm"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.2" upper="2.4" effort="25" velocity="20"/>
  </joint>
  <link name="left_upper_arm">
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.9"/>
      <inertia ixx="0.00323" iyy="0.00323" izz="0.000454" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.11"/><geometry><cylinder radius="0.028" length="0.16"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="left_elbow" type="revolute">
    <parent link="left_upper_arm"/><child link="left_forearm"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.3" upper="0.0" effort="20" velocity="20"/>
  </joint>
  <link name="left_forearm">
    <inertial><origin xyz="0 0 -0.11"/><mass value="0.7"/>
      <inertia ixx="0.00297" iyy="0.00297" izz="0.000292" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.028" length="0.062"/></geometry><material name="grey"/></visual>
    <visual><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.023" length="0.16"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.032"/></geometry><material name="grey"/></visual>
  </link>

  <!-- Right arm -->
  <joint name="right_shoulder_pitch" type="revolute">
    <parent link="torso"/><child link="right_shoulder_link"/><origin xyz="0 -0.155 0.26"/><axis xyz="0 1 0"/>
    <limit lower="-3.0" upper="1.5" effort="25" velocity="20"/>
  </joint>
  <link name="right_shoulder_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.5"/>
      <inertia ixx="0.0003" iyy="0.0003" izz="0.0003" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.044"/></geometry><material name="accent"/></visual>
  </link>
  <joint name="right_shoulder_roll" type="revolute">
    <parent link="right_shoulder_link"/><child link="right_upper_arm"/><origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-2.4" upper="0.2" effort="25" velocity="20"/>
  </joint>
  <link name="right_upper_arm">
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.9"/>
      <inertia ixx="0.00323" iyy="0.00323" izz="0.000454" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.11"/><geometry><cylinder radius="0.028" length="0.16"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="right_elbow" type="revolute">
    <parent link="right_upper_arm"/><child link="right_forearm"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.3" upper="0.0" effort="20" velocity="20"/>
  </joint>
  <link name="right_forearm">
    <inertial><origin xyz="0 0 -0.11"/><mass value="0.7"/>
      <inertia ixx="0.00297" iyy="0.00297" izz="0.000292" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.028" length="0.062"/></geometry><material name="grey"/></visual>
    <visual><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.023" length="0.16"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 -0.2"/><geometry><sphere radius="0.032"/></geometry><material name="grey"/></visual>
  </link>
</robot>
