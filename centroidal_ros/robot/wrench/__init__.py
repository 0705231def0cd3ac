"""The net wrench and the push, as rates of the momentum."""
