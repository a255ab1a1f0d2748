"""The dual problem, and its solution by sequential minimal optimisation (SMO)."""
