"""Files of people: keypoints, markers, animation skeletons and force plates."""
