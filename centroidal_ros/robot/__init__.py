"""From joint states and a URDF to the centroidal state of a robot."""
