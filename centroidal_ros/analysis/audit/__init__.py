"""Checks a robot's motion clip against physics."""
