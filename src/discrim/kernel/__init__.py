"""Kernel functions and the SVM solvers."""
