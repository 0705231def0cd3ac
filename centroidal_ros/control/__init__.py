"""The reference controllers, and the simulations that they are tried in."""
