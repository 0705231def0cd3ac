"""A robot's description as a Pinocchio model, with its feet."""
