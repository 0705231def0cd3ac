"""The reference balance controller and the simulation that it is tried in."""
