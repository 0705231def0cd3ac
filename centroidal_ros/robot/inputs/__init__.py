"""A robot's input streams: aligned to the joints' stamps, and checked against each other."""
