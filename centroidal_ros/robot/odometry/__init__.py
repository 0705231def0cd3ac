"""The floating base from an IMU and the legs."""
