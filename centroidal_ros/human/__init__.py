"""From keypoints to the centroidal state of a person."""
