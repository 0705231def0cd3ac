"""Synthetic motions and a small biped, for the demos and tests."""
