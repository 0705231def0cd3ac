"""The files of a motion laboratory: markers, animation skeletons and force plates."""
