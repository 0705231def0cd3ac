"""The embedded drone: its model, and what a URDF cannot say about its rotors."""

from pathlib import Path

from centroidal_ros import demo

URDF_PATH = Path(demo.__file__).with_name("drone.urdf")
ROOT_LINK = "base"
ROTORS = ("rotor_front_left", "rotor_rear_left", "rotor_rear_right", "rotor_front_right")  # links
JOINTS = ("shoulder_roll", "shoulder_pitch", "elbow")
ACTUATORS = (*ROTORS, *JOINTS)  # a command has their thrusts [N], then their torques [N m]

MAX_THRUST = 10.0  # [N] of each rotor
DRAG = (-0.016, 0.016, -0.016, 0.016)  # [m]: each rotor's torque about its z, over its thrust
ROTOR_LAG = 0.015  # [s], the thrust's time constant
