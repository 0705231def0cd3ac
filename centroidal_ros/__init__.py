"""The centroidal state of people and robots."""

__version__ = "0.1.0"
