"""Writes walk.csv for the tutorial: a synthetic person, as a tracker would record them."""

import numpy as np

from centroidal_ros.demo.person import KEYPOINTS, person_track

track = person_track()
header = ",".join(["time", *(f"{name}_{axis}" for name in KEYPOINTS for axis in "xyz")])
rows = np.column_stack((track.stamps_ns / 1e9, track.positions.reshape(len(track.positions), -1)))
np.savetxt("walk.csv", rows, fmt="%.6f", delimiter=",", header=header, comments="")
