<?xml version="1.0"?>
<!-- An invented quadrotor for the demos: 1.5 kg, 0.48 m between opposite rotors, with an arm of
     0.35 kg and 0.4 m. x is forward and z is up. Each rotor pushes along its link's z. -->
<robot name="drone">
  <material name="shell"><color rgba="0.88 0.9 0.93 1"/></material>
  <material name="grey"><color rgba="0.56 0.6 0.68 1"/></material>
  <material name="accent"><color rgba="0.25 0.66 0.88 1"/></material>

  <link name="base">
    <inertial><origin xyz="0 0 0"/><mass value="1.5"/>
      <inertia ixx="0.02" iyy="0.02" izz="0.036" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.16 0.11 0.06"/></geometry><material name="shell"/></visual>
    <visual><origin rpy="0 0 0.7854"/><geometry><box size="0.48 0.02 0.015"/></geometry><material name="grey"/></visual>
    <visual><origin rpy="0 0 -0.7854"/><geometry><box size="0.48 0.02 0.015"/></geometry><material name="grey"/></visual>
  </link>

  <!-- Rotors -->
  <joint name="front_left_mount" type="fixed">
    <parent link="base"/><child link="rotor_front_left"/><origin xyz="0.17 0.17 0.03"/>
  </joint>
  <link name="rotor_front_left">
    <visual><geometry><cylinder radius="0.125" length="0.004"/></geometry><material name="accent"/></visual>
    <visual><origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.016" length="0.04"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="rear_left_mount" type="fixed">
    <parent link="base"/><child link="rotor_rear_left"/><origin xyz="-0.17 0.17 0.03"/>
  </joint>
  <link name="rotor_rear_left">
    <visual><geometry><cylinder radius="0.125" length="0.004"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.016" length="0.04"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="rear_right_mount" type="fixed">
    <parent link="base"/><child link="rotor_rear_right"/><origin xyz="-0.17 -0.17 0.03"/>
  </joint>
  <link name="rotor_rear_right">
    <visual><geometry><cylinder radius="0.125" length="0.004"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.016" length="0.04"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="front_right_mount" type="fixed">
    <parent link="base"/><child link="rotor_front_right"/><origin xyz="0.17 -0.17 0.03"/>
  </joint>
  <link name="rotor_front_right">
    <visual><geometry><cylinder radius="0.125" length="0.004"/></geometry><material name="accent"/></visual>
    <visual><origin xyz="0 0 -0.02"/><geometry><cylinder radius="0.016" length="0.04"/></geometry><material name="grey"/></visual>
  </link>

  <!-- Arm, which hangs straight down at zero -->
  <joint name="shoulder_roll" type="revolute">
    <parent link="base"/><child link="shoulder"/><origin xyz="0 0 -0.05"/><axis xyz="1 0 0"/>
    <limit lower="-1.3" upper="1.3" effort="2" velocity="6"/>
  </joint>
  <link name="shoulder">
    <inertial><origin xyz="0 0 0"/><mass value="0.05"/>
      <inertia ixx="0.0000125" iyy="0.0000125" izz="0.0000125" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.025"/></geometry><material name="grey"/></visual>
  </link>
  <joint name="shoulder_pitch" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/><axis xyz="0 1 0"/>
    <limit lower="-1.3" upper="1.3" effort="2" velocity="6"/>
  </joint>
  <link name="upper_arm">
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.12"/>
      <inertia ixx="0.00041" iyy="0.00041" izz="0.0000125" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.025 0.025 0.2"/></geometry><material name="accent"/></visual>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 -0.2"/><axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="1" velocity="6"/>
  </joint>
  <link name="forearm">
    <inertial><origin xyz="0 0 -0.1"/><mass value="0.08"/>
      <inertia ixx="0.00027" iyy="0.00027" izz="0.0000053" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 -0.1"/><geometry><box size="0.02 0.02 0.2"/></geometry><material name="shell"/></visual>
  </link>
  <joint name="wrist" type="fixed">
    <parent link="forearm"/><child link="gripper"/><origin xyz="0 0 -0.2"/>
  </joint>
  <link name="gripper">
    <inertial><origin xyz="0 0 0"/><mass value="0.1"/>
      <inertia ixx="0.000036" iyy="0.000036" izz="0.000036" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><sphere radius="0.03"/></geometry><material name="grey"/></visual>
  </link>
</robot>
