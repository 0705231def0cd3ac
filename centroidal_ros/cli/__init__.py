"""The centroidal command: arguments and printing only."""
