"""Kernel values for the solvers: how they are computed, in what precision, and their cache."""
