"""The ways to choose the shrinkage from the data."""
